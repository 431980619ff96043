"""A prompt's blocks, made into the question, the attachment and the images of a turn."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from hearth.configs.errors import UsageError
from hearth.configs.textfile import decode_text, plain_ends
from hearth.services.gateway.conversing import MOST_ATTACHED, Message, images_of
from hearth.services.gateway.rpc import params

_SELECTION = re.compile(r"L(\d{1,7})(?:[:-]L?(\d{1,7}))?")


def _file_of(uri: str, workspace: Path) -> str | None:
    try:
        parts = urlsplit(uri)
    except ValueError:
        return None
    if parts.scheme != "file" or parts.netloc not in ("", "localhost") or "\0" in unquote(parts.path):
        return None
    path = Path(unquote(parts.path)).resolve()
    return path.relative_to(workspace).as_posix() if path.is_relative_to(workspace) else str(path)


def message_of(blocks: Sequence[params.Block], workspace: Path, notice: Callable[[str], None]) -> Message:
    """A link to a file becomes an @mention, so that the rules on credentials and on other folders hold for it."""
    if sum(not isinstance(block, params.Text) for block in blocks) > MOST_ATTACHED:
        raise UsageError(f"A prompt may have {MOST_ATTACHED} files and images at most. Attach fewer.")
    words, attached, pictures = list[str](), list[str](), list[bytes]()
    for block in blocks:
        if isinstance(block, params.Text):
            words.append(block.text)
        elif isinstance(block, params.Picture):
            pictures.append(block.data)
        elif isinstance(block, params.Link):
            name = _file_of(block.uri, workspace)
            words.append(f'@"{name}{_lines_of(block.uri)}"' if name else block.uri)
        elif (contents := block.resource).text is None and (contents.mime_type or "").startswith("image/"):
            pictures.append(contents.blob)
        else:
            words.append(name := _file_of(contents.uri, workspace) or contents.uri)
            text = decode_text(contents.blob) if contents.text is None else plain_ends(contents.text)
            if text is None:
                raise UsageError(f"{name} is neither text nor an image. Leave it out.")
            attached.append(f"# {name}\n{text}")
    return Message(_joined(words), "\n\n".join(attached), images_of(pictures, notice))


def _lines_of(uri: str) -> str:
    selection = _SELECTION.fullmatch(uri.partition("#")[2])
    return f":{selection[1]}-{selection[2] or selection[1]}" if selection else ""


def _joined(words: Sequence[str]) -> str:
    """An editor splits a sentence around each mention, and a script sends blocks with no space between."""
    text = ""
    for word in words:
        text += " " * bool(text[-1:].strip() and word[:1].strip(" \n?!,.:;")) + word
    return text
