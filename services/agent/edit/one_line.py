"""A change that lies within one line. The model reads the code around it, and writes only that line."""

import re

from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.words import quotes_in
from hearth.services.agent.edit import flaws, postconditions, regions, splice, trim
from hearth.services.agent.edit.generate import PROMPTS, Request, ask_for_code
from hearth.services.agent.edit.places import Place, is_settings
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.codeindex.words import stems
from hearth.services.lib.syntax.languages import language_of

_ABOVE, _BELOW = 5, 2
_TOKENS = 70
_FIELD = re.compile(r"\{|%[a-z]| \+ ")
_TEXT = re.compile(
    r"""(?P<prefix>\b[fr]?)?(?P<quote>["'`])(?P<text>(?:\\.|(?!(?P=quote)).)* \w(?:\\.|(?!(?P=quote)).)*)(?P=quote)"""
)


def _interpolated(family: str, quote: str, text: str) -> str:
    """A string that is left open where a value follows, in the languages that need no more for it."""
    return {"python": f"f{quote}{text}{{", "javascript": f"{quote}{text}{quote} +"}.get(family, "")


def _leads(path: str, line: str, request: Request, is_message: bool) -> list[str]:
    """How each try starts. A later one gives more, so that the model cannot copy the line again."""
    found = _TEXT.search(line) if is_message else None
    if not found:
        key = re.match(r"""[^\s(]*?\w["']?(?= ?[:=(])""", line)
        if key and is_settings(path):  # or the model lays the sign out in its own way
            key = re.match(r"[^:=]*[:=]", line)
        is_a_list = line.rstrip(",").endswith(("]", '"', "'")) and line.endswith(("]", ","))
        return [key[0] if key else "", *([line.rstrip(",").removesuffix("]") + ","] if is_a_list else [])]
    before, family = line[: found.start()], language_of(path, "").family
    for quote in quotes_in(request.subject):
        if (gap := postconditions.PLACEHOLDER.search(quote)) and (
            rest := _interpolated(family, found["quote"], quote[: gap.start()])
        ):
            return [before + rest]
    return [before.rstrip(" ("), line[: found.end() - 1].rstrip(".") + ","]


def _with_live_fields(path: str, old: str, new: str) -> str:
    """A small model puts a value into a string, and forgets what makes the string fill it in."""
    found, family = _TEXT.search(new), language_of(path, "").family
    if not found or "{" in old or not re.search(r"\{[A-Za-z_]", found["text"]):
        return new
    if family == "python" and not found["prefix"] and ".format(" not in new:
        return f"{new[: found.start()]}f{new[found.start() :]}"
    if family == "javascript" and "${" in found["text"]:
        return f"{new[: found.start()]}`{found['text']}`{new[found.end() :]}"
    return new


def _loses_an_item(request: Request, old: str, new: str) -> bool:
    """Asked to add to a list, a small model often writes a list of the new item alone."""
    items = quotes_in(old.partition("[")[2]) if old.rstrip(",").endswith("]") else []
    return any(item not in new and item not in request.whole for item in items)


def _adds_what_was_asked(request: Request, place: Place, old: str, new: str) -> bool:
    """Whether the words that a line gains are the request's, or names from around it, and not just a rewording."""
    gained = stems(new) - stems(old)
    around = splice.shown(place.text, place.region)
    has_new_field = len(_FIELD.findall(new)) > len(_FIELD.findall(old))
    return not gained or bool(gained & stems(request.whole)) or (has_new_field and bool(gained & stems(around)))


async def rewrite_line(workspace: Workspace, request: Request, place: Place, *, is_message: bool = False) -> bool:
    """False if the model writes no sound new line."""
    lines, path = lines_of(place.text), place.path
    own = regions.Region(place.line, place.line + 1)
    line = splice.shown(place.text, own).rstrip()
    first = max(place.line - _ABOVE, place.symbol.start - 1 if place.symbol else 0)
    near = regions.Region(min(first, place.line), min(len(lines), place.line + 1 + _BELOW))
    prompt = PROMPTS["rewrite"]["line"].format(
        title=f"A part of {place.symbol.signature if place.symbol else path}",
        code=fenced(path, splice.shown(place.text, near)),
        request=request,
        line=fenced(path, line + "\n"),
    )
    for lead in _leads(path, line, request, is_message):
        workspace.executor.next_step()
        reply = await ask_for_code(
            workspace.turn, path, prompt, _TOKENS + len(line) // 3, start=lead, stop=["\n"] if lead else ()
        )
        written = _with_live_fields(path, line, reply.text.strip().partition("\n")[0].removesuffix(","))
        written += "," if line.endswith(",") else ""
        text = trim.trimmed(path, place.text, own, written + "\n", trim.Latitude()) or place.text
        if (
            reply.cut
            or text == place.text
            or len(lines_of(text)) != len(lines)
            or flaws.flaw_of(path, place.text, text)
        ):
            continue
        if _loses_an_item(request, line, written) or not _adds_what_was_asked(request, place, line, written):
            continue
        if not postconditions.unmet(request, path, place.text, text, None if is_settings(path) else (line, written)):
            await workspace.save_written(path, place.text, text)
            return True
    return False
