"""Listens until somebody has spoken and stopped."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from hearth.bus.messages.tts import Audio
from hearth.configs.settings import Voice
from hearth.services.gateway.setup import audio_devices
from hearth.services.lib import speech_levels
from hearth.services.lib.speech_levels import FRAME_SECONDS, SHORTEST_SPEECH

_RATE = 16_000
_RECENT_FRAMES, _ONSET_FRAMES, _BEFORE_FRAMES = 250, 15, 50
_LONGEST_SECONDS, _MOST_BYTES = 120, 12 * 2**20  # a message on the bus holds 16 MB


class Utterance:
    """Feed it samples until it is over. It keeps the second before the speech, and nothing older."""

    def __init__(self, rate: int, pause_seconds: float) -> None:
        self.has_begun = self.is_over = False
        self._rate, self._pause = rate, round(pause_seconds / FRAME_SECONDS)
        self._frame_bytes = 2 * round(rate * FRAME_SECONDS)
        self._samples, self._unread = bytearray(), b""
        self._levels: deque[float] = deque(maxlen=max(_RECENT_FRAMES, 2 * self._pause))

    def add(self, samples: bytes) -> None:
        self._unread += samples
        while len(self._unread) >= self._frame_bytes and not self.is_over:
            frame, self._unread = self._unread[: self._frame_bytes], self._unread[self._frame_bytes :]
            self._samples += frame
            self._levels.append(speech_levels.levels(speech_levels.from_pcm(frame), self._rate)[0])
            recent = np.array(self._levels, np.float32)
            loud = recent > speech_levels.threshold(recent)
            if self.has_begun:
                is_full = len(self._samples) >= min(_MOST_BYTES, _LONGEST_SECONDS * 2 * self._rate)
                self.is_over = is_full or not loud[-self._pause :].any()
            else:
                self.has_begun = bool(loud[-_ONSET_FRAMES:].sum() >= SHORTEST_SPEECH)
                del self._samples[: -_BEFORE_FRAMES * self._frame_bytes]

    @property
    def audio(self) -> Audio:
        return Audio(bytes(self._samples), self._rate)


async def record(settings: Voice, on_open: Callable[[], None]) -> Audio:
    """The microphone is open only for as long as this runs."""
    loop, blocks = asyncio.get_running_loop(), asyncio.Queue[bytes]()

    def take(data: Any, *_: object) -> None:
        loop.call_soon_threadsafe(blocks.put_nowait, bytes(data))

    stream = audio_devices.open_stream("input", settings.input_device, _RATE, take)
    try:
        utterance = Utterance(round(stream.samplerate), settings.pause_seconds)
        while not utterance.is_over:
            async with asyncio.timeout(audio_devices.LOST_SECONDS):
                utterance.add(await blocks.get())
            on_open()
        return utterance.audio
    except TimeoutError:
        raise audio_devices.lost("input") from None
    finally:
        audio_devices.close_stream(stream)
