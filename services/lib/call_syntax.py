"""Reads the tool calls that models write as text. A call is read whole, or carries an error and no arguments.

json      <tool_call>{"name": "f", "arguments": {"a": 1}}</tool_call>                Hermes, Qwen3, SmolLM3
xml       <tool_call><function=f><parameter=a>1</parameter></function></tool_call>   Qwen3.5, Qwen3-Coder, LFM3
minicpm   <function name="f"><param name="a">1</param></function>                    MiniCPM5
python    <|tool_call_start|>[f(a=1)]<|tool_call_end|>                               LFM2
"""

import ast
import json
import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from hearth.services.lib.loose_json import loosely, sendable

Form = Literal["json", "xml", "minicpm", "python"]
Schemas = Mapping[str, dict[str, Any]]  # of each tool's arguments, by its name

CALL_OPENS, CALL_CLOSES = "<tool_call>", "</tool_call>"
LIST_OPENS, LIST_CLOSES = "<|tool_call_start|>", "<|tool_call_end|>"
CDATA_OPENS, CDATA_CLOSES = "<![CDATA[", "]]>"
OPENING_TAGS = (CALL_OPENS, LIST_OPENS, "<function=", "<function name=")
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
INCOMPLETE = "The call is incomplete, so it was not run. Make it again, in smaller parts if it is long."

ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "action_input")
_LONGEST_PYTHON = 200_000
_NAME = r"[\w.:/-]{1,100}"
_FUNCTION = rf"""<function(?:=| name=)["']?({_NAME})["']?>"""
# A tag opens a call only if a call's body follows it. Otherwise the reply is talking about the tag.
OPENING = re.compile(
    rf"<tool_call>\s*+(?:[{{\[<]|```|{_NAME}(?:\(|\s*+<arg))|{re.escape(LIST_OPENS)}|{_FUNCTION}\s*+(?:<param|</function>)"
)
# The same, for a reply that ends before that is known.
LAST_OPENING = re.compile(rf"(?:<tool_call>|{_FUNCTION}\s*+[</a-z]*+|<function(?:=| name=)\S*+)\s*+\Z")
# A call as far as its tool's name.
HEADS: dict[Form, re.Pattern[str]] = {
    "json": re.compile(rf'<tool_call>\s*+\{{\s*+"name"\s*+:\s*+"({_NAME})"'),
    "xml": re.compile(rf"""(?:<tool_call>\s*+)?<function=["']?({_NAME})["']?>"""),
    "minicpm": re.compile(rf"""(?:<tool_call>\s*+)?<function name=["']?({_NAME})["']?>"""),
    "python": re.compile(rf"{re.escape(LIST_OPENS)}\s*+\[\s*+({_NAME})\("),
}
_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
# The second form is a string that never ends.
_STRING_OR_TAG = re.compile(rf"""(?s){_STRING}|["'].*|(?P<tag></?tool_call>|<\|tool_call_(?:start|end)\|>)""")
_PYTHON_STRING = re.compile(rf"""(?s)\"{{3}}.*?\"{{3}}|'{{3}}.*?'{{3}}|{_STRING}|["'].*""")
_NO_ARGUMENTS = re.compile(r"\s*+(?:</function>(?:\s*+</tool_call>)?|</tool_call>)")
_SPACE = re.compile(r"\s*+")


def _tags(parameter: str, opens: str, ends: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?P<end>(?:{ends})(?:\s*+</(?:function|tool_call)>)*+)"
        rf"""|(?P<closed></{parameter}>\s*+)?<{parameter}{opens}["']?(?P<key>{_NAME})["']?>"""
        rf"|(?P<call>(?:<tool_call>\s*+)?{_FUNCTION}(?=\s*+(?:<param|</function>))|<tool_call>(?=\s*+\{{))"
        r"|</(?:function|tool_call)>"
    )


# Models drop one closing tag or another, so any two of Qwen's three end a call.
_TAGS: dict[Form, re.Pattern[str]] = {
    "xml": _tags("parameter", "=", r"</parameter>\s*+</(?:function|tool_call)>|</function>\s*+</tool_call>"),
    "minicpm": _tags("param", " name=", r"(?:</param>\s*+)?</function>"),
}


class WrittenCall(NamedTuple):
    name: str
    arguments: dict[str, Any]
    error: str = ""


