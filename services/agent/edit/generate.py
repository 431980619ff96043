"""Asks a small model for code: as code, in a fence, with its first words given and its rambling cut off."""

import re
from collections.abc import Sequence

from hearth.bus.messages.inference import Message
from hearth.services.agent.context.fences import blocks_of, fence_for, label_for
from hearth.services.agent.context.shipped import WORK
from hearth.services.agent.context.turn_context import Completion, TurnContext
from hearth.services.agent.tools import syntax
from hearth.services.agent.edit import imports
from hearth.services.agent.edit import splice
from hearth.services.agent.edit.attributes import unknown_attributes
from hearth.services.agent.edit.definitions import without
from hearth.services.agent.edit.regions import Region, around
from hearth.services.agent.task.executor import ToolExecutor, Stopped
from hearth.services.agent.work.planning.scope import Scope
from hearth.services.lib.redact import MARK

_THOUGHT_TOKENS = 70
_END_OF_THOUGHT = ("\n\n", "```", " Here's", " Here is")
UNCHANGED = "nothing in it is changed"
WARM = 0.7  # the temperature of a try that must differ from the last
# What follows a Python definition at the margin.
_AFTER_A_DEFINITION = ("\ndef ", "\nclass ", "\n#", "\nprint", "\nif ", "\nassert", "\nimport ", "\nfrom ")


async def ask_for_code(
    turn: TurnContext,
    path: str,
    prompt: str,
    tokens: int,
    start: str = "",
    before: Sequence[Message] = (),
    temperature: float = 0.0,
    *,
    like: str = "",
    one: bool = False,
    stop: Sequence[str] = (),
) -> Completion:
    """Code that begins with `start`, and is fenced as `like` is. With `one`, it ends with its first definition."""
    prompt = prompt if before else turn.with_notes(prompt)
    fence = fence_for(like)
    opening = f"{fence}{label_for(path, like)}\n"
    tokens = min(tokens, turn.call.context.settings.agent.code_tokens)
    if not turn.model.grammar:
        prompt += WORK["code"]["unsteered"]
        reply = await turn.complete(prompt, tokens * 2, before=before, temperature=temperature)
        blocks = blocks_of(reply.text)
        closed = bool(blocks) and reply.text[: blocks[0].end].rstrip().endswith("```")
        return Completion(blocks[0].code if blocks else reply.text, reply.cut and not closed)
    stop = (fence, *stop, *_AFTER_A_DEFINITION * (one and path.endswith(".py")))
    reply = await turn.complete(
        prompt, tokens, before=before, prefill=opening + start, stop=stop, temperature=temperature
    )
    return Completion(reply.text.removeprefix(opening).rstrip() + "\n", reply.cut)


async def thought_on(turn: TurnContext, question: str, temperature: float) -> list[Message]:
    """Saying first what must change gets a model out of copying what it is shown."""
    question = turn.with_notes(question)
    thought = await turn.complete(question, _THOUGHT_TOKENS, stop=_END_OF_THOUGHT, temperature=temperature)
    return [Message("user", question), Message("assistant", thought.text.strip())]


def head_of(code: str, name: str) -> str:
    """A definition's first line, as far as its name."""
    line = code.partition("\n")[0]
    found = re.search(rf"\b{re.escape(name)}\b", line)
    return line[: found.end()] if found else ""


def flaw_of(path: str, old: str, new: str) -> str:
    """Why this text must not be saved, if it must not."""
    if problem := syntax.added_problem(path, old, new):
        return f"it has a syntax error ({problem})"
    had = imports.undefined_names(path, old)
    if names := [name for name in imports.undefined_names(path, new) if name not in had]:
        return f"it uses {names[0]}, which is not defined"
    if made_up := unknown_attributes(path, new) - unknown_attributes(path, old):
        return f"it uses self.{min(made_up)}, which is not defined"
    return ""


