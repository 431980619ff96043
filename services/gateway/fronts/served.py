"""What the page and an editor have in common: a person at the other end of a connection."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from hearth.bus.contract import Question
from hearth.bus.messages.agent import Finished, TurnEvent
from hearth.bus.messages.inference import Image
from hearth.bus.messages.tools import Approve, Verdict
from hearth.configs.errors import UsageError
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render.blocks import Block
from hearth.services.gateway.session.driver import Message, converse
from hearth.services.gateway.session.mentions import steer_for
from hearth.services.gateway.session.state import ChatState, Front
from hearth.services.gateway.setup import provision
from hearth.services.gateway.setup.downloads import Download, ensure_embedder, provisioning
from hearth.services.lib.images import load_images
from hearth.services.lib.models.catalog import Entry

MOST_ATTACHED = 32


def images_of(pictures: Sequence[bytes], notice: Callable[[str], None]) -> tuple[Image, ...]:
    if not pictures:
        return ()
    with tempfile.TemporaryDirectory(prefix="hearth-images-") as folder:
        paths = [Path(folder, f"Image {number}") for number in range(1, len(pictures) + 1)]
        for path, data in zip(paths, pictures, strict=True):
            path.write_bytes(data)
        try:
            return load_images([str(path) for path in paths], notice)
        except UsageError as error:
            raise UsageError(str(error).replace(f"{folder}/", "")) from None


class ServedFront(Front, ABC):
    """An editor or a page, at the other end of a connection."""

    def __init__(self, invocation: Invocation) -> None:
        self.invocation = invocation

    @abstractmethod
    def show(self, shown: Sequence[Block]) -> None: ...

    @abstractmethod
    def observe(self, event: TurnEvent) -> None: ...

    @abstractmethod
    def show_download(self, download: Download) -> None: ...

    @abstractmethod
    async def decide(self, question: Approve) -> Verdict:
        """Ask the person."""

    async def answer(self, question: Question[Any]) -> Verdict | bool:
        if not isinstance(question, Approve):
            return await self.answer(Approve(getattr(question, "text", ""), "")) == "once"
        return "once" if self.invocation.yes and not question.needs_person else await self.decide(question)

    async def converse(self, state: ChatState, message: Message) -> Finished | None:
        state.front = self
        with state.steering.open(partial(steer_for, state)):
            return await converse(state, message)

    async def get_ready(self) -> None:
        environment = self.invocation.environment  # which may name the editor's MCP servers
        try:
            await provisioning(lambda: provision.ensure_chat_model(self.invocation), self.show_download)
        finally:
            self.invocation.environment = environment
        await ensure_embedder(self.invocation, self.show_download)

    def showing(self) -> AbstractContextManager[Callable[[TurnEvent], None]]:
        return nullcontext(self.observe)

    def keys(self) -> list[tuple[str, str]]:
        return []

    async def install(self, entry: Entry) -> None:
        await provisioning(lambda: provision.install(self.invocation, entry), self.show_download)
