"""The short text that is embedded for a chunk. The chunk's own text is what is shown."""

import re

from hearth.services.lib.codeindex.schema import Edge, Role
from hearth.services.lib.codeindex.words import parts
from hearth.services.lib.storage import Database

_WORD = re.compile(r"\w+")
_LONGEST_CARD = 280  # about the tokens that the embedder reads of a passage
_LONGEST_DOC = 200
_LONGEST_NEIGHBOURS = 90
_NEIGHBOURS = 2
_SYNTAX = frozenset(
    """def self cls return if else elif for in not is none and or true false import from as const let var function this
    new null undefined export default public private static void func fn pub mut str int any the of to""".split()
)


def spoken(text: str) -> str:
    """Identifiers as plain words, which is what a sentence model was trained on."""
    return " ".join(part for word in _WORD.findall(text) for part in parts(word))


def cards_of(index: Database, file: int, path: str, *, with_neighbours: bool = True) -> dict[int, str]:
    """The card of each chunk of a file, by the chunk's key."""
    place = spoken(" ".join(path.rpartition(".")[0].split("/")[-2:]) or path)
    cards = {}
    for key, symbol, title, kind, part, text, signature, doc in index.rows(
        """select key, symbol, title, chunks.kind, part, substr(text, 1, 1200), signature, doc
           from chunks left join symbols on symbols.id = symbol where chunks.file = ?""",
        file,
    ):
        if kind == "text":
            about = " ".join(text.split())
        elif part == 0 and doc:
            about = f"{' '.join(doc.split())[:_LONGEST_DOC]} {_distinct_words(signature, title)}"
        else:
            about = _distinct_words(text, title)
        neighbours = _neighbours(index, symbol) if symbol and part == 0 and not doc and with_neighbours else ""
        cards[key] = f"{spoken(title)} ({place}): {about}"[: _LONGEST_CARD - len(neighbours)] + neighbours
    return cards


def _distinct_words(code: str, title: str) -> str:
    said = _SYNTAX.union(spoken(title).split())
    return " ".join(word for word in dict.fromkeys(spoken(code).split()) if word not in said and len(word) > 1)


def _neighbours(index: Database, symbol: int) -> str:
    """What a symbol extends, calls and is called by. It stands in for a missing doc, but says less than one."""
    text = ""
    for label, near, far, kind in (
        ("extends", "source", "target", Edge.INHERITS),
        ("calls", "source", "target", Edge.CALLS),
        ("called by", "target", "source", Edge.CALLS),
    ):
        names = index.column(
            f"""select distinct name from edges join symbols on symbols.id = {far} join files on files.id = symbols.file
                where {near} = ? and edges.kind = ? and certain and scope != '' and role = ? and name not glob '__*'
                order by name limit ?""",
            *(symbol, kind, Role.CODE, _NEIGHBOURS),
        )
        if names:
            text += f"; {label} {', '.join(map(spoken, names))}"
    return text[:_LONGEST_NEIGHBOURS]
