"""Puts what was found into the question, within what the model can read while a person waits."""

import itertools

from hearth.bus.call import Call
from hearth.bus.messages.inference import CountTokens, ModelInfo
from hearth.bus.messages.retriever import Hit
from hearth.services.agent.answer.excerpts import excerpt, heading, kind_asked
from hearth.services.agent.answer.retrieval import Findings
from hearth.services.agent.context.shipped import GROUNDING

_FEWEST_SOURCE_TOKENS = 256
_SMALLEST_EXCERPT_TOKENS = 70
_WRAPPING_TOKENS = 48  # the words around the excerpts
# Rounding the budget keeps small changes in measured speed from changing the prompt.
_BUDGET_STEP = 64


async def with_sources(
    call: Call, model: ModelInfo, question: str, found: Findings, spare: int, *, for_work: bool = False
) -> tuple[str, list[Hit]]:
    """The user's message with excerpts of as many hits as the budget allows, and those hits."""
    answer = call.context.settings.answer
    readable = int(model.read_rate * answer.read_seconds) // _BUDGET_STEP * _BUDGET_STEP
    budget = min(max(readable, _FEWEST_SOURCE_TOKENS), answer.source_tokens, spare - _WRAPPING_TOKENS)
    outline = []
    if found.outline:  # its best files come first, so it is cut from the end
        lines = found.outline.split("\n")
        sizes = await call.bus.call(CountTokens(lines))
        kept = sum(total <= budget // 2 for total in itertools.accumulate(size + 1 for size in sizes))
        outline = [GROUNDING["outline"].format(text="\n".join(lines[:kept]))]
        budget -= sum(sizes[:kept]) + kept
    hits = found.hits[: max(1, budget // _SMALLEST_EXCERPT_TOKENS)]
    blocks: list[str] = []
    for number, hit in enumerate(hits):
        # The best hit gets the largest share, and what a short one leaves goes to the next.
        share = budget if number == len(hits) - 1 else budget * 1.5 / (len(hits) - number + 0.5)
        block, size = await _block(call, hit, heading(hit, kind_asked(question)), found.weights, share)
        if size > budget:
            break
        blocks.append(block)
        budget -= size
    if not blocks:
        return question, []
    form = GROUNDING["for_work" if for_work else "grounded"]
    return form.format(sources="\n\n".join([*outline, *blocks]), question=question), hits[: len(blocks)]


async def _block(call: Call, hit: Hit, title: str, weights: dict[str, float], tokens: float) -> tuple[str, int]:
    characters = (tokens - 20) * 4.0
    for _ in range(4):
        block = GROUNDING["source"].format(heading=title, text=excerpt(hit, weights, int(characters)))
        (size,) = await call.bus.call(CountTokens([block + "\n\n"]))
        if size <= tokens:
            break
        characters = min(characters, len(hit.text)) * 0.9 * tokens / size
    return block, size
