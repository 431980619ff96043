"""Git LFS installs its hooks when it first runs in a repository, which the sandbox does not let it do."""

import contextlib
import os
import subprocess
from pathlib import Path

from hearth.bus.contract import Context
from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.sandbox.environment import trusted_program
from hearth.services.agent.safety.sandbox.git.query import ask_git
from hearth.services.agent.safety.sandbox.layout import git_folders


def install_lfs_hooks(context: Context, workspace: Path) -> None:
    """Without its pre-push hook, the user's next push would leave the files' content behind."""
    for folder in git_folders(workspace)[:1]:
        if not (folder / "lfs/objects").is_dir() or os.path.lexists(folder / "hooks/pre-push"):
            return
        hooks = ask_git(context, workspace, "rev-parse", "--git-path", "hooks") or ""
        git, lfs = (trusted_program(name, context.environment, workspace) for name in ("git", "git-lfs"))
        if git and lfs and real(workspace / hooks.strip()) == folder / "hooks":
            variables = {"PATH": os.path.dirname(git), "HOME": context.user_home}
            with contextlib.suppress(subprocess.TimeoutExpired):
                subprocess.run([lfs, "update"], cwd=workspace, env=variables, capture_output=True, timeout=20)
