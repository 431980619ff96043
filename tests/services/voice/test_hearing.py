import json
import os

import numpy as np
import pytest
import soundfile
import soxr

from hearth.bus.messages.stt import TranscribeFile
from hearth.configs.errors import HearthError
from hearth.services.gateway.voice.microphone import Utterance
from hearth.services.lib.tombstones import words_of
from hearth.services.stt import recordings, windows
from hearth.services.tts.effects import to_pcm
from tests.services.voice.conftest import QUESTION
from tests.support.hearth_home import MODELS, WHISPER

RATE = recordings.RATE
NOISE = np.random.default_rng(0).normal(0, 0.003, 40 * RATE).astype(np.float32)


@pytest.fixture(scope="module")
def speech(question):
    return decoded(question)


def decoded(path, minutes=30):
    return np.concatenate(list(recordings.from_file(path, path.name, minutes)))


@pytest.mark.parametrize(
    ("kind", "subtype", "rate", "channels"),
    [
        ("WAV", "PCM_U8", 8000, [1]),
        ("WAV", "FLOAT", 96_000, [0, 0, 1, 0, 0, 0]),
        ("FLAC", "PCM_24", 44_100, [1, -1]),
        ("MP3", "MPEG_LAYER_III", 44_100, [1, 1]),
        ("OGG", "VORBIS", 32_000, [1, 0]),
        ("OGG", "OPUS", 48_000, [1]),
    ],
)
def test_every_format_rate_and_channel_count_gives_the_same_sound(speech, tmp_path, kind, subtype, rate, channels):
    path = tmp_path / "no ending é"
    soundfile.write(path, np.outer(soxr.resample(speech, RATE, rate), channels), rate, subtype, format=kind)
    assert abs(np.corrcoef(decoded(path)[: len(speech) - 9], speech[:-9])[0, 1]) > 0.9
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(HearthError, match="damaged"):
        decoded(path)


def test_a_file_that_does_not_give_its_length_is_read_to_the_end(speech, tmp_path):
    def saved(ending):
        soundfile.write(tmp_path / f"a.{ending}", speech, RATE)
        return (tmp_path / f"a.{ending}").read_bytes()

    wav, flac, ogg, mp3 = map(saved, ("wav", "flac", "ogg", "mp3"))
    cover = b"ID3\3\0\0\0\x04\0\0" + bytes(2**16)
    for copies, data in (
        (1, wav[:40] + bytes(4) + wav[44:]),  # from a recorder that was killed
        (1, flac[:22] + bytes(4) + flac[26:]),  # written to a pipe
        (2, ogg + ogg),
        (1, cover + mp3.replace(b"Xing", bytes(4))),
    ):
        (tmp_path / "odd").write_bytes(data)
        assert len(decoded(tmp_path / "odd")) == pytest.approx(copies * len(speech), rel=0.1)


def test_a_piped_mp3_is_transcribed(shared, speech, tmp_path):
    soundfile.write(tmp_path / "a.mp3", np.outer(soxr.resample(speech, RATE, 44_100), [1, 1]), 44_100)
    heard = json.loads(shared.run("transcribe", "-", "--json", stdin=(tmp_path / "a.mp3").read_bytes()).stdout)
    assert (words_of(heard["text"]), heard["language"]) == (words_of(QUESTION), "en")
    assert heard["seconds"] == pytest.approx(len(speech) / RATE, abs=0.1)


async def test_silence_and_noise_give_no_words(shared, tmp_path):
    seconds = np.arange(3 * RATE) / RATE
    beeps = 0.3 * np.sin(2 * np.pi * 440 * seconds) * (seconds % 1 < 0.4)
    async with shared.bus() as bus:
        for samples in (NOISE[:0], NOISE * 0, NOISE * 30, beeps):
            soundfile.write(path := tmp_path / "a.wav", samples, RATE)
            assert (await bus.call(TranscribeFile(str(MODELS / WHISPER), os.fsencode(path), "a.wav"))).text == ""
    soundfile.write(path, NOISE * 0, RATE)
    assert shared.run("transcribe", path).stdout == ""


def test_a_long_recording_is_cut_between_words_and_loses_its_silences(speech):
    samples = NOISE.copy()
    for start in (2, 24, 35):
        samples[start * RATE : start * RATE + len(speech)] += speech
    first, second = windows.cut(np.array_split(samples, 9))
    assert (first.start, second.start, second.until) == pytest.approx((2, 24, 40), abs=0.3)
    assert len(first.speech) + len(second.speech) < 3 * (len(speech) + RATE)


def test_a_damaged_overlong_or_missing_file_is_refused(shared, tmp_path):
    soundfile.write(tmp_path / "long.flac", np.zeros(31 * 60 * 1000), 1000)
    (tmp_path / "notes.wav").write_text("These are not samples.")
    for name, cause in {"long.flac": "31.0 minutes", "notes.wav": "is damaged", "gone.ogg": "No such file"}.items():
        (line,) = shared.run("transcribe", tmp_path / name, status=1).stderr.splitlines()
        assert name in line
        assert cause in line


def test_the_end_of_speech_is_noticed_over_noise_and_a_click_is_not_speech(speech):
    samples = NOISE[: 12 * RATE].copy()
    samples[RATE : RATE + 300] = 0.8
    samples[4 * RATE : 4 * RATE + len(speech)] += speech
    utterance, fed = Utterance(RATE, 0.8), 0
    while not utterance.is_over:
        assert utterance.has_begun <= (4 * RATE < fed < len(samples))
        utterance.add(to_pcm(samples[fed : (fed := fed + 700)]))
    assert 0.2 < (fed - len(speech)) / RATE - 4 < 1
    assert utterance.audio.seconds < len(speech) / RATE + 2


def test_a_folder_that_holds_no_whole_model_is_named(shared, question, tmp_path):
    env = {"HEARTH_VOICE_STT_MODEL": str(tmp_path), "HEARTH_MODELS": str(tmp_path / "models")}
    for name, cause in {"model.safetensors": "no whole Whisper model", "model.bin": "is damaged"}.items():
        (tmp_path / name).write_text("not weights")
        assert cause in shared.run("transcribe", question, env=env, status=1).stderr
