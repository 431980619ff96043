"""Whatever Hearth writes without being asked to keep it has a bound. docs/limits.md has the table."""

import asyncio
import datetime
import json
import os
import random
import re
import tempfile
import time
import types
from pathlib import Path

import pytest

from hearth.bus.messages.tools import ShowPermissions
from hearth.configs.paths import find_home
from hearth.services.agent.safety import audit
from hearth.services.agent.safety.undo.store import store_file, workspace_key
from hearth.services.gateway.fronts.terminal import history
from hearth.services.gateway.render import failures
from hearth.services.indexer import shelving
from hearth.services.inference.local.states import States
from hearth.services.lib import disk
from hearth.services.lib.codeindex.schema import index_folder
from hearth.services.lib.models import pull, spending
from hearth.services.lib.storage import Database
from tests.support.hearth_home import wait_for, write_files
from tests.support.workspace import Workspace

MB = 2**20
DAY = 86_400


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HEARTH_HOME", str(tmp_path / "home"))
    return find_home()


def age(path, seconds):
    for place in (path, *path.rglob("*")):
        os.utime(place, (time.time() - seconds,) * 2)


def on(day):
    """A `date` whose today is that many days after some other."""
    return types.SimpleNamespace(today=lambda: datetime.date(2030, 1, 1) + datetime.timedelta(day))


def test_the_audit_log_keeps_its_newest_lines_whole(home, monkeypatch):
    monkeypatch.setattr(audit, "FILE_BYTES", 500)
    for number in range(40):
        audit.Audit(home, "/shop", "turn").record("receipt", number=number)
    files = sorted(Path(home.data).iterdir(), reverse=True)
    numbers = [json.loads(line)["number"] for file in files for line in file.read_text().splitlines()]
    assert (len(files), numbers) == (1 + audit.OLDER_FILES, list(range(numbers[0], 40)))
    assert max(file.stat().st_size for file in files) <= 500


def test_the_gateways_log_and_the_chats_history_stop_growing(home):
    typed = history.History(home)
    for number in range(30):
        failures.explained(ValueError(f"{'word ' * 5000}bug {number}"))
        typed.store_string(f"{'word ' * 3000}line {number}")
    assert 400_000 > disk.size_of(home.logs) // 2 > 100_000
    assert (home.logs / "gateway.log").read_text().endswith("bug 29\n")
    assert disk.size_of(Path(home.data)) <= history.MOST_BYTES
    assert next(iter(typed.load_history_strings())).endswith("line 29")


def test_a_write_ahead_log_shrinks_after_a_large_transaction(tmp_path):
    database = Database(tmp_path / "a.db")
    with database.transaction():
        database.rows("create table big as select zeroblob(?)", 20 * MB)
    assert (tmp_path / "a.db-wal").stat().st_size == 0


def test_undo_and_the_sandboxs_caches_are_bounded_across_workspaces(hearth, tmp_path):
    old, new = desks = [Workspace(hearth, tmp_path / name) for name in ("old", "new")]
    caches = [Path(hearth.home.cache, "sandbox", workspace_key(workspace.root)) for workspace in desks]

    def delete_a_large_file(workspace, name):
        workspace.write({name: random.Random(name).randbytes(2 * MB)})
        return workspace.call("shell", command=f"rm {name}", answer="always").notices

    for workspace, cache in zip(desks, caches, strict=True):
        workspace.settings |= {"tools.undo_total_megabytes": 5, "tools.cache_megabytes": 3}
        write_files(cache, {"go/module/built": bytes(2 * MB)})
        (cache / "go/module").chmod(0o500)
    age(caches[0], DAY)
    told = delete_a_large_file(old, "a")
    for name in "bcd":
        told += delete_a_large_file(new, name)
    wait_for(lambda: disk.size_of(store_file(hearth.home, old.root).parent) < 6 * MB)
    assert [cache.exists() for cache in caches] == [False, True]
    undone = [new.undo() for _ in range(3)]
    assert [one.restored for one in undone] == [["d"], ["c"], []]
    told = " ".join([*told, *(notice for one in undone for notice in one.notices)])
    assert set(re.findall(r"\b[ab]\b", told)) == {"a", "b"}, "the versions that were deleted are named"
    assert old.undo().turn is None
    assert not list(store_file(hearth.home, old.root).parent.glob("*/expired/*/*"))
    assert asyncio.run(old.send(ShowPermissions())).always


