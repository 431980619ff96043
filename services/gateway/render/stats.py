"""The figures behind `/stats` and `--stats`."""

import statistics
from dataclasses import dataclass, field

from hearth.bus.messages.agent import Finished
from hearth.configs.settings import Settings
from hearth.services.gateway.console import terminal
from hearth.services.gateway.render.blocks import Gauge, Shown, Table, as_text
from hearth.services.lib.models import catalog
from hearth.services.lib.tokens import tokens_for

CROWDED = 0.75  # the share of the context at which the user is warned


@dataclass
class Tally:
    turns: list[Finished] = field(default_factory=list)
    errors: int = 0  # turns that broke off
    model: str = ""
    context_tokens: int = 0
    context_limit: int = 0
    estimated: bool = False  # context_tokens has not been measured since the conversation last changed

    def add(self, finished: Finished) -> None:
        self.turns.append(finished)
        if finished.stats.context_limit:  # an answer from the index says nothing of the model
            self.model, self.estimated = finished.model, False
            self.context_tokens, self.context_limit = finished.stats.context_tokens, finished.stats.context_limit

    def estimate_growth(self, characters: int, usual_limit: int) -> None:
        """A planned task asks the model apart from the conversation, so nothing measures what it adds to it."""
        self.context_tokens += tokens_for(characters)
        self.context_limit, self.estimated = self.context_limit or usual_limit, True

    @property
    def context_share(self) -> float:
        return min(1.0, self.context_tokens / self.context_limit) if self.context_limit else 0.0


def report(tally: Tally, settings: Settings) -> list[Shown]:
    every = [turn.stats for turn in tally.turns]
    generated = [stats for stats in every if stats.prompt_tokens]
    calls = [call for turn in tally.turns for call in turn.tool_calls]
    failed = sum(not call.ok for call in calls)
    unfinished = sum(not turn.ok for turn in tally.turns)
    rows = [
        ("Turns", f"{len(every)}" + _aside(len(every) - len(generated), "answered without the model")),
        *token_rows(tally),
        ("First token", _spread([stats.first_token_s for stats in generated], "s")),
        ("Reading", _spread([stats.read_tokens_per_s for stats in generated], "tokens/s")),
        ("Writing", _spread([stats.write_tokens_per_s for stats in generated], "tokens/s")),
        ("Tool calls", f"{len(calls)} in {sum(stats.tool_s for stats in every):.1f} s" + _aside(failed, "failed")),
        ("Errors", f"{tally.errors + unfinished}" + _aside(unfinished, "left a task undone")),
    ]
    if paid := [stats for stats in every if stats.cost is not None]:
        rows.append(("Cost", f"${sum(stats.cost or 0 for stats in paid):.4f}; today ${paid[-1].day_cost or 0:.4f}"))
    return [Table([*rows, limits_row(tally, settings)]), context_gauge(tally, settings)]


def token_rows(tally: Tally) -> list[tuple[str, str]]:
    read, cached, written = (
        sum(getattr(turn.stats, name) for turn in tally.turns)
        for name in ("prompt_tokens", "cached_tokens", "output_tokens")
    )
    return [
        ("Tokens", f"{read:,} read, {written:,} written"),
        ("Cached tokens", f"{cached:,}" + (f" ({cached / read:.0%} of those read)" if read else "")),
    ]


def limits_row(tally: Tally, settings: Settings) -> tuple[str, str]:
    model, configured = tally.model or settings.model, settings.inference.context
    known = catalog.chat_models().get(model)
    # A limit that is not the configured one can only be the model's, or its server's.
    reported = tally.context_limit if tally.context_limit != configured else 0
    own = known.context if known else reported
    at_least = f"{configured:,} or more" if tally.context_limit else "not known yet"
    return "Limits", f"model {f'{own:,}' if own else at_least}; configured {configured:,} (inference.context)"


def context_gauge(tally: Tally, settings: Settings) -> Gauge:
    limit = tally.context_limit or settings.inference.context
    used = ("about " if tally.estimated else "") + f"{tally.context_tokens:,} of {limit:,} tokens"
    return Gauge("Context", tally.context_share, f"{tally.context_share:.0%}, {used}")


def turn_line(finished: Finished) -> str:
    stats = finished.stats
    if not stats.prompt_tokens:
        return f"Answered without the model in {stats.total_s:.2f} s."
    return (
        f"{finished.model}: read {stats.prompt_tokens} tokens ({stats.cached_tokens} cached) "
        f"at {stats.read_tokens_per_s:.0f}/s, "
        f"first token in {stats.first_token_s:.1f} s, wrote {stats.output_tokens} at {stats.write_tokens_per_s:.1f}/s."
    )


def show(finished: Finished, settings: Settings) -> None:
    """The whole report for a single turn, on stderr."""
    tally = Tally()
    tally.add(finished)
    terminal.notice(as_text(report(tally, settings)))


def _aside(count: int, what: str) -> str:
    return f" ({count} {what})" if count else ""


def _spread(values: list[float], unit: str) -> str:
    if not (values := [value for value in values if value]):
        return "-"
    return f"{values[-1]:,.1f} {unit}" + (f" last, {statistics.median(values):,.1f} median" if values[1:] else "")
