"""All of a workspace that waits for the user's trust: what would run, and what would change Hearth's settings."""

import hashlib
import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from hearth.configs import keys
from hearth.configs.mcp_file import servers_in
from hearth.configs.paths import Home
from hearth.configs.textfile import decode_text
from hearth.configs.workspace import (
    HOOKS_FILE,
    ROOT_SERVERS_FILE,
    SERVERS_FILE,
    extension_folders,
    needs_trust,
    workspace_file,
)

MAX_FILES = 2000
MAX_BYTES = 64 * 2**20
ENV_KEYS = ".env"
_RUN_BY_HEARTH = (HOOKS_FILE, SERVERS_FILE, "middleware", "tools")
# A log or a cache that an extension keeps beside itself must not end the trust.
_CODE_SUFFIXES = frozenset(".py .pyc .so .sh .bash .zsh .js .mjs .cjs .ts .rb .pl .php .lua .jar".split())
_INTERPRETER = re.compile(r"(?:ba|z|da)?sh|source|\.|python[\d.]*|node|deno|bun|tsx|ruby|perl|php|lua|java|run")
_WRAPPER = re.compile(r"env|exec|nice|nohup|time|timeout|if|then|else|do|!|-.*|\w+=.*|\d+s?")
_OWN_FOLDER = re.compile(r"\$\{?(?:(HEARTH_FOLDER)|HEARTH_WORKSPACE|PWD|workspaceFolder)\b\}?")
_KEY_LINE = re.compile(r"(?im)^[ \t]*(?:export[ \t]+)?['\"]?(\w*API_?KEY|\w*AUTH_TOKEN)['\"]?[ \t]*=(.*)$")
SAYS_IT_GUARDS = re.compile(r"\bguard\b[^\n=]*=\s*True")
MEANT_AS_GUARD = re.compile(r"(?i)(?:before|pre).?tool")
_MOST_PARSED_BYTES = 256 * 1024


class Part(NamedTuple):
    name: str
    digest: str  # empty for what is too large to check, and so cannot be trusted
    effects: tuple[str, ...] = ()  # for a person to judge: commands, addresses, values
    guards: tuple[str, ...] = ()  # the patterns of the tools that its hooks guard; `*` for middleware with a guard


def exposure(home: Home, workspace: Path) -> list[Part]:
    folders = extension_folders(home, workspace)
    parts = list(_settings(workspace)) if workspace / ".hearth" in folders else []
    lists = [workspace / ROOT_SERVERS_FILE, *(f / name for f in folders for name in (HOOKS_FILE, SERVERS_FILE))]
    files = []
    for path in filter(os.path.isfile, lists):
        parsed = _parsed(path)
        commands = list(_commands(parsed, bare=path.name == HOOKS_FILE))
        files += _variable_files(parsed, workspace, path.parent)
        effects = tuple(line for line, _ in commands)
        parts.append(Part(_name(path, workspace), _digest(path, MAX_BYTES), effects, _guards_in(path, workspace)))
        for line, start in commands:
            line, start = (_filled(text, workspace, path.parent) for text in (line, start))
            files += scripts_of(line, workspace, workspace / start)
    if any(os.path.exists(folder / name) for folder in folders for name in _RUN_BY_HEARTH):
        files += [path for folder in folders for path in _code_in(folder)]
    room = MAX_BYTES
    for path in dict.fromkeys(files):
        parts.append(Part(_name(path, workspace), _digest(path, room), guards=_guards_in(path, workspace)))
        room -= path.stat().st_size if parts[-1].digest else 0
    if found := _KEY_LINE.findall(_text(workspace / ENV_KEYS)):
        parts.append(Part(ENV_KEYS, _hash(found), tuple(name for name, _ in found)))
    return parts


def _variable_files(servers: Any, workspace: Path, folder: Path) -> list[Path]:
    """A server's `envFile` can choose what it runs, as NODE_OPTIONS does."""
    entries = servers.values() if isinstance(servers, dict) else ()
    names = [entry.get("envFile") for entry in entries if isinstance(entry, dict)]
    paths = [Path(os.path.normpath(workspace / _filled(n, workspace, folder))) for n in names if isinstance(n, str)]
    return [path for path in paths if path.is_relative_to(workspace) and os.path.isfile(path)]


def is_middleware(name: str) -> bool:
    return name.split("/")[1:2] == ["middleware"]


def tool_patterns(written: str | Iterable[str]) -> tuple[str, ...]:
    """Of a hook's `tools`."""
    return tuple(re.split(r"[\s,|]+", written) if isinstance(written, str) else map(str, written))


