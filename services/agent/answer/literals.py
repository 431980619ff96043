"""The values that code and settings give to names, in any language that writes `name = value` or `name: value`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hearth.services.agent.answer.passages import Passage

STRING = re.compile(r""""(?:\\.|[^"\\\n])*"|(?<!\w\w)'(?:\\.|[^'\\\n])*'""")
NUMBER = re.compile(r"(?<![\w.\[%$#-])-?(?:0[xob][\da-fA-F_]+|\d[\d_]*(?:\.\d+)*)(?![\w\]]|\.\w)")
IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]*")
_BINDING = re.compile(
    r"""(?<![\w$-])(?:(?P<quote>["'])(?P<key>[\w./-]{1,80})(?P=quote)\]?|(?P<name>[A-Za-z_$][\w$-]{0,80}))
        [ \t]*(?: (?::[ \t]*[&'\w][^=(){}:"\n,]{0,60}(?:,[^=(){}:"\n]{0,60}\][^=,]{0,20})?)?  # a type
                  =(?![=>~]) | := | => | :(?![:/]) )[ \t]*
      | \#define[ \t]+(?P<macro>\w+)[ \t]+""",
    re.VERBOSE,
)
_TOKEN = re.compile(rf"{STRING.pattern}|(?:(?<=\s)|^)(?:#|//).*|.", re.MULTILINE)
_CONSTANTS = frozenset({"True", "False", "None", "true", "false", "null", "nil"})
_VARIABLE = re.compile(r"(?<![\w.])[a-z_]\w*(?![\w.(\[{]| ?=)|(?<![\w.])(?:self|this)\b")
_OPENS_A_COLLECTION = re.compile(r"(?:(?:new )?[\w.]+\( *)?[\[{]|\(|[\w.]+\( *\(|map\[|vec!\[")
_LONGEST_LINE = 400
_MOST_LINES = 400


class Binding(NamedTuple):
    name: str
    value: str  # as it is written, without comments
    first: int  # lines
    last: int
    items: list[str]  # of its first pair of brackets


def bindings_at(lines: Sequence[str], number: int) -> Iterator[Binding]:
    """Those that start on this line."""
    line = lines[number - 1]
    strings = [found.span() for found in STRING.finditer(line[:_LONGEST_LINE])]
    for found in _BINDING.finditer(line[:_LONGEST_LINE]):
        if not any(start < found.start() < end for start, end in strings):
            value, length, items = _expression([line[found.end() :], *lines[number : number + _MOST_LINES]])
            if value:
                yield Binding(found["key"] or found["name"] or found["macro"], value, number, number + length, items)


def _expression(lines: Sequence[str], *, brackets_only: bool = False) -> tuple[str, int, list[str]]:
    """The one that these lines start with, how many more lines it takes, and its items. Empty if it never ends."""
    line_may_follow = len(lines) > 1 and lines[1].lstrip()[:1] in tuple("\"'/0123456789")  # a value on its own line
    depth, tokens = 0, list[tuple[int, str]]()
    for length, line in enumerate(lines):
        for token in _TOKEN.findall(line[: 10 * _LONGEST_LINE]):
            if not depth and (token in ",;)]}" or (brackets_only and tokens)):
                break
            if not token.startswith(("#", "//")):
                depth -= token in ")]}"
                tokens.append((depth, token))
                depth += token in "([{"
        if not depth and (tokens or length or not line_may_follow):
            return "".join(token for _, token in tokens).strip(), length, _items(tokens)
        tokens.append((depth, " "))
    return "", 0, []


def _items(tokens: Sequence[tuple[int, str]]) -> list[str]:
    """Split at the outermost commas, so that `set([a, b])` has two."""
    level = min((depth for depth, token in tokens if token == ","), default=1)
    items = [""]
    for depth, token in tokens:
        if depth == level and token == ",":
            items.append("")
        elif depth >= level:
            items[-1] += token
        elif len(items) == 1 and token in "([{":
            items = [""]
    return [" ".join(item.split()) for item in items if item.strip()]


def is_literal(value: str) -> bool:
    """Whether it can be read without knowing any variable, as `16 * 1024` and `timedelta(days=31)` can."""
    bare = STRING.sub("0", value)
    return value in _CONSTANTS or (bool(NUMBER.search(bare)) and not _VARIABLE.search(bare) and not is_a_name(value))


def is_a_name(value: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_$][\w$]*(?:(?:\.|::)[A-Za-z_]\w*)*", value)) and value not in _CONSTANTS


def is_a_number(value: str) -> bool:
    return bool(NUMBER.search(STRING.sub("", value)))


def unquoted(value: str) -> str:
    return value[1:-1] if STRING.fullmatch(value) else value


def is_a_collection(value: str) -> bool:
    """Whether its first brackets hold its items, and not the arguments of a call or a comprehension."""
    return bool(_OPENS_A_COLLECTION.match(value)) and value[-1] in ")]}" and " for " not in STRING.sub("", value)


def parameters_of(function: Passage) -> Binding | None:
    for number in range(function.node.start if function.node else function.start, function.end + 1):
        line = function.line(number)
        if not line.lstrip().startswith("@") and (found := re.search(rf"\b{re.escape(function.name)}\b[^(]*\(", line)):
            lines = [line[found.end() - 1 :], *function.file.lines[number : function.end]]
            value, length, items = _expression(lines, brackets_only=True)
            items = [item for item in items if item not in ("self", "cls", "&self", "&mut self", "*", "/")]
            return Binding(function.name, value, number, number + length, items) if value else None
    return None
