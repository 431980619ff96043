"""`group_leader.py REPORT LINGERS COMMAND...`: as subreaper.py, for a system that has only process groups.

It is started by path, as the leader of a group, with nothing but the standard library.
"""

import os
import signal
import subprocess
import sys
import threading
import time


def _others() -> list[str]:
    listed = subprocess.run(["/bin/ps", "-Ao", "pid=,pgid=,stat=,comm="], capture_output=True, process_group=0)
    rows = (line.split(None, 3) for line in os.fsdecode(listed.stdout).splitlines())
    own = str(os.getpid())
    return [os.path.basename(row[-1]) for row in rows if row[1] == own and row[0] != own and "Z" not in row[2]]


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(0, signal.SIGKILL)


def main(report: str, lingers: str, command: list[str]) -> int:
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    with open(report, "a", buffering=1, errors="replace") as file:
        status = subprocess.call(command)
        status = status if status >= 0 else 128 - status
        print(status, *_others(), file=file)
    while lingers and _others():
        time.sleep(0.5)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2], sys.argv[3:]))
