"""The steps that use git."""

import os
import re
from pathlib import Path

from hearth.services.agent.work.task import Task
from hearth.services.agent.wording import wants_of
from hearth.services.agent.task import report
from hearth.services.agent.work.cues import cue
from hearth.services.agent.task.executor import ToolExecutor, done
from hearth.services.agent.work.planning.scope import Scope

_MOST_IN_A_MESSAGE = 3
_ONLY_WHAT_IS_STAGED = re.compile(r"(?i)\b(?:what(?:'s| is)|the|my|already) staged\b")
_EVERYTHING = re.compile(r"(?i)\b(?:everything|all (?:the |my )?(?:files|changes)|add \.)")
_UNSTAGED = re.compile(r"(?m)^[ A-Z?][A-Z?] (.+)$")


class Git:
    def __init__(self, executor: ToolExecutor, task: Task, scope: Scope) -> None:
        self._executor, self._task, self._scope = executor, task, scope
        self._folder = ""  # set once this turn has made a repository

    async def init(self, folder: str) -> None:
        done(await self._executor.run("git_init", folder=folder))
        self._folder = folder

    async def branch(self, name: str) -> None:
        listed = done(await self._executor.run("git_branch", folder=self._folder or ".")).output
        exists = re.search(rf"(?m)^[ *+] {re.escape(name)} ", listed)
        done(await self._executor.run("git_branch", name=name, create=not exists, folder=self._folder or "."))

    async def turn(self) -> list[str]:
        """TurnContext what this turn changed or the request names, or else all that has changed, but never credentials."""
        executor, scope, asked = self._executor, self._scope, self._task.asked
        if _ONLY_WHAT_IS_STAGED.search(asked):
            return []
        edits = [
            entry for entry in executor.entries if entry.receipt.exit_status is None or entry.summary.startswith("rm ")
        ]
        own = [change.path for change in report.net_changes(edits) if change.after or change.before]
        own = own or scope.paths(
            "\n".join(c for c in self._task.clauses if wants_of(c) & {"commit", "stage"} or cue("only_adds", c))
        )
        folder = self._folder = self._folder or self._repository_of(own[0] if own else "")
        status = done(await executor.run("git_status", folder=folder)).output
        changed = [
            os.path.normpath(os.path.join(folder, name.rpartition(" -> ")[2].strip('"')))
            for name in _UNSTAGED.findall(status)
        ]
        if not own or _EVERYTHING.search(asked):
            await scope.list_files()
            own = [*scope.files, *(path for path in changed if not scope.exists(path))]
        paths = [
            os.path.relpath(path, folder)
            for path in own
            if any(other == "." or f"{path}/".startswith(f"{other}/") for other in changed)
            and not (executor.toolbox.session.paths.is_secret(path) or scope.is_protected(path))
        ]
        if paths:
            done(await executor.run("git_add", paths=paths, folder=folder))
        return paths

    def _repository_of(self, path: str) -> str:
        return next((str(above) for above in Path(path).parents if (self._scope.root / above / ".git").exists()), ".")

    async def commit(self, message: str) -> None:
        paths = await self.turn()
        made = {os.path.basename(c.path) for c in report.net_changes(self._executor.entries) if c.kind == "created"}
        names = list(dict.fromkeys(map(os.path.basename, paths)))
        what = ", ".join(names) if 0 < len(names) <= _MOST_IN_A_MESSAGE else f"{len(names) or 'the staged'} files"
        message = message or f"{'Add' if names and made.issuperset(names) else 'Update'} {what}"
        done(await self._executor.run("git_commit", message=message, folder=self._folder or "."))
