"""What the model adds to the search: it ranks patches, fills in hidden lines, and writes a function anew.

Ranking and filling in share one prompt, which never shows the line in question, since a small model copies what it
is shown. The code above that line is the start of its reply, so each try reads only a few new tokens.
"""

import math
import re
from collections.abc import Iterator, Sequence

from hearth.bus.messages.inference import Message
from hearth.services.agent.context.fences import fenced
from hearth.services.agent.edit import flaws, regions, splice
from hearth.services.agent.edit.generate import (
    PROMPTS,
    WARM,
    Request,
    as_comment,
    ask_for_code,
    briefed,
    head_of,
    opening_for,
    sentence_on,
)
from hearth.services.agent.edit.regions import Region
from hearth.services.agent.edit.trim import Latitude
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools.comparing import LineMatcher
from hearth.services.agent.tools.document import lines_of, shared_ends
from hearth.services.agent.tools.locate.evidence import Evidence
from hearth.services.agent.tools.locate.ranking import Place
from hearth.services.agent.trials.suite import Patch
from hearth.services.lib.codeindex.words import parts

FILL, SAMPLE = "a line that the model filled in", "the model's rewrite"
_WORDS = PROMPTS["repair"]
_LONGEST_TEST = 14  # lines
_LONGEST_ABOVE = 30
_LONGEST_REWRITTEN = 30
_LINE_TOKENS, _BLOCK_TOKENS = 48, 72
_LEAST_ODDS = 1e-4
_OPENS = re.compile(r"[:{(\[]\s*$")


