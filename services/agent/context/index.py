"""Asking the workspace's index from inside a turn."""

from typing import TypeVar

from hearth.bus.call import Call
from hearth.bus.contract import Request
from hearth.bus.messages.indexer import Index
from hearth.bus.messages.retriever import Node, QueryGraph
from hearth.configs.errors import Code, HearthError
from hearth.services.lib.syntax.languages import language_of

T = TypeVar("T")


async def ask_index(call: Call, request: Request[T], *, vectors_seconds: float = 0.0) -> T | None:
    """The reply of an index that is up to date. None where there is no index."""
    try:
        async for _ in call.bus.stream(Index(first_vectors_seconds=vectors_seconds)):
            pass
        return await call.bus.call(request)
    except HearthError as error:
        if error.code == Code.CANCELLED:
            raise
        return None


async def definitions_of(call: Call, name: str) -> list[Node]:
    """What the workspace defines under a plain or dotted name, tests last."""
    nodes = await _ending_in(call, name)
    package, _, member = name.rpartition(".")
    if package and not nodes:  # a package hands on the names of its modules
        found = [node for node in await _ending_in(call, member) if node.kind not in ("method", "property")]
        nodes = [node for node in found if node.symbol.startswith(f"{package}.")]
        # In JavaScript, whoever imports a module chooses its name.
        nodes = nodes or [node for node in found if len(found) == 1 and _is_a_script(node.path)]
    return sorted(nodes, key=lambda node: node.test)


def _is_a_script(path: str) -> bool:
    return language_of(path, "").family == "javascript"


async def _ending_in(call: Call, name: str) -> list[Node]:
    if not (result := await ask_index(call, QueryGraph("find", name[:200]))):
        return []
    return [n for n in result.hits or result.candidates if n.kind != "module" and f".{n.symbol}".endswith(f".{name}")]
