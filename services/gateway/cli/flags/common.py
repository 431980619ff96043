"""Flags that several commands take."""

import argparse
from typing import Any, Protocol

TIERS = ("lite", "standard", "full")
_COMMON: dict[str, tuple[str, dict[str, Any]]] = {
    "json": ("--json", {"action": "store_true", "help": "print the result as JSON"}),
    "model": ("-m --model", {"help": "a name from `hearth models`, a GGUF file, PROVIDER:NAME, or auto"}),
    "offline": ("--offline", {"action": "store_true", "help": "connect to nothing but your own machines"}),
    "yes": ("-y --yes", {"action": "store_true", "help": "approve whatever would be asked"}),
}


class AddCommand(Protocol):
    def __call__(self, name: str, run: str, summary: str, *, reports: bool = True) -> argparse.ArgumentParser:
        """`run` is "module:function" under commands/. A command that `reports` takes --json."""


def flag(parser: argparse.ArgumentParser, *names: str, help: str, **options: Any) -> None:
    """A flag that may stand before or after the command. It has no default, which would undo the other's value."""
    parser.add_argument(*names, default=argparse.SUPPRESS, help=help, **options)


def common_flags(parser: argparse.ArgumentParser, names: str) -> None:
    for name in names.split():
        spellings, options = _COMMON[name]
        flag(parser, *spellings.split(), **options)


def add_verb(verbs: Any, name: str, run: str, summary: str) -> argparse.ArgumentParser:
    """A command's own subcommand. `verbs` comes from its add_subparsers."""
    verb: argparse.ArgumentParser = verbs.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
    verb.set_defaults(run=run)
    common_flags(verb, "json")
    return verb
