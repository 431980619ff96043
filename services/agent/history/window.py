"""The prompt of a native model: the conversation with its calls and results, which only grows until it is full."""

import itertools
import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from hearth.bus.messages.inference import MAX_IMAGE_BYTES, Message, ToolSpec
from hearth.services.agent.context.exchange import Exchange, digest_of
from hearth.services.agent.context.shipped import PROMPTS
from hearth.services.agent.context.turn_context import TurnContext, joined
from hearth.services.agent.history import replay
from hearth.services.agent.history.compaction import summary_of

_AFTER_COMPACTION = 0.6  # of the room. Each compaction costs the cache, so one frees enough for many steps
_MOST_SUMMARY_CHARACTERS = 16_000
_SHORTEST_CUT = 400  # characters


def told_in(turn: TurnContext) -> dict[str, str]:
    """The digest of the latest note on each subject, among the turns that are still in the prompt."""
    kept = [one for one in turn.conversation.exchanges[turn.first_kept :] if replay.visible(one, turn.model)]
    return {key: digest for exchange in kept for key, digest in exchange.trace.told.items()}


class Window:
    """A position counts the traced messages of the whole conversation, from its first turn to this one."""

    def __init__(self, turn: TurnContext, room: int, message: str, notes: Mapping[str, str]) -> None:
        """Each of `notes` goes ahead of the message, unless the prompt has it already."""
        self._turn, self._room, self._message, self._notes = turn, room, message, notes
        self._history = turn.conversation.exchanges
        self._starts = list(itertools.accumulate((len(one.trace.messages) for one in self._history), initial=0))
        self._shortened = min(max((one.trace.shortened for one in self._history), default=0), self._starts[-1])
        self._summary_characters = min(room // 2, _MOST_SUMMARY_CHARACTERS)
        self._own: list[Message] = []
        self._skipped = 0
        self._told: dict[str, str] = {}  # by the messages of this turn
        self._tools: tuple[ToolSpec, ...] = ()
        self._bases: set[str] = set()
        self.compactions = 0

    def add(self, *messages: Message) -> None:
        self._own += messages
        self._record()

    def add_reply(self, reply: Message) -> Message:
        """Some servers number each reply's calls from 0, and others refuse a prompt in which an id comes twice."""
        earlier = [*self._own, *(message for one in self._history for message in one.trace.messages)]
        used, calls = {call.id for message in earlier for call in message.tool_calls}, []
        for call in reply.tool_calls:
            calls.append(replace(call, id=secrets.token_hex(5)[:9]) if call.id in used else call)
            used.add(call.id)
        self.add(reply := replace(reply, tool_calls=tuple(calls)))
        return reply

    def tell(self, notes: Mapping[str, str]) -> None:
        """In mid-turn, those that the prompt does not have yet."""
        if new := _untold(notes, told_in(self._turn) | _digests(self._head()) | self._told):
            self._told |= _digests(new)
            self.add(Message("user", joined(*new.values())))

    async def fitted(
        self, tools: tuple[ToolSpec, ...], measure: Callable[[list[Message]], Awaitable[int]]
    ) -> tuple[list[Message], int]:
        """The prompt and its tokens, which are more than the room only if nothing else could give way."""

        async def measured() -> int:
            messages = self._messages()
            pictures = sum(len(image.data) for message in messages for image in message.images)
            return await measure(messages) if pictures <= MAX_IMAGE_BYTES else self._room + 1

        self._tools, turn, room = tools, self._turn, self._room
        first_kept, last, low = turn.first_kept, max(len(self._history) - 1, 0), int(room * _AFTER_COMPACTION)
        replies = [at for at, message in enumerate(self._own) if message.role == "assistant"]
        newest = self._starts[-1] + (replies[-1] if replies else 0)
        if (size := await measured()) > room:
            self.compactions += 1
            # Each way of making room, with the size above which it is taken, and the size at which it stops.
            ways: list[tuple[Callable[[], bool], int, int]] = [
                (lambda: self._shorten_before(self._starts[last]), low, low),
                (lambda: self._sum_up_before(last), low, low),
                (lambda: self._shorten_before(newest), room, low),
                (lambda: self._sum_up_before(len(self._history)), room, room),
                (self._skip_steps, room, low),
                (self._halve_summary, room, room),
                (lambda: self._cut_longest_result(newest - self._starts[-1]), room, room),
            ]
            for make_room, above, goal in ways:
                is_needed = size > above
                while is_needed and size > goal and make_room():
                    size = await measured()
        if turn.first_kept > first_kept:
            turn.notice(PROMPTS["replies"]["compacted"])
        self._bases.add(self._basis())
        self._record()
        return self._messages(), size

    def _shorten_before(self, end: int) -> bool:
        """The older half of the long results and arguments before a position give way."""
        gains = {
            position: gain
            for start, messages in self._traces()
            for position, message in enumerate(messages, start)
            if self._shortened <= position < end
            and (gain := replay.characters_in(message) - replay.characters_in(replay.shortened(message))) > 0
        }
        half = sum(gains.values()) / 2
        for position, total in zip(gains, itertools.accumulate(gains.values()), strict=True):
            if total >= half:
                self._shortened = position + 1
                return True
        return False

    def _sum_up_before(self, end: int) -> bool:
        if self._turn.first_kept >= end:
            return False
        self._turn.first_kept += max(1, (end - self._turn.first_kept) // 3)
        return True

    def _skip_steps(self) -> bool:
        """For a turn so long that its calls alone fill the context."""
        replies = [at for at, message in enumerate(self._own) if message.role == "assistant" and at > self._skipped]
        self._skipped = replies[(len(replies) - 1) // 3] if replies else self._skipped
        return bool(replies)

    def _halve_summary(self) -> bool:
        has_one = bool(self._summary())
        self._summary_characters //= 2
        return has_one

    def _cut_longest_result(self, start: int) -> bool:
        """For results that do not fit even with nothing before them."""
        results = [at for at in range(start, len(self._own)) if self._own[at].role == "tool"]
        at = max(results, key=lambda at: len(self._own[at].content), default=None)
        if at is None or len(text := self._own[at].content) < _SHORTEST_CUT:
            return False
        kept = len(text) // 3
        cut = f"{text[:kept]}\n{PROMPTS['history']['cut']}\n{text[-kept // 2 :]}"
        self._own[at] = replace(self._own[at], content=cut)
        return True

    def _kept(self) -> list[tuple[int, Exchange]]:
        numbered = list(zip(self._starts, self._history, strict=False))[self._turn.first_kept :]
        return [(start, one) for start, one in numbered if replay.visible(one, self._turn.model)]

    def _traces(self) -> list[tuple[int, Sequence[Message]]]:
        return [*((start, one.trace.messages) for start, one in self._kept()), (self._starts[-1], self._own)]

    def _summary(self) -> str:
        older = [one for one in self._history[: self._turn.first_kept] if replay.visible(one, self._turn.model)]
        return summary_of(older, self._summary_characters)

    def _head(self) -> dict[str, str]:
        return _untold(self._notes, told_in(self._turn))

    def _prompt(self) -> str:
        return joined(*self._head().values(), self._message)

    def _basis(self) -> str:
        """Stands for all that can make a prompt differ from an earlier one before its end."""
        turn = self._turn
        parts = [turn.system, self._tools, turn.first_kept, self._shortened, self._skipped]
        return digest_of(msgspec.json.encode(parts).decode())

    def _shown(self, start: int, messages: Sequence[Message], skipped: int) -> list[Message]:
        shown = [replay.shortened(one) if at < self._shortened else one for at, one in enumerate(messages, start)]
        if not skipped:
            return shown
        said = [message for message in shown[:skipped] if message.role == "user"]
        return [*said, Message("user", PROMPTS["history"]["skipped"]), *shown[skipped:]]

    def _messages(self) -> list[Message]:
        turn, basis = self._turn, self._basis()
        messages, before = [turn.system], self._summary()
        for start, exchange in self._kept():
            trace = exchange.trace
            replies = self._shown(start, trace.messages, trace.skipped) or [Message("assistant", exchange.reply)]
            if trace.basis != basis:  # a provider may refuse thinking that followed another prompt
                replies = [replace(message, thinking=()) for message in replies]
            asked = Message("user", joined(before, exchange.prompt), replay.images_of(exchange, turn.model))
            messages += [asked, *replay.closed(replies)]
            before = joined(replay.mark_of(exchange), trace.outcome)
        messages.append(Message("user", joined(before, self._prompt()), turn.request.images))
        return _alternating([*messages, *self._shown(self._starts[-1], self._own, self._skipped)])

    def _record(self) -> None:
        self._turn.record(prompt=self._prompt())
        self._turn.trace(
            messages=tuple(self._own),
            told=_digests(self._head()) | self._told,
            shortened=self._shortened,
            skipped=self._skipped,
            basis=next(iter(self._bases)) if len(self._bases) == 1 else "",
        )


def _digests(notes: Mapping[str, str]) -> dict[str, str]:
    return {key: digest_of(text) for key, text in notes.items()}


def _untold(notes: Mapping[str, str], told: Mapping[str, str]) -> dict[str, str]:
    return {key: text for key, text in notes.items() if text and told.get(key) != digest_of(text)}


def _alternating(messages: Sequence[Message]) -> list[Message]:
    """Many chat templates refuse two messages of the user in a row."""
    merged: list[Message] = []
    for message in messages:
        if merged and merged[-1].role == message.role == "user":
            merged[-1] = replace(merged[-1], content=joined(merged[-1].content, message.content))
        else:
            merged.append(message)
    return merged
