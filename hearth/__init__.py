"""Hearth, a local-first assistant for code. Importing this package loads nothing else: a name loads at first use."""

TYPE_CHECKING = False  # `typing` itself is too slow to import for every command
if TYPE_CHECKING:
    from hearth.api import Hearth, connect
    from hearth.configs.errors import HearthError
    from hearth.extending import Message, Middleware, Request, Response, ToolCall, ToolSpec, tool

__version__ = "0.1.0"
__all__ = [
    "Hearth",
    "HearthError",
    "Message",
    "Middleware",
    "Request",
    "Response",
    "ToolCall",
    "ToolSpec",
    "connect",
    "tool",
]
_MODULES = {"Hearth": "api", "connect": "api", "HearthError": "configs.errors"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'hearth' has no attribute '{name}'")
    import importlib

    return getattr(importlib.import_module(f"hearth.{_MODULES.get(name, 'extending')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
