"""How much of what a model has read can serve a new prompt."""

from typing import NamedTuple

from hearth.services.inference.prefixes import shared_start

_SHORTEST_TAIL = 48
_LOOSE_END = 8  # tokens at a reply's end that the template may write differently


class Reuse(NamedTuple):
    """Keep `head` tokens, drop the next `gap`, and keep the `tail` after those."""

    head: int
    gap: int = 0
    tail: int = 0

    @property
    def kept(self) -> int:
        return self.head + self.tail


def reusable(cached: list[int], prompt: list[int], *, rewinds: bool, shifts: bool) -> Reuse:
    wanted = prompt[:-1]  # the last token is always read, for the logits
    head = shared_start(cached, wanted)
    if not rewinds:
        return Reuse(head if head == len(cached) else 0)
    # A conversation that has dropped its oldest turns goes on with the end of what was read. Images cannot be moved.
    start = wanted[head : head + _SHORTEST_TAIL]
    if shifts and len(start) == _SHORTEST_TAIL and min(cached, default=0) >= 0:
        for at in range(head + 1, len(cached) - _SHORTEST_TAIL + 1):
            if cached[at] == start[0] and cached[at : at + _SHORTEST_TAIL] == start:
                tail = shared_start(cached[at:], wanted[head:])
                if at + tail >= len(cached) - _LOOSE_END and head + tail < len(wanted):
                    return Reuse(head, at - head, tail)
    return Reuse(head)
