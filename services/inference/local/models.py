"""Serves local models: one loaded at a time, and requests take turns."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing
from pathlib import Path

from msgspec.structs import replace

from hearth.bus.call import Call
from hearth.bus.messages.inference import Generate, Loading, Message, ModelEvent, ModelInfo, ToolSpec, Usage
from hearth.bus.messages.supervisor import GetStatus, Reserve
from hearth.configs import hardware
from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import Home
from hearth.services.inference.local import engine
from hearth.services.inference.local.engine import Engine, Setup
from hearth.services.inference.local.queue import Queue
from hearth.services.inference.local.reader import Reader
from hearth.services.inference.local.reply import Reply, check_fits
from hearth.services.inference.local.sampler import Sampler
from hearth.services.inference.local.scoring import Scoring
from hearth.services.inference.local.vision import IMAGE_TOKENS
from hearth.services.inference.local.vocabulary import Vocabulary
from hearth.services.inference.pace import Pace
from hearth.services.lib.call_syntax import CALL_OPENS, LIST_OPENS, Form
from hearth.services.lib.models import catalog, choice
from hearth.services.lib.models.catalog import MB, Sampling, size_text

log = logging.getLogger(__name__)
# The steps of one turn follow each other faster than this, and only the last one's state is worth writing.
_SAVE_AFTER_SECONDS = 0.5
_KEPT_VOCABULARIES = 3
# For benchmarks: with this variable set, any model reads as many tokens as one that cannot rewind its cache would.
_NO_REWIND = "LLAMA_NO_REWIND"
# A hybrid model keeps a copy of its recurrent state for each token of a guess, so its guesses are short.
_SNAPSHOTS = 3
# What a required call starts with, by the model's form. None is a model that is told of its tools in words.
_CALL_STARTS: dict[Form | None, str] = {
    "json": CALL_OPENS,
    "xml": CALL_OPENS,
    "minicpm": "<function name=",
    "python": LIST_OPENS,
    None: CALL_OPENS + '{"name":',
}


class LocalModels:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._model_thread = ThreadPoolExecutor(1, "model")
        # Apart from the model's thread, so that counting tokens never waits for another client's reply.
        self._text_thread = ThreadPoolExecutor(1, "text")
        self._queue = Queue()
        self._reader: Reader | None = None
        self._loaded_bytes = 0
        self._saving: asyncio.TimerHandle | None = None
        self._vocabularies: dict[tuple[Path, tuple[int, int]], Vocabulary] = {}
        self._pace = Pace()
        self._cores = hardware.physical_cores()

    async def describe(self, call: Call, *, fresh: bool = False) -> ModelInfo:
        setup, vocabulary = await self._resolve(call)
        if fresh:
            await self._check_memory(setup, vocabulary, call)
        entry = catalog.chat_models().get(setup.path.stem)
        billions = (entry and entry.active_billions) or vocabulary.parameters / 1e9
        return ModelInfo(
            setup.path.stem,
            setup.context,
            self._pace.of(setup, choice.estimated_read_rate(billions, setup.threads, setup.gpu_layers != 0)),
            call.context.settings.model,
            tools=vocabulary.has_tools,
            vision=catalog.projector_of(setup.path).exists(),
            thinking=vocabulary.thinks,
            grammar=True,
            parameters=vocabulary.parameters,
            prefill=True,
            policy=(entry and entry.policy) or catalog.default_policy(vocabulary.has_tools, vocabulary.parameters),
        )

    async def count(self, texts: list[str], call: Call) -> list[int]:
        _, vocabulary = await self._resolve(call)
        return await call.in_thread(self._text_thread, lambda: [len(vocabulary.tokenize(text)) for text in texts])

    async def measure(self, messages: list[Message], tools: tuple[ToolSpec, ...], call: Call) -> int:
        _, vocabulary = await self._resolve(call)
        prompt = await call.in_thread(self._text_thread, lambda: vocabulary.prompt(messages, tools))
        return len(prompt.text_tokens) + IMAGE_TOKENS * sum(len(message.images) for message in messages)

    async def load(self, system: list[Message], tools: tuple[ToolSpec, ...], call: Call) -> None:
        setup, vocabulary = await self._resolve(call)

        def work() -> None:
            reader = self._loaded(setup, call)
            prompt = vocabulary.prompt([*system, Message("user", "")], tools if vocabulary.has_tools else ())
            tokens = prompt.text_tokens[: prompt.prefix + 1]
            if 0 < prompt.prefix < setup.context and reader.engine.tokens[: prompt.prefix] != tokens[:-1]:
                reader.recall(tokens, background=False)
                for _ in reader.read(tokens[:-1], prompt._replace(opening=0, step=0), call.keep_going, lambda: False):
                    pass

        async with self._queue.turn(call, background=False):
            await self._make_room(setup, vocabulary, call)
            await call.in_thread(self._model_thread, work)

    async def generate(self, request: Generate, call: Call) -> AsyncGenerator[ModelEvent]:
        setup, vocabulary = await self._resolve(call)
        if request.require_tool:
            request = replace(request, prefill=_CALL_STARTS[vocabulary.call_form])
        thinking = request.thinking != "off" and not (request.grammar or request.prefill)
        tools = request.tools if vocabulary.has_tools else ()
        prompt = await call.in_thread(
            self._text_thread,
            lambda: vocabulary.prompt(
                request.messages, tools, thinking=thinking, prefill=request.prefill, choices=request.choices
            ),
        )
        check_fits(len(prompt.text_tokens), setup.context)
        entry = catalog.chat_models().get(setup.path.stem)
        sampling = entry.sampling if entry else Sampling()
        # Thinking models loop when they always take the likeliest token.
        sampling = replace(sampling, temperature=request.temperature or (sampling.temperature if thinking else 0))

        def produce() -> Iterator[ModelEvent]:
            if not self._is_loaded(setup):
                yield Loading(setup.path.stem)
            reader = self._loaded(setup, call)
            yield from reply.run(reader, call.keep_going, lambda: request.background and self._queue.has_urgent())

        with closing(Sampler(vocabulary, sampling, request.grammar)) as sampler:
            reply: Reply | Scoring
            if request.choices:
                reply = Scoring(request, prompt, vocabulary)
            else:
                reply = Reply(request, prompt, vocabulary, sampler, call.context.settings.inference)
            try:
                while not reply.done:
                    async with (
                        self._queue.turn(call, background=request.background),
                        aclosing(call.stream_from_thread(self._model_thread, produce)) as events,
                    ):
                        await self._make_room(setup, vocabulary, call)
                        async for event in events:
                            if isinstance(event, Usage) and len(prompt.parts) == 1 and not request.background:
                                self._pace.learn(setup, event)
                            yield event
            finally:
                self._save_soon()

    async def forget(self, call: Call, delete_files: Callable[[], None]) -> None:
        """Drop all that the model has read. It waits for the reply in progress, which would save its state again."""

        def work() -> None:
            if self._reader:
                self._reader.forget()
            delete_files()

        async with self._queue.turn(call, background=False):
            await call.in_thread(self._model_thread, work)

    async def save(self) -> None:
        """Before the service stops."""

        def work() -> None:
            if self._reader:
                self._reader.put_aside()

        await asyncio.wrap_future(self._model_thread.submit(work))

    def _save(self) -> None:
        if self._reader:
            self._reader.save()

    def _save_soon(self) -> None:
        def when_idle() -> None:
            if not self._queue.busy:
                self._model_thread.submit(self._save)

        if self._saving:
            self._saving.cancel()
        self._saving = asyncio.get_running_loop().call_later(_SAVE_AFTER_SECONDS, when_idle)

    async def _resolve(self, call: Call) -> tuple[Setup, Vocabulary]:
        settings = call.context.settings
        path = catalog.weights_of(settings.model, Path(call.context.models))
        status = path.stat()
        key = (path, (status.st_size, status.st_mtime_ns))

        def read() -> Vocabulary:
            if key not in self._vocabularies:
                recent = list(self._vocabularies.items())[1 - _KEPT_VOCABULARIES :]
                self._vocabularies = dict([*recent, (key, Vocabulary(path))])
            return self._vocabularies[key]

        vocabulary = self._vocabularies.get(key) or await call.in_thread(self._text_thread, read)
        wanted = settings.inference
        context = min(wanted.context, vocabulary.trained_context)
        gpu_layers = wanted.gpu_layers if choice.uses_gpu(wanted) else 0
        tuning = engine.GPU if gpu_layers else engine.CPU
        snapshots = _SNAPSHOTS if wanted.lookup and vocabulary.recurrent_bytes else 0
        return Setup(*key, context, wanted.threads or self._cores, gpu_layers, tuning, snapshots), vocabulary

    def _is_loaded(self, setup: Setup) -> bool:
        reader = self._reader
        return reader is not None and reader.engine.setup == setup

    async def _check_memory(self, setup: Setup, vocabulary: Vocabulary, call: Call) -> int:
        """What the model takes, if it fits."""
        entry, settings = catalog.chat_models().get(setup.path.stem), call.context.settings.inference
        weights, cache = setup.stamp[0], (entry.kv_kilobytes * 1024 if entry else vocabulary.kv_bytes) * setup.context
        cache += vocabulary.recurrent_bytes * (setup.snapshots + 2)  # with the state itself and its checkpoint
        if self._is_loaded(setup) and not settings.memory_gigabytes:
            return weights + cache
        idle = (await call.bus.call(GetStatus())).idle_mb * 2**20
        loaded = self._loaded_bytes if self._reader else 0
        if weights + cache + choice.BUFFER_BYTES > (free := choice.free_memory(settings, loaded + idle)):
            raise HearthError(
                f"{setup.path.stem} needs {size_text(weights + cache + choice.BUFFER_BYTES)} of memory, and "
                f"{size_text(free)} is free. Its weights take {size_text(weights)} and its context {size_text(cache)}: "
                "choose a smaller model, lower inference.context, or close other programs.",
                Code.NO_MEMORY,
            )
        return weights + cache

    async def _make_room(self, setup: Setup, vocabulary: Vocabulary, call: Call) -> None:
        if not self._is_loaded(setup):
            size = await self._check_memory(setup, vocabulary, call)
            video = choice.free_video_memory(call.context.settings.inference)
            await call.bus.call(Reserve(max(1, (size - video) // 2**20)))
            self._loaded_bytes = size

    def _loaded(self, setup: Setup, call: Call) -> Reader:
        if not self._is_loaded(setup):
            old, self._reader = self._reader, None
            if old:
                old.close()
            log.info("Loading %s: context %d, %d threads, %d GPU layers", setup.path.name, *setup[2:5])
            self._reader = Reader(Engine(setup, call.keep_going), self._home.model_states)
        assert self._reader
        self._reader.disk_limit = call.context.settings.inference.cache_megabytes * MB
        self._reader.engine.allow_rewinding(not call.context.environment.get(_NO_REWIND))
        return self._reader
