"""Python."""

import dataclasses
import inspect
import re
from collections.abc import Sequence

import tree_sitter_python
from tree_sitter import Node

from hearth.services.lib.syntax import facts, notebook
from hearth.services.lib.syntax import grammar as g
from hearth.services.lib.syntax.definitions import LONGEST_DOC
from hearth.services.lib.syntax.extractor import Extractor
from hearth.services.lib.syntax.facts import Expr, Use, key
from hearth.services.lib.syntax.languages.python_imports import CONFTEST, locate, submodule
from hearth.services.lib.syntax.nodes import part, text

_QUERY = """
(class_definition name: (_) @name) @def.class
(function_definition name: (_) @name return_type: (_)? @returns) @def.function
[(lambda) (list_comprehension) (set_comprehension) (dictionary_comprehension) (generator_expression)] @scope
(class_definition superclasses: (argument_list [(identifier) (attribute) (subscript)] @base))
[(parameters) (lambda_parameters)] @hook.parameters
[(import_statement) (import_from_statement)] @hook.import
[(global_statement) (nonlocal_statement)] @hook.outer
(assignment) @hook.assignment
(named_expression name: (_) @target value: (_) @value)
(for_statement left: (_) @target right: (_) @each)
(for_in_clause left: (_) @target right: (_) @each)
(with_item) @hook.with
(except_clause (as_pattern (_) @type alias: (as_pattern_target (_) @target)))
(decorator) @hook.decorator
(call) @call
(attribute) @read
(argument_list (identifier) @read)
(keyword_argument value: (identifier) @read)
(return_statement (_) @return)
(yield) @hook.yield
"""
_COLLECTIONS = """list List set Set frozenset Sequence MutableSequence Iterable Iterator Collection deque dict Dict
    Mapping MutableMapping defaultdict OrderedDict AsyncIterator AsyncIterable"""
_LEADING = frozenset({"tuple", "Tuple", "Generator", "AsyncGenerator"})  # their first argument is the element
_BOXES = frozenset({"Optional", "Union", "Final", "ClassVar", "Annotated", "Awaitable"})
_PLAIN_TYPE = re.compile(r"[A-Za-z_][\w.]*")
_NO_CLUE = frozenset({"Any", "object", "Callable"})


def _docstring(body: Node) -> str:
    first = part(body, 0)
    while first is not None and first.type == "comment":
        first = first.next_named_sibling
    string = part(first, 0) if first is not None and first.type == "expression_statement" else None
    if string is None or string.type != "string":
        return ""
    return inspect.cleandoc(text(part(string, 1))[: 2 * LONGEST_DOC] if string.named_child_count > 2 else "")[
        :LONGEST_DOC
    ]


def _flags(_node: Node, decorators: Sequence[str]) -> list[str]:
    return [facts.PROPERTY] if any(name.endswith(("property", ".setter", ".deleter")) for name in decorators) else []


def _call(extractor: Extractor, node: Node) -> Expr:
    function, given = part(node, "function"), part(node, "arguments")
    callee = extractor.expr(function)
    called = callee[2] if callee[0] == facts.MEMBER else callee[1] if callee[0] == facts.NAME else ""
    if called == "super":
        return facts.SUPER
    if called == "cast" and given is not None and given.named_child_count == 2:
        return extractor.type(part(given, 0))
    if (
        called in ("list", "sorted", "reversed", "tuple", "set", "iter")
        and callee[0] == facts.NAME
        and given is not None
    ):
        return [facts.MANY, [facts.ELEMENT, extractor.expr(part(given, 0))]]
    if called == "type" and text(given) == "(self)":
        return facts.OWN_TYPE
    return [facts.RESULT, callee]


def _attribute(extractor: Extractor, node: Node) -> Expr:
    owner, name = extractor.expr(part(node, "object")), text(part(node, "attribute"))
    return facts.OWN_TYPE if name == "__class__" and owner[:2] == [facts.NAME, "self"] else [facts.MEMBER, owner, name]


def _dictionary(extractor: Extractor, node: Node) -> Expr:
    values = [extractor.expr(part(pair, "value")) for pair in node.named_children[:16] if pair.type == "pair"]
    return [facts.MANY, [facts.EITHER, *values] if values else facts.UNKNOWN]


