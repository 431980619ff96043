"""The clock, token counts and cost of one turn, over however many replies it takes."""

import time

from hearth.bus.messages.agent import TurnStats
from hearth.bus.messages.inference import Usage


class Meter:
    def __init__(self, whole: "Meter | None" = None) -> None:
        self._whole = whole  # for a role, the meter that it also adds to
        self._began = time.perf_counter()
        self._first_token_s = self._sources_s = self.tool_s = 0.0
        self._context = (0, 0)
        self._replies: list[Usage] = []

    def elapsed(self) -> float:
        return round(time.perf_counter() - self._began, 3)

    def note_token(self) -> None:
        self._first_token_s = self._first_token_s or self.elapsed()

    def note_sources(self) -> None:
        self._sources_s = self.elapsed()

    def note_context(self, limit: int) -> None:
        """The latest reply was to the whole conversation, so it shows how full the context is."""
        if self._replies:
            self._context = (self._replies[-1].prompt_tokens + self._replies[-1].output_tokens, limit)

    def add(self, usage: Usage) -> None:
        self._replies.append(usage)
        if self._whole:
            self._whole.add(usage)

    @property
    def stop(self) -> str:
        """Why the latest reply ended."""
        return self._replies[-1].stop if self._replies else "end"

    def stats(self) -> TurnStats:
        replies = self._replies
        prompt, cached = sum(r.prompt_tokens for r in replies), sum(r.cached_tokens for r in replies)
        output = sum(r.output_tokens for r in replies)
        paid = [r for r in replies if r.cost is not None]
        return TurnStats(
            prompt,
            cached,
            output,
            self._first_token_s,
            self._sources_s,
            self.elapsed(),
            round((prompt - cached) / (sum(r.read_s for r in replies) or 1), 1),
            round(output / (sum(r.write_s for r in replies) or 1), 2),
            sum(r.cost or 0 for r in paid) if paid else None,
            paid[-1].day_cost if paid else None,
            round(self.tool_s, 3),
            *self._context,
        )
