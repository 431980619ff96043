"""Has the model plan under a grammar made from the menu, then checks the plan and puts it in order."""

import json
import os
import re
from collections.abc import Sequence

from hearth.bus.messages.inference import Message
from hearth.services.agent.context.plugin import Example
from hearth.services.agent.intent import topic
from hearth.services.agent.context.shipped import WORK
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.work.task import Task
from hearth.services.agent.wording import paths_in, unled
from hearth.services.agent.work.planning.menu import Menu
from hearth.services.agent.work.planning.scope import Scope
from hearth.services.agent.work.planning.steps import CHANGING, VERBS, Step, parse_plan, step

_WORDS = WORK["planner"]
_EXAMPLES = [Example(example["request"], example["steps"]) for example in WORK["examples"]]
_EXAMPLE_PATHS = {path for example in _EXAMPLES for path in paths_in(example.request)}
_PLAN_TOKENS = 200
_SECOND_THOUGHTS = 0.7  # the temperature of a new plan, which must differ from the last
_OPEN_FORMS = {
    "run": r"[a-z./] [^\n`]{1,240}",
    "write": r'[a-zA-Z_] [a-zA-Z0-9_/-]{0,60} "." [a-z]{1,5}',
    "mkdir": r"[a-zA-Z_] [a-zA-Z0-9_/-]{0,60}",
    "branch": r"[a-zA-Z] [a-zA-Z0-9_/-]{0,60}",
}
# A command that does one of these is dropped unless the request has the words beside it.
_NEEDS_ASKING = {
    r"\brm\b|\brmdir\b|-delete\b|\bgit clean\b|\btruncate\b|\bshred\b": "delete|remove|clean|erase|rid|empty|rm",
    r"\bmv\b": "move|rename|mv|put",
    r"\binstall\b": "install",
    r"\bgit push\b": "push",
    r"\bgit commit\b": "commit|amend",
    r"\bgit (?:reset|restore|revert)\b": "reset|restore|revert|undo|discard|unstage",
    r"\bgit (?:checkout|stash)\b": "checkout|check out|stash|discard|switch|restore|merge",
    r"\b(?:sudo|vim?|nano|less)\b": "sudo",
}
# A clause that starts with one of these verbs is not served by a command that lacks the words beside it.
_NEEDS_DOING = {
    "push": "push",
    "tag": "tag",
    "install": r"install|\badd\b|\bsync\b|\bci\b|\bget\b",
    "stash": "stash",
    "amend": "amend",
    "rebase": "rebase",
    "cherry-pick": "cherry-pick",
    "unzip": r"zip|\btar\b",
    "zip|compress|archive": r"zip|\btar\b|\bxz\b|zstd|archive",
}


def grammar_of(menu: Menu) -> str:
    lines = [json.dumps(str(one), ensure_ascii=False) for one in [*menu.needed, *menu.allowed]]
    lines += [f'"{verb} " {_OPEN_FORMS[verb]}' for verb in menu.open]
    most = len(menu.needed) + min(len(menu.allowed), 2) + 2 * len(menu.open)
    return f'root ::= step ("\\n" step){{0,{most - 1}}}\nstep ::= {" | ".join(lines)}'


def example_for(turn: TurnContext, menu: Menu, task: Task) -> Example:
    verbs, words = menu.verbs, topic(task.asked)

    def fit(example: Example) -> float:
        shown = {line.split()[0] for line in example.steps}
        return len(shown & verbs) / len(shown | verbs) + 0.1 * len(words & topic(example.request))

    return turn.briefing.example or max(_EXAMPLES, key=fit)


async def make_plan(
    turn: TurnContext, task: Task, scope: Scope, menu: Menu, surprise: str = "", done: Sequence[Step] = ()
) -> list[Step]:
    """A model is asked only if the menu leaves it something to choose."""
    chosen: list[Step] = []
    if menu.open or menu.allowed.keys() - [one for one in menu.allowed if one.verb == "edit"][:1]:
        verbs = menu.verbs
        guide = _WORDS["guide"].format(steps="\n".join(WORK["verbs"][verb] for verb in VERBS if verb in verbs))
        example = example_for(turn, menu, task)
        before = [
            Message("user", f"{guide}\n\nRequest: {example.request}"),
            Message("assistant", "\n".join(example.steps)),
        ]
        shown = scope.likely if menu.allowed else []
        prompt = (
            f"Files: {', '.join(shown)}\n" * bool(shown) + f"Request: {task.text}" + f"\n{surprise}" * bool(surprise)
        )
        reply = await turn.complete(
            turn.with_notes(prompt),
            _PLAN_TOKENS,
            before=before,
            grammar=grammar_of(menu),
            temperature=_SECOND_THOUGHTS * bool(surprise),
        )
        chosen = parse_plan(reply.text.rpartition("\n")[0] if reply.cut else reply.text)
    return [one for one in checked(chosen, menu, task, scope) if one not in done]


