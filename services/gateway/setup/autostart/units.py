"""The text of a systemd unit and of a launchd agent."""

import os
import plistlib
import re
import sys
from typing import NamedTuple

from hearth.bus.launcher import daemon_environment
from hearth.configs import keys
from hearth.configs.errors import UsageError
from hearth.configs.paths import Home, find_models
from hearth.configs.settings import is_per_daemon

_FOLDER_VARIABLES = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME")
_UNFIT = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


class Program(NamedTuple):
    words: list[str]
    environment: dict[str, str]


def program_for(home: Home) -> Program:
    """This Python, with the variables that say where things are. No key gets into the file."""
    environment = {name: text for name, text in daemon_environment().items() if name != "PATH"}
    wanted = [*_FOLDER_VARIABLES, *(keys.variable_for(key) for key in keys.key_types() if is_per_daemon(key))]
    environment |= {name: os.environ[name] for name in wanted if os.environ.get(name)}
    # In full, since the service does not start in the current folder.
    for name, folder in (("HEARTH_HOME", home.config), ("HEARTH_MODELS", str(find_models()))):
        if os.environ.get(name):
            environment[name] = folder
    for text in (sys.executable, *environment.values()):
        if _UNFIT.search(text):
            raise UsageError(f"A service cannot use {text!a}, which is not plain UTF-8 text. Rename it.")
    return Program([sys.executable, "-P", "-m", "hearth", "up", "--foreground", "--take-over"], environment)


def _quoted(text: str) -> str:
    if re.fullmatch(r"[\w./=:+,-]+", text, re.ASCII):
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def systemd_unit(program: Program, mark: str) -> str:
    words = program.words
    if re.search(r"""["'\\$*?\[]""", words[0]):  # systemd takes these in an argument, but not in a program's name
        words = ["/bin/sh", "-c", 'exec "$@"', "hearth", *words]
    lines = [
        f"# {mark}",
        "[Unit]",
        "Description=Hearth, a local-first assistant for code",
        "StartLimitIntervalSec=300",
        "StartLimitBurst=10",
        "",
        "[Service]",
        f"ExecStart={' '.join(_quoted(word.replace('$', '$$')) for word in words)}",
        *(f"Environment={_quoted(f'{name}={text}')}" for name, text in program.environment.items()),
        "WorkingDirectory=/",
        "Restart=on-failure",
        "RestartSec=2",
        "# Wrong settings do not get better by trying again.",
        "RestartPreventExitStatus=2",
        "# The supervisor deals with a worker that the kernel kills, and stops its workers in order.",
        "OOMPolicy=continue",
        "KillMode=mixed",
        "TimeoutStopSec=20",
        "",
        "[Install]",
        "WantedBy=default.target",
    ]
    return "\n".join(lines) + "\n"


def launchd_agent(program: Program, mark: str, label: str) -> str:
    agent = {
        "Label": label,
        "ProgramArguments": program.words,
        "EnvironmentVariables": program.environment,
        "WorkingDirectory": "/",
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ProcessType": "Interactive",  # or macOS would throttle the model
        "ExitTimeOut": 20,
    }
    return plistlib.dumps(agent).decode().replace("<plist ", f"<!-- {mark} -->\n<plist ", 1)
