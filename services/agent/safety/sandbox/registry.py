"""The background jobs of every conversation. It loads nothing of the sandbox, since every agent asks it."""

import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hearth.configs.errors import HearthError, UsageError

if TYPE_CHECKING:
    from hearth.services.agent.safety.sandbox.job import Job

MOST_IN_A_CONVERSATION, MOST_RUNNING = 8, 32
_MOST_ENDED = 32  # whose output is kept


class Owner(NamedTuple):
    workspace: Path
    conversation: str


class Registry:
    def __init__(self) -> None:
        self.on_change: Callable[[], object] = lambda: None  # called in any thread
        self._jobs: list[tuple[Owner, Job]] = []
        self._lock = threading.Lock()

    def of(self, owner: Owner) -> list["Job"]:
        return [job for whose, job in self._jobs if whose == owner]

    def running(self, workspace: Path | None = None) -> list["Job"]:
        return [job for whose, job in self._jobs if job.running and workspace in (None, whose.workspace)]

    def numbered(self, owner: Owner, number: int) -> "Job":
        jobs = {job.id: job for job in self.of(owner)}
        if number not in jobs:
            others = f"Name one of {', '.join(map(str, jobs))}." if jobs else "This conversation has none."
            raise UsageError(f"There is no job {number}. {others}")
        return jobs[number]

    def require_room(self, owner: Owner) -> None:
        if sum(job.running for job in self.of(owner)) >= MOST_IN_A_CONVERSATION:
            raise HearthError(f"A conversation may run {MOST_IN_A_CONVERSATION} jobs. Stop one with job_stop.")
        if len(self.running()) >= MOST_RUNNING:
            raise HearthError(f"Hearth runs {MOST_RUNNING} jobs at most. Stop one, here or in another conversation.")

    def add(self, owner: Owner, job: "Job") -> None:
        with self._lock:
            job.id = 1 + max((other.id for other in self.of(owner)), default=0)
            forgotten = [other for _, other in self._jobs if not other.running][:-_MOST_ENDED]
            self._jobs = [*(entry for entry in self._jobs if entry[1] not in forgotten), (owner, job)]
        self.on_change()

    def stop(self, jobs: Sequence["Job"], seconds: float) -> None:
        """Waits that long for them to end."""
        deadline = time.monotonic() + seconds
        for job in jobs:
            job.stop()
        for job in jobs:
            job.ended.wait(max(deadline - time.monotonic(), 0))


registry = Registry()
