"""Every slash command. /help, completion and docs/slash-commands.md are all written from here.

To add one, put `@command(...)` on an async function in one of GROUPS' modules, or give a new module a row.
"""

import functools
import importlib
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple

from hearth.configs.errors import UsageError, nearest
from hearth.services.gateway.render.blocks import Block
from hearth.services.gateway.session.state import ChatState, Option

GROUPS = {
    "conversation": "Conversation",
    "models": "Model",
    "workspace": "Workspace",
    "git": "Git",
    "jobs": "Background",
    "databases": "Databases",
    "memory": "Memory",
    "voice": "Voice",
    "extensions": "Extensions",
    "insight": "Insight",
    "general": "General",
}

Run = Callable[[ChatState, str], Awaitable[Sequence[Block]]]
Complete = Callable[[ChatState], Iterable[Option]]


class Command(NamedTuple):
    name: str  # with its slash
    arguments: str  # as /help shows them; a command with none refuses any
    summary: str
    details: str
    run: Run
    aliases: Sequence[str]
    words: Sequence[str]  # what Tab offers as the argument
    complete: Complete | None  # further offers. It runs in a thread, as the user types
    takes_path: bool

    @property
    def usage(self) -> str:
        return f"{self.name} {self.arguments}".strip()


def command(
    usage: str, *, aliases: Sequence[str] = (), words: str = "", complete: Complete | None = None, path: bool = False
) -> Callable[[Run], Command]:
    """The first line of the function's docstring is the summary, and the rest is for `/help NAME` and the manual."""

    def declare(run: Run) -> Command:
        name, _, arguments = usage.partition(" ")
        summary, _, details = (run.__doc__ or "").partition("\n")
        details = " ".join(details.split())
        return Command(name, arguments, summary.rstrip("."), details, run, aliases, words.split(), complete, path)

    return declare


@functools.cache
def grouped() -> dict[str, list[Command]]:
    modules = {title: importlib.import_module(f"{__package__}.{name}") for name, title in GROUPS.items()}
    return {title: [c for c in vars(module).values() if isinstance(c, Command)] for title, module in modules.items()}


@functools.cache
def by_name() -> dict[str, Command]:
    """Aliases too."""
    return {name: found for group in grouped().values() for found in group for name in (found.name, *found.aliases)}


class Offer(NamedTuple):
    name: str
    arguments: str
    summary: str


def offered(state: ChatState) -> list[Offer]:
    """For a front's own menu: Hearth's commands, then those of the user's that the chat has learned of."""
    own = [Offer(found.name, found.arguments, found.summary) for group in grouped().values() for found in group]
    return own + [Offer(name, "", does) for name, does in state.custom.items() if name not in by_name()]


def unknown(name: str, others: Iterable[str] = ()) -> UsageError:
    names = [*by_name(), *others]
    meant = next((known for known in names if known.startswith(name)), None) or nearest(name[:100], names, 0.5)
    return UsageError(f"There is no command {name[:100]}. " + (f"Did you mean {meant}?" if meant else "See /help."))


def one_of(name: str, argument: str) -> str:
    """The argument of a command that takes only its `words`, or none."""
    found = by_name()[name]
    if argument.lower() not in ("", *found.words):
        raise UsageError(f"{name} does not take '{argument[:40]}'. Write {found.usage}.")
    return argument.lower()


def required(name: str, argument: str) -> str:
    if not argument:
        raise UsageError(f"{name} needs an argument. Write {by_name()[name].usage}.")
    return argument


def reference() -> str:
    """The text of docs/slash-commands.md."""
    lines = [
        "# Slash commands",
        "",
        "What you can type in the [chat](chat.md). `python -m hearth.services.gateway.session.slash` writes this page.",
    ]
    for title, commands in grouped().items():
        lines += ["", f"## {title}", "", "| Command | Does |", "|---|---|"]
        for found in commands:
            names = ", ".join(f"`{name}`" for name in (found.usage, *found.aliases))
            cells = (names, f"{found.summary}. {found.details}".strip())
            lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"
