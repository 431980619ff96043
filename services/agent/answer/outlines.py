"""The outline of a file, a folder or the whole project. Code writes it, so it invents nothing."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from hearth.bus.messages.retriever import DrawMap, FileSummary, Node
from hearth.services.agent.answer.counts import languages_of, number_of
from hearth.services.agent.answer.passages import IndexReader, Passage, definitions_in, members_of, of_node, title_of
from hearth.services.agent.answer.scopes import Scope
from hearth.services.lib.syntax.outline import TYPE_KINDS

_MOST_DEFINITIONS = 30
_MOST_MEMBERS = 8
_MOST_FOLDERS = 8
_MOST_FILES = 8
_MAP_TOKENS = 600
_LONGEST_SUMMARY = 140


def summary_of(doc: str) -> str:
    """The first sentence that is no title."""
    paragraphs = [one for one in doc.split("\n\n") if "\n~~~" not in one and "\n===" not in one and "\n---" not in one]
    text = " ".join(next(iter(paragraphs), "").split()).partition(" @")[0].partition(". ")[0].rstrip(".")
    text = re.sub(r":\w+:`~?([^`<]*?) ?(?:<[^`]*>)?`", r"`\1`", text).replace("``", "`")
    return text if len(text) <= _LONGEST_SUMMARY else text[:_LONGEST_SUMMARY].rpartition(" ")[0] + "…"


def _row(subject: str, doc: str) -> str:
    return f"- {subject}: {summary_of(doc)}" if summary_of(doc) else f"- {subject}"


async def of_scope(reader: IndexReader, scope: Scope) -> tuple[str, list[Passage]]:
    """With the passages that say what it is for."""
    if scope.path and not scope.path.endswith("/"):
        return await _of_a_file(reader, scope.files[0])
    return await _of_a_folder(reader, scope.path, scope.files)


async def _of_a_file(reader: IndexReader, summary: FileSummary) -> tuple[str, list[Passage]]:
    await reader.read([summary.path])
    file = reader.files[summary.path]
    every = {node.symbol: node for node in definitions_in(file)}
    top = [
        n
        for n in every.values()
        if n.symbol.rpartition(".")[0] not in every or every[n.symbol.rpartition(".")[0]].kind == "namespace"
    ]
    largest = sorted(top, key=lambda node: (title_of(file, node).startswith("_"), node.start - node.end))
    rows = [f"`{file.path}` has {number_of(summary.lines, 'line')} and {number_of(len(top), 'definition')}."]
    for node in sorted(largest[:_MOST_DEFINITIONS], key=lambda node: node.start):
        rows.append(_row(f"{node.kind} `{title_of(file, node)}`, line {node.start}", node.doc))
        if node.kind in TYPE_KINDS and (members := members_of(file, node)):
            rows.append(f"  - {_names([f'`{_own_name(one)}`' for one in members], _MOST_MEMBERS)}")
    rows += [f"- and {len(top) - _MOST_DEFINITIONS} smaller ones"] if top[_MOST_DEFINITIONS:] else []
    if file.symbols:
        related = await reader.related("imports", file.symbols[0])
        for relation, words in (("imported", "It imports"), ("importer", "It is imported by")):
            if paths := list(dict.fromkeys(f"`{node.path}`" for node in related if node.relation == relation)):
                rows += ["", f"{words} {_names(paths, _MOST_FILES)}."]
    head = Passage(file, 1, min([len(file.lines), *(node.start - 1 for node in top)]), score=1.0)
    passages = [head] if summary.doc or not top else []
    return "\n".join(rows), [*passages, *(of_node(file, node, 0.8) for node in largest[:2])]


async def _of_a_folder(reader: IndexReader, folder: str, files: Sequence[FileSummary]) -> tuple[str, list[Passage]]:
    drawn = await reader.bus.call(DrawMap(_MAP_TOKENS))
    subject = f"`{folder}`" if folder else "The project"
    rows = [f"{subject} has {number_of(len(files), 'indexed file')}: {languages_of(files)}."]
    by_folder: defaultdict[str, list[FileSummary]] = defaultdict(list)
    for file in files:
        inner, slash, _ = file.path.removeprefix(folder).partition("/")
        if slash and not inner.startswith("."):
            by_folder[f"{folder}{inner}/"].append(file)
    if largest := sorted(by_folder.items(), key=lambda pair: -len(pair[1]))[:_MOST_FOLDERS]:
        rows += ["", "Folders:", *(_folder_row(*pair) for pair in sorted(largest))]
    # The map names the most used files first.
    places = {path: place for place, path in enumerate(drawn.text.split("\n"))}
    code = [file for file in files if file.role == "code"] or files
    main = sorted(code, key=lambda file: (places.get(file.path, len(places)), -file.lines))[:_MOST_FILES]
    await reader.read(file.path for file in main)
    rows += ["", "Main files:"]
    for file in main:
        nodes = [n for n in definitions_in(reader.files[file.path]) if "." not in title_of(reader.files[file.path], n)]
        nodes.sort(key=lambda node: (_own_name(node).startswith("_"), node.start - node.end))
        names = ", ".join(list(dict.fromkeys(f"`{_own_name(node)}`" for node in nodes))[:3])
        rows.append(_row(f"`{file.path}`" + (f" ({names})" if names else ""), file.doc))
    introduction = await reader.of_hits([hit for hit in drawn.introduction if hit.path.startswith(folder)][:1])
    return "\n".join(rows), [replace(one, score=1.0) for one in introduction]


def _folder_row(path: str, files: Sequence[FileSummary]) -> str:
    roles = [file.role for file in files]
    role = {"test": "tests", "prose": "documents", "example": "examples"}.get(
        most := max(sorted(set(roles)), key=roles.count), most
    )
    return f"- `{path}`: {number_of(len(files), 'file')}, mostly {role}"


def _own_name(node: Node) -> str:
    return node.symbol.rpartition(".")[2]


def _names(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
