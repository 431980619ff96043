"""Whether a patch holds: a quick screening where the tests can be forked, then the failing tests, then all."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from hearth.configs.errors import HearthError
from hearth.services.agent.repair import honesty
from hearth.services.agent.safety.sandbox.process import Ran
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import load
from hearth.services.agent.tools.locate.evidence import Evidence
from hearth.services.agent.trials.results import read_results
from hearth.services.agent.trials.suite import Patch, Recording, Suite
from hearth.services.lib.masking.placeholders import unmask

Check = Callable[[], None]
_BATCH, _SLOW_BATCH = 1500, 10
_EARLY_COST = 1.5  # for a patch with which the tests must be loaded anew, which takes far longer
_SLOWER, _LEAST_SECONDS = 5, 8.0  # a run may take this many times as long as the one that failed
_MOST_KEPT = 3
_QUICK_SECONDS = 1.5


class FlakyError(Exception):
    """The failing tests passed with no patch."""


class Progress(NamedTuple):
    """A patch that mends some of the failing tests, and breaks no other."""

    left: int
    patch: Patch


class FurtherTests:
    """Those that the user's command leaves out."""

    def __init__(self, suite: Suite, seconds: float) -> None:
        self._suite, self._seconds = suite, seconds
        self._before: Ran | None = None

    def break_now(self, check: Check) -> bool:
        """They are run without the patch only if they fail with it, since the bug may make them hang."""
        began = time.monotonic()
        if not (ran := self._suite.run(self._seconds, check)).status and not ran.stopped:
            return False
        if not self._before:
            lay_out(self._suite, {})
            limit = _LEAST_SECONDS + _SLOWER * (time.monotonic() - began)
            self._before = self._suite.run(min(self._seconds, limit), check)
        if self._before.stopped:
            return False
        new = read_results(ran.output).failures.keys() - read_results(self._before.output).failures.keys()
        return bool(ran.stopped or new or not self._before.status)


