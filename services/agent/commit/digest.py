"""What a change does, read from its syntax trees: in a few lines for a model, and in plain sentences."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from rapidfuzz.distance import OSA

from hearth.services.agent.commit.style import WORDS, imperative
from hearth.services.agent.edit.regions import comment_lines, functions, holder_of
from hearth.services.agent.repair.tests import holds_tests
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.changes import IMPORT_LINE, Edit, FileChange, SymbolChange, changed_symbols
from hearth.services.agent.tools.document import lines_of, shared_ends
from hearth.services.lib.codeindex.schema import Role
from hearth.services.lib.diffs import Line
from hearth.services.lib.files.admission import role_of
from hearth.services.lib.masking.placeholders import mask
from hearth.services.lib.syntax.languages import language_of

_ORDER = (Role.CODE, Role.EXAMPLE, Role.DATA, Role.PROSE, Role.TEST)
_VERSION = re.compile(r"(?<![\w.])v?\d+(?:\.\d+)+(?:[-.]?[a-z]+\.?\d*)?|(?<=@)v\d+\b")
_CI = re.compile(r"\.github/|\.gitlab-ci|\.travis|\.circleci/|\.?appveyor|Jenkinsfile|\.ci/")
_CHANGELOG = re.compile(r"(?i)(?:changelog|changes|history|news)(?:\.(?:md|rst|txt))?")
_LONGEST_ENTRY = 72
_LONGEST_LINE = 110
_LINES_OF_A_SIDE = 4
_MOST_EDITS = 20  # of one file
_MOSTLY = 3  # times as many words
_LONGEST_QUOTED = 32
_MOST_NAMED = 3
_MOST_IN_A_BODY = 12


def role(change: FileChange) -> Role:
    found = role_of(change.path, language_of(change.path, change.new or ""))
    if found is Role.PROSE and os.path.basename(change.path).startswith("."):
        return Role.DATA
    return Role.TEST if found is Role.CODE and holds_tests(change.path) else found


def _definitions(change: FileChange) -> list[SymbolChange]:
    """Without those that come and go inside a function, or among the tests of a file of code."""
    found = []
    for one in changed_symbols(change):
        symbols = syntax.symbols_of(change.path, (change.new if one.new else change.old) or "")
        is_local = one.symbol.parent >= 0 and symbols[one.symbol.parent] in functions(symbols)
        is_a_test = role(change) is Role.CODE and re.match(r"tests?(?:\.|$)", one.symbol.qualified)
        if not is_a_test and not (is_local and not (one.old and one.new)):
            found.append(one)
    return found


def by_weight(changes: Sequence[FileChange]) -> list[FileChange]:
    """Code before what goes with it, and the most changed first."""
    return sorted(changes, key=lambda c: (bool(c.unread), _ORDER.index(role(c)), -len(c.lines("+") + c.lines("-"))))


def conventional_type(changes: Sequence[FileChange]) -> str:
    """Empty if the change is to code, where the paths do not tell."""
    if all(_CI.match(change.path) for change in changes):
        return "ci"
    main = by_weight(changes)[0]
    roles = {role(change) for change in changes}
    if Role.CODE in roles:
        return "docs" if all(_only_comments(one) for one in changes if role(one) is Role.CODE) else ""
    return "test" if Role.TEST in roles else "chore" if role(main) is Role.DATA else "docs"


def _only_comments(change: FileChange) -> bool:
    sides = [
        (change.lines(sign), comment_lines(change.path, text or ""))
        for sign, text in (("-", change.old), ("+", change.new))
    ]
    is_comment = [line.number - 1 in comments for lines, comments in sides for line in lines if line.text.strip()]
    return bool(is_comment) and all(is_comment)


def place_of(change: FileChange, edit: Edit) -> str:
    """The definition that holds an edit, or the heading or section above it."""
    text, line = (change.new, edit.line) if edit.added else (change.old, edit.removed[0].number)
    language = language_of(change.path, text or "")
    if language.grammar:
        holder = holder_of(line - 1, syntax.symbols_of(change.path, text or ""))
        return holder.qualified if holder else ""
    above = "".join(lines_of(text or "")[: line - 1])
    if role(change) is Role.PROSE:
        above = re.sub(r"(?ms)^```.*?(?:^```|\Z)", "", above)
        headings = re.findall(r"(?m)^#+ +(.+)|^(\w.*)\n[=~^-]{3,}$", above)
    else:
        headings = re.findall(r"(?m)^\[+([^\]\n]+)\]+$|^ {0,2}\"?([\w-]+)\"?: *[{\[]?$", above)
    return re.sub(r" *!?\[.*", "", "".join(headings[-1])).rstrip(":")[:60] if headings else ""


def main_files(changes: Sequence[FileChange]) -> list[FileChange]:
    """Those that the change is about, and not the tests and documents that go with them."""
    changes = by_weight(changes)
    return [one for one in changes if (role(one), bool(one.unread)) == (role(changes[0]), bool(changes[0].unread))]


def digest_of(changes: Sequence[FileChange], characters: int) -> str:
    """A small model sums up what it read last, so it is shown the main files alone, and the most changed at the end."""
    main, parts = main_files(changes)[:_MOST_NAMED], list[str]()
    for change in main:
        room = characters - sum(map(len, parts))
        share = room if change is main[-1] else room * 2 // 3
        said = {"added": "new file ", "deleted": "deleted file ", "renamed": f"{change.diff.source} renamed to "}
        part = said.get(change.diff.state, "") + change.path
        for line in _lines_about(change) if change.diff.state != "deleted" else ():
            if len(part) + len(line) > share:
                break
            part += f"\n{line}"
        parts.insert(0, part)
    return mask("\n".join(parts))


def _lines_about(change: FileChange) -> Iterator[str]:
    whole = {"+": set[int](), "-": set[int]()}
    for one in _definitions(change):
        symbol = one.symbol
        if not (one.old and one.new) and symbol.end > symbol.start:
            whole["+" if one.new else "-"].update(range(symbol.lead, symbol.end + 1))
            summary = f": {symbol.doc.splitlines()[0][:_LONGEST_LINE]}" if one.new and symbol.doc.strip() else ""
            yield f"{'added' if one.new else 'removed'} {symbol.kind} {symbol.qualified}{summary}"
    if 2 * len(whole["+"]) > len(change.lines("+")):  # the rest only makes room for the new definitions
        return
    left_out = _side_issues(change)
    for place, edits in groupby(change.edits()[:_MOST_EDITS], lambda edit: place_of(change, edit)):
        rows = []
        for edit in edits:
            old, new = (
                [
                    " ".join(line.text.split())
                    for line in side
                    if line.number not in whole[line.sign] and line not in left_out
                ]
                for side in (edit.removed, edit.added)
            )
            rows += _rows([one for one in old if one not in new], [one for one in new if one not in old])
        yield from [f"in {place}:\n{rows[0]}", *rows[1:]] if place and rows and role(change) is not Role.DATA else rows


def _side_issues(change: FileChange) -> set[Line]:
    """The imports and reworded comments of a file whose other code changes too."""
    lines = [line for line in change.lines("-") + change.lines("+") if line.text.strip()]
    found = {line for line in lines if IMPORT_LINE.match(line.text)}
    old, new = comment_lines(change.path, change.old or ""), comment_lines(change.path, change.new or "")
    comments = {line for line in lines if line.number - 1 in (old if line.sign == "-" else new)}
    if {line.sign for line in comments} == {"-", "+"}:
        found |= comments
    return found if len(found) < len(lines) and language_of(change.path, "").grammar else set()


def _rows(old: list[str], new: list[str]) -> list[str]:
    old, new = ([text for text in side if re.search(r"\w", text)] for side in (old, new))
    if len(old) == len(new) and all(
        pairs := [_within_a_line(*pair) for pair in zip(old, new, strict=True)][:_MOST_EDITS]
    ):
        return pairs[:_LINES_OF_A_SIDE]
    sides = (("old:", old), ("new:", new)) if old and new else (("removed:", old), ("added:", new))
    return [f"{label} {text[:_LONGEST_LINE]}" for label, side in sides for text in side[:_LINES_OF_A_SIDE]]


def _difference(old: str, new: str) -> tuple[int, str, str]:
    """Where two lines part, and what each has before they meet again."""
    before, after = (re.findall(r"\w[\w.]*\w|\w|\W", text) for text in (old, new))
    first, last = shared_ends(before, after)
    went, came = ("".join(side[first : len(side) - last]).strip(" ,") for side in (before, after))
    return len("".join(after[:first])), went, came


def _within_a_line(old: str, new: str) -> str:
    """A small model cannot spot the difference between two lines, so it is spelt out where it is small."""
    at, went, came = _difference(old, new)
    if 2 * max(len(went), len(came)) > max(len(old), len(new)) or max(len(went), len(came)) > _LONGEST_LINE // 2:
        return ""
    start = max(0, at - _LONGEST_LINE // 2)
    what = f"changed `{went}` to `{came}`" if went and came else f"added `{came}`" if came else f"removed `{went}`"
    return f"{new[start : start + _LONGEST_LINE]}\n^ {what}"


def _has_a_secret(changes: Sequence[FileChange]) -> bool:
    text = "".join(line.text for change in changes for line in change.lines("-") + change.lines("+"))
    return mask(text) != text


def _one_small_edit(main: Sequence[FileChange]) -> str:
    """The subject for a change to a few words of one line."""
    old, new = ([line.text.strip() for one in main for line in one.lines(sign) if line.text.strip()] for sign in "-+")
    if len(old) > 1 or len(new) > 1 or len(main) > 1 or _has_a_secret(main):
        return ""
    _, went, came = _difference("".join(old), "".join(new))
    if not 0 < len(went + came) <= _LONGEST_QUOTED or "`" in went + came:
        return ""
    place = sole_place(main)
    if went and came:
        return f"Change `{went}` to `{came}` in {place}"
    return f"Add `{came}` to {place}" if came else f"Remove `{went}` from {place}"


def verbs_for(changes: Sequence[FileChange]) -> list[str]:
    """Those that a subject may start with. Left to itself, a small model says that everything adds something."""
    main = main_files(changes)
    old, new = (
        Counter(re.findall(r"\w+", "".join(line.text for one in main for line in one.lines(sign)))) for sign in "-+"
    )
    went, came = (old - new).total(), (new - old).total()
    shape = "adds" if came > _MOSTLY * went else "removes" if went > _MOSTLY * came else "replaces"
    return list(WORDS["subject"]["verbs"][shape])


def changes_code(changes: Sequence[FileChange]) -> bool:
    return any(language_of(one.path, "").grammar and not _only_comments(one) for one in main_files(changes))


def new_names(changes: Sequence[FileChange]) -> list[str]:
    """Of the definitions that are most of what the main files gain."""
    main = main_files(changes)
    new = [one.new for change in main for one in _definitions(change) if one.new and not one.old]
    is_most = 2 * sum(symbol.end - symbol.lead + 1 for symbol in new) > sum(len(one.lines("+")) for one in main)
    return [part for symbol in new for part in symbol.qualified.split(".")] if is_most else []


def sole_place(changes: Sequence[FileChange]) -> str:
    """The one definition that is edited, or else the one file."""
    main = main_files(changes)
    symbols = [one for change in main for one in _definitions(change)]
    if len(symbols) == 1 and symbols[0].old and symbols[0].new and symbols[0].symbol.kind != "variable":
        return symbols[0].symbol.qualified
    return os.path.basename(main[0].path) if len(main) == 1 else ""


def certain_subject(changes: Sequence[FileChange]) -> str:
    """For a change that code can describe in full."""
    states, read = {change.diff.state for change in changes}, [change for change in changes if not change.unread]
    if states == {"deleted"}:
        return f"Remove {_files(changes)}"
    if states == {"renamed"} and not any(change.diff.hunks for change in changes):
        if len(changes) == 1:
            return f"Rename {changes[0].diff.source} to {changes[0].path}"
        folders = {os.path.dirname(change.path) for change in changes}
        return (
            f"Move {_files(changes)} to {min(folders) or 'the top'}" if len(folders) == 1 else f"Move {_files(changes)}"
        )
    if not any(change.diff.hunks for change in changes):
        return f"Change the mode of {_files(changes)}" if all(c.diff.mode for c in changes) else plain_subject(changes)
    if _has_a_secret(read):
        return ""
    if (entry := _changelog_entry(read)) or states != {"changed"}:
        return entry
    if swap := _only_swap(read, _VERSION):
        return _bump(read, *swap)
    swap = _only_swap(read, re.compile(r"\w+"))
    names = [(one.old and one.old.name, one.new and one.new.name) for change in read for one in _definitions(change)]
    if swap and (swap[0], None) in names and (None, swap[1]) in names:
        return f"Rename {swap[0]} to {swap[1]}"
    if swap and _is_a_typo(*swap) and all(role(one) is Role.PROSE or _only_comments(one) for one in read):
        return f'Correct "{swap[0]}" to "{swap[1]}" in {_files(read)}'
    if all(map(_is_only_laid_out_anew, read)):
        return f"Reformat {_files(read)}"
    # A small model takes what a comment says for what the change does.
    main = main_files(changes)
    is_commentary = all(language_of(one.path, "").grammar and _only_comments(one) for one in main)
    return plain_subject(changes) if is_commentary else ""


def _changelog_entry(changes: Sequence[FileChange]) -> str:
    """The author's own words for the change, if they wrote one short entry. A change to the log alone is only that."""
    logs = [change for change in changes if _CHANGELOG.fullmatch(os.path.basename(change.path))]
    if logs and len(logs) == len(changes):
        return f"Update {_files(logs)}"
    added = "".join(line.text for change in logs for line in change.lines("+"))
    entries = [" ".join(one.split()).rstrip(".") for one in re.findall(r"(?m)^ *[-*] +(.+(?:\n +[^-*\s].*)*)", added)]
    others = [change for change in changes if change not in logs]
    is_a_release = bool(re.search(r"(?m)^[#\[ v]*\d+\.\d", added) or _only_swap(others, _VERSION))
    if len(entries) != 1 or is_a_release or len(entries[0]) > _LONGEST_ENTRY or any(one.lines("-") for one in logs):
        return ""
    verb, gap, rest = entries[0].partition(" ")
    return imperative(verb) + gap + rest


