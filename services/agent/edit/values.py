"""A request that gives a new number or text. Code finds where one stands; the model says whether that one changes."""

import re
from collections.abc import Iterator, Mapping, Sequence

from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.words import code_names, is_file_name, quotes_in, topic
from hearth.services.agent.edit import flaws, like_items, postconditions, regions, splice, trim
from hearth.services.agent.edit.generate import PROMPTS, Request, briefed, opening_for
from hearth.services.agent.edit.line_scores import NUMBER
from hearth.services.agent.edit.places import Place, is_settings
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.masking.placeholders import mask
from hearth.services.lib.syntax.languages import language_of

_STRING = re.compile(r"""(["'`])((?:\\.|(?!\1).)+)\1""")
_SWITCH = re.compile(r"""(\s*["']?[\w.-]+["']? ?[:=] *)([Tt]rue|[Ff]alse)\b""")
_MODIFIERS = {"javascript": ("export", "async", "static", "private"), "rust": ("pub", "const"), "python": ("async",)}
_OPPOSITES = {"true": "false", "false": "true"}
_QUOTE_MARK = re.compile(r"[\"'`]")
# A value that needs no quotes to stand out, as /bin/sh or utf8.
_SPELT = re.compile(r"(?<![!-~])(?:[\w.~:]*/[\w./~-]*\w|[a-z]+-?\d+[a-z]?(?![\w.-]))", re.ASCII)
_UNQUOTED = re.compile(r"[A-Za-z]{2,}(?:-|\d)[\w-]*", re.ASCII)
_PIECE = re.compile(r"""\s*(["'])[^{%]*?\1(?P<after>[,)]*\n)""")
_WOULD, _SURELY_WOULD = 0.2, 0.7  # a model leans to copying what it is shown
_MOST_SETTINGS, _PICKED = 12, 0.3
_NEARBY = 2
_TRIED = 3
_RUNNER_UP = 0.7


def values_in(request: str) -> list[str]:
    """Its quotes, or else its numbers: the new value, and perhaps the old one."""
    if postconditions.has_example(request):
        return []
    quotes = [quote for quote in quotes_in(request) if not is_file_name(quote) and not _is_code(quote, request)]
    if any(postconditions.PLACEHOLDER.search(quote) for quote in quotes):
        return []
    spelt = list(dict.fromkeys(_SPELT.findall(request)))
    found = quotes or (spelt if len(spelt) == 2 else list(dict.fromkeys(NUMBER.findall(request))))
    return found if len(found) <= 2 else []


def _is_code(quote: str, request: str) -> bool:
    return f"`{quote}`" in request and (quote in code_names(request) or " " in quote)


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
            if not is_number and not given and old in line:
                given = [(line.index(old), line.index(old) + len(old))]
            if given:
                return given[-1][0], given[-1][1], new
        return None
    if any(line[start:end] == values[0] for start, end in spans):
        return None  # the request speaks of what is there
    if not spans or (not is_number and re.search(r"[{%$]", line[spans[-1][0] : spans[-1][1]])):
        return None  # a text with a part that is filled in needs the model to write it
    start, end = max(spans, key=lambda span: span[1] - span[0]) if not is_number else spans[-1]
    return (start, end, values[0]) if re.search(r"\w", line[start:end]) else None


async def flip(workspace: Workspace, request: Request, place: Place) -> bool:
    """Turn a setting on or off, if the model would."""
    lines = lines_of(place.text)
    if not (found := _SWITCH.match(line := lines[place.line])):
        return False
    before, old = found.groups()
    new = _OPPOSITES[old.lower()].title() if old.istitle() else _OPPOSITES[old.lower()]
    workspace.executor.next_step()
    if await _odds_of_change(workspace, request, place, before, old, new) < _WOULD:
        return False
    lines[place.line] = before + new + line[found.end() :]
    await workspace.save_written(place.path, place.text, "".join(lines))
    return True


