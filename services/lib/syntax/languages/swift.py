"""Swift. A name is seen across the workspace, first in its own module, and an extension is a part of its type."""

from collections.abc import Sequence

import tree_sitter_swift
from tree_sitter import Node

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax import grammar as g
from hearth.services.lib.syntax.extractor import Extractor
from hearth.services.lib.syntax.facts import Expr, Use, key
from hearth.services.lib.syntax.nodes import child_of_type, part, text

_QUERY = """
(class_declaration declaration_kind: ["class" "actor"] name: (_) @name) @def.class
(class_declaration declaration_kind: "struct" name: (_) @name) @def.struct
(class_declaration declaration_kind: "enum" name: (_) @name) @def.enum
(class_declaration declaration_kind: "extension" name: (user_type (type_identifier) @name @unbound .)) @def.extension
(protocol_declaration name: (_) @name) @def.interface
(typealias_declaration name: (type_identifier) @name) @def.type
[(function_declaration name: (simple_identifier) @name) (protocol_function_declaration name: (simple_identifier) @name)
 (init_declaration)] @def.function
(property_declaration name: (pattern bound_identifier: (_) @name) (type_annotation) @returns
  computed_value: (_) @body) @def.function
(lambda_literal) @scope
(type_parameter (type_identifier) @parameter (user_type) @bound)
(inheritance_specifier inherits_from: (_) @base)
[(function_declaration) (protocol_function_declaration) (init_declaration)] @hook.function
[(property_declaration) (protocol_property_declaration)] @hook.property
[(guard_statement) (if_statement)] @hook.unwrapping
(lambda_literal) @hook.closure
(for_statement item: (pattern bound_identifier: (_) @target) collection: (_) @each)
(import_declaration (identifier) @hook.import)
[(call_expression) (constructor_expression)] @hook.call
(navigation_expression) @read
(navigation_expression target: (simple_identifier) @read)
(value_argument value: (simple_identifier) @read)
"""


def _callee(node: Node) -> Node | None:
    """The parser takes `a + b.f()` for a call of `a + b.f`, and `!f()` for one of `!f`."""
    callee = part(node, 0)
    while callee is not None:
        is_negated = callee.type == "prefix_expression" and not text(callee).startswith(".")
        last = part(callee, -1) if is_negated or part(callee, "rhs") or part(callee, "if_nil") else None
        if last is None:
            break
        callee = last
    return callee


def _is_subscript(node: Node) -> bool:
    given = child_of_type(part(node, -1), "value_arguments")
    return child_of_type(given, "[") is not None


def _call(extractor: Extractor, node: Node) -> Expr:
    return [facts.ELEMENT if _is_subscript(node) else facts.RESULT, extractor.expr(_callee(node))]


def _refer_to_call(extractor: Extractor, node: Node) -> None:
    if not _is_subscript(node) and (suffix := part(node, -1)):
        given = child_of_type(suffix, "value_arguments")
        closures = sum(child.type == "lambda_literal" for child in suffix.named_children)
        extractor.refer(
            Use.CALL, extractor.expr(_callee(node)), node, closures + (given.named_child_count if given else 0)
        )


def _navigation(extractor: Extractor, node: Node) -> Expr:
    owner, name = extractor.expr(part(node, 0)), text(part(node, "suffix")).lstrip(". \n\t")
    if name in ("first", "last"):
        return [facts.FIRST, [facts.ELEMENT, owner], [facts.MEMBER, owner, name]]
    return owner if name == "self" else [facts.MEMBER, owner, name]


def _identifier(extractor: Extractor, node: Node) -> Expr:
    return facts.OWN_TYPE if text(node) == "Self" else extractor.name_use(node)


def _user_type(_extractor: Extractor, node: Node) -> Expr:
    steps = [text(child) for child in node.named_children if child.type == "type_identifier"]
    return facts.OWN_TYPE if steps == ["Self"] else facts.dotted(steps or [""])


def _type(extractor: Extractor, node: Node) -> Expr:
    given, head = child_of_type(node, "type_arguments"), text(part(node, 0))
    if given is not None and head in ("Array", "Set", "Dictionary"):
        return [facts.MANY, extractor.type(part(given, -1))]
    if given is not None and head == "Optional":
        return extractor.type(part(given, 0))
    return [facts.INSTANCE, _user_type(extractor, node)]


