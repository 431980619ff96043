"""Reading a failed check's output: what went wrong, in which test, and which code is to blame."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from hearth.services.agent.edit import regions, splice
from hearth.services.agent.edit.regions import Region
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.codeindex.words import stems
from hearth.services.lib.syntax.languages import is_test
from hearth.services.lib.syntax.outline import Symbol

_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)|([\w./@+-]+\.\w{1,4})(?::|: line )(\d+)')
_CALL = re.compile(r"(?<![\w$])([A-Za-z_$][\w$]*)\(")
LONGEST_FUNCTION = 70  # lines: a fault may be anywhere in a function, so it is shown whole
_MOST_SUSPECTS = 3
_MOST_LOOKED_UP = 8
_LONGEST_TEST_LINES = 14


class Frame(NamedTuple):
    path: str
    line: int  # from 0


class Suspect(NamedTuple):
    path: str
    region: Region


class Failure(NamedTuple):
    message: str
    frames: list[Frame]  # the innermost first
    failing: int  # how many tests fail, where the output says


class Blame(NamedTuple):
    suspects: list[Suspect]
    test: tuple[str, str]  # the path and the code of what fails
    line: str  # where it broke, if that is in a suspect


def read_failure(output: str, files: Collection[str]) -> Failure:
    output = re.sub(r"\x1b\[[\d;]*m", "", output)
    counts = re.findall(r"(\d+) (?:failed|failing|errors?\b)|(?:failures|errors)=(\d+)|(?:#|ℹ) fail (\d+)", output)
    first = [*re.split(r"(?m)^_{3,} .+ _{3,}$|^={60,}$", output), ""]
    section = first[1] if len(first) > 2 else output
    frames = []
    for match in _FRAME.finditer(section):
        written = (match[1] or match[3]).removeprefix("./")
        if not re.search(r"site-packages|node_modules|/lib/python\d", written):
            fitting = [path for path in files if f"/{written}".endswith(f"/{path}")] or [
                p for p in files if p.endswith(f"/{written}")
            ]
            frames += [Frame(max(fitting, key=len), int(match[2] or match[4]) - 1)] if fitting else []
    if frames and frames[0].path.endswith(".py"):
        frames.reverse()
    return Failure(_message(section), list(dict.fromkeys(frames)), sum(int(n) for found in counts for n in found if n))


def _message(section: str) -> str:
    lines = [line[1:].strip() for line in section.split("\n") if line.startswith("E  ")]
    lines = lines or re.findall(r"(?m)^\S+\.go:\d+:\d+: (.*)", section)
    if not lines and "Traceback" in section:
        lines = re.findall(r"(?m)^[\w.]*(?:Error|Exception|Exit)\b.*", section)[-1:]
    if not lines and (
        start := re.search(r"(?m)^\s*\w*Error\b|^error\b|panicked at|: error:|^\s+\S+_test\.go:", section)
    ):
        rest = re.split(r"\n\s+at |\nnote: |\nstack backtrace|\nFAIL", section[start.start() :])[0]
        lines = [line.strip() for line in rest.split("\n") if line.strip() and "panicked at" not in line]
    lines = lines or section.strip().split("\n")[-3:]
    return "\n".join(re.sub(r" at 0x[0-9a-f]+", "", line)[:160] for line in lines[:5])


def is_a_test(path: str, symbol: Symbol | None) -> bool:
    in_place = symbol and (symbol.qualified.startswith("tests.") or any("test" in d.lower() for d in symbol.decorators))
    return is_test(path) or bool(re.search(r"(?:^|/)(?:tests?|check)\.\w+$", path) or in_place)


async def blame(
    workspace: Workspace,
    failure: Failure,
    named: Sequence[Suspect],
    edited: Sequence[Suspect],
    may_change: Collection[str] | None,
) -> Blame:
    """`edited` is the code changed since the last commit. `may_change` limits the suspects, and admits tests."""
    suspects, tests, test, broke = list[Suspect](), list[Suspect](), ("", ""), ""
    for path, line in failure.frames:
        text = await workspace.text(path)
        lines = lines_of(text)
        if not 0 <= line < len(lines):
            continue
        region = regions.around(path, text, line, LONGEST_FUNCTION)
        if not is_a_test(path, region.symbol):
            suspects.append(Suspect(path, region))
            broke = broke or lines[line].strip()
        elif not test[1]:
            tests.append(Suspect(path, region))
            start = region.start if region.symbol else max(0, line - 2)
            shown = lines_of(
                splice.shown(text, Region(max(start, line - _LONGEST_TEST_LINES), line + 1, region.symbol))
            )
            test = (path, "".join(one for one in shown if not re.search(r"require\(|^import |^from ", one)).strip("\n"))
    called = await _called(workspace, "\n".join(reversed(test[1].split("\n"))), [test[0]])
    suspects = suspects[:1] + list(named) + called + suspects[1:]
    for suspect in suspects[:2]:
        code = splice.shown(await workspace.text(suspect.path), suspect.region)
        at = suspects.index(suspect) + 1
        suspects[at:at] = [] if broke else await _called(workspace, code.partition("\n")[2], [suspect.path])
    if not broke:  # a test is often named for the helper at fault, though it calls that only through another
        said = stems(test[1].partition("\n")[0])
        suspects.sort(key=lambda one: -len(stems(one.region.symbol.name if one.region.symbol else "") & said))
    # Edited code that the failure also points at comes first. One place is left for what it points at alone.
    likeliest = [one for one in suspects if one in edited or one in named] or suspects[: bool(broke)]
    suspects = [*likeliest, *edited[: _MOST_SUSPECTS - 1], *suspects] if edited else suspects
    if may_change is not None:
        # A test that was just written is likelier to be wrong than the code that was there.
        suspects = [one for one in [*suspects, *tests] if one.path in may_change]
    unique = {(one.path, one.region.start): one for one in reversed(suspects)}
    return Blame(sorted(unique.values(), key=suspects.index)[:_MOST_SUSPECTS], test, broke)


async def _called(workspace: Workspace, code: str, near: Sequence[str]) -> list[Suspect]:
    found = []
    names = [
        name
        for name in dict.fromkeys(_CALL.findall(code))
        if not re.match(r"assert|expect|test|print|require|len$|range$|sum$", name)
    ]
    for name in names[:_MOST_LOOKED_UP]:
        for path in (await workspace.definers(name, filter(None, near)))[:1]:
            text = await workspace.text(path)
            symbols = syntax.symbols_of(path, text)
            for symbol in regions.functions(symbols):
                is_maker = symbol.qualified in (f"{name}.__init__", f"{name}.constructor")
                if (symbol.name == name or is_maker) and not is_a_test(path, symbol):
                    found.append((is_maker, Suspect(path, regions.of_symbol(symbol, lines_of(text)))))
    return [suspect for _, suspect in sorted(found, key=lambda pair: pair[0])]
