"""The running servers. Each is confined like a command that may only read, since many run the project's own code."""

import contextlib
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import private_folder
from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.permissions.approvals import Wish
from hearth.services.agent.safety.sandbox.layout import Access, git_folders, layout_of
from hearth.services.agent.safety.sandbox.runner import Runner
from hearth.services.agent.safety.survey import survey
from hearth.services.agent.safety.undo.store import workspace_key
from hearth.services.agent.tools.lsp.channel import Patience
from hearth.services.agent.tools.lsp.server import Server
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.disk import temporary_prefix

MOST_SERVERS = 4


@dataclass
class _Kept:
    server: Server
    terms: object  # all that its sandbox was made from
    in_use: threading.Lock = field(default_factory=threading.Lock)
    used: float = field(default_factory=time.monotonic)


_kept: dict[tuple[Path, tuple[str, ...]], _Kept] = {}
_changing = threading.Lock()


@contextlib.contextmanager
def borrowed(ctx: ToolContext, command: tuple[str, ...]) -> Iterator[tuple[Server, Patience]]:
    """The workspace's server for this command, up to date, and for this call alone."""
    ctx.paths.require_project()
    runner = Runner(ctx.context, ctx.session.home, ctx.paths, ctx.check)
    place, settings = (ctx.paths.workspace, command), ctx.settings
    terms = (runner.secrets, settings.tools, runner.backend.name, runner.environment["PATH"])
    if not _fits(_kept.get(place), terms):
        wish = Wish("Start this language server?", " ".join(command), free=True, warning=runner.weakness)
        ctx.permit(wish._replace(needs_person=runner.needs_person))
    with _changing:
        if not _fits(kept := _kept.get(place), terms):
            if kept:
                kept.server.channel.stop()
            _kept[place] = _start(ctx, runner, command, terms)
            _make_room()
        kept = _kept[place]
        kept.used = time.monotonic()
    patience = Patience(settings.lsp.timeout_seconds, ctx.check)
    while not kept.in_use.acquire(blocking=False):
        kept.server.channel.pause(patience)
    try:
        files = (entry for entry in survey(ctx.paths, ctx.check) if entry.kind == "file")
        kept.server.catch_up({name: (s.st_size, s.st_mtime_ns) for name, _, s in files}, patience)
        yield kept.server, patience
    finally:
        kept.used = time.monotonic()
        kept.in_use.release()


def _fits(kept: _Kept | None, terms: object) -> bool:
    return kept is not None and kept.terms == terms and not kept.server.channel.ended.is_set()


def _make_room() -> None:
    for place in sorted(_kept, key=lambda place: _kept[place].used)[:-MOST_SERVERS]:
        if not _kept[place].in_use.locked():
            _kept.pop(place).server.channel.stop()


def _program(ctx: ToolContext, runner: Runner, name: str) -> str:
    """Also one of the project's own packages, or one that was installed beside Hearth."""
    workspace = ctx.paths.workspace
    folders = [runner.environment["PATH"], str(workspace / "node_modules/.bin"), str(Path(sys.executable).parent)]
    found = shutil.which(ctx.paths.locate(name) if "/" in name else name, path=os.pathsep.join(folders))
    if not found:
        raise HearthError(f"The language server {name} is not on your PATH. Install it.", Code.UNAVAILABLE)
    return os.fspath(found)


def _start(ctx: ToolContext, runner: Runner, command: Sequence[str], terms: object) -> _Kept:
    paths, program = ctx.paths, _program(ctx, runner, command[0])
    cache = private_folder(real(ctx.session.home.cache) / "sandbox" / workspace_key(paths.workspace))
    temp = real(tempfile.mkdtemp(prefix=temporary_prefix("lsp")))
    environment = runner.environment | {"TMPDIR": str(temp), "PWD": str(paths.workspace), "XDG_CACHE_HOME": str(cache)}
    environment |= {"GOCACHE": str(cache / "go-build"), "CARGO_TARGET_DIR": str(cache / "cargo-target")}
    extra: dict[Path, Access] = {paths.locate(name): "read" for name in ctx.settings.tools.sandbox_readable}
    extra |= {cache: "write"}
    extra.update((place, "read") for place in (paths.workspace, *git_folders(paths.workspace)))
    if runner.backend.hides_within_workspace:
        extra |= {paths.workspace / name: "hidden" for name in runner.secrets}
    # The layout opens the installations on PATH, and the server's own need not be among them.
    with_its_own = environment | {"PATH": os.pathsep.join([environment["PATH"], os.path.dirname(program)])}
    prefix = runner.backend.prefix(layout_of(paths, with_its_own, extra, temp, network=False))
    # A server fails on a file that it cannot open, so a hidden one is covered by an empty file instead of a device.
    (empty := temp / "empty").touch()
    words = [*(str(empty) if word == os.devnull else word for word in prefix), program, *command[1:]]
    kept = _Kept(Server(Path(command[0]).name, words, paths.workspace, environment), terms)
    threading.Thread(target=_retire, args=(kept, ctx.settings.lsp.idle_seconds, temp), daemon=True).start()
    return kept


def _retire(kept: _Kept, idle_seconds: float, temp: Path) -> None:
    channel = kept.server.channel
    while not channel.ended.wait(min(idle_seconds, 10)):
        with _changing:
            if not kept.in_use.locked() and time.monotonic() - kept.used > idle_seconds:
                kept.terms = None
                channel.stop()
    shutil.rmtree(temp, ignore_errors=True)
