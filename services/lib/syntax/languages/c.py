"""C and C++. As for the linker, a name that is not static is one name across the workspace."""

import dataclasses
import posixpath
from collections.abc import Sequence

import tree_sitter_c
import tree_sitter_cpp
from tree_sitter import Node

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax import grammar as g
from hearth.services.lib.syntax.extractor import Extractor
from hearth.services.lib.syntax.facts import Expr, Use, key
from hearth.services.lib.syntax.grammar import Layout
from hearth.services.lib.syntax.nodes import part, text

_DECLARATOR = "(function_declarator declarator: (_) @name parameters: (_) @parameters)"
_QUERY = f"""
(function_definition type: (_)? @returns declarator: [
  {_DECLARATOR}
  (pointer_declarator declarator: [{_DECLARATOR} (pointer_declarator declarator: {_DECLARATOR})])]) @def.function
[(struct_specifier name: (type_identifier) @name body: (_)) (union_specifier name: (_) @name body: (_))] @def.struct
(type_definition type: (struct_specifier !name body: (_) @body) declarator: (type_identifier) @name) @def.struct
(type_definition type: (struct_specifier name: (_)) declarator: (type_identifier) @hook.alias)
(enum_specifier name: (_) @name body: (_)) @def.enum
(preproc_function_def name: (_) @name) @def.macro
(preproc_include path: (_) @hook.include)
[(declaration) (field_declaration)] @hook.declaration
(function_definition declarator: (_ parameters: (parameter_list (parameter_declaration) @hook.declaration)))
(function_definition declarator: (_ (_ parameters: (parameter_list (parameter_declaration) @hook.declaration))))
(call_expression) @call
(argument_list (identifier) @read)
(initializer_pair value: (identifier) @read)
"""
_CPP_QUERY = f"""
(function_definition type: (_)? @returns declarator: (reference_declarator {_DECLARATOR})) @def.function
(field_declaration type: (_) @returns declarator: {_DECLARATOR} default_value: (_)) @def.function
(class_specifier name: (type_identifier) @name body: (_)) @def.class
(namespace_definition name: (_) @name) @def.namespace
(lambda_expression) @scope
(base_class_clause [(type_identifier) (qualified_identifier) (template_type)] @base)
(for_range_loop declarator: (_) @target right: (_) @each)
(using_declaration) @hook.using
(new_expression) @call
"""


def _include(extractor: Extractor, node: Node) -> None:
    extractor.refer(Use.IMPORT, [facts.MODULE, text(node)], node)
    extractor.facts[key("", facts.EVERYTHING_FROM)].append([facts.MODULE, text(node)])


def _alias(extractor: Extractor, node: Node) -> None:
    original = extractor.expr(part(node.parent, "type") if node.parent else None)
    if original != [facts.DECLARED, text(node)]:
        extractor.bind(text(node), original)


def _declaration(extractor: Extractor, node: Node) -> None:
    declared = extractor.type(part(node, "type"))
    for declarator in node.children_by_field_name("declarator"):
        given, named = part(declarator, "value"), declarator
        while (
            deeper := part(named, "declarator") or (part(named, 0) if named.type == "reference_declarator" else None)
        ) is not None:
            if named.type == "function_declarator":
                break
            named = deeper
        in_function = extractor.scope.kind in ("function", "method", "block")
        if named.type == "function_declarator" and not in_function:
            continue  # a prototype; the definition is found by its name
        # `Type name(arguments)` reads like a prototype, but in a function it is a variable.
        target = part(named, "declarator") or named
        extractor.assign(target, [facts.FIRST, extractor.expr(given), declared], node if in_function else None)
        constructed = given is None or given.type in ("argument_list", "initializer_list")
        by_value = target.parent in (node, declarator) and declarator.type not in (
            "pointer_declarator",
            "reference_declarator",
        )
        if node.type == "declaration" and constructed and by_value and declared[0] == facts.INSTANCE:
            extractor.refer(Use.IMPLICIT_CALL, declared[1], node, given.named_child_count if given else -1)


