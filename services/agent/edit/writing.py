"""The `write` step: a new file."""

import ast
import os
import re

from hearth.services.agent.tools.evaluators import evaluate_file
from hearth.services.agent.context.fences import blocks_of, fenced, label_for
from hearth.services.agent.context.shipped import WORK
from hearth.services.agent.work.task import Task
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.wording import masked, paths_in, quotes_in
from hearth.services.agent.edit import imports
from hearth.services.agent.edit.generate import WARM, Files, ask_for_code, flaw_of
from hearth.services.agent.edit.definitions import (
    asked_definitions,
    first_line,
    is_said_to_be_a_class,
    signatures_in,
)
from hearth.services.agent.work.coding.exact_edits import exact_edit
from hearth.services.agent.work.cues import cue
from hearth.services.agent.task.executor import Stopped
from hearth.services.lib.syntax.languages import is_test, language_of

_WORDS = WORK["write"]
_TRIES = 3
_FILE_TOKENS, _TEST_TOKENS, _PROSE_TOKENS = 1200, 180, 500
_LONGEST_SOURCE_LINES = 40
_DEMONSTRATION = (
    "\n# Example",
    "\n# Test",
    "\n# Usage",
    "\nprint(",
    "\nif __name__",
    "\n// Example",
    "\n// Usage",
    "\n// Test",
    "\nconsole.log(",
)
_EMPTY = ("__init__.py", ".gitkeep")
_SHEBANG = {"bash": "#!/bin/bash\n"}


async def write(files: Files, task: Task, path: str, aim: str) -> None:
    text = _given(files, task, path, aim)
    if text is None:
        text = await _composed(files, task, path, aim)
        files.touched[path] = [symbol.name for symbol in syntax.symbols_of(path, text)]
    await files.change(path, "", text)


def _given(files: Files, task: Task, path: str, aim: str) -> str | None:
    """The content, if the user has supplied it or wants none."""
    name, words = os.path.basename(path), masked(aim)
    if re.search(rf"(?i)\bempty (?:\S+ ){{0,4}}\S*{re.escape(name)}|^touch\b", aim) or name in _EMPTY:
        return ""
    if cue("saves_what_was_given", words):
        past = files.turn.conversation.exchanges
        earlier = [block.code for block in blocks_of(past[-1].answer)][-1:] if past else []
        is_all_that_is_asked = not cue("a_new_file", aim.partition(". ")[0]) or ". " not in aim
        if given := task.pasted or "".join(earlier) * is_all_that_is_asked:
            return given.rstrip("\n") + "\n"
    if language_of(path, "").grammar or re.search(r"\.(?:json|toml|ya?ml|html)$", path):
        return None
    quotes = [quote for quote in quotes_in(aim) if paths_in(quote) != [quote]]
    if len(quotes) == 1 and cue("gives_quoted_content", words):
        return f"{quotes[0]}\n"
    if plain := cue("gives_plain_content", aim):
        return f"{plain[1]}\n"
    return exact_edit(aim, path, "")


