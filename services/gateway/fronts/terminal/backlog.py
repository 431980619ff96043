"""The lines that were sent while Hearth worked. Each reaches the running turn, or else is the next message."""

import asyncio
from collections.abc import Callable

from hearth.services.gateway.session.steering import Steering


class Backlog:
    def __init__(self, steering: Steering, on_taken: Callable[[str], object], expand: Callable[[str], str]) -> None:
        """`expand` gives a line's text from the way that it is shown."""
        self._steering, self._on_taken, self._expand = steering, on_taken, expand
        self._lines: dict[asyncio.Future[bool], str] = {}

    @property
    def lines(self) -> list[str]:
        return list(self._lines.values())

    def add(self, line: str) -> None:
        if line.strip():
            offer = self._steering.offer(self._expand(line))
            self._lines[offer] = line
            offer.add_done_callback(self._answered)

    def offer_again(self) -> None:
        """To the turn that the first of them has begun."""
        for line in self.withdraw():
            self.add(line)

    def withdraw(self, which: slice = slice(None)) -> list[str]:
        offers = list(self._lines)[which]
        for offer in offers:
            offer.cancel()
        return [self._lines.pop(offer) for offer in offers]

    def _answered(self, offer: asyncio.Future[bool]) -> None:
        if offer in self._lines and offer.result():
            self._on_taken(self._lines.pop(offer))
