"""Changes at the top of a function, which spare a small model the copying of the rest."""

import re

from hearth.services.agent.context.fences import fenced
from hearth.services.agent.edit import flaws, postconditions, regions, splice, statements, trim
from hearth.services.agent.edit.generate import PROMPTS, WARM, Request, as_comment, ask_for_code
from hearth.services.agent.edit.places import Place
from hearth.services.agent.edit.regions import Region
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.syntax.outline import Symbol

_SHOWN = 36  # lines
_TOKENS = 90
_PARAMETERS = re.compile(r"(?s)\(.*?(?=,?\s*\)[^()]*(?:\([^()]*\)[^()]*)?$)")


def long_function_of(place: Place) -> Symbol | None:
    return place.symbol if place.symbol and not place.region.symbol and regions.functions([place.symbol]) else None


def head_of(place: Place, symbol: Symbol) -> Region:
    lines = lines_of(place.text)
    start = regions.of_symbol(symbol, lines).start
    return Region(start, start + statements.head_length(lines[start : symbol.end]))


async def add_first_statement(workspace: Workspace, request: Request, place: Place, symbol: Symbol, warm: bool) -> bool:
    """Such as a check of the arguments. False if the model writes no sound one."""
    lines, path = lines_of(place.text), place.path
    whole = regions.of_symbol(symbol, lines)
    code = trim.bare_code(path, place.text, whole)
    function = statements.split(code)
    if not (body := [one for one in function.body if one.strip()]):
        return False
    prompt = PROMPTS["rewrite"]["write"].format(
        context="",
        title=f"The {symbol.kind} {symbol.qualified}",
        code=fenced(path, "".join(lines_of(code)[:_SHOWN])),
        request=request,
        thing=symbol.kind,
    )
    indent = splice.indent_of(body[0])
    first = next((one for one in body if not statements.is_comment(one)), body[0]).strip().partition("\n")[0]
    workspace.executor.next_step()
    reply = await ask_for_code(
        workspace.turn,
        path,
        prompt,
        _TOKENS,
        start=function.head + as_comment(path, indent, request),
        stop=[f"\n{indent}{first}"],
        temperature=WARM if warm else 0.0,
    )
    # A server that cannot go on from a prefill sends the whole definition after it.
    again = reply.text.rfind(function.head)
    written = [
        one
        for one in statements.split(reply.text[max(again, 0) :]).body
        if one.strip() and not statements.is_comment(one)
    ]
    if not written or (reply.cut and len(written) == 1) or re.match(r"\s*return\b", written[0]):
        return False
    if place.region.symbol and not re.match(r"\s*if\b", written[0]):  # any other change is better made by a rewrite
        return False
    at, docs = head_of(place, symbol).end, regions.docstring_lines(path, place.text)
    while at in docs:
        at += 1
    margin = splice.margin_of(lines, whole)
    added = [margin + line for line in lines_of(written[0].strip("\n") + "\n") if not statements.is_comment(line)]
    text = flaws.with_imports(workspace, path, place.text, splice.replaced(place.text, Region(at, at), added))
    if flaws.flaw_of(path, place.text, text) or postconditions.unmet(request, path, place.text, text):
        return False
    await workspace.save_written(path, place.text, text, symbol.qualified)
    return True


def open_head(head: str) -> str:
    """As far as a further parameter. Empty if that could not go last."""
    if not (last := _PARAMETERS.search(head)) or "**" in head:
        return ""
    start = head[: last.end()] + ("" if last[0] == "(" else ",")
    return f"{start}\n{splice.indent_of(lines_of(head)[1])}" if "\n" in last[0] else start


async def add_parameter(workspace: Workspace, request: Request, place: Place, symbol: Symbol) -> str:
    """To the head alone. Returns its name, or nothing if the model writes no sound head."""
    head, path = head_of(place, symbol), place.path
    old = splice.shown(place.text, head)
    if not (start := open_head(old)):
        return ""
    prompt = PROMPTS["rewrite"]["write"].format(
        context="", title=f"The head of {symbol.qualified}", code=fenced(path, old), request=request, thing="head"
    )
    workspace.executor.next_step()
    reply = await ask_for_code(workspace.turn, path, prompt, _TOKENS // 2, start=start, stop=["\n"])
    if not (added := re.match(r"\s*(\w+)(?:[^,()\[\]]|\[[^\]]*\]|\([^()]*\))*", reply.text.removeprefix(start))):
        return ""
    new = start + (" " if start.endswith(",") else "") + added[0].strip() + _PARAMETERS.split(old, maxsplit=1)[1]
    margin = splice.margin_of(lines_of(place.text), head)
    text = splice.replaced(place.text, head, [margin + line for line in lines_of(new)])
    text = flaws.with_imports(workspace, path, place.text, text)
    if regions.holds(old, added[1]) or flaws.flaw_of(path, place.text, text):
        return ""
    await workspace.save_written(path, place.text, text, symbol.qualified)
    return added[1]
