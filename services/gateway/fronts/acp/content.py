"""A prompt's blocks, made into the question, the attachment and the images of a turn."""

import base64
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema

from hearth.configs.errors import UsageError
from hearth.configs.textfile import decode_text, plain_ends
from hearth.services.gateway.fronts.served import MOST_ATTACHED, images_of
from hearth.services.gateway.session.driver import Message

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


def message_of(blocks: Sequence[object], workspace: Path, notice: Callable[[str], None]) -> Message:
    """A link to a file becomes an @mention, so that the rules on credentials and on other folders hold for it."""
    if sum(not isinstance(block, schema.TextContentBlock) for block in blocks) > MOST_ATTACHED:
        raise UsageError(f"A prompt may have {MOST_ATTACHED} files and images at most. Attach fewer.")
    words, attached, pictures = list[str](), list[str](), list[bytes]()
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                words.append(block.text)
            case schema.ImageContentBlock():
                pictures.append(_decoded(block.data))
            case schema.ResourceContentBlock():
                name = _file_of(block.uri, workspace)
                words.append(f'@"{name}{_lines_of(block.uri)}"' if name else block.uri)
            case schema.EmbeddedResourceContentBlock(resource=contents):
                name = _file_of(contents.uri, workspace) or contents.uri
                if isinstance(contents, schema.TextResourceContents):
                    text: str | None = plain_ends(contents.text)
                elif (contents.mime_type or "").startswith("image/"):
                    pictures.append(_decoded(contents.blob))
                    continue
                elif (text := decode_text(_decoded(contents.blob))) is None:
                    raise UsageError(f"{name} is neither text nor an image. Leave it out.")
                words.append(name)
                attached.append(f"# {name}\n{text}")
            case _:
                raise UsageError("A prompt may have text, images, files and links. Leave audio out.")
    return Message(_joined(words), "\n\n".join(attached), images_of(pictures, notice))


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data, validate=True)
    except ValueError:
        raise UsageError("An attachment's data is not base64. Encode it.") from None


def _lines_of(uri: str) -> str:
    selection = _SELECTION.fullmatch(uri.partition("#")[2])
    return f":{selection[1]}-{selection[2] or selection[1]}" if selection else ""


def _joined(words: Sequence[str]) -> str:
    """An editor splits a sentence around each mention, and a script sends blocks with no space between."""
    text = ""
    for word in words:
        text += (" " if text[-1:].strip() and word[:1].strip(" \n?!,.:;") else "") + word
    return text
