"""Stdio as a transport for the SDK's connection."""

from collections.abc import Callable
from typing import Any

import msgspec

from hearth.services.gateway.fronts.stdio import Stdio


class Transport:
    def __init__(self, stdio: Stdio, on_hang_up: Callable[[], None], is_busy: Callable[[], object]) -> None:
        self._stdio, self._lines = stdio, stdio.lines()
        self._on_hang_up, self._is_busy = on_hang_up, is_busy

    async def send(self, message: dict[str, Any]) -> None:
        self._stdio.send(message)

    async def receive(self) -> dict[str, Any] | None:
        async for line in self._lines:
            return dict(msgspec.json.decode(line))
        self._on_hang_up()
        await self._stdio.linger(self._is_busy)
        return None

    async def close(self) -> None:
        await self._lines.aclose()