def _named_type(written: str) -> Expr:
    last = written.rpartition(".")[2]
    if last == "Self":
        return facts.SELF
    return (
        facts.UNKNOWN
        if last in _NO_CLUE
        else facts.NOTHING
        if last == "None"
        else [facts.INSTANCE, facts.dotted(written.split("."))]
    )


def _quoted_type(_extractor: Extractor, node: Node) -> Expr:
    head, bracket, rest = text(node).strip("'\"").partition("[")
    inside = [_named_type(name) for name in _PLAIN_TYPE.findall(rest)]
    plain = head.rpartition(".")[2]
    if bracket and inside and plain in _COLLECTIONS.split():
        return [facts.MANY, inside[-1]]
    return [facts.EITHER, *(inside if plain in _BOXES else map(_named_type, _PLAIN_TYPE.findall(head)))]


def _generic_type(extractor: Extractor, node: Node) -> Expr:
    head, *given = node.named_children
    if given and given[0].type == "type_parameter":
        given = given[0].named_children
    plain = text(head).rpartition(".")[2]
    if given and plain in ("type", "Type"):
        instance = extractor.type(given[0])
        return list(instance[1]) if instance[0] == facts.INSTANCE else facts.UNKNOWN
    if plain in _BOXES:
        return [facts.EITHER, *map(extractor.type, given[: 1 if plain == "Annotated" else None])]
    if given and (plain in _LEADING or plain in _COLLECTIONS.split()):
        return [facts.MANY, extractor.type(given[0 if plain in _LEADING else -1])]
    return extractor.type(head)


def _parameters(extractor: Extractor, node: Node) -> None:
    scope = extractor.scope
    symbol = extractor.symbols[scope.symbol] if scope.kind in ("function", "method") else None
    decorators = symbol.decorators if symbol else ()
    takes_fixtures = symbol is not None and (symbol.name.startswith("test") or any("fixture" in d for d in decorators))
    for number, parameter in enumerate(child for child in node.named_children if child.type != "comment"):
        target = parameter if parameter.type == "identifier" else part(parameter, 0)
        annotation, default = part(parameter, "type"), part(parameter, "value")
        if target is None:
            continue
        if number == 0 and symbol and scope.kind == "method" and "staticmethod" not in decorators:
            of_class = "classmethod" in decorators or symbol.name in ("__new__", "__init_subclass__")
            value = facts.OWN_TYPE if of_class else facts.SELF
        elif "splat" in parameter.type or "splat" in target.type:
            value = [facts.MANY, facts.UNKNOWN]
        elif annotation is not None:
            value = extractor.type(annotation)
        elif takes_fixtures and default is None and symbol and text(target) != symbol.name:
            sources = [[facts.DECLARED, text(target)], [facts.MEMBER, [facts.MODULE, CONFTEST], text(target)]]
            value = [facts.FIRST, *([facts.RESULT, source] for source in sources), facts.UNKNOWN]
        else:
            value = facts.UNKNOWN
        if default is not None and default.type in ("identifier", "attribute", "call") and scope.parent:
            value = [facts.EITHER, value, [facts.WITHIN, scope.parent.key, extractor.expr(default)]]
        extractor.assign(target, value)


def _import(extractor: Extractor, node: Node) -> None:
    origin = "".join(text(part(node, "module_name")).split())
    extractor.note(part(node, "module_name"), facts.LABEL)
    for child in node.children_by_field_name("name"):
        alias = text(part(child, "alias"))
        written = text(part(child, "name") if alias else child)
        if origin:
            imported = [facts.MEMBER, [facts.MODULE, origin], written]
            extractor.bind(alias or written, imported, node)
            extractor.note(part(child, "name") or child, imported)
            # What is imported is a module itself, or else a name in the module.
            inner = origin + written if origin.endswith(".") else f"{origin}.{written}"
            extractor.refer(Use.IMPORT, [facts.FIRST, [facts.MODULE, inner], [facts.MODULE, origin]], child)
        else:
            top = written.partition(".")[0]
            extractor.bind(alias or top, [facts.MODULE, written if alias else top], node)
            extractor.note(part(child, "name") or child, facts.LABEL)
            extractor.refer(Use.IMPORT, [facts.MODULE, written], child)
    if any(child.type == "wildcard_import" for child in node.named_children):
        extractor.facts[key("", facts.EVERYTHING_FROM)].append([facts.MODULE, origin])
        extractor.refer(Use.IMPORT, [facts.MODULE, origin], node)


