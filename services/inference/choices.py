"""What every provider's scored choices have in common."""

from collections.abc import Iterator, Sequence

from hearth.bus.messages.inference import Scored, Text


def verdict(choices: Sequence[str], weights: Sequence[float], *, exact: bool) -> Iterator[Scored | Text]:
    """The events for these weights, which need not sum to 1."""
    total = sum(weights)
    if not total:
        yield Scored([0.0] * len(choices), exact=False)
        return
    yield Scored([weight / total for weight in weights], exact)
    yield Text(choices[weights.index(max(weights))])
