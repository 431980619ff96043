"""A request's steps. Its reading gives the first; the model gives that one's arguments, and lists any others."""

from collections.abc import Sequence

from hearth.services.agent.context.questions import odds_of, reply_to
from hearth.services.agent.context.reading import DEFINITIONS, Reading, read, read_with_the_model
from hearth.services.agent.context.words import (
    NAMES_A_TEST,
    code_names,
    command_line_in,
    is_an_error,
    is_file_name,
    sentences_in,
)
from hearth.services.agent.edit.places import is_settings
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.task import earlier_commands
from hearth.services.agent.task.order import Order, Step
from hearth.services.agent.task.policies.guided.git import Git
from hearth.services.agent.task.policies.guided.listing import NAMES_A_COMMIT, Lister
from hearth.services.agent.task.policies.guided.vetting import EDITS, GIT_STEPS, VERBS, Vetting

_WITH_ARGUMENTS = ("rename", "move", "merge", "delete", "create")
_MAY_HAVE_MORE = 0.15  # low, since a part that is missed would go unreported, and one that is made up is vetoed
_SURE = 0.75
_UNFIT = 0.15  # what is left of the odds of a step that could not be taken here
_TELLING = 3.0  # what a fact that speaks for a step multiplies them by
_MOST_SENTENCES = _MOST_NAMES = 6
# A step that changes the history needs a sure reading, or the model's own command must have one of these words.
_ON_HISTORY = {
    "commit": ("make a commit", "commit"),
    "amend": ("amend the last commit", "--amend"),
    "revert": ("revert a commit", "revert"),
    "uncommit": ("take the last commit back", "reset"),
    "squash": ("squash commits", "rebase --squash"),
    "pick": ("cherry-pick a commit", "cherry-pick"),
}
_TOKENS = 40


