"""Taking out one entry that the request spells: a list's item, a setting with what is under it, a line or a section.

A small model that is asked to leave something out copies it all the same, or leaves out more.
"""

import re
from collections.abc import Sequence

from hearth.services.agent.context.questions import odds_of
from hearth.services.agent.context.words import flags_in, is_spelt, topic
from hearth.services.agent.edit import flaws, splice, trim
from hearth.services.agent.edit.places import LEAST, Place, is_prose, is_settings
from hearth.services.agent.edit.prose import Outline
from hearth.services.agent.edit.regions import Region, holds, literals_in
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools.document import lines_of

_ITEM = re.compile(r"""(?<=[\[(,=:])\s*(?P<item>"[^"\n]*"|'[^'\n]*'|[\w.@/+-]+)\s*(?=[,\])]|$)""")
_ENTRY = re.compile(r"""\s*(?:- )?(?P<quote>["']?)(?P<name>[\w.@/+-]+)(?:[<>=~!\[ ][^"'\n]*)?(?P=quote),?\s*""")
_LINK = re.compile(r" ?\[!\[[^\]]*\]\([^)]*\)\]\([^)]*\)")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+\.) ")
_RUNNER_UP, _SURELY = 0.7, 0.6
_LONGEST_LINE = 1000


async def remove_entry(workspace: Workspace, request: str, places: Sequence[Place], *, is_sure: bool) -> Place | None:
    """None unless one of the likeliest lines is or has an entry that `request` names.

    Unless it `is_sure` to ask for a removal, only an item of a list goes, and only if the model says so.
    """
    for place in [one for one in places if one.score >= max(LEAST, _RUNNER_UP * places[0].score)]:
        if len(place.best_line) > _LONGEST_LINE:
            continue
        text = _without_item(place, request)
        if text is None and (region := _entry_at(place, request, only_items=not is_sure)):
            text = _without_lines(place, region)
        if text and text.strip() and not flaws.flaw_of(place.path, place.text, text):
            if not is_sure and not await _asks_for_it(workspace, request, place.best_line):
                return None
            await workspace.save_written(place.path, place.text, text)
            return place
    return None


async def _asks_for_it(workspace: Workspace, request: str, line: str) -> bool:
    """A value that the list lacks is to go in, and then the item that is named only shows where."""
    values = [one for one in literals_in(request) if not workspace.resolve(one)]
    return all(one in line for one in values) and (await odds_of(workspace.turn, "item", request))["drop"] >= _SURELY


def _name_of(item: str) -> str:
    """A dependency's, without its versions."""
    return re.split(r"[<>=~!\[; ]", item.strip("\"'"))[0]


def _without_item(place: Place, request: str) -> str | None:
    line = place.best_line.rstrip("\n")
    if is_prose(place.path):
        links = list(_LINK.finditer(line))
        named = [link for link in links if topic(link[0]) & (topic(request) - _shared([one[0] for one in links]))]
        if len(links) < 2 or len(named) != 1:
            return None
        return _with_line(place, line.replace(named[0][0], "", 1).lstrip(" "))
    flags = [flag for flag in flags_in(request) if holds(line, flag)]
    if is_settings(place.path) and len(flags) == 1:  # of a command. One that takes a value is left to the model
        bare = re.sub(rf" {re.escape(flags[0])}(?:=[^\s\"']+)?(?= -| \S*/|[\"']|$)", "", line, count=1)
        if bare != line:
            return _with_line(place, bare)
    items = [] if line.startswith("[") else list(_ITEM.finditer(line))
    if not is_settings(place.path):  # a bare name in code may be an argument
        items = [item for item in items if item["item"][0] in "\"'"]
    named = [item for item in items if is_spelt(_name_of(item["item"]), request)]
    if not named or (len(items) < 2 and "[" not in line[: items[0].start()]) or ("," not in line and "[" not in line):
        return None
    start, end = max(named, key=lambda item: len(item["item"])).span("item")
    if after := re.match(r"\s*,\s*", line[end:]):
        return _with_line(place, (line[:start] + line[end + after.end() :]).rstrip())
    return _with_line(place, re.sub(r",\s*$", "", line[:start]) + line[end:])


