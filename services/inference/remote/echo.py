"""Takes a repeated prefill out of a server's reply, so that what is left follows the prefill."""

import re
from collections.abc import Iterator

from hearth.services.inference.prefixes import shared_start

_FENCE = re.compile(r"^[ \t]*```+([^`\n]*)(?:\n|\Z)", re.MULTILINE)
# A shorter text can turn up in a reply by chance.
_TELLING_LENGTH = 8


class Echo:
    """A reply streams once it has repeated the prefill. Any other is held, for only its end shows what it is."""

    def __init__(self, prefill: str, *, continued: bool) -> None:
        """`continued` says that the server goes on from the prefill, though it may send it first."""
        self._prefill = prefill
        self._continued = continued
        self._held = ""

    def feed(self, text: str) -> str:
        if not self._prefill:
            return text
        self._held += text
        if self._continued:
            # Some builds of llama-server do, in one piece; anything else is the model's own.
            return self._release(self._held.removeprefix(self._prefill))
        rest = _past(self._prefill, self._held, 0)
        return self._release(rest) if rest and rest.strip() else ""

    def finish(self) -> str:
        return self._release(continuation(self._prefill, self._held)) if self._held else ""

    def _release(self, text: str) -> str:
        self._prefill = self._held = ""
        return text


def continuation(prefill: str, reply: str) -> str:
    """What follows `prefill`, in the whole reply of a model that was asked to begin with it."""
    fences = list(_FENCE.finditer(prefill))
    if len(fences) % 2:
        if (rest := _past(prefill, reply, 0)) is not None:
            return rest
        head, block = prefill[fences[-1].end() :], _block(reply, skip=len(fences) // 2)
        if not prefill[fences[-1].start() :].count("\n"):  # the prefill ends on the fence's own line
            return reply if block is None else f"\n{block}"
        code = reply if block is None else block
        return next(_rests(head, code, anywhere=block is not None), code)
    for rest in _rests(prefill, reply, anywhere=False):
        is_in_fence = len(_FENCE.findall(reply[: len(reply) - len(rest)])) % 2
        return _FENCE.split(rest)[0].rstrip("\n") if is_in_fence else rest
    needs_space = re.search(r"[\w.,:]\Z", prefill) and reply[:1].isalnum()
    return f" {reply}" if needs_space else reply


def _block(reply: str, skip: int) -> str | None:
    """All that follows the fence that opens the reply's code, after `skip` blocks if it has that many more."""
    fences = list(_FENCE.finditer(reply))
    if not fences:
        return None
    # A bare fence with no partner, after other lines, closes code that went on from the prefill.
    before = reply[: fences[0].start()].strip()
    if len(fences) % 2 and not fences[0][1].strip() and before and not before.endswith(":"):
        return None
    return reply[fences[2 * skip if len(fences) > 2 * skip else 0].end() :]


def _rests(prefill: str, reply: str, *, anywhere: bool) -> Iterator[str]:
    """What follows each repeat, at the start of a line, of the prefill or else of its last lines."""
    starts = [0, *(match.end() for match in re.finditer("\n", reply))]
    lines = prefill.splitlines(keepends=True)
    for first in range(len(lines)):
        repeated = "".join(lines[first:])
        is_telling = len(repeated.strip()) >= _TELLING_LENGTH
        # Its last lines alone count only where the reply starts: code has many lines that are alike.
        for start in starts if first == 0 else starts[:1]:
            before = reply[:start].rstrip()
            is_introduced = not before or before.endswith(":") or _FENCE.match(before.rpartition("\n")[2])
            if (anywhere or is_telling or is_introduced) and (rest := _past(repeated, reply, start)) is not None:
                yield rest


def _past(prefill: str, reply: str, start: int) -> str | None:
    """What follows if the reply has the prefill at `start`, however it is spaced."""
    if not prefill.strip():
        return None
    space = prefill[len(prefill.rstrip()) :]
    ending = r"(?=[ \t]*(?:\n|\Z))" if "\n" in space else r"(?!\S)" if space else ""
    found = re.compile(r"\s*" + r"\s*".join(map(re.escape, prefill.split())) + ending).match(reply, start)
    if not found:
        return None
    rest = reply[found.end() :]
    return rest[shared_start(space, rest) :]
