"""Deleting files and definitions: only what the user named or saw listed, and not while other code needs it."""

import fnmatch
import itertools
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from hearth.bus.messages.retriever import QueryGraph
from hearth.bus.messages.tools import Change
from hearth.services.agent.context.index import ask_index
from hearth.services.agent.context.questions import odds_of, reply_to
from hearth.services.agent.context.reading import read
from hearth.services.agent.context.turn_context import StepFailed, TurnContext
from hearth.services.agent.context.words import path_words, topic
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.task.executor import ToolExecutor
from hearth.services.agent.task.order import Offer, Order
from hearth.services.lib.syntax.languages import language_of

_MOST_LISTED = 30


class Removal(NamedTuple):
    what: str
    condition: str


async def removal_in(turn: TurnContext, request: str) -> Removal:
    grammar = 'root ::= "Condition: " [^\\n]+ "\\nRemove: " [^\\n]+'
    reply = await reply_to(turn, "removal", " ".join(request.split()), 60, grammar=grammar)
    found = dict(re.findall(r"(?m)^(Condition|Remove): *(.*)", reply.text))
    condition = found.get("Condition", "").strip()
    return Removal(found.get("Remove", "").strip(), "" if condition.lower().startswith("none") else condition)


def patterns_in(text: str) -> list[str]:
    """The endings of files that it gives, as `*.log`."""
    return [f"*{word.lstrip('*')}" for word in path_words(text) if re.fullmatch(r"\*?\.\w+", word)]


def is_what_goes(path: str, removed: str) -> bool:
    """Whether `removed` is the file or folder itself. In "the prints in src" or "src prints", it is only the place."""
    name = path.strip("*/.").rpartition("/")[2].partition(".")[0]
    words = removed.split()
    at = next((at for at, word in enumerate(words) if name and name in word), None)
    if at is None:
        return False
    is_placed = any(topic(word) and not topic(after) for word, after in itertools.pairwise(words[:at]))
    return not is_placed and not topic(" ".join(words[at + 1 : at + 2])) - topic("folder directory dir script")


async def is_conditional(turn: TurnContext, request: str) -> bool:
    """Each way of telling misses a condition now and then, but seldom all three."""
    if (await read(turn, request)).of("+if") >= 0.4 or (await removal_in(turn, request)).condition:
        return True
    return (await odds_of(turn, "condition", request))["no"] < 0.5


def listed(paths: Sequence[str]) -> str:
    return ", ".join(paths)


def was_seen(order: Order, paths: Sequence[str]) -> bool:
    """Whether the user said yes to a reply that listed each of these."""
    return order.agreed and all(
        re.search(rf"(?<![\w./-]){re.escape(path)}(?![\w/-]|\.\w)", order.shown) for path in paths
    )


async def doomed_by(workspace: Workspace, written: str, order: Order) -> list[str]:
    """The paths that a plan's word stands for, if the request itself has that word or that pattern's ending."""
    words = [word.rstrip("/") for word in path_words(order.text)]
    if "*" not in written:
        found = workspace.resolve(written)
        named = {path for word in words for path in workspace.resolve(word)} | {path for path, _ in order.recent}
        return [path for path in found if path in named and path != "."]
    pattern = os.path.basename(written)
    if pattern.strip("*.") == "" or not {pattern, pattern.lstrip("*"), written} & set(words):
        return []
    folders = tuple(f"{folder}/" for folder in workspace.folders_named(order.text) if folder != ".")
    matching = [path for path in workspace.files if fnmatch.fnmatch(os.path.basename(path), pattern)]
    return [path for path in matching if not folders or path.startswith(folders)]


async def delete(workspace: Workspace, written: str, order: Order) -> None:
    paths = await doomed_by(workspace, written, order)
    if not paths:
        raise StepFailed(workspace.missing(written))
    if not was_seen(order, paths):
        if len(paths) > _MOST_LISTED and "*" not in written:
            raise StepFailed(f"{len(paths)} files are named {written}. Give the path of the one to delete.")
        if len(paths) > 1 and "*" not in written:
            raise Offer(f"Several files are named {written}: {listed(paths)}. All would be deleted.")
        if users := await _importers(workspace, paths):
            raise Offer(f"{listed(paths)} was not deleted, because {listed(users[:5])} imports it.")
        if "*" in written and any(language_of(path, "").grammar for path in paths):
            raise Offer(f"That would delete these source files: {listed(paths)}.")
        if await is_conditional(workspace.turn, order.english or order.text):
            raise Offer(f"Hearth cannot check a condition, so {listed(paths)} was not deleted. No code imports it.")
    await workspace.delete(*paths)


async def _importers(workspace: Workspace, paths: Sequence[str]) -> list[str]:
    inside = tuple(f"{path}/" for path in paths)
    doomed = [path for path in workspace.files if path in paths or path.startswith(inside)]
    found: list[str] = []
    for path in doomed:
        if language_of(path, "").grammar:
            for verb in ("imports", "blast"):
                result = await ask_index(workspace.turn.call, QueryGraph(verb, path, 1, "down"))
                found += (
                    [node.path for node in result.hits if node.path not in doomed and node.certain] if result else []
                )
    return list(dict.fromkeys(found))


async def restore(executor: ToolExecutor, workspace: Workspace, changes: Sequence[Change]) -> None:
    """Put files back as they were before these changes, unless they have changed again."""
    for change in changes:
        if change.before is None and change.after is None:
            continue
        now = await executor.peek(change.path)
        before, after = [await executor.saved_text(change.path, one) for one in (change.before, change.after)]
        if now != after or (change.before and before is None):
            raise StepFailed(f"{change.path} cannot be put back here. Run `hearth undo`.")
        if before is None:
            await workspace.delete(change.path)
        else:
            await workspace.change(change.path, now or "", before)
