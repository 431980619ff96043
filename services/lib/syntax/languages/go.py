"""Go. A package is a folder, and embedding a type counts as inheriting from it."""

import re

import tree_sitter_go
from tree_sitter import Node

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax import grammar as g
from hearth.services.lib.syntax.extractor import Extractor
from hearth.services.lib.syntax.facts import Use, key
from hearth.services.lib.syntax.grammar import Layout
from hearth.services.lib.syntax.manifests import DECLARED_NAME, REPLACED
from hearth.services.lib.syntax.nodes import part, text

_QUERY = """
(function_declaration name: (_) @name result: (_)? @returns) @def.function
(method_declaration
  receiver: (parameter_list (parameter_declaration name: (_)? @self type: (_) @owner))
  name: (_) @name result: (_)? @returns) @def.function
(method_elem name: (_) @name result: (_)? @returns) @def.function
(type_spec name: (_) @name type: (struct_type)) @def.struct
(type_spec name: (_) @name type: (interface_type)) @def.interface
(type_spec name: (_) @name type: [(type_identifier) (qualified_type) (function_type) (map_type) (slice_type)]) @def.type
(type_spec name: (_) @name type: [(array_type) (pointer_type) (channel_type) (generic_type)]) @def.type
(type_alias name: (_) @name) @def.type
(func_literal) @scope
(field_declaration !name type: (_) @base)
(interface_type (type_elem . [(type_identifier) (qualified_type)] @base .))
(field_declaration !name type: (_) @hook.embedded)
(field_declaration name: (_) @target type: (_) @type)
(function_declaration parameters: (parameter_list (parameter_declaration name: (_) @target type: (_) @type)))
(method_declaration parameters: (parameter_list (parameter_declaration name: (_) @target type: (_) @type)))
(func_literal parameters: (parameter_list (parameter_declaration name: (_) @target type: (_) @type)))
(variadic_parameter_declaration) @hook.variadic
[(function_declaration result: (parameter_list) @hook.results)
 (method_declaration result: (parameter_list) @hook.results)
 (method_elem result: (parameter_list) @hook.results)]
(type_alias type: (_) @hook.alias)
(type_parameter_declaration name: (_) @parameter type: (type_constraint (_) @bound))
(type_switch_statement alias: (expression_list (_) @target))
(type_case) @hook.case
(var_spec name: (_) @target type: (_)? @type value: (_)? @value)
(range_clause left: (expression_list (_) . (_) @target) right: (_) @each)
(short_var_declaration) @hook.variables
(type_spec type: (interface_type (method_elem name: (_) @hook.required)))
(import_spec) @hook.import
(package_clause (_) @hook.package)
[(call_expression) (composite_literal)] @call
(argument_list [(identifier) (selector_expression)] @read)
"""


def _variables(extractor: Extractor, node: Node) -> None:
    left, right = part(node, "left"), part(node, "right")
    first = extractor.expr(part(right, 0) if right else None)
    for number, target in enumerate(left.named_children if left and right else ()):
        given = part(right, number) if right else None
        is_later_result = given is None and first[0] == facts.RESULT
        extractor.assign(target, [*first, number] if is_later_result else extractor.expr(given), node)


def _results(extractor: Extractor, node: Node) -> None:
    results: list[tuple[Node | None, Node]] = []
    for result in node.named_children:
        results += [(name, result) for name in result.children_by_field_name("name")] or [(None, result)]
    for number, (name, result) in enumerate(results):
        extractor.assign(name, extractor.type(result))
        if number:
            extractor.facts[key(extractor.scope.key, f"{facts.RETURNS}{number}")].append(extractor.type(result))


def _variadic(extractor: Extractor, node: Node) -> None:
    extractor.assign(part(node, "name"), [facts.MANY, extractor.type(part(node, "type"))])


