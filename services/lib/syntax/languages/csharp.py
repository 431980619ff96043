"""C#. A namespace is no symbol: it only decides which names a file sees."""

from collections.abc import Sequence

import tree_sitter_c_sharp
from tree_sitter import Node

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax import grammar as g
from hearth.services.lib.syntax.extractor import Extractor, Rule, as_declared
from hearth.services.lib.syntax.facts import Expr, Use, key
from hearth.services.lib.syntax.grammar import Layout
from hearth.services.lib.syntax.languages import packages
from hearth.services.lib.syntax.nodes import ancestors, child_of_type, part, text

_QUERY = """
[(class_declaration name: (_) @name) (record_declaration name: (_) @name)] @def.class
(interface_declaration name: (_) @name) @def.interface
(struct_declaration name: (_) @name) @def.struct
(enum_declaration name: (_) @name) @def.enum
(delegate_declaration name: (_) @name) @def.type
(method_declaration returns: (_) @returns name: (_) @name parameters: (_) @parameters) @def.function
(local_function_statement type: (_) @returns name: (_) @name parameters: (_) @parameters) @def.function
(constructor_declaration name: (_) @name parameters: (_) @parameters) @def.function
(property_declaration type: (_) @returns name: (_) @name
  [value: (arrow_expression_clause) @body
   accessors: (accessor_list (accessor_declaration body: (_))) @body]) @def.function
[(lambda_expression) (anonymous_method_expression)] @scope
(base_list [(identifier) (qualified_name) (generic_name)] @base)
(type_parameter_constraints_clause . (identifier) @parameter (type_parameter_constraint type: (_) @bound))
(primary_constructor_base_type type: (_) @base)
(property_declaration) @hook.property
(parameter) @hook.parameter
(implicit_parameter) @hook.parameter
(variable_declaration (variable_declarator) @hook.variable)
(foreach_statement type: (_) @type left: (identifier) @target right: (_) @each)
(declaration_pattern type: (_) @type name: (_) @target)
(declaration_expression type: (_) @type name: (_) @target)
(catch_declaration type: (_) @type name: (_) @target)
(compilation_unit) @hook.file
[(namespace_declaration) (file_scoped_namespace_declaration)] @hook.namespace
(using_directive) @hook.using
[(invocation_expression) (object_creation_expression) (implicit_object_creation_expression)] @call
(constructor_initializer) @hook.other_constructor
(member_access_expression) @read
(argument (identifier) @read .)
[(assignment_expression (identifier) @read) (member_access_expression expression: (identifier) @read)
 (return_statement (identifier) @read) (binary_expression (identifier) @read) (if_statement (identifier) @read)]
"""
_COLLECTIONS = """List IList IReadOnlyList IEnumerable IAsyncEnumerable ICollection IReadOnlyCollection IQueryable
    HashSet ISet Queue Stack Dictionary IDictionary IReadOnlyDictionary ConcurrentDictionary ImmutableArray Span"""
_GLOBAL_USINGS = "<global usings>"
_NAMESPACES = ("namespace_declaration", "file_scoped_namespace_declaration")


def _plain(name: Node | None) -> str:
    """Without its type arguments."""
    return text(name).partition("<")[0]


def _steps(name: Node | None) -> list[str]:
    return _plain(name).removeprefix("global::").split(".")


def _member(owner: str) -> Rule:
    return lambda extractor, node: [facts.MEMBER, extractor.expr(part(node, owner)), _plain(part(node, "name"))]


def _conditional_member(extractor: Extractor, node: Node) -> Expr:
    """The `.b` of `a?.b`."""
    for above in ancestors(node):
        owner = part(above, "condition") if above.type == "conditional_access_expression" else None
        if owner is not None and owner.end_byte <= node.start_byte:
            return [facts.MEMBER, extractor.expr(owner), _plain(part(node, "name"))]
    return facts.UNKNOWN


def _invocation(extractor: Extractor, node: Node) -> Expr:
    callee = extractor.expr(part(node, "function"))
    if callee[0] == facts.MEMBER and callee[2] == "ConfigureAwait":
        return [facts.EITHER, callee[1]]
    return [facts.RESULT, as_declared(callee) if callee[0] == facts.NAME else callee]


def _implicit_creation(extractor: Extractor, node: Node) -> Expr:
    """`new()` makes what the declaration around it names."""
    holder = node.parent.parent if node.parent and node.parent.type == "variable_declarator" else node.parent
    made = extractor.type(part(holder, "type")) if holder and holder.type.endswith("_declaration") else facts.UNKNOWN
    return [facts.NEW, made[1]] if made[0] == facts.INSTANCE else made


def _other_constructor(extractor: Extractor, node: Node) -> None:
    given = child_of_type(node, "argument_list")
    called = extractor.first_base() if child_of_type(node, "base") else facts.OWN_TYPE
    extractor.refer(Use.CALL, called, node, given.named_child_count if given else -1)


