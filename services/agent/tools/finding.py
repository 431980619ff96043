"""Tools that look through folders. They pass over what git or .hearthignore leaves out, and follow no link."""

import fnmatch
import itertools
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import regex
from msgspec import Meta

from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.textfile import decode_text
from hearth.services.agent.context.tool import Count, Text, tool
from hearth.services.agent.safety.paths import blocked
from hearth.services.agent.safety.permissions.shell_words import expand_braces
from hearth.services.agent.safety.rules import path_matches
from hearth.services.agent.safety.survey import Entry, entry_at
from hearth.services.agent.tools.document import MAX_FILE_BYTES
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.files.git import Git
from hearth.services.lib.files.walker import Walker
from hearth.services.lib.masking.placeholders import mask
from hearth.services.lib.redact import MARK

MAX_RESULTS = 500
_SECONDS = 30
_LONGEST_LINE = 300


def walk(ctx: ToolContext, top: Path, depth: int = 100) -> Iterator[Entry]:
    """In the order of a listing. A file as `top` gives itself, and an ignored folder is entered only as `top`."""
    paths, deadline = ctx.paths, time.monotonic() + _SECONDS
    root = paths.workspace if paths.inside(top) else top
    start = "" if top == root else top.relative_to(root).as_posix()
    walker = Walker(str(root), Git(ctx.context), [start])

    def below(folder: str, level: int) -> Iterator[Entry]:
        try:
            names = sorted(entry.name for entry in walker.entries(folder))
        except OSError:
            return
        for name in names:
            ctx.check()
            if time.monotonic() > deadline:
                raise HearthError(f"Looking took over {_SECONDS} s. Name a smaller folder.", Code.DEADLINE)
            path = root / folder / name
            entry = entry_at(paths, paths.name(path))
            if entry is None:
                continue
            if paths.too_broad or not paths.inside(path):
                try:
                    paths.for_reading(str(path))
                except HearthError:
                    continue
            yield entry
            if entry.kind == "folder" and level < depth:
                yield from below(f"{folder}{name}/", level + 1)

    is_folder = top.is_dir()
    place = f"{start}/" if start and is_folder else start
    if walker.is_hidden(place):
        raise blocked(f"{start} is left out by a .hearthignore file. Take it out of that file to look there.")
    if is_folder:
        walker.admit(place)
        yield from below(place, 1)
    elif entry := entry_at(paths, paths.name(top)):
        yield entry


def _listed(ctx: ToolContext, lines: Iterable[str]) -> str:
    found = list(itertools.islice(lines, MAX_RESULTS + 1))
    if len(found) > MAX_RESULTS:
        ctx.more = f"Only the first {MAX_RESULTS} are shown. Narrow the path or the pattern."
    return "\n".join(found[:MAX_RESULTS])


def _slash(entry: Entry) -> str:
    return "/" if entry.kind in ("folder", "sealed") else ""


@tool("LOOK", core=True, if_empty="The folder is empty.")
def tree(ctx: ToolContext, path: Text = ".", depth: Count = 2) -> str:
    """List a folder's files and folders."""
    top = ctx.readable(path)

    def line(entry: Entry) -> str:
        parts = (ctx.paths.workspace / entry.name).relative_to(top).parts or (top.name,)
        return "  " * (len(parts) - 1) + parts[-1] + _slash(entry)

    return _listed(ctx, map(line, walk(ctx, top, depth)))


@tool("LOOK")
def find_files(ctx: ToolContext, name: Text, path: Text = ".") -> str:
    """Find files and folders by a part of their name, in any case. Gives each file's size."""
    pattern = name.lower() if "*" in name or "?" in name else f"*{name.lower().replace('[', '[[]')}*"
    found = (
        f"{entry.name}{_slash(entry)}" + (f"\t{entry.status.st_size} bytes" if entry.kind == "file" else "")
        for entry in walk(ctx, ctx.readable(path))
        if fnmatch.fnmatchcase((entry.name if "/" in name else os.path.basename(entry.name)).lower(), pattern)
    )
    return _listed(ctx, found)


@tool("LOOK")
def glob(ctx: ToolContext, pattern: Text, path: Text = ".") -> str:
    """List the files that match a pattern, such as src/**/*.py."""
    top = ctx.readable(path)
    return _listed(
        ctx, (entry.name for entry in walk(ctx, top) if not _slash(entry) and _fits(ctx, entry, top, pattern))
    )


def _fits(ctx: ToolContext, entry: Entry, top: Path, pattern: str) -> bool:
    name = os.path.relpath(ctx.paths.workspace / entry.name, top)
    return any(path_matches(one, name) for one in expand_braces(pattern.removeprefix("./")))


def matching_lines(
    ctx: ToolContext, top: Path, pattern: str, files: str = "", most: int = MAX_RESULTS + 1, around: int = 0
) -> Iterator[str]:
    """As `path:number: text`. The lines around a match are `path-number- text`, with `--` between groups."""
    try:
        # The library writes out counted repeats, so nested ones could fill the memory.
        repeats = 1
        for count in regex.findall(r"\{(\d+)", pattern):
            repeats *= max(1, int(count[:9]))
        if repeats > 10**5 or len(pattern) > 5000:
            raise regex.error("it is too large")
        compiled = regex.compile(pattern, regex.MULTILINE)
    except (regex.error, ValueError, RecursionError) as error:
        raise UsageError(f"The pattern is not a usable regular expression: {error}. Or pass literal: true.") from None
    has_output = False
    for entry in walk(ctx, top):
        path = ctx.paths.workspace / entry.name
        if entry.kind != "file" or entry.status.st_size > MAX_FILE_BYTES or not os.access(path, os.R_OK):
            continue
        text = decode_text(path.read_bytes()) if not files or path == top or _fits(ctx, entry, top, files) else None
        try:
            if not text or not (MARK in pattern or compiled.search(text, timeout=2, concurrent=True)):
                continue
            # Searched again once masked, or matches could spell out a secret a letter at a time.
            lines, shown, until = mask(text).removesuffix("\n").split("\n"), 0, 0
            for number, line in enumerate(lines, 1):
                ctx.check()
                if match := compiled.search(line, timeout=2, concurrent=True):
                    first = max(number - around, shown + 1)
                    if around and has_output and (not shown or first > shown + 1):
                        yield "--"
                    yield from (f"{entry.name}-{n}- {lines[n - 1][:_LONGEST_LINE]}" for n in range(first, number))
                    yield f"{entry.name}:{number}: {line[max(0, match.end() - _LONGEST_LINE) :][:_LONGEST_LINE]}"
                    shown, until, has_output = number, number + around, True
                    if (most := most - 1) == 0:
                        return
                elif number <= until:
                    yield f"{entry.name}-{number}- {line[:_LONGEST_LINE]}"
                    shown = number
        except TimeoutError:
            raise HearthError(f"The pattern is too slow on {entry.name}. Simplify it.", Code.DEADLINE) from None


@tool("LOOK", core=True)
def grep(
    ctx: ToolContext,
    pattern: Text,
    path: Text = ".",
    glob: str = "",
    ignore_case: bool = False,
    literal: bool = False,
    context: Annotated[int, Meta(ge=0, le=100)] = 0,
) -> str:
    """Find the lines that match a regular expression, with `context` lines around each."""
    expression = ("(?i)" if ignore_case else "") + (regex.escape(pattern) if literal else pattern)
    return _listed(ctx, matching_lines(ctx, ctx.readable(path), expression, glob, around=context))
