"""The Language Server Protocol with one server: the handshake, keeping it up to date, and waiting until it knows."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hearth.services.agent.tools.lsp.channel import Channel, Patience, Refusal
from hearth.services.agent.tools.lsp.places import path_of

# A server says when it is working, but not when it is about to. It counts as done after this much quiet.
_QUIET_SECONDS = 0.4
_SILENT_SECONDS = 8.0
_ASK_AGAIN = (-32801, -32802)  # the content was modified; the server cancelled
_CREATED, _CHANGED, _DELETED = 1, 2, 3
_CAPABILITIES = {
    # Characters first, since some servers count those whatever was agreed.
    "general": {"positionEncodings": ["utf-32", "utf-16"]},
    "window": {"workDoneProgress": True},
    "workspace": {"configuration": True, "workspaceFolders": True, "didChangeWatchedFiles": {}},
    "textDocument": {
        "definition": {"linkSupport": True},
        "references": {},
        "hover": {"contentFormat": ["plaintext", "markdown"]},
        "publishDiagnostics": {"versionSupport": True},
        "diagnostic": {},
    },
    "experimental": {"serverStatusNotification": True},
}
_ACKNOWLEDGED = (
    "client/registerCapability",
    "client/unregisterCapability",
    "window/showMessageRequest",
    "window/workDoneProgress/create",
    "workspace/diagnostic/refresh",
)
Stamps = Mapping[str, tuple[int, int]]  # each file's size and time


class Server:
    def __init__(self, name: str, words: Sequence[str], root: Path, environment: Mapping[str, str]) -> None:
        self.name, self._root = name, root
        self._folders = [{"uri": root.as_uri(), "name": root.name}]
        self._capabilities: dict[str, Any] | None = None
        self._stamps: Stamps = {}
        self._working: set[object] = set()
        self._stirred = time.monotonic()
        self._published: dict[Path | None, Any] = {}
        self._version = 0
        handlers: dict[str, Callable[[Any], Any]] = dict.fromkeys(_ACKNOWLEDGED, lambda _: None)
        handlers |= {
            "textDocument/publishDiagnostics": self._note_diagnostics,
            "$/progress": lambda params: self._note_work(params["token"], params["value"].get("kind") != "end"),
            "experimental/serverStatus": lambda params: self._note_work("status", not params.get("quiescent")),
            "workspace/configuration": lambda params: [None] * len(params["items"]),
            "workspace/workspaceFolders": lambda _: self._folders,
        }
        self.channel = Channel(name, words, root, environment, handlers)

    def _note_diagnostics(self, params: Any) -> None:
        if params.get("version") in (None, self._version):
            self._published[path_of(params["uri"])] = params["diagnostics"]
            self._stirred = time.monotonic()

    def _note_work(self, token: object, going_on: bool) -> None:
        (self._working.add if going_on else self._working.discard)(token)
        self._stirred = time.monotonic()

    def catch_up(self, stamps: Stamps, patience: Patience) -> None:
        """Shake hands if that is still to do, and tell it which files have changed since the last call."""
        if self._capabilities is None:
            hello: dict[str, object] = {
                "processId": None,
                "clientInfo": {"name": "hearth"},
                "capabilities": _CAPABILITIES,
            }
            hello |= {"rootUri": self._root.as_uri(), "rootPath": os.fspath(self._root)}
            try:
                result = self.channel.request("initialize", hello | {"workspaceFolders": self._folders}, patience)
            except BaseException:
                self.channel.stop()  # the handshake cannot be made twice
                self.channel.ended.wait(5)
                raise
            self._capabilities = dict(result["capabilities"])
            self.channel.notify("initialized", {})
            self.channel.notify("workspace/didChangeConfiguration", {"settings": {}})
            self._stirred = time.monotonic()
        elif changes := self._changes(stamps):
            self.channel.notify("workspace/didChangeWatchedFiles", {"changes": changes})
            self._stirred = time.monotonic()
        self._stamps = stamps

    def _changes(self, stamps: Stamps) -> list[dict[str, Any]]:
        before = self._stamps
        kinds = dict.fromkeys(before.keys() - stamps.keys(), _DELETED)
        kinds |= {n: _CHANGED if n in before else _CREATED for n, stamp in stamps.items() if before.get(n) != stamp}
        return [{"uri": (self._root / name).as_uri(), "type": kind} for name, kind in kinds.items()]

    def can(self, feature: str) -> bool:
        return (self._capabilities or {}).get(f"{feature}Provider") not in (None, False)

    @property
    def counts_characters(self) -> bool:
        """Otherwise its columns are in units of UTF-16, the protocol's default."""
        return (self._capabilities or {}).get("positionEncoding") == "utf-32"

    @contextlib.contextmanager
    def showing(self, path: Path, language: str, text: str) -> Iterator[dict[str, str]]:
        """Have the file open for the block. Between calls none is, so the server goes by the disk."""
        document = {"uri": path.as_uri()}
        self._version += 1
        self._published.clear()
        opened = document | {"languageId": language, "version": self._version, "text": text}
        self.channel.notify("textDocument/didOpen", {"textDocument": opened})
        try:
            yield document
        finally:
            self.channel.notify("textDocument/didClose", {"textDocument": document})

    def _settle(self, patience: Patience) -> None:
        while self._working or time.monotonic() - self._stirred < _QUIET_SECONDS:
            self.channel.pause(patience)

    def ask(self, method: str, params: object, patience: Patience) -> Any:
        """An answer given while the server was still reading the project may be partial, so it is asked anew."""
        while True:
            self._settle(patience)
            try:
                result = self.channel.request(f"textDocument/{method}", params, patience)
            except Refusal as refusal:
                if refusal.number not in _ASK_AGAIN:
                    raise
                self._stirred = time.monotonic()
            else:
                if not self._working:
                    return result

    def diagnostics(self, path: Path, language: str, text: str, patience: Patience) -> Any:
        """None if the server has said nothing about the file."""
        self._settle(patience)
        if not self.can("diagnostic"):
            # Closing a file empties its list. Any reply shows that the last call's close has been dealt with.
            with contextlib.suppress(Refusal):
                self.channel.request("$/hearth/ping", {}, patience)
        with self.showing(path, language, text) as document:
            if self.can("diagnostic"):
                pulled = (self.ask("diagnostic", {"textDocument": document}, patience) or {}).get("items") or []
                return pulled + [found for found in self._published.get(path, []) if found not in pulled]
            self._stirred = time.monotonic()
            while path not in self._published and (self._working or time.monotonic() - self._stirred < _SILENT_SECONDS):
                self.channel.pause(patience)
            self._settle(patience)  # some send the syntax errors first, and the rest later
            return self._published.get(path)
