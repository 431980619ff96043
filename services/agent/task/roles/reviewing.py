"""The reviewer's part: what a small model is given to read, and what a capable one's reply says."""

import re

from hearth.services.agent.review import diff_review
from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.work.task import Task
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.tools.saving import diff_of
from hearth.services.agent.tools.summaries import FileDiff, files_of
from hearth.services.agent.edit import regions
from hearth.services.agent.work.cues import cue
from hearth.services.agent.task.executor import ToolExecutor, Rewrites, Stopped
from hearth.services.agent.work.planning.scope import Scope

_PLACED = re.compile(r"(?m)^[\s*`\d.)-]*?([^\s:*`]+):(\d{1,9})(?:-\d+)?[*`]*:?[ -]*(\S.*)")
_APPROVES = re.compile(r"(?im)\A\W*(?:ok|lgtm)\b|^\W*(?:ok|lgtm)\W*\Z|\bno (?:faults?|bugs?|issues?|problems?)\b")
_LONGEST_REQUEST = 400


def findings_in(reply: str) -> list[Finding]:
    placed = [Finding(path, int(line), text.strip()) for path, line, text in _PLACED.findall(reply)]
    return placed or [Finding("", 0, reply.strip())] * bool(reply.strip() and not _APPROVES.search(reply))


async def read_through(executor: ToolExecutor, task: Task, rewrites: Rewrites, request: str) -> list[Finding]:
    """`rewrites` are what the turn has made of `request` so far. Without any, the task says what to read."""
    turn, found = executor.turn, list[Finding]()
    files = [_as_diff(path, *texts) for path, texts in rewrites.items()] or await _subject(executor, task)
    pieces = diff_review.pieces_for(turn.call, turn.model, files)
    if not pieces:
        raise Stopped("The reviewer found no change to read. Name a file or a function.")
    for piece in pieces:
        executor.next_step()
        found += await diff_review.findings_of(
            turn.generate, turn.model, piece, {}, request[:_LONGEST_REQUEST] * bool(rewrites)
        )
    return found


async def _subject(executor: ToolExecutor, task: Task) -> list[FileDiff]:
    if pasted := list(files_of(executor.turn.pasted)):
        return pasted
    scope = Scope(executor, task)
    await scope.look()
    paths = scope.paths(task.asked)
    if missing := [path for path in paths if not scope.exists(path)]:
        raise Stopped(scope.missing(missing[0]))
    if cue("about_a_change", task.asked) or not (paths or scope.defined):
        diff = (await executor.run("git_diff", ref="HEAD")).output
        if changed := [file for file in files_of(diff) if not paths or file.path in paths]:
            return changed
    recent = [path for path in executor.turn.exchange.focus if path in scope.files]
    found = []
    for path in dict.fromkeys(paths or [places[0] for places in scope.defined.values()] or recent):
        text = await executor.peek(path) or ""
        lines = lines_of(text)
        spans = [(s.start, s.end) for s in regions.named_in(task.asked, syntax.symbols_of(path, text))]
        for start, end in spans or [(1, len(lines))]:
            found.append(
                FileDiff(path, "added", f"@@ -0 +{start} @@\n" + "".join(f"+{one}" for one in lines[start - 1 : end]))
            )
    return found


def _as_diff(path: str, old: str, new: str) -> FileDiff:
    return FileDiff(path, "changed", diff_of(path, old, new).split("\n", 2)[2])
