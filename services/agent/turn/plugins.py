"""A turn's plug-ins, acting as one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hearth.bus.messages.agent import TurnEvent
from hearth.bus.messages.inference import ModelInfo
from hearth.bus.messages.memory import Experience, Rules
from hearth.bus.messages.tools import Receipt
from hearth.services.agent.context.plugin import Briefing, Model, Outcome, PluginContext, TurnPlugin
from hearth.services.agent.context.tool import Tool
from hearth.services.agent.extensions.plugin import Extensions
from hearth.services.agent.turn.memory_plugin import MemoryPlugin

# The first is the outermost around the model.
PLUGINS: tuple[Callable[[PluginContext], TurnPlugin], ...] = (Extensions, MemoryPlugin)


class PluginChain(TurnPlugin):
    def __init__(self, plugin_context: PluginContext) -> None:
        super().__init__(plugin_context)
        self._all = [make(plugin_context) for make in PLUGINS]

    async def begin(self) -> None:
        for plugin in self._all:
            await plugin.begin()

    async def brief(self, model: ModelInfo, room: int) -> Briefing:
        each = [await plugin.brief(model, room // len(self._all)) for plugin in self._all]
        return Briefing(
            system="\n\n".join(one.system for one in each if one.system),
            notes="\n\n".join(one.notes for one in each if one.notes),
            answers=any(one.answers for one in each),
            noted=any(one.noted for one in each),
            states=any(one.states for one in each),
            recalls=any(one.recalls for one in each),
            private=any(one.private for one in each),
            tools=[name for one in each for name in one.tools],
            offers=[name for one in each for name in one.offers],
            experience=next((one.experience for one in each if one.experience != Experience()), Experience()),
        )

    async def rules(self, model: ModelInfo) -> Rules:
        each = [await plugin.rules(model) for plugin in self._all]
        return Rules([text for one in each for text in one.texts], private=any(one.private for one in each))

    async def instructions(self, model: ModelInfo, paths: Sequence[str]) -> dict[str, str]:
        return {file: text for plugin in self._all for file, text in (await plugin.instructions(model, paths)).items()}

    async def tools(self) -> Sequence[Tool]:
        return [tool for plugin in self._all for tool in await plugin.tools()]

    def around(self, model: Model) -> Model:
        for plugin in reversed(self._all):
            model = plugin.around(model)
        return model

    async def before_tool(self, name: str, arguments: Mapping[str, Any]) -> str:
        for plugin in self._all:
            if reason := await plugin.before_tool(name, arguments):
                return reason
        return ""

    async def after_tool(self, arguments: Mapping[str, Any], receipt: Receipt) -> None:
        for plugin in self._all:
            await plugin.after_tool(arguments, receipt)

    def observe(self, event: TurnEvent) -> None:
        for plugin in self._all:
            plugin.observe(event)

    async def end(self, outcome: Outcome | None) -> None:
        for plugin in self._all:
            await plugin.end(outcome)
