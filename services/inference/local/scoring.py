"""Scores a request's choices from the logits, with one forward pass for each place where they part ways."""

import itertools
import time
from collections.abc import Callable, Iterator

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from hearth.bus.messages.inference import Generate, ModelEvent, Usage
from hearth.services.inference.choices import verdict
from hearth.services.inference.local.reader import Reader
from hearth.services.inference.local.reply import check_fits
from hearth.services.inference.local.vocabulary import Prompt, Vocabulary
from hearth.services.inference.prefixes import shared_start


class Scoring:
    """Like a Reply, it can be set aside between two batches."""

    def __init__(self, request: Generate, prompt: Prompt, vocabulary: Vocabulary) -> None:
        self.done = False
        self._request = request
        self._prompt = prompt
        self._vocabulary = vocabulary
        self._weights = [1.0] * len(prompt.endings)
        self._forks = _forks(prompt.endings)
        self._read = 0  # tokens
        self._read_s = 0.0

    def run(
        self, reader: Reader, keep_going: Callable[[], bool], must_yield: Callable[[], bool]
    ) -> Iterator[ModelEvent]:
        """Ends with `done` set, unless it had to yield."""
        engine, request = reader.engine, self._request
        start = reader.tokens_of(self._prompt)
        while self._forks:
            fork, began = self._forks[0], time.perf_counter()
            tokens = start + fork
            check_fits(len(tokens), engine.setup.context)
            cached = reader.recall(tokens, background=request.background, passing=request.internal)
            prompt = self._prompt._replace(opening=self._prompt.opening + len(fork), step=0)
            yield from reader.read(tokens, prompt, keep_going, must_yield)
            self._read += len(engine.tokens) - cached
            self._read_s += time.perf_counter() - began
            if len(engine.tokens) < len(tokens):
                return
            logits = llama_cpp.llama_get_logits_ith(engine.context, -1)
            self._divide(self._forks.pop(0), np.ctypeslib.as_array(logits, (self._vocabulary.size,)))
        self.done = True
        yield from verdict(request.choices, self._weights, exact=True)
        size = max(len(start), self._read)
        yield Usage(size, size - self._read, 0, self._read_s, 0, "end")

    def _divide(self, fork: list[int], logits: NDArray[np.float32]) -> None:
        """Share out the weight of the choices that get this far, by the token that each needs next."""
        odds = np.exp(logits.astype(np.float64) - logits.max())
        endings = self._prompt.endings
        following = {
            number: ending[len(fork)] if len(ending) > len(fork) else None
            for number, ending in enumerate(endings)
            if ending[: len(fork)] == fork
        }
        onward = [token for token in set(following.values()) if token is not None]
        shares: dict[int | None, float] = {token: float(odds[token]) for token in onward}
        if None in following.values():
            # A choice that ends here is meant by whatever does not go on to a longer one: a full stop, a new line.
            shares[None] = float(np.delete(odds, onward).sum())
        total = sum(shares.values())
        for number, token in following.items():
            self._weights[number] *= shares[token] / total


def _forks(endings: tuple[list[int], ...]) -> list[list[int]]:
    """The tokens up to each place where choices part, in an order that goes back as little as can be."""
    ordered = sorted(endings)
    forks = {tuple(one[: shared_start(one, other)]) for one, other in itertools.pairwise(ordered)}
    return [list(fork) for fork in sorted(forks)]
