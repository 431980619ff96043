"""Has a local model read the fixed prefix before the first turn."""

from hearth.bus.call import Call
from hearth.bus.messages.inference import LoadModel
from hearth.configs.paths import Home
from hearth.services.agent.context import selection
from hearth.services.agent.context.plugin import PluginContext
from hearth.services.agent.context.turn_context import system_message
from hearth.services.agent.extensions.plugin import Extensions
from hearth.services.lib.models.catalog import AUTO, is_remote


async def warm_up(call: Call, home: Home) -> None:
    settings = call.context.settings
    if is_remote(settings.model) or (settings.model == AUTO and settings.routing.remote):
        return  # no server hears of a chat before its first message
    choice = await selection.choose(call, "")
    selection.adopt(call, choice)
    # Its warnings are left to the first turn, where someone sees them.
    standing = await Extensions(PluginContext(call, home, "", "", lambda _event: None)).standing(choice.model)
    await call.bus.call(LoadModel(system_message(call.context, choice.model, standing).content))
