"""Cutting a message into sentences, and telling statements from questions, requests and small talk."""

import re
import unicodedata
from typing import NamedTuple

from hearth.services.lib.codeindex.words import STOP_WORDS, index_words, stem
from hearth.services.memory.language.shipped import WORDS, any_of
from hearth.services.memory.language.standing_rules import wording_of

LONGEST_READ = 4000  # characters; a longer message is a pasted document
_EMPTY = STOP_WORDS | WORDS["empty"]
_SMALL_TALK = frozenset(map(stem, WORDS["small_talk"]))
_NOT_THEIR_WORDS = re.compile(r"(?ms)```.*?(?:```|\Z)|^[ \t]*>[^\n]*")
_BREAK = re.compile(
    r"(?<!\bDr\.)(?<!\bMr\.)(?<!\bMs\.)(?<!\bMrs\.)(?<!\bSt\.)(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?])\s+|(?<=[。！？])|\n+"
    r"|(?:,| -|;| —)(?: so| and| but)? (?=(?:what|how|can you|could you|do you|please)\b)"
)
_FILLER = re.compile(rf"(?i)^(?:[-*•] |\d+[.)] |{any_of('filler')}(?:[,:!]+ *| +(?!longer)))+")
# "No, I use Vim" opens with a filler, but "No wildcard imports" would say the opposite without it.
_FORBIDS = re.compile(r"(?i)no (?!(?:i|we|my|our|it|that|the|this|you|please|always|never)\b)\w")
_TO_REMEMBER = re.compile(
    r"(?i)^(?:please |(?:can|could|will) you (?:please )?|i want you to )?"
    r"(?:remember|note(?= that |:)|keep in mind|don't forget|do not forget|you should know)"
    r"(?: that | this: |[:,] ?| (?!when\b))"
)
_ASKS = re.compile(rf"(?i)^(?!do not\b|when (?:i|we)\b){any_of('asking')} |^(?:tell|remind) me\b|[?？][\s\"')!]*$")
_SUPPOSES = re.compile(rf"(?i)\b{any_of('supposing')}\b|^say\b")
_SETS_A_SCENE = re.compile(r"(?i)\b(?:suppose|imagine|pretend|hypothetical\w*|let'?s say|role-?play)\b|:$")
_INTRODUCES_FACTS = re.compile(
    r"(?i)\b(?:about (?:me|myself|us|th\w+ project)|facts?|remember|know|(?:my|our) rules)\b.*:$"
)
_TROUBLE = re.compile(rf"(?i)\b{any_of('trouble')}\b|[a-z]error\b")
_COMMANDS = re.compile(
    rf"(?i)^(?:please|let's|now|i (?:want|need) (?:you )?to|{any_of('commanding')})\b"
    r"(?! (?:i|we|my|our|is|are)\b(?!.* (?:to|in|for)\b))(?!(?: [\w-]+){1,2} (?:is|are)\b)"
)


class Sentence(NamedTuple):
    text: str
    asks: bool
    supposes: bool
    commands: bool
    to_remember: bool  # the speaker asked for that
    is_rule: bool = False  # it is to hold for later work

    @property
    def complains(self) -> bool:
        return not self.to_remember and bool(_TROUBLE.search(self.text))

    @property
    def tells(self) -> bool:
        wanted = self.to_remember or not self.commands
        return self.is_rule or (wanted and not (self.asks or self.supposes or is_small_talk(self.text)))


def content_words(text: str) -> list[str]:
    return [word for word in index_words(unicodedata.normalize("NFC", text)).split() if word not in _EMPTY]


def terms(text: str) -> list[str]:
    """The stems that say what `text` is about, each once."""
    return [term for term in dict.fromkeys(map(stem, content_words(text))) if term]


def is_small_talk(text: str) -> bool:
    return _SMALL_TALK.issuperset(terms(text))


def topic_terms(text: str) -> list[str]:
    return [term for term in terms(text) if term not in _SMALL_TALK]


def pieces(message: str) -> list[str]:
    """Its sentences and lines just as they are written, with none left out."""
    return [piece for piece in _BREAK.split(message) if piece.strip()]


def sentences(message: str, *, to_keep: bool = False) -> list[Sentence]:
    """Code and quoted lines are left out. What follows "imagine ..." or "translate this:" is not the speaker's own.

    `to_keep` says that the message was given to memory itself, and not said in a conversation.
    """
    found, wordings, staged = [], [], False
    for piece in _BREAK.split(_NOT_THEIR_WORDS.sub("\n", message[:LONGEST_READ].replace("’", "'"))):
        opened = _without_filler(" ".join(piece.split()))
        text = _without_filler(_TO_REMEMBER.sub("", opened))
        if text:
            wanted = text != opened
            text = text.rstrip("?") if wanted and not opened.lower().startswith("remember") else text
            supposes = staged or bool(_SUPPOSES.search(text))
            found.append(Sentence(text, bool(_ASKS.search(text)), supposes, bool(_COMMANDS.match(text)), wanted))
            wordings.append(None if staged or is_small_talk(text) else wording_of(text))
            staged = staged or bool(_SETS_A_SCENE.search(text) and not _INTRODUCES_FACTS.search(text))
    # In "Make parse robust. Never return None.", the second sentence belongs to the request.
    has_request = any(one.commands and not wording for one, wording in zip(found, wordings, strict=True))
    for at, wording in enumerate(wordings):
        asked = to_keep or found[at].to_remember
        if wording and (asked or wording == "lasting" or (wording == "absolute" and not has_request)):
            found[at] = found[at]._replace(is_rule=True)
    return found


def _without_filler(text: str) -> str:
    filler = _FILLER.match(text)
    if not filler:
        return text
    forbids = _FORBIDS.match(text, max(0, filler.end() - len("no ")))
    return text[forbids.start() if forbids else filler.end() :]
