"""Reading a failed check's output: what went wrong, and where."""

import re
from collections.abc import Collection
from typing import NamedTuple

from hearth.services.lib.syntax.languages import is_test
from hearth.services.lib.syntax.outline import Symbol

_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)|([\w./@+-]+\.\w{1,4})(?::|: line )(\d+)')


class Frame(NamedTuple):
    path: str
    line: int  # from 0


class Failure(NamedTuple):
    message: str
    frames: list[Frame]  # the innermost first


def read_failure(output: str, files: Collection[str]) -> Failure:
    output = re.sub(r"\x1b\[[\d;]*m", "", output)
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
    return Failure(_message(section), list(dict.fromkeys(frames)))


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
