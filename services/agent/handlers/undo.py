"""The requests behind `hearth undo` and `hearth redo`."""

from msgspec.structs import replace

from hearth.bus.call import Call
from hearth.bus.messages.tools import Redo, Undo, UndoHistory, Undone
from hearth.configs.paths import Home
from hearth.services.agent.safety.undo import erasing, turns
from hearth.services.agent.safety.undo.cleanup import take_notices
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.tools.toolbox import Toolbox


async def undo(request: Undo | Redo, call: Call, home: Home) -> Undone:
    name, replay = ("undo", turns.undo) if isinstance(request, Undo) else ("redo", turns.redo)

    def work(ctx: ToolContext) -> Undone:
        ctx.catch_up_with_jobs()
        undone = replay(ctx.journal, force=request.force)
        if undone.turn:
            ctx.session.audit.record(name, undone=undone)
        return replace(undone, notices=ctx.notices + undone.notices + take_notices(home))

    with Toolbox(call, home) as toolbox:
        return await toolbox.within(name, work)


async def list_turns(call: Call, home: Home) -> UndoHistory:
    with Toolbox(call, home) as toolbox:
        history = await toolbox.within("undo", lambda ctx: turns.history(ctx.journal))
    return replace(history, notices=take_notices(home))


async def clear(call: Call, home: Home) -> None:
    def work(ctx: ToolContext) -> None:
        with ctx.journal.locked():
            erasing.clear(ctx.store)

    with Toolbox(call, home) as toolbox:
        await toolbox.within("undo", work)