def _is_a_typo(old: str, new: str) -> bool:
    return old.isalpha() and len(new) > 3 and OSA.distance(old, new) == 1


def _is_only_laid_out_anew(change: FileChange) -> bool:
    if change.path.endswith((".py", ".yml", ".yaml")):  # where indentation has a meaning
        old_indents, new_indents = (
            [len(line.text) - len(line.text.lstrip()) for line in change.lines(sign) if line.text.strip()]
            for sign in "-+"
        )
        if old_indents != new_indents:
            return False
    tokens = re.compile(r"\w+" if _only_comments(change) else r"""\w+|"[^"\n]*"|'[^'\n]*'|\S""")
    old, new = (tokens.findall("".join(line.text for line in change.lines(sign))) for sign in "-+")
    return old == new


def _only_swap(changes: Sequence[FileChange], word: re.Pattern[str]) -> tuple[str, str] | None:
    """The word that became another everywhere, if that is all."""
    swaps = set()
    for edit in (edit for change in changes for edit in change.edits()):
        old, new = ("".join(line.text for line in side) for side in (edit.removed, edit.added))
        if word.sub("\0", old) != word.sub("\0", new):
            return None
        swaps |= {pair for pair in zip(word.findall(old), word.findall(new), strict=True) if pair[0] != pair[1]}
    return swaps.pop() if len(swaps) == 1 else None


