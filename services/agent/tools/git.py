"""Git. It runs in the sandbox even to read, since a repository's own settings can name programs to run."""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from hearth.configs.errors import Code, HearthError, UsageError
from hearth.services.agent.context.tool import Count, Text, tool
from hearth.services.agent.safety.permissions.prefixes import prefix_of
from hearth.services.agent.safety.rules import Subject
from hearth.services.agent.safety.sandbox.process import GAP
from hearth.services.agent.safety.sandbox.runner import Command
from hearth.services.agent.tools.running import Manner, execute, folder_in_workspace, runner_for
from hearth.services.agent.tools.tool_context import ToolContext

_SETTINGS = ("core.quotepath=off", "color.ui=never", "core.fsmonitor=false", "log.showSignature=false")
_OPTIONS = ("--no-optional-locks", *(word for setting in _SETTINGS for word in ("-c", setting)))
_FORM = ("--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short", "--src-prefix=a/", "--dst-prefix=b/")
_RAW = re.compile(r":(\d+) (\d+) (\w+) (\w+) (?:([ADMTUX])\d*\0|[RC]\d+\0([^\0]+)\0)([^\0]+)\0")


class RawChange(NamedTuple):
    """A row of `git diff --raw`. A blob's id is empty where there is no file, or it is in the working tree."""

    path: str
    source: str  # the path before
    status: str
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str


class Commit(NamedTuple):
    author: str
    subject: str
    body: str


def _git(
    ctx: ToolContext,
    folder: str,
    words: Sequence[str],
    *,
    changes: bool = False,
    message: str = "",
    left_out: Sequence[str] = (),
) -> str:
    if any("\0" in word or len(word) > 4096 for word in words):
        raise UsageError("A name or path is too long, or holds a NUL. Check it.")
    place, runner = folder_in_workspace(ctx, folder), runner_for(ctx)
    seconds = ctx.settings.tools.timeout_seconds
    excluded = [f":(exclude,literal){name}" for name in left_out]
    command = Command(["git", *_OPTIONS, *words, *excluded], place, seconds, message.encode(), read_only=not changes)
    line = shlex.join(["git", *words])
    prefix = prefix_of(["git", *words], place, network=False)
    manner = Manner(free=not changes, prefixes=[prefix] if prefix else [])
    return execute(ctx, runner, command, f"{line}\n{message}".strip(), [Subject("command", line)], line, manner)


def _name(word: str) -> list[str]:
    if word.startswith("-"):
        raise UsageError(f"'{word}' would be taken as an option. Name a branch, a tag or a commit.")
    return [word] if word else []


def _literal(path: str) -> str:
    """Git would read the brackets of app/[id]/page.tsx as a pattern."""
    return f":(literal){path}" if "[" in path else path


def changed_files(ctx: ToolContext, folder: str) -> list[tuple[str, str]]:
    """The two letters of `git status --short`, and the path, for each file."""
    rows = _git(ctx, folder, ["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames"]).split("\0")
    return [(row[:2], row[3:]) for row in rows if row]


def recent_commits(ctx: ToolContext, count: int) -> list[tuple[str, str]]:
    """The hash and subject of each, the newest first, without those that a merge brought in."""
    rows = _git(ctx, ".", ["log", f"-{count}", "--first-parent", "--format=%H %s"]).splitlines()
    return [(name, subject) for name, _, subject in (row.partition(" ") for row in rows)]


def last_message(ctx: ToolContext) -> str:
    return _git(ctx, ".", ["log", "-1", "--format=%B"]).strip()


def commits_elsewhere(ctx: ToolContext, names: Sequence[str], count: int) -> list[tuple[str, str]]:
    """As `recent_commits`, those that this branch lacks: of the branches among `names`, or else of all."""
    branches = _git(ctx, ".", ["for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/remotes"]).split()
    chosen = [f"HEAD..{branch}" for branch in branches if branch in names] or ["--branches", "--remotes", "^HEAD"]
    rows = _git(ctx, ".", ["log", f"-{count}", "--no-merges", "--format=%H %s", *chosen, "--"]).splitlines()
    return [(name, subject) for name, _, subject in (row.partition(" ") for row in rows)]


def messages_in_log(ctx: ToolContext, folder: str, count: int, paths: Sequence[str] = ()) -> list[Commit]:
    """The newest first, without merges. Empty before the first commit."""
    words = ["log", f"-{count}", "--no-merges", "--ignore-missing", "-z", "--format=%an%n%s%n%<(200,trunc)%b", "HEAD"]
    rows = _git(ctx, folder, [*words, "--", *(f":(literal){path}" for path in paths)]).split("\0")
    return [Commit(*map(str.strip, row.split("\n", 2))) for row in rows if row.count("\n") > 1]


def raw_changes(ctx: ToolContext, folder: str, ref: str, staged: bool, paths: Sequence[str] = ()) -> list[RawChange]:
    which = [*(["--cached"] if staged else []), *_name(ref), "--", *(f":(literal){path}" for path in paths)]
    listed = _git(ctx, folder, ["diff", "--raw", "-z", "--no-abbrev", "--find-renames", "--relative", *which])
    if GAP.search(listed):
        raise HearthError("Too many files differ to read. Name a nearer commit.", Code.TOO_LARGE)
    found = []
    for old_mode, new_mode, *blobs, status, source, path in _RAW.findall(listed):
        old_blob, new_blob = (blob if blob.strip("0") else "" for blob in blobs)
        found.append(RawChange(path, source or path, status[:1] or "R", old_mode, new_mode, old_blob, new_blob))
    return found


