"""Chooses a search strategy from the wording of a query, by rule."""

import re
from typing import NamedTuple

from hearth.bus.messages.retriever import Direction, Strategy, Verb


class Route(NamedTuple):
    strategy: Strategy
    subject: str  # a symbol, a description, or the text to match
    verb: Verb = "callers"
    direction: Direction = "both"
    is_regex: bool = False


_LONGEST_ROUTED = 300
_POLITE = r"(?:please |can you |could you )?(?:(?:find|show|list|get|give|tell)(?: me)? )?(?:all )?(?:of )?(?:the )?"
_UNITS = r"(?:function|method|class|module|file|test|type|struct|code|place)(?:e?s)?"
_WHAT = rf"(?:what|who|which|everything that|anything that)(?: other)?(?: {_UNITS})?(?: else)?"
_THINGS = rf"{_UNITS} (?:that |which )?"
_ACTOR = rf"(?:{_WHAT} |{_THINGS})"
_RELATIONS: tuple[tuple[Verb, Direction, str], ...] = (
    ("callees", "both", rf"{_WHAT} (?:does|do) (?P<x>.+) (?:call|invoke|use|depend on)"),
    ("callees", "both", rf"(?:callees of|calls made by|{_ACTOR}(?:is |are )?called (?:by|from)) (?P<x>.+)"),
    ("inherits", "up", rf"{_WHAT} (?:does|do) (?P<x>.+) (?:inherit(?: from)?|extend|implement|derive from|subclass)"),
    (
        "inherits",
        "up",
        r"(?:what (?:is|are) the )?(?:bases|(?:base|parent|super) ?class(?:es)?|parents?|ancestors) of (?P<x>.+)",
    ),
    ("imports", "up", rf"{_WHAT} (?:does|do) (?P<x>.+) (?:import|include|require)"),
    ("imports", "up", r"(?:what are the )?(?:imports|dependencies) (?:of|in) (?P<x>.+)"),
    (
        "callers",
        "both",
        rf"{_ACTOR}(?:is |are )?(?:calls?|calling|invokes?|uses?|using|references?|instantiates?) (?P<x>.+)",
    ),
    (
        "callers",
        "both",
        r"(?:(?:what|who) are the )?(?:callers?|call ?sites?|usages?|uses|users|references|calls) "
        r"(?:of|to|for) (?P<x>.+)",
    ),
    (
        "callers",
        "both",
        r"where (?:is|are|does|do) (?P<x>.+?) (?:get |being )?"
        r"(?:called|used|invoked|referenced|instantiated)(?: from)?",
    ),
    (
        "inherits",
        "down",
        rf"{_ACTOR}(?:inherits?(?: from)?|extends?|implements?|subclass(?:es)?|derives? from) (?P<x>.+)",
    ),
    (
        "inherits",
        "down",
        r"(?:what are the )?(?:sub ?(?:class|type)(?:e?s)?|children|implementations|implementers) of (?P<x>.+)",
    ),
    ("inherits", "both", r"(?:(?:class |type |inheritance )?hierarchy) (?:of|for) (?P<x>.+)"),
    ("imports", "down", rf"(?:{_ACTOR}(?:imports?|includes?|requires?)|importers of) (?P<x>.+)"),
    ("imports", "down", r"where is (?P<x>.+) imported"),
    (
        "blast",
        "both",
        rf"{_WHAT} (?:would |will |could |might )?(?:breaks?|(?:be|is|are) affected) "
        r"(?:if (?:i|we|you) \w+|by(?: changing)?) (?P<x>.+)",
    ),
    ("blast", "both", rf"(?:{_ACTOR}(?:depends?|rel(?:y|ies)) on|dependents of) (?P<x>.+)"),
    ("blast", "both", r"(?:what(?:'s| is) the )?(?:blast radius|impact) (?:of|for)(?: changing)? (?P<x>.+)"),
    ("find", "both", r"where(?:'s| is) (?P<x>.+) (?:defined|declared)"),
    ("find", "both", r"(?:definition|declaration) of (?P<x>.+)"),
)
_STRUCTURAL = [(verb, way, re.compile(_POLITE + pattern, re.IGNORECASE)) for verb, way, pattern in _RELATIONS]
_KIND = r"(?:function|method|class|module|file|interface|trait|struct|type)"
_SYMBOL = re.compile(
    rf"(?:the )?(?:{_KIND} )?[`'\"]?(?P<name>[\w$][\w$.:/#-]*)(?:\(\))?[`'\"]?(?: {_KIND})?", re.IGNORECASE
)
_AND_THEN = re.compile(r"(.+?),? (?:and|plus|with|along with) (?:also |then )?(.+)", re.IGNORECASE)
_ITS = re.compile(r"(?:its|their) (\w+(?: \w+)?)", re.IGNORECASE)
PRONOUNS = frozenset({"it", "them", "that", "this", "those", "these"})

