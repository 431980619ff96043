"""The routes, and the server that listens for them."""

import asyncio
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hearth.configs.errors import HearthError, UsageError
from hearth.services.gateway.console import terminal
from hearth.services.gateway.fronts.web import chat, front, panels, setup, tools
from hearth.services.gateway.fronts.web.exchange import Endpoint, refuse
from hearth.services.gateway.fronts.web.gate import STATIC, Gate, Keys
from hearth.services.gateway.fronts.web.site import Site
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import first_run

USUAL_PORT = 7420
_CLOSING_SECONDS = 2
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
ROUTES: dict[str, Callable[..., Awaitable[object]]] = {
    "GET /api/overview": chat.overview,
    "POST /api/chat": chat.say,
    "POST /api/questions/{question}": front.take_answer,
    "POST /api/completions": chat.completions,
    "GET /api/sessions": chat.sessions,
    "GET /api/sessions/{session}": chat.transcript,
    "POST /api/sessions/{session}/steer": chat.steer,
    "DELETE /api/sessions/{session}/jobs": chat.end_jobs,
    "POST /api/lookups/{name}": panels.look_up,
    "GET /api/memory": panels.memory_status,
    "GET /api/memory/facts": panels.facts,
    "GET /api/memory/hourglass": panels.hourglass,
    "DELETE /api/memory/{name:path}": panels.forget,
    "GET /api/rules": panels.rules,
    "POST /api/rules": panels.set_rule,
    "PUT /api/rules/{name}": panels.set_rule,
    "DELETE /api/rules/{name}": panels.revoke,
    "GET /api/tools": tools.listed,
    "PUT /api/tools/{name}": tools.switch,
    "POST /api/tools/{name}/run": tools.run,
    "GET /api/receipts": tools.receipts,
    "GET /api/services": panels.services,
    "POST /api/services/{name}/restart": panels.restart,
    "GET /api/setup": setup.offers,
    "GET /api/setup/claude": setup.claudes,
    "POST /api/setup": setup.finish,
}


async def _static(request: Request) -> Response:
    for file in STATIC.iterdir():
        if file.name == request.path_params["name"] and file.suffix in _MEDIA_TYPES:
            return Response(file.read_bytes(), media_type=_MEDIA_TYPES[file.suffix])
    raise HTTPException(404)


def _application(site: Site, keys: Keys) -> Gate:
    routes = [Route("/", keys.page), Route("/static/{name}", _static)]
    for route, handler in ROUTES.items():
        method, path = route.split()
        routes.append(Route(path, Endpoint(site, handler), methods=[method]))
    return Gate(Starlette(routes=routes, exception_handlers={HTTPException: refuse}), keys)


class _Server(uvicorn.Server):
    def __init__(self, site: Site, keys: Keys) -> None:
        # No log of requests: the first one's address holds the token.
        quiet = {"access_log": False, "log_config": None, "log_level": "error", "server_header": False}
        plain = {"http": "h11", "ws": "none", "lifespan": "off", "proxy_headers": False}
        options: dict[str, Any] = quiet | plain | {"timeout_graceful_shutdown": _CLOSING_SECONDS}
        super().__init__(uvicorn.Config(_application(site, keys), **options))
        self._site = site

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if not first_run.is_new(self._site.invocation):
            self._site.warm_up()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for work in self._site.running:
            work.cancel()
        await super().shutdown(sockets)


def _listen(port: int | None) -> socket.socket:
    if not 0 <= (port or 0) <= 65535:
        raise UsageError("A port is from 1 to 65535. Give one of those, or --port 0 for any that is free.")
    try:
        return socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        reason = os.strerror(error.errno or 0)
        raise HearthError(f"Cannot listen on port {port}: {reason}. Give another, or --port 0 for any.") from None


def _has_browser() -> bool:
    """Without a screen, Python would start a text browser in this terminal."""
    hints = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform == "darwin" or any(os.environ.get(name) for name in hints)


def serve(invocation: Invocation, port: int | None, *, open_browser: bool) -> None:
    with open(os.devnull) as nothing:  # every question goes to the page, and none to this terminal
        os.dup2(nothing.fileno(), 0)
    listener = _listen(port)
    port = listener.getsockname()[1]
    keys, address = Keys(port), f"http://127.0.0.1:{port}/?token="
    terminal.result(address + keys.token)
    terminal.notice(f"Serving {invocation.workspace}. Whoever has this address can act as you. Ctrl-C stops it.")
    if open_browser and _has_browser():
        threading.Thread(target=webbrowser.open, args=(address + keys.ticket(),), daemon=True).start()
    # Not asyncio.run, which at the end would wait for a starting supervisor in its thread.
    asyncio.new_event_loop().run_until_complete(_Server(Site(invocation), keys).serve([listener]))
