"""A copy in Pinecone is a namespace of an index. The user makes the index, since that chooses a region and a bill."""

import contextlib
from collections.abc import Iterator, Sequence

from pinecone import AsyncIndex
from pinecone.errors.exceptions import ApiError, PineconeError

from hearth.bus.contract import Context
from hearth.configs.errors import Code, HearthError
from hearth.services.lib.network import proxy_for
from hearth.services.lib.vector_servers import Server
from hearth.services.memory.copies.remote import as_lists, cause, numbers
from hearth.services.memory.storage.vectors import Floats


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status_code in (401, 403):
            raise HearthError("Pinecone refuses the key. Check PINECONE_API_KEY.", Code.BAD_KEY) from None
        if error.status_code != 404 or "namespace" not in str(error).lower():  # which is the same as an empty one
            raise HearthError(f"Pinecone says: {cause(error)}.") from None
    except (PineconeError, OSError, RuntimeError, ValueError) as error:
        advice = "Check the network, and memory.vector_url."
        raise HearthError(f"Cannot reach Pinecone: {cause(error)}. {advice}", Code.UNREACHABLE) from None


class Copy:
    def __init__(self, server: Server, name: str, context: Context) -> None:
        self._name = name
        with _explained():
            self._index = AsyncIndex(
                host=server.place,
                api_key=server.secret,
                proxy_url=proxy_for(server.place, context),
                ssl_ca_certs=context.environment.get("SSL_CERT_FILE") or None,
            )

    async def create(self, width: int) -> None:
        with _explained():
            if (found := (await self._index.describe_index_stats()).dimension) != width:
                raise HearthError(
                    f"The index has {found or 'no'} dimensions, and embedding.model makes {width}. "
                    f"Make an index of {width} with the cosine metric, and put its host in memory.vector_url."
                )

    async def put(self, seqs: Sequence[int], vectors: Floats) -> None:
        pairs = list(zip(map(str, seqs), as_lists(vectors), strict=True))
        with _explained():
            await self._index.upsert(vectors=pairs, namespace=self._name)

    async def remove(self, seqs: Sequence[int]) -> None:
        with _explained():
            await self._index.delete(ids=list(map(str, seqs)), namespace=self._name)

    async def nearest(self, query: Floats, count: int) -> list[int]:
        with _explained():
            found = await self._index.query(vector=as_lists(query), top_k=count, namespace=self._name)
            return numbers([match.id for match in found.matches])
        return []

    async def count(self) -> int:
        with _explained():
            if found := (await self._index.describe_index_stats()).namespaces.get(self._name):
                return found.vector_count
        return 0

    async def drop(self) -> None:
        with _explained():
            await self._index.delete(delete_all=True, namespace=self._name)

    async def close(self) -> None:
        await self._index.close()
