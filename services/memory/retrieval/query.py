"""What a query asks for beside its words: a speaker, some days, a kind of answer."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from hearth.services.memory.language import dates
from hearth.services.memory.language.sentences import LONGEST_READ, terms
from hearth.services.memory.storage.records import USER

_MOST_TERMS = 32
_WANTS_A_TIME = re.compile(r"(?i)when\b|how long|(?:what|which) (?:year|month|day|date)")
_WANTS_A_NAME = re.compile(r"(?i)wh(?:ere|o|ich)\b|.*\bname")
_WANTS_A_NUMBER = re.compile(r"(?i)how (?:long|many|much|old|often)")
_ABOUT_THE_USER = re.compile(r"(?i)\b(?:i|my)\b")


@dataclass(frozen=True)
class Query:
    text: str
    meaning: str  # what is embedded: without the speakers, whose names say who and not what
    terms: list[str]
    speakers: list[str]  # in the order named
    periods: list[dates.Period]
    wants_time: bool
    wants_name: bool
    wants_number: bool


def parse(text: str, speakers: Iterable[str], today: date) -> Query:
    text = meaning = " ".join(text[:LONGEST_READ].split())
    lowered, places = text.lower(), {}
    for name in speakers:
        if name.lower() in lowered and name.lower() not in (USER, "assistant", "tool", "hearth"):
            pattern = re.compile(rf"(?<!\w){re.escape(name)}(?:['’]s)?(?!\w)", re.IGNORECASE if text == lowered else 0)
            if found := pattern.search(text):
                places[name], meaning = found.start(), pattern.sub("", meaning)
    meaning = " ".join(meaning.split()) if terms(meaning) else text
    periods, undated = list(dates.periods(text, today)), meaning
    for period in periods:
        undated = (
            undated if period.relative and not period.yearless else undated.replace(text[slice(*period.span)], " ")
        )
    named = sorted(places, key=lambda name: places[name]) or ([USER] if _ABOUT_THE_USER.search(text) else [])
    wants = (bool(pattern.match(text)) for pattern in (_WANTS_A_TIME, _WANTS_A_NAME, _WANTS_A_NUMBER))
    return Query(text, meaning, (terms(undated) or terms(meaning))[:_MOST_TERMS], named, periods, *wants)
