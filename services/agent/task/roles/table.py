"""The roles of roles.toml, and the words that hand a request to one."""

import re
from typing import Literal, NamedTuple

import msgspec

from hearth.configs.errors import UsageError, nearest
from hearth.services.agent.context.shipped import load
from hearth.services.agent.wording import FLAGS, LEAD, clauses_of, masked, sentence, verb_kind

DELEGATE_TOOL = "delegate"
_LONGEST_READ = 4000


class Role(msgspec.Struct, frozen=True):
    name: str
    prompt: str
    tools: str
    manner: Literal["advises", "reviews", "works"]
    verbs: str
    edits: Literal["any", "tests"] = "any"
    ask: str = "{task}"


class Handover(NamedTuple):
    role: Role
    task: str


_DATA = load("task/roles/roles.toml")
ROLES = {name: msgspec.convert(table | {"name": name}, Role) for name, table in _DATA["roles"].items()}
WORDS: dict[str, str] = _DATA["words"]
_ADDRESS = re.compile(
    rf"(?: (?:^|(?<=[.!?;,:])\s+|\s+(?=and\ |then\ )|\n\s*) {LEAD} )(?:"
    + "|".join(
        rf"""(?P<{name}> (?:have|let|get|use)\ (?:the|an?|your)\ {name}\ (?:to\ )?(?=(?:{role.verbs})\b)
        | (?:ask|tell)\ (?:the|an?|your)\ {name}(?:\ to\ |[,:]\s+|\ (?=(?:for|about|how|what|wh\w+|if)\b))
        | (?:delegate|hand|give)\ (?:this\ |it\ )?to\ (?:the\ )?{name}[,:]\s+ | ^{name}:\s+ )"""
        for name, role in ROLES.items()
    )
    + ")",
    FLAGS,
)


def role_named(name: str) -> Role:
    if name.lower() not in ROLES:
        meant = nearest(name[:100].lower(), ROLES)
        raise UsageError(f"There is no role '{name[:100]}'. Did you mean '{meant}'? The roles: {', '.join(ROLES)}.")
    return ROLES[name.lower()]


def tools_named(words: str) -> set[str]:
    return {name for word in words.split() for name in _DATA["sets"].get(word, word).split()}


def handovers_in(text: str) -> tuple[str, list[Handover]]:
    """What the agent is to do itself, and what it is then to hand on: "Add f, then have the reviewer check it"."""
    marks = list(_ADDRESS.finditer(masked(text[:_LONGEST_READ].partition("```")[0])))
    found = []
    for mark, end in zip(marks, [*(mark.start() for mark in marks[1:]), len(text)], strict=False):
        role, task = ROLES[mark.lastgroup or ""], text[mark.end() : end].strip().rstrip(",;")
        # "Have the reviewer check it, and fix what it finds": a role that changes nothing cannot do the rest.
        clauses = clauses_of(task) if role.manner != "works" and len(task) < _LONGEST_READ else []
        at = next((at for at, clause in enumerate(clauses) if at and _is_further_work(clause, task, role)), 0)
        if at:
            found += [
                Handover(role, sentence(clauses[:at], task)),
                Handover(ROLES["coder"], sentence(clauses[at:], task)),
            ]
        elif task:
            found.append(Handover(role, task))
    return (text[: marks[0].start()].strip().rstrip(",;"), found) if found else (text, [])


def _is_further_work(clause: str, task: str, role: Role) -> bool:
    if role.manner == "reviews":
        return verb_kind(clause) == "changing"
    # "Plan how to add a flag and update the docs" is all the planner's.
    return bool(
        re.search(rf"(?i)\bthen {re.escape(clause)}", task) and re.search(r"(?i)\b(?:it|that|the plan)\b", clause)
    )
