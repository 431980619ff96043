"""Asking git a question outside the sandbox."""

import os
import subprocess
from pathlib import Path

from hearth.bus.contract import Context
from hearth.services.agent.safety.sandbox.environment import trusted_program

_SECONDS = 60


def ask_git(context: Context, folder: Path, *words: str, stdin: str = "") -> str | None:
    """Its output, or None if it failed.

    A command may have written the repository's config, so this is only for plumbing that runs no hook or filter.
    """
    if not (git := trusted_program("git", context.environment, Path(context.workspace))):
        return None
    variables = {
        name: value
        for name, value in context.environment.items()
        if name.startswith("GIT_CONFIG_") or name == "XDG_CONFIG_HOME"
    }
    variables |= {"HOME": context.user_home, "GIT_ALLOW_PROTOCOL": "none"}  # a partial clone would fetch
    command = [git, "-c", "core.fsmonitor=false", *words]
    try:
        done = subprocess.run(
            command, cwd=folder, env=variables, input=os.fsencode(stdin), capture_output=True, timeout=_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else os.fsdecode(done.stdout)
