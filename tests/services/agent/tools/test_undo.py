import shutil
from pathlib import Path

import pytest

from tests.support.workspace import SECRET, everything_in


@pytest.mark.parametrize("with_git", [False, True])
def test_a_commands_changes_are_undone(workspace, with_git):
    workspace.write({"a.txt": "a", "src/b.txt": b"\0\xff", "src/deep/c.txt": "c", "run.sh": "", "f": "f", "d/e": "e"})
    workspace.write({".gitignore": "*.log", "kept.log": "ignored, and mine"})
    (workspace.root / "link").symlink_to("a.txt")
    if with_git:
        workspace.commit_all()
    before = everything_in(workspace.root)
    changes = "echo x >> a.txt; rm -r src kept.log; mkdir -p new/__pycache__; touch new/n new/__pycache__/n.pyc"
    swaps = "chmod +x run.sh; ln -sf run.sh link; rm f; mkdir f; touch f/g; rm -r d; ln -s .. d"
    receipt = workspace.call("shell", command=f"{changes}; {swaps}")
    assert {("a.txt", "changed"), ("src/b.txt", "deleted"), ("new/n", "created")} <= {
        (change.path, change.kind) for change in receipt.changes
    }
    undone = workspace.undo()
    assert (undone.kept, undone.not_saved) == ([], [])
    assert everything_in(workspace.root) == before
    assert not (workspace.home / "e").exists()
    assert workspace.undo().turn is None


def test_later_edits_and_commits_are_left_alone(workspace):
    workspace.write({"a.txt": "a", "b.txt": "b"})
    workspace.commit_all()
    workspace.ok("shell", command="echo x | tee a.txt b.txt; mkdir new; touch new/n; git add .; git commit -m Tool")
    workspace.write({"b.txt": "mine", "new/mine.txt": "mine"})
    undone = workspace.undo()
    assert (undone.restored, undone.removed, undone.kept) == (["a.txt"], ["new/n"], ["b.txt", "new"])
    assert [workspace.read(name) for name in ("a.txt", "b.txt", "new/mine.txt")] == ["a", "mine", "mine"]
    assert workspace.git("log", "--format=%s") == "Tool\nStart\n"


def test_turns_are_undone_newest_first_and_survive_a_restart(workspace):
    workspace.ok("write_file", path="pkg/a.txt", content="1")
    workspace.ok("edit_file", path="pkg/a.txt", old="1", new="2")
    workspace.ok("move", source="pkg", destination="lib/pkg")
    workspace.ok("shell", command="ls")
    workspace.command("restart", "agent")
    assert "Restored pkg, pkg/a.txt." in workspace.command("undo").stdout
    workspace.undo()
    assert workspace.read("pkg/a.txt") == "1"
    workspace.undo()
    assert everything_in(workspace.root) == {}


def test_what_is_not_saved_is_moved_back_or_set_aside(workspace):
    workspace.settings["tools.undo_file_megabytes"] = 1
    workspace.write(
        {"app/big.bin": b"1" * 2**21, "app/node_modules/m/i.js": "m", "app/.env": SECRET, "huge": b"2" * 2**21}
    )
    before = everything_in(workspace.root / "app")
    workspace.ok("shell", command="mv app/node_modules modules; mv app renamed; cp huge copy; rm huge")
    undone = workspace.undo()
    assert (undone.not_saved, workspace.read("huge")) == ([], "2" * 2**21)
    assert everything_in(workspace.root / "app") == before
    assert Path(undone.set_aside, "copy").exists()


def test_undo_does_not_write_through_a_link_that_came_later(workspace):
    workspace.write({"docs/a.txt": "a"})
    workspace.ok("shell", command="rm docs/a.txt")
    shutil.rmtree(workspace.root / "docs")
    (workspace.root / "docs").symlink_to(workspace.home)
    assert workspace.undo().kept == ["docs/a.txt"]
    assert not (workspace.home / "a.txt").exists()
