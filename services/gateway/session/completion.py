"""What Tab offers: commands, their arguments, and after `@` the workspace's files and symbols."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from hearth.configs.errors import HearthError
from hearth.services.gateway.console import terminal
from hearth.services.gateway.session.slash import registry
from hearth.services.gateway.session.state import ChatState, Option

_MOST_OFFERED = 50
_MOST_ENTRIES = 5000
_MENTION = re.compile(r'(?:^|[\s(\[,])@("[^"\n]*|[^\s"]*)\Z')


class ChatCompleter(Completer):
    def __init__(self, state: ChatState) -> None:
        self._state = state

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed, options = self.offers(document.text_before_cursor, asked=complete_event.completion_requested)
        for value, detail, label in options:
            yield Completion(value, -len(typed), label or value, terminal.visible(detail))

    def offers(self, text: str, *, asked: bool = False) -> tuple[str, list[Option]]:
        """The end of `text` that an offer replaces, and the offers."""
        typed, options = self._options(text, asked=asked)
        unique: dict[str, Option] = {}
        with contextlib.suppress(HearthError, OSError):  # such as an index that is not built yet
            for option in itertools.islice(options, _MOST_OFFERED):
                unique.setdefault(option.value, option)
        return typed, [option for option in unique.values() if option.value.isprintable()]

    def _options(self, text: str, *, asked: bool) -> tuple[str, Iterable[Option]]:
        if re.fullmatch(r"/[\w:?-]*", text):
            return text, self._commands(text.lower())
        if mention := _MENTION.search(text[-600:]):
            return mention[1], map(_quoted, self._mentions(mention[1].lstrip('"')))
        name, _, argument = text.partition(" ")
        if found := registry.by_name().get(name):
            return argument, self._arguments(found, argument)
        if text.startswith("!") and asked:
            word = text[1:].rpartition(" ")[2]
            return word, _paths(word)
        return "", ()

    def _commands(self, typed: str) -> Iterator[Option]:
        known = {name: found.summary for name, found in registry.by_name().items() if name == found.name or typed[1:]}
        known |= {name: does for name, does in self._state.custom.items() if name not in registry.by_name()}
        for name in sorted(known, key=lambda name: (name != typed, name)):
            if name.startswith(typed):
                yield Option(name, known[name])

    def _arguments(self, found: registry.Command, typed: str) -> Iterator[Option]:
        offers = [*map(Option, found.words), *(found.complete(self._state) if found.complete else ())]
        yield from (option for option in offers if option.value.lower().startswith(typed.lower()))
        if found.takes_path:
            yield from _paths(typed)

    def _mentions(self, typed: str) -> Iterator[Option]:
        yield from _paths(typed)
        if len(typed) > 1:
            yield from self._indexed(typed)

    def _indexed(self, typed: str) -> Iterator[Option]:
        """Read straight from the index: a key press cannot wait for a service to start."""
        from hearth.services.lib.codeindex.schema import full_name, index_file, index_folder, open_index

        folder = index_folder(self._state.invocation.home, str(self._state.invocation.workspace))
        if not index_file(folder).exists():
            return
        owner, _, name = typed.rpartition(".")
        with contextlib.closing(open_index(folder, read_only=True)) as index:
            paths = index.column(
                """select path from files where skipped is null and instr(lower(path), lower(?1))
                   order by not instr(lower('/' || path), lower('/' || ?1)), role, length(path) limit 12""",
                typed,
            )
            symbols = index.rows(
                """select module, qualified, kind, path, start from symbols join files on files.id = file
                   where name between ?1 collate nocase and (?1 || char(1114111)) collate nocase and qualified != ''
                     and instr(lower(coalesce(module, '') || '.' || qualified), lower(?2))
                   order by role, length(qualified) limit 25""",
                *(name, typed if owner else ""),
            )
        by_name = [path for path in paths if f"/{typed.lower()}" in f"/{path.lower()}"]
        yield from map(Option, by_name)
        names = [qualified for _, qualified, *_ in symbols]
        for module, qualified, kind, path, start in symbols:
            value = qualified if names.count(qualified) == 1 else full_name(module, qualified)
            yield Option(value, f"{kind}, {path}:{start}")
        yield from map(Option, paths)


def _paths(typed: str) -> Iterator[Option]:
    folder, start = os.path.split(typed)
    try:
        with os.scandir(Path(os.path.expanduser(folder or "."))) as listing:
            entries = [e for e in itertools.islice(listing, _MOST_ENTRIES) if e.name.lower().startswith(start.lower())]
    except (OSError, ValueError):
        return
    for entry in sorted(entries, key=lambda entry: entry.name.lower()):
        if start or not entry.name.startswith((".", "__pycache__")):
            yield Option(os.path.join(folder, entry.name) + ("/" if entry.is_dir() else ""))


def _quoted(option: Option) -> Option:
    if not re.search(r"[\s,;`]", option.value):
        return option
    return Option(f'"{option.value}' + ('"' if not option.value.endswith("/") else ""), option.detail, option.value)
