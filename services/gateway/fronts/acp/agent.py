"""The methods that an editor may call. Those that the protocol has no word for start with `_hearth/`."""

import argparse
import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
from acp import PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel, Field, ValidationError

import hearth
from hearth.bus.messages.agent import ListSessions, SessionInfo, ShowSession, Transcript
from hearth.configs.errors import Code, HearthError, UsageError, nearest
from hearth.services.gateway.console import terminal
from hearth.services.gateway.fronts.acp.session import Session
from hearth.services.gateway.fronts.acp.transport import Transport
from hearth.services.gateway.fronts.acp.view import SessionView
from hearth.services.gateway.fronts.stdio import INVALID_REQUEST, MAX_OPEN_REQUESTS, TOO_MANY, Stdio
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.operations import lookups
from hearth.services.gateway.render.failures import explained
from hearth.services.gateway.render.reports import title_of
from hearth.services.gateway.setup import trust_question

NOT_FOUND, _METHOD_NOT_FOUND, _INVALID_PARAMS, _INTERNAL_ERROR = -32002, -32601, -32602, -32603
_MOST_SESSIONS = 256
_PAGE = 100
_REPLY_SECONDS = 0.02  # the SDK sends a reply from a task of its own
_LOOKUPS = {f"_hearth/{name}": name for name in lookups.LOOKUPS}
Result = dict[str, Any]


def _folder(cwd: str) -> Path:
    if "\0" in cwd or not Path(cwd).is_absolute():
        raise UsageError("cwd must be an absolute path.")
    return Path(cwd)


class _Place(BaseModel):
    """Which workspace a lookup is about. With neither, it is the one that Hearth was started in."""

    session_id: str | None = Field(None, alias="sessionId")
    cwd: str | None = None


def _as_mcp_json(servers: Sequence[object]) -> str:
    entries: dict[str, dict[str, object]] = {}
    for server in servers:
        if isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
            headers = {header.name: header.value for header in server.headers}
            entries[server.name] = {"type": server.type, "url": server.url, "headers": headers}
        elif isinstance(server, schema.McpServerStdio):
            variables = {variable.name: variable.value for variable in server.env}
            entries[server.name] = {"command": server.command, "args": server.args, "env": variables}
    return msgspec.json.encode({"mcpServers": entries}).decode()


def _with_defaults(given: dict[str, Any]) -> dict[str, Any]:
    """The SDK drops a server that lacks one of its lists, which scripts leave out."""
    servers = given.get("mcpServers") or []
    lists: dict[str, object] = {"args": [], "env": [], "headers": []}
    if isinstance(servers, list):
        servers = [lists | server if isinstance(server, dict) else server for server in servers]
    return given | {"mcpServers": servers}


def _not_found(session_id: str, advice: str) -> RequestError:
    return RequestError(
        NOT_FOUND, f"There is no session '{session_id[:100]}' {advice}.", {"sessionId": session_id[:100]}
    )


def _refusal(error: HearthError) -> RequestError:
    return RequestError(
        _INVALID_PARAMS if error.code == Code.USAGE else _INTERNAL_ERROR, str(error), {"code": error.code}
    )


