"""Any recording as one channel at Whisper's rate, a block at a time, so that its length costs no memory."""

import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from hearth.configs.errors import Code, HearthError
from hearth.services.lib.speech_levels import Floats, from_pcm

RATE = 16_000
_RATES = range(1000, 768_001)
_BLOCK_VALUES = 2**16
_UNKNOWN_LENGTH = 2**62  # libsndfile's count of frames is then the largest that it has
_STREAMED_BYTES = 0x7FFF0000  # a recorder that writes to a pipe claims this much, or more
_WHOLE_ENOUGH = 0.9  # an MP3's length may be an estimate


def from_samples(samples: bytes, rate: int) -> Iterator[Floats]:
    yield soxr.resample(from_pcm(samples), rate, RATE)


def from_file(path: Path, name: str, max_minutes: float) -> Iterator[Floats]:
    try:
        # By its descriptor, so that the content tells the format and the name does not.
        with path.open("rb", buffering=0) as raw:
            if _is_cut_wav(raw.read(4096), path.stat().st_size):
                raise _damaged(name, "it ends before its header says")
            raw.seek(0)
            with soundfile.SoundFile(raw.fileno(), closefd=False) as file:
                yield from _blocks(file, name, max_minutes)
    except OSError as error:
        raise HearthError(f"Cannot read {name}: {error.strerror}. Check the path and who may read it.") from None
    except soundfile.SoundFileError as error:
        raise _damaged(name, getattr(error, "error_string", "").removeprefix("Error : ").rstrip(".")) from None


def _blocks(file: soundfile.SoundFile, name: str, max_minutes: float) -> Iterator[Floats]:
    if file.samplerate not in _RATES:
        raise _damaged(name, f"it claims {file.samplerate:,} samples a second")
    claimed, most = file.frames if file.frames < _UNKNOWN_LENGTH else 0, max_minutes * 60 * file.samplerate
    resampler, done = soxr.ResampleStream(file.samplerate, RATE, 1), 0
    while max(claimed, done) <= most:
        block = np.nan_to_num(file.read(max(1, _BLOCK_VALUES // file.channels), "float32", always_2d=True))
        done += len(block)
        if not len(block) and done < claimed * _WHOLE_ENOUGH:
            raise _damaged(name, "it ends before its header says")
        yield resampler.resample_chunk(_one_channel(np.clip(block, -32768, 32768)), last=not len(block))
        if not len(block):
            return
    length = f"{claimed / file.samplerate / 60:,.1f} minutes, " * (claimed > most)
    raise HearthError(
        f"{name} is too long: {length}over the limit of {max_minutes:g} minutes. Cut it, or raise voice.max_minutes.",
        Code.TOO_LARGE,
    )


def _one_channel(block: Floats) -> Floats:
    """The mean, unless the channels cancel each other or most are silent: then the loudest."""
    mean: Floats = block.mean(axis=1)
    energies = (block**2).sum(axis=0)
    return mean if (mean**2).sum() >= energies.max() / 8 else np.ascontiguousarray(block[:, energies.argmax()])


def _is_cut_wav(head: bytes, size: int) -> bool:
    """libsndfile reads what there is of such a file, and says nothing."""
    at = 12
    while head.startswith(b"RIFF") and at + 8 <= len(head):
        kind, length = struct.unpack_from("<4sI", head, at)
        at += 8
        if kind == b"data":
            return bool(length < _STREAMED_BYTES and size - at < length * _WHOLE_ENOUGH)
        at += length + length % 2
    return False


def _damaged(name: str, reason: str) -> HearthError:
    detail = f" ({reason[0].lower()}{reason[1:]})" if reason else ""
    return HearthError(
        f"{name} is damaged, or is not audio that Hearth reads{detail}. Give it WAV, MP3, FLAC or Ogg.", Code.DAMAGED
    )
