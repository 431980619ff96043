"""What a model must be told of `hearth undo` and `hearth redo`, which take place between its turns."""

import contextlib
from pathlib import Path

from hearth.configs.errors import HearthError
from hearth.configs.paths import Home
from hearth.services.agent.context.exchange import digest_of
from hearth.services.agent.context.shipped import PROMPTS
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.history.replay import visible

_MOST_NAMED = 12


def undo_notes(turn: TurnContext) -> dict[str, str]:
    """A note on each turn of the conversation that has been undone or redone since the model last heard of it."""
    history = [exchange for exchange in turn.conversation.exchanges if visible(exchange, turn.model)]
    changing = {exchange.trace.undo: exchange for exchange in history if exchange.trace.undo}
    told = {key: digest for exchange in history for key, digest in exchange.trace.told.items()}
    notes = {}
    for name, is_undone in undo_statuses(turn.home, turn.call.context.workspace).items() if changing else ():
        if name not in changing:
            continue
        key, paths = f"undo {name}", changing[name].trace.changed
        named = ", ".join(paths[:_MOST_NAMED]) + (" and more" if paths[_MOST_NAMED:] else "")
        note = PROMPTS["history"]["undone" if is_undone else "redone"].format(paths=named or "the files")
        if (is_undone or key in told) and told.get(key) != digest_of(note):
            notes[key] = note
            turn.record(private=turn.exchange.private or changing[name].private)
    return notes


def undo_statuses(home: Home, workspace: str) -> dict[str, bool]:
    """Whether each turn that undo has on record is undone, at least in part."""
    from hearth.services.agent.safety.undo import steps  # only now, so that an answer needs none of undo
    from hearth.services.agent.safety.undo.store import WorkspaceStore, store_file

    store = WorkspaceStore(store_file(home, Path(workspace).resolve()))
    try:
        with contextlib.closing(store):
            every = steps.newest_first(store.database)[::-1] if store.path.exists() else []
    except HearthError:  # undo cannot have run with a damaged store, and says so itself
        return {}
    undone = {step.turn for step in every if step.status != "done"}
    return {step.turn: step.turn in undone for step in every}
