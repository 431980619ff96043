"""Whether a request bears out a step that renames or moves something."""

import difflib
import os
import re

from hearth.services.agent.context.questions import reply_to
from hearth.services.agent.context.reading import Reading
from hearth.services.agent.context.words import (
    code_names,
    identifiers_in,
    is_file_name,
    quotes_in,
    topic,
)
from hearth.services.agent.edit.regions import functions
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.task.order import Step
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of

_NAME = re.compile(r"[A-Za-z_$][\w$.]*")
_MOST_NAMES = 12
_RESPELT = 0.9


class Renames:
    def __init__(self, workspace: Workspace, request: str, words: set[str], reading: Reading) -> None:
        self._workspace, self._request, self._words = workspace, request, words
        self._reading = reading

    async def in_other_words(self, step: Step, *, is_planned: bool = False) -> Step | None:
        """A step with one name that exists and one that does not may be a rename, however it is worded."""
        workspace = self._workspace
        if (sed := re.search(r"(?<!\S)s/(\w+)/(\w+)/", step.text)) and await workspace.definers(sed[1]):
            return Step("rename", sed.groups())
        new = [name for name in code_names(self._request) if "." not in name and not await workspace.mentioning(name)]
        if not new:
            return await self._with_a_name_by_the_model(is_planned)
        if len(new) != 1 or new[0] not in step.text:
            return None
        words = [word for word in identifiers_in(step.text)[:_MOST_NAMES] if topic(word)]
        old = [word for word in words if await workspace.definers(word)]
        others = [name for name in code_names(self._request)[:_MOST_NAMES] if name != new[0] and "." not in name]
        old = old or [name for name in others if await workspace.mentioning(name)]
        if len(old) == 1 and self._reading.of("rename") >= (0.15 if is_planned else 0.4):
            return Step("rename", (old[0], new[0]))
        # A library's name is not renamed, but its uses here can give way to another.
        is_foreign = len(old) == 1 and not await workspace.definers(old[0])
        if is_foreign and self._reading.of("everywhere", "rename", "move") >= 0.5:
            scope = [*workspace.files_named(self._request), *workspace.folders_named(self._request)]
            return Step("replace", (old[0], new[0], *scope)) if len(scope) < 2 else None
        return None

    async def _with_a_name_by_the_model(self, is_planned: bool) -> Step | None:
        """For a request that finds fault with a name, and gives no other."""
        workspace, names = self._workspace, code_names(self._request)
        if len(names) != 1 or quotes_in(self._request.replace("`", "")) or not await workspace.definers(names[0]):
            return None
        is_sure = self._reading.of("rename") >= 0.6
        if not is_sure and not is_planned:
            return None
        reply = await reply_to(workspace.turn, "new_name", self._request, 24, grammar="root ::= [A-Za-z0-9_]+")
        old, new = names[0], reply.text.strip()
        new = "_" * (len(old) - len(old.lstrip("_"))) + new.lstrip("_")  # it stays as private as it was
        is_respelt = difflib.SequenceMatcher(None, old.lower(), new.lower()).ratio() >= _RESPELT
        return Step("rename", (old, new)) if new.isidentifier() and new != old and (is_sure or is_respelt) else None

    async def vetted(self, step: Step) -> Step | None:
        workspace, (old, new) = self._workspace, step.arguments
        if old == new or not {old.strip("./"), new.strip("./")} <= self._words:
            return None
        if (found := workspace.resolve(old)) and (step.verb == "move" or is_file_name(new)):
            beside = os.path.join(os.path.dirname(found[0]), new)
            return Step("move", (found[0], beside if step.verb == "rename" and "/" not in new else new))
        if step.verb == "move":
            return (
                Step("merge", (old, (workspace.resolve(new) or [new])[0]))
                if is_file_name(new) and await workspace.definers(old)
                else None
            )
        if not (_NAME.fullmatch(old) and _NAME.fullmatch(new)):
            return None
        # The model may have them the wrong way round. Where the code has both words, people say the old one first.
        is_reversed = self._request.find(new) < self._request.find(old) and await workspace.mentioning(new)
        if is_reversed or not await workspace.mentioning(old.rpartition(".")[2]):
            old, new = new, old
        is_a_plain_word = new not in code_names(self._request) and "rename" not in self._request.lower()
        if is_a_plain_word and self._reading.of("rename") < 0.3:
            return None
        if function := await self._holder_of(old):
            return Step("rename", (old, new, "in", function))
        # A plain word that nothing declares is as likely to be in a sentence as to be a name.
        is_code = old in code_names(self._request) and await workspace.mentioning(old)
        if is_code or await workspace.definers(old) or await workspace.declarers(old):
            return Step("rename", (old, new.rpartition(".")[2]))
        return None

    async def _holder_of(self, name: str) -> str:
        """The function that the request names, if `name` is a parameter or a variable of it."""
        workspace = self._workspace
        declared = re.compile(rf"(?m)\A[^{{]*?[(,]\s*\**{re.escape(name)}\b|^\s*(?:\w+ )*{re.escape(name)} :?=[^=]")
        for word in [word for word in identifiers_in(self._request)[:_MOST_NAMES] if topic(word) and word != name]:
            for path in (await workspace.definers(word))[:1]:
                text = await workspace.text(path)
                for symbol in functions(syntax.symbols_of(path, text)):
                    code = "".join(lines_of(text)[symbol.start - 1 : symbol.end])
                    if symbol.name == word.rpartition(".")[2] and declared.search(code):
                        return symbol.name
        return ""
