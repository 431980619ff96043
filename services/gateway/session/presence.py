"""What an open chat keeps going on the bus between its turns."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from hearth.bus.messages.supervisor import Retain
from hearth.configs.errors import HearthError
from hearth.configs.paths import Home

if TYPE_CHECKING:
    from hearth.bus.client import Client

_RETRY_SECONDS = 2.0


async def whenever_running(home: Home, work: Callable[["Client"], Awaitable[None]]) -> None:
    """Run `work` with each supervisor in turn. It never starts one that the user has stopped."""
    from hearth.bus import launcher
    from hearth.bus.client import Client

    while True:
        with contextlib.suppress(HearthError):
            if attached := await launcher.attach(home):
                with contextlib.closing(attached[0]) as connection:
                    await work(Client(connection))
        await asyncio.sleep(_RETRY_SECONDS)


async def keep_model(home: Home) -> None:
    """Until cancelled, a loaded model stays loaded, unless its memory is needed."""
    await whenever_running(home, lambda bus: bus.call(Retain("inference")))
