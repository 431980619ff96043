"""The models that Hearth knows by name, and where each lies once it is installed."""

import functools
import re
from pathlib import Path
from typing import Literal

import msgspec

from hearth.bus.messages.inference import Policy
from hearth.configs.errors import Code, HearthError, UsageError, nearest
from hearth.configs.shipped import shipped

MB = 10**6
AUTO = "auto"
_SMALLEST_NATIVE = 6.5e9  # parameters
_PIPER_NAME = re.compile(r"([a-z]{2,3})_([a-z]{2})-(\w+)-(x_low|low|medium|high)", re.IGNORECASE)


class Sampling(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    temperature: float = 0.6
    top_p: float = 0.95
    top_k: int = 40


class ChatModel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Of a file that is not in the catalog only the name and the place are known, and the numbers are 0."""

    name: str
    repo: str
    policy: Policy | None  # None outside the catalog, where `default_policy` decides
    download_mb: int = 0
    size_mb: int = 0
    billions: float = 0.0
    active_billions: float = 0.0  # those that work on each token, where that is not all of them once
    context: int = 0
    kv_kilobytes: int = 0
    merit: int = 0
    file: str = ""
    projector: str = ""
    quantize: str = ""
    roles: tuple[Literal["chat", "code", "tools", "reasoning"], ...] = ("chat",)
    sampling: Sampling = Sampling()
    aliases: tuple[str, ...] = ()
    terms: str = ""  # how its licence limits who may use it

    @property
    def all_roles(self) -> tuple[str, ...]:
        return (*self.roles, "vision") if self.projector else self.roles

    def location(self, models: Path) -> Path:
        return models / f"{self.name}.gguf"


def default_policy(tools: bool, parameters: int) -> Policy:
    """For a model with no row in the catalog. `parameters` is 0 where it is not known."""
    is_small = 0 < parameters < _SMALLEST_NATIVE
    return "native" if tools and not is_small else "guided"


def projector_of(weights: Path) -> Path:
    """Where the file lies that lets a model see, if it has one."""
    return weights.with_suffix(".mmproj")


class EmbeddingModel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    repo: str
    file: str
    download_mb: int
    pooling: Literal["mean", "first"] = "mean"
    query_prefix: str = ""

    def location(self, models: Path) -> Path:
        return models / self.name


class TtsModel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A Piper voice. Its folder holds model.onnx and model.onnx.json."""

    name: str
    download_mb: int = 0
    repo: str = "rhasspy/piper-voices"

    @property
    def file(self) -> str:
        locale, speaker, quality = self.name.split("-")
        return f"{locale.partition('_')[0]}/{locale}/{speaker}/{quality}/{self.name}.onnx"

    def location(self, models: Path) -> Path:
        return models / self.name


class SttModel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A Whisper model. Its folder is in CTranslate2's format."""

    name: str
    repo: str
    download_mb: int = 0
    size_mb: int = 0

    def location(self, models: Path) -> Path:
        return models / self.name


Entry = ChatModel | EmbeddingModel | TtsModel | SttModel


@functools.cache
def chat_models() -> dict[str, ChatModel]:
    return {name: msgspec.convert(row | {"name": name}, ChatModel) for name, row in shipped("models")["chat"].items()}


@functools.cache
def embedding_models() -> dict[str, EmbeddingModel]:
    rows = shipped("models")["embedding"]
    return {name: msgspec.convert(row | {"name": name}, EmbeddingModel) for name, row in rows.items()}


@functools.cache
def tts_models() -> dict[str, TtsModel]:
    return {name: msgspec.convert(row | {"name": name}, TtsModel) for name, row in shipped("models")["tts"].items()}


@functools.cache
def stt_models() -> dict[str, SttModel]:
    return {name: msgspec.convert(row | {"name": name}, SttModel) for name, row in shipped("models")["stt"].items()}


def _unknown(kind: str, name: str, known: list[str]) -> UsageError:
    return UsageError(f"There is no {kind} '{name}'. Did you mean '{nearest(name, known)}'? See `hearth models`.")


def _by_name_or_alias() -> dict[str, ChatModel]:
    return {name: model for model in chat_models().values() for name in (model.name, *model.aliases)}


def entry_named(name: str) -> Entry:
    """A catalog entry, or any GGUF on the hub as OWNER/REPOSITORY:FILE."""
    if "/" in name:
        return _hub_file(name)
    if _PIPER_NAME.fullmatch(name):
        return tts_model(name)
    entries: dict[str, Entry] = {**_by_name_or_alias(), **embedding_models(), **stt_models()}
    if name.lower() not in entries:
        raise _unknown("model", name, [*entries, *tts_models()])
    return entries[name.lower()]


def _hub_file(name: str) -> ChatModel:
    found = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*):((?:\w[\w.-]*/)*(\w[\w.+-]*)\.gguf)", name)
    if not found:
        raise UsageError(f"'{name}' names no file on the hub. Write OWNER/REPOSITORY:FILE.gguf.")
    if re.search(r"-\d{5}-of-\d{5}$", found[3]):
        raise UsageError(f"{found[2]} is one part of a split model. Download all parts, and give the first to -m.")
    own = found[3].lower()
    if own in _by_name_or_alias() or own == AUTO:  # it must not pass for the catalog's model
        own = f"{found[1].partition('/')[0].lower()}-{own}"
    return ChatModel(own, found[1], policy=None, file=found[2])


