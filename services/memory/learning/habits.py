"""What receipts teach: the weights of the hourglass, and so which tools are offered first."""

from collections.abc import Sequence

from hearth.services.memory.learning.concepts import Concepts, End
from hearth.services.memory.learning.hourglass import SELF, Hourglass, concept_node, tool_node
from hearth.services.memory.storage.records import Record, Records
from hearth.services.memory.storage.schema import MemoryFile

_ALIKE = 0.6  # a request and a concept
_MOST_TOOLS = 3
_HELPED = 0.5  # the quality of a call that merely returned, in a task that was then seen to succeed


class Habits:
    def __init__(self, file: MemoryFile, records: Records, graph: Hourglass, concepts: Concepts) -> None:
        self._file, self._records, self._graph, self._concepts = file, records, graph, concepts

    def learn(self, record: Record) -> None:
        request = self._records.named(record.detail.request)
        if request and record.kind == "receipt":
            self._reinforce(request, record, record.detail.quality)
        elif request and record.kind == "task":
            self._file_task(request, record)

    def _reinforce(self, request: Record, receipt: Record, quality: float) -> None:
        if not quality or not receipt.detail.trunk:
            return
        concept = self._concepts.concept_of(request.seq)
        middle = [concept_node(concept)] if concept else []
        tool = [] if receipt.detail.voice else [tool_node(receipt.detail.tool)]
        self._graph.reinforce([SELF, receipt.detail.trunk, *middle, *tool], quality, receipt.at)
        if middle and tool:
            self._graph.reinforce([SELF, "HEAR", *middle], quality, receipt.at)

    def _file_task(self, request: Record, task: Record) -> None:
        turn = self._records.where(
            "session = ? and seq between ? and ? and kind = 'receipt'", task.session, request.seq, task.seq
        )
        ok = task.detail.quality > 0
        for receipt in turn:
            if ok and not receipt.detail.quality:
                self._reinforce(request, receipt, _HELPED)
        self._file.rows("insert or replace into tasks values (?, ?, ?)", task.seq, request.seq, ok)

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
