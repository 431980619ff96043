"""The MCP servers that an `mcpServers` file lists."""

import io
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from hearth.configs.exposure import scripts_of
from hearth.configs.mcp_file import servers_in
from hearth.services.agent.extensions.host.protocol import Server
from hearth.services.agent.extensions.hosts import Charge, stamp
from hearth.services.agent.safety.discovery import BrokenError, Discovery, Item, read_text
from hearth.services.lib import network
from hearth.services.lib.redact import redact

_VARIABLE = re.compile(r"(?:\$\{(?:env:)?|\{env:)(\w+)(?::-([^}]*))?\}")
_BARE_VARIABLE = re.compile(r"(?<!\S)\$(\w+)(?!\S)")
_NOT_FILLED = re.compile(r"\$\{(?:input|command|config):[^}]*\}|\$?\{file:[^}]*\}")
# A server gets a key only if its entry names it.
_INHERITED = ("HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER")
_FOR_HTTP = re.compile(r"(?i)\w+_proxy|SSL_CERT_FILE")


class _Written(msgspec.Struct, frozen=True):
    """Other programs' fields are let be, so that one file can serve them all."""

    type: Literal["", "stdio", "http", "streamable-http", "streamable_http", "streamableHttp", "sse"] = ""
    command: str = ""
    args: tuple[str | int | float, ...] = ()
    env: dict[str, str | int | float | bool | None] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    disabled: bool = False
    env_file: str = msgspec.field(default="", name="envFile")
    included: tuple[str, ...] = msgspec.field(default=("*",), name="includeTools")
    excluded: tuple[str, ...] = msgspec.field(default=(), name="excludeTools")


class Entry(NamedTuple):
    item: Item
    name: str
    about: str = ""  # its command or address, as written
    charge: Charge | None = None
    remote: bool = False  # calls to it leave the user's machines
    off: str = ""  # why it is not used, though nothing is wrong with it
    problem: str = ""
    included: tuple[str, ...] = ("*",)  # of its tools
    excluded: tuple[str, ...] = ()

    def offers(self, tool: str) -> bool:
        return ("*" in self.included or tool in self.included) and tool not in self.excluded


def read_servers(discovery: Discovery, item: Item) -> list[Entry]:
    try:
        if (listed := servers_in(discovery.read(item))) is None:
            raise BrokenError(f'{item.shown} lists no servers. Write {{"mcpServers": {{"NAME": {{"command": ...}}}}}}.')
        msgspec.json.encode(listed)
    except BrokenError as error:
        return [Entry(item, item.name, problem=str(error))]
    except (ValueError, RecursionError) as error:
        return [Entry(item, item.name, problem=f"{item.shown} is not valid JSON: {error}. Correct that line.")]
    return [_entry(discovery, item, name, fields) for name, fields in listed.items()]


def _entry(discovery: Discovery, item: Item, name: str, fields: Any) -> Entry:
    title, entry = f"The MCP server {name} of {item.shown}", Entry(item, name)
    try:
        written = msgspec.convert(fields, _Written)
        entry = entry._replace(about=redact(written.url or shlex.join(map(str, [written.command, *written.args]))))
        if written.disabled or discovery.is_off("mcp", name):
            return entry._replace(off=f"{title} is disabled.")
        if bool(written.command) == bool(written.url):
            raise ValueError("it needs either a `command` or a `url`")
        server = _over_http(discovery, item, written) if written.url else _over_stdio(discovery, item, written)
        settings = discovery.context.settings
        remote = bool(server.url) and not network.is_own(network.host_of(server.url), settings.own_hosts)
    except BrokenError as error:
        return entry._replace(problem=f"{title} is wrong: {error}")
    except (msgspec.ValidationError, ValueError) as error:
        return entry._replace(problem=f"{title} is wrong: {error}. Correct that.")
    if remote and settings.offline:
        return entry._replace(off=f"{title} is on another's machine, and Hearth is offline.")
    inherited = {name: value for name, value in discovery.context.environment.items() if name in _INHERITED}
    charge = Charge(item, title, server, inherited)
    return entry._replace(charge=charge, remote=remote, included=written.included, excluded=written.excluded)