def _bump(changes: Sequence[FileChange], old: str, new: str) -> str:
    lines = [line.text for change in changes for line in change.lines("+") if new in line.text]
    names = {"".join(re.findall(r"[A-Za-z_@][\w./@-]*\w", line.partition(new)[0])[-1:]) for line in lines}
    is_up = [*map(int, re.findall(r"\d+", new))] > [*map(int, re.findall(r"\d+", old))]
    name = "version" if {one.strip("_").lower() for one in names} == {"version"} else min(names)
    if name != "version" and (len(names) > 1 or not name or any(role(one) is not Role.DATA for one in changes)):
        return ""
    return f"{'Bump' if is_up else 'Change'} {name} from {old} to {new}"


def plain_subject(changes: Sequence[FileChange]) -> str:
    """It says little, and is true of any change."""
    changes, main = by_weight(changes), main_files(changes)
    if all(change.diff.state == "added" for change in main):
        return f"Add {_files(main)}"
    new, gone = ([one for one in changes if one.diff.state == state] for state in ("added", "deleted"))
    if new and len(new) + len(gone) == len(changes):
        return f"Add {_files(new)}" + (f" and remove {_files(gone)}" if gone else "")
    if (swap := _only_swap(main, re.compile(r"\w+"))) and len(main) == 1 and not _has_a_secret(main):
        return f"Replace {swap[0]} with {swap[1]} in {_files(main)}"
    is_within = all(one.old and one.new for change in main for one in _definitions(change))
    if is_within and not any(map(_only_comments, main)) and (subject := _one_small_edit(main)):
        return subject
    if all(map(_only_comments, main)) and role(main[0]) is not Role.PROSE:
        places = [one.symbol.qualified for change in main for one in _definitions(change)]
        if 0 < len(places) <= _MOST_NAMED and len(_listed(places)) < 45:
            return f"Update the comments of {_listed(places)}"
        return f"Update comments in {_files(main)}"
    if role(main[0]) is Role.TEST and len(changes) <= _MOST_NAMED:
        has_lost = any(line.text.strip() for change in main for line in change.lines("-"))
        return f"Update the tests in {_files(main)}" if has_lost else f"Add tests to {_files(main)}"
    clauses = _clauses(main) if len(main) <= _MOST_NAMED else []
    if said := next((one for one in (", ".join(clauses), *clauses[:1]) if 0 < len(one) < 65), ""):
        where = f" in {_files(main)}" if len(main) == 1 and len(said) < 45 else ""
        return f"{said[0].upper()}{said[1:]}{where}"
    places = list(dict.fromkeys(place_of(main[0], edit) for edit in main[0].edits()[:_MOST_EDITS]))
    if len(changes) == 1 and len(places) == 1 and places[0]:
        return f'Update the "{places[0]}" section of {_files(main)}'
    return f"Update {_files(changes if len(changes) <= _MOST_NAMED else main)}"


