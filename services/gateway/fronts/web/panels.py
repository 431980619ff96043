"""The search, memory and services tabs."""

from typing import Any

import msgspec
from starlette.exceptions import HTTPException

from hearth.bus.messages import memory
from hearth.bus.messages.supervisor import Restart
from hearth.configs.errors import nearest
from hearth.services.gateway.fronts.web.exchange import Asked
from hearth.services.gateway.fronts.web.site import Site
from hearth.services.gateway.operations import lookups, status
from hearth.services.gateway.operations import memory as operations


class Named(Asked, frozen=True):
    name: str


class Forgetting(Named, frozen=True):
    dry_run: bool = False


class Rule(Asked, frozen=True):
    text: str
    name: str = ""  # of the one that it replaces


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
    return await site.look(memory.GetMemoryStatus())


async def facts(site: Site, asked: WhichFacts) -> object:
    return {"facts": await site.look(memory.Facts(asked.history))}


async def hourglass(site: Site, asked: WhoseRoutes) -> object:
    return await site.look(memory.GetHourglass(asked.session))


async def rules(site: Site, asked: Asked) -> object:
    return {"rules": await site.look(memory.Facts(rules=True))}


async def set_rule(site: Site, asked: Rule) -> object:
    return await site.call(memory.Add(asked.text, rule=True, replaces=asked.name))


async def revoke(site: Site, asked: Named) -> object:
    return {"revoked": await site.call(memory.Revoke((asked.name,)))}


async def forget(site: Site, asked: Forgetting) -> object:
    erased = await site.call(memory.Forget(asked.name, dry_run=asked.dry_run))
    shown = operations.erased(erased, is_preview=asked.dry_run, with_texts=asked.dry_run)
    return msgspec.to_builtins(erased) | {"blocks": shown}


async def services(site: Site, asked: Asked) -> object:
    """Asking starts nothing, so an open page does not undo `hearth down`."""
    return await status.current(site.invocation.home)


async def restart(site: Site, asked: Named) -> object:
    names = [service.name for service in (await status.current(site.invocation.home)).services]
    return await site.call(Restart(_known(asked.name, names, "service")))
