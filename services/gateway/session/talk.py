"""Voice's part in a chat. It speaks or listens, never both, so it cannot hear itself."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from hearth.bus.messages.agent import Finished, Turn, TurnEvent
from hearth.bus.messages.stt import Heard, LoadWhisper, TranscribeSamples
from hearth.configs.errors import HearthError, explain
from hearth.services.gateway.render.blocks import Note
from hearth.services.gateway.session.state import ChatState
from hearth.services.gateway.setup import audio_devices
from hearth.services.gateway.voice import assets
from hearth.services.gateway.voice.outlets import Speaker
from hearth.services.gateway.voice.receipts import VoiceReceipts
from hearth.services.gateway.voice.speech import Speech
from hearth.services.lib.models.catalog import Entry

_ECHO_SECONDS = 0.4  # for the room, and a wireless speaker, to fall silent


async def ready_to_speak(state: ChatState) -> Path:
    assets.profile_named(state.settings.voice.profile, state.invocation.home)
    audio_devices.find("output", state.settings.voice.output_device)
    await _install(state, assets.tts_entry(state.invocation))
    return assets.voice_file(state.invocation)


async def ready_to_listen(state: ChatState) -> Path:
    audio_devices.find("input", state.settings.voice.input_device)
    await _install(state, assets.stt_entry(state.invocation))
    return assets.whisper_folder(state.invocation)


async def _install(state: ChatState, entry: Entry | None) -> None:
    if entry and not entry.location(state.invocation.models).exists():
        await state.front.install(entry)


class Talk:
    """Whatever fails here costs one line, and the chat goes on in text."""

    def __init__(self, state: ChatState, report: Callable[[str], None]) -> None:
        self._state, self._report = state, report
        self._voice = self._whisper = Path()
        self._speech: Speech | None = None
        self._behind: set[asyncio.Task[None]] = set()

    async def prepare(self) -> list[Note]:
        """Fetch what the settings now need, and turn off what cannot work."""
        state, failures = self._state, dict[str, HearthError]()
        try:
            self._whisper = await ready_to_listen(state) if state.listening else self._whisper
        except HearthError as error:
            state.listening, failures["listening"] = False, error
        try:
            self._voice = await ready_to_speak(state) if state.settings.voice.speak else self._voice
        except HearthError as error:
            state.invocation.change("voice", speak=False)
            failures["speech"] = error
        return [_without(" or ".join(failures), error) for error in list(failures.values())[:1]]

    @contextlib.contextmanager
    def around(self, turn: Turn, heard: Heard | None) -> Iterator[tuple[Turn, Callable[[TurnEvent], None], list[Note]]]:
        """The turn to send, and where its events go. The speech outlasts a turn that ends well."""
        invocation, settings = self._state.invocation, self._state.settings.voice
        receipts, speech, notes = VoiceReceipts(heard), None, []
        if settings.speak:
            try:
                profile = assets.profile_named(settings.profile, invocation.home)
                self._speech = speech = Speech(invocation, self._voice, profile, Speaker(settings.output_device))
            except HearthError as error:
                notes.append(_without("speech", error))

        async def keep(finished: Finished) -> None:
            if speech:
                await asyncio.wait([speech.task])
            await receipts.keep(invocation, finished, speech)

        def follow(event: TurnEvent) -> None:
            if speech:
                speech.follow(event)
            if isinstance(event, Finished):
                self._behind.add(task := asyncio.create_task(keep(event)))
                task.add_done_callback(self._behind.discard)

        try:
            yield replace(turn, record=receipts.record), follow, notes
        except BaseException:
            self.hush()
            raise

    def hush(self) -> bool:
        """Stop speaking. False if there was nothing to stop."""
        return bool(self._speech and self._speech.task.cancel())

    async def spoken(self) -> Note | None:
        """Wait for the end of the speech, and tell of its failure."""
        if not (speech := self._speech):
            return None
        if not speech.task.done():
            self._report("speaking")
            await asyncio.wait([speech.task])
        self._speech = None
        if speech.task.cancelled() or not (caught := speech.task.exception()):
            return None
        if not (error := explain(caught)):
            raise caught
        return Note(f"The reply was not spoken to its end. {error}", "warning")

    async def news(self) -> Heard | Note | None:
        """Between turns: the next spoken message, or a failure. None if only typing can come next."""
        has_spoken = self._speech is not None
        try:
            if (failure := await self.spoken()) or not self._state.listening:
                return failure
            await asyncio.sleep(_ECHO_SECONDS if has_spoken else 0)
            return await self._listen()
        except HearthError as error:
            self._state.listening = False
            return _without("listening", error)
        finally:
            self._report("")

    async def _listen(self) -> Heard:
        from hearth.services.gateway.voice import microphone

        state, model = self._state, str(self._whisper)
        await state.call(LoadWhisper(model))
        while True:
            audio = await microphone.record(state.settings.voice, lambda: self._report("listening"))
            self._report("transcribing")
            if (heard := await state.call(TranscribeSamples(model, audio.samples, audio.rate))).text:
                return heard

    async def close(self) -> None:
        self.hush()
        await asyncio.gather(*self._behind)


def _without(what: str, error: HearthError) -> Note:
    return Note(f"The chat goes on without {what}. {error}", "warning")
