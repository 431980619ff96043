"""The same change in many places. The model says what marks them; code lists them, and changes each in turn."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence

from hearth.services.agent.context.questions import reply_to
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import quotes_in, topic
from hearth.services.agent.edit import flaws, regions, splice
from hearth.services.agent.edit.generate import Request
from hearth.services.agent.edit.places import Place, is_prose
from hearth.services.agent.edit.regions import Region
from hearth.services.agent.edit.rewriting import Rewriter
from hearth.services.agent.edit.trim import Latitude
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.syntax.languages import is_test, language_of

_MOST_PLACES = 200
_MOST_REWRITTEN = 20


def files_in_scope(workspace: Workspace, request: str) -> list[str]:
    """Those that the request names, or that lie in the folders that it names; else all."""
    folders = tuple(f"{folder}/" for folder in workspace.folders_named(request))
    inside = [path for path in workspace.files if path.startswith(folders)]
    return workspace.files_named(request) or inside or workspace.files


def replaced_in(text: str, old: str, new: str) -> str:
    start = r"(?<!\w)" if old[0].isalnum() or old[0] == "_" else ""
    end = r"(?!\w)" if old[-1].isalnum() or old[-1] == "_" else ""
    pattern = start + re.escape(old) + end
    if old in new:  # what has the new text already must not get it twice
        return re.sub(f"{re.escape(new)}|{pattern}", lambda _: new, text)
    # The request may spell the new text with the marks around it, and the old one without.
    if (marked := re.fullmatch(r"([^\w\s]+)\w.*?([\]}>]+)", new)) and not old.startswith(marked[1]):
        pattern = f"{re.escape(marked[1] + old + marked[2])}|{pattern}"
    return re.sub(pattern, lambda _: new, text)


async def replace(workspace: Workspace, old: str, new: str, paths: Sequence[str]) -> None:
    """All the files or none."""
    allowed = set(paths)
    holding = dict.fromkeys(path for path, _ in await workspace.grep(re.escape(old)) if path in allowed)
    changes = [(path, text, replaced_in(text, old, new)) for path in holding for text in [await workspace.read(path)]]
    changes = [(path, text, changed) for path, text, changed in changes if changed != text]
    if not changes:
        raise StepFailed(f"{old} does not occur {'in ' + paths[0] if len(paths) == 1 else 'here'}.")
    for index, (path, text, changed) in enumerate(changes):
        changes[index] = path, text, flaws.with_imports(workspace, path, text, changed)
        if flaw := flaws.flaw_of(path, text, changes[index][2]):
            raise StepFailed(f"With {new} for {old}, {path} would be broken: {flaw}.")
    for path, text, changed in changes:
        await workspace.change(path, text, changed)


async def prepend(workspace: Workspace, line: str, paths: Sequence[str]) -> None:
    for path in paths:
        lines = lines_of(text := await workspace.read(path))
        if line not in map(str.strip, lines[:3]):
            at = 1 if text.startswith("#!") else 0
            await workspace.change(path, text, "".join([*lines[:at], f"{line}\n", *lines[at:]]))


def _bare(word: str) -> str:
    """Without the sentence's punctuation. A bracket that closes an argument is the word's own."""
    bare = word.strip("\"'`.,;:!?()")
    if lacking := max(bare.count("(") - bare.count(")"), 0):
        end = word.index(bare) + len(bare)
        whole = re.match(rf"[^)]*(?:\)[^)]*){{{lacking - 1}}}\)", word[end:])
        return bare + whole[0] if whole else bare
    return bare


async def marker_in(workspace: Workspace, request: str) -> tuple[str, str]:
    """The text that marks the places, which the request has, and what the model says takes its place."""
    words = list(map(_bare, request.split()))
    words += [word.removesuffix("s") for word in words]
    choices = [word for word in dict.fromkeys([*quotes_in(request), *words]) if word and "\n" not in word][:80]
    marking = [one for one in choices if topic(one)]
    if not marking:
        return "", ""
    found, put = (
        " | ".join(json.dumps(one, ensure_ascii=False) for one in some)
        for some in (marking, [*choices, "nothing", "more"])
    )
    reply = await reply_to(
        workspace.turn, "marker", request, 60, grammar=f'root ::= "Find: " ({found}) "\\nPut: " ({put})'
    )
    said = dict(re.findall(r"(?m)^(Find|Put): *(.*?) *$", reply.text))
    return said.get("Find", "") if said.get("Find") in marking else "", said.get("Put", "")


class BulkEdit:
    def __init__(self, workspace: Workspace, request: Request, latitude: Latitude) -> None:
        self._workspace, self._request, self._latitude = workspace, request, latitude

    async def places(self, marker: str, scope: Sequence[str]) -> dict[str, list[int]]:
        """The lines that have the marker, by file."""
        found: defaultdict[str, list[int]] = defaultdict(list)
        start, allowed = r"(?<!\w)" if marker[0].isalnum() else "", set(scope)
        for path, line in await self._workspace.grep(start + re.escape(marker)):
            if path in allowed:
                found[path].append(line)
        if not self._latitude.may_delete:
            return dict(found)
        # Documents and tests that only speak of it lose nothing, unless no code has it.
        source = [path for path in found if language_of(path, "").grammar and not is_test(path)]
        kept = {path: lines for path, lines in found.items() if not (is_prose(path) or (source and is_test(path)))}
        return kept or dict(found)

    async def apply(self, marker: str, places: dict[str, list[int]]) -> None:
        if (count := sum(map(len, places.values()))) > _MOST_PLACES:
            raise StepFailed(f"{count} lines have {marker}, and Hearth changes {_MOST_PLACES} at most. Name a folder.")
        rewriter = Rewriter(self._workspace, self._request, self._latitude)
        changed: dict[str, tuple[str, str]] = {}
        asked = 0
        for path, numbers in places.items():
            old = text = await self._workspace.read(path)
            done_from = len(lines_of(text))
            for line in sorted(set(numbers) - self._only_mentions(path, text, marker), reverse=True):
                region = regions.statement_at(path, text, line)
                if region.end > done_from:
                    continue
                done_from = region.start
                if self._latitude.may_delete:
                    text = _without(path, text, region) if _is_all_about(path, text, region, marker) else text
                    continue
                if (asked := asked + 1) > _MOST_REWRITTEN:
                    raise StepFailed(f"Over {_MOST_REWRITTEN} places each need the model. Name a file or a folder.")
                candidate = await rewriter.candidate(Place(path, text, region, None, 1))
                if candidate.flaw:
                    raise StepFailed(f"Nothing was changed. In the model's try at {path}:{line + 1}, {candidate.flaw}.")
                text = candidate.text
            if text != old:
                changed[path] = old, flaws.with_imports(self._workspace, path, old, flaws.with_right_commas(path, text))
        if not changed:
            raise StepFailed(f"Each line with {marker} also does something else, so none was removed.")
        for path, (old, new) in changed.items():
            if flaw := flaws.flaw_of(path, old, new):
                raise StepFailed(f"The change would break {path}: {flaw}.")
        for path, (old, new) in changed.items():
            await self._workspace.change(path, old, new)

    def _only_mentions(self, path: str, text: str, marker: str) -> set[int]:
        """The lines of docstrings, where code is only an example."""
        is_code = bool(re.search(r"[(.]", marker)) or self._latitude.may_delete
        return regions.docstring_lines(path, text) if is_code and not self._latitude.may_comment else set()


def _is_all_about(path: str, text: str, region: Region, marker: str) -> bool:
    """Whether the lines can go whole: they are a comment, its key, import or call, or a call that prints it."""
    code = splice.shown(text, region)
    if is_prose(path) or code.startswith(("#", "//")):
        return True
    if not language_of(path, text).grammar:
        return bool(re.match(rf"""[-"' ]*{re.escape(marker)}(?![\w-])""", code))
    if re.search(rf"""\b(?:import|from|require|use)\b[ ("']+{re.escape(marker)}(?![\w-])""", code):
        return True
    is_a_call = re.match(rf"(?:[\w.]+\.)?{re.escape(marker)}[\w.]*(?:!?\(|;|$)", code)
    return bool(is_a_call or re.match(rf"""[\w.:]+!?\(\s*f?["'`][^"'`]*{re.escape(marker)}""", code))


def _without(path: str, text: str, region: Region) -> str:
    new = splice.replaced(text, region, [])
    if language_of(path, text).name == "python" and syntax.added_problem(path, text, new):  # it was all of its block
        return splice.replaced(text, region, [f"{splice.indent_of(lines_of(text)[region.start])}pass\n"])
    return new
