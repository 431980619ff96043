"""What takes part in a turn beside the engine, as memory and extensions do: the seam, and what passes through it."""

from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hearth.bus.call import Call
from hearth.bus.messages.agent import Finished, Notice, TurnEvent
from hearth.bus.messages.inference import Generate, ModelEvent, ModelInfo
from hearth.bus.messages.memory import Experience, Rules
from hearth.bus.messages.tools import Receipt
from hearth.configs.paths import Home
from hearth.services.agent.context.tool import Tool

Model = Callable[[Generate], AsyncGenerator[ModelEvent]]


@dataclass(frozen=True)
class PluginContext:
    call: Call
    home: Home
    session: str
    question: str  # as the user wrote it, less its secrets
    emit: Callable[[TurnEvent], None]
    first: bool = False  # no turn came before it in the conversation
    record: str = ""  # the id that the front chose for the question in memory
    folder: str = ""  # where the user is, within the workspace

    def notice(self, text: str) -> None:
        self.emit(Notice(text))


class Briefing(NamedTuple):
    system: str = ""  # joins the cached prefix, so it must be the same from turn to turn
    notes: str = ""  # goes at the head of the newest message
    answers: bool = False  # the notes bear on the question, so the model is asked even if no code was found
    noted: bool = False  # the message asks only to have something remembered, and it has been
    states: bool = False  # the message is nothing but facts, which memory has kept
    recalls: bool = False  # it asks about the user or the past, and memory has that
    private: bool = False  # the notes hold what a cloud model must never see, so the saved turn does too
    tools: Sequence[str] = ()  # to offer beside the core
    offers: Sequence[str] = ()  # those of them that fit this request, for a guided model to choose among
    experience: Experience = Experience()  # what earlier tasks here have taught


class Outcome(NamedTuple):
    finished: Finished
    plan: Sequence[str]  # the steps that were carried out
    receipts: Sequence[Receipt]
    verified: bool  # a check was run after the last change, and passed


class TurnPlugin:
    """One is made for each turn. Override what you need; a failure that should not end the turn is yours to catch."""

    def __init__(self, plugin_context: PluginContext) -> None:
        self.plugin_context = plugin_context

    async def begin(self) -> None:
        """The turn has started, and no model is chosen yet."""

    async def brief(self, model: ModelInfo, room: int) -> Briefing:
        """What the model should know, in at most `room` tokens. Not called for an answer that needs no model."""
        return Briefing()

    async def rules(self, model: ModelInfo) -> Rules:
        """The user's standing rules, asked for when the turn may change files."""
        return Rules()

    async def instructions(self, model: ModelInfo, paths: Sequence[str]) -> dict[str, str]:
        """What holds for work on these paths of the workspace, beyond the briefing, by the file that says so."""
        return {}

    async def tools(self) -> Sequence[Tool]:
        """Further tools, loaded on demand like the others. Called once, if the turn uses any tool."""
        return ()

    def around(self, model: Model) -> Model:
        """Wrap every request to the model."""
        return model

    async def before_tool(self, name: str, arguments: Mapping[str, Any]) -> str:
        """A reason to refuse the call, or nothing."""
        return ""

    async def after_tool(self, arguments: Mapping[str, Any], receipt: Receipt) -> None:
        """A call has ended, well or not."""

    def observe(self, event: TurnEvent) -> None:
        """Each event of the turn, as the user gets it."""

    async def end(self, outcome: Outcome | None) -> None:
        """The turn is over. There is no outcome if it was cancelled or broke."""
