"""A Whisper model on CTranslate2."""

import math
import re
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import ctranslate2

from hearth.configs import hardware
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.services.lib.speech_levels import Floats
from hearth.services.stt.recordings import RATE
from hearth.services.stt.spectrogram import log_mel

_MOST_THREADS = 4
_SURE_OF_LANGUAGE = 0.7
_NO_SPEECH = 0.5
# The least confidence for words to count, where Whisper itself thinks that there was speech and where it does not.
_A_GUESS, _SURE_OF_WORDS = 0.1, 0.7
_TOKENS_PER_SECOND, _MOST_TOKENS = 32, 448
_WORTH_ANOTHER_PASS = 1.2 * RATE
_TIMESTAMP = re.compile(r"<\|([\d.]+)\|>")
_REPETITIVE = 2.4  # text that compresses by more than this is a loop
_ONLY_SOUNDS = re.compile(r"(?:\W|\[[^]]*\]|\([^)]*\)|\*[^*]*\*)*+")  # as in "[Music]"
# Byte-level BPE writes each byte that is not printable as a character from U+0100 on.
_UNPRINTABLE = [byte for byte in range(256) if byte == 0x20 or not chr(byte).isprintable()]
_AS_BYTES = dict(enumerate(_UNPRINTABLE, 0x100))


class Words(NamedTuple):
    text: str
    language: str
    confidence: float


class Whisper:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        threads = min(hardware.physical_cores(), _MOST_THREADS)
        try:
            self._model = ctranslate2.models.Whisper(str(folder), compute_type="int8", intra_threads=threads)
        except (RuntimeError, ValueError, IndexError, MemoryError) as error:
            fix = f"Run `hearth pull --force {folder.name}`, or replace it"
            raise HearthError(f"The Whisper model in {folder} is damaged. {fix}.", Code.BAD_MODEL) from error

    def hear(self, samples: Floats, language: str | None) -> Words | None:
        """At most 30 seconds. None if they hold no words."""
        heard: list[Words] = []
        # Whisper may stop after a sentence. Its last timestamp says where, and it goes on from there.
        while len(samples) > (_WORTH_ANOTHER_PASS if heard else 0) and (found := self._one_pass(samples, language)):
            words, seconds = found
            heard.append(words)
            samples, language = samples[round(seconds * RATE) or len(samples) :], words.language
        if not heard:
            return None
        return heard[0]._replace(text=" ".join(words.text for words in heard))

    def _one_pass(self, samples: Floats, language: str | None) -> tuple[Words, float] | None:
        """The words, and when they end, or 0 if that is not known."""
        model = self._model
        encoded = model.encode(ctranslate2.StorageView.from_array(log_mel(samples, model.n_mels)[None]))
        language = self._language(encoded, language)
        prompt = ["<|startoftranscript|>", *([f"<|{language}|>", "<|transcribe|>"] if model.is_multilingual else [])]
        length = min(_MOST_TOKENS, 32 + round(len(samples) / RATE * _TOKENS_PER_SECOND))
        for penalty in (1.0, 1.5):
            (result,) = model.generate(
                encoded,
                [prompt],
                beam_size=1,
                max_length=length,
                repetition_penalty=penalty,
                return_scores=True,
                return_no_speech_prob=True,
            )
            tokens = "".join(result.sequences[0])
            text = _TIMESTAMP.sub("", tokens).translate(_AS_BYTES).encode("latin-1").decode(errors="ignore").strip()
            if len(text.encode()) <= _REPETITIVE * len(zlib.compress(text.encode())):
                break
        confidence = math.exp(result.scores[0])
        needed = _SURE_OF_WORDS if result.no_speech_prob > _NO_SPEECH else _A_GUESS
        if confidence < needed or _ONLY_SOUNDS.fullmatch(text):
            return None
        ending = _TIMESTAMP.fullmatch(result.sequences[0][-1])
        return Words(text, language, confidence), float(ending[1]) if ending else 0.0

    def _language(self, encoded: Any, chosen: str | None) -> str:
        if not self._model.is_multilingual or chosen == "en":
            return "en"
        chances = {token[2:-2]: chance for token, chance in self._model.detect_language(encoded)[0]}
        if chosen and chosen not in chances:
            raise UsageError(f"Whisper knows no language '{chosen}'. Set voice.language to a code such as de, or auto.")
        likeliest = max(chances, key=lambda code: chances[code])
        return chosen or (likeliest if chances[likeliest] >= _SURE_OF_LANGUAGE else "en")
