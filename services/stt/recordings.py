"""Any recording as one channel at Whisper's rate, a block at a time, so that its length costs no memory."""

import contextlib
import mmap
import os
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from hearth.configs.errors import Code, HearthError
from hearth.services.lib.speech_levels import Floats, from_pcm
from hearth.services.stt import containers

RATE = 16_000
_RATES = range(1000, 768_001)
_BLOCK = 2**16
_UNKNOWN_LENGTH = 2**62  # libsndfile's count of frames is then the largest that it has
_CUT = "its end is missing"


class _Forward(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Or it seeks after each read, which fails in a FLAC of unknown length."""
        return False


def from_samples(samples: bytes, rate: int) -> Iterator[Floats]:
    yield soxr.resample(from_pcm(samples), rate, RATE)


def from_file(path: Path, name: str, max_minutes: float) -> Iterator[Floats]:
    try:
        _check(path, name, max_minutes)
        for file, _ in _opened(path, name):
            resampler = soxr.ResampleStream(file.samplerate, RATE, 1)
            for block in _blocks(file):
                yield resampler.resample_chunk(_one_channel(np.clip(np.nan_to_num(block), -32768, 32768)))
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
    except OSError as error:
        raise HearthError(f"Cannot read {name}: {error.strerror}. Check the path and who may read it.") from None
    except soundfile.SoundFileError as error:
        raise _damaged(name, getattr(error, "error_string", "").removeprefix("Error : ").rstrip(".")) from None


def _check(path: Path, name: str, max_minutes: float) -> None:
    """Decoding is quick, so a file is read through once before Whisper spends minutes on it."""
    minutes = 0.0
    for file, claimed in _opened(path, name):
        if file.samplerate not in _RATES:
            raise _damaged(name, f"it claims {file.samplerate:,} samples a second")
        per_minute, frames = file.samplerate * 60, 0
        for block in _blocks(file):
            frames += len(block)
            if (length := minutes + max(frames, claimed) / per_minute) > max_minutes:
                excess = (
                    f"{length:,.1f} minutes, " if claimed >= frames else ""
                ) + f"over the limit of {max_minutes:g} minutes"
                raise HearthError(f"{name} is too long: {excess}. Cut it, or raise voice.max_minutes.", Code.TOO_LARGE)
        if frames < claimed * containers.WHOLE_ENOUGH:
            raise _damaged(name, _CUT)
        minutes += frames / per_minute


def _opened(path: Path, name: str) -> Iterator[tuple[_Forward, int]]:
    """Each stream in the file, and the frames that it claims, if it does. Its content tells the format."""
    if not path.stat().st_size:
        raise _damaged(name, "it is empty")
    with path.open("rb", buffering=0) as raw:
        with mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if containers.is_cut_short(data):
                raise _damaged(name, _CUT)
            parts: list[containers.Part | None] = [*containers.streamed_parts(data)] or [None]
        for part in parts:
            # libsndfile closes the descriptor, also when it fails.
            with _Forward(_piped(path, part) if part else os.dup(raw.fileno())) as file:
                yield file, file.frames if file.frames < _UNKNOWN_LENGTH and not (part and part.header) else 0


def _piped(path: Path, part: containers.Part) -> int:
    def feed() -> None:
        with contextlib.suppress(OSError), open(writing, "wb") as pipe, path.open("rb") as source:
            pipe.write(part.header)
            source.seek(part.start)
            while block := source.read(min(_BLOCK, part.end - source.tell())):
                pipe.write(block)

    reading, writing = os.pipe()
    threading.Thread(target=feed, daemon=True).start()
    return reading


def _blocks(file: _Forward) -> Iterator[Floats]:
    while len(block := file.read(max(1, _BLOCK // file.channels), "float32", always_2d=True)):
        yield block


def _one_channel(block: Floats) -> Floats:
    """The mean, unless the channels cancel each other or most are silent: then the loudest."""
    mean: Floats = block.mean(axis=1)
    energies = (block**2).sum(axis=0)
    return mean if (mean**2).sum() >= energies.max() / 8 else np.ascontiguousarray(block[:, energies.argmax()])


def _damaged(name: str, reason: str) -> HearthError:
    detail = f" ({reason[0].lower()}{reason[1:]})" if reason else ""
    return HearthError(
        f"{name} is damaged, or is not audio that Hearth reads{detail}. Give it WAV, MP3, FLAC or Ogg.", Code.DAMAGED
    )