class Files:
    """The files that steps read and change, and the names that they are known to define."""

    def __init__(self, executor: ToolExecutor, scope: Scope) -> None:
        self.executor, self.scope, self.turn = executor, scope, executor.turn
        self.known: dict[str, str] = {}  # the file that defines each name
        self.originals: dict[str, str] = {}
        self.in_bulk = False  # an edit goes over a set of files, of which some may need none
        self.touched: dict[str, list[str]] = {}  # the symbols that the model wrote, by file

    @property
    def touched_names(self) -> list[str]:
        return [name for names in self.touched.values() for name in names]

    async def function_at(self, path: str, line: int) -> str:
        text = await self.executor.peek(path) or ""
        symbol = around(line, text, syntax.symbols_of(path, text)).symbol
        return symbol.qualified if symbol else ""

    async def read(self, path: str, region: Region | None = None) -> str:
        lines = {"start": region.start + 1, "end": max(region.end, region.start + 1)} if region else {}
        receipt = await self.executor.run("read_file", path=path, **lines)
        text = await self.executor.peek(path) if receipt.ok else None
        if text is None:
            raise Stopped(receipt.error or f"{path} could not be read.")
        return text

    async def change(self, path: str, old: str, new: str) -> None:
        typed = self.turn.request.text + self.turn.request.attachment
        if new.count(MARK) > old.count(MARK) and MARK not in typed:
            raise Stopped(
                f"{path} would get {MARK} in place of a secret, which Hearth never handles. Put it in yourself."
            )
        self.originals.setdefault(path, old)
        quoted, put = splice.smallest_edit(old, new)
        if quoted:
            receipt = await self.executor.run("edit_file", path=path, old=quoted, new=put)
        else:
            receipt = await self.executor.run("write_file", path=path, content=new)
        if not receipt.ok:
            raise Stopped(receipt.error)
        before = {symbol.name for symbol in syntax.symbols_of(path, old)}
        self.known |= {s.name: path for s in syntax.symbols_of(path, new) if s.parent < 0 and s.name not in before}
        if path not in self.scope.files:
            self.scope.files.append(path)

    def completed(self, path: str, old: str, new: str, preamble: str = "") -> str:
        """With the imports that the new code needs: those that the model wrote above it, and those that it forgot."""
        had = imports.undefined_names(path, old)
        new = imports.with_missing_imports(path, new, self.known, self.scope.files, had)
        preamble += "".join(re.findall(r"(?m)^(?:import|from) .*\n", old))
        for name in imports.undefined_names(path, new):
            if line := re.search(rf"(?m)^(?:from [\w.]+ )?import .*\b{re.escape(name)}\b.*$", preamble):
                new = imports.with_import(path, new, line[0])
        return new

    def with_rewrite(
        self, path: str, text: str, region: Region, code: str, *, may_delete: bool, may_comment: bool
    ) -> tuple[str, str]:
        """The file with the model's code in place of the region, or why that cannot be."""
        preamble = ""
        if region.symbol:
            preamble, code = splice.definition_in(code, region.symbol.name)
        else:
            code = self._without_copies(path, text, code)
        is_data = label_for(path, text) in ("json", "yaml", "toml", "ini", "cfg", "conf", "properties")
        is_prose = label_for(path, text) in ("markdown", "rst", "text")
        new = (
            splice.spliced(
                text, region, code, may_delete=may_delete, may_comment=may_comment, is_prose=is_prose, is_data=is_data
            )
            if code.strip()
            else None
        )
        if new is None:
            return text, "it leaves parts of the code out"
        if new == text:
            return text, UNCHANGED
        new = self.completed(path, text, new, preamble)
        lost = {s.qualified for s in syntax.symbols_of(path, text) if s.parent < 0} - {
            s.qualified for s in syntax.symbols_of(path, new)
        }
        return new, flaw_of(path, text, new) or (f"{min(lost)} is missing from it" if lost and not may_delete else "")

    def _without_copies(self, path: str, text: str, code: str) -> str:
        """Less the definitions that the model wrote of names which the file gets from elsewhere."""
        own = {symbol.name for symbol in syntax.symbols_of(path, text)}
        imported = " ".join(re.findall(r"(?m)^(?:import|from|.*require\().*", text))
        for symbol in reversed(syntax.symbols_of(path, code)):
            is_foreign = self.known.get(symbol.name, path) != path or re.search(
                rf"\b{re.escape(symbol.name)}\b", imported
            )
            if symbol.parent < 0 and symbol.name not in own and is_foreign:
                code = without(code, symbol)
        return code

    async def definitions(self, names: Sequence[str], besides: str, most_lines: int = 25) -> list[tuple[str, str]]:
        """The files and the code of these names, as far as they are short."""
        found = []
        for name in names:
            path = self.known.get(name)
            text = await self.executor.peek(path) if path and path != besides else None
            symbol = next((s for s in syntax.symbols_of(path, text) if s.name == name), None) if path and text else None
            if path and text and symbol:
                end = symbol.end if symbol.end - symbol.start < most_lines else symbol.start + 2
                found.append((path, splice.shown(text, Region(symbol.start - 1, end, symbol))))
        return found
