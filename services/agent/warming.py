"""Has a local model read the fixed prefix before the first turn."""

from hearth.bus.call import Call
from hearth.bus.messages.inference import LoadModel
from hearth.configs.paths import Home
from hearth.services.agent import selection
from hearth.services.agent.companion import Scene
from hearth.services.agent.extensions.companion import Extensions
from hearth.services.agent.stage import system_message
from hearth.services.lib.models.catalog import AUTO, is_remote


async def warm_up(call: Call, home: Home) -> None:
    settings = call.context.settings
    if is_remote(settings.model) or (settings.model == AUTO and settings.routing.remote):
        return  # no server hears of a chat before its first message
    choice = await selection.choose(call, "")
    selection.adopt(call, choice)
    # Its warnings are left to the first turn, where someone sees them.
    standing = await Extensions(Scene(call, home, "", "", lambda _event: None)).standing(choice.model)
    await call.bus.call(LoadModel(system_message(call.context, choice.model, standing).content))
