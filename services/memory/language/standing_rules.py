"""Whether a sentence lays down a rule for later work."""

import re
from typing import Literal

from hearth.services.memory.language.shipped import any_of

# How a sentence shows it: by saying that it lasts, by "always" or "never", or only by being an instruction.
Wording = Literal["lasting", "absolute", "instruction"]

_FROM_NOW_ON = r"(?:from now on|from here on|going forward|in (?:the )?future|as a rule)"
_SETTING = r"(?:(?:in|for|on|when|whenever|before|after|if|unless) [^,]{1,80}, |(?:in|for) (?:this|our) \w+ )?"
_ADDRESS = r"(?:please |you (?:should|must) |i (?:want|need|'d like) you to |(?:make|be) sure (?:to|you) |to )*"
# "Never seen that" and "Always fails on CI" report something.
_REPORTS = rf"(?!{any_of('verbs_in_disguise')}\b)(?:\w+(?:ed|ing)|\w+[^\Wsu]s|{any_of('reporting')})\b"
_LASTING = re.compile(
    rf"(?i)(?:new |standing )?rule: \S|{_FROM_NOW_ON},? (?!(?:i|my|it|there|this|call me)\b)\w"
    rf"|{_ADDRESS}(?:{any_of('instructing')}|always|never) .*\b{_FROM_NOW_ON}\W*$"
)
_ABSOLUTE = re.compile(rf"(?i){_SETTING}{_ADDRESS}(?:always|never|do(?:n't| not) ever) (?!{_REPORTS})\S")
_INSTRUCTION = re.compile(
    rf"(?i){_SETTING}{_ADDRESS}(?:always|never|{any_of('instructing')}) (?!(?:\w+ )?(?:is|are) )"
    r"|(?:please )?(?:make|be) sure |(?!(?:i|my)\b).*\b(?:must|should)(?:n't)? "
)


def wording_of(sentence: str) -> Wording | None:
    if sentence.rstrip("\"') ").endswith(("?", "？", ":")):
        return None
    if _LASTING.match(sentence):
        return "lasting"
    if _ABSOLUTE.match(sentence):
        return "absolute"
    return "instruction" if _INSTRUCTION.match(sentence) else None
