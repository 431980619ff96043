"""Kotlin, which shares its packages with Java. A companion's members count as its class's."""

import re
from collections.abc import Sequence

import tree_sitter_kotlin
from tree_sitter import Node

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax import grammar as g
from hearth.services.lib.syntax.extractor import Extractor, as_declared
from hearth.services.lib.syntax.facts import Expr, Use, key
from hearth.services.lib.syntax.languages import packages
from hearth.services.lib.syntax.nodes import child_of_type, part, text

_QUERY = """
(class_declaration "interface" name: (_) @name (class_body)? @body) @def.interface
(class_declaration "class" name: (_) @name (class_body)? @body) @def.class
(object_declaration name: (_) @name (class_body)? @body) @def.class
(type_alias type: (_) @name) @def.type
(function_declaration name: (_) @name (function_value_parameters) . [(user_type) (nullable_type)]? @returns
  (function_body)? @body) @def.function
(secondary_constructor (block)? @body) @def.function
(primary_constructor) @def.function
(property_declaration (variable_declaration (identifier) @name (_)? @returns) (getter) @body) @def.function
[(lambda_literal) (anonymous_function)] @scope
(object_literal) @scope.class
(type_parameter (identifier) @parameter (user_type) @bound)
(delegation_specifier
  [(user_type) @base (constructor_invocation (user_type) @base) (explicit_delegation (user_type) @base)])
[(function_declaration) (secondary_constructor) (primary_constructor)] @hook.function
(property_declaration) @hook.property
(lambda_literal) @hook.lambda
(for_statement (variable_declaration . (identifier) @target) . (_) @each)
(catch_block (identifier) @target (user_type) @type)
(package_header (qualified_identifier) @hook.package)
(import) @hook.import
[(call_expression) (constructor_invocation) (constructor_delegation_call) (infix_expression)] @hook.call
[(navigation_expression) (callable_reference)] @read
[(navigation_expression . (identifier) @read) (value_argument (identifier) @read .)]
(function_body "=" (_) @return)
"""
_COLLECTIONS = "List MutableList ArrayList Set MutableSet Collection Iterable Sequence Flow Array Map MutableMap"
_TYPES = ("user_type", "nullable_type", "non_nullable_type", "function_type", "parenthesized_type")
_ONE_LINE_BODY = re.compile(r"\b(?:class|object|interface)\b[^{\n]{0,300}\{[^\n]{0,40}\b(?:fun|va[lr]|object|init)\b.*")
_SPACE_BEFORE_BRACE = re.compile(r"(?<=[^{;,\s])(?<!->) (?=\}(?: ?\})*+[ )]*(?://.*)?$)")
# These hand on what they are called on.
_SEE_THROUGH = frozenset({"apply", "also", "takeIf", "copy"})


def _call(extractor: Extractor, node: Node) -> Expr:
    first = part(node, 0)
    callee = extractor.expr(first)
    if first is not None and first.type == "call_expression" and not child_of_type(node, "value_arguments"):
        return callee  # the lambda of `f(1) { }`
    if callee[0] == facts.MEMBER and callee[2] in _SEE_THROUGH:
        return [facts.EITHER, callee[1]]
    if callee[:2] == [facts.NAME, "lazy"]:
        return extractor.expr(part(child_of_type(part(node, -1), "lambda_literal") or node, -1))
    return [facts.RESULT, callee]


def _refer_to_call(extractor: Extractor, node: Node) -> None:
    given, first = child_of_type(node, "value_arguments"), part(node, 0)
    count = given.named_child_count if given else 0
    if node.type == "constructor_delegation_call":
        callee = extractor.first_base() if child_of_type(node, "super") else facts.OWN_TYPE
    elif node.type == "infix_expression":
        callee, count = [facts.MEMBER, extractor.expr(first), text(part(node, 1))], 1
        extractor.note(part(node, 1), callee)
    elif first is not None and first.type == "call_expression" and given is None:
        return
    else:
        callee = extractor.expr(first)
        outer = node.parent if node.parent and node.parent.type == "call_expression" else node
        if child_of_type(node, "annotated_lambda") or child_of_type(outer, "annotated_lambda"):
            count += 1
    extractor.refer(Use.CALL, callee, node, count)


def _user_type(_extractor: Extractor, node: Node) -> Expr:
    return facts.dotted([text(child) for child in node.named_children if child.type == "identifier"] or [""])


def _type(extractor: Extractor, node: Node) -> Expr:
    given = child_of_type(node, "type_arguments")
    if given is not None and text(part(node, 0)) in _COLLECTIONS.split():
        return [facts.MANY, extractor.type(part(given, -1))]
    return [facts.INSTANCE, _user_type(extractor, node)]


