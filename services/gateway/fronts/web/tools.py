"""The tools tab: what there is, turning one off, running one by hand, and the receipts of all calls."""

import asyncio
import os
from pathlib import Path
from typing import Annotated, Any

import msgspec
from starlette.exceptions import HTTPException

from hearth.bus.messages.agent import ToolFinished
from hearth.bus.messages.tools import Change, ListTools, RunTool, ShowPermissions
from hearth.configs.errors import UsageError
from hearth.configs.loader import load_settings
from hearth.services.gateway.fronts.web.exchange import Asked, Emit
from hearth.services.gateway.fronts.web.front import PageFront
from hearth.services.gateway.fronts.web.site import Site
from hearth.services.gateway.session.state import ChatState
from hearth.services.gateway.setup import first_run

_TAIL_BYTES = 2**21  # of the audit log


class Switch(Asked, frozen=True):
    name: str
    enabled: bool


class Run(Asked, frozen=True):
    name: str
    arguments: dict[str, Any] = msgspec.field(default_factory=dict)


class Newest(Asked, frozen=True):
    limit: Annotated[int, msgspec.Meta(ge=1, le=500)] = 50


class _AuditLine(msgspec.Struct, frozen=True):
    time: str
    event: str
    workspace: str
    call: str = ""
    tool: str | None = None
    result: str = ""
    code: str = ""
    exit_status: int | None = None
    sandbox: str | None = None
    changes: list[Change] = []
    subject: str = ""
    command: str = ""
    about: list[str] = []


async def listed(site: Site, asked: Asked) -> object:
    tools, off = await site.look(ListTools()), site.invocation.settings.tools.disabled
    return {"tools": [msgspec.to_builtins(tool) | {"enabled": tool.name not in off} for tool in tools]}


async def switch(site: Site, asked: Switch) -> object:
    """In the user's settings, so that it holds for the terminal and editors too."""
    invocation = site.invocation
    if asked.name not in [tool.name for tool in await site.call(ListTools())]:
        raise HTTPException(404, f"There is no tool '{asked.name[:100]}'.")
    off, origin = set(invocation.settings.tools.disabled), invocation.values["tools.disabled"].origin
    if off != set(load_settings(invocation.home, environ={}).settings.tools.disabled):
        raise UsageError(f"tools.disabled is set in {origin}, which outranks your settings file. Change it there.")
    first_run.save(invocation, {"tools.disabled": sorted(off - {asked.name} if asked.enabled else off | {asked.name})})
    await site.follow_settings()
    return {"name": asked.name, "enabled": asked.name not in invocation.settings.tools.disabled}


async def run(site: Site, asked: Run, emit: Emit) -> None:
    await site.follow_settings()
    front = PageFront(site, emit)
    receipt = await ChatState(site.invocation, front).call(RunTool(asked.name, asked.arguments))
    front.observe(ToolFinished("", receipt))


async def receipts(site: Site, asked: Newest) -> object:
    log = Path((await site.look(ShowPermissions())).audit_log)
    lines = [line for line in await asyncio.to_thread(_tail, log) if line.workspace == str(site.invocation.workspace)]
    subjects = {line.call: line.command or ", ".join(line.about) for line in lines if line.event == "approved"}
    fields = ("time", "tool", "result", "code", "exit_status", "sandbox", "changes")
    newest = [line for line in reversed(lines) if line.event == "receipt"][: asked.limit]
    return {
        "receipts": [
            {"id": line.call, "about": line.subject or subjects.get(line.call, "")}
            | {name: getattr(line, name) for name in fields}
            for line in newest
        ]
    }


def _tail(log: Path) -> list[_AuditLine]:
    try:
        with log.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            written = file.readlines()
    except FileNotFoundError:
        return []
    lines = []
    for line in written:
        try:
            lines.append(msgspec.json.decode(line, type=_AuditLine))
        except ValueError:
            continue  # the first may be a line's end, and a crash may have cut another
    return lines
