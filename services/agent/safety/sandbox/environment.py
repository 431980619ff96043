"""The variables that a command gets: the caller's, without secrets and without Hearth's own Python."""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from hearth.bus.contract import Context
from hearth.services.agent.safety.paths import real
from hearth.services.lib.redact import redact

_SECRET_NAME = re.compile(r"(?i)(?:^|_)(?:\w*key|pat|pass|pwd|dsn|auth)s?(?:_|$)|token|secret|passw|credential|cookie")
_LEADS_OUT = re.compile(
    r"HEARTH_|SSH_|GPG_|DBUS_|GIT_(?!AUTHOR|COMMITTER|LFS_|ATTR_|DEFAULT_)|(?:XDG_RUNTIME_DIR|DISPLAY|BASH_ENV|ENV)$"
)
_FOR_GIT = re.compile(r"GIT_(?:CONFIG_|TEMPLATE_DIR|SSH|ASKPASS)|SSH_|GPG_|DBUS_|(?:XDG_RUNTIME_DIR|DISPLAY)$")
_QUIET = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0", "NO_COLOR": "1"}


def is_secret(name: str, value: str) -> bool:
    return (name != "PWD" and bool(_SECRET_NAME.search(name))) or redact(value) != value


def command_environment(context: Context, workspace: Path) -> dict[str, str]:
    passed = context.settings.tools.pass_variables
    environment = {
        name: value
        for name, value in context.environment.items()
        if name in passed or not (_LEADS_OUT.match(name) or is_secret(name, value))
    }
    folders = [folder for folder in environment.get("PATH", os.defpath).split(os.pathsep) if folder]
    if sys.prefix != sys.base_prefix:
        own = real(sys.prefix)
        folders = [folder for folder in folders if real(folder) != own / "bin"]
        if real(environment.get("VIRTUAL_ENV", "/")) == own:
            del environment["VIRTUAL_ENV"]
    for name in (".venv", "venv", "env"):
        if (workspace / name / "pyvenv.cfg").is_file():
            environment["VIRTUAL_ENV"] = str(workspace / name)
            folders.insert(0, str(workspace / name / "bin"))
            break
    return environment | _QUIET | {"PATH": os.pathsep.join(folders), "HOME": context.user_home}


def git_variables(context: Context) -> dict[str, str]:
    """What a command gets back outside the sandbox, so that git finds the user's config, keys and agents."""
    return {name: value for name, value in context.environment.items() if _FOR_GIT.match(name)}


def trusted_program(name: str, environment: Mapping[str, str], workspace: Path) -> str | None:
    """A program to run outside the sandbox, so never one that a command could have put in the workspace."""
    folders = [*environment.get("PATH", "").split(os.pathsep), *os.defpath.split(os.pathsep)]
    outside = [
        folder
        for folder in folders
        if os.path.isabs(folder) and not any(p.is_relative_to(workspace) for p in (Path(folder), real(folder)))
    ]
    return shutil.which(name, path=os.pathsep.join(outside))
