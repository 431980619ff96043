"""The `tool` step: a small model fills in one tool's arguments, under a grammar made from its schema."""

import json
from collections.abc import Mapping
from typing import Any

import json_repair

from hearth.bus.messages.inference import ToolSpec
from hearth.services.agent.shipped import WORK
from hearth.services.agent.stage import Stage

_ARGUMENT_TOKENS = 300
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


def grammar_for(schema: Mapping[str, Any]) -> str:
    properties, required = schema.get("properties", {}), schema.get("required", [])
    members: list[str] = []
    for name in sorted(properties, key=lambda name: name not in required):
        about = properties[name] if isinstance(properties[name], dict) else {}
        value = " | ".join(_literal(json.dumps(one)) for one in about.get("enum", ())) or (
            about["type"] if about.get("type") in _KINDS else "any"
        )
        member = f"{_literal(', ' * bool(members) + json.dumps(name) + ': ')} ({value})"
        members.append(member if name in required or not members else f"({member})?")
    return f'root ::= "{{" {" ".join(members)} "}}"{_RULES}'


async def arguments_for(stage: Stage, spec: ToolSpec, request: str, error: str = "") -> dict[str, Any]:
    if not spec.schema.get("properties"):
        return {}
    prompt = WORK["tool"]["arguments"].format(
        name=spec.name, description=spec.description[:400], names=", ".join(spec.schema["properties"]), request=request
    )
    reply = await stage.complete(
        prompt + f"\nThe last try failed: {error}" * bool(error), _ARGUMENT_TOKENS, grammar=grammar_for(spec.schema)
    )
    value = json_repair.loads(reply.text[reply.text.find("{") :]) if "{" in reply.text and not reply.cut else {}
    return value if isinstance(value, dict) else {}
