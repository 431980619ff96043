"""A running Hearth meets a full disk, a read-only home, an unplugged drive, damaged files and a jumping clock."""

import asyncio
import json
import time
from datetime import date, datetime
from pathlib import Path

import pytest

from hearth.bus.messages import memory as m
from hearth.bus.messages.agent import ListSessions, Turn
from hearth.services.indexer.vector_store import cache_file
from hearth.services.lib.codeindex.schema import index_folder, vectors_file
from hearth.services.lib.storage import Database
from tests.support.hearth_home import wait_for, write_files
from tests.support.mishaps import home_on_small_disk, linux_only, overwrite, with_false_clock, writes_in
from tests.support.projects import SHOP
from tests.support.scripted_model import scripted_model
from tests.support.workspace import Workspace

FULL = "The disk is full"
WORDS_ALONE = {"HEARTH_EMBEDDING_MODEL": ""}


@pytest.fixture(scope="module")
def model():
    with scripted_model() as (script, variables):
        script.says("Fine.")
        yield variables


@pytest.fixture
def cramped(tmp_path, model):
    with home_on_small_disk(tmp_path / "disk") as hearth:
        hearth.env |= model | WORDS_ALONE
        yield hearth


def failures(hearth):
    return {check["name"]: check for check in hearth.json("doctor", status=1)["checks"] if check["status"] == "failed"}


@linux_only
def test_a_full_disk_is_named_loses_nothing_and_is_recovered_from(cramped, shop):
    hearth, disk = cramped, cramped.disk
    on_disk = write_files(disk.inside / "project", {"a.py": "x = 1\n"})

    def run(*words, at=shop, **options):
        return hearth.run("-C", at, *words, **options)

    def append(at, path, **options):
        return run(
            "tool",
            "edit_file",
            json.dumps({"path": path, "new": "y = 2\n", "operation": "append"}),
            "-y",
            at=at,
            **options,
        )

    run("config", "set", "answer.sources", 3)
    run("memory", "add", "I work at Acme")
    session = json.loads(run("-p", "Hello", "--json").stdout)["session"]
    run("tool", "read_file", '{"path": "a.py"}', at=disk.folder / "project")
    with disk.full():
        assert FULL in run("config", "set", "answer.sources", 5, status=1).stderr
        assert FULL in run("memory", "add", "I live in Oslo " + "x " * 9000, status=1).stderr
        turn = run("-p", "Hello again " + "x " * 3000, "--session", session)
        assert (turn.stdout.strip(), f"not saved. {FULL}" in turn.stderr) == ("Fine.", True)
        assert FULL in append(disk.folder / "project", "a.py", status=1).stderr
        assert [(path.name, path.read_text()) for path in on_disk.iterdir()] == [("a.py", "x = 1\n")]
        assert (found := failures(hearth)).keys() == {"disk"}, found
    write_files(shop, {f"m{n}.py": f"def f{n}():\n    return {list(range(n, n + 200))}" for n in range(200)})
    with disk.full(but=100_000):  # so that it fills half-way
        assert FULL in run("index", status=1).stderr
    assert json.loads(run("index", "--json").stdout)["files"] == 206
    append(disk.folder / "project", "a.py")
    run("memory", "add", "I live in Oslo")
    assert [service["restarts"] for service in hearth.services().values()] == [0] * len(hearth.services())

    run("down")
    with disk.full():
        assert FULL in run("up", status=1).stderr
    assert [fact["text"] for fact in hearth.json("memory", "facts")["facts"]] == ["I work at Acme", "I live in Oslo"]
    assert run("config", "get", "answer.sources").stdout == "3\n"
    assert hearth.json("doctor")["ok"]


@linux_only
def test_a_change_that_fills_the_disk_is_still_in_its_receipt(cramped, shop):
    def shell(command):
        return cramped.run("-C", shop, "tool", "shell", json.dumps({"command": command}), "--yes", "--json")

    shell("touch first")
    with cramped.disk.full(but=400_000):
        receipt = json.loads(shell("head -c 2000000 /dev/urandom > big").stdout)
    assert [(change["path"], change["kind"]) for change in receipt["changes"]] == [("big", "created")]
    assert cramped.json("-C", shop, "undo")["removed"] == ["big"]


@linux_only
def test_a_read_only_home_is_named_with_the_way_out(cramped, shop):
    cramped.run("memory", "add", "I work at Acme")
    cramped.run("down")
    cramped.disk.run("mount", "-o", "remount,ro", cramped.disk.folder)
    for words in (["search", "tax"], ["config", "set", "offline", "true"]):
        said = cramped.run("-C", shop, *words, status=1).stderr
        assert ("Read-only file system" in said, "HEARTH_HOME" in said) == (True, True)
    assert cramped.json("status")["pid"] is None
    assert failures(cramped).keys() == {"home"}