def _using(extractor: Extractor, node: Node) -> None:
    used = extractor.expr(part(node, -1))
    if any(child.type == "namespace" for child in node.children):
        extractor.facts[key(extractor.scope.key, facts.EVERYTHING_FROM)].append(used)
    elif used[0] == facts.MEMBER:
        extractor.bind(used[2], used)


def _qualified(extractor: Extractor, node: Node) -> Expr:
    steps = [step.partition("<")[0].strip() for step in text(node).partition("<")[0].split("::") if step.strip()]
    return facts.dotted(steps) if steps else facts.UNKNOWN


def _call(extractor: Extractor, node: Node) -> Expr:
    function = part(node, "function")
    template = part(function, "name") if function is not None and function.type == "qualified_identifier" else function
    if template is not None and text(template).startswith(("make_unique<", "make_shared<")):
        return extractor.type(part(part(template, "arguments") or template, 0))
    return [facts.RESULT, extractor.expr(function)]


def _qualified_type(extractor: Extractor, node: Node) -> Expr:
    return (
        extractor.type(part(node, "name"))
        if text(node).startswith("std::") and "<" in text(node)
        else [facts.INSTANCE, _qualified(extractor, node)]
    )


def _flags(node: Node, _decorators: Sequence[str]) -> list[str]:
    is_static = any(child.type == "storage_class_specifier" and child.text == b"static" for child in node.children)
    in_class = node.parent is not None and node.parent.type == "field_declaration_list"
    return [facts.PRIVATE] if (is_static and not in_class) or node.type == "preproc_function_def" else []


def _locate(written: str, importer: str, layout: Layout) -> str | None:
    header = written.strip('"<>')
    beside = posixpath.normpath(g.folder_of(importer) + header)
    if written.startswith('"') and layout.has(beside):
        return beside
    # The include path is the build's secret. <stdio.h> is not ours, even if some folder has a stdio.h.
    found = [
        path
        for path in layout.ending(header)
        if written.startswith('"') or "/" in header or path.endswith(f"include/{header}")
    ]
    return g.nearest(found, importer)


C = g.Grammar(
    tree_sitter_c.language,
    _QUERY,
    expressions={
        "identifier": g.name,
        "type_identifier": g.declared,
        "struct_specifier": g.inner("name"),
        "field_expression": g.member("argument", "field"),
        "call_expression": _call,
        "subscript_expression": g.inner("argument"),
        "pointer_expression": g.inner("argument"),
        "parenthesized_expression": g.inner(),
        "cast_expression": g.inner_type("type"),
        **g.all_as(g.always(facts.FOREIGN), "string_literal number_literal"),
    },
    types={
        "type_descriptor": g.inner_type("type"),
        **g.all_as(g.always(facts.FOREIGN), "primitive_type sized_type_specifier"),
    },
    hooks={"include": _include, "alias": _alias, "declaration": _declaration, "using": _using},
    locate=_locate,
    wrappers=frozenset({"template_declaration", "type_definition"}),
    shares="workspace",
    flags=_flags,
)
CPP = dataclasses.replace(
    C,
    load=tree_sitter_cpp.language,
    query=_QUERY + _CPP_QUERY,
    expressions={
        **C.expressions,
        "this": g.always(facts.SELF),
        "qualified_identifier": _qualified,
        "new_expression": g.inner_type("type"),
        "subscript_expression": g.wrapped(facts.ELEMENT, "argument"),
        **g.all_as(g.inner("name"), "template_type template_function"),
    },
    types={
        **C.types,
        "qualified_identifier": _qualified_type,
        "template_type": g.generic(
            "name",
            "arguments",
            boxes="unique_ptr shared_ptr optional",
            collections="vector list deque set map unordered_map",
        ),
    },
    implicit_self=True,
    overloads=True,
    constructor="",
)
