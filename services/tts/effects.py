"""What a profile does to the samples: shelves for bass and treble, a compressor, and a set loudness."""

import math

import numpy as np

from hearth.bus.messages.tts import Profile
from hearth.services.lib.speech_levels import Floats

_BASS_HZ, _TREBLE_HZ = 200.0, 3500.0
_STEP_SECONDS, _ATTACK_SECONDS, _RELEASE_SECONDS = 0.005, 0.005, 0.06
_CEILING = 0.97
_PADDING = 1024  # samples, so that a filter's tail does not wrap round


def apply(samples: Floats, rate: int, profile: Profile) -> Floats:
    if not samples.any():
        return samples
    samples = equalise(samples, rate, profile.bass_db, profile.treble_db)
    samples = compress(samples, rate, profile.threshold_db, profile.ratio)
    return normalise(samples, rate, profile.loudness_db)


def equalise(samples: Floats, rate: int, bass_db: float, treble_db: float) -> Floats:
    """Two shelves with no shift of phase. Each has half of its gain at its corner."""
    if not (bass_db or treble_db):
        return samples
    size = 1 << (len(samples) + _PADDING).bit_length()
    hertz = np.fft.rfftfreq(size, 1 / rate)
    decibels = bass_db / (1 + (hertz / _BASS_HZ) ** 4) + treble_db * (1 - 1 / (1 + (hertz / _TREBLE_HZ) ** 4))
    shaped = np.fft.irfft(np.fft.rfft(samples, size) * 10 ** (decibels / 20), size)
    return shaped[: len(samples)].astype(np.float32)


def compress(samples: Floats, rate: int, threshold_db: float, ratio: float) -> Floats:
    """The threshold is relative to the average level, so that it means the same for every voice."""
    if ratio == 1:
        return samples
    power = (_steps(samples, rate) ** 2).mean(axis=1)
    attack, release = (math.exp(-_STEP_SECONDS / seconds) for seconds in (_ATTACK_SECONDS, _RELEASE_SECONDS))
    excess = np.maximum(0, 10 * np.log10(power / power.mean() + 1e-12) - threshold_db)
    held, reductions = 0.0, []
    for wanted in (excess * (1 - 1 / ratio)).tolist():
        held = wanted + (held - wanted) * (attack if wanted > held else release)
        reductions.append(held)
    return _scaled(samples, rate, (10 ** (-np.array(reductions) / 20)).astype(np.float32))


def normalise(samples: Floats, rate: int, loudness_db: float) -> Floats:
    """Bring the RMS to a level, and turn down around any peak that would then clip."""
    samples = samples * np.float32(10 ** (loudness_db / 20) / np.sqrt(np.mean(samples**2)))
    allowed = _CEILING / np.maximum(np.abs(_steps(samples, rate)).max(axis=1), _CEILING)
    around = np.pad(allowed, 1, "edge")
    return _scaled(samples, rate, np.minimum(allowed, np.minimum(around[:-2], around[2:])))


def to_pcm(samples: Floats) -> bytes:
    return np.rint(np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes()


def _steps(samples: Floats, rate: int) -> Floats:
    size = round(rate * _STEP_SECONDS)
    return np.pad(samples, (0, -len(samples) % size)).reshape(-1, size)


def _scaled(samples: Floats, rate: int, gains: Floats) -> Floats:
    """With a gain for each step, and a ramp from each to the next."""
    middles = (np.arange(len(gains)) + 0.5) * round(rate * _STEP_SECONDS)
    return (samples * np.interp(np.arange(len(samples)), middles, gains)).astype(np.float32)
