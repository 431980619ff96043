"""What reading a file yields."""

from msgspec import Struct

from hearth.services.lib.syntax.facts import Facts, Reference

TYPE_KINDS = frozenset({"class", "interface", "struct", "enum", "trait", "module", "type", "extension"})
CONTAINER_KINDS = TYPE_KINDS | {"namespace"}


class Symbol(Struct, array_like=True):
    qualified: str  # within its file, such as "Store.save"
    scope: str  # the same, with "#2" added where a name is defined twice
    kind: str
    start: int  # lines count from 1, and both ends are included
    end: int
    lead: int  # where the comment above it starts
    signature: str = ""
    doc: str = ""
    decorators: tuple[str, ...] = ()
    parent: int = -1  # the symbol that it is written inside, by its place in the file's list

    @property
    def name(self) -> str:
        return self.qualified.rpartition(".")[2]


class Chunk(Struct, array_like=True):
    start: int
    end: int
    symbol: int = -1
    heading: str = ""


class Outline(Struct):
    symbols: list[Symbol]
    chunks: list[Chunk]
    doc: str = ""
    facts: Facts | None = None  # None for a file that takes no part in the graph
    references: list[Reference] = []
