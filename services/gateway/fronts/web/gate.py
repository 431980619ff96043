"""Who may come in: only this machine's own page or script, with the token."""

import re
import secrets
import time
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hearth.configs.errors import Code
from hearth.services.gateway.fronts.web.exchange import refusal

STATIC = Path(__file__).with_name("static")
# Any port, since an SSH tunnel may have another. It is a stranger's name that must not lead here.
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d{1,5})?")
_TICKET_SECONDS = 120.0
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


class Keys:
    """They live only in this process's memory, where no sandboxed command can look."""

    def __init__(self, port: int) -> None:
        self.token = secrets.token_urlsafe(32)
        # Every server on this host is sent the cookie, so it opens only the empty page, for a reload.
        self._cookie_name, self._cookie = f"hearth-{port}", secrets.token_urlsafe(16)
        self._ticket, self._ticket_ends = "", 0.0

    def ticket(self) -> str:
        """Stands for the token once, in the address that a browser is started with, which `ps` shows to anyone."""
        self._ticket, self._ticket_ends = secrets.token_urlsafe(32), time.monotonic() + _TICKET_SECONDS
        return self._ticket

    def is_borne_by(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and _same(given.strip(), self.token)

    async def page(self, request: Request) -> Response:
        given = request.query_params.get("token", "")
        if time.monotonic() < self._ticket_ends and _same(given, self._ticket):
            given, self._ticket_ends = self.token, 0.0
        has_token = _same(given, self.token) or self.is_borne_by(request)
        if not (has_token or _same(request.cookies.get(self._cookie_name, ""), self._cookie)):
            return HTMLResponse((STATIC / "locked.html").read_bytes(), 401, {"WWW-Authenticate": "Bearer"})
        response = HTMLResponse(
            (STATIC / "index.html").read_text("utf-8").replace("{token}", self.token if has_token else "")
        )
        response.set_cookie(self._cookie_name, self._cookie, httponly=True, samesite="strict")
        return response


class Gate:
    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app, self._keys = app, keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(Request(scope)) or self._app)(scope, receive, with_headers)

    def _refusal(self, request: Request) -> Response | None:
        host, path = request.headers.get("host", "").lower(), request.scope["path"]
        if not _LOOPBACK.fullmatch(host):
            return refusal(403, "Hearth answers only as 127.0.0.1 or localhost.", Code.BLOCKED)
        if any(origin != f"http://{host}" for origin in request.headers.getlist("origin")):
            return refusal(403, "Hearth answers only its own page.", Code.BLOCKED)
        if path == "/" or path.startswith("/static/") or self._keys.is_borne_by(request):
            return None
        advice = "The token is missing or out of date. Open the address that `hearth web` printed."
        return refusal(401, advice, Code.UNAUTHORIZED, {"WWW-Authenticate": "Bearer"})
