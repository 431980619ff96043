"""What undo's snapshot costs a command that runs beside 400 MB of data, through the real agent and sandbox.

python -m benchmarks.undo_speed [--megabytes 400]

CPU seconds are the agent's, with those of the sandbox. A command in an empty workspace has started the agent before.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.harness import Hearth, fresh_hearth, print_machine

KILOBYTES_A_FILE = (409_600, 8192, 100, 10)


def command(hearth: Hearth, workspace: Path) -> tuple[float, float, bool]:
    """Its CPU and wall seconds, with the tidying after it, and whether progress was shown."""
    pids = {service["name"]: service["pid"] for service in hearth.json("status")["services"]}
    agent = psutil.Process(pids["agent"])
    used, began = sum(agent.cpu_times()[:4]), time.perf_counter()
    words = hearth.command("-C", workspace, "tool", "shell", '{"command": "date >> ran"}', "--yes")
    done = subprocess.run(words, env=hearth.environment, capture_output=True, text=True, check=True)
    wall = time.perf_counter() - began
    while agent.cpu_percent(0.5) > 5:
        continue
    return sum(agent.cpu_times()[:4]) - used, wall, "for undo" in done.stderr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=400)
    total = parser.parse_args().megabytes * 1024
    print_machine()
    print("| Files | First command, CPU | Wall | Progress shown | Next command, CPU |\n|---|---|---|---|---|")
    for kilobytes in (min(total, size) for size in KILOBYTES_A_FILE):
        with fresh_hearth() as hearth, tempfile.TemporaryDirectory(prefix="hearth-bench-") as folder:
            (empty := Path(folder, "empty")).mkdir()
            hearth.run("-C", empty, "tool", "shell", '{"command": "true"}', "--yes")
            for number in range(total // kilobytes):
                path = Path(folder, "project", f"data{number // 500}", f"{number}.bin")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(os.urandom(kilobytes * 1024))
            time.sleep(2)  # a newer file is read again at each command
            cpu, wall, shown = command(hearth, Path(folder, "project"))
            later, _, _ = command(hearth, Path(folder, "project"))
        about = f"{total // kilobytes:,} of {kilobytes:,} KB"
        print(f"| {about} | {cpu:.1f} s | {wall:.1f} s | {'yes' if shown else 'no'} | {later:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
