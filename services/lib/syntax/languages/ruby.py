"""Ruby. Constants are global, classes can be opened again, and a mixin counts as a base."""

import posixpath

import tree_sitter_ruby
from tree_sitter import Node

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax import grammar as g
from hearth.services.lib.syntax.extractor import Extractor
from hearth.services.lib.syntax.facts import Expr, Use
from hearth.services.lib.syntax.grammar import Layout
from hearth.services.lib.syntax.nodes import part, text

_QUERY = """
(class name: (_) @name) @def.class
(module name: (_) @name) @def.module
[(method name: (_) @name) (singleton_method name: (_) @name)] @def.function
(call !receiver method: (identifier) @_m (#match? @_m "^(include|extend|prepend)$")
  arguments: (argument_list [(constant) (scope_resolution)] @base))
(superclass (_) @base)
(call !receiver method: (identifier) @_m (#match? @_m "^require(_relative)?$")) @hook.require
(call !receiver method: (identifier) @_m (#match? @_m "^attr_(reader|accessor)$")
  arguments: (argument_list (simple_symbol) @hook.attribute))
(assignment left: (_) @target right: (_) @value)
(operator_assignment left: (instance_variable) @target right: (_) @value)
(method_parameters [(identifier) @target (_ name: (_) @target)])
(block_parameters (identifier) @target)
(call) @call
(body_statement (super) @call)
[(body_statement (identifier) @hook.bare) (then (identifier) @hook.bare) (else (identifier) @hook.bare)
 (program (identifier) @hook.bare) (block_body (identifier) @hook.bare) (argument_list (identifier) @hook.bare)
 (call receiver: (identifier) @hook.bare) (assignment right: (identifier) @hook.bare) (binary (identifier) @hook.bare)
 (interpolation (identifier) @hook.bare) (_ condition: (identifier) @hook.bare)]
(return (argument_list . (_) @return))
(method body: (body_statement (_) @return .))
(singleton_method body: (body_statement (_) @return .))
"""


def _identifier(extractor: Extractor, node: Node) -> Expr:
    """A bare word is a variable, or else a call with no arguments."""
    word = extractor.name_use(node)
    return [facts.FIRST, [facts.RESULT, word], word]


def _super(extractor: Extractor, _node: Node) -> Expr:
    method = extractor.symbols[extractor.scope.symbol].name if extractor.scope.symbol >= 0 else ""
    return [facts.RESULT, [facts.MEMBER, facts.SUPER, method]]


def _call(extractor: Extractor, node: Node) -> Expr:
    receiver, name = part(node, "receiver"), text(part(node, "method"))
    if name == "super":
        return _super(extractor, node)
    if name == "new":
        return [facts.NEW, extractor.expr(receiver) if receiver else facts.OWN_TYPE]
    return [facts.RESULT, [facts.MEMBER, extractor.expr(receiver), name] if receiver else [facts.DECLARED, name]]


def _constant_path(extractor: Extractor, node: Node) -> Expr:
    outer, name = part(node, "scope"), text(part(node, "name"))
    return [facts.MEMBER, extractor.expr(outer), name] if outer else [facts.DECLARED, name]


def _require(extractor: Extractor, node: Node) -> None:
    written = text(part(node, "arguments")).strip("()'\" ")
    extractor.refer(
        Use.IMPORT, [facts.MODULE, f"./{written}" if "relative" in text(part(node, "method")) else written], node
    )


def _attribute(extractor: Extractor, node: Node) -> None:
    extractor.bind(text(node)[1:], [facts.MEMBER, facts.SELF, f"@{text(node)[1:]}"])


def _locate(written: str, importer: str, layout: Layout) -> str | None:
    file = written.removesuffix(".rb") + ".rb"
    if written.startswith("."):
        return path if layout.has(path := posixpath.normpath(g.folder_of(importer) + file)) else None
    return g.nearest([path for path in layout.ending(file) if path == file or path.endswith(f"lib/{file}")], importer)


RUBY = g.Grammar(
    tree_sitter_ruby.language,
    _QUERY,
    expressions={
        "identifier": _identifier,
        "constant": g.declared,
        "scope_resolution": _constant_path,
        "self": g.always(facts.SELF),
        "instance_variable": lambda _extractor, node: [facts.MEMBER, facts.SELF, text(node)],
        "call": _call,
        "super": _super,
        "parenthesized_statements": g.inner(-1),
        "operator_assignment": g.inner("right"),
        "conditional": g.either("consequence", "alternative"),
        "array": g.collection,
        "nil": g.always(facts.NOTHING),
        **g.all_as(g.always(facts.FOREIGN), "string integer float simple_symbol hash true false"),
    },
    hooks={
        "require": _require,
        "attribute": _attribute,
        "bare": lambda extractor, node: extractor.refer(Use.IMPLICIT_CALL, extractor.name_use(node), node),
    },
    locate=_locate,
    shares="workspace",
    implicit_self=True,
    constructor="initialize",
)
