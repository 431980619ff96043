"""Imports, which small models forget and code can supply."""

import ast
import os
import re
import sys
from collections.abc import Collection, Mapping

from hearth.services.agent.edit.generate import PROMPTS
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of

_HOME_OF = {name: module for module, names in PROMPTS["python_names"].items() for name in names.split()}
# Modules whose names are more often a variable that the model forgot to make.
_LIKE_VARIABLES = frozenset(
    "code token numbers array queue select types site test this cmd keyword parser profile".split()
)
_ALL = re.compile(r"""(?m)^__all__ = [\[(][^\])]*?(?P<gap>\n *)?(?P<quote>["'])\w+(?P=quote)(?=,?\s*[\])])""")
SCRIPTS = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx")


def python_module(importer: str, path: str, files: Collection[str]) -> str:
    """The name by which `importer` reaches the module at `path`."""
    folder, name = os.path.split(path.removesuffix(".py").removesuffix("/__init__"))
    if folder == os.path.dirname(importer) and f"{folder}/__init__.py" not in files:
        return name
    dotted = os.path.join(folder, name).replace("/", ".")
    return (
        dotted
        if "src/__init__.py" in files or not any(f.startswith("src/") and f.endswith("__init__.py") for f in files)
        else dotted.removeprefix("src.")
    )


def import_line(importer: str, text: str, name: str, path: str, files: Collection[str]) -> str:
    """The line by which a file gets `name` from `path`. Empty for a language that Hearth cannot do this in."""
    if importer.endswith(".py") and path.endswith(".py"):
        return f"from {python_module(importer, path, files)} import {name}"
    if not (importer.endswith(SCRIPTS) and path.endswith(SCRIPTS)):
        return ""
    place = os.path.relpath(path, os.path.dirname(importer) or ".")
    place = place if place.startswith("../") else f"./{place}"
    if is_es_module(importer, text):
        return f"import {{ {name} }} from '{re.sub(r'[.]tsx?$', '', place)}';"
    return f"const {{ {name} }} = require('{place.removesuffix('.js')}');"


def is_es_module(path: str, text: str) -> bool:
    return path.endswith((".mjs", ".ts", ".tsx", ".jsx")) or bool(re.search(r"(?m)^(?:import|export) ", text))


def with_import(path: str, text: str, line: str) -> str:
    lines = lines_of(text)
    if line in map(str.strip, lines):
        return text
    if path.endswith(".py") and (tree := syntax.python_tree(text)):
        at, head = 0, list[ast.stmt]()
        for node in tree.body:
            if not isinstance(node, ast.Import | ast.ImportFrom) and (head or ast.get_docstring(tree) is None):
                break
            head.append(node)
        source, _, name = line.partition(" import ") if line.startswith("from ") else ("", "", "")
        for node in head:
            one = lines[node.lineno - 1]
            if name and one.startswith(f"{source} import ") and re.fullmatch(r"[\w., ]+\n?", one):
                return "".join([*lines[: node.lineno - 1], f"{one.rstrip()}, {name}\n", *lines[node.lineno :]])
        if head:
            at = head[-1].end_lineno or 0
        after_doc = bool(head) and not isinstance(head[-1], ast.Import | ast.ImportFrom)
        gap = "" if head and not after_doc else "\n\n"
        if not head:
            at = next((n for n, one in enumerate(lines) if not re.match(r"#!|#.*(?:coding|[Cc]opyright|SPDX)", one)), 0)
        return "".join([*lines[:at], f"\n{line}\n" if after_doc else f"{line}\n{gap}", *lines[at:]])
    imports = [
        n
        for n, one in enumerate(lines)
        if re.match(r"#!|['\"]use strict|(?:import .*['\"]|(?:const|let|var) .*require\(.*\));?$", one)
    ]
    at = imports[-1] + 1 if imports else 0
    return "".join([*lines[:at], line, "\n" if imports else "\n\n", *lines[at:]])


