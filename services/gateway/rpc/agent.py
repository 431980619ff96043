"""The methods that an editor may call. Those that the protocol has no word for start with `_hearth/`."""

import argparse
import asyncio
import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import msgspec

import hearth
from hearth.bus.messages.agent import ListSessions, SessionInfo, ShowSession, Transcript
from hearth.configs.errors import UsageError, nearest
from hearth.services.gateway import lookups, trust_question
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.rpc import params
from hearth.services.gateway.rpc.peer import Peer
from hearth.services.gateway.rpc.session import Session
from hearth.services.gateway.rpc.view import SessionView
from hearth.services.gateway.wire import INVALID_REQUEST, METHOD_NOT_FOUND, RpcError, Wire

PROTOCOL_VERSION = 1
NOT_FOUND = -32002
_MOST_SESSIONS = 256
_PAGE = 100
_LOOKUPS = {f"_hearth/{name}": name for name in lookups.LOOKUPS}
Result = dict[str, Any]


def _folder(cwd: str) -> Path:
    if "\0" in cwd or not Path(cwd).is_absolute():
        raise UsageError("cwd must be an absolute path.")
    return Path(cwd)


def _as_mcp_json(servers: list[params.McpServer]) -> str:
    def entry(server: params.McpServer) -> dict[str, object]:
        if server.type in ("http", "sse"):
            return {"type": server.type, "url": server.url, "headers": {h.name: h.value for h in server.headers}}
        return {"command": server.command, "args": server.args, "env": {v.name: v.value for v in server.env}}

    return msgspec.json.encode({"mcpServers": {server.name: entry(server) for server in servers}}).decode()


def _not_found(session_id: str, advice: str) -> RpcError:
    return RpcError(NOT_FOUND, f"There is no session '{session_id[:100]}' {advice}.", {"sessionId": session_id[:100]})


class Agent:
    def __init__(self, arguments: argparse.Namespace, wire: Wire) -> None:
        self._arguments = arguments
        self._peer = Peer(wire, self._dispatch)
        self._sessions: dict[str, Session] = {}
        self._invocations: dict[str | None, Invocation] = {}  # by folder, for requests outside any session
        self._initialized = self._takes_notices = False
        self._methods: dict[str, tuple[type[params.Params], Callable[[Any], Awaitable[Result]]]] = {
            "initialize": (params.Initialize, self._initialize),
            "session/new": (params.NewSession, self._new),
            "session/load": (params.LoadSession, lambda asked: self._reopen(asked, replay=True)),
            "session/resume": (params.LoadSession, lambda asked: self._reopen(asked, replay=False)),
            "session/list": (params.ListSessions, self._list),
            "session/prompt": (params.Prompt, lambda asked: self._session(asked.session_id).prompt(asked.prompt)),
            "session/cancel": (params.OfSession, self._cancel),
            "session/close": (params.OfSession, self._close),
            "session/set_mode": (params.SetMode, self._set_mode),
            "session/set_config_option": (params.SetOption, self._set_option),
        }

    async def serve(self) -> None:
        await self._peer.serve(self._close_all)

    def _close_all(self) -> None:
        for session in self._sessions.values():
            session.close()

    async def _dispatch(self, method: str, given: Any) -> Result:
        if method not in self._methods and method not in _LOOKUPS:
            meant = nearest(method[:100], [*self._methods, *_LOOKUPS])
            raise RpcError(METHOD_NOT_FOUND, f"There is no method '{method[:100]}'. Did you mean '{meant}'?")
        if method != "initialize" and not self._initialized:
            raise RpcError(INVALID_REQUEST, "Send initialize first.")
        kind, handler = self._methods.get(method, (params.Place, None))
        try:
            asked = msgspec.convert(given, kind)
        except msgspec.ValidationError as error:
            raise UsageError(f"Wrong params for {method}: {str(error)[:300]}.") from None
        if handler:
            return await handler(asked)
        assert isinstance(asked, params.Place)
        own = {key: value for key, value in given.items() if key not in ("sessionId", "cwd", "_meta")}
        lookup = lookups.checked(_LOOKUPS[method], own)
        invocation = self._session(asked.session_id).state.invocation if asked.session_id else self._at(asked.cwd)
        await trust_question.settle(invocation, None)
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

    async def _initialize(self, asked: params.Initialize) -> Result:
        self._initialized = True
        match asked.client_capabilities:
            case {"session": {"notices": dict()}}:
                self._takes_notices = True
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

    def _open(self, session_id: str, asked: params.NewSession | params.LoadSession) -> Session:
        if len(self._sessions) >= _MOST_SESSIONS:
            raise UsageError(f"A client may have {_MOST_SESSIONS} sessions open. Close one with session/close.")
        invocation = Invocation(self._arguments, str(folder := _folder(asked.cwd)))
        invocation.share_environment()
        if asked.mcp_servers:
            invocation.environment["HEARTH_MCP_SERVERS"] = _as_mcp_json(asked.mcp_servers)
        view = SessionView(self._peer, session_id, invocation, takes_notices=self._takes_notices)
        if earlier := self._sessions.get(session_id):
            earlier.close()
        session = self._sessions[session_id] = Session(session_id, invocation, folder.resolve(), view)
        session.state.may_have_jobs = bool(earlier and earlier.state.may_have_jobs)
        # After the reply, since a client drops the updates of a session that it has not yet heard of.
        request = asyncio.current_task()
        assert request
        request.add_done_callback(lambda _: session.open())
        return session

    async def _new(self, asked: params.NewSession) -> Result:
        session_id = secrets.token_hex(6)
        return {"sessionId": session_id} | self._open(session_id, asked).described()

    async def _reopen(self, asked: params.LoadSession, *, replay: bool) -> Result:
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

    async def _list(self, asked: params.ListSessions) -> Result:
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
            {
                "sessionId": s.id,
                "cwd": asked.cwd or s.workspace,
                "title": " ".join(s.title.split()),
                "updatedAt": s.updated,
            }
            for s in saved[end - _PAGE : end]
        ]
        return {"sessions": page} | ({"nextCursor": str(end)} if end < len(saved) else {})

    async def _cancel(self, asked: params.OfSession) -> Result:
        self._session(asked.session_id).cancel()
        return {}

    async def _close(self, asked: params.OfSession) -> Result:
        if session := self._sessions.pop(asked.session_id, None):
            session.close()
            await session.state.end_jobs()
        return {}

    async def _set_mode(self, asked: params.SetMode) -> Result:
        session = self._session(asked.session_id)
        await session.set_option("mode", asked.mode_id)
        session.view.update("config_option_update", configOptions=session.options())
        return {}

    async def _set_option(self, asked: params.SetOption) -> Result:
        session = self._session(asked.session_id)
        await session.set_option(asked.config_id, asked.value)
        if asked.config_id == "mode":
            session.view.update("current_mode_update", currentModeId=session.mode)
        return {"configOptions": session.options()}
