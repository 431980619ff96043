"""Reading text files as people save them, and replacing files atomically."""

import codecs
import os
import re
import shutil
from pathlib import Path

from hearth.configs import posix

# Where Python, Ruby, CSS, XML and HTML say their encoding. Elsewhere, `encoding="latin-1"` is about another file.
_DECLARATION = re.compile(
    rb"""(?ix) (?: (?:[ \t]*(?:\#.*)?\r?\n)?? [ \t]*\#.*?coding[:=][ \t]*
                 | @charset[ ]"
                 | <\?xml[^>]*?encoding=["']
                 | \s*<(?s:.*?)meta\s[^>]*?charset=["']? ) ([\w-]+)"""
)
_SAMPLE = 4096
# The encodings to choose from, each with a handicap in odd characters. By oddness alone, a short file in UTF-8 or
# cp1252 often reads better as something else.
_HANDICAPS = {
    "utf_8": -1e8,
    "utf_16": 0,
    "utf_32": 0,
    "cp1252": 0,
    "cp932": 4,
    "gbk": 4.1,
    "cp1251": 4.4,
    "cp949": 8,
    "big5": 8,
    "latin_1": 1e6,
    "utf_16_le": 1e7,
    "utf_16_be": 1e7,
}


def declared_encoding(data: bytes) -> str | None:
    """The codec that the start of a file names, unless the declaration itself is not written in it."""
    from charset_normalizer.utils import iana_name

    found = _DECLARATION.match(data[:_SAMPLE])
    try:
        name = found and iana_name(codecs.lookup(found[1].decode()).name)
        return name if found and name and found[1].decode(name) == found[1].decode() else None
    except (LookupError, ValueError):
        return None


def encoding_of(data: bytes) -> str | None:
    """The codec that reads `data`, or None if it is not text."""
    if _is_plain_utf8(data):  # as nearly every file is, and the library would take a tenth of indexing to say so
        return "utf-8"
    from charset_normalizer import from_bytes  # here, since many processes only write files

    # A declaration wins, unless the file's own accents are UTF-8: people convert a file and leave that line.
    declared = declared_encoding(data)
    handicaps = _HANDICAPS | {declared: _HANDICAPS["utf_8"] - 0.5} if declared else _HANDICAPS
    # The threshold is out of reach, since code full of symbols or escapes is text too.
    matches = from_bytes(
        data, 4, _SAMPLE, threshold=100, cp_isolation=list(handicaps), preemptive_behaviour=bool(declared)
    )
    scores = {
        name: (match.chaos - match.multi_byte_usage) * min(len(data), 4 * _SAMPLE) + handicaps[name]
        for match in matches
        for name in match.could_be_from_charset
        if _is_text(str(match)[:_SAMPLE], name)
    }
    return codecs.lookup(min(scores, key=scores.__getitem__)).name if scores else None


def _is_plain_utf8(data: bytes) -> bool:
    declared = _DECLARATION.match(data[:_SAMPLE])
    if b"\0" in data or (declared and declared[1].lower() != b"utf-8"):
        return False
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _is_text(start: str, encoding: str) -> bool:
    """Nearly any bytes are Chinese in UTF-16, so without a byte order mark it must start with a Latin character."""
    return "\0" not in start and (not encoding.startswith("utf_16_") or "\t" <= start[0] <= "\xff")


def decode_text(data: bytes) -> str | None:
    """`data` as text with `\\n` line ends, or None if it is binary."""
    encoding = encoding_of(data)
    if encoding is None:
        return None
    return plain_ends(data.decode(encoding).lstrip("\ufeff").rstrip("\x1a"))


def plain_ends(text: str) -> str:
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, data: bytes, mode: int = 0o600, *, keep_access: bool = False) -> None:
    """Replace `path` so that a crash or a full disk leaves the old content whole.

    With `keep_access` it keeps its owner, mode, ACL and extended attributes.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            if keep_access:
                posix.copy_access(file.fileno(), path.stat())
                shutil.copystat(path, draft)
                os.utime(draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
