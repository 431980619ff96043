"""The `tool` step: a small model fills in one tool's arguments, under a grammar made from its schema."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from hearth.bus.messages.inference import ToolSpec
from hearth.services.agent.context.shipped import WORK
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.wording import paths_in
from hearth.services.lib.loose_json import loosely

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
        member = f"{_literal(', ' * bool(members) + json.dumps(name) + ': ')} ({value})"
        members.append(member if name in required or not members else f"({member})?")
    return f'root ::= "{{" {" ".join(members)} "}}"{_RULES}'


async def arguments_for(turn: TurnContext, spec: ToolSpec, request: str, error: str = "") -> dict[str, Any]:
    if not spec.schema.get("properties"):
        return {}
    prompt = WORK["tool"]["arguments"].format(
        name=spec.name, description=spec.description[:400], names=", ".join(spec.schema["properties"]), request=request
    )
    reply = await turn.complete(
        prompt + f"\nThe last try failed: {error}" * bool(error),
        _ARGUMENT_TOKENS,
        grammar=grammar_for(spec.schema, paths_in(request)),
    )
    value = loosely(reply.text[reply.text.find("{") : reply.text.rfind("}") + 1])
    return value if isinstance(value, dict) else {}
