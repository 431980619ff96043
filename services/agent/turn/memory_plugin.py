"""Long-term memory's part in a turn: it records what is said and done, and briefs the model."""

import asyncio
import re
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from hearth.bus.contract import Request
from hearth.bus.messages.agent import ToolStarted, TurnEvent
from hearth.bus.messages.inference import ModelInfo, Text
from hearth.bus.messages.memory import (
    MAX_TEXT_CHARACTERS,
    Brief,
    Detail,
    Entry,
    InferenceTombstones,
    Keep,
    Kind,
    Noted,
    Rules,
    StandingRules,
)
from hearth.bus.messages.tools import Receipt
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.context.plugin import Briefing, Outcome, PluginContext, TurnPlugin
from hearth.services.agent.context.words import topic
from hearth.services.agent.history import erasure
from hearth.services.agent.task.learned import error_in, runs_the_suite

T = TypeVar("T")
_PATIENCE_SECONDS = 20.0
_LONGEST_COMMAND = 300
_MOST_FILES = 5
_CHANGED = 0.7  # the quality of a change that was seen in a file's hash; a command that passed is 1
_NO_VERDICT = (Code.DECLINED, Code.BLOCKED, Code.CANCELLED, Code.OFFLINE)
_ASKS_TO_REMEMBER = re.compile(r"(?i)\b(?:remember|memori[sz]e|memory|note|keep in mind|forget)\b")
_RECALLED_ID = re.compile(r"(?m)^\[(.+?)\] ")


def quality_of(receipt: Receipt) -> float:
    """Only what was observed counts: a call that merely returned is no success."""
    if not receipt.ok:
        return 0.0 if receipt.code in _NO_VERDICT else -1.0
    return 1.0 if receipt.exit_status == 0 else _CHANGED if receipt.changes else 0.0


def _command_of(arguments: Mapping[str, Any], receipt: Receipt) -> str:
    """A command line that ran to its end, and that could be run again as it is."""
    command = str(arguments.get("command", "")) if receipt.tool == "shell" and receipt.exit_status is not None else ""
    is_plain = len(command) <= _LONGEST_COMMAND and "\n" not in command and arguments.keys() <= {"command", "timeout"}
    return command if is_plain else ""


def _verdict(receipt: Receipt) -> str:
    if receipt.ok:
        seen = [f"{change.kind} {change.path} {(change.after or '')[:12]}".strip() for change in receipt.changes[:5]]
        return ", ".join([*(["exit 0"] if receipt.exit_status == 0 else []), *seen]) or receipt.result
    return error_in(receipt)


def _succeeded(outcome: Outcome) -> bool:
    return outcome.finished.ok and (outcome.verified or quality_of(outcome.receipts[-1]) > 0)