def exports_names(path: str, text: str) -> bool:
    return bool(_ALL.search(text)) if path.endswith(".py") else "export" in text


def with_export(path: str, text: str, name: str) -> str:
    """A module that also exports `name`, in the way that it exports its other names."""
    if path.endswith(".py"):
        listed = _ALL.search(text)
        if not listed or name.startswith("_") or re.search(rf"\b{re.escape(name)}\b", listed[0]):
            return text
        entry = f",{listed['gap'] or ' '}{listed['quote']}{name}{listed['quote']}"
        return text[: listed.end()] + entry + text[listed.end() :]
    if not path.endswith(SCRIPTS) or re.search(
        rf"\bexports?\b[^;\n]*\b{re.escape(name)}\b|\bexports\s*=\s*{{[^}}]*\b{re.escape(name)}\b", text
    ):
        return text
    if listed := re.search(r"(?:module\.exports\s*=|\bexport)\s*\{[^{}]*?(?=,?\s*\})", text):
        return f"{text[: listed.end()]}{'' if listed[0].endswith('{') else ','} {name}{text[listed.end() :]}"
    if is_es_module(path, text):
        return re.sub(rf"(?m)^(?=(?:async )?(?:function|class|const) {re.escape(name)}\b)", "export ", text, count=1)
    line = f"module.exports.{name} = {name};" if "exports" in text else f"module.exports = {{ {name} }};"
    return f"{text.rstrip()}\n\n{line}\n"


def with_missing_imports(
    path: str, text: str, known: Mapping[str, str], files: Collection[str], ignored: Collection[str] = ()
) -> str:
    """`known` gives the file that defines each of some of the project's names."""
    if path.endswith(".go"):
        return _with_go_imports(text)
    missing = syntax.undefined_names(path, text)
    if path.endswith(SCRIPTS):
        declared = r"(?:function|class|const|let|var|import)\b[^=(\n]*\b{}\b"
        missing = [
            n
            for n in known
            if re.search(rf"(?<![\w.]){re.escape(n)}\(", text) and not re.search(declared.format(re.escape(n)), text)
        ]
    for name in missing:
        line = ""
        if name in known and known[name] != path:
            line = import_line(path, text, name, known[name], files)
        elif name in _HOME_OF and (name != "datetime" or not re.search(r"\bdatetime\.(?:date|time)", text)):
            line = f"from {_HOME_OF[name]} import {name}"
        elif (
            (name in sys.stdlib_module_names or name == "pytest") and name not in _LIKE_VARIABLES and f"{name}." in text
        ):
            line = f"import {name}"
        if line and name not in ignored:
            text = with_import(path, text, line)
    return text


def _with_go_imports(text: str) -> str:
    """Go refuses both a missing import and an unused one. Only common standard packages are added or taken out."""
    code = re.sub(r'"(?:[^"\\\n]|\\.)*"|`[^`]*`|//.*', "", text)
    for package in PROMPTS["go_packages"]["standard"].split():
        name = package.rpartition("/")[2]
        is_used = re.search(rf"(?<![\w.]){name}\.[A-Z]", code)
        if not is_used:
            text = re.sub(rf'(?m)^(?:import |\t)"{package}"\n', "", text)
        elif not re.search(rf'(?m)^(?:import |\t)(?:"(?:.*/)?{name}"|{name} ")', text) and not re.search(
            rf"\b{name}(?: :=|,| [\w*\[])", code
        ):
            if block := re.search(r'(?m)^import \(\n((?:\t".*"\n)*)', text):
                listed = "".join(sorted([*lines_of(block[1]), f'\t"{package}"\n']))
                text = text[: block.start(1)] + listed + text[block.end(1) :]
            else:
                text = re.sub(r"(?m)^package \w+.*\n", rf'\g<0>\nimport "{package}"\n', text, count=1)
    return text
