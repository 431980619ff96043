"""A provider's failures as Hearth's typed errors. A key that a server echoes is taken out."""

import email.utils
import math
import re
import time
from collections.abc import Mapping
from typing import Any

import httpx2

from hearth.configs.errors import Code, HearthError
from hearth.services.lib.models.providers import Server
from hearth.services.lib.redact import MARK, redact

_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window|limit)|prompt (?:is )?too long|too many tokens", re.IGNORECASE
)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|billing", re.IGNORECASE)


class Busy(HearthError):
    """Worth asking again, after `seconds` if the server named a time."""

    def __init__(self, message: str, code: Code, seconds: float | None) -> None:
        super().__init__(message, code)
        self.seconds = seconds


def unreachable(server: Server) -> HearthError:
    provider = server.provider
    fix = "Check the network." if server.cloud else "Start it, or correct its address."
    return HearthError(f"{provider.name} does not answer at {provider.url}. {fix}", Code.UNREACHABLE)


def cut_short(server: Server) -> HearthError:
    return HearthError(f"The reply from {server.provider.name} was cut short. Ask again.", Code.CUT_SHORT)


def broken(server: Server, cause: BaseException | None) -> HearthError:
    """For a request that got no whole answer. An SDK wraps even Hearth's own refusal to connect."""
    if isinstance(cause, HearthError):
        return cause
    return unreachable(server) if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout) else cut_short(server)


def not_its_protocol(server: Server) -> HearthError:
    provider = server.provider
    message = f"{provider.url} does not answer as a server of the kind {provider.kind} does. Check the address."
    return HearthError(message, Code.SERVER_FAILED)


def refusal(server: Server, status: int, body: Any, headers: Mapping[str, str]) -> HearthError:
    """The error for an HTTP status, or for an error in mid-stream, whose status is 200."""
    name, variable = server.provider.name, server.provider.key_variable
    said = reason(server, body)
    if status == 401:
        fix = f"Check {variable}." if variable else "Add the provider again with --key-variable."
        return HearthError(f"{name} {'refused the' if server.key else 'needs a'} key (HTTP 401). {fix}", Code.BAD_KEY)
    if status == 402 or (status in (400, 429) and _NO_CREDIT.search(str(body))):
        return HearthError(f"The account at {name} is out of credit ({said}). Add some there.", Code.REFUSED)
    if status == 429:
        return Busy(f"{name} is limiting the rate of requests. Try again later.", Code.RATE_LIMITED, _wait(headers))
    if status == 413 or _TOO_LONG.search(said):
        message = f"The prompt is too long for {name} ({said}). Shorten it, or start a new conversation."
        return HearthError(message, Code.CONTEXT_FULL)
    if status == 404:
        return HearthError(f"{name} has no such model ({said}). See `hearth models --refresh`.", Code.NO_MODEL)
    if status in (502, 503, 504, 529) or "overloaded" in said.lower():
        return Busy(f"{name} is overloaded ({said}). Try again later.", Code.SERVER_FAILED, _wait(headers))
    if status >= 500 or status == 200:
        return HearthError(f"{name} failed ({said}). Try again, or choose another model.", Code.SERVER_FAILED)
    return HearthError(f"{name} refused the request (HTTP {status}: {said}).", Code.REFUSED)


def reason(server: Server, body: Any) -> str:
    """The server's own words for an error, fit to be shown."""
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message") or body.get("detail")):
        body = inner
    said = str(body or "no reason given")
    return " ".join(redact(said.replace(server.key, MARK) if server.key else said).split())[:300].rstrip(".")


def _wait(headers: Mapping[str, str]) -> float | None:
    text = headers.get("retry-after", "")
    try:
        seconds = float(text)
    except ValueError:
        date = email.utils.parsedate_tz(text)
        seconds = email.utils.mktime_tz(date) - time.time() if date else math.nan
    return max(seconds, 0.1) if math.isfinite(seconds) else None
