"""A whole review: the checks that code can make, then the affected tests, then the model."""

from collections.abc import Awaitable, Callable, Sequence

from hearth.bus.call import Call
from hearth.bus.messages.indexer import Index
from hearth.bus.messages.inference import ModelInfo, Notice
from hearth.bus.messages.review import MAX_DIFF_CHARACTERS, Remark, Review, Reviewed, ReviewEvent, Reviewing, Unread
from hearth.bus.messages.tools import Receipt
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.services.agent.context.selection import policy_of
from hearth.services.agent.review import diff_review, names
from hearth.services.agent.review.callers import broken_uses
from hearth.services.agent.review.diff_review import Finding, Generating, Piece
from hearth.services.agent.review.reverts import reverts_in
from hearth.services.agent.review.small_edits import doubts_about
from hearth.services.agent.task.small_jobs.affected_tests import AffectedTests
from hearth.services.agent.tools import changes as reading
from hearth.services.agent.tools.changes import FileChange
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.tools.toolbox import Toolbox
from hearth.services.lib.diffs import files_of
from hearth.services.lib.redact import redact

_TOO_LARGE = "The diff is over 1 MB. Review fewer commits, or pipe in a part."
_ELSEWHERE = "The callers and tests were not checked, because the workspace has other versions of these files."


def changes_for(ctx: ToolContext, request: Review) -> list[FileChange]:
    if request.diff is not None:
        if len(request.diff) > MAX_DIFF_CHARACTERS:
            raise HearthError(_TOO_LARGE, Code.TOO_LARGE)
        files = files_of(request.diff)
        if request.diff.strip() and not files:
            raise UsageError("That is not a diff from git. Pipe in the output of `git diff` or `git show`.")
        return reading.of_diff(ctx, files)
    if ":" in request.ref:
        raise UsageError("Give a commit or a range. To review one file, pipe in its diff.")
    try:
        found = reading.staged(ctx) if request.staged else reading.since(ctx, request.ref)
    except HearthError as error:
        if not ctx.exit_status:
            raise
        said = ctx.output.strip().partition("\n")[0]
        advice = "Name a commit of this repository."
        raise HearthError(f"Git has no diff for '{request.ref}' ({said or error}). {advice}") from None
    return _within_the_limit(found)


def _within_the_limit(changes: Sequence[FileChange]) -> list[FileChange]:
    room, kept = MAX_DIFF_CHARACTERS, []
    for change in changes:
        size = sum(len(line.text) for hunk in change.diff.hunks for line in hunk.lines)
        if size > room:
            kept.append(FileChange(change.diff._replace(hunks=[]), unread="over the limit of 1 MB for a diff"))
        else:
            kept.append(change)
            room -= size
    return kept


def _sides_on_disk(ctx: ToolContext, changes: Sequence[FileChange]) -> tuple[bool, bool]:
    """Whether the workspace is as before the change, and whether as after it."""
    return (
        all(reading.text_if_any(ctx, change.diff.source or change.path) == change.old for change in changes),
        all(reading.text_if_any(ctx, change.path) == change.new for change in changes),
    )


class Reviewer:
    """`shell` runs a command under the user's permissions."""

    def __init__(
        self,
        call: Call,
        toolbox: Toolbox,
        shell: Callable[[str], Awaitable[Receipt]],
        tell: Callable[[ReviewEvent], None],
    ) -> None:
        self._call, self._toolbox, self._shell, self._tell = call, toolbox, shell, tell
        self._told: list[Finding] = []
        self._has_graph = False

    async def review(
        self, request: Review, changes: Sequence[FileChange], generate: Generating, model: ModelInfo | None
    ) -> Reviewed:
        unread = [Unread(change.path, change.unread) for change in changes if change.unread]
        if not (read := [change for change in changes if change.diff.hunks or change.diff.state == "renamed"]):
            return Reviewed("", 0, 0, unread)
        was, is_applied = await self._toolbox.within("read_file", lambda ctx: _sides_on_disk(ctx, read))
        faults = await self._toolbox.within("read_file", lambda _: [f for one in read for f in names.faults_in(one)])
        await self._index()
        if is_applied and self._has_graph:
            faults += await broken_uses(self._call, self._toolbox, read)
        self._report(faults)
        tests = AffectedTests(self._call, self._toolbox, self._shell, read, is_applied=is_applied)
        if request.tests and (was or is_applied):
            self._report(await tests.findings())
        doubts = await self._toolbox.within("git_log", lambda ctx: _doubts(ctx, request, read))
        doubts = [doubt for doubt in doubts if not self._has_told(doubt.path, [doubt.line])]
        if doubts and not await tests.shows_a_fix():
            self._report(doubts)
        pieces = await self._by_the_model(read, generate, model) if model else 0
        summary = tests.summary if was or is_applied else _ELSEWHERE
        if was and not is_applied:
            summary += " The callers were not checked, because the diff is not applied here."
        return Reviewed(model.name if model else "", len(read), pieces, unread, redact(summary.strip()))

    async def _index(self) -> None:
        try:
            async for _ in self._call.bus.stream(Index()):
                pass
            self._has_graph = True
        except HearthError as error:
            if error.code == Code.CANCELLED:
                raise
            self._tell(Notice(f"Reviewing without callers. {error}"))

    def _has_told(self, path: str, lines: Sequence[int]) -> bool:
        return any(one.path == path and one.line in lines for one in self._told)

    def _report(self, findings: Sequence[Finding], callers: Sequence[str] = ()) -> None:
        for finding in findings:
            if finding.check in ("edit", "revert") and self._has_told(finding.path, [finding.line]):
                continue
            self._told.append(finding)
            self._tell(Remark(finding.path, finding.line, redact(finding.text), list(callers), finding.check))

    async def _callers(self, piece: Piece) -> dict[str, str]:
        return await diff_review.callers_of(self._call, piece) if self._has_graph else {}

    async def _by_the_model(self, changes: Sequence[FileChange], generate: Generating, model: ModelInfo) -> int:
        is_small = policy_of(model, self._call.context.settings) != "native"
        pieces = diff_review.pieces_for(self._call, model, [change.diff for change in changes])
        if is_small:  # it would only say less well what a check has said
            pieces = [piece for piece in pieces if not self._has_told(piece.path, piece.changed)]
        for number, piece in enumerate(pieces, 1):
            self._tell(Reviewing(number, len(pieces), piece.path))
            callers = await self._callers(piece)
            shown = {} if is_small else callers
            found = await diff_review.findings_of(generate, model, piece, shown, only_if_sure=is_small)
            self._report(found, list(callers))
        return len(pieces)


def _doubts(ctx: ToolContext, request: Review, changes: Sequence[FileChange]) -> list[Finding]:
    has_history = (ctx.paths.workspace / ".git").exists() and not reading.is_range(request.ref)
    return [*(reverts_in(ctx, changes, request.ref) if has_history else []), *doubts_about(changes)]