def shelve(home, root, size=0, seconds_ago=0):
    root.mkdir()
    folder = write_files(index_folder(home, str(root)), {"index.db": bytes(size)})
    shelving.label(str(root), folder)
    age(folder, seconds_ago)
    return folder


def test_the_index_of_a_vanished_folder_goes_after_days_of_use_and_not_by_the_clock(home, tmp_path, monkeypatch):
    def use_on(days):
        for day in days:
            monkeypatch.setattr(shelving, "date", on(day))
            shelving.tidy(home, (), MB)
        return [folder.exists() for folder in folders]

    gone, back, here = roots = [tmp_path / name for name in ("gone", "back", "here")]
    folders = [shelve(home, root) for root in roots]
    gone.rmdir()
    back.rmdir()
    assert use_on([0, 0, 9000, -9000, *range(1, shelving.GRACE_DAYS - 3)]) == [True, True, True]
    back.mkdir()
    use_on([50])
    back.rmdir()
    assert (use_on([51, 52]), here.exists()) == ([False, True, True], True)


def test_the_least_recently_used_indexes_make_way(home, tmp_path):
    ages = {"watched": 9 * DAY, "new": 0, "older": DAY, "oldest": 2 * DAY, "before the clock went back": -DAY}
    folders = [shelve(home, tmp_path / name, MB, seconds) for name, seconds in ages.items()]
    shelving.tidy(home, folders[:1], 3 * MB + 5000)
    assert [folder.exists() for folder in folders] == [True, True, True, False, False]


def test_the_indexer_clears_the_indexes_of_many_vanished_folders(hearth, shop, tmp_path):
    for number in range(shelving.MOST_VANISHED + 5):
        shelve(hearth.home, tmp_path / str(number))
        (tmp_path / str(number)).rmdir()
    hearth.run("index", shop, env={"HEARTH_EMBEDDING_MODEL": ""})
    assert len(shelving.index_folders(hearth.home)) == shelving.MOST_VANISHED + 1
    assert shelving.label_of(index_folder(hearth.home, str(shop))).workspace == str(shop)


def test_only_the_latest_interrupted_downloads_are_kept(tmp_path):
    for days in range(5):
        age(write_files(tmp_path / f"model{days}", {"weights.part": "x"}), days * DAY)
    pull._drop_abandoned(tmp_path / "model4")
    assert sorted(path.name for path in tmp_path.iterdir() if path.is_dir()) == ["model0", "model1", "model4"]


def test_model_states_from_before_the_clock_went_back_make_way_first(tmp_path):
    states = States(tmp_path, "model")
    for token in range(4):
        states.save([token], "chat", 100, 200, lambda path: bool(path.write_bytes(bytes(100))))
        if token == 0:
            age(tmp_path, -DAY)
        time.sleep(0.01)  # past the file system's tick
    assert sorted(states.tokens.values()) == [[2], [3]]


def test_setting_the_clock_back_gives_no_new_allowance(home, monkeypatch):
    ledger, totals = spending.Ledger(home), []
    for day in (0, 1, 2, -300, 0, 3):
        monkeypatch.setattr(spending, "date", on(day))
        ledger.add("paid", 1)
        totals.append(ledger.today())
    assert totals == [1, 1, 1, 2, 2, 1]


def test_the_temporary_folders_of_a_killed_process_are_taken_away(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    names = [f"hearth-run-{os.getpid()}-mine", "hearth-run-9999999-left", "hearth-run-unknown"]
    write_files(tmp_path, {f"{name}/file": "" for name in names})
    disk.temporary_prefix("run")
    assert [(tmp_path / name).exists() for name in names] == [True, False, True]
