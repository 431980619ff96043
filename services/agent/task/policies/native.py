"""The tool loop of a capable model: it calls tools until it has an answer, and code checks what it did."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from hearth.bus.messages.agent import Planned
from hearth.bus.messages.inference import Generate, Message, ToolCall, assistant_message
from hearth.bus.messages.tools import Receipt
from hearth.services.agent.answer.answering import STOPPED_EARLY, Answering
from hearth.services.agent.task.roles.table import DELEGATE_TOOL, ROLES, WORDS
from hearth.services.agent.context.shipped import WORK
from hearth.services.agent.work.task import Task
from hearth.services.agent.task import report
from hearth.services.agent.task.approval import approve_plan, is_plan_mode
from hearth.services.agent.task.policies.call_repair import calls_in_text, may_be_a_call, mended
from hearth.services.agent.task.checks import Checks
from hearth.services.agent.task.executor import ToolExecutor, Stopped, summary_of

if TYPE_CHECKING:
    from hearth.services.agent.task.roles.team import Team

_WORDS = WORK["native"]
_MOST_REFUSED = 20  # calls past the budget that are each told so; any more are dropped from the reply
_MOST_REPAIRS = 3  # each is a whole round of the model's own calls


class NativeLoop:
    def __init__(
        self, executor: ToolExecutor, task: Task, checks: Checks, answering: Answering, team: "Team | None" = None
    ) -> None:
        self._executor, self._turn, self._task, self._checks, self._answering = executor, executor.turn, task, checks, answering
        self._team = team
        self._fitter = answering.fitter(executor.toolbox.specs())
        self._unapproved = is_plan_mode(executor.turn)
        self._nudged = False
        self._repairs = min(executor.settings.repairs, _MOST_REPAIRS)
        self._held = ""
        self._streaming = False

    async def run(self) -> None:
        turn, executor = self._turn, self._executor
        message = await self._answering.newest_message(self._fitter, for_work=self._task.is_work)
        if self._task.changes:
            message += "\n\n" + _WORDS["plan_first" if self._unapproved else "task"]
        messages = await self._answering.conversation(self._fitter, message)
        while True:
            executor.next_step()
            reply = await self._reply(messages)
            messages.append(reply)
            if reply.tool_calls:
                self._show(reply.content)
                messages += await self._results(reply)
            elif follow_up := await self._follow_up(reply):
                messages.append(Message("user", follow_up))
            else:
                break
        self._show(reply.content)
        turn.record(reply=reply.content)
        self._answering.settle_focus()
        if turn.meter.stop in STOPPED_EARLY:
            turn.notice(STOPPED_EARLY[turn.meter.stop])
        if reason := self._shortfall():
            raise Stopped(reason)

    @property
    def _acted(self) -> bool:
        return any(receipt.trunk == "DO" for receipt in self._executor.receipts)

    async def _reply(self, messages: list[Message]) -> Message:
        turn, settings = self._turn, self._turn.call.context.settings
        tools = self._fitter.tools = self._executor.toolbox.specs()
        tokens = settings.inference.max_output
        if self._task.changes or self._executor.entries:
            spare = turn.model.context - await self._make_room(messages)
            tokens = max(tokens, min(settings.agent.code_tokens, spare))
        request = Generate(messages, tokens, settings.inference.temperature, tools, settings.inference.thinking)
        self._held, self._streaming = "", False
        reply = assistant_message(await turn.generate(request, self._take))
        turn.meter.note_context(turn.model.context)
        if not reply.tool_calls and not self._streaming:
            text, calls = calls_in_text(
                reply.content, self._executor.trunks, files=self._task.changes and not self._acted and not self._unapproved
            )
            reply = replace(reply, content=text, tool_calls=tuple(calls))
        return replace(reply, tool_calls=reply.tool_calls[: settings.agent.calls_per_step + _MOST_REFUSED])

    def _take(self, text: str) -> None:
        """Words stream to the user unless they may be a tool call, or a claim that has yet to be checked."""
        self._held += text
        if not self._streaming and not (
            self._task.changes or self._acted or may_be_a_call(self._held, self._executor.trunks)
        ):
            self._streaming = True
            self._turn.say("\n\n" * bool(self._turn.answer))
        if self._streaming:
            self._turn.say(self._answering.citer.feed(self._held))
            self._held = ""

    def _show(self, text: str) -> None:
        if self._streaming:
            self._turn.say(self._answering.citer.finish())
        else:
            checked = self._task.changes or self._acted
            self._turn.say_apart(report.without_false_claims(text, self._executor.entries) if checked else text)

    async def _make_room(self, messages: list[Message]) -> int:
        """Near the context's limit, the oldest results give way. Returns the size of the prompt."""
        while (size := await self._fitter.measure(messages)) > self._fitter.room:
            bulky = [
                at for at, m in enumerate(messages) if m.role == "tool" and len(m.content) > len(_WORDS["dropped"])
            ]
            if not bulky:
                raise Stopped(
                    "The work no longer fits in the model's context. Ask for less, or raise inference.context."
                )
            for at in bulky[: (len(bulky) + 1) // 2]:
                messages[at] = replace(messages[at], content=_WORDS["dropped"])
        return size

    async def _results(self, reply: Message) -> list[Message]:
        schemas, most = self._executor.schemas, self._executor.settings.calls_per_step
        calls = [mended(call, schemas) for call in reply.tool_calls]
        if self._unapproved and any(self._executor.trunks.get(call.name) == "DO" for call in calls):
            await self._approve([f"{call.name} {summary_of(call.arguments)}" for call in calls])
        refusal = f"A step may have {most} calls, so this one was not run. Make it again."
        refused = [Message("tool", refusal, tool_call_id=call.id, is_error=True) for call in calls[most:]]
        return [await self._result(call) for call in calls[:most]] + refused

    async def _result(self, call: ToolCall) -> Message:
        # As characters, the context's tokens are about a third of it.
        receipt = await self._executor.run_for_model(call.name, call.arguments, call.error, self._fitter.room)
        if receipt.ok and call.name == DELEGATE_TOOL and self._team:
            done = await self._team.delegate(ROLES[call.arguments["role"]], call.arguments["task"])
            return Message(
                "tool", done.report[-self._fitter.room :] or "Done.", tool_call_id=call.id, is_error=not done.ok
            )
        if receipt.ok and receipt.trunk == "SPEAK":
            self._turn.say_apart(report.without_false_claims(receipt.output, self._executor.entries))
        return Message("tool", _told(receipt), tool_call_id=call.id, is_error=not receipt.ok)

    async def _approve(self, steps: Sequence[str]) -> None:
        with self._turn.states.during("planning"):
            self._turn.emit(Planned(list(steps)))
            await approve_plan(self._turn, steps)
        self._unapproved = False

    async def _follow_up(self, reply: Message) -> str:
        """What to tell a model that has stopped calling tools, if its work is not over."""
        if self._task.changes and self._unapproved:
            await self._approve(
                [re.sub(r"^\s*(?:\d+[.)]|[-*])\s*", "", line) for line in reply.content.split("\n") if line.strip()]
            )
            return str(_WORDS["approved"])
        if (
            self._task.changes
            and not self._executor.entries
            and not self._nudged
            and not reply.content.rstrip().endswith("?")
        ):
            self._nudged = True
            return str(_WORDS["nudge"])
        failed = await self._checks.after_changes()
        if failed and not failed.refused and self._repairs:
            self._repairs -= 1
            return str(_WORDS["failed"].format(command=self._checks.command, output=report.tail(failed.output, 60)))
        if self._team and not self._shortfall() and (findings := await self._team.review()):
            return WORDS["findings"].format(findings="\n".join(map(str, findings)))
        return ""

    def _shortfall(self) -> str:
        if self._checks.failing:
            return f"`{self._checks.command}` fails."
        acts = [entry for entry in self._executor.entries if entry.receipt.trunk == "DO"]
        changed = {change.path for change in report.net_changes(acts)}
        for entry in reversed(acts):
            # A failure that the model went on from is no shortfall, unless its file never got the change.
            path = entry.arguments.get("path")
            informs = not self._task.changes and entry.receipt.exit_status is not None  # as a failing test does
            if not (entry.receipt.ok or informs) and (
                entry is acts[-1] or entry.receipt.refused or (isinstance(path, str) and not changed)
            ):
                return f"{entry.receipt.tool} {entry.summary}: {entry.receipt.error}"
        return "The model made no change and ran nothing." if self._task.changes and not acts else ""


def _told(receipt: Receipt) -> str:
    """A result as the model reads it."""
    notes = [receipt.error, *receipt.notices, receipt.hint]
    return "\n".join(filter(None, [receipt.output, *(f"[{note}]" for note in notes if note)])) or "Done."
