"""The log-mel spectrogram that Whisper was trained on."""

import functools

import numpy as np

from hearth.services.lib.speech_levels import Floats
from hearth.services.stt.recordings import RATE

_SIZE, _HOP, _FRAMES = 400, 160, 3000
# Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic above.
_KNEE_HZ, _KNEE_MELS, _LOG_STEP = 1000.0, 15.0, np.log(6.4) / 27


def log_mel(samples: Floats, bands: int) -> Floats:
    """Always of 30 seconds, with silence after the samples."""
    padded = np.pad(np.pad(samples, (0, _SIZE)), _SIZE // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, _SIZE)[::_HOP][:_FRAMES]
    power = np.abs(np.fft.rfft(frames * np.hanning(_SIZE + 1)[:-1].astype(np.float32))) ** 2
    mels = np.zeros((bands, _FRAMES), np.float32)
    mels[:, : len(frames)] = _filters(bands) @ power.T
    logs = np.log10(np.maximum(mels, 1e-10))
    scaled: Floats = (np.maximum(logs, logs.max() - 8) + 4) / 4
    return scaled


@functools.cache
def _filters(bands: int) -> Floats:
    mels = np.linspace(0, _KNEE_MELS + np.log(RATE / 2 / _KNEE_HZ) / _LOG_STEP, bands + 2)
    corners = np.where(mels < _KNEE_MELS, mels / _KNEE_MELS, np.exp(_LOG_STEP * (mels - _KNEE_MELS))) * _KNEE_HZ
    hertz = np.fft.rfftfreq(_SIZE, 1 / RATE)
    triangles = [
        np.interp(hertz, corners[at : at + 3], [0, 2 / (corners[at + 2] - corners[at]), 0]) for at in range(bands)
    ]
    return np.array(triangles, np.float32)
