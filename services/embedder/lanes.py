"""Two lanes to the embedding model: queries on a thread of their own, passages on idle cores."""

import asyncio
import functools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hearth.bus.call import Call
from hearth.bus.messages.embedder import MAX_TEXTS, Embed
from hearth.configs import hardware, posix
from hearth.configs.errors import Code, HearthError
from hearth.services.embedder.model import Encoder
from hearth.services.lib.models.catalog import embedding_model, installed

_MOST_BULK_THREADS = 4
_SHORT_QUERY = 200  # characters, which take a millisecond or two: too little to hand to a thread


class Lanes:
    def __init__(self) -> None:
        self._queries = ThreadPoolExecutor(1, "query")
        threads = min(hardware.physical_cores(), _MOST_BULK_THREADS)
        self._bulk = ThreadPoolExecutor(threads, "bulk", initializer=posix.lower_thread_priority)
        self._encoders: dict[Path, Encoder] = {}

    async def embed(self, request: Embed, call: Call) -> list[bytes]:
        if len(request.texts) > MAX_TEXTS:
            raise HearthError(f"At most {MAX_TEXTS} texts can be embedded in one request.", Code.TOO_LARGE)
        settings = call.context.settings.embedding
        entry = embedding_model(settings.model)
        folder = installed(entry, Path(call.context.models))
        if folder not in self._encoders:
            await call.in_thread(self._queries, lambda: self._encoders.setdefault(folder, Encoder(entry, folder)))
        encoder, texts = self._encoders[folder], request.texts
        if request.query and len(texts) == 1 and len(texts[0]) <= _SHORT_QUERY:
            return encoder.encode(texts, query=True)
        if request.query:
            return await call.in_thread(self._queries, lambda: encoder.encode(texts, query=True) if texts else [])

        # Texts of like length share a batch, so that little of it is padding.
        order = sorted(range(len(texts)), key=lambda number: len(texts[number]))
        batches = [order[start : start + settings.batch] for start in range(0, len(order), settings.batch)]
        loop = asyncio.get_running_loop()
        # These threads may wait long for a core, and a batch is short, so a cancel does not wait for them.
        jobs = [
            loop.run_in_executor(self._bulk, functools.partial(encoder.encode, [texts[n] for n in batch], query=False))
            for batch in batches
        ]
        async with call.queued():  # beside a long compile, a batch at this priority can take minutes
            vectors = [vector for batch in await asyncio.gather(*jobs) for vector in batch]
        return [vector for _, vector in sorted(zip(order, vectors, strict=True))]
