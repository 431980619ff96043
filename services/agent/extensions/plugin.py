"""Extensions, as a plug-in of the turn. The code for a kind is imported only when there is one of that kind."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from hearth.bus.messages.agent import StateChanged, TurnEvent
from hearth.bus.messages.inference import Generate, ModelEvent, ModelInfo
from hearth.bus.messages.tools import Receipt
from hearth.services.agent.context.plugin import Briefing, Model, Outcome, PluginContext, TurnPlugin
from hearth.services.agent.context.selection import policy_of
from hearth.services.agent.context.words import path_words
from hearth.services.agent.extensions import documents
from hearth.services.agent.extensions.briefing import Briefer
from hearth.services.agent.safety.discovery import Discovery

if TYPE_CHECKING:
    from hearth.services.agent.context.tool import Tool
    from hearth.services.agent.extensions.hooks import Hooks
    from hearth.services.agent.extensions.middleware import Layer
    from hearth.services.agent.extensions.offers import Offered

# A worker that takes long over a cancelled call is killed.
_SECONDS_WHEN_CANCELLED = 2.0
_SAID: set[tuple[str, str]] = set()


class Extensions(TurnPlugin):
    def __init__(self, plugin_context: PluginContext) -> None:
        super().__init__(plugin_context)
        self.discovery = Discovery(plugin_context.call.context, plugin_context.home)
        self._printed = ""
        self._offered: list[Offered] | None = None
        self._layers: list[Layer] | None = None
        self._observing: asyncio.Task[None] | None = None

    def warn(self, text: str) -> None:
        """Once in a conversation."""
        if (self.plugin_context.session, text) not in _SAID:
            if len(_SAID) > 1000:
                _SAID.clear()
            _SAID.add((self.plugin_context.session, text))
            self.plugin_context.notice(text)

    @functools.cached_property
    def _hooks(self) -> "Hooks | None":
        if not self.discovery.usable("hook") and not self.discovery.lapsed_guards("hook"):
            return None
        from hearth.services.agent.extensions.hooks import Hooks

        return Hooks(self.discovery, self.plugin_context.session, self.warn)

    @functools.cached_property
    def _skills(self) -> dict[str, documents.Document]:
        return documents.load(self.discovery, "skill", self.warn)

    def name_the_untrusted(self, *, even_if_declined: bool = False) -> None:
        if held := self.discovery.held():
            from hearth.services.agent.extensions.hosts import retire_untrusted

            retire_untrusted(self.discovery.workspace)
            if even_if_declined or not self.discovery.trust.declined:
                names = ", ".join(item.shown for item in held[:3]) + (" and more" if len(held) > 3 else "")
                self.warn(f"Not used: {names}. {self.discovery.trust.reason}")

    async def begin(self) -> None:
        self.name_the_untrusted()
        events = (["session_start"] if self.plugin_context.first else []) + ["turn_start"]
        printed = [await self._fire(event, {"question": self.plugin_context.question}) for event in events]
        self._printed = "\n".join(filter(None, printed))

    async def standing(self, model: ModelInfo) -> str:
        """The part of the system prompt that no question changes."""
        return await Briefer(self.plugin_context, self.discovery, model, self.warn).standing(self._skills)

    async def brief(self, model: ModelInfo, room: int) -> Briefing:
        briefer, briefing = Briefer(self.plugin_context, self.discovery, model, self.warn), Briefing()
        system = await briefer.standing(self._skills)
        standing = briefer.spent
        printed = await briefer.noted(self._printed, room // 2)
        offline = self.discovery.context.settings.offline
        tools = [tool for tool in await self.offered() if not (offline and tool.offer.network)]
        if self._skills or tools:
            briefing = await briefer.for_request(self._skills, tools, room - (briefer.spent - standing))
        local = {}
        if policy_of(model, self.discovery.context.settings) != "native":  # which is told once, as it works
            local = await briefer.for_paths(path_words(self.plugin_context.question))
        notes = "\n\n".join(filter(None, (printed, *local.values(), briefing.notes)))
        answers = briefing.answers or _bears_on(self.plugin_context.question, f"{briefer.instructions}\n{printed}")
        system = "\n\n".join(filter(None, (system, briefing.system)))
        return briefing._replace(system=system, notes=notes, answers=answers)

    async def instructions(self, model: ModelInfo, paths: Sequence[str]) -> dict[str, str]:
        return await Briefer(self.plugin_context, self.discovery, model, self.warn).for_paths(paths)

    async def offered(self, *, fresh: bool = False) -> "list[Offered]":
        if (fresh or self._offered is None) and (self.discovery.usable("tool") or self.discovery.usable("mcp")):
            from hearth.services.agent.extensions.offers import offered_tools

            async with self.plugin_context.call.queued():
                self._offered = await offered_tools(self.discovery, self.warn, fresh=fresh)
        return self._offered or []

    async def tools(self) -> "Sequence[Tool]":
        offered = await self.offered()
        if not offered and not self._skills:
            return ()
        from hearth.services.agent.extensions.tools import as_tools, skill_loader

        return [*([skill_loader(self._skills)] if self._skills else []), *as_tools(offered, self.warn)]

    def around(self, model: Model, *, only_guards: bool = False) -> Model:
        def core(request: Generate) -> AsyncGenerator[ModelEvent]:
            return model(replace(request, guarded=True))

        if not self.discovery.usable("middleware") and not self.discovery.lapsed_guards("middleware"):
            return core

        async def layered(request: Generate) -> AsyncGenerator[ModelEvent]:
            from hearth.services.agent.extensions.middleware import layers

            if self._layers is None:
                self._layers = await layers(self.plugin_context, self.discovery, self.warn)
            wrapped: Model = core
            for layer in reversed(self._layers):
                if layer.offer.guard or not only_guards:
                    wrapped = layer.around(wrapped)
            async with aclosing(wrapped(request)) as events:
                async for event in events:
                    yield event

        return layered

    async def before_tool(self, name: str, arguments: Mapping[str, Any]) -> str:
        if not self._hooks:
            return ""
        async with self.plugin_context.call.queued():
            return await self._hooks.veto(name, arguments)

    async def after_tool(self, arguments: Mapping[str, Any], receipt: Receipt) -> None:
        facts = {"tool": receipt.tool, "arguments": arguments, "receipt": receipt}
        hooks = self._hooks
        if not receipt.changes or not hooks or not hooks.on("after_tool", receipt.tool):
            await self._fire("after_tool", facts)
            return
        from hearth.services.agent.tools.tool_context import ToolContext
        from hearth.services.agent.tools.toolbox import Toolbox

        def as_part_of_the_call(ctx: ToolContext) -> None:
            """Or undo would take what a formatter did for the user's own later edit, and leave the file alone."""
            with ctx.recording():
                ctx.wait(hooks.fire("after_tool", facts))

        with Toolbox(self.plugin_context.call, self.plugin_context.home) as toolbox:
            toolbox.session.turn_id = receipt.id.partition(".")[0]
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
            "question": self.plugin_context.question,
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
        async with self.plugin_context.call.queued():
            return await self._hooks.fire(event, facts)


def _bears_on(question: str, text: str) -> bool:
    """Whether the text has half of the question's words, and so may answer it where no code does."""
    if not text.strip():
        return False
    from hearth.services.agent.extensions.matching import content_words

    wanted = content_words(question[:2000])
    return bool(wanted) and 2 * len(wanted & content_words(text)) >= len(wanted)