def _clauses(changes: Sequence[FileChange]) -> list[str]:
    symbols = [one for change in changes for one in _definitions(change)]
    new = [one.symbol.qualified for one in symbols if not one.old]
    gone = [one.symbol.qualified for one in symbols if not one.new]
    groups = {
        "add": [name for name in new if name not in gone],
        "remove": [name for name in gone if name not in new],
        "move": [name for name in new if name in gone],
        "update": [one.symbol.qualified for one in symbols if one.old and one.new],
    }
    return [f"{verb} {_listed(names)}" for verb, names in groups.items() if names]


def body_of(changes: Sequence[FileChange]) -> str:
    """A line for each file."""
    lines = []
    for change in by_weight(changes)[:_MOST_IN_A_BODY]:
        said = {"added": "new", "deleted": "deleted", "renamed": f"renamed from {change.diff.source}"}
        clauses = [said[change.diff.state]] if change.diff.state in said else _clauses([change])
        lines.append(f"- {change.path}: {'; '.join(clauses)}" if clauses else f"- {change.path}")
    rest = len(changes) - _MOST_IN_A_BODY
    return "\n".join([*lines, f"- and {rest} more files"] if rest > 0 else lines)


def _files(changes: Sequence[FileChange]) -> str:
    names = list(dict.fromkeys(os.path.basename(change.path) for change in changes))
    if len(changes) <= _MOST_NAMED:
        return _listed(names)
    folder = os.path.commonpath([os.path.dirname(change.path) for change in changes])
    return f"{len(changes)} files in {folder}" if folder else f"{len(changes)} files"


def _listed(names: Sequence[str]) -> str:
    names = list(dict.fromkeys(names))
    if len(names) > _MOST_NAMED:
        return f"{', '.join(names[:2])} and {len(names) - 2} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
