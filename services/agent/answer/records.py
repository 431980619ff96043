"""Piped text as a table that SQL can compute over: CSV and its like, JSON records, or the lines of a log."""

import contextlib
import csv
import io
import itertools
import json
import re
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import apsw

from hearth.configs.errors import HearthError

MOST_RESULT_CHARACTERS = 1_000_000
QUERY_SECONDS = 5.0
_MOST_COLUMNS = 200
_MOST_LOG_COLUMNS = 12
_FEWEST_ROWS = 30
_REPEATED = 10  # lines of one shape
_FEW_VALUES = 8
_LONGEST_SAMPLE = 200
_NUMBER = re.compile(r"[-+]?(?:0|[1-9]\d{0,17})(?:\.\d+)?(?:[eE][-+]?\d{1,2})?")
_AMOUNT = re.compile(r"(-?)[$€£¥]?(\d{1,3}(?:,\d{3})+|\d+)(\.\d+)?%?")
_VARYING = re.compile(r"\S*[\d/]\S*")
_FIGURE = re.compile(r"(?:[^\d]*?([A-Za-z_]+)[=:/#]+)?[(\[]?(-?\d{1,18}(?:\.\d+)?)[A-Za-z%]{0,3}[,;.)\]]?")
_READING = (apsw.SQLITE_SELECT, apsw.SQLITE_READ, apsw.SQLITE_FUNCTION, apsw.SQLITE_RECURSIVE)


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[Any]]


def table_in(text: str) -> Table | None:
    """If every line is a row. Numbers become numbers."""
    found = _json_records(text) or _delimited(text) or _aligned(text)
    if not found or len(found.rows) < _FEWEST_ROWS or len(found.columns) > _MOST_COLUMNS:
        return None
    columns = [_typed(column) for column in zip(*found.rows, strict=True)]
    return Table(_identifiers(found.columns), [list(row) for row in zip(*columns, strict=True)])


def _json_records(text: str) -> Table | None:
    for whole in (text, "[" + ",".join(filter(str.strip, text.split("\n"))) + "]"):
        with contextlib.suppress(ValueError, RecursionError):
            records = json.loads(whole, parse_int=str, parse_float=str)
            if isinstance(records, dict) and len(records) == 1:
                (records,) = records.values()
            if isinstance(records, list) and records and all(isinstance(record, dict) and record for record in records):
                keys = list(dict.fromkeys(key for record in records for key in record))[: _MOST_COLUMNS + 1]
                return Table(keys, [[_as_text(record.get(key)) for key in keys] for record in records])
    return None


def _as_text(value: Any) -> str:
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode()


def _delimited(text: str) -> Table | None:
    for delimiter in "\t,;|":
        with contextlib.suppress(csv.Error):
            heading, *rows = filter(None, csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))
            if len(heading) > 1 and all(len(row) == len(heading) for row in rows):
                if not any(re.match(r"\W?\d", cell) for cell in heading):
                    return Table(heading, rows)
                if max(cell.count(" ") for cell in heading) < 3:  # a log's lines may all have one comma
                    return Table([""] * len(heading), [heading, *rows])
    return None


def _aligned(text: str) -> Table | None:
    """As ps and df print one."""
    first, *lines = filter(str.strip, text.split("\n"))
    heading = first.split()
    rows = [line.split(None, len(heading) - 1) for line in lines]
    if len(heading) < 2 or re.search(r"\d", first) or any(len(row) != len(heading) for row in rows):
        return None
    return (
        Table(heading, rows) if any(all(map(_NUMBER.fullmatch, column)) for column in zip(*rows, strict=True)) else None
    )


def _typed(column: Sequence[str]) -> list[Any]:
    """SQLite ranks text above any number, so in a column of numbers a mark such as "n/a" stands for no value."""
    cells = [cell.strip() for cell in column]
    numbers = [_number(cell) for cell in cells]
    marks = {cell for cell, number in zip(cells, numbers, strict=True) if cell and number is None}
    is_numeric = (
        len(marks) <= 2
        and not re.search(r"\d", "".join(marks))
        and 2 * numbers.count(None) < len(cells) + cells.count("")
    )
    return list(numbers) if is_numeric else [cell or None for cell in cells]


def _number(cell: str) -> float | None:
    if (amount := _AMOUNT.fullmatch(cell)) and not cell.isdigit():
        cell = "".join(amount.groups("")).replace(",", "")
    if not _NUMBER.fullmatch(cell):
        return None
    return int(cell) if cell.lstrip("+-").isdigit() else float(cell)


def _identifiers(names: Sequence[str]) -> list[str]:
    """Names that SQL takes without quotes."""
    found: list[str] = []
    for place, given in enumerate(names, 1):
        name = re.sub(r"\W+", "_", given.lower()).strip("_")[:40]
        name = name if name[:1].isalpha() else f"column{name or place}"
        while name.upper() in apsw.keywords or name in found:
            name += "_"
        found.append(name)
    return found


