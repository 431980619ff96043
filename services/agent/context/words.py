"""The parts of a message that their shape gives away in any language: quotes, names, paths and commands."""

import re
from collections.abc import Sequence

from hearth.services.lib.codeindex.words import STOP_WORDS, index_words, stem, stems

LONGEST_READ = 4000  # characters of a message in which these are looked for
# As every test runner does. A function that is called `test` is no such word.
NAMES_A_TEST = re.compile(r"(?i)(?:\b|_|py|unit)test(?!\()|\bspecs?\b")
_QUOTE = re.compile(
    r"""(?<!\w)'((?:[^'\n]|(?<=\w)'(?=\w))*)'(?!\w)|"([^"\n]*)"|[“„]([^“”\n]*)[”“]|«\s*([^»\n]*?)\s*»|「([^」\n]*)」"""
    r"|`([^`\n]+)`"
)
_IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]*(?:(?:\.|::)[A-Za-z_$][\w$]*)*", re.ASCII)
_WRITTEN_AS_CODE = re.compile(r"[_$]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|\w\w(?:\.|::)\w\w")
_PATH_WORD = re.compile(r"[\w./~@+*\[\]()$-]+", re.ASCII)
_FILE_NAME = re.compile(r"(?:.*/)?(?:[^/]*\w\.[A-Za-z]\w{0,9}|\.[a-z][\w.-]+|Makefile|Dockerfile|LICENSE)")
_COMMAND = re.compile(
    r"""(?<![\w./-])
    (?: python3?\ -m\ [\w.]+ | (?:python3?|node|ruby|bash|sh|perl|php)\ [\w./-]+\.\w+ | \./[\w./-]+\.(?:sh|py)
      | pytest | (?:npm|yarn|pnpm)\ (?:test|run\ [\w:-]+) | node\ --test | cargo\ (?:test|build|check|run)
      | go\ (?:test|build|vet|run) | mvn\ test )
    (?:\ (?: -[\w-]+(?:=\S+)? | [\w./:-]*[./:][\w./:-]*\w | \./\.\.\. | \w+/ ))*""",
    re.VERBOSE,
)
_PROGRAM = re.compile(r"(?:\./\S+|python3?|pytest|node|npm|npx|yarn|cargo|go|make|ruby|bash|sh|ruff|mypy|tox)(?: |$)")
_WITH_AN_OPTION = re.compile(r"[a-z][\w.-]*(?: [\w:./-]+)*? --?[a-zA-Z]")
_FRAME = re.compile(r'File "[^"\n]+", line \d|\w\.[a-z]{1,4}:\d+\b')
_PASTED = re.compile(r"(?m)^```|^Traceback \(most recent|^=+ FAIL|^ *File \"")
# Search's stop words for code: every repository is made of these, so they single out no part of one.
_GENERIC = stems(
    """class function method file module code codebase repo repository project source line define definition implement
    implementation work handle use find show explain describe happen responsible located live look get make called name
    named kind thing place part way logic main actually exactly here inside internally given contain need want know
    mean"""
)


def topic(text: str) -> set[str]:
    """The stems that may single out a part of a repository."""
    return {stem(word) for word in index_words(text).split() if word not in STOP_WORDS} - _GENERIC


