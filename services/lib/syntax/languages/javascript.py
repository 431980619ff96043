"""JavaScript, with both ES modules and CommonJS. TypeScript builds on it."""

from collections.abc import Sequence

import tree_sitter_javascript
from tree_sitter import Node

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax import grammar as g
from hearth.services.lib.syntax.extractor import Extractor
from hearth.services.lib.syntax.facts import Expr, Use, key
from hearth.services.lib.syntax.languages.javascript_imports import locate
from hearth.services.lib.syntax.nodes import part, text

FUNCTION = (
    "[(arrow_function body: (_) @body) (function_expression body: (_) @body) (generator_function body: (_) @body)]"
)
SHARED_QUERY = f"""
(class_declaration name: (_) @name) @def.class
(class name: (_) @name) @def.class
(variable_declarator name: (identifier) @name value: (class !name body: (_) @body)) @def.class
(variable_declarator name: (identifier) @name value: {FUNCTION}) @def.function
(pair key: (property_identifier) @name @unbound value: {FUNCTION}) @def.method
(assignment_expression
  left: (member_expression
    object: (member_expression object: (identifier) @owner property: (_) @_p (#eq? @_p "prototype"))
    property: (_) @name)
  right: {FUNCTION}) @def.function
(assignment_expression
  left: (member_expression object: [(identifier) (member_expression)] property: (_) @name @unbound)
  right: {FUNCTION}) @def.function
[(arrow_function) (function_expression !name)] @scope
(arrow_function parameter: (_) @hook.callback)
(binary_expression operator: "instanceof") @hook.instanceof
(arrow_function body: (expression) @return)
(for_in_statement left: (_) @target right: (_) @each)
(catch_clause parameter: (_) @target)
(variable_declarator) @hook.variable
(assignment_expression) @hook.assignment
(import_statement) @hook.import
(export_statement) @hook.export
(call_expression function: [(identifier) (import)] @_f (#match? @_f "^(require|import)$")) @hook.require
[(call_expression) (new_expression)] @call
(arguments (identifier) @read)
(return_statement (_) @return)
(decorator (identifier) @hook.called)
"""
JSX_QUERY = """
(jsx_opening_element name: (_) @hook.element)
(jsx_self_closing_element name: (_) @hook.element)
(jsx_expression (identifier) @read)
"""
_QUERY = f"""
(function_declaration name: (_) @name) @def.function
(generator_function_declaration name: (_) @name) @def.function
(function_expression name: (_) @name) @def.function
(class_body (method_definition name: (_) @name) @def.function)
(object (method_definition name: (_) @name @unbound) @def.method)
(field_definition property: (_) @name value: {FUNCTION}) @def.function
(field_definition property: (_) @target value: [(new_expression) (call_expression) (identifier)] @value)
(class_heritage (_) @base)
(formal_parameters (_) @target)
"""


def _module(source: Node | None) -> Expr:
    return [facts.MODULE, text(source)[1:-1]]


def _call(extractor: Extractor, node: Node) -> Expr:
    function, given = part(node, "function"), part(node, "arguments")
    if text(function) in ("require", "import") and given is not None:
        return _module(part(given, 0))
    callee = extractor.expr(function)
    return [facts.RESULT, [facts.MEMBER, callee, "constructor"] if callee == facts.SUPER else callee]


def _member(extractor: Extractor, node: Node) -> Expr:
    owner, name = extractor.expr(part(node, "object")), text(part(node, "property"))
    return owner if name == "prototype" else [facts.MEMBER, owner, name]


def _object(extractor: Extractor, node: Node) -> Expr:
    scope = extractor.new_scope("object", extractor.scope)
    made = [facts.OBJECT, scope.key]
    for child in node.named_children:
        if child.type == "shorthand_property_identifier":
            extractor.bind(text(child), [facts.NAME, text(child)], scope=scope)
            extractor.note(child, [facts.MEMBER, made, text(child)])
        elif child.type in ("pair", "method_definition"):
            named, defined = part(child, "key") or part(child, "name"), extractor.definition_of(child)
            name = text(named).strip("'\"")
            extractor.bind(name, defined or extractor.expr(part(child, "value")), scope=scope)
            if defined is None:
                extractor.note(named, [facts.MEMBER, made, name])
            elif (function := part(child, "value")) is None or function.type != "arrow_function":
                extractor.facts.setdefault(key(defined[1], facts.OWNER), [made])
        elif child.type == "spread_element":
            extractor.facts[key(scope.key, facts.SPREAD)].append(extractor.expr(part(child, 0)))
    return made


