"""What to change in a job whose attempt went wrong, so that the next may go right."""

from msgspec.structs import replace

from hearth.configs.errors import Code, HearthError
from hearth.services.inference.plain_tools import spelt_out
from hearth.services.inference.remote import stand_ins
from hearth.services.inference.remote.job import Job

_MOST_MALFORMED_CALLS = 3


class Retries:
    """Of one request. Each method returns the next job, or raises when nothing is left to try."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._malformed_calls = 0
        self._asked_for_answer = False

    def after_malformed_call(self, job: Job, reason: str) -> Job:
        self._malformed_calls += 1
        if self._malformed_calls == _MOST_MALFORMED_CALLS:
            raise HearthError(
                f"{self._name} wrote {self._malformed_calls} tool calls in a row that its server could not read "
                f"({reason}). Try another model, or `hearth config set agent.strategy plan`.",
                Code.SERVER_FAILED,
            )
        # The same prompt would get the same call.
        wish = f"Your tool call could not be read ({reason}). Make it again, whole and in the required form."
        return replace(job, request=stand_ins.asking(job.request, wish))

    def after_only_thinking(self, job: Job) -> Job:
        if job.request.thinking != "off":
            return without_thinking(job)
        if (wiser := with_unasked_thinking(job)) != job:
            return wiser
        if self._asked_for_answer:
            raise HearthError(
                f"{self._name} only thought, and gave no answer, though it was asked again. Turn its thinking off "
                "in its server, raise inference.thinking_tokens, or choose another model.",
                Code.SERVER_FAILED,
            )
        self._asked_for_answer = True
        return replace(job, request=stand_ins.asking(job.request, "Think briefly, and then write your answer."))


def without_fields(job: Job, names: frozenset[str]) -> Job:
    job = replace(job, refused=job.refused | names)
    if "tools" not in names:
        return job
    request = replace(job.request, messages=spelt_out(job.request.messages, job.request.tools))
    return replace(job, model=replace(job.model, tools=False), request=request)


def without_thinking(job: Job) -> Job:
    return replace(job, request=replace(job.request, thinking="off"))


def with_unasked_thinking(job: Job) -> Job:
    """For a model that has just thought. Its server is told not to let it, and if that was done, it is given room."""
    if job.thinks:
        return job
    told = replace(job, unasked_thinking="by default")
    is_untried = job.unasked_thinking == "unseen" and told.effort != job.effort
    return told if is_untried else replace(job, unasked_thinking="always")
