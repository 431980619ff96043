"""The clauses that ask for git, or for a command. Each function says whether the clause was one of those."""

import shlex

from hearth.services.agent.work.task import Task
from hearth.services.agent.wording import commands_in, paths_in, quotes_in
from hearth.services.agent.task.checks import run_command
from hearth.services.agent.work.cues import cue
from hearth.services.agent.work.planning.menu import Clause, Menu
from hearth.services.agent.work.planning.scope import Scope
from hearth.services.agent.work.planning.steps import HOUSEKEEPING
from hearth.services.lib.syntax.languages import is_test


def of_git(menu: Menu, task: Task, scope: Scope, clause: Clause) -> bool:
    if "shell" in clause.wants and not clause.wants & {"commit", "init"}:
        return False  # merging or deleting a branch, say
    if "branch" in clause.wants:
        if named := cue("branch_name", clause.whole):
            menu.need(0 if cue("works_on_a_branch", clause.whole) else clause.place, "branch", named[1] or named[2])
        elif not menu.has("branch"):
            menu.open["branch"] = clause.place
    if "init" in clause.wants:
        folders = [] if cue("at_the_top", clause.text) and "new" not in clause.text else scope.new_folders
        menu.need(clause.place, "init", (folders or scope.folders_in(clause.whole) or [scope.here or "."])[0])
    stages = "stage" in clause.wants or bool(cue("only_adds", clause.text) and task.wants & {"commit", "init"})
    if "commit" in clause.wants:
        menu.need(clause.place, "commit", _message(clause.text))
    elif stages and "commit" not in task.wants:
        menu.need(clause.place, "stage")
    return stages or bool(clause.wants & HOUSEKEEPING)


def _message(text: str) -> str:
    rest = text[max(0, text.lower().find("commit")) :]
    if after := cue("message", rest):
        return (quotes_in(after[1]) or [after[1].rstrip(".") * ("message" in rest)])[0]
    return next((quote for quote in quotes_in(rest) if not paths_in(quote)), "")


def of_commands(menu: Menu, scope: Scope, clause: Clause) -> bool:
    runs, commands = cue("runs", clause.text), commands_in(clause.text)
    if menu.has("fix") and (runs or commands):
        return True
    if runs and clause.wants & HOUSEKEEPING:
        return False  # "run git init" is git's
    file = (scope.paths(clause.text) or menu.written[-1:] or scope.likely or [""])[0]
    if runs and commands:
        for command in commands:
            menu.need(clause.place, "run", command)
    elif cue("only_pushes", clause.text):
        menu.need(clause.place, "run", "git push")
    elif runs and "tests" in clause.wants:
        menu.need(clause.place, "test", *filter(is_test, scope.paths(clause.text)))
    elif runs and run_command(file) and not cue("runs_with_more", clause.text):
        menu.need(clause.place, "run", run_command(file))
    elif file and cue("makes_executable", clause.text):
        menu.need(clause.place, "run", f"chmod +x {shlex.quote(file)}")
    elif runs or ("shell" in clause.wants and clause.kind and not scope.speaks_of_code(clause.text)):
        menu.open["run"] = clause.place
    else:
        return bool(cue("names_the_check", clause.text) and (commands or "tests" in clause.wants))
    return True