async def add_modifier(workspace: Workspace, request: Request, place: Place) -> bool:
    """Put a keyword such as `export` before a definition, if the model would. A rewrite starts at the name."""
    symbol, lines = place.symbol, lines_of(place.text)
    if not symbol or not regions.holds(request.subject, symbol.name):
        return False
    at = regions.of_symbol(symbol, lines).start
    indent, head = splice.indent_of(lines[at]), lines[at].lstrip()
    for keyword in _MODIFIERS.get(language_of(place.path, place.text).family, ()):
        if regions.holds(head, keyword) or not re.search(rf"(?i)\b{keyword}", request.subject):
            continue
        text = "".join([*lines[:at], f"{indent}{keyword} {head}", *lines[at + 1 :]])
        if flaws.flaw_of(place.path, place.text, text):
            continue
        line = place._replace(line=at, region=regions.Region(at, at + 1))
        if await _odds_of_change(workspace, request, line, indent, head.split()[0], keyword) >= _WOULD:
            await workspace.save_written(place.path, place.text, text, symbol.qualified)
            return True
    return False


def _with_number_in_texts(line: str, old: str, new: str) -> str:
    """A message or a help text just below a value states it too."""

    def changed(text: re.Match[str]) -> str:
        is_a_sentence = len(text[0].split()) > 2
        return NUMBER.sub(lambda found: new if is_a_sentence and found[0] == old else found[0], text[0])

    return _STRING.sub(changed, line)


def _above_its_text(place: Place, values: Sequence[str]) -> Place:
    """The line of code that has a number, where the request's words lead to a message that only states it."""
    lines = lines_of(place.text)
    if stated := [one for one in values if NUMBER.fullmatch(one) and regions.holds(place.best_line, one)]:
        for at in range(place.line, max(place.line - _NEARBY, 0) - 1, -1):
            if regions.holds(_STRING.sub("", lines[at]), stated[0]):
                return place._replace(line=at)
    return place


def shape_of(values: Sequence[str]) -> re.Pattern[str]:
    """What a line must have for one of these values to go in it."""
    return NUMBER if all(map(NUMBER.fullmatch, values)) else _QUOTE_MARK


def _is_a_like_item(place: Place, span: tuple[int, int]) -> bool:
    return is_settings(place.path) and like_items.is_one_of_several(lines_of(place.text), place.line, span)


def _is_whole(value: str, request: str, text: str) -> bool:
    """A number that the request has only as the end of a word, as in `sha-1`, must come with that word."""
    words = [word.lower() for word in like_items.VALUE.findall(request) if value in NUMBER.findall(word)]
    return not words or any(word[0].isdigit() or word in text.lower() for word in words)


def _spoken_of(place: Place, words: set[str]) -> Iterator[tuple[Place, tuple[int, int]]]:
    """The values in a region that are among these words: a whole string, or a part of a setting that is too."""
    for at, line in list(enumerate(lines_of(place.text)))[place.region.start : place.region.end]:
        spans, key = [found.span(2) for found in _STRING.finditer(line)], trim.key_of(line)
        if is_settings(place.path) and key.lower() in words:
            spans = [found.span() for found in like_items.VALUE.finditer(line)]
        for start, end in spans:
            is_a_name = line[start - 1 : start] == "-" or re.match(r"""["']? ?(?::|=(?!=))""", line[end:])
            here = place._replace(line=at)
            if line[start:end].lower() in words and not is_a_name and not _is_a_like_item(here, (start, end)):
                yield here, (start, end)


async def swap(workspace: Workspace, request: Request, place: Place) -> Place | None:
    """Where the request has values that are there and one that is not, none in quotes. The model says which goes."""
    words = like_items.VALUE.findall(request.subject)
    fresh = {word for word in words if _UNQUOTED.fullmatch(word) and word.lower() not in place.text.lower()}
    fresh -= {word for word in fresh if f"-{word}" in request.subject or workspace.resolve(word)}
    if len(fresh) != 1 or quotes_in(request.subject):
        return None
    new, lines, willing = min(fresh), lines_of(place.text), []
    for here, (start, end) in list(_spoken_of(place, set(map(str.lower, words))))[:_TRIED]:
        workspace.executor.next_step()
        line = lines[here.line]
        odds = await _odds_of_change(workspace, request, here, line[:start], line[start:end], new)
        willing.append((odds, here.line, line[:start] + new + line[end:]))
    if not willing or max(willing)[0] < _SURELY_WOULD:
        return None
    _, at, line = max(willing)
    lines[at] = line
    await workspace.save_written(place.path, place.text, "".join(lines))
    return place._replace(line=at)