class Agent:
    def __init__(self, arguments: argparse.Namespace, stdio: Stdio) -> None:
        self._arguments = arguments
        self._stdio, self._open_requests = stdio, 0
        self._sessions: dict[str, Session] = {}
        self._invocations: dict[str | None, Invocation] = {}  # by folder, for requests outside any session
        self._initialized = self._takes_notices = False
        self._methods: dict[str, tuple[type[BaseModel], Callable[[Any], Awaitable[Result]]]] = {
            "initialize": (schema.InitializeRequest, self._initialize),
            "session/new": (schema.NewSessionRequest, self._new),
            "session/load": (schema.LoadSessionRequest, lambda asked: self._reopen(asked, replay=True)),
            "session/resume": (schema.LoadSessionRequest, lambda asked: self._reopen(asked, replay=False)),
            "session/list": (schema.ListSessionsRequest, self._list),
            "session/prompt": (
                schema.PromptRequest,
                lambda asked: self._session(asked.session_id).prompt(asked.prompt),
            ),
            "session/cancel": (schema.CloseSessionRequest, self._cancel),
            "session/close": (schema.CloseSessionRequest, self._close),
            "session/set_mode": (schema.SetSessionModeRequest, self._set_mode),
            "session/set_config_option": (schema.SetSessionConfigOptionSelectRequest, self._set_option),
        }

    async def serve(self) -> None:
        transport = Transport(self._stdio, self._close_all, lambda: self._open_requests)
        self._connection = Connection(self._handle, transport, listening=False)
        async with self._connection:
            await self._connection.main_loop()

    async def _handle(self, method: str, given: Any, is_notification: bool) -> Result:
        if self._open_requests >= MAX_OPEN_REQUESTS and not is_notification:
            raise RequestError(_INTERNAL_ERROR, TOO_MANY)
        self._open_requests += 1
        try:
            return await self._dispatch(method, given or {})
        except Exception as caught:
            refusal = caught if isinstance(caught, RequestError) else _refusal(explained(caught))
            if not is_notification:
                raise refusal from None
            terminal.notice(f"A notification was dropped. {refusal}")
            return {}
        finally:
            self._open_requests -= 1

    def _close_all(self) -> None:
        for session in self._sessions.values():
            session.close()

    async def _dispatch(self, method: str, given: Any) -> Result:
        if method not in self._methods and method not in _LOOKUPS:
            meant = nearest(method[:100], [*self._methods, *_LOOKUPS])
            raise RequestError(_METHOD_NOT_FOUND, f"There is no method '{method[:100]}'. Did you mean '{meant}'?")
        if method != "initialize" and not self._initialized:
            raise RequestError(INVALID_REQUEST, "Send initialize first.")
        kind, handler = self._methods.get(method, (_Place, None))
        try:
            asked = kind.model_validate(_with_defaults(given))
        except ValidationError as error:
            place, problem = error.errors()[0]["loc"], error.errors()[0]["msg"]
            raise UsageError(f"Wrong params for {method}: {'.'.join(map(str, place))}: {problem[:300]}.") from None
        if handler:
            return await handler(asked)
        assert isinstance(asked, _Place)
        own = {key: value for key, value in given.items() if key not in ("sessionId", "cwd", "_meta")}
        lookup = lookups.checked(_LOOKUPS[method], own)
        invocation = self._session(asked.session_id).state.invocation if asked.session_id else self._at(asked.cwd)
        await trust_question.settle(invocation, None)
        lookups.require_on(_LOOKUPS[method], invocation.settings)
        async with invocation.connected() as bus:
            return await lookup.answer(lookups.Asker(invocation, bus))

    def _session(self, session_id: str) -> Session:
        if session_id not in self._sessions:
            raise _not_found(session_id, "open here. Use session/new or session/load")
        return self._sessions[session_id]

    def _at(self, cwd: str | None) -> Invocation:
        if cwd not in self._invocations:
            self._invocations[cwd] = Invocation(self._arguments, None if cwd is None else str(_folder(cwd)))
            self._invocations[cwd].share_environment()
        return self._invocations[cwd]

    async def _initialize(self, asked: schema.InitializeRequest) -> Result:
        self._initialized = True
        of_sessions = asked.client_capabilities and asked.client_capabilities.session
        self._takes_notices = bool(of_sessions and of_sessions.notices is not None)
        capabilities = {
            "loadSession": True,
            "promptCapabilities": {"image": True, "embeddedContext": True},
            "mcpCapabilities": {"http": True, "sse": True},
            "sessionCapabilities": {"list": {}, "resume": {}, "close": {}},
            "_meta": {"hearth": {"methods": list(_LOOKUPS), "notifications": ["_hearth/event"]}},
        }
        about = {"name": "hearth", "title": "Hearth", "version": hearth.__version__}
        return {
            "protocolVersion": PROTOCOL_VERSION,
            "agentCapabilities": capabilities,
            "agentInfo": about,
            "authMethods": [],
        }

    def _open(self, session_id: str, asked: schema.NewSessionRequest | schema.LoadSessionRequest) -> Session:
        if len(self._sessions) >= _MOST_SESSIONS:
            raise UsageError(f"A client may have {_MOST_SESSIONS} sessions open. Close one with session/close.")
        invocation = Invocation(self._arguments, str(folder := _folder(asked.cwd)))
        invocation.share_environment()
        if asked.mcp_servers:
            invocation.environment["HEARTH_MCP_SERVERS"] = _as_mcp_json(asked.mcp_servers)
        view = SessionView(self._stdio, self._connection, session_id, invocation, takes_notices=self._takes_notices)
        if earlier := self._sessions.get(session_id):
            earlier.close()
        session = self._sessions[session_id] = Session(session_id, invocation, folder.resolve(), view)
        session.state.may_have_jobs = bool(earlier and earlier.state.may_have_jobs)
        # After the reply, since a client drops the updates of a session that it has not yet heard of.
        request = asyncio.current_task()
        assert request
        request.add_done_callback(lambda _: asyncio.get_running_loop().call_later(_REPLY_SECONDS, session.open))
        return session

    async def _new(self, asked: schema.NewSessionRequest) -> Result:
        session_id = secrets.token_hex(6)
        return {"sessionId": session_id} | self._open(session_id, asked).described()

    async def _reopen(self, asked: schema.LoadSessionRequest, *, replay: bool) -> Result:
        invocation, transcript = self._at(asked.cwd), Transcript(asked.session_id, [], 0, "")
        earlier = self._sessions.get(asked.session_id)
        async with invocation.connected() as bus:
            if is_saved := any(saved.id == asked.session_id for saved in await bus.call(ListSessions())):
                transcript = await bus.call(ShowSession(asked.session_id)) if replay else transcript
            elif not earlier or earlier.state.invocation.workspace != invocation.workspace:  # it may have no turn yet
                raise _not_found(asked.session_id, f"in {invocation.workspace}. See session/list")
        session = self._open(asked.session_id, asked)
        session.state.session = asked.session_id if is_saved else None
        session.view.replay(transcript)
        return session.described()

    async def _list(self, asked: schema.ListSessionsRequest) -> Result:
        cursor = asked.cursor or "0"
        if not (cursor.isdecimal() and len(cursor) < 10):
            raise UsageError("That is not a cursor that session/list gave.")
        places = [self._at(asked.cwd), *(s.state.invocation for s in self._sessions.values() if asked.cwd is None)]
        saved: list[SessionInfo] = []
        for invocation in {place.workspace: place for place in places}.values():
            async with invocation.connected() as bus:
                saved += await bus.call(ListSessions())
        saved.sort(key=lambda session: session.updated, reverse=True)
        end = int(cursor) + _PAGE
        page = [
            {"sessionId": s.id, "cwd": asked.cwd or s.workspace, "title": title_of(s), "updatedAt": s.updated}
            for s in saved[end - _PAGE : end]
        ]
        return {"sessions": page} | ({"nextCursor": str(end)} if end < len(saved) else {})

    async def _cancel(self, asked: schema.CloseSessionRequest) -> Result:
        self._session(asked.session_id).cancel()
        return {}

    async def _close(self, asked: schema.CloseSessionRequest) -> Result:
        if session := self._sessions.pop(asked.session_id, None):
            session.close()
            await session.state.end_jobs()
        return {}

    async def _set_mode(self, asked: schema.SetSessionModeRequest) -> Result:
        session = self._session(asked.session_id)
        await session.set_option("mode", asked.mode_id)
        session.view.update("config_option_update", configOptions=session.options())
        return {}

    async def _set_option(self, asked: schema.SetSessionConfigOptionSelectRequest) -> Result:
        session = self._session(asked.session_id)
        await session.set_option(asked.config_id, asked.value)
        if asked.config_id == "mode":
            session.view.update("current_mode_update", currentModeId=session.mode)
        return {"configOptions": session.options()}
