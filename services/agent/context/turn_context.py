"""What the parts of one turn share: where its events go, its model, and the exchange that it saves."""

import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import NamedTuple

import msgspec

from hearth.bus.call import Call
from hearth.bus.contract import Context
from hearth.bus.messages.agent import Ending, Notice, RoleFinished, Source, Turn, TurnEvent
from hearth.bus.messages.inference import (
    Generate,
    Message,
    ModelEvent,
    ModelInfo,
    Scored,
    Text,
    Thinking,
    ThinkingBlock,
    ToolCall,
    Usage,
)
from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import Home
from hearth.services.agent.context.exchange import Conversation, ConversationStore, Exchange, new_conversation
from hearth.services.agent.context.identity import system_prompt
from hearth.services.agent.context.masking import as_saved
from hearth.services.agent.context.meter import Meter
from hearth.services.agent.context.plugin import Briefing, PluginContext, TurnPlugin
from hearth.services.agent.context.states import States
from hearth.services.agent.context.steering import Inbox
from hearth.services.lib.masking.placeholders import mask
from hearth.services.lib.masking.prompts import masked_request

_BRIEFING_SHARE = 4  # of the context
_CHOICE_TOKENS = 16  # for a model that writes its choice
_SAVE_SECONDS = 3.0  # the most of a reply that is lost if the agent is killed


class StepFailed(Exception):
    """A part of the request was not done, for the reason that the user is told."""

    def __init__(self, reason: str, *, output: str = "", refused: bool = False) -> None:
        super().__init__(reason)
        self.output = output  # of the command that failed
        self.refused = refused  # the user or a rule said no, so another way must not be tried


class Completion(NamedTuple):
    text: str
    cut: bool  # it ran out of room, or began to repeat itself


