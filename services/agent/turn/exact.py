"""The few whole-message forms that need no model. One applies only if each of its slots is one real thing."""

import re

from hearth.services.agent.task.order import Step
from hearth.services.lib.codeindex.routing import PRONOUNS, route

_LONGEST = 500
_SLOTS = {
    "NAME": r"`?([\w$./-]+?)(?:\(\))?`?",
    "TEXT": r"""("[^"]+"|'[^']+'|`[^`]+`)""",
    "VALUE": r"""("[^"]*"|'[^']*'|`[^`]*`|\S+?)""",
    "KEY": r"`?([\w.-]+(?: [\w-]+)??)`?",
    "PATH": r"""`?([^\s`]+?)`?""",
}
_FORMS = {
    "rename": "rename (?:the )?(?:function |method |class )?NAME to NAME(?: everywhere| in PATH)?",
    "set": "(?:set|change) (?:the )?KEY to VALUE in PATH",
    "replace": "replace TEXT with TEXT(?: everywhere| in PATH)",
}
_AND_COMMIT = r"(,? and commit(?: it)?)?\.?"
_COMPILED = {
    verb: re.compile(re.sub("|".join(_SLOTS), lambda slot: _SLOTS[slot[0]], form) + _AND_COMMIT, re.IGNORECASE)
    for verb, form in _FORMS.items()
}
_TO_A_ROLE = re.compile(r"(planner|architect|coder|reviewer|tester): +(\S.*)", re.IGNORECASE | re.DOTALL)
_MODEL = r"(?:language |ai |local )?(?:model|llm)s?"
_ABOUT_ITSELF = re.compile(
    r"(?:who|what) are you|what(?: is|'s) your name"
    rf"|(?:what|which) (?:{_MODEL}|mode) (?:are you|is this|do you (?:use|have|run)|am i (?:using|talking to))"
    r"(?: (?:using|running|on|in|installed|available))*"
    rf"|(?:what|which) {_MODEL} (?:is|are) (?:installed|available)"
    r"|are (?:you|we) (?:running |working )?(?:offline|online|local|locally|in the cloud|connected to the internet)"
    r"(?: or (?:offline|online))?"
)


def _unquoted(slot: str) -> str:
    return slot[1:-1] if len(slot) > 1 and slot[0] in "\"'`" and slot[0] == slot[-1] else slot


def steps_in(message: str) -> list[Step]:
    for verb, form in _COMPILED.items() if len(message) <= _LONGEST else ():
        if found := form.fullmatch(message):
            *slots, commits = found.groups(default="")
            steps = [Step(verb, tuple(map(_unquoted, slots)))]
            return [*steps, Step("commit")] if commits else steps
    return []


def role_in(message: str) -> tuple[str, str] | None:
    found = _TO_A_ROLE.fullmatch(message)
    return (found[1].lower(), found[2]) if found else None


def index_query_in(message: str, focus: list[str]) -> str:
    """The message as a query, if it has one of search's forms for the graph or for exact text."""
    found = route(message)
    if found.strategy == "structural" and found.subject.lower() in PRONOUNS:
        before, _, after = message.rpartition(found.subject)
        return before + focus[0] + after if focus else ""
    return message if found.strategy in ("structural", "keyword") else ""


def is_about_itself(message: str) -> bool:
    clauses = re.split(r"[,?.!]|\band\b", re.sub(r"\b(?:right now|now|currently)\b", "", message[:_LONGEST].lower()))
    asked = [" ".join(clause.split()) for clause in clauses if clause.strip()]
    return len(message) <= _LONGEST and bool(asked) and all(_ABOUT_ITSELF.fullmatch(clause) for clause in asked)
