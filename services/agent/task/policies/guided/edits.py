"""The steps that change code: find the place, have the model write, and let code apply it."""

import difflib
import re
from collections.abc import Sequence

from hearth.services.agent.context.fences import blocks_of
from hearth.services.agent.context.questions import odds_of, odds_of_later
from hearth.services.agent.context.reading import DEFINITIONS, Reading, read
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import (
    code_names,
    flags_in,
    identifiers_in,
    is_an_error,
    is_file_name,
    quotes_in,
    topic,
)
from hearth.services.agent.edit import (
    bulk,
    definitions,
    flaws,
    long_functions,
    prose,
    refactoring,
    regions,
    removal,
    sections,
    values,
)
from hearth.services.agent.edit.adding import Adder
from hearth.services.agent.edit.definitions import signatures_in
from hearth.services.agent.edit.generate import Request
from hearth.services.agent.edit.places import (
    LEAST,
    Clues,
    Place,
    Ranking,
    asked_of,
    is_prose,
    is_settings,
    picked_first,
    rank,
    with_its_function,
)
from hearth.services.agent.edit.rewriting import Rewriter, reference_to
from hearth.services.agent.edit.small_edits import SmallEdits
from hearth.services.agent.edit.testing import add_test
from hearth.services.agent.edit.trim import Latitude, key_of
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.edit.writing import create
from hearth.services.agent.repair.uncommitted import added_lines
from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.task.order import Offer, Order, Step
from hearth.services.agent.task.policies.guided.constraints import without_constraints
from hearth.services.agent.task.policies.guided.files import listed, removal_in, was_seen
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.syntax.languages import BY_NAME, language_of

_MOST_HEEDED = 3
_MOST_NAMES = 4
_FEW_WORDS = 3
_GOES_ON = 0.8
_A_GUARD, _A_PARAMETER = 0.7, 0.8
_MAYBE_LATER = 0.4  # low, since these steps may change many files
_POSSIBLY, _SURELY, _LEAST_ODDS = 0.1, 0.5, 0.01
_POINTS_BACK = re.compile(r"(?i)\b(?:it|its|that|this)\b")


