"""`hearth undo`, `hearth redo` and the list of turns."""

import contextlib
import itertools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

from hearth.bus.messages.tools import MOST_PATHS, RecordedTurn, UndoHistory, Undone
from hearth.configs.errors import HearthError
from hearth.services.agent.safety.undo import steps
from hearth.services.agent.safety.undo.aside import Aside
from hearth.services.agent.safety.undo.branches import current_branch, has_left
from hearth.services.agent.safety.undo.journal import Journal, printable
from hearth.services.agent.safety.undo.restore import Fate, Restorer
from hearth.services.agent.safety.undo.states import State
from hearth.services.agent.safety.undo.steps import Step
from hearth.services.agent.safety.undo.store import InUse

_MOST_LISTED_PATHS = 20


def undo(journal: Journal, *, force: bool = False) -> Undone:
    with journal.locked():
        journal.progress.begin("Undoing")
        return _replay(journal, steps.to_undo(journal.store.database), back=True, force=force)


def redo(journal: Journal, *, force: bool = False) -> Undone:
    with journal.locked():
        journal.progress.begin("Redoing")
        return _replay(journal, steps.to_redo(journal.store.database), back=False, force=force)


def _replay(journal: Journal, chosen: list[Step], *, back: bool, force: bool) -> Undone:
    if not chosen:
        return Undone(None, [], [], [], [])
    database, branch = journal.store.database, current_branch(journal.root)
    # Putting back the files of a branch that was left would only make them look changed on this one.
    switches = [step for step in chosen if step.left_branch and not (back and step.left_branch == branch)]
    replayed = [step for step in chosen if step not in switches]
    net = steps.net_of(database, replayed)
    moves = {name: (after, before) if back else (before, after) for name, (before, after) in net.changes.items()}
    aside = Aside(journal.store.folder / "undone" / chosen[0].folder_name, journal.contents)
    resumed = any(step.status == "partial" for step in chosen)
    with Restorer(journal, aside, moves) as restorer:
        restorer.plan(resumed=resumed)
        if replayed and not force:
            _require_its_branch(journal.root, replayed[0], restorer.is_as_left)
        with database.transaction():
            _keep_for_the_way_back(journal, restorer)
            steps.mark(database, chosen, "partial")
        restorer.run()
    fates = restorer.fates | dict.fromkeys(net.interrupted, "kept")
    if back:
        left = [(name, moves[name][1]) for name, fate in restorer.fates.items() if fate not in ("restored", "removed")]
        left += [(name, old) for step in switches for name, (old, _) in steps.changes_of(database, step).items()]
        _export(journal, aside, [*left, *net.others])
    with database.transaction():
        database.many("delete from reads where path = ?", [(os.fsencode(name),) for name in moves])
        steps.mark(database, chosen, "undone" if back else "done")
    return _report(journal, chosen[0].turn, fates, aside, [_about_switch(step) for step in switches], back=back)


def _report(
    journal: Journal, turn: str, fates: Mapping[str, str], aside: Aside, notices: list[str], *, back: bool
) -> Undone:
    names = {fate: sorted(printable(name) for name in fates if fates[name] == fate) for fate in get_args(Fate)}
    if back and any(step.turn == turn and step.status == "done" for step in steps.newest_first(journal.store.database)):
        notices.append("Another turn changed the same files in between, so this is only the later part of the turn.")
    if any(len(some) > MOST_PATHS for some in names.values()):
        notices.append(f"Of {len(fates):,} paths, {MOST_PATHS:,} of each kind are named.")
    place = printable(str(aside.folder)) if aside.folder.exists() else ""
    lists = {fate: some[:MOST_PATHS] for fate, some in names.items()}
    return Undone(turn, **lists, set_aside=place, notices=notices)


def _require_its_branch(workspace: Path, step: Step, is_as_left: bool) -> None:
    """A branch that was only made from it, with the same files, will do too."""
    its, current = step.left_branch or step.branch, current_branch(workspace)
    if its and current not in (its, "") and (has_left(workspace, its) or not is_as_left):
        raise HearthError(
            f"That turn was made on {its}, and you are on {current}, so nothing was changed. "
            f"Run `git switch {its}` first, or add --force to take the files that match here."
        )


def _keep_for_the_way_back(journal: Journal, restorer: Restorer) -> None:
    """The user may delete what is set aside, so the journal needs its own copy to go the other way."""
    contents = journal.contents
    for name, (source, _) in restorer.due.items():
        journal.progress.advance()
        if source and source.kind == "file" and not contents.has(source.value):
            with contextlib.suppress(OSError):
                if contents.has_room(size := (journal.root / name).lstat().st_size):
                    contents.add(journal.root / name, size)
    contents.sync()


def _export(journal: Journal, aside: Aside, versions: list[tuple[str, State | None]]) -> None:
    for name, state in dict.fromkeys(versions):
        journal.progress.advance()
        if state:
            aside.export(name, state)


def _about_switch(step: Step) -> str:
    return (
        f"The branch was switched from {step.left_branch} to {step.branch} during {step.tool}, so what changed then is "
        f"left as it is. `git switch {step.left_branch}` goes back."
    )


def history(journal: Journal) -> UndoHistory:
    """It waits for no running command, whose step it lists as open."""
    store, database, turns = journal.store, journal.store.database, []
    with contextlib.suppress(InUse), store.unless_in_use():
        journal.settle_killed_step()
    with database.transaction():
        every = [*steps.still_open(database), *steps.newest_first(database)]
        for turn, status in dict.fromkeys((step.turn, step.status) for step in every):
            own = sorted(step for step in every if (step.turn, step.status) == (turn, status))
            paths = sorted(set(itertools.chain.from_iterable(steps.paths_of(database, step) for step in own)))
            tools = list(dict.fromkeys(step.tool for step in own if step.tool))
            named = list(map(printable, paths[:_MOST_LISTED_PATHS]))
            turns.append(RecordedTurn(turn, own[0].time, status, tools, own[-1].branch, named, len(paths)))
    folders = [store.folder / name for name in ("undone", "expired")]
    return UndoHistory(turns, [printable(str(folder)) for folder in folders if folder.exists()])
