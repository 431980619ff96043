import time

import numpy as np
import pytest
import soundfile

from hearth.bus.messages.tts import Audio, Speak
from hearth.configs.paths import find_home
from hearth.services.gateway.voice import assets
from hearth.services.lib import speech_cache, speech_levels
from hearth.services.tts import effects
from tests.support.hearth_home import MODELS, VOICE

RATE = 22_050
MODEL = str(MODELS / VOICE / "model.onnx")


def decibels(samples):
    return 10 * np.log10(np.mean(samples**2))


def band(samples, low, high):
    """Its level against that of the middle of the voice."""
    power, hertz = np.abs(np.fft.rfft(samples)) ** 2, np.fft.rfftfreq(len(samples), 1 / RATE)
    return 10 * np.log10(power[(hertz > low) & (hertz < high)].sum() / power[(hertz > 500) & (hertz < 1500)].sum())


@pytest.mark.parametrize("name", ["balanced", "narrative", "technical", "energetic"])
def test_a_profiles_numbers_are_found_in_the_samples(shared, question, name):
    profile = assets.profile_named(name, shared.home)
    noise = np.random.default_rng(0).normal(0, 0.01, RATE).astype(np.float32)
    shaped = effects.apply(noise, RATE, profile)
    assert band(shaped, 20, 100) - band(noise, 20, 100) == pytest.approx(profile.bass_db, abs=0.7)
    assert band(shaped, 7000, 11_000) - band(noise, 7000, 11_000) == pytest.approx(profile.treble_db, abs=0.7)

    # The loud half is 3 dB above the average, and the quiet half below any threshold.
    stepped = effects.apply(np.concatenate([noise, noise * 10]), RATE, profile)
    squeezed = 20 - (decibels(stepped[-RATE // 2 :]) - decibels(stepped[RATE // 2 : RATE]))
    assert squeezed == pytest.approx((3 - profile.threshold_db) * (1 - 1 / profile.ratio), abs=1)

    speech, _ = soundfile.read(question, dtype="float32")
    for volume in (0.01, 3):
        levelled = effects.apply(speech * volume, RATE, profile)
        assert decibels(levelled) == pytest.approx(profile.loudness_db, abs=1)
        assert np.abs(levelled).max() < 0.98


async def test_the_profiles_differ_in_pace_and_tone_in_the_real_voice(shared):
    heard = {}
    async with shared.bus() as bus:
        for name, profile in assets.profiles(shared.home).items():
            request = Speak("She sells the basket at a fair price.", MODEL, profile, RATE, 0)
            heard[name] = speech_levels.from_pcm(b"".join([audio.samples async for audio in bus.stream(request)]))
    assert len(heard["narrative"]) > len(heard["balanced"]) > len(heard["energetic"])
    assert decibels(heard["energetic"]) > decibels(heard["narrative"]) + 4
    assert band(heard["technical"], 5000, 11_000) > band(heard["narrative"], 5000, 11_000) + 3


def test_a_phrase_is_cached_until_something_is_forgotten_even_with_tts_stopped(hearth, tmp_path):
    def say():
        return hearth.json("say", "Hello `big_world`", "-o", tmp_path / "a b.wav")

    first, audio = say(), (tmp_path / "a b.wav").read_bytes()
    assert (first["spoken"], first["cached"]) == ("Hello big world.", False)
    assert soundfile.info(first["path"]).duration == pytest.approx(first["seconds"], abs=0.01)
    assert (say()["cached"], (tmp_path / "a b.wav").read_bytes()) == (True, audio)
    (cached,) = hearth.home.speech.glob("*.wav")
    hearth.run("down")
    hearth.env["HEARTH_EMBEDDING_MODEL"] = ""
    hearth.run("memory", "forget", hearth.json("memory", "add", "Hello big world")["id"], "--yes")
    assert not cached.exists()
    cached.write_bytes(audio)
    hearth.run("memory", "purge", "--yes")
    assert (cached.exists(), hearth.services()["tts"]["state"]) == (False, "stopped")


def test_the_cache_is_bounded_and_takes_nothing_from_a_turn_that_began_before_a_forget(tmp_path):
    home = find_home({"HEARTH_HOME": str(tmp_path)})
    cache, audio = speech_cache.SpeechCache(home), Audio(bytes(1000), RATE)
    one, two, three = (Speak(text, MODEL, assets.profile_named("balanced", home), RATE, time.time()) for text in "abc")
    cache.put(one, audio, 2500)
    cache.put(two, audio, 2500)
    assert cache.get(one).samples == audio.samples
    cache.put(three, audio, 2500)
    assert [bool(cache.get(request)) for request in (one, two, three)] == [True, False, True]
    for path in home.speech.iterdir():
        path.write_bytes(path.read_bytes()[:500])
    assert cache.get(one) is None
    speech_cache.clear(home)
    cache.put(one, audio, 2500)
    assert list(home.speech.glob("*.wav")) == []


def test_a_voice_comes_from_a_folder_and_each_mistake_is_named(shared, tmp_path):
    for ending in ("onnx", "onnx.json"):
        (tmp_path / f"mine.{ending}").symlink_to(MODELS / VOICE / f"model.{ending}")
    out, own = tmp_path / "out.wav", {"HEARTH_VOICE_TTS_MODEL": str(tmp_path), "HEARTH_MODELS": str(tmp_path / "none")}
    shared.run("say", "-", "-o", out, "--offline", stdin="Hi".encode("utf-16"), env=own)
    written = out.read_bytes()
    assert soundfile.info(out).duration > 0.3
    (tmp_path / "mine.onnx").unlink()
    (tmp_path / "mine.onnx").write_text("not a model")
    assert "is damaged" in shared.run("say", "Hi", "-o", out, env=own, status=1).stderr
    assert out.read_bytes() == written
    none = {"HEARTH_MODELS": own["HEARTH_MODELS"]}
    assert "offline" in shared.run("say", "Hi", "-o", out, "--offline", env=none, status=1).stderr
    assert "narrative, technical" in shared.run("say", "Hi", "--voice", "loud", status=2).stderr
    assert "ends in .wav" in shared.run("say", "Hi", "-o", "a.mp3", status=2).stderr
    assert "no words" in shared.run("say", "***", status=2).stderr
    assert "too long" in shared.run("say", "a " * 10_001, status=1).stderr
