"""A request that gives a new number or text. Code finds where one stands; the model says whether that one changes."""

import re
from collections.abc import Sequence

from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.words import code_names, is_file_name, quotes_in
from hearth.services.agent.edit import flaws, splice
from hearth.services.agent.edit.generate import PROMPTS, Request, briefed, opening_for
from hearth.services.agent.edit.line_scores import NUMBER
from hearth.services.agent.edit.places import Place
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools.document import lines_of

_STRING = re.compile(r"""(["'`])((?:\\.|(?!\1).)+)\1""")
_SWITCH = re.compile(r"""(\s*["']?[\w.-]+["']? ?[:=] *)([Tt]rue|[Ff]alse)\b""")
_OPPOSITES = {"true": "false", "false": "true"}
_TRIED = 3
_RUNNER_UP = 0.7


def values_in(request: str) -> list[str]:
    """Its quotes, or else its numbers: the new value, and perhaps the old one."""
    if flaws.has_example(request):
        return []
    quotes = [
        q for q in quotes_in(request) if not is_file_name(q) and not (f"`{q}`" in request and q in code_names(request))
    ]
    if any(flaws.PLACEHOLDER.search(quote) for quote in quotes):
        return []
    found = quotes or list(dict.fromkeys(NUMBER.findall(request)))
    return found if len(found) <= 2 else []


def _slot(line: str, values: Sequence[str]) -> tuple[int, int, str] | None:
    """Where the old value stands in a line, and the new one."""
    is_number = all(NUMBER.fullmatch(value) for value in values)
    if is_number:
        spans = [found.span() for found in NUMBER.finditer(line)]
    else:
        spans = [found.span(2) for found in _STRING.finditer(line) if not line[found.end() :].startswith(":")]
    if len(values) == 2:
        for old, new in (values, values[::-1]):
            given = [span for span in spans if line[span[0] : span[1]] == old]
            if not is_number and old in line:
                given = [(line.index(old), line.index(old) + len(old))]
            if given:
                return given[-1][0], given[-1][1], new
        return None
    if not spans or (not is_number and re.search(r"[{%$]", line[spans[-1][0] : spans[-1][1]])):
        return None  # a text with a part that is filled in needs the model to write it
    start, end = max(spans, key=lambda span: span[1] - span[0]) if not is_number else spans[-1]
    return None if line[start:end] == values[0] else (start, end, values[0])


async def flip(workspace: Workspace, request: Request, place: Place) -> bool:
    """Turn a setting on or off, if the model would."""
    lines = lines_of(place.text)
    if not (found := _SWITCH.match(line := lines[place.line])):
        return False
    before, old = found.groups()
    new = _OPPOSITES[old.lower()].title() if old.istitle() else _OPPOSITES[old.lower()]
    workspace.executor.next_step()
    if not await _would_change(workspace, request, place, before, old, new):
        return False
    lines[place.line] = before + new + line[found.end() :]
    await workspace.change(place.path, place.text, "".join(lines))
    workspace.written.setdefault(place.path, [])
    return True


async def set_value(
    workspace: Workspace, request: Request, values: Sequence[str], places: Sequence[Place]
) -> Place | None:
    """None if the model would keep the value in each of the likeliest places."""
    for place in [one for one in places[:_TRIED] if one.score >= _RUNNER_UP * places[0].score]:
        lines = lines_of(place.text)
        if not lines or not (slot := _slot(line := lines[place.line], values)):
            continue
        start, end, new = slot
        if start and line[start - 1] in "\"'`":
            new = new.replace(line[start - 1], f"\\{line[start - 1]}")
        text = "".join([*lines[: place.line], line[:start] + new + line[end:], *lines[place.line + 1 :]])
        if flaws.flaw_of(place.path, place.text, text):
            continue
        workspace.executor.next_step()
        if await _would_change(workspace, request, place, line[:start], line[start:end], new):
            await workspace.change(place.path, place.text, text)
            workspace.written.setdefault(place.path, [])
            return place
    return None


async def _would_change(workspace: Workspace, request: Request, place: Place, before: str, old: str, new: str) -> bool:
    near = place.region._replace(
        start=max(place.region.start, place.line - 3), end=min(place.region.end, place.line + 3), symbol=None
    )
    code = splice.shown(place.text, near)
    above = "".join(lines_of(code)[: place.line - near.start])
    lead = before.removeprefix(splice.margin_of(lines_of(place.text), near))
    prompt = PROMPTS["rewrite"]["write"].format(
        context="", title=f"A part of {place.path}", code=fenced(place.path, code), request=request, thing="code"
    )
    prefill = opening_for(place.path, code) + above + lead
    kept, changed = await workspace.turn.choose(
        await briefed(workspace.turn, prompt), (old, new), prefill=prefill, spaced=False
    )
    return changed > 0 and changed >= kept / 4  # a model leans to copying what it is shown
