"""What the tools need to know of a file's syntax: its symbols, and whether an edit broke it."""

import ast
import functools
import json
import re
import tomllib
import warnings
from collections.abc import Iterator

from pyflakes import checker, messages
from tree_sitter import Language, Node, Parser

from hearth.configs.errors import HearthError, nearest
from hearth.services.agent.safety.undo.journal import printable
from hearth.services.lib.syntax.languages import grammar_of, language_of, outline_of, suffix_of
from hearth.services.lib.syntax.notebook import is_notebook
from hearth.services.lib.syntax.outline import Symbol

# What a project's Python may have and Hearth's may not, in the line that Hearth's stumbles on.
_NEWER_PYTHON = re.compile(r"""^\s*(?:type \w+|(?:async )?(?:def|class) \w+\[|except [\w.]+,)|\br?[ft]r?["']""")
_TAG_AROUND_CODE = re.compile(r"</?script\b|<\?php|\?>")


@functools.lru_cache(maxsize=16)
def symbols_of(name: str, text: str) -> list[Symbol]:
    return outline_of(name, language_of(name, text), printable(text)).symbols


def symbol_named(name: str, text: str, wanted: str) -> Symbol:
    """By name, dotted name, or `name:line` where two share one."""
    symbols = symbols_of(name, text)
    bare, _, line = wanted.replace("::", ".").removesuffix("()").partition(":")
    found = [s for s in symbols if s.qualified == bare] or [s for s in symbols if s.qualified.endswith(f".{bare}")]
    found = [s for s in found if not line or str(s.start) == line]
    if len(found) > 1:
        choices = ", ".join(f"{s.qualified}:{s.start}" for s in found[:10])
        raise HearthError(f"{name} defines {bare} more than once. Name one of {choices}.")
    if not found:
        meant = nearest(bare[:200], (s.qualified for s in symbols))
        raise HearthError(
            f"{name} has no symbol {wanted}. " + (f"Did you mean {meant}?" if meant else "Use edit_file.")
        )
    return found[0]


def parse(name: str, text: str) -> Node | None:
    language = language_of(name, text)
    if not language.grammar:
        return None
    grammar = grammar_of(language)
    return Parser(Language(grammar.load())).parse(grammar.prepare(printable(text)).encode()).root_node


def shares_a_line_with_markup(name: str, text: str, symbol: Symbol) -> bool:
    lines = text.split("\n")
    has_tags = language_of(name, text).name in ("vue", "svelte", "php")
    return has_tags and bool(_TAG_AROUND_CODE.search(lines[symbol.start - 1] + lines[symbol.end - 1]))


def _flaws(root: Node) -> Iterator[Node]:
    stack = [root]
    while stack:
        node = stack.pop()
        if node.is_error or node.is_missing:
            yield node
        elif node.has_error:
            stack += reversed(node.children)


def _strict_problem(name: str, text: str) -> str:
    """What the format's own parser says, for those that Python has."""
    try:
        if suffix_of(name) == ".json" and text.strip():
            json.loads(text)
        elif suffix_of(name) == ".toml":
            tomllib.loads(text)
        elif language_of(name, text).name == "python":
            with warnings.catch_warnings(action="ignore"):
                ast.parse(printable(text))
    except SyntaxError as error:
        if isinstance(error, IndentationError) or not _NEWER_PYTHON.search(error.text or ""):
            return f"line {error.lineno}: {error.msg}"
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it is nested too deeply"
    return ""


def added_problem(name: str, old: str, new: str) -> str:
    """The syntax error that an edit adds, if any. A file that has some already can still be mended step by step."""
    if is_notebook(name):  # its cells are checked as they are edited
        return ""
    problem = _strict_problem(name, new)
    if problem and (_strict_problem(name, old) or re.search(r"[tj]sconfig|\.vscode/|devcontainer", name)):
        problem = ""  # it was broken before, or is a kind of JSON that may have comments
    if not problem and (after := parse(name, new)) and after.has_error:
        flaws, before = list(_flaws(after)), parse(name, old)
        is_sound_python = language_of(name, new).name == "python" and python_tree(new) is not None
        if len(flaws) > (len(list(_flaws(before))) if before else 0) and not is_sound_python:
            flaw = flaws[0]
            problem = f"line {flaw.start_point[0] + 1}: " + (
                f"{flaw.type} is missing" if flaw.is_missing else "not valid"
            )
    return problem


def would_break(name: str, problem: str) -> HearthError:
    return HearthError(
        f"That would break the syntax of {name} ({problem}), so nothing was changed. "
        "Correct it, or pass check_syntax: false if the parser is wrong."
    )


@functools.lru_cache(maxsize=4)
def python_tree(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(printable(text))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def undefined_names(name: str, text: str) -> list[str]:
    if not name.endswith(".py") or not (tree := python_tree(text)):
        return []
    found = (m for m in checker.Checker(tree, name).messages if isinstance(m, messages.UndefinedName))
    return list(dict.fromkeys(str(message.message_args[0]) for message in found))
