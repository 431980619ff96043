"""The models of a server with OpenAI's protocols, which say nothing of limits or abilities: each has its own fields."""

import contextlib
import fnmatch
import re
from typing import Any

from msgspec.structs import replace

from hearth.configs.errors import HearthError
from hearth.configs.shipped import shipped
from hearth.services.lib.models.providers import Server
from hearth.services.lib.models.served import llama_server
from hearth.services.lib.models.served.asking import ask
from hearth.services.lib.models.served.model import Served

_SERVICE_BY_OWNER = {
    **dict.fromkeys(("openai", "system", "openai-internal"), "openai"),
    "deepseek": "deepseek",
    "vllm": "vllm",
    "organization_owner": "lmstudio",
}
_OPENAI_REASONERS = re.compile(r"o\d|gpt-(?:[5-9]|oss)")


async def list_models(server: Server) -> list[Served]:
    rows = (await ask(server, "models"))["data"]
    if rows and rows[0].get("owned_by") == "llamacpp" and (models := await llama_server.list_models(server, rows)):
        return models
    models = [from_row(server, row) for row in rows]
    if any("lmstudio" in model.features for model in models):
        with contextlib.suppress(HearthError, KeyError):  # before 0.4, it has no such list
            return _in_lm_studio(server, models, (await ask(server, "/api/v1/models"))["models"])
    return models


def from_row(server: Server, row: dict[str, Any]) -> Served:
    """Silence counts as able."""
    name, accepted, reasoning = row["id"], row.get("supported_parameters"), row.get("reasoning") or {}
    service = "openrouter" if accepted is not None else _SERVICE_BY_OWNER.get(row.get("owned_by", ""), "")
    known = _known_limits(service, name)
    told = row.get("max_model_len") or row.get("context_length") or row.get("context_window")
    longest = (row.get("top_provider") or row).get("max_completion_tokens") or row.get("max_output_tokens")
    pricing = row.get("pricing") or {}
    price = (float(pricing.get("prompt", -1)) * 1e6, float(pricing.get("completion", -1)) * 1e6)
    if accepted is not None:
        thinking = "reasoning" in accepted
    else:
        thinking = service != "openai" or bool(_OPENAI_REASONERS.match(name))
    return Served(
        name,
        server.provider.context or told or known.get("context", 0),
        longest or known.get("max_output", 0),
        tools=accepted is None or "tools" in accepted,
        vision="image" in (row.get("architecture") or {}).get("input_modalities", ["image"]),
        thinking=thinking,
        features=frozenset([service] if service else []),
        price=price if min(price) >= 0 else None,
        always_thinks=service == "openrouter" and bool(reasoning.get("mandatory")),
        efforts=tuple(reasoning.get("supported_efforts") or ()) if service == "openrouter" else (),
    )


def _known_limits(service: str, name: str) -> dict[str, int]:
    rows = shipped("model_limits").get(service, {})
    return next((limits for pattern, limits in rows.items() if fnmatch.fnmatchcase(name, pattern)), {})


def _in_lm_studio(server: Server, models: list[Served], rows: list[dict[str, Any]]) -> list[Served]:
    """The context is that of the loaded instance, and is not known for a model that is not loaded."""
    details = {row["key"]: (row, 0) for row in rows}
    for row in rows:
        details |= {one["id"]: (row, one["config"]["context_length"]) for one in row.get("loaded_instances") or ()}
    found = []
    for model in models:
        row, context = details.get(model.name, ({}, 0))
        if row.get("type") == "embedding":
            continue
        able = row.get("capabilities") or {}
        options = (able.get("reasoning") or {}).get("allowed_options")
        billions = re.match(r"(\d+(?:\.\d+)?)B", row.get("params_string") or "")
        model = replace(
            model,
            context=context or server.provider.context,
            parameters=int(float(billions[1]) * 1e9) if billions else 0,
            tools=able.get("trained_for_tool_use", True),
            vision=able.get("vision", True),
        )
        if options:
            model = replace(model, always_thinks="off" not in options, features=model.features | {"thinks by default"})
        found.append(model)
    return found
