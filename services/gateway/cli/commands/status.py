"""`hearth status`, once or as a live view. It starts nothing."""

import argparse
import asyncio
import os
import sys
import time

from hearth.bus.messages.supervisor import ServiceStatus, Status
from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import Home, find_home
from hearth.services.gateway.console import terminal
from hearth.services.gateway.operations.status import current

_INTERVAL_SECONDS = 1.0
_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def status(arguments: argparse.Namespace) -> None:
    home = find_home()
    if arguments.watch:
        asyncio.run(_watch(home, as_json=arguments.json))
    elif arguments.json:
        terminal.result_json(asyncio.run(current(home)))
    else:
        _show(asyncio.run(current(home)))


async def _watch(home: Home, *, as_json: bool) -> None:
    on_screen = terminal.is_screen(sys.stdout) and os.environ.get("TERM") != "dumb"
    used: dict[int | None, float] = {}
    used_at = time.monotonic()
    while True:
        try:
            report = await current(home)
        except HearthError as error:
            if error.code not in (Code.DISCONNECTED, Code.STUCK):
                raise
            terminal.warning(str(error))
        else:
            now = time.monotonic()
            shares = {s.pid: (s.cpu_seconds - used[s.pid]) / (now - used_at) for s in report.services if s.pid in used}
            used, used_at = {s.pid: s.cpu_seconds for s in report.services if s.pid}, now
            if as_json:
                terminal.result_json(report)
            else:
                terminal.write(_CLEAR_SCREEN if on_screen else "\n")
                _show(report, shares)
        await asyncio.sleep(_INTERVAL_SECONDS)


def _show(report: Status, shares: dict[int | None, float] | None = None) -> None:
    """`shares` is each process's recent share of a core. Without it, the column has their processor time so far."""
    if report.pid is None:
        terminal.result("Hearth is not running. Any command that needs it starts it.")
        return
    tier = report.tier + (f" ({report.tier_reason})" if report.tier_reason else "")
    terminal.result(f"Supervisor: pid {report.pid}, tier {tier}, {report.available_mb} of {report.total_mb} MB free")
    if report.paused:
        terminal.result(f"Background work is paused: {report.paused}.")

    def row(s: ServiceStatus) -> list[str]:
        cpu = f"{s.cpu_seconds:.1f} s" if shares is None else f"{shares[s.pid]:.0%}" if s.pid in shares else "-"
        running = [str(s.pid), f"{s.rss_mb} MB", cpu] if s.pid else ["-"] * 3
        state = s.state if s.enabled or s.pid else "off"
        return [s.name, state, *running, str(s.calls), str(s.restarts), s.last_error or ""]

    heading = ["SERVICE", "STATE", "PID", "MEMORY", "CPU", "QUEUE", "RESTARTS", "LAST ERROR"]
    terminal.table([heading, *map(row, report.services)])
