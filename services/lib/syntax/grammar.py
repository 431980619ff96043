"""What it takes to describe a language: a tree-sitter query, rules for its expressions, and its import rules.

The query's captures:

    @def.KIND with @name     a definition; optionally @owner, @returns, @body, and @self for a named receiver.
                             Without @name, it is a constructor
    @scope                   an unnamed scope, such as a lambda; @scope.class for an anonymous class
    @target                  a name being bound, with @value, @type or @each (a collection) if there is one
    @parameter with @bound   a type parameter, and a type that it must be of
    @base                    a base of the enclosing type, or of @owner
    @call, @read, @return    a call, a use that is not a call, a returned value
    @hook.NAME               a node for the language's own function of that name
    @_anything               only for the query's own predicates
"""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from tree_sitter import Node

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax.extractor import Extractor, Rule
from hearth.services.lib.syntax.facts import Expr
from hearth.services.lib.syntax.nodes import part
from hearth.services.lib.syntax.nodes import text as text

_LOOPS = frozenset(
    """map flatmap compactmap mapnotnull filtermap select selectmany foreach filter where find findindex position first
    firstordefault some every any all sumof sum sortedby orderby groupby retain""".split()
)


class Layout(Protocol):
    """The workspace's source files. A folder's path ends with a slash, and the root's is empty."""

    root_name: str

    def has(self, path: str) -> bool: ...
    def ending(self, suffix: str) -> list[str]: ...
    def fact(self, path: str, scope: str, name: str) -> list[Any]: ...


@dataclass(frozen=True)
class Grammar:
    load: Callable[[], object]
    query: str
    expressions: Mapping[str, Rule]
    # The file or folder that an import means, from the importing file.
    locate: Callable[[str, str, Layout], str | None]
    types: Mapping[str, Rule] = field(default_factory=dict)
    hooks: Mapping[str, Callable[[Extractor, Node], None]] = field(default_factory=dict)
    submodule: Callable[[str, str, Layout], str | None] = lambda _path, _name, _layout: None
    # Nodes that wrap a definition and belong to its span, like `export`.
    wrappers: frozenset[str] = frozenset()
    # How far a top-level name is seen without an import.
    shares: Literal["file", "folder", "package", "workspace"] = "file"
    # Whether a method can name its type's members without `self`.
    implicit_self: bool = False
    overloads: bool = False
    # Whether a variable exists only after its declaration, so that `let size = size()` calls a function.
    declares_in_order: bool = False
    # Whether a file imports the files that it uses, since its imports name none.
    imports_by_use: bool = False
    # What runs when a type is instantiated; "" stands for the type's own name.
    constructor: str | None = None
    docstring: Callable[[Node], str] | None = None
    flags: Callable[[Node, Sequence[str]], list[str]] = lambda _node, _decorators: []
    # For a file that holds more than code: its text as the parser is to see it, with the code in its place.
    prepare: Callable[[str], str] = lambda source: source


def folder_of(path: str) -> str:
    return path[: path.rstrip("/").rfind("/") + 1]


def folders_above(path: str) -> list[str]:
    """Nearest first, down to the root."""
    return [path[: at + 1] for at in range(len(path) - 2, -1, -1) if path[at] == "/"] + [""]


def beside(file: str, relative: str) -> str:
    """Where a path leads that is written in a file. The root is the empty path."""
    path = posixpath.normpath(folder_of(file) + relative)
    return "" if path == "." else path


def folder_beside(file: str, relative: str) -> str:
    return f"{beside(file, relative)}/".lstrip("/")


def nearest(paths: Sequence[str], importer: str) -> str | None:
    """The path that shares the most folders with the importer, and of those the shortest."""
    above = folders_above(importer)
    return min(paths, key=lambda p: (next(n for n, f in enumerate(above) if p.startswith(f)), len(p), p), default=None)


# Rules for the shapes of expression that most languages have.


def name(extractor: Extractor, node: Node) -> Expr:
    return extractor.name_use(node)


def narrowed(rule: Rule) -> Rule:
    """Where a test has shown an expression's type, that type."""

    def narrowed_rule(extractor: Extractor, node: Node) -> Expr:
        for start, end, value in reversed(extractor.narrowed.get(text(node), ())) if extractor.narrowed else ():
            if start <= node.start_byte < end:
                return value
        return rule(extractor, node)

    return narrowed_rule


def declared(_extractor: Extractor, node: Node) -> Expr:
    return [facts.DECLARED, text(node)]


def always(expr: Expr) -> Rule:
    return lambda _extractor, _node: expr


def inner(which: str | int = 0) -> Rule:
    return lambda extractor, node: extractor.expr(part(node, which))


def inner_type(which: str | int = 0) -> Rule:
    return lambda extractor, node: extractor.type(part(node, which))


def member(owner: str | int, attribute: str | int) -> Rule:
    return lambda extractor, node: [facts.MEMBER, extractor.expr(part(node, owner)), text(part(node, attribute))]


def wrapped(tag: str, which: str | int = 0) -> Rule:
    return lambda extractor, node: [tag, extractor.expr(part(node, which))]


def many_of_type(which: str | int = 0) -> Rule:
    return lambda extractor, node: [facts.MANY, extractor.type(part(node, which))]


def either(*which: str | int) -> Rule:
    return lambda extractor, node: [facts.EITHER, *(extractor.expr(part(node, one)) for one in which)]


def either_type(extractor: Extractor, node: Node) -> Expr:
    return [facts.EITHER, *map(extractor.type, node.named_children)]


def collection(extractor: Extractor, node: Node) -> Expr:
    return [
        facts.MANY,
        [facts.EITHER, *map(extractor.expr, node.named_children[:8])] if node.named_child_count else facts.UNKNOWN,
    ]


def generic(base: str | int, arguments: str | int, *, boxes: str = "", collections: str = "") -> Rule:
    """`Box<T>` is used as a T, `List<T>` holds Ts, and any other `G<T>` is a G."""
    box_names, collection_names = set(boxes.split()), set(collections.split())

    def rule(extractor: Extractor, node: Node) -> Expr:
        head, given = part(node, base), part(node, arguments)
        plain = text(head).replace("::", ".").rpartition(".")[2]
        if given is not None and plain in box_names:
            return extractor.type(part(given, 0))
        if given is not None and plain in collection_names:
            return [facts.MANY, extractor.type(part(given, -1))]
        return extractor.type(head)

    return rule


def callback_argument(callee: Expr) -> Expr:
    """What a function that is passed to `callee` gets first, as in `items.map(item => ...)`."""
    is_loop = callee[0] == facts.MEMBER and callee[2].lower().replace("_", "") in _LOOPS
    return [facts.ELEMENT, callee[1]] if is_loop else facts.UNKNOWN


def called(extractor: Extractor, node: Node) -> None:
    """A hook for an expression that is called."""
    extractor.refer(facts.Use.CALL, extractor.expr(node), node)


def alias(extractor: Extractor, node: Node) -> None:
    """A hook for the type that an alias stands for."""
    extractor.facts[facts.key(extractor.scope.key, facts.SPREAD)].append(extractor.type(node))


def all_as(rule: Rule, node_types: str) -> dict[str, Rule]:
    return dict.fromkeys(node_types.split(), rule)
