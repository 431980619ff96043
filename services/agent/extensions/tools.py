"""Custom tools, MCP tools and skills, as tools like any other: permitted, recorded for undo, and given a receipt."""

import contextlib
import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from hearth.bus.messages.inference import ToolSpec
from hearth.configs.errors import HearthError, UsageError, nearest
from hearth.services.agent.context.tool import Text, Tool, foreign_tool, tool
from hearth.services.agent.extensions.documents import Document
from hearth.services.agent.extensions.host.protocol import Order
from hearth.services.agent.extensions.offers import Offered
from hearth.services.agent.safety.discovery import read_text
from hearth.services.agent.safety.paths import blocked, real
from hearth.services.agent.safety.permissions.approvals import Wish
from hearth.services.agent.safety.rules import Subject
from hearth.services.agent.tools.catalog import all_tools
from hearth.services.agent.tools.tool_context import ToolContext

MAX_DESCRIPTION = 600
_NAMES_A_PATH = re.compile(r"(?i)(?:^|_)(?:(?:file_?)?path|file(?:_?name)?|folder|dir(?:ectory)?)s?$")
_MOST_FILES_NAMED = 30


def as_tools(offered: list[Offered], warn: Callable[[str], None]) -> list[Tool]:
    for taken in (one for one in offered if one.name in all_tools()):
        warn(f"{taken.host.charge.title}: Hearth has its own {taken.name}, so this one is skipped. Rename it.")
    return [_as_tool(one) for one in offered if one.name not in all_tools()]


def _as_tool(one: Offered) -> Tool:
    offer, network = one.offer, one.offer.network or one.remote
    # That a server's tool only reads is the server's own claim.
    free = offer.trunk != "DO" and not network and not one.server

    def run(ctx: ToolContext, /, **arguments: Any) -> str:
        subjects, outside = _subjects(ctx, one, arguments)
        where = f" on the MCP server {one.server}" if one.server else ""
        reach = (" with the network" if network else "") + (" on a path outside the project" if outside else "")
        title = f"Run {offer.name}{where}{reach}?"
        shown = json.dumps(arguments, ensure_ascii=False, indent=1 if len(arguments) > 2 else None)
        scope = "" if outside and free else one.name
        ctx.permit(Wish(title, f"{one.name} {shown}", subjects, scope, free=free and not outside))
        changes = offer.trunk == "DO" and not one.remote and not ctx.paths.too_broad
        with ctx.recording() if changes else contextlib.nullcontext():
            return ctx.wait(one.host.ask(Order("tool", offer.name, arguments), str, ctx.settings.tools.timeout_seconds))

    spec = ToolSpec(one.name, " ".join(offer.description.split())[:MAX_DESCRIPTION], offer.schema, network)
    return foreign_tool(run, offer.trunk, spec)


def _subjects(ctx: ToolContext, one: Offered, arguments: Mapping[str, Any]) -> tuple[list[Subject], bool]:
    """What rules are matched against, and whether a path leads out. A model must not reach a secret through these."""
    subjects, outside = [], False
    for name, given in arguments.items():
        about = str(one.offer.schema.get("properties", {}).get(name))
        is_path = not one.remote and (_NAMES_A_PATH.search(name) or "'format': 'path'" in about)
        for text in (text for text in (given if isinstance(given, list) else [given]) if isinstance(text, str)):
            if is_path:
                path = real(ctx.paths.locate(text))
                if os.path.exists(path):
                    ctx.paths.for_reading(text)
                if one.offer.trunk == "DO" and ctx.paths.inside(path) and path != ctx.paths.workspace:
                    ctx.paths.for_writing(text)
                outside |= os.path.exists(path) and not ctx.paths.inside(path)
                subjects.append(Subject("path", ctx.paths.name(path)))
            else:
                subjects.append(Subject("command", text))
    return subjects, outside


def skill_loader(skills: Mapping[str, Document]) -> Tool:
    @tool("LOOK")
    def load_skill(ctx: ToolContext, name: Text, file: str = "") -> str:
        """Read a skill's instructions, or a file that they mention."""
        if name not in skills:
            raise UsageError(f"There is no skill '{name[:100]}'. Did you mean '{nearest(name[:100], skills)}'?")
        skill = skills[name]
        folder = real(skill.item.path.parent)
        if not file:
            names = _files_of(folder)
            place = f" (in {os.path.dirname(skill.item.shown)})" if skill.item.origin == "workspace" else ""
            return skill.body + (f"\n\nThis skill's files{place}: {', '.join(names)}" if names else "")
        path = real(folder / file.replace("\0", ""))
        own = path.is_relative_to(folder) and not ctx.paths.is_secret(path.relative_to(folder).as_posix())
        if not own or (skill.item.origin == "workspace" and (not ctx.paths.inside(path) or ctx.paths.private(path))):
            raise blocked(f"{file[:200]} is not a file of this skill that may be read.")
        if not os.path.isfile(path):
            raise HearthError(f"{name} has no file {file[:200]}. It has: {', '.join(_files_of(folder)) or 'none'}.")
        return read_text(path, file)

    return load_skill


def _files_of(folder: Path) -> list[str]:
    names: list[str] = []
    for place, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")))
        names += [Path(place, name).relative_to(folder).as_posix() for name in sorted(files) if name[0] != "."]
        if len(names) > _MOST_FILES_NAMED:
            break
    return [name for name in names if name != "SKILL.md"][:_MOST_FILES_NAMED]
