"""The part of a request that is about one file. A small model that is shown the rest tries to do that too."""

import os
import re

from hearth.services.agent.task import Task
from hearth.services.agent.wording import masked, names_in, verb_kind, wants_of
from hearth.services.agent.work.menu import HOUSEKEEPING
from hearth.services.agent.work.scope import Scope
from hearth.services.lib.syntax.languages import is_test

_CHORE = re.compile(
    r"(?i)(?:\w+ )?(?:run|execute|compile|make \S+ executable|chmod|make sure|verify|add(?: \S+){0,2}\W*$)"
)
_OF_A_FOLDER = re.compile(r"(?i)\b(?:folder|directory|dir|mkdir|project|repo\w*)\b")
_OF_CODE = re.compile(r"(?i)\b(?:module|script|function|class|file)\b")


def aim_for(task: Task, scope: Scope, path: str, planned: list[str]) -> list[str]:
    """`planned` has every file that the plan writes or edits."""
    owners, mine = list(planned), list[str]()
    for clause in task.clauses:
        wants, named = wants_of(clause), [other for other in scope.paths(clause) if other in planned]
        is_chore = bool(
            wants & HOUSEKEEPING or _CHORE.match(clause) or (_OF_A_FOLDER.search(masked(clause)) and scope.new_folders)
        )
        if is_chore and path in named:
            start = clause.rfind(" ", 0, max(clause.find(os.path.basename(path)), 0)) + 1
            rest = clause[start:]
            if wants & HOUSEKEEPING or _OF_A_FOLDER.search(clause[:start]):
                clause = f"Write {rest}" if len(rest.split()) > 3 else clause if names_in(clause) else ""
            else:
                clause = ""
        elif is_chore and (
            mine or not _OF_CODE.search(clause) or verb_kind(clause) == "changing" or re.match(r"(?i)add\b", clause)
        ):
            continue
        defines = [p for name, places in scope.defined.items() if name in clause for p in places if p in planned]
        tests = [other for other in planned if is_test(other)] if "tests" in wants and "create" in wants else []
        callers = [other for other in scope.calling if other in planned] if "callers" in wants else []
        owners = named or tests or callers or (defines if verb_kind(clause) else []) or owners
        if path in owners and clause:
            mine.append(clause)
    return mine or list(task.clauses)
