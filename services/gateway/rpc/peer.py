"""One side of a JSON-RPC conversation: it serves requests side by side, and makes its own."""

import asyncio
import itertools
from collections.abc import Callable, Coroutine
from typing import Any

from hearth.services.gateway import terminal
from hearth.services.gateway.failures import explained
from hearth.services.gateway.wire import (
    INTERNAL_ERROR,
    INVALID_REQUEST,
    MAX_OPEN_REQUESTS,
    TOO_MANY,
    RpcError,
    Wire,
    is_id,
    is_reply,
    rejection,
)

CANCELLED = -32800
_CANCEL = "$/cancel_request"
Reply = dict[str, Any]
Dispatch = Callable[[str, Any], Coroutine[Any, Any, Any]]


class Peer:
    def __init__(self, wire: Wire, dispatch: Dispatch) -> None:
        self._wire, self._dispatch = wire, dispatch
        self._serving: dict[asyncio.Task[Any], object] = {}  # with the id of each that is a request
        self._asked: dict[object, asyncio.Future[Reply]] = {}
        self._ids = itertools.count(1)

    async def serve(self, on_hang_up: Callable[[], None]) -> None:
        async for message in self._wire.messages():
            if not isinstance(message, list):
                self._take(message, self._send)
            elif 0 < len(message) <= MAX_OPEN_REQUESTS:
                self._take_batch(message)
            else:
                self._send(RpcError(INVALID_REQUEST, f"A batch holds from 1 to {MAX_OPEN_REQUESTS} requests.").reply())
            await asyncio.sleep(0)  # so that it has begun before the next one, which may cancel it
        on_hang_up()
        await self._wire.linger(lambda: self._serving)
        for task in self._serving:
            task.cancel()
        await asyncio.gather(*self._serving, return_exceptions=True)

    def notify(self, method: str, params: object) -> None:
        self._wire.send({"jsonrpc": "2.0", "method": method, "params": params})

    async def request(self, method: str, params: object) -> Any:
        """The result, or None if the client replied with an error."""
        number = next(self._ids)
        reply = self._asked[number] = asyncio.get_running_loop().create_future()
        self._wire.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        try:
            return (await reply).get("result")
        finally:
            if self._asked.pop(number, None):
                self.notify(_CANCEL, {"requestId": number})

    def _send(self, reply: Reply | None) -> None:
        if reply:
            self._wire.send(reply)

    def _take_batch(self, messages: list[Any]) -> None:
        replies: list[Reply | None] = []

        def collect(reply: Reply | None) -> None:
            replies.append(reply)
            if len(replies) == len(messages) and any(replies):
                self._wire.send([reply for reply in replies if reply])

        for message in messages:
            self._take(message, collect)

    def _take(self, message: Any, done: Callable[[Reply | None], None]) -> None:
        """`done` is called exactly once: with the reply, or with None if there is to be none."""
        if refusal := rejection(message):
            done(refusal)
        elif is_reply(message):
            waiting = self._asked.pop(message["id"], None) if is_id(message.get("id")) else None
            if waiting and not waiting.done():
                waiting.set_result(message)
            done(None)
        elif "id" not in message and message["method"] == _CANCEL:
            wanted = params.get("requestId") if isinstance(params := message.get("params"), dict) else None
            for task, request_id in self._serving.items():
                if is_id(wanted) and request_id == wanted:
                    task.cancel()
            done(None)
        elif "id" in message and len(self._serving) >= MAX_OPEN_REQUESTS:
            done(RpcError(INTERNAL_ERROR, TOO_MANY).reply(message["id"]))
        else:
            task = asyncio.create_task(self._dispatch(message["method"], message.get("params") or {}))
            self._serving[task] = message.get("id")
            task.add_done_callback(lambda _: done(self._outcome(task)))

    def _outcome(self, task: asyncio.Task[Any]) -> Reply | None:
        request_id = self._serving.pop(task)
        try:
            reply = {"jsonrpc": "2.0", "id": request_id, "result": task.result()}
        except asyncio.CancelledError:
            reply = RpcError(CANCELLED, "The request was cancelled.").reply(request_id)
        except Exception as caught:
            error = caught if isinstance(caught, RpcError) else RpcError.of(explained(caught))
            reply = error.reply(request_id)
            if request_id is None:
                terminal.notice(f"A notification was dropped. {error}")
        return None if request_id is None else reply
