"""Commits that hold only what was meant, and discarding only what was named."""

import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from hearth.configs.errors import Code, HearthError
from hearth.services.agent.commit.message import message_in_a_turn
from hearth.services.agent.context.questions import odds_of, reply_to
from hearth.services.agent.context.reading import read
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import is_file_name, path_words, quotes_in, topic
from hearth.services.agent.edit.workspace import Workspace, done
from hearth.services.agent.task import report
from hearth.services.agent.task.executor import ToolExecutor
from hearth.services.agent.task.order import Offer, Order
from hearth.services.agent.task.policies.guided.files import listed, was_seen
from hearth.services.agent.tools import changes
from hearth.services.agent.tools.git import changed_files

_MOST_LISTED = 12
_DISCARDS = 0.35  # of three readings, once the plan has chosen this one too


class Status(NamedTuple):
    staged: list[str]
    unstaged: list[str]
    untracked: list[str]

    @property
    def tracked(self) -> list[str]:
        return list(dict.fromkeys([*self.staged, *self.unstaged]))


class Git:
    def __init__(self, executor: ToolExecutor, workspace: Workspace, order: Order) -> None:
        self._executor, self._workspace, self._order = executor, workspace, order
        self._before = Status([], [], [])
        self._message = ""  # the one that the request gives, whose words name no file

    async def note_the_start(self) -> None:
        """What the user had changed before the turn is theirs, and goes into no commit of the turn's own."""
        self._before = await self.status_if_any()

    async def status_if_any(self) -> Status:
        try:
            return await self.status() if self._workspace.exists(".git") else Status([], [], [])
        except HearthError as error:
            if error.code == Code.CANCELLED:
                raise
            return Status([], [], [])

    async def status(self, folder: str = ".") -> Status:
        """By path from the workspace's top, without credentials."""
        rows = await self._executor.toolbox.within("git_status", lambda ctx: changed_files(ctx, folder))
        is_secret = self._executor.toolbox.session.paths.is_secret
        rows = [(code, os.path.normpath(os.path.join(folder, name))) for code, name in rows]
        rows = [(code, path) for code, path in rows if not is_secret(path)]
        return Status(
            [path for code, path in rows if code[0] not in " ?"],
            [path for code, path in rows if code[1] not in " ?"],
            [path for code, path in rows if code == "??" and not re.search(r"__pycache__/|\.pytest_cache/", path)],
        )

    async def init(self, folder: str) -> None:
        if not self._workspace.exists(folder):
            done(await self._executor.run("make_folder", path=folder))
        done(await self._executor.run("git_init", folder=folder))

    async def commit(self, message: str, own: list[str], *, amend: bool = False) -> None:
        """`own` are the files that the turn's steps changed."""
        folder, self._message = await self._repository_of(own), message
        status = await self.status(folder)
        changed = [*status.tracked, *status.untracked]
        if mixed := [path for path in own if path in (*self._before.tracked, *self._before.untracked)]:
            raise Offer(f"Nothing was committed, because {listed(mixed)} also has earlier changes, which would go in.")
        paths: list[str] | None = [path for path in own if path in changed]
        if not own and not (amend and message):  # a new message alone takes no change along
            paths = await self._meant(status)
        if paths == [] and not (amend and message):
            raise StepFailed("There is nothing to commit.")
        relative = [os.path.relpath(path, folder) for path in paths or ()]
        if new := [os.path.relpath(path, folder) for path in paths or () if path in status.untracked]:
            done(await self._executor.run("git_add", paths=new, folder=folder))
        if amend:
            wording = ["-m", message] if message else ["--no-edit"]
            await self._run("commit", "--amend", *wording, *([] if paths is None else ["--only", "--", *paths]))
        else:
            message = message or await self._written(folder, None if paths is None else relative, is_own=bool(own))
            done(await self._executor.run("git_commit", message=message, paths=relative, folder=folder))

    async def _repository_of(self, own: list[str]) -> str:
        """Where there is none, a commit of a folder that this turn made needs one there, as a file needs its folder."""
        above = [str(one) for one in Path(own[0]).parents] if own else ["."]
        if found := next((one for one in above if self._workspace.exists(f"{one}/.git")), None):
            return found
        made = [c.path.rstrip("/") for c in report.net_changes(self._executor.entries) if c.kind == "created"]
        if not (new := [one for one in above if one in made and all(path.startswith(f"{one}/") for path in own)]):
            raise StepFailed("This folder is not a git repository. Ask for one to be made first.")
        await self.init(new[-1])
        return new[-1]

    async def _meant(self, status: Status) -> list[str] | None:
        """Which of the user's own changes a step is about. None stands for what is staged, as it is staged."""
        changed = [*status.tracked, *status.untracked]
        if named := self._named(changed):
            picked = await self._picked(changed)
            # A file may be named in order to be left out.
            return (
                [path for path in named if path in picked]
                or [path for path in picked if path in status.tracked]
                or named
            )
        if self._workspace.files_named(self._unquoted):
            return []
        request = self._order.english or self._order.text
        if (await read(self._workspace.turn, request)).of("+all") >= 0.5:
            takes_new = status.untracked and (await odds_of(self._workspace.turn, "untracked", request))["no"] < 0.65
            return changed if takes_new else status.tracked or changed
        if status.staged:
            return None
        recent = [path for path, _ in self._order.recent if path in changed]
        return list(dict.fromkeys(recent)) or status.tracked or changed

    async def _picked(self, changed: list[str]) -> list[str]:
        if not 1 < len(changed) <= _MOST_LISTED:
            return changed
        message = f"Changed: {listed(changed)}\n{' '.join(self._order.text.split())}"
        reply = await reply_to(self._workspace.turn, "files", message, 20 * len(changed))
        return [path for path in changed if path in map(str.strip, reply.text.split(","))]

    async def _run(self, *words: str) -> None:
        literal = ["--literal-pathspecs"] if any(re.search(r"[\[*?]", word) for word in words) else []
        done(await self._executor.run("shell", command=shlex.join(["git", *literal, *words])))

    async def stash(self) -> None:
        status = await self.status()
        if not (changed := [*status.tracked, *status.untracked]):
            raise StepFailed("There is no change to stash.")
        paths = await self._meant(status) if self._named(changed) else None
        new = ["--include-untracked"] if set(paths or changed) & set(status.untracked) else []
        names = [quote for quote in quotes_in(self._order.text) if not self._workspace.resolve(quote)]
        named = ["-m", names[0]] if len(names) == 1 and f"`{names[0]}`" not in self._order.text else []
        await self._run("stash", "push", *new, *named, *(["--", *paths] if paths else []))

    async def restore(self) -> None:
        """The deleted files that the request names, or the only one."""
        workspace, status = self._workspace, await self.status()
        if not (gone := [path for path in status.tracked if not workspace.exists(path)]):
            raise StepFailed("No tracked file is missing. For one that a commit deleted, revert that commit.")
        words = [word.rstrip("/") for word in path_words(self._order.text)]
        named = [path for path in gone if any(f"/{word}/" in f"/{path}/" for word in words)]
        named = named or [path for path in gone if topic(Path(path).stem) & topic(self._order.text)]
        if not named and (len(gone) > 1 or any(map(is_file_name, words))) and not was_seen(self._order, gone):
            raise Offer(f"These files are missing, and can be brought back: {listed(gone)}.")
        paths = named or gone
        await self._run(
            "restore", *(["--staged", "--worktree"] if set(paths) & set(status.staged) else []), "--", *paths
        )

    async def unstash(self) -> None:
        await self._run("stash", "pop")

    async def unstage(self) -> None:
        if not (staged := (await self.status()).staged):
            raise StepFailed("Nothing is staged.")
        named = self._named(staged)
        picked = await self._picked(staged) if len(named) > 1 else named
        await self._run("reset", "--quiet", "--", *([path for path in named if path in picked] or named or staged))

    @property
    def _unquoted(self) -> str:
        """The request without a commit's message, whose words name no file."""
        request = self._order.text.replace(self._message, " ") if self._message else self._order.text
        return re.sub(r"""(?<!\w)(["']).*\s.*\1(?!\w)""", " ", request)

    def _named(self, changed: list[str]) -> list[str]:
        """Of these, those that the request names by path, folder or bare name, in its order."""
        workspace, request = self._workspace, self._unquoted
        named = [path for path in workspace.files_named(request) if path in changed]
        named += [path for path in changed if path in request.split() and not workspace.exists(path)]
        folders = tuple(f"{folder}/" for folder in workspace.folders_named(request))
        hinted = [path for path in workspace.files_hinted(request) if path in changed]
        return named or hinted or [path for path in changed if path.startswith(folders)]

    async def _written(self, folder: str, paths: list[str] | None, *, is_own: bool) -> str:
        """A message for these files as they are, or for what is staged."""
        toolbox = self._executor.toolbox
        found = await toolbox.within(
            "git_diff", lambda ctx: changes.since(ctx, "HEAD", folder, paths) if paths else changes.staged(ctx, folder)
        )
        if not found:
            raise StepFailed("There is nothing to commit.")
        request = (self._order.english or self._order.text) if is_own else ""
        return (await message_in_a_turn(self._workspace.turn, toolbox, found, folder, request)).message

    async def discard(self) -> None:
        order, status = self._order, await self.status()
        paths = self._named(status.tracked)
        if not paths and (others := self._workspace.files_named(order.text)):
            raise StepFailed(f"{listed(others)} has no uncommitted change.")
        if not status.tracked:
            raise StepFailed("No tracked file has an uncommitted change.")
        # One of several files may be named to be kept, and of a staged file only the staging may be meant.
        picked = await self._picked(status.tracked) if paths else []
        is_plain = len(paths) == 1 and paths[0] in picked and paths[0] not in status.staged
        if is_plain:
            is_plain = (await odds_of(self._workspace.turn, "discard", order.text))["all"] >= _DISCARDS
        paths = [path for path in paths if path in picked] or picked or paths
        paths = paths or [path for path, _ in order.recent if path in status.tracked] or status.tracked
        if not (is_plain or was_seen(order, paths)):
            raise Offer(f"That would throw away all uncommitted changes to {listed(paths)}.")
        await self._run("restore", "--staged", "--worktree", "--", *paths)
