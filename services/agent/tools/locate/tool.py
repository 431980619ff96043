"""`locate`, for the command line, for MCP and for a model."""

import math

from hearth.bus.messages.locate import Located, Suspect
from hearth.bus.messages.retriever import MAX_QUERY_CHARACTERS
from hearth.configs.errors import HearthError, UsageError
from hearth.services.agent.context.tool import Count, Text, tool
from hearth.services.agent.safety.survey import survey
from hearth.services.agent.tools.locate import running
from hearth.services.agent.tools.locate.evidence import Evidence, gather
from hearth.services.agent.tools.locate.ranking import Place, ranked
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.trials import scratch
from hearth.services.lib.syntax.languages import language_of
from hearth.services.lib.syntax.modules import module_name

_LIKELIEST_LINES = 3
_MOST_FAILING = 50


def find_fault(ctx: ToolContext, text: str, command: str, folder: str, k: int) -> Located:
    if not text.strip() and not command.strip():
        raise UsageError("Give a description of the fault, a test command that fails, or both.")
    if len(text) > MAX_QUERY_CHARACTERS:
        raise UsageError(f"A description may have {MAX_QUERY_CHARACTERS:,} characters at most. Shorten it.")
    ctx.paths.require_project()
    recording = None
    if command.strip():
        with scratch.scratch_folder() as place:
            suite = running.open_suite(ctx, place, command, folder)
            recording = suite.record(ctx.settings.tools.timeout_seconds, 3 * running.HANG_SECONDS, ctx.check)
        if not recording.ran.status and not recording.ran.stopped:
            ctx.notices.append(f"`{command}` passes, so it points at no fault.")
            if not text.strip():
                return Located([], [], ctx.notices)
            recording = None
        elif reason := running.cannot_run(suite, recording):
            raise HearthError(f"`{command}` shows no fault in the code, since {reason}")
        elif recording.ran.stopped:
            ctx.notices.append(
                f"`{command}` did not end, and gave no coverage. Raise tools.timeout_seconds if it is slow."
            )
    files = [entry.name for entry in survey(ctx.paths, ctx.check) if entry.kind == "file"]
    evidence = gather(ctx, text, recording, files, {})
    places = ranked(evidence)
    total = sum(math.exp(place.score - places[0].score) for place in places)
    root = ctx.paths.workspace.name
    hits = [_suspect(evidence, one, math.exp(one.score - places[0].score) / total, files, root) for one in places[:k]]
    return Located(hits, list(evidence.failing[:_MOST_FAILING]), ctx.notices)


def _suspect(evidence: Evidence, place: Place, share: float, files: list[str], root: str) -> Suspect:
    text = "".join(evidence.sources[place.path].masked[place.start : place.end]).removesuffix("\n")
    lines = [line + 1 for line in sorted(place.lines, key=lambda line: -place.lines[line])[:_LIKELIEST_LINES]]
    packages = {path.removesuffix("__init__.py").rstrip("/") for path in files if path.endswith("__init__.py")}
    module = module_name(place.path, language_of(place.path, "").name, packages, root)
    name = f"{module}.{place.part.name}" if place.part.name else ""
    return Suspect(place.path, place.start + 1, place.end, name or None, round(share, 4), text, lines, place.reasons)


def described(place: Place) -> str:
    return f"{place.path}:{place.start + 1}-{place.end} {place.part.name}".rstrip() + f": {'; '.join(place.reasons)}"


@tool("LOOK", if_empty="Nothing points at a place. Give a test that fails, or other words.")
def locate(ctx: ToolContext, text: str = "", test: str = "", folder: Text = ".", k: Count = 5) -> str:
    """Rank the places where a bug probably is, from a failing test command, a description or traceback, or both."""
    found = find_fault(ctx, text, test, folder, k)
    rows = [f"Failing: {', '.join(found.failing[:5])}"] if found.failing else []
    for hit in found.hits:
        rows.append(f"{hit.path}:{hit.start}-{hit.end} {hit.symbol or ''}: {'; '.join(hit.reasons)}")
        rows += [f"{line}\t{hit.text.split(chr(10))[line - hit.start]}" for line in sorted(hit.lines)]
    return "\n".join(rows)
