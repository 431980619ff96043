"""Puts the evidence into the question, within what the model can read while a person waits."""

import itertools
import json
from collections.abc import Sequence

from hearth.bus.call import Call
from hearth.bus.messages.inference import CountTokens, ModelInfo
from hearth.services.agent.answer.excerpts import Query, for_a_model, within
from hearth.services.agent.answer.passages import Passage
from hearth.services.agent.context.shipped import GROUNDING

_FEWEST_TOKENS = 320
_SMALLEST_EXCERPT_TOKENS = 70
_WRAPPING_TOKENS = 56  # the words around the excerpts
# Rounding the budget keeps small changes in measured speed from changing the prompt.
_BUDGET_STEP = 64


def budget_for(call: Call, model: ModelInfo, spare: int, *, is_short: bool) -> int:
    """More text only distracts a model from a short answer."""
    answer = call.context.settings.answer
    readable = 0 if is_short else int(model.read_rate * answer.read_seconds) // _BUDGET_STEP * _BUDGET_STEP
    return min(max(readable, _FEWEST_TOKENS), answer.source_tokens, spare - _WRAPPING_TOKENS)


async def fitted_lines(call: Call, text: str, tokens: int) -> tuple[str, int]:
    """The first lines of a text that fit, and their tokens."""
    if not text:
        return "", 0
    lines = text.split("\n")
    totals = list(itertools.accumulate(size + 1 for size in await call.bus.call(CountTokens(lines))))
    kept = sum(total <= tokens for total in totals)
    return "\n".join(lines[:kept]), totals[kept - 1] if kept else 0


async def excerpts_of(call: Call, passages: Sequence[Passage], query: Query, budget: int) -> dict[Passage, str]:
    """Of the best passages, in their order."""
    best = sorted(passages, key=lambda one: -one.score)[: max(1, budget // _SMALLEST_EXCERPT_TOKENS)]
    blocks: dict[Passage, str] = {}
    for number, passage in enumerate(best):
        # The best gets the largest share, and what a short one leaves goes to the next.
        left = len(best) - number
        block, size = await _block(call, passage, query, budget if left == 1 else budget * 1.5 / (left + 0.5))
        if size <= budget:
            blocks[passage] = block
            budget -= size
    return {passage: blocks[passage] for passage in passages if passage in blocks}


def _heading(passage: Passage) -> str:
    if passage.node is None:
        return f"{passage.path}, section {passage.title}" if passage.title else passage.path
    return f"{passage.path}, {passage.node.kind} {passage.title}"


async def _block(call: Call, passage: Passage, query: Query, tokens: float) -> tuple[str, int]:
    characters = (tokens - 20) * 4.0
    for _ in range(4):
        text = for_a_model(passage, query, within(passage, query, characters))
        block = GROUNDING["source"].format(heading=_heading(passage), text=text)
        (size,) = await call.bus.call(CountTokens([block + "\n\n"]))
        if size <= tokens:
            break
        characters = min(characters, len(passage.text)) * 0.9 * tokens / size
    return block, size


def paragraph_grammar(most: int, subjects: Sequence[str] = ()) -> str:
    """Of at most so many sentences, or none for 0. A small model that is left to itself goes on until it is cut off.

    It opens with one of the `subjects`, if there are any.
    """
    if not most:
        return ""
    sentences = f'sentence (" " sentence){{0,{most - 1}}}'
    sentence = 'sentence ::= ([^.\\n] | "."+ [^. \\n])+ "."+'
    if not subjects:
        return f"root ::= {sentences}\n{sentence}"
    named = " | ".join(json.dumps(f"`{subject}`", ensure_ascii=False) for subject in subjects)
    # After the name comes a word, or the model would go on to list its other excerpts.
    return f'root ::= "In " ({named}) ", " [a-zA-Z] {sentences}\n{sentence}'