def _function(extractor: Extractor, node: Node) -> None:
    scope, parameters = extractor.scope, [child for child in node.named_children if child.type == "parameter"]
    extractor.facts[key(scope.key, facts.ARITY)].append(len(parameters))
    for parameter in parameters:
        extractor.note(part(parameter, "external_name"), facts.LABEL)
        extractor.assign(part(parameter, "name"), extractor.type(part(parameter, -1)))
    if arrow := child_of_type(node, "->"):
        extractor.facts[key(scope.key, facts.RETURNS)].append([facts.FIRST, extractor.type(arrow.next_named_sibling)])


def _property(extractor: Extractor, node: Node) -> None:
    if extractor.definition_of(node) or (pattern := part(node, "name")) is None:
        return
    declared, value = child_of_type(node, "type_annotation"), extractor.expr(part(node, "value"))
    value = value if declared is None else [facts.FIRST, extractor.type(declared), value]
    is_local = extractor.scope.kind in ("function", "method", "block")
    extractor.assign(part(pattern, "bound_identifier"), value, node if is_local else None)


def _unwrapping(extractor: Extractor, node: Node) -> None:
    """`if let a = b`. Where `b` is `a` itself or is left out, the name goes on meaning what it did."""
    for target in node.children_by_field_name("bound_identifier"):
        sign = target.next_sibling
        given = sign.next_sibling if sign is not None and sign.type == "=" else None
        if given is not None and text(given) != text(target):
            extractor.assign(target, extractor.expr(given))


def _closure(extractor: Extractor, node: Node) -> None:
    call = node.parent.parent if node.parent and node.parent.type == "call_suffix" else None
    value = g.callback_argument(extractor.expr(_callee(call)) if call is not None else facts.UNKNOWN)
    listed = child_of_type(part(node, "type"), "lambda_function_type_parameters")
    if listed is None:
        extractor.bind("$0", value)
    for parameter in listed.named_children if listed else ():
        is_typed = parameter.named_child_count > 1
        extractor.assign(part(parameter, "name"), extractor.type(part(parameter, -1)) if is_typed else value)
        value = facts.UNKNOWN


def _flags(node: Node, _decorators: Sequence[str]) -> list[str]:
    flags = [facts.PROPERTY] if node.type == "property_declaration" else []
    visibility = text(child_of_type(child_of_type(node, "modifiers"), "visibility_modifier"))
    return [*flags, facts.PRIVATE] if visibility in ("private", "fileprivate") else flags


SWIFT = g.Grammar(
    tree_sitter_swift.language,
    _QUERY,
    expressions={
        "simple_identifier": _identifier,
        "user_type": _user_type,
        "self_expression": g.always(facts.SELF),
        "super_expression": g.always(facts.SUPER),
        "navigation_expression": _navigation,
        "call_expression": _call,
        "constructor_expression": g.wrapped(facts.NEW, "constructed_type"),
        "prefix_expression": lambda _extractor, node: (
            [facts.MEMBER, facts.UNKNOWN, text(node)[1:]] if text(node).startswith(".") else facts.UNKNOWN
        ),
        "as_expression": g.inner_type(-1),
        "nil_coalescing_expression": g.either(0, -1),
        "ternary_expression": g.either("if_true", "if_false"),
        "array_literal": g.collection,
        **g.all_as(g.inner("expr"), "try_expression await_expression"),
        **g.all_as(g.inner(), "postfix_expression tuple_expression"),
        **g.all_as(g.always(facts.FOREIGN), "line_string_literal integer_literal real_literal boolean_literal"),
    },
    types={
        "user_type": _type,
        **g.all_as(g.inner_type(), "type_annotation optional_type existential_type opaque_type"),
        **g.all_as(g.many_of_type(-1), "array_type dictionary_type"),
        "protocol_composition_type": g.either_type,
    },
    hooks={
        "function": _function,
        "property": _property,
        "unwrapping": _unwrapping,
        "closure": _closure,
        "import": lambda extractor, node: extractor.note(node, facts.LABEL),
        "call": _refer_to_call,
    },
    locate=lambda *_: None,
    shares="workspace",
    implicit_self=True,
    overloads=True,
    imports_by_use=True,
    constructor="init",
    flags=_flags,
)
