"""Gathering what points at a fault: the failing test, the trace, coverage, the graph, search and recent edits."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from hearth.bus.contract import Request
from hearth.bus.messages.retriever import MAX_QUERY_CHARACTERS, QueryGraph, Search
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.tools.code import refresh_index
from hearth.services.agent.tools.locate.failures import Failure, Frame, is_a_test, read_failure
from hearth.services.agent.tools.locate.recent import RecentEdit, recent_edits
from hearth.services.agent.tools.locate.sources import Sources
from hearth.services.agent.tools.reading import open_document
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.trials.coverage import Line, Spectrum
from hearth.services.agent.trials.suite import Recording

T = TypeVar("T")
_DEPTH, _HITS = 4, 20
_MOST_NAMES = 5
_AROUND = 14  # lines of a test that is in no function
_LONGEST_TEST = 60


class FailingTest(NamedTuple):
    path: str = ""
    start: int = 0
    line: int = 0  # where it fails
    code: str = ""


class Evidence(NamedTuple):
    sources: Sources
    description: str
    failure: Failure
    failing: Sequence[str]
    test: FailingTest
    spectrum: Spectrum | None
    called: Mapping[Line, int]  # by a function's first line, how many calls lead to it from the failing test
    found: Sequence[tuple[str, int, int]]  # by search, best first: a path and lines from 0
    edits: Sequence[RecentEdit]

    @property
    def names(self) -> str:
        """Of the failing tests, without their files."""
        return " ".join(re.sub(r"^\S+?(?:::|\.(?=Test))", "", name)[:200] for name in self.failing[:_MOST_NAMES])


def gather(
    ctx: ToolContext, description: str, recording: Recording | None, files: Sequence[str], texts: Mapping[str, str]
) -> Evidence:
    """`texts` stand in for the files of those names."""
    sources = Sources(lambda path: texts[path] if path in texts else _text(ctx, path))
    failure = read_failure(recording.ran.output if recording else description, files)
    if recording:
        failure = failure._replace(frames=[*failure.frames, *read_failure(description, files).frames])
    failing = recording.failing if recording else []
    test = _failing_test(sources, failure.frames, failing)
    spectrum = recording.spectrum if recording else None
    evidence = Evidence(sources, description, failure, failing, test, spectrum, {}, [], recent_edits(ctx))
    try:
        refresh_index(ctx)
    except HearthError as error:
        if error.code == Code.CANCELLED or not recording:
            raise
        ctx.notices.append(f"The graph and search were left out. {error}")
        return evidence
    start = Frame(test.path, test.line) if test.path else next(iter(failure.frames), None)
    graph = start and _ask(ctx, QueryGraph("callees", f"{start.path}:{start.line + 1}", _DEPTH))
    called = {(node.path, node.start - 1): node.depth for node in reversed(graph.hits if graph else ())}
    query = "\n".join([evidence.names, failure.message, description]) if recording else description
    result = _ask(ctx, Search(query[:MAX_QUERY_CHARACTERS], _HITS)) if re.search(r"\w", query) else None
    hits = [hit for hit in (result.hits if result else ()) if hit.role in ("code", "example")]
    return evidence._replace(called=called, found=[(hit.path, hit.start - 1, hit.end) for hit in hits])


def _text(ctx: ToolContext, path: str) -> str:
    try:
        return open_document(ctx.for_tool("read_file"), path).text
    except (HearthError, OSError):
        return ""


def _ask(ctx: ToolContext, request: Request[T]) -> T | None:
    try:
        return ctx.request(request)
    except HearthError as error:
        if error.code == Code.CANCELLED:
            raise
        return None


def _failing_test(sources: Sources, frames: Sequence[Frame], failing: Sequence[str]) -> FailingTest:
    """The outermost function of a test file in the trace, which is the test and not one of its helpers."""
    found = []
    for path, line in frames:
        source = sources[path]
        part = source.part_at(line)
        if line < len(source.lines) and source.is_test(part):
            found.append((path, line, part if part and part.symbol else None))
    for name in failing[:1] if not found else ():
        path, _, test = name.partition("[")[0].partition("::")
        parts = sources[path].parts if is_a_test(path, None) else []
        found += [(path, part.end - 1, part) for part in parts if part.name == test.replace("::", ".")]
    if not found:
        return FailingTest()
    path, line, part = next((one for one in reversed(found) if one[2]), found[0])
    start = max(part.start, line - _LONGEST_TEST) if part else max(0, line - _AROUND)
    end = min(part.end, line + _LONGEST_TEST) if part else line + 1
    return FailingTest(path, start, line, "".join(sources[path].masked[start:end]))
