"""GBNF that holds a tool call to its form, to its tool's arguments and to their types.

It never steers the text of a value: a model that was made to close a string early would write half a file. Where a
value does what its form has no escape for, the grammar lets go, and the parser decides whether the call is whole.
"""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from hearth.bus.messages.inference import ToolSpec
from hearth.services.lib.call_syntax import (
    CALL_CLOSES,
    CALL_OPENS,
    LIST_CLOSES,
    LIST_OPENS,
    Form,
    properties_of,
    types_of,
)

_MOST_COUNTED = 6  # arguments that may come only once; each doubles the number of rules
_VALUES = r"""
ws ::= [ \t\r\n]{0,16}
integer ::= "-"? ("0" | [1-9] [0-9]{0,17})
number ::= integer ("." [0-9]{1,17})? ([eE] [-+]? [0-9]{1,3})?
quoted ::= "\"" ([^"\\] | "\\" .)* "\""
value ::= string | number | boolean | null | array | object
array ::= "[" ws (value ws ("," ws value ws)*)? "]"
object ::= "{" ws (string ws ":" ws value ws ("," ws string ws ":" ws value ws)*)? "}"
"""
_JSON_WORDS = 'string ::= quoted\nboolean ::= "true" | "false"\nnull ::= "null"\nkey ::= string\n'
_PYTHON_WORDS = r"""
string ::= quoted | "'" ([^'\\] | "\\" .)* "'"
boolean ::= "true" | "false" | "True" | "False"
null ::= "null" | "None"
key ::= [a-zA-Z_] [a-zA-Z0-9_]{0,63}
tag-key ::= [a-zA-Z0-9_.-]{1,64}
"""
_TYPES = ("string", "integer", "number", "boolean", "null", "array", "object")
# The tags of the two forms whose values are bare text: a function's, an argument's, their end, and what follows that.
_TAGS = {
    "xml": ("<function={}>", "<parameter={}>", "</parameter>", "\n"),
    "minicpm": ('<function name="{}">', '<param name="{}">', "</param>", ""),
}
_LET_GO = ("<function", "</function>", CALL_CLOSES)


def call_grammar(form: Form, tools: Sequence[ToolSpec]) -> str:
    """One call of one of `tools`, and then any text. A tool with an empty schema may have any arguments."""
    heads = " | ".join(f"{_head(form, tool.name)} tool{number}-0" for number, tool in enumerate(tools))
    rules = [f"root ::= ws ({heads}) .*", _VALUES, _JSON_WORDS if form == "json" else _PYTHON_WORDS]
    for number, tool in enumerate(tools):
        rules += _argument_rules(form, f"tool{number}", tool.schema)
    if form == "python":  # the later calls of its list
        rules += _argument_rules(form, "other", {})
    if form in _TAGS:
        _, opens, closes, gap = _TAGS[form]
        rules += _text_without([closes + gap + opens.partition("{")[0], *_LET_GO])
    return "\n".join(rules)


def _literal(text: str) -> str:
    return f'"{_escaped(text)}"'


def _escaped(text: str) -> str:
    return re.sub(r'[\x00-\x1f"\\\[\]^-]', lambda found: f"\\x{ord(found[0]):02x}", text)


def _head(form: Form, name: str) -> str:
    if form == "python":
        return f'{_literal(LIST_OPENS)} ws "[" ws {_literal(f"{name}(")} ws'
    if form == "json":
        words = (CALL_OPENS, "{", '"name"', ":", json.dumps(name), ",")
        key = " | ".join(_literal(json.dumps(word)) for word in ("arguments", "parameters"))
        return f'{" ws ".join(map(_literal, words))} ws ({key}) ws ":" ws "{{" ws'
    return f"({_literal(CALL_OPENS)} ws)? {_literal(_TAGS[form][0].format(name))} ws"


