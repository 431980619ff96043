"""What a shell line needs of the user: nothing if it only reads, and else a prefix for each of its other commands."""

import functools
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from hearth.configs.textfile import decode_text
from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.permissions.prefixes import prefix_of
from hearth.services.agent.safety.permissions.readers import Reads, reads_of, unquoted
from hearth.services.agent.safety.sandbox import credentials
from hearth.services.agent.safety.sandbox.runner import Command, Runner
from hearth.services.agent.safety.survey import Entry, entry_at, survey
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.redact import redact

_MOST_SCANNED_BYTES = 2**23
_SHORTEST_HASH = 4


def only_reads(
    ctx: ToolContext, runner: Runner, command: Command, commands: Sequence[Sequence[str]], folders: Sequence[Path]
) -> bool:
    reads = reads_of(commands, ctx.paths, folders)
    if not reads or reads.is_idle or command.network or runner.weakness:
        return False
    if _is_the_projects(ctx, runner, command.words[0], folders):
        return False
    return _is_harmless(ctx, runner, command, reads, folders)


def prefixes_for(
    ctx: ToolContext, runner: Runner, command: Command, commands: Sequence[Sequence[str]], folders: Sequence[Path]
) -> list[str]:
    """Empty if any command has none. One that only reads needs none, unless it is git, which can run filters."""
    prefixes = []
    for written in commands:
        words, reads = unquoted(written), reads_of([written], ctx.paths, folders)
        if reads and words[0] != "git" and _is_harmless(ctx, runner, command, reads, folders):
            continue
        if words[0] == "cd" or not (prefix := prefix_of(words, folders[-1], network=command.network)):
            return []
        prefixes.append(f"{prefix} with the network" if command.network else prefix)
    return prefixes


def _is_harmless(ctx: ToolContext, runner: Runner, command: Command, reads: Reads, folders: Sequence[Path]) -> bool:
    if any(_is_the_projects(ctx, runner, name, folders) for name in reads.programs):
        return False
    if reads.shows_history and ctx.session.rules.hides_any:  # git would show what the rules hide
        return False
    hashes = tuple(word[:_SHORTEST_HASH].lower() for word in reads.revisions if len(word) >= _SHORTEST_HASH)
    if hashes and any(b.startswith(hashes) for b in credentials.committed(ctx.context, ctx.paths, whole_history=True)):
        return False
    room = _MOST_SCANNED_BYTES
    for entry in _below(ctx, reads.files):
        ctx.check()
        if entry.kind == "secret" and command.names_git:  # the sandbox shows git those that are committed
            return False
        if entry.kind == "file":
            status = entry.status
            room -= status.st_size
            if room < 0 or _holds_a_secret(ctx.paths.workspace / entry.name, (status.st_size, status.st_ctime_ns)):
                return False
    return True


def _is_the_projects(ctx: ToolContext, runner: Runner, name: str, folders: Sequence[Path]) -> bool:
    """Whether the workspace could have supplied this program, or chosen it, as it can through a version manager."""
    entries = runner.environment["PATH"].split(os.pathsep)
    found = (shutil.which(name, path=os.pathsep.join(str(folder / entry) for entry in entries)) for folder in folders)
    programs = [Path(path) for path in found if path]
    return any(ctx.paths.inside(one) or ctx.paths.inside(real(one)) or one.parent.name == "shims" for one in programs)


def _below(ctx: ToolContext, places: Sequence[Path]) -> Iterator[Entry]:
    for place in dict.fromkeys(places):
        name = "" if place == ctx.paths.workspace else ctx.paths.name(place)
        if place.is_dir():
            yield from survey(ctx.paths, ctx.check, name)
        elif entry := entry_at(ctx.paths, name):
            yield entry


@functools.lru_cache(8192)
def _holds_a_secret(path: Path, _stamp: object) -> bool:
    try:
        text = decode_text(path.read_bytes()) or ""
    except OSError:
        return False
    return redact(text) != text