def read_calls(text: str, at: int, schemas: Schemas, *, cut: bool = False) -> tuple[list[WrittenCall], int]:
    """The call or list of calls whose tag is at `at` in a finished reply, and where it ends.

    `cut` says that a limit ended the reply, and not the model.
    """
    for form in _TAGS:
        if head := HEADS[form].match(text, at):
            call, end = _tagged_call(text, head, form, schemas.get(head[1], {}), cut)
            return [call], end
    name = next((head[1] for pattern in HEADS.values() if (head := pattern.match(text, at))), "unknown")
    opens = next((tag for tag in (CALL_OPENS, LIST_OPENS) if text.startswith(tag, at)), "")
    start = at + len(opens)
    tag = next((found for found in _STRING_OR_TAG.finditer(text, start) if found["tag"]), None)
    closed = tag is not None and tag[0] in (CALL_CLOSES, LIST_CLOSES)
    if not opens:
        return [WrittenCall(name, {}, INCOMPLETE)], len(text)
    stop = tag.start() if tag else len(text)
    body, end = unfenced(text[start:stop]), tag.end() if tag and closed else stop
    if not (closed or _is_json(body)):  # closing its brackets would drop the arguments still to come
        return python_calls(body) or [WrittenCall(name, {}, INCOMPLETE)], end
    parsed = loosely(body)
    calls = [json_call(one) for one in (parsed if isinstance(parsed, list) else [parsed])]
    malformed = 'The call was not run. It must be whole JSON with "name" and "arguments".'
    if not any(calls):
        return python_calls(body) or [WrittenCall(name, {}, INCOMPLETE if opens == LIST_OPENS else malformed)], end
    return [call or WrittenCall("unknown", {}, malformed) for call in calls], end


def unfenced(text: str) -> str:
    fenced = re.fullmatch(r"(?s)```\w*+(.*)```", text.strip())
    return (fenced[1] if fenced else text).strip()


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def with_arguments(name: str, arguments: Any) -> WrittenCall:
    """`arguments` is an object or the JSON of one. Anything else makes a call that carries an error."""
    parsed = loosely(arguments) if isinstance(arguments, str) and arguments else sendable(arguments or {})
    if not isinstance(parsed, dict):
        return WrittenCall(name, {}, f"The arguments of {name} are not a whole JSON object.")
    return WrittenCall(name, parsed)


def json_call(value: Any) -> WrittenCall | None:
    """The call that a JSON value stands for. Its arguments may be beside the name, or under a key of their own."""
    if not isinstance(value, dict):
        return None
    value = dict(value["function"] if isinstance(value.get("function"), dict) else value)
    name = value.pop(next((key for key in _NAME_KEYS if key in value), ""), None)
    if not isinstance(name, str):
        return None
    call = with_arguments(name, next((value.pop(key) for key in ARGUMENT_KEYS if key in value), {}))
    # A brace that closes too early leaves the last arguments beside the name.
    beside = {key: inner for key, inner in value.items() if key not in ("id", "type", "thought", "reasoning")}
    return call if call.error else call._replace(arguments=beside | call.arguments)


def python_calls(text: str) -> list[WrittenCall]:
    """The calls in a text that is nothing but calls such as `read_file(path="a.py")`, or a list of them."""
    if len(text) > _LONGEST_PYTHON:
        return []
    # Models put real line ends into strings with single quotes.
    source = _PYTHON_STRING.sub(lambda string: re.sub(r"(?s)\\.|[\r\n]", _escaped, string[0]), text)
    try:
        values = [node.value if isinstance(node, ast.Expr) else node for node in ast.parse(source).body]
        nodes = [node for value in values for node in (value.elts if isinstance(value, ast.List) else [value])]
        return [_python_call(node) for node in nodes]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return []


def _escaped(found: re.Match[str]) -> str:
    return {"\n": "\\n", "\r": "\\r"}.get(found[0], found[0])