def _argument_rules(form: Form, tool: str, schema: dict[str, Any]) -> Iterator[str]:
    """A rule for each set of arguments that have been given, so that they may come in any order."""
    properties, required = properties_of(schema), schema.get("required") or ()
    is_open = "properties" not in schema or bool(schema.get("additionalProperties"))
    counted = sorted(properties, key=lambda name: name not in required)[:_MOST_COUNTED]
    sets = [given for size in range(len(counted) + 1) for given in itertools.combinations(counted, size)]
    names = {frozenset(given): f"{tool}-{number}" for number, given in enumerate(sets, 1)}
    for rule, given in [(f"{tool}-0", frozenset[str]()), *((rule, given) for given, rule in names.items())]:
        options = []
        for name in [*(name for name in properties if name not in given), *([None] if is_open else [])]:
            after = names[given | {name}] if name in counted else names[given]
            is_last = not is_open and len(given) + 1 == len(properties) <= _MOST_COUNTED
            options.append(_argument(form, name, properties.get(name or ""), after, rule == f"{tool}-0", is_last))
        if all(name in given for name in counted if name in required):
            options.append(_end(form))
        yield f"{rule} ::= {' | '.join(options)}"


def _argument(form: Form, name: str | None, schema: Any, after: str, is_first: bool, is_last: bool) -> str:
    """The argument `name`, or any if that is None, and then the rule `after`."""
    kinds = types_of(schema)
    is_free_text = (not kinds or "string" in kinds) and not _choices(schema)
    if form not in _TAGS:
        spelt = json.dumps(name) if form == "json" else name
        key = "key" if name is None else _literal(str(spelt))
        comma, equals = "" if is_first else '"," ws', '":"' if form == "json" else '"="'
        start = f"{comma} {key} ws {equals} ws"
        unescaped_quote = r" | string ws [^,}) \t\r\n]" if is_free_text else ""
        # Made to write a string in place of null, which leaves an argument out, a model would write an empty one.
        null = " | null" if is_free_text else ""
        return f"{start} (({_value(schema, python=form == 'python')}{null}) ws {after}{unescaped_quote})"
    _, opens, closes, gap = _TAGS[form]
    before, _, behind = opens.partition("{}")
    start = f"{_literal(before)} {'tag-key' if name is None else _literal(name)} {_literal(behind)}"
    if is_free_text:
        # One argument too many is let through, to be refused. Barring its tag would add to this value.
        let_go = (*_LET_GO, closes + gap + before) if is_last else _LET_GO
        return f"{start} text0 ({_literal(closes + gap)} {after} | {' | '.join(map(_literal, let_go))})"
    bare = [_literal(one if isinstance(one, str) else json.dumps(one)) for one in _choices(schema)]
    value = f"({' | '.join(bare)})" if bare else _value(schema, python=False)
    return f"{start} ws {value} ws {_literal(closes)} ws {after}"


def _end(form: Form) -> str:
    if form == "json":
        return f'"}}" ws "}}" ws {_literal(CALL_CLOSES)}'
    if form == "python":
        return f'")" ws ("," ws key "(" ws other-0 | "]" ws {_literal(LIST_CLOSES)})'
    return _literal("</function>")


def _choices(schema: Any) -> list[Any]:
    return list(schema.get("enum", [])) if isinstance(schema, dict) else []


def _value(schema: Any, *, python: bool) -> str:
    if choices := _choices(schema):
        spellings = [json.dumps(one, ensure_ascii=False) for one in choices] + [repr(one) for one in choices if python]
        return f"({' | '.join(map(_literal, spellings))})"
    return f"({' | '.join(kind for kind in _TYPES if kind in types_of(schema)) or 'value'})"


def _text_without(barred: Sequence[str]) -> Iterator[str]:
    """Rules for `text0`, any text that holds none of `barred`. Each stands for how much of one has been read."""
    starts = sorted({text[:size] for text in barred for size in range(len(text))})
    letters = sorted(set("".join(barred)))
    for number, start in enumerate(starts):
        options, special = [], ""
        for letter in letters:
            if (start + letter).endswith(tuple(barred)):
                special += letter
            elif onward := max((other for other in starts if (start + letter).endswith(other)), key=len):
                special += letter
                options.append(f"{_literal(letter)} text{starts.index(onward)}")
        yield f"text{number} ::= {' | '.join([*options, f'[^{_escaped(special)}] text0', _literal('')])}"
