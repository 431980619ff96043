"""Decides by rule what a message is about, so that only questions about the repository pay for its excerpts."""

import re
from enum import Enum, auto

from hearth.services.agent.context.shipped import PHRASES
from hearth.services.lib.codeindex.words import STOP_WORDS, index_words, stem, stems


class Intent(Enum):
    CHAT = auto()  # small talk, or programming at large
    REPOSITORY = auto()  # plainly about this code, so an answer must come from it
    OVERVIEW = auto()  # about the project as a whole
    FOLLOW_UP = auto()  # about what the last answer was about
    UNCLEAR = auto()  # the search's evidence decides


_LONGEST_READ = 2000  # characters; what a message is about shows well before that
_UNIT = (
    r"(?:class|function|method|file|module|test|package|struct|interface|helper|constant|variable|exception)(?:e?s)?"
)
_PROJECT = r"(?:repo(?:sitory)?|project|code ?base|code|library|package|app(?:lication)?|source|program|folder)"
_NAMES_THE_PROJECT = re.compile(
    rf"\b(?:this|our|my) {_PROJECT}\b|\bin the {_PROJECT}\b|\bthe (?:repo|codebase)|\bhere\b"
)
_ASKS_FOR_A_PLACE = re.compile(
    rf"\bwhere(?:'s| is| are| do(?:es)? (?!i\b|you\b)| in)|\b(?:which|what) (?:\w+ )?{_UNIT}\b(?! should)"
    r"|\b(?:who|what) (?:calls|uses|imports)\b|\b(?:do|did|are) we\b|\b(?:is|are) .* (?:implemented|defined)\b"
)
_ASKS_IN_GENERAL = re.compile(
    r"\bin general\b|\bgenerally\b|\bbest practices?\b|\bpros and cons\b|\bin programming\b|\bin computer science\b"
    r"|^(?:please |can you |could you )?(?:write|give) (?:me )?(?:an? |some )(?!.*\b(?:the|this|our)\b)"
)
_ARITHMETIC = re.compile(r"(?:what(?:'s| is) )?[\d\s+\-*/^().x=?]+")
_IN_A_LANGUAGE = re.compile(r"\b(?:in|using|with) ([a-z]+)(?:\+\+|#)?(?=[\s?.,!]|$)|\b([a-z]+)'s\b")
_CODE_NAME = re.compile(
    r"`[^`\n]+`|\b[A-Za-z]\w*_\w+|\b[A-Za-z]*[a-z][A-Z]\w+|\b[A-Z]{2,}[a-z]{2}\w*|\b\w\w+\.[A-Za-z]\w+|\b\w+\(\)"
)
_POINTS_BACK = re.compile(
    rf"\b(?:its?|they|them|their|(?:that|this|these|those|the same) (?:one|{_UNIT})|there(?=\W*$)"
    r"|(?:that|this|these|those)(?=\W*$| (?:is|are|do|does|work|mean|get|be|in|for|\w+ed)\b))\b"
)
_FRAME = re.compile(r'File "[^"\n]+", line \d|\w\.[a-z]{1,4}:\d+\b')
_EMPTY_IT = re.compile(r"\b(?:is it|it is|it's) (?:possible|true|safe|ok|better|necessary)\b")
_CONTINUES = re.compile(r"^(?:and|but|so|also|what about|how about|what else|anything else)\b")
_THE_WHOLE = re.compile(rf"\b(?:(?:the|this|our|my) (?!code\b){_PROJECT}|an overview|the architecture)\b")
_OVERVIEW_WORDS = stems(
    "overview summary summarize summarise purpose architecture structure structured organized organised layout "
    "give high level brief quick tour library package app application program folder base component overall about"
)
_WANTS_MORE = frozenset(map(stem, "more detail further elaborate continue go example test else other again".split()))


def code_names(text: str) -> list[str]:
    """The words of `text` that are written like identifiers."""
    names = (match.strip("`()") for match in _CODE_NAME.findall(text[:_LONGEST_READ]))
    return [name for name in names if stem(name.lower()) not in PHRASES["languages"]]


