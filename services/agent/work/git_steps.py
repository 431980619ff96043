"""The steps that use git."""

import os
import re

from hearth.services.agent.safety.survey import CACHES
from hearth.services.agent.task import Task
from hearth.services.agent.work import report
from hearth.services.agent.work.desk import Desk, done
from hearth.services.agent.work.planning.scope import Scope

_MOST_IN_A_MESSAGE = 3


class Git:
    def __init__(self, desk: Desk, task: Task, scope: Scope) -> None:
        self._desk, self._task, self._scope = desk, task, scope
        self._folder = ""  # set once this turn has made a repository

    async def init(self, folder: str) -> None:
        done(await self._desk.run("git_init", folder=folder))
        self._folder = folder

    async def branch(self, name: str) -> None:
        listed = done(await self._desk.run("git_branch", folder=self._folder or ".")).output
        exists = re.search(rf"(?m)^[ *+] {re.escape(name)} ", listed)
        done(await self._desk.run("git_branch", name=name, create=not exists, folder=self._folder or "."))

    async def stage(self) -> list[str]:
        """Stage what this turn changed or the request names, or else all that has changed, but never credentials."""
        desk, scope, asked = self._desk, self._scope, self._task.asked
        edits = [
            entry
            for entry in desk.entries
            if entry.receipt.exit_status is None or entry.arguments.get("command", "").startswith(("rm ", "mv "))
        ]
        paths = [change.path for change in report.net_changes(edits) if change.after or change.before]
        paths = paths or [path for path in scope.paths(asked) if scope.exists(path)]
        if paths and not self._folder:
            holders = (
                str(folder.relative_to(scope.root))
                for folder in (scope.root / paths[0]).parents
                if folder.is_relative_to(scope.root) and (folder / ".git").exists()
            )
            self._folder = next(holders, "")
        folder = self._folder or "."
        status = done(await desk.run("git_status", folder=folder)).output
        changed = [line[3:].rpartition(" -> ")[2].strip('"') for line in status.splitlines()[1:] if line[1] != " "]
        paths = [os.path.relpath(path, folder) for path in paths]
        paths = [path for path in paths if any(f"{path}/".startswith(f"{other.rstrip('/')}/") for other in changed)]
        if re.search(r"(?i)\b(?:what(?:'s| is)|the|my|already) staged\b", asked):
            return []
        if not paths or re.search(r"(?i)\b(?:everything|all (?:the |my )?(?:files|changes)|add \.)", asked):
            within = [os.path.relpath(path, folder) for path in (await self._listing())]
            paths = [
                path
                for other in changed
                for path in ([p for p in within if p.startswith(other)] if other.endswith("/") else [other])
            ]
        paths = [
            path
            for path in paths
            if not desk.toolbox.bench.paths.is_secret(path) and not CACHES.intersection(path.split("/"))
        ]
        if paths:
            done(await desk.run("git_add", paths=paths, folder=folder))
        return paths

    async def _listing(self) -> list[str]:
        await self._scope.look()
        return self._scope.files

    async def commit(self, message: str) -> None:
        paths = await self.stage()
        made = {os.path.basename(c.path) for c in report.net_changes(self._desk.entries) if c.kind == "created"}
        names = list(dict.fromkeys(map(os.path.basename, paths)))
        what = ", ".join(names) if 0 < len(names) <= _MOST_IN_A_MESSAGE else f"{len(names) or 'the staged'} files"
        message = message or f"{'Add' if names and made.issuperset(names) else 'Update'} {what}"
        done(await self._desk.run("git_commit", message=message, folder=self._folder or "."))