def _filled(discovery: Discovery, item: Item, text: object) -> str:
    places = {
        "workspaceFolder": discovery.workspace,
        "workspaceFolderBasename": discovery.workspace.name,
        "pathSeparator": os.sep,
        "userHome": discovery.context.user_home,
        "HEARTH_WORKSPACE": discovery.workspace,
        "HEARTH_FOLDER": item.path.parent,
    }
    known = discovery.context.environment | {name: str(place) for name, place in places.items()}

    def value(match: re.Match[str]) -> str:
        if match[2] is None and match[1] not in known:
            raise ValueError(f"it uses the variable {match[1]}, which is not set")
        return known.get(match[1]) or match[2] or ""

    if other := _NOT_FILLED.search(str(text)):
        raise ValueError(f"Hearth does not fill in {other[0]}; export a variable, and write ${{NAME}} there")
    return _VARIABLE.sub(value, str(text))


def _with_braces(discovery: Discovery, text: str) -> str:
    """`$NAME` is a variable only as a word of its own, and if it is set, since a key may have a dollar sign."""
    return _BARE_VARIABLE.sub(lambda m: f"${{{m[1]}}}" if m[1] in discovery.context.environment else m[0], text)


def _variables(discovery: Discovery, item: Item, written: _Written) -> dict[str, str]:
    given: dict[str, object] = {}
    if written.env_file:
        from dotenv import dotenv_values

        start = discovery.workspace if item.origin == "workspace" else item.path.parent
        text = read_text(start / _filled(discovery, item, written.env_file), f"its envFile {written.env_file}")
        given |= dotenv_values(stream=io.StringIO(text), interpolate=False)
    for name, value in written.env.items():
        if isinstance(value, bool):
            given[name] = str(value).lower()
        else:
            given[name] = None if value is None else _filled(discovery, item, _with_braces(discovery, str(value)))
    return {name: str(value) for name, value in given.items() if value is not None}


def _over_stdio(discovery: Discovery, item: Item, written: _Written) -> Server:
    def place(text: str) -> str:
        return re.sub("^~(?=/)", lambda _: discovery.context.user_home, _filled(discovery, item, text))

    words = [place(str(word)) for word in (written.command, *written.args)]
    # `python -m` and `npx` look in the current folder first, so the user's own servers keep out of a stranger's.
    folder = (discovery.workspace if item.origin == "workspace" else item.path.parent) / place(written.cwd)
    environment = _variables(discovery, item, written)
    inherited = {name: value for name, value in discovery.context.environment.items() if name in _INHERITED}
    if os.sep not in words[0] and not shutil.which(words[0], path=(inherited | environment).get("PATH")):
        raise ValueError(f"there is no program {written.command} on the PATH")
    scripts = scripts_of(shlex.join(words), Path(os.sep), folder)
    environment = inherited | {"PYTHONDONTWRITEBYTECODE": "1"} | environment
    return Server("stdio", words[0], tuple(words[1:]), environment, str(folder), digest=stamp(scripts))


def _over_http(discovery: Discovery, item: Item, written: _Written) -> Server:
    url = _filled(discovery, item, written.url)
    if not url.startswith(("http://", "https://")) or not network.host_of(url):
        raise ValueError("its `url` is not of the form http://HOST/PATH")
    headers = {
        name: _filled(discovery, item, _with_braces(discovery, value)).strip()
        for name, value in written.headers.items()
    }
    if not all(text.isascii() and text.isprintable() for pair in headers.items() for text in pair):
        raise ValueError("a header has a line break or other than ASCII")  # the client's error would quote it
    settings = discovery.context.settings
    return Server(
        "sse" if written.type == "sse" else "http",
        url=url,
        headers=headers,
        env={name: value for name, value in discovery.context.environment.items() if _FOR_HTTP.fullmatch(name)},
        offline=settings.offline,
        own_hosts=settings.own_hosts,
    )
