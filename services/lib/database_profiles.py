"""The user's databases. A profile is `NAME: URL` in sql.profiles, and a password is only ever a variable's name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from hearth.configs.errors import Code, HearthError, UsageError, nearest
from hearth.configs.settings import Settings

Kind = Literal["sqlite", "postgresql", "mysql"]
_KINDS: dict[str, Kind] = {"postgres": "postgresql", "postgresql": "postgresql", "mysql": "mysql", "mariadb": "mysql"}
_OPTIONS = {
    "postgresql": ("socket", "sslmode", "sslrootcert", "sslcert", "sslkey", "channel_binding", "schema"),
    "mysql": ("socket", "sslmode", "sslrootcert", "sslcert", "sslkey", "charset"),
}
_USUAL_PASSWORD = {"postgresql": "PGPASSWORD", "mysql": "MYSQL_PWD"}
_NAME = re.compile(r"[A-Za-z][\w-]{0,63}", re.ASCII)
_VARIABLE = re.compile(r"\$\{(\w+)\}|\$([A-Za-z_]\w*)", re.ASCII)
_PASSWORD = re.compile(r"://[^:/@]*:(.+)@|(?i:passw\w*|pwd)=([^&\s]+)", re.DOTALL)
_SQLITE = re.compile(r"sqlite3?(?:\+\w+)?:(?:///?)?")
_SHAPES = "postgresql://USER:${VARIABLE}@HOST/NAME, the same with mysql://, or the path of a SQLite file"


@dataclass(frozen=True)
class Address:
    kind: Kind
    database: str  # a SQLite file's path
    host: str = ""
    port: int | None = None
    user: str = ""
    password: str = field(default="", repr=False)
    options: Mapping[str, str] = field(default_factory=dict)

    def for_libpq(self) -> dict[str, Any]:
        options: dict[str, Any] = {name: value for name, value in self.options.items() if name != "schema"}
        options |= {"host": options.pop("socket", self.host), "port": self.port, "dbname": self.database}
        options |= {"user": self.user, "password": self.password, "client_encoding": "utf8"}
        return {name: value for name, value in options.items() if value} | {"application_name": "hearth"}


class Profile(NamedTuple):
    name: str
    url: str  # as written, with its variables

    def address(self, environment: Mapping[str, str]) -> Address:
        def value(variable: re.Match[str]) -> str:
            if not (found := environment.get(name := variable[1] or variable[2])):
                raise HearthError(f"The database {self.name} needs the variable {name}. Export it.", Code.BAD_KEY)
            return found

        whole = _VARIABLE.fullmatch(self.url)
        if not whole and ("://" not in self.url or _SQLITE.match(self.url)):
            return self._parsed(self.url, environment)
        url = value(whole).strip() if whole else _VARIABLE.sub(lambda match: quote(value(match), safe=""), self.url)
        return self._parsed(url, environment)

    def check_shape(self) -> None:
        """As far as that can be done without the variables."""
        self._parsed(_VARIABLE.sub("1", self.url), {})

    def _parsed(self, url: str, environment: Mapping[str, str]) -> Address:
        """No error may repeat any part of `url`, which could be part of a password."""
        wrong = UsageError(f"The address of the database {self.name} is not understood. Write {_SHAPES}.")
        if prefix := _SQLITE.match(url):
            return Address("sqlite", url[prefix.end() :])
        if "://" not in url:
            if re.search(r"[=@\0]", url) and url != self.url:
                raise wrong
            return Address("sqlite", url)
        try:
            parts = urlsplit(url)
            kind, port = _KINDS[parts.scheme.partition("+")[0]], parts.port
        except (KeyError, ValueError):
            raise wrong from None
        options, host = dict(parse_qsl(parts.query)), parts.hostname or ""
        if options.get("host", "").startswith("/"):  # as libpq writes a socket's folder
            options["socket"] = options.pop("host")
        if "@" in parts.path + parts.query + parts.fragment or re.search(r"[,\s%]", host) or "\0" in unquote(url):
            raise wrong
        if options.keys() - _OPTIONS[kind] or not options.get("socket", "/").startswith("/") or "," in parts.query:
            known = ", ".join(_OPTIONS[kind])
            raise UsageError(f"The address of {self.name} has an option that Hearth cannot use. It knows {known}.")
        password = unquote(parts.password or "") or environment.get(_USUAL_PASSWORD[kind], "")
        user = unquote(parts.username or "")
        return Address(kind, unquote(parts.path[1:]), host or "localhost", port, user, password, options)


def holds_password(url: str) -> bool:
    return bool((found := _PASSWORD.search(url)) and not _VARIABLE.fullmatch(found[1] or found[2]))


def checked(name: str, url: str) -> Profile:
    if not _NAME.fullmatch(name):
        raise UsageError("A database's name is letters, digits and dashes, and starts with a letter.")
    if holds_password(url):
        raise UsageError(
            f"The address of the database {name} holds a password. Export that as a variable, and write "
            "${VARIABLE} in its place; in a shell, put the address in single quotes."
        )
    if not url.strip() or "\0" in url:
        raise UsageError(f"The database {name} has no usable address. Write {_SHAPES}.")
    return Profile(name, url.strip())


def all_profiles(settings: Settings) -> dict[str, Profile]:
    found = {}
    for number, entry in enumerate(settings.sql.profiles, 1):
        name, colon, url = entry.partition(":")
        if not colon or url.startswith("//"):
            raise UsageError(f'Entry {number} of sql.profiles has no name. Write "NAME: URL".')
        found[name.strip()] = checked(name.strip(), url.strip())
    return found


def is_path(url: str) -> bool:
    return not ("://" in url or _VARIABLE.fullmatch(url) or _SQLITE.match(url))


def is_file_name(name: str) -> bool:
    """Whether this stands for a SQLite file where a profile's name could stand."""
    return is_path(name) and not _NAME.fullmatch(name)


def listing(settings: Settings) -> list[tuple[str, str, bool]]:
    """Each one's name and address, and whether it is in use."""
    known, in_use = list(all_profiles(settings).values()), _in_use(settings)
    known += [Profile(in_use, in_use)] if in_use and is_file_name(in_use) else []
    return [(name, url, name == in_use) for name, url in known]


def _in_use(settings: Settings) -> str:
    known = all_profiles(settings)
    return settings.database or (next(iter(known)) if len(known) == 1 else "")


def profile_named(name: str, settings: Settings) -> Profile:
    """With no name, the one in use. The path of a SQLite file needs no profile."""
    known = all_profiles(settings)
    name = name or _in_use(settings)
    if name in known:
        return known[name]
    if not name:
        advice = f"Name one of {', '.join(known)}, or" if known else "Add one with `hearth db add`, or"
        raise UsageError(f"No database is in use. {advice} give a SQLite file to `/db use` or `hearth db use`.")
    if is_file_name(name):
        return Profile(name, name)
    if not _NAME.fullmatch(name):
        raise UsageError("Name a profile or a SQLite file, not an address. `hearth db add` makes a profile.")
    advice = f"Did you mean '{nearest(name, known)}'?" if known else "Add it with `hearth db add`."
    raise UsageError(f"There is no database '{name}'. {advice}")
