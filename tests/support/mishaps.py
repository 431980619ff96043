"""Things that go wrong: a disk that fills, a clock that jumps, and a file that is damaged. None touches the machine."""

import contextlib
import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from hearth.bus import launcher
from hearth.bus.rendezvous import read_endpoint
from tests.support.hearth_home import HearthHome, wait_for

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's namespaces or libraries")


class SmallDisk:
    """A tmpfs in a mount namespace of its own."""

    def __init__(self, folder, holder):
        self.folder = folder
        self.enter = ["nsenter", f"--target={holder}", "--user", "--mount", "--preserve-credentials"]
        self.inside = Path(f"/proc/{holder}/root{folder}")  # the way to its files from outside the namespace

    def run(self, *words):
        subprocess.run([*self.enter, *map(str, words)], check=True)

    @contextlib.contextmanager
    def full(self, but=0):
        with (self.inside / "filler").open("wb", buffering=0) as filler:
            with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):  # noqa: PT012
                while True:
                    filler.write(bytes(2**20))
            filler.truncate(filler.tell() - but)
        try:
            yield
        finally:
            (self.inside / "filler").unlink()


class HomeOnDisk(HearthHome):
    def __init__(self, disk):
        super().__init__(disk.folder / "home")
        self.disk = disk
        self.wrapper = disk.enter


@contextlib.contextmanager
def home_on_small_disk(folder, megabytes=32):
    folder.mkdir()
    script = f'mount -t tmpfs -o size={megabytes}m small "$0" && echo mounted && exec cat'
    words = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout.readline() == "mounted\n"
        hearth = HomeOnDisk(SmallDisk(folder, holder.pid))
        try:
            yield hearth
        finally:
            hearth.run("down")


@contextlib.contextmanager
def with_false_clock(hearth, file):
    """Run the supervisor under libfaketime. Yields a function that sets its wall clock, as in "-400d"."""

    def set_clock(offset):
        file.with_suffix(".new").write_text(offset)
        file.with_suffix(".new").replace(file)

    set_clock("+0")
    library = subprocess.check_output(["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"], text=True).strip()
    variables = {"LD_PRELOAD": library, "FAKETIME_TIMESTAMP_FILE": str(file), "FAKETIME_NO_CACHE": "1"}
    variables |= {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_FORCE_MONOTONIC_FIX": "0", "NO_FAKE_STAT": "1"}
    words, environment = launcher.supervisor_command(hearth.launch()), launcher.daemon_environment() | variables
    with subprocess.Popen(words, env=environment, stderr=subprocess.DEVNULL) as supervisor:
        try:
            wait_for(lambda: read_endpoint(hearth.home))
            yield set_clock
        finally:
            supervisor.terminate()


def overwrite(path, start=0, size=None):
    """With garbage, and in place. The write-ahead log goes too, if the whole file does."""
    for part in (path, *([Path(f"{path}-wal")] if size is None else [])):
        with contextlib.suppress(FileNotFoundError), part.open("r+b") as file:
            file.seek(start)
            file.write(b"garbage!" * ((size or part.stat().st_size) // 8))


def writes_in(folder):
    """It differs once anything below `folder` has been written, made or removed."""
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in (folder, *folder.rglob("*"))}
