"""The commands that a project defines for its chores, in its package.json or its Makefile."""

import contextlib
import json
import re

from hearth.services.agent.context.words import topic
from hearth.services.agent.edit.workspace import Workspace

_TARGET = re.compile(r"(?m)^([A-Za-z][\w-]*)\s*:(?!=)")
_RUNNERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}
_SHORTEST_STEM = 3


async def _scripts(workspace: Workspace) -> dict[str, str]:
    """The command of each, by name."""
    found: dict[str, str] = {}
    if "Makefile" in workspace.files:
        found |= {name: f"make {name}" for name in _TARGET.findall(await workspace.text("Makefile"))}
    if "package.json" in workspace.files:
        runner = next((runner for lock, runner in _RUNNERS.items() if lock in workspace.files), "npm")
        with contextlib.suppress(ValueError, LookupError, TypeError):
            names = json.loads(await workspace.text("package.json"))["scripts"]
            found |= {name: f"{runner} run {name}" for name in names}
    return found


async def scripts_for(workspace: Workspace, request: str) -> list[str]:
    """Those whose name a word of the request starts with, as "linter" does `lint`."""
    words = tuple(topic(request))
    return [
        command
        for name, command in (await _scripts(workspace)).items()
        if any(len(stem) >= _SHORTEST_STEM and word.startswith(stem) for stem in topic(name) for word in words)
    ]