def _content(text: str) -> set[str]:
    return {stem(word) for word in index_words(text).split() if word not in STOP_WORDS}


def topic(text: str) -> set[str]:
    """The stems that say what a question is about."""
    return _content(text) - PHRASES["asking"]


def classify(message: str, *, has_focus: bool) -> Intent:
    """`has_focus` says whether the last answer was about some code that the message could refer to."""
    text = " ".join(message[:_LONGEST_READ].lower().replace("’", "'").split())
    if "\n" in message and _FRAME.search(message[-_LONGEST_READ:]):
        return Intent.UNCLEAR
    names, about = code_names(message), topic(text)
    asks_why = has_focus and re.match(r"(?:why|how so|how does (?:it|th\w+) work|what does (?:it|th\w+) do)\b", text)
    if not names and about <= _OVERVIEW_WORDS and _THE_WHOLE.search(text) and not _ASKS_FOR_A_PLACE.search(text):
        return Intent.OVERVIEW
    if not names and not asks_why and _is_small_talk(text):
        return Intent.CHAT
    if _NAMES_THE_PROJECT.search(text) and not (has_focus and _points_back(text)):
        return Intent.REPOSITORY
    in_a_language = any(stem("".join(found)) in PHRASES["languages"] for found in _IN_A_LANGUAGE.findall(text))
    if has_focus and not in_a_language:
        continues = _CONTINUES.match(text) and len(about) <= 2 and not names
        if continues or _points_back(text) or (about <= _WANTS_MORE and not names):
            return Intent.FOLLOW_UP
    if _ASKS_FOR_A_PLACE.search(text) and not in_a_language:
        return Intent.REPOSITORY
    if names:
        return Intent.UNCLEAR
    if in_a_language or _ASKS_IN_GENERAL.search(text) or _is_textbook(text, about):
        return Intent.CHAT
    return Intent.UNCLEAR


def _is_small_talk(text: str) -> bool:
    if _NAMES_THE_PROJECT.search(text.replace("here", "")) or _ASKS_FOR_A_PLACE.search(text):
        return False
    return _content(text) <= PHRASES["small_talk"] or bool(_ARITHMETIC.fullmatch(text))


def kind_asked(question: str) -> str:
    """The word class, function or method if the question asks for the name of one, else empty."""
    found = re.search(r"\b(?:which|what) (?:\w+ )?(class|function|method)\b", question[:_LONGEST_READ].lower())
    return found[1] if found else ""


def subject_of(question: str, attachment: str) -> str:
    """What to search for. Attached text counts only if it points into code, as a traceback does."""
    return f"{question}\n{attachment[-_LONGEST_READ:]}" if _FRAME.search(attachment[-_LONGEST_READ:]) else question


def with_referent(question: str, referent: str) -> str:
    """The question with its pronoun replaced: "what calls it?" becomes a question that the graph can take."""
    return re.sub(
        rf"(?i)\b(?:(?:that|this|the same) (?:one|{_UNIT})|it|them|that|this)\b", lambda _: referent, question, count=1
    )


def _points_back(text: str) -> bool:
    """Whether a pronoun comes before the message has named anything of its own that it could stand for."""
    pronoun = _POINTS_BACK.search(_EMPTY_IT.sub("", text))
    return bool(pronoun) and len(topic(text[: pronoun.start() if pronoun else 0]) - PHRASES["small_talk"]) <= 1


def _is_textbook(text: str, about: set[str]) -> bool:
    """Only general ideas, asked as one asks about an idea: "what is a closure?", not "how are errors cached?"."""
    about = {word for word in about if not word.isdigit()}
    if not about or not about <= PHRASES["general"] | PHRASES["languages"]:
        return False
    if about & PHRASES["languages"]:
        return True
    if about & PHRASES["both"] and re.search(r"\bhow does\b", text):
        return False
    particular = re.search(r"\bhow (?:is|are) |\bthe (?!difference|best|time|last|first|\w+est\b)", text)
    return not particular and bool(re.search(r"\b(?:what|explain|how|why|when|difference|should|define|write)\b", text))
