"""`hearth up`, `down` and `restart`."""

import argparse
import asyncio
import os
import sys

from hearth.bus import launcher
from hearth.bus.messages.supervisor import SERVICES, GetStatus, Restart
from hearth.configs.errors import HearthError, UsageError, nearest
from hearth.configs.loader import load_settings
from hearth.configs.paths import find_home
from hearth.services.gateway.cli.results import report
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
    status = invocation.call(GetStatus())
    report(arguments, status, f"Hearth is up: pid {status.pid}, tier {status.tier}. Services start when needed.")


def down(arguments: argparse.Namespace) -> None:
    stopped = asyncio.run(launcher.stop(find_home()))
    report(arguments, {"stopped": stopped}, "Hearth is stopped." if stopped else "Hearth was not running.")


def known_service(name: str, names: tuple[str, ...] = SERVICES) -> str:
    if name not in names:
        raise UsageError(f"There is no service '{name}'. Did you mean '{nearest(name, names)}'?")
    return name


def restart(arguments: argparse.Namespace) -> None:
    name = known_service(arguments.service)
    service = Invocation(arguments).call(Restart(name))
    report(arguments, service, f"{name} is ready: pid {service.pid}.")
