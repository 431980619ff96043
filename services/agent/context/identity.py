"""What the assistant says of itself. Code writes it, because a model knows none of it."""

from pathlib import Path

from hearth.bus.contract import Context
from hearth.bus.messages.inference import ModelInfo
from hearth.services.agent.context.selection import policy_of
from hearth.services.agent.context.shipped import PROMPTS, REPLIES
from hearth.services.lib.models.catalog import installed_chat_models

_MOST_LISTED = 8  # in the prompt, where each costs tokens


def system_prompt(context: Context, model: ModelInfo) -> str:
    is_native = policy_of(model, context.settings) == "native"
    parts = [PROMPTS["native_system" if is_native else "system"], PROMPTS["identity"]]
    if not is_native:  # a native model can look them up, and a download would cost its whole conversation's cache
        parts.append(PROMPTS["installed"])
    if context.settings.identity.user:
        parts.append(PROMPTS["user"])
    return _filled(" ".join(parts), _facts(context, model, _MOST_LISTED))


def answer(context: Context, model: ModelInfo) -> str:
    return _filled(REPLIES["identity"], _facts(context, model))


def _filled(template: str, facts: dict[str, str]) -> str:
    return template.replace("Hearth", "{assistant}", 1).format(**facts)


def _facts(context: Context, model: ModelInfo, most: int | None = None) -> dict[str, str]:
    settings = context.settings
    place = "in the cloud" if model.cloud else "on this machine" if model.provider == "local" else "on a private server"
    mode = f"Offline mode is {'on' if settings.offline else 'off'}."
    names = installed_chat_models(Path(context.models))
    listed = ", ".join(names[:most]) + (f" and {len(names) - most} more" if most and len(names) > most else "")
    return {
        "assistant": settings.identity.assistant or "Hearth",
        "user": settings.identity.user,
        "model": model.name,
        "place": place,
        "mode": mode + (" This workspace is local-only." if settings.local_only else ""),
        "installed": listed or "none",
    }
