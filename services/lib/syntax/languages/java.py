"""Java. A package is what its files declare, under any source root."""

import tree_sitter_java
from tree_sitter import Node

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax import grammar as g
from hearth.services.lib.syntax.extractor import Extractor
from hearth.services.lib.syntax.facts import Expr, key
from hearth.services.lib.syntax.languages import packages
from hearth.services.lib.syntax.nodes import part, text

_QUERY = """
[(class_declaration name: (_) @name) (record_declaration name: (_) @name)] @def.class
[(interface_declaration name: (_) @name) (annotation_type_declaration name: (_) @name)] @def.interface
(enum_declaration name: (_) @name) @def.enum
(method_declaration type: (_) @returns name: (_) @name parameters: (_) @parameters) @def.function
(constructor_declaration name: (_) @name parameters: (_) @parameters) @def.function
(lambda_expression) @scope
[(object_creation_expression (class_body) @scope.class) (enum_constant (class_body) @scope.class)]
[(object_creation_expression (class_body) @hook.anonymous) (enum_constant (class_body) @hook.anonymous)]
(type_parameter (type_identifier) @parameter (type_bound (_) @bound))
(superclass (_) @base)
(type_list (_) @base)
(formal_parameter type: (_) @type name: (_) @target)
(lambda_expression parameters: (identifier) @target)
(inferred_parameters (identifier) @target)
(enhanced_for_statement type: (_) @type name: (_) @target value: (_) @each)
(resource type: (_) @type name: (_) @target value: (_) @value)
(local_variable_declaration type: (_) @type declarator: (variable_declarator name: (_) @target value: (_)? @value))
(field_declaration type: (_) @type declarator: (variable_declarator name: (_) @target))
(package_declaration) @hook.package
(import_declaration) @hook.import
[(method_invocation) (object_creation_expression) (explicit_constructor_invocation)] @call
(method_reference) @read
"""
_COLLECTIONS = "List ArrayList LinkedList Set HashSet Collection Iterable Map HashMap Queue Deque"


def _invocation(extractor: Extractor, node: Node) -> Expr:
    receiver, name = part(node, "object"), text(part(node, "name"))
    return [facts.RESULT, [facts.MEMBER, extractor.expr(receiver), name] if receiver else [facts.DECLARED, name]]


def _other_constructor(extractor: Extractor, node: Node) -> Expr:
    return [facts.RESULT, facts.OWN_TYPE if text(part(node, "constructor")) == "this" else extractor.first_base()]


def _anonymous_class(extractor: Extractor, node: Node) -> None:
    """It extends the type after `new`, or the enum that it is a constant of."""
    if node.parent and (outer := extractor.scope.parent):
        base = extractor.expr(part(node.parent, "type")) if node.parent.type != "enum_constant" else facts.OWN_TYPE
        extractor.facts[key(extractor.scope.key, facts.BASES)].append([facts.WITHIN, outer.key, base])


def _package(extractor: Extractor, node: Node) -> None:
    packages.declare(extractor, text(part(node, -1)).split("."), part(node, -1))


def _import(extractor: Extractor, node: Node) -> None:
    if path := part(node, 0):
        packages.import_path(extractor, path, text(path).split("."), "*" if text(part(node, -1)) == "*" else "")


JAVA = g.Grammar(
    tree_sitter_java.language,
    _QUERY,
    expressions={
        "identifier": g.name,
        "type_identifier": g.declared,
        "this": g.always(facts.SELF),
        "super": g.always(facts.SUPER),
        "field_access": g.member("object", "field"),
        **g.all_as(g.member(0, -1), "scoped_type_identifier method_reference"),
        "method_invocation": _invocation,
        "explicit_constructor_invocation": _other_constructor,
        "object_creation_expression": g.wrapped(facts.NEW, "type"),
        "cast_expression": g.inner_type("type"),
        "array_access": g.wrapped(facts.ELEMENT, "array"),
        "ternary_expression": g.either("consequence", "alternative"),
        **g.all_as(g.inner(), "parenthesized_expression generic_type"),
        "null_literal": g.always(facts.NOTHING),
        "string_literal": g.always(facts.FOREIGN),
    },
    types={
        "generic_type": g.generic(0, 1, collections=_COLLECTIONS),
        "array_type": g.many_of_type("element"),
        **g.all_as(g.always(facts.FOREIGN), "integral_type floating_point_type boolean_type void_type"),
    },
    hooks={"anonymous": _anonymous_class, "package": _package, "import": _import},
    locate=packages.locate,
    shares="package",
    implicit_self=True,
    overloads=True,
    constructor="",
)
