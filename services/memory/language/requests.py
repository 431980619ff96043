"""Whether a request needs words, a look or a change. The graph's routes are added to this evidence."""

import re

from hearth.bus.messages.tools import Trunk
from hearth.services.memory.language.sentences import sentences
from hearth.services.memory.shipped import load

_RULES = load("language/requests")
_TRUNK_OF: dict[str, Trunk] = {verb: trunk for trunk, verbs in _RULES["verbs"].items() for verb in verbs.split()}
_CUES = [(re.compile(f"(?i){cue['pattern']}"), cue) for cue in _RULES["cues"]]
_POLITE = re.compile(
    r"(?i)^(?:please,? |now,? |then |just |kindly |go ahead and |let's |(?:can|could|would|will) you |time to "
    r"|(?:i|we)(?:'d like| would like| want| need)(?: you)? to |help me |try to |we should |quickly )+"
)
_FURTHER_STEP = re.compile(r"(?i),? (?:and then|and|then) |[,;] ")
_BY_VERB: dict[Trunk, float] = {"SPEAK": 0.4, "LOOK": 2.0, "DO": 3.0}


def evidence(request: str) -> dict[Trunk, float]:
    scores: dict[Trunk, float] = {"SPEAK": 1.0, "LOOK": 0.0, "DO": 0.0}
    texts = [_POLITE.sub("", sentence.text) for sentence in sentences(request)]
    opened: set[Trunk] = set()
    for text in texts:
        first, *rest = (_trunk_of(step) for step in _FURTHER_STEP.split(text))
        asks = not first and text.endswith("?")
        opened.update(trunk for trunk in (first, *(() if asks else rest)) if trunk)
    for trunk in opened:
        scores[trunk] += _BY_VERB[trunk]
    for pattern, cue in _CUES:
        if any(pattern.search(text) for text in texts):
            for trunk in scores:
                scores[trunk] += cue.get(trunk, 0.0)
    if "DO" in opened and "LOOK" in opened:  # looking is then a step towards the change
        scores["LOOK"] -= _BY_VERB["LOOK"]
    return scores


def _trunk_of(step: str) -> Trunk | None:
    words = _POLITE.sub("", step).lower().split() or [""]
    return _TRUNK_OF.get("_".join(words[:2])) or _TRUNK_OF.get(words[0].strip(".,!?"))
