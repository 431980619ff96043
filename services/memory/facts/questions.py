"""What memory asks a chat model. It chooses among answers, so none of its words become a fact."""

from hearth.bus.client import Client
from hearth.bus.messages.inference import Generate, Message, Scored, Text
from hearth.configs.errors import Code, HearthError
from hearth.services.memory.facts.relations import RELATIONS, Opinion
from hearth.services.memory.language.shipped import load

_PROMPTS = load("facts/questions")
_TOPIC_TOKENS = 8
# How each answer starts, which is what is scored, and how it goes on in an example.
_ANSWERS = {
    "add": (" a separate", " fact."),
    "repeat": (" the same", " fact."),
    "replace": (" a change", " to something else."),
    "end": (" an end", " to it."),
}
_LASTS, _PASSES = " a lasting", " only"
_HOLDS, _ENDED = " still", " no"


def _both(earlier: str, later: str) -> Message:
    return Message("user", f"Before: {earlier}\nNow: {later}")


async def _odds(bus: Client, messages: list[Message], prefill: str, choices: tuple[str, ...]) -> tuple[float, ...]:
    request = Generate(messages, _TOPIC_TOKENS, prefill=prefill, choices=choices, internal=True, background=True)
    scored = [event async for event in bus.stream(request) if isinstance(event, Scored)]
    if not scored or not any(scored[0].probabilities):
        raise HearthError("The reply was none of the answers offered.", Code.MALFORMED)
    return tuple(scored[0].probabilities)


async def _topic(bus: Client, messages: list[Message], prefill: str) -> str:
    request = Generate(messages, _TOPIC_TOKENS, prefill=prefill, stop=(".", "\n"), internal=True, background=True)
    return "".join([event.text async for event in bus.stream(request) if isinstance(event, Text)]).strip()


async def opinion_of(bus: Client, earlier: str, later: str) -> Opinion:
    return Opinion(*await relation_of(bus, earlier, later), await odds_of_holding(bus, earlier, later))


async def relation_of(bus: Client, earlier: str, later: str) -> tuple[tuple[float, ...], tuple[str, str]]:
    """The model names each statement's topic first: without that, a small one takes any two for a change."""
    messages = [Message("system", _PROMPTS["relation"]["task"])]
    for before, now, relation, first, second in _PROMPTS["relation"]["examples"]:
        answer = f"Before is about {first}. Now is about {second}. Now is{''.join(_ANSWERS[relation])}"
        messages += [_both(before, now), Message("assistant", answer)]
    messages.append(_both(earlier, later))
    first = await _topic(bus, messages, "Before is about")
    second = await _topic(bus, messages, f"Before is about {first}. Now is about")
    prefill = f"Before is about {first}. Now is about {second}. Now is"
    return await _odds(bus, messages, prefill, tuple(_ANSWERS[name][0] for name in RELATIONS)), (first, second)


async def odds_of_holding(bus: Client, earlier: str, later: str) -> float:
    def asked(earlier: str, later: str) -> Message:
        return Message("user", _PROMPTS["holding"]["question"].format(earlier=earlier, later=later))

    messages = [Message("system", _PROMPTS["holding"]["task"])]
    for before, now, relation, *_ in _PROMPTS["relation"]["examples"]:
        answer = f"It is{_HOLDS} true." if relation in ("add", "repeat") else f"It is{_ENDED} longer true."
        messages += [asked(before, now), Message("assistant", answer)]
    return (await _odds(bus, [*messages, asked(earlier, later)], "It is", (_HOLDS, _ENDED)))[0]


async def odds_of_lasting(bus: Client, sentence: str) -> float:
    messages = [Message("system", _PROMPTS["lasting"]["task"])]
    for example, lasts in _PROMPTS["lasting"]["examples"]:
        answer = f"That is{_LASTS} fact or rule." if lasts else f"That is{_PASSES} about the work of the moment."
        messages += [Message("user", example), Message("assistant", answer)]
    return (await _odds(bus, [*messages, Message("user", sentence)], "That is", (_LASTS, _PASSES)))[0]
