"""Bare llama-cpp-python and llama-server, at their defaults but for threads and context, behind one small interface."""

import contextlib
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import httpx2
from llama_cpp import Llama

from hearth.configs import hardware
from tests.support.servers import llama_server

CONTEXT = 4096
Messages = list[dict[str, str]]


class Timed(NamedTuple):
    text: str
    read: int  # prompt tokens that were not cached
    first_token_s: float
    read_rate: float
    write_rate: float


class Bare:
    def __init__(self, path: Path, *, flash: bool = False) -> None:
        """`flash` turns on flash attention, as llama-server does by default."""
        self.name = "bare llama-cpp-python" + (" with flash attention" if flash else "")
        cores, began = hardware.physical_cores(), time.perf_counter()
        self._model = Llama(
            str(path), n_ctx=CONTEXT, n_threads=cores, n_threads_batch=cores, flash_attn=flash, verbose=False
        )
        self.load_s = time.perf_counter() - began
        self._batches: list[int] = []
        evaluate = self._model.eval
        self._model.eval = lambda tokens: (self._batches.append(len(tokens)), evaluate(tokens))

    def reply(self, messages: Messages, max_tokens: int, *, cached: bool = True) -> Timed:
        if not cached:
            self._model.reset()
        self._batches.clear()
        began, times, text = time.perf_counter(), [], ""
        for chunk in self._model.create_chat_completion(messages, stream=True, temperature=0, max_tokens=max_tokens):
            times.append(time.perf_counter())
            text += chunk["choices"][0]["delta"].get("content") or ""
        read, waited = self._batches[0], times[0] - began
        return Timed(text, read, waited, read / waited, (len(self._batches) - 1) / (times[-1] - times[0]))


class Server:
    name = "llama-server"

    def __init__(self, url: str, load_s: float) -> None:
        self._url = f"{url}/v1/chat/completions"
        self.load_s = load_s

    def reply(self, messages: Messages, max_tokens: int, *, cached: bool = True) -> Timed:
        """The rates are the server's own figures, which leave its HTTP out."""
        body = {
            "messages": messages,
            "max_tokens": max_tokens,
            "temperature": 0,
            "stream": True,
            "cache_prompt": cached,
        }
        with httpx2.Client(trust_env=False, timeout=600) as client:
            began, waited, text = time.perf_counter(), 0.0, ""
            with client.stream("POST", self._url, json=body) as response:
                for line in response.raise_for_status().iter_lines():
                    if line.startswith("data: {"):
                        chunk = json.loads(line.removeprefix("data: "))
                        text += chunk["choices"][0]["delta"].get("content") or ""
                        waited = waited or (time.perf_counter() - began if text else 0.0)
        timings = chunk["timings"]
        return Timed(text, timings["prompt_n"], waited, timings["prompt_per_second"], timings["predicted_per_second"])


@contextlib.contextmanager
def peers(path: Path) -> Iterator[list[Bare | Server]]:
    bare, began = Bare(path), time.perf_counter()
    with llama_server(path, "--ctx-size", str(CONTEXT)) as url:
        yield [bare, Server(url, time.perf_counter() - began)]
