"""How much a model may write, read and do in a turn. A setting of 0 leaves that to the model."""

import math
from typing import NamedTuple

from hearth.bus.messages.inference import ModelInfo
from hearth.configs.settings import Settings
from hearth.services.agent.context.selection import policy_of

SHORT_REPLY_TOKENS = 512  # the least room that a prompt leaves
# A small model gets its room in one request, and is not asked to go on, since it may be rambling.
_LONGEST_SMALL_REPLY_TOKENS = 2048
_UNTOLD_REPLY_TOKENS = 32_000  # where the provider names no limit
_MOST_RESERVED_TOKENS = 16_000


class Budgets(NamedTuple):
    steps: int
    calls_per_step: int
    tool_seconds: float
    read_characters: int  # of one file at a time


def budgets_for(settings: Settings, native: ModelInfo | None) -> Budgets:
    agent, output = settings.agent, settings.tools.output_characters
    if not native:
        return Budgets(agent.steps or 30, agent.calls_per_step or 6, agent.tool_seconds or 300, output)
    return Budgets(
        agent.steps or _within(30, native.context // 500, 300),
        agent.calls_per_step or _within(6, native.context // 2000, 32),
        agent.tool_seconds or math.inf,  # each command has a timeout of its own
        output * _within(1, native.context // 32_000, 6),
    )


def is_uncapped(model: ModelInfo, settings: Settings) -> bool:
    """Whether a reply may be as long as the model makes it."""
    return not settings.inference.max_output and policy_of(model, settings) == "native"


def reply_tokens(model: ModelInfo, settings: Settings, spare: int) -> int:
    """The longest reply to a prompt that leaves `spare` tokens of the context."""
    if is_uncapped(model, settings):
        return _within(1, spare, model.max_output or _UNTOLD_REPLY_TOKENS)
    return settings.inference.max_output or _within(SHORT_REPLY_TOKENS, spare, _LONGEST_SMALL_REPLY_TOKENS)


def prompt_tokens(model: ModelInfo, settings: Settings) -> int:
    """The longest prompt, which leaves the rest of the context to the reply and its thinking."""
    inference = settings.inference
    share = model.context // 8 if is_uncapped(model, settings) else 0
    reply = reply_tokens(model, settings, _within(SHORT_REPLY_TOKENS, share, _MOST_RESERVED_TOKENS))
    thinking = inference.thinking_allowance(inference.thinking) if model.thinking else 0
    return model.context - min(reply + thinking, model.context // 4)


def _within(least: int, value: int, most: int) -> int:
    return max(least, min(value, most))
