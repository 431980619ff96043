"""The days that a phrase such as "last week" means, counted from when it was said."""

import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from typing import NamedTuple

from hearth.configs.errors import UsageError

MONTHS = "january february march april may june july august september october november december".split()
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_NUMBERS = dict(zip("one two three four five six seven eight nine ten".split(), range(1, 11), strict=True))
_NUMBERS |= {"a": 1, "an": 1, "a couple of": 2, "a couple": 2, "a few": 3, "few": 3, "several": 4}
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_DAYS = {"the day before yesterday": -2, "yesterday": -1, "last night": -1, "today": 0, "tonight": 0, "tomorrow": 1}
_DAYS |= {"this morning": 0, "this afternoon": 0, "this evening": 0}
_SHIFTS = {"last": -1, "this past": -1, "this": 0, "next": 1}
_MONTH = rf"(?P<month>{'|'.join(MONTHS)}|(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\b)"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(sorted(_NUMBERS, key=len, reverse=True))})"
_SHIFT = rf"(?P<shift>{'|'.join(_SHIFTS)})"
_FUTURE = re.compile(r"(?i)\b(?:will|going to|next)\b|'ll\b")
_PREPOSITION = re.compile(r"(?i)\b(?:since|until|by|from|in|of|during|for) $")
_HINT = re.compile(
    rf"(?i)\d|day|night|morning|noon|evening|tomorrow|week|month|year|{'|'.join([*_SEASONS, *(m[:3] for m in MONTHS)])}"
)


class Period(NamedTuple):
    first: date
    last: date
    label: str  # how to say it on any other day
    span: tuple[int, int] = (0, 0)  # in the text
    relative: bool = False
    yearless: bool = False  # the text gave no year, so the nearest was taken


def parse_time(text: str) -> datetime:
    """A time with no zone is this machine's."""
    try:
        moment = datetime.fromisoformat(text.strip())
        if 1900 <= moment.year < 3000:
            return moment
    except ValueError:
        pass
    raise UsageError(f"'{text[:40]}' is not a time. Write it like 2024-05-08 or 2024-05-08T13:56:00.")


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def spoken(day: date) -> str:
    return f"{day.day} {MONTHS[day.month - 1].capitalize()} {day.year}"


def _day(day: date) -> Period:
    return Period(day, day, f"on {spoken(day)}")


def _around(day: date, slack: int) -> Period:
    return Period(day, day + timedelta(slack), f"around {spoken(day)}")


