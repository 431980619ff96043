"""Which files belong to a workspace, and how changes to them are noticed. Real git is the judge."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hearth.bus.contract import Context
from hearth.services.lib.files.git import Git
from hearth.services.lib.files.scan import Scanner
from hearth.services.lib.files.tree_events import TreeEvents
from hearth.services.lib.files.watcher import Watcher
from tests.support.hearth_home import wait_for, write_files
from tests.support.indexes import SETTINGS

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux's")
FILES = [f"{folder}{name}" for folder in ("", "a/", "a/b/", "b/", "c/a/") for name in ("x.py", "y.txt")]
PATTERNS = "* */ *.py *.txt a a/ /a a/* a/** a/b **/b a/**/x.py /x.py b/ ?.t* c/*/ [ab]".split()
ignore_files = st.lists(st.sampled_from([*PATTERNS, *(f"!{one}" for one in PATTERNS)]), max_size=4).map("\n".join)


def git(root, *words):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "protocol.file.allow=always", *words]
    return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout


def users_git(root):
    return Git(Context(str(root), None, "", str(root.parent), git_variables={"PATH": os.environ["PATH"]}))


def scanned(root, path="", **options):
    return {found.path for found in Scanner(str(root), SETTINGS, users_git(root), [path], **options).under(path)}


@settings(max_examples=40)
@given(ignore_files, ignore_files, st.sampled_from(["a", "a/b", "c/a/x.py"]))
@example("*\n!*/\n!*.py", "", "a")
@example("a/**\n!a/x.py", "", "a")
def test_the_files_are_gits_in_a_repository_and_outside_one(outer, inner, part):
    with tempfile.TemporaryDirectory() as scratch:
        root = write_files(Path(scratch, "w"), dict.fromkeys(FILES, "") | {".gitignore": outer, "a/.gitignore": inner})
        outside = scanned(root)
        git(root, "init", "--template=")
        listed = set(git(root, "ls-files", "-o", "--exclude-per-directory=.gitignore").split())
        assert (outside, scanned(root)) == (listed, listed)
        assert scanned(root, part) == {path for path in listed if f"{path}/".startswith(f"{part}/")}


def test_worktrees_submodules_and_tracked_files_under_an_ignored_name(tmp_path):
    library = write_files(tmp_path / "library", {"lib.py": "", ".gitignore": "own.py"})
    main = write_files(tmp_path / "main", {".gitignore": "build/\nlib.py", "build/kept.py": "", ":(odd)*.py": ""})
    for root in (library, main):
        git(root, "init")
        git(root, "add", "--force", ".")
        git(root, "commit", "-m", "first")
    git(main, "worktree", "add", "../tree")
    tree = tmp_path / "tree"
    git(tree, "submodule", "add", str(library), "sub")
    write_files(main, {".git/info/exclude": "mine.py"})
    write_files(tree, dict.fromkeys(["mine.py", "build/made.py", "build/deep/made.py", "sub/own.py", "sub/new.py"], ""))
    (tree / "empty").mkdir()
    entered = []
    assert scanned(tree, on_folder=entered.append) == {
        *(".gitignore", ".gitmodules", ":(odd)*.py", "build/kept.py", "sub/.gitignore", "sub/lib.py", "sub/new.py")
    }
    assert sorted(entered) == ["", "build/", "empty/", "sub/"]
    assert [scanned(tree, path) for path in ("sub/own.py", "sub/new.py", "build/deep")] == [
        set(),
        {"sub/new.py"},
        set(),
    ]


def test_a_repository_runs_no_program_and_a_broken_one_goes_by_its_ignore_files(tmp_path):
    root = write_files(tmp_path / "w", {".gitignore": "b.py", "a.py": "", "b.py": ""})
    git(root, "init")
    git(root, "add", "a.py")
    git(root, "config", "core.fsmonitor", f"touch {tmp_path}/ran; false")
    assert (scanned(root), (tmp_path / "ran").exists()) == ({".gitignore", "a.py"}, False)
    (root / ".git/HEAD").write_text("garbage")
    assert scanned(root) == {".gitignore", "a.py"}


def test_the_index_and_the_tools_follow_git_and_hearthignore_alike(shared, tmp_path):
    names = ["a.py", "scratch/b.py", "private/c.py", "build/d.py", "e.py"]
    root = write_files(tmp_path / "w", dict.fromkeys(names, "walrus = 1") | {".gitignore": "build/"})
    write_files(tmp_path, {"config/git/ignore": "scratch/", "w/.hearthignore": "private/"})
    git(root, "init")
    options = {"env": {"XDG_CONFIG_HOME": str(tmp_path / "config"), "GIT_CONFIG_GLOBAL": os.devnull}}

    def grep(path, **more):
        return shared.run("-C", root, "tool", "grep", f'{{"pattern": "walrus", "path": "{path}"}}', **options, **more)

    def indexed():
        return {hit["path"] for hit in shared.hits(root, '"walrus"', **options)}

    assert indexed() == {line.partition(":")[0] for line in grep(".").stdout.splitlines()} == {"a.py", "e.py"}
    assert "build/d.py:1" in grep("build").stdout
    assert ".hearthignore" in grep("private/c.py", status=1).stderr
    git(root, "add", "--force", "build/d.py")
    assert indexed() == {"a.py", "e.py", "build/d.py"}
    write_files(tmp_path, {"config/git/ignore": "e.py"})
    assert indexed() == {"a.py", "scratch/b.py", "build/d.py"}


@on_linux
def test_only_folders_that_belong_are_watched_as_they_come_move_and_go(tmp_path):
    def look(*paths):
        with watcher.looking_at(paths) as watch:
            for path in paths:
                scanned(root, path, on_folder=watch)
        return Path(f"/proc/self/fdinfo/{watcher._inotify.fileno()}").read_text().count("inotify")

    def changes(files):
        watcher.deliver()
        seen.clear()
        write_files(root, files)
        watcher.deliver()
        return set(seen)

    files = {".gitignore": "out/", "out/a/b.py": "", "node_modules/a/b.js": "", "src/a/b.py": ""}
    root, seen = write_files(tmp_path / "w", files), []
    watcher = Watcher(str(root), seen.append)
    assert look("") == 3
    assert changes(files) == {"", "src/a/b.py"}
    (root / "src").rename(root / "lib")
    assert (look("lib", "src"), changes({"lib/a/b.py": ""})) == (3, {"lib/a/b.py"})
    write_files(root, {".gitignore": "out/\na/"})
    assert (look(""), changes({"lib/a/b.py": ""})) == (2, set())
    root.rename(tmp_path / "gone")
    wait_for(lambda: not watcher.is_alive())
    watcher.close()


@on_linux
def test_lost_events_cause_a_look_at_everything(tmp_path):
    seen = []
    watcher = Watcher(str(write_files(tmp_path, {"a": "", "b": ""})), seen.append)
    with watcher._lock:  # as when the process is stopped
        for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 2 + 1):
            os.chmod(tmp_path / "a", 0o600)
            os.chmod(tmp_path / "b", 0o600)
    wait_for(lambda: "" in seen)
    watcher.close()


def test_one_watch_on_a_whole_tree_reports_paths_from_its_root(tmp_path):
    seen = []
    events = TreeEvents(f"{write_files(tmp_path, {'a/b.py': ''})}/", seen.append)
    (tmp_path / "a/b.py").rename(tmp_path / "a/c.py")
    wait_for(lambda: {"a/b.py", "a/c.py"} <= set(seen))
    events.close()


def test_a_file_that_is_written_all_the_time_is_read_seldom_and_is_never_stale(shared, tmp_path):
    text = "".join(f"def f{number}(): ...\n" for number in range(400))
    root = write_files(tmp_path / "w", {"hot.py": text})
    words_only = {"env": {"HEARTH_EMBEDDING_MODEL": ""}}
    shared.run("index", root, **words_only)
    indexer, used = psutil.Process(shared.services()["indexer"]["pid"]), []
    for number in range(800):
        write_files(root, {"hot.py": f"{text}beat_{number} = 1\n"})
        time.sleep(0.005)
        if number in (400, 799):
            used.append((sum(indexer.cpu_times()[:4]), time.monotonic()))
    assert (used[1][0] - used[0][0]) / (used[1][1] - used[0][1]) < 0.2
    assert "beat_799" in shared.hits(root, '"beat_"', **words_only)[0]["text"]
