"""What undo does about kills, cancels, other terminals, branches, and the user's own saves."""

import asyncio
import contextlib
import json
import os
import signal
from pathlib import Path

import pytest

from benchmarks import undo_sequences
from hearth.bus.messages.tools import ListUndo, Redo, Undo
from hearth.configs.errors import HearthError
from hearth.services.agent.safety.undo.store import store_file
from tests.services.agent.tools.test_toolbox import turn
from tests.support.hearth_home import wait_for
from tests.support.workspace import SECRET, Workspace, everything_in

MB = 2**20


def redo(workspace):
    return asyncio.run(workspace.send(Redo()))


def texts_in(folder):
    return {content for _, content in everything_in(Path(folder)).values()}


@contextlib.contextmanager
def running(workspace, command):
    """The command has run, and its call ends when the block does."""
    arguments = json.dumps({"command": f"{command}; touch began; until [ -e go ]; do sleep 0.02; done; rm go began"})
    words = "-C", workspace.root, "tool", "shell", arguments, "--yes"
    with workspace.hearth.start(*words, env=workspace.env) as process:
        try:
            wait_for((workspace.root / "began").exists)
            yield process
        finally:
            if process.poll() is None:
                (workspace.root / "go").touch()


def test_random_sequences_lose_nothing():
    counts = undo_sequences.run(sequences=12, seed=1)
    assert min(counts[what] for what in ("kills", "undos", "redos", "branch switches", "exact round trips")) > 0


def test_random_sequences_notice_a_broken_journal():
    with undo_sequences.SABOTAGE["aside"](), pytest.raises(AssertionError, match="beyond recovery"):
        undo_sequences.run(sequences=50, seed=1)


def test_a_killed_command_is_undone_and_an_edit_made_after_the_kill_is_not(hearth, tmp_path):
    workspace = Workspace(hearth, tmp_path)
    workspace.write({"gone": "precious", "both": "first", "mine": "first"})
    workspace.ok("write_file", path="earlier", content="wanted")
    with running(workspace, "rm gone; echo command > both") as process:
        os.kill(hearth.services()["agent"]["pid"], signal.SIGKILL)
        process.wait()
    heartbeat = store_file(hearth.home, workspace.root).with_suffix("") / "heartbeat"

    def edits_later():
        workspace.write({"both": "later", "mine": "later", "new": "later"})
        return (workspace.root / "both").stat().st_ctime > heartbeat.stat().st_mtime + 0.6

    wait_for(edits_later)
    undone = workspace.undo()
    assert (undone.restored, undone.removed, undone.kept) == (["gone"], ["began"], ["both", "mine"])
    assert [workspace.read(name) for name in ("earlier", "both", "mine", "new")] == ["wanted", *["later"] * 3]
    assert Path(undone.set_aside, "both").read_text() == "first"


def test_a_cancelled_undo_is_finished_by_the_next(workspace):
    workspace.write({f"d/{number}": "x" for number in range(1500)})
    workspace.ok("shell", command="rm -r d")
    agent = workspace.hearth.services()["agent"]["pid"]

    async def interrupted():
        undoing = asyncio.create_task(workspace.send(Undo()))
        while not (workspace.root / "d").exists():
            await asyncio.sleep(0.001)
        undoing.cancel()
        await asyncio.wait([undoing])

    asyncio.run(interrupted())
    wait_for(lambda: workspace.hearth.services()["agent"]["calls"] == 0)
    assert asyncio.run(workspace.send(ListUndo())).turns[0].status == "partial"
    workspace.undo()
    assert (len(os.listdir(workspace.root / "d")), workspace.hearth.services()["agent"]["pid"]) == (1500, agent)


