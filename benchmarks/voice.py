"""How soon speech starts, what it costs the chat model, the cache's speed, and Whisper's word error rate.

python -m benchmarks.voice [--model NAME] [--whisper NAME] [--questions N] [--only words|cache|turns]

The turns play through a private PulseAudio, as in the tests, and the sound is timed at its microphone.
"""

import argparse
import asyncio
import os
import re
import statistics
import tempfile
import time
import tomllib
from pathlib import Path

import psutil

from benchmarks.harness import Hearth, fresh_hearth, percentile, print_machine
from hearth.bus.messages.agent import Finished, Turn
from hearth.bus.messages.inference import Text
from hearth.bus.messages.tts import Speak
from hearth.services.gateway.cli.parser import defaults
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.voice import assets
from hearth.services.gateway.voice.outlets import RATE, Speaker
from hearth.services.gateway.voice.speech import Speech
from hearth.services.lib.tombstones import words_of
from tests.support.sound import Room, virtual_room

DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def word_errors(said: list[str], heard: list[str]) -> int:
    row = list(range(len(heard) + 1))
    for number, word in enumerate(said, 1):
        above, row = row, [number]
        for at, other in enumerate(heard):
            row.append(min(above[at] + (word != other), above[at + 1] + 1, row[at] + 1))
    return row[-1]


def words(hearth: Hearth, folder: Path) -> None:
    errors, total, seconds = 0, 0, []
    for sentence in DATA["sentences"]:
        hearth.run("say", sentence, "-o", folder / "said.wav")
        began = time.perf_counter()
        heard = hearth.json("transcribe", folder / "said.wav")["text"]
        seconds.append(time.perf_counter() - began)
        wrong = word_errors(words_of(sentence), words_of(heard))
        errors, total = errors + wrong, total + len(words_of(sentence))
        if wrong:
            print(f"  {sentence} -> {heard}")
    print(f"word error rate: {errors / total:.1%}, {errors} of {total} words in {len(seconds)} sentences")
    print(f"hearth transcribe, a sentence: median {statistics.median(seconds):.2f} s")


async def cache(invocation: Invocation) -> None:
    voice, profile = str(assets.voice_file(invocation)), assets.profile_named("balanced", invocation.home)
    waits = []
    async with invocation.connected() as bus:
        for sentence in DATA["sentences"] * 2:
            began = time.perf_counter()
            sounds = [audio async for audio in bus.stream(Speak(sentence, voice, profile, RATE, time.time()))]
            waits += [1000 * (time.perf_counter() - began)] if sounds[0].cached else []
    print(f"a cached phrase, over the bus: median {statistics.median(waits):.1f} ms, p95 {percentile(waits, 95):.1f}")


async def turn(invocation: Invocation, question: str, room: Room | None) -> tuple[float, float]:
    """Tokens a second and, with a room, the seconds from the end of the first sentence to the first sound."""
    speech, sound, text, sentence_end = None, None, "", 0.0

    async def first_sound(room: Room) -> float:
        since = room.now
        while not room.loud_seconds(since):
            await asyncio.sleep(0.01)
        return time.perf_counter()

    if room:
        profile = assets.profile_named("balanced", invocation.home)
        speech = Speech(invocation, assets.voice_file(invocation), profile, Speaker(""))
        sound = asyncio.create_task(first_sound(room))
    async with invocation.connected() as bus:
        async for event in bus.stream(Turn(question)):
            text += event.text if isinstance(event, Text) else ""
            if not sentence_end and (isinstance(event, Finished) or re.search(r"[.!?]\s", text)):
                sentence_end = time.perf_counter()
            if speech:
                speech.follow(event)
    wait = await asyncio.wait_for(sound, 60) - sentence_end if sound else 0.0
    if speech:
        speech.task.cancel()
        await asyncio.sleep(1)  # for the room to fall silent
    assert isinstance(event, Finished)
    return event.stats.write_tokens_per_s, wait


async def turns(invocation: Invocation, count: int) -> None:
    invocation.change("voice", cache_megabytes=0)
    silent, aloud, waits = [], [], []
    with virtual_room() as room:
        os.environ.update(room.env)
        await turn(invocation, "Hello", room)
        for question in DATA["questions"][:count]:
            silent.append((await turn(invocation, question, None))[0])
            rate, wait = await turn(invocation, question, room)
            aloud.append(rate)
            waits.append(wait)
            print(f"  {silent[-1]:.1f} tokens/s silent, {rate:.1f} aloud; first sound at {wait:+.2f} s", flush=True)
    print(
        f"first sound after the first sentence's end: median {statistics.median(waits):+.2f} s, worst {max(waits):+.2f}"
    )
    quiet, loud = statistics.median(silent), statistics.median(aloud)
    print(f"writing: {quiet:.1f} tokens/s silent, {loud:.1f} while speaking ({loud / quiet - 1:+.0%})")


def sizes(hearth: Hearth) -> None:
    for service in hearth.json("status")["services"]:
        if service["name"] in ("tts", "stt") and service["pid"]:
            now = psutil.Process(service["pid"]).memory_info().rss >> 20
            peak = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{service['pid']}/status").read_text())[0]) >> 10
            print(f"{service['name']}: {now} MB resident, {peak} MB at its peak")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--whisper", default="whisper-base")
    parser.add_argument("--questions", type=int, default=len(DATA["questions"]))
    parser.add_argument("--only", choices=("words", "cache", "turns"))
    arguments = parser.parse_args()
    print_machine()
    settings = {"HEARTH_MODEL": arguments.model, "HEARTH_VOICE_STT_MODEL": arguments.whisper}
    settings |= {"HEARTH_INFERENCE_MAX_OUTPUT": "120", "HEARTH_MEMORY_ENABLED": "false"}
    with fresh_hearth(**settings) as hearth, tempfile.TemporaryDirectory() as folder:
        os.environ.update(hearth.environment)
        invocation = Invocation(defaults(), folder)
        if arguments.only in (None, "words"):
            words(hearth, Path(folder))
        if arguments.only in (None, "cache"):
            asyncio.run(cache(invocation))
        if arguments.only in (None, "turns"):
            asyncio.run(turns(invocation, arguments.questions))
        time.sleep(10)  # a worker at rest gives back what it has freed
        sizes(hearth)


if __name__ == "__main__":
    main()
