"""The broker's record of the calls in flight."""

import itertools
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from hearth.bus.frames import Header

# A request that kills two instances is probably the cause.
_MOST_REPLAYS = 1


@dataclass(eq=False)
class OpenCall:
    id: int  # the broker's own, which the worker sees
    caller: bytes
    header: Header  # as the caller sent it, with the caller's id
    payload: list[bytes]
    service: str
    progress_at: float
    timed_at: float  # when `elapsed` was last brought up to date
    parent: "OpenCall | None" = None
    children: set["OpenCall"] = field(default_factory=set)
    request: object = None  # decoded, if it is for the supervisor
    worker: bytes | None = None  # None while it is held for an instance
    elapsed: float = 0.0  # towards its deadline
    questions: int = 0
    has_output: bool = False
    replays: int = 0
    unread: deque[int] = field(default_factory=deque)  # sizes of the chunks not acknowledged
    unread_bytes: int = 0
    # When the caller got its terminal message. The record stays until the worker has stopped too.
    ended_at: float | None = None

    def can_be_replayed(self) -> bool:
        return self.header.idempotent and not self.has_output and self.ended_at is None and self.replays < _MOST_REPLAYS

    def waits_for_a_person(self) -> bool:
        return self.questions > 0 or any(child.waits_for_a_person() for child in self.children)

    def lineage(self) -> Iterator["OpenCall"]:
        call: OpenCall | None = self
        while call:
            yield call
            call = call.parent


class CallTable:
    def __init__(self) -> None:
        self._ids = itertools.count(1)
        self.by_id: dict[int, OpenCall] = {}
        self._by_caller: dict[bytes, dict[int, OpenCall]] = {}
        self._by_service: defaultdict[str, dict[int, OpenCall]] = defaultdict(dict)

    def open(
        self, caller: bytes, header: Header, payload: list[bytes], parent: OpenCall | None, now: float
    ) -> OpenCall:
        call = OpenCall(next(self._ids), caller, header, payload, header.name.partition(".")[0], now, now, parent)
        self.by_id[call.id] = self._by_service[call.service][call.id] = call
        self._by_caller.setdefault(caller, {})[header.id] = call
        if parent:
            parent.children.add(call)
        return call

    def made_by(self, caller: bytes) -> dict[int, OpenCall]:
        """A peer's unfinished calls, by its own ids."""
        return self._by_caller.get(caller, {})

    def served_by(self, service: str) -> list[OpenCall]:
        return list(self._by_service[service].values())

    def is_busy(self, service: str) -> bool:
        return bool(self._by_service[service])

    def callers(self) -> set[bytes]:
        return set(self._by_caller)

    def mark_ended(self, call: OpenCall, now: float) -> None:
        call.ended_at = now
        own = self._by_caller[call.caller]
        del own[call.header.id]
        if not own:
            del self._by_caller[call.caller]
        if call.parent:
            call.parent.children.discard(call)
            call.parent.progress_at = now

    def remove(self, call: OpenCall) -> None:
        del self.by_id[call.id], self._by_service[call.service][call.id]
