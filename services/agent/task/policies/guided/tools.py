"""A network, database or extension tool: the model picks it, and fills in its arguments under a grammar."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from hearth.bus.messages.inference import ToolSpec
from hearth.configs.errors import Code
from hearth.services.agent.context.questions import clipped
from hearth.services.agent.context.shipped import load
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.context.words import is_file_name, path_words
from hearth.services.agent.edit.workspace import done
from hearth.services.agent.task.executor import ToolExecutor
from hearth.services.lib.loose_json import loosely

_WORDS = load("task/policies/prompts.toml")["tool"]
_READ_CHARACTERS = 2400
_SHORT_RESULT = 200
_ANSWER_TOKENS = 160
_ARGUMENT_TOKENS = 300
_PATH = re.compile(r"(?i)(?:^|_)(?:path|file|filename)$")
_RULES = r"""
string ::= "\"" ([^"\\\n] | "\\" ["\\nt]){0,600} "\""
integer ::= "-"? [0-9]{1,15}
number ::= integer ("." [0-9]{1,15})?
boolean ::= "true" | "false"
any ::= string | number | boolean
array ::= "[" (any (", " any){0,20})? "]"
object ::= "{" (string ": " any (", " string ": " any){0,20})? "}"
"""
_KINDS = ("string", "integer", "number", "boolean", "array", "object")


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def grammar_for(schema: Mapping[str, Any], paths: Sequence[str] = ()) -> str:
    """A path argument is one of `paths`, if there are any, since a small model makes folders up."""
    properties, required = schema.get("properties", {}), schema.get("required", [])
    members: list[str] = []
    for name in sorted(properties, key=lambda name: name not in required):
        about = properties[name] if isinstance(properties[name], dict) else {}
        is_path = about.get("type") == "string" and (about.get("format") == "path" or _PATH.search(name))
        choices = about.get("enum") or (paths if is_path else ())
        value = " | ".join(_literal(json.dumps(one)) for one in choices) or (
            about["type"] if about.get("type") in _KINDS else "any"
        )
        key = f", {json.dumps(name)}: " if members else f"{json.dumps(name)}: "
        member = f"{_literal(key)} ({value})"
        members.append(member if name in required or not members else f"({member})?")
    return f'root ::= "{{" {" ".join(members)} "}}"{_RULES}'


async def arguments_for(turn: TurnContext, spec: ToolSpec, request: str, error: str = "") -> dict[str, Any]:
    if not spec.schema.get("properties"):
        return {}
    prompt = _WORDS["arguments"].format(
        name=spec.name, description=spec.description[:400], names=", ".join(spec.schema["properties"]), request=request
    )
    reply = await turn.complete(
        prompt + _WORDS["again"].format(error=error) if error else prompt,
        _ARGUMENT_TOKENS,
        grammar=grammar_for(spec.schema, list(filter(is_file_name, path_words(request)))),
    )
    value = loosely(reply.text[reply.text.find("{") : reply.text.rfind("}") + 1])
    return value if isinstance(value, dict) else {}


async def choose_tool(executor: ToolExecutor, request: str, names: Sequence[str]) -> str:
    """The one of these that serves the request better than files and the shell do, if any."""
    tools = [executor.tools[name] for name in dict.fromkeys(names) if name in executor.tools]
    if named := [
        tool.name for tool in tools if "_" in tool.name and tool.name.rpartition("__")[2] in path_words(request)
    ]:
        return named[0]
    if not tools:
        return ""
    lines = [_WORDS["code"], _WORDS["shell"], *(f"{tool.name}: {tool.description[:200]}" for tool in tools)]
    choices = [line.partition(":")[0] for line in lines]
    prompt = _WORDS["choose"].format(request=clipped(request), tools="\n".join(lines))
    odds = await executor.turn.choose(prompt, choices, prefill=_WORDS["choose_prefill"])
    best = odds.index(max(odds))
    return choices[best] if best > 1 else ""


async def use_tool(executor: ToolExecutor, name: str, request: str) -> None:
    turn, error, schema = executor.turn, "", ""
    if name == "db_query" and "db_schema" in executor.tools:  # a query needs the names of the tables
        schema = (await executor.run("db_schema")).output[:_READ_CHARACTERS] + "\n\n"
    for _ in range(2):
        executor.next_step()
        arguments = await arguments_for(turn, executor.tools[name].spec, schema + request, error)
        receipt = await executor.run_for_model(name, arguments)
        if receipt.code != Code.USAGE:
            break
        error = error or receipt.error
    result = done(receipt).output[:_READ_CHARACTERS]
    if len(result) >= _SHORT_RESULT:  # a short one says it best, and a model could only get it wrong
        prompt = _WORDS["answer"].format(source=f"The result of {name}", text=result, request=request)
        result = (await turn.complete(turn.with_notes(prompt), _ANSWER_TOKENS, shown=True)).text.strip()
    turn.say_apart(result)
