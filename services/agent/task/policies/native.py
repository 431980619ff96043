"""Native: a capable model calls tools until it has an answer. It gets no help, and its words are not touched."""

import contextlib
import re
from collections.abc import Sequence

from msgspec.structs import replace

from hearth.bus.messages.agent import Part
from hearth.bus.messages.inference import Generate, Message, ToolCall, assistant_message
from hearth.bus.messages.tools import Receipt
from hearth.services.agent.answer.answering import MOST_CONTINUATIONS, Answering
from hearth.services.agent.context import limits
from hearth.services.agent.context.exchange import Exchange
from hearth.services.agent.context.fences import blocks_of
from hearth.services.agent.context.index import definitions_of
from hearth.services.agent.context.reading import read_with_the_model
from hearth.services.agent.context.shipped import PROMPTS, load
from hearth.services.agent.context.turn_context import joined
from hearth.services.agent.context.words import path_words
from hearth.services.agent.history.window import Window
from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.task import learned, report, surroundings
from hearth.services.agent.task.executor import OutOfBudget, ToolExecutor
from hearth.services.agent.task.loop import Roles
from hearth.services.agent.task.policies.call_repair import calls_in_text, files_in_text, may_be_a_call
from hearth.services.agent.task.policies.native_calls import CallRunner
from hearth.services.agent.task.verifier import Verdict, Verifier
from hearth.services.agent.tools.subjects import summary_of

_WORDS = load("task/policies/prompts.toml")["native"]
OUTCOME: str = _WORDS["outcome"]
_MOST_REFUSED = 20  # calls past the budget that are each told so; any more are dropped from the reply
_MOST_REPAIRS = 3  # each is a whole round of the model's own calls
_SURELY_A_CHANGE = 0.8
_MOST_NAMES = 4
_DEFINES = re.compile(r"\b(?:def|function|func|fn|class) (?:\([^()]*\) )?(\w+)")


def was_cut_short(exchange: Exchange) -> bool:
    """By the user, an error or a budget, and so before its check."""
    return not exchange.complete or _WORDS["offer"] in exchange.trace.outcome


