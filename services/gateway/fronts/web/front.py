"""Shows a request's blocks and events to the page, and puts its questions there."""

import asyncio
import secrets
from collections.abc import Sequence
from typing import Annotated, Any, Literal, cast

import msgspec
from starlette.exceptions import HTTPException

from hearth.bus.messages.agent import MAX_INPUT_CHARACTERS, Finished, RoleFinished, ToolFinished, ToolStarted, TurnEvent
from hearth.bus.messages.inference import Text, Thinking
from hearth.bus.messages.tools import Approve, Refusal, ToolOutput, Verdict
from hearth.configs.errors import UsageError
from hearth.services.gateway.fronts.served import ServedFront
from hearth.services.gateway.fronts.web.exchange import Asked, Emit
from hearth.services.gateway.fronts.web.prose import ProseStream, elements_of
from hearth.services.gateway.fronts.web.site import OpenQuestion, Site
from hearth.services.gateway.render import approval, blocks, diffs, events
from hearth.services.gateway.render.calls import Tail, without_escapes
from hearth.services.gateway.session.state import Option
from hearth.services.gateway.setup.downloads import Download

_KINDS = {"green": "added", "red": "removed", "bold": "file", "dim": "note", "": "same"}


class Question(msgspec.Struct, frozen=True, tag=True):
    id: str
    kind: Literal["approval", "choice"]
    title: str
    choices: list[dict[str, str]]
    detail: str = ""
    diff: list[dict[str, str]] = []
    invitation: str = ""  # to give a reason in place of a choice


class Progress(msgspec.Struct, frozen=True, tag=True):
    text: str


class Printed(msgspec.Struct, frozen=True, tag=True):
    """The last lines that the running command has printed."""

    lines: list[str]


class Steered(msgspec.Struct, frozen=True, tag=True):
    """The turn has taken this message for the model's next step."""

    text: str


def diff_rows(diff: str) -> list[dict[str, str]]:
    return [{"line": row.margin.strip(), "text": row.text, "kind": _KINDS[row.style]} for row in diffs.rows(diff)]


class PageFront(ServedFront):
    attended = True

    def __init__(self, site: Site, emit: Emit) -> None:
        super().__init__(site.invocation)
        self._site, self._send = site, emit
        self._tail = Tail()
        self._prose: ProseStream | None = None

    def _emit(self, event: object) -> None:
        """Anything that the page adds to the reply ends the text before it."""
        if self._prose and self._prose.is_behind:
            self._send({"type": self._prose.kind, "text": ""} | self._prose.add(""))
        self._prose = None
        self._send(event)

    def show(self, shown: Sequence[blocks.Block]) -> None:
        for block in shown:
            if isinstance(block, blocks.Diff):
                self._emit(msgspec.to_builtins(block) | {"diff": diff_rows(block.text)})
            elif isinstance(block, blocks.Markdown):
                self._emit(msgspec.to_builtins(block) | {"elements": elements_of(block.text)})
            elif isinstance(block, blocks.Leave):
                self._emit(blocks.Note("Close the tab to leave. Ctrl-C in its terminal stops `hearth web`."))
            elif not isinstance(block, blocks.Send):
                self._emit(block)

    def observe(self, event: TurnEvent) -> None:
        match event:
            case Text() | Thinking():
                if not self._prose or self._prose.kind != type(event).__name__:
                    self._prose = ProseStream(type(event).__name__)
                self._send(msgspec.to_builtins(event) | self._prose.add(event.text))
            case RoleFinished():
                self._emit(
                    msgspec.to_builtins(event)
                    | {"said": events.role_line(event), "elements": elements_of(event.report)}
                )
            case _ if doing := events.doing(event):
                self._send(msgspec.to_builtins(event) | {"doing": doing._asdict()})
            case _ if not isinstance(event, Finished) and (note := events.note(event, with_reasons=True)):
                self._emit(msgspec.to_builtins(event) | {"note": note})
            case ToolStarted():
                self._tail = Tail()
                self._emit(event)
            case ToolOutput():
                self._tail.add(event)
                self.show_output(self._tail)
            case ToolFinished(receipt=receipt):
                shown: dict[str, object] = {"diff": diff_rows(receipt.diff)} if receipt.diff else {}
                if receipt.sandbox:
                    shown["printed"] = without_escapes(receipt.output)
                self._emit(msgspec.to_builtins(event) | shown)
            case _:
                self._emit(event)

    def show_output(self, tail: Tail) -> None:
        self._emit(Printed(tail.lines))

    def show_steered(self, text: str) -> None:
        self._emit(Steered(text))

    def keys(self) -> list[tuple[str, str]]:
        return [("Shift-Enter", "Start a new line"), ("Up", "Recall what you typed before"), ("Esc", "Stop an answer")]

    def progress(self, text: str) -> None:
        self._emit(Progress(text))

    def show_download(self, download: Download) -> None:
        self._emit(download)

    async def decide(self, question: Approve) -> Verdict:
        always = [Option("always", f"allow {question.always}", "Always")] if question.always else []
        options = [Option("once", label="Yes"), *always, Option("no", label="No")]
        diff = diff_rows(question.detail) if question.is_diff else []
        shown = {"detail": question.detail, "diff": diff, "invitation": approval.invitation(question)}
        answer, reason = await self._ask("approval", question.title, options, **shown)
        return Refusal(reason) if reason else cast(Verdict, answer)

    async def choose(self, title: str, options: Sequence[Option], current: str = "") -> str | None:
        marked = [o._replace(detail=f"in use; {o.detail}") if current and o.value == current else o for o in options]
        leaving = [Option("", label="Cancel")] if all(option.value for option in options) else []
        answer, _ = await self._ask("choice", title, [*marked, *leaving])
        return answer or None

    async def _ask(
        self, kind: Literal["approval", "choice"], title: str, options: list[Option], **shown: Any
    ) -> tuple[str, str]:
        name, answer = secrets.token_hex(8), asyncio.get_running_loop().create_future()
        self._site.questions[name] = waiting = OpenQuestion([option.value for option in options], answer)
        choices = [{"value": o.value, "label": o.label or o.value, "detail": o.detail} for o in options]
        self._emit(Question(name, kind, title, choices, **shown))
        try:
            return await waiting.answer
        finally:
            del self._site.questions[name]


class Answer(Asked, frozen=True):
    question: str
    answer: str
    reason: Annotated[str, msgspec.Meta(max_length=MAX_INPUT_CHARACTERS)] = ""


async def take_answer(site: Site, asked: Answer) -> object:
    waiting = site.questions.get(asked.question)
    if not waiting or waiting.answer.done():
        raise HTTPException(404, "That question has been answered, or its work was stopped.")
    if asked.answer not in waiting.choices:
        raise UsageError(f"The answer is one of {', '.join(map(repr, waiting.choices))}.")
    if asked.reason.strip() and asked.answer != "no":
        raise UsageError("Only the answer 'no' takes a reason.")
    waiting.answer.set_result((asked.answer, asked.reason.strip()))
    return {}
