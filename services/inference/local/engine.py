"""A loaded llama.cpp model and its KV cache. One thread owns it."""

import contextlib
import ctypes
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import llama_cpp

from hearth.configs.errors import Code, HearthError
from hearth.services.inference.local.weights import open_model
from hearth.services.lib.models import native

_ABORTED = 2
_SEQUENCE = llama_cpp.llama_seq_id(0)
# The recurrent and sliding-window part of a state. The rest stays in the cache, where it can be cut back.
_PARTIAL: Any = llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY


class Tuning(NamedTuple):
    batch: int
    flash_attention: int
    keys: int
    values: int


_F16, _Q8 = llama_cpp.GGML_TYPE_F16, llama_cpp.GGML_TYPE_Q8_0
# On a CPU, flash attention slows writing by a third, and 8-bit keys speed reading up by as much.
CPU = Tuning(128, llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED, _Q8, _F16)
GPU = Tuning(512, llama_cpp.LLAMA_FLASH_ATTN_TYPE_AUTO, _F16, _F16)


class Setup(NamedTuple):
    """What a load depends on. A request with another setup replaces the loaded model."""

    path: Path
    stamp: tuple[int, int]  # of the file
    context: int
    threads: int
    gpu_layers: int
    tuning: Tuning
    snapshots: int = 0  # of the recurrent layers, one for each token that they can take back


