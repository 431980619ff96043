"""A question with one name or value as its answer: the model scores the real candidates, and code words the answer."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from hearth.bus.call import Call
from hearth.bus.messages.inference import CountTokens
from hearth.services.agent.answer import citations
from hearth.services.agent.answer.candidates import Candidate
from hearth.services.agent.answer.evidence import Evidence
from hearth.services.agent.answer.excerpts import Query, by_worth, for_a_model, heading_line
from hearth.services.agent.answer.grounding import budget_for
from hearth.services.agent.answer.outlines import summary_of
from hearth.services.agent.answer.prompt import PromptFitter
from hearth.services.agent.context.shipped import GROUNDING, REPLIES
from hearth.services.agent.context.turn_context import TurnContext, joined

# How the model's odds and the evidence's scores are weighed against each other.
_OF_THE_EVIDENCE, _LEAST_ODDS = 5.0, 0.01
_LONGEST_LINE = 140
_NEAREST_LINES = 5
_WORTH_A_LINE = 0.15
_SURE = 0.7
_COVERED = 0.35  # of the question's words, by the evidence of the one that was chosen


class Choice(NamedTuple):
    answer: str
    doubt: str
    shown: list[Candidate]  # the chosen one, and its rival if there is doubt


async def answer_by_choice(turn: TurnContext, evidence: Evidence, question: str, fitter: PromptFitter) -> bool:
    """False if the model names none of the candidates, or the context holds none."""
    query, form, words = evidence.found.query, evidence.form, GROUNDING["choices"]
    budget = budget_for(turn.call, turn.model, await fitter.check_question(question), is_short=True)
    cards = await cards_of(turn.call, evidence.found.candidates, query, budget)
    if not (candidates := list(cards)):
        return False
    evidence.show([one.evidence for one in candidates])
    turn.states.enter("executing")
    odds = [1.0]
    if len(candidates) > 1:
        prompt = GROUNDING["grounded"].format(
            sources=joined(*cards.values()), instruction=words["tell"], question=question
        )
        prefill = words[form.name if len(form.kinds) == 1 else "any"]
        odds = await turn.choose(prompt, [one.text for one in candidates], prefill=prefill, spaced=False)
    if not any(odds):
        return False
    choice = choice_among(candidates, odds, query)
    shown = [passage for one in choice.shown for passage in one.passages]
    others = [one.evidence for one in candidates if one not in choice.shown]
    turn.sources = citations.sources_of([*shown, *others], query, citations.BRIEF)
    turn.say_apart(joined(choice.answer, choice.doubt))
    turn.record(reply=choice.answer, focus=[shown[0].title if shown[0].node else choice.shown[0].name or shown[0].path])
    turn.quote(citations.in_markdown(shown, query, citations.USUAL))
    return True


async def cards_of(call: Call, candidates: Sequence[Candidate], query: Query, budget: int) -> dict[Candidate, str]:
    """A few lines on each, for as many as fit. Signatures and fences would cost tokens, and tell the model little."""
    cards = [_card(one, query) for one in candidates]
    sizes = await call.bus.call(CountTokens([f"{card}\n\n" for card in cards]))
    totals = itertools.accumulate(sizes)
    return {one: card for one, card, total in zip(candidates, cards, totals, strict=True) if total <= budget}


def _card(candidate: Candidate, query: Query) -> str:
    """It starts with the words that are scored: shown `Store.save`, a model would answer `Store` first."""
    own = candidate.evidence
    if candidate.written and candidate.text != own.name:
        about = f"in {own.title if own.node else own.path.rpartition('/')[2]}"
        lines = [(one, number) for one in candidate.passages for number in one.marks[:1] if one is own or one.link]
        summary, others = "", [(own, number) for number in by_worth(own, query)[:_NEAREST_LINES]]
    else:
        owner, kind = own.title.rpartition(".")[0], own.node.kind if own.node else ""
        about, lines = f"{kind} of {owner}" if owner else kind, []
        summary = summary_of(own.node.doc) if own.node else ""
        others = [(one, number) for one in candidate.passages for number in by_worth(one, query)]
    head = f"`{candidate.text}` ({about}): {summary}".strip()
    others = [(one, number) for one, number in others if number != heading_line(one)]
    # Then the line that has most of the question's other words, if it has enough, or if nothing else is told.
    for _ in range(1 if lines or summary else 2):
        told = query.found_in(" ".join([head, *(one.line(number) for one, number in lines)]))
        gains = [query.share(query.found_in(one.line(number)) - told) for one, number in others]
        if gains and max(gains) >= (_WORTH_A_LINE if lines or summary else 0):
            lines.append(others.pop(gains.index(max(gains))))
    lines.sort(key=lambda pair: (pair[0] is not own, pair[1]))
    return "\n".join([head, *(f"  {for_a_model(one, query, [number])[:_LONGEST_LINE]}" for one, number in lines)])


def weighed(candidates: Sequence[Candidate], odds: Sequence[float]) -> list[tuple[float, Candidate]]:
    """With the probability of each, from the likeliest."""
    weights = [
        (one.score + 1e-6) ** _OF_THE_EVIDENCE * (share + _LEAST_ODDS)
        for one, share in zip(candidates, odds, strict=True)
    ]
    return sorted(
        ((w / sum(weights), one) for w, one in zip(weights, candidates, strict=True)), key=lambda pair: -pair[0]
    )


def choice_among(candidates: Sequence[Candidate], odds: Sequence[float], query: Query) -> Choice:
    (probability, best), *others = weighed(candidates, odds)
    answer = _in_words(best)
    # A small model is sure of its mistakes too, so the one that it has overruled is named.
    by_evidence = max(candidates, key=lambda one: one.score)
    if probability < _SURE or by_evidence is not best:
        rival = others[0][1] if probability < _SURE else by_evidence
        return Choice(answer, REPLIES["may_also_be"].format(rival=f"`{rival.written or rival.text}`"), [best, rival])
    found = best.words_of(query)
    if query.weights and query.share(found) < _COVERED:
        missing = ", ".join(f'"{word}"' for root, word in query.words.items() if root not in found)
        return Choice(answer, REPLIES["may_not_be"].format(words=missing), [best])
    return Choice(answer, "", [best])


def _in_words(chosen: Candidate) -> str:
    passage = chosen.passages[0]
    if not chosen.written and passage.node:
        summary = summary_of(passage.node.doc)
        said = f"The {passage.node.kind} `{passage.title}` ({passage.path}:{passage.node.start})"
        return f"{said}: {summary}." if summary else f"{said}."
    place = f"({passage.path}:{(*passage.marks, passage.start)[0]})"
    is_named = chosen.name and chosen.name != chosen.text
    within = f" in `{passage.title}`" if passage.node and passage.name != chosen.text else ""
    return str(
        GROUNDING["bound" if is_named else "found"].format(
            value=chosen.written, name=chosen.name, within=within, place=place
        )
    )
