"""A Piper voice on onnxruntime. Piper is under the GPL, and no other module imports it."""

import json
import logging
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import soxr
from piper import PiperConfig, PiperVoice, SynthesisConfig

from hearth.bus.messages.tts import Audio, Speak
from hearth.configs import hardware
from hearth.configs.errors import Code, HearthError
from hearth.services.tts import effects

_MOST_THREADS = 4
# Memory grows with the length of one run, and a cancel has to wait for its end.
_MOST_PHONEMES = 160
_ENDS_SENTENCE = re.compile(r"[.!?:。！？][\"')”]*$")

logging.getLogger("piper").setLevel(logging.ERROR)  # its warnings quote the text


class Synthesizer:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(hardware.physical_cores(), _MOST_THREADS)
        options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        try:
            self._source = (path, path.stat().st_mtime_ns)
            config = PiperConfig.from_dict(json.loads(Path(f"{path}.json").read_bytes()))
            session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime has no exception class of its own to catch
            pulled = path.name == "model.onnx"
            fix = f"Run `hearth pull --force {path.parent.name}`" if pulled else "Replace it and its .json"
            raise HearthError(f"The voice {path} is damaged. {fix}.", Code.BAD_MODEL) from error
        if config.phoneme_type == "pinyin":
            raise HearthError(
                f"The voice {path} downloads files of its own as it runs. Set voice.tts_model to another.",
                Code.BAD_MODEL,
            )
        self._voice = PiperVoice(session, config)
        self._voice.phonemize("a")  # which loads the dictionaries

    def is_from(self, path: Path) -> bool:
        return path.exists() and self._source == (path, path.stat().st_mtime_ns)

    def speak(self, request: Speak, keep_going: Callable[[], bool]) -> Iterator[Audio]:
        voice, profile = self._voice, request.profile
        own_rate, rate = voice.config.sample_rate, request.rate
        manner = SynthesisConfig(
            length_scale=voice.config.length_scale / profile.pace,
            noise_scale=voice.config.noise_scale * profile.variation,
            noise_w_scale=voice.config.noise_w_scale * profile.variation,
        )
        # To Piper, double brackets enclose phonemes.
        sentences = voice.phonemize(re.sub(r"[][\x00-\x1f]", " ", request.text))
        for number, sentence in enumerate(sentences, 1):
            runs = list(_runs(sentence))
            for run in runs:
                if not keep_going():
                    return
                raw = voice.phoneme_ids_to_audio(voice.phonemes_to_ids(run), manner)
                samples = np.asarray(raw, np.float32).reshape(-1)
                if rate != own_rate:
                    samples = soxr.resample(samples, own_rate, rate)
                rests = run is runs[-1] and (number < len(sentences) or _ENDS_SENTENCE.search(request.text))
                silence = bytes(2 * round(rate * profile.pause)) if rests else b""
                yield Audio(effects.to_pcm(effects.apply(samples, rate, profile)) + silence, rate)


def _runs(phonemes: list[str]) -> Iterator[list[str]]:
    """A long sentence is cut after a comma, or else between two words."""
    while len(phonemes) > _MOST_PHONEMES:
        places = range(_MOST_PHONEMES, _MOST_PHONEMES // 3, -1)
        cut = next((at for marks in (",;:", " ") for at in places if phonemes[at - 1] in marks), _MOST_PHONEMES)
        yield phonemes[:cut]
        phonemes = phonemes[cut:]
    if any(phoneme.isalpha() for phoneme in phonemes):
        yield phonemes
