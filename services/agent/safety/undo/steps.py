"""The journal's steps: which of them undo and redo take next, and what they come to together.

A step is `open` while its change runs, then `done`. Undo and redo make it `partial` before they touch a file, and
`undone` or `done` when they have finished. Either of them takes up a partial step again.
"""

import os
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from hearth.services.agent.safety.undo.states import Changes, State, alike, decoded
from hearth.services.lib.storage import Database

Status = Literal["open", "done", "partial", "undone"]


class Step(NamedTuple):
    id: int
    turn: str
    status: Status
    position: int  # rises with each change, undo and redo; the steps of one undo share it
    time: str
    tool: str
    branch: str
    left_branch: str  # if the branch was switched during it

    @property
    def folder_name(self) -> str:
        return f"{self.time[:10]}-{self.turn}".lstrip("-")


class Net(NamedTuple):
    changes: Changes
    interrupted: set[str]  # changed by someone else between two steps, so that undo goes back only that far
    others: list[tuple[str, State]]  # earlier versions that are in neither side of `changes`


def newest_first(database: Database) -> list[Step]:
    return _select(database, "status != 'open'")


def still_open(database: Database) -> list[Step]:
    return _select(database, "status = 'open'")


def _select(database: Database, condition: str) -> list[Step]:
    query = f"select {', '.join(Step._fields)} from steps where {condition} order by position desc, id desc"
    return [Step(*row) for row in database.rows(query)]


def changes_of(database: Database, step: Step) -> Changes:
    rows = database.rows("select path, before, after from changes where step = ?", step.id)
    return {os.fsdecode(name): (decoded(before), decoded(after)) for name, before, after in rows}


def paths_of(database: Database, step: Step) -> set[str]:
    return set(map(os.fsdecode, database.column("select path from changes where step = ?", step.id)))


def to_redo(database: Database) -> list[Step]:
    steps = [step for step in newest_first(database) if step.status != "done"]
    return [step for step in steps if step.position == steps[0].position]


def to_undo(database: Database) -> list[Step]:
    """The latest turn. Where turns overlap, the latest on whose files no other has built."""
    steps = [step for step in newest_first(database) if step.status != "undone"]
    if not steps or steps[0].status == "partial":
        return [step for step in steps if step.position == steps[0].position]
    began = max(at for at, step in enumerate(steps) if step.turn == steps[0].turn)
    for turn in dict.fromkeys(step.turn for step in steps[: began + 1]):
        own = [step for step in steps if step.turn == turn]
        if _not_built_on(database, steps, own) == own:
            return own
    # Each has built on the other, so they are taken back in parts.
    return _not_built_on(database, steps, [step for step in steps if step.turn == steps[0].turn])


def _not_built_on(database: Database, steps: list[Step], own: list[Step]) -> list[Step]:
    free, later = [], set[str]()
    for step in steps[: steps.index(own[-1]) + 1]:
        if step not in own:
            paths = paths_of(database, step)
            later |= paths | {str(parent) for name in paths for parent in PurePosixPath(name).parents}
        elif later and later & paths_of(database, step):
            break
        else:
            free.append(step)
    return free


def net_of(database: Database, steps: Sequence[Step]) -> Net:
    net = Net({}, set(), [])
    for step in sorted(steps, reverse=True):
        for name, (before, after) in changes_of(database, step).items():
            if name not in net.changes:
                net.changes[name] = before, after
                continue
            following, last = net.changes[name]
            if name in net.interrupted or not alike(after, following):
                net.interrupted.add(name)
                passed_over = [before, after]
            else:
                net.changes[name] = before, last
                passed_over = [after]
            net.others.extend((name, state) for state in passed_over if state)
    return net


def mark(database: Database, steps: Sequence[Step], status: Status) -> None:
    position = database.value("select max(position) + 1 from steps")
    rows = [(status, position, step.id) for step in steps]
    database.many("update steps set status = ?, position = ? where id = ?", rows)
