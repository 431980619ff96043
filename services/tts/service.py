"""The handlers of the tts service. A cached phrase needs neither Piper nor its thread."""

from collections.abc import AsyncGenerator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING

from hearth.bus.call import Call
from hearth.bus.messages.tts import MAX_CHARACTERS, Audio, LoadVoice, Speak
from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import Home
from hearth.services.lib import voice_extra
from hearth.services.lib.models.catalog import MB
from hearth.services.lib.speech_cache import SpeechCache

if TYPE_CHECKING:
    from hearth.services.tts.synthesis import Synthesizer

_LARGEST_CACHED = 4 * MB  # so that it fits in one message


class Tts:
    def __init__(self, home: Home) -> None:
        self._cache = SpeechCache(home)
        self._thread = ThreadPoolExecutor(1, "piper")
        self._loaded: Synthesizer | None = None

    def _synthesizer(self, voice: str) -> "Synthesizer":
        voice_extra.require(*voice_extra.SPEAKING)
        from hearth.services.tts.synthesis import Synthesizer

        if self._loaded is None or not self._loaded.is_from(Path(voice)):
            self._loaded = None  # so that two voices are never in memory
            self._loaded = Synthesizer(Path(voice))
        return self._loaded

    async def load(self, request: LoadVoice, call: Call) -> None:
        await call.in_thread(self._thread, lambda: self._synthesizer(request.voice))

    async def speak(self, request: Speak, call: Call) -> AsyncGenerator[Audio]:
        if len(request.text) > MAX_CHARACTERS:
            raise HearthError(f"At most {MAX_CHARACTERS:,} characters can be spoken in one request.", Code.TOO_LARGE)
        limit = call.context.settings.voice.cache_megabytes * MB
        if limit and (known := self._cache.get(request)):
            yield known
            return

        def produce() -> Iterator[Audio]:
            made = []
            for audio in self._synthesizer(request.voice).speak(request, call.keep_going):
                made.append(audio)
                yield audio
            whole = b"".join(audio.samples for audio in made)
            if 0 < len(whole) <= _LARGEST_CACHED and call.keep_going():
                self._cache.put(request, Audio(whole, made[0].rate), limit)

        async with aclosing(call.stream_from_thread(self._thread, produce)) as pieces:
            async for piece in pieces:
                yield piece