def test_a_save_during_a_command_is_set_aside_and_a_second_terminal_is_told_to_wait(workspace):
    workspace.write({"thesis.md": "one"})
    with running(workspace, "touch built"):
        workspace.write({"thesis.md": "one, two"})
        assert "running" in workspace.command("undo", "--list").stdout
        second = workspace.hearth.start("-C", workspace.root, "undo", env=workspace.env)
        assert "Waiting for another terminal" in second.stderr.readline()
    said = second.communicate()[0]
    place = said.partition(" kept in ")[2].partition("\n")[0]
    assert (workspace.read("thesis.md"), Path(place, "thesis.md").read_text()) == ("one", "one, two")
    assert "Restored built, thesis.md." in workspace.command("redo").stdout
    assert workspace.read("thesis.md") == "one, two"
    assert redo(workspace).turn is None


def test_owners_modes_hard_links_and_read_only_folders_come_back(workspace):
    workspace.write({"ro/a": "a", "split": "s", "shared": "t", "pair": "p"})
    root, outside = workspace.root, workspace.home / "outside"
    for name, link in {"split": root / "split2", "pair": root / "pair2", "shared": outside}.items():
        os.link(root / name, link)
    owner = (1234, 1234) if os.getuid() == 0 else (os.getuid(), os.getgid())
    os.chown(root / "pair", *owner)
    (root / "ro").chmod(0o555)
    before = everything_in(root)
    workspace.ok("shell", command="chmod u+w ro; rm -rf ro pair pair2; sed -i s/s/x/ split; echo more >> shared")
    workspace.undo()
    assert (everything_in(root), outside.read_text()) == (before, "t")
    assert [(root / name).samefile(root / f"{name}2") for name in ("split", "pair")] == [True, True]
    assert ((root / "pair").stat().st_uid, (root / "pair").stat().st_gid) == owner


def test_a_file_too_large_to_copy_is_announced_and_held_by_a_link(workspace):
    workspace.settings["tools.undo_file_megabytes"] = 1
    workspace.env["HEARTH_TOOLS_UNDO_FILE_MEGABYTES"] = "1"
    workspace.write({"dev.db": b"1" * 2 * MB, "log": b"2" * 2 * MB, "node_modules/m/patched.js": "mine"})
    command = json.dumps({"command": "rm dev.db; mv node_modules/m/patched.js ."})
    assert "no copy of dev.db, log, node_modules/" in workspace.command("tool", "shell", command, "--yes").stderr
    undone = workspace.undo()
    assert (undone.restored, Path(undone.set_aside, "patched.js").read_text()) == (["dev.db"], "mine")
    assert [(workspace.root / name).stat().st_nlink for name in ("dev.db", "log")] == [1, 1]
    receipt = workspace.call("shell", command="cp log copy; : > log; rm log")
    assert receipt.notices == ["Undo cannot bring back log, of which it had no copy."]
    assert (workspace.undo().not_saved, (workspace.root / "copy").exists()) == (["copy", "log"], True)


def test_a_credential_file_is_kept_only_if_a_command_destroys_it(workspace):
    workspace.settings["tools.sandbox"] = "none"
    workspace.write({".env": SECRET})
    folder = store_file(workspace.hearth.home, workspace.root).with_suffix("")
    workspace.ok("shell", command="touch a")
    assert SECRET.encode() not in texts_in(folder)
    (change,) = workspace.call("shell", command="echo > .env").changes
    assert (change.before, change.after) == (None, None)  # so no tool can ask for it
    assert (workspace.undo().restored, workspace.read(".env")) == ([".env"], SECRET)


def test_sources_beside_a_virtualenv_are_covered(workspace):
    workspace.write({"app/main.py": "print(1)"})
    receipt = workspace.call("shell", command="mkdir -p app/lib/site-packages; touch app/pyvenv.cfg")
    assert {change.kind for change in receipt.changes} == {"created"}
    workspace.ok("shell", command="rm app/main.py")
    assert workspace.undo().restored == ["app/main.py"]