def _outer(extractor: Extractor, node: Node) -> None:
    outer = extractor.top if node.type == "global_statement" else extractor.scope.parent or extractor.top
    for child in node.named_children:
        extractor.outer_names[extractor.scope.key, text(child)] = outer


def _assignment(extractor: Extractor, node: Node) -> None:
    left, right, annotation = part(node, "left"), part(node, "right"), part(node, "type")
    while right is not None and right.type == "assignment":  # a = b = value
        right = part(right, "right")
    if left is None:
        return
    if right is not None and left.type == "pattern_list" and right.type == "expression_list":
        for target, given in zip(left.named_children, right.named_children, strict=False):
            extractor.assign(target, extractor.expr(given), node)
        return
    if right is not None and extractor.scope is extractor.top and text(left) == "__all__":
        extractor.facts[key("", facts.PUBLIC)] += re.findall(r"[\"'](\w+)[\"']", text(right))
    value = extractor.expr(right) if right is not None else facts.NOTHING
    extractor.assign(left, value if annotation is None else [facts.FIRST, value, extractor.type(annotation)], node)


def _with(extractor: Extractor, node: Node) -> None:
    item = part(node, "value")
    alias = part(item, "alias") if item is not None and item.type == "as_pattern" else None
    manager = extractor.expr(part(item, 0) if item is not None and alias is not None else item)
    statement = node.parent.parent if node.parent else None
    prefix = "__a" if statement is not None and statement.children[0].type == "async" else "__"
    for step in ("enter__", "exit__"):
        extractor.refer(Use.IMPLICIT_CALL, [facts.MEMBER, manager, prefix + step], node)
    if alias is not None:
        entered = [facts.RESULT, [facts.MEMBER, manager, prefix + "enter__"]]
        extractor.assign(part(alias, 0), [facts.FIRST, entered, [facts.ELEMENT, manager], facts.UNKNOWN], node)


def _decorator(extractor: Extractor, node: Node) -> None:
    extractor.refer(Use.CALL, extractor.expr(part(node, 0)), node)


def _yield(extractor: Extractor, node: Node) -> None:
    value, scope = extractor.expr(part(node, 0)), extractor.scope
    is_fixture = scope.symbol >= 0 and any("fixture" in name for name in extractor.symbols[scope.symbol].decorators)
    extractor.returns(value if is_fixture or text(node).startswith("yield from") else [facts.MANY, value])


PYTHON = g.Grammar(
    tree_sitter_python.language,
    _QUERY,
    expressions={
        "identifier": g.name,
        "attribute": _attribute,
        "call": _call,
        "subscript": g.wrapped(facts.ELEMENT, "value"),
        "conditional_expression": g.either(0, 2),
        "boolean_operator": g.either("left", "right"),
        "named_expression": g.inner("value"),
        "dictionary": _dictionary,
        "none": g.always(facts.NOTHING),
        **g.all_as(g.inner(), "parenthesized_expression await"),
        **g.all_as(g.collection, "list tuple set"),
        **g.all_as(
            g.always([facts.MANY, facts.UNKNOWN]), "list_comprehension set_comprehension dictionary_comprehension"
        ),
        **g.all_as(g.always(facts.FOREIGN), "string concatenated_string integer float true false comparison_operator"),
    },
    types={
        "type": g.inner_type(),
        "string": _quoted_type,
        "none": g.always(facts.NOTHING),
        **g.all_as(lambda _extractor, node: _named_type(text(node)), "identifier attribute"),
        **g.all_as(_generic_type, "generic_type subscript"),
        **g.all_as(g.either_type, "binary_operator union_type tuple"),
    },
    hooks={
        "parameters": _parameters,
        "import": _import,
        "outer": _outer,
        "assignment": _assignment,
        "with": _with,
        "decorator": _decorator,
        "yield": _yield,
    },
    locate=locate,
    submodule=submodule,
    wrappers=frozenset({"decorated_definition"}),
    constructor="__init__",
    docstring=_docstring,
    flags=_flags,
)
NOTEBOOK = dataclasses.replace(PYTHON, prepare=lambda source: notebook.without_magics(notebook.as_script(source)))