def some_of(names: Sequence[str], most: int = 3) -> str:
    shown = ", ".join(name[:120].rstrip(".") for name in names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def quotes_in(text: str) -> list[str]:
    found = (next(group for group in match.groups() if group is not None) for match in _QUOTE.finditer(text))
    return list(dict.fromkeys(filter(None, found)))


def sentences_in(text: str, ends: str = ".!?") -> list[str]:
    """A quote is never split."""
    quoted = [found.span() for found in _QUOTE.finditer(text)]
    gaps = [gap.span() for gap in re.finditer(rf"(?<=[{ends}])\s+", text)]
    edges = [at for gap in gaps if not any(start < gap[0] < end for start, end in quoted) for at in gap]
    return [text[start:end] for start, end in zip([0, *edges[1::2]], [*edges[::2], len(text)], strict=True)]


def identifiers_in(text: str) -> list[str]:
    """Every word that could be a name in code, with `::` written as a dot."""
    return list(dict.fromkeys(word.replace("::", ".") for word in _IDENTIFIER.findall(text[:LONGEST_READ])))


def code_names(text: str) -> list[str]:
    """The words that are written as only code is: in backticks, before a bracket, or with an inner capital or `_`."""
    text, found = text[:LONGEST_READ], []
    for match in _IDENTIFIER.finditer(text):
        before, after = text[match.start() - 1 : match.start()], text[match.end() : match.end() + 1]
        if before == "`" or after == "(" or _WRITTEN_AS_CODE.search(match[0]):
            found.append(match[0].replace("::", "."))
    return list(dict.fromkeys(found))


def is_spelt(name: str, request: str) -> bool:
    """Whatever stands between its letters and digits: "pypy 3.10" spells pypy3.10."""
    pieces = re.findall(r"[^\W\d_]+|\d+", name)
    pattern = r"[\s._/@-]?".join(map(re.escape, pieces))
    return bool(pieces and re.search(rf"(?i)(?<![\w.-]){pattern}(?![\w-]|\.\w)", request))


def is_an_error(name: str) -> bool:
    """A request names one to say what happens, and not where."""
    return name.endswith(("Error", "Exception"))


def flags_in(text: str) -> list[str]:
    return re.findall(r"(?<!\S)--[a-z][\w-]+", text)


def is_stub(path: str) -> bool:
    """Whether the file only declares what another defines."""
    return path.endswith((".pyi", ".d.ts"))


def path_words(text: str) -> list[str]:
    """Every word or quote that could be a path. Only the workspace can say which are."""
    text, words = text[:LONGEST_READ], []
    for word in _PATH_WORD.findall(text):
        word = word.rstrip(".")
        if word.endswith(")") and "/" not in word.rpartition("(")[2]:
            word = word[:-1]
        if word.startswith("(") and ")" not in word:
            word = word[1:]
        words.append(word.removeprefix("./"))
    return list(dict.fromkeys(filter(None, [*words, *quotes_in(text)])))


def is_file_name(word: str) -> bool:
    return len(word) <= 300 and bool(_FILE_NAME.fullmatch(word)) and "*" not in word


def commands_in(text: str) -> list[str]:
    """The command lines that run a script or tests."""
    text = text[:LONGEST_READ]
    quoted = [one for one in re.findall(r"`([^`\n]+)`", text) if _PROGRAM.match(one)]
    return list(dict.fromkeys([*quoted, *_COMMAND.findall(_QUOTE.sub(" ", text))]))


def command_line_in(text: str) -> str:
    """The one thing in backticks, if it is a program with an option."""
    quoted = re.findall(r"`([^`\n]+)`", text[:LONGEST_READ])
    return quoted[0] if len(quoted) == 1 and _WITH_AN_OPTION.match(quoted[0]) else ""


def points_into_code(text: str) -> bool:
    """As a traceback or a compiler's error does."""
    return bool(_FRAME.search(text[-LONGEST_READ:]))


def prose_and_pasted(message: str) -> tuple[str, str]:
    """The user's own words, and the fenced block or traceback among them."""
    if not (start := _PASTED.search(message)):
        return message, ""
    before, pasted, after = message[: start.start()], message[start.start() :], ""
    if start[0] == "```":
        pasted, _, after = pasted.partition("\n")[2].rpartition("```") if pasted.count("```") > 1 else (pasted, "", "")
    elif not before.strip():
        pasted, _, after = pasted.rstrip().rpartition("\n")
    return f"{before.strip()}\n{after.strip()}".strip() or message, pasted.strip("\n")