class ModelPatches:
    def __init__(self, workspace: Workspace, evidence: Evidence) -> None:
        self._workspace, self._turn, self._evidence = workspace, workspace.turn, evidence
        test = evidence.test
        shown = lines_of(test.code)[: test.line - test.start + 1]
        # Of many assertions, the one that fails and a few others say enough.
        head = next((at + 1 for at, line in enumerate(shown) if _OPENS.search(line) and line[0] != "@"), 0)
        if len(shown) > _LONGEST_TEST:
            shown = [*shown[: min(head, _LONGEST_TEST // 2)], *shown[-_LONGEST_TEST // 2 :]]
        code = "".join(
            line[:200].rstrip() + "\n" for line in shown if not re.search(r"require\(|^import |^from ", line)
        )
        self._parts = {
            "evidence": _WORDS["test"].format(code=fenced(test.path, code.strip("\n"))) if code.strip() else "",
            "error": evidence.failure.message,
            "aim": f"{evidence.description}\n" if evidence.description else "",
        }

    def _prompt(self, place: Place) -> str:
        return str(_WORDS["fill"].format(**self._parts, thing=place.part.symbol.kind if place.part.symbol else "code"))

    def _above(self, place: Place, line: int) -> tuple[str, str]:
        """The code that leads up to a line, moved to the margin, and that margin."""
        source, part = self._evidence.sources[place.path], place.part
        margin = splice.indent_of(source.lines[part.start])
        numbers = list(range(part.symbol.lead - 1 if part.symbol else part.start, line))
        if len(numbers) > _LONGEST_ABOVE * 3 // 2:
            docs = regions.docstring_lines(place.path, source.text)
            numbers = [number for number in numbers if number not in docs and source.lines[number].strip()]
            # In steps, so that lines near each other share a start.
            del numbers[1 : max(0, len(numbers) - _LONGEST_ABOVE) // 15 * 15 + 1]
        return "".join(source.masked[number].removeprefix(margin) for number in numbers), margin

    async def ranked(self, place: Place, patches: Sequence[Patch]) -> list[Patch]:
        """Patches of one place, each with the model's surprise at it added to its cost."""
        lines = self._evidence.sources[place.path].masked
        start, end = min(one.start for one in patches), min(max(one.end for one in patches) + 1, place.part.end)
        above, margin = self._above(place, start)
        choices = [
            "\n"
            + "".join(
                line.removeprefix(margin) for line in (*lines[start : one.start], *one.lines, *lines[one.end : end])
            )
            for one in patches
        ]
        options = list(dict.fromkeys(choices))
        prompt = await briefed(self._turn, self._prompt(place), place.path)
        prefill = (opening_for(place.path) + above).removesuffix("\n")
        odds = dict(zip(options, await self._turn.choose(prompt, options, prefill=prefill, spaced=False), strict=True))
        return [
            one._replace(cost=one.cost - math.log(odds[choice] + _LEAST_ODDS))
            for one, choice in zip(patches, choices, strict=True)
        ]

    async def line(self, place: Place, line: int) -> list[Patch]:
        """What the model would have written there, in place of that line or before it."""
        above, margin = self._above(place, line)
        lines = self._evidence.sources[place.path].lines
        indent = splice.indent_of(lines[line])
        written = await self._continued(place, above + indent.removeprefix(margin)[:-1], _LINE_TOKENS, ["\n"])
        new = f"{indent}{written.strip()}\n"
        if not written.strip() or new == lines[line]:
            return []
        patches = [Patch(place.path, line, line + 1, (new,), FILL)]
        return patches if _OPENS.search(new) else [*patches, *self._insertions(place, [new], line)]

    async def block(self, place: Place, line: int, *, warm: bool) -> list[Patch]:
        """A statement that may be missing before that line. Code tries it at the other places too."""
        above, margin = self._above(place, line)
        source = self._evidence.sources[place.path]
        indent = splice.indent_of(source.lines[line]).removeprefix(margin)
        case = " ".join(word for word in parts(self._evidence.names.partition(" ")[0]) if word != "test")
        wish = Request(_WORDS["missing"].format(case=case or self._evidence.failure.message.partition("\n")[0]))
        stop = ["\n\n", f"\n{indent}{source.lines[line].strip()}"]
        written = await self._continued(place, above + as_comment(place.path, indent, wish), _BLOCK_TOKENS, stop, warm)
        block: list[str] = []
        for one in lines_of(written)[1:]:
            is_inside = len(splice.indent_of(one)) > len(indent) or one.lstrip().startswith(("}", ")", "]"))
            if block and not is_inside:
                break
            if one.strip() and not one.lstrip().startswith(("#", "//")):
                block.append(margin + one.rstrip() + "\n")
        if not block:
            return []
        return [*self._insertions(place, block, line), Patch(place.path, line, line + 1, tuple(block), FILL, 1)]

    async def _continued(self, place: Place, start: str, tokens: int, stop: list[str], warm: bool = False) -> str:
        reply = await ask_for_code(
            self._turn, place.path, self._prompt(place), tokens, start=start, stop=stop, temperature=WARM if warm else 0
        )
        return reply.text[len(start) :]

    def _insertions(self, place: Place, block: Sequence[str], line: int) -> Iterator[Patch]:
        lines, own = self._evidence.sources[place.path].lines, splice.indent_of(block[0])
        for at in sorted(place.lines, key=lambda at: abs(at - line))[:_LONGEST_ABOVE]:
            moved = tuple(splice.indent_of(lines[at]) + one.removeprefix(own) for one in block)
            for start in (at, at + 1) if at > place.part.start else ():
                yield Patch(place.path, start, start, moved, FILL, abs(start - line) / 10)

    def can_write_anew(self, place: Place) -> bool:
        return bool(self._region(place).symbol and self._parts["evidence"])

    def _region(self, place: Place) -> Region:
        return regions.around(place.path, self._evidence.sources[place.path].text, place.line, _LONGEST_REWRITTEN)

    async def sample(self, place: Place, way: str, *, warm: bool) -> list[Patch]:
        """`way` is `fix`, `think`, or `anew`, which hides the body. Each change is also tried by itself."""
        path, source, region = place.path, self._evidence.sources[place.path], self._region(place)
        code, symbol, temperature = splice.shown(source.text, region), region.symbol, WARM if warm else 0.0
        comment = "".join(source.masked[symbol.lead - 1 : region.start]) if symbol else ""
        words = self._parts | {"code": fenced(path, comment + code), "thing": symbol.kind if symbol else "code"}
        start, before, prompt = (
            head_of(code, symbol.name) if symbol else "",
            list[Message](),
            _WORDS["fix"].format(**words),
        )
        if way == "anew":
            start = _opening(code)
            prompt = _WORDS["anew"].format(**words | {"code": fenced(path, comment + start)})
        elif way == "think":
            question = _WORDS["think"].format(**words)
            said = await sentence_on(self._turn, path, question, temperature)
            before = [Message("user", await briefed(self._turn, question, path)), Message("assistant", said)]
            prompt = _WORDS["then"].format(**words)
        if way != "anew" and '"""' in (opening := _opening(code)):
            start = opening  # writing a docstring again would take longer than the code does
        tokens = (len(code) - len(start)) // 2 + 120
        reply = await ask_for_code(
            self._turn,
            path,
            prompt,
            tokens,
            start=start,
            before=before,
            temperature=temperature,
            like=code,
            one=bool(start),
        )
        new, flaw = flaws.with_rewrite(self._workspace, path, source.text, region, reply.text, Latitude())
        if flaw or reply.cut:
            return []
        after = lines_of(new)
        hunks = [one for one in LineMatcher(source.lines, after).get_opcodes() if one[0] != "equal"]
        alone = [Patch(path, a, a_end, tuple(after[b:b_end]), SAMPLE) for _, a, a_end, b, b_end in hunks]
        return [*(alone if len(alone) > 1 else ()), patch_to(path, source.lines, new, SAMPLE)._replace(cost=1)]


def patch_to(path: str, lines: list[str], text: str, way: str) -> Patch:
    new = lines_of(text)
    head, tail = shared_ends(lines, new)
    return Patch(path, head, len(lines) - tail, tuple(new[head : len(new) - tail]), way)


def _opening(code: str) -> str:
    """A definition's head, and its docstring if it has one."""
    found = re.match(r"""(?s).*?[:{][ \t]*(?=\n)(?:\n\s*(\"\"\"|''').*?\1)?""", code)
    return found[0] if found else code.partition("\n")[0]
