"""Unified diffs, from git, diff, Hearth or a model, as files, hunks and lines.

unidiff reads each header and hunk. It trusts a hunk's counts, which models get wrong, and stops at a diff that was
cut short. So the text is first divided by the look of its lines, and each hunk is counted again.
"""

import codecs
import re
from itertools import takewhile
from typing import Literal, NamedTuple

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

NO_FILE = "/dev/null"
UNNUMBERED = 10**9  # the start of a hunk that has none: past the end of any file
_GIT = "diff --git "
_GIT_DETAILS = re.compile(
    r"(?:old|new|new file|deleted file) mode |(?:rename|copy) (?:from|to) |(?:dis)?similarity index |index "
    r"|Binary files |GIT binary patch"
)
_NUMBERS = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))?(?: \+(\d{1,9})(?:,(\d{1,9}))?)?")
_MNEMONIC_PREFIXES = re.compile(r'diff --git "?([ciow12])/.* "?(?!\1)[ciow12]/')
_EPOCH = re.compile(r"1970-01-01 \d\d:[034][05]:00|1969-12-31 \d\d:[03]0:00")  # what `diff -N` dates no file with
State = Literal["changed", "added", "deleted", "renamed", "copied"]


class Line(NamedTuple):
    sign: str  # "+", "-" or " "
    text: str  # with its line end, if it has one
    number: int  # in the old file if it is removed, and otherwise in the new


class Hunk(NamedTuple):
    old_start: int
    new_start: int
    lines: list[Line]

    @property
    def before(self) -> list[str]:
        return [line.text for line in self.lines if line.sign != "+"]

    @property
    def after(self) -> list[str]:
        return [line.text for line in self.lines if line.sign != "-"]


class FileDiff(NamedTuple):
    path: str
    state: State
    hunks: list[Hunk]
    source: str = ""  # what it was renamed or copied from
    mode: str = ""  # as git writes it, if the file is new or its mode changes
    kind: Literal["text", "binary", "link", "submodule"] = "text"


class OtherLine(NamedTuple):
    """One that is in no header or hunk: a commit's message, a fence, or the rest of a hunk that was broken off."""

    number: int
    text: str


def files_of(diff: str) -> list[FileDiff]:
    return [part for part in parse(diff) if isinstance(part, FileDiff)]


def parse(diff: str) -> list[FileDiff | Hunk | OtherLine]:
    """All of any text, in order. A hunk is also among those of its file."""
    lines = diff.lstrip("\ufeff").replace("\r\n", "\n").rstrip("\n").split("\n")
    parts: list[FileDiff | Hunk | OtherLine] = []
    file, at = None, 0
    while at < len(lines):
        details, names = _header_at(lines, at)
        if (details or names) and (found := _file(details, names)):
            parts.append(file := found)
            at += len(details) + len(names)
        elif file and lines[at].startswith("@@") and not lines[at].startswith("@@@ -"):
            body = _body_at(lines, at)
            file.hunks.append(hunk := _hunk(lines[at], body))
            parts.append(hunk)
            at += 1 + len(body)
        else:
            parts.append(OtherLine(at + 1, lines[at]))
            at += 1
    return parts


def _header_at(lines: list[str], at: int) -> tuple[list[str], list[str]]:
    """Git's lines about a file, and the `---` and `+++` lines. Either may be missing."""
    git = lines[at : at + 1] if lines[at].startswith(_GIT) else []
    details = git + list(takewhile(_GIT_DETAILS.match, lines[at + len(git) : at + 10]))
    old, new, following = [*lines[at + len(details) : at + len(details) + 3], "", "", ""][:3]
    if old.startswith("--- ") and new.startswith("+++ "):
        names = [line[4:].partition("\t")[0].strip('" ') for line in (old, new)]
        is_header = following.startswith("@@") or NO_FILE in names
        if any(name[2:] in git[0] for name in names) if git else is_header:
            return details, [old, new]
    return details if git else [], []


