"""Index, ask, edit, remember and speak with smollm2-1.7b, in a control group with a memory cap and no swap.

python -m benchmarks.device.memory_cap [--gigabytes 3]

It makes a group below its own, which takes root or `systemd-run --user --scope -p Delegate=yes`.
"""

import argparse
import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import fresh_hearth, package, print_machine
from hearth.configs import hardware
from hearth.configs.paths import find_models

MODULE = "def total(prices):\n    return sum(prices) + 1\n"
TEST = "from basket import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n"


@contextlib.contextmanager
def capped(size: int) -> Iterator[Path]:
    """Move this process, and so all that it starts, into a new group. Yields the file that holds the group's peak."""
    groups = {line.split(":")[1]: line.split(":")[2] for line in Path("/proc/self/cgroup").read_text().splitlines()}
    old = "memory" in groups
    parent = Path("/sys/fs/cgroup" + (f"/memory{groups['memory']}" if old else groups[""]))
    group = parent / f"hearth-benchmark-{os.getpid()}"
    group.mkdir()
    try:
        (group / "cgroup.procs").write_text(str(os.getpid()))
        if not old:
            (parent / "cgroup.subtree_control").write_text("+memory")
        (group / ("memory.limit_in_bytes" if old else "memory.max")).write_text(str(size))
        (group / ("memory.swappiness" if old else "memory.swap.max")).write_text("0")
        yield group / ("memory.max_usage_in_bytes" if old else "memory.peak")
    finally:
        with contextlib.suppress(OSError):  # in the newer hierarchy the way back is shut, and the scope cleans up
            (parent / "cgroup.procs").write_text(str(os.getpid()))
            group.rmdir()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=3)
    size = int(parser.parse_args().gigabytes * 10**9)
    print_machine()
    # Pages that are in the cache already would not be charged to the group, so it reads a copy that it has written.
    with tempfile.TemporaryDirectory() as scratch, capped(size) as peak:
        folder = shutil.copytree(package("django==5.2.7"), Path(scratch, "project"))
        (folder / "basket.py").write_text(MODULE)
        (folder / "test_basket.py").write_text(TEST)
        subprocess.run(["git", "init", "-q", folder], check=True)
        models = shutil.copytree(find_models(), Path(scratch, "models"))
        with fresh_hearth(HEARTH_MODEL="smollm2-1.7b", HEARTH_MODELS=str(models)) as hearth:
            speech = Path(scratch, "reply.wav")
            steps = {
                "index": ["index"],
                "ask": ["-p", "Where is the CSRF token validated?"],
                "edit": ["-p", "test_basket.py fails. Fix the bug in basket.py.", "--yes"],
                "remember": ["memory", "add", "Our release branch is called tulip."],
                "recall": ["-p", "What is our release branch called?"],
                "speak": ["say", "How are passwords hashed?", "-o", speech],
                "hear, answer and speak": ["-p", "--audio", speech, "-o", speech.with_stem("answer")],
            }
            for name, arguments in steps.items():
                began = time.perf_counter()
                said = " ".join(hearth.run("-C", folder, *arguments).split())
                free = hardware.memory().available >> 20
                print(f"{name}: {time.perf_counter() - began:.0f} s, {free} MB free: {said[:100]}", flush=True)
            status = hearth.json("status")
        restarts = sum(service["restarts"] for service in status["services"])
        print(f"edited: {(folder / 'basket.py').read_text() != MODULE}; tier {status['tier']}; {restarts} restarts")
        print(
            f"out-of-memory kills: {hardware.out_of_memory_kills()}; peak with cache: {int(peak.read_text()) >> 20} MB"
        )


if __name__ == "__main__":
    main()