def test_a_turn_that_changed_only_what_has_no_copy_does_not_stand_for_the_one_before(workspace):
    workspace.write({"a": "first", "node_modules/kit/deep/patched.js": "mine", "node_modules/kit/other.js": ""})
    workspace.commit_all()
    workspace.git("branch", "spare")
    workspace.ok("shell", command="echo second > a")
    workspace.ok("shell", command="mkdir node_modules/kit/__pycache__; cat node_modules/kit/other.js")
    workspace.ok("shell", command="git branch -D spare")
    workspace.ok("shell", command="rm node_modules/kit/deep/patched.js")
    assert [workspace.undo().not_saved, workspace.undo().not_saved] == [["node_modules"], [".git"]]
    assert (workspace.read("a"), workspace.undo().restored) == ("second\n", ["a"])


async def test_overlapping_turns_are_undone_in_an_order_that_works(workspace):
    workspace.write({"f": "a", "g": "a"})
    async with turn(workspace) as slow, turn(workspace) as quick:
        await slow.run("write_file", {"path": "f", "content": "slow", "overwrite": True})
        await quick.run("write_file", {"path": "f", "content": "quick", "overwrite": True})
        await slow.run("write_file", {"path": "g", "content": "slow", "overwrite": True})
    assert [(await workspace.send(Undo())).restored for _ in range(2)] == [["f"], ["f", "g"]]
    assert [(await workspace.send(Redo())).restored for _ in range(2)] == [["f", "g"], ["f"]]
    assert (workspace.read("f"), workspace.read("g")) == ("quick", "slow")


async def test_a_read_by_another_turn_does_not_make_a_stale_write_pass(workspace):
    workspace.write({"n": "one"})
    async with turn(workspace) as first, turn(workspace) as second:
        await first.run("read_file", {"path": "n"})
        workspace.write({"n": "mine"})
        await second.run("read_file", {"path": "n"})
        assert not (await first.run("write_file", {"path": "n", "content": "stale"})).ok
        assert (await second.run("write_file", {"path": "n", "content": "fresh"})).ok


def test_a_turn_waits_for_its_branch_and_a_switch_is_not_undone(workspace):
    workspace.write({"a": "first"})
    workspace.commit_all()
    workspace.git("branch", "-M", "main")
    workspace.git("branch", "other")
    workspace.ok("shell", command="echo second > a")
    workspace.git("commit", "-am", "Second")
    workspace.ok("shell", command="git switch other")
    assert "`git switch main` goes back" in workspace.undo().notices[0]
    with pytest.raises(HearthError, match="made on main"):
        workspace.undo()
    assert workspace.git("status", "--short") == ""
    workspace.git("switch", "main")
    workspace.git("switch", "-c", "feature")
    assert (workspace.undo().restored, workspace.read("a")) == (["a"], "first")


def test_what_an_expired_turn_replaced_stays_as_a_plain_file(workspace):
    workspace.settings["tools.undo_turns"] = 1
    workspace.write({"notes": "only copy"})
    for name in ("notes", "other"):
        workspace.ok("write_file", path=name, content="new", overwrite=True)
    wait_for(lambda: len(asyncio.run(workspace.send(ListUndo())).turns) == 1)
    (folder,) = asyncio.run(workspace.send(ListUndo())).set_aside
    assert b"only copy" in texts_in(folder)


def test_forget_names_the_copies_that_stay_and_purge_erases_them(hearth, tmp_path):
    workspace, text = Workspace(hearth, tmp_path), "My locker code is zebrapox."
    hearth.env["HEARTH_SERVICES_EMBEDDER"] = "false"
    workspace.write({"untouched": text, "notes": text * 4000})
    workspace.ok("shell", command="rm notes", answer="always")
    said = hearth.run("memory", "forget", hearth.json("memory", "add", text)["id"]).stderr
    assert f"its copies of notes. `hearth -C {workspace.root} undo --clear`" in said
    assert "Nothing was erased" in workspace.command("undo", "--clear", status=1).stderr
    hearth.run("memory", "purge", "--yes")
    assert not any(b"zebrapox" in (content or b"") for content in texts_in(hearth.home.data))
    assert workspace.undo().turn is None
    assert "rm notes" in workspace.command("permissions").stdout
    workspace.ok("shell", command="rm untouched")
    workspace.command("undo", "--clear", "--yes")
    assert workspace.undo().turn is None
