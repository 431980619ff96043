"""`hearth doctor` and `hearth repair`. Both work when the settings are wrong and nothing starts."""

import argparse
import asyncio
import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from hearth.bus import launcher
from hearth.bus.contract import Context
from hearth.bus.rendezvous import lock_file, read_endpoint
from hearth.configs import posix
from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import Home, find_home, find_models, private_folder
from hearth.configs.workspace import find_workspace
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import current_folder
from hearth.services.gateway.setup.autostart.managers import this_manager
from hearth.services.gateway.setup.doctor import machine
from hearth.services.gateway.setup.doctor.services import checkups
from hearth.services.lib.checkups import Finding, Order

_STYLES = {"ok": "green", "repaired": "green", "warning": "yellow", "failed": "red"}


def doctor(arguments: argparse.Namespace) -> None:
    home, models = find_home(), find_models()
    context, of_settings = _context(home)
    each = (
        machine.folders(home, models),
        machine.disks(home, models),
        machine.daemon(home),
        machine.audio(context.settings),
    )
    findings = _reported(itertools.chain(of_settings, *each, checkups(Order(home, context))), arguments.json)
    failed, warned = (sum(finding.status == status for finding in findings) for status in ("failed", "warning"))
    if not arguments.json:
        counts = f"{terminal.counted(failed, 'failure')}, {terminal.counted(warned, 'warning')}."
        terminal.result(f"\n{counts if failed or warned else 'All is well.'}")
    raise SystemExit(int(bool(failed)))


def repair(arguments: argparse.Namespace) -> None:
    home = find_home()
    with _stopped(home):
        every = checkups(Order(home, _context(home)[0], repair=True))
        findings = _reported((one for one in every if one.status in ("repaired", "failed")), arguments.json)
    if not findings and not arguments.json:
        terminal.result("Nothing is damaged.")
    raise SystemExit(int(any(finding.status == "failed" for finding in findings)))


def _context(home: Home) -> tuple[Context, list[Finding]]:
    workspace, tier = find_workspace(current_folder()), None
    with contextlib.suppress(OSError):  # which the check of the daemon reports
        tier = running.tier if (running := read_endpoint(home)) else None
    settings, findings = machine.settings_of(home, workspace, tier)
    return Context(str(workspace), settings, str(find_models()), str(Path.home()), terminal.environment()), findings


def _reported(findings: Iterable[Finding], as_json: bool) -> list[Finding]:
    if as_json:
        every = list(findings)
        terminal.result_json({"ok": all(finding.status != "failed" for finding in every), "checks": every})
        return every
    every = []
    for finding in findings:
        every.append(finding)
        terminal.write(terminal.styled(f"{finding.status:9}", _STYLES[finding.status]))
        terminal.result(f"{finding.name:14}{finding.detail}" + (f"\n{'':23}{finding.fix}" if finding.fix else ""))
    return every


@contextlib.contextmanager
def _stopped(home: Home) -> Iterator[None]:
    """Holding the supervisor's lock keeps every service away from its files."""
    manager = this_manager(home)
    managed = manager.is_installed() and manager.pid() is not None
    if asyncio.run(launcher.stop(home)):
        terminal.notice("Hearth is stopped for the repair.")
    private_folder(home.run)
    if (lock := posix.take_lock(lock_file(home))) is None:
        raise HearthError("Another command started Hearth again. Close it, and try again.", Code.BUSY)
    try:
        yield
    finally:
        os.close(lock)
        if managed:
            manager.start()
