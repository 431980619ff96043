"""The handlers of the stt service."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from hearth.bus.call import Call
from hearth.bus.messages.stt import Heard, LoadWhisper, Segment, TranscribeFile, TranscribeSamples
from hearth.bus.messages.supervisor import Reserve
from hearth.services.lib import voice_extra

if TYPE_CHECKING:
    from hearth.services.stt.whisper import Whisper


class Stt:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "whisper")
        self._loaded: Whisper | None = None

    def _whisper(self, model: str) -> "Whisper":
        from hearth.services.stt.whisper import Whisper

        if self._loaded is None or self._loaded.folder != Path(model):
            self._loaded = None  # so that two models are never in memory
            self._loaded = Whisper(Path(model))
        return self._loaded

    async def _make_room(self, model: str, call: Call) -> None:
        voice_extra.require(*voice_extra.HEARING)
        weights = Path(model, "model.bin")
        if weights.exists() and not (self._loaded and self._loaded.folder == weights.parent):
            await call.bus.call(Reserve(max(1, weights.stat().st_size >> 20)))

    async def load(self, request: LoadWhisper, call: Call) -> None:
        await self._make_room(request.model, call)
        await call.in_thread(self._thread, lambda: self._whisper(request.model))

    async def transcribe(self, request: TranscribeFile | TranscribeSamples, call: Call) -> Heard:
        await self._make_room(request.model, call)
        # One window can take a slow machine longer than the supervisor waits for progress.
        async with call.queued():
            return await call.in_thread(self._thread, lambda: self._transcribe(request, call))

    def _transcribe(self, request: TranscribeFile | TranscribeSamples, call: Call) -> Heard:
        from hearth.services.stt import recordings, windows

        settings = call.context.settings.voice
        if isinstance(request, TranscribeFile):
            blocks = recordings.from_file(Path(os.fsdecode(request.path)), request.name, settings.max_minutes)
        else:
            blocks = recordings.from_samples(request.samples, request.rate)
        language = None if settings.language in ("", "auto") else settings.language.lower()
        segments, confidences, seconds = [], [], 0.0
        for window in windows.cut(blocks):
            if not call.keep_going():
                break
            seconds = window.until
            if window.speech.size and (words := self._whisper(request.model).hear(window.speech, language)):
                segments.append(Segment(round(window.start, 2), round(window.end, 2), words.text))
                confidences.append(words.confidence)
                language = words.language
        text, confidence = " ".join(one.text for one in segments), sum(confidences) / max(1, len(confidences))
        return Heard(text, language if segments else None, round(seconds, 2), round(confidence, 3), segments)