def log_in(text: str) -> Table | None:
    """If most lines differ from others only in numbers and paths. A number's column is named by the word before it."""
    lines = text.split("\n")
    if 2 * sum(count for shape, count in Counter(map(_shape, lines)).items() if shape and count >= _REPEATED) < len(
        lines
    ):
        return None
    figures = [_figures(line) for line in lines]
    counts = Counter(name for found in figures for name in found)
    names = [name for name, count in counts.most_common(_MOST_LOG_COLUMNS) if count >= _REPEATED]
    rows = [[at, line, *map(found.get, names)] for at, (line, found) in enumerate(zip(lines, figures, strict=True), 1)]
    return Table(_identifiers(["line", "text", *names]), rows)


def _shape(line: str) -> str:
    return " ".join("0" if _VARYING.fullmatch(word[:200]) else word for word in line.split())


def _figures(line: str) -> dict[str, float]:
    found: dict[str, float] = {}
    for place, (before, word) in enumerate(itertools.pairwise(["", *line.split()[:60]]), 1):
        if figure := _FIGURE.fullmatch(word[:100]):
            name = figure[1] or (before.rstrip(":") if before.rstrip(":").isalpha() else f"word{place}")
            found.setdefault(name, float(figure[2]) if "." in figure[2] else int(figure[2]))
    return found


def folded(text: str, question: str) -> str:
    """A log with the first and the last line of each repeated shape, and every line that is rare or is asked about."""
    lines = text.split("\n")
    shapes, words = [_shape(line) for line in lines], [set(re.findall(r"\w+", line)) for line in lines]
    asked = {word for word in re.findall(r"\w+", question) if sum(word in found for found in words) < _REPEATED}
    total, seen, kept = Counter(shapes), Counter[str](), []
    for line, shape, found in zip(lines, shapes, words, strict=True):
        seen[shape] += 1
        if shape and seen[shape] == total[shape] >= _REPEATED:
            kept.append(f"{line} [the last of {total[shape]} such lines]")
        elif shape and (total[shape] < _REPEATED or seen[shape] == 1 or asked & found):
            kept.append(line)
    return "\n".join(kept)


def _row(values: Sequence[Any]) -> str:
    return " | ".join(
        "NULL" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value) for value in values
    )


def schema_of(table: Table) -> str:
    kinds = (
        "NUMERIC" if any(isinstance(row[at], int | float) for row in table.rows) else "TEXT"
        for at in range(len(table.columns))
    )
    return (
        f"CREATE TABLE input ({', '.join(f'{name} {kind}' for name, kind in zip(table.columns, kinds, strict=True))});"
    )


def first_rows(table: Table) -> str:
    return "\n".join(_row(row)[:_LONGEST_SAMPLE] for row in [table.columns, *table.rows[:3]])


def figures_of(table: Table) -> str:
    """What each column holds, over every row."""
    found = []
    for at, name in enumerate(table.columns):
        rows = [row for row in table.rows if row[at] is not None]
        counts = Counter(row[at] for row in rows)
        if len(counts) <= _FEW_VALUES:
            found.append(
                f"{name}: " + ", ".join(f"{str(value)[:40]} in {count} rows" for value, count in counts.most_common())
            )
        if len(counts) > 1 and isinstance(rows[0][at], int | float) and name != "line":
            least, most = (_row(pick(rows, key=lambda row: row[at]))[:_LONGEST_SAMPLE] for pick in (min, max))
            found.append(f"{name}: sum {_row([sum(row[at] for row in rows)])}; least in {least}; most in {most}")
    return "\n".join(found)


def result_of(table: Table, sql: str) -> list[str]:
    """The heading and every row of a query that only reads."""
    with contextlib.closing(apsw.Connection(":memory:")) as database:
        with database:
            database.execute(schema_of(table))
            database.executemany(f"INSERT INTO input VALUES ({', '.join('?' * len(table.columns))})", table.rows)
        deadline = time.monotonic() + QUERY_SECONDS
        database.config(apsw.SQLITE_DBCONFIG_DQS_DML, 0)  # or a misspelt column would be taken for a text
        database.limit(apsw.SQLITE_LIMIT_LENGTH, 4 * MOST_RESULT_CHARACTERS)
        database.pragma("temp_store", "memory")
        database.authorizer = lambda action, *_: apsw.SQLITE_OK if action in _READING else apsw.SQLITE_DENY
        database.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        lines, size = list[str](), 0
        try:
            for row in (cursor := database.execute(sql)):
                lines += [_row(row)] if lines else [_row([name for name, _ in cursor.get_description()]), _row(row)]
                if (size := size + len(lines[-1]) + 1) > MOST_RESULT_CHARACTERS:
                    raise HearthError(f"its result is over {MOST_RESULT_CHARACTERS:,} characters")
        except apsw.InterruptError:
            raise HearthError(f"it ran for over {QUERY_SECONDS:g} s") from None
        except (apsw.Error, ValueError) as error:
            raise HearthError(str(error)) from None
    return lines or ["No rows."]
