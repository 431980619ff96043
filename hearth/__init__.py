"""Hearth, a local-first assistant for code. Importing this package loads nothing else: a name loads at first use."""

__version__ = "0.2.0"
# __init__.pyi gives type checkers the same names.
_MODULES = {"Hearth": "api", "connect": "api", "HearthError": "configs.errors"} | dict.fromkeys(
    ("Message", "Middleware", "Request", "Response", "ToolCall", "ToolSpec", "tool"), "extending"
)
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'hearth' has no attribute '{name}'")
    import importlib

    if _MODULES[name] == "api":
        importlib.import_module("hearth.configs.errors").refuse_windows()
    return getattr(importlib.import_module(f"hearth.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
