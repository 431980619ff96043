"""Shows a request's blocks and events to the page, and puts its questions there."""

import asyncio
import secrets
from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from starlette.exceptions import HTTPException

from hearth.bus.contract import Question as BusQuestion
from hearth.bus.messages.agent import ToolFinished, TurnEvent
from hearth.bus.messages.tools import Approve
from hearth.configs.errors import UsageError
from hearth.services.gateway import diffs, provision
from hearth.services.gateway.serving import provisioning
from hearth.services.gateway.slash import blocks
from hearth.services.gateway.slash.state import Front, Option
from hearth.services.gateway.web.exchange import Asked, Emit
from hearth.services.gateway.web.site import OpenQuestion, Site
from hearth.services.lib.models.catalog import Entry

_KINDS = {"green": "added", "red": "removed", "bold": "file", "dim": "note", "": "same"}


class Question(msgspec.Struct, frozen=True, tag=True):
    id: str
    kind: Literal["approval", "choice"]
    title: str
    choices: list[dict[str, str]]
    detail: str = ""
    diff: list[dict[str, str]] = []


class Progress(msgspec.Struct, frozen=True, tag=True):
    text: str


def _rows(diff: str) -> list[dict[str, str]]:
    return [{"line": row.margin.strip(), "text": row.text, "kind": _KINDS[row.style]} for row in diffs.rows(diff)]


class PageFront(Front):
    attended = True

    def __init__(self, site: Site, emit: Emit) -> None:
        self._site, self._emit = site, emit

    def show(self, shown: Sequence[blocks.Block]) -> None:
        for block in shown:
            if isinstance(block, blocks.Diff):
                self._emit(msgspec.to_builtins(block) | {"diff": _rows(block.text)})
            elif isinstance(block, blocks.Leave):
                self._emit(blocks.Note("Close the tab to leave. Ctrl-C in its terminal stops `hearth web`."))
            elif not isinstance(block, blocks.Send):
                self._emit(block)

    def observe(self, event: TurnEvent) -> None:
        if isinstance(event, ToolFinished) and diffs.is_in(event.receipt):
            self._emit(msgspec.to_builtins(event) | {"diff": _rows(event.receipt.output)})
        else:
            self._emit(event)

    def progress(self, text: str) -> None:
        self._emit(Progress(text))

    async def install(self, entry: Entry) -> None:
        await provisioning(lambda: provision.install(self._site.invocation, entry), self._emit)

    async def answer(self, question: BusQuestion[Any]) -> str | bool:
        if not isinstance(question, Approve):
            return await self._decide(Approve(getattr(question, "text", ""), "")) == "once"
        return await self._decide(question)

    async def _decide(self, question: Approve) -> str:
        if self._site.invocation.yes and not question.needs_person:
            return "once"
        always = [Option("always", f"allow {question.always}", "Always")] * bool(question.always)
        options = [Option("once", label="Yes"), *always, Option("no", label="No")]
        diff = _rows(question.detail) if question.is_diff else []
        return await self._ask("approval", question.title, options, detail=question.detail, diff=diff)

    async def choose(self, title: str, options: Sequence[Option], current: str = "") -> str | None:
        marked = [o._replace(detail=f"in use; {o.detail}") if current and o.value == current else o for o in options]
        leaving = [Option("", label="Cancel")] * all(option.value for option in options)
        return await self._ask("choice", title, [*marked, *leaving]) or None

    async def _ask(self, kind: Literal["approval", "choice"], title: str, options: list[Option], **shown: Any) -> str:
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


async def take_answer(site: Site, asked: Answer) -> object:
    waiting = site.questions.get(asked.question)
    if not waiting or waiting.answer.done():
        raise HTTPException(404, "That question has been answered, or its work was stopped.")
    if asked.answer not in waiting.choices:
        raise UsageError(f"The answer is one of {', '.join(map(repr, waiting.choices))}.")
    waiting.answer.set_result(asked.answer)
    return {}
