"""`hearth say` and `hearth transcribe`."""

import argparse
import asyncio

from hearth.configs.errors import Code, HearthError, UsageError
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.console import piped, terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render.blocks import Note
from hearth.services.gateway.setup import audio_devices
from hearth.services.gateway.voice import assets, files
from hearth.services.gateway.voice.outlets import Speaker, WavFile
from hearth.services.gateway.voice.sentences import Sentences
from hearth.services.gateway.voice.speech import Speech

_MOST_CHARACTERS = 20_000


def say(arguments: argparse.Namespace) -> None:
    invocation, text = Invocation(arguments), _text(arguments.text)
    settings = invocation.settings.voice
    name = (arguments.profile or settings.profile).lower()
    profile = assets.profile_named(name, invocation.home)
    if arguments.output == "-" and arguments.json:
        raise UsageError("The audio and the JSON cannot both go to stdout. Give -o a file.")
    file = WavFile(arguments.output) if arguments.output is not None else None
    if not file:
        audio_devices.find("output", settings.output_device)  # before a download that would be of no use
    voice = assets.voice_file(invocation)

    async def speak() -> Speech:
        speech = Speech(invocation, voice, profile, file or Speaker(settings.output_device))
        speech.add(text)
        speech.end()
        await speech.task
        return speech

    speech = asyncio.run(speak())
    if arguments.json:
        facts = {"profile": name, "seconds": round(speech.outlet.seconds, 2), "cached": speech.cached}
        terminal.result_json({"spoken": " ".join(speech.said), **facts, "path": str(file.path) if file else None})


def _text(words: list[str]) -> str:
    too_long = HearthError(f"The text is too long: over {_MOST_CHARACTERS:,} characters. Split it.", Code.TOO_LARGE)
    text = piped.text(4 * _MOST_CHARACTERS, too_long) if words == ["-"] else " ".join(words)
    if len(text) > _MOST_CHARACTERS:
        raise too_long
    if not Sentences(hurried=False).add(f"{text}\n\n"):
        raise UsageError("The text has no words in it. Write something to say.")
    return text


def transcribe(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments)
    if arguments.language:
        invocation.change("voice", language=arguments.language)
    heard = files.transcribe(invocation, arguments.file)
    report(arguments, heard, heard.text or [Note("No words were heard.")])
