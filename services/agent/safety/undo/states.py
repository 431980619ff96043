"""What the journal records of one path."""

import os
import stat
from typing import Literal

import msgspec


class State(msgspec.Struct, frozen=True, omit_defaults=True):
    # An unsaved thing is not read: a credential file, a file that is too large, or a sealed folder.
    kind: Literal["file", "folder", "link", "unsaved"]
    value: str = ""  # a file's hash, a link's target in hex, or what tells an unsaved thing from others
    mode: int = 0
    owner: tuple[int, int] | None = None
    inode: int = 0
    linked: bool = False  # whether the file has other hard links

    @property
    def is_unsaved_file(self) -> bool:
        return self.kind == "unsaved" and self.value.startswith("file")

    @property
    def is_unsaved_folder(self) -> bool:
        return self.kind == "unsaved" and self.value.startswith("folder")


# By path, what it was and what it became. None is a path that does not exist.
Changes = dict[str, tuple[State | None, State | None]]
# A state that was never seen, such as what a killed command left at a path that changed again. Nothing matches it.
UNKNOWN = State("unsaved", "unknown")
_DECODER = msgspec.json.Decoder(State)


def file_state(digest: str, status: os.stat_result) -> State:
    owner = status.st_uid, status.st_gid
    return State("file", digest, stat.S_IMODE(status.st_mode), owner, status.st_ino, status.st_nlink > 1)


def folder_state(status: os.stat_result) -> State:
    return State("folder", "", stat.S_IMODE(status.st_mode), (status.st_uid, status.st_gid))


def link_state(path: str | os.PathLike[str], status: os.stat_result) -> State:
    return State("link", os.fsencode(os.readlink(path)).hex(), 0, (status.st_uid, status.st_gid))


def unsaved_state(status: os.stat_result) -> State:
    """Its value survives a rename, so that undo can move it back."""
    if stat.S_ISDIR(status.st_mode):
        return State("unsaved", f"folder {status.st_ino}")
    return State("unsaved", f"file {status.st_ino} {status.st_size} {status.st_mtime_ns}")


def alike(one: State | None, other: State | None) -> bool:
    """Whether two states have the same content and mode. Owners and inodes cannot always be put back."""
    if one is None or other is None:
        return one is other
    if one.is_unsaved_file and other.is_unsaved_file:
        return one.value.split()[2:] == other.value.split()[2:]
    return (one.kind, one.value, one.mode) == (other.kind, other.value, other.mode)


def identical(one: State | None, other: State | None) -> bool:
    if one and other and one.owner and other.owner and one.owner != other.owner:
        return False
    return alike(one, other)


def encoded(state: State | None) -> str | None:
    return msgspec.json.encode(state).decode() if state else None


def decoded(text: str | None) -> State | None:
    return _DECODER.decode(text) if text else None
