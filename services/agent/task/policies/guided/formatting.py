"""A check that fails on layout alone is met by the project's own formatter, and not by the model."""

import re
import shlex

from hearth.services.agent.edit.imports import SCRIPTS
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.task.executor import ToolExecutor
from hearth.services.agent.task.policies.guided import files
from hearth.services.agent.task.verifier import Verdict

# What shows in a check's output that it ran a formatter, the files that this takes, and its command.
_FORMATTERS = (
    (r"\bprettier\b", (*SCRIPTS, ".json", ".md", ".yml", ".yaml", ".css"), "npx --no-install prettier --write"),
    (r"\bbiome\b", (*SCRIPTS, ".json"), "npx --no-install biome format --write"),
    (r"\bruff format\b|(?-i:Would reformat:)", (".py",), "ruff format"),
    (r"\bblack --check\b|(?-i:would reformat )", (".py",), "black"),
    (r"\bgofmt\b", (".go",), "gofmt -w"),
)


async def _command_for(workspace: Workspace, verdict: Verdict, paths: list[str]) -> str:
    output = f"{verdict.command}\n{verdict.receipt.output if verdict.receipt else ''}"
    for sign, endings, command in _FORMATTERS:
        faulted = [path for path in paths if path.endswith(endings) and path in output]
        if faulted and re.search(sign, output, re.IGNORECASE):
            # Its script may give the formatter settings that are in no file.
            script = re.search(r'"(format|fmt)"\s*:\s*"', await workspace.text("package.json"))
            if script and command.startswith("npx"):
                return f"npm run {script[1]}"
            return f"{command} {shlex.join(f'./{path}' for path in faulted)}"
    return ""


async def reformat(executor: ToolExecutor, workspace: Workspace, verdict: Verdict) -> bool:
    """Returns whether that changed a file of this turn's. Any other that it changes is put back."""
    texts = {path: await workspace.text(path) for path, _, _ in workspace.history}
    if verdict.failing or verdict.broken or not (command := await _command_for(workspace, verdict, list(texts))):
        return False
    receipt = await executor.run("shell", command=command)
    mark = len(workspace.history)
    others = [change for change in receipt.changes if change.path not in texts and change.kind == "changed"]
    await files.restore(executor, workspace, others)
    changed = [(path, old, new) for path, old in texts.items() if (new := await workspace.text(path)) != old]
    workspace.history[mark:] = changed
    return bool(changed)
