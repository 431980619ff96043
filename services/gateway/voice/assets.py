"""The voice, the Whisper model and the profile that the settings name. A model is fetched on its first use."""

import hashlib
import os
import shutil
from pathlib import Path

import msgspec

from hearth.bus.messages.tts import Profile
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.loader import read_toml
from hearth.configs.paths import Home
from hearth.configs.shipped import shipped
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import provision
from hearth.services.lib import voice_extra
from hearth.services.lib.models import catalog
from hearth.services.lib.models.catalog import SttModel, TtsModel


def profiles(home: Home) -> dict[str, Profile]:
    """The shipped ones and the user's. What a user's profile leaves out is taken from its namesake, or balanced."""
    path, rows = Path(home.config, "voices.toml"), dict(shipped("voices"))
    for name, row in read_toml(path).items():
        rows[name.lower()] = rows.get(name.lower(), rows["balanced"]) | row if isinstance(row, dict) else row
    found = {}
    for name, row in rows.items():
        try:
            found[name] = msgspec.convert(row, Profile)
        except msgspec.ValidationError as error:
            raise UsageError(f"{path}: the profile {name} is wrong: {error}. Correct it.") from None
    return found


def profile_named(name: str, home: Home) -> Profile:
    known = profiles(home)
    if name.lower() not in known:
        raise UsageError(f"There is no voice profile '{name[:40]}'. Choose one of: {', '.join(known)}.")
    return known[name.lower()]


def _is_path(name: str) -> bool:
    return "/" in name or name.endswith(".onnx")


def tts_entry(invocation: Invocation) -> TtsModel | None:
    """None for the user's own file."""
    name = invocation.settings.voice.tts_model
    return None if _is_path(name) else catalog.tts_model(name)


def stt_entry(invocation: Invocation) -> SttModel | None:
    """None for the user's own folder."""
    name = invocation.settings.voice.stt_model
    return None if _is_path(name) else catalog.stt_model(name)


def voice_file(invocation: Invocation) -> Path:
    voice_extra.require(*voice_extra.SPEAKING)
    if entry := tts_entry(invocation):
        return provision.install(invocation, entry) / "model.onnx"
    place = Path(os.path.expanduser(invocation.settings.voice.tts_model)).absolute()
    for path in sorted(place.glob("*.onnx")) if place.is_dir() else [place]:
        if path.is_file() and Path(f"{path}.json").is_file():
            return path
    raise HearthError(
        f"There is no Piper voice at {place}. Point voice.tts_model at an .onnx file with its .onnx.json beside it.",
        Code.NO_MODEL,
    )


def whisper_folder(invocation: Invocation) -> Path:
    voice_extra.require(*voice_extra.HEARING)
    if entry := stt_entry(invocation):
        return provision.install(invocation, entry)
    place = Path(os.path.expanduser(invocation.settings.voice.stt_model)).absolute()
    if (place / "model.bin").is_file():
        return place
    if shards := sorted(place.glob("*.safetensors")):
        return _converted(place, shards, invocation.models)
    raise HearthError(
        f"There is no Whisper model in {place}. Point voice.stt_model at a folder of safetensors or for CTranslate2.",
        Code.NO_MODEL,
    )


def _converted(source: Path, shards: list[Path], models: Path) -> Path:
    identity = repr([(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in shards])
    target = models / f"whisper-converted-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
    if not target.exists():
        from hearth.services.lib.models import convert_whisper

        terminal.notice(f"Converting {source} into {target}, which happens only once.")
        draft = models / ".partial" / f"{target.name}-{os.getpid()}"
        try:
            convert_whisper.to_ctranslate2(source, draft)
            if not target.exists():
                draft.replace(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return target
