"""Follows the graph from what search found to what else a question needs."""

from collections.abc import Sequence
from dataclasses import replace

from hearth.bus.messages.retriever import Node
from hearth.services.agent.answer import constants
from hearth.services.agent.answer.excerpts import Query, by_worth
from hearth.services.agent.answer.passages import IndexReader, Passage, members_of, of_node, owner_of

_MOST_PASSAGES = 7
_MOST_MEMBERS = 3
_MOST_CALLEES = 3
_MOST_CONSTANTS = 2
_DECIDING_LINES = 8


class Follower:
    def __init__(self, reader: IndexReader, query: Query, found: Sequence[Passage]) -> None:
        self._reader, self._query = reader, query
        self._best = max((one.score for one in found), default=1.0)
        self._scores = {one.node.symbol: one.score / self._best for one in reversed(found) if one.node}
        self._taken: list[Passage] = []

    async def around(self, seeds: Sequence[Passage]) -> list[Passage]:
        """The best seed with its class, its members or callees and its constants; the other seeds; then a test."""
        self._taken = []
        root = seeds[0]
        if root.node and not root.is_a_type and (owner := owner_of(root.file, root.node)):
            self._take(of_node(root.file, owner, 0.4 * root.score, f"the {owner.kind} of `{root.name}`"))
        await self._descend(root, _MOST_CALLEES)
        for seed in seeds[1:]:
            await self._descend(seed, 1)
        kept = sorted(self._taken, key=lambda one: -one.score)[:_MOST_PASSAGES]
        self._taken = [one for one in self._taken if one in kept]
        await self._add_a_test(root)
        return self._taken

    async def path(self, seeds: Sequence[Passage]) -> list[Passage]:
        """As `around`, but it starts at the seed that calls the best one, if any does."""
        for caller in await self._reader.related("callers", seeds[0].node):
            for seed in (one for one in seeds[1:] if one.node and one.node.symbol == caller.symbol and not caller.test):
                entry = replace(seed, marks=tuple(filter(None, [caller.line])), score=0.9 * seeds[0].score)
                steps = await self.around(
                    [replace(seeds[0], link=f"called by `{seed.name}`"), *(one for one in seeds[1:] if one is not seed)]
                )
                return [entry, *(one for one in steps if not one.overlaps(entry))]
        return await self.around(seeds)

    async def constants_of(self, passage: Passage) -> list[Passage]:
        lines = (passage.line(number) for number in by_worth(passage, self._query)[:_DECIDING_LINES])
        found = []
        for name in list(dict.fromkeys(name for line in lines for name in constants.named_in(line)))[:_MOST_CONSTANTS]:
            if (defined := await constants.definition_of(self._reader, name, passage)) and not defined[0].overlaps(
                passage
            ):
                found.append(replace(defined[0], score=0.8 * passage.score, link=f"sets `{name}`"))
        return found

    def _take(self, passage: Passage) -> bool:
        for known in self._taken:
            if known.overlaps(passage):
                known.score = max(known.score, passage.score)
                return False
        self._taken.append(passage)
        return True

    async def _descend(self, passage: Passage, callees: int) -> None:
        if not self._take(passage) or passage.node is None:
            return
        if passage.is_a_type:
            members = self._best_of(members_of(passage.file, passage.node), passage, min(_MOST_MEMBERS, callees + 1))
            for rank, member in sorted(enumerate(members), key=lambda pair: pair[1].start):
                await self._descend(
                    of_node(passage.file, member, passage.score * 0.9 ** (rank + 1), f"a member of `{passage.name}`"),
                    1 if not rank and callees > 1 else 0,
                )
            return
        if not callees:
            return
        for constant in await self.constants_of(passage) if callees > 1 else ():
            self._take(constant)
        called = [
            node for node in await self._reader.related("callees", passage.node) if passage.node.test or not node.test
        ]
        chosen = self._best_of(
            [node for node in called if node.kind != "module" and node.symbol != passage.node.symbol], passage, callees
        )
        for rank, node in sorted(enumerate(chosen), key=lambda pair: pair[1].line or 0):
            score = passage.score * 0.7 * 0.85**rank
            for callee in await self._reader.of_nodes([node], score, f"called by `{passage.name}` at line {node.line}"):
                await self._descend(callee, 1 if not rank and callees > 1 else 0)

    def _best_of(self, nodes: Sequence[Node], user: Passage, most: int) -> list[Node]:
        def worth(node: Node) -> float:
            name = node.symbol.rpartition(".")[2]
            told = f"{name} {node.doc[:200]} {user.line(node.line or 0)}"
            size = min(node.end - node.start, 30) / 150  # an accessor explains nothing
            return (
                self._scores.get(node.symbol, 0)
                + self._query.share_in(told)
                + size
                + (0.1 if node.path == user.path else 0)
            )

        return sorted(nodes, key=lambda node: -worth(node))[:most]

    async def _add_a_test(self, root: Passage) -> None:
        tests = [
            node for node in await self._reader.related("callers", root.node) if node.test and node.kind != "module"
        ]
        for node in self._best_of(tests, root, 1) if root.file.role != "test" else ():
            for test in await self._reader.of_nodes([node], 0.01 * root.score, f"a test of `{root.name}`"):
                self._take(replace(test, marks=tuple(filter(None, [node.line]))))
