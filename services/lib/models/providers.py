"""The servers that models can come from, and their keys."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec

from hearth.bus.contract import Context
from hearth.configs.errors import Code, HearthError, UsageError, nearest
from hearth.configs.loader import read_text, read_toml
from hearth.configs.paths import Home
from hearth.configs.settings import Settings
from hearth.configs.shipped import shipped
from hearth.services.lib import network

_OLLAMA_PORT = 11434


class Provider(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    kind: Literal["anthropic", "openai", "responses", "ollama"]
    url: str
    url_variable: str = ""
    key_variable: str = ""
    cloud: bool = False  # even on an own host, as a relay to a cloud service is
    context: Annotated[int, msgspec.Meta(ge=0)] = 0  # for a server that does not tell

    def is_cloud(self, settings: Settings) -> bool:
        return self.cloud or not network.is_own(network.host_of(self.url), settings.own_hosts)

    @property
    def protocol(self) -> str:
        """Its kind, except at OpenAI itself, whose current models take tools only through the Responses API."""
        is_openai = f".{network.host_of(self.url)}".endswith(".api.openai.com")
        return "responses" if self.kind == "openai" and is_openai else self.kind


def providers_file(home: Home) -> Path:
    return Path(home.config, "providers.toml")


def added_names(home: Home) -> list[str]:
    return list(read_toml(providers_file(home)))


def all_providers(home: Home, environment: Mapping[str, str]) -> dict[str, Provider]:
    found = {}
    for name, row in (shipped("providers") | read_toml(providers_file(home))).items():
        try:
            provider = msgspec.convert(row | {"name": name} if isinstance(row, dict) else row, Provider)
        except msgspec.ValidationError as error:
            raise UsageError(f"{providers_file(home)}: the provider '{name}' is wrong: {error}. Correct it.") from None
        url = environment.get(provider.url_variable, "").strip()
        origin = provider.url_variable if url else f"The url of {name}"
        found[name] = msgspec.structs.replace(provider, url=full_url(url or provider.url, provider.kind, origin))
    return found


def provider_named(name: str, home: Home, environment: Mapping[str, str]) -> Provider:
    known = all_providers(home, environment)
    if name not in known:
        raise UsageError(
            f"There is no provider '{name}'. Did you mean '{nearest(name, known)}'? See `hearth providers`."
        )
    return known[name]


def full_url(text: str, kind: str, origin: str) -> str:
    """An address as people write it, such as `laptop` or `0.0.0.0:11434`, as a URL."""
    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        host, port = parts.hostname or ("127.0.0.1" if parts.port else ""), parts.port
    except ValueError:
        host = ""
    if not host or parts.scheme not in ("http", "https") or re.search(r"\s", text):
        raise UsageError(f"{origin} is not a server's address. Write it as http://HOST:PORT.")
    if parts.username or parts.password or parts.query:
        raise UsageError(f"{origin} holds a password or a query. Leave that out, and put the key in a variable.")
    # OLLAMA_HOST is often set for the server, to listen everywhere.
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    port = port or (_OLLAMA_PORT if kind == "ollama" and "://" not in text else None)
    path = parts.path.rstrip("/")
    path = (path or "/v1") if kind in ("openai", "responses") else path.removesuffix("/v1")
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{f':{port}' if port else ''}{path}"


def find_key(provider: Provider, home: Home, context: Context) -> tuple[str, str]:
    """The key and where it was found, or two empty strings. Of a .env file, nothing else is taken."""
    name = provider.key_variable
    if key := context.environment.get(name, "").strip():
        return key, "environment"
    files = [Path(home.config, ".env"), Path(context.user_home, ".env")]
    if context.workspace in context.settings.trusted_workspaces:
        files.insert(0, Path(context.workspace, ".env"))
    for path in files if name else ():
        if path.is_file():
            from dotenv.parser import parse_stream

            values = [entry.value for entry in parse_stream(io.StringIO(read_text(path))) if entry.key == name]
            if values and (key := (values[-1] or "").strip()):
                return key, str(path)
    return "", ""


class Server(msgspec.Struct, frozen=True):
    """A provider as one caller may use it."""

    provider: Provider
    key: str
    context: Context

    def __repr__(self) -> str:
        return f"Server({self.provider.name!r})"

    @property
    def cloud(self) -> bool:
        return self.provider.is_cloud(self.context.settings)


def refuse_cloud(what: str, settings: Settings) -> None:
    if settings.private:
        mode = "Hearth is offline" if settings.offline else "This workspace is local-only"
        raise HearthError(
            f"{mode}, so {what} is not used. Choose a local model, or add a machine of yours to own_hosts.",
            Code.OFFLINE,
        )


def open_server(provider: Provider, home: Home, context: Context) -> Server:
    """The one way to a provider, so that no request goes where the user has forbidden it."""
    cloud = provider.is_cloud(context.settings)
    if cloud:
        refuse_cloud(f"the cloud provider {provider.name}", context.settings)
    key, origin = find_key(provider, home, context)
    if key and not re.fullmatch(r"[!-~]+", key):
        raise HearthError(
            f"{provider.key_variable} ({origin}) holds a space or a character that no key has. Copy it again.",
            Code.BAD_KEY,
        )
    if not key and provider.key_variable and cloud and (provider.cloud or provider.url.startswith("https")):
        raise HearthError(
            f"{provider.name} needs a key. Set {provider.key_variable}, or put it in {Path(home.config, '.env')}. "
            "A workspace's .env is read only after `hearth trust`.",
            Code.BAD_KEY,
        )
    return Server(provider, key, context)
