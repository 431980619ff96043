"""The one gate on all that goes to a model: secrets are masked, and the user's guards have their say."""

from collections.abc import AsyncGenerator, Callable
from pathlib import Path

from hearth.bus.call import Call
from hearth.bus.messages.inference import Generate, GenerateGuarded, ModelEvent
from hearth.configs import trust
from hearth.configs.exposure import is_middleware
from hearth.configs.paths import Home
from hearth.configs.workspace import extension_folders
from hearth.services.lib.masking.prompts import masked_request


def may_have_guards(call: Call, home: Home) -> bool:
    """Only the agent, which runs them, can tell for sure."""
    workspace = Path(call.context.workspace)
    if any(any(folder.glob("middleware/*")) for folder in [Path(home.config), *extension_folders(home, workspace)]):
        return True
    return any(map(is_middleware, trust.trusted_parts(home, workspace)))  # a deleted guard fails closed too


def through_the_gate(
    request: Generate, call: Call, home: Home, model: Callable[[Generate], AsyncGenerator[ModelEvent]]
) -> AsyncGenerator[ModelEvent]:
    if not request.guarded and may_have_guards(call, home):
        return call.bus.stream(GenerateGuarded(request))
    return model(masked_request(request))
