"""Help, and the way out."""

import contextlib
import re
from collections.abc import Iterator

from hearth.configs.errors import HearthError
from hearth.services.gateway.render.blocks import Block, Heading, Leave, Line, Markdown, Table
from hearth.services.gateway.session.slash import extensions, registry
from hearth.services.gateway.session.slash.registry import command
from hearth.services.gateway.session.state import ChatState, Option

_TYPING = (
    ("@file, @symbol", "Attach its text; Tab completes the name"),
    ("!command", "Run a shell command in the sandbox"),
)


def _names(_state: ChatState) -> Iterator[Option]:
    return (Option(found.name[1:], found.summary) for group in registry.grouped().values() for found in group)


@command("/help [COMMAND]", aliases=["/?"], complete=_names)
async def show_help(state: ChatState, argument: str) -> list[Block]:
    """List the commands, or explain one."""
    with contextlib.suppress(HearthError):  # help must work when nothing else does
        await extensions.refresh(state)
    if argument:
        name = f"/{argument.lower().lstrip('/')}"
        if name in state.custom and name not in registry.by_name():
            return [Heading(name), Line(state.custom[name])]
        if not (found := registry.by_name().get(name)):
            raise registry.unknown(name, state.custom)
        details = re.sub(r"\[([^]]+)\]\(\S+\)", r"\1", found.details)  # the links are for the manual
        return [Heading(", ".join([found.usage, *found.aliases])), Markdown(f"{found.summary}. {details}")]
    groups = {
        title: [(found.name, found.summary + _also(found)) for found in commands]
        for title, commands in registry.grouped().items()
    }
    groups |= {
        "Your own": [own for own in state.custom.items() if own[0] not in registry.by_name()],
        "Typing": [*_TYPING, *state.front.keys()],
    }
    width = max(len(name) for name, _ in groups["Typing"])
    blocks: list[Block] = []
    for title, rows in groups.items():
        blocks += [Heading(title), Table([(name.ljust(width), does) for name, does in rows])] if rows else []
    return blocks


def _also(found: registry.Command) -> str:
    return f" ({', '.join(found.aliases)})" if found.aliases else ""


@command("/exit", aliases=["/quit"])
async def leave(_state: ChatState, _argument: str) -> list[Block]:
    """Leave.

    So do Ctrl-D, `exit` and `quit`.
    """
    return [Leave()]
