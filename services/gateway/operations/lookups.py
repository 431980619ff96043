"""What an editor or another agent may ask of the index and the memory. None of it needs a chat model.

A lookup's fields are its schema and its docstring is its description.
"""

from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec
from msgspec import Meta, Struct

from hearth.bus.client import Client
from hearth.bus.contract import Question
from hearth.bus.messages import locate, memory, retriever
from hearth.bus.messages.indexer import FIRST_VECTORS_SECONDS, Index
from hearth.bus.messages.tools import Verdict
from hearth.configs.errors import Code, HearthError, UsageError, wrong_field
from hearth.configs.settings import Settings
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.operations import index
from hearth.services.gateway.setup.downloads import ensure_embedder

Answer = dict[str, Any]
Count = Annotated[int, Meta(ge=1, le=retriever.MAX_HITS, description="The most results")]
Symbol = Annotated[str, Meta(min_length=1, description="A name, a dotted name such as Class.method, or path:line")]
Depth = Annotated[int, Meta(ge=0, le=retriever.MAX_DEPTH, description="How many steps to follow; 0 is the usual")]


class Asker(NamedTuple):
    invocation: Invocation
    bus: Client
    on_progress: index.OnProgress = lambda _: None
    may_be_cloud: bool = False  # the answer may be shown to a cloud model

    async def refresh_index(self, vectors_seconds: float = 0.0) -> list[str]:
        """Returns the notices."""
        return await index.refresh(self.bus, Index(first_vectors_seconds=vectors_seconds), self.on_progress)


class Lookup(Struct, frozen=True, forbid_unknown_fields=True):
    reads_only: ClassVar[bool] = True

    async def answer(self, asker: Asker) -> Answer:
        raise NotImplementedError


def _some(struct: Struct, names: str) -> Answer:
    return {name: getattr(struct, name) for name in names.split()}


def _filled(**fields: Any) -> Answer:
    """A model may read this, and pays for every empty field."""
    return {name: value for name, value in fields.items() if value}


class Search(Lookup, frozen=True):
    """Search this workspace's code and documents by meaning, by name or by exact text. Gives the best passages, each
    with its path and lines."""

    query: Annotated[str, Meta(description="A question, a symbol's name, or exact text in double quotes")]
    k: Count = 5
    path: Annotated[str, Meta(description="Only in this folder, file or glob")] = ""
    language: Annotated[str, Meta(description="Only in this language, such as python")] = ""

    async def answer(self, asker: Asker) -> Answer:
        await ensure_embedder(asker.invocation)
        notices = await asker.refresh_index(FIRST_VECTORS_SECONDS)
        place, root = Path(self.path), asker.invocation.workspace
        path = place.relative_to(root).as_posix() if place.is_relative_to(root) else self.path
        paths, languages = (path,) if path else (), (self.language,) if self.language else ()
        result = await asker.bus.call(retriever.Search(self.query, self.k, paths=paths, languages=languages))
        hits = [_some(hit, "path start end symbol kind text") | {"score": round(hit.score, 3)} for hit in result.hits]
        return {"strategy": result.strategy, "hits": hits} | _filled(notices=notices + result.notices)


def _node(node: retriever.Node) -> Answer:
    details = _filled(relation=node.relation, via=node.via, depth=node.depth, line=node.line, test=node.test)
    about = {} if node.relation else _filled(signature=node.signature, doc=node.doc)
    return _some(node, "symbol path start end kind certain") | details | about


class _Graph(Lookup, frozen=True):
    verb: ClassVar[retriever.Verb]
    symbol: Symbol
    limit: Annotated[int, Meta(ge=1, le=2000, description="The most results")] = 100

    async def answer(self, asker: Asker) -> Answer:
        notices = await asker.refresh_index()
        reach = {name: getattr(self, name) for name in ("depth", "direction") if hasattr(self, name)}
        result = await asker.bus.call(retriever.QueryGraph(self.verb, self.symbol, **reach))
        if result.candidates:
            notices.append(f"'{self.symbol}' is ambiguous. Ask again with one of the candidates.")
        elif not result.hits and not result.target:
            notices.append(f"No symbol is named '{self.symbol}'.")
        lists = {name: getattr(result, name) for name in ("hits", "candidates", "tests")}
        shown = {name: [_node(node) for node in nodes[: self.limit]] for name, nodes in lists.items()}
        return {"hits": shown.pop("hits")} | _filled(
            **shown,
            target=result.target and _node(result.target),
            suggestions=result.suggestions,
            truncated=result.truncated or max(map(len, lists.values())) > self.limit,
            notices=notices,
        )


class Find(_Graph, frozen=True):
    """Find where a function, class or other symbol is defined, with its signature."""

    verb = "find"


