"""A command's options: declaring a new one, and giving one a short spelling."""

import re

from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.questions import odds_of
from hearth.services.agent.context.words import flags_in
from hearth.services.agent.edit import regions
from hearth.services.agent.edit.generate import PROMPTS, Request, ask_for_code
from hearth.services.agent.edit.places import Place
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools.document import lines_of

_DECORATOR = re.compile(r"(?m)^([ \t]*)@(click(?=\.(?:command|group)\()|\w+(?=\.(?:option|argument)\())")
_PARSES = re.compile(r"([ \t]*)(?:\w+ = |return )?(\w+)\.parse_(?:known_)?args\(")
_AN_ALIAS = 0.1  # the request has already shown both options, and no other
_TOKENS = 70


def _new_flag(request: Request, text: str) -> str:
    flags = [*flags_in(request.subject), *(one for one in regions.literals_in(request.subject) if one[:2] == "--")]
    return next((flag for flag in flags if not re.search(rf"""["'/]{re.escape(flag)}["'/]""", text)), "")


def _decorators(place: Place) -> str:
    return "".join(lines_of(place.text)[place.symbol.start - 1 : place.region.start]) if place.symbol else ""


def parameter_for(request: Request, place: Place) -> str:
    """Where decorators declare a function's options, it takes a new one as a parameter of the same name."""
    if request.kind != "option" or not _DECORATOR.search(_decorators(place)):
        return ""
    return _new_flag(request, place.text).removeprefix("--").replace("-", "_")


async def declared(workspace: Workspace, request: Request, place: Place, text: str) -> str:
    """`text` is the file with a function rewritten to use a new flag. A small model forgets to declare that."""
    lines, at, above = lines_of(text), place.region.start, _decorators(place)
    if not (flag := _new_flag(request, text)):
        return text
    end = place.region.end + len(lines) - len(lines_of(place.text))
    parsing = [(number, found) for number in range(at, end) if (found := _PARSES.match(lines[number]))]
    if found := _DECORATOR.search(above):
        indent, start = found[1], f'@{found[2]}.option("{flag}",'
    elif parsing and request.kind == "option":
        at, found = parsing[0]
        indent, start = found[1], f'{found[2]}.add_argument("{flag}",'
    else:
        return text
    code = above + "".join(lines[place.region.start : at + 1])
    prompt = PROMPTS["rewrite"]["flag"].format(code=fenced(place.path, code), request=request, flag=flag)
    reply = await ask_for_code(workspace.turn, place.path, prompt, _TOKENS, start=start, stop=["\n"])
    return "".join([*lines[:at], f"{indent}{reply.text.strip()}\n", *lines[at:]])


async def add_alias(workspace: Workspace, request: Request, place: Place) -> bool:
    """Where a request gives a declared long option and a short one that is to stand for it."""
    short = re.findall(r"(?<![\w-])-[A-Za-z](?![\w-])", request.subject)
    long = re.findall(r"(?<![\w-])--[a-z][\w-]+", request.subject)
    if len(set(short)) != 1 or len(set(long)) != 1:
        return False
    lines, line = lines_of(place.text), place.best_line
    statement = "".join(lines[place.region.start : place.region.end])
    found = re.search(rf"""(["']){re.escape(long[0])}\1""", line)
    if (
        not found
        or not re.search(r"(?:option|argument)\(", statement)
        or re.search(r"""["']-[A-Za-z]["']""", statement)
    ):
        return False
    if (await odds_of(workspace.turn, "alias", request.subject))["yes"] < _AN_ALIAS:
        return False
    lines[place.line] = f"{line[: found.start()]}{found[1]}{short[0]}{found[1]}, {line[found.start() :]}"
    await workspace.save_written(place.path, place.text, "".join(lines))
    return True
