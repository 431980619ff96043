"""The requests behind `hearth tool`, `hearth locate` and `hearth permissions`."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Callable

from hearth.bus.call import Call
from hearth.bus.messages.agent import Notice, TurnEvent
from hearth.bus.messages.locate import Locate, Located
from hearth.bus.messages.tools import (
    PermissionReport,
    Receipt,
    RunTool,
    ShowPermissions,
    StreamTool,
    ToolDone,
    ToolInfo,
    ToolOutput,
)
from hearth.configs.paths import Home
from hearth.services.agent.context.plugin import PluginContext
from hearth.services.agent.context.relay import relayed
from hearth.services.agent.extensions.plugin import Extensions
from hearth.services.agent.safety.audit import audit_file
from hearth.services.agent.safety.paths import blocked
from hearth.services.agent.safety.sandbox.backends import choose_backend
from hearth.services.agent.safety.undo.store import BY_HAND
from hearth.services.agent.tools import catalog
from hearth.services.agent.tools.locate.tool import find_fault
from hearth.services.agent.tools.tool_names import SKILL_TOOL
from hearth.services.agent.tools.toolbox import Toolbox


def _extensions(call: Call, home: Home, notices: list[str]) -> Extensions:
    def emit(event: TurnEvent) -> None:
        notices.extend([event.text] if isinstance(event, Notice) else [])

    return Extensions(PluginContext(call, home, secrets.token_hex(6), "", emit))


def stream_tool(request: StreamTool, call: Call, home: Home) -> AsyncGenerator[ToolOutput | ToolDone]:
    events: asyncio.Queue[ToolOutput | ToolDone | None] = asyncio.Queue()

    async def work() -> None:
        asked = RunTool(request.name, request.arguments)
        events.put_nowait(ToolDone(await run_tool(asked, call, home, request.session, events.put_nowait)))

    return relayed(events, work())


async def run_tool(
    request: RunTool, call: Call, home: Home, session: str = "", on_output: Callable[[ToolOutput], None] | None = None
) -> Receipt:
    name, arguments, notices = request.name, request.arguments, list[str]()
    extensions = _extensions(call, home, notices)
    own = name in catalog.all_tools()
    extensions.name_the_untrusted(even_if_declined=not own)
    if not own and name not in [SKILL_TOOL, *(tool.name for tool in await extensions.offered())]:
        await extensions.offered(fresh=True)  # a server may have gained it
    # No server is started, or waited for, on behalf of a call that has nothing to do with it.
    extra = await extensions.tools() if not own or name in ("tools_available", "tool_search") else ()
    with Toolbox(call, home, extra, reader=BY_HAND) as toolbox:
        toolbox.session.conversation, toolbox.session.on_output = session or BY_HAND, on_output
        veto = await extensions.before_tool(name, arguments)
        receipt = await toolbox.run(name, arguments, blocked(veto) if veto else None)
    await extensions.after_tool(arguments, receipt)
    receipt.notices.extend(notices)
    return receipt


async def locate(request: Locate, call: Call, home: Home) -> Located:
    notices: list[str] = []
    if obstacle := catalog.obstacle(catalog.all_tools()["locate"], call.context):
        raise obstacle
    if request.command and (
        veto := await _extensions(call, home, notices).before_tool("shell", {"command": request.command})
    ):
        raise blocked(veto)
    with Toolbox(call, home, reader=BY_HAND) as toolbox:
        found = await toolbox.within(
            "locate", lambda ctx: find_fault(ctx, request.text, request.command, request.folder, request.k)
        )
    found.notices.extend(notices)
    return found


async def list_tools(call: Call, home: Home) -> list[ToolInfo]:
    extensions = _extensions(call, home, [])
    await extensions.offered(fresh=True)
    with Toolbox(call, home, await extensions.tools()) as toolbox:
        offered = {spec.name for spec in toolbox.specs()}
    return [
        ToolInfo(name, tool.description, tool.trunk, tool.network, name in offered, tool.spec.schema, str(why or ""))
        for name, tool in toolbox.session.tools.items()
        for why in [catalog.obstacle(tool, call.context)]
    ]


async def show_permissions(request: ShowPermissions, call: Call, home: Home) -> PermissionReport:
    with Toolbox(call, home) as toolbox:
        if request.reset:
            toolbox.session.store.forget_grants()
        always = toolbox.session.store.grants()
    rules, backend = call.context.settings.permissions, await asyncio.to_thread(choose_backend, call.context)
    return PermissionReport(backend.name, rules.allow, rules.ask, rules.deny, always, str(audit_file(home)))