def _case(extractor: Extractor, node: Node) -> None:
    """In `switch v := x.(type)`, a case with one type gives `v` that type."""
    alias, types = part(node.parent, "alias") if node.parent else None, node.children_by_field_name("type")
    if alias is not None and len(types) == 1:
        extractor.narrowed[text(alias)].append((node.start_byte, node.end_byte, extractor.type(types[0])))


def _import(extractor: Extractor, node: Node) -> None:
    written, alias = text(part(node, "path")).strip('"`'), text(part(node, "name"))
    extractor.refer(Use.IMPORT, [facts.MODULE, written], node)
    if alias == ".":
        extractor.facts[key("", facts.EVERYTHING_FROM)].append([facts.MODULE, written])
    else:
        # A package is usually named as its folder is. Where it is not, the resolver asks the package.
        extractor.bind(alias or re.sub(r"[/.]v\d+$", "", written).rpartition("/")[2], [facts.MODULE, written])
        if not alias:
            extractor.facts[key("", facts.UNNAMED_IMPORTS)].append([facts.MODULE, written])


def _embedded(extractor: Extractor, node: Node) -> None:
    """It is also a field, with the type's name."""
    extractor.bind(facts.last_name(extractor.expr(node)), extractor.type(node))


def _required(extractor: Extractor, node: Node) -> None:
    if interface := extractor.enclosing_type():
        extractor.facts[key(interface.key, facts.METHODS)].append(text(node))


def _package(extractor: Extractor, node: Node) -> None:
    extractor.facts[key("", facts.PACKAGE)].append(text(node))
    extractor.note(node, facts.LABEL)


def _locate(written: str, importer: str, layout: Layout) -> str | None:
    """In the module with the longest path that fits, since one module may lie inside another."""
    modules = [
        (name, g.folder_of(manifest))
        for manifest in layout.ending("go.mod")
        for name in layout.fact(manifest, "", DECLARED_NAME)
    ]
    replaced = [
        (name, g.folder_beside(folder + manifest, place))
        for folder in g.folders_above(importer)
        for manifest in ("go.mod", "go.work")
        for name, place in layout.fact(folder + manifest, "", REPLACED)
    ]
    for known in (replaced, modules):
        found = [(len(name), root + f"{written}/"[len(name) + 1 :]) for name, root in known if _is_in(written, name)]
        found = [(size, folder or "/") for size, folder in found if not folder or layout.has(folder)]
        if found:
            return g.nearest([folder for size, folder in found if size == max(found)[0]], importer)
    return None


def _is_in(package: str, module: str) -> bool:
    return f"{package}/".startswith(f"{module}/")


GO = g.Grammar(
    tree_sitter_go.language,
    _QUERY,
    expressions={
        "identifier": g.narrowed(g.name),
        **g.all_as(g.declared, "type_identifier package_identifier"),
        "selector_expression": g.member("operand", "field"),
        "qualified_type": g.member("package", "name"),
        "call_expression": g.wrapped(facts.RESULT, "function"),
        "composite_literal": g.inner_type("type"),
        "type_assertion_expression": g.inner_type("type"),
        "index_expression": g.wrapped(facts.ELEMENT, "operand"),
        "slice_expression": g.inner("operand"),
        "unary_expression": g.inner("operand"),
        "generic_type": g.inner("type"),
        **g.all_as(g.inner(), "parenthesized_expression pointer_type expression_list"),
        **g.all_as(g.always(facts.FOREIGN), "interpreted_string_literal raw_string_literal int_literal"),
    },
    types={
        **g.all_as(g.inner_type(), "pointer_type parameter_list"),  # of several results, the first
        "parameter_declaration": g.inner_type("type"),
        **g.all_as(g.many_of_type("element"), "slice_type array_type"),
        "map_type": g.many_of_type("value"),
    },
    hooks={
        "variables": _variables,
        "import": _import,
        "results": _results,
        "variadic": _variadic,
        "case": _case,
        "alias": g.alias,
        "embedded": _embedded,
        "required": _required,
        "package": _package,
    },
    locate=_locate,
    wrappers=frozenset({"type_declaration"}),
    declares_in_order=True,
    shares="folder",
)
