"""Searching the index of the context's workspace."""

from typing import ClassVar, Literal

from msgspec import Struct

from hearth.bus.contract import Request, Stream

Strategy = Literal["semantic", "structural", "hybrid", "keyword"]
MAX_QUERY_CHARACTERS = 100_000
MAX_HITS = 200
FELL_BACK = {
    strategy: f"The {strategy} search found nothing, so these are the closest matches by meaning."
    for strategy in ("structural", "keyword")
}


class Hit(Struct, frozen=True):
    path: str
    start: int
    end: int
    symbol: str | None
    score: float
    text: str
    kind: str  # the symbol's kind, "module" for code outside any symbol, or "text"
    title: str  # the symbol's name within its file, or the headings above a passage
    role: Literal["code", "example", "test", "prose", "data"]
    similarity: float | None = None  # the cosine of query and passage, if both have a vector
    starred: bool = False  # found both by meaning and through the graph
    certain: bool = True  # False if the graph matched it by name alone


class Term(Struct, frozen=True):
    """A word of the query."""

    word: str
    stem: str
    chunks: int  # how many hold it
    weight: float  # higher for rarer words


class SearchResult(Struct, frozen=True):
    strategy: Strategy
    hits: list[Hit]
    terms: list[Term] = []
    notices: list[str] = []
    graph: "list[GraphResult]" = []  # for a structural query, the answer for each symbol that it may mean


class Search(Request[SearchResult], frozen=True):
    service: ClassVar[str] = "retriever"
    idempotent: ClassVar[bool] = True
    query: str
    k: int = 10
    strategy: Strategy | None = None  # None lets the retriever choose
    # Rank for the passages that answer a question, rather than for a list that is spread over the topic's files.
    for_answer: bool = False
    paths: tuple[str, ...] = ()  # folders, files or globs; a hit must be in one of them
    languages: tuple[str, ...] = ()


Verb = Literal["find", "callers", "callees", "inherits", "imports", "blast"]
# "up" is towards bases and imported modules; "down" is towards subclasses and importers.
Direction = Literal["up", "down", "both"]
MAX_DEPTH = 20


class Node(Struct, frozen=True):
    symbol: str
    path: str
    start: int
    end: int
    kind: str
    signature: str
    doc: str
    decorators: list[str]
    test: bool
    certain: bool = True
    depth: int = 0
    relation: str = ""  # to `via`: caller, callee, base, subclass, imported, importer or user
    via: str = ""  # the symbol that it was reached from
    line: int | None = None  # of the reference, in the file that makes it


class GraphResult(Struct, frozen=True):
    verb: Verb
    hits: list[Node]
    target: Node | None = None
    candidates: list[Node] = []  # if the name is ambiguous
    suggestions: list[str] = []  # if it is unknown
    tests: list[Node] = []  # for blast
    truncated: bool = False
    unparsed: str = ""  # if the name is unknown, a sentence on the code that the graph leaves out


class QueryGraph(Request[GraphResult], frozen=True):
    service: ClassVar[str] = "retriever"
    idempotent: ClassVar[bool] = True
    verb: Verb
    symbol: str
    depth: int = 0  # 0 is the verb's usual depth
    direction: Direction = "both"


class GraphEdge(Struct, frozen=True, rename={"source": "from", "target": "to"}):
    kind: Literal["calls", "inherits", "contains", "imports"]
    source: str
    target: str
    certain: bool


class ListEdges(Stream[list[GraphEdge]], frozen=True):
    service: ClassVar[str] = "retriever"
    idempotent: ClassVar[bool] = True
    kinds: tuple[str, ...] = ()


class RepositoryMap(Struct, frozen=True):
    text: str
    tokens: int  # an estimate, on the high side
    introduction: list[Hit]  # the start of the README, and the most used definitions


class DrawMap(Request[RepositoryMap], frozen=True):
    """The most used symbols, by file, within a budget."""

    service: ClassVar[str] = "retriever"
    idempotent: ClassVar[bool] = True
    tokens: int = 1000


class IndexedFile(Struct, frozen=True):
    path: str
    role: str  # as a hit's
    lines: list[str]  # with secrets masked. Between two definitions, one that holds no word is empty
    symbols: list[Node]  # in their order, after the file's own


class ReadIndexed(Request[list[IndexedFile]], frozen=True):
    """These files as the index has them. One that it lacks is left out."""

    service: ClassVar[str] = "retriever"
    idempotent: ClassVar[bool] = True
    paths: list[str]


class FileSummary(Struct, frozen=True, array_like=True):
    path: str
    role: str
    language: str
    lines: int
    doc: str
    types: int
    functions: int
    tests: int  # functions that are named as tests are


class ListIndexed(Request[list[FileSummary]], frozen=True):
    service: ClassVar[str] = "retriever"
    idempotent: ClassVar[bool] = True


class Finding(Struct, frozen=True):
    name: str
    path: str
    line: int


class EntropyReport(Struct, frozen=True):
    score: int  # 0 is clean, 100 is all waste
    unused_dependencies: list[Finding]
    dead_exports: list[Finding]
    orphan_files: list[Finding]
    stale_env_keys: list[Finding]
    advice: list[str]
    notices: list[str]


class MeasureEntropy(Request[EntropyReport], frozen=True):
    service: ClassVar[str] = "retriever"
    idempotent: ClassVar[bool] = True
