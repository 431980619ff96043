"""Counts and lists, from the index or from a literal in the code. Each says exactly what was counted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hearth.bus.messages.retriever import FileSummary, Node, QueryGraph
from hearth.services.agent.answer import literals
from hearth.services.agent.answer.exact_answers import cited, listed
from hearth.services.agent.answer.excerpts import Query, documentation_in
from hearth.services.agent.answer.passages import IndexReader, Passage, at_line, definitions_in, members_of
from hearth.services.agent.answer.scopes import Scope
from hearth.services.lib.codeindex.words import parts
from hearth.services.lib.syntax.outline import TYPE_KINDS

_MOST_LISTED = 60
_MOST_FILES_LISTED = 30
_MOST_LANGUAGES = 8
_CONSTRUCTORS = ("__init__", "constructor", "initialize", "new")
_COVERED = 0.6  # of a question's words, by what describes a collection


class Counted(NamedTuple):
    answer: str
    passages: list[Passage]


def number_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


async def counted(reader: IndexReader, form: str, scope: Scope) -> Counted | None:
    """None if the question asks for less than all of something, which only reading can tell."""
    if scope.other_words:
        return None
    if scope.definition:
        return await _of_a_definition(reader, form, scope.definition)
    if form in ("subclasses", "parameters"):
        return None
    where = f"`{scope.path}`" if scope.path else "The index"
    if form == "files":
        return Counted(_files(where, scope.files), [])
    return await _of_files(reader, form, where, scope)


def languages_of(files: Sequence[FileSummary]) -> str:
    lines = Counter[str]()
    for file in files:
        lines[file.language] += file.lines
    counts = Counter(file.language for file in files)
    return ", ".join(f"{name} ({number_of(counts[name], 'file')})" for name, _ in lines.most_common(_MOST_LANGUAGES))


def _files(where: str, files: Sequence[FileSummary]) -> str:
    lines = number_of(sum(file.lines for file in files), "line")
    if len(files) == 1:
        return f"`{files[0].path}` has {lines}."
    if not files:
        return f"{where} has no such file."
    largest = sorted(files, key=lambda file: -file.lines)
    is_whole = len(files) <= _MOST_FILES_LISTED
    rows = [f"- `{file.path}`: {number_of(file.lines, 'line')}" for file in (largest if is_whole else largest[:5])]
    total = f"{where} has {number_of(len(files), 'file')} with {lines}: {languages_of(files)}."
    left_out = "Files that are not indexed, such as ignored, generated and binary ones, are not counted."
    return "\n".join([f"{total} {left_out}", "", "By length:" if is_whole else "The longest:", *rows])


async def _of_files(reader: IndexReader, form: str, where: str, scope: Scope) -> Counted | None:
    noun = {"cases": "test function", "classes": "type", "functions": "function"}[form]
    counts = {f.path: {"cases": f.tests, "classes": f.types, "functions": f.functions}[form] for f in scope.files}
    counts = {path: count for path, count in counts.items() if count}
    if form == "cases" and not counts:  # tests that are calls, as in JavaScript, are no definitions
        return None
    total = f"{where} has {number_of(sum(counts.values()), noun)}"
    remark = {"cases": " One with parameters counts once.", "functions": " Methods count too."}.get(form, "")
    if len(counts) > 1:
        rows = [f"- `{path}`: {count:,}" for path, count in Counter(counts).most_common(10)]
        return Counted("\n".join([f"{total}, in {len(counts):,} files.{remark} Those with most:", *rows]), [])
    await reader.read(counts)
    kinds = TYPE_KINDS if form == "classes" else ("function", "method")
    nodes = {n.symbol: n for path in counts for n in definitions_in(reader.files[path]) if n.kind in kinds}
    kept = [n for n in nodes.values() if form != "cases" or n.symbol.rpartition(".")[2].lower().startswith("test")]
    return Counted(f"{total}.{remark}\n{listed(kept, _MOST_LISTED)}".strip(), [])


async def _of_a_definition(reader: IndexReader, form: str, node: Node) -> Counted | None:
    if not (own := await reader.of_nodes([node])):
        return None
    if form == "subclasses" and node.kind in TYPE_KINDS:
        found = (await reader.bus.call(QueryGraph("inherits", f"{node.path}:{node.start}", direction="down"))).hits
        direct = sum(one.depth == 1 for one in found)
        total = f"{cited(node)} has {number_of(len(found), 'subclass')}, of which {direct} inherit from it directly."
        return Counted(f"{total}\n{listed(found, _MOST_LISTED)}" if found else f"{cited(node)} has no subclass.", [])
    members = members_of(own[0].file, node) if node.kind in TYPE_KINDS else []
    if form == "functions" and members:
        methods = [one for one in members if one.kind not in TYPE_KINDS]
        total = (
            f"{cited(node)} defines {number_of(len(methods), 'method')} in its file. Inherited ones are not counted."
        )
        return Counted(f"{total}\n{listed(methods, _MOST_LISTED)}", [])
    if form == "parameters":
        makers = [one for one in members if one.symbol.rpartition(".")[2] in (*_CONSTRUCTORS, own[0].name)]
        return _parameters((await reader.of_nodes(makers[:1]) or own)[0])
    return None


def _parameters(passage: Passage) -> Counted | None:
    if passage.node is None or passage.is_a_type or not (found := literals.parameters_of(passage)):
        return None
    names = ", ".join(f"`{item}`" for item in found.items)
    answer = f"{cited(passage.node)} takes {number_of(len(found.items), 'parameter')}" + (
        f": {names}." if names else "."
    )
    return Counted(answer, [replace(passage, start=found.first, end=found.last)])


def items_of(query: Query, found: Sequence[Passage]) -> Counted | None:
    """The collection or the enumeration whose name and comment have the question's words, if one stands out."""
    ranked = sorted((row for passage in found for row in _collections(query, passage)), key=lambda row: -row[0])
    if not ranked or ranked[0][0] < _COVERED:
        return None
    covered, name, items, passage = ranked[0]
    if any(other[0] > 0.9 * covered and other[2] != items for other in ranked[1:]):
        return None
    shown = ", ".join(f"`{item[:60]}`" for item in items[:_MOST_LISTED])
    more = f", and {len(items) - _MOST_LISTED:,} more" if items[_MOST_LISTED:] else ""
    place = f"{passage.path}:{(*passage.marks, passage.start)[0]}"
    return Counted(f"`{name}` ({place}) has {number_of(len(items), 'item')}: {shown}{more}.", [passage])


def _collections(query: Query, passage: Passage) -> list[tuple[float, str, list[str], Passage]]:
    if passage.file.role not in ("code", "data"):
        return []
    documentation = documentation_in(passage)
    lines = (number for number in passage.numbers if number not in documentation)
    bindings = [one for number in lines for one in literals.bindings_at(passage.file.lines, number)]
    found = []
    for one in bindings:
        if (
            len(one.items) > 1
            and literals.is_a_collection(one.value)
            and not any(item[0] in "*." for item in one.items)
        ):
            whole = at_line(passage.file, one.first, one.last, passage.score)
            told = " ".join([one.name, passage.title, *map(whole.line, range(whole.start, one.first))])
            found.append((query.share_in(told) if query.found_in(one.name) else 0, one.name, one.items, whole))
    if passage.is_a_type and passage.node and "enum" in parts(f"{passage.node.kind} {passage.node.signature}"):
        members = [one.name for one in bindings if passage.line(one.first).lstrip().startswith(one.name)]
        found += (
            [(query.share_in(f"{passage.title} {passage.node.doc}"), passage.title, members, passage)]
            if members
            else []
        )
    return found
