"""What a native model is told of where it works. What can change goes in a message, and never in the system prompt."""

import asyncio
import itertools
import platform

from hearth.bus.messages.retriever import DrawMap
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.context.shipped import load
from hearth.services.agent.context.turn_context import TurnContext, joined
from hearth.services.agent.context.words import path_words
from hearth.services.agent.edit.generate import PROMPTS as EDIT_PROMPTS
from hearth.services.agent.history.undone import undo_notes
from hearth.services.agent.history.window import told_in
from hearth.services.agent.safety.sandbox.runner import Command
from hearth.services.agent.safety.sandbox.summary import sandbox_summary
from hearth.services.agent.safety.undo.branches import current_branch
from hearth.services.agent.safety.undo.journal import printable
from hearth.services.agent.task.executor import ToolExecutor
from hearth.services.agent.tools.finding import walk
from hearth.services.agent.tools.running import runner_for
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.masking.placeholders import mask

_WORDS = load("task/policies/prompts.toml")["surroundings"]
_STATUS = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false", "status", "--porcelain")
_STATUS_SECONDS = 5
_MOST_STATUS_LINES = 20
_MOST_LISTED = 40
_AMPLE_CONTEXT = 8192  # tokens; a smaller one has no room for a map, or for an account of the sandbox
_MOST_MAP_TOKENS = 1000


async def place_of(executor: ToolExecutor) -> str:
    """For the system prompt."""
    turn, root = executor.turn, printable(str(executor.toolbox.session.paths.workspace))
    system = "macOS" if platform.system() == "Darwin" else platform.system()
    lines = [_WORDS["place"].format(root=root, system=system, machine=platform.machine())]
    if turn.request.folder not in ("", "."):
        lines.append(_WORDS["folder"].format(folder=turn.request.folder))
    if turn.model.context < _AMPLE_CONTEXT:
        return " ".join(lines)
    return joined(" ".join([*lines, _WORDS["manner"]]), await asyncio.to_thread(sandbox_summary, turn.call.context))


async def notes_for(executor: ToolExecutor) -> dict[str, str]:
    """By subject. The map is drawn once in a conversation, and again when compaction has taken it."""
    turn = executor.turn
    notes = {}
    if not executor.toolbox.session.is_copy:
        wants_map = "map" not in told_in(turn) and turn.model.context >= _AMPLE_CONTEXT
        notes["map"] = await _map(executor) if wants_map else ""
        notes["git"] = await executor.toolbox.within("git_status", _git_state)
    if rules := await turn.standing_rules():
        notes["rules"] = EDIT_PROMPTS["rules"].format(rules=rules).strip()
    elif "rules" in told_in(turn):
        notes["rules"] = _WORDS["no_rules"]
    named = await turn.plugins.instructions(turn.model, path_words(turn.question))
    return {key: mask(text) for key, text in (notes | undo_notes(turn)).items()} | named


async def _map(executor: ToolExecutor) -> str:
    symbols, listing = await asyncio.gather(_symbols(executor.turn), executor.toolbox.within("tree", _listing))
    return joined(listing, _WORDS["symbols"].format(text=symbols.strip()) if symbols.strip() else "")


async def _symbols(turn: TurnContext) -> str:
    try:
        return (await turn.call.bus.call(DrawMap(min(turn.model.context // 50, _MOST_MAP_TOKENS)))).text
    except HearthError as error:  # the search for the question says why there is no index
        if error.code == Code.CANCELLED:
            raise
        return ""


def _listing(ctx: ToolContext) -> str:
    if ctx.paths.too_broad:
        return ""
    entries = list(itertools.islice(walk(ctx, ctx.paths.workspace, 1), _MOST_LISTED + 1))
    names = [printable(one.name) + ("/" if one.kind in ("folder", "sealed") else "") for one in entries[:_MOST_LISTED]]
    more = ", and more" if len(entries) > _MOST_LISTED else ""
    return str(_WORDS["listing"].format(names=", ".join(names) + more)) if names else ""


def _git_state(ctx: ToolContext) -> str:
    if not (branch := current_branch(ctx.paths.workspace)):
        return ""
    state = str(_WORDS["branch"].format(branch=branch))
    try:
        runner = runner_for(ctx)
        # A repository's settings can name programs for git to run, so it is asked only in a whole sandbox.
        if runner.weakness:
            return state
        ran = runner.run(Command(_STATUS, ctx.paths.workspace, _STATUS_SECONDS, read_only=True)).ran
    except (HearthError, OSError):
        ctx.check()
        return state
    if ran.status or ran.stopped:
        return state
    lines = [line[:200] for line in printable(ran.output).splitlines()]
    if len(lines) > _MOST_STATUS_LINES:
        lines[_MOST_STATUS_LINES:] = [f"and {len(lines) - _MOST_STATUS_LINES:,} more"]
    return f"{state} " + str(_WORDS["status"].format(lines="\n".join(lines)) if lines else _WORDS["clean"])
