"""Anthropic's models, from its Models API."""

from typing import Any
from urllib.parse import quote

from hearth.services.lib.models.providers import Server
from hearth.services.lib.models.served.asking import ask
from hearth.services.lib.models.served.model import Served


async def list_models(server: Server) -> list[Served]:
    return [_model(row) for row in (await ask(server, "/v1/models?limit=1000"))["data"]]


async def describe(server: Server, name: str) -> Served:
    return _model(await ask(server, f"/v1/models/{quote(name, safe='')}"))


def _model(row: dict[str, Any]) -> Served:
    able = row.get("capabilities") or {}
    thinking = able.get("thinking") or {}
    kinds = {"effort": able.get("effort") or {}} | (thinking.get("types") or {})
    return Served(
        row["id"],
        row.get("max_input_tokens") or 200_000,
        row.get("max_tokens") or 0,
        tools=True,
        vision=(able.get("image_input") or {}).get("supported", True),
        thinking=thinking.get("supported", False),
        features=frozenset(name for name, kind in kinds.items() if kind.get("supported")),
    )
