"""Tells speech from silence and from steady noise, by how far a frame's level stands above the quiet around it."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
FRAME_SECONDS = 0.02
SHORTEST_SPEECH = 6  # frames; a click or a key press is shorter
_BAND_HZ = (150, 4000)  # of a voice, without hum and hiss
_ABOVE_FLOOR_DB = 7.0
_INAUDIBLE_DB = -70.0
_RANGE_DB = 40.0


def from_pcm(samples: bytes) -> Floats:
    return np.frombuffer(samples, "<i2", len(samples) // 2).astype(np.float32) / np.float32(32768)


def levels(samples: Floats, rate: int) -> Floats:
    """Of each whole frame, in decibels below full scale."""
    size = round(rate * FRAME_SECONDS)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    hertz = np.fft.rfftfreq(size, 1 / rate)
    spectrum = np.fft.rfft(frames * np.hanning(size))[:, (hertz >= _BAND_HZ[0]) & (hertz <= _BAND_HZ[1])]
    power = (np.abs(spectrum) ** 2).sum(axis=1) * (16 / 3) / size**2  # 16/3 makes up for the window and one side
    result: Floats = (10 * np.log10(power + 1e-12)).astype(np.float32)
    return result


def threshold(recent: Floats) -> float:
    """The level above which a frame among these is taken for speech."""
    floor, peak = np.percentile(recent, (10, 98))
    return float(max(floor + _ABOVE_FLOOR_DB, peak - _RANGE_DB, _INAUDIBLE_DB))
