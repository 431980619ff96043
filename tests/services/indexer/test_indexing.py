import contextlib
import os
import shutil
import signal

import psutil
import pytest

from hearth.services.indexer import helpers
from hearth.services.lib.codeindex.schema import index_file, index_folder
from tests.support.hearth_home import CHECKOUT, wait_for, write_files


def paths_with(hearth, workspace, word, **options):
    return {hit["path"] for hit in hearth.hits(workspace, word, **options) if word in hit["text"]}


def test_only_what_changed_is_read_again_and_a_copy_needs_no_new_vectors(hearth, shop, tmp_path):
    first = hearth.json("index", shop)
    assert (first["files"], first["changed"], first["vectors_complete"]) == (6, 6, True)
    assert first["embedded"] == first["chunks"]
    hearth.run("down")
    os.utime(shop / "shop/tax.py")
    write_files(shop, {"shop/new.py": "def refund(): ..."})
    hearth.run("up")
    assert paths_with(hearth, shop, "refund") == {"shop/new.py"}
    assert hearth.json("index", shop)["changed"] == 0
    assert hearth.json("index", shutil.copytree(shop, tmp_path / "copy"))["embedded"] == 0


@pytest.mark.parametrize("watch", ["auto", "poll"])
def test_changes_are_picked_up_in_the_background(shared, shop, watch):
    env = {"HEARTH_INDEX_WATCH": watch, "HEARTH_INDEX_POLL_SECONDS": "0.2"}
    assert shared.json("index", shop, env=env)["watching"] == {"auto": "events", "poll": "polling"}[watch]
    write_files(shop, {"shop/.draft": "def zebra(): ..."})
    (shop / "shop/.draft").replace(shop / "shop/tax.py")
    (shop / "shop").rename(shop / "store")
    wait_for(lambda: paths_with(shared, shop, "zebra", env=env) == {"store/tax.py"})
    assert paths_with(shared, shop, "VAT_RATE", env=env) == set()


def test_watching_survives_the_indexers_death(hearth, shop):
    hearth.run("index", shop)
    os.kill(hearth.services()["indexer"]["pid"], signal.SIGKILL)
    write_files(shop, {"late.py": "def okapi(): ..."})
    stored = index_folder(hearth.home, str(shop))
    wait_for(lambda: any(b"okapi" in file.read_bytes() for file in stored.glob("index.db*")))


def test_ignore_files_apply_as_in_git_and_changing_one_takes_effect(shared, shop):
    names = ["build/a.py", "a.tmp", "sub/keep.tmp", "sub/own.py", "own.py", "node_modules/a.js", "env/lib/a.py"]
    write_files(shop, dict.fromkeys(names, "walrus = 1") | {"env/pyvenv.cfg": ""})
    write_files(shop, {".gitignore": "\ufeffbuild/\r\n*.tmp\r\n[\r\n", "sub/.gitignore": "!keep.tmp\n/own.py"})
    assert paths_with(shared, shop, "walrus") == {"sub/keep.tmp", "own.py"}
    write_files(shop, {".gitignore": "sub"})
    wait_for(lambda: paths_with(shared, shop, "walrus") == {"build/a.py", "a.tmp", "own.py"})


def test_files_as_people_save_them_index_with_right_line_numbers(shared, tmp_path):
    source = '# café\n\n\x0c\ndef pelican():\n    return "é"\n'
    files = {
        "bom.py": source.encode("utf-8-sig"),
        "crlf.py": source.replace("\n", "\r\n"),
        "cr.py": source.replace("\n", "\r"),
        "utf16.py": source.replace("\n", "\r\n").encode("utf-16"),
        "utf16be.py": source.encode("utf-16-be"),
        "cp1252.py": source.encode("cp1252"),
        "UPPER.PY": source,
        "script": source.replace("# café", "#!/usr/bin/env python3"),
        "a folder/naïve 'name'.py": source,
        "broken.py": source + "def (:\n",
    }
    root = write_files(tmp_path / "project", files)
    hits = [
        hit for hit in shared.hits(root, "pelican", "-k", 50) if hit["kind"] == "function" and "pelican" in hit["title"]
    ]
    assert {hit["path"] for hit in hits} == files.keys()
    assert {(hit["start"], hit["end"], hit["text"]) for hit in hits} == {(4, 5, 'def pelican():\n    return "é"')}


