"""`hearth service install`, `uninstall` and `status`."""

import argparse
import contextlib
import time

from hearth.bus.rendezvous import read_endpoint
from hearth.configs.errors import HearthError
from hearth.configs.loader import load_settings
from hearth.configs.paths import Home, find_home
from hearth.configs.textfile import write_atomically
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.console import terminal
from hearth.services.gateway.setup.autostart.managers import Manager, this_manager

_START_SECONDS = 15.0


def install(arguments: argparse.Namespace) -> None:
    home = find_home()
    manager = this_manager(home)
    text = manager.text()
    if arguments.print and arguments.json:
        terminal.result_json({"manager": manager.name, "path": str(manager.file), "text": text})
    elif arguments.print:
        terminal.write(text)
    else:
        load_settings(home)  # with wrong ones it would not start
        write_atomically(manager.file, text.encode(), 0o644)
        if not arguments.no_start:
            _start(manager, home)
        _report(manager, home, arguments.json)


def _start(manager: Manager, home: Home) -> None:
    try:
        manager.start()
    except HearthError as error:
        terminal.warning(f"{error} Run this again in a session that has {manager.name}.")
        return
    deadline = time.monotonic() + _START_SECONDS
    while (pid := manager.pid()) != _supervisor(home) or pid is None:
        if time.monotonic() > deadline:
            if pid is None:
                raise HearthError(f"The service is installed, but does not start. See {manager.where_it_logs()}.")
            return
        time.sleep(0.1)


def uninstall(arguments: argparse.Namespace) -> None:
    manager = this_manager(find_home())
    if installed := manager.is_installed():
        with contextlib.suppress(HearthError):  # the manager need not know of it, or be running
            manager.stop()
        manager.remove()
    said = f"Removed {manager.file}. Your data is kept." if installed else "No service is installed."
    report(arguments, {"removed": installed, "path": str(manager.file)}, said)


def status(arguments: argparse.Namespace) -> None:
    home = find_home()
    _report(this_manager(home), home, arguments.json)


def _supervisor(home: Home) -> int | None:
    return running.pid if (running := read_endpoint(home)) else None


def _report(manager: Manager, home: Home, as_json: bool) -> None:
    installed = manager.is_installed()
    pid = manager.pid() if installed else None
    state = "stopped" if pid is None else "running" if pid == _supervisor(home) else "waiting"
    advice = manager.advice() if installed else ""
    if as_json:
        facts = {"installed": installed, "state": state, "pid": pid, "advice": advice}
        terminal.result_json({"manager": manager.name, "path": str(manager.file), **facts})
    elif installed:
        doing = {
            "running": f"It is running: pid {pid}.",
            "waiting": "It takes over as soon as the Hearth that was already running is idle.",
            "stopped": "It is not running. `hearth service install` starts it.",
        }
        terminal.result(f"The service is installed as {manager.file}.\n{doing[state]}\n{advice}".strip())
    else:
        terminal.result("No service is installed. `hearth service install` has Hearth start at login.")
