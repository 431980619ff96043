"""Fills the menu from a request, clause by clause."""

import os
import re
from collections.abc import Sequence

from hearth.services.agent.intent import topic
from hearth.services.agent.work.task import Task
from hearth.services.agent.wording import commands_in, masked, paths_in, unled, wants_of, without_paths
from hearth.services.agent.task.checks import run_command
from hearth.services.agent.work.cues import cue
from hearth.services.agent.work.planning import chores
from hearth.services.agent.work.planning.file_offers import FileOffers
from hearth.services.agent.work.planning.menu import Clause, Menu
from hearth.services.agent.work.planning.scope import Scope
from hearth.services.agent.work.planning.steps import EACH
from hearth.services.lib.syntax.languages import is_test, language_of

_VAGUE = topic(
    """fix repair debug bug broken wrong problem issue error please find there something crash fail exception run test
    pass pytest npm cargo python node code give suite green"""
)


def menu_for(task: Task, scope: Scope, tools: Sequence[str]) -> Menu:
    menu, end = Menu(), len(task.clauses)
    for name in tools:
        (menu.need if name in task.services else menu.allow)(0, "tool", name)
    if task.changes:
        _of_changing(menu, task, scope)
    elif task.is_work:
        _of_looking(menu, task, scope)
    if tools or (task.is_work and "answer" in task.wants and not task.changes):
        menu.need(end, "answer")
    return menu


def describes_the_fault(task: Task, scope: Scope) -> bool:
    """Whether a request says more than that something fails."""
    return bool(topic(without_paths(task.asked)) - _VAGUE - topic(" ".join(scope.defined)))


def _of_looking(menu: Menu, task: Task, scope: Scope) -> None:
    for subject in sorted(task.wants & {"history", "status", "diff"}):
        menu.need(0, "look", subject)
    for path in scope.paths(task.asked):
        menu.need(0, "read", path)
    if not menu.needed:
        FileOffers(menu, task, scope).find(0, task.asked)
        if "answer" in task.wants or cue("wants_content", task.asked):
            menu.need(0, "read", EACH)
            menu.need(len(task.clauses), "answer")


def _of_changing(menu: Menu, task: Task, scope: Scope) -> None:
    clauses = [Clause.of(*pair) for pair in enumerate(task.clauses)]
    for folder in scope.new_folders:
        menu.need(0, "mkdir", folder)
    whole = _of_refactoring(menu, task, scope, clauses) or _of_fixing(menu, task, scope)
    files, unplaced = FileOffers(menu, task, scope), []
    for clause in clauses:
        is_chore = chores.of_git(menu, task, scope, clause) | chores.of_commands(menu, scope, clause)
        if not scope.paths(clause.whole):
            makes_the_folder = any(os.path.basename(folder) in clause.whole for folder in scope.new_folders)
            is_chore = is_chore or (makes_the_folder and not cue("about_code", clause.text))
            is_chore = is_chore and not cue("a_new_file", clause.text)
        # One step does most of a refactoring or a repair, but not "and add a docstring to another function".
        adds = cue("further_work", clause.text) and not clause.wants & {"fix", "callers", "rename", "move", "merge"}
        is_more = adds and (scope.speaks_of_code(clause.text) or cue("asks_for_tests", clause.text))
        if not files.of_named(clause, is_chore=is_chore, whole=whole) and not is_chore and (is_more or not whole):
            unplaced.append(clause)
    for clause in unplaced:
        files.of_unnamed(clause)
    if not menu.verbs:
        menu.open["run"] = 0
    if scope.new_folders and not menu.has("init", "branch") and cue("speaks_of_git", masked(task.asked)):
        menu.need(0, "init", scope.new_folders[0])


def _of_refactoring(menu: Menu, task: Task, scope: Scope, clauses: Sequence[Clause]) -> bool:
    """Whether the request is a change that code can make alone."""
    for clause in clauses:
        name = next((word for word in re.findall(r"\w+", without_paths(clause.text)) if word in scope.defined), "")
        if "rename" in clause.wants and not clause.wants & {"branch", "each"}:
            pair = cue("renamed", clause.text)
            if pair and not paths_in(f"{pair[1]} {pair[2]}") and pair[1] not in scope.folders:
                menu.need(clause.place, "rename", pair[1], pair[2].rpartition(".")[2])
        elif "move" in clause.wants and name:
            for goal in [path for path in scope.paths(clause.text) if path not in scope.defined[name]][-1:]:
                menu.need(clause.place, "relocate", name, goal)
    copied = [name for name, places in scope.defined.items() if len(places) > 1]
    if "merge" in task.wants and not menu.has("relocate") and (copied or cue("copies_of_code", task.asked)):
        kept = cue("kept_in", task.asked)
        homes = scope.paths(kept[1] if kept else "") + [p for p in scope.paths(task.asked) if not scope.exists(p)]
        menu.need(0, "merge", next(iter([*copied, *scope.defined]), EACH), *homes[:1])
    return menu.has("rename", "relocate", "merge")


def _of_fixing(menu: Menu, task: Task, scope: Scope) -> bool:
    """Whether the request is to mend a failure that a command can show."""
    paths, commands = scope.paths(task.asked), commands_in(task.asked)
    makes_a_file = "create" in task.wants and not all(map(scope.exists, paths))
    # "Add this and make sure that the tests pass" is an edit, and the tests are its check.
    only_checks = task.clauses[1:] and cue("names_the_check", unled(task.clauses[-1])) and not task.error
    if (
        ("fix" not in task.wants and not task.error)
        or makes_a_file
        or (only_checks and "fix" not in wants_of(task.clauses[0]))
    ):
        return False
    targets = [path for path in paths if not is_test(path)] or scope.defined
    is_code = not paths or any(language_of(path, "").grammar for path in paths)
    is_shown = (
        task.error
        or (cue("fails", task.asked) and (commands or "tests" in task.wants or any(map(is_test, paths))))
        or (commands and not targets)
        or (any(map(run_command, paths)) and cue("crashes", task.asked) and not scope.defined)
        or (is_code and not describes_the_fault(task, scope))
    )
    if is_shown:
        menu.need(0, "fix", *commands[:1])
    return bool(is_shown)
