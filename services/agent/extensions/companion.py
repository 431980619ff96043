"""Extensions, as a companion of the turn. The code for a kind is imported only when there is one of that kind."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from hearth.bus.messages.agent import StateChanged, TurnEvent
from hearth.bus.messages.inference import Generate, ModelEvent, ModelInfo
from hearth.bus.messages.tools import Receipt
from hearth.services.agent.companion import Briefing, Companion, Model, Outcome, Scene
from hearth.services.agent.extensions import documents, redaction
from hearth.services.agent.extensions.briefing import Briefer
from hearth.services.agent.extensions.shelf import Shelf

if TYPE_CHECKING:
    from hearth.services.agent.extensions.hooks import Hooks
    from hearth.services.agent.extensions.middleware import Layer
    from hearth.services.agent.extensions.offers import Offered
    from hearth.services.agent.tools.tool import Tool

# A worker that takes long over a cancelled call is killed.
_SECONDS_WHEN_CANCELLED = 2.0
_SAID: set[tuple[str, str]] = set()


class Extensions(Companion):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.shelf = Shelf(scene.call.context, scene.home)
        self._printed = ""
        self._offered: list[Offered] | None = None
        self._layers: list[Layer] | None = None
        self._observing: asyncio.Task[None] | None = None

    def warn(self, text: str) -> None:
        """Once in a conversation."""
        if (self.scene.session, text) not in _SAID:
            if len(_SAID) > 1000:
                _SAID.clear()
            _SAID.add((self.scene.session, text))
            self.scene.notice(text)

    @functools.cached_property
    def _hooks(self) -> "Hooks | None":
        if not self.shelf.usable("hook") and not self.shelf.lapsed("hook"):
            return None
        from hearth.services.agent.extensions.hooks import Hooks

        return Hooks(self.shelf, self.scene.session, self.warn)

    @functools.cached_property
    def _skills(self) -> dict[str, documents.Document]:
        return documents.load(self.shelf, "skill", self.warn)

    def name_the_untrusted(self, *, even_if_declined: bool = False) -> None:
        if held := self.shelf.held():
            from hearth.services.agent.extensions.hosts import retire_untrusted

            retire_untrusted(self.shelf.workspace)
            if even_if_declined or not self.shelf.trust.declined:
                names = ", ".join(item.shown for item in held[:3]) + " and more" * (len(held) > 3)
                self.warn(f"Not used: {names}. {self.shelf.trust.reason}")

    async def begin(self) -> None:
        self.name_the_untrusted()
        events = ["session_start"] * self.scene.first + ["turn_start"]
        printed = [await self._fire(event, {"question": self.scene.question}) for event in events]
        self._printed = "\n".join(filter(None, printed))

    async def standing(self, model: ModelInfo) -> str:
        """The part of the system prompt that no question changes."""
        return await Briefer(self.scene, self.shelf, model, self.warn).standing(self._skills)

    async def brief(self, model: ModelInfo, room: int) -> Briefing:
        briefer, briefing = Briefer(self.scene, self.shelf, model, self.warn), Briefing()
        system = await briefer.standing(self._skills)
        standing = briefer.spent
        printed = await briefer.noted(self._printed, room // 2)
        offline = self.shelf.context.settings.offline
        tools = [tool for tool in await self.offered() if not (offline and tool.offer.network)]
        if self._skills or tools:
            briefing = await briefer.for_request(self._skills, tools, room - (briefer.spent - standing))
        notes = "\n\n".join(filter(None, (printed, briefing.notes)))
        answers = briefing.answers or _bears_on(self.scene.question, f"{briefer.instructions}\n{printed}")
        system = "\n\n".join(filter(None, (system, briefing.system)))
        return briefing._replace(system=system, notes=notes, answers=answers)

    async def offered(self, *, fresh: bool = False) -> "list[Offered]":
        if (fresh or self._offered is None) and (self.shelf.usable("tool") or self.shelf.usable("mcp")):
            from hearth.services.agent.extensions.offers import offered_tools

            async with self.scene.call.queued():
                self._offered = await offered_tools(self.shelf, self.warn, fresh=fresh)
        return self._offered or []

    async def tools(self) -> "Sequence[Tool]":
        offered = await self.offered()
        if not offered and not self._skills:
            return ()
        from hearth.services.agent.extensions.tools import as_tools, skill_loader

        return [*([skill_loader(self._skills)] if self._skills else []), *as_tools(offered, self.warn)]

    def around(self, model: Model) -> Model:
        redacting = redaction.redacting if not self.shelf.is_off("middleware", redaction.LISTED.name) else None
        core = redacting(model) if redacting else model
        if not self.shelf.usable("middleware") and not self.shelf.lapsed("middleware"):
            return core

        async def layered(request: Generate) -> AsyncGenerator[ModelEvent]:
            from hearth.services.agent.extensions.middleware import layers

            if self._layers is None:
                self._layers = await layers(self.scene, self.shelf, self.warn)
            wrapped = core
            for layer in reversed(self._layers):
                wrapped = layer.around(wrapped)
            async with aclosing(wrapped(request)) as events:
                async for event in events:
                    yield event

        # On both sides, so that a layer neither sees a secret nor passes one on.
        return redacting(layered) if redacting else layered

    async def before_tool(self, name: str, arguments: Mapping[str, Any]) -> str:
        if not self._hooks:
            return ""
        async with self.scene.call.queued():
            return await self._hooks.veto(name, arguments)

    async def after_tool(self, arguments: Mapping[str, Any], receipt: Receipt) -> None:
        facts = {"tool": receipt.tool, "arguments": arguments, "receipt": receipt}
        hooks = self._hooks
        if not receipt.changes or not hooks or not hooks.on("after_tool", receipt.tool):
            await self._fire("after_tool", facts)
            return
        from hearth.services.agent.tools.job import Job
        from hearth.services.agent.tools.toolbox import Toolbox

        def as_part_of_the_call(job: Job) -> None:
            """Or undo would take what a formatter did for the user's own later edit, and leave the file alone."""
            with job.recording():
                job.wait(hooks.fire("after_tool", facts))

        with Toolbox(self.scene.call, self.scene.home) as toolbox:
            toolbox.bench.turn = receipt.id.partition(".")[0]
            await toolbox.within("hook", as_part_of_the_call)

    def observe(self, event: TurnEvent) -> None:
        if isinstance(event, StateChanged) and self._hooks and self._hooks.on("state_change"):
            earlier, facts = self._observing, {"state": event.state, "previous": event.previous}

            async def in_order() -> None:
                if earlier:
                    await earlier
                await self._fire("state_change", facts)

            self._observing = asyncio.create_task(in_order())

    async def end(self, outcome: Outcome | None) -> None:
        if not self._hooks:
            return
        changed = [change.path for receipt in outcome.receipts for change in receipt.changes] if outcome else []
        facts = {
            "question": self.scene.question,
            "answer": outcome.finished.answer if outcome else "",
            "ok": bool(outcome and outcome.finished.ok),
            "changed": list(dict.fromkeys(changed)),
        }
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if outcome else _SECONDS_WHEN_CANCELLED):
                if self._observing:
                    await self._observing
                await self._fire("turn_end", facts)

    async def _fire(self, event: str, facts: Mapping[str, Any]) -> str:
        if not self._hooks or not self._hooks.on(event):
            return ""
        async with self.scene.call.queued():
            return await self._hooks.fire(event, facts)


def _bears_on(question: str, text: str) -> bool:
    """Whether the text has half of the question's words, and so may answer it where no code does."""
    if not text.strip():
        return False
    from hearth.services.agent.extensions.matching import content_words

    wanted = content_words(question[:2000])
    return bool(wanted) and 2 * len(wanted & content_words(text)) >= len(wanted)
