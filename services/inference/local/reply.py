"""One reply of a local model. It can be set aside between two batches, and go on later where it was."""

import codecs
import itertools
import time
from collections.abc import Callable, Generator, Iterator

from hearth.bus.messages.inference import Generate, ModelEvent, StopReason, Text, Thinking, ToolCall, Usage
from hearth.configs.errors import Code, HearthError
from hearth.configs.settings import Inference
from hearth.services.inference.local.call_guard import CallGuard
from hearth.services.inference.local.engine import Engine
from hearth.services.inference.local.lookup import Lookup
from hearth.services.inference.local.reader import Reader
from hearth.services.inference.local.repetition import is_looping
from hearth.services.inference.local.sampler import Sampler
from hearth.services.inference.local.vocabulary import Prompt, Vocabulary
from hearth.services.inference.markup import Part, Splitter

# Each chunk wakes four processes, which take a core from the model. Tokens that come faster than this are joined.
_CHUNK_SECONDS = 0.08


def check_fits(tokens: int, context: int) -> None:
    if not 0 < tokens < context:
        raise HearthError(
            f"The prompt is {tokens} tokens, and the model's context holds {context}. "
            "Shorten it, or raise inference.context.",
            Code.CONTEXT_FULL,
        )


class Reply:
    def __init__(
        self, request: Generate, prompt: Prompt, vocabulary: Vocabulary, sampler: Sampler, settings: Inference
    ) -> None:
        self.done = False
        self._request = request
        self._prompt = prompt
        self._vocabulary = vocabulary
        self._sampler = sampler
        self._lookup = Lookup() if settings.lookup else None
        self._thinking_left = settings.thinking_allowance(request.thinking)
        self._answer_left = request.max_tokens
        self._splitter = Splitter(
            may_think=vocabulary.thinks and not (request.prefill or request.grammar),
            tools=request.tools,
            stop=request.stop,
            thinking_until=prompt.thinking_until,
        )
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")  # a token may end in mid-character
        self._written: list[int] = []
        # The prefill of a required call is the start of that call.
        self._unsent: list[Part] = list(self._splitter.feed(request.prefill)) if request.require_tool else []
        self._guard = None if request.grammar else CallGuard(sampler, request.tools)
        if self._guard and request.require_tool:
            self._guard.require(vocabulary.call_form or "json", request.prefill)
        self._cached: int | None = None
        self._sent_at = self._read_s = self._write_s = 0.0

    def run(
        self, reader: Reader, keep_going: Callable[[], bool], must_yield: Callable[[], bool]
    ) -> Iterator[ModelEvent]:
        """Ends with `done` set, unless it had to yield."""
        engine, began = reader.engine, time.perf_counter()
        tokens = reader.tokens_of(self._prompt)
        size = len(tokens)
        check_fits(size, engine.setup.context)
        # Thinking must leave room for an answer.
        self._thinking_left = min(self._thinking_left, (engine.setup.context - size) * 2 // 3)
        tokens += self._written
        cached = reader.recall(tokens, background=self._request.background, passing=self._request.internal)
        self._cached = cached if self._cached is None else self._cached
        yield from reader.read(tokens, self._prompt, keep_going, must_yield)
        read_at = time.perf_counter()
        self._read_s += read_at - began
        if len(engine.tokens) < len(tokens):
            return
        try:
            stop = yield from self._write(engine, tokens, lambda: must_yield() or not keep_going())
        finally:
            if len(engine.tokens) > len(tokens):  # guesses that were never checked
                engine.rewind(len(tokens))
        self._write_s += time.perf_counter() - read_at
        if stop:
            self._unsent += self._splitter.finish(cut=stop != "end")
        yield from self._flush()
        if stop:
            self.done = True
            stop = "tool_calls" if stop == "end" and self._splitter.called else stop
            yield Usage(size, self._cached, len(self._written), self._read_s, self._write_s, stop)

    def _write(
        self, engine: Engine, tokens: list[int], interrupted: Callable[[], bool]
    ) -> Generator[ModelEvent, None, StopReason | None]:
        row, guess = -1, list[int]()
        while True:
            token = self._sampler.pick(engine, row)
            if self._vocabulary.ends_reply(token):
                return "end"
            fresh = self._take(token)
            foreseen = bool(guess) and fresh == guess[:1]
            if guess and not foreseen:
                engine.rewind(len(tokens))
            tokens += fresh
            if self._unsent and time.perf_counter() - self._sent_at >= _CHUNK_SECONDS:
                yield from self._flush()
            room = engine.setup.context - len(tokens)
            if stop := self._reason_to_stop(room):
                return stop
            if foreseen:
                row, guess = row + 1, guess[1:]
                continue
            if interrupted():
                return None
            # Recurrent layers can take back a guess only if its whole batch is short enough.
            longest = min(room - 1, engine.rollback + 1 - len(fresh))
            guess = self._lookup.guess(tokens)[: max(longest, 0)] if self._lookup else []
            engine.feed(fresh + guess, every_output=bool(guess))
            row = len(fresh) - 1

    def _take(self, token: int) -> list[int]:
        """The token, and the end of thinking after it if the allowance has run out."""
        splitter, fresh = self._splitter, [token]
        was_thinking = bool(splitter.thinking_until)
        # In a call every control token is text, since a file may well hold one.
        piece = (
            self._vocabulary.piece(token, markup=True) if splitter.calling else self._vocabulary.visible_piece(token)
        )
        self._unsent += splitter.feed(self._decoder.decode(piece))
        if self._guard and splitter.calling:
            self._guard.follow("".join(splitter.calling))
        if not (was_thinking or splitter.thinking_until):
            self._answer_left -= 1
        elif (closing := splitter.thinking_until) and self._thinking_left <= 1:
            fresh += self._vocabulary.tokenize(f"\n{closing}\n\n", markup=True)
            self._unsent += splitter.feed(closing)
        else:
            self._thinking_left -= 1
        self._written += fresh
        return fresh

    def _reason_to_stop(self, room: int) -> StopReason | None:
        if self._splitter.stopped:
            return "stop_string"
        if self._answer_left <= 0:
            return "length"
        if room <= 0:
            return "context"
        if is_looping(self._written):
            if not self._splitter.thinking_until:
                return "repetition"
            self._thinking_left = 0
        return None

    def _flush(self) -> Iterator[Part]:
        unsent, self._unsent, self._sent_at = self._unsent, [], time.perf_counter()
        for kind, parts in itertools.groupby(unsent, type):
            if kind is ToolCall:
                yield from parts
            else:
                text = "".join(part.text for part in parts if not isinstance(part, ToolCall))
                yield Text(text) if kind is Text else Thinking(text)
