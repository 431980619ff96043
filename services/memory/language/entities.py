"""The names in a text: of people, places and products, and of things in code."""

import re

from hearth.services.memory.language.dates import MONTHS
from hearth.services.memory.language.sentences import LONGEST_READ, is_small_talk

_MOST = 12
_CAPITAL = r"[A-ZÀ-ÖØ-ÞА-Я][\w+#&-]*"
_PROPER = re.compile(rf"(?<![\w'./]){_CAPITAL}(?: (?:of |the )?{_CAPITAL}){{0,3}}(?!\w|\.\w)")
_IN_CODE = re.compile(
    r"(?<![\w./-])(?:[\w/-]{2,60}\.[A-Za-z]\w{0,30}|[A-Za-z]\w{0,40}_\w{1,40}|[a-z]{1,30}[A-Z]\w{1,40})\b"
)
_OPENS_A_SENTENCE = re.compile(r"(?:^|[.!?:\n\"(\[-])\s*$")
_DOES_SOMETHING = re.compile(r"'s [a-z]+ (?:is|are)\b| (?:is|was|has|works|lives|likes|uses|runs|owns|leads|manages)\b")
_CALENDAR = re.compile(rf"(?i){'|'.join(MONTHS)}|\w+day|redacted")


def entities(text: str) -> list[str]:
    text = text[:LONGEST_READ]
    names = _IN_CODE.findall(text)
    for found in _PROPER.finditer(text):
        words = found[0].split()
        # Any word has a capital at the start of a sentence.
        opens = _OPENS_A_SENTENCE.search(text[max(0, found.start() - 4) : found.start()])
        if opens and (is_small_talk(words[0]) or not _DOES_SOMETHING.match(text, found.end())):
            words = words[1:]
        name = " ".join(word for word in words if word != "I")
        if len(name) > 1 and name[0].isupper() and not _CALENDAR.fullmatch(name) and not is_small_talk(name):
            names.append(name)
    return list(dict.fromkeys(names))[:_MOST]
