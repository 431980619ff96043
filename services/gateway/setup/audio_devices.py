"""The speaker and the microphone, through PortAudio."""

import functools
from collections.abc import Callable
from typing import Any, Literal

from hearth.configs import posix
from hearth.configs.errors import Code, HearthError
from hearth.configs.settings import Voice
from hearth.services.lib import voice_extra

Kind = Literal["input", "output"]
_NOUNS = {"input": "microphone", "output": "speaker"}
_WITHOUT = {"input": "give a recording with -p --audio FILE", "output": "write a file with -o FILE.wav"}
LOST_SECONDS = 5.0  # a stream that has not moved for this long has lost its device
_BLOCK_SECONDS = 0.02
_LATENCY_SECONDS = 0.08
_open: set[Any] = set()


def check(settings: Voice | None = None) -> list[tuple[str, bool, str]]:
    """What voice needs, whether it is there, and its name or the fix. It opens no device and loads no model."""
    absent = voice_extra.missing(*voice_extra.SPEAKING, *voice_extra.HEARING, *voice_extra.DEVICES)
    if absent:
        return [("voice extra", False, f"Missing: {', '.join(absent)}. {voice_extra.FIX}")]
    rows = [("voice extra", True, "installed")]
    probes: dict[str, Callable[[], str]] = {
        "PortAudio": lambda: _portaudio().get_portaudio_version()[1].partition(",")[0],
        "speaker": lambda: find("output", settings.output_device if settings else "")["name"],
        "microphone": lambda: find("input", settings.input_device if settings else "")["name"],
    }
    for what, probe in probes.items():
        try:
            rows.append((what, True, probe()))
        except HearthError as error:
            rows.append((what, False, str(error)))
            if what == "PortAudio":
                break
    return rows


@functools.cache
def _portaudio() -> Any:
    voice_extra.require(*voice_extra.DEVICES)
    try:
        import sounddevice
    except OSError:
        raise HearthError(
            "Sound needs the PortAudio library. Install it: `sudo apt install libportaudio2` on Debian and Ubuntu.",
            Code.UNAVAILABLE,
        ) from None
    except Exception as error:  # its own class cannot be imported either
        raise HearthError(f"PortAudio cannot start ({error}). Check the sound server.", Code.UNAVAILABLE) from None
    posix.silence_c_libraries()  # or PortAudio and ALSA would print each underrun and failure into the chat
    return sounddevice


def look_again() -> None:
    """PortAudio lists the devices only when it starts, and sounddevice has no public way to start it again."""
    if not _open:
        _portaudio()._terminate()
        _portaudio()._initialize()


def find(kind: Kind, wanted: str) -> dict[str, Any]:
    """The device whose name is, or else holds, `wanted`. With none wanted, the default."""
    sounddevice = _portaudio()
    able: list[dict[str, Any]] = [one for one in sounddevice.query_devices() if one[f"max_{kind}_channels"]]
    if not able:
        raise HearthError(f"There is no {_NOUNS[kind]}. Connect one, or {_WITHOUT[kind]}.", Code.UNAVAILABLE)
    if not wanted:
        return next((one for one in able if one["index"] == sounddevice.default.device[kind]), able[0])
    if matching := [one for one in able if wanted.lower() in one["name"].lower()]:
        return min(matching, key=lambda one: len(one["name"]))
    names = ", ".join(one["name"] for one in able)
    raise HearthError(f"No {_NOUNS[kind]} is named '{wanted}'. Set voice.{kind}_device to one of: {names}.")


def open_stream(kind: Kind, wanted: str, rate: int, callback: Callable[..., None]) -> Any:
    """A running stream of 16-bit samples in one channel, at this rate if the device has it and else at its own."""
    sounddevice, device = _portaudio(), find(kind, wanted)
    make = sounddevice.RawInputStream if kind == "input" else sounddevice.RawOutputStream
    reason = ""
    for tried in (rate, round(device["default_samplerate"])):
        try:
            block = round(tried * _BLOCK_SECONDS)
            stream = make(tried, block, device["index"], 1, "int16", _LATENCY_SECONDS, callback=callback)
            stream.start()
            _open.add(stream)
            return stream
        except sounddevice.PortAudioError as error:
            reason = str(error.args[0]).rpartition(": ")[2]
    raise HearthError(
        f"The {_NOUNS[kind]} '{device['name']}' cannot be opened ({reason}). Free it, or set voice.{kind}_device.",
        Code.UNAVAILABLE,
    )


def close_stream(stream: Any) -> None:
    """At once: what the device has not yet played is dropped."""
    stream.abort()
    stream.close()
    _open.discard(stream)


def lost(kind: Kind) -> HearthError:
    return HearthError(f"The {_NOUNS[kind]} stopped working. Connect it again, or choose another.", Code.UNAVAILABLE)
