"""Shows how far downloads, and the installation of llama.cpp beside them, have come."""

import contextlib
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Protocol

from hearth.services.gateway.console import terminal
from hearth.services.lib.models.catalog import size_text


class Report(Protocol):
    def __call__(self, name: str, stage: str, done: int, total: int, seconds_left: int | None = None) -> None:
        """`done` and `total` are bytes, or steps where there is an estimate. `total` is 0 where it is not known."""


# Where progress goes in place of the terminal.
REPORT: ContextVar[Report | None] = ContextVar("report", default=None)


def time_left(seconds: float) -> str:
    return f"about {round(seconds / 60)} min left" if seconds >= 60 else "under a minute left"


@contextlib.contextmanager
def shown() -> Iterator[Report]:
    """A bar for each name on a terminal; elsewhere a line for each quarter."""
    if report := REPORT.get():
        yield report
    elif sys.stderr.isatty():
        with _in_bars() as report:
            yield report
    else:
        yield _in_lines()


def _in_lines() -> Report:
    said = set()

    def report(name: str, stage: str, done: int, total: int, seconds_left: int | None = None) -> None:
        line = f"{stage} {name}: {done * 4 // total * 25}%" if total else f"{stage} {name}"
        if line not in said:
            said.add(line)
            terminal.notice(line if seconds_left is None or done == total else f"{line}, {time_left(seconds_left)}")

    return report


@contextlib.contextmanager
def _in_bars() -> Iterator[Report]:
    from rich import console, progress

    label, detail = (
        progress.TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[detail]}")
    )
    screen = console.Console(stderr=True)
    with progress.Progress(label, progress.BarColumn(), detail, console=screen, transient=True) as bars:
        current: dict[str, tuple[str, progress.Task]] = {}

        def report(name: str, stage: str, done: int, total: int, seconds_left: int | None = None) -> None:
            if name in current and current[name][0] != stage:
                bars.remove_task(current.pop(name)[1].id)
            if name not in current:
                bars.add_task(f"{stage} {name}", total=total or None, completed=done, detail="")
                current[name] = stage, bars.tasks[-1]
            task = current[name][1]
            if seconds_left is not None:
                parts = [f"{done} of {total} steps", time_left(seconds_left)]
            else:
                parts = [f"{size_text(done)} of {size_text(total)}"] if total else []
                if task.speed and task.time_remaining:
                    parts += [f"{task.speed / 10**6:.1f} MB/s", time_left(task.time_remaining)]
            bars.update(task.id, completed=done, total=total or None, detail=", ".join(parts))

        yield report
