"""The search for a patch that makes failing tests pass. Cheap ways go first, and only a copy is changed."""

import asyncio
import contextlib
import itertools
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import some_of
from hearth.services.agent.edit import imports
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.repair import honesty
from hearth.services.agent.repair.model_patches import ModelPatches, patch_to
from hearth.services.agent.repair.mutations.patches import mutations
from hearth.services.agent.repair.validation import FlakyError, FurtherTests, Validator, lay_out
from hearth.services.agent.safety.permissions.approvals import Declined
from hearth.services.agent.tools.locate import running
from hearth.services.agent.tools.locate.evidence import Evidence, gather
from hearth.services.agent.tools.locate.ranking import Place, ranked
from hearth.services.agent.tools.locate.tool import described
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.trials import scratch
from hearth.services.agent.trials.results import read_results
from hearth.services.agent.trials.suite import Patch, Recording, Suite
from hearth.services.lib.redact import MARK

T = TypeVar("T")
UNDO = "putting a line back as it was at the last commit"
_MOST_PLACES, _MODEL_PLACES, _SHOWN_PLACES = 10, 3, 3
_FAR_BEHIND = 3.0  # a place that scores this much less than the first is not worth the model's time
_FIRST_SHARE, _LATER_SHARE = 0.1, 0.3  # of the time, for mutations before and after the model's first tries
_MOST_FILLS, _MOST_RANKED_LINES, _MOST_RANKED = 6, 6, 24
_MOST_ROUNDS = 4
_MOST_UNDONE = 4  # more edits than this are work in progress, and single out nothing


class Job(NamedTuple):
    command: str
    folder: str = "."
    description: str = ""  # what the user said of the fault
    seen: str | None = None  # what the command printed in the workspace. None if it did not end there
    has_model: bool = True
    may_change_command: bool = True  # a script that the command names, unless it is a test
    affected: Callable[[str], Awaitable[str]] | None = None  # from a file to the command for its other tests


class Fix(NamedTuple):
    texts: dict[str, tuple[str, str]]  # by path, as it is and as it would be
    green: list[str]
    ways: list[str]
    others: list[Patch]  # that pass too
    tried: int


class NoFaultError(StepFailed):
    """The failure is no bug that a patch could mend."""