_MARKERS = re.compile(r"\b(?:todo|fixme|hack|xxx)(?=s?\b)", re.IGNORECASE)
_AROUND_MARKERS = re.compile(
    r"\b(?:find|show|list|me|all|any|the|are|is|there|where|what|and|or|comments?|notes?|markers?|left|remaining|in|code"
    r"|this|repo|project|s)\b|\W",
    re.IGNORECASE,
)
_LOOK_FOR = (
    r"(?:(?:find|search|look|show|grep|where|which|what|is|are|does|do|files?|lines?|for|all|the|exact|string|text|literal"
    r"|phrase|occurrences|of|containing|contains?|matching|mentions?|error|message|regex|pattern) )*"
)
_QUOTED = re.compile(
    rf"{_LOOK_FOR}([\"'“])(?P<x>.+)(?:\1|”)(?: (?:appears?|occurs?|comes? from|used))?\??", re.IGNORECASE
)
_SLASHED = re.compile(rf"{_LOOK_FOR}/(?P<x>.+)/|(?:regex|regexp|re):? (?=.*[\\^$*+?|\[])(?P<y>.+)", re.IGNORECASE)
_GREP = re.compile(r"(?:grep(?: for)?|(?:all )?occurrences of|lines containing) (?P<x>.+)", re.IGNORECASE)
_REGEX_SIGNS = re.compile(
    r"\\[bdswBDSW(.]|\.[*+]|^\^\S|\S\$$|\[\^?[^\]\s]*\w-\w[^\]\s]*\]|\w\|\w|\(\?[:i=!<]|\{\d+,\d*\}"
)


def is_report(query: str) -> bool:
    """Whether it is a pasted text, such as a bug report or a traceback, rather than a question or a command."""
    text = query.strip()
    return len(text) > _LONGEST_ROUTED or "\n" in text


def route(query: str) -> Route:
    text = query.strip()
    if is_report(text):
        return Route("semantic", query)
    return _relation(" ".join(text.rstrip("?.! ").split())) or _keyword(text) or Route("semantic", query)


def route_as(query: str, strategy: Strategy) -> Route:
    """The best reading of a query for a strategy that the user chose."""
    natural = route(query)
    if strategy == "semantic":
        return Route("semantic", query)
    if strategy == "keyword":
        return natural if natural.strategy == "keyword" else Route("keyword", query.strip())
    if natural.strategy in ("structural", "hybrid"):
        return natural._replace(strategy=strategy)
    return Route(strategy, query.strip().removesuffix("()"), "callers" if strategy == "hybrid" else "find")


def _keyword(text: str) -> Route | None:
    if found := _SLASHED.fullmatch(text):
        return Route("keyword", found["x"] or found["y"], is_regex=True)
    if found := _QUOTED.fullmatch(text) or _GREP.fullmatch(text):
        return Route("keyword", found["x"], is_regex=found.re is _GREP and bool(_REGEX_SIGNS.search(found["x"])))
    markers = _MARKERS.findall(text)
    if markers and not _AROUND_MARKERS.sub("", _MARKERS.sub("", text)):
        return Route("keyword", rf"\b(?:{'|'.join(marker.upper() for marker in markers)})\b", is_regex=True)
    if _REGEX_SIGNS.search(text) and text.count(" ") <= 3:
        return Route("keyword", text, is_regex=True)
    return None


def _relation(text: str) -> Route | None:
    # "find the auth code and what depends on it": a description, then a relation to whatever that finds.
    if both := _AND_THEN.fullmatch(text):
        its = _ITS.fullmatch(both[2])
        second = _match(f"{its[1]} of it" if its else both[2])
        if second and second.subject.lower() in PRONOUNS:
            return second._replace(strategy="hybrid", subject=both[1])
    return _match(text)


def _match(text: str) -> Route | None:
    for verb, direction, pattern in _STRUCTURAL:
        if found := pattern.fullmatch(text):
            if symbol := _SYMBOL.fullmatch(found["x"]):
                return Route("structural", symbol["name"], verb, direction)
            # "what calls the login code" asks about callers; "which class uses a cookie to sign" only describes.
            if verb in ("callers", "blast") and re.match(
                r"the .*\b(?:code|logic|module|layer|functions?|class(?:es)?)$", found["x"]
            ):
                return Route("hybrid", found["x"], verb, direction)
    return None
