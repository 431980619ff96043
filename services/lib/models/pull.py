"""Installs a catalog entry. Work happens in a staging folder, and the model appears whole or not at all."""

import contextlib
import json
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from hearth.configs import posix
from hearth.configs.errors import Code, HearthError
from hearth.services.lib import disk
from hearth.services.lib.models import hub
from hearth.services.lib.models.catalog import (
    MB,
    ChatModel,
    EmbeddingModel,
    Entry,
    SttModel,
    TtsModel,
    projector_of,
    size_text,
)

# Called with a stage ("Downloading"), the bytes done and the total; the total is 0 where it is not known.
Progress = Callable[[str, int, int], None]
_SPARE_BYTES = 50 * MB
_KEPT_UNFINISHED = 2
_SHARD_INDEX = "model.safetensors.index.json"
_WAITING, _WAIT_SECONDS = "Waiting for another download of", 0.2
_THREAD_LOCKS: dict[Path, threading.Lock] = {}


def pull(
    entry: Entry,
    models: Path,
    progress: Progress,
    *,
    again: bool = False,
    await_llama: Callable[[], None] | None = None,
) -> Path:
    """Download `entry`, converting it if need be, which takes llama.cpp. `again` replaces an installed copy."""
    final = entry.location(models)
    staging = models / ".partial" / entry.name
    staging.parent.mkdir(parents=True, exist_ok=True)
    with _alone(staging.with_name(f"{entry.name}.lock"), progress):
        if final.exists() and not again:
            return final
        _drop_abandoned(staging)
        staging.mkdir(exist_ok=True)
        files = _files_of(entry, staging)
        _check_space(entry, files, staging)
        total, done = sum(file.size for file in files), 0
        for file in files:
            hub.download(file, staging, lambda size, done=done: progress("Downloading", done + size, total))  # type: ignore[misc]
            done += file.size
        if not isinstance(entry, ChatModel):
            _fill_folder(entry, [file.target(staging) for file in files], progress)
            shutil.rmtree(final, ignore_errors=True)
            return staging.replace(final)
        if entry.quantize and await_llama:
            await_llama()
        finished = _convert(entry, staging, progress) if entry.quantize else files[0].target(staging)
        with finished.open("rb") as written:
            os.fsync(written.fileno())
        if entry.projector:
            (staging / Path(entry.projector).name).replace(projector_of(final))
        finished.replace(final)
        shutil.rmtree(staging)
        return final


def _fill_folder(entry: EmbeddingModel | TtsModel | SttModel, downloads: list[Path], progress: Progress) -> None:
    """Leave in the staging folder just what the installed model's folder holds."""
    staging = downloads[0].parent
    if isinstance(entry, SttModel):
        from hearth.services.lib.models import convert_whisper

        progress("Converting", 0, 0)
        convert_whisper.to_ctranslate2(staging, converted := staging / "converted")
        for path in downloads:
            path.unlink()
        for path in converted.iterdir():
            path.replace(staging / path.name)
        converted.rmdir()
        return
    downloads[0].replace(staging / "model.onnx")
    if isinstance(entry, TtsModel):
        downloads[1].replace(staging / "model.onnx.json")


def remove(entry: Entry, models: Path) -> bool:
    """Delete a model, and what is left of an interrupted download of it. False if there was neither."""
    place = entry.location(models)
    found = [path for path in (place, models / ".partial" / entry.name) if path.exists()]
    for path in found:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    if isinstance(entry, ChatModel):
        projector_of(place).unlink(missing_ok=True)
    return bool(found)


def _drop_abandoned(staging: Path) -> None:
    """Only the latest few of the other interrupted downloads can be resumed."""
    others = [path for path in staging.parent.iterdir() if path.is_dir() and path != staging]
    for other in disk.newest_first(others)[_KEPT_UNFINISHED:]:
        if (lock := posix.take_lock(other.with_name(f"{other.name}.lock"))) is not None:
            disk.remove_folder(other)
            os.close(lock)


@contextlib.contextmanager
def _alone(lock: Path, progress: Progress) -> Iterator[None]:
    """A file's lock keeps out other processes, and not this one's other threads."""
    with contextlib.ExitStack() as held:
        among_threads = _THREAD_LOCKS.setdefault(lock, threading.Lock())
        while not among_threads.acquire(timeout=_WAIT_SECONDS):
            progress(_WAITING, 0, 0)
        held.callback(among_threads.release)
        while (descriptor := posix.take_lock(lock)) is None:
            progress(_WAITING, 0, 0)
            time.sleep(_WAIT_SECONDS)
        held.callback(os.close, descriptor)
        yield


def _files_of(entry: Entry, staging: Path) -> list[hub.RemoteFile]:
    if isinstance(entry, EmbeddingModel):
        return [hub.look_up(entry.repo, name) for name in (entry.file, "tokenizer.json")]
    if isinstance(entry, TtsModel):
        return [hub.look_up(entry.repo, name) for name in (entry.file, f"{entry.file}.json")]
    if isinstance(entry, SttModel):
        wanted = ("config.json", "generation_config.json", "tokenizer.json", "model.safetensors")
        return [hub.look_up(entry.repo, name) for name in wanted]
    if not entry.quantize:
        return [hub.look_up(entry.repo, name) for name in (entry.file, entry.projector) if name]
    names = ["config.json", "tokenizer.json", "tokenizer_config.json"]
    if entry.projector:
        names.append("preprocessor_config.json")
    files = [hub.look_up(entry.repo, name) for name in names]
    with contextlib.suppress(hub.MissingFile):  # older repositories keep the template in tokenizer_config.json
        files.append(hub.look_up(entry.repo, "chat_template.jinja"))
    try:
        return [*files, hub.look_up(entry.repo, "model.safetensors")]
    except hub.MissingFile:
        index = hub.download(hub.look_up(entry.repo, _SHARD_INDEX), staging, lambda _: None)
        shards = sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
        return [*files, *(hub.look_up(entry.repo, name) for name in shards)]


def _check_space(entry: Entry, files: list[hub.RemoteFile], staging: Path) -> None:
    for leftover in staging.glob("draft-*.gguf"):
        leftover.unlink()
    needed = sum(file.size - hub.bytes_present(file, staging) for file in files) + _SPARE_BYTES
    if isinstance(entry, ChatModel) and entry.quantize:
        needed += sum(file.size for file in files) + entry.size_mb * MB
    if isinstance(entry, SttModel):
        needed += entry.size_mb * MB
    free = shutil.disk_usage(staging).free
    if free < needed:
        raise HearthError(
            f"Not enough disk space: installing {entry.name} takes {size_text(needed)}, and {staging.parents[1]} has "
            f"{size_text(free)} free. Free some space, or point HEARTH_MODELS at a larger disk.",
            Code.DISK_FULL,
        )


def _convert(entry: ChatModel, staging: Path, progress: Progress) -> Path:
    from hearth.services.lib.models import convert, convert_vision

    whole, small = staging / "draft-whole.gguf", staging / "draft-quantized.gguf"
    try:
        convert.to_gguf(staging, whole, entry.name, lambda done, total: progress("Converting", done, total))
        progress("Quantizing", 0, 0)
        convert.quantize(whole, small, entry.quantize)
        if entry.projector:
            convert_vision.to_projector(staging, staging / entry.projector)
    finally:
        whole.unlink(missing_ok=True)
    return small
