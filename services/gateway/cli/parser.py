"""The command line's grammar. A command names the function that runs it, which is imported only then."""

import argparse
import re
from typing import NoReturn

import hearth
from hearth.configs.errors import UsageError, nearest
from hearth.services.gateway.cli.flags import (
    code,
    extensions,
    fronts,
    housekeeping,
    memory,
    models,
    tools,
    turns,
    voice,
)
from hearth.services.gateway.cli.flags.common import common_flags


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if wrong := re.search(r"invalid choice: '(.*)' \(choose from (.*)\)", message):
            choices = wrong[2].replace("'", "").split(", ")
            message = f"'{wrong[1]}' is not known here. Did you mean '{nearest(wrong[1], choices)}'?"
            if " " in wrong[1]:
                message = "to ask a question, put -p before it."
        sentence = message[0].upper() + message[1:] + ("" if message[-1] in ".?" else ".")
        raise UsageError(f"{sentence} See `{self.prog} --help`.")


def defaults() -> argparse.Namespace:
    switches = dict.fromkeys(("json", "offline", "yes", "resume", "stats", "plan", "voice"), False)
    values = dict.fromkeys(("model", "session", "tier", "thinking", "image", "audio", "output"))
    return argparse.Namespace(role="", **values, **switches)


def build_parser() -> Parser:
    parser = Parser(prog="hearth", description="A local-first assistant for code. With no command, it opens a chat.")
    parser.add_argument("--version", action="version", version=f"hearth {hearth.__version__}")
    parser.add_argument("-C", dest="folder", metavar="PATH", help="act as if started in PATH")
    about = "answer one question; piped input is attached"
    parser.add_argument("-p", "--prompt", nargs="?", const="", metavar="TEXT", help=about)
    voice.prompt_flags(parser)
    parser.add_argument(
        "--role", metavar="NAME", help="with -p: hand it to the planner, architect, coder, reviewer or tester"
    )
    turns.turn_flags(parser)
    common_flags(parser, "json")
    parser.set_defaults(run=None)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(name: str, run: str, summary: str, *, reports: bool = True) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        added.set_defaults(run=run)
        if reports:
            common_flags(added, "json")
        return added

    for area in (turns, voice, code, tools, memory, extensions, fronts, models, housekeeping):
        area.add_commands(command)
    return parser
