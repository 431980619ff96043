"""Settles which model serves a turn."""

from collections.abc import Sequence

from msgspec.structs import replace

from hearth.bus.call import Call
from hearth.bus.messages.agent import Notice, Routed
from hearth.bus.messages.inference import Choice, ChooseModel, Image, ModelInfo, Needs, Policy
from hearth.configs.settings import Settings
from hearth.services.lib.tokens import tokens_for


async def choose(call: Call, message: str, images: Sequence[Image] = (), *, tools: bool = False) -> Choice:
    thinking = call.context.settings.inference.thinking != "off"
    return await call.bus.call(ChooseModel(Needs(bool(images), tools, thinking, tokens_for(len(message)))))


def adopt(call: Call, choice: Choice) -> list[Notice | Routed]:
    """Point the rest of the call at the chosen model, and return what the user should know of the choice."""
    call.use_context(replace(call.context, settings=replace(call.context.settings, model=choice.model.reference)))
    news: list[Notice | Routed] = [Notice(choice.notice)] if choice.notice else []
    if choice.reason:
        news.append(Routed(choice.model.name, choice.reason))
    return news


def policy_of(model: ModelInfo, settings: Settings) -> Policy:
    """The model's own, unless agent.strategy names one."""
    if settings.agent.strategy == "auto":
        return model.policy
    return "native" if settings.agent.strategy == "native" else "guided"
