"""Hooks: the user's commands, run on the events of a turn. One that runs before a tool can veto it."""

import asyncio
import fnmatch
import threading
import tomllib
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple

import msgspec

from hearth.configs import posix
from hearth.configs.errors import Code, HearthError, nearest
from hearth.configs.exposure import MEANT_AS_GUARD, tool_patterns
from hearth.services.agent.safety.discovery import BrokenError, Discovery, Item
from hearth.services.agent.safety.sandbox.process import run_process
from hearth.services.lib.redact import redact

GUARD = "before_tool"
EVENTS = ("session_start", "turn_start", GUARD, "after_tool", "state_change", "turn_end")
_MOST_SAID = 600


class _Written(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    command: Annotated[str, msgspec.Meta(min_length=1, pattern=r"^[^\x00]*$")]
    tools: str | tuple[str, ...] = "*"
    timeout: Annotated[float, msgspec.Meta(ge=0, le=3600)] = 0


class Hook(NamedTuple):
    item: Item
    event: str
    command: str = ""
    tools: tuple[str, ...] = ("*",)
    timeout: float = 0
    problem: str = ""  # a hook with a mistake stays on the list, so that a guard can fail closed

    @property
    def title(self) -> str:
        return f"the {self.event} hook `{redact(self.command).strip().splitlines()[0][:60]}` of {self.item.shown}"

    def covers(self, tool: str) -> bool:
        return any(fnmatch.fnmatchcase(tool, pattern) for pattern in self.tools)


def read_hooks(discovery: Discovery, item: Item) -> list[Hook]:
    text = GUARD  # a file that cannot be read may hold one
    try:
        text = discovery.read(item)
        table = tomllib.loads(text)
    except BrokenError as error:
        problem = str(error)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        problem = f"{item.shown} is not valid TOML: {error}. Correct that line."
    else:
        listed = {event: value if isinstance(value, list) else [value] for event, value in table.items()}
        return [_hook(item, event, entry) for event, entries in listed.items() for entry in entries]
    return [Hook(item, GUARD if MEANT_AS_GUARD.search(text) else item.name, problem=problem)]


def _hook(item: Item, event: str, entry: object) -> Hook:
    if event not in EVENTS:
        guards = MEANT_AS_GUARD.search(f"{event} {entry}") or nearest(event, EVENTS, 0.6) == GUARD
        problem = f"{item.shown} has no event '{event}'. Did you mean '{GUARD if guards else nearest(event, EVENTS)}'?"
        return Hook(item, GUARD if guards else event, problem=problem)
    try:
        written = msgspec.convert({"command": entry} if isinstance(entry, str) else entry, _Written)
    except msgspec.ValidationError as error:
        return Hook(item, event, problem=f"{item.shown}: {event}: {error}. A hook has command, tools and timeout.")
    if not written.command.strip():
        return Hook(item, event, problem=f"{item.shown}: {event} has an empty command. Write one.")
    return Hook(item, event, written.command, tool_patterns(written.tools), written.timeout)


class Hooks:
    def __init__(self, discovery: Discovery, session: str, warn: Callable[[str], None]) -> None:
        self._discovery, self._session, self._warn = discovery, session, warn
        every = [hook for item in discovery.usable("hook") for hook in read_hooks(discovery, item)]
        self._hooks = [hook for hook in every if not discovery.is_off("hook", hook.event)]
        for hook in self._hooks:
            if hook.problem:
                warn(f"{'No tool may run' if hook.event == GUARD else 'A hook is skipped'}. {hook.problem}")

    def on(self, event: str, tool: str = "") -> list[Hook]:
        return [hook for hook in self._hooks if hook.event == event and (not tool or hook.covers(tool))]

    async def veto(self, tool: str, arguments: Mapping[str, Any]) -> str:
        """Only a hook that ends in time with status 0 lets the call through."""
        for name, patterns in self._discovery.lapsed_guards("hook").items():
            if any(fnmatch.fnmatchcase(tool, pattern) for pattern in patterns):
                return f"{name} guards {tool}, and cannot run. {self._discovery.trust.reason}"
        for hook in self.on(GUARD, tool):
            try:
                status, said = await self._run(hook, {"tool": tool, "arguments": arguments})
            except BrokenError as error:
                return f"a hook that guards {tool} gave no answer. {error}"
            if status:
                return f"{hook.title} refused this. {said[-_MOST_SAID:] or f'It {posix.describe_exit(status)}.'}"
        return ""

    async def fire(self, event: str, facts: Mapping[str, Any]) -> str:
        """Returns what the hooks printed. One that fails is named and skipped."""
        printed = []
        for hook in self.on(event, facts.get("tool", "")):
            if hook.problem:
                continue
            try:
                status, said = await self._run(hook, facts)
            except BrokenError as error:
                self._warn(f"A hook is skipped. {error}")
                self._hooks.remove(hook)  # or each further event would wait for it again
                continue
            if status:
                self._warn(f"T{hook.title[1:]} {posix.describe_exit(status)}. {said[-_MOST_SAID:]}".strip())
            elif said:
                printed.append(said)
        return "\n".join(printed)

    async def _run(self, hook: Hook, facts: Mapping[str, Any]) -> tuple[int, str]:
        if hook.problem:
            raise BrokenError(hook.problem)
        discovery, given_up = self._discovery, threading.Event()
        discovery.require_unchanged(hook.item)
        told = {"event": hook.event, "workspace": str(discovery.workspace), "session": self._session, **facts}
        variables = discovery.context.environment | {
            "HEARTH_EVENT": hook.event,
            "HEARTH_TOOL": facts.get("tool", "").replace("\0", "")[:100],
            "HEARTH_WORKSPACE": str(discovery.workspace),
            "HEARTH_FOLDER": str(hook.item.path.parent),
            "PYTHONDONTWRITEBYTECODE": "1",  # or running a trusted script would change what was trusted
        }
        seconds = hook.timeout or discovery.settings.timeout_seconds

        def check() -> None:
            if given_up.is_set():
                raise HearthError("Cancelled.", Code.CANCELLED)

        try:
            words, stdin = ["/bin/sh", "-c", hook.command], msgspec.json.encode(told) + b"\n"
            ran = await asyncio.to_thread(run_process, words, discovery.workspace, variables, stdin, seconds, check)
        except (OSError, UnicodeError, RecursionError) as error:
            raise BrokenError(f"T{hook.title[1:]} could not be started: {error}.") from None
        finally:
            given_up.set()
        if ran.stopped:
            raise BrokenError(f"T{hook.title[1:]} {ran.stopped}.")
        return ran.status, redact(ran.output).strip()
