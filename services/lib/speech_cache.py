"""Phrases that have been spoken, as WAV files named by a hash. Audio cannot be searched, so `forget` deletes all."""

import contextlib
import hashlib
import io
import os
import time
import wave
from pathlib import Path

import msgspec

from hearth.bus.messages.tts import Audio, Speak
from hearth.configs.paths import Home, private_folder
from hearth.configs.textfile import write_atomically
from hearth.services.lib.disk import recency

_CLEARED = "cleared"  # holds when that last happened


def clear(home: Home) -> None:
    """Any process may call it. The time is written first, so a phrase that is being stored is caught either way."""
    write_atomically(private_folder(home.speech) / _CLEARED, repr(time.time()).encode())
    for path in home.speech.iterdir():
        if path.name != _CLEARED:
            path.unlink(missing_ok=True)


class SpeechCache:
    """A cache that fails costs time, and nothing else."""

    def __init__(self, home: Home) -> None:
        self._folder = home.speech

    def _path(self, request: Speak) -> Path:
        voice = os.stat(request.voice)
        key = (request.text, request.voice, voice.st_size, voice.st_mtime_ns, request.profile, request.rate)
        return self._folder / f"{hashlib.sha256(msgspec.msgpack.encode(key)).hexdigest()[:32]}.wav"

    def get(self, request: Speak) -> Audio | None:
        try:
            path = self._path(request)
            with wave.open(str(path)) as file:
                samples = file.readframes(file.getnframes())
                if len(samples) != 2 * file.getnframes() or not file.getframerate():
                    return None
                _mark_used(path)
                return Audio(samples, file.getframerate(), cached=True)
        except (OSError, EOFError, RuntimeError, wave.Error):
            return None

    def put(self, request: Speak, audio: Audio, limit: int) -> None:
        """Store it, and then drop the least recently used until `limit` bytes are left."""
        with contextlib.suppress(OSError, ValueError):
            private_folder(self._folder)
            if len(audio.samples) < limit and not self._cleared_since(request.since):
                write_atomically(path := self._path(request), as_wav(audio))
                _mark_used(path)
                if self._cleared_since(request.since):
                    path.unlink(missing_ok=True)
            found = {path: path.stat() for path in self._folder.glob("*.wav")}
            files = sorted((recency(status.st_mtime), status.st_size, path) for path, status in found.items())
            excess = sum(size for _, size, _ in files) - limit
            for _, size, path in files:
                if excess > 0:
                    path.unlink(missing_ok=True)
                    excess -= size

    def _cleared_since(self, moment: float) -> bool:
        marker = self._folder / _CLEARED
        return marker.exists() and float(marker.read_bytes()) >= moment


def _mark_used(path: Path) -> None:
    """By a finer clock than the one that the system stamps files with."""
    os.utime(path, ns=(now := time.time_ns(), now))


def as_wav(audio: Audio) -> bytes:
    with wave.open(data := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, audio.rate, 0, "NONE", ""))
        file.writeframes(audio.samples)
    return data.getvalue()
