"""The reviewer's part: what a small model is given to read, and what a capable one's reply says."""

import re

from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import code_names
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.review import diff_review, names
from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.task.executor import Rewrites, ToolExecutor
from hearth.services.agent.tools import changes, syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.tools.saving import diff_of
from hearth.services.lib.diffs import FileDiff, Hunk, Line, files_of

_PLACED = re.compile(r"(?m)^[\s*`\d.)-]*?([^\s:*`]+):(\d{1,9})(?:-\d+)?[*`]*:?[ -]*(\S.*)")
_APPROVES = re.compile(r"(?im)\A\W*(?:ok|lgtm)\b|^\W*(?:ok|lgtm)\W*\Z|\bno (?:faults?|bugs?|issues?|problems?)\b")
_LONGEST_REQUEST = 400


def findings_in(reply: str) -> list[Finding]:
    placed = [Finding(path, int(line), text.strip()) for path, line, text in _PLACED.findall(reply)]
    if placed or not reply.strip() or _APPROVES.search(reply):
        return placed
    return [Finding("", 0, reply.strip())]


async def read_through(executor: ToolExecutor, rewrites: Rewrites, request: str) -> list[Finding]:
    """`rewrites` are what the turn has made of `request` so far. Without any, the task says what to read."""
    turn, found = executor.turn, list[Finding]()
    files = files_of("".join(diff_of(path, *texts) for path, texts in rewrites.items())) or await _subject(executor)
    pieces = diff_review.pieces_for(turn.call, turn.model, files)
    if not pieces:
        raise StepFailed("The reviewer found no change to read. Name a file or a function.")
    for path, (old, new) in rewrites.items():
        found += names.faults_in(changes.of_texts(path, old, new))
    for piece in pieces:
        executor.next_step()
        found += await diff_review.findings_of(
            turn.generate, turn.model, piece, {}, request[:_LONGEST_REQUEST] if rewrites else ""
        )
    return found


async def _subject(executor: ToolExecutor) -> list[FileDiff]:
    """A pasted diff; else the uncommitted changes to what the task names, if it has any; else that code itself."""
    turn, workspace = executor.turn, Workspace(executor)
    if pasted := files_of(turn.pasted):
        return pasted
    await workspace.list_files()
    named = [name.rpartition(".")[2] for name in code_names(turn.question) if not workspace.resolve(name)]
    paths = workspace.files_named(turn.question) or [p for name in named for p in (await workspace.definers(name))[:1]]
    diff = (await executor.run("git_diff", ref="HEAD")).output if workspace.exists(".git") else ""
    if changed := [file for file in files_of(diff) if not paths or file.path in paths]:
        return changed
    found = []
    for path in dict.fromkeys(paths or [path for path in turn.exchange.focus if path in workspace.files]):
        text = await workspace.text(path)
        lines = lines_of(text)
        spans = [(s.start, s.end) for s in syntax.symbols_of(path, text) if s.name in named]
        for start, end in spans or [(1, len(lines))]:
            added = [Line("+", line, number) for number, line in enumerate(lines[start - 1 : end], start)]
            found.append(FileDiff(path, "added", [Hunk(0, start, added)]))
    return found