async def _composed(files: Files, task: Task, path: str, aim: str) -> str:
    turn, label = files.turn, label_for(path)
    is_code, tests = bool(language_of(path, "").grammar), is_test(path)
    is_prose = label in ("markdown", "rst", "text", "gitignore")
    sources, used = await _sources(files, task, path, aim)
    wanted = [name for name in asked_definitions(aim) if name not in used and not tests] if is_code else []
    is_module = bool(wanted) and not cue("is_a_program", aim)
    start = _SHEBANG.get(label, "")
    if tests and used:
        lines = (
            imports.import_line(path, "", ", ".join(n for n in used if files.known[n] == home), home, files.scope.files)
            for home in dict.fromkeys(files.known[name] for name in used)
        )
        start = "\n".join(filter(None, lines)) + (
            "\n\n\ndef test" if label == "python" and "unittest" not in aim else "\n"
        )
    elif wanted:
        classes = [name for name in wanted if is_said_to_be_a_class(name, aim)]
        start = first_line(path, (classes or wanted)[0], signatures_in(aim).get(wanted[0]), is_class=bool(classes))
    prompt = _WORDS["file"].format(sources=sources, aim=aim)
    tokens = _TEST_TOKENS if tests else _PROSE_TOKENS if is_prose else _FILE_TOKENS
    best, best_score, flaw = "", 0.0, ""
    for attempt in range(_TRIES):
        again = _WORDS["again"].format(flaw=flaw) if flaw else ""
        reply = await ask_for_code(
            turn,
            path,
            prompt + again,
            tokens,
            start=start,
            stop=_DEMONSTRATION * is_module,
            temperature=WARM * (attempt > 1),
        )
        text = _tidied(path, reply.text, cut=reply.cut, is_module=is_module)
        text = imports.with_missing_imports(path, text, files.known, files.scope.files)
        for name in wanted if is_module or "export" in aim else ():
            is_top = any(s.qualified == name for s in syntax.symbols_of(path, text))
            text = imports.with_export(path, text, name) if is_top else text
        missing = [name for name in wanted if not re.search(rf"\b{re.escape(name)}\b", text)]
        flaw = "it is empty" if not text.strip() else f"{missing[0]} is missing" if missing else flaw_of(path, "", text)
        if reply.cut and not (is_prose or tests):
            flaw = "it is too long"
        if not flaw:
            evaluation = evaluate_file(aim, path, text)
            turn.emit(evaluation)
            if best or evaluation.score >= files.executor.settings.retry_below:
                return text if evaluation.score > best_score else best
            best, best_score, flaw = text, evaluation.score, " ".join(evaluation.critique)
    if not best:
        raise Stopped(f"The model could not write {path}: {flaw}.")
    return best


async def _sources(files: Files, task: Task, path: str, aim: str) -> tuple[str, list[str]]:
    """What the new file builds on, for the prompt, and the names that it gets from there."""
    others = [other for other in files.scope.paths(aim) if other != path and files.scope.exists(other)]
    used = [name for name in files.known if re.search(rf"(?<![\w/]){re.escape(name)}\b(?!\.\w+\b(?!\())", aim[1:])]
    if not is_test(path) and not others and not cue("builds_on", aim):
        used = []
    blocks = [fenced(home, code) for home, code in await files.definitions(used, path)]
    for other in (
        []
        if used
        else others or [p for p in files.touched if is_test(path)][-1:] or files.scope.likely[: is_test(path)]
    ):
        text = await files.read(other)
        names = [s.name for s in syntax.symbols_of(other, text) if s.parent < 0 and not s.name.startswith("_")][:4]
        files.known |= dict.fromkeys(names, other)
        used += names
        blocks.append(f"{other}:\n" + fenced(other, "".join(lines_of(text)[:_LONGEST_SOURCE_LINES])))
    if task.pasted:
        blocks.append(fenced("", task.pasted[:3000]))
    return "".join(f"{block}\n\n" for block in blocks), used


def _tidied(path: str, text: str, *, cut: bool, is_module: bool) -> str:
    """Without an unfinished end, a first line that only names the file, or a module's demonstration of itself."""
    text = (
        re.sub(rf"\A(?:#|//) \S*{re.escape(os.path.basename(path))}\s*\n", "", text)
        if language_of(path, "").grammar
        else text
    )
    if label_for(path) == "makefile":
        text = re.sub(r"(?m)^ +", "\t", text)
    if cut:
        text = text[: text.rfind("\n\n") + 1] or text
    if label_for(path) == "markdown":  # a fence ends the reply, so what led up to it must go too
        text = re.sub(r"(?:\n+(?:#+ [^\n]*|[^\n]*:))+\s*$", "\n", text) if text.rstrip().endswith(":") else text
    if path.endswith(".py") and (tree := imports.parsed(text)):
        defined = [
            node for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        ]
        if defined and (is_module or is_test(path)):
            text = "".join(lines_of(text)[: defined[-1].end_lineno])
    return text.strip("\n") + "\n"
