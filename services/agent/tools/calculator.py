"""Arithmetic. The expression is parsed and walked, never run."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta

from hearth.configs.errors import HearthError, UsageError
from hearth.services.agent.context.tool import tool
from hearth.services.agent.tools.tool_context import ToolContext

_MOST_BITS = 10_000
_SIGNS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-", "π": "pi"})
_CONSTANTS = {"pi": math.pi, "e": math.e, "tau": math.tau}


def _power(base: float, exponent: float) -> float:
    if abs(base) > 1 and exponent * math.log2(abs(base)) > _MOST_BITS:
        raise OverflowError
    result: float = base**exponent
    return result


def _factorial(number: int) -> int:
    if number > 1000:
        raise OverflowError
    return math.factorial(number)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FROM_MATH = "sqrt exp log log2 log10 sin cos tan asin acos atan atan2 floor ceil gcd hypot degrees radians".split()
_FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(math, name) for name in _FROM_MATH} | {
    "abs": abs,
    "min": min,
    "max": max,
    "ln": math.log,
    "pow": _power,
    "factorial": _factorial,
    "round": lambda number, digits=0: round(number, max(-400, min(400, digits))),
}


def _value(node: ast.expr) -> float:
    result: float | complex
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            result = number
        case ast.Name(id=name) if name in _CONSTANTS:
            result = _CONSTANTS[name]
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _OPERATORS:
            result = _OPERATORS[type(sign)](_value(operand))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            result = _OPERATORS[type(sign)](_value(left), _value(right))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in _FUNCTIONS:
            result = _FUNCTIONS[name](*map(_value, arguments))
        case _:
            raise SyntaxError
    if not isinstance(result, int | float):
        raise ValueError
    if result.bit_length() > _MOST_BITS if isinstance(result, int) else not math.isfinite(result):
        raise OverflowError
    return result


@tool("LOOK")
def calculator(_ctx: ToolContext, expression: Annotated[str, Meta(min_length=1, max_length=1000)]) -> str:
    """Work out arithmetic, such as sqrt(2) * 3^4."""
    try:
        value = _value(ast.parse(expression.translate(_SIGNS).strip(), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        names = ", ".join([*_CONSTANTS, *_FUNCTIONS])
        raise UsageError(f"That is not arithmetic. Use numbers without commas, + - * / // % ^ and {names}.") from None
    except ZeroDivisionError:
        raise HearthError("That divides by zero. Check the expression.") from None
    except OverflowError:
        raise HearthError("The result is too large. Use logarithms, or the python tool.") from None
    except (ValueError, TypeError):
        raise HearthError("That has no real value. Check each function's arguments.") from None
    return str(value) if isinstance(value, int) else f"{value:.15g}"
