"""Picks the next token. A grammar is slow to apply to a whole vocabulary, so it first only checks the pick."""

import ctypes
import secrets
from typing import Any

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from hearth.configs.errors import HearthError, UsageError
from hearth.services.inference.local.engine import Engine
from hearth.services.inference.local.vocabulary import Vocabulary
from hearth.services.lib.models import native
from hearth.services.lib.models.catalog import Sampling

_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])
_SHORTLIST = 256


class Sampler:
    def __init__(self, vocabulary: Vocabulary, sampling: Sampling, grammar: str = "") -> None:
        self._vocabulary = vocabulary
        self._greedy = sampling.temperature <= 0
        self._top_k = sampling.top_k
        self._grammar: Any = None
        if grammar:
            self.hold(grammar)
        self._chain = llama_cpp.llama_sampler_chain_init(llama_cpp.llama_sampler_chain_default_params())
        for step in (
            llama_cpp.llama_sampler_init_top_k(sampling.top_k),
            llama_cpp.llama_sampler_init_top_p(sampling.top_p, 1),
            llama_cpp.llama_sampler_init_temp(sampling.temperature),
            llama_cpp.llama_sampler_init_dist(secrets.randbits(31)),
        ):
            llama_cpp.llama_sampler_chain_add(self._chain, step)

    def close(self) -> None:
        llama_cpp.llama_sampler_free(self._chain)
        self._let_go()

    def hold(self, grammar: str, written: str = "") -> None:
        """From now on, pick only what goes on from `written` in this grammar. If nothing could, pick freely."""
        self._let_go()
        native.take_errors()
        self._grammar = llama_cpp.llama_sampler_init_grammar(self._vocabulary.handle, grammar.encode(), b"root")
        if not self._grammar:
            raise UsageError(f"The grammar is not valid GBNF with a root rule ({native.take_errors()}).")
        for token in self._vocabulary.tokenize(written, markup=True):
            if not self.allows(token):
                self._let_go()
                return
            self.accept(token)

    def accept(self, token: int) -> None:
        if self._grammar and not self._vocabulary.ends_reply(token):
            llama_cpp.llama_sampler_accept(self._grammar, token)

    def allows(self, token: int) -> bool:
        return not self._grammar or bool(len(self._allowed(np.array([(token, 0, 0)], _CANDIDATE))))

    def _let_go(self) -> None:
        if self._grammar:
            llama_cpp.llama_sampler_free(self._grammar)
        self._grammar = None

    def pick(self, engine: Engine, row: int) -> int:
        """The token that follows row `row` of the last batch."""
        logits = np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(engine.context, row), (self._vocabulary.size,))
        token = int(logits.argmax()) if self._greedy else self._among(_likeliest(logits, self._top_k))
        if not self.allows(token):
            allowed = self._allowed(_likeliest(logits, _SHORTLIST))
            allowed = allowed if len(allowed) else self._allowed(_likeliest(logits, len(logits)))
            if not len(allowed):
                raise HearthError("The grammar allows no token of this model's here. Correct the grammar.")
            token = self._among(allowed)
        self.accept(token)
        return token

    def _allowed(self, candidates: NDArray[Any]) -> NDArray[Any]:
        _apply(self._grammar, candidates)
        allowed: NDArray[Any] = candidates[np.isfinite(candidates["logit"])]
        return allowed

    def _among(self, candidates: NDArray[Any]) -> int:
        if self._greedy:
            return int(candidates["id"][candidates["logit"].argmax()])
        result = _apply(self._chain, candidates)
        return int(result.data[result.selected].id)


def _likeliest(logits: NDArray[Any], count: int) -> NDArray[Any]:
    ids = np.argpartition(logits, -count)[-count:] if count < len(logits) else np.arange(len(logits))
    candidates = np.zeros(len(ids), _CANDIDATE)
    candidates["id"], candidates["logit"] = ids, logits[ids]
    return candidates


def _apply(sampler: Any, candidates: NDArray[Any]) -> Any:
    data = candidates.ctypes.data_as(llama_cpp.llama_token_data_p)
    array = llama_cpp.llama_token_data_array(data, len(candidates), -1, False)
    pointer: Any = ctypes.byref(array)
    llama_cpp.llama_sampler_apply(sampler, pointer)
    return array
