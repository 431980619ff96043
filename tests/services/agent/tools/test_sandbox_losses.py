"""What a command must not be able to destroy or to read, beyond the files that undo keeps."""

import re
import sys
import threading

import pytest

from hearth.services.agent.safety.paths import Paths
from hearth.services.agent.safety.rules import Rules
from hearth.services.agent.safety.sandbox import backends
from hearth.services.agent.safety.sandbox.runner import Runner
from tests.support.hearth_home import wait_for
from tests.support.workspace import SECRET

PASSWORD = "Swordfish-by-moonlight"  # of no shape that redaction knows


def kept_by(receipt):
    return re.search(r"--git-dir=[^`]+", " ".join(receipt.notices))[0]


def test_a_deleted_or_corrupted_git_folder_is_put_back_with_what_was_staged(boxed):
    boxed.write({"a.txt": "1\n"})
    boxed.commit_all()
    boxed.write({"a.txt": "staged\n"})
    boxed.git("add", ".")
    for command in ("mv .git elsewhere; rm -rf .git", "grep -rl a.txt . | xargs sed -i s/DIRC/X/"):
        assert "changed .git" in boxed.refused("shell", command=command)
        assert (boxed.git("show", ":a.txt"), boxed.git("show", "HEAD:a.txt")) == ("staged\n", "1\n")
        boxed.git("fsck", "--strict")


def test_what_git_is_told_to_throw_away_is_kept_and_ordinary_work_keeps_nothing(workspace):
    workspace.write({"a.txt": "1\n"})
    workspace.commit_all()
    work = "echo 2 >a.txt && git commit -am Two && echo staged >a.txt && git add . && git clean -fdx"
    receipt = workspace.call("shell", command=work)
    assert (receipt.ok, receipt.notices) == (True, [])
    assert workspace.git(kept_by(workspace.call("shell", command="git reset --hard")), "show", ":a.txt") == "staged\n"
    workspace.write({"a.txt": "stashed\n"})
    workspace.git("stash")
    receipt = workspace.call("shell", command="git stash clear && git gc --prune=now")
    assert (receipt.ok, workspace.git(kept_by(receipt), "show", "stash:a.txt")) == (True, "stashed\n")
    workspace.ok("shell", command="git gc")  # which writes the same pack again
    workspace.git("clone", ".", "inner")
    receipt = workspace.call("shell", command="rm -rf inner")
    assert (receipt.ok, workspace.git(kept_by(receipt), "show", "HEAD:a.txt")) == (True, "2\n")


def test_what_the_user_writes_to_protected_files_during_a_command_is_not_lost(boxed):
    boxed.write({"a.txt": "1\n"})
    boxed.commit_all()

    def save():
        wait_for((boxed.root / "begun").exists)
        boxed.write({".hearth/commands/mine.md": "mine", ".git/config.worktree": "# mine too"})
        (boxed.root / "saved").touch()

    threading.Thread(target=save).start()
    receipt = boxed.call("shell", command="mkdir -p .agents/x; touch begun; until [ -e saved ]; do sleep 0.05; done")
    assert (boxed.read(".hearth/commands/mine.md"), (boxed.root / ".agents").exists()) == ("mine", False)
    assert boxed.read(re.search(r"is now in (\S+)\.", " ".join(receipt.notices))[1]) == "# mine too"


def test_credentials_in_git_or_in_a_build_reach_no_output(workspace):
    workspace.write({"old.env": f"DB_PASSWORD={PASSWORD}\n", ".env": "PLACE=under the mat\n", "a.txt": "1\n"})
    workspace.commit_all()
    workspace.git("rm", "old.env")
    workspace.git("commit", "-m", "Remove")
    workspace.write({"target/CACHEDIR.TAG": "", "target/app/.env": "PLACE=under the mat\n", "a.txt": "2\n"})
    commands = ["cat .env target/app/.env", "git log -p", "git show HEAD:.env", "git archive HEAD~ old.env | strings"]
    outputs = [workspace.call("shell", command=command).output for command in commands]
    assert "DB_PASSWORD=" in outputs[-1]
    workspace.git("mv", ".env", "moved.txt")
    outputs += [workspace.ok("git_diff", ref="HEAD~"), workspace.ok("git_diff", staged=True)]
    assert "+2" in outputs[-2]
    assert [output for output in outputs if PASSWORD in output or "the mat" in output] == []


def test_a_credential_file_is_never_left_out_of_a_commit_in_silence(workspace):
    workspace.write({".env": "A=1\n", "a.txt": "1\n"})
    workspace.commit_all()
    workspace.write({"new.key": SECRET})
    assert "new.key looks like a file of credentials" in workspace.ok("git_add")
    workspace.write({".env": "A=2\n", "a.txt": "2\n"})
    assert "hides .env" in workspace.refused("git_commit", message="Two", all=True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /dev/shm")
def test_a_command_changes_no_mode_outside_and_shares_no_memory(boxed, tmp_path):
    before = (boxed.home / "notes.txt").stat()
    shared = f"/dev/shm/{tmp_path.name}"
    boxed.ok("shell", command=f"chmod 0 ../notes.txt; touch ../notes.txt; echo x >{shared}")
    assert (boxed.home / "notes.txt").stat().st_ctime_ns == before.st_ctime_ns
    assert not (tmp_path / shared).exists()


@pytest.mark.parametrize(("setting", "needs_person"), [("auto", True), ("landlock", False)])
def test_a_sandbox_that_cannot_hide_credentials_needs_a_person_unless_chosen(workspace, setting, needs_person):
    workspace.write({".env": "A=1\n"})
    context = workspace.hearth.context(workspace.root, workspace.home, **{"tools.sandbox": setting})
    paths = Paths(context, workspace.hearth.home, Rules(context.settings.permissions, []))
    runner = Runner(context, workspace.hearth.home, paths, lambda: None)
    runner.backend = backends.Backend("landlock", lambda _: [], hides_within_workspace=False)
    assert runner.needs_person == needs_person
