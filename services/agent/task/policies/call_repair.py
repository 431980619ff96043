"""Tool calls that a model printed without its tags, or got nearly right, made into real ones."""

import re
import secrets
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from hearth.bus.messages.inference import ToolCall
from hearth.configs.errors import nearest
from hearth.services.agent.context.fences import blocks_of
from hearth.services.agent.context.words import is_file_name
from hearth.services.lib import call_syntax
from hearth.services.lib.loose_json import loosely

_LONGEST = 200_000
_MOST_CALLS = 20
_MOST_BLOCKS = 200
_TAGS = re.compile(r"</?(?:tool_call|function_call|tool|\|python_tag\|)>|\[TOOL_CALLS\]|```(?:json|tool\w*|python)?")
_OBJECT = re.compile(r"""\{\s*["']?(?:name|tool|tool_name|function|action|type)["']?\s*:""")
_TOKEN = re.compile(r"""(?s)"(?:[^"\\]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|\\["'\\]|[{}]|</tool_call>|\n```""")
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
    known = call_syntax.properties_of(schemas[name])
    arguments = {}
    for key, value in call.arguments.items():
        meant = (real for real, others in _ARGUMENT_NAMES.items() if key in others.split() and real in known)
        key = key if key in known else next((real for real in meant if real not in call.arguments), key)
        if isinstance(value, str):  # the types of a tool that was not offered were unknown when its call was read
            value = call_syntax.typed(value, known.get(key))
        if isinstance(value, str) and call_syntax.types_of(known.get(key)) - {"null"} == {"array"}:
            value = [value]
        if value is not None:
            arguments[key] = value
    error = "" if call.error.startswith("There is no tool") else call.error
    return replace(call, name=name, arguments=arguments, error=error)


def calls_in_text(text: str, names: Collection[str]) -> tuple[str, list[ToolCall]]:
    """The words of a reply, and its calls."""
    if len(text) > _LONGEST:
        return text, []
    if calls := _nothing_but_calls(text, names):
        return "", calls[:_MOST_CALLS]
    found = list(_objects(text, names))
    for start, end, _ in reversed(found):
        text = text[:start] + text[end:]
    return (_TAGS.sub("", text).strip(" \n[],") if found else text), [call for _, _, call in found]


def _call(name: str, arguments: dict[str, Any], error: str = "") -> ToolCall:
    return ToolCall(secrets.token_hex(5)[:9], name, arguments, error)


def _nothing_but_calls(text: str, names: Collection[str]) -> list[ToolCall]:
    """The calls of a reply that has no words: Python calls, or a tagged call that was put in a fence."""
    text = call_syntax.unfenced(text.strip().removeprefix("<|python_tag|>"))
    if call_syntax.OPENING.match(text):
        calls, end = call_syntax.read_calls(text, 0, {})
        calls = calls if end == len(text) else []
    else:
        calls = call_syntax.python_calls(text)
    return [_call(*call) for call in calls] if all(call.name in names for call in calls) else []


def _objects(text: str, names: Collection[str]) -> Iterator[tuple[int, int, ToolCall]]:
    at = 0
    for _ in range(_MOST_CALLS):
        if not (match := _OBJECT.search(text, at)):
            return
        at, unclosed = _object_end(text, match.start())
        value = loosely(text[match.start() : at])
        # Only the brace around the whole may be missing. Before any other, more arguments could have come.
        has_own_arguments = isinstance(value, dict) and any(key in value for key in call_syntax.ARGUMENT_KEYS)
        is_whole = unclosed == 0 or (unclosed == 1 and has_own_arguments)
        if is_whole and (call := call_syntax.json_call(value)):
            if name := _tool_meant(call.name, names):
                yield match.start(), at, _call(name, call.arguments, call.error)
        elif (named := re.match(r"""\s*["'](\w+)""", text[match.end() :])) and named[1] in names:
            yield match.start(), at, _call(named[1], {}, call_syntax.INCOMPLETE)


def _object_end(text: str, start: int) -> tuple[int, int]:
    """Where the object at `start` ends, and how many of its braces are open there."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if token[0] in ("</tool_call>", "\n```"):
            return token.start(), depth
        if not depth:
            return token.end(), 0
    return len(text), depth


def files_in_text(text: str) -> list[ToolCall]:
    """A call to write each whole code block that stands under a line which is a path."""
    calls = []
    for block in blocks_of(text[:_LONGEST])[:_MOST_BLOCKS]:
        above = text[: block.start].rstrip().rpartition("\n")[2]
        label = re.sub(r"(?i)^file:\s*", "", above.strip(" #*`:"))
        if " " not in label and is_file_name(label) and text[: block.end].rstrip().endswith("```"):
            calls.append(_call("write_file", {"path": label, "content": block.code}))
    return calls[:_MOST_CALLS]
