"""Say, then write: the model names the change to a region, rewrites the region, and code splices it in."""

import re
from collections.abc import Sequence

from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import code_names, identifiers_in
from hearth.services.agent.edit import flaws, options, postconditions, regions, slips, splice, statements, trim
from hearth.services.agent.edit.flaws import UNCHANGED, Candidate
from hearth.services.agent.edit.generate import PROMPTS, WARM, Request, as_comment, ask_for_code, head_of, sentence_on
from hearth.services.agent.edit.long_functions import long_function_of, open_head
from hearth.services.agent.edit.places import LEAST, Place, is_prose
from hearth.services.agent.edit.trim import Latitude
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.syntax.languages import is_test, language_of

_TRIES = 4
_SHORT_EXCERPT = 6
_FEW_LINES = 3
_RUNNER_UP = 0.7  # of the first place's score: a place further behind is not tried


class NotWritten(StepFailed):
    """No try was sound, and nothing was changed."""


class Rewriter:
    def __init__(self, workspace: Workspace, request: Request, latitude: Latitude) -> None:
        self._workspace, self._latitude = workspace, latitude
        self._request = request._replace(kind="remove") if latitude.may_delete else request
        self._failure = request.flaw  # of what was taken back
        self._heads: dict[tuple[str, str], str] = {}  # the signature that the model last gave each function

    async def rewrite_one_of(self, places: Sequence[Place], *, warm: bool = False) -> Place:
        """Change the first place for which the model writes something sound, and return it."""
        if not places or (places[0].score < LEAST and not self._workspace.files_named(self._request.whole)):
            raise StepFailed("Nothing here matches the request. Name a file or a function, or quote some of its text.")
        place, others, flaw = places[0], self._runners_up(places), ""
        tried: list[Place] = []
        for _ in range(_TRIES):
            self._workspace.executor.next_step()
            # A second try at a place follows a comment, and a third goes straight to the code.
            attempt, said = tried.count(place), ""
            temperature = WARM if warm or attempt >= 2 else 0.0
            if not attempt:
                said = await sentence_on(
                    self._workspace.turn, place.path, await self._prompt("say", place), temperature
                )
            other = await self._named_instead(said, place, places, tried)
            tried.append(place)
            if other:
                place, others = other, [place]
                continue
            candidate = await self.candidate(place, said, temperature, steered=attempt == 1)
            if not candidate.flaw:
                candidate = candidate if attempt else await self._smallest(place, candidate)
                symbols = [place.symbol.qualified] if place.symbol else []
                span = range(place.symbol.start - 1, place.symbol.end) if place.symbol else range(0)
                text = slips.with_its_twins(place.text, candidate.text, span, self._request.subject)
                await self._workspace.save_written(place.path, place.text, text, *symbols)
                return place
            flaw = f"{place}, {candidate.flaw}"
            if candidate.flaw == UNCHANGED and attempt == 2:
                break  # what it comes up with by chance, where it sees nothing to change, is no answer to the request
            if candidate.flaw != UNCHANGED:
                # The model saw something to change here. Shown another place, it would change that too, and wrongly.
                self._request, others = self._request._replace(flaw=candidate.flaw), []
            elif others and (attempt or place != places[0]):
                place, others = others[0], []
        raise NotWritten(f"The model wrote no sound change. In its last try at {flaw or place}.")

    def _runners_up(self, places: Sequence[Place]) -> list[Place]:
        first, *rest = places
        close = [place for place in rest if place.score >= _RUNNER_UP * first.score]
        if first.symbol and first.symbol.name in identifiers_in(self._request.subject):
            return [place for place in close if place.key == first.key]
        return [place for place in close if not is_test(place.path) or place.path == first.path]

    async def _smallest(self, place: Place, candidate: Candidate) -> Candidate:
        """A function that was written afresh has often lost a case, so a smaller change is sought."""
        removed = slips.removed_lines(place.text, candidate.text)
        if removed <= _FEW_LINES or not place.region.symbol or self._latitude != Latitude():
            return candidate
        other = await self.candidate(place, steered=True)
        return other if not other.flaw and slips.removed_lines(place.text, other.text) < removed else candidate

    async def candidate(
        self, place: Place, said: str = "", temperature: float = 0.0, *, steered: bool = False
    ) -> Candidate:
        code, symbol = self._shown(place), place.region.symbol
        start = head_of(code, symbol.name) if symbol else self._lead(place, code)
        commented = self._up_to_a_comment(place, code) if symbol and steered else ""
        start = commented or start
        if symbol and (opened := self._with_a_new_parameter(place, code, steered)):
            start, commented = opened, ""
        # Shown the head of something long, a model goes on to make up its body.
        *others, last = code.rstrip().split("\n")
        end = f"\n{last}" if others and last.endswith((":", "{")) and last not in others and not symbol else ""
        reply = await ask_for_code(
            self._workspace.turn,
            place.path,
            await self._prompt("say" if said else "write", place),
            len(code) // 3 + 110,
            start=start,
            said=said,
            temperature=temperature,
            like=code,
            one=bool(symbol and start),
            stop=[end] if end else (),
        )
        if end and not reply.text.rstrip().endswith((":", "{")):
            reply = reply._replace(text=f"{reply.text.rstrip()}{end}\n")
        if reply.cut:
            return Candidate(place.text, "it is too long")
        if symbol and start:
            head = self._heads[place.key] = statements.split(reply.text).head
            written = statements.with_the_rest(code, reply.text)
            if commented and code.startswith(head):
                written = statements.up_to_the_first_change(code, written, start.count("\n") + 1)
            reply = reply._replace(text=written)
        if not reply.text.strip() and code.strip() == place.text.strip() and not symbol:
            raise StepFailed(f"The model would leave nothing in {place.path}. To delete the file, ask for that.")
        candidate = flaws.with_rewrite(
            self._workspace, place.path, place.text, place.region, reply.text, self._latitude, self._request.whole
        )
        if not candidate.flaw and symbol:
            declared = await options.declared(self._workspace, self._request, place, candidate.text)
            candidate = Candidate(declared, flaws.flaw_of(place.path, place.text, declared))
        old, new = place.text, candidate.text
        if not candidate.flaw and (long := long_function_of(place)):
            had, has = (_returns(text, long.qualified, place.path) for text in (old, new))
            if has > had:
                return candidate._replace(flaw="it returns before the rest of the function")
        removes_nothing = len(new) >= len(old) if is_prose(place.path) else not slips.removed_lines(old, new)
        if not candidate.flaw and self._latitude.may_delete and removes_nothing:
            return candidate._replace(flaw="it removes nothing")
        if not candidate.flaw and self._latitude.may_delete and not is_prose(place.path):
            candidate = candidate._replace(flaw=slips.unasked_removal(old, new, self._request.whole))
        if not candidate.flaw and candidate.text in self._workspace.taken_back:
            return candidate._replace(flaw=self._failure or UNCHANGED)
        part = (code, reply.text) if is_prose(place.path) else None  # a long document has most words somewhere
        return candidate._replace(
            flaw=candidate.flaw or postconditions.unmet(self._request, place.path, old, new, part)
        )

    def _with_a_new_parameter(self, place: Place, code: str, steered: bool) -> str:
        """The head as far as the parameter that it has to gain, where that is certain."""
        head, name = statements.split(code).head, options.parameter_for(self._request, place)
        if self._request.flaw != postconditions.NO_PARAMETER and (steered or not name):
            return ""
        start = open_head(head)
        return f"{start} {name}".rstrip() if start.endswith(",") else start and start + name

    def _up_to_a_comment(self, place: Place, code: str) -> str:
        """A function as far as the statement that fits best, and then the request as a comment."""
        lines = lines_of(code)
        body = statements.head_length(lines)
        if body >= len(lines) or self._latitude != Latitude():
            return ""
        head, at = self._heads.get(place.key) or "".join(lines[:body]), body
        if head == "".join(lines[:body]) or self._request.kind == "option":
            starts = [n for n in range(body, len(lines)) if statements.starts_a_statement(lines, n)]
            at = next((n for n in starts if lines[n].strip() == place.best_line.strip()), body)
        indent = splice.indent_of(next(line for line in lines[at:] if line.strip()))
        return head + "".join(lines[body:at]) + as_comment(place.path, indent, self._request)

    def _lead(self, place: Place, code: str) -> str:
        """An excerpt as far as the line that fits best. Given it, a model writes the rest back, and not other code."""
        lines, at = lines_of(code), place.line - place.region.start
        if self._latitude.may_delete or not language_of(place.path, place.text).grammar or len(lines) < 2:
            return ""
        if at > 0 and len(lines) <= _SHORT_EXCERPT:
            return "".join(lines[:at]).rstrip("\n")
        found = re.match(r"\s*[A-Za-z_]+(?=[ .(:=])", code)
        return found[0] if found else ""

    def _shown(self, place: Place) -> str:
        if place.region.symbol and not self._latitude.may_comment:
            return trim.bare_code(place.path, place.text, place.region)
        return splice.shown(place.text, place.region)

    async def _prompt(self, form: str, place: Place) -> str:
        symbol = place.region.symbol
        thing = symbol.kind if symbol else "code" if language_of(place.path, place.text).grammar else "text"
        if symbol:
            title = f"The {symbol.kind} {symbol.qualified}"
        else:
            title = f"A part of {place.symbol.qualified if place.symbol else place.path}"
            if place.symbol and self._request.must_use:
                title = f"A part of `{place.symbol.signature}`"
            headings = re.findall(r"(?m)^\[.*\]$", "".join(lines_of(place.text)[: place.region.start + 1]))
            if headings and thing == "text" and headings[-1] not in self._shown(place):
                title += f", under {headings[-1]}"
        return str(
            PROMPTS["rewrite"][form].format(
                context=await context_for(self._workspace, self._request, place),
                title=title,
                code=fenced(place.path, self._shown(place)),
                request=self._request,
                thing=thing,
            )
        )

    async def _named_instead(
        self, said: str, place: Place, places: Sequence[Place], tried: Sequence[Place]
    ) -> Place | None:
        """The other function that the model's sentence is about, if it is not about the one shown."""
        names = code_names(said)
        if tried or not names or (place.symbol and place.symbol.name in (name.rpartition(".")[2] for name in names)):
            return None
        if place.symbol and place.symbol.name in code_names(self._request.whole):
            return None
        name = names[0].rpartition(".")[2]
        if name in code_names(self._request.whole):
            return None
        if listed := [
            other for other in places if other.region.symbol and other.region.symbol.name == name and other != place
        ]:
            return listed[0]
        for path in (await self._workspace.definers(name, [place.path]))[:1]:
            text = await self._workspace.text(path)
            found = [s for s in regions.functions(syntax.symbols_of(path, text)) if s.name == name]
            if len(found) == 1 and not is_test(path) and not self._workspace.files_named(self._request.whole):
                region = regions.around(path, text, found[0].end - 1)
                return Place(path, text, region, found[0], place.score) if region.symbol else None
        return None