class Search:
    def __init__(self, workspace: Workspace, job: Job, tell: Callable[[str], None]) -> None:
        self._workspace, self._job, self._tell = workspace, job, tell
        self._settings = workspace.turn.call.context.settings
        self._stages = set(self._settings.agent.repair_stages) & (
            {"mutate", "rank", "fill", "sample"} if job.has_model else {"mutate"}
        )
        self._seconds = self._settings.agent.repair_seconds
        self._deadline = 0.0
        self._mended: dict[str, str] = {}
        self._tried = self._refused = 0
        self._samples = self._settings.agent.repairs
        self._affected: dict[str, FurtherTests | None] = {}

    async def run(self) -> Fix:
        """Raises StepFailed if there is none."""
        with scratch.scratch_folder() as folder:
            suite, recording = await self._blocking(lambda ctx: self._start(ctx, folder))
            self._suite, self._deadline = suite, time.monotonic() + self._seconds - recording.seconds
            try:
                return await self._rounds(suite, recording)
            except FlakyError:
                raise NoFaultError(self._flaky(recording.failing)) from None

    async def _blocking(self, work: Callable[[ToolContext], T]) -> T:
        return await self._workspace.executor.toolbox.within("locate", work)

    def _record(self, ctx: ToolContext, suite: Suite) -> Recording:
        limit = running.HANG_SECONDS if self._job.seen is None or self._mended else 0
        return suite.record(ctx.settings.tools.timeout_seconds, limit, ctx.check)

    def _start(self, ctx: ToolContext, folder: Path) -> tuple[Suite, Recording]:
        job = self._job
        suite = running.open_suite(ctx, folder, job.command, job.folder, is_approved=True)
        self._say(ctx, "Running the tests in a copy, to see which lines they run")
        recording = self._record(ctx, suite)
        if not recording.ran.status and not recording.ran.stopped:
            raise NoFaultError(f"`{job.command}` passes, given time." if job.seen is None else self._flaky([]))
        if reason := running.cannot_run(suite, recording):
            raise NoFaultError(f"`{job.command}` shows no fault in the code, since {reason}")
        return suite, recording

    def _flaky(self, tests: Sequence[str]) -> str:
        if not tests:
            return "The tests pass in a copy, so the failure comes and goes, or needs something that is not copied."
        return f"{some_of(tests)} passed when run again with no change, so the failure comes and goes."

    def _say(self, ctx: ToolContext, text: str) -> None:
        ctx.session.loop.call_soon_threadsafe(self._tell, text)

    def _excused(self, recording: Recording) -> set[str]:
        """The tests that fail in the copy alone, for want of .git, a secret or the like. They are left out."""
        seen = read_results(self._job.seen or "")
        there = set(read_results(recording.ran.output).failures)
        if not seen.failures or seen.partial:
            return set()
        if there and there.isdisjoint(seen.failures):
            raise FlakyError
        return there - seen.failures.keys()

    async def _rounds(self, suite: Suite, recording: Recording) -> Fix:
        """Several bugs are mended one at a time."""
        excused, first = self._excused(recording), recording
        ways: list[str] = []
        shown: list[Place] = []
        originals: dict[str, str] = {}
        for _ in range(_MOST_ROUNDS):
            recording = recording.without(excused)
            evidence, places = await self._blocking(lambda ctx, found=recording: self._locate(ctx, suite, found))  # type: ignore[misc]
            shown = shown or places[:_SHOWN_PLACES]
            validator = Validator(suite, recording, evidence, self._mended, excused)
            best = await self._round(validator, evidence, places) if places else None
            self._tried, self._refused = self._tried + validator.tried, self._refused + validator.refused
            if not best:
                break
            originals.setdefault(best.path, evidence.sources[best.path].text)
            self._mended[best.path] = validator.text_of(best)
            ways.append(best.way)
            if not validator.held:
                recording = await self._blocking(lambda ctx: self._record_again(ctx, suite))
            if validator.held or not (recording.ran.status or recording.ran.stopped):
                texts = {path: (originals[path], text) for path, text in self._mended.items()}
                others = [patch for patch in validator.held if not _includes(patch, best)]
                green = [name for name in first.failing if name not in excused]
                return Fix(texts, green, list(dict.fromkeys(ways)), others, self._tried)
        raise StepFailed(self._no_fix(shown), output=first.ran.output if self._job.seen is None else "")

    def _record_again(self, ctx: ToolContext, suite: Suite) -> Recording:
        lay_out(suite, self._mended)
        return self._record(ctx, suite)

    def _locate(self, ctx: ToolContext, suite: Suite, recording: Recording) -> tuple[Evidence, list[Place]]:
        job = self._job
        evidence = gather(ctx, job.description, recording, running.files_of(suite), self._mended)
        command = "" if job.may_change_command else job.command
        places = [place for place in ranked(evidence) if not honesty.off_limits(place.path, command)][:_MOST_PLACES]
        if places:
            self._say(ctx, f"The likeliest place is {places[0].path}:{places[0].line + 1} {places[0].part.name}")
        return evidence, places

    def _no_fix(self, places: Sequence[Place]) -> str:
        command = self._job.command
        if not places:
            return f"`{command}` fails, and nothing points at code that a repair may change."
        lines = [f"No patch makes `{command}` pass, of {self._tried:,} that were tried."]
        if self._refused:
            lines.append(f"{self._refused} of them were refused, since they get around a test.")
        if time.monotonic() >= self._deadline:
            lines.append(f"The {self._seconds:g} s of agent.repair_seconds are spent.")
        return " ".join([*lines, "The likeliest places:"]) + "".join(f"\n- {described(place)}" for place in places)

    async def _round(self, validator: Validator, evidence: Evidence, places: list[Place]) -> Patch | None:
        """A patch that holds, or else one that mends a part of the failure."""
        model = ModelPatches(self._workspace, evidence)
        if patch := await self._import(evidence, places[0]):
            await self._try(validator, [patch], "Adding an import", 1)
            return patch  # whatever else is wrong, the name is needed
        async with contextlib.aclosing(self._tries(validator, model, evidence, places)) as tries:
            with contextlib.suppress(TimeoutError):
                async for patches, doing, share in tries:
                    await self._try(validator, patches, doing, share)
                    if validator.held or time.monotonic() >= self._deadline:
                        break
                    # Another bug is likelier than one patch for all, if a cheap try has left few tests failing.
                    if validator.partial and share < 1:
                        break
        if validator.held:
            return await self._best(validator.held, model, places)
        if validator.partial and time.monotonic() < self._deadline:
            return min(validator.partial, key=lambda one: (one.left, one.patch.cost)).patch
        return None

    async def _try(self, validator: Validator, patches: Sequence[Patch], doing: str, share: float) -> None:
        deadline = min(self._deadline, time.monotonic() + share * self._seconds)

        def work(ctx: ToolContext) -> None:
            def tell() -> None:
                self._say(ctx, f"{doing}: {self._tried + validator.tried:,} patches tried")

            validator.try_all(patches, deadline, ctx.check, tell)

        await self._blocking(work)
        while validator.held and (affected := await self._affected_by(validator.held[0].path)):
            self._tell("Running the other tests that the patch affects")
            await self._blocking(lambda ctx: validator.keep_harmless(affected, ctx.check))
            if validator.held:
                break
            await self._blocking(work)

    async def _affected_by(self, path: str) -> FurtherTests | None:
        def start(ctx: ToolContext) -> FurtherTests | None:
            try:
                suite = running.approved_suite(ctx, self._suite.copy, command, ".")
            except Declined:
                return None
            return FurtherTests(suite, ctx.settings.tools.timeout_seconds)

        if not (command := await self._job.affected(path) if self._job.affected else ""):
            return None
        if command not in self._affected:
            self._affected[command] = await self._blocking(start)
        return self._affected[command]

    def _in_time(self) -> asyncio.Timeout:
        return asyncio.timeout(max(0, self._deadline - time.monotonic()))

    async def _tries(
        self, validator: Validator, model: ModelPatches, evidence: Evidence, places: list[Place]
    ) -> AsyncGenerator[tuple[Sequence[Patch], str, float]]:
        """Patches, what the user is told of them, and the share of the time that trying them may take."""
        near = [place for place in places[:_MODEL_PLACES] if place.score > places[0].score - _FAR_BEHIND]
        # Without a test, leaving out the line that breaks would pass for a fix.
        is_tested = bool(evidence.test.path or evidence.failing)
        mutants: list[Patch] = []
        if "mutate" in self._stages:
            mutants = await self._blocking(
                lambda ctx: mutations(evidence, places, ctx.check, only_spellings=not is_tested)
            )
            yield mutants, "Mutating", _FIRST_SHARE / 2 if validator.is_slow else _FIRST_SHARE
        samples = self._samples_of(model, near)
        # The model goes before the undoing, since it may keep what an edit was meant to do.
        if evidence.edits and (patches := await anext(samples, None)):
            yield patches, "Trying the model's rewrite", 1
        yield _undone(evidence, places), "Undoing a recent edit", 1
        if "fill" in self._stages and is_tested:
            async for patches in self._fills(model, evidence, near):
                yield patches, "Trying the model's lines", 1
        if patches := await anext(samples, None):
            yield patches, "Trying the model's rewrite", 1
        if "rank" in self._stages and validator.is_slow:
            mutants = await self._reranked(model, places, validator.untried(mutants))
        yield mutants, "Mutating", _LATER_SHARE if self._stages & {"sample"} else 0.99
        async for patches in samples:
            yield patches, "Trying the model's rewrite", 1
        yield mutants, "Mutating", 0.99

    async def _fills(self, model: ModelPatches, evidence: Evidence, places: list[Place]) -> AsyncIterator[list[Patch]]:
        for rank, place in enumerate(places):
            lines = evidence.sources[place.path].lines
            code = [line for line in place.lines if line > place.part.start and re.match(r"\s*[\w(\[\"']", lines[line])]
            likeliest = sorted(code, key=lambda line: -place.lines[line])
            self._tell(f"The model fills in lines of {place.part.name or place.path}")
            for line in sorted(likeliest[: _MOST_FILLS // (rank + 1)]):
                async with self._in_time():
                    patches = await model.line(place, line)
                yield patches
            for line in likeliest[:1]:
                async with self._in_time():
                    patches = await model.block(place, line, warm=False)
                yield patches

    async def _samples_of(self, model: ModelPatches, places: list[Place]) -> AsyncIterator[list[Patch]]:
        anew = [(place, "anew") for place in places[:2] if model.can_write_anew(place)]
        first = [(places[0], "fix"), *anew[:1], *((place, "fix") for place in places[1:]), *anew[1:]]
        again = itertools.cycle([*anew[:1], (places[0], "think"), *anew, *((place, "think") for place in places[1:2])])
        for number, (place, way) in enumerate(itertools.chain(first, again)):
            if not self._samples or "sample" not in self._stages:
                return
            self._samples -= 1
            self._tell(f"The model rewrites {place.part.name or place.path}")
            async with self._in_time():
                patches = await model.sample(place, way, warm=number >= len(first))
            yield patches

    async def _reranked(self, model: ModelPatches, places: Sequence[Place], patches: list[Patch]) -> list[Patch]:
        """Where each patch needs a run of its own, the model's ranking of a line's patches takes less time."""
        by_line: dict[tuple[str, int], list[Patch]] = {}
        for patch in patches:
            by_line.setdefault((patch.path, patch.start), []).append(patch)
        found = []
        self._tell("The model ranks the mutations")
        for line in sorted(list(by_line)[:_MOST_RANKED_LINES]):
            if place := _place_of(places, by_line[line][:1]):
                group = by_line[line][:_MOST_RANKED]
                unchanged = group[0]._replace(end=group[0].start, lines=())
                async with self._in_time():
                    found += (await model.ranked(place, [unchanged, *group]))[1:]
        return [*sorted(found, key=lambda patch: patch.cost)[: len(found) // 4], *patches]

    async def _best(self, held: list[Patch], model: ModelPatches, places: Sequence[Place]) -> Patch:
        if len(held) > 1 and "rank" in self._stages and (place := _place_of(places, held)):
            self._tell(f"{len(held)} patches pass, and the model ranks them")
            held = await model.ranked(place, held)
        return min(held, key=lambda patch: patch.cost)

    async def _import(self, evidence: Evidence, place: Place) -> Patch | None:
        workspace, source = self._workspace, evidence.sources[place.path]
        if not (name := re.search(r"name '(\w+)' is not defined|(\w+) is not defined", evidence.failure.message)):
            return None
        for home in (await workspace.definers(name[1] or name[2]))[:1]:
            workspace.known[name[1] or name[2]] = home
        new = imports.with_missing_imports(place.path, source.text, workspace.known, workspace.files)
        return None if new == source.text else patch_to(place.path, source.lines, new, "adding an import")


def _place_of(places: Sequence[Place], patches: Sequence[Patch]) -> Place | None:
    def holds(place: Place, patch: Patch) -> bool:
        return patch.path == place.path and place.part.start <= patch.start and patch.end <= place.part.end

    return next((place for place in places if all(holds(place, patch) for patch in patches)), None)


def _includes(patch: Patch, best: Patch) -> bool:
    """Whether it is the same fix, at most with more around it."""
    is_there = patch.path == best.path and patch.start <= best.start <= patch.end
    return patch[:4] == best[:4] or (is_there and bool(best.lines) and set(best.lines) <= set(patch.lines))


def _undone(evidence: Evidence, places: Sequence[Place]) -> list[Patch]:
    """Each edit of a single line, taken back."""
    patches = []
    for edit in evidence.edits if len(evidence.edits) <= _MOST_UNDONE else ():
        there = [line.rstrip("\n") for line in evidence.sources[edit.path].lines[edit.line : edit.line + 1]]
        if len(edit.before) == 1 and there and there == edit.after and MARK not in edit.before[0]:
            patches.append(Patch(edit.path, edit.line, edit.line + 1, (f"{edit.before[0]}\n",), UNDO))
    return [patch for patch in patches if _place_of(places, [patch])]
