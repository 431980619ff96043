"""Where speech goes: to the speaker, or into a WAV file."""

import asyncio
import os
import sys
import time
from pathlib import Path
from typing import Any, Protocol

from hearth.bus.messages.tts import Audio
from hearth.configs.errors import HearthError, UsageError, explain
from hearth.configs.textfile import write_atomically
from hearth.services.gateway.setup import audio_devices
from hearth.services.lib.speech_cache import as_wav

RATE = 22_050  # of most voices
# No more is made than this ahead of the ear, so that the chat model keeps the cores while it writes.
_LEAD_SECONDS = 3.0
_POLL_SECONDS = 0.03


class Outlet(Protocol):
    rate: int

    @property
    def seconds(self) -> float:
        """How much has been played or written."""

    def put(self, audio: Audio) -> None: ...

    async def wants_more(self) -> None: ...

    async def finish(self) -> None: ...

    def close(self) -> None:
        """At once, whether or not it has finished."""


class Speaker:
    def __init__(self, device: str) -> None:
        self._waiting = bytearray()
        self._played = 0
        self._called = time.monotonic()
        self._stream = audio_devices.open_stream("output", device, RATE, self._fill)
        self.rate: int = round(self._stream.samplerate)

    def _fill(self, out: Any, *_: object) -> None:
        """Runs in PortAudio's thread, which only takes from the front of what waits."""
        taken = bytes(self._waiting[: len(out)])
        del self._waiting[: len(taken)]
        out[:] = taken.ljust(len(out), b"\0")
        self._played, self._called = self._played + len(taken), time.monotonic()

    @property
    def seconds(self) -> float:
        return self._played / 2 / self.rate

    def put(self, audio: Audio) -> None:
        self._waiting += audio.samples

    async def wants_more(self) -> None:
        await self._until_left(_LEAD_SECONDS)

    async def finish(self) -> None:
        await self._until_left(0)
        await asyncio.sleep(self._stream.latency + _POLL_SECONDS)

    async def _until_left(self, seconds: float) -> None:
        while len(self._waiting) > seconds * 2 * self.rate:
            await asyncio.sleep(_POLL_SECONDS)
            if time.monotonic() - self._called > audio_devices.LOST_SECONDS:
                raise audio_devices.lost("output")

    def close(self) -> None:
        audio_devices.close_stream(self._stream)


class WavFile:
    """It is written whole or not at all. `-` is stdout."""

    rate = RATE

    def __init__(self, name: str) -> None:
        self.path = None if name == "-" else Path(os.path.expanduser(name)).absolute()
        self._samples = bytearray()
        if self.path is None:
            if sys.stdout.isatty():
                raise UsageError("Audio cannot go to a terminal. Give -o a file, or pipe the output.")
        elif self.path.is_dir() or self.path.suffix.lower() not in ("", ".wav"):
            raise UsageError(f"Hearth writes speech as WAV. Give -o a file whose name ends in .wav, not {name}.")
        elif not self.path.parent.is_dir():
            raise UsageError(f"The folder {self.path.parent} does not exist. Check the path after -o.")

    @property
    def seconds(self) -> float:
        return len(self._samples) / 2 / self.rate

    def put(self, audio: Audio) -> None:
        self._samples += audio.samples

    async def wants_more(self) -> None:
        pass

    async def finish(self) -> None:
        data = as_wav(Audio(bytes(self._samples), self.rate))
        if self.path is None:
            sys.stdout.buffer.write(data)
            return
        try:
            if self.path.exists() and not self.path.is_file():  # a device or a pipe
                self.path.write_bytes(data)
            else:
                write_atomically(self.path, data, 0o666)
        except OSError as error:
            reason = f"Cannot write {self.path}: {error.strerror}. Give -o another place."
            raise (not isinstance(error, PermissionError) and explain(error)) or HearthError(reason) from None

    def close(self) -> None:
        pass