def _months(year: int, month: int, count: int = 1) -> Period:
    first, after = (date(year + (number - 1) // 12, (number - 1) % 12 + 1, 1) for number in (month, month + count))
    name = "" if count == 12 else f"{MONTHS[first.month - 1].capitalize()} "
    return Period(first, after - timedelta(1), f"{'around' if count == 3 else 'in'} {name}{first.year}")


def _shifted(today: date, unit: str, count: int) -> Period:
    if unit == "day":
        return _day(today + timedelta(count))
    if unit == "week":
        return _around(today + timedelta(7 * count if count else -min(today.weekday(), today.day - 1)), 6)
    if unit == "weekend":
        return _around(today + timedelta(5 - today.weekday() + 7 * count), 1)
    return _months(today.year, today.month + count) if unit == "month" else _months(today.year + count, 1, 12)


def _named(found: re.Match[str], today: date) -> Period:
    """A month, with or without its day and year."""
    parts = found.groupdict()
    name = parts["month"].lower()
    month = int(name) if name.isdigit() else next(n for n, m in enumerate(MONTHS, 1) if m.startswith(name[:3]))
    shift = _SHIFTS.get((parts.get("shift") or "").lower())
    if parts.get("year") or shift == 0:
        year = int(parts.get("year") or today.year)
    elif shift == 1 or (shift is None and _FUTURE.search(found.string)):
        year = today.year + (month < today.month + (shift == 1))
    else:
        year = today.year - (month > today.month - (shift == -1))
    period = _day(date(year, month, int(parts["day"]))) if parts.get("day") else _months(year, month)
    return period._replace(yearless=not parts.get("year") and shift is None)


def _weekday(found: re.Match[str], today: date) -> Period:
    wanted = next(n for n, name in enumerate(_WEEKDAYS) if name.startswith(found["weekday"].lower()[:3]))
    shift = _SHIFTS.get((found["shift"] or "").lower())
    if shift in (0, 1) or (shift is None and _FUTURE.search(found.string)):
        return _day(today + timedelta((wanted - today.weekday()) % 7 or (7 if shift == 1 else 0)))
    return _day(today - timedelta((today.weekday() - wanted) % 7 or 7))


def _season(found: re.Match[str], today: date) -> Period:
    month = _SEASONS[found["season"].lower()]
    if year := found.groupdict().get("year"):
        return _months(int(year), month, 3)
    shift = _SHIFTS[found["shift"].lower()]
    over = [y for y in range(today.year - 2, today.year + 1) if _months(y, month, 3).last < today]
    return _months(over[-1] + 1 + shift if shift < 1 else today.year + (month <= today.month), month, 3)


def _counted(found: re.Match[str], today: date, sign: int) -> Period:
    count = found["count"].lower()
    return _shifted(today, found["unit"].lower(), sign * (_NUMBERS.get(count) or int(count)))


_SEASON = rf"(?P<season>{'|'.join(_SEASONS)})"
_UNIT = r"(?P<unit>day|weekend|week|month|year)"
_Reader = Callable[[re.Match[str], date], Period]
# The pattern, whether it is relative, and its meaning. Where two overlap, the earlier row is taken.
_ROWS: tuple[tuple[str, bool, _Reader], ...] = (
    (rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)", False, _named),
    (rf"{_DAY}(?: of)? {_MONTH}(?:,? ?{_YEAR})?", False, _named),
    (rf"{_MONTH} {_DAY}\b(?:,? ?{_YEAR})?", False, _named),
    (rf"{_MONTH},?(?: of)? {_YEAR}", False, _named),
    (rf"{_SEASON}(?: of)? {_YEAR}", False, _season),
    (rf"{_SHIFT} (?!may\b(?! *[.,!]|$)){_MONTH}", True, _named),
    (rf"(?:(?<=\bin )|(?<=\bsince )|(?<=\bduring )|(?<=\bof )){_MONTH}", True, _named),
    (rf"(?:(?<=\bin )|(?<=\bsince )|(?<=\bduring )){_YEAR}", False, lambda m, _: _months(int(m["year"]), 1, 12)),
    ("|".join(_DAYS), True, lambda m, today: _day(today + timedelta(_DAYS[m[0].lower()]))),
    ("the other day", True, lambda _, today: _around(today - timedelta(3), 2)),
    (rf"{_COUNT} {_UNIT}s? ago", True, lambda m, today: _counted(m, today, -1)),
    (rf"in {_COUNT} {_UNIT}s?", True, lambda m, today: _counted(m, today, 1)),
    (rf"(?<!the ){_SHIFT} {_UNIT}", True, lambda m, d: _shifted(d, m["unit"].lower(), _SHIFTS[m["shift"].lower()])),
    (rf"(?:{_SHIFT}|on) (?P<weekday>{'|'.join(_WEEKDAYS)}|tues|thurs|fri)", True, _weekday),
    (rf"{_SHIFT} {_SEASON}", True, _season),
)
_READERS = [(re.compile(rf"(?i)\b(?:{pattern})\b"), relative, read) for pattern, relative, read in _ROWS]


def periods(text: str, today: date) -> Iterator[Period]:
    taken: set[int] = set()
    for pattern, relative, read in _READERS if _HINT.search(text) else ():
        for found in pattern.finditer(text):
            if taken.isdisjoint(range(*found.span())):
                taken.update(range(*found.span()))
                try:
                    yield read(found, today)._replace(span=found.span(), relative=relative)
                except (ValueError, OverflowError, KeyError, StopIteration):  # such as 31 June
                    continue


def anchored(text: str, today: date) -> str:
    """`text` as it can be read on any later day: "last week" becomes "around 1 May 2023"."""
    pieces, done = [], 0
    for period in sorted((p for p in periods(text, today) if p.relative), key=lambda p: p.span):
        start, end = period.span
        bare = _PREPOSITION.search(text, max(0, start - 10), start) or text.startswith("'s", end)
        label = period.label.partition(" ")[2] if bare else period.label
        pieces += [text[done:start], label if start else label[0].upper() + label[1:]]
        done = end
    return "".join([*pieces, text[done:]])
