"""Has a model find the fact in a sentence that the rules missed.

The model only names a key and points at a value. The fact's text is the sentence itself, so nothing can be made up.
"""

import json
import re
from contextlib import aclosing

from hearth.bus.client import Client
from hearth.bus.messages.inference import Generate, Message, Text, Usage
from hearth.configs.errors import Code, HearthError
from hearth.services.memory.language import dates
from hearth.services.memory.language.sentences import is_small_talk
from hearth.services.memory.language.statements import PROJECT, SINGLE_KEYS, SPEAKER, Statement, is_personal, key_for
from hearth.services.memory.records import Record
from hearth.services.memory.shipped import load

_PROMPT = load("extraction")
_NOTHING = "none"
_REPLY = re.compile(r"([a-z][a-z ]{1,30}): (.+)")
_LONGEST_VALUE = 6  # words
_TOKENS = 32


def grammar_for(sentence: str) -> str:
    """`none`, or one of the keys and a run of the sentence's own words."""
    words = sentence.split()
    runs = {
        " ".join(words[at : at + n]).strip(".,;:!") for at in range(len(words)) for n in range(1, _LONGEST_VALUE + 1)
    }
    values = " | ".join(json.dumps(run, ensure_ascii=False) for run in sorted(runs) if run and run.isprintable())
    keys = " | ".join(f'"{key}"' for key in _PROMPT["keys"])
    return f'root ::= "{_NOTHING}" | ({keys}) ": " ({values})\n'


async def extract(bus: Client, record: Record, sentence: str, attempt: int) -> Statement | None:
    """Raises if the reply was cut short or is not of the form asked for."""
    messages = [Message("system", _PROMPT["system"].format(keys=", ".join(_PROMPT["keys"])))]
    for said, reply in _PROMPT["examples"]:
        messages += [Message("user", said), Message("assistant", reply)]
    messages.append(Message("user", sentence))
    request = Generate(messages, _TOKENS << attempt, 0.3 * attempt, grammar=grammar_for(sentence), background=True)
    reply, stop = "", ""
    async with aclosing(bus.stream(request)) as events:
        async for event in events:
            reply += event.text if isinstance(event, Text) else ""
            stop = event.stop if isinstance(event, Usage) else stop
    if stop != "end":
        raise HearthError("The model's reply was cut short.", Code.CUT_SHORT)
    return _statement(reply.strip(), record, sentence)


def _statement(reply: str, record: Record, sentence: str) -> Statement | None:
    if reply.lower().rstrip(".") == _NOTHING:
        return None
    found = _REPLY.fullmatch(reply)
    if not found or found[2].rstrip(".").casefold() not in sentence.casefold():
        raise HearthError("The model's reply was not a key with a value from the sentence.", Code.MALFORMED)
    key, value = key_for(found[1]), found[2].rstrip(".")
    if is_small_talk(value):
        return None
    mine, period = is_personal(sentence), next(dates.periods(sentence, record.day), None)
    return Statement(
        *(SPEAKER if mine else PROJECT, key if mine or key not in SINGLE_KEYS else "note", value),
        dates.anchored(sentence.rstrip(".! "), record.day),
        replaces=mine and key in SINGLE_KEYS,
        everywhere=mine,
        when=period.first if period else None,
    )