def _function(extractor: Extractor, node: Node) -> None:
    scope, listed = extractor.scope, child_of_type(node, "function_value_parameters", "class_parameters")
    parameters = [child for child in listed.named_children if child.type.endswith("parameter")] if listed else []
    extractor.facts[key(scope.key, facts.ARITY)].append(len(parameters))
    if node.type == "primary_constructor" and scope.parent:
        extractor.scope = scope.parent  # the whole class sees them
    for parameter in parameters:
        extractor.assign(child_of_type(parameter, "identifier"), extractor.type(child_of_type(parameter, *_TYPES)))
    receiver, name = child_of_type(node, *_TYPES), part(node, "name")
    if receiver is not None and name is not None and receiver.end_byte <= name.start_byte:
        extended = extractor.type(receiver)
        extractor.facts[key(scope.key, facts.EXTENDS)].append(extended)
        extractor.facts[key(scope.key, facts.OWNER)].append(extended[1] if extended[0] == facts.INSTANCE else extended)


def _property(extractor: Extractor, node: Node) -> None:
    variable = child_of_type(node, "variable_declaration")
    if variable is None or extractor.definition_of(node):
        return
    declared, value = child_of_type(variable, *_TYPES), extractor.expr(variable.next_named_sibling)
    value = value if declared is None else [facts.FIRST, extractor.type(declared), value]
    is_local = extractor.scope.kind in ("function", "method", "block")
    extractor.assign(child_of_type(variable, "identifier"), value, node if is_local else None)


def _lambda(extractor: Extractor, node: Node) -> None:
    call = node.parent.parent if node.parent and node.parent.type == "annotated_lambda" else None
    callee = extractor.expr(part(call, 0)) if call is not None else facts.UNKNOWN
    is_given_itself = callee[0] == facts.MEMBER and callee[2] in ("let", "also", "takeIf", "use")
    value = callee[1] if is_given_itself else g.callback_argument(callee)
    listed = child_of_type(node, "lambda_parameters")
    if listed is None:
        extractor.bind("it", value)
    for variable in listed.named_children if listed else ():
        declared = child_of_type(variable, *_TYPES)
        extractor.assign(child_of_type(variable, "identifier"), extractor.type(declared) if declared else value)
        value = facts.UNKNOWN


def _import(extractor: Extractor, node: Node) -> None:
    if path := child_of_type(node, "qualified_identifier"):
        alias = text(child_of_type(node, "*", "identifier"))
        packages.import_path(extractor, path, text(path).replace("`", "").split("."), alias)


def _with_semicolons(source: str) -> str:
    """The grammar fails on a type's body that ends on the line of its last member, unless a `;` follows that."""
    return _ONE_LINE_BODY.sub(lambda line: _SPACE_BEFORE_BRACE.sub(";", line[0]), source)


def _flags(node: Node, _decorators: Sequence[str]) -> list[str]:
    flags = [facts.PROPERTY] if node.type == "property_declaration" else []
    is_private = text(child_of_type(child_of_type(node, "modifiers"), "visibility_modifier")) == "private"
    return [*flags, facts.PRIVATE] if is_private else flags


KOTLIN = g.Grammar(
    tree_sitter_kotlin.language,
    _QUERY,
    expressions={
        "identifier": g.name,
        "user_type": _user_type,
        "this_expression": g.always(facts.SELF),
        "super_expression": g.always(facts.SUPER),
        "navigation_expression": g.member(0, -1),
        "callable_reference": lambda extractor, node: (
            g.member(0, -1)(extractor, node) if node.named_child_count > 1 else as_declared(g.inner()(extractor, node))
        ),
        "call_expression": _call,
        "as_expression": g.inner_type("right"),
        "index_expression": g.wrapped(facts.ELEMENT),
        "unary_expression": g.inner("argument"),
        "binary_expression": lambda extractor, node: (
            g.either("left", "right")(extractor, node) if text(part(node, "operator")) == "?:" else facts.UNKNOWN
        ),
        **g.all_as(g.inner(), "parenthesized_expression property_delegate"),
        **g.all_as(g.always(facts.NOTHING), "return_expression throw_expression"),
        **g.all_as(g.always(facts.FOREIGN), "string_literal multiline_string_literal number_literal float_literal"),
    },
    types={
        "user_type": _type,
        **g.all_as(g.inner_type(-1), "nullable_type parenthesized_type type_projection"),
    },
    hooks={
        "function": _function,
        "property": _property,
        "lambda": _lambda,
        "package": lambda extractor, node: packages.declare(extractor, text(node).split("."), node),
        "import": _import,
        "call": _refer_to_call,
    },
    locate=packages.locate,
    shares="package",
    implicit_self=True,
    overloads=True,
    constructor="constructor",
    flags=_flags,
    prepare=_with_semicolons,
)
