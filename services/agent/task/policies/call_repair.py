"""Tool calls that a model printed as text, or got nearly right, made into real ones."""

import ast
import json
import re
import secrets
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from hearth.bus.messages.inference import ToolCall
from hearth.configs.errors import nearest
from hearth.services.agent.context.fences import blocks_of
from hearth.services.agent.context.words import is_file_name
from hearth.services.lib.loose_json import loosely, sendable

_LONGEST = 200_000
_MOST_CALLS = 20
_MOST_BLOCKS = 200
_TAGS = re.compile(r"</?(?:tool_call|function_call|tool|\|python_tag\|)>|\[TOOL_CALLS\]|```(?:json|tool\w*|python)?")
_OBJECT = re.compile(r"""\{\s*["']?(?:name|tool|tool_name|function|action|type)["']?\s*:""")
_TOKEN = re.compile(r"""(?s)"(?:[^"\\]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|\\["'\\]|[{}]|</tool_call>|\n```""")
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "action_input")
_TOOL_NAMES = {
    "shell": "bash sh run run_command run_shell execute execute_command exec terminal command",
    "read_file": "read cat open open_file view view_file",
    "write_file": "write create create_file save_file",
    "edit_file": "edit replace str_replace replace_in_file",
    "tree": "ls list list_files list_dir list_directory",
    "make_folder": "mkdir create_folder create_directory make_directory",
}
_ARGUMENT_NAMES = {
    "path": "file filename file_path filepath file_name dir directory folder name",
    "content": "contents text body code data file_text",
    "command": "cmd script",
    "old": "old_string old_str old_text search find",
    "new": "new_string new_str new_text replace replacement",
    "folder": "cwd dir directory path",
    "query": "q text pattern",
    "pattern": "query regex",
}


def may_be_a_call(start: str, names: Collection[str]) -> bool:
    """Whether a reply that starts like this should be held back until it is whole."""
    start = start.lstrip()[:200]
    openings = ("{", "[{", "[TOOL", "<tool", "<function", "<|", "```json", "```tool", *(f"{name}(" for name in names))
    return any(start.startswith(opening) or opening.startswith(start) for opening in openings)


def _tool_meant(name: str, names: Collection[str]) -> str | None:
    if name in names:
        return name
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", name[:100].rpartition(".")[2]).lower()
    return next((tool for tool, others in _TOOL_NAMES.items() if name in others.split()), None) or nearest(
        name, names, 0.88
    )


def mended(call: ToolCall, schemas: Mapping[str, dict[str, Any]]) -> ToolCall:
    """With the tool's and its arguments' real names. A tool that exists need not have been loaded first."""
    name = _tool_meant(call.name, schemas)
    if name is None:
        return call
    known = schemas[name].get("properties", {})
    arguments = {}
    for key, value in call.arguments.items():
        meant = (real for real, others in _ARGUMENT_NAMES.items() if key in others.split() and real in known)
        key = key if key in known else next((real for real in meant if real not in call.arguments), key)
        if value is not None:
            arguments[key] = [value] if known.get(key, {}).get("type") == "array" and isinstance(value, str) else value
    error = "" if call.error.startswith("There is no tool") else call.error
    return replace(call, name=name, arguments=arguments, error=error)


def calls_in_text(text: str, names: Collection[str]) -> tuple[str, list[ToolCall]]:
    """The words of a reply, and its calls."""
    if len(text) > _LONGEST:
        return text, []
    found = list(_objects(text, names)) or list(_python_calls(text, names))
    for start, end, _ in reversed(found):
        text = text[:start] + text[end:]
    return (_TAGS.sub("", text).strip(" \n[],") if found else text), [call for _, _, call in found[:_MOST_CALLS]]


def _call(name: str, arguments: dict[str, Any]) -> ToolCall:
    return ToolCall(secrets.token_hex(5)[:9], name, arguments)


def _objects(text: str, names: Collection[str]) -> Iterator[tuple[int, int, ToolCall]]:
    at = 0
    for _ in range(_MOST_CALLS):
        if not (match := _OBJECT.search(text, at)):
            return
        at = _object_end(text, match.start())
        value = loosely(text[match.start() : at])
        if isinstance(value, dict):
            value = value["function"] if isinstance(value.get("function"), dict) else value
            key = next((key for key in _NAME_KEYS if key in value), "")
            name = _tool_meant(str(value.pop(key, "")), names)
            arguments = next((value[key] for key in _ARGUMENT_KEYS if key in value), value)
            arguments = loosely(arguments) if isinstance(arguments, str) else arguments
            if name and isinstance(arguments, dict):
                yield match.start(), at, _call(name, arguments)
        elif (named := re.match(r"""\s*["'](\w+)""", text[match.end() :])) and named[1] in names:
            yield match.start(), at, replace(_call(named[1], {}), error="The call is not whole JSON. Make it again.")


def _object_end(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if token[0] in ("</tool_call>", "\n```"):
            return token.start()
        if not depth:
            return token.end()
    return len(text)


def _python_calls(text: str, names: Collection[str]) -> Iterator[tuple[int, int, ToolCall]]:
    """A reply that is nothing but calls such as `read_file(path="a.py")`."""
    try:
        body = ast.parse(_TAGS.sub("", text).strip().strip("[]")).body
        calls = [node.value for node in body if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)]
        made = [
            _call(call.func.id, {word.arg or "": ast.literal_eval(word.value) for word in call.keywords})
            for call in calls
            if isinstance(call.func, ast.Name) and call.func.id in names and not call.args
        ]
        json.dumps([call.arguments for call in made])
        made = [replace(call, arguments=dict(sendable(call.arguments))) for call in made]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return
    if len(made) == len(body):
        yield from ((0, len(text), call) for call in made)


def files_in_text(text: str) -> list[ToolCall]:
    """A call to write each whole code block that stands under a line which is a path."""
    calls = []
    for block in blocks_of(text[:_LONGEST])[:_MOST_BLOCKS]:
        above = text[: block.start].rstrip().rpartition("\n")[2]
        label = re.sub(r"(?i)^file:\s*", "", above.strip(" #*`:"))
        if " " not in label and is_file_name(label) and text[: block.end].rstrip().endswith("```"):
            calls.append(_call("write_file", {"path": label, "content": block.code}))
    return calls[:_MOST_CALLS]
