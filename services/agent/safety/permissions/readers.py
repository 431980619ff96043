"""Shell lines that only read, and so may run unasked in a read-only sandbox.

That sandbox is what keeps them from writing. The lists here keep them from starting other programs, and from cutting
up or probing a secret, which is masked only where it is printed whole.
"""

import glob
import os
import re
import shlex
from collections.abc import Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from hearth.services.agent.safety.paths import Paths, real
from hearth.services.agent.safety.permissions import plain_lines

_MOST_MATCHES = 2000  # of one glob
_MOST_FOLDERS = 64  # each `cd` doubles them
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\$]|\\.|\$(?=[ "]))*\"""", re.DOTALL)
_EXPANDS = re.compile(r"\$|^~|=~|\{.*(?:,|\.\.).*\}")


class _Program(NamedTuple):
    # "part" may leave out the lines that show another to be a secret, and "match" may tell what a line holds.
    prints: Literal["nothing", "names", "part", "match"]
    options: str  # a pattern of those that it may have
    valued: str = ""  # those of them that take the next word


_SEARCH = r"--(?:include|exclude|exclude-dir|glob|type|color|context|max-count)=.*|--(?:line-number|ignore-case|)"
_PROGRAMS = {
    "cd": _Program("nothing", ""),
    "echo": _Program("nothing", r"-.*"),
    "true": _Program("nothing", ""),
    "pwd": _Program("names", r"-[LP]"),
    "which": _Program("names", r"-a"),
    "ls": _Program("names", r"-[1aAdFGhilpRrSst]+|--(?:all|color=\w+|group-directories-first|)"),
    "tree": _Program("names", r"-[adfFiIL]+|--(?:dirsfirst|gitignore|noreport)"),
    "find": _Program(
        "names",
        r"-(?:i?name|i?path|type|m(?:ax|in)depth|not|o|or|a|and|prune|print|size|newer|mtime|mmin|empty|\d+[ckMG]?)",
    ),
    "stat": _Program("names", ""),
    "du": _Program("names", r"-[achkms]+|-d\d*|--max-depth=\d+"),
    "file": _Program("names", r"-[bi]+"),
    "wc": _Program("names", r"-[clmw]+"),
    "cat": _Program("part", r"-n"),
    "nl": _Program("part", r"-ba"),
    "head": _Program("part", r"-n?\d*"),
    "tail": _Program("part", r"-n?\+?\d*"),
    "sed": _Program("part", r"-n"),
    "diff": _Program("match", r"-[quw]+|-U\d*"),
    "sort": _Program("match", r"-[fhnruV]+"),
    "uniq": _Program("match", r"-[cdu]+"),
    "grep": _Program("match", rf"-[rnilLcvwxEFPHhIsqeABCm\d]+|{_SEARCH}", r"-\w*[eABCm]"),
    "rg": _Program("match", rf"-[nNilcvwxFPHsSeABCm\d]+|-[gtT].*|--(?:files|no-heading)|{_SEARCH}", r"-\w*[eABCmgtT]"),
}
# Not yarn, pnpm, cargo or go, where a file of the project can name the program that really starts.
_VERSIONS = {
    **dict.fromkeys(("node", "npm"), ("--version", "-v")),
    **dict.fromkeys(("python", "python3", "uv"), ("--version", "-V")),
    "git": ("--version",),
}
_LINES_OF_SED = re.compile(r"(?:(?:\d+|\$)(?:,(?:\d+|\$))?p;?)+")
_HISTORY = r"""-\d+|-n\d*|-[bMCswiEF]|--|--(?:oneline|graph|all|branches|tags|remotes|reverse|follow|first-parent|merges
    |no-merges|abbrev-commit|no-color|color=never|cached|staged|name-only|name-status|numstat|shortstat|summary|check
    |no-patch|left-right|count|quiet|exit-code|no-renames|merge-base|(?:stat|decorate|pretty|format|date|since|until|after
    |before|author|committer|grep|max-count|skip|diff-filter|find-renames)(?:=.*)?)"""
_PATCH = r"-[pu]|-U\d+|--patch|--unified=\d+"
_LIST = r"-[arvl]+|-n\d*|--(?:all|remotes|list|verbose|show-current|contains|merged|no-merged|sort=.*|format=.*)"
_GIT = {
    "status": r"-[sb]+|-u\w*|--|--(?:short|branch|ignored|porcelain(?:=\w+)?|untracked-files(?:=\w+)?)",
    **dict.fromkeys(("log", "diff", "show", "reflog", "stash"), f"{_HISTORY}|{_PATCH}"),
    **dict.fromkeys(("rev-list", "shortlog"), f"{_HISTORY}|-[sne]+"),
    **dict.fromkeys(("branch", "tag"), _LIST),
    "blame": r"-L[\d,+]*|-[wMCse]|--|--date=.*",
    "grep": _PROGRAMS["grep"].options,
    "ls-files": r"-[cdmos]+|--|--(?:cached|deleted|modified|others|exclude-standard)",
    "ls-tree": r"-[rdtl]+|--|--name-only",
    "rev-parse": r"--(?:abbrev-ref|short|verify|show-toplevel|git-dir|is-inside-work-tree)",
    "describe": r"--(?:tags|always|long|abbrev=\d+)",
    "merge-base": r"--is-ancestor",
    "check-ignore": r"-v",
    "remote": r"-v",
    "worktree": "",
}
_NO_PATCH = re.compile(r"-s|--(?:no-patch|stat.*|numstat|shortstat|name-only|name-status)")


class Reads(NamedTuple):
    """What commands would read. Whether any of it is a secret is for the caller to find out."""

    programs: list[str]
    files: list[Path]  # that they print parts of, or search; a folder stands for all below it
    revisions: list[str]  # git's operands
    shows_history: bool = False  # git prints what files hold, or held

    @property
    def is_idle(self) -> bool:
        return all(name in _PROGRAMS and _PROGRAMS[name].prints == "nothing" for name in self.programs)


def literal_commands(source: str) -> list[list[str]] | None:
    """Each command's words as they are written, if no variable, input or subshell can change what they mean."""
    line = plain_lines.read(source)
    if not line or line.writes or re.search(r"[<()]", _QUOTED.sub("", source)):
        return None
    if any(_EXPANDS.search(_QUOTED.sub("x", word)) for words in line.commands for word in words):
        return None
    return line.commands


def unquoted(written: Sequence[str]) -> list[str]:
    return shlex.split(" ".join(written))


def folders_of(commands: Sequence[Sequence[str]], start: Path) -> list[Path]:
    """Each that a command of the line may run in, since a `cd` can fail. The last is where they all lead."""
    folders = [start]
    for words in map(unquoted, commands):
        if words[0] == "cd" and len(words) == 2 and len(folders) < _MOST_FOLDERS:
            folders += [real(folder / words[1]) for folder in folders]
    return folders


def reads_of(commands: Sequence[Sequence[str]], paths: Paths, folders: Sequence[Path]) -> Reads | None:
    """None unless all of them only read, and only in the workspace."""
    reads, shows_history, matches = Reads([], [], []), False, False
    if len(folders) >= _MOST_FOLDERS or not all(map(paths.inside, folders)):
        return None
    for written in commands:
        name, *words = unquoted(written)
        named = _named(written[1:], paths, folders) if name != "echo" else []
        if named is None:
            return None
        reads.programs.append(name)
        if len(words) == 1 and words[0] in _VERSIONS.get(name, ()):
            continue
        if name == "git":
            action, *words = (words[1:] if words[:1] == ["--no-pager"] else words) or [""]
            if not _git_reads(action, words, folders):
                return None
            operands = [word for word in words if not word.startswith("-")]
            if any(paths.private(real(f / word.rpartition(":")[2])) for word in operands for f in folders):
                return None  # also a file that is only in older commits
            reads.revisions.extend(operands)
            reads.files.extend({"blame": named, "grep": [*folders, *named]}.get(action, ()))
            shows_history |= _shows_content(action, words)
            continue
        if not (program := _PROGRAMS.get(name)) or not _fits(name, program, words):
            return None
        matches |= program.prints == "match"
        if program.prints in ("part", "match"):
            is_recursive = name == "rg" or (name == "grep" and any(re.fullmatch(r"-\w*r\w*", w) for w in words))
            reads.files.extend([*named, *folders] if is_recursive and len(_operands(program, words)) < 2 else named)
    return None if shows_history and matches else reads._replace(shows_history=shows_history)


def _named(written: Sequence[str], paths: Paths, folders: Sequence[Path]) -> list[Path] | None:
    """What exists of all that the words could name. None if any of it is outside, or is not for a tool to read."""
    found = []
    for word in written:
        text, is_glob = unquoted([word])[0], bool(re.search(r"[*?\[]", _QUOTED.sub("", word)))
        # Python's globs know no quotes and no classes, and unlike the shell's never match `..`.
        if is_glob and (
            text != word or re.search(r"\[|(?:^|/)\.[*?]", text) or not paths.inside(real(folders[0] / text))
        ):
            return None
        for folder in folders:
            names = list(islice(glob.iglob(text, root_dir=folder), _MOST_MATCHES)) if is_glob else []
            if len(names) == _MOST_MATCHES or any(name.startswith("-") for name in names):
                return None
            found += [real(folder / name) for name in (*names, text) if name and os.path.lexists(folder / name)]
    return None if any(not paths.inside(path) or paths.private(path) for path in found) else found


def _has_only(options: str, words: Sequence[str]) -> bool:
    return all(re.fullmatch(options, word, re.VERBOSE) for word in words if word.startswith("-"))


def _operands(program: _Program, words: Sequence[str]) -> list[str]:
    pairs = pairwise(["--", *words])
    return [word for before, word in pairs if not word.startswith("-") and not re.fullmatch(program.valued, before)]


def _fits(name: str, program: _Program, words: Sequence[str]) -> bool:
    operands = _operands(program, words)
    if name == "sed" and not (operands and _LINES_OF_SED.fullmatch(operands[0])):
        return False
    if (name == "cd" and len(words) != 1) or (name == "uniq" and operands):  # its second file is written
        return False
    return _has_only(program.options, words)


def _git_reads(action: str, words: Sequence[str], folders: Sequence[Path]) -> bool:
    if action not in _GIT or not _has_only(_GIT[action], words):
        return False
    operands = [word for word in words if not word.startswith("-")]
    match action:
        case "branch" | "tag":
            return not operands or not {"-l", "--list", "--contains", "--merged", "--no-merged"}.isdisjoint(words)
        case "stash" | "worktree":
            return list(words[:1]) in (["list"], ["show"])
        case "reflog" | "remote":
            return operands[:1] in ([], ["show"] if action == "reflog" else ["get-url"])
        case "grep":  # in files, and in no commit
            before_paths = words[: words.index("--")] if "--" in words else words
            places = _operands(_PROGRAMS["grep"], before_paths)
            has_option = any(re.fullmatch(r"-\w*e\w*", word) for word in before_paths)  # that gives the pattern
            return all(os.path.exists(folders[-1] / word) for word in (places if has_option else places[1:]))
    return True


def _shows_content(action: str, words: Sequence[str]) -> bool:
    if action == "blame" or any(re.fullmatch(_PATCH, word) or (action == "show" and ":" in word) for word in words):
        return True
    return action in ("diff", "show") and not any(map(_NO_PATCH.fullmatch, words))
