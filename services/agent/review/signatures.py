"""Whether a call fits a function's parameters, read from the syntax tree of any language."""

from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from hearth.services.agent.safety.permissions.shell_words import descendants
from hearth.services.agent.tools import syntax
from hearth.services.lib.syntax.grammar import text as text_of
from hearth.services.lib.syntax.languages import language_of
from hearth.services.lib.syntax.outline import Symbol

_CALLS = ("call", "call_expression", "new_expression", "method_invocation", "object_creation_expression")
_CALLEES = ("function", "constructor", "method", "name", "type")  # the fields of a call that may hold what it calls
_NOT_PASSED = ("comment", "line_comment", "block_comment", "self_parameter", "block_parameter", "block_argument")
_OPTIONAL = ("default_parameter", "assignment_pattern", "optional_parameter", "optional_parameter_declaration")
_HARMLESS_DECORATORS = ("staticmethod", "classmethod", "cache", "abstractmethod", "override", "Override", "inline")


class Parameters(NamedTuple):
    positional: list[str]
    keywords: list[str]  # those that may be given by name
    required: list[str]
    takes_more: bool = False
    takes_any_keyword: bool = False


class Arguments(NamedTuple):
    line: int
    positional: int
    keywords: list[str]


def parameters_of(path: str, text: str, symbol: Symbol) -> Parameters | None:
    """As a caller sees them. None where a decorator may have changed them."""
    if any(not one.partition("(")[0].endswith(_HARMLESS_DECORATORS) for one in symbol.decorators):
        return None
    root = syntax.parse(path, text)
    lists = (node.child_by_field_name("parameters") for node in (descendants(root) if root else ()))
    listed = next((one for one in lists if one and symbol.start <= one.start_point.row + 1 <= symbol.end), None)
    if listed is None:
        return None
    nodes = [node for node in listed.named_children if node.type not in _NOT_PASSED and text_of(node) != "void"]
    is_python = language_of(path, text).name == "python"
    if is_python and symbol.kind == "method" and "staticmethod" not in symbol.decorators:
        del nodes[:1]
    found, by_name_only = Parameters([], [], []), False
    for node in nodes:
        written = text_of(node)
        if written == "/":
            found.keywords.clear()
        elif written.startswith("**"):
            found = found._replace(takes_any_keyword=True)
        elif written.startswith(("*", "...")) or node.type.startswith(("variadic", "spread")):
            found, by_name_only = found._replace(takes_more=written != "*"), True
        else:
            names, is_keyword = _names_of(node), by_name_only or node.type == "keyword_parameter"
            found.positional.extend([] if is_keyword else names)
            found.keywords.extend(names if is_python or is_keyword else [])
            is_optional = node.type in _OPTIONAL or node.child_by_field_name("value")
            found.required.extend([] if is_optional else names)
    return found


def _names_of(parameter: Node) -> list[str]:
    """Go declares several in one."""
    if named := parameter.children_by_field_name("name"):
        return list(map(text_of, named))
    return [next((text_of(node) for node in descendants(parameter) if node.type == "identifier"), text_of(parameter))]


def calls_of(path: str, text: str, name: str, lines: range) -> Iterator[Arguments]:
    """Those on these lines whose arguments can be counted."""
    root = syntax.parse(path, text)
    for node in descendants(root) if root else ():
        if node.type not in _CALLS or node.start_point.row + 1 not in lines:
            continue
        callee = next(filter(None, map(node.child_by_field_name, _CALLEES)), None)
        listed = node.child_by_field_name("arguments")
        if not callee or not listed or text_of(callee).replace("::", ".").replace("->", ".").split(".")[-1] != name:
            continue
        given = [one for one in listed.named_children if one.type not in _NOT_PASSED]
        if listed.type == "generator_expression":
            given = [listed]
        if not any("splat" in one.type or one.type.startswith(("spread", "variadic")) for one in given):
            keywords = [text_of(one.children[0]) for one in given if one.type in ("keyword_argument", "pair")]
            yield Arguments(node.start_point.row + 1, len(given) - len(keywords), keywords)


def misfit(call: Arguments, parameters: Parameters) -> str:
    """What is wrong with the call, if anything."""
    if call.positional > len(parameters.positional) and not parameters.takes_more:
        return f"it passes {call.positional} by position, and there is room for {len(parameters.positional)}"
    by_position = parameters.positional[: call.positional]
    for keyword in call.keywords:
        if keyword not in parameters.keywords and not parameters.takes_any_keyword:
            return f"there is no parameter `{keyword}`"
        if keyword in by_position and keyword in parameters.keywords:
            return f"it passes `{keyword}` twice"
    missing = [name for name in parameters.required if name not in (*by_position, *call.keywords)]
    return f"it does not pass `{missing[0]}`" if missing else ""


def shifted(call: Arguments, old: Parameters, new: Parameters) -> str:
    """A call that still fits, and now gives a value to another parameter than it did."""
    for was, now in zip(old.positional[: call.positional], new.positional, strict=False):
        if was != now and was in (*new.positional, *new.keywords):
            return f"what it passed as `{was}` now goes to `{now}`"
    return ""
