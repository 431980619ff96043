"""What a tool is: a typed function, whose signature is its schema and whose docstring is its description."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from hearth.bus.contract import Context
from hearth.bus.messages.inference import ToolSpec
from hearth.bus.messages.tools import Trunk
from hearth.configs.errors import UsageError, nearest, wrong_field

DELEGATE_TOOL = "delegate"
Text = Annotated[str, msgspec.Meta(min_length=1)]
Positive = Annotated[int, msgspec.Meta(ge=1, le=10_000_000)]
Count = Annotated[int, msgspec.Meta(ge=1, le=200)]
_TOO_LONG = "The output was cut. Ask for a smaller part."
_TYPES: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": int | float,
    "boolean": bool,
    "array": list,
    "object": dict,
}


@dataclass(frozen=True)
class Tool:
    function: Callable[..., str]  # takes a ToolContext and the arguments, runs in a thread, and returns its output
    trunk: Trunk
    core: bool
    network: bool
    if_empty: str
    if_long: str
    missing: Callable[[Context], str]  # what must be set up before it can be offered

    @property
    def asks_for_itself(self) -> bool:
        """One that changes something, or leaves the machine, asks once it can show what it would do."""
        return self.trunk == "DO" or self.network

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @functools.cached_property
    def _arguments(self) -> type[msgspec.Struct]:
        parameters = list(inspect.signature(self.function).parameters.values())[1:]
        fields: list[Any] = [
            (p.name, p.annotation) if p.default is p.empty else (p.name, p.annotation, p.default) for p in parameters
        ]
        return msgspec.defstruct(self.name, fields, frozen=True)

    @functools.cached_property
    def spec(self) -> ToolSpec:
        schema = msgspec.json.schema(self._arguments)["$defs"][self.name]
        # Limits are checked here and explained in the error, so a prompt need not pay for them.
        properties = {
            name: {key: value for key, value in about.items() if key in ("type", "enum", "items")}
            for name, about in schema["properties"].items()
        }
        shape = {"type": "object", "properties": properties, "required": schema.get("required", [])}
        return ToolSpec(self.name, self.description, shape, self.network)

    @property
    def usage(self) -> str:
        schema = self.spec.schema
        return f"{self.name}({', '.join(n if n in schema['required'] else f'{n}?' for n in schema['properties'])})"

    def checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        self._refuse_unknown(arguments)
        try:
            # Not strict, since "3" for 3 is a slip with only one meaning.
            return msgspec.structs.asdict(msgspec.convert(arguments, self._arguments, strict=False))
        except msgspec.ValidationError as error:
            about = self.spec.schema["properties"].get(str(error).rpartition("$.")[2].rstrip("`"), {})
            choices = f" Use one of {', '.join(about['enum'])}." if "enum" in about else ""
            raise UsageError(f"Wrong arguments for {self.usage}: {wrong_field(error)}.{choices}") from None

    def _refuse_unknown(self, arguments: Mapping[str, Any]) -> None:
        known = self.spec.schema["properties"]
        if (unknown := next((name for name in arguments if name not in known), None)) is not None:
            meant = nearest(unknown[:100], known, 0.5)
            guess = f" Did you mean '{meant}'?" if meant else ""
            raise UsageError(f"There is no argument '{unknown[:100]}' in {self.usage}.{guess}")


@dataclass(frozen=True)
class ForeignTool(Tool):
    """One that brings its own JSON schema. The top level is checked here, and the rest by whoever runs it."""

    given: ToolSpec

    @property
    def asks_for_itself(self) -> bool:
        return True

    @property
    def name(self) -> str:
        return self.given.name

    @property
    def description(self) -> str:
        return self.given.description

    @functools.cached_property
    def spec(self) -> ToolSpec:
        schema = self.given.schema
        written, needed = schema.get("properties"), schema.get("required")
        properties = {n: _plain(about, schema) for n, about in (written if isinstance(written, dict) else {}).items()}
        required = [name for name in properties if isinstance(needed, list) and name in needed]
        shape = {"type": "object", "properties": properties, "required": required}
        if "$ref" in str(properties):
            shape |= {key: schema[key] for key in ("$defs", "definitions") if key in schema}
        return msgspec.structs.replace(self.given, schema=shape)

    def checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        schema = self.spec.schema
        if not self.given.schema.get("additionalProperties"):
            self._refuse_unknown(arguments)
        if missing := next((name for name in schema["required"] if name not in arguments), None):
            raise UsageError(f"Wrong arguments for {self.usage}: '{missing}' is missing.")
        checked = dict(arguments)
        for name, value in arguments.items():
            about = schema["properties"].get(name, {})
            try:
                if value is not None:
                    checked[name] = msgspec.convert(value, _TYPES.get(str(about.get("type")), Any), strict=False)
            except msgspec.ValidationError as error:
                raise UsageError(f"Wrong arguments for {self.usage}: {name}: {str(error)[:300]}.") from None
            if value is not None and isinstance(choices := about.get("enum"), list) and checked[name] not in choices:
                raise UsageError(f"Wrong arguments for {self.usage}: {name} is one of {', '.join(map(str, choices))}.")
        return checked


def _plain(about: Any, schema: Mapping[str, Any]) -> dict[str, Any]:
    """An argument's schema without what only costs tokens, and with its type in plain sight where it has one."""
    if not isinstance(about, dict):
        return {}
    choices = about.get("anyOf")
    if isinstance(choices, list) and len(others := [c for c in choices if c != {"type": "null"}]) == 1:
        about = {key: value for key, value in about.items() if key != "anyOf"} | _plain(others[0], schema)
    defined = schema.get("$defs")
    if isinstance(defined, dict) and isinstance(inner := defined.get(str(about.get("$ref")).rpartition("/")[2]), dict):
        about = inner | {key: value for key, value in about.items() if key != "$ref"}
    if isinstance(kinds := about.get("type"), list) and len(others := [k for k in kinds if k != "null"]) == 1:
        about = about | {"type": others[0]}
    return {key: value for key, value in about.items() if key != "title" and value is not None}


def foreign_tool(function: Callable[..., str], trunk: Trunk, spec: ToolSpec) -> Tool:
    return ForeignTool(function, trunk, False, spec.network, "It gave no output.", _TOO_LONG, lambda _context: "", spec)


def tool(
    trunk: Trunk,
    *,
    core: bool = False,
    network: bool = False,
    if_empty: str = "Nothing was found. Try other words or another path.",
    if_long: str = _TOO_LONG,
    missing: Callable[[Context], str] = lambda _context: "",
) -> Callable[[Callable[..., str]], Tool]:
    return lambda function: Tool(function, trunk, core, network, if_empty, if_long, missing)
