"""Running a check in a copy of the workspace, as it is or as it was before the turn."""

import json
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from hearth.configs.errors import HearthError
from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.sandbox.process import Ran
from hearth.services.agent.safety.undo.states import State
from hearth.services.agent.task.test_commands import is_by_product
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.trials import scratch
from hearth.services.agent.trials.copy import Copy
from hearth.services.lib.redact import redact

_TO_THE_END = "--continue-on-collection-errors --maxfail=0 -rfE"


def run_in_copy(
    ctx: ToolContext,
    command: str,
    seconds: float,
    *,
    without: Sequence[str] = (),
    prepare: Callable[[Path], None] | None = None,
) -> Ran:
    """Only for a check that was approved and has run in the workspace itself, since nobody is asked.

    The copy is `without` the changes of these turns, by their ids in undo's journal. `prepare` may change it first.
    The output is whole, and reads as if it came from the workspace. Raises if no true copy can be made.
    """
    session = ctx.session
    with scratch.scratch_folder() as folder:
        copy = Copy(folder, ctx.context, ctx.paths, ctx.check)
        if without:
            _put_back(ctx, copy.root, without)
        if prepare:
            prepare(copy.root)
        runner = copy.open(command, ".", session.home, session.rules, ctx.check, session.variables)
        if runner.weakness:
            raise HearthError("Without a sandbox, no command runs unasked.")
        options = f"{runner.environment.get('PYTEST_ADDOPTS', '')} {_TO_THE_END}"
        session.audit.record("approved", call=ctx.id, tool=ctx.tool, by="copy", about=[], command=redact(command))
        return copy.run(command, ".", seconds, ctx.check, {"PYTEST_ADDOPTS": options})


def states_before(ctx: ToolContext, turns: Sequence[str]) -> dict[str, State | None]:
    """Each path that these turns changed, as it was before them. What has been undone is left out."""
    rows = ctx.store.database.rows(
        """select path, before from changes join steps on steps.id = step
        where turn in (select value from json_each(?)) and status != 'undone' order by step desc""",
        json.dumps(turns),
    )
    # The earliest step comes last, and so has the last word.
    return {os.fsdecode(name): msgspec.json.decode(text, type=State) if text else None for name, text in rows}


def _put_back(ctx: ToolContext, copy: Path, turns: Sequence[str]) -> None:
    if not (states := states_before(ctx, turns)):
        raise HearthError("Undo has no record of this turn.")
    for name, state in sorted(states.items()):
        path = copy / name
        if real(path.parent) != path.parent:  # a link on the way could lead to the user's own files
            raise HearthError(f"{name} is behind a link.")
        if state and state.kind == "unsaved":
            if is_by_product(name) or ctx.paths.is_secret(name):
                continue
            raise HearthError(f"Undo has no copy of {name}.")
        if state is None and is_by_product(name) and (ctx.paths.workspace / name).is_dir():
            continue  # without packages that the turn installed, every test would seem to have failed before
        _restore(ctx, path, state, copy)


def _restore(ctx: ToolContext, path: Path, state: State | None, copy: Path) -> None:
    is_folder = path.is_dir() and not path.is_symlink()
    if is_folder and not (state and state.kind == "folder"):
        shutil.rmtree(path)
    elif not is_folder and os.path.lexists(path):
        path.unlink()
    if state is None:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if state.kind == "folder":
        path.mkdir(exist_ok=True)
    elif state.kind == "link":
        path.symlink_to(scratch.moved(os.fsdecode(bytes.fromhex(state.value)), ctx.paths.workspace, copy))
    else:
        path.write_bytes(ctx.journal.content(state))
        path.chmod(state.mode)
