"""What a run has measured so far, and what follows from it."""

import msgspec

from hearth.bus.messages.inference import Policy

STRATEGIES: dict[Policy, str] = {"native": "native", "guided": "plan"}  # each policy's value of agent.strategy


class Speed(msgspec.Struct, frozen=True):
    load_s: float
    read_tokens_per_s: float
    write_tokens_per_s: float


class Result(msgspec.Struct, frozen=True):
    task: str
    policy: Policy
    passed: bool
    reason: str  # why not
    seconds: float


class Report(msgspec.Struct):
    model: str
    default_policy: Policy | None = None  # what the model gets unless agent.strategy says otherwise
    context: int = 0
    speed: Speed | None = None
    results: list[Result] = []
    not_run: list[str] = []
    cost: float | None = None

    @property
    def passes(self) -> dict[Policy, int]:
        passes: dict[Policy, int] = {}
        for result in self.results:
            passes[result.policy] = passes.get(result.policy, 0) + result.passed
        return passes

    @property
    def policy(self) -> Policy | None:
        """The one that passed more, and in a tie the model's default. None where nothing was compared."""
        passes = self.passes
        if len(passes) < len(STRATEGIES) or not any(passes.values()):
            return None
        return max(passes, key=lambda policy: (passes[policy], policy == self.default_policy, policy == "guided"))