class TurnContext:
    model: ModelInfo
    system: Message

    def __init__(
        self,
        request: Turn,
        call: Call,
        home: Home,
        conversations: ConversationStore | None,
        plugins: Callable[[PluginContext], TurnPlugin],
    ) -> None:
        """Without `conversations` it has no past, and saves nothing."""
        self.request, self.call, self.home = request, call, home
        # Masked here, since they are saved.
        self.question = mask(request.text.strip())
        self.pasted = mask(request.attachment.strip())
        self.attachment = joined(mask(request.mentioned.strip()), self.pasted)
        unread = ""
        try:
            self.conversation = (
                conversations.open(request.session, create=request.create) if conversations else new_conversation()
            )
        except HearthError as error:
            if error.code not in (Code.DAMAGED, Code.DISK_FULL) or not request.session:
                raise
            self.conversation, unread = Conversation(request.session, [], 0), str(error)
        history = self.conversation.exchanges
        self.events: asyncio.Queue[TurnEvent | None] = asyncio.Queue()
        self.inbox = Inbox()
        self.meter = Meter()
        self.states = States(self.emit)
        self.briefing = Briefing()
        self.model_name = call.context.settings.model
        self.answer = self.thinking = ""
        self.progress = ""  # what the calls so far have done, for a turn that is cut short
        self.cut = False  # the answer ends where it ran out of room
        self._unfinished = ""  # the reply that is being written
        self._is_quoting = False
        self._saved_at = time.monotonic()
        self.sources: list[Source] = []
        self.roles: list[RoleFinished] = []
        focus = history[-1].focus if history else []
        self.exchange = Exchange(
            self.question, self.question, "", "", focus, request.images, call.context.settings.private
        )
        self.first_kept = self.conversation.first_kept
        self.saved = bool(history)
        self._conversations, self._make_plugins = conversations, plugins
        self._row: int | None = None
        self._unsaved = ""
        self._masked: list[tuple[Message, Message]] = []  # each message of the last save, and what was written for it
        self._rules: str | None = None
        self._scored: dict[bytes, list[float]] = {}
        self.replies: dict[tuple[str, ...], Completion] = {}  # to the small questions, each of which is put once
        call.asking = self._waiting
        call.notify = self.notice
        if unread:
            self.notice(f"This turn goes on without the earlier ones. {unread}")

    @functools.cached_property
    def plugins(self) -> TurnPlugin:
        first, request = not self.conversation.exchanges, self.request
        session = self.conversation.id
        return self._make_plugins(
            PluginContext(
                self.call, self.home, session, self.question, self.emit, first, request.record, request.folder
            )
        )

    @property
    def is_private(self) -> bool:
        """Whether the model may have read something that a cloud model must not."""
        return any(exchange.private for exchange in (self.exchange, *self.conversation.exchanges))

    def emit(self, event: TurnEvent) -> None:
        self.plugins.observe(event)
        self.events.put_nowait(event)

    def notice(self, text: str) -> None:
        self.emit(Notice(text))

    def say(self, text: str) -> None:
        if text:
            self.answer += text
            self.emit(Text(text, self._is_quoting))

    def quote(self, evidence: str) -> None:
        """Put what was found in the code under the answer. It is neither spoken nor remembered as the reply."""
        self._is_quoting = True
        self.say_apart(evidence)
        self._is_quoting = False

    def say_apart(self, text: str) -> None:
        """As a paragraph of its own."""
        self.meter.note_token()
        self.say(f"\n\n{text}" if self.answer and text else text)

    @asynccontextmanager
    async def _waiting(self) -> AsyncIterator[None]:
        with self.states.during("waiting"):
            await self.events.join()  # or the question would overtake what led up to it
            yield

    async def use_model(self, model: ModelInfo) -> None:
        self.model, self.model_name = model, model.name
        self.briefing = await self.plugins.brief(model, model.context // _BRIEFING_SHARE)
        self.system = system_message(self.call.context, model, self.briefing.system)
        self.record(private=self.exchange.private or self.briefing.private)

    def with_notes(self, message: str) -> str:
        return joined(self.briefing.notes, message)

    async def standing_rules(self) -> str:
        """All of the user's, a line each. If they would crowd the code out, the oldest are left out, with a notice."""
        if self._rules is None:
            rules = await self.plugins.rules(self.model)
            lines = [f"- {text}" for text in rules.texts]
            while sum(map(len, lines)) > self.model.context:  # as characters, about a quarter of it
                del lines[0]
            if left_out := len(rules.texts) - len(lines):
                self.notice(f"Your {left_out} oldest rules do not fit in the context. Raise inference.context.")
            self._rules = "\n".join(lines)
            self.record(private=self.exchange.private or rules.private)
        return self._rules

    async def generate(self, request: Generate, on_text: Callable[[str], None] | None = None) -> list[ModelEvent]:
        """One reply. Its progress and thinking go to the user, and its text to `on_text` as it comes."""
        reply = []
        # Ahead of the gate, so that no plug-in sees a secret, and this process can put each one back.
        request = masked_request(request)
        async with aclosing(self.plugins.around(self.call.bus.stream)(request)) as events:
            async for event in events:
                reply.append(event)
                if isinstance(event, Usage):
                    self.meter.add(event)
                elif isinstance(event, Text):
                    if not request.choices:
                        self.meter.note_token()
                    if on_text:
                        on_text(event.text)
                        self._unfinished += event.text
                        if time.monotonic() - self._saved_at > _SAVE_SECONDS:
                            self.save_unfinished()
                elif not isinstance(event, ToolCall | ThinkingBlock | Scored):
                    self.thinking += event.text if isinstance(event, Thinking) else ""
                    self.emit(event)
        self._unfinished = ""
        return reply

    async def complete(
        self,
        prompt: str,
        tokens: int,
        *,
        system: str = "",
        before: Sequence[Message] = (),
        prefill: str = "",
        stop: Sequence[str] = (),
        grammar: str = "",
        temperature: float = 0.0,
        shown: bool = False,
    ) -> Completion:
        """A question apart from the conversation. Not every server enforces `grammar`, so check the reply."""
        messages = [Message("system", system) if system else self.system, *before, Message("user", prompt)]
        request = Generate(
            messages,
            tokens,
            temperature,
            stop=tuple(stop),
            grammar=grammar,
            prefill=prefill,
            internal=not shown,
        )
        text = "".join(event.text for event in await self.generate(request) if isinstance(event, Text))
        return Completion(prefill + text, self.meter.stop in ("length", "context", "repetition"))

    async def choose(
        self,
        prompt: str,
        choices: Sequence[str],
        *,
        system: str = "",
        before: Sequence[Message] = (),
        prefill: str = "",
        spaced: bool = True,
    ) -> list[float]:
        """How likely each choice is as the reply. All are 0 if a server's reply named none."""
        messages = [Message("system", system) if system else self.system, *before, Message("user", prompt)]
        gap = " " if spaced and prefill and not prefill[-1].isspace() else ""
        options = tuple(gap + choice for choice in choices)
        request = Generate(messages, _CHOICE_TOKENS, prefill=prefill, choices=options, internal=True)
        if (key := msgspec.json.encode(request)) not in self._scored:
            scored = [event for event in await self.generate(request) if isinstance(event, Scored)]
            self._scored[key] = scored[0].probabilities if scored else [0.0] * len(choices)
        return self._scored[key]

    def record(self, **fields: object) -> None:
        self.exchange = self.exchange._replace(**fields)  # type: ignore[arg-type]

    def trace(self, **fields: object) -> None:
        self.record(trace=msgspec.structs.replace(self.exchange.trace, **fields))

    def discard(self) -> None:
        """Take the turn out of the conversation again."""
        if self._conversations and self._row is not None:
            with contextlib.suppress(HearthError):  # the error that ends the turn is the one to tell
                self._conversations.discard(self.conversation.id, self._row, self.conversation.first_kept)

    def save_unfinished(self, ending: Ending = "") -> None:
        """Write the turn as one that was cut short here, which holds until it is saved again."""
        said, trace = joined(self.answer, self.progress), self.exchange.trace
        if trace.messages and self._unfinished:
            trace = msgspec.structs.replace(trace, messages=(*trace.messages, Message("assistant", self._unfinished)))
        self._save(self.exchange._replace(reply=said, answer=said, complete=False, trace=trace, ending=ending))

    def save(self) -> None:
        self._save(self.exchange._replace(answer=self.answer, reply=self.exchange.reply or self.answer))

    def _save(self, exchange: Exchange) -> None:
        """Over what an earlier step wrote."""
        self._saved_at = time.monotonic()
        if not self._conversations:
            return
        session, workspace = self.conversation.id, self.call.context.workspace
        if saw_images := any(one.images for one in (exchange, *self.conversation.exchanges)):
            exchange = exchange._replace(reply=mask(exchange.reply), answer=mask(exchange.answer))
        earlier = self._masked
        self._masked = [
            earlier[at] if at < len(earlier) and earlier[at][0] is one else (one, as_saved(one, saw_images=saw_images))
            for at, one in enumerate(exchange.trace.messages)
        ]
        messages = tuple(masked for _, masked in self._masked)
        places = tuple(Source(source.path, source.start, source.end) for source in self.sources)
        exchange = exchange._replace(trace=msgspec.structs.replace(exchange.trace, messages=messages, sources=places))
        try:
            self._row = self._conversations.save(session, workspace, exchange, self.first_kept, self._row)
            self.saved = True
        except HearthError as error:
            if str(error) != self._unsaved:
                self.notice(f"This turn was not saved. {error}")
            self._unsaved = str(error)


def system_message(context: Context, model: ModelInfo, *additions: str) -> Message:
    return Message("system", joined(system_prompt(context, model), *additions))


def joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
