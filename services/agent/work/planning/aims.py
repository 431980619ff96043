"""The part of a request that is about one file. A small model that is shown the rest tries to do that too."""

import itertools
import os
import re

from hearth.services.agent.work.task import Task
from hearth.services.agent.wording import masked, names_in
from hearth.services.agent.work.cues import cue
from hearth.services.agent.work.planning.menu import Clause
from hearth.services.agent.work.planning.scope import Scope
from hearth.services.agent.work.planning.steps import HOUSEKEEPING
from hearth.services.lib.syntax.languages import is_test

_JOINT = re.compile(r",? (?:and|plus) |, ")


def aim_for(task: Task, scope: Scope, path: str, planned: list[str]) -> list[str]:
    """`planned` has every file that the plan writes or edits. A clause that names none goes with the one before."""
    owners, mine = list(planned), list[str]()
    for clause in (Clause.of(*pair) for pair in enumerate(task.clauses)):
        text, named = clause.whole, [other for other in scope.paths(clause.whole) if other in planned]
        sets_up = clause.wants & HOUSEKEEPING or (scope.new_folders and "folder" in clause.wants)
        is_chore = cue("chore", clause.text) or (task.wants & HOUSEKEEPING and cue("only_adds", clause.text))
        if is_chore or (sets_up and path not in named and (mine or not cue("a_new_file", text))):
            continue
        if path in named and named[1:] and "create" in clause.wants:
            text = _its_share(text, path, named)
        if sets_up and path in named:
            text = _from_the_file_on(text, path)
        defines = [p for name, places in scope.defined.items() if name in text for p in places if p in planned]
        tests = [other for other in planned if is_test(other)] if cue("asks_for_tests", text) else []
        callers = [other for other in scope.calling if other in planned] if "callers" in clause.wants else []
        owners = named or tests or callers or (defines if clause.kind else []) or owners
        mine += [text] * bool(path in owners and text)
    return mine or list(task.clauses)


def _its_share(text: str, path: str, named: list[str]) -> str:
    """Of "a.py with one thing and b.py with another". All of "add a docstring to a.py and b.py" is about each."""
    places = sorted((text.find(os.path.basename(other)), other) for other in named)
    edges = [0]
    for (before, other), (after, _) in itertools.pairwise(places):
        joints = [joint.start() for joint in _JOINT.finditer(masked(text), max(before, 0), max(after, 0))]
        if not joints or (
            joints[-1] <= before + len(other) and text[after:].count(" ") == 0 and after - joints[-1] < 20
        ):
            return text
        edges.append(joints[-1])
    at = [other for _, other in places].index(path)
    share = text[edges[at] : [*edges, len(text)][at + 1]]
    return f"Write {_JOINT.sub('', share, count=1)}" if at else share


def _from_the_file_on(text: str, path: str) -> str:
    rest = text[text.rfind(" ", 0, max(text.find(os.path.basename(path)), 0)) + 1 :]
    if names_in(text) and not names_in(rest):
        return text
    return f"Write {rest}" if len(rest.split()) > 3 else ""
