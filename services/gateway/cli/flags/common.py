"""Flags that several commands take."""

import argparse
from typing import Any, Protocol

TIERS = ("lite", "standard", "full")


class AddCommand(Protocol):
    def __call__(self, name: str, run: str, summary: str, *, reports: bool = True) -> argparse.ArgumentParser:
        """`run` is "module:function" under commands/. A command that `reports` takes --json."""


def flag(parser: argparse.ArgumentParser, *names: str, help: str, **options: Any) -> None:
    """A flag that may stand before or after the command. It has no default, which would undo the other's value."""
    parser.add_argument(*names, default=argparse.SUPPRESS, help=help, **options)


def json_flag(parser: argparse.ArgumentParser) -> None:
    flag(parser, "--json", action="store_true", help="print the result as JSON")


def offline_flag(parser: argparse.ArgumentParser) -> None:
    flag(parser, "--offline", action="store_true", help="connect to nothing but your own machines")


def model_flag(parser: argparse.ArgumentParser) -> None:
    flag(parser, "-m", "--model", help="a name from `hearth models`, a GGUF file, PROVIDER:NAME, or auto")


def add_verb(verbs: Any, name: str, run: str, summary: str) -> argparse.ArgumentParser:
    """A command's own subcommand. `verbs` comes from its add_subparsers."""
    verb: argparse.ArgumentParser = verbs.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
    verb.set_defaults(run=run)
    json_flag(verb)
    return verb


def yes_flag(parser: argparse.ArgumentParser) -> None:
    flag(parser, "-y", "--yes", action="store_true", help="approve whatever would be asked")
