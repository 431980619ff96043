"""A copy in Chroma is a collection.

Chroma's own client has no time limit, reads `.env` files and brings telemetry packages, so this speaks its HTTP API.
"""

from collections.abc import Sequence
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
import msgspec

from hearth.bus.contract import Context
from hearth.configs.errors import Code, HearthError
from hearth.services.lib.network import http_client
from hearth.services.lib.vector_servers import Server
from hearth.services.memory.copies.remote import Gone, as_lists, cause, numbers
from hearth.services.memory.storage.vectors import Floats

T = TypeVar("T")


class _Collection(msgspec.Struct):
    id: str


class _Found(msgspec.Struct):
    ids: list[list[str]]


class _Failure(msgspec.Struct):
    error: str
    message: str


class Copy:
    def __init__(self, server: Server, name: str, context: Context) -> None:
        self._root, self._name = f"{server.place}/collections", name
        self._id = ""
        self._client = http_client(server.place, context, httpx2.Timeout(None))
        self._client.headers["Content-Type"] = "application/json"
        if server.secret:
            self._client.headers.update({"X-Chroma-Token": server.secret, "Authorization": f"Bearer {server.secret}"})

    async def _ask(self, method: str, path: str, body: Any, kind: type[T]) -> T | None:
        """None if the collection is missing."""
        try:
            reply = await self._client.request(method, self._root + path, content=body and msgspec.json.encode(body))
        except (httpx2.HTTPError, httpx2.InvalidURL, RuntimeError) as error:  # the last if it was closed meanwhile
            advice = "Check that it runs, and memory.vector_url."
            raise HearthError(f"Cannot reach Chroma: {cause(error)}. {advice}", Code.UNREACHABLE) from None
        if reply.status_code in (401, 403):
            raise HearthError("Chroma refuses the key. Check CHROMA_API_KEY.", Code.BAD_KEY)
        try:
            if reply.is_success:
                return msgspec.json.decode(reply.content, type=kind)
            failure = msgspec.json.decode(reply.content, type=_Failure)
        except msgspec.DecodeError:
            advice = "Check that memory.vector_url names Chroma 1.0 or later."
            raise HearthError(f"The server's answer, HTTP {reply.status_code}, is not Chroma's. {advice}") from None
        if failure.error == "NotFoundError" and path:
            return None
        raise HearthError(f"Chroma says: {cause(failure.message)}.")

    async def _of_collection(self, method: str, verb: str, body: Any, kind: type[T]) -> T | None:
        if self._id and (found := await self._ask(method, f"/{self._id}/{verb}", body, kind)) is not None:
            return found
        self._keep(await self._ask("GET", f"/{self._name}", None, _Collection))
        return await self._ask(method, f"/{self._id}/{verb}", body, kind) if self._id else None

    def _keep(self, collection: _Collection | None) -> None:
        self._id = quote(collection.id, safe="") if collection else ""

    async def create(self, _width: int, /) -> None:
        wanted = {"name": self._name, "get_or_create": True, "metadata": {"hnsw:space": "cosine"}}
        self._keep(await self._ask("POST", "", wanted, _Collection))

    async def put(self, seqs: Sequence[int], vectors: Floats) -> None:
        body = {"ids": list(map(str, seqs)), "embeddings": as_lists(vectors)}
        if await self._of_collection("POST", "upsert", body, msgspec.Raw) is None:
            raise Gone

    async def remove(self, seqs: Sequence[int]) -> None:
        await self._of_collection("POST", "delete", {"ids": list(map(str, seqs))}, msgspec.Raw)

    async def nearest(self, query: Floats, count: int) -> list[int]:
        body = {"query_embeddings": [as_lists(query)], "n_results": count, "include": ["distances"]}
        found = await self._of_collection("POST", "query", body, _Found)
        return numbers(found.ids[0]) if found and found.ids else []

    async def count(self) -> int:
        return await self._of_collection("GET", "count", None, int) or 0

    async def drop(self) -> None:
        await self._ask("DELETE", f"/{self._name}", None, msgspec.Raw)
        self._id = ""

    async def close(self) -> None:
        await self._client.aclose()