class Engine:
    def __init__(self, setup: Setup, keep_going: Callable[[], bool]) -> None:
        self.setup = setup
        self.tokens: list[int] = []  # one for each position in the cache
        self.checkpoint = 0  # the number of tokens that `restore` goes back to, if any
        self._checkpoint_data = (ctypes.c_uint8 * 0)()
        self.model = model = open_model(setup.path, gpu_layers=setup.gpu_layers, keep_going=keep_going)
        parameters = llama_cpp.llama_context_default_params()
        parameters.n_ctx = setup.context
        parameters.n_batch = parameters.n_ubatch = setup.tuning.batch
        parameters.n_threads = parameters.n_threads_batch = setup.threads
        parameters.n_rs_seq = setup.snapshots
        _, parameters.flash_attn_type, parameters.type_k, parameters.type_v = setup.tuning
        context = llama_cpp.llama_init_from_model(model, parameters)
        parameters.type_k = parameters.type_v = _F16  # for a model whose heads do not divide into 8-bit blocks
        context = context or llama_cpp.llama_init_from_model(model, parameters)
        if context is None:
            llama_cpp.llama_model_free(model)
            raise HearthError(
                f"Could not make a context of {setup.context} tokens ({native.take_errors()}). "
                "Lower inference.context or inference.gpu_layers.",
                Code.BAD_MODEL,
            )
        self.context = context
        memory = llama_cpp.llama_get_memory(context)
        assert memory is not None
        self._memory = memory
        self._batch = llama_cpp.llama_batch_init(setup.tuning.batch, 0, 1)
        for row in range(setup.tuning.batch):
            self._batch.n_seq_id[row], self._batch.seq_id[row][0] = 1, 0
        self._recurrent = llama_cpp.llama_model_is_recurrent(model) or llama_cpp.llama_model_is_hybrid(model)
        # How many tokens of the last batch can be taken back, even where nothing earlier can.
        self.rollback = llama_cpp.llama_n_rs_seq(context) if self._recurrent else setup.tuning.batch - 1
        self.allow_rewinding(True)

    def allow_rewinding(self, allowed: bool) -> None:
        # Recurrent layers cannot go back, and a sliding window has dropped what going back would need.
        self.rewinds = allowed and not (self._recurrent or llama_cpp.llama_model_n_swa(self.model))
        self.shifts = self.rewinds and bool(llama_cpp.llama_memory_can_shift(self._memory))

    @property
    def state_key(self) -> str:
        """What a saved state is good for."""
        return repr((llama_cpp.__version__, self.setup.path, self.setup.stamp, self.setup.tuning[1:]))

    def close(self) -> None:
        llama_cpp.llama_batch_free(self._batch)
        llama_cpp.llama_free(self.context)
        llama_cpp.llama_model_free(self.model)

    def feed(self, tokens: list[int], *, every_output: bool = False) -> None:
        """Read one batch. The logits of its last token, or of all, can then be sampled."""
        batch, first = self._batch, len(self.tokens)
        batch.n_tokens = len(tokens)
        for row, token in enumerate(tokens):
            batch.token[row], batch.pos[row], batch.logits[row] = token, first + row, every_output
        batch.logits[len(tokens) - 1] = True
        self.check(llama_cpp.llama_decode(self.context, batch))
        self.tokens += tokens

    def check(self, status: int) -> None:
        if status:
            self.rewind(len(self.tokens) if status == _ABORTED and self.rewinds else 0)
        if status == _ABORTED:
            raise HearthError("Cancelled.", Code.CANCELLED)
        if status == 1:
            raise HearthError("The context is full. Use fewer images, or raise inference.context.", Code.CONTEXT_FULL)
        if status:
            raise HearthError(f"The model failed ({native.take_errors() or status}). Try a smaller model or context.")

    @contextlib.contextmanager
    def abortable(self, keep_going: Callable[[], bool]) -> Iterator[None]:
        """Ask between graph operations, so that a cancel does not wait for the batch. Writing is faster without."""
        abort = llama_cpp.ggml_abort_callback(lambda _data: not keep_going())
        llama_cpp.llama_set_abort_callback(self.context, abort, None)
        try:
            yield
        finally:
            llama_cpp.llama_set_abort_callback(self.context, llama_cpp.ggml_abort_callback(), None)

    def rewind(self, length: int) -> None:
        if not length or not llama_cpp.llama_memory_seq_rm(self._memory, 0, length, -1):
            llama_cpp.llama_memory_clear(self._memory, False)
            length = 0
        del self.tokens[length:]
        if length < self.checkpoint:
            self.checkpoint = 0

    def take_checkpoint(self) -> None:
        """Keep in memory what a model that cannot rewind needs to come back here."""
        size = llama_cpp.llama_state_seq_get_size_ext(self.context, _SEQUENCE, _PARTIAL)
        self._checkpoint_data = data = (ctypes.c_uint8 * size)()
        taken = llama_cpp.llama_state_seq_get_data_ext(self.context, data, size, _SEQUENCE, _PARTIAL)
        self.checkpoint = len(self.tokens) if taken else 0

    def restore(self) -> None:
        data = self._checkpoint_data
        restored = llama_cpp.llama_state_seq_set_data_ext(self.context, data, len(data), _SEQUENCE, _PARTIAL)
        self.rewind(self.checkpoint if restored else 0)

    def wipe(self) -> None:
        """Unlike going back to the start, it overwrites the cache."""
        llama_cpp.llama_memory_clear(self._memory, True)
        self.tokens.clear()
        self.checkpoint, self._checkpoint_data = 0, (ctypes.c_uint8 * 0)()

    def close_gap(self, start: int, size: int) -> None:
        """Drop tokens from the middle, and move the later ones up."""
        last = self.tokens[-1]
        self.rewind(len(self.tokens) - 1)
        llama_cpp.llama_memory_seq_rm(self._memory, 0, start, start + size)
        llama_cpp.llama_memory_seq_add(self._memory, 0, start + size, -1, -size)
        del self.tokens[start : start + size]
        self.checkpoint = 0
        self.feed([last])  # the move happens in the next read, which must be neither aborted nor preceded by a save

    def state_size(self) -> int:
        return int(llama_cpp.llama_state_seq_get_size(self.context, _SEQUENCE))

    def write_state(self, path: Path) -> bool:
        tokens = (llama_cpp.llama_token * len(self.tokens))(*self.tokens)
        return bool(
            llama_cpp.llama_state_seq_save_file(self.context, os.fsencode(path), _SEQUENCE, tokens, len(tokens))
        )

    def read_state(self, path: Path) -> bool:
        self.rewind(0)
        tokens, count = (llama_cpp.llama_token * self.setup.context)(), ctypes.c_size_t()
        if not llama_cpp.llama_state_seq_load_file(
            self.context, os.fsencode(path), _SEQUENCE, tokens, len(tokens), ctypes.byref(count)
        ):
            self.rewind(0)
            return False
        self.tokens = list(tokens[: count.value])
        return True
