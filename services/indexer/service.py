"""The indexer's handlers, and its list of the workspaces that it watches."""

import asyncio
import contextlib
import itertools
import logging
import shutil
from collections.abc import AsyncGenerator
from datetime import date
from pathlib import Path

import msgspec

from hearth.bus.call import Call
from hearth.bus.contract import Confirm, Context
from hearth.bus.messages.indexer import Forget, Index, IndexProgress, IndexSummary, Rebuild
from hearth.bus.pacing import Pacer
from hearth.bus.worker import Worker
from hearth.configs.errors import Code, HearthError
from hearth.configs.textfile import write_atomically
from hearth.configs.workspace import is_too_broad
from hearth.services.indexer import shelving
from hearth.services.indexer.workspace import Workspace
from hearth.services.lib.codeindex.schema import index_file, index_folder
from hearth.services.lib.files.git import Git
from hearth.services.lib.files.scan import Scanner
from hearth.services.lib.files.watcher import WINDOWS_DRIVE

log = logging.getLogger(__name__)
# The least recently used one makes way. Its index stays, and catches up when it is next used.
MAX_WATCHED = 16


class Indexer:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._watched: dict[str, Workspace] = {}
        self._list_file = worker.home.indexes / "watched.json"
        self._pacer = Pacer()
        self._closing: set[asyncio.Task[None]] = set()
        self._tidied: object = None

    async def background(self) -> None:
        """Go on with the workspaces of the last run, and hold work back while the supervisor says to."""
        try:
            with contextlib.suppress(OSError, msgspec.DecodeError):
                for context in msgspec.json.decode(self._list_file.read_bytes(), type=list[Context]):
                    if Path(context.workspace).is_dir() and context.workspace not in self._watched:
                        self._watched[context.workspace] = self._new_workspace(context)
            self._worker.stay_resident(bool(self._watched))
            await self._pacer.follow(self._worker.client())
            await asyncio.Future()
        finally:
            await asyncio.gather(*(workspace.close() for workspace in self._watched.values()))

    async def index(self, request: Index, call: Call) -> AsyncGenerator[IndexProgress | IndexSummary]:
        context = call.context
        is_new = not index_file(index_folder(self._worker.home, context.workspace)).exists()
        if is_new and context.workspace not in self._watched:
            await self._admit(request, call)
        workspace = self._open(context)
        if request.explicit:
            workspace.look_at("")
        changed, embedded = workspace.changed, workspace.embedded

        updates: asyncio.Queue[IndexProgress | None] = asyncio.Queue()
        waiting = asyncio.create_task(self._wait(workspace, request, is_new))
        waiting.add_done_callback(lambda _: updates.put_nowait(None))
        workspace.listeners.add(updates.put_nowait)
        try:
            async with call.queued():
                while update := await updates.get():
                    yield update
                await waiting
                counts = await workspace.counts()
        finally:
            waiting.cancel()
            workspace.listeners.discard(updates.put_nowait)
        if is_new or request.explicit or self._tidied != date.today():
            self._tidy(context)
        yield IndexSummary(
            context.workspace,
            *counts,
            changed=workspace.changed - changed,
            embedded=workspace.embedded - embedded,
            vectors_complete=workspace.vectors.is_done and not workspace.vectors.error,
            watching="events" if workspace.polling_because is None else "polling",
            notices=_notices(workspace) if request.explicit else [],
        )

    async def rebuild(self, _request: Rebuild, call: Call) -> None:
        workspace = self._open(call.context)
        workspace.rebuild()
        async with call.queued():
            await self._wait(workspace, Index(), is_new=False)

    async def forget(self, _request: Forget, call: Call) -> bool:
        if workspace := self._watched.pop(call.context.workspace, None):
            self._save_list()
            await workspace.close()
        folder = index_folder(self._worker.home, call.context.workspace)
        existed = folder.exists()
        shutil.rmtree(folder, ignore_errors=True)
        return existed

    async def _wait(self, workspace: Workspace, request: Index, is_new: bool) -> None:
        await workspace.notice_changes()
        with workspace.awaited():
            if not await workspace.words.caught_up(partly=request.wait == "text"):
                return  # the project is large, so its vectors are a long way off too
            if workspace.words.error:
                raise workspace.words.error
            if request.wait == "all":
                await workspace.vectors.caught_up()
                if workspace.vectors.error and workspace.vectors.error.code == Code.DAMAGED:  # it is being rebuilt
                    await workspace.words.caught_up()
                    await workspace.vectors.caught_up()
            elif is_new:
                workspace.vectors.hurry()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(workspace.code_has_vectors.wait(), request.first_vectors_seconds)

    async def _admit(self, request: Index, call: Call) -> None:
        """Index a folder for the first time only if it looks like a project, or the user says so."""
        root, settings = Path(call.context.workspace), call.context.settings.index
        if is_too_broad(root, Path(call.context.user_home)):
            what = f"{root} is a home or system folder, not a project"
            if not request.explicit:
                advice = "Start Hearth in a project or give one with -C; `hearth index` would index it anyway."
                raise HearthError(f"{what}, so it is not indexed. {advice}", Code.NOT_INDEXED)
            if not await call.ask(Confirm(f"{what}. Index everything in it?")):
                raise HearthError(f"{what}, so it is not indexed. Name a project's folder.", Code.NOT_INDEXED)
        elif not request.explicit and not (root / ".git").exists():
            files = itertools.islice(
                Scanner(str(root), settings, Git(call.context)).under(""), settings.unasked_files, None
            )
            if await asyncio.to_thread(next, files, None):
                raise HearthError(
                    f"{root} is not a git repository and has over {settings.unasked_files} files, so it is not "
                    "indexed. Run `hearth index` to index it.",
                    Code.NOT_INDEXED,
                )

    def _tidy(self, context: Context) -> None:
        """Only on a request, so that nothing is written while Hearth is idle."""
        self._tidied = date.today()
        in_use = {index_folder(self._worker.home, root) for root in self._watched}
        shelving.tidy(self._worker.home, in_use, context.settings.index.total_megabytes * 2**20)

    def _open(self, context: Context) -> Workspace:
        known = self._watched.pop(context.workspace, None)
        workspace = self._watched[context.workspace] = known or self._new_workspace(context)
        before = workspace.context.settings
        workspace.adopt(context)
        if len(self._watched) > MAX_WATCHED:
            self._drop(next(iter(self._watched)))
        elif known is None or (before.index, before.embedding) != (context.settings.index, context.settings.embedding):
            self._save_list()
        return workspace

    def _new_workspace(self, context: Context) -> Workspace:
        folder = index_folder(self._worker.home, context.workspace)
        return Workspace(context, folder, self._worker.client, self._pacer, self._drop)

    def _drop(self, root: str) -> None:
        if workspace := self._watched.pop(root, None):
            task = asyncio.create_task(workspace.close())
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)
            self._save_list()

    def _save_list(self) -> None:
        self._worker.stay_resident(bool(self._watched))
        try:
            write_atomically(self._list_file, msgspec.json.encode([w.context for w in self._watched.values()]))
        except OSError as error:
            log.warning("Cannot save the list of workspaces: %s", error)


def _notices(workspace: Workspace) -> list[str]:
    notices = []
    if workspace.vectors.error:
        notices.append(f"No vectors, so search goes by words alone. {workspace.vectors.error}")
    if reason := workspace.polling_because:
        fix = "Keep the project outside /mnt." if reason == WINDOWS_DRIVE else "`hearth doctor` says what to raise."
        notices.append(f"File events are not available ({reason}), so changes are found by polling. {fix}")
    return notices
