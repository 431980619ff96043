"""The variables that a command gets: the caller's, without secrets and without Hearth's own Python."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from hearth.bus.contract import Context
from hearth.services.agent.safety.paths import real
from hearth.services.lib.redact import redact

_SECRET_NAME = re.compile(r"(?i)(?:^|_)(?:\w*key|pat|pass|pwd|dsn|auth)s?(?:_|$)|token|secret|passw|credential|cookie")
_LEADS_OUT = re.compile(r"HEARTH_|SSH_|GPG_|DBUS_|GIT_(?!AUTHOR|COMMITTER)|(?:XDG_RUNTIME_DIR|DISPLAY|BASH_ENV|ENV)$")
_GIT_KEYS = r"^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol|excludesfile)|safe\.directory)$"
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


def trusted_program(name: str, environment: Mapping[str, str], workspace: Path) -> str | None:
    """A program to run outside the sandbox, so never one that a command could have put in the workspace."""
    folders = [*environment.get("PATH", "").split(os.pathsep), *os.defpath.split(os.pathsep)]
    outside = [
        folder
        for folder in folders
        if os.path.isabs(folder) and not any(p.is_relative_to(workspace) for p in (Path(folder), real(folder)))
    ]
    return shutil.which(name, path=os.pathsep.join(outside))


def write_git_settings(context: Context, workspace: Path, temp: Path, secrets: Sequence[str]) -> Path:
    """The user's git identity in a file of its own, since their real one may hold tokens and helpers."""
    listed = b""
    if git := trusted_program("git", context.environment, workspace):
        kept = {k: v for k, v in context.environment.items() if k in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")}
        query = [git, "config", "--global", "--includes", "--null", "--get-regexp", _GIT_KEYS]
        variables = kept | {"HOME": context.user_home}
        try:
            listed = subprocess.run(query, cwd=workspace, env=variables, capture_output=True, timeout=5).stdout
        except subprocess.TimeoutExpired:
            listed = b""
    pairs = [
        (key, value) for item in os.fsdecode(listed).split("\0") if item for key, _, value in [item.partition("\n")]
    ]
    named = dict(pairs).get("core.excludesfile", "~/.config/git/ignore")
    ignore = Path(re.sub("^~(?=/)", lambda _: context.user_home, named))
    # Git cannot read a hidden file, and `git add .` would fail on it.
    hidden = "".join("\n/" + re.sub(r"([*?\[\\ ])", r"\\\1", name) for name in secrets)
    (temp / "gitignore").write_bytes((ignore.read_bytes() if ignore.is_file() else b"") + os.fsencode(hidden))
    lines = []
    for key, value in [*pairs, ("core.excludesfile", str(temp / "gitignore"))]:
        section, _, name = key.partition(".")
        quoted = re.sub(r'(["\\])', r"\\\1", value).replace("\n", " ")
        lines.append(f'[{section}]\n{name} = "{quoted}"\n')
    (temp / "gitconfig").write_bytes(os.fsencode("".join(lines)))
    return temp / "gitconfig"
