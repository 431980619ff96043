"""Bounded repair: try a change, run the check, and keep the change only if the check got further."""

import itertools
import re
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence

from hearth.bus.messages.inference import Message
from hearth.bus.messages.tools import Receipt
from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import code_names
from hearth.services.agent.edit import flaws, imports, regions, splice
from hearth.services.agent.edit.generate import PROMPTS, WARM, ask_for_code, briefed, head_of, sentence_on
from hearth.services.agent.edit.trim import Latitude
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.repair.failures import LONGEST_FUNCTION, Blame, Failure, Suspect, blame, read_failure
from hearth.services.agent.repair.uncommitted import RecentEdit
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.syntax.languages import is_test

_WORDS = PROMPTS["repair"]
_LONGEST_REDONE_LINES = 12
_MISNAMED = re.compile(
    r"NameError|ReferenceError|SyntaxError|IndentationError|ImportError|ModuleNotFound|error\[E|: error:"
)


class Repairer:
    def __init__(
        self,
        workspace: Workspace,
        run: Callable[[str], Awaitable[Receipt]],
        aim: str,
        may_change: Collection[str] | None = None,
        recent: Sequence[RecentEdit] = (),
    ) -> None:
        """`run` runs a check. `aim` is what the user said of the fault."""
        self._workspace, self._run = workspace, run
        self._aim, self._may_change, self._recent = aim, may_change, recent
        self._left = self._most = workspace.turn.call.context.settings.agent.repairs
        self._avoided: set[tuple[str, str]] = set()  # files as they have been, and so need not be again

    async def repair(self, command: str, receipt: Receipt) -> None:
        """Returns once the command succeeds."""
        while not receipt.ok:
            if receipt.refused:
                raise StepFailed(receipt.error, refused=True)
            failure = read_failure(receipt.output, self._workspace.files)
            blamed = await blame(self._workspace, failure, await self._named(), await self._edited(), self._may_change)
            if not blamed.suspects:
                raise StepFailed(
                    f"`{command}` fails, and its output points at no code that Hearth may change.",
                    output=receipt.output,
                )
            better = await self._improve(command, failure, blamed)
            if better is None:
                tries = self._most - self._left
                raise StepFailed(
                    f"`{command}` still fails after {tries} tries at a repair, which were taken back.",
                    output=receipt.output,
                )
            receipt = better

    async def _named(self) -> list[Suspect]:
        """The functions that the request names, or that were just written."""
        workspace, found = self._workspace, list[Suspect]()
        wanted = [(path, name) for path, names in workspace.written.items() for name in names]
        wanted += [(path, name) for name in code_names(self._aim)[:4] for path in (await workspace.definers(name))[:1]]
        for path, name in wanted if len(wanted) <= 2 else ():
            text = await workspace.text(path)
            symbols = regions.functions(syntax.symbols_of(path, text))
            found += [
                Suspect(path, regions.of_symbol(s, lines_of(text)))
                for s in symbols
                if f".{s.qualified}".endswith(f".{name}") and not name.startswith("test")
            ]
        return found

    async def _edited(self) -> list[Suspect]:
        found = []
        for change in self._recent:
            if text := await self._workspace.text(change.path):
                line = min(change.line, len(lines_of(text)) - 1)
                found.append(Suspect(change.path, regions.around(change.path, text, line, LONGEST_FUNCTION)))
        return found

    def _undone(self, suspect: Suspect, text: str) -> str:
        for change in self._recent:
            if change.path == suspect.path and suspect.region.start <= change.line < suspect.region.end:
                return change.undone(text)
        return text

    async def _improve(self, command: str, failure: Failure, blamed: Blame) -> Receipt | None:
        texts = {path: await self._workspace.read(path) for path in dict.fromkeys(one.path for one in blamed.suspects)}
        for way, suspect in _ways(blamed):
            path, text = suspect.path, texts[suspect.path]
            if way == "import":
                new = await self._with_import(path, text, failure)
            elif way == "undo":
                new = self._undone(suspect, text)
            elif not self._left:
                break
            else:
                self._left -= 1
                new = await self._candidate(way, suspect, texts, failure, blamed)
            if new == text or (path, new) in self._avoided:
                continue
            self._avoided |= {(path, new), (path, text)}
            self._workspace.executor.next_step()
            await self._workspace.change(path, text, new)
            receipt = await self._run(command)
            if receipt.ok and way == "undo":
                self._workspace.turn.notice(f"The repair puts a line of {path} back as it was at the last commit.")
            if receipt.ok or receipt.refused:
                return receipt
            if way != "undo" and _is_further(
                failure, read_failure(receipt.output, self._workspace.files), suspect, by_rule=way == "import"
            ):
                return receipt
            await self._workspace.change(path, new, text)
        return None

    async def _with_import(self, path: str, text: str, failure: Failure) -> str:
        workspace = self._workspace
        if not (name := re.search(r"name '(\w+)' is not defined|(\w+) is not defined", failure.message)):
            return text
        for home in (await workspace.definers(name[1] or name[2]))[:1]:
            workspace.known[name[1] or name[2]] = home
        return imports.with_missing_imports(path, text, workspace.known, workspace.files)

    async def _candidate(
        self, way: str, suspect: Suspect, texts: dict[str, str], failure: Failure, blamed: Blame
    ) -> str:
        (path, region), turn = suspect, self._workspace.turn
        text, symbol = texts[path], suspect.region.symbol
        code = splice.shown(text, region)
        others = [
            fenced(o.path, splice.shown(texts[o.path], o.region))
            for o in blamed.suspects
            if o != suspect and o.region.symbol and symbol and symbol.name in splice.shown(texts[o.path], o.region)
        ]
        evidence = "".join(f"{other}\n" for other in others[:1])
        if blamed.test[1] and blamed.test[1] not in code:
            evidence += _WORDS["test"].format(code=fenced(*blamed.test))
        parts = {
            "code": fenced(path, code),
            "evidence": evidence,
            "error": failure.message + (f"\nin the line: {blamed.line}" if blamed.line and blamed.line in code else ""),
            "thing": symbol.kind if symbol else "code",
            "aim": f"{self._aim}\n" if self._aim else "",
        }
        start, before = head_of(code, symbol.name) if symbol else "", list[Message]()
        prompt = _WORDS["fix"].format(**parts)
        temperature = WARM if way.startswith("warm") else 0.0
        if way.endswith("anew"):  # a model that is shown a bug tends to copy it
            start = _opening(code)
            prompt = _WORDS["anew"].format(**parts | {"code": fenced(path, start)})
        elif way.endswith("think"):
            question = _WORDS["think"].format(**parts)
            said = await sentence_on(turn, path, question, temperature)
            before = [Message("user", await briefed(turn, question, path)), Message("assistant", said)]
            prompt = _WORDS["then"].format(**parts)
        tokens = len(code) // 2 + 150
        reply = await ask_for_code(
            turn, path, prompt, tokens, start=start, before=before, temperature=temperature, like=code, one=bool(start)
        )
        new, flaw = flaws.with_rewrite(self._workspace, path, text, region, reply.text, Latitude())
        return text if flaw or reply.cut or special_cases(text, new, blamed.test[1]) else new