def _returns(text: str, name: str, path: str) -> int:
    """How often a function returns on no condition. Shown a part of one, a model often makes up its end."""
    own = [s for s in syntax.symbols_of(path, text) if s.qualified == name]
    bodies = (statements.split(splice.shown(text, regions.of_symbol(s, lines_of(text)))).body for s in own)
    return sum(bool(re.match(r"\s*return\b", statement)) for body in bodies for statement in body)


def reference_to(place: Place) -> str:
    """The statement that fits best, to be shown beside other code."""
    region = regions.around(place.path, place.text, place.line, longest=0)
    return fenced(place.path, splice.shown(place.text, region))


async def context_for(workspace: Workspace, request: Request, place: Place) -> str:
    """The first lines of the other functions that the request names, which the change is to use."""
    heads = [request.reference] if request.reference else []
    for name in code_names(request.subject)[:4]:
        if place.symbol and name.rpartition(".")[2] in place.symbol.qualified.split("."):
            continue
        homes = [workspace.known[name]] if name in workspace.known else await workspace.definers(name, [place.path])
        for path in homes if len(homes) == 1 else ():
            text = await workspace.text(path)
            for symbol in [s for s in syntax.symbols_of(path, text) if s.name == name][:1]:
                if symbol.parent < 0:
                    workspace.known[name] = path
                if symbol.kind in ("function", "method") and name not in splice.shown(place.text, place.region):
                    heads.append(f"`{symbol.signature}` exists already.")
    return str(PROMPTS["context"].format(code="\n".join(heads))) if heads else ""
