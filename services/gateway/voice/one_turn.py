"""Voice's part in `hearth -p`: a recording goes in, and speech comes out."""

import argparse
import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path

from msgspec.structs import replace

from hearth.bus.messages.agent import Finished, Turn, TurnEvent
from hearth.configs.errors import HearthError, UsageError
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import audio_devices
from hearth.services.gateway.voice import assets, files
from hearth.services.gateway.voice.outlets import Speaker, WavFile
from hearth.services.gateway.voice.receipts import VoiceReceipts
from hearth.services.gateway.voice.speech import Speech


class VoicedTurn:
    """A recording that cannot be heard ends the command. Speech that fails does not cost the answer."""

    def __init__(self, invocation: Invocation, arguments: argparse.Namespace) -> None:
        self._invocation, settings = invocation, invocation.settings.voice
        self._profile = assets.profile_named(settings.profile, invocation.home)
        self._file = _reply_file(arguments.output, arguments.audio)
        self._receipts = VoiceReceipts()
        self._failure: HearthError | None = None
        self._voice: Path | None = None
        if arguments.audio:
            heard = self._receipts.heard = files.transcribe(invocation, arguments.audio)
            if not heard.text:
                raise HearthError(f"No words were heard in {arguments.audio}. Record it again, nearer the microphone.")
            terminal.notice(f"Heard: {heard.text}")
        try:
            if self._file or (
                (arguments.voice or settings.speak) and audio_devices.find("output", settings.output_device)
            ):
                self._voice = assets.voice_file(invocation)
        except HearthError as error:
            self._failure = error

    async def play(
        self, turn: Turn, run: Callable[[Turn, Callable[[TurnEvent], None]], Awaitable[Finished]]
    ) -> Finished:
        turn, heard, speech = replace(turn, record=self._receipts.record), self._receipts.heard, self._begin_speech()
        if heard and turn.text.strip():
            turn = replace(turn, attachment=f"{heard.text}\n\n{turn.attachment}".rstrip())
        elif heard:
            turn = replace(turn, text=heard.text)
        finished = await run(turn, speech.follow if speech else lambda _: None)
        if speech:
            await asyncio.wait([speech.task])
            try:
                speech.task.result()
            except HearthError as error:
                self._failure = error
        await self._receipts.keep(self._invocation, finished, speech)
        return finished

    def _begin_speech(self) -> Speech | None:
        try:
            if self._voice:
                outlet = self._file or Speaker(self._invocation.settings.voice.output_device)
                return Speech(self._invocation, self._voice, self._profile, outlet)
        except HearthError as error:
            self._failure = error
        return None

    def as_json(self) -> dict[str, str | None]:
        heard, written = self._receipts.heard, self._file and not self._failure and str(self._file.path)
        return {"heard": heard.text if heard else None, "audio": written or None}

    def tell_failure(self) -> None:
        if self._failure and self._file:
            raise HearthError(f"{self._file.path} was not written. {self._failure}")
        if self._failure:
            terminal.warning(f"The reply was not spoken. {self._failure}")


def _reply_file(output: str | None, audio: str | None) -> WavFile | None:
    if output == "-":
        raise UsageError("The reply's text goes to stdout, so its audio cannot. Give -o a file.")
    if output and audio and os.path.realpath(output) == os.path.realpath(audio):
        raise UsageError(f"The reply would replace the recording {audio}. Give -o another file.")
    return None if output is None else WavFile(output)