def _ways(blamed: Blame) -> Iterator[tuple[str, Suspect]]:
    suspects = blamed.suspects
    yield "import", suspects[0]
    short = [
        s
        for s in suspects
        if s.region.symbol
        and blamed.test[1]
        and not is_test(s.path)
        and s.region.end - s.region.start <= _LONGEST_REDONE_LINES
    ]
    # The model has the first try, since it may keep what an edit was meant to do.
    rounds = [
        ("fix", suspects[:1]),
        ("undo", suspects),
        ("fix", suspects[1:]),
        ("anew", short),
        ("think", suspects[:2]),
    ]
    yield from ((way, suspect) for way, some in rounds for suspect in some)
    for way, some in itertools.cycle([("warm anew", short[:2]), ("warm think", suspects[:2])]):
        yield from ((way, suspect) for suspect in some)


def _opening(code: str) -> str:
    """A definition's head, and its docstring if it has one."""
    found = re.match(r'(?s).*?[:{][ \t]*(?=\n)(?:\n\s*""".*?""")?', code)
    return found[0] if found else code.partition("\n")[0]


def special_cases(old: str, new: str, test: str) -> bool:
    """Whether the change looks for a value of the test's own, which passes the test and mends nothing."""
    values = re.findall(r"""[(,]\s*(\d{2,}|"[^"\n]{2,}"|'[^'\n]{2,}')""", test)
    return any(f"== {value}" in new and f"== {value}" not in old for value in values)


def _is_further(before: Failure, after: Failure, changed: Suspect, *, by_rule: bool) -> bool:
    if after.message == before.message and after.failing >= before.failing:
        return False
    if by_rule or (_MISNAMED.search(before.message) and not _MISNAMED.search(after.message)):
        return True
    if _MISNAMED.search(after.message) or not (before.frames and after.frames):
        return False
    if before.failing and after.failing != before.failing:
        return after.failing < before.failing
    # Without a count, the same script or test must now get past the line that it stopped at.
    was, now = before.frames[-1], after.frames[-1]
    return was.path == now.path and now.line > was.line and was.path != changed.path
