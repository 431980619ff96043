"""Which lines the failing and the passing tests run, from the probe's, V8's and Go's records."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import unquote, urlparse

import msgspec

from hearth.services.agent.trials.copy import read_output

T = TypeVar("T")
Line = tuple[str, int]  # a path, and a line from 0
_MOST_RUNS = 50  # where only runs of a line are counted, they stand for tests up to this many


class Unit(msgspec.Struct):
    """A test, or the loading around it."""

    name: str
    kind: str  # pytest, unittest, collection (a file of tests that failed to load), load, child
    lines: dict[str, list[int]]  # from 1
    seconds: float = 0.0
    failed: bool = False
    hung: bool = False

    def covered(self) -> set[Line]:
        return {(path, line - 1) for path, lines in self.lines.items() for line in lines}


class Spectrum(NamedTuple):
    failing: Counter[Line]
    passing: Counter[Line]
    failures: int
    loading: set[Line]  # run while the tests were imported
    per_test: bool = True

    def ochiai(self, line: Line) -> float:
        failing = self.failing[line]
        return failing / math.sqrt(self.failures * (failing + self.passing[line])) if failing else 0.0


def units_in(folder: Path) -> list[Unit]:
    """What a test's own child processes ran is added to it."""
    units = [unit for path in sorted(folder.glob("units-*.json")) for unit in _decoded(path, list[Unit]) or ()]
    named = {unit.name: unit for unit in units if unit.kind != "child"}
    for child in (unit for unit in units if unit.kind == "child" and unit.name in named):
        for path, lines in child.lines.items():
            named[child.name].lines.setdefault(path, []).extend(lines)
    return [unit for unit in units if unit.kind != "child"]


def of_units(units: Sequence[Unit]) -> Spectrum:
    failing, passing, loading = Counter[Line](), Counter[Line](), set[Line]()
    for unit in units:
        (failing if unit.failed else loading if unit.kind == "load" else passing).update(unit.covered())
    return Spectrum(failing, passing, sum(unit.failed for unit in units), loading)


def of_counts(failing: Counter[Line], whole: Counter[Line]) -> Spectrum:
    """From how often each line ran in the failing tests alone, and in all tests."""
    passing = Counter({line: min(count, _MOST_RUNS) for line, count in (whole - failing).items()})
    return Spectrum(Counter(list(+failing)), passing, 1, set(), per_test=False)


class _Range(msgspec.Struct, rename="camel"):
    start_offset: int
    end_offset: int
    count: int


class _Function(msgspec.Struct):
    ranges: list[_Range]


class _Script(msgspec.Struct):
    url: str
    functions: list[_Function]


class _Process(msgspec.Struct):
    result: list[_Script]


def v8_counts(folder: Path, root: Path) -> list[Counter[Line]]:
    """For each process of Node. A file that was compiled on its way in is left out, since its offsets differ."""
    found = []
    for process in filter(None, (_decoded(path, _Process) for path in sorted(folder.glob("coverage-*.json")))):
        counts = Counter[Line]()
        for script in process.result:
            path = Path(unquote(urlparse(script.url).path))
            if path.is_relative_to(root) and "node_modules" not in path.parts:
                name = path.relative_to(root).as_posix()
                counts.update({(name, line): count for line, count in _line_counts(script, read_output(path))})
        found.append(+counts)
    return found


def _line_counts(script: _Script, data: bytes) -> Iterable[tuple[int, int]]:
    text = re.sub(r"[^\x00-\uffff]", "..", data.decode(errors="replace"))  # V8 counts in UTF-16
    ranges = sorted((r for f in script.functions for r in f.ranges), key=lambda r: (r.start_offset, -r.end_offset))
    if not ranges or abs(ranges[0].end_offset - len(text)) > 1:
        return
    counts, offset = [0] * len(text), 0
    for one in ranges:
        end = min(one.end_offset, len(text))
        counts[one.start_offset : end] = [one.count] * (end - one.start_offset)
    for number, line in enumerate(text.split("\n")):
        if first := re.search(r"\w", line):
            yield number, max(counts[offset + first.start()], counts[offset + len(line.rstrip(" \r;,{")) - 1])
        offset += len(line) + 1


def go_counts(profile: Path, files: Sequence[str]) -> Counter[Line]:
    counts, names = Counter[Line](), dict[str, str]()
    rows = re.findall(r"(?m)^(.+):(\d+)\.\d+,(\d+)\.\d+ \d+ (\d+)$", read_output(profile).decode(errors="replace"))
    for written, first, last, count in rows:
        if written not in names:  # it starts with the module's name, in place of its folder
            alike = [path for path in files if path.rpartition("/")[2] == written.rpartition("/")[2]]
            names[written] = max(alike, key=lambda path: _shared_end(path, written), default="")
        counts.update({(names[written], line): int(count) for line in range(int(first) - 1, int(last))})
    return +counts


def _shared_end(path: str, written: str) -> tuple[int, int]:
    pairs = zip(reversed(path.split("/")), reversed(written.split("/")), strict=False)
    return sum(one == other for one, other in pairs), -len(path)


def _decoded(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(read_output(path), type=kind)
    except msgspec.DecodeError:
        return None