@linux_only
def test_an_unplugged_drive_keeps_its_index(cramped):
    disk, drive = cramped.disk, cramped.disk.folder / "drive"
    for name in ("contents", "drive"):
        (disk.inside / name).mkdir()
    disk.run("mount", "-t", "tmpfs", "stick", disk.folder / "contents")
    write_files(disk.inside / "contents", SHOP)
    disk.run("mount", "--bind", disk.folder / "contents", drive)
    assert cramped.json("index", drive)["changed"] == 6
    disk.run("umount", drive)
    assert "not mounted" in cramped.run("index", drive, status=1).stderr
    disk.run("mount", "--bind", disk.folder / "contents", drive)
    again = cramped.json("index", drive)
    assert (again["files"], again["changed"]) == (6, 0)


def test_chat_goes_on_beside_damaged_files_and_repair_saves_what_is_left(hearth, shop, model):
    hearth.env |= model
    hearth.run("-C", shop, "index")
    hearth.run("memory", "add", "I work at Acme")
    session = hearth.json("-C", shop, "-p", "Hello")["session"]
    hearth.run("down")
    memory, conversations = (Path(hearth.home.data, name) for name in ("memory.db", "conversations.db"))
    for path in (memory, conversations):
        Database(path).close()  # which takes in the write-ahead log
        overwrite(path, 0, 4096)
    folder = index_folder(hearth.home, str(shop))
    overwrite(vectors_file(folder, "minilm"))
    overwrite(cache_file(folder, "minilm"))
    originals = [memory.read_bytes(), conversations.read_bytes()]
    found = failures(hearth)
    assert {name: "hearth repair" in check["fix"] for name, check in found.items()} == dict.fromkeys(
        ("memory", "conversations", "indexes"), True
    )

    turn = hearth.run("-C", shop, "-p", "Hello again", "--session", session)
    assert turn.stdout.strip() == "Fine."
    assert ("hearth repair" in turn.stderr, "memory.db was damaged" in turn.stderr) == (True, True)
    assert conversations.read_bytes() == originals[1]
    assert hearth.json("-C", shop, "index")["vectors_complete"]

    assert [check["name"] for check in hearth.json("repair")["checks"]] == ["conversations"]
    kept = [next(path.parent.glob(f"{path.stem}.damaged-*.db")).read_bytes() for path in (memory, conversations)]
    assert kept == originals
    assert [one["id"] for one in hearth.json("-C", shop, "sessions")["sessions"]] == [session]
    assert [fact["text"] for fact in hearth.json("memory", "facts")["facts"]] == ["I work at Acme"]
    hearth.run("memory", "purge", "--yes")
    assert not list(memory.parent.glob("*.damaged-*"))


@linux_only
def test_the_clock_jumps_either_way_and_nothing_is_written_while_idle(hearth, tmp_path, model):
    hearth.env |= model | WORDS_ALONE | {"HEARTH_INDEX_WATCH": "poll", "HEARTH_INDEX_POLL_SECONDS": "0.05"}
    workspace = Workspace(hearth, tmp_path)
    workspace.write({"a.py": "def first(): ..."})

    def ask(request):
        return asyncio.run(workspace.send(request))

    async def turn():
        async with hearth.bus(workspace.root) as bus:
            return [event async for event in bus.stream(Turn("Hello"))][-1].session

    with with_false_clock(hearth, tmp_path / "clock") as set_clock:
        sessions = []
        for number, (offset, employer) in enumerate({"+0": "Acme", "+4000d": "Globex", "-400d": "Initech"}.items()):
            set_clock(offset)
            ask(m.Add(f"I now work at {employer}"))
            (fact,) = ask(m.Facts())
            assert (fact.value, (datetime.fromisoformat(fact.learned).date() - date.today()).days) == (
                employer,
                int(offset.rstrip("d")),
            )
            workspace.ok("write_file", path=f"m{number}.py", content=f"def {employer}(): ...\n")
            assert hearth.hits(workspace.root, employer)[0]["path"] == f"m{number}.py"
            sessions.insert(0, asyncio.run(turn()))
        assert [one.id for one in ask(ListSessions())] == sessions
        assert [workspace.undo().removed for _ in range(3)] == [["m2.py"], ["m1.py"], ["m0.py"]]
        assert ask(m.Forget(fact.id)).notices == []
        assert [fact.value for fact in ask(m.Facts())] == ["Globex"]
        assert {service["restarts"] for service in hearth.services().values()} == {0}

        def is_quiet():
            before = writes_in(hearth.folder)
            time.sleep(0.5)  # ten polls
            return writes_in(hearth.folder) == before

        wait_for(is_quiet, 10)