def _property(extractor: Extractor, node: Node) -> None:
    if not extractor.definition_of(node):  # it has no code, so it is as good as a field
        extractor.assign(part(node, "name"), extractor.type(part(node, "type")))


def _parameter(extractor: Extractor, node: Node) -> None:
    declared = part(node, "type")
    if declared is not None:
        value = extractor.type(declared)
    else:
        call = next((above for above in ancestors(node) if above.type == "invocation_expression"), None)
        value = g.callback_argument(extractor.expr(part(call, "function") if call else None))
    extractor.assign(part(node, "name") or node, value)
    if text(child_of_type(node, "modifier")) == "this":
        extractor.facts[key(extractor.scope.key, facts.EXTENDS)].append(value)
        arity = extractor.facts[key(extractor.scope.key, facts.ARITY)]
        arity[:] = [count - 1 for count in arity]


def _variable(extractor: Extractor, node: Node) -> None:
    given = part(node, -1) if node.named_child_count > 1 else None
    declared = extractor.type(part(node.parent, "type") if node.parent else None)
    is_local = extractor.scope.kind in ("function", "method", "block", "file")
    extractor.assign(part(node, "name"), [facts.FIRST, declared, extractor.expr(given)], node if is_local else None)


def _file(extractor: Extractor, _node: Node) -> None:
    packages.open_up(extractor, [facts.MODULE, _GLOBAL_USINGS])


def _namespace(extractor: Extractor, node: Node) -> None:
    nested = [node, *(above for above in ancestors(node) if above.type in _NAMESPACES)]
    steps = [step for one in reversed(nested) for step in _steps(part(one, "name"))]
    packages.declare(extractor, steps, part(node, "name"))
    for count in range(1, len(steps)):
        packages.open_up(extractor, packages.package(steps[:count]))


def _using(extractor: Extractor, node: Node) -> None:
    used, alias = part(node, -1), text(part(node, "name"))
    *outer, last = _steps(used)
    is_type = bool(alias or child_of_type(node, "static"))
    value = [facts.MEMBER, packages.package(outer), last] if is_type else packages.package([*outer, last])
    extractor.note(used, value if is_type else facts.LABEL)
    if alias:
        extractor.bind(alias, value)
    else:
        packages.open_up(extractor, value)


def _locate(written: str, importer: str, layout: Layout) -> str | None:
    if written != _GLOBAL_USINGS:
        return packages.locate(written, importer, layout)
    places = ("GlobalUsings.cs", "Usings.cs", "Properties/GlobalUsings.cs")
    found = next(filter(layout.has, (folder + name for folder in g.folders_above(importer) for name in places)), None)
    return found if found != importer else None


def _flags(node: Node, _decorators: Sequence[str]) -> list[str]:
    if node.type == "property_declaration":
        return [facts.PROPERTY]
    return [facts.PARTIAL] if any(c.type == "modifier" and c.text == b"partial" for c in node.children) else []


CSHARP = g.Grammar(
    tree_sitter_c_sharp.language,
    _QUERY,
    expressions={
        **g.all_as(g.name, "identifier implicit_parameter"),
        "this": g.always(facts.SELF),
        "base": g.always(facts.SUPER),
        "member_access_expression": _member("expression"),
        "qualified_name": _member("qualifier"),
        "member_binding_expression": _conditional_member,
        "invocation_expression": _invocation,
        "object_creation_expression": lambda extractor, node: [
            facts.NEW,
            as_declared(extractor.expr(part(node, "type"))),
        ],
        "implicit_object_creation_expression": _implicit_creation,
        "cast_expression": g.inner_type("type"),
        "as_expression": g.inner_type("right"),
        "element_access_expression": g.wrapped(facts.ELEMENT, "expression"),
        "conditional_expression": g.either("consequence", "alternative"),
        "conditional_access_expression": g.inner(-1),
        **g.all_as(g.inner(), "generic_name parenthesized_expression await_expression postfix_unary_expression"),
        "null_literal": g.always(facts.NOTHING),
        **g.all_as(
            g.always(facts.FOREIGN), "string_literal interpolated_string_expression integer_literal predefined_type"
        ),
    },
    types={
        "generic_name": g.generic(0, 1, boxes="Task ValueTask Nullable", collections=_COLLECTIONS),
        "array_type": g.many_of_type("type"),
        **g.all_as(g.inner_type("type"), "nullable_type ref_type"),
        "implicit_type": g.always(facts.UNKNOWN),
        "predefined_type": g.always(facts.FOREIGN),
    },
    hooks={
        "property": _property,
        "parameter": _parameter,
        "variable": _variable,
        "file": _file,
        "namespace": _namespace,
        "using": _using,
        "other_constructor": _other_constructor,
    },
    locate=_locate,
    shares="package",
    implicit_self=True,
    overloads=True,
    imports_by_use=True,
    constructor="",
    flags=_flags,
)