def _variable(extractor: Extractor, node: Node) -> None:
    target, given, annotation = part(node, "name"), part(node, "value"), part(node, "type")
    if target is None or extractor.definition_of(node):
        return
    value = extractor.expr(given) if given is not None else facts.NOTHING
    if annotation is not None:
        declared = extractor.type(annotation)
        if value[0] == facts.OBJECT and declared[0] == facts.INSTANCE:  # its methods implement the type's
            extractor.facts[key(value[1], facts.BASES)].append([facts.WITHIN, extractor.scope.key, declared[1]])
        value = [facts.FIRST, value, declared]
    take_apart(extractor, target, value, node)


def take_apart(extractor: Extractor, target: Node | None, value: Expr, statement: Node | None = None) -> None:
    """Binds a name, or each name of a pattern such as `{ a, b: c }`."""
    if target is None or target.type != "object_pattern":
        extractor.assign(target, value, statement)
        return
    for child in target.named_children:
        name = part(child, "key") or part(child, "left") or child
        member = [facts.MEMBER, value, text(name)]
        extractor.assign(part(child, "value") or name, member, statement)
        extractor.note(name, member)


def _export_as(extractor: Extractor, name: str, value: Expr) -> None:
    extractor.facts[key(facts.EXPORTS, name)].append([facts.WITHIN, extractor.scope.key, value])


def _assignment(extractor: Extractor, node: Node) -> None:
    left, defined = part(node, "left"), extractor.definition_of(node)
    if defined:
        extractor.scope = extractor.scope.parent or extractor.top
    value, written = defined or extractor.expr(part(node, "right")), text(left)
    if written == "module.exports":
        _export_as(extractor, "default", value)
    elif written.startswith(("exports.", "module.exports.")):
        name = written.rpartition(".")[2]
        _export_as(extractor, name, value)
        if left is not None and not defined:
            extractor.note(part(left, "property"), [facts.MEMBER, [facts.MODULE, ""], name])
    elif left is not None and left.type == "identifier":
        # It may well belong to an outer scope, where this value is one of several.
        scope = extractor.scope
        while scope.parent and key(scope.key, written) not in extractor.facts:
            scope = scope.parent
        extractor.bind(written, value, node, scope)
    elif left is not None and left.type == "member_expression" and text(part(left, "object")).isidentifier():
        owner, name = written.split(".", 1) if "." in written else (written, "")
        if owner == "this":
            extractor.assign(left, value)
        else:  # a function or class is given a member
            extractor.facts[key(owner, name)].append([facts.WITHIN, extractor.scope.key, value])


def _import(extractor: Extractor, node: Node) -> None:
    source = part(node, "source")
    if source is None:
        return
    module = _module(source)
    extractor.refer(Use.IMPORT, module, node)
    for clause in (child for child in node.named_children if child.type == "import_clause"):
        for child in clause.named_children:
            if child.type == "identifier":
                extractor.bind(text(child), [facts.FIRST, [facts.MEMBER, module, "default"], module])
            elif child.type == "namespace_import":
                extractor.bind(text(part(child, 0)), module)
            for one in child.named_children if child.type == "named_imports" else ():
                name = text(part(one, "name"))
                extractor.bind(text(part(one, "alias")) or name, [facts.MEMBER, module, name])
                extractor.note(part(one, "name"), [facts.MEMBER, module, name])


