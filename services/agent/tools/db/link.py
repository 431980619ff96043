"""What every kind of database offers, and the time limit that holds for all of them."""

import concurrent.futures
import contextlib
import importlib
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from hearth.configs.errors import Code, HearthError, nearest
from hearth.services.lib.database_profiles import Address
from hearth.services.lib.redact import MARK

T = TypeVar("T")
CONNECT_SECONDS = 10
_STOP_SECONDS = 2.0
_KEPT_CHARACTERS = 20_000


class Rows(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    more: bool = False  # there were further rows, which were not fetched
    changed: int | None = None  # by a write


class Link(Protocol):
    """One connection. Unless it was opened for writing, the database itself refuses every change."""

    def __init__(self, address: Address, seconds: float, *, writes: bool) -> None: ...

    def run(self, sql: str, limit: int) -> Rows: ...

    def explain(self, sql: str) -> Rows: ...

    def tables(self) -> list[tuple[str, str]]:
        """The name and kind of each."""

    def describe(self, table: str) -> str:
        """The SQL that would make one of `tables`, with its keys and indexes."""

    def about(self) -> tuple[str, bool]:
        """The version and the account, and whether that has an administrator's powers."""

    def interrupt(self) -> None:
        """Stop the running statement. It is called from another thread."""

    def close(self) -> None: ...


def shortened(row: Iterable[Any]) -> list[Any]:
    """Many rows of large values must not fill the memory before they are cut for showing."""
    return [
        f"<{len(value):,} bytes>" if isinstance(value, bytes) and len(value) > 32
        else value[:_KEPT_CHARACTERS] if isinstance(value, str) else value
        for value in row
    ]  # fmt: skip


def read_only_refusal(cause: str) -> HearthError:
    return HearthError(f"The connection is read-only: {cause}. To change data, use db_write, which asks the user.")


def table_meant(written: str, names: Sequence[str]) -> str:
    bare = "".join(character for character in written.strip() if character not in '"`[]').lower()
    plain = {name: name.replace('"', "").lower() for name in names}
    exact = [name for name in names if name == written] or [name for name in names if plain[name] == bare]
    found = exact or [n for n in names if plain[n].endswith(f".{bare}")] or [n for n in names if bare.endswith(f".{n}")]
    if len(found) == 1:
        return found[0]
    if found:
        raise HearthError(f"'{written[:100]}' is ambiguous. Name one of {', '.join(found[:10])}.")
    advice = f"Did you mean '{nearest(bare[:100], names)}'?" if names else "The database has none."
    raise HearthError(f"There is no table '{written[:100]}'. {advice}")


def _driver(address: Address) -> type[Link]:
    try:
        driver: type[Link] = importlib.import_module(f"{__package__}.{address.kind}").Connection
    except ImportError:
        advice = "Run `scripts/setup db` in Hearth's checkout, or `pip install 'hearth-agent[db]'`."
        raise HearthError(f"The driver for {address.kind} is not installed. {advice}", Code.UNAVAILABLE) from None
    return driver


def using(
    address: Address, work: Callable[[Link], T], seconds: float, check: Callable[[], None], *, writes: bool = False
) -> T:
    """Connect, work and close in another thread, so that not even a server that hangs holds the call past its time."""
    driver, links, given_up = _driver(address), list[Link](), threading.Event()
    result: concurrent.futures.Future[T] = concurrent.futures.Future()

    def run() -> None:
        try:
            with contextlib.closing(driver(address, seconds + _STOP_SECONDS, writes=writes)) as link:
                links.append(link)
                if given_up.is_set():
                    raise HearthError("Cancelled.", Code.CANCELLED)
                value = work(link)
            result.set_result(value)
        except Exception as error:
            result.set_exception(error)

    def interrupt() -> None:
        with contextlib.suppress(Exception):  # the server has a limit of its own, a little later than this one
            links[0].interrupt()

    threading.Thread(target=run, daemon=True).start()
    deadline = time.monotonic() + seconds
    try:
        while not concurrent.futures.wait([result], 0.05).done:
            check()
            if time.monotonic() > deadline:
                raise _too_slow(seconds, connected=bool(links), writes=writes)
        return result.result()
    except HearthError as error:
        text = str(error)
        raise HearthError(text.replace(address.password, MARK) if address.password else text, error.code) from None
    finally:
        given_up.set()
        if links and not result.done():
            threading.Thread(target=interrupt, daemon=True).start()
            concurrent.futures.wait([result], _STOP_SECONDS)


def _too_slow(seconds: float, *, connected: bool, writes: bool) -> HearthError:
    if not connected:
        return HearthError(f"The database did not answer in {seconds:g} s. Check its address.", Code.UNREACHABLE)
    advice = "Check whether it changed anything." if writes else "Narrow it, or raise sql.timeout_seconds."
    return HearthError(f"The statement was stopped after {seconds:g} s. {advice}", Code.DEADLINE)
