"""Reviewing a diff a piece at a time, so that one of any length fits a small context."""

import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from typing import NamedTuple

from hearth.bus.call import Call
from hearth.bus.messages.indexer import Index
from hearth.bus.messages.inference import Generate, Message, ModelEvent, ModelInfo, Notice, Text
from hearth.bus.messages.retriever import QueryGraph
from hearth.bus.messages.review import MAX_DIFF_CHARACTERS, Remark, Review, Reviewed, ReviewEvent, Reviewing
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.paths import Home
from hearth.services.agent.context import selection
from hearth.services.agent.context.shipped import PROMPTS
from hearth.services.agent.safety.sandbox.process import GAP
from hearth.services.agent.tools.git import changes_of
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.tools.toolbox import Toolbox
from hearth.services.lib.diffs import FileDiff, files_of
from hearth.services.lib.masking.placeholders import mask

_REPLY_TOKENS = 160
_LONGEST_LINE = 300
_MOST_CALLERS = 4
_FINDING = re.compile(r"(?im)^\W*(?:line )?(\d{1,9})\W*:\s*(\S.*)")


class Finding(NamedTuple):
    path: str  # empty if it is about no one place
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text}" if self.path else self.text


class Row(NamedTuple):
    line: int  # in the new file; for a removed row, the line that follows it
    sign: str
    text: str


class Piece(NamedTuple):
    path: str
    rows: list[Row]

    @property
    def changed(self) -> list[int]:
        return sorted({row.line for row in self.rows if row.sign != " "})


def pieces_of(file: FileDiff, characters: int) -> Iterator[Piece]:
    """A piece for each hunk, and more for a long one."""
    # Masked together, since a part of a key does not look like one.
    body = "\n".join(line.text.removesuffix("\n") for hunk in file.hunks for line in hunk.lines)
    texts = iter(mask(body).split("\n"))
    for hunk in file.hunks:
        number, size, rows = max(1, hunk.new_start), 0, list[Row]()
        for line in hunk.lines:
            row = Row(number, line.sign, next(texts, "")[:_LONGEST_LINE])
            if rows and size + len(row.text) > characters:
                yield Piece(file.path, rows)
                rows, size = [], 0
            rows.append(row)
            size, number = size + len(row.text) + 8, number + (row.sign != "-")
        yield Piece(file.path, rows)


def pieces_for(call: Call, model: ModelInfo, files: Sequence[FileDiff]) -> list[Piece]:
    # An estimate: a piece that proves too long is halved.
    characters = min(call.context.settings.answer.source_tokens * 3, model.context * 4 // 3)
    return [piece for file in files for piece in pieces_of(file, characters) if piece.changed]


async def review(request: Review, call: Call, home: Home) -> AsyncGenerator[ReviewEvent]:
    with Toolbox(call, home) as toolbox:
        diff = request.diff
        if diff is None:
            diff = await toolbox.within("git_diff", lambda ctx: _diff_from_git(ctx, request.ref))
    if len(diff) > MAX_DIFF_CHARACTERS:
        raise HearthError("The diff is over 1 MB. Review fewer commits, or pipe in a part.", Code.TOO_LARGE)
    files = files_of(diff)
    if diff.strip() and not files:
        raise UsageError("That is not a diff from git. Pipe in the output of `git diff` or `git show`.")
    files = [file for file in files if file.hunks and not toolbox.session.paths.is_secret(file.path)]
    if not files:
        yield Reviewed(call.context.settings.model, 0, 0)
        return
    choice = await selection.choose(call, "")
    for news in selection.adopt(call, choice):
        yield news if isinstance(news, Notice) else Notice(f"Using {news.model}.")
    pieces = pieces_for(call, choice.model, files)

    async def generate(request: Generate) -> list[ModelEvent]:
        return [event async for event in call.bus.stream(request)]

    has_graph = True
    try:
        async for _ in call.bus.stream(Index()):
            pass
    except HearthError as error:
        has_graph = False
        yield Notice(f"Reviewing without callers. {error}")
    for number, piece in enumerate(pieces, 1):
        yield Reviewing(number, len(pieces), piece.path)
        callers = await _callers(call, piece) if has_graph else {}
        for finding in await findings_of(generate, choice.model, piece, callers):
            yield Remark(*finding, list(callers))
    yield Reviewed(choice.model.name, len(files), len(pieces))


def _diff_from_git(ctx: ToolContext, ref: str) -> str:
    try:
        diff = changes_of(ctx, ref, False, "", ".", "--unified=6")
    except HearthError as error:
        if not ctx.exit_status:
            raise
        said = ctx.output.strip().partition("\n")[0]
        raise HearthError(f"Git has no diff for '{ref}' ({said or error}). Name a commit of this repository.") from None
    if GAP.search(diff):
        raise HearthError("The diff is over 1 MB. Review fewer commits, or pipe in a part.", Code.TOO_LARGE)
    return diff


async def _callers(call: Call, piece: Piece) -> dict[str, str]:
    found: dict[str, str] = {}
    for line in dict.fromkeys([piece.changed[0], piece.changed[-1]]):
        result = await call.bus.call(QueryGraph("callers", f"{piece.path}:{line}"))
        found |= {f"{node.path}:{node.line or node.start}": node.symbol for node in result.hits if node.certain}
    return dict(list(found.items())[:_MOST_CALLERS])


async def findings_of(
    generate: Callable[[Generate], Awaitable[list[ModelEvent]]],
    model: ModelInfo,
    piece: Piece,
    callers: dict[str, str],
    request: str = "",
) -> list[Finding]:
    """With the `request` that the change was made for, a change that does not do it is at fault too."""
    prompts = PROMPTS["review"]
    shown = "\n".join(f"{row.line} {row.sign} {row.text}" for row in piece.rows)
    called = prompts["callers"].format(callers=", ".join(callers.values())) if callers else ""
    messages = [Message("system", prompts["system_with_request" if request else "system"])]

    def asked(wanted: str, diff: str) -> Message:
        return Message("user", prompts["request"].format(request=wanted) + diff if request else diff)

    for example in prompts["examples"]:
        messages += [asked(example["request"], example["diff"]), Message("assistant", example["reply"])]
    messages.append(asked(request, f"{piece.path}\n{called}{shown}"))
    numbers = " | ".join(f'"{line}"' for line in piece.changed)
    grammar = f'root ::= "OK" | finding ("\\n" finding)?\nfinding ::= ({numbers}) ": " [^\\n]+'
    try:
        events = await generate(Generate(messages, _REPLY_TOKENS, grammar=grammar if model.grammar else ""))
    except HearthError as error:
        if error.code != Code.CONTEXT_FULL or len(piece.rows) == 1:
            raise
        middle, found = len(piece.rows) // 2, list[Finding]()
        for half in (Piece(piece.path, piece.rows[:middle]), Piece(piece.path, piece.rows[middle:])):
            found += await findings_of(generate, model, half, callers, request) if half.changed else []
        return found
    said = _FINDING.findall("".join(event.text for event in events if isinstance(event, Text)))
    # A line that the piece does not show is one that the model made up.
    known = {row.line for row in piece.rows}
    return [Finding(piece.path, int(line), text.strip()) for line, text in dict(said).items() if int(line) in known]