def _body_at(lines: list[str], at: int) -> list[str]:
    end = at + 1
    while end < len(lines) and lines[end][:1] in " +-\\":
        if lines[end].startswith("--- ") and _header_at(lines, end)[1]:
            break
        end += 1
    body = lines[at + 1 : end]
    if body[-1:] == ["-- "] and re.match(r"\d+\.\d", "".join(lines[end : end + 1])):
        body.pop()  # it signs a mailed patch, above git's version
    # Empty lines at the end are no part of a hunk that is whole without them.
    kept = len(body)
    while kept and not body[kept - 1]:
        kept -= 1
    if numbers := _NUMBERS.match(lines[at]):
        stated = int(numbers[2] or 1), int(numbers[4] or 1)
        return next((body[:size] for size in range(kept, len(body))[:3] if _counts(body[:size]) == stated), body)
    return body


def _counts(body: list[str]) -> tuple[int, int]:
    signs = [line[:1] or " " for line in body]
    return signs.count(" ") + signs.count("-"), signs.count(" ") + signs.count("+")


def _hunk(header: str, body: list[str]) -> Hunk:
    numbers = _NUMBERS.match(header)
    old, new = (int(numbers[1]), int(numbers[3] or numbers[1])) if numbers else (UNNUMBERED, 1)
    rows: list[str] = []
    for line in body:
        if not line.startswith("\\"):
            rows.append(f"{line or ' '}\n")
        elif rows:  # "\ No newline at end of file", in any language
            rows[-1] = rows[-1].removesuffix("\n")
    old_count, new_count = _counts(rows)
    ((read,),) = PatchSet(["--- a\n", "+++ b\n", f"@@ -{old},{old_count} +{new},{new_count} @@\n", *rows])
    return Hunk(old, new, [Line(x.line_type, x.value, x.target_line_no or x.source_line_no or 0) for x in read])


def _file(details: list[str], names: list[str]) -> FileDiff | None:
    """The two parts are read apart, since a model's need not agree."""
    header = details[0] if details and details[0].startswith(_GIT) else ""
    # unidiff's patterns for the names in these two lines split them wrongly at spaces, and take minutes on long ones.
    nameless = ["GIT binary patch" if line.startswith("Binary") else line for line in details if line != header]
    try:
        git, *_ = PatchSet(f"{line}\n" for line in [f"{_GIT}a/x b/x", *nameless])
        named, *_ = PatchSet(f"{line}\n" for line in names) if names else [git]
    except UnidiffParseError:
        return None
    old, new = (named.source_file, named.target_file) if names else _halves(header.removeprefix(_GIT))
    old, new = _unquoted(old), _unquoted(new)
    if (old.startswith(("a/", NO_FILE)) and new.startswith(("b/", NO_FILE))) or _MNEMONIC_PREFIXES.match(header):
        old, new = (name if name == NO_FILE else name[2:] for name in (old, new))
    file = FileDiff(old if new == NO_FILE else new, "changed", [])
    said = {found[1]: _unquoted(found[2]) for line in details if (found := re.match(r"(\w+ (?:from|to)) (.+)", line))}
    if NO_FILE in (old, git.source_file) or _EPOCH.match(named.source_timestamp or ""):
        file = file._replace(state="added")
    elif NO_FILE in (new, git.target_file) or _EPOCH.match(named.target_timestamp or ""):
        file = file._replace(state="deleted")
    elif "rename from" in said:
        file = FileDiff(said.get("rename to", new), "renamed", [], said["rename from"])
    elif "copy from" in said:
        file = FileDiff(said.get("copy to", new), "copied", [], said["copy from"])
    if git.target_mode and git.target_mode != git.source_mode:
        file = file._replace(mode=git.target_mode)
    if git.is_symlink or git.is_submodule:
        return file._replace(kind="link" if git.is_symlink else "submodule")
    return file._replace(kind="binary") if git.is_binary_file else file


def _halves(names: str) -> tuple[str, str]:
    """A name may hold spaces. Only for a rename or a copy do the two differ, and then other lines give them."""
    return names[: len(names) // 2], names[len(names) // 2 + 1 :]


def _unquoted(name: str) -> str:
    name = name.strip()
    if not name.startswith('"'):
        return name
    escaped = codecs.decode(name[1:].removesuffix('"').encode(errors="replace"), "unicode_escape", "replace")
    return escaped.encode("latin-1", "replace").decode(errors="replace")


def quoted(name: str) -> str:
    """As git writes a name that would not be read back as it is."""
    if name == name.strip() and not re.search(r'["\\\x00-\x1f]', name):
        return name
    return '"' + re.sub(r'["\\\x00-\x1f]', lambda found: f"\\{ord(found[0]):03o}", name) + '"'
