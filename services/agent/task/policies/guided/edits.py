"""The steps that change code: find the place, have the model write, and let code apply it."""

import re
from collections.abc import Sequence

from hearth.services.agent.context.fences import blocks_of
from hearth.services.agent.context.questions import odds_of
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import code_names, identifiers_in, quotes_in, topic
from hearth.services.agent.edit import bulk, definitions, flaws, regions
from hearth.services.agent.edit.adding import Adder
from hearth.services.agent.edit.generate import Request
from hearth.services.agent.edit.places import Clues, Place, find
from hearth.services.agent.edit.rewriting import Rewriter
from hearth.services.agent.edit.testing import add_test
from hearth.services.agent.edit.trim import Latitude
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.edit.writing import create
from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.task.order import Offer, Order, Step
from hearth.services.agent.task.policies.guided.files import listed, removal_in, was_seen
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.syntax.languages import language_of

_MOST_HEEDED = 3


class Edits:
    def __init__(self, workspace: Workspace, order: Order) -> None:
        self._workspace, self._order = workspace, order
        self.places: list[tuple[str, str]] = []  # where this turn has written, the latest first

    async def take(self, step: Step, request: Request, *, warm: bool = False) -> None:
        workspace = self._workspace
        if step.verb == "create":
            await self._create(step.arguments[0], request, warm)
            self.places.insert(0, (step.arguments[0], next(iter(workspace.written.get(step.arguments[0], ())), "")))
            return
        if step.verb in ("everywhere", "remove") and await self._everywhere(step, request):
            return
        places = await self._find(step, request)
        if step.verb == "test":
            place = await add_test(workspace, request, places, warm=warm)
        elif step.verb == "define" and (not places or any(language_of(one.path, one.text).grammar for one in places)):
            place = await Adder(workspace, request).add(places, warm=warm)
        elif step.verb == "remove" and places and await self._remove_whole(places[0], request):
            place = places[0]
        else:
            latitude = Latitude(
                step.verb == "remove",
                step.verb == "document" or (step.verb == "remove" and bool(places) and not places[0].symbol),
            )
            place = await Rewriter(workspace, request, latitude).rewrite_one_of(places, warm=warm)
        self.places.insert(0, place.key)

    async def _find(self, step: Step, request: Request) -> list[Place]:
        order = self._order
        # The model's own words for the step are English, as the code's are, whatever the user's were.
        is_restated = not set(identifiers_in(step.text.lower())) <= set(identifiers_in(request.subject.lower()))
        words = f"{request.subject}\n{step.text}" if is_restated else request.subject
        own = self.places[:1] if step.verb in ("test", "document") else []
        # The less a message says of its own, the more it is about what the last turn was.
        goes_on = own or order.agreed or (len(topic(step.text)) <= 3 and not code_names(order.text))
        if order.correction and (code_names(order.correction) or self._workspace.files_named(order.correction)):
            words = f"{order.correction}\n{words}"
        refused = [place for place in order.refused if not regions.literals_in(order.correction)]
        clues = Clues(
            words,
            order.correction or request.whole,
            [*own, *order.recent],
            bool(goes_on),
            refused,
            step.verb == "document",
        )
        return await find(self._workspace, clues)

    async def _create(self, path: str, request: Request, warm: bool) -> None:
        order = self._order
        given = order.pasted or "".join([block.code for block in blocks_of(order.shown)][-1:])
        if given and (await odds_of(self._workspace.turn, "content", order.text))["given"] > 0.5:
            await self._workspace.change(path, "", given.rstrip("\n") + "\n")
        else:
            await create(self._workspace, request, path, order.pasted, warm=warm)

    async def _remove_whole(self, place: Place, request: Request) -> bool:
        workspace, symbol = self._workspace, place.symbol
        names = [name.rpartition(".")[2] for name in code_names(request.subject) or identifiers_in(request.subject)]
        if not symbol or symbol.name not in names:
            return False
        removed = (await removal_in(workspace.turn, request.subject)).what
        if (
            symbol.name not in (name.rpartition(".")[2] for name in identifiers_in(removed))
            or len(topic(removed) - topic(symbol.qualified)) > 1
        ):
            return False
        found = await workspace.grep(rf"(?<![\w$]){re.escape(symbol.name)}(?![\w$])")
        elsewhere = [(p, n) for p, n in found if p != place.path or not symbol.lead - 1 <= n < symbol.end]
        users = [f"{path}:{line + 1}" for path, line in elsewhere if language_of(path, "").grammar][:5]
        if users and not was_seen(self._order, users):
            raise Offer(f"{symbol.qualified} was not removed, because its name is used at {listed(users)}.")
        await workspace.change(place.path, place.text, definitions.without(place.text, symbol))
        return True

    async def _everywhere(self, step: Step, request: Request) -> bool:
        """False if it is an edit of one place after all."""
        workspace = self._workspace
        odds = await odds_of(workspace.turn, "extent", request.whole)
        is_placed = workspace.files_named(request.whole) or workspace.files_hinted(request.whole)
        if step.verb != "everywhere" and (odds["one"] >= 0.45 or is_placed or code_names(request.whole)):
            return False
        quotes = [quote for quote in quotes_in(request.whole) if not workspace.resolve(quote)]
        if len(quotes) == 1 and re.match(r"#|//|/\*", quotes[0]) and odds["prepend"] > odds["remove"]:
            families = (
                ("python", "ruby", "shell") if quotes[0].startswith("#") else ("javascript", "go", "rust", "c", "java")
            )
            scope = bulk.files_in_scope(workspace, request.whole)
            await bulk.prepend(workspace, quotes[0], [p for p in scope if language_of(p, "").family in families])
            return True
        removes = step.verb == "remove" or odds["remove"] > 0.8 * odds["replace"]
        edit = bulk.BulkEdit(workspace, request, Latitude(may_delete=removes))
        marker, places = await edit.places()
        if places:
            await edit.apply(marker, places)
        return bool(places)

    async def apply_shown(self) -> bool:
        """Put in the definitions that the last reply showed, in place of those that they are new versions of."""
        workspace, applied = self._workspace, False
        for block in blocks_of(self._order.shown):
            for path in dict.fromkeys(path for path, _ in self._order.recent):
                shown = {symbol.name for symbol in regions.functions(syntax.symbols_of(path, block.code))}
                for name in sorted(shown):
                    text = await workspace.text(path)
                    there = [s for s in regions.functions(syntax.symbols_of(path, text)) if s.name == name]
                    there = [s for s in there if len(there) == 1 or (path, s.qualified) in self._order.recent]
                    for symbol in there[:1]:
                        region = regions.of_symbol(symbol, lines_of(text))
                        candidate = flaws.with_rewrite(workspace, path, text, region, block.code, Latitude())
                        if not candidate.flaw:
                            await workspace.change(path, text, candidate.text)
                            self.places.insert(0, (path, symbol.qualified))
                            applied = True
        return applied

    async def rework(self, findings: Sequence[Finding]) -> bool:
        """Rewrite what a reviewer faults. Returns whether anything changed."""
        workspace, before = self._workspace, len(self._workspace.history)
        # From the end, so that the lines of the other findings stay where they are.
        for finding in sorted((one for one in findings if one.path), key=lambda one: -one.line)[:_MOST_HEEDED]:
            text = await workspace.text(finding.path)
            if 0 < finding.line <= len(lines_of(text)):
                region = regions.around(finding.path, text, finding.line - 1)
                request = Request(self._order.text, f"A reviewer found this fault: {finding.text}")
                try:
                    place = Place(finding.path, text, region, region.symbol, 1)
                    await Rewriter(workspace, request, Latitude()).rewrite_one_of([place])
                except StepFailed as failure:
                    if failure.refused:
                        raise
        return len(workspace.history) > before
