"""The search, memory and services tabs."""

from typing import Any

from starlette.exceptions import HTTPException

from hearth.bus.messages import memory
from hearth.bus.messages.supervisor import Restart
from hearth.configs.errors import nearest
from hearth.services.gateway import lookups
from hearth.services.gateway.commands import status
from hearth.services.gateway.web.exchange import Asked
from hearth.services.gateway.web.site import Site


class Named(Asked, frozen=True):
    name: str


class WhichFacts(Asked, frozen=True):
    history: bool = False


class WhoseRoutes(Asked, frozen=True):
    session: str = ""


def _known(name: str, names: list[str], kind: str) -> str:
    if name not in names:
        raise HTTPException(404, f"There is no {kind} '{name[:100]}'. Did you mean '{nearest(name[:100], names)}'?")
    return name


async def look_up(site: Site, asked: dict[str, Any]) -> object:
    lookup = lookups.checked(_known(asked.pop("name"), list(lookups.LOOKUPS), "lookup"), asked)
    await site.follow_settings()
    async with site.invocation.connected() as bus:
        return await lookup.answer(lookups.Asker(site.invocation, bus))


async def memory_status(site: Site, asked: Asked) -> object:
    return await site.call(memory.GetMemoryStatus())


async def facts(site: Site, asked: WhichFacts) -> object:
    return {"facts": await site.call(memory.Facts(asked.history))}


async def hourglass(site: Site, asked: WhoseRoutes) -> object:
    return await site.call(memory.GetHourglass(asked.session))


async def forget(site: Site, asked: Named) -> object:
    erased = await site.call(memory.Forget(asked.name))
    for state in site.chats:
        state.last = None  # which may quote it
    return erased


async def services(site: Site, asked: Asked) -> object:
    """Asking starts nothing, so an open page does not undo `hearth down`."""
    return await status.current(site.invocation.home)


async def restart(site: Site, asked: Named) -> object:
    names = [service.name for service in (await status.current(site.invocation.home)).services]
    return await site.call(Restart(_known(asked.name, names, "service")))