def chat_model(name: str, models: Path | None = None) -> ChatModel:
    """A catalog entry or, given the folder of models, any GGUF file in it."""
    others = installed_chat_models(models) if models else []
    if known := _by_name_or_alias().get(name.lower()):
        return known
    if name not in others:
        raise _unknown("chat model", name, [*_by_name_or_alias(), *others])
    return ChatModel(name, "", policy=None)


def installed_chat_models(models: Path) -> list[str]:
    return sorted(path.stem for path in models.glob("*.gguf") if path.is_file())


def embedding_model(name: str) -> EmbeddingModel:
    if name.lower() not in embedding_models():
        raise _unknown("embedding model", name, list(embedding_models()))
    return embedding_models()[name.lower()]


def tts_model(name: str) -> TtsModel:
    if not (found := _PIPER_NAME.fullmatch(name)):
        raise _unknown("voice", name, list(tts_models()))
    name = f"{found[1].lower()}_{found[2].upper()}-{found[3]}-{found[4].lower()}"
    return next((known for known in tts_models().values() if known.name.lower() == name.lower()), TtsModel(name))


def known_voices(models: Path) -> list[TtsModel]:
    """The catalog's, and the others that are installed."""
    others = sorted(path.name for path in models.glob("*_*-*") if _PIPER_NAME.fullmatch(path.name))
    return [tts_model(name) for name in dict.fromkeys([*tts_models(), *others])]


def stt_model(name: str) -> SttModel:
    if name.lower() not in stt_models():
        raise _unknown("Whisper model", name, list(stt_models()))
    return stt_models()[name.lower()]


def is_remote(model: str) -> bool:
    """Whether this is PROVIDER:NAME."""
    return bool(re.match(r"[\w-]+:", model))


def is_path(model: str) -> bool:
    return not is_remote(model) and ("/" in model or model.lower().endswith(".gguf"))


def installed(entry: Entry, models: Path) -> Path:
    path = entry.location(models)
    if not path.exists():
        raise HearthError(f"The model {entry.name} is not installed. Run `hearth pull {entry.name}`.", Code.NO_MODEL)
    return path


def weights_of(model: str, models: Path) -> Path:
    """The GGUF file that a catalog name or a path stands for."""
    if not is_path(model):
        return installed(chat_model(model, models), models)
    if not Path(model).is_file():
        raise HearthError(f"There is no model file {model}. Check the path, or see `hearth models`.", Code.NO_MODEL)
    return Path(model)


def size_text(size: float) -> str:
    return f"{size / 10**9:.1f} GB" if size >= 10**9 else f"{size / MB:.0f} MB"
