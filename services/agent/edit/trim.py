"""Keeps of a rewrite only what can have been meant, and puts back what it lost or reflowed."""

import ast
import difflib
import re
from typing import NamedTuple

from hearth.services.agent.edit import splice
from hearth.services.agent.edit.regions import Region
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.syntax.languages import language_of

_COMMENT = re.compile(r"\s*(?:#(?![!\[]|include|define|if|end|pragma)|//|/\*.*\*/\s*$|;)")
_STRING_OR_COMMENT = re.compile(
    r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|(?P<hash>\s+#.*)|(?P<slashes>\s+//.*)"""
)
_ELISION = re.compile(r"(?m)^\s*(?:(?:#|//)\s*)?\.\.\.")
_LONGEST_REFLOW = 12  # lines


class Latitude(NamedTuple):
    """What the request is for, beyond changing and adding code."""

    may_delete: bool = False
    may_comment: bool = False


def _docstring_span(code: str) -> tuple[int, int] | None:
    """The lines of a Python definition's docstring, or the empty span where one would stand."""
    tree = syntax.python_tree(code)
    if not tree or not tree.body or not isinstance(node := tree.body[0], ast.FunctionDef | ast.AsyncFunctionDef):
        return None
    first, lines = node.body[0], lines_of(code)
    if lines[first.lineno - 1][: first.col_offset].strip():
        return None
    if ast.get_docstring(node) is not None:
        return first.lineno - 1, first.end_lineno or first.lineno
    at = min([first.lineno, *(one.lineno for one in getattr(first, "decorator_list", []))]) - 1
    while not lines[at - 1].strip() or lines[at - 1].lstrip().startswith("#"):
        at -= 1
    return at, at


def without_docstring(code: str) -> str:
    """A docstring costs time to read and to copy, and a small model rewords it."""
    span, lines = _docstring_span(code), lines_of(code)
    if not span or span[1] - span[0] < 2 or not "".join(lines[span[1] :]).strip():
        return code
    return "".join(lines[: span[0]]) + "".join(lines[span[1] :]).lstrip("\n")


def bare_code(path: str, text: str, region: Region) -> str:
    """A definition as the model is shown it, where its docstring is not to change."""
    code = splice.shown(text, region)
    return without_docstring(code) if path.endswith(".py") else code


def _with_docstring_of(old: str, new: str) -> str:
    theirs, ours = _docstring_span(old), _docstring_span(new)
    if not theirs or not ours:
        return new
    lines = lines_of(new)
    return "".join([*lines[: ours[0]], *lines_of(old)[theirs[0] : theirs[1]], *lines[ours[1] :]])


def with_only_the_docstring(old: str, new: str) -> str:
    """The old code under the new docstring, if the rewrite has a new one."""
    documented = _with_docstring_of(new, old)
    return documented if _docstring_span(new) and documented.split() != old.split() else new


def _with_markers(old: str, new: str) -> str:
    """A Python head with its `/` put back. Small models have seldom seen one, and drop it."""
    before = re.match(r"(?:async )?def .*?(\w+)(?:[:=][^,]*)?, /[,)]", old)
    if not before or re.search(r", /[,)]", new):
        return new
    return re.sub(rf"(?<=[( ])({before[1]}(?:[:=][^,()\[]*)?)(?=[,)])", r"\1, /", new, count=1)


def in_style_of(old: list[str], new: list[str]) -> list[str]:
    """With the file's own unit of indentation."""

    def unit(lines: list[str]) -> str:
        return min(
            filter(None, (splice.indent_of(line) for line in lines if line.strip()[:1] not in "*")), key=len, default=""
        )

    theirs, ours = unit(old), unit(new)
    if not theirs or not ours or theirs == ours or " " in (theirs, ours):
        return new
    return [re.sub(f"^(?:{ours})+", lambda found: theirs * (len(found[0]) // len(ours)), line) for line in new]


class _Trimmer:
    def __init__(self, path: str, text: str, region: Region, latitude: Latitude) -> None:
        language, lines = language_of(path, text), lines_of(text)
        self._is_prose = language.name in ("markdown", "rst", "text")
        self._is_code = bool(language.grammar)
        self._comment = "hash" if language.family in ("python", "ruby", "shell", "") else "slashes"
        self._keeps_comments = not (latitude.may_comment or self._is_prose)
        self._region, self._latitude = region, latitude
        self._margin = splice.margin_of(lines, region)
        self.old = lines_of(splice.shown(text, region))
        self.real = [line.rstrip("\n") + "\n" for line in lines[region.start : region.end]]

    def _split(self, line: str) -> tuple[str, str]:
        """A line's code, and the comment at its end."""
        for found in _STRING_OR_COMMENT.finditer(line) if self._keeps_comments else ():
            if found[self._comment]:
                return line[: found.start()], found[0].rstrip()
        return line.rstrip(), ""

    def _is_remark(self, line: str) -> bool:
        return not line.strip() or (self._keeps_comments and bool(_COMMENT.match(line)))

    def _meaning(self, lines: list[str]) -> str:
        """The same for lines that differ only in how they are laid out."""
        if not self._is_code:
            joined = "".join(self._split(line)[0] + "\n" for line in lines)
            return " ".join(joined.split()) if self._is_prose else re.sub(r",\n", "\n", joined)
        code = " ".join(self._split(line)[0].strip() for line in lines).replace("'", '"')
        code = re.sub(r'("(?:[^"\\]|\\.)*")|,\s*(?=[)\]}])|[,;]$|\s+', lambda found: found[1] or "", code)
        return splice.indent_of(lines[0]) + code

    def _statements(self, lines: list[str]) -> list[list[str]]:
        """Lines, grouped as far as their round and square brackets reach."""
        found, depth = list[list[str]](), 0
        for line in lines:
            if depth <= 0:
                found.append([])
                depth = 0
            found[-1].append(line)
            if not self._is_remark(line):
                code = _STRING_OR_COMMENT.sub("", self._split(line)[0])
                depth += sum(map(code.count, "([")) - sum(map(code.count, ")]"))
        return found

    def _laid_out_as_before(self, new: list[str]) -> list[str]:
        def meaning(lines: list[str]) -> str:
            code = [line for line in lines if not self._is_remark(line)]
            return self._meaning(code) if code else ""

        # Single lines are left to the comparison, which sees their commas.
        theirs = {meaning(one): one for one in self._statements(self.old) if meaning(one)}
        pairs = ((one, theirs.get(meaning(one), one)) for one in self._statements(new))
        return [line for ours, old in pairs for line in (old if len(old) + len(ours) > 2 else ours)]

    def merged(self, new: list[str]) -> list[str] | None:
        """Remarks take no part in the comparison. Each stays above the line that it was above."""
        if self._is_code:
            new = self._laid_out_as_before(new)
        kept = [at for at, line in enumerate(self.old) if not self._is_remark(line)]
        code = [at for at, line in enumerate(new) if not self._is_remark(line)]
        meanings = [self._meaning([self.old[at]]) for at in kept], [self._meaning([new[at]]) for at in code]
        written: dict[int, list[str]] = {}  # by old line, what takes its place
        added: dict[int, list[str]] = {}  # by old line, what goes before it
        lost = 0
        opcodes = difflib.SequenceMatcher(None, *meanings, autojunk=False).get_opcodes()
        is_alone = sum(opcode[0] != "equal" for opcode in opcodes) == 1
        for kind, a, a_end, b, b_end in opcodes:
            if kind == "equal":
                self._keep_commas(kept[a:a_end], [new[at] for at in code[b:b_end]], written)
                continue
            gone, fresh = self._without_reflowed(kept[a:a_end], code[b:b_end], new)
            lines = self._placed(new, fresh, gone)
            if not gone:
                after = kept[a - 1] + 1 if a and kind == "insert" else kept[a] if a < len(kept) else len(self.old)
                after = kept[a_end - 1] + 1 if kind == "replace" and fresh[:1] != code[b : b + 1] else after
                added.setdefault(after, []).extend(lines)
            elif self._stays(gone, fresh, at_an_end=a == 0 or a_end == len(kept), is_alone=is_alone):
                added.setdefault(gone[0], []).extend(lines)
            else:
                lost += max(0, len(gone) - len(fresh))
                written |= {at: [] for at in gone if not self._is_other_entry(self.old[at], lines, len(gone))}
                added.setdefault(gone[0], []).extend(lines)
                if self._is_prose and lines and gone[0] not in written and self.old[gone[0]].startswith("#"):
                    added[gone[0]].append("\n")
        if not self._latitude.may_delete and lost > max(3, len(kept) // 2):
            return None
        merged = []
        for at, line in enumerate(self.real):
            merged += [*added.get(at, []), *written.get(at, [line])]
        return merged + added.get(len(self.real), [])

    def _keep_commas(self, places: list[int], new: list[str], written: dict[int, list[str]]) -> None:
        """A line that was the last of its list, and no longer is, needs the comma that the rewrite gave it."""
        for at, line in zip(places, new, strict=True):
            code, comment = self._split(self.real[at])
            if self._split(line)[0].endswith(",") and not code.endswith(","):
                written[at] = [f"{code},{comment}\n"]

    def _without_reflowed(self, gone: list[int], fresh: list[int], new: list[str]) -> tuple[list[int], list[int]]:
        """Less the lines at either end that were only wrapped or joined."""
        for from_the_end in (False, True):
            while sizes := self._same_run(gone, fresh, new, from_the_end):
                gone, fresh = (
                    (gone[: -sizes[0]], fresh[: -sizes[1]]) if from_the_end else (gone[sizes[0] :], fresh[sizes[1] :])
                )
        return gone, fresh

    def _same_run(
        self, gone: list[int], fresh: list[int], new: list[str], from_the_end: bool
    ) -> tuple[int, int] | None:
        def runs(places: list[int], lines: list[str]) -> dict[str, int]:
            sizes = range(min(len(places), _LONGEST_REFLOW), 0, -1)
            return {
                self._meaning([lines[at] for at in (places[-n:] if from_the_end else places[:n])]): n for n in sizes
            }

        theirs, ours = runs(gone, self.old), runs(fresh, new)
        return min(((size, ours[meaning]) for meaning, size in theirs.items() if meaning in ours), default=None)

    def _placed(self, new: list[str], fresh: list[int], gone: list[int]) -> list[str]:
        """The new lines at the file's margin, with the old ones' comments and none of the model's."""
        lines = []
        first = fresh[0] if fresh else 0
        if fresh and not gone and not self._is_code and first and not new[first - 1].strip():
            first -= 1  # a new paragraph or section keeps the gap above it
        for at in range(first, fresh[-1] + 1) if fresh else ():
            if not new[at].strip():
                lines.append("\n")
            elif at in fresh:
                lines.append(f"{self._margin}{self._split(new[at])[0]}\n")
        comments = [comment for at in gone if (comment := self._split(self.real[at])[1])]
        if comments and lines:
            lines[0 if self._split(self.real[gone[0]])[1] else -1] = (
                lines[0 if self._split(self.real[gone[0]])[1] else -1][:-1] + comments[0] + "\n"
            )
        return lines

    def _stays(self, gone: list[int], fresh: list[int], *, at_an_end: bool, is_alone: bool) -> bool:
        """A model that is given an excerpt often writes back only the part that it changed."""
        if fresh or self._region.symbol:
            return False
        if self._latitude.may_delete:
            return at_an_end and not is_alone
        return at_an_end or not self._is_code

    def _is_other_entry(self, line: str, added: list[str], count: int) -> bool:
        """A model that adds an entry to settings, or changes one, often loses its neighbour."""
        if self._is_code or self._latitude.may_delete or not added:
            return False
        if (key := key_of(line)) and not self._is_prose:
            return key not in map(key_of, added)
        likeness = (difflib.SequenceMatcher(None, line.strip(), other.strip()).ratio() for other in added)
        is_a_list_entry = len(line.split()) == 1
        return (count > len(added) or line.startswith("#") or is_a_list_entry) and max(likeness) < 0.5


def key_of(line: str) -> str:
    found = re.match(r"""\s*["']?([\w.-]+)["']?\s*[:=](?!=)""", line)
    return found[1] if found else ""


def trimmed(path: str, text: str, region: Region, rewrite: str, latitude: Latitude) -> str | None:
    """The file with the rewrite in place of the region. None if the rewrite leaves parts out."""
    trimmer = _Trimmer(path, text, region, latitude)
    old = "".join(trimmer.old)
    if len(_ELISION.findall(rewrite)) > len(_ELISION.findall(old)):
        return None
    new = in_style_of(trimmer.old, [line.rstrip() + "\n" for line in lines_of(rewrite.strip("\n"))])
    if region.symbol and new and path.endswith(".py"):
        new[0] = new[0] if latitude.may_delete else _with_markers(trimmer.old[0], new[0])
        code = "".join(new)
        new = lines_of(with_only_the_docstring(old, code) if latitude.may_comment else _with_docstring_of(old, code))
    merged = trimmer.merged(new)
    if merged is None:
        return None
    return text if merged == trimmer.real else splice.replaced(text, region, merged)
