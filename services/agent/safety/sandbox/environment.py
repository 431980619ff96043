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

# Without these, package managers wait and try again for minutes. pip says what went wrong only when it tries again.
NO_RETRIES = {
    "npm_config_fetch_retries": "0",
    "pnpm_config_fetch_retries": "0",
    "npm_config_update_notifier": "false",
    "YARN_HTTP_RETRY": "0",
    "PIP_RETRIES": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "UV_HTTP_RETRIES": "0",
    "CARGO_NET_RETRY": "0",
    "BUNDLE_RETRY": "0",
    "CONDA_REMOTE_MAX_RETRIES": "0",
}


def is_secret(name: str, value: str) -> bool:
    return (name != "PWD" and bool(_SECRET_NAME.search(name))) or redact(value) != value


def command_environment(context: Context, workspace: Path, folder: Path | None = None) -> dict[str, str]:
    """For a command that runs in `folder`, or else at the workspace's root."""
    passed = context.settings.tools.pass_variables
    environment = {
        name: value
        for name, value in context.environment.items()
        if name in passed or not (_LEADS_OUT.match(name) or is_secret(name, value))
    }
    programs = list(filter(None, environment.get("PATH", os.defpath).split(os.pathsep)))
    own = real(sys.prefix)
    if sys.prefix != sys.base_prefix and not own.is_relative_to(workspace):  # else it is the project's too
        programs = [entry for entry in programs if real(entry) != own / "bin"]
        if real(environment.get("VIRTUAL_ENV", "/")) == own:
            del environment["VIRTUAL_ENV"]
    if chosen := _virtualenv(environment, workspace, folder or workspace):
        environment["VIRTUAL_ENV"] = str(chosen)
        programs = list(dict.fromkeys([str(chosen / "bin"), *programs]))
    environment.setdefault("PYTHONUNBUFFERED", "1")  # or its output would come only when it ends
    return environment | _QUIET | {"PATH": os.pathsep.join(programs), "HOME": context.user_home}


def _virtualenv(environment: Mapping[str, str], workspace: Path, folder: Path) -> Path | None:
    """The activated one, or else the nearest. Conda's base environment is active without anyone's choosing it."""
    activated = environment.get("VIRTUAL_ENV")
    if activated and os.path.isfile(Path(activated, "pyvenv.cfg")):
        return Path(activated)
    if os.path.isdir(environment.get("CONDA_PREFIX", "")) and environment.get("CONDA_DEFAULT_ENV") != "base":
        return None
    above = [place for place in (folder, *folder.parents) if place.is_relative_to(workspace)]
    candidates = (place / name for place in above for name in (".venv", "venv", "env"))
    return next((place for place in candidates if os.path.isfile(place / "pyvenv.cfg")), None)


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
