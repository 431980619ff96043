"""The server that holds a copy of memory's vectors. Its address is a setting, and its password or key a variable."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, urlsplit

from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.settings import Settings
from hearth.services.lib import database_profiles
from hearth.services.lib.network import is_own

_NAMES = {"pgvector": "pgvector", "chroma": "Chroma", "pinecone": "Pinecone"}
_EXAMPLES = {
    "pgvector": "postgresql://USER:${VARIABLE}@HOST/NAME",
    "chroma": "http://HOST:8000, which may end in ?tenant=NAME&database=NAME",
    "pinecone": "the host of an index, as Pinecone's console shows it",
}
_KEYS = {"chroma": "CHROMA_API_KEY", "pinecone": "PINECONE_API_KEY"}
_CHROMA_DEFAULTS = {"tenant": "default_tenant", "database": "default_database"}


@dataclass(frozen=True)
class Server:
    kind: str
    host: str
    place: str  # tells it from any other, and holds no secret. For Chroma and Pinecone, the root of the API
    secret: str = field(default="", repr=False)
    database: database_profiles.Address | None = None

    def is_own(self, settings: Settings) -> bool:
        """Pinecone is the cloud at any address."""
        return self.kind != "pinecone" and is_own(self.host, settings.own_hosts)


class Choice(NamedTuple):
    """memory.vector_store and memory.vector_url, as written."""

    kind: str
    url: str

    @property
    def name(self) -> str:
        return _NAMES[self.kind]

    def server(self, environment: Mapping[str, str]) -> Server:
        """No error may repeat the address, part of which could be a password."""
        wrong = UsageError(f"Set memory.vector_url to {_EXAMPLES[self.kind]}.")
        if not self.url:
            raise wrong
        check_url(self.url)
        if self.kind == "pgvector":
            found = database_profiles.Profile("pgvector", self.url).address(environment)
            if found.kind != "postgresql":
                raise wrong
            host, schema = found.options.get("socket", found.host), found.options.get("schema", "")
            place = f"{host}:{found.port or 5432}/{found.database or found.user}/{schema}".rstrip("/")
            return Server(self.kind, "localhost" if "socket" in found.options else host, place, found.password, found)
        try:
            usual = "https" if self.kind == "pinecone" else "http"
            parts = urlsplit(self.url if "://" in self.url else f"{usual}://{self.url}")
            host, _ = parts.hostname or "", parts.port
        except ValueError:
            raise wrong from None
        known, given = _CHROMA_DEFAULTS if self.kind == "chroma" else {}, dict(parse_qsl(parts.query))
        place = f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"
        shaped = parts.scheme in ("http", "https") and host and place.isprintable() and not {" ", "@"} & set(place)
        if not shaped or given.keys() - known.keys():
            raise wrong
        if known:
            tenant, database = (quote(given.get(name, usual), safe="") for name, usual in known.items())
            place += f"/api/v2/tenants/{tenant}/databases/{database}"
        key = environment.get(variable := _KEYS[self.kind], "").strip()
        if not (key.isascii() and key.isprintable()) or (self.kind == "pinecone" and not key):
            raise HearthError(f"{self.name} needs its key in the variable {variable}. Export it.", Code.BAD_KEY)
        return Server(self.kind, host, place, key)


def chosen(settings: Settings) -> Choice | None:
    memory = settings.memory
    return None if memory.vector_store == "local" else Choice(memory.vector_store, memory.vector_url.strip())


def check_url(url: str) -> None:
    if database_profiles.holds_password(url):
        raise UsageError(
            "memory.vector_url may not hold a password. Export that as a variable, and write ${VARIABLE} in its "
            "place; in a shell, put the address in single quotes."
        )
