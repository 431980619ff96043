"""The credential files of a workspace: which to hide from a command, and what to strike from its output."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hearth.bus.contract import Context
from hearth.configs.textfile import decode_text
from hearth.services.agent.safety.paths import Paths
from hearth.services.agent.safety.sandbox.environment import is_secret
from hearth.services.agent.safety.sandbox.git.query import ask_git
from hearth.services.agent.safety.survey import Entry
from hearth.services.lib.files.credentials import is_secret_name
from hearth.services.lib.redact import MARK

_LARGEST_BYTES = 2**18
_SHORTEST_VALUE = 8
_MOST_COMMITS = 20_000
_DEPTH_IN_A_BUILD = 4
_HISTORIES = (".git", ".hg", ".svn", ".jj")
_PACKAGES = ("node_modules", "site-packages", "pkgs")  # what lies below these is published
_ASSIGNMENT = re.compile(r"([\w.-]{1,80})[\"']?[ \t]*[=:][ \t]*[\"']?([^\s\"']+)")
_RANDOM_WORD = re.compile(r"(?<![^\W_])(?=[^\W_]*\d)(?=\d*[A-Za-z])[^\W_]{16,}")
_scanned: dict[Path, tuple[list[str], dict[str, str]]] = {}  # a repository's tips, and the credentials they reach


def credential_files(paths: Paths, entries: Sequence[Entry]) -> list[str]:
    names = [entry.name for entry in entries if entry.kind == "secret"]
    for entry in entries:
        if entry.kind == "sealed" and not entry.name.endswith(_HISTORIES):
            names += _in_a_build(paths, entry.name, _DEPTH_IN_A_BUILD)
    return [name for name in names if not _is_certificate(paths.workspace / name)]


def _in_a_build(paths: Paths, folder: str, depth: int) -> Iterator[str]:
    try:
        entries = list(os.scandir(paths.workspace / folder))
    except OSError:
        return
    for entry in entries:
        name = f"{folder}/{entry.name}"
        if entry.is_dir(follow_symlinks=False):
            if depth > 1 and os.path.basename(folder) not in _PACKAGES:
                yield from _in_a_build(paths, name, depth - 1)
        elif is_secret_name(entry.name) and entry.is_file(follow_symlinks=False) and paths.is_secret(name):
            yield name


def _is_certificate(path: Path) -> bool:
    if path.suffix != ".pem" or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        kinds = set(re.findall(rb"-----BEGIN ([A-Z ]+)-----", file.read(_LARGEST_BYTES * 8)))
        return kinds == {b"CERTIFICATE"} and not file.read(1)


def unchanged_in_git(context: Context, paths: Paths, names: Sequence[str]) -> list[str]:
    """Those whose very content is in git's index."""
    files = [name for name in names if "\n" not in name and _is_small(paths.workspace / name)]
    if not files:
        return []
    listed = ask_git(context, paths.workspace, "--literal-pathspecs", "ls-files", "-z", "--stage", "--", *files)
    staged = {name: blob for blob, name in re.findall(r"(\w{40,64}) \d\t([^\0]*)\0", listed or "")}
    if not staged:
        return []
    hashes = ask_git(context, paths.workspace, "hash-object", "--no-filters", "--", *staged) or ""
    # A command could have written an index entry with no object behind it.
    same = [name for name, blob in zip(staged, hashes.split(), strict=False) if staged[name] == blob]
    return [name for name in same if ask_git(context, paths.workspace, "cat-file", "-e", staged[name]) is not None]


def committed(context: Context, paths: Paths, *, whole_history: bool) -> dict[str, str]:
    """The name of each blob of a credential file, by its hash. The index and the last commit always count."""

    def reached(*words: str, stdin: str = "") -> dict[str, str]:
        listed = ask_git(context, paths.workspace, "rev-list", "--objects", "--missing=allow-any", *words, stdin=stdin)
        named = re.findall(r"(?m)^(\w+) (.+)$", listed or "")
        return {blob: name for blob, name in named if is_secret_name(name.rpartition("/")[2]) or "/." in f"/{name}"}

    found = reached("--indexed-objects", "--max-count=1", "--ignore-missing", "HEAD")
    if whole_history:
        tips = (ask_git(context, paths.workspace, "rev-list", "--no-walk", "--all", "--reflog") or "").split()
        old_tips, old = _scanned.get(paths.workspace, ([], {}))
        if tips != old_tips:
            revisions = "\n".join([*tips, *(f"^{tip}" for tip in old_tips), ""])
            old = old | reached(f"--max-count={_MOST_COMMITS}", "--ignore-missing", "--stdin", stdin=revisions)
            _scanned[paths.workspace] = tips, old
        found |= old
    return {blob: name for blob, name in found.items() if paths.is_secret(name)}


def masks(context: Context, paths: Paths, names: Iterable[str], blobs: Iterable[str]) -> dict[str, str]:
    """What to replace in a command's output, the longest first: known secrets, whatever their shape."""
    files = filter(_is_small, (paths.workspace / name for name in names))
    texts = [decode_text(path.read_bytes()) or "" for path in files]
    if wanted := "".join(f"{blob}\n" for blob in blobs):
        sizes = ask_git(context, paths.workspace, "cat-file", "--batch-check", stdin=wanted) or ""
        small = [blob for blob, size in re.findall(r"(\w+) blob (\d+)", sizes) if int(size) < _LARGEST_BYTES]
        contents = ask_git(context, paths.workspace, "cat-file", "--batch=", stdin="\n".join([*small, ""]))
        texts.append(contents or "")
    passed = context.environment.items()
    found = {value: MARK for name, value in passed if is_secret(name, value) and not value.startswith("/")}
    for text in texts:
        found |= dict.fromkeys(_RANDOM_WORD.findall(text), MARK)
        for match in _ASSIGNMENT.finditer(text):
            name, value = match.groups()
            if len(value) >= _SHORTEST_VALUE and is_secret(name, value):
                found[match[0]] = match[0].removesuffix(value) + MARK
                if not (value.isalpha() and value.islower()):  # such as "postgres", which is in other text too
                    found[value] = MARK
    return {text: found[text] for text in sorted(found, key=len, reverse=True) if len(text) >= _SHORTEST_VALUE}


def _is_small(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK) and path.stat().st_size < _LARGEST_BYTES
