"""A piece of evidence is a span of an indexed file. This is how an answer gets them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from hearth.bus.client import Client
from hearth.bus.messages.retriever import Hit, IndexedFile, Node, QueryGraph, ReadIndexed, Search, Verb
from hearth.services.lib.syntax.outline import TYPE_KINDS

_MOST_USES = 60
_LONGEST_NAME = 200


@dataclass(eq=False)
class Passage:
    file: IndexedFile = field(repr=False)
    start: int
    end: int
    node: Node | None = None  # the definition that it is, or is in
    title: str = ""  # that definition's name within its file, or the headings above a text
    score: float = 0.0
    marks: tuple[int, ...] = ()  # the lines that it was chosen for
    link: str = ""  # how the graph led to it, in words

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def name(self) -> str:
        return self.title.rpartition(".")[2]

    @property
    def is_a_type(self) -> bool:
        return self.node is not None and self.node.kind in TYPE_KINDS

    @property
    def numbers(self) -> range:
        return range(self.start, min(self.end, len(self.file.lines)) + 1)

    @property
    def text(self) -> str:
        return "\n".join(self.file.lines[self.start - 1 : self.end])

    def line(self, number: int) -> str:
        return self.file.lines[number - 1] if 0 < number <= len(self.file.lines) else ""

    def overlaps(self, other: "Passage") -> bool:
        return self.path == other.path and self.start <= other.end and other.start <= self.end


def definitions_in(file: IndexedFile) -> list[Node]:
    return file.symbols[1:]


def title_of(file: IndexedFile, node: Node) -> str:
    return node.symbol.removeprefix(f"{file.symbols[0].symbol}.")


def holder_of(file: IndexedFile, line: int) -> Node | None:
    return next((node for node in reversed(definitions_in(file)) if node.start <= line <= node.end), None)


def members_of(file: IndexedFile, owner: Node) -> list[Node]:
    """Of overloads, the last stands for all."""
    found = {n.symbol: n for n in definitions_in(file) if n.symbol.rpartition(".")[0] == owner.symbol}
    return list(found.values())


def owner_of(file: IndexedFile, node: Node) -> Node | None:
    around = node.symbol.rpartition(".")[0]
    return next((one for one in definitions_in(file) if one.symbol == around and one.kind in TYPE_KINDS), None)


def of_node(file: IndexedFile, node: Node, score: float = 0.0, link: str = "") -> Passage:
    """A definition with the comment above it. Of a type, only what comes before its first member."""
    start, end = node.start, node.end
    while node.doc and start > 1 and is_comment("".join(file.lines[start - 2 : start - 1])):
        start -= 1
    if node.kind in TYPE_KINDS:
        end = min([end, *(one.start - 1 for one in members_of(file, node) if node.start < one.start <= end)])
    return Passage(file, start, end, node, title_of(file, node), score, link=link)


def of_hit(file: IndexedFile, hit: Hit) -> Passage:
    named = [node for node in definitions_in(file) if node.symbol == hit.symbol and node.end >= hit.start]
    if not named or hit.kind == "text":
        return Passage(file, hit.start, hit.end, None, hit.title if hit.kind == "text" else "", hit.score)
    overloads = [node for node in named if node.end - node.start > named[0].end - named[0].start]
    passage = of_node(file, overloads[-1] if overloads and _is_declared_only(named[0]) else named[0], hit.score)
    if passage.is_a_type and hit.start > passage.end:  # statements between its members
        passage.start, passage.end = hit.start, hit.end
    return passage


def _is_declared_only(node: Node) -> bool:
    return node.end == node.start or any(decorator.endswith("overload") for decorator in node.decorators)


def at_line(file: IndexedFile, first: int, last: int, score: float = 0.0, link: str = "") -> Passage:
    """A statement, with the comment above it."""
    start, node = first, holder_of(file, first)
    while start > max(1, first - 3) and is_comment(file.lines[start - 2]):
        start -= 1
    return Passage(file, start, last, node, title_of(file, node) if node else "", score, (first,), link)


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(("# ", "#:", "//", "/*", "* ", "*/")) or line.strip() in ("#", "*")


class IndexReader:
    """Reads each file once."""

    def __init__(self, bus: Client) -> None:
        self.bus = bus
        self.files: dict[str, IndexedFile] = {}

    async def read(self, paths: Iterable[str]) -> None:
        for path in dict.fromkeys(paths):  # one at a time, since a message has a limit on its size
            if path not in self.files:
                self.files.update({file.path: file for file in await self.bus.call(ReadIndexed([path]))})

    async def of_hits(self, hits: list[Hit]) -> list[Passage]:
        """One for each definition, however many of its parts were found."""
        await self.read(hit.path for hit in hits)
        found: dict[tuple[str, int], Passage] = {}
        for passage in (of_hit(self.files[hit.path], hit) for hit in hits if hit.path in self.files):
            found.setdefault((passage.path, passage.start), passage)
        return list(found.values())

    async def of_nodes(self, nodes: list[Node], score: float = 0.0, link: str = "") -> list[Passage]:
        await self.read(node.path for node in nodes)
        return [of_node(self.files[node.path], node, score, link) for node in nodes if node.path in self.files]

    async def related(self, verb: Verb, node: Node | None) -> list[Node]:
        if node is None:
            return []
        place = node.path if verb == "imports" else f"{node.path}:{node.start}"
        return [one for one in (await self.bus.call(QueryGraph(verb, place, depth=1))).hits if one.certain]

    async def named(self, name: str) -> list[Node]:
        return (await self.bus.call(QueryGraph("find", name[:_LONGEST_NAME]))).hits

    async def lines_with(self, text: str) -> list[Hit]:
        result = await self.bus.call(Search(text[:_LONGEST_NAME], _MOST_USES, "keyword"))
        return result.hits if result.strategy == "keyword" else []
