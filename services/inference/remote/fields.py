"""The fields of a request that a server may not know. One that it refuses is left out, and something stands in."""

import re
from collections.abc import Mapping
from typing import Any

from hearth.configs.errors import Code, HearthError, UsageError
from hearth.services.inference.remote.job import Job
from hearth.services.lib.models import failures

# The fields that go together, under the name by which `Job.refused` knows them.
OptionalFields = dict[str, dict[str, Any]]
# These are suspected when a refusal names no field.
_UNUSUAL = frozenset({"logprobs", "schema", "grammar", "prefill", "tool_choice"})
_BAD_GRAMMAR = re.compile(r"(?:parse|parsing|invalid|compile) (?:the )?grammar|grammar error", re.IGNORECASE)


class Refused(Exception):
    """The request is worth making again without these."""

    def __init__(self, names: frozenset[str]) -> None:
        self.names = names


def accepted(job: Job, optional: OptionalFields) -> OptionalFields:
    return {name: group for name, group in optional.items() if name not in job.refused}


def merged(body: dict[str, Any], optional: OptionalFields) -> dict[str, Any]:
    body = dict(body)
    for group in optional.values():
        for field, value in group.items():
            body[field] = body[field] | value if field in body else value
    return body


def refusal(
    job: Job, sent: OptionalFields, status: int, body: Any, headers: Mapping[str, str]
) -> Refused | HearthError:
    error, said = failures.refusal(job.server, status, body, headers), str(body)
    if status not in (400, 422) or error.code != Code.REFUSED:
        return error
    if "grammar" in sent and _BAD_GRAMMAR.search(said):
        return UsageError(f"The grammar is not valid GBNF with a root rule. {error}")
    named = frozenset(name for name, group in sent.items() if any(re.search(rf"\b{field}\b", said) for field in group))
    suspects = named or _UNUSUAL.intersection(sent)
    return Refused(suspects) if suspects else error
