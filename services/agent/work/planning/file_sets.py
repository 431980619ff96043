"""Sets of files that a request describes, such as "the longest Python file in src"."""

import os
import re
from collections.abc import Sequence

from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.wording import quotes_in
from hearth.services.agent.work.cues import cue
from hearth.services.agent.task.executor import ToolExecutor, Stopped
from hearth.services.agent.work.planning.scope import Scope
from hearth.services.lib.syntax.languages import LANGUAGES

_MOST_MEASURED = 5000
_ORDERS = {
    "longest": "longest|most lines",
    "shortest": "shortest|fewest lines",
    "largest": "largest|biggest",
    "smallest": "smallest",
    "newest": "newest|most recent",
    "oldest": "oldest",
}
_SUFFIXES = {language.name: language.suffixes.split() for language in LANGUAGES} | {
    "text": [".txt"],
    "yaml": [".yaml", ".yml"],
}
_NO_KIND = frozenset(
    """the all every each any of these those my our source code longest largest biggest shortest smallest newest oldest
    many which what list find show me""".split()
)


def pattern_asked(text: str, scope: Scope) -> tuple[str, ...]:
    """A glob, and the text that the files must hold if the request gives one."""
    folder = (scope.folders_in(text) or [scope.here])[0]
    if not scope.folders_in(text) and (named := cue("in_some_folder", text)):
        raise Stopped(f"There is no folder {named[1]}. Check its name.")
    name, kind = "*", cue("kind_of_file", text)
    word = kind[1].strip("`'\"").lower() if kind else "the"
    if written := cue("glob", text):
        name = written[0]
    elif ending := cue("ending", text):
        name = f"*.{ending[1] or ending[2]}"
    elif word in _SUFFIXES:
        name = "*{" + ",".join(_SUFFIXES[word]) + "}" if len(_SUFFIXES[word]) > 1 else f"*{_SUFFIXES[word][0]}"
    elif word not in _NO_KIND:
        # A kind that code cannot tell, such as "old files", must not widen to all files.
        name = f"*.{word}" if any(path.lower().endswith(f".{word}") for path in scope.files) else f"*{word}*"
    holding = cue("holding", text)
    held = (quotes_in(holding[1]) or holding[1].split())[0].rstrip(".,?") if holding else ""
    return (name if "/" in name else os.path.join(folder, "**", name), *[held] * bool(held))


def order_asked(text: str) -> str:
    return next((order for order, words in _ORDERS.items() if re.search(words, text, re.IGNORECASE)), "longest")


async def find(executor: ToolExecutor, pattern: str, holding: str = "") -> list[str]:
    if holding:
        receipt = await executor.run("grep", pattern=holding, glob=pattern, literal=True)
        found = re.findall(r"(?m)^(.+?):\d+: ", receipt.output)
    else:
        receipt = await executor.run("glob", pattern=pattern)
        found = receipt.output.splitlines()
    if not receipt.ok:
        raise Stopped(receipt.error)
    if receipt.result == "long":
        executor.turn.notice(f"Too many files match {pattern}, so some are left out.")
        found = [path for path in found[:-1] if not path.startswith("[")]
    return list(dict.fromkeys(found))


async def pick(executor: ToolExecutor, scope: Scope, paths: Sequence[str], order: str) -> tuple[str, str]:
    """The first file in that order, and its measure in words."""
    sizes: dict[str, float] = {}
    for path in paths[:_MOST_MEASURED]:
        if order in ("longest", "shortest"):
            if (text := await executor.peek(path)) is not None:
                sizes[path] = len(lines_of(text))
        elif scope.exists(path):
            status = (scope.root / path).lstat()
            sizes[path] = status.st_mtime if order in ("newest", "oldest") else status.st_size
    if not sizes:
        raise Stopped("None of the files that were found is text.")
    best = (max if order in ("longest", "largest", "newest") else min)(sizes, key=sizes.__getitem__)
    unit = {"longest": "lines", "shortest": "lines", "largest": "bytes", "smallest": "bytes"}.get(order)
    return best, f", with {sizes[best]:,} {unit}" if unit else ""
