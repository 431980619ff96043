"""A copy of the user's git config for the sandbox: the same settings, without credentials.

Each included file gets a copy of its own, so that git itself decides which `includeIf` holds.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from hearth.bus.contract import Context
from hearth.services.agent.safety.paths import Paths, real
from hearth.services.agent.safety.sandbox.environment import is_secret
from hearth.services.agent.safety.sandbox.git.query import ask_git

_ACCOUNT = re.compile(r"(?:credential|sendemail|imap|github|gitlab|hub)\.|.*(?:pass|header|cookiefile)$")
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s]*:[^/@\s]*@|(?:(?<=http://)|(?<=https://))[^/@\s]+@")
# These change no commit. They colour what Hearth parses, or need a process or a file that outlives the command.
_UNWANTED = re.compile(r"(?:color|trace2)\.|core\.fsmonitor$|diff\.suppressblankempty$")
_INCLUDE = re.compile(r"include(?:if\..*)?\.path")
_BY_FOLDER = re.compile(r"(includeif\.gitdir(?:/i)?:)([~.]?/.*)\.path")
_FILTER = re.compile(r"(filter\..+)\.(?:clean|smudge|process)")
_PROGRAM = re.compile(r"(?:filter|alias|diff|merge|trailer)\..*")
_FOLDERS = ("core.hookspath", "init.templatedir")
_FILES = """core.attributesfile core.excludesfile commit.template mailmap.file diff.orderfile blame.ignorerevsfile
    gpg.ssh.allowedsignersfile gpg.ssh.revocationfile""".split()

Pair = tuple[str, str]


class Setting(NamedTuple):
    scope: str
    file: Path | None
    key: str
    value: str


def read_settings(context: Context, folder: Path, *options: str) -> list[Setting] | None:
    listed = ask_git(context, folder, "config", "--list", "--null", "--show-scope", "--show-origin", *options)
    if listed is None:
        return None
    fields, settings = listed.split("\0"), []
    for scope, origin, item in zip(fields[::3], fields[1::3], fields[2::3], strict=False):
        key, has_value, value = item.partition("\n")
        # Git names a repository's own file from its top, which is the workspace for the only one that matters here.
        file = Path(context.workspace, origin.removeprefix("file:")) if origin.startswith("file:") else None
        settings.append(Setting(scope, file, key, value if has_value else "true"))
    return settings


def without_credentials(key: str, value: str) -> Pair | None:
    key, value = _URL_LOGIN.sub("", key), _URL_LOGIN.sub("", value)
    is_harmless_name = key.startswith("alias.") or key == "user.signingkey" or value in ("true", "false")
    name = "" if is_harmless_name else key.rpartition(".")[2]
    is_account = not key.startswith("alias.") and _ACCOUNT.match(key)
    if is_account or is_secret(name, f"{key} {value}") or "authorization:" in value.lower():
        return (key, "false") if _FILTER.fullmatch(key) else None  # without its filter, git would store raw bytes
    return key, value


def has_credentials(settings: Iterable[Setting]) -> bool:
    return any(without_credentials(key, value) != (key, value) for _, _, key, value in settings)


def as_text(pairs: Iterable[Pair]) -> bytes:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("\n", "\\n") + '"'

    lines = []
    for key, value in pairs:
        head, _, name = key.rpartition(".")
        section, dot, subsection = head.partition(".")
        header = f"{section} {quoted(subsection)}" if dot else section
        lines.append(f"[{header}]\n{name} = {quoted(value)}\n")
    return os.fsencode("".join(lines))


class ConfigCopy:
    """Only the user's own config opens anything outside the workspace. A command could have written a repository's."""

    def __init__(self, context: Context, paths: Paths, folder: Path, first_lines: dict[str, str]) -> None:
        """`first_lines` go before the user's own in the file that a key names."""
        self._context, self._paths, self._folder, self._first_lines = context, paths, folder, first_lines
        self._copies: dict[Path, Path] = {}
        self.opened: set[Path] = set()  # hooks, templates and programs
        self.hook_folders: set[Path] = set()
        self.with_credentials: set[Path] = set()
        self.filters: set[str] = set()

    def note_filters(self, settings: Iterable[Setting]) -> None:
        self.filters.update(found[1] for setting in settings if (found := _FILTER.fullmatch(setting.key)))

    def pairs(self, settings: Sequence[Setting]) -> list[Pair]:
        self.note_filters(settings)
        pairs = []
        for _, file, key, value in settings:
            pair = without_credentials(key, value)
            if file and pair != (key, value):
                self.with_credentials.add(real(file))
            if pair and not _UNWANTED.match(key):
                pairs.append(self._moved(*pair, file))
        return pairs

    def write(self, content: bytes) -> Path:
        path = self._folder / f"config-{len(os.listdir(self._folder))}"
        path.write_bytes(content)
        return path

    def _moved(self, key: str, value: str, origin: Path | None) -> Pair:
        """With its paths as the sandbox has them."""
        if _INCLUDE.fullmatch(key):
            folder = origin.parent if origin else self._paths.workspace
            if condition := _BY_FOLDER.fullmatch(key):
                pattern = real(real(origin or folder).parent / self._expanded(condition[2]))
                key = f"{condition[1]}{pattern}{'/' if condition[2].endswith('/') else ''}.path"
            return key, str(self._included(folder / self._expanded(value)))
        path = self._expanded(value)
        if key in _FILES and (path.is_absolute() or key in self._first_lines):
            return key, str(self._copied(key, real(self._paths.workspace / path)))
        if key in _FOLDERS and path.is_absolute():
            return key, self._open_folder(key, real(path))
        if _PROGRAM.fullmatch(key):
            for program in named_paths(value, self._paths.user_home):
                if program.is_file() and os.access(program, os.X_OK):
                    self._open(program)
        return key, value

    def _expanded(self, value: str) -> Path:
        return Path(re.sub("^~(?=/|$)", lambda _: str(self._paths.user_home), value))

    def _included(self, file: Path) -> Path:
        if file not in self._copies:
            copy = self._copies[file] = self.write(b"")  # first, since it may include itself
            if os.path.isfile(file):  # git passes over one that is missing
                settings = read_settings(self._context, self._paths.workspace, "--file", str(file))
                copy.write_bytes(b"[unreadable" if settings is None else as_text(self.pairs(settings)))
        return self._copies[file]

    def _copied(self, key: str, file: Path) -> Path:
        content = os.fsencode(self._first_lines.get(key, ""))
        # A link in the workspace may be a command's.
        if os.path.isfile(file) and (key.startswith("gpg.") or not self._paths.private(file)):
            with contextlib.suppress(OSError):
                content += file.read_bytes()
        return self.write(content)

    def _open_folder(self, key: str, folder: Path) -> str:
        if not os.path.isdir(folder):
            return os.devnull if key == "core.hookspath" else str(folder)
        if key == "core.hookspath":
            self.hook_folders.add(folder)
        if self._open(folder):
            for entry in [*folder.glob("*"), *folder.glob("*/*")]:
                if self._paths.private(real(entry)):
                    self.with_credentials.add(real(entry))
                elif entry.is_symlink():
                    self._open(real(entry))
        return str(folder)

    def _open(self, path: Path) -> bool:
        paths = self._paths
        too_wide = (paths.user_home / ".config", paths.user_home / ".local/share", paths.workspace)
        if paths.inside(path) or paths.private(path) or any(other.is_relative_to(path) for other in too_wide):
            return False
        self.opened.add(path)
        return True


def named_paths(script: str, home: Path) -> list[Path]:
    """The files and folders that a shell script names by a whole path."""
    script = re.sub(r"""~(?=/)|\$HOME\b"?|\$\{HOME\}"?""", lambda _: str(home), script)
    return [real(word) for word in re.findall(r"(?<![\w}$.)])/[\w./@+-]+", script) if os.path.exists(word)]