def _guards_in(path: Path, workspace: Path) -> tuple[str, ...]:
    if is_middleware(_name(path, workspace)):
        return ("*",) if SAYS_IT_GUARDS.search(_text(path)) else ()
    if path.name != HOOKS_FILE or not MEANT_AS_GUARD.search(_text(path)):
        return ()
    try:
        hooks = _parsed(path)["before_tool"]
        return tuple(pattern for hook in hooks for pattern in tool_patterns(hook["tools"]))
    except (KeyError, TypeError):  # it names no tools, or has a mistake
        return ("*",)


def _filled(text: str, workspace: Path, folder: Path) -> str:
    """With the variables that stand for its own folders, as paths from the workspace."""
    return _OWN_FOLDER.sub(lambda match: str(folder.relative_to(workspace)) if match[1] else ".", text)


def scripts_of(command: str, within: Path, folder: Path) -> list[Path]:
    """The files that a shell line runs when started in `folder`, as opposed to those that it only names."""
    lexer = shlex.shlex(command.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        words = command.split()
    found, runs, before = [], True, ""
    for word in words:
        # A variable that was filled in gives a path from `within`, whatever the folder.
        for path in {Path(os.path.normpath(start / word)) for start in (folder, within)} if runs else ():
            if path.is_relative_to(within) and os.path.isfile(path) and not _INTERPRETER.fullmatch(path.name):
                found.append(path)
        if before == "-m" and runs:
            module = folder / word.replace(".", "/").strip("/")
            found += [path for path in (Path(f"{module}.py"), module / "__main__.py") if os.path.isfile(path)]
        folder = folder / word if before == "cd" else folder
        interpreter = bool(_INTERPRETER.fullmatch(word.rpartition("/")[2])) and (runs or word != ".")
        runs, before = interpreter or not word.strip(";&|(") or (runs and bool(_WRAPPER.fullmatch(word))), word
    return sorted(path for path in found if path.is_relative_to(within))


def _name(path: Path, workspace: Path) -> str:
    return os.fsencode(path.relative_to(workspace)).decode(errors="backslashreplace")


def _hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def _digest(path: Path, room: int) -> str:
    try:
        if not path.is_file() or path.stat().st_size > room:
            return ""
        with path.open("rb") as file:
            return hashlib.sha256(file.read(room)).hexdigest()
    except OSError:
        return "unreadable"


def _code_in(folder: Path) -> list[Path]:
    found, seen = [], 0
    for place, folders, names in os.walk(folder, followlinks=True):
        if Path(place) == folder and "skills" in folders:
            folders.remove("skills")  # their scripts run only as commands, approved and in the sandbox
        if (seen := seen + len(folders) + len(names)) > MAX_FILES:
            return [folder]
        paths = filter(os.path.isfile, (Path(place, name) for name in names))
        found += [path for path in paths if path.suffix.lower() in _CODE_SUFFIXES or path.stat().st_mode & 0o100]
    return sorted(found)


def _text(path: Path) -> str:
    try:
        fits = path.is_file() and path.stat().st_size <= _MOST_PARSED_BYTES
        return (decode_text(path.read_bytes()) or "") if fits else ""
    except OSError:
        return ""


def _parsed(path: Path) -> Any:
    """Nothing for a file with a mistake, which whoever uses it will report."""
    try:
        text = _text(path)
        return text and (tomllib.loads(text) if path.suffix == ".toml" else servers_in(text))
    except (ValueError, RecursionError):
        return None


def _settings(workspace: Path) -> Iterator[Part]:
    try:
        pairs = list(keys.flatten(_parsed(workspace_file(workspace)) or {}))
    except RecursionError:
        return
    if wanted := sorted(f"{key} = {json.dumps(value, default=str)}" for key, value in pairs if needs_trust(key)):
        yield Part(".hearth/config.toml", _hash(wanted), tuple(wanted))


def _commands(value: Any, depth: int = 4, *, bare: bool = False) -> Iterator[tuple[str, str]]:
    """Each command or address, and the folder that it starts in."""
    if isinstance(value, str) and bare:  # a hook may be written as its command alone
        yield value, ""
    if isinstance(value, dict):
        bare = bare and "command" not in value
        if isinstance(command := value.get("command"), str):
            arguments = value.get("args")
            line = shlex.join(map(str, [command, *arguments])) if isinstance(arguments, list) else command
            yield line, str(value.get("cwd", ""))
        if isinstance(value.get("url"), str):
            yield value["url"], ""
        if isinstance(value.get("envFile"), str):
            yield f"  with the variables of {value['envFile']}", ""
        for given in (value.get("env"), value.get("headers")):
            if isinstance(given, dict):
                yield from ((f"  with {name}={text}", "") for name, text in given.items())
        value = list(value.values())
    if isinstance(value, list) and depth:
        for inner in value:
            yield from _commands(inner, depth - 1, bare=bare)
