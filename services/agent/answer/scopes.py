"""The file, folder, language or definition that a question names."""

from collections.abc import Sequence
from typing import NamedTuple

from hearth.bus.messages.retriever import FileSummary, ListIndexed, Node
from hearth.services.agent.answer.forms import COUNTED, wording_of
from hearth.services.agent.answer.passages import IndexReader
from hearth.services.agent.context.words import code_names, identifiers_in, path_words, topic
from hearth.services.lib.codeindex.words import STOP_WORDS
from hearth.services.lib.syntax.languages import BY_NAME, names_for

_MOST_WORDS = 30


class Scope(NamedTuple):
    files: list[FileSummary]  # all of the index, unless a path or a language is named
    path: str = ""  # a folder's ends with a slash
    language: str = ""
    definition: Node | None = None
    other_words: bool = False  # the question narrows this in a way that only its words say

    @property
    def focus(self) -> list[str]:
        if self.definition:
            return [self.definition.symbol]
        return [self.path] if self.path and not self.path.endswith("/") else []


async def scope_of(reader: IndexReader, question: str, attachment: str) -> Scope:
    """A question that names nothing is about the attached file, or else the whole project."""
    files = await reader.bus.call(ListIndexed())
    usual = wording_of(*COUNTED, "outline", "project")
    words = [word.lstrip("@") for word in path_words(question)[:_MOST_WORDS] if word.lower() not in STOP_WORDS]
    paths = [(word, path) for word in words if (path := _path_meant(word, files))]
    # "tests" and "source" may be folders here, and are still only words, unless a folder is written as one.
    word, path = next(((w, p) for w, p in paths if not w.isalpha() or topic(w) - usual), ("", ""))
    languages = [(w, names_for(w)) for w in words if names_for(w)[0] in BY_NAME and w != word]
    spoken, names = next(iter(languages), ("", []))
    name, definition = await _definition_in(
        reader, [w for w in identifiers_in(question)[1:] if w not in (word, spoken) and w not in word], question
    )
    others = topic(question) - usual - topic(f"{word} {spoken} {name}")
    if not (path or spoken or definition or others):
        word, path = next(iter(paths), ("", "")) if not attachment else ("", await _attached(reader, attachment))
        path = path if attachment or word.lower() not in ("test", "tests", "source") else ""
    kept = [file for file in files if file.path == path or (file.path.startswith(path) and path[-1:] in "/")]
    kept = [file for file in kept if not names or file.language in names]
    return Scope(kept, path, next(iter(names), ""), definition, bool(others))


async def scope_of_focus(reader: IndexReader, focus: str, *, is_a_file: bool) -> Scope:
    """What the last answer was about, or with `is_a_file` the file that holds it."""
    files, node = await reader.bus.call(ListIndexed()), next(iter(await reader.named(focus)), None)
    if node and node.kind != "module" and not is_a_file:
        return Scope(files, definition=node)
    path = node.path if node else _path_meant(focus, files)
    return Scope([file for file in files if file.path == path or not path], path)


def _path_meant(word: str, files: Sequence[FileSummary]) -> str:
    """Of files with one name, code comes before tests, and then the shortest path."""
    word = word.strip("/")
    ranked = sorted(
        (file for file in files if word in file.path), key=lambda file: (file.role != "code", len(file.path))
    )
    for file in ranked:
        if f"/{file.path}".endswith(f"/{word}"):
            return file.path
    for file in ranked:
        if (at := f"/{file.path}".find(f"/{word}/")) >= 0:
            return file.path[: at + len(word) + 1]
    return next((file.path for file in ranked if f"/{file.path.rpartition('.')[0]}".endswith(f"/{word}")), "")


async def _definition_in(reader: IndexReader, words: Sequence[str], question: str) -> tuple[str, Node | None]:
    usual, written_as_code = wording_of(*COUNTED, "outline", "project"), code_names(question)
    for word in words[:_MOST_WORDS]:
        if word in written_as_code or word[0].isupper() or topic(word) - usual:
            nodes = [
                n for n in await reader.named(word) if n.kind != "module" and n.symbol.endswith(word.rpartition(".")[2])
            ]
            if nodes:
                return word, [node for node in nodes if node.symbol == nodes[0].symbol][-1]
    return "", None


async def _attached(reader: IndexReader, attachment: str) -> str:
    """The indexed file whose lines the attachment has."""
    lines = {line.strip() for line in attachment.split("\n")}
    for hit in (await reader.lines_with(max(lines, key=len)))[:3]:
        await reader.read([hit.path])
        if hit.path in reader.files and all(
            line.strip() in lines for line in reader.files[hit.path].lines if line.strip()
        ):
            return hit.path
    return ""