def is_asked_for(command: str, task: Task) -> bool:
    return all(
        re.search(rf"(?i)\b(?:{words})", task.asked)
        for does, words in _NEEDS_ASKING.items()
        if re.search(does, command)
    )


def checked(chosen: Sequence[Step], menu: Menu, task: Task, scope: Scope) -> list[Step]:
    """Less what was not asked for, with what was forgotten, in an order that can work."""
    places = dict(menu.needed)
    for one in chosen:
        has_its_like = any(other.verb == one.verb and other not in menu.needed for other in places)
        if one in menu.allowed and not (one.verb == "edit" and has_its_like):
            places[one] = menu.allowed[one]
        elif one.verb == "run" and "run" in menu.open:
            if (
                is_asked_for(one.target, task)
                and not _is_from_an_example(one.target, task, scope)
                and not _runs_what_is_missing(one.target, places, scope)
            ):
                places.setdefault(one, menu.open["run"])
        elif one.verb in menu.open and len(one.words) == 1 and not has_its_like:
            target = one.target if one.verb == "branch" else _new_place(one, scope)
            if one.verb == "branch" or not scope.exists(target):
                places[step(one.verb, target)] = menu.open[one.verb]
    planned = [one for one in places if one.verb == "run" and one not in menu.needed]
    if planned and not _does_what_is_said(planned, task.clauses[menu.open["run"]]):
        places = {one: at for one, at in places.items() if one not in planned}
    verbs = {one.verb for one in places}
    if not verbs & CHANGING:
        places |= dict([(one, at) for one, at in menu.allowed.items() if one.verb == "edit"][:1])
    if {"write", "commit"} <= verbs and "init" not in verbs and not (scope.root / ".git").exists():
        places[step("init", (scope.new_folders or ["."])[0])] = 0
    last_change = max((at for one, at in places.items() if one.verb in CHANGING), default=0)
    makes_a_repository = any(one.verb == "init" for one in places)

    def order(one: Step) -> tuple[int, int]:
        at = places[one]
        # "Commit what I have, then ..." means just that. Any other commit is of the changes.
        comes_first = (
            not makes_a_repository and at < len(task.clauses) and unled(task.clauses[at]).lower().startswith("commit")
        )
        if one.verb in ("init", "stage") or (one.verb == "commit" and not comes_first):
            return max(at, last_change), VERBS.index(one.verb)
        if one.verb == "branch" and makes_a_repository:
            return max(at, last_change), VERBS.index("stage")
        return at, VERBS.index(one.verb)

    plan = sorted(places, key=order)
    commits = [one for one in plan if one.verb == "commit"] if makes_a_repository else []
    return [one for one in plan if one not in commits] + commits


def _does_what_is_said(runs: Sequence[Step], clause: str) -> bool:
    wanted = [words for verb, words in _NEEDS_DOING.items() if re.match(rf"(?i)(?:git )?(?:{verb})\b", unled(clause))]
    return all(any(re.search(words, one.target) for one in runs) for words in wanted)


def _is_from_an_example(command: str, task: Task, scope: Scope) -> bool:
    """Whether it has a file that only a shipped example knows."""
    return any(
        path in _EXAMPLE_PATHS and path not in task.text and not scope.exists(path) for path in paths_in(command)
    )


def _new_place(one: Step, scope: Scope) -> str:
    if one.verb == "write" and scope.new_folders:
        return f"{scope.new_folders[0]}/{os.path.basename(one.target)}"
    return os.path.join(scope.here, one.target)


def _runs_what_is_missing(command: str, planned: dict[Step, int], scope: Scope) -> bool:
    script = re.match(r"(?:python3?|node|ruby|bash|sh) ([\w./-]+\.\w+)", command)
    return script is not None and not (
        scope.exists(script[1]) or any(one.target.endswith(script[1]) for one in planned if one.verb == "write")
    )