async def set_value(
    workspace: Workspace, request: Request, values: Sequence[str], places: Sequence[Place]
) -> Place | None:
    """Where the model is readiest to write it. None if it would keep the value in each of the likeliest places."""
    willing: list[tuple[float, Place, str]] = []
    for place in [one for one in places[:_TRIED] if one.score >= _RUNNER_UP * places[0].score]:
        lines, place = lines_of(place.text), _above_its_text(place, values)
        if not lines or not (slot := _slot(line := lines[place.line], values)):
            continue
        start, end, new = slot
        if start and line[start - 1] in "\"'`":
            new = new.replace(line[start - 1], f"\\{line[start - 1]}")
        rest = lines[place.line + 1 :]
        if (
            len(values) == 1 and not line[end + 1 :].strip() and place.path.endswith(".py") and _STRING.search(line)
        ):  # the text goes on below
            while rest and line.rstrip().endswith(("'", '"')) and (piece := _PIECE.match(rest[0])):
                line, rest = line.rstrip() + piece["after"], rest[1:]
        if NUMBER.fullmatch(new):
            rest[:_NEARBY] = [_with_number_in_texts(one, line[start:end], new) for one in rest[:_NEARBY]]
        text = "".join([*lines[: place.line], line[:start] + new + line[end:], *rest])
        if len(values) == 1 and _is_a_like_item(place, (start, end)):  # nothing says that this one is to go
            text = "".join(like_items.with_one_more(lines, place.line, (start, end), new))
        if flaws.flaw_of(place.path, place.text, text) or not _is_whole(new, request.subject, text):
            continue
        workspace.executor.next_step()
        odds = await _odds_of_change(workspace, request, place, line[:start], line[start:end], new)
        if odds >= _WOULD:
            willing.append((odds * place.score, place, text))
        if odds >= _SURELY_WOULD:
            break
    if not willing:
        return None
    _, place, text = max(willing, key=lambda one: one[0])
    await workspace.save_written(place.path, place.text, text)
    return place


async def picked_settings(
    workspace: Workspace, request: Request, values: Sequence[str], texts: Mapping[str, str]
) -> list[Place]:
    """The setting that the model takes the request to mean, which need not share a word with it."""
    found: dict[str, Place] = {}
    for path, text in texts.items():
        for at, line in enumerate(lines_of(text)) if is_settings(path) else ():
            slot, key = _slot(line, values), trim.key_of(line)
            if slot and key and ("." in line[slot[0] : slot[1]]) == ("." in slot[2]) and len(found) < _MOST_SETTINGS:
                found.setdefault(key, Place(path, text, regions.around(path, text, at), None, 1, at))
    if len(found) < 2:
        return list(found.values())
    odds = await _odds_of_keys(workspace, request, {key: place.best_line for key, place in found.items()})
    return [place for share, place in zip(odds, found.values(), strict=True) if share > _PICKED]


async def picked_key(workspace: Workspace, request: Request, place: Place) -> Place:
    """Of the keys of that file with a word of the request, the one that the model takes it to mean."""
    wanted, lines = topic(request.subject) - topic(place.path), lines_of(place.text)
    shared = {at: len(topic(trim.key_of(line)) & wanted) for at, line in enumerate(lines)}
    fitting = [at for at in sorted(shared, key=lambda at: (-shared[at], abs(at - place.line))) if shared[at]]
    found = {trim.key_of(lines[at]): at for at in reversed(fitting[:_MOST_SETTINGS])}
    if not found or (shared[place.line] == shared[fitting[0]]) or regions.literals_in(request.subject):
        return place
    found = {trim.key_of(lines[place.line]) or lines[place.line].strip()[:40]: place.line} | found
    odds = await _odds_of_keys(workspace, request, {key: lines[at] for key, at in found.items()})
    at = max(zip(odds, found.values(), strict=True))[1]
    return place._replace(line=at, region=regions.around(place.path, place.text, at))


async def _odds_of_keys(workspace: Workspace, request: Request, lines: Mapping[str, str]) -> list[float]:
    listed = "\n".join(f"- {mask(line).strip()[:60]}" for line in lines.values())
    prompt = PROMPTS["pick_setting"]["ask"].format(listed=listed, request=request.subject)
    return await workspace.turn.choose(
        prompt, [f"{key}`" for key in lines], prefill=PROMPTS["pick"]["prefill"], spaced=False
    )


async def _odds_of_change(
    workspace: Workspace, request: Request, place: Place, before: str, old: str, new: str
) -> float:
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
    _, changed = await workspace.turn.choose(
        await briefed(workspace.turn, prompt, place.path), (old, new), prefill=prefill, spaced=False
    )
    return changed
