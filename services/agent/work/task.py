"""Decides by rule whether a message is work for tools, and what it asks for."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hearth.bus.messages.tools import Receipt
from hearth.services.agent.context.shipped import TASK
from hearth.services.agent.wording import (
    FLAGS,
    LEAD,
    clauses_of,
    commands_in,
    masked,
    names_in,
    paths_in,
    verb_kind,
    wants_of,
)

_LONGEST_READ = 4000  # characters of prose
_LONGEST_ERROR = 6000
_SERVICES = {name: re.compile(pattern, FLAGS) for name, pattern in TASK["services"].items()}
_SHAPES = {name: re.compile(pattern, FLAGS) for name, pattern in TASK["shapes"].items()}
_ERROR_STARTS = re.compile(
    r"""Traceback\ \(most\ recent | ^[ ]*File\ " | ^\S{1,300}:\d+(?::\d+)?(?::|$) | ^\w*Error\b.*\n\s+at\s
    | ^=+\ FAIL | ^error\b""",
    re.MULTILINE | re.VERBOSE,
)
_LOOKS = frozenset({"pick", "history", "status", "diff"})
_CHORE_IN_QUOTES = re.compile(r"`((?:git (?:init|add|commit)|mkdir)\b[^`&;|]*)`")  # these are steps, not commands
_FENCED = re.compile(r"(?s)```[^\n]{0,200}\n(.*?)(?:```|\Z)")


class Task(NamedTuple):
    text: str  # the prose, without pasted code and errors
    clauses: tuple[str, ...]  # less those that forbid
    forbidden: str  # the clauses that do
    error: str  # a traceback or a failed check's output
    pasted: str  # any other text that came with it
    wants: frozenset[str]
    services: tuple[str, ...]  # tools that would serve all of it
    is_work: bool
    changes: bool  # whether it is done only if something was changed or run
    is_order: bool  # it is work if one of its plain words turns out to be a name in the code

    @property
    def asked(self) -> str:
        return "\n".join(self.clauses)


class Work(NamedTuple):
    """How a turn's work went."""

    ok: bool = True
    plan: Sequence[str] = ()
    receipts: Sequence[Receipt] = ()
    verified: bool = False


def _starts(shape: str, text: str) -> bool:
    return bool(re.match(f"{LEAD}(?:{TASK['shapes'][shape]})", text, FLAGS))


def _has(shape: str, text: str) -> bool:
    return bool(_SHAPES[shape].search(masked(text)))


def is_for_elsewhere(clause: str) -> bool:
    return _starts("elsewhere", clause)


def may_be_an_order(task: Task) -> bool:
    """Whether a message that is no work by the rules still says something of the code, and asks nothing."""
    asks = "?" in task.text or any(_starts("question", c) or verb_kind(c) == "looking" for c in task.clauses)
    is_talk = task.pasted or task.error or any(_starts(shape, task.asked) for shape in ("for_the_reply", "only_talk"))
    return not (asks or is_talk) and len(task.asked.split()) > 3 and bool(paths_in(task.asked) or names_in(task.asked))


def is_complaint(text: str) -> bool:
    return _has("complaint", text)


def read_task(question: str, attachment: str = "", *, has_past: bool = False) -> Task:
    text, error, pasted = _parts(question, attachment)
    every = clauses_of(text)
    clauses = tuple(clause for clause in every if not _starts("forbids", clause))
    forbidden = "\n".join(clause for clause in every if clause not in clauses)
    asked = "\n".join(clauses)
    wants = frozenset[str]().union(*map(wants_of, clauses))
    paths, orders = paths_in(asked), _outside_questions(clauses)
    is_order = _is_order(orders, has_question=len(orders) < len(clauses) or asked.endswith("?"))
    if _starts("for_the_reply", asked):
        changes = bool(paths or wants & {"commit", "init"} or ("tests" in wants and names_in(asked))) and is_order
        is_order = False
    else:
        # "Our project should use tabs" is something to remember, and no task.
        is_placed = _has("place", asked) and (_is_plain_order(orders) or _has("failing", asked))
        anchored = paths or error or names_in(asked) or commands_in(asked) or is_placed
        changes = (
            (is_order and bool(anchored))
            or any(verb_kind(clause) == "changing" or _starts("saves_a_result", clause) for clause in orders)
            or (has_past and any(_starts("points_back", clause) for clause in orders))
        )
    opens = bool(paths) and _starts("opens_a_file", asked)
    if opens or (pasted and not paths):  # pasted text is what the request is about
        changes = is_order = False
    looks = opens or _starts("asks_of_files", asked)
    looks = looks or (bool(wants & _LOOKS) and not _starts("asks_in_general", asked))
    services = tuple(name for name, pattern in _SERVICES.items() if pattern.search(text))
    is_work = changes or (looks and not pasted)
    return Task(text, clauses, forbidden, error, pasted, wants, services, is_work, changes, is_order)


def _parts(question: str, attachment: str) -> tuple[str, str, str]:
    """The prose, the errors and the other pasted text."""
    blocks = _FENCED.findall(question)
    text = _FENCED.sub("", question).replace("’", "'")
    if (start := _ERROR_STARTS.search(text[:_LONGEST_READ])) and "\n" in text[start.start() :]:
        text, rest = text[: start.start()], text[start.start() :]
        body, _, last = rest.rstrip().rpartition("\n")
        is_prose = verb_kind(last[:_LONGEST_READ]) in ("changing", "general")
        text, rest = (f"{text}\n{last}", body) if is_prose else (text, rest)
        blocks.append(rest)
    text = _CHORE_IN_QUOTES.sub(r"\1", text[:_LONGEST_READ].strip())
    blocks += [attachment] * bool(attachment)
    errors = [block for block in blocks if _ERROR_STARTS.search(block[-_LONGEST_ERROR:])]
    return text, "\n".join(errors)[-_LONGEST_ERROR:], "\n".join(block for block in blocks if block not in errors)


def _outside_questions(clauses: Sequence[str]) -> list[str]:
    """What follows a question's "and" is still the question: "how do I add a file and commit it?"."""
    found, questioning = [], False
    for clause in clauses:
        questioning = questioning or (bool(_SHAPES["question"].match(clause)) and not verb_kind(clause))
        is_condition = questioning and clause.lower().startswith("when") and not clauses[-1].endswith("?")
        found += [clause] * (not questioning or is_condition)
        questioning = questioning and not is_condition and not clause.endswith(("?", "."))
    return found


def _is_order(clauses: Sequence[str], *, has_question: bool) -> bool:
    kinds = [verb_kind(clause) for clause in clauses if not _starts("only_talk", clause)]
    if _is_plain_order(clauses):
        return True
    stated = "\n".join(clauses)
    says_so = "unlisted" in kinds or is_complaint(stated) or _has("failing", stated)
    return says_so and not has_question and "looking" not in kinds


def _is_plain_order(clauses: Sequence[str]) -> bool:
    return any(
        (verb_kind(clause) in ("changing", "general") and not _starts("only_talk", clause))
        or _SHAPES["wish"].match(clause)
        for clause in clauses
    )
