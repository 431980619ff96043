"""Cuts a recording at its pauses into what Whisper takes at once. Silence is left out, since it invents words there."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hearth.services.lib import speech_levels
from hearth.services.lib.speech_levels import FRAME_SECONDS, SHORTEST_SPEECH, Floats
from hearth.services.stt.recordings import RATE

_FRAME = round(RATE * FRAME_SECONDS)
_LONGEST = 25 * RATE
_MARGIN_FRAMES = 20  # kept on either side of speech
_PAUSE_FRAMES = 15
_PEAK = 0.7


class Window(NamedTuple):
    speech: Floats  # empty if there is none
    start: float  # of the speech, in seconds
    end: float
    until: float  # where the next window begins


def cut(blocks: Iterable[Floats]) -> Iterator[Window]:
    waiting, offset = np.zeros(0, np.float32), 0
    for block in blocks:
        waiting = np.concatenate([waiting, block])
        while len(waiting) > _LONGEST:
            length = _quietest_moment(waiting[:_LONGEST])
            yield _window(waiting[:length], offset)
            waiting, offset = waiting[length:], offset + length
    yield _window(waiting, offset)


def _quietest_moment(samples: Floats) -> int:
    """In the second half."""
    half = len(samples) // 2
    around = np.convolve(speech_levels.levels(samples[half:], RATE), np.ones(_PAUSE_FRAMES), "valid")
    return half + (int(around.argmin()) + _PAUSE_FRAMES // 2) * _FRAME


def _window(samples: Floats, offset: int) -> Window:
    until = (offset + len(samples)) / RATE
    levels = speech_levels.levels(samples, RATE)
    if len(levels) < SHORTEST_SPEECH or (loud := levels > speech_levels.threshold(levels)).sum() < SHORTEST_SPEECH:
        return Window(samples[:0], until, until, until)
    kept = np.convolve(loud, np.ones(2 * _MARGIN_FRAMES + 1))[_MARGIN_FRAMES:-_MARGIN_FRAMES] > 0
    speech = samples[: len(kept) * _FRAME].reshape(-1, _FRAME)[kept].reshape(-1)
    first, last = offset / RATE + np.flatnonzero(loud)[[0, -1]] * FRAME_SECONDS
    return Window(speech * (_PEAK / np.abs(speech).max()), float(first), float(last) + FRAME_SECONDS, until)
