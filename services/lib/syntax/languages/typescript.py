"""TypeScript and TSX: JavaScript, and the types that say what a name holds."""

import dataclasses

import tree_sitter_typescript
from tree_sitter import Node

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax import grammar as g
from hearth.services.lib.syntax.extractor import Extractor
from hearth.services.lib.syntax.languages.javascript import (
    FUNCTION,
    JAVASCRIPT,
    JSX_QUERY,
    SHARED_QUERY,
    passed_to,
    take_apart,
)
from hearth.services.lib.syntax.nodes import part, text

_QUERY = f"""
(function_declaration name: (_) @name return_type: (_)? @returns) @def.function
(generator_function_declaration name: (_) @name) @def.function
(function_expression name: (_) @name return_type: (_)? @returns) @def.function
(class_body (method_definition name: (_) @name return_type: (_)? @returns) @def.function)
(object (method_definition name: (_) @name @unbound return_type: (_)? @returns) @def.method)
(public_field_definition name: (_) @name value: {FUNCTION}) @def.function
(abstract_class_declaration name: (_) @name) @def.class
(interface_declaration name: (_) @name) @def.interface
(interface_body (method_signature name: (_) @name return_type: (_)? @returns) @def.function)
(abstract_method_signature name: (_) @name return_type: (_)? @returns) @def.function
(enum_declaration name: (_) @name) @def.enum
(type_alias_declaration name: (_) @name value: (_) @body) @def.type
(internal_module name: (identifier) @name) @def.namespace
(program [(function_signature name: (_) @name) @def.function
          (export_statement (function_signature name: (_) @name) @def.function)])
(extends_clause value: (_) @base)
(implements_clause (_) @base)
(extends_type_clause type: (_) @base)
(public_field_definition name: (_) @target type: (_) @type)
(public_field_definition name: (_) @target !type value: [(new_expression) (call_expression) (identifier)] @value)
(property_signature name: (_) @target type: (_) @type)
(type_parameter name: (_) @parameter constraint: (constraint [(type_identifier) (generic_type)] @bound))
(type_alias_declaration value: [(union_type) (intersection_type) (type_identifier) (generic_type)] @hook.alias)
(arrow_function return_type: (_) @hook.returns)
[(required_parameter) (optional_parameter)] @hook.parameter
"""


def _parameter(extractor: Extractor, node: Node) -> None:
    target, annotation = part(node, "pattern"), part(node, "type")
    if annotation is not None:
        value = extractor.type(annotation)
    else:
        is_first = node.prev_named_sibling is None
        value = passed_to(extractor, node.parent.parent) if is_first and node.parent else facts.UNKNOWN
    is_plain = target is not None and target.type in ("identifier", "object_pattern", "rest_pattern")
    take_apart(extractor, target, value if is_plain else facts.UNKNOWN)
    is_field = any(child.type in ("accessibility_modifier", "readonly") for child in node.children)
    if is_field and (owner := extractor.enclosing_type()):
        extractor.bind(facts.FIELD + text(target), value, scope=owner)


def _returns(extractor: Extractor, node: Node) -> None:
    known = extractor.facts[facts.key(extractor.scope.key, facts.RETURNS)]
    known[:] = [[facts.FIRST, extractor.type(node), *(known[0][1:] if known else ())]]


TYPESCRIPT = dataclasses.replace(
    JAVASCRIPT,
    load=tree_sitter_typescript.language_typescript,
    query=_QUERY + SHARED_QUERY,
    expressions={
        **JAVASCRIPT.expressions,
        "type_identifier": g.declared,
        "nested_type_identifier": g.member("module", "name"),
        "generic_type": g.inner("name"),
        "as_expression": lambda extractor, node: [
            facts.FIRST,
            extractor.expr(part(node, 0)),
            extractor.type(part(node, 1)),
        ],
        **g.all_as(g.inner(), "non_null_expression satisfies_expression"),
    },
    types={
        **g.all_as(g.inner_type(), "type_annotation parenthesized_type readonly_type"),
        **g.all_as(g.either_type, "union_type intersection_type"),
        "generic_type": g.generic(
            "name", "type_arguments", boxes="Promise Readonly Partial", collections="Array ReadonlyArray Set Map Record"
        ),
        "array_type": g.many_of_type(),
        "this_type": g.always(facts.SELF),
        "literal_type": g.always(facts.NOTHING),
        "predefined_type": lambda _extractor, node: (
            facts.UNKNOWN if text(node) in ("any", "unknown") else facts.FOREIGN
        ),
    },
    hooks={**JAVASCRIPT.hooks, "parameter": _parameter, "alias": g.alias, "returns": _returns},
    wrappers=JAVASCRIPT.wrappers | {"ambient_declaration"},
)
TSX = dataclasses.replace(TYPESCRIPT, load=tree_sitter_typescript.language_tsx, query=TYPESCRIPT.query + JSX_QUERY)