class Native:
    _window: Window

    def __init__(
        self, executor: ToolExecutor, verifier: Verifier, answering: Answering, roles: Roles | None = None
    ) -> None:
        self._executor, self._turn, self._verifier = executor, executor.turn, verifier
        self._answering = answering
        self._calls = CallRunner(executor, verifier, roles)
        self._repairs = min(executor.settings.repairs, _MOST_REPAIRS)
        self._cut: list[str] = []  # the pieces so far of a reply that was cut at its length limit
        self._held = ""
        self._begun = self._streaming = self._only_showed = False

    async def act(self) -> bool:
        if not self._begun:
            await self._begin()
        try:
            return await self._step()
        except OutOfBudget as limit:
            if not self._executor.entries:
                raise
            await self._sum_up(str(limit))
            if self._executor.depth:
                raise
            raise OutOfBudget(f"{limit} {_WORDS['offer']}") from None

    async def _step(self) -> bool:
        turn = self._turn
        self._executor.next_step()
        if typed := turn.inbox.take():
            self._cut = []
            self._executor.forget_calls()
            turn.trace(steered=(*turn.exchange.trace.steered, *(one.text for one in typed)))
            self._window.add(Message("user", joined(*(one.prompt for one in typed))))
        reply = self._window.add_reply(await self._with_printed_calls(await self._reply()))
        if reply.tool_calls:
            self._cut = []
            await self._calls.run(reply, self._window, self._fitter.room)
            return True
        if turn.meter.stop in ("length", "context") and reply.content and self._may_go_on():
            self._cut.append(reply.content)
            self._window.add(Message("user", PROMPTS["go_on"]))
            return True
        text, self._cut = "".join([*self._cut, reply.content]), []
        turn.record(reply=text)
        self._answering.cite(text, has_looked=bool(self._executor.entries))
        self._only_showed = await self._shows_what_it_was_to_do(text)
        self._answering.note_an_early_stop()
        return self._has_a_message()  # before the check, since it may change the work

    def _may_go_on(self) -> bool:
        is_uncapped = limits.is_uncapped(self._turn.model, self._turn.call.context.settings)
        return is_uncapped and len(self._cut) < MOST_CONTINUATIONS and self._executor.steps_left > 0

    def _has_a_message(self) -> bool:
        return self._turn.inbox.has_message and self._executor.steps_left > 0

    async def _sum_up(self, reason: str) -> None:
        """The tools are still offered, or the prompt would be read anew. A call of one is not made."""
        self._window.add(Message("user", _WORDS["sum_up"].format(reason=reason.partition(" Raise")[0])))
        with contextlib.suppress(OutOfBudget):
            self._window.add(Message("assistant", self._words_of(await self._reply())))

    async def go_on(self, verdict: Verdict, findings: Sequence[Finding]) -> bool:
        if verdict.state == "failed" and verdict.receipt and self._repairs:
            self._repairs -= 1
            output = report.tail(verdict.receipt.output, 60)
            told = _WORDS["failed"].format(command=verdict.command, reason=verdict.reason, output=output)
        elif findings:
            told = _WORDS["findings"].format(findings="\n".join(map(str, findings)))
        else:
            return self._has_a_message()
        self._window.add(Message("user", told))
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
        if turn.model.cloud or any(map(_acts, self._executor.receipts)):
            return False
        names = [name for block in blocks_of(reply) for name in _DEFINES.findall(block.code)][:_MOST_NAMES]
        if not any([await definitions_of(turn.call, name) for name in names]):
            return False
        return (await read_with_the_model(turn, turn.question)).acts >= _SURELY_A_CHANGE

    async def _begin(self) -> None:
        turn, executor = self._turn, self._executor
        turn.system = Message("system", joined(turn.system.content, await surroundings.place_of(executor)))
        fitter = self._fitter = self._answering.fitter(executor.toolbox.specs())
        self._answering.rely_on_the_conversation()
        await self._answering.search()  # which makes the index that the map is drawn from
        notes = await surroundings.notes_for(executor)
        fitter.reserved = min(sum(map(len, notes.values())) // 3, fitter.room // 2)
        message = await self._answering.newest_message(fitter, for_work=True)
        message = joined(learned.notes_on(turn.briefing.experience), message)
        if self._calls.awaits_a_plan:
            message += f"\n\n{_WORDS['plan_first']}"
        self._window, self._begun = Window(turn, fitter.room, message, notes), True
        self._answering.begin()

    async def _reply(self) -> Message:
        turn, settings, window = self._turn, self._turn.call.context.settings, self._window
        tools = self._fitter.tools = self._executor.toolbox.specs()
        turn.trace(tools=tuple(dict.fromkeys(self._executor.toolbox.session.loaded)))
        compactions = window.compactions
        messages, size = await window.fitted(tools, self._fitter.measure)
        if size > self._fitter.room:
            raise OutOfBudget("The work no longer fits in the model's context. Raise inference.context for more.")
        if window.compactions > compactions:
            self._executor.forget_calls()
        tokens = limits.reply_tokens(turn.model, settings, spare := turn.model.context - size)
        if settings.inference.max_output:  # a call may hold a whole file
            tokens = max(tokens, min(settings.agent.code_tokens, spare))
        request = Generate(messages, tokens, settings.inference.temperature, tools, settings.inference.thinking)
        if settings.agent.require_call and not self._executor.entries:
            request = replace(request, require_tool=True)
        self._held, self._streaming = "", bool(self._cut)
        reply = assistant_message(await turn.generate(request, self._take))
        turn.meter.note_context(turn.model.context)
        return reply

    def _words_of(self, reply: Message) -> str:
        """Says those that were held back."""
        if self._streaming:
            return reply.content
        text = reply.content if reply.tool_calls else calls_in_text(reply.content, self._executor.trunks)[0]
        self._turn.say_apart(text)
        return text

    async def _with_printed_calls(self, reply: Message) -> Message:
        model, calls = self._turn.model, list(reply.tool_calls)
        # In the midst of its words, what a cloud model prints is an example.
        if not calls and not (self._streaming and model.cloud and model.tools):
            calls = calls_in_text(reply.content, self._executor.trunks)[1]
        text = self._words_of(reply)
        calls = calls or await self._printed_files(text)
        most = self._executor.budgets.calls_per_step + _MOST_REFUSED
        return replace(reply, content=text, tool_calls=tuple(calls[:most]))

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
        if any(map(_acts, self._executor.receipts)):
            return []
        calls = [call for call in files_in_text(text) if call.arguments["path"] in path_words(self._turn.question)]
        if not calls:
            return []
        question = _WORDS["is_a_file"].format(message=self._turn.question[:2000], path=calls[0].arguments["path"])
        yes, no = await self._turn.choose(question, ("yes", "no"))
        return calls if yes >= no else []

    def _shortfall(self) -> str:
        """A failure that the model went on from is none, unless its file never got the change.

        Nor is a call that the user turned down with words, which take its place in the request.
        """
        entries = [entry for entry in self._executor.entries if not self._verifier.has_run(entry.receipt)]
        acts = [entry for entry in entries if _acts(entry.receipt) and not entry.receipt.reason]
        changed = report.net_changes(acts)
        for entry in reversed(acts):
            receipt = entry.receipt
            informs = receipt.exit_status is not None and not changed  # as a failing test that was asked about does
            never_changed = isinstance(entry.arguments.get("path"), str) and not changed
            if not (receipt.ok or informs) and (entry is acts[-1] or receipt.refused or never_changed):
                return f"{receipt.tool} {entry.summary}: {receipt.error}"
        return ""


def _acts(receipt: Receipt) -> bool:
    return receipt.trunk == "DO" and not receipt.read_only