def files_with_words(ctx: ToolContext, words: Sequence[str]) -> list[str]:
    """The files, tracked or new, that have one of these whole words."""
    patterns = [part for word in words for part in ("-e", word)]
    try:
        return _git(ctx, ".", ["grep", "-lzwFI", "--untracked", *patterns]).split("\0")[:-1]
    except HearthError:
        if ctx.exit_status != 1:  # which says that there is none
            raise
        return []


def last_changes_to(ctx: ToolContext, ref: str, path: str, count: int) -> list[tuple[str, str, str]]:
    """The short hash, subject and diff of the latest commits to a file."""
    words = ["log", f"-{count}", "--no-merges", "--ignore-missing", "--format=%x00%h %s", "-p", "--unified=0", *_FORM]
    rows = _git(ctx, ".", [*words, *_name(ref), "--", f":(literal){path}"]).split("\0")[1:]
    heads = ((head.partition(" "), diff) for head, _, diff in (row.partition("\n") for row in rows))
    return [(name, subject, diff) for (name, _, subject), diff in heads]


def is_pushed(ctx: ToolContext, commit: str) -> bool:
    return bool(_git(ctx, ".", ["branch", "--remotes", "--contains", commit]).strip())


def changes_of(ctx: ToolContext, ref: str, staged: bool, path: str, folder: str, *options: str) -> str:
    if ":" in ref:
        raise UsageError("Give the file as `path`, and only a commit or a range as `ref`.")
    which = ["--relative", *(["--cached"] if staged else []), *_name(ref), "--", path or "."]
    return _git(ctx, folder, ["diff", *_FORM, *options, *which], left_out=_credentials_in(ctx, folder, which))


def _credentials_in(ctx: ToolContext, folder: str, which: Sequence[str]) -> list[str]:
    """Git is asked, since a credential file may be deleted, renamed, or only in older commits."""
    listed = _git(ctx, folder, ["diff", "--name-status", "-z", "--find-renames", *which])
    if GAP.search(listed):
        raise HearthError("Too many files differ to show. Name a path, or a nearer commit.", Code.TOO_LARGE)
    place, found = folder_in_workspace(ctx, folder), []
    for change in re.findall(r"(?:[RC]\d+\0([^\0]+)|[A-Z]\d*)\0([^\0]+)\0", listed):
        names = list(filter(None, change))
        if any(ctx.paths.is_secret(ctx.paths.name(place / name)) for name in names):
            found += names
    return found


@tool("LOOK")
def git_status(ctx: ToolContext, folder: Text = ".") -> str:
    """Show the branch, and the files that are changed, staged or new."""
    return _git(ctx, folder, ["status", "--short", "--branch"])


@tool("LOOK", if_empty="Nothing differs. Staged changes need staged: true.", if_long="Use summarize_diff, or a path.")
def git_diff(ctx: ToolContext, ref: str = "", staged: bool = False, path: str = "", folder: Text = ".") -> str:
    """Show the unstaged changes, the staged ones, or those since a commit."""
    return changes_of(ctx, ref, staged, path, folder)


@tool("LOOK", if_empty="No commit touches that.")
def git_log(ctx: ToolContext, count: Count = 10, ref: str = "", path: str = "", folder: Text = ".") -> str:
    """List the latest commits."""
    words = ["log", f"-{count}", "--date=short", "--format=%h %ad %an: %s", *_name(ref)]
    return _git(ctx, folder, [*words, "--", *([path] if path else [])])


@tool("DO")
def git_init(ctx: ToolContext, folder: Text = ".") -> str:
    """Make a folder a git repository."""
    return _git(ctx, folder, ["init"], changes=True)


@tool("DO", if_empty="There was nothing new to stage.")
def git_add(ctx: ToolContext, paths: tuple[Text, ...] = (".",), folder: Text = ".") -> str:
    """Stage files for a commit."""
    return _git(ctx, folder, ["add", "--verbose", "--", *map(_literal, paths)], changes=True)


@tool("DO")
def git_commit(
    ctx: ToolContext, message: Text, all: bool = False, paths: tuple[Text, ...] = (), folder: Text = "."
) -> str:
    """Commit what is staged, or with `all` every change to a tracked file, or with `paths` those files alone."""
    if all and paths:
        raise UsageError("Give `all` or `paths`, not both.")
    which = ["--all"] if all else []
    only = ["--only", "--", *map(_literal, paths)] if paths else []
    return _git(ctx, folder, ["commit", *which, "--file=-", *only], changes=True, message=message)


@tool("DO", if_empty="There is no branch before the first commit.")
def git_branch(ctx: ToolContext, name: str = "", create: bool = False, folder: Text = ".") -> str:
    """List the branches, switch to one, or create one and switch to it."""
    if not name:
        return _git(ctx, folder, ["branch", "--list", "--verbose"])
    return _git(ctx, folder, ["switch", *(["--create"] if create else []), *_name(name)], changes=True)
