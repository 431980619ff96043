"""Has a recording transcribed."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hearth.bus.messages.stt import Heard, TranscribeFile
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.voice import assets

_MOST_PIPED_MEGABYTES = 512


def transcribe(invocation: Invocation, name: str) -> Heard:
    """`-` is stdin."""
    with _on_disk(name) as path:
        request = TranscribeFile(str(assets.whisper_folder(invocation)), os.fsencode(path), _called(name))
        terminal.progress("Transcribing")
        return invocation.run(lambda bus: bus.call(request))


def _called(name: str) -> str:
    return "The piped input" if name == "-" else name


@contextlib.contextmanager
def _on_disk(name: str) -> Iterator[Path]:
    """The service cannot read this process's pipes, so what comes from one is put in a private file."""
    path = Path(os.path.expanduser(name))
    if name == "-" and sys.stdin.isatty():
        raise UsageError("`-` reads a recording from a pipe, and there is none. Name a file.")
    if name != "-" and os.path.isfile(path):
        yield path.resolve()
        return
    try:
        source = sys.stdin.buffer if name == "-" else path.open("rb")
    except OSError as error:
        raise HearthError(f"Cannot read {name}: {error.strerror}. Name a WAV, MP3, FLAC or Ogg file.") from None
    with source, tempfile.NamedTemporaryFile(prefix="hearth-") as copy:
        while block := source.read(2**20):
            if copy.tell() >= _MOST_PIPED_MEGABYTES * 2**20:
                limit = f"{_MOST_PIPED_MEGABYTES} MB"
                raise HearthError(f"{_called(name)} is too long: over {limit}. Send less.", Code.TOO_LARGE)
            copy.write(block)
        copy.flush()
        yield Path(copy.name)
