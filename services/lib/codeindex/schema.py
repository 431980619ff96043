"""The files of a workspace's index. An index is a cache: one of another version is rebuilt, never migrated."""

import functools
import hashlib
import importlib.util
import os
import re
import zlib
from enum import IntEnum
from pathlib import Path

from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import Home
from hearth.services.lib.codeindex.words import TOKENIZER
from hearth.services.lib.storage import Database

# Raise this when the tables change, or when the same file would give other rows.
VERSION = 10


class Role(IntEnum):
    """What a file is for. Vectors are made in this order."""

    CODE = 0
    EXAMPLE = 1
    TEST = 2
    PROSE = 3
    DATA = 4


class Edge(IntEnum):
    CALLS = 0
    INHERITS = 1
    IMPORTS = 2
    USES = 3  # instantiates, or passes as a value


_INDEX = f"""
create table files (
    id integer primary key,
    path text not null unique,
    stamp text not null,        -- size, times and inode; empty if they were too fresh to trust
    hash blob,
    skipped text,               -- why the file is not indexed
    language text,
    role integer,
    module text,
    revision integer not null   -- grows whenever the file's cards may have changed
);
create table symbols (
    id integer primary key,
    file integer not null,
    name text not null,         -- "save"
    qualified text not null,    -- "Store.save"; the file's module comes before it, and is a symbol with none
    scope text not null,        -- the same, told apart where a name is defined twice
    parent integer,
    kind text not null,
    start integer not null,
    end integer not null,
    signature text not null,
    doc text not null,
    decorators text not null
);
create index symbols_by_file on symbols (file);
create index symbols_by_name on symbols (name collate nocase);
create table links (
    file integer primary key,
    base text not null,         -- the file's name
    linked integer not null,    -- whether its edges are up to date
    facts blob not null,
    refs blob not null
);
create index links_by_base on links (base);
create index links_to_do on links (file) where not linked;
-- The ids of the facts that linking a file looked at. A change to one of them has it linked again.
create table looked_at (file integer primary key, ids blob not null);
create table edges (
    file integer not null, kind integer not null, source integer not null, target integer not null,
    certain integer not null, line integer not null,
    primary key (file, kind, source, target)
) without rowid;
create index edges_by_source on edges (source, kind, certain);
create index edges_by_target on edges (target, kind, certain);
create table chunks (
    id integer primary key,
    key integer not null unique,  -- the same after an edit, so the old vector serves until the new one is made
    file integer not null,
    symbol integer,
    title text not null,        -- the symbol's qualified name, or the headings above a passage
    kind text not null,
    part integer not null,      -- 0 for the chunk that begins its symbol
    start integer not null,
    end integer not null,
    text text not null
);
create index chunks_by_file on chunks (file);
create virtual table words using fts5 (
    name, place, body, content = '', contentless_delete = 1, tokenize = '{TOKENIZER}'
);
create virtual table terms using fts5vocab (words, row);
create virtual table occurrences using fts5vocab (words, instance);
create table state (revision integer not null);
insert into state values (0);
"""

_VECTORS = """
create table vectors (key integer primary key, path text not null, card integer not null, vector blob not null);
create index vectors_by_path on vectors (path);
-- One bit per dimension: quick to scan for a shortlist, which `vectors` then rescores. A plain table, because vec0's
-- time grows with the length of the shortlist, and it never gives space back.
create table signs (key integer primary key, bits blob not null);
create table embedded (path text primary key, revision integer not null) without rowid;
"""


def stable_id(*names: object) -> int:
    """A 63-bit number that depends on nothing but `names`."""
    return int.from_bytes(hashlib.blake2b("\0".join(map(str, names)).encode(), digest_size=8).digest()) >> 1


@functools.lru_cache(maxsize=4096)
def id_in_file(path: str, *names: object) -> int:
    """A stable id whose top bits depend on the file alone, so that a file's rows lie together in every B-tree."""
    return zlib.crc32(path.encode()) >> 8 << 39 | stable_id(path, *names) >> 24


def index_folder(home: Home, workspace: str) -> Path:
    label = re.sub(r"[^\w.-]", "_", Path(workspace).name, flags=re.ASCII)[:40]
    return home.indexes / f"{label}-{stable_id(workspace):016x}"


def index_file(folder: Path) -> Path:
    return folder / "index.db"


def vectors_file(folder: Path, model: str) -> Path:
    return folder / f"vectors-{model}.db"


def open_index(folder: Path, *, read_only: bool = False) -> Database:
    return _opened(Database(index_file(folder), read_only=read_only), _INDEX, read_only)


def open_vectors(folder: Path, model: str, *, read_only: bool = False) -> Database:
    database = Database(vectors_file(folder, model), read_only=read_only)
    # Importing sqlite_vec would bring in numpy, and only its library's path is needed.
    package = importlib.util.find_spec("sqlite_vec")
    assert package is not None
    database.connection.enable_load_extension(True)
    database.connection.load_extension(os.path.join(os.path.dirname(package.origin or ""), "vec0"))
    database.connection.enable_load_extension(False)
    return _opened(database, _VECTORS, read_only)


def _opened(database: Database, tables: str, read_only: bool) -> Database:
    try:
        version = database.value("pragma user_version")
        if version == 0 and not read_only:
            with database.transaction():
                database.rows(f"{tables}; pragma user_version = {VERSION}")
        elif version == 0:
            raise HearthError(f"{database.path} is not built yet.", Code.NOT_INDEXED)
        elif version != VERSION:
            raise HearthError(f"{database.path} is of another version of Hearth.", Code.DAMAGED)
    except HearthError:
        database.close()
        raise
    return database


def full_name(module: str | None, qualified: str) -> str:
    return ".".join(filter(None, (module, qualified)))