class MemoryPlugin(TurnPlugin):
    """A memory that fails costs the turn one notice, and nothing else."""

    def __init__(self, plugin_context: PluginContext) -> None:
        super().__init__(plugin_context)
        self._on = plugin_context.call.context.settings.memory.enabled
        self._request = plugin_context.record or _new_id()
        self._sources = [self._request]
        self._private = False
        self._call = ""  # the one in progress, in a line
        self._commands: list[str] = []  # that succeeded
        self._reply = ""  # without the code that is quoted under it
        self._stored: asyncio.Task[Noted | None] | None = None
        self._forgotten = erasure.Meanwhile()

    async def begin(self) -> None:
        # Not awaited, so that memory starts and embeds while the index is searched and the model chosen.
        said = Entry(self._request, "said", self.plugin_context.question[:MAX_TEXT_CHARACTERS])
        self._stored = asyncio.create_task(self._ask(Keep(self.plugin_context.session, [said])))

    async def brief(self, model: ModelInfo, room: int) -> Briefing:
        await self._begun()
        found = await self._ask(Brief(self._request, room, model.cloud))
        if not found:
            return Briefing()
        for text in found.notices:
            self.plugin_context.notice(text)
        self._sources += found.sources
        self._private = found.private
        return Briefing(
            notes=found.notes,
            answers=found.answers,
            noted=found.noted,
            states=found.states,
            recalls=found.recalls,
            private=found.private,
            tools=found.tools,
            experience=found.experience,
        )

    async def rules(self, model: ModelInfo) -> Rules:
        await self._begun()
        rules = await self._ask(StandingRules(model.cloud)) or Rules()
        self._sources += rules.sources
        self._private = self._private or rules.private
        return rules

    def observe(self, event: TurnEvent) -> None:
        if isinstance(event, ToolStarted):
            self._call = f"{event.tool} {event.summary}".strip()
        elif isinstance(event, Text) and not event.evidence:
            self._reply += event.text

    async def before_tool(self, name: str, arguments: Mapping[str, Any]) -> str:
        if name == "remember" and not self._is_the_users(str(arguments.get("text", ""))):
            return "Only what the user says, or asks to have remembered, may be stored."
        await self._keep(self._entry("call", self._call or name, Detail(self._request, name)))
        return ""

    def _is_the_users(self, text: str) -> bool:
        """Or a file, a web page or an old memory could have a model plant a fact."""
        words = topic(text) - {"user"}
        return bool(_ASKS_TO_REMEMBER.search(self.plugin_context.question)) or words <= topic(
            self.plugin_context.question
        )

    async def after_tool(self, arguments: Mapping[str, Any], receipt: Receipt) -> None:
        if receipt.tool == "recall":
            self._sources += _RECALLED_ID.findall(receipt.output)
        command = _command_of(arguments, receipt)
        detail = Detail(
            *(self._request, receipt.tool, receipt.trunk, quality_of(receipt)),
            command=command,
            is_suite=bool(command) and runs_the_suite(command, receipt.output),
        )
        self._commands += [command] if command and receipt.ok else []
        await self._keep(self._entry("receipt", f"{self._call or receipt.tool}\n{_verdict(receipt)}", detail))

    async def end(self, outcome: Outcome | None) -> None:
        entries: list[Entry] = []
        if self._forgotten.apply_again(self.plugin_context.home):
            await self._ask(InferenceTombstones(), always=True)
        elif outcome:
            entries += [self._entry("reply", self._reply, Detail(self._request))] if self._reply.strip() else []
            entries += self._task(outcome) if any(receipt.trunk == "DO" for receipt in outcome.receipts) else []
        if noted := await self._keep(*entries, ends_turn=True):
            self._tell(noted)

    def _tell(self, noted: Noted) -> None:
        ended = "; ".join(fact.text for fact in noted.closed)
        if noted.facts:
            texts, ids = "; ".join(fact.text for fact in noted.facts), " ".join(fact.id for fact in noted.facts)
            replaced = f", in place of: {ended}" if ended else ""
            self.plugin_context.notice(f"Noted: {texts}{replaced}. `/forget {ids}` takes it back.")
        elif ended:
            self.plugin_context.notice(f"Noted as no longer true: {ended}. Say it again to take that back.")

    def _task(self, outcome: Outcome) -> Sequence[Entry]:
        done = _succeeded(outcome)
        if not done and (outcome.finished.ok or any(one.code in _NO_VERDICT for one in outcome.receipts)):
            return []  # nothing was seen either way
        steps = list(outcome.plan)
        text = "; ".join(steps or (receipt.tool for receipt in outcome.receipts))
        edits = [receipt for receipt in outcome.receipts if receipt.exit_status is None and receipt.changes]
        files = list(dict.fromkeys(change.path for edit in edits for change in edit.changes if change.after))
        most = 2 if outcome.verified else 1  # a command that changed files is followed by the check
        command = self._commands[0] if 0 < len(self._commands) <= most and not edits else ""
        detail = Detail(
            self._request, quality=1.0 if done else -1.0, steps=steps, files=files[:_MOST_FILES], command=command
        )
        return [self._entry("task", f"{'Done' if done else 'Not done'}: {text}", detail)]

    def _entry(self, kind: Kind, text: str, detail: Detail) -> Entry:
        return Entry(_new_id(), kind, text[:MAX_TEXT_CHARACTERS], self._sources, detail, self._private)

    async def _begun(self) -> None:
        if self._stored:
            await asyncio.wait([self._stored])

    async def _keep(self, *entries: Entry, ends_turn: bool = False) -> Noted | None:
        await self._begun()
        return await self._ask(Keep(self.plugin_context.session, list(entries), ends_turn))

    async def _ask(self, request: Request[T], *, always: bool = False) -> T | None:
        if not (self._on or always):
            return None
        try:
            return await self.plugin_context.call.bus.call(request, timeout=_PATIENCE_SECONDS)
        except HearthError as error:
            self._on = False
            self.plugin_context.notice(f"This turn goes on without memory. {error}")
            return None


def _new_id() -> str:
    return f"r{secrets.token_hex(6)}"
