"""What receipts teach: which routes to take, which tools to offer first, and which ways of working are skills."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hearth.bus.messages.memory import Skill
from hearth.services.memory.crown import Crown, End, top_words
from hearth.services.memory.hourglass import SELF, Hourglass, concept_node, tool_node
from hearth.services.memory.language.sentences import terms
from hearth.services.memory.records import Record, Records, Viewer
from hearth.services.memory.schema import MemoryFile
from hearth.services.memory.vectors import Floats, VectorIndex

_SUCCESSES = 3
_ALIKE = 0.6  # two requests, by meaning or by the share of their words
_TASKS_KEPT_IN_VIEW = 300
_LONGEST_EXAMPLE = 900
_MOST_TOOLS = 3
_HELPED = 0.5  # the quality of a call that merely returned, in a task that was then seen to succeed


class Task(NamedTuple):
    seq: int
    request: int
    tools: str
    skill: int  # the first task of its kind
    ok: bool


class Habits:
    def __init__(
        self, file: MemoryFile, records: Records, vectors: VectorIndex, graph: Hourglass, crown: Crown
    ) -> None:
        self._file, self._records, self._vectors, self._graph, self._crown = file, records, vectors, graph, crown

    def learn(self, record: Record) -> None:
        request = self._records.named(record.detail.request)
        if request and record.kind == "receipt":
            self._reinforce(request, record, record.detail.quality)
        elif request and record.kind == "task":
            self._file_task(request, record)

    def _reinforce(self, request: Record, receipt: Record, quality: float) -> None:
        if not quality or not receipt.detail.trunk:
            return
        concept = self._crown.concept_of(request.seq)
        crown = [concept_node(concept)] if concept else []
        tool = [] if receipt.detail.voice else [tool_node(receipt.detail.tool)]
        self._graph.reinforce([SELF, receipt.detail.trunk, *crown, *tool], quality, receipt.at)
        if crown and tool:
            self._graph.reinforce([SELF, "HEAR", *crown], quality, receipt.at)

    def _file_task(self, request: Record, task: Record) -> None:
        turn = self._records.where(
            "session = ? and seq between ? and ? and kind = 'receipt'", task.session, request.seq, task.seq
        )
        ok = task.detail.quality > 0
        for receipt in turn:
            if ok and not receipt.detail.quality:
                self._reinforce(request, receipt, _HELPED)
        tools = " ".join(receipt.detail.tool for receipt in turn if receipt.detail.quality >= 0)
        # A failure counts against the skill for such requests, whatever tools it came to use.
        rivals = [old for old in self._tasks() if old.ok and (old.tools == tools or not ok)]
        likeness = self._likeness(request.text, self._vectors.get(np.array([request.seq]))[0], rivals)
        skill = rivals[int(likeness.argmax())].skill if rivals and likeness.max() >= _ALIKE else task.seq
        self._file.rows("insert or replace into tasks values (?, ?, ?, ?, ?)", task.seq, request.seq, tools, skill, ok)

    def _tasks(self) -> list[Task]:
        return [
            Task(*row) for row in self._file.rows(f"select * from tasks order by seq desc limit {_TASKS_KEPT_IN_VIEW}")
        ]

    def _likeness(self, text: str, vector: Floats | None, tasks: Sequence[Task]) -> Floats:
        seqs = np.array([task.request for task in tasks], np.intp)
        known = self._vectors.get(seqs)
        if vector is not None and vector.any() and len(vector) == known.shape[1]:
            return known @ vector
        mine, theirs = set(terms(text)), (set(terms(request.text)) for request in self._records.at(seqs))
        return np.array([len(mine & words) / max(1, len(mine | words)) for words in theirs], np.float32)

    def _skills(self, viewer: Viewer) -> list[list[Task]]:
        """The successes of each skill that this viewer may be shown. Two failures in a row suspend one."""
        attempts: defaultdict[int, list[Task]] = defaultdict(list)
        for task in self._tasks():
            attempts[task.skill].append(task)
        found = []
        for tasks in attempts.values():
            wins = [task for task in tasks if task.ok]
            if len(wins) >= _SUCCESSES and (tasks[0].ok or tasks[1].ok):
                rows = self._file.rows(
                    "select seq, workspace, private from records where seq in (select value from json_each(?))",
                    json.dumps([task.seq for task in wins]),
                )
                # What has worked in several projects is no one project's own.
                travels = len({workspace for _, workspace, _ in rows}) > 1
                shown = {seq for seq, workspace, private in rows if viewer.sees("" if travels else workspace, private)}
                found += [[task for task in wins if task.seq in shown]] if shown else []
        return found

    def _name(self, wins: Sequence[Task]) -> str:
        return "-".join(top_words((r.text for r in self._records.at(task.request for task in wins)), 3)) or "task"

    def skill_names(self, viewer: Viewer) -> list[str]:
        return [f"{self._name(wins)} ({wins[0].tools.replace(' ', ', ')})" for wins in self._skills(viewer)]

    def skill_for(
        self, viewer: Viewer, text: str, vector: Floats | None
    ) -> tuple[Skill, list[Record], list[str]] | None:
        """The skill for a request, with the records that its example is from, and its tools."""
        choices = [(task, wins) for wins in self._skills(viewer) for task in wins]
        likeness = self._likeness(text, vector, [task for task, _ in choices])
        for place in np.argsort(-likeness, kind="stable"):
            if likeness[place] < _ALIKE:
                break
            task, wins = choices[place]
            request, plan = self._records.at([task.request, task.seq])
            if plan.detail.steps and len(request.text) + len(plan.text) <= _LONGEST_EXAMPLE:
                return Skill(self._name(wins), request.text, plan.detail.steps), [request, plan], task.tools.split()
        return None

    def tools_for(self, ends: Sequence[End]) -> list[str]:
        """The tools that have served requests like this one, the quickest to reach first."""
        seconds: dict[str, float] = {}
        for node in (concept_node(end.concept) for end in ends if end.similarity >= _ALIKE):
            route = self._graph.route(node, ("LOOK", "DO"))
            for target, edge in self._graph.edges.get(node, {}).items():
                if route and edge.strength > edge.penalty:
                    cost = route.seconds + self._graph.cost(node, target)
                    seconds[target] = min(cost, seconds.get(target, cost))
        return [node.partition(":")[2] for node in sorted(seconds, key=lambda node: seconds[node])[:_MOST_TOOLS]]
