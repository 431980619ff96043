"""The supervisor's status. Asking for it starts nothing."""

from hearth.bus.messages.supervisor import SERVICES, GetStatus, ServiceStatus, Status
from hearth.configs import hardware
from hearth.configs.errors import UsageError
from hearth.configs.loader import load_settings
from hearth.configs.paths import Home
from hearth.configs.shipped import tier_for
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import if_running


async def current(home: Home) -> Status:
    if status := await if_running(home, lambda bus: bus.call(GetStatus())):
        return status
    try:
        settings = load_settings(home).settings
    except UsageError as error:
        terminal.warning(str(error))
        return Status(tier_for(hardware.memory()), None, [ServiceStatus(name) for name in SERVICES])
    services = [ServiceStatus(name, enabled=getattr(settings.services, name)) for name in SERVICES]
    return Status(settings.tier, None, services)
