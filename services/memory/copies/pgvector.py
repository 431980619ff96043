"""A copy in PostgreSQL is a table with an HNSW index."""

import asyncio
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg import errors, sql

from hearth.bus.contract import Context
from hearth.configs.errors import Code, HearthError
from hearth.services.lib.vector_servers import Server
from hearth.services.memory.copies.remote import NEAREST, Gone, as_lists, cause
from hearth.services.memory.storage.vectors import Floats

_WIDEST_INDEXED = 2000


class Copy:
    def __init__(self, server: Server, name: str, _context: Context) -> None:
        assert server.database
        self._address, self._name = server.database, name
        schema = self._address.options.get("schema")
        self._table = sql.Identifier(schema, name) if schema else sql.Identifier(name)
        self._db: psycopg.AsyncConnection[Any] | None = None
        self._connecting = asyncio.Lock()

    async def _connected(self) -> psycopg.AsyncConnection[Any]:
        async with self._connecting:
            if not self._db:
                # Nothing is prepared, so that a pooler may stand between.
                self._db = await psycopg.AsyncConnection.connect(
                    autocommit=True, prepare_threshold=None, **self._address.for_libpq()
                )
            return self._db

    async def _rows(self, statement: str, *values: Any) -> list[Any] | None:
        """None if the table is missing."""
        try:
            db = await self._connected()
            cursor = psycopg.AsyncClientCursor(db)  # which takes several statements as one transaction
            await cursor.execute(sql.SQL(statement).format(self._table), values)
            while cursor.nextset():
                pass
            return await cursor.fetchall() if cursor.description else []
        except errors.UndefinedTable:
            return None
        except psycopg.Error as error:
            said = cause(str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:") or error)
            if "extension" in said:
                advice = "Install pgvector on the server, and run `create extension vector` as its administrator."
                raise HearthError(f"PostgreSQL says: {said}. {advice}") from None
            if isinstance(error, psycopg.OperationalError | psycopg.InterfaceError):
                advice = "Check that it runs, and its address and password."
                raise HearthError(f"Cannot reach PostgreSQL: {said}. {advice}", Code.UNREACHABLE) from None
            raise HearthError(f"PostgreSQL says: {said}.") from None

    async def create(self, width: int) -> None:
        index = f"create index if not exists {self._name}_nearest on {{0}} using hnsw (embedding vector_cosine_ops)"
        await self._rows(
            f"""create extension if not exists vector;
                create table if not exists {{0}} (id bigint primary key, embedding vector({width}) not null);
                {index if width <= _WIDEST_INDEXED else ""}"""
        )

    async def put(self, seqs: Sequence[int], vectors: Floats) -> None:
        upsert = """insert into {} select * from unnest(%s::bigint[], %s::vector[])
                    on conflict (id) do update set embedding = excluded.embedding"""
        if await self._rows(upsert, list(seqs), list(map(str, as_lists(vectors)))) is None:
            raise Gone

    async def remove(self, seqs: Sequence[int]) -> None:
        await self._rows("delete from {} where id = any(%s::bigint[])", list(seqs))

    async def nearest(self, query: Floats, count: int) -> list[int]:
        search = "set local hnsw.ef_search = %s; select id from {} order by embedding <=> %s limit %s"
        return [seq for (seq,) in await self._rows(search, NEAREST, str(as_lists(query)), count) or ()]

    async def count(self) -> int:
        return int((await self._rows("select count(*) from {}") or [(0,)])[0][0])

    async def drop(self) -> None:
        await self._rows("drop table if exists {}")

    async def close(self) -> None:
        if self._db:
            await self._db.close()
