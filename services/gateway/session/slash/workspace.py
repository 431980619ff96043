"""Commands about the workspace: its code, its changes, and what the agent may do in it."""

import os
import re

from hearth.bus.messages.indexer import FIRST_VECTORS_SECONDS, Index
from hearth.bus.messages.retriever import MeasureEntropy, Search
from hearth.bus.messages.tools import ListTools, ListUndo, Redo, ShowPermissions, Undo
from hearth.configs.errors import HearthError, UsageError, nearest
from hearth.services.gateway.operations import index
from hearth.services.gateway.render import events, reports
from hearth.services.gateway.render.blocks import Block, Code, Diff, Gauge, Heading, Line, Note, Table, warnings
from hearth.services.gateway.session.slash.registry import command, one_of, required
from hearth.services.gateway.session.state import ChatState

_HITS = 6
_PREVIEW_LINES = 3
_MOST_LISTED = 20
_TRUNKS = {"LOOK": "These only read", "DO": "These change things, and ask first", "SPEAK": "These talk to you"}


async def _index(state: ChatState) -> list[str]:
    request = Index(first_vectors_seconds=FIRST_VECTORS_SECONDS)
    async with state.connected() as bus:
        return await index.refresh(bus, request, lambda update: state.front.progress(str(events.doing(update))))


@command("/search QUERY")
async def search(state: ChatState, argument: str) -> list[Block]:
    """Search the code, with no model."""
    query = required("/search", argument)
    notices, result = await _index(state), await state.call(Search(query, _HITS))
    blocks = warnings([*notices, *result.notices])
    for hit in result.hits:
        lines = [line[:160] for line in hit.text.split("\n") if line.strip()][:_PREVIEW_LINES]
        blocks.append(Heading(f"{hit.path}:{hit.start}-{hit.end}  {hit.symbol or hit.title}".rstrip()))
        blocks.append(Code("\n".join(f"  {line}" for line in lines), hit.path))
    return blocks if result.hits else [*blocks, Note("No results.")]


@command("/diff [PATH]", path=True)
async def diff(state: ChatState, argument: str) -> list[Block]:
    """Show what has changed since the last commit.

    Outside git, it shows what this chat's tools have changed.
    """
    argument = os.path.relpath(state.path_of(argument), state.invocation.workspace) if argument else ""
    argument = "" if argument == "." else argument
    status = await state.tool("git_status")
    if not status.ok:
        return _changes_made(state, argument)
    changed = await state.tool("git_diff", ref="HEAD", path=argument)
    if not changed.ok:  # there is no commit yet
        changed = await state.tool("git_diff", staged=True, path=argument)
    if not changed.ok:
        raise HearthError(f"{changed.error} {changed.output}".strip())
    blocks: list[Block] = [Diff(changed.output)] if changed.output.strip() else []
    if changed.result == "long":
        blocks.append(Note("The middle is left out. /diff PATH shows one file.", "warning"))
    if new := [name for name in re.findall(r"(?m)^\?\? (.*)", status.output) if name.startswith(argument)]:
        blocks.append(Line(f"New, and not yet in git: {reports.some(new)}"))
    return blocks or [Note("Nothing has changed since the last commit.")]


def _changes_made(state: ChatState, under: str) -> list[Block]:
    blocks: list[Block] = []
    for receipt in state.receipts:
        if receipt.id.partition(".")[0] in state.undone_turns:
            continue
        if changes := [change for change in receipt.changes if change.path.startswith(under)]:
            listed = reports.some([f"{change.kind} {change.path}" for change in changes])
            blocks.append(Diff(receipt.diff) if receipt.diff else Line(f"{receipt.tool} {listed}"))
    return blocks or [Note("This folder is not in git, and this chat has changed nothing in it.")]


@command("/undo [list|force]", words="list force")
async def undo(state: ChatState, argument: str) -> list[Block]:
    """Put back the files that the last turn changed.

    Repeat it to go further back. A file that you have changed since is left alone, and what is taken away is kept.
    `list` shows the turns. `force` goes ahead on another branch than the turn's.
    """
    word = one_of("/undo", argument.removeprefix("--"))
    if word == "list":
        history = await state.call(ListUndo())
        return [*warnings(history.notices), *reports.undo_history(history)]
    undone = await state.call(Undo(word == "force"))
    state.undone_turns.add(undone.turn)
    return [*warnings(undone.notices), *reports.undone(undone, "/redo")]


@command("/redo [force]", words="force")
async def redo(state: ChatState, argument: str) -> list[Block]:
    """Make the changes that were last undone again."""
    redone = await state.call(Redo(bool(one_of("/redo", argument.removeprefix("--")))))
    state.undone_turns.discard(redone.turn)
    return [*warnings(redone.notices), *reports.undone(redone)]


@command("/entropy", aliases=["/gc"])
async def entropy(state: ChatState, _argument: str) -> list[Block]:
    """Find dead code and unused dependencies."""
    notices, report = await _index(state), await state.call(MeasureEntropy())
    score = Gauge("Entropy", report.score / 100, f"{report.score} of 100, where 0 is clean")
    return [*warnings([*notices, *report.notices]), score, *reports.entropy_findings(report, _MOST_LISTED)]


@command("/tools [NAME]")
async def tools(state: ChatState, argument: str) -> list[Block]:
    """List the agent's tools, or describe one."""
    every = {tool.name: tool for tool in await state.call(ListTools())}
    if not argument:
        blocks: list[Block] = []
        for trunk, meaning in _TRUNKS.items():
            rows = [
                (tool.name + (" *" if tool.core else ""), tool.unavailable or tool.description)
                for tool in every.values()
                if tool.trunk == trunk
            ]
            blocks += [Heading(f"{trunk}: {meaning.lower()}"), Table(rows)] if rows else []
        return [*blocks, Line(""), Note("* is always offered to the model; the others load when needed.")]
    if argument not in every:
        raise UsageError(f"There is no tool '{argument[:100]}'. Did you mean '{nearest(argument[:100], every)}'?")
    tool = every[argument]
    needed = tool.schema.get("required", ())
    rows = [
        (name, f"{shape.get('type', 'any')}, {'required' if name in needed else 'optional'}")
        for name, shape in tool.schema.get("properties", {}).items()
    ]
    problem = warnings([tool.unavailable] if tool.unavailable else [])
    return [Heading(f"{tool.name} ({tool.trunk})"), Line(tool.description), Table(rows), *problem]


@command("/permissions [reset]", words="reset")
async def permissions(state: ChatState, argument: str) -> list[Block]:
    """Show the sandbox and the rules.

    `reset` forgets this workspace's "always" answers.
    """
    report = await state.call(ShowPermissions(bool(one_of("/permissions", argument.removeprefix("--")))))
    approving = [Note("--yes approves whatever would be asked.", "warning")] if state.invocation.yes else []
    return [*reports.permissions(report), *approving]