class Callers(_Graph, frozen=True):
    """List what calls a function or method, from the code graph."""

    verb = "callers"
    depth: Depth = 0


class Callees(_Graph, frozen=True):
    """List what a function or method calls, from the code graph."""

    verb = "callees"
    depth: Depth = 0


class Inherits(_Graph, frozen=True):
    """List a class's bases (up) and subclasses (down)."""

    verb = "inherits"
    direction: retriever.Direction = "both"
    depth: Depth = 0


class Imports(_Graph, frozen=True):
    """List what a module imports (up), and what imports it (down)."""

    verb = "imports"
    direction: retriever.Direction = "both"
    depth: Depth = 0


class Blast(_Graph, frozen=True):
    """List the code and the tests that a change to a symbol could affect."""

    verb = "blast"
    depth: Depth = 0


class RepositoryMap(Lookup, frozen=True):
    """Give an overview of this workspace: its most used symbols, by file."""

    tokens: Annotated[int, Meta(ge=1, le=200_000, description="About how long it may be")] = 1000

    async def answer(self, asker: Asker) -> Answer:
        notices = await asker.refresh_index()
        return {"map": (await asker.bus.call(retriever.DrawMap(self.tokens))).text} | _filled(notices=notices)


class Locate(Lookup, frozen=True):
    """Rank the places where a bug probably is, with the reasons. A failing test command gives the best result: it is
    run with coverage in a sandboxed copy, if Hearth's permissions allow it."""

    reads_only = False
    text: Annotated[str, Meta(description="A description of the bug, or a traceback")] = ""
    test: Annotated[str, Meta(description="A shell command that fails, such as pytest -q tests/test_x.py")] = ""
    k: Count = 5

    async def answer(self, asker: Asker) -> Answer:
        async def unasked(_question: Question[Any]) -> Verdict:
            return "unattended"

        await ensure_embedder(asker.invocation)
        notices = await asker.refresh_index()
        found = await asker.bus.call(locate.Locate(self.text, self.test, k=self.k), answerer=unasked)
        hits = msgspec.to_builtins(found.hits)
        return {"hits": hits} | _filled(failing=found.failing, notices=notices + found.notices)


class Recall(Lookup, frozen=True):
    """Recall what the user said or asked to have remembered in earlier conversations."""

    query: str
    k: Annotated[int, Meta(ge=1, le=memory.MAX_HITS, description="The most results")] = 5

    async def answer(self, asker: Asker) -> Answer:
        found = await asker.bus.call(memory.Recall(self.query, self.k, shareable=asker.may_be_cloud))
        hits = [
            _some(hit, "id text time speaker") | {"score": round(hit.score, 3)} | _filled(outdated=hit.outdated)
            for hit in found.hits
        ]
        facts = [_some(fact, "id text valid_from") for fact in found.facts]
        return {"hits": hits} | _filled(facts=facts, notices=found.notices)


class Remember(Lookup, frozen=True):
    """Store something that the user wants remembered in later conversations. Give it in the user's own words."""

    reads_only = False
    text: Annotated[str, Meta(min_length=1)]
    everywhere: Annotated[bool, Meta(description="It holds in other workspaces too")] = False

    async def answer(self, asker: Asker) -> Answer:
        await ensure_embedder(asker.invocation)
        added = await asker.bus.call(memory.Add(self.text, everywhere=self.everywhere))
        texts = {"facts": [fact.text for fact in added.facts], "replaces": [fact.text for fact in added.closed]}
        return {"id": added.id} | _filled(**texts, redacted=added.redacted)


LOOKUPS: dict[str, type[Lookup]] = {
    "search": Search,
    **{kind.verb: kind for kind in (Find, Callers, Callees, Inherits, Imports, Blast)},
    "repository_map": RepositoryMap,
    "locate": Locate,
    "recall": Recall,
    "remember": Remember,
}


def is_on(name: str, settings: Settings) -> bool:
    """A lookup is off with the tool that does the same."""
    return ("graph" if issubclass(LOOKUPS[name], _Graph) else name) not in settings.tools.disabled


def require_on(name: str, settings: Settings) -> None:
    if not is_on(name, settings):
        raise HearthError(f"{name} is turned off by tools.disabled. Only the user can turn it on.", Code.BLOCKED)


def checked(name: str, arguments: object) -> Lookup:
    kind = LOOKUPS[name]
    try:
        # Not strict, since "3" for 3 is a slip with only one meaning.
        return msgspec.convert(arguments, kind, strict=False)
    except msgspec.ValidationError as error:
        usage = ", ".join(field.name + ("?" if not field.required else "") for field in msgspec.structs.fields(kind))
        raise UsageError(f"Wrong arguments for {name}({usage}): {wrong_field(error)}.") from None
