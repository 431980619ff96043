"""Shell scripts: functions, and the files that a script sources."""

import posixpath
import re

import tree_sitter_bash
from tree_sitter import Node

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax import grammar as g
from hearth.services.lib.syntax.extractor import Extractor
from hearth.services.lib.syntax.facts import Use, key
from hearth.services.lib.syntax.grammar import Layout
from hearth.services.lib.syntax.nodes import part, text

_QUERY = """
(function_definition name: (_) @name) @def.function
(command) @hook.command
"""


def _command(extractor: Extractor, node: Node) -> None:
    name = text(part(node, "name"))
    if name in ("source", "."):
        # Only the end of "$(dirname "$0")/lib/util.sh" can be known without running it.
        module = [
            facts.MODULE,
            re.sub(r"^.*\$(?:\w+|\{.*\}|\(.*\))/", "", re.sub("[\"']", "", text(part(node, "argument")))),
        ]
        extractor.facts[key("", facts.EVERYTHING_FROM)].append(module)
        extractor.refer(Use.IMPORT, module, node)
    else:
        called = text(part(node, "argument")).strip("'\"") if name == "trap" else name
        extractor.refer(Use.CALL, [facts.NAME, called.replace("::", ".")], node)


def _locate(written: str, importer: str, layout: Layout) -> str | None:
    beside = posixpath.normpath(g.folder_of(importer) + written)
    return beside if layout.has(beside) else g.nearest(layout.ending(written.lstrip("./")), importer)


SHELL = g.Grammar(tree_sitter_bash.language, _QUERY, expressions={}, hooks={"command": _command}, locate=_locate)