class Planner:
    def __init__(
        self, workspace: Workspace, git: Git, order: Order, roles: Sequence[str], *, is_delegated: bool
    ) -> None:
        """The task of a role is in words that no user would type, so the model lists all its steps."""
        self._workspace, self._turn, self._order = workspace, workspace.turn, order
        self._request = order.english or order.text
        self._lister = Lister(workspace, git, order, roles)
        self._is_delegated = is_delegated
        self.reading = Reading({})
        self.doubt = ""  # the question to put before the first step
        self.has_constraints = False

    async def steps(self) -> list[Step]:
        self.reading = (await read_with_the_model(self._turn, self._request)).weighted(await self._evidence())
        vetting = Vetting(self._workspace, self._order, self.reading)
        steps = await vetting.vetted(await self._listed(names_a_new_file=vetting.names_a_new_file))
        self.has_constraints = vetting.has_constraints
        steps = await self._with_its_test(steps)
        if await self._lacks_its_commit(steps):
            steps.append(await vetting.with_its_message(Step("commit")))
        for message in [step.arguments[0] for step in steps if step.verb == "commit" and step.arguments]:
            steps = [step._replace(text=step.text.replace(f'"{message}"', "").strip()) for step in steps]
        return steps

    async def _evidence(self) -> dict[str, float]:
        """What the workspace says of the request: that a command did it before, a name is new, or it is a setting."""
        workspace, request, weights = self._workspace, self._request, dict[str, float]()
        if spelt := command_line_in(request):  # whose words are no names to define
            request = request.replace(f"`{spelt}`", " ")
            if not workspace.files_hinted(request):
                weights["run"] = weights["git"] = _TELLING**2
        elif (earlier := await earlier_commands.nearest(self._turn, request)) and earlier.asks_the_same:
            weights["run"] = _TELLING**2
        for name in [name for name in code_names(request) if not is_an_error(name)][:_MOST_NAMES]:
            owner, _, member = name.rpartition(".")
            if owner[:1].isupper() and await workspace.definers(owner) and not await workspace.definers(member):
                weights |= dict.fromkeys(DEFINITIONS, _TELLING**2)
            elif (f"{member}(" in request or not is_file_name(name)) and not await workspace.mentioning(member):
                is_called = f"{member}(" in request
                weights = dict.fromkeys(DEFINITIONS, _TELLING**2 if is_called else _TELLING) | weights
                weights["parameter"] = weights["rename"] = weights["everywhere"] = _TELLING / 2
        if any(map(is_settings, workspace.files_hinted(request))):
            weights["setting"] = _TELLING**2
        elif not any(map(is_settings, workspace.files)):
            weights["setting"] = _UNFIT
        return weights

    async def _listed(self, *, names_a_new_file: bool) -> list[Step]:
        reading, lister = self.reading, self._lister
        possible = await lister.possible_verbs()
        odds = {verb: reading.of(*labels) * (1 if verb in possible else _UNFIT) for verb, labels in VERBS.items()}
        verb, second = sorted(odds, key=odds.__getitem__, reverse=True)[:2]
        is_sure = odds[verb] >= _SURE * sum(odds.values())
        if verb in _ON_HISTORY and not is_sure:
            verb = await self._on_history(odds)
        first = Step(verb, (), await self._from_the_asking_sentence(verb))
        # Making a file is often a whole job, of which the reading gives only the gist.
        makes_a_file = verb == "create" or (names_a_new_file and verb not in (*GIT_STEPS, *_WITH_ARGUMENTS))
        if makes_a_file or lister.roles or self._is_delegated:
            return await lister.steps((), has_more=True) or [first]
        verbs = [verb]
        if not is_sure and not self.doubt:
            verbs += [second] if verb in _WITH_ARGUMENTS or second in _WITH_ARGUMENTS else []
            verbs += ["merge"] if "merge" in possible else []
        has_more = reading.of("+more") >= _MAY_HAVE_MORE or reading.of("+commit") >= _SURE or self._order.amended
        if not has_more and set(verbs).isdisjoint(_WITH_ARGUMENTS):
            return [first]
        return self._joined(first, await lister.steps(verbs, has_more=has_more))

    async def _on_history(self, odds: dict[str, float]) -> str:
        reply = await reply_to(self._turn, "command", " ".join(self._request.split()), _TOKENS, prefill="git")
        written = [verb for verb, (_, words) in _ON_HISTORY.items() if set(words.split()) & set(reply.text.split())]
        agreed = [verb for verb in written[-1:] if odds[verb] >= _UNFIT * max(odds.values())]
        verb = agreed[0] if agreed else max(odds, key=odds.__getitem__)
        if not agreed:
            self.doubt = f"It is not clear that you want to {_ON_HISTORY[verb][0]}."
        return verb

    async def _from_the_asking_sentence(self, verb: str) -> str:
        """Those before it give a reason, with names and values of its own."""
        sentences, label = sentences_in(self._request), max(VERBS[verb], key=self.reading.of)
        fits = [(await read(self._turn, sentence)).of(label) for sentence in sentences[:_MOST_SENTENCES]]
        first = next(at for at, fit in enumerate(fits) if fit >= max(fits) / 2)
        if first and (await odds_of(self._turn, "constraint", sentences[first]))["keep"] >= 0.5:
            return self._request
        return " ".join(sentences[first:])

    def _joined(self, first: Step, listed: list[Step]) -> list[Step]:
        """A server that holds the model to no grammar may have let it begin with any step."""
        if listed and listed[0].verb in _WITH_ARGUMENTS:
            return listed
        if first.verb == "delete" and self.reading.of("delete") >= _SURE:
            return [Step("delete", tuple(self._workspace.files_named(self._request)[:1]) or ("",)), *listed[1:]]
        if first.verb in _WITH_ARGUMENTS:
            return listed or [Step("edit", (), self._request)]
        return [first._replace(text=listed[0].text or first.text) if listed[1:] else first, *listed[1:]]

    async def _with_its_test(self, steps: list[Step]) -> list[Step]:
        edits = [at for at, step in enumerate(steps) if step.verb in ("edit", "define")]
        if (
            not edits
            or any(step.verb in ("test", "fix") for step in steps)
            or self.reading.of("setting", "prose") > 0.5
        ):
            return steps
        odds, names_one = self.reading.of("+test"), NAMES_A_TEST.search(self._request)
        if names_one and 0.05 <= odds < _SURE:
            odds = (await odds_of(self._turn, "new_test", self._request))["yes"]
        if odds < (0.6 if names_one else 0.85):
            return steps
        return [*steps[: edits[-1] + 1], Step("test", (), "a test for it"), *steps[edits[-1] + 1 :]]

    async def _lacks_its_commit(self, steps: list[Step]) -> bool:
        may_follow = steps[-1].verb in (*EDITS, *_WITH_ARGUMENTS, "fix", "branch", "init")
        if not may_follow or any(step.verb in ("commit", "amend") for step in steps):
            return False
        if not NAMES_A_COMMIT.search(self._request) or self.reading.of("+commit") < 0.3:
            return False
        return (await odds_of(self._turn, "commit", self._request))["no"] < 0.75