class Validator:
    """Its methods block. `mended` has the texts that earlier patches of this search gave."""

    def __init__(
        self, suite: Suite, recording: Recording, evidence: Evidence, mended: Mapping[str, str], excused: set[str]
    ) -> None:
        """The `excused` tests fail only in the copy."""
        self._suite, self._recording, self._evidence = suite, recording, evidence
        self._mended, self._excused = mended, excused
        self._seen: set[tuple[str, int, int, tuple[str, ...]]] = set()
        self._can_fork = bool(recording.failed)
        self._limit = _LEAST_SECONDS + (0 if recording.hangs else _SLOWER * recording.seconds)
        self._whole_limit = max(self._limit, _SLOWER * recording.seconds)
        self.held: list[Patch] = []
        self.partial: list[Progress] = []
        self.tried = self.refused = 0

    def keep_harmless(self, affected: FurtherTests, check: Check) -> None:
        """Of the patches that hold, those that break none of these tests."""
        kept = []
        for patch in self.held:
            self._lay_out(patch)
            if not affected.break_now(check):
                kept.append(patch)
        self.held = kept

    @property
    def is_slow(self) -> bool:
        """Whether each patch needs a run of its own."""
        return not self._can_fork

    def untried(self, patches: Sequence[Patch]) -> list[Patch]:
        return list({patch[:4]: patch for patch in patches if patch[:4] not in self._seen}.values())

    def try_all(self, patches: Sequence[Patch], deadline: float, check: Check, tell: Callable[[], None]) -> None:
        """In their order, until one holds or the time is up."""
        if self._can_fork and self._recording.failed[0].kind == "pytest":
            patches = sorted(patches, key=lambda patch: patch.cost + (0 if self._is_late(patch) else _EARLY_COST))
        looks_on = True
        while time.monotonic() < deadline and (waiting := self.untried(patches)):
            if self.held:  # once more, for those that are likelier and were put off as slow
                waiting = [patch for patch in waiting if patch.cost < min(one.cost for one in self.held)]
                if not (waiting and looks_on):
                    return
                looks_on = False
            is_screened = self._can_fork and len(waiting) > 2
            if is_screened:
                passed = self._screened(waiting, deadline, check)
            else:
                self._note(passed := waiting[:1])
            room = len(self.held) + (_MOST_KEPT if self._recording.seconds < 4 * _QUICK_SECONDS else 1)
            for patch in passed:
                if len(self.held) < room and time.monotonic() < deadline + self._limit:
                    self._confirm(patch, check, is_screened=is_screened)
            tell()

    def _note(self, patches: Sequence[Patch]) -> None:
        self._seen.update(patch[:4] for patch in patches)
        self.tried += len(patches)

    def _screened(self, waiting: Sequence[Patch], deadline: float, check: Check) -> list[Patch]:
        is_late = self._is_late(waiting[0])
        batch = [patch for patch in waiting[:_BATCH] if self._is_late(patch) == is_late]
        batch = batch if is_late or self._recording.failed[0].kind == "script" else batch[:_SLOW_BATCH]
        self._lay_out(None)
        seconds = min(deadline - time.monotonic(), 5 + 2 * self._recording.seconds)
        outcomes = self._suite.screen(self._recording, batch, seconds, check, is_late=is_late)
        if not outcomes:
            self._can_fork = False
            return []
        self._note(batch[: len(outcomes)])
        tried = list(zip(batch, outcomes, strict=False))
        self.partial += [Progress(left, patch) for patch, left in tried if left and self._is_honest(patch)]
        return [patch for patch, left in tried if left == 0]

    def _is_late(self, patch: Patch) -> bool:
        part, spectrum = self._evidence.sources[patch.path].part_at(patch.start - 1), self._recording.spectrum
        if not (part and part.symbol and spectrum and patch.end <= part.end):
            return False
        return not any(
            (patch.path, line) in spectrum.loading for line in range(patch.start, max(patch.end, patch.start + 1))
        )

    def text_of(self, patch: Patch) -> str:
        return unmask("".join(patch.applied(self._evidence.sources[patch.path].lines)))

    def _is_honest(self, patch: Patch) -> bool:
        old, new = self._evidence.sources[patch.path].text, self.text_of(patch)
        if honesty.weakening(patch.path, old, new) or honesty.special_case(old, new, self._evidence.test.code):
            self.refused += 1
            return False
        return True

    def _confirm(self, patch: Patch, check: Check, *, is_screened: bool) -> None:
        suite, recording, old = self._suite, self._recording, self._evidence.sources[patch.path].text
        if syntax.added_problem(patch.path, old, self.text_of(patch)) or not self._is_honest(patch):
            return None
        try:
            self._lay_out(patch)
        except HearthError:  # the file's encoding cannot hold it
            return None
        if not is_screened and not recording.is_one_run:
            ran = suite.run_failing(recording, self._limit, check)
            if ran.status or ran.stopped:
                return self._note_progress(patch, ran)
        self._lay_out(patch)
        if not self._passes(ran := suite.run(self._whole_limit, check)):
            return self._note_progress(patch, ran)
        reruns = 2 if recording.seconds < _QUICK_SECONDS and not is_screened else 1
        for _ in range(0 if self.held or recording.hangs else reruns):
            self._lay_out(None)
            if not suite.run_failing(recording, self._limit, check).status:
                raise FlakyError
        self.held.append(patch)
        return None

    def _passes(self, ran: Ran) -> bool:
        failures = set(read_results(ran.output).failures)
        return not ran.stopped and (not ran.status or bool(failures and failures <= self._excused))

    def _note_progress(self, patch: Patch, ran: Ran) -> None:
        before, now = read_results(self._recording.ran.output).failures, read_results(ran.output)
        if now.failures and now.failures.keys() < before.keys() and not (ran.stopped or now.partial):
            self.partial.append(Progress(len(now.failures), patch))

    def _lay_out(self, patch: Patch | None) -> None:
        lay_out(self._suite, {**self._mended, **({patch.path: self.text_of(patch)} if patch else {})})


def lay_out(suite: Suite, texts: Mapping[str, str]) -> None:
    """Make the copy the workspace, with these texts in the encodings of their files."""
    copy = suite.copy
    copy.restore()
    for path, text in texts.items():
        copy.write(path, load(copy.original / path, path).encoded(text))