def _shared(texts: Sequence[str]) -> set[str]:
    return set.intersection(*map(topic, texts)) if texts else set()


def _with_line(place: Place, line: str) -> str:
    return splice.replaced(place.text, Region(place.line, place.line + 1), [f"{line}\n"])


def _entry_at(place: Place, request: str, *, only_items: bool) -> Region | None:
    lines, at, line = lines_of(place.text), place.line, place.best_line
    key = trim.key_of(line) if is_settings(place.path) else ""
    if not is_prose(place.path) and not key and (entry := _ENTRY.fullmatch(line)):
        is_an_item = is_settings(place.path) or entry["quote"]
        return Region(at, at + 1) if is_an_item and is_spelt(entry["name"], request) else None
    if only_items:
        return None
    if is_prose(place.path):
        return _passage_at(place, request)
    if not key or not is_spelt(key, request):
        return _section_at(place, request) if is_settings(place.path) else None
    region = Region(at, _end_of_value(lines, at))
    value = "".join(lines[at : region.end]).partition(key)[2]
    names_a_part = (topic(request) - topic(key)) & topic(value)
    return None if names_a_part and re.search(r"[,\n]", value.strip(" ,\n")) else region


def _section_at(place: Place, request: str) -> Region | None:
    """The section of a TOML or INI file that the line is in, if the request names that and nothing in it."""
    lines = lines_of(place.text)
    headings = [at for at, line in enumerate(lines) if re.fullmatch(r"\[+[^\]]+\]+\s*", line)]
    if (start := max((at for at in headings if at <= place.line), default=None)) is None:
        return None
    end = min((at for at in headings if at > start), default=len(lines))
    others = topic(request) - topic(f"{lines[start]} {place.path} section table settings config")
    return (
        Region(start, end)
        if is_spelt(re.split("[.:]", lines[start].strip("[]\n "))[-1], request) and not others
        else None
    )


def _end_of_value(lines: Sequence[str], at: int) -> int:
    depth, end = len(splice.indent_of(lines[at])), at + 1
    is_bare = lines[at].rstrip().endswith(":")
    for later, line in enumerate(lines[end:], end):
        indent = len(splice.indent_of(line))
        if line.strip() and (indent > depth or (indent == depth and is_bare and line.lstrip().startswith("- "))):
            end = later + 1
        elif line.strip():
            closes = lines[at].rstrip().endswith(("[", "{")) and line.strip()[0] in "]}"
            return later + 1 if closes else end
    return end


def _passage_at(place: Place, request: str) -> Region | None:
    """A section by its heading, or a line that stands alone: a badge, a bullet or a paragraph of one sentence."""
    lines, at, line = lines_of(place.text), place.line, place.best_line
    outline = Outline(place.text)
    if place.path.endswith(".md") and at in outline.headings:
        is_named = topic(line) and topic(line) <= topic(request) and not topic(request) - topic(f"{line} section")
        return outline.section(at, whole=True) if is_named and at != outline.headings[0] else None
    if not topic(line) & topic(request) or re.search(r"[.!?] +\w", _BULLET.sub("", line)):
        return None
    neighbours = [one for one in lines[max(at - 1, 0) : at] + lines[at + 1 : at + 2] if one.strip()]
    if _LINK.fullmatch(line.rstrip()) or not neighbours:
        return Region(at, at + 1)
    return Region(at, _end_of_value(lines, at)) if _BULLET.match(line) else None


def _without_lines(place: Place, region: Region) -> str:
    lines = lines_of(place.text)
    is_a_paragraph = region.start > 0 and not lines[region.start - 1].strip()
    if is_a_paragraph and region.end == len(lines):
        region = Region(region.start - 1, region.end)
    elif is_a_paragraph and not lines[region.end].strip():
        region = Region(region.start, region.end + 1)
    return flaws.with_right_commas(place.path, splice.replaced(place.text, region, []))
