"""A turn's companions, acting as one."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from hearth.bus.messages.agent import TurnEvent
from hearth.bus.messages.inference import ModelInfo
from hearth.bus.messages.tools import Receipt
from hearth.services.agent.companion import Briefing, Companion, Model, Outcome, Scene
from hearth.services.agent.extensions.companion import Extensions
from hearth.services.agent.remembering import Remembering

if TYPE_CHECKING:
    from hearth.services.agent.tools.tool import Tool

# The first is the outermost around the model.
COMPANIONS: tuple[Callable[[Scene], Companion], ...] = (Extensions, Remembering)


class Company(Companion):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._all = [make(scene) for make in COMPANIONS]

    async def begin(self) -> None:
        for companion in self._all:
            await companion.begin()

    async def brief(self, model: ModelInfo, room: int) -> Briefing:
        each = [await companion.brief(model, room // len(self._all)) for companion in self._all]
        return Briefing(
            system="\n\n".join(one.system for one in each if one.system),
            notes="\n\n".join(one.notes for one in each if one.notes),
            answers=any(one.answers for one in each),
            suffices=any(one.suffices for one in each),
            noted=any(one.noted for one in each),
            private=any(one.private for one in each),
            tools=[name for one in each for name in one.tools],
            example=next((one.example for one in each if one.example), None),
        )

    async def tools(self) -> "Sequence[Tool]":
        return [tool for companion in self._all for tool in await companion.tools()]

    def around(self, model: Model) -> Model:
        for companion in reversed(self._all):
            model = companion.around(model)
        return model

    async def before_tool(self, name: str, arguments: Mapping[str, Any]) -> str:
        for companion in self._all:
            if reason := await companion.before_tool(name, arguments):
                return reason
        return ""

    async def after_tool(self, arguments: Mapping[str, Any], receipt: Receipt) -> None:
        for companion in self._all:
            await companion.after_tool(arguments, receipt)

    def observe(self, event: TurnEvent) -> None:
        for companion in self._all:
            companion.observe(event)

    async def end(self, outcome: Outcome | None) -> None:
        for companion in self._all:
            await companion.end(outcome)