def test_what_cannot_or_must_not_be_indexed_is_skipped_and_counted(hearth, tmp_path):
    secret = "q7Zk2" * 8
    root = write_files(
        tmp_path / "project",
        {
            "app.py": f'API_KEY = "{secret}"',
            ".env": f"A={secret}",
            "deploy/id_rsa": secret,
            "credentials.json": secret,
            "blob": b"\0\1\2" * 100,
            "bundle.js": "var a=1;" * 2000,
            "big.txt": "line\n" * 300_000,
            "poetry.lock": "x",
            "locale/de.po": "x",
        },
    )
    os.mkfifo(root / "pipe")
    (root / "loop").symlink_to(root)
    (root / "outside.py").symlink_to(write_files(tmp_path, {"outside.py": secret}) / "outside.py")
    summary = hearth.json("index", root)
    singles = dict.fromkeys(["binary", "minified", "too large", "lock file", "translation", "special file"], 1)
    assert (summary["files"], summary["skipped"]) == (1, {"secret": 3, "link": 2} | singles)
    assert "Skipped 11 files: 3 secret, 2 link" in hearth.run("index", root).stdout
    stored = [file.read_bytes().lower() for file in hearth.folder.rglob("*") if file.is_file()]
    assert not any(secret.lower().encode() in content for content in stored)


def freeze_once(marker: str) -> str:
    if not os.path.exists(marker):
        open(marker, "w").close()
        os.kill(os.getpid(), signal.SIGSTOP)
    return "done"


def test_a_frozen_helper_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT))
    monkeypatch.setattr(helpers, "_LOOK_SECONDS", 0.1)
    with contextlib.closing(helpers.Helpers()) as pool:
        assert list(pool.map(freeze_once, [str(tmp_path / "marker")])) == ["done"]


def test_many_files_are_parsed_in_helpers_that_exit(hearth, tmp_path):
    root = write_files(tmp_path / "project", {f"m{n}.py": f"def f{n}(): ..." for n in range(300)})
    assert hearth.json("index", root, "--wait", "words")["symbols"] == 300
    assert psutil.Process(hearth.services()["indexer"]["pid"]).children() == []


@pytest.mark.parametrize("running", [True, False])
def test_a_damaged_index_is_rebuilt(hearth, shop, running):
    hearth.run("index", shop)
    hearth.run("down")
    if running:
        hearth.run("index", shop)
    file = index_file(index_folder(hearth.home, str(shop)))
    for part in file.parent.glob("index.db*"):
        if not part.name.endswith("-shm"):
            with part.open("r+b") as opened:
                opened.write(b"garbage!" * (part.stat().st_size // 8))
    assert paths_with(hearth, shop, "VAT_RATE") == {"shop/tax.py"}


def test_forget_deletes_the_index_and_lets_the_indexer_stop(hearth, shop):
    hearth.env["HEARTH_DAEMON_IDLE_SECONDS"] = "0.5"
    hearth.run("index", shop)
    wait_for(lambda: hearth.services()["embedder"]["state"] == "stopped")
    assert hearth.services()["indexer"]["state"] == "ready"
    assert hearth.json("index", shop, "--forget")["forgotten"]
    assert not index_folder(hearth.home, str(shop)).exists()
    wait_for(lambda: hearth.services()["indexer"]["state"] == "stopped")


def test_home_and_root_are_not_indexed_unasked(hearth, shop):
    at_home = {"env": {"HOME": str(shop)}, "cwd": shop}
    assert "not indexed" in hearth.run("search", "tax", status=1, **at_home).stderr
    assert "not indexed" in hearth.run("-C", "/", "-p", "Where is the tax added?").stdout
    assert "--yes" in hearth.run("index", status=1, **at_home).stderr
    assert not hearth.home.indexes.exists()
    assert hearth.json("index", "--yes", **at_home)["files"] == 6


def test_a_huge_folder_is_refused_with_the_way_out(shared, shop):
    assert (
        "Run `hearth index`"
        in shared.run("-C", shop, "search", "x", status=1, env={"HEARTH_INDEX_UNASKED_FILES": "3"}).stderr
    )
    assert "index.max_files" in shared.run("index", shop, status=1, env={"HEARTH_INDEX_MAX_FILES": "3"}).stderr
    assert shared.json("index", shop)["files"] == 6
