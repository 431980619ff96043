"""Scores a request's choices from a server's reply: by its `logprobs`, or else by the choice that it names."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from hearth.services.inference.prefixes import shared_start
from hearth.services.inference.remote.job import TokenOdds
from hearth.services.lib.loose_json import loosely

TOP_LOGPROBS = 20  # the most that OpenAI, Ollama and vLLM give
_NEGLIGIBLE = 0.01


class Scores(NamedTuple):
    weights: list[float]
    exact: bool = False


def schema(choices: Sequence[str]) -> dict[str, Any]:
    choice = {"type": "string", "enum": [choice.strip() for choice in choices]}
    return {"type": "object", "properties": {"choice": choice}, "required": ["choice"], "additionalProperties": False}


def token_odds(rows: Any) -> Iterator[TokenOdds]:
    """From the form that Ollama shares with Chat Completions."""
    for row in rows or ():
        # Tokens can have the same text, and the likeliest comes first.
        others = reversed(row.get("top_logprobs") or ())
        if logprobs := {other["token"]: other["logprob"] for other in others if other.get("logprob") is not None}:
            yield TokenOdds(row["token"], logprobs)


def tokens_to_tell_apart(choices: Sequence[str]) -> int:
    """At worst: one for a space, one for each byte that two choices start with, and one that differs."""
    ordered = sorted(choice.strip().encode() for choice in choices)
    return 2 + max((shared_start(*pair) for pair in itertools.pairwise(ordered)), default=0)


def from_logprobs(choices: Sequence[str], odds: Sequence[TokenOdds], echo: str = "") -> Scores:
    """As a local model's are scored, as far as the server shows: it gives odds only along the reply that it wrote.

    `echo` is a prefill that the model may have repeated. A choice outside the server's list of likely tokens gets 0.
    """
    odds = _after(odds, echo)
    weights = [0.0] * len(choices)
    rests, weight, guessed = {number: choice.strip() for number, choice in enumerate(choices)}, 1.0, 0.0
    for position, step in enumerate(odds):
        shares: dict[str, float] = {}
        for token, logprob in step.logprobs.items():
            text = token if position else token.lstrip()
            shares[text] = shares.get(text, 0.0) + math.exp(logprob)
        groups = _by_next_token(rests, shares)
        if not groups:
            break
        if "" in groups:  # a choice that ends here is meant by whatever does not go on to a longer one
            shares[""] = max(0.0, 1 - sum(shares[token] for token in groups if token))
        if not (total := sum(shares[token] for token in groups)):
            break
        written = step.token if position else step.token.lstrip()
        onward = groups.pop(written) if written and len(groups.get(written, ())) > 1 else []
        for token, numbers in groups.items():
            share = weight * shares[token] / total
            guessed += share if len(numbers) > 1 else 0
            for number in numbers:
                weights[number] = share / len(numbers)
        if not onward:
            return Scores(weights, guessed < _NEGLIGIBLE)
        rests, weight = {number: rests[number][len(written) :] for number in onward}, weight * shares[written] / total
    if any(rests[number] != choices[number].strip() for number in rests):  # the reply went part of the way
        for number in rests:
            weights[number] = weight / len(rests)
    return Scores(weights)


def _by_next_token(rests: dict[int, str], shares: dict[str, float]) -> dict[str, list[int]]:
    """Each choice goes with the longest token that it starts with, as a tokenizer would have it; "" if it has ended."""
    groups: dict[str, list[int]] = {}
    for number, rest in rests.items():
        token = max((token for token in shares if rest.startswith(token)), key=len, default="")
        if token or not rest:
            groups.setdefault(token, []).append(number)
    return groups


def _after(odds: Sequence[TokenOdds], echo: str) -> Sequence[TokenOdds]:
    """From the first token that is neither the echo nor only space."""
    for count, said in enumerate(itertools.accumulate(step.token for step in odds), 1):
        if echo.strip() and said.strip() == echo.strip():
            odds = odds[count:]
            break
    return list(itertools.dropwhile(lambda step: step.token.isspace(), odds))


def from_text(choices: Sequence[str], reply: str, echo: str = "") -> Scores:
    """The choice that the reply names first, and of those that start at one place the longest."""
    reply = reply.strip().removeprefix(echo.strip())
    if "{" in reply and isinstance(parsed := loosely(reply), dict):
        reply = str(parsed.get("choice", reply))
    found = [
        (match.start(), -len(match[0]), match[0] != choice.strip(), number)
        for number, choice in enumerate(choices)
        if (match := re.search(rf"(?<!\w){re.escape(choice.strip())}(?!\w)", reply, re.IGNORECASE))
    ]
    weights = [0.0] * len(choices)
    if found:
        weights[min(found)[-1]] = 1.0
    return Scores(weights)
