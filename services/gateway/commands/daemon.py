"""`hearth up`, `down`, `status` and `restart`."""

import argparse
import asyncio
import contextlib
import os
import sys

from hearth.bus import launcher
from hearth.bus.client import Client
from hearth.bus.messages.supervisor import SERVICES, GetStatus, Restart, ServiceStatus, Status
from hearth.configs import hardware
from hearth.configs.errors import HearthError, UsageError, nearest
from hearth.configs.loader import load_settings
from hearth.configs.paths import Home, find_home
from hearth.configs.shipped import tier_for
from hearth.services.gateway import terminal
from hearth.services.gateway.invocation import Invocation


def up(arguments: argparse.Namespace) -> None:
    if arguments.take_over:
        load_settings(find_home())  # with wrong ones, nothing would take its place
        asyncio.run(launcher.stop_when_idle(find_home()))
    invocation = Invocation(arguments)
    if arguments.tier and arguments.tier != invocation.settings.tier:
        raise HearthError(f"Hearth is running on the {invocation.settings.tier} tier. Run `hearth down` first.")
    if arguments.foreground:
        os.chdir("/")
        os.execve(sys.executable, launcher.supervisor_command(invocation.launch), launcher.daemon_environment())
    report = invocation.run(lambda bus: bus.call(GetStatus()))
    if arguments.json:
        terminal.result_json(report)
    else:
        terminal.result(f"Hearth is up: pid {report.pid}, tier {report.tier}. Services start when they are needed.")


def down(arguments: argparse.Namespace) -> None:
    stopped = asyncio.run(launcher.stop(find_home()))
    if arguments.json:
        terminal.result_json({"stopped": stopped})
    else:
        terminal.result("Hearth is stopped." if stopped else "Hearth was not running.")


def status(arguments: argparse.Namespace) -> None:
    report = asyncio.run(_status(find_home()))
    if arguments.json:
        terminal.result_json(report)
        return
    if report.pid is None:
        terminal.result("Hearth is not running. Any command that needs it starts it.")
        return
    terminal.result(f"Supervisor: pid {report.pid}, tier {report.tier}")
    rows = [
        [s.name, s.state, str(s.pid or "-"), f"{s.rss_mb} MB" if s.pid else "-", str(s.restarts), s.last_error or ""]
        for s in report.services
    ]
    terminal.table([["SERVICE", "STATE", "PID", "MEMORY", "RESTARTS", "LAST ERROR"], *rows])


async def _status(home: Home) -> Status:
    if attached := await launcher.attach(home):
        with contextlib.closing(attached[0]) as connection:
            return await Client(connection).call(GetStatus())
    try:
        tier: str = load_settings(home).settings.tier
    except UsageError as error:
        terminal.warning(str(error))
        tier = tier_for(hardware.memory())
    return Status(tier, None, [ServiceStatus(name) for name in SERVICES])


def known_service(name: str, names: tuple[str, ...] = SERVICES) -> str:
    if name not in names:
        raise UsageError(f"There is no service '{name}'. Did you mean '{nearest(name, names)}'?")
    return name


def restart(arguments: argparse.Namespace) -> None:
    name = known_service(arguments.service)
    service = Invocation(arguments).run(lambda bus: bus.call(Restart(name)))
    if arguments.json:
        terminal.result_json(service)
    else:
        terminal.result(f"{name} is ready: pid {service.pid}.")
