"""For languages whose files declare a package or namespace, wherever they lie: Java, Kotlin, C# and PHP."""

from collections.abc import Sequence

from tree_sitter import Node

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax.extractor import Extractor
from hearth.services.lib.syntax.facts import Expr, Use, key
from hearth.services.lib.syntax.grammar import Layout


def package(steps: Sequence[str]) -> Expr:
    return [facts.MODULE, ".".join(steps)]


def locate(written: str, _importer: str, _layout: Layout) -> str | None:
    return f"{facts.IN_PACKAGE}{written}/"


def declare(extractor: Extractor, steps: Sequence[str], node: Node | None) -> None:
    extractor.facts[key("", facts.PACKAGE)].append(".".join(steps))
    extractor.note(node, facts.LABEL)


def open_up(extractor: Extractor, names: Expr) -> None:
    """Make all the names of a package or a type visible."""
    extractor.facts[key("", facts.EVERYTHING_FROM)].append(names)


def import_path(extractor: Extractor, node: Node, steps: Sequence[str], alias: str = "") -> None:
    """`a.b.Type.member` or `a.b.function`. With the alias `*`, everything in it."""
    # Packages are lower case by convention, so the first capital starts a type.
    plain = len(steps) if alias == "*" else len(steps) - 1
    split = next((number for number, step in enumerate(steps) if step[:1].isupper()), plain)
    value = facts.dotted(steps[split:], package(steps[:split]))
    if alias == "*":
        open_up(extractor, value)
    else:
        extractor.bind(alias or steps[-1], value)
    extractor.note(node, value)
    if split < len(steps):
        extractor.refer(Use.IMPORT, facts.dotted(steps[split : split + 1], package(steps[:split])), node)
