"""Runs one file of custom tools or middleware."""

import inspect
import linecache
import os
import sys
import traceback
import types
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from hearth.configs.textfile import decode_text
from hearth.extending import TOOL_MARK, Middleware, Request, Response
from hearth.services.agent.extensions.host.channel import Channel
from hearth.services.agent.extensions.host.protocol import (
    MAX_OUTPUT_CHARACTERS,
    LayerOffer,
    Offers,
    Order,
    PythonFile,
    ToolOffer,
)

_METHODS = ("before", "each_line", "after")


class _ArgumentsError(Exception):
    pass


def serve(file: PythonFile, channel: Channel) -> None:
    path = Path(file.path)
    if file.offline:
        from hearth.services.lib import network

        rules: Any = file  # it has the two settings that the guard reads
        network.guard_process(lambda: rules)
    try:
        extension = _Extension(path)
        channel.give(extension.offers)
    except BaseException as error:
        channel.fail(_explained(error, path), fatal=True)
        return
    while True:
        order, here = channel.order(), os.getcwd()
        try:
            channel.give(extension.obey(order))
        except _ArgumentsError as error:
            channel.fail(str(error), usage=True)
        except BaseException as error:
            channel.fail(_explained(error, path))
        os.chdir(here)


def _explained(error: BaseException, path: Path) -> str:
    """One line: the error, and where in the user's own file it arose."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    if isinstance(error, SyntaxError) and error.filename == str(path):
        return f"SyntaxError: {error.msg} (line {error.lineno})"
    return f"{type(error).__name__}: {error}" + (f" (line {lines[-1]})" if lines else "")


class _Extension:
    def __init__(self, path: Path) -> None:
        module = sys.modules["hearth_extension"] = types.ModuleType("hearth_extension")
        module.__file__ = str(path)
        sys.path.append(str(path.parent))  # last, so that a file named like a library does not stand in for it
        source = decode_text(path.read_bytes())
        if source is None:
            raise ValueError("this is not a text file")
        linecache.cache[str(path)] = (len(source), None, source.splitlines(keepends=True), str(path))
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        self._runner: Any = None
        self._tools: dict[str, tuple[Callable[..., Any], type[msgspec.Struct]]] = {}
        self._layers: dict[str, Middleware] = {}
        self.offers = Offers([], [], [])
        for name, found in list(vars(module).items()):
            if inspect.isclass(found) and issubclass(found, Middleware) and found.__module__ == module.__name__:
                if not name.startswith("_"):
                    self.offers.layers.append(self._add_layer(name, found()))
            elif inspect.isroutine(found) and hasattr(found, TOOL_MARK) and name == found.__name__:
                try:
                    self.offers.tools.append(self._add_tool(name, found))
                except Exception as error:
                    self.offers.problems.append(f"the tool {name} is left out: {error}")

    def _add_layer(self, name: str, layer: Middleware) -> LayerOffer:
        self._layers[name] = layer
        methods = tuple(m for m in _METHODS if getattr(type(layer), m) is not getattr(Middleware, m))
        about = type(layer).__doc__ or ""
        return LayerOffer(name, about, int(layer.priority), bool(layer.guard), bool(layer.internal), methods)

    def _add_tool(self, name: str, function: Callable[..., Any]) -> ToolOffer:
        hints, fields = typing.get_type_hints(function, include_extras=True), list[Any]()
        for parameter in inspect.signature(function).parameters.values():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"`{parameter}` cannot be given by name. Use plain parameters")
            if parameter.name not in hints:
                raise TypeError(f"`{parameter.name}` has no type. Annotate it")
            default = [] if parameter.default is parameter.empty else [msgspec.UNSET]
            fields.append((parameter.name, hints[parameter.name], *default))
        if not (description := inspect.getdoc(function)):
            raise TypeError("it has no docstring. Write one, since that is all a model knows of it")
        shape = msgspec.defstruct("_Arguments", fields, kw_only=True, forbid_unknown_fields=True)
        known = msgspec.json.schema(shape, schema_hook=_schema_of)["$defs"]
        schema = known.pop("_Arguments") | ({"$defs": known} if known else {})
        self._tools[name] = function, shape
        options = getattr(function, TOOL_MARK)
        return ToolOffer(name, description, schema, options.trunk, bool(options.network))

    def obey(self, order: Order) -> Any:
        if order.action == "offers":
            return self.offers
        if order.action == "tool":
            return self._run_tool(order.name, order.given)
        layer = self._layers[order.name]
        if order.action == "each_line":
            line = self._settled(layer.each_line(order.given))
            return order.given if line is None else _expect(line, str, "text or None")
        request = msgspec.convert(order.given[0], Request)
        if order.action == "before":
            result = self._settled(layer.before(request))
            if result is None or isinstance(result, Request):
                return result or request, None
            return None, _response(result, Response(""))
        response = msgspec.convert(order.given[1], Response)
        result = self._settled(layer.after(request, response))
        return response if result is None else _response(result, response)

    def _run_tool(self, name: str, arguments: dict[str, Any]) -> str:
        function, shape = self._tools[name]
        try:
            checked = msgspec.convert(arguments, shape, strict=False, dec_hook=lambda kind, value: kind(value))
        except msgspec.ValidationError as error:
            raise _ArgumentsError(error) from None
        given = {key: value for key, value in msgspec.structs.asdict(checked).items() if value is not msgspec.UNSET}
        result = self._settled(function(**given))
        if inspect.isgenerator(result):
            result = list(result)
        if not isinstance(result, str):
            result = "" if result is None else msgspec.json.encode(result, enc_hook=str).decode()
        return str(result[:MAX_OUTPUT_CHARACTERS].encode(errors="replace").decode())

    def _settled(self, result: Any) -> Any:
        if not inspect.iscoroutine(result):
            return result
        import asyncio

        self._runner = self._runner or asyncio.Runner()  # one loop, which a client made in one call is bound to
        return self._runner.run(result)


def _schema_of(kind: Any) -> dict[str, Any]:
    if kind is not Path:
        raise TypeError(f"JSON has no {getattr(kind, '__name__', kind)}. Use text, numbers, lists or dataclasses")
    return {"type": "string", "format": "path"}


def _expect(value: Any, kind: type, expected: str) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"it returned {type(value).__name__}, not {expected}")
    return value


def _response(result: Any, old: Response) -> Any:
    return Response(result, old.tool_calls) if isinstance(result, str) else _expect(result, Response, "text or None")
