"""Short requests to a server. Plain HTTP: an SDK takes seconds to import."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from typing import Any

import httpx2

from hearth.services.lib import network
from hearth.services.lib.models import failures
from hearth.services.lib.models.providers import Server

LOAD_SECONDS = 300.0
_CLOUD_ANSWER_SECONDS = 15.0


def headers_for(server: Server) -> dict[str, str]:
    version = {"anthropic-version": "2023-06-01"} if server.provider.kind == "anthropic" else {}
    return version | ({"Authorization": f"Bearer {server.key}"} if server.key else {})


def body_of(response: httpx2.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return response.text


@contextlib.asynccontextmanager
async def _client(server: Server, seconds: float = 0.0) -> AsyncIterator[httpx2.AsyncClient]:
    patience = server.context.settings.routing.probe_seconds
    timeout = httpx2.Timeout(max(patience, seconds, _CLOUD_ANSWER_SECONDS if server.cloud else 0), connect=patience)
    try:
        async with network.http_client(server.provider.url, server.context, timeout) as client:
            yield client
    except httpx2.HTTPError:
        raise failures.unreachable(server) from None


async def ask(server: Server, path: str, body: Any = None, *, seconds: float = 0.0) -> Any:
    """GET, or with a body POST. A path with a leading slash starts above /v1. `seconds` allows a slow answer."""
    url = server.provider.url
    url = url.removesuffix("/v1") + path if path.startswith("/") else f"{url}/{path}"
    async with _client(server, seconds) as client:
        response = await client.request("GET" if body is None else "POST", url, json=body, headers=headers_for(server))
    if not response.is_success:
        raise failures.refusal(server, response.status_code, body_of(response), response.headers)
    return body_of(response)


async def check_reachable(server: Server) -> None:
    async with _client(server) as client:
        await client.head(server.provider.url)


@contextlib.contextmanager
def well_formed(server: Server) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError):
        raise failures.not_its_protocol(server) from None
