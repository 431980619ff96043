"""Applying a unified diff. A hunk is placed by its lines, since hand-written numbers and counts are often wrong."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from hearth.configs.errors import HearthError, UsageError
from hearth.configs.textfile import plain_ends
from hearth.services.agent.tools.document import lines_of, load
from hearth.services.agent.tools.saving import Edit, open_for_edit
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.diffs import FileDiff, Hunk, OtherLine, parse

_AFTER_A_HUNK = ("```", "diff -", "Index: ")
# Outside a file's header or hunk, these stand for a change that would be left out.
_CHANGES = ("@@", "Binary file", "GIT binary patch", "rename from ", "copy from ", "new mode ", "diff --", "Submodule ")


def parse_patch(patch: str) -> list[FileDiff]:
    """Refuses a patch of which any part could not be applied."""
    parts = parse(plain_ends(patch))
    files = [part for part in parts if isinstance(part, FileDiff)]
    files = [file for file in files if file.hunks or file.state != "changed" or file.mode or file.kind != "text"]
    for file in files:
        if file.kind != "text":
            raise UsageError(f"The patch has a {file.kind} change, to {file.path}. Use `git apply` in the shell.")
        if "\ufffd" in file.path + file.source:
            raise UsageError(f"The name {file.path} in the patch is not UTF-8. Use `git apply` in the shell.")
        if file.mode and file.mode.removeprefix("100") not in ("644", "664", "755", "775"):
            raise UsageError(f"The patch gives {file.path} the mode {file.mode[:20]}. Use 100644 or 100755.")
    if not files:
        raise UsageError("That is not a unified diff. It needs `--- a/PATH`, `+++ b/PATH` and `@@` lines.")
    for previous, part, following in zip([None, *parts], parts, [*parts[1:], None], strict=False):
        if not isinstance(part, OtherLine):
            continue
        if part.text.startswith(_CHANGES):
            raise UsageError(f"Line {part.number} of the patch is no change to a text file. Use `git apply`.")
        if isinstance(previous, Hunk) and part.text not in ("", "-- "):
            goes_on = isinstance(following, OtherLine) and following.text.startswith((" ", "+", "-"))
            if goes_on or not part.text.startswith(_AFTER_A_HUNK):
                raise UsageError(f"Line {part.number} of the patch does not start with a space, + or -. Correct it.")
    return files


def edits_of(ctx: ToolContext, patch: str) -> list[Edit]:
    """As with git, a rename or a copy starts from the file as it is now, and other parts from what came before."""
    files = parse_patch(patch)
    # Any other file is only moved, copied or given a mode, and may be binary.
    as_text = {file.path for file in files if file.hunks or file.state == "deleted"}
    has_form = "\r" in patch or "\ufeff" in patch
    edits: dict[Path, Edit] = {}
    deleted: list[Edit] = []
    for file in files:
        place = _place(ctx, file.path, follow=file.state == "changed")
        if place in edits and file.state not in ("changed", "deleted"):
            raise HearthError(f"The patch makes {file.path} twice. Leave one out.")
        edit = edits.pop(place, None) or _start(ctx, file, place, opaque=file.path not in as_text)
        if has_form and any(map(_changes_only_the_form, file.hunks)):
            raise HearthError(f"The patch changes the line ends or byte order mark of {file.path}. Use `git apply`.")
        text = patched(file.path, edit.new or "", file.hunks)
        if file.state != "deleted":
            edits[place] = edit._replace(new=text, executable=file.mode.endswith("5") if file.mode else edit.executable)
        elif text.strip():
            raise HearthError(f"The patch deletes {file.path}, which has lines that the patch lacks. Read it.")
        elif edit.old and not edit.copies:
            deleted.append(Edit(edit.source or place, edit.old, None))
    return [*deleted, *edits.values()]


def _place(ctx: ToolContext, written: str, *, follow: bool) -> Path:
    place = ctx.paths.for_writing(written, follow=follow)
    if os.path.islink(place):
        raise HearthError(f"{written} is a symbolic link, which a patch cannot make, move or delete. Use the shell.")
    return place


def _start(ctx: ToolContext, file: FileDiff, place: Path, *, opaque: bool) -> Edit:
    """An edit that changes no line yet."""
    if file.state == "added":
        return Edit(place, None, "")
    if file.state == "copied":
        source = ctx.readable(file.source)
        document = load(source, ctx.paths.name(source), opaque=opaque)
        return Edit(place, document, document.text, source, copies=True)
    if file.source:
        _place(ctx, file.source, follow=False)
    source, document = open_for_edit(ctx, file.source or file.path, opaque=opaque)
    return Edit(place, document, document.text, source if source != place else None)


def _changes_only_the_form(hunk: Hunk) -> bool:
    before, after = ("".join(side).removeprefix("\ufeff") for side in (hunk.before, hunk.after))
    return before == after and any(line.sign != " " for line in hunk.lines)


def patched(name: str, text: str, hunks: Sequence[Hunk]) -> str:
    lines = lines_of(text)
    finder = _Finder(lines)
    result: list[str] = []
    done = 0
    for number, hunk in enumerate(hunks, 1):
        places = finder.places(hunk, done)
        if len(places) != 1:
            trouble = f"fits {name} in {len(places)} places. Add context" if places else f"does not fit {name}. Read it"
            raise HearthError(f"Hunk {number} {trouble}, and make the patch again. Nothing was changed.")
        result += lines[done : places[0]]
        done = places[0]
        for line in hunk.lines:
            if line.sign == "+":  # a file that has a byte order mark keeps it by itself
                result.append(line.text.removeprefix("\ufeff") if text and not result else line.text)
                continue
            if line.sign == " ":
                result.append(lines[done])
            done += 1
    result += lines[done:]
    return "".join([*(line.removesuffix("\n") + "\n" for line in result[:-1]), *result[-1:]])


class _Finder:
    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = [line.rstrip() for line in lines]
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        for at, line in enumerate(self._lines):
            self._places[line].append(at)

    def places(self, hunk: Hunk, first: int) -> list[int]:
        """Where a hunk fits, from line `first` on. If it fits where it says, only there."""
        old = [line.removeprefix("\ufeff").rstrip() for line in hunk.before]
        if not old:
            return [max(first, min(len(self._lines), hunk.old_start))]
        rarest = min(range(len(old)), key=lambda at: len(self._places[old[at]]))
        for starts in ([hunk.old_start - 1], (at - rarest for at in self._places[old[rarest]])):
            if found := [at for at in starts if at >= first and self._lines[at : at + len(old)] == old]:
                return found
        return []
