"""What a model sees in place of a secret: the same each time, another for each secret, and no clue to the value."""

import contextlib
import hashlib
import os
import re
from pathlib import Path

from hearth.configs.paths import Home, private_folder
from hearth.services.lib.masking.detection import MARK, replaced
from hearth.services.lib.masking.likelihood import is_plain_word

# Also one that a model has miscopied.
PLACEHOLDER = re.compile(rf"{MARK}_[0-9a-fA-F]{{4,}}(?![0-9A-Za-z])")
_KEY_BYTES = 32
_MOST_KNOWN = 1000
_SHORTEST_TELLING = 8

_key = os.urandom(_KEY_BYTES)
_known: dict[str, str] = {}  # the values that this process masked last, by placeholder; they are never saved


def key_of(home: Home) -> bytes:
    """Made at its first use. If it cannot be saved, placeholders are stable only while this process lasts."""
    path = Path(home.data, "placeholder.key")
    with contextlib.suppress(OSError):
        if not path.exists():
            draft = private_folder(path.parent) / f".placeholder.{os.getpid()}.tmp"
            try:
                draft.touch(0o600)
                draft.write_bytes(os.urandom(_KEY_BYTES))
                os.link(draft, path)  # of services that start together, one wins
            finally:
                draft.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        if len(key := path.read_bytes()) == _KEY_BYTES:
            return key
    return _key


def use_key(key: bytes) -> None:
    """For a process to call as it starts, so that all of a home's give the same placeholders."""
    global _key
    _key = key


def current_key() -> bytes:
    return _key


def placeholder_for(value: str) -> str:
    digest = hashlib.blake2b(value.encode(errors="replace"), key=_key, digest_size=4)
    return f"{MARK}_{digest.hexdigest()}"


def secrets_in(text: str) -> dict[str, str]:
    """By placeholder."""
    found: dict[str, str] = {}
    replaced(text, lambda value: found.setdefault(placeholder_for(value), value))
    return found


def mask(text: str) -> str:
    return replaced(text, _remembered)


def _remembered(value: str) -> str:
    placeholder = placeholder_for(value)
    _known.pop(placeholder, None)
    _known[placeholder] = value
    for oldest in list(_known)[: len(_known) // 2] if len(_known) > 2 * _MOST_KNOWN else ():
        _known.pop(oldest, None)
    return placeholder


def mask_output(text: str) -> str:
    """A command may print a secret without its name, so those that were masked before are looked for too."""
    text = mask(text)
    for placeholder, value in sorted(_known.copy().items(), key=lambda pair: -len(pair[1])):
        if len(value) >= _SHORTEST_TELLING and value in text and not is_plain_word(value):
            # Not within a path or a longer name: a password for development is often the project's own name.
            text = re.sub(rf"(?<![\w/-]){re.escape(value)}(?![\w/-]|\.\w)", placeholder, text)
    return text


def unmask(text: str, values: dict[str, str] | None = None) -> str:
    """A placeholder that is not among `values`, or else those masked lately, stays."""
    known = _known if values is None else values
    return PLACEHOLDER.sub(lambda found: known.get(found[0], found[0]), text)
