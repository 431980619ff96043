"""One run of a command: its home, workspace and settings, and its way onto the bus."""

import argparse
import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from hearth.bus.contract import Context, Question, Request
from hearth.bus.messages.tools import Approve, Verdict
from hearth.bus.rendezvous import Launch, read_endpoint
from hearth.configs.errors import UsageError
from hearth.configs.loader import load_settings, on_tier
from hearth.configs.paths import Home, find_home, find_models
from hearth.configs.workspace import find_workspace
from hearth.services.gateway.console import terminal
from hearth.services.gateway.render import approval

if TYPE_CHECKING:
    from hearth.bus.client import Client

T = TypeVar("T")


def current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise UsageError("The current folder no longer exists. Change to another, or give one with -C.") from None


async def if_running(home: Home, work: Callable[["Client"], Awaitable[T]], context: Context | None = None) -> T | None:
    """It never starts a supervisor, which the user may have stopped."""
    from hearth.bus import launcher
    from hearth.bus.client import Client

    if not (attached := await launcher.attach(home)):
        return None
    with contextlib.closing(attached[0]) as connection:
        return await work(Client(connection, context))


class Invocation:
    def __init__(self, arguments: argparse.Namespace, folder: str | None = None) -> None:
        self.home = find_home()
        self.models = find_models()
        self.workspace = find_workspace(Path(folder) if folder else current_folder())
        self.yes: bool = arguments.yes
        flags = {key: value for key in ("model", "offline", "tier") if (value := getattr(arguments, key))}
        if arguments.thinking:
            flags["inference.thinking"] = arguments.thinking
        running = read_endpoint(self.home)
        resolved = load_settings(self.home, self.workspace, flags, running_tier=running.tier if running else None)
        self.settings, self.values = resolved.settings, resolved.values
        self.launch = Launch(self.home, resolved.for_daemon)
        terminal.warning(*resolved.warnings)
        self.environment: dict[str, str] = {}
        if self.settings.offline:
            self._guard()

    def share_environment(self) -> None:
        """Send this process's variables, keys among them, with its requests. Only a turn needs them."""
        self.environment = terminal.environment()

    def set_offline(self, offline: bool) -> None:
        self.change(offline=offline)
        if offline:
            self._guard()

    def _guard(self) -> None:
        from hearth.services.lib import network

        network.guard_process(lambda: self.settings)

    def use_model(self, model: str) -> None:
        self.change(model=model)

    def change(self, section: str = "", **values: object) -> None:
        """Settings, for as long as this command runs."""
        if section:
            values = {section: replace(getattr(self.settings, section), **values)}
        self.settings = replace(self.settings, **values)

    def follow_tier(self) -> None:
        """Take on the tier that the supervisor is on now, which may have moved since this command began."""
        if (running := read_endpoint(self.home)) and running.tier != self.settings.tier:
            self.settings, self.values = on_tier(running.tier, self.settings, self.values)

    @property
    def context(self) -> Context:
        return Context(str(self.workspace), self.settings, str(self.models), str(Path.home()), self.environment)

    @contextlib.asynccontextmanager
    async def connected(self) -> AsyncIterator["Client"]:
        """A client of the supervisor, which is started if need be."""
        # Only now, so that a chat's prompt does not wait for ZeroMQ to load.
        from hearth.bus import launcher
        from hearth.bus.client import Client

        with contextlib.closing(await launcher.connect(self.launch)) as connection:
            self.follow_tier()
            bus = Client(connection, self.context)
            bus.on_notice = terminal.warning
            yield bus

    def run(self, work: Callable[["Client"], Awaitable[T]]) -> T:
        async def main() -> T:
            async with self.connected() as bus:
                return await work(bus)

        return asyncio.run(main())

    def call(self, request: Request[T]) -> T:
        return self.run(lambda bus: bus.call(request, answerer=self.answer))

    async def answer(self, question: Question[Any]) -> bool | Verdict:
        """Put a service's question to the user. With no terminal and no --yes, the answer is no."""
        if isinstance(question, Approve):
            return await approval.decide(question, yes=self.yes)
        if self.yes:
            return True
        text = getattr(question, "text", "")
        if not terminal.is_interactive():
            terminal.notice(f"{text} Answer at a terminal, or pass --yes.")
            return False
        return bool(await approval.confirm(text))