class _JsonLiterals(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        literals = {"true": True, "false": False, "null": None}
        return ast.Constant(literals[node.id]) if node.id in literals else node


def _python_call(node: ast.AST) -> WrittenCall:
    if not isinstance(node, ast.Call) or node.args or not all(word.arg for word in node.keywords):
        raise ValueError("not a call with named arguments")
    arguments = {word.arg: ast.literal_eval(_JsonLiterals().visit(word.value)) for word in node.keywords}
    json.dumps(arguments)  # which refuses bytes and sets
    return with_arguments(ast.unparse(node.func), arguments)


def _tagged_call(
    text: str, head: re.Match[str], form: Form, schema: dict[str, Any], cut: bool
) -> tuple[WrittenCall, int]:
    if empty := _NO_ARGUMENTS.match(text, head.end()):
        return WrittenCall(head[1], {}), empty.end()
    properties = properties_of(schema)
    keys, end = _keys_and_end(text, head.end(), form, properties)
    # Words between the last closing tags and a cut may be the rest of a value.
    if not end or (cut and not _is_followed_by_a_call_or_nothing(text, end.end())):
        return WrittenCall(head[1], {}, INCOMPLETE), len(text)
    if not keys or text[head.end() : keys[0].start()].strip() or len({key["key"] for key in keys}) < len(keys):
        return WrittenCall(head[1], {}, "The call was not run. Give each argument once, in its own tags."), end.end()
    arguments = {}
    for key, after in zip(keys, [*keys[1:], end], strict=True):
        value = text[key.end() : after.start()]
        if form == "xml":
            line_end = "\r\n" if value.startswith("\r\n") else "\n"
            value = value.removeprefix(line_end).removesuffix(line_end)
        elif value.startswith(CDATA_OPENS):
            value = value.rstrip()[len(CDATA_OPENS) : -len(CDATA_CLOSES)]
        arguments[key["key"]] = typed(value, properties.get(key["key"], {}))
    return with_arguments(head[1], arguments), end.end()


def _keys_and_end(
    text: str, start: int, form: Form, properties: Mapping[str, Any]
) -> tuple[list[re.Match[str]], re.Match[str] | None]:
    """The tags that open a call's values, and those that close the call.

    Values are not escaped, so a call inside one is skipped, and the last end before the next call counts.
    """
    keys: list[re.Match[str]] = []
    unseen, end, depth = set(properties), None, 0
    for tag in _TAGS[form].finditer(text, start):
        if tag["call"]:
            if end and text[end.end()] not in "\"'`\\":  # which would put that end in a string
                break
            end, depth = None, depth + 1
        elif depth:
            depth -= 0 if tag["key"] else 1
        elif keys and form == "minicpm" and _is_in_cdata(text, keys[-1].end(), tag.start()):
            continue
        elif tag["end"]:
            is_lone_tag = tag["end"] == "</function>"  # after a whole call, that is a word of the answer
            end = end if end and is_lone_tag else tag
        elif tag["key"]:
            follows_unclosed = not end and tag["key"] in unseen and text[tag.start() - 1] == "\n"
            if not keys or tag["closed"] or follows_unclosed:
                keys.append(tag)
                unseen.discard(tag["key"])
                end = None
    return keys, end


def _is_in_cdata(text: str, start: int, at: int) -> bool:
    return text.startswith(CDATA_OPENS, start) and not text[max(start, at - 16) : at].rstrip().endswith(CDATA_CLOSES)


def _is_followed_by_a_call_or_nothing(text: str, at: int) -> bool:
    space = _SPACE.match(text, at)
    assert space
    return space.end() == len(text) or text.startswith(OPENING_TAGS, space.end())


def properties_of(schema: dict[str, Any]) -> dict[str, Any]:
    """Each argument's schema, with the definition that it refers to in place of the reference."""
    definitions = schema.get("$defs") or schema.get("definitions") or {}

    def resolved(one: Any) -> Any:
        return (
            definitions.get(str(one["$ref"]).rpartition("/")[2], {}) if isinstance(one, dict) and "$ref" in one else one
        )

    properties = {name: resolved(one) for name, one in (schema.get("properties") or {}).items()}
    for name, one in properties.items():
        if isinstance(one, dict) and one.get("anyOf"):
            properties[name] = one | {"anyOf": [resolved(option) for option in one["anyOf"]]}
    return properties


def types_of(schema: Any) -> set[str]:
    """The JSON types that a schema allows. Empty if it does not say."""
    if not isinstance(schema, dict):
        return set()
    if options := schema.get("anyOf") or schema.get("oneOf"):
        each = [types_of(option) for option in options]
        return set().union(*each) if all(each) else set()
    if "type" not in schema and (values := schema.get("enum")):
        names = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
        return {names.get(type(value), "null") for value in values}
    kind = schema.get("type") or []
    return {kind} if isinstance(kind, str) else set(kind)


def typed(text: str, schema: Any) -> Any:
    """A value that was written as bare text, as the type that its schema wants."""
    kinds = types_of(schema)
    if kinds and text.strip() in schema.get("enum", ()):
        return text.strip()
    if not kinds or ("string" in kinds and not ("array" in kinds and text.startswith("["))):
        return text
    try:
        value = sendable(json.loads(text, strict=False))
    except (ValueError, RecursionError):
        calls = python_calls(f"f(value={text.strip()})")  # templates show earlier values as Python prints them
        value = calls[0].arguments.get("value", text) if len(calls) == 1 else text
    if "string" in kinds or kinds - {"null"} == {"array"}:
        return value if value is None or isinstance(value, list) else text
    return value