def _export(extractor: Extractor, node: Node) -> None:
    source, exported = part(node, "source"), part(node, "declaration") or part(node, "value")
    module = _module(source) if source is not None else None
    if exported is not None and any(child.type == "default" for child in node.children):
        _export_as(extractor, "default", extractor.expr(exported))
    lists = [child for child in node.named_children if child.type in ("export_clause", "namespace_export")]
    for one in (one for found in lists for one in found.named_children):
        name = text(part(one, "name"))
        value = ([facts.MEMBER, module, name] if name else module) if module else [facts.NAME, name]
        _export_as(extractor, text(part(one, "alias")) or name or text(one), value)
        extractor.note(part(one, "alias"), value)
        if module:
            extractor.note(part(one, "name"), value)
    if module:
        extractor.refer(Use.IMPORT, module, node)
        if not lists:
            extractor.facts[key(facts.EXPORTS, facts.EVERYTHING_FROM)].append(module)


def _instanceof(extractor: Extractor, node: Node) -> None:
    """The type holds in the rest of an `&&`, and in the branch that the test leads to."""
    whole = node
    while (outer := whole.parent) and (
        outer.type == "parenthesized_expression" or text(part(outer, "operator")) == "&&"
    ):
        whole = outer
    branch = part(outer, "consequence") if outer and part(outer, "condition") == whole else None
    value = [facts.INSTANCE, extractor.expr(part(node, "right"))]
    extractor.narrowed[text(part(node, "left"))].append((node.end_byte, (branch or whole).end_byte, value))


def passed_to(extractor: Extractor, function: Node | None) -> Expr:
    """What a function's first parameter is, where the function is written as an argument."""
    given = function.parent if function is not None else None
    call = given.parent if given is not None and given.type == "arguments" else None
    if call is None or not extractor.scope.parent:
        return facts.UNKNOWN
    inner, extractor.scope = extractor.scope, extractor.scope.parent
    value = [facts.WITHIN, extractor.scope.key, g.callback_argument(extractor.expr(part(call, "function")))]
    extractor.scope = inner
    return facts.UNKNOWN if value[2] == facts.UNKNOWN else value


def _callback(extractor: Extractor, node: Node) -> None:
    extractor.assign(node, passed_to(extractor, node.parent))


def _new(extractor: Extractor, node: Node) -> Expr:
    made = extractor.expr(part(node, "constructor"))
    return [facts.NEW, facts.OWN_TYPE if made == facts.SELF else made]


def _element(extractor: Extractor, node: Node) -> None:
    if not text(node).islower():  # <div> is no component
        extractor.refer(Use.CALL, extractor.expr(node), node)


def _flags(node: Node, _decorators: Sequence[str]) -> list[str]:
    return [facts.PROPERTY] if any(child.type == "get" for child in node.children[:3]) else []


JAVASCRIPT = g.Grammar(
    tree_sitter_javascript.language,
    _QUERY + SHARED_QUERY + JSX_QUERY,
    expressions={
        **g.all_as(g.narrowed(g.name), "identifier shorthand_property_identifier_pattern"),
        "this": g.always(facts.SELF),
        "super": g.always(facts.SUPER),
        "member_expression": g.narrowed(_member),
        "call_expression": _call,
        "new_expression": _new,
        "subscript_expression": g.wrapped(facts.ELEMENT, "object"),
        "ternary_expression": g.either("consequence", "alternative"),
        "binary_expression": g.either("left", "right"),
        "assignment_expression": lambda extractor, node: (
            extractor.definition_of(node) or extractor.expr(part(node, "right"))
        ),
        "object": _object,
        "array": g.collection,
        **g.all_as(g.inner(), "parenthesized_expression await_expression"),
        **g.all_as(g.always(facts.NOTHING), "null undefined"),
        **g.all_as(g.always(facts.FOREIGN), "string template_string number regex true false"),
    },
    hooks={
        "variable": _variable,
        "assignment": _assignment,
        "import": _import,
        "export": _export,
        "require": lambda extractor, node: extractor.refer(Use.IMPORT, extractor.expr(node), node),
        "called": g.called,
        "instanceof": _instanceof,
        "callback": _callback,
        "element": _element,
    },
    locate=locate,
    wrappers=frozenset({"export_statement", "lexical_declaration", "variable_declaration", "expression_statement"}),
    constructor="constructor",
    flags=_flags,
)
