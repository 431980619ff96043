"""Native: a capable model calls tools until it has an answer. It gets no help, and its words are not touched."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from hearth.bus.messages.agent import Part, Planned
from hearth.bus.messages.inference import Generate, Message, ToolCall, assistant_message
from hearth.bus.messages.tools import Receipt
from hearth.services.agent.answer.answering import STOPPED_EARLY, Answering
from hearth.services.agent.context.fences import blocks_of
from hearth.services.agent.context.index import definitions_of
from hearth.services.agent.context.questions import odds_of
from hearth.services.agent.context.shipped import load
from hearth.services.agent.context.tool import DELEGATE_TOOL
from hearth.services.agent.context.words import path_words
from hearth.services.agent.edit.generate import PROMPTS as EDIT_PROMPTS
from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.task import report
from hearth.services.agent.task.executor import Stopped, ToolExecutor, summary_of
from hearth.services.agent.task.loop import Roles
from hearth.services.agent.task.policies.approval import approve_plan, is_plan_mode
from hearth.services.agent.task.policies.call_repair import calls_in_text, files_in_text, may_be_a_call, mended
from hearth.services.agent.task.verifier import Verdict, Verifier

_WORDS = load("task/policies/prompts.toml")["native"]
_MOST_REFUSED = 20  # calls past the budget that are each told so; any more are dropped from the reply
_MOST_REPAIRS = 3  # each is a whole round of the model's own calls
_SURELY_A_CHANGE = 0.8
_MOST_NAMES = 4
_DEFINES = re.compile(r"\b(?:def|function|func|fn|class) (?:\([^()]*\) )?(\w+)")
_GIT_COMMIT = re.compile(r"\bgit\b[^\n;&|]*\scommit\b")


class Native:
    def __init__(
        self, executor: ToolExecutor, verifier: Verifier, answering: Answering, roles: Roles | None = None
    ) -> None:
        self._executor, self._turn, self._verifier = executor, executor.turn, verifier
        self._answering, self._roles = answering, roles
        self._fitter = answering.fitter(executor.toolbox.specs())
        self._unapproved = is_plan_mode(executor.turn)
        self._repairs = min(executor.settings.repairs, _MOST_REPAIRS)
        self._messages: list[Message] = []
        self._held = ""
        self._streaming = self._only_showed = False

    async def act(self) -> bool:
        if not self._messages:
            await self._begin()
        self._executor.next_step()
        self._messages += [Message("user", text) for text in self._turn.inbox.take()]
        reply = await self._reply()
        self._messages.append(reply)
        if reply.tool_calls:
            self._messages += await self._results(reply)
            return True
        self._turn.record(reply=reply.content)
        if not self._executor.entries:
            self._answering.cite(reply.content)
        self._only_showed = await self._shows_what_it_was_to_do(reply.content)
        if self._turn.meter.stop in STOPPED_EARLY:
            self._turn.notice(STOPPED_EARLY[self._turn.meter.stop])
        return False

    async def go_on(self, verdict: Verdict, findings: Sequence[Finding]) -> bool:
        if verdict.state == "failed" and verdict.receipt and self._repairs:
            self._repairs -= 1
            output = report.tail(verdict.receipt.output, 60)
            told = _WORDS["failed"].format(command=verdict.command, reason=verdict.reason, output=output)
        elif findings:
            told = _WORDS["findings"].format(findings="\n".join(map(str, findings)))
        else:
            return False
        self._messages.append(Message("user", told))
        return True

    def parts(self, verdict: Verdict, stopped: str) -> list[Part]:
        """The model lists no parts, so the request is one. An answer that took no action has none."""
        request = summary_of({"request": self._turn.question})
        if reason := stopped or (verdict.reason if verdict.state == "failed" else self._shortfall()):
            return [Part(request, "not done", reason)]
        if self._only_showed:
            return [Part(request, "not done", "The model showed code, and called no tool to put it in a file.")]
        if not report.net_changes(self._executor.entries):
            return []
        return [Part(request, "checked" if verdict.state == "passed" else "unchecked", verdict.reason)]

    async def _shows_what_it_was_to_do(self, reply: str) -> bool:
        """Models under 7B often print a change. A cloud model makes it, and each question to one is paid for."""
        turn = self._turn
        if turn.model.cloud or any(one.trunk == "DO" for one in self._executor.receipts):
            return False
        names = [name for block in blocks_of(reply) for name in _DEFINES.findall(block.code)][:_MOST_NAMES]
        if not any([await definitions_of(turn.call, name) for name in names]):
            return False
        return (await odds_of(turn, "kind", turn.question))["change"] >= _SURELY_A_CHANGE

    async def _begin(self) -> None:
        message = await self._answering.newest_message(self._fitter, for_work=True)
        # Rules that an earlier message of the prompt holds need not be read again.
        kept = self._turn.conversation.exchanges[self._turn.first_kept :][-3:]
        if (rules := await self._turn.standing_rules()) and not any(rules in exchange.prompt for exchange in kept):
            message = EDIT_PROMPTS["rules"].format(rules=rules) + message
        if self._unapproved:
            message += f"\n\n{_WORDS['plan_first']}"
        self._messages = await self._answering.conversation(self._fitter, message)

    async def _reply(self) -> Message:
        turn, settings = self._turn, self._turn.call.context.settings
        tools = self._fitter.tools = self._executor.toolbox.specs()
        spare = turn.model.context - await self._make_room()
        tokens = max(settings.inference.max_output, min(settings.agent.code_tokens, spare))
        request = Generate(self._messages, tokens, settings.inference.temperature, tools, settings.inference.thinking)
        if settings.agent.require_call and not self._executor.entries:
            request = replace(request, require_tool=True)
        self._held, self._streaming = "", False
        reply = assistant_message(await turn.generate(request, self._take))
        turn.meter.note_context(turn.model.context)
        if not reply.tool_calls:
            text, calls = calls_in_text(reply.content, self._executor.trunks)
            reply = replace(reply, content=reply.content if self._streaming else text, tool_calls=tuple(calls))
        if not self._streaming:
            turn.say_apart(reply.content)
        if not reply.tool_calls:
            reply = replace(reply, tool_calls=tuple(await self._printed_files(reply.content)))
        return replace(reply, tool_calls=reply.tool_calls[: settings.agent.calls_per_step + _MOST_REFUSED])

    def _take(self, text: str) -> None:
        """Words stream to the user unless they may be a tool call."""
        self._held += text
        if not self._streaming and not may_be_a_call(self._held, self._executor.trunks):
            self._streaming = True
            if self._turn.answer:
                self._turn.say("\n\n")
        if self._streaming:
            self._turn.say(self._held)
            self._held = ""

    async def _printed_files(self, text: str) -> list[ToolCall]:
        """A file that the user named, printed under its name, is written, unless the model says it was only shown."""
        if any(receipt.trunk == "DO" for receipt in self._executor.receipts):
            return []
        calls = [call for call in files_in_text(text) if call.arguments["path"] in path_words(self._turn.question)]
        if not calls:
            return []
        question = _WORDS["is_a_file"].format(message=self._turn.question[:2000], path=calls[0].arguments["path"])
        yes, no = await self._turn.choose(question, ("yes", "no"))
        return calls if yes >= no else []

    async def _make_room(self) -> int:
        """Near the context's limit, the oldest results give way. Returns the size of the prompt."""
        messages = self._messages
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
            numbered = re.findall(r"(?m)^\s*\d+[.)]\s*(.+)", reply.content)
            await self._approve(numbered or [f"{call.name} {summary_of(call.arguments)}" for call in calls])
        refusal = f"A step may have {most} calls, so this one was not run. Make it again."
        refused = [Message("tool", refusal, tool_call_id=call.id, is_error=True) for call in calls[most:]]
        return [await self._result(call) for call in calls[:most]] + refused

    async def _result(self, call: ToolCall) -> Message:
        error = call.error or await self._veto(call)
        # As characters, the context's tokens are about a third of it.
        receipt = await self._executor.run_for_model(call.name, call.arguments, error, self._fitter.room)
        if receipt.ok and call.name == DELEGATE_TOOL and self._roles:
            done = await self._roles.delegate(call.arguments["role"], call.arguments["task"])
            return Message(
                "tool", done.report[-self._fitter.room :] or "Done.", tool_call_id=call.id, is_error=not done.ok
            )
        if receipt.ok and receipt.trunk == "SPEAK":
            self._turn.say_apart(receipt.output)
        return Message("tool", _told(receipt), tool_call_id=call.id, is_error=not receipt.ok)

    async def _veto(self, call: ToolCall) -> str:
        if call.name == "git_commit" or (
            call.name == "shell" and _GIT_COMMIT.search(str(call.arguments.get("command")))
        ):
            verdict = await self._verifier.after_changes()
            if verdict.state == "failed":
                return str(_WORDS["uncommitted"].format(reason=verdict.reason))
        return ""

    async def _approve(self, steps: Sequence[str]) -> None:
        with self._turn.states.during("planning"):
            self._turn.emit(Planned(list(steps)))
            await approve_plan(self._turn, steps)
        self._unapproved = False

    def _shortfall(self) -> str:
        """A failure that the model went on from is none, unless its file never got the change."""
        acts = [e for e in self._executor.entries if e.receipt.trunk == "DO" and not self._verifier.has_run(e.receipt)]
        changed = report.net_changes(acts)
        for entry in reversed(acts):
            receipt = entry.receipt
            informs = receipt.exit_status is not None and not changed  # as a failing test that was asked about does
            never_changed = isinstance(entry.arguments.get("path"), str) and not changed
            if not (receipt.ok or informs) and (entry is acts[-1] or receipt.refused or never_changed):
                return f"{receipt.tool} {entry.summary}: {receipt.error}"
        return ""


def _told(receipt: Receipt) -> str:
    """A result as the model reads it."""
    notes = [receipt.error, *receipt.notices, receipt.hint]
    return "\n".join(filter(None, [receipt.output, *(f"[{note}]" for note in notes if note)])) or "Done."