class Edits:
    def __init__(self, workspace: Workspace, order: Order) -> None:
        self._workspace, self._order = workspace, order
        self.places: list[tuple[str, str]] = []  # where this turn has written, the latest first
        self.reading: Reading | None = None  # of the whole request
        self._reading = Reading({})  # of the step that is being taken
        self.additions = 0  # how many definitions it has added

    async def take(self, step: Step, request: Request, *, warm: bool = False) -> None:
        workspace = self._workspace
        if step.verb == "create":
            await self._create(step.arguments[0], request, warm)
            self.places.insert(0, (step.arguments[0], next(iter(workspace.written.get(step.arguments[0], ())), "")))
            return
        if step.verb == "edit" and self._is_done_already(request.part):
            return
        self._reading = (
            self.reading if self.reading and not workspace.history else await read(workspace.turn, request.subject)
        )
        if step.verb == "document" and workspace.folders_named(request.subject) and quotes_in(request.subject):
            step = step._replace(verb="everywhere")
        if step.verb in ("everywhere", "remove"):
            await self._check_it_is_for_now()
            if await self._everywhere(step, request):
                return
        words = await self._words(request)
        if not self._order.english and words != request.subject:
            request = request._replace(part=words)
        ranking = await self._rank(step, request, await self._without_its_reason(request, words))
        if step.verb == "edit" and (path := await self._other_settings_file(words, ranking.places())):
            ranking = await self._rank(step, request, f"{words} {path}")
        if step.verb == "edit":
            request = request._replace(kind=await self._kind_of(words, ranking.places()))
        place = await self._write(step, request, words, ranking, warm)
        self.places.insert(0, place.key)

    async def _kind_of(self, words: str, places: Sequence[Place]) -> str:
        """Whatever code is to accept reads as a parameter, so that needs the name of the function too."""
        symbol = places[0].symbol if places else None
        is_named = symbol and any(regions.holds(words, name) for name in symbol.qualified.split("."))
        if self._reading.of("option", "parameter") >= _SURELY and flags_in(words):
            return "option"
        if is_named and (odds := self._reading.of("parameter")) >= _A_PARAMETER:
            # It may only speak of a parameter that is there, so the model's odds count too.
            said = await odds_of(self._workspace.turn, "signature", words)
            if odds * (said["new"] + _LEAST_ODDS) >= (1 - odds) * (said["same"] + _LEAST_ODDS):
                return "parameter"
        return "remove" if self._reading.of("remove") >= _POSSIBLY else ""

    async def _other_settings_file(self, words: str, places: Sequence[Place]) -> str:
        """The one that the model names for a request that gives no file, and fits no line well."""
        workspace = self._workspace
        has_its_key = bool(places) and topic(key_of(places[0].best_line)) & topic(words)
        has_its_value = bool(places) and any(
            regions.holds(places[0].best_line, one) for one in regions.literals_in(words)
        )
        if self._reading.of("setting") < _SURELY or has_its_key or has_its_value or (places and places[0].symbol):
            return ""
        if workspace.files_named(self._order.text) or any(map(is_settings, workspace.files_hinted(words))):
            return ""
        return await sections.picked_file(workspace, words)

    async def _check_it_is_for_now(self) -> None:
        order = self._order
        if not order.agreed and await odds_of_later(self._workspace.turn, order.english or order.text) >= _MAYBE_LATER:
            raise Offer("It is not clear that you want this changed yet.")

    async def _write(self, step: Step, request: Request, words: str, ranking: Ranking, warm: bool) -> Place:
        workspace, verb, places = self._workspace, step.verb, ranking.places()
        if verb == "test":
            return await add_test(workspace, request, places, await self._just_written(words), warm=warm)
        if verb == "define" and code_names(request.whole) and not workspace.files_hinted(request.whole):
            # Documents speak of code in a request's own words, so they often outrank it.
            places = [place for place in places if not is_prose(place.path)]
        if verb in ("edit", "everywhere"):
            if places and (asked := asked_of(ranking, words, places[0])):
                places, request = [asked], request._replace(reference=reference_to(places[0]))
            places = await picked_first(workspace, words, places)
        if verb == "remove" and places and await self._remove_definition(places[0], request):
            return places[0]
        is_a_setting = bool(places) and is_settings(places[0].path)
        may_remove = verb == "remove" or (verb == "edit" and (is_a_setting or self._reading.of("remove") >= _POSSIBLY))
        if may_remove and not warm:
            said = (await removal_in(workspace.turn, words)).what if verb == "remove" else words
            if place := await removal.remove_entry(workspace, said, places, is_sure=verb == "remove"):
                return place
        if addition := await self._addition(step, request, places):
            self.additions += 1
            return await Adder(workspace, request, addition).add(places, warm=warm)
        if verb != "remove" and places and places[0].path.endswith(".md"):
            odds = await odds_of(workspace.turn, "prose", words)
            if odds["add"] + odds["section"] >= _SURELY:
                is_section = odds["section"] > (_POSSIBLY if "section" in words.lower() else odds["add"])
                add = prose.add_section if is_section else prose.add_sentence
                return await add(workspace, request, places[0])
        small = SmallEdits(workspace, request, words, ranking, request.part or self._order.text, self._reading)
        may_be_small = verb in ("edit", "define", "everywhere")
        if may_be_small and not warm and (place := await small.make(places)):
            return place
        if may_be_small and places and places[0].score >= LEAST:
            if await self._at_the_top(step, request, words, places[0], warm):
                return places[0]
            places = [with_its_function(places[0], words), *places[1:]]
        may_comment = verb == "document" or (verb == "remove" and bool(places) and not places[0].symbol)
        try:
            return await Rewriter(workspace, request, Latitude(verb == "remove", may_comment)).rewrite_one_of(
                places, warm=warm
            )
        except StepFailed as failure:
            if may_be_small and not failure.refused and (place := await small.value_after_all()):
                return place
            raise

    async def _at_the_top(self, step: Step, request: Request, words: str, place: Place, warm: bool) -> bool:
        """A new check at a function's start, or a new parameter of a long one. False if it is for neither."""
        workspace, symbol = self._workspace, place.symbol
        if not symbol or not regions.functions([symbol]) or (warm and place.region.symbol):
            return False
        odds = self._reading.among(
            guard=("guard",), parameter=("parameter",), other=("logic", "option", "value", "text")
        )
        is_long, head = not place.region.symbol, long_functions.head_of(place, symbol)
        is_there = any(regions.holds(symbol.signature, name) for name in code_names(words) if name != symbol.name)
        if is_long and odds["parameter"] >= _SURELY and not is_there:
            mark = len(workspace.history)
            if name := await long_functions.add_parameter(workspace, request, place, symbol):
                try:
                    await self._use_parameter(step, request._replace(must_use=name, kind=""), words, place, warm)
                except StepFailed:
                    await workspace.take_back(mark)
                    raise
                return True
        is_at_the_head = is_long and head.start <= place.line < head.end and odds["parameter"] < _SURELY
        is_a_guard = odds["guard"] >= _SURELY if is_long else self._reading.of("guard") >= _A_GUARD
        if not is_long and place.line > head.end and (topic(place.best_line) - topic(symbol.signature)) & topic(words):
            return False  # it is about a value that the function has only further down
        if is_a_guard or (is_at_the_head and not is_there):
            return await long_functions.add_first_statement(workspace, request, place, symbol, warm)
        return False

    async def _use_parameter(self, step: Step, request: Request, words: str, place: Place, warm: bool) -> None:
        ranking = await self._rank(step, request, f"{words} {place.path}")
        inside = ranking.places(within=place.key)
        body = [one for one in inside if one.symbol and one.line >= long_functions.head_of(one, one.symbol).end]
        await Rewriter(self._workspace, request, Latitude()).rewrite_one_of(body, warm=warm)

    async def _just_written(self, words: str) -> Place | None:
        """The definition that this turn or the last one wrote, unless a test is asked for of something else."""
        goes_on = len(topic(words)) <= _FEW_WORDS or self._reading.of("+it") >= _GOES_ON
        recent = self._order.recent if goes_on else ()
        for path, name in [*self.places, *recent][:1]:
            text = await self._workspace.text(path)
            others = [one for one in code_names(words) if not is_file_name(one) and one not in name]
            for symbol in [s for s in syntax.symbols_of(path, text) if s.qualified == name and not others]:
                return Place(path, text, regions.of_symbol(symbol, lines_of(text)), symbol, 1)
        return None

    def _is_done_already(self, part: str) -> bool:
        """The model sees the whole request, and may have written this part's values along with an earlier part."""
        wanted = values.values_in(part)[-1:]
        return bool(wanted) and any(
            regions.holds(new, wanted[0]) and not regions.holds(old or "", wanted[0])
            for path, old, new in self._workspace.history
            if self._workspace.files_named(part) in ([], [path])
        )

    async def _words(self, request: Request) -> str:
        """What the step is to change, in English. What is to stay would draw the search to it."""
        order = self._order
        words = await without_constraints(self._workspace.turn, request.part or order.english or order.text)
        return f"{order.earlier}\n{words}".strip()

    async def _without_its_reason(self, request: Request, words: str) -> str:
        """Where the asking sentence names its own place, those before it can only lead elsewhere."""
        asking = request._replace(part=words).without_preamble
        if asking == words:
            return words
        names = [*code_names(asking), *(word for word in identifiers_in(asking)[1:] if word.istitle() and topic(word))]
        is_placed = any([await self._workspace.definers(name) for name in names[:_MOST_NAMES]])
        return asking if is_placed else words

    async def _rank(self, step: Step, request: Request, words: str) -> Ranking:
        order = self._order
        words = f"{order.changed_by} {words}".strip()
        if order.english:
            words += "".join(f" {name}" for name in code_names(order.text) if name not in words and not request.part)
            words += "".join(
                f' "{quote}"' for quote in quotes_in(order.text) if quote not in words and not request.part
            )
        own = self.places[:1] if step.verb in ("test", "document") else []
        # The less a message says of its own, the more it is about what the last turn was.
        names = [name for name in code_names(words) if not is_an_error(name)]
        is_vague = len(topic(words)) <= _FEW_WORDS or _POINTS_BACK.search(" ".join(words.split()[:4]))
        goes_on = own or order.agreed or order.changed_by or (is_vague and not names)
        refused = [place for place in order.refused if not regions.literals_in(order.correction)]
        clues = Clues(
            words,
            order.correction or request.whole,
            [*own, *order.recent],
            bool(goes_on),
            refused,
            tested=step.verb == "test",
            prose=step.verb == "document",
            reading=None if step.verb in ("test", "document") else self._reading,
        )
        return await rank(self._workspace, clues)

    async def _addition(self, step: Step, request: Request, places: Sequence[Place]) -> str:
        """The kind of definition that the step adds, if any."""
        words, reading = request.part or self._order.english or self._order.text, self._reading
        if step.verb != "define":
            return ""
        if places and not language_of(places[0].path, places[0].text).grammar and not signatures_in(words):
            return ""
        said = [kind for kind in DEFINITIONS[:3] if regions.holds(words.lower(), kind)]
        odds = await odds_of(self._workspace.turn, "addition", words)
        types = [word for word in identifiers_in(f"{self._order.earlier} {words}") if word.istitle()]
        if not any([await self._workspace.definers(word) for word in types[:_MOST_NAMES]]):
            odds["function"] += 0.5
        return max(said or DEFINITIONS, key=lambda kind: (reading.of(kind) + 0.1) ** 0.5 * (odds[kind] + 0.1))

    async def _create(self, path: str, request: Request, warm: bool) -> None:
        order = self._order
        given = order.pasted or "".join([block.code for block in blocks_of(order.shown)][-1:])
        if given and (await odds_of(self._workspace.turn, "content", order.text))["given"] > 0.5:
            await self._workspace.change(path, "", given.rstrip("\n") + "\n")
        else:
            await create(self._workspace, request, path, order.pasted, warm=warm)

    async def _remove_definition(self, place: Place, request: Request) -> bool:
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
        words = request.part or self._order.english or self._order.text
        # A language's name, as in go.mod, says which files are meant, and is no one place.
        hinted = [path for path in workspace.files_hinted(words) if path.partition(".")[0] not in BY_NAME]
        is_placed = workspace.files_named(words) or hinted or code_names(words)
        if step.verb == "remove" and is_placed:
            return False
        scope = bulk.files_in_scope(workspace, request.whole)
        quotes = [quote for quote in quotes_in(request.whole) if not workspace.resolve(quote)]
        is_a_header = len(quotes) == 1 and re.match(r"#|//|/\*", quotes[0]) and step.verb == "everywhere"
        marker, put = await bulk.marker_in(workspace, words)
        if step.verb == "remove":
            removed = (await removal_in(workspace.turn, words)).what.strip("`'\"")
            if re.fullmatch(r"\w+[-./][\w./-]+", removed) and await workspace.mentioning(removed):
                marker = removed  # a package, say, where the model took the word for its imports
        if is_a_header and (put != "nothing" or not await workspace.grep(re.escape(quotes[0]))):
            families = (
                ("python", "ruby", "shell") if quotes[0].startswith("#") else ("javascript", "go", "rust", "c", "java")
            )
            await bulk.prepend(workspace, quotes[0], [p for p in scope if language_of(p, "").family in families])
            return True
        others = [name for name in code_names(words) if name not in f"{marker} {put}" and not is_file_name(name)]
        if put == marker or any([await workspace.definers(name) for name in others[:_MOST_NAMES]]):
            return False  # it is about the definition that it names
        removes = put == "nothing" or step.verb == "remove"
        edit = bulk.BulkEdit(workspace, request, Latitude(may_delete=removes))
        places = await edit.places(marker, scope) if marker else {}
        fewest = 1 if places and was_seen(self._order, list(places)) else 2
        if sum(map(len, places.values())) < fewest or not (removes or await self._is_spelt(marker, put, words)):
            return False
        if removes and not was_seen(self._order, list(places)):
            await self._remove_only_the_new(edit, marker, places)
        if removes or put in ("", "more") or put not in request.whole:
            await edit.apply(marker, places)
        elif put.isidentifier() and await workspace.definers(marker):
            await refactoring.rename(workspace, marker, put, workspace.files_named(request.whole))
        else:
            await bulk.replace(workspace, marker, put, list(places))
        return True

    async def _remove_only_the_new(self, edit: bulk.BulkEdit, marker: str, places: dict[str, list[int]]) -> None:
        """Where some lines are uncommitted, only those may be meant. Then they go, and the others are offered."""
        added = await added_lines(self._workspace.executor.toolbox, list(places))
        new = {path: [at for at in lines if at in added.get(path, ())] for path, lines in places.items()}
        if any(new.values()) and (others := [path for path in places if new[path] != places[path]]):
            await edit.apply(marker, {path: lines for path, lines in new.items() if lines})
            raise Offer(f"The uncommitted lines with {marker} are gone. Committed ones are left in {listed(others)}.")

    async def _is_spelt(self, marker: str, put: str, words: str) -> bool:
        """Whether the marker is a text to look for, and not just a word of the sentence that comments have too."""
        if put and marker[0].isdigit() != put[0].isdigit():
            return False
        if (
            marker in (*quotes_in(words), *code_names(words))
            or not marker.isalpha()
            or await self._workspace.definers(marker)
        ):
            return True
        # Two plain words are a pair only if they are spelt alike, or the first is something that the code calls.
        is_called = await self._workspace.grep(rf"\b{re.escape(marker)}!?\(")
        return bool(is_called) or difflib.SequenceMatcher(None, marker, put).ratio() >= 0.6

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
