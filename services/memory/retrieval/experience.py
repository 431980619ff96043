"""What earlier tasks in a workspace can spare the next one: its commands, its files, and the fixes for its errors."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hearth.bus.messages.memory import Experience, Fix, Run
from hearth.services.lib.redact import MARK
from hearth.services.memory.language.sentences import sentences, terms, topic_terms
from hearth.services.memory.state.store import Store
from hearth.services.memory.storage.records import Record, Viewer
from hearth.services.memory.storage.vectors import Floats

_IN_VIEW = 200  # the newest tasks, and receipts
_ALIKE, _THE_SAME = 0.55, 0.75  # two requests, by meaning or by the share of their words
_MAYBE_ALIKE = 0.2  # low, since a command in a request's text takes its vector far from the words alone
_MOST_FILES, _MOST_RUNS = 3, 5
_MOST_FIXES = 8
_LONGEST_EXAMPLE = 200  # characters
_OURS = "workspace = ? and not (private and ?)"
_NEGATION = re.compile(r"(?i)\b(?:not|no)\b|n't")  # which `terms` leaves out
_WANTS_AN_ANSWER = re.compile(r"(?i)(?:wh(?:y|at|en|ere|o|ich)|how|did|does|has|have|is|are|was|were|should)\b")
_PARTICULAR = re.compile(r"\S*[\d_/.=-]\w\S*|\d")  # a number, a path, a name or a flag


class Task(NamedTuple):
    request: Record
    outcome: Record

    @property
    def prose(self) -> str:
        return " ".join(re.sub(r"`[^`]*`", " ", self.request.text).split()).strip(" ,:.")


def _tasks(store: Store, viewer: Viewer) -> list[Task]:
    """The newest first."""
    rows = store.file.rows(
        f"select request, seq from tasks join records using (seq) where {_OURS} order by seq desc limit ?",
        *(*viewer, _IN_VIEW),
    )
    records = {record.seq: record for record in store.records.at({seq for row in rows for seq in row})}
    return [Task(records[request], records[outcome]) for request, outcome in rows]


def _working(store: Store, viewer: Viewer) -> dict[str, Record]:
    """By command, the newest first: the last run of each that has not since failed to start or been put right."""
    receipts = store.records.where(
        f"kind = 'receipt' and {_OURS} and instr(detail, '\"command\"') order by seq desc limit ?", *viewer, _IN_VIEW
    )
    last: dict[str, Record] = {}
    for receipt in receipts:
        last.setdefault(receipt.detail.command, receipt)
    return {
        command: receipt
        for command, receipt in last.items()
        if MARK not in command and (receipt.detail.quality > 0 or receipt.detail.is_suite)
    }


def commands_that_work(store: Store, viewer: Viewer) -> list[str]:
    asked_for = {task.outcome.detail.command for task in _tasks(store, viewer)}
    return [command for command, run in _working(store, viewer).items() if run.detail.is_suite or command in asked_for]


def experience_for(store: Store, viewer: Viewer, text: str, vector: Floats | None) -> Experience:
    working = _working(store, viewer)
    suite = [run for run in working.values() if run.detail.is_suite][:1]
    tasks = [task for task in _tasks(store, viewer) if task.outcome.detail.quality > 0]
    ranked = sorted(zip(_likeness(store, text, vector, tasks), tasks, strict=True), key=lambda pair: -pair[0])
    same = [
        task.outcome
        for likeness, task in ranked
        if likeness >= _THE_SAME and task.outcome.detail.command in working and _asks_the_same(text, task)
    ][:1]
    alike = [task.outcome for likeness, task in ranked if likeness >= _ALIKE and task.outcome.detail.files][:2]
    runs = {
        task.outcome.detail.command: task.prose
        for likeness, task in reversed(ranked)
        if likeness >= _MAYBE_ALIKE and task.outcome.detail.command in working and _describes_its_command(task)
    }
    fixes = [(failure, run) for failure, run in _fixes(store, viewer) if run.detail.command in working]
    return Experience(
        suite[0].detail.command if suite else "",
        same[0].detail.command if same else "",
        [Run(request, command) for command, request in reversed(runs.items())][:_MOST_RUNS],
        list(dict.fromkeys(path for outcome in alike for path in outcome.detail.files))[:_MOST_FILES],
        [Fix(failure.detail.command, failure.text.partition("\n")[2], run.detail.command) for failure, run in fixes],
    )


def _likeness(store: Store, text: str, vector: Floats | None, tasks: Sequence[Task]) -> list[float]:
    """A request that spelt its command out is mostly that command, so what it has of the new one's words counts too."""
    mine, every = set(topic_terms(text)), set(terms(text))
    by_words = []
    for task in tasks:
        theirs = set(terms(task.request.text))
        in_prose = set(terms(task.prose)) if "`" in task.request.text else theirs
        by_words.append(1.0 if every == in_prose else len(mine & theirs) / max(2, len(mine)))
    known = store.vectors.get(np.array([task.request.seq for task in tasks], np.intp))
    if vector is None or len(vector) != known.shape[1]:
        return by_words
    found: list[float] = np.maximum(known @ vector, by_words).tolist()
    return found


def _describes_its_command(task: Task) -> bool:
    """As "run `make`" does not. A long request makes a poor example."""
    return bool(set(terms(task.prose)) - {"run"}) and len(task.prose) <= _LONGEST_EXAMPLE


def _is_a_question(text: str) -> bool:
    """It may have all the words of a request, as "why did you build the docs" has."""
    return any(_WANTS_AN_ANSWER.match(one.text) for one in sentences(text))


def _asks_the_same(text: str, task: Task) -> bool:
    """Near in meaning is not enough: "build the docs" is near "build the wheel", and "port 80" is near "port 90"."""
    before, command, prose = task.request.text, task.outcome.detail.command, task.prose
    mine, theirs = set(topic_terms(text)), set(topic_terms(prose))
    in_command = set(terms(command))
    particulars = {word.strip(".,?!`") for word in _PARTICULAR.findall(text)}
    return (
        "`" not in text
        and bool(mine)
        and (_is_a_question(prose) or not _is_a_question(text))
        and mine <= theirs | in_command
        and theirs & in_command <= mine
        and all(word in f"{before} {command}" for word in particulars)
        and bool(_NEGATION.search(text)) == bool(_NEGATION.search(prose))
    )


def _fixes(store: Store, viewer: Viewer) -> list[tuple[Record, Record]]:
    """Each lesson's failure, and the other command that then worked."""
    found = []
    for number in store.file.column(
        "select id from notes where scope = ? and not (private and ?) and kind = 'lesson' order by id desc limit ?",
        *(*viewer, _MOST_FIXES),
    ):
        runs = [record for record in store.records.at(store.notes.get(number)[1]) if record.detail.command]
        if runs and runs[0].detail.quality < 0 and runs[0].detail.command != runs[-1].detail.command:
            found.append((runs[0], runs[-1]))
    return found
