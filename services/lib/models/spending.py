"""What paid models cost, and what they have cost today."""

import functools
import re
from datetime import date
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from hearth.bus.messages.inference import Usage
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.loader import read_toml
from hearth.configs.paths import Home
from hearth.configs.shipped import shipped
from hearth.services.lib.salvage import Format
from hearth.services.lib.storage import Database

Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
# Append only: users' files have had these applied.
MIGRATIONS = (
    ("dollars by day and model", "create table spent (day text, model text, dollars real, primary key (day, model))"),
)
FORMAT = Format(MIGRATIONS, {"spent": lambda row: date.fromisoformat(row[0])}, "Daily totals")
_DATE = re.compile(r"-\d{4}-?\d\d-?\d\d$")


class Price(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Per million tokens."""

    input: Dollars
    output: Dollars
    cached: Dollars | None = None
    cache_write: Dollars | None = None

    def of(self, usage: Usage) -> float:
        cached = self.input * 0.1 if self.cached is None else self.cached
        written = self.input * 1.25 if self.cache_write is None else self.cache_write
        fresh = usage.prompt_tokens - usage.cached_tokens - usage.cache_written_tokens
        read = fresh * self.input + usage.cached_tokens * cached + usage.cache_written_tokens * written
        return (read + usage.output_tokens * self.output) / 1e6


def prices_file(home: Home) -> Path:
    return Path(home.config, "prices.toml")


def ledger_file(home: Home) -> Path:
    return Path(home.data, "spending.db")


class Quote(NamedTuple):
    price: Price | None
    caveat: str = ""  # for the user, if a cloud model's price is not known


def quote(model: str, home: Home, *, told: tuple[float, float] | None, cloud: bool) -> Quote:
    """`told` is the provider's own word. A model on the user's machines has a price only if the user gave it one."""
    own, wildcard = read_toml(prices_file(home)), f"{model.partition(':')[0]}:*"
    prices = (shipped("prices") if cloud else {}) | own
    names = [model, _DATE.sub("", model), *([] if told else [wildcard])]
    name = next((name for name in names if name in prices), None)
    fix = f"Add its price to {prices_file(home)}."
    if name is None:
        if told or not cloud:
            return Quote(Price(*told) if told and cloud else None)
        return Quote(None, f"{model} has no known price, so the daily cap misses it. {fix}")
    try:
        price = msgspec.convert(prices[name], Price)
    except msgspec.ValidationError as error:
        example = f'"{name}" = {{ input = 2, output = 10 }}'
        raise UsageError(f"{prices_file(home)}: the price of {name} is wrong: {error}. Write {example}.") from None
    if name != wildcard or name in own:
        return Quote(price)
    rates = f"${price.input:g} and ${price.output:g} per million tokens read and written"
    return Quote(price, f"{model} has no known price, so its cost is a guess, at {rates}. {fix}")


class Ledger:
    """Only the inference service writes it. A day is the user's local one."""

    def __init__(self, home: Home) -> None:
        self._path = ledger_file(home)

    @functools.cached_property
    def _db(self) -> Database:
        database = Database(self._path, durable=True)
        database.migrate(MIGRATIONS)
        return database

    def _day(self) -> str:
        """Today's date. If the clock was set back, it inherits what was spent on the date that it interrupted."""
        day = str(date.today())
        if (last := self._db.value("select day from spent order by rowid desc limit 1")) and last > day:
            self._db.rows(
                """insert or replace into spent
                   select ?1, model, max(dollars) from spent where day in (?1, ?2) group by model""",
                *(day, last),
            )
        return day

    def today(self) -> float:
        return float(self._db.value("select total(dollars) from spent where day = ?", self._day()))

    def add(self, model: str, dollars: float) -> float:
        self._db.rows(
            "insert into spent values (?1, ?2, ?3) on conflict do update set dollars = dollars + ?3",
            *(self._day(), model, dollars),
        )
        return dollars

    def check(self, cap: float) -> None:
        if cap and (spent := self.today()) >= cap:
            raise HearthError(
                f"Paid models have cost ${spent:.2f} today, and the daily cap is ${cap:g}. "
                "Use a local model, or raise cloud.daily_cap.",
                Code.OVER_BUDGET,
            )
