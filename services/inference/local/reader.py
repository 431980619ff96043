"""Brings an engine's cache to a prompt, reading only what neither memory nor disk has."""

from collections.abc import Callable, Iterator
from pathlib import Path

from hearth.bus.messages.inference import Image, Reading
from hearth.services.inference.local.engine import Engine
from hearth.services.inference.local.reuse import Reuse, reusable
from hearth.services.inference.local.states import Kind, States
from hearth.services.inference.local.vision import Projector
from hearth.services.inference.local.vocabulary import Prompt
from hearth.services.inference.prefixes import shared_start

_WORTH_A_FILE = 16  # tokens
# Loading this many tokens of state takes about as long as reading one.
_LOADED_PER_READ = 100
# Short, because a chat waits for the batch in progress.
_BACKGROUND_BATCH = 32


class Reader:
    def __init__(self, engine: Engine, folder: Path) -> None:
        self.engine = engine
        self.disk_limit = 0
        self._states = States(folder, engine.state_key)
        self._kind: Kind = "chat"  # of what is in the cache
        self._passing = False
        self._parted_at = 0  # where the latest prompt left what was in the cache
        self._projector: Projector | None = None

    def close(self) -> None:
        self.put_aside()
        if self._projector:
            self._projector.close()
        self.engine.close()

    def forget(self) -> None:
        self.engine.wipe()
        self._states.tokens.clear()

    def tokens_of(self, prompt: Prompt) -> list[int]:
        if self._projector:
            self._projector.forget()
        tokens: list[int] = []
        for part in prompt.parts:
            if isinstance(part, Image):
                self._projector = self._projector or Projector(self.engine)
                tokens += self._projector.tokens_of(part)
            else:
                tokens += part
        return tokens

    def recall(self, tokens: list[int], *, background: bool, passing: bool = False) -> int:
        """Make the cache the longest start of `tokens` that was read before, and return its length.

        No later prompt goes on from the end of a `passing` one, so only the places where its siblings may branch off
        are worth a file.
        """
        engine = self.engine
        self._parted_at = shared_start(engine.tokens, tokens[:-1])
        if engine.checkpoint and self._parted_at < len(engine.tokens) and not engine.rewinds:
            if self._parted_at >= engine.checkpoint:
                engine.restore()
            else:
                self.put_aside()
        best, source = self._reuse(engine.tokens, tokens), None
        gain = best.kept + 0.0
        for state, old in self._states.tokens.items():
            reuse = self._reuse(old, tokens)
            if len(old) <= engine.setup.context and (worth := reuse.kept - len(old) / _LOADED_PER_READ) > gain:
                best, source, gain = reuse, state, worth
        if source or len(engine.tokens) - best.kept - best.gap >= _WORTH_A_FILE:
            self.save(making_way_for=source)
        if source and source in self._states.tokens:
            self._states.load(source, engine.read_state)
        best = self._reuse(engine.tokens, tokens)
        if best.kept + best.gap < len(engine.tokens):
            engine.rewind(best.kept + best.gap)
        if best.gap:
            engine.close_gap(best.head, best.gap)
        self._kind = "background" if background else "chat"
        self._passing = passing
        return len(engine.tokens)

    def read(
        self, tokens: list[int], prompt: Prompt, keep_going: Callable[[], bool], must_yield: Callable[[], bool]
    ) -> Iterator[Reading]:
        """Read the rest of `tokens`, or as much as there is time for until `must_yield`."""
        engine, first = self.engine, len(self.engine.tokens)
        batch = min(engine.setup.tuning.batch, _BACKGROUND_BATCH if self._kind == "background" else len(tokens))
        marks, checkpoint = self._marks(len(tokens), prompt), 0
        if prompt.step and self._kind == "chat" and not (engine.rewinds or self._passing):
            checkpoint = len(tokens) - prompt.step
            if prompt.after_result:
                # The next turn may leave these steps out, so they must not replace the state at this turn's start.
                self._kind = "branch"
                marks.pop(checkpoint, None)
        with engine.abortable(keep_going):
            while (at := len(engine.tokens)) < len(tokens) and not must_yield():
                yield Reading(at - first, len(tokens) - first)
                if at == checkpoint > 0:
                    engine.take_checkpoint()
                if tokens[at] < 0:
                    assert self._projector
                    self._projector.read(tokens[at])
                    continue
                end = min([at + batch, len(tokens), *(mark for mark in (*marks, checkpoint) if mark > at)])
                end = next((place for place in range(at, end) if tokens[place] < 0), end)
                engine.feed(tokens[at:end])
                if end in marks:
                    self.save("background" if self._kind == "background" else marks[end])

    def _marks(self, size: int, prompt: Prompt) -> dict[int, Kind]:
        """The places in a prompt of `size` tokens at which the state is saved."""
        marks: dict[int, Kind] = {}
        if self._passing:
            marks[prompt.history] = "branch"  # after the examples, or the conversation, that sibling questions share
        if not self.engine.rewinds:
            if self._passing:
                marks[self._parted_at] = "branch"  # what two questions in a row shared, a third is likely to
                if prompt.opening > _WORTH_A_FILE:
                    marks[size - 1] = "branch"  # a long prefill, but for a last token that a longer one may change
            # The template may write this reply differently in the next prompt, and such a model cannot go back.
            marks[size - prompt.opening] = "branch" if self._passing else self._kind
        return marks | {prompt.prefix: "prefix"}

    def put_aside(self) -> None:
        """Save all that a later prompt may go on from, because the cache is about to be lost."""
        self.save()
        if self.engine.checkpoint and not self.engine.rewinds:
            self.engine.restore()
            self.save("branch")

    def save(self, kind: Kind | None = None, making_way_for: Path | None = None) -> None:
        engine, states = self.engine, self._states
        if len(engine.tokens) < _WORTH_A_FILE or (self._passing and kind in (None, "chat")):
            return
        kind = kind or self._kind
        if kind != "prefix" and any(self._covers(old) for old in states.tokens.values()):
            return
        if kind == "branch" and any(self._is_just_behind(old) for old in states.tokens.values()):
            return
        states.save(engine.tokens, kind, engine.state_size(), self.disk_limit, engine.write_state)
        if kind == "chat" and engine.tokens in states.tokens.values() and not making_way_for:
            states.drop_earlier(engine.tokens, keep=0 if engine.rewinds else 2)

    def _covers(self, old: list[int]) -> bool:
        now = self.engine.tokens
        return shared_start(old, now) == len(now) if self.engine.rewinds else old == now

    def _is_just_behind(self, old: list[int]) -> bool:
        now = self.engine.tokens
        return len(now) - len(old) < _WORTH_A_FILE and now[: len(old)] == old

    def _reuse(self, cached: list[int], tokens: list[int]) -> Reuse:
        return reusable(cached, tokens, rewinds=self.engine.rewinds, shifts=self.engine.shifts)
