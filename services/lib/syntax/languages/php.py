"""PHP. A variable's name keeps its `$`, so it hides no function, and a property no method. A trait counts as a base."""

import re

import tree_sitter_php
from tree_sitter import Node

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax import grammar as g
from hearth.services.lib.syntax.extractor import Extractor
from hearth.services.lib.syntax.facts import Expr, Use, key
from hearth.services.lib.syntax.grammar import Layout
from hearth.services.lib.syntax.languages import packages
from hearth.services.lib.syntax.nodes import child_of_type, part, text

_QUERY = """
(class_declaration name: (_) @name) @def.class
(interface_declaration name: (_) @name) @def.interface
(trait_declaration name: (_) @name) @def.trait
(enum_declaration name: (_) @name) @def.enum
(function_definition name: (_) @name return_type: (_)? @returns) @def.function
(method_declaration name: (_) @name return_type: (_)? @returns) @def.function
[(anonymous_function) (arrow_function)] @scope
(anonymous_class) @scope.class
(base_clause (_) @base)
(class_interface_clause (_) @base)
(use_declaration [(name) (qualified_name)] @base)
(simple_parameter type: (_)? @type name: (_) @target)
(property_promotion_parameter) @hook.promoted
(property_declaration type: (_) @type (property_element name: (_) @target))
(assignment_expression left: [(variable_name) (member_access_expression)] @target right: (_) @value)
(catch_clause type: (_) @type name: (_) @target)
(foreach_statement) @hook.foreach
(namespace_definition name: (_) @hook.namespace)
(namespace_use_clause) @hook.use
[(require_expression) (require_once_expression) (include_expression) (include_once_expression)] @hook.include
[(function_call_expression) (member_call_expression) (nullsafe_member_call_expression) (scoped_call_expression)
 (object_creation_expression)] @call
(class_constant_access_expression . [(name) (qualified_name)] @read)
(return_statement (_) @return)
"""
_FILE = "file "
_RELATIVE = {"self": facts.OWN_TYPE, "static": facts.OWN_TYPE, "parent": facts.SUPER}


def _steps(node: Node | None) -> list[str]:
    return [step for step in text(node).split("\\") if step]


def _name(_extractor: Extractor, node: Node) -> Expr:
    return _RELATIVE.get(text(node)) or [facts.DECLARED, text(node)]


def _qualified(extractor: Extractor, node: Node) -> Expr:
    """From the root, from a namespace that is imported, or from the file's own."""
    *outer, last = _steps(node)
    if not text(node).startswith("\\") and outer:
        used = extractor.facts.get(key("", outer[0]), [facts.UNKNOWN])[0]
        if used[0] == facts.MEMBER and used[1][0] == facts.MODULE:
            outer = [*filter(None, [used[1][1]]), used[2], *outer[1:]]
        else:
            outer = [*extractor.facts.get(key("", facts.PACKAGE), [])[-1:], *outer]
    return [facts.MEMBER, packages.package(outer), last]


def _variable(extractor: Extractor, node: Node) -> Expr:
    return facts.SELF if text(node) == "$this" else extractor.name_use(node)


def _property(extractor: Extractor, node: Node) -> Expr:
    owner = part(node, "object") or part(node, "scope")
    return [facts.MEMBER, extractor.expr(owner), "$" + text(part(node, "name")).lstrip("$")]


def _method_call(extractor: Extractor, node: Node) -> Expr:
    owner, name = part(node, "object") or part(node, "scope"), part(node, "name")
    if name is None or name.type != "name":
        return facts.UNKNOWN
    return [facts.RESULT, [facts.MEMBER, extractor.expr(owner), text(name)]]


def _promoted(extractor: Extractor, node: Node) -> None:
    value = extractor.type(part(node, "type"))
    extractor.assign(part(node, "name"), value)
    if owner := extractor.enclosing_type():
        extractor.bind(text(part(node, "name")), value, scope=owner)


def _foreach(extractor: Extractor, node: Node) -> None:
    item = part(node, 1)
    item = part(item, -1) if item is not None and item.type == "pair" else item
    extractor.assign(item, [facts.ELEMENT, extractor.expr(part(node, 0))])


def _use(extractor: Extractor, node: Node) -> None:
    group = node.parent.parent if node.parent and node.parent.type == "namespace_use_group" else None
    prefix = child_of_type(group, "namespace_name")
    *outer, last = _steps(prefix) + _steps(part(node, 0)) or [""]
    value = [facts.MEMBER, packages.package(outer), last]
    extractor.bind(text(part(node, "alias")) or last, value)
    extractor.note(prefix, facts.LABEL)
    extractor.note(part(node, 0), value)
    extractor.refer(Use.IMPORT, value, node)


def _include(extractor: Extractor, node: Node) -> None:
    # Only the end of `dirname(__FILE__) . '/a.php'` can be known without running it.
    if found := re.search(r"""["']([^"'$]+\.\w+)["'][\s)]*$""", text(node)[-300:]):
        extractor.refer(Use.IMPORT, [facts.MODULE, _FILE + found[1].lstrip("/")], node)


def _locate(written: str, importer: str, layout: Layout) -> str | None:
    if not written.startswith(_FILE):
        return packages.locate(written, importer, layout)
    file = written.removeprefix(_FILE)
    return path if layout.has(path := g.beside(importer, file)) else g.nearest(layout.ending(file), importer)


PHP = g.Grammar(
    tree_sitter_php.language_php,
    _QUERY,
    expressions={
        **g.all_as(_name, "name relative_scope"),
        "qualified_name": _qualified,
        "variable_name": _variable,
        **g.all_as(
            _property, "member_access_expression nullsafe_member_access_expression scoped_property_access_expression"
        ),
        **g.all_as(_method_call, "member_call_expression nullsafe_member_call_expression scoped_call_expression"),
        "class_constant_access_expression": lambda extractor, node: (
            extractor.expr(part(node, 0)) if text(part(node, -1)) == "class" else facts.UNKNOWN
        ),
        "function_call_expression": g.wrapped(facts.RESULT, "function"),
        "object_creation_expression": g.wrapped(facts.NEW),
        "subscript_expression": g.wrapped(facts.ELEMENT),
        "conditional_expression": g.either("body", "alternative"),
        "array_creation_expression": g.collection,
        "array_element_initializer": g.inner(-1),
        **g.all_as(g.inner(), "parenthesized_expression clone_expression"),
        "null": g.always(facts.NOTHING),
        **g.all_as(g.always(facts.FOREIGN), "string encapsed_string integer float boolean"),
    },
    types={
        **g.all_as(g.inner_type(), "named_type optional_type"),
        **g.all_as(g.either_type, "union_type intersection_type type_list"),
        "primitive_type": lambda _extractor, node: {"null": facts.NOTHING, "static": facts.SELF}.get(
            text(node), facts.UNKNOWN if text(node) in ("mixed", "object", "array", "iterable") else facts.FOREIGN
        ),
    },
    hooks={
        "promoted": _promoted,
        "foreach": _foreach,
        "namespace": lambda extractor, node: packages.declare(extractor, _steps(node), node),
        "use": _use,
        "include": _include,
    },
    locate=_locate,
    shares="package",
    constructor="__construct",
    # A piece of a file has no opening tag. Written before its first line, one leaves the other lines in place.
    prepare=lambda source: source if "<?" in source or source.lstrip().startswith("<") else f"<?php {source}",
)
