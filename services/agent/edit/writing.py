"""A new file."""

import ast
import os
import re

from hearth.services.agent.context.fences import fenced, label_for
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import code_names
from hearth.services.agent.edit import imports
from hearth.services.agent.edit.definitions import first_line, signatures_in
from hearth.services.agent.edit.flaws import flaw_of
from hearth.services.agent.edit.generate import PROMPTS, WARM, Request, ask_for_code
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.tools.evaluators import evaluate_file
from hearth.services.lib.syntax.languages import language_of

_TRIES = 3
_FILE_TOKENS, _PROSE_TOKENS = 1200, 400
_LONGEST_SOURCE_LINES = 40
_LONGEST_PASTED = 3000
_DEMONSTRATION = (
    "\n# Example",
    "\n# Test",
    "\n# Usage",
    "\nprint(",
    "\n// Example",
    "\n// Usage",
    "\n// Test",
    "\nconsole.log(",
)
_EMPTY = ("__init__.py", ".gitkeep")
_SHEBANG = {"bash": "#!/bin/bash\n"}


async def create(workspace: Workspace, request: Request, path: str, pasted: str = "", *, warm: bool = False) -> None:
    text = "" if os.path.basename(path) in _EMPTY else await _composed(workspace, request, path, pasted, warm)
    await workspace.change(path, "", text)
    workspace.written[path] = [symbol.qualified for symbol in syntax.symbols_of(path, text) if symbol.parent < 0]


async def _composed(workspace: Workspace, request: Request, path: str, pasted: str, warm: bool) -> str:
    turn, label = workspace.turn, label_for(path)
    is_prose = label in ("markdown", "rst", "text", "gitignore")
    sources = await _sources(workspace, request, path, pasted)
    signatures = signatures_in(request.whole) if language_of(path, "").grammar else {}
    wanted = [name for name in signatures if name not in workspace.known and (not request.part or name in request.part)]
    start = _SHEBANG.get(label, "")
    if wanted and label in ("python", "javascript") and not wanted[0][0].isupper():
        start = first_line(path, wanted[0], signatures[wanted[0]])
    best, best_score, flaw = "", 0.0, request.flaw
    for attempt in range(_TRIES):
        workspace.executor.next_step()
        # A model that is shown the other parts of a request writes code that does those too.
        asked = Request(request.part, flaw=flaw) if request.part and attempt else request._replace(flaw=flaw)
        reply = await ask_for_code(
            turn,
            path,
            PROMPTS["create"]["write"].format(sources=sources, request=asked, path=path),
            _PROSE_TOKENS if is_prose else _FILE_TOKENS,
            start=start,
            stop=_DEMONSTRATION if wanted else (),
            temperature=WARM if warm or attempt > 1 else 0.0,
        )
        text = _tidied(path, reply.text, cut=reply.cut, is_module=bool(wanted))
        text = imports.with_missing_imports(path, text, workspace.known, workspace.files)
        for name in {symbol.qualified for symbol in syntax.symbols_of(path, text)}.intersection(wanted):
            text = imports.with_export(path, text, name)
        missing = [name for name in wanted if not re.search(rf"\b{re.escape(name)}\b", text)]
        flaw = "it is empty" if not text.strip() else f"{missing[0]} is missing" if missing else flaw_of(path, "", text)
        if reply.cut and not is_prose:
            flaw = "it is too long"
        if not flaw:
            evaluation = evaluate_file(request.subject, path, text)
            turn.emit(evaluation)
            if best or evaluation.score >= turn.call.context.settings.agent.retry_below:
                return text if evaluation.score > best_score else best
            best, best_score, flaw = text, evaluation.score, " ".join(evaluation.critique)
    if not best:
        raise StepFailed(f"The model could not write {path}: {flaw}.")
    return best


async def _sources(workspace: Workspace, request: Request, path: str, pasted: str) -> str:
    """What the new file builds on: the files that the request names, and what was pasted."""
    blocks = []
    for other in [other for other in workspace.files_named(request.subject) if other != path][:2]:
        text = await workspace.read(other)
        workspace.known |= {s.name: other for s in syntax.symbols_of(other, text) if s.parent < 0}
        blocks.append(f"{other}:\n" + fenced(other, "".join(lines_of(text)[:_LONGEST_SOURCE_LINES])))
    for name in code_names(request.subject)[:4]:
        if name not in signatures_in(request.subject) and len(homes := await workspace.definers(name)) == 1:
            workspace.known[name] = homes[0]
    if pasted:
        blocks.append(fenced("", pasted[:_LONGEST_PASTED]))
    return "".join(f"{block}\n\n" for block in blocks)


def _tidied(path: str, text: str, *, cut: bool, is_module: bool) -> str:
    """Without an unfinished end, a first line that only names the file, or a module's demonstration of itself."""
    if language_of(path, "").grammar:
        text = re.sub(rf"\A(?:#|//) \S*{re.escape(os.path.basename(path))}\s*\n", "", text)
    if label_for(path) == "makefile":
        text = re.sub(r"(?m)^ +", "\t", text)
    if cut:
        text = text[: text.rfind("\n\n") + 1] or text
    if label_for(path) == "markdown" and text.rstrip().endswith(":"):  # a fence ended it, so its lead-in must go too
        text = re.sub(r"(?:\n+(?:#+ [^\n]*|[^\n]*:))+\s*$", "\n", text)
    if is_module and path.endswith(".py") and (tree := syntax.python_tree(text)):
        kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        if defined := [node for node in tree.body if isinstance(node, kinds)]:
            text = "".join(lines_of(text)[: defined[-1].end_lineno])
    return text.strip("\n") + "\n"
