"""One more key in a settings file."""

import re

from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.words import code_names, is_file_name
from hearth.services.agent.edit import flaws, postconditions, regions, splice, trim
from hearth.services.agent.edit.generate import PROMPTS, Request, ask_for_code
from hearth.services.agent.edit.places import Place
from hearth.services.agent.edit.regions import Region
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools.document import lines_of

_ENTRY = re.compile(r"""(?P<indent>\s*)(?P<quote>["']?)[\w.:@/-]+(?P=quote)(?P<sign> ?[:=] ?)(?P<value>.*)""")
_ABOVE = 3
_TOKENS = 50


def _new_key(request: str, text: str) -> str:
    """The first word that is spelt as only a key or a value would be, and that the file lacks."""
    names = [*postconditions.hyphenated(request), *(name for name in code_names(request) if not is_file_name(name))]
    # `code_names` writes `a::b` with a dot, and that is no key.
    lacking = [name for name in names if name in request and not regions.holds(text, name)]
    return min(lacking, key=request.index, default="")


async def add_setting(workspace: Workspace, request: Request, place: Place) -> bool:
    """Below the line that fits best. False if the request names no new key, or the model gives it no sound value."""
    lines, path, at = lines_of(place.text), place.path, place.line
    if is_heading := lines[at].rstrip().endswith(("{", ":")) or lines[at].startswith("["):
        at = min(at + 1, len(lines) - 1)
    key, sibling = _new_key(request.subject, place.text), _ENTRY.match(lines[at])
    if (
        not (key or is_heading)
        or not sibling
        or not sibling["value"].strip()
        or sibling["value"].rstrip().endswith(("[", "{"))
    ):
        return False
    near = Region(max(0, at - _ABOVE), at + 1)
    code = splice.shown(place.text, near)
    lead = f"{sibling['indent']}{sibling['quote']}{key}{sibling['quote']}{sibling['sign']}"
    lead = lead if key else sibling["indent"]
    start = code + lead.removeprefix(splice.margin_of(lines, near)).rstrip()
    prompt = PROMPTS["entry"]["write"].format(path=path, code=fenced(path, code), request=request)
    workspace.executor.next_step()
    reply = await ask_for_code(workspace.turn, path, prompt, _TOKENS, start=start, stop=["\n"])
    value = reply.text.removeprefix(start).strip()
    if not key and (not (new := trim.key_of(value)) or regions.holds(place.text, new)):
        return False
    text = splice.replaced(place.text, Region(at, at + 1), [lines[at].rstrip("\n") + "\n", f"{lead}{value}\n"])
    text = flaws.with_right_commas(path, text)
    if (
        reply.cut
        or not value
        or flaws.flaw_of(path, place.text, text)
        or postconditions.unmet(request, path, place.text, text)
    ):
        return False
    await workspace.save_written(path, place.text, text)
    return True
