"""The agent's end of the processes that extensions run in. Each starts at its first use, and stops when idle."""

import asyncio
import contextlib
import hashlib
import math
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from hearth.configs import posix
from hearth.configs.errors import Code, UsageError
from hearth.configs.paths import private_folder
from hearth.configs.textfile import write_atomically
from hearth.services.agent.extensions.host.protocol import MAX_LINE_BYTES, Offers, Order, PythonFile, Reply, Server
from hearth.services.agent.safety.discovery import BrokenError, Discovery, Item
from hearth.services.lib.redact import redact

T = TypeVar("T")
MAX_HOSTS = 32
IDLE_SECONDS = 300.0
_UNCALLED_SECONDS = 60.0  # for one that was started only to say what it offers
_RETRY_SECONDS = 30.0
_REMEMBERED_SECONDS = 24 * 3600
_VOLATILE = frozenset({"_", "OLDPWD", "PWD", "SHLVL"})
# Without -E and -P, a workspace could shadow a module. Without -B, running trusted code would change it.
_COMMAND = (sys.executable, "-E", "-P", "-B", "-X", "utf8", "-m", f"{__package__}.host")


class Charge(NamedTuple):
    """What a host is started for."""

    item: Item
    title: str  # for a person
    what: PythonFile | Server
    environment: Mapping[str, str]


def python_charge(discovery: Discovery, item: Item) -> Charge:
    helpers = sorted([*item.path.parent.glob("_*.py"), *item.path.parent.glob("*/*.py")])
    settings = discovery.context.settings
    file = PythonFile(str(item.path), stamp([item.path, *helpers]), settings.offline, settings.own_hosts)
    environment = {name: value for name, value in discovery.context.environment.items() if name not in _VOLATILE}
    return Charge(item, item.shown, file, environment)


def stamp(paths: list[Path]) -> str:
    """It changes whenever one of the files does."""
    facts = []
    for path in paths:
        with contextlib.suppress(OSError):
            status = path.stat()
            facts.append((path, status.st_ino, status.st_size, status.st_ctime_ns))
    return _digest(facts)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


class Host:
    def __init__(self, discovery: Discovery, charge: Charge) -> None:
        self.discovery, self.charge = discovery, charge
        self.lock = asyncio.Lock()
        self._process: asyncio.subprocess.Process | None = None
        self._offers = Offers()
        self._complaints = b""
        self._listening: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        # Why it did not start, and until when that stands, so that each further turn need not wait for it too.
        self._failure, self._retry_at = "", 0.0
        self._idle_seconds = _UNCALLED_SECONDS
        self._memo = Path(discovery.home.cache, "extensions", _digest((discovery.workspace, charge.what)) + ".json")

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.returncode is None

    async def offers(self, *, remembered: bool = False, fresh: bool = False) -> Offers:
        """With `remembered`, what it offered when it last ran will do. With `fresh`, it is asked or tried again."""
        if fresh:
            self._retry_at = 0
            if self.is_running:
                with contextlib.suppress(BrokenError):  # a server that went away may be back
                    self._remember(await self.ask(Order("offers"), Offers, self.discovery.settings.start_seconds))
        elif remembered and not self.is_running:
            with contextlib.suppress(OSError, msgspec.DecodeError):
                if abs(time.time() - self._memo.stat().st_mtime) < _REMEMBERED_SECONDS:
                    return msgspec.json.decode(self._memo.read_bytes(), type=Offers)
        async with self.lock:
            await self._start()
        return self._offers

    async def ask(self, order: Order, kind: type[T], seconds: float) -> T:
        async with self.lock:
            await self._start()
            self._idle_seconds = IDLE_SECONDS
            return await self._exchange(order, kind, seconds, f"did not answer within {seconds:g} s")

    async def _start(self) -> None:
        if self.is_running:
            return
        if time.monotonic() < self._retry_at:
            self.rest()
            raise BrokenError(self._failure)
        self.discovery.require_unchanged(self.charge.item)
        pipe, seconds = asyncio.subprocess.PIPE, self.discovery.settings.start_seconds
        try:
            self._process = await asyncio.create_subprocess_exec(
                *_COMMAND,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                cwd=self.discovery.workspace,
                env=self.charge.environment,
                start_new_session=True,
                limit=MAX_LINE_BYTES,
            )
        except (OSError, ValueError) as error:
            raise BrokenError(f"{self.charge.title} could not be started: {error}.") from None
        self._listening = asyncio.create_task(self._listen(self._process))
        try:
            late = f"did not start within {seconds:g} s"
            self._remember(await self._exchange(self.charge.what, Offers, seconds, late))
        except BrokenError as error:
            self._failure = str(error)
            if error.code == Code.DEADLINE:
                self._failure += " `hearth extensions` tries it again."
                self._retry_at, self._idle_seconds = math.inf, 3 * IDLE_SECONDS
            elif isinstance(self.charge.what, Server):  # a Python file is quick to try again
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            self.rest()
            with contextlib.suppress(OSError):
                self._memo.unlink()
            raise BrokenError(self._failure, error.code) from None

    def _remember(self, offers: Offers) -> None:
        self._offers = offers
        with contextlib.suppress(OSError):  # it only saves time
            for old in private_folder(self._memo.parent).iterdir():
                if abs(time.time() - old.stat().st_mtime) > _REMEMBERED_SECONDS:
                    old.unlink()
            write_atomically(self._memo, msgspec.json.encode(offers))

    async def _listen(self, process: asyncio.subprocess.Process) -> None:
        """What it prints may hold secrets, so it goes to no log. The end of it explains a crash."""
        self._complaints = b""
        while process.stderr and (block := await process.stderr.read(2**16)):
            self._complaints = (self._complaints + block)[-4096:]

    async def _exchange(self, message: Any, kind: type[T], seconds: float, late: str) -> T:
        process, title = self._process, self.charge.title
        assert process
        assert process.stdin
        assert process.stdout
        line = msgspec.json.encode(message) + b"\n"
        try:
            async with asyncio.timeout(seconds):
                process.stdin.write(line)
                reply = msgspec.json.decode(await process.stdout.readline(), type=Reply)
        except TimeoutError:
            self.stop()
            raise BrokenError(f"{title} {late}, and was stopped.", Code.DEADLINE) from None
        except (OSError, ValueError, RuntimeError):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 1)
            status = process.returncode
            reply = Reply(error="its reply is too large" if status is None else f"it {posix.describe_exit(status)}")
            reply = msgspec.structs.replace(reply, fatal=True)
        except BaseException:  # its reply would be taken for that of the next order
            self.stop()
            raise
        self.rest()
        if reply.fatal:
            self.stop()
        if reply.usage:
            raise UsageError(f"Wrong arguments: {redact(reply.error).rstrip('.')}.")
        if reply.error:
            said = redact(self._complaints.decode(errors="replace")).strip().rpartition("\n")[2][-300:]
            last_words = f" It last printed: {said}" if said and reply.fatal else ""
            raise BrokenError(f"{title} failed: {redact(reply.error).rstrip('.')}.{last_words}")
        try:
            return msgspec.json.decode(reply.value, type=kind)
        except msgspec.DecodeError as error:
            raise BrokenError(f"{title} gave something unusable: {error}.") from None

    def rest(self) -> None:
        """Begin the wait after which it stops."""
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(self._idle_seconds, self.retire)

    def retire(self) -> None:
        """Let it end by itself, unless it is at work."""
        if self.lock.locked():
            return
        for key in [key for key, host in _HOSTS.items() if host is self]:
            del _HOSTS[key]
        if (process := self._process) and process.stdin and self.is_running:
            process.stdin.close()
        self._process = None

    def stop(self) -> None:
        import psutil

        if process := self._process:
            # The SDK puts a server in a session of its own.
            with contextlib.suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True) if self.is_running else ():
                    with contextlib.suppress(psutil.Error):
                        child.kill()
            posix.kill_group(process.pid)
        self._process = None


_HOSTS: dict[str, Host] = {}


def host_for(discovery: Discovery, charge: Charge) -> Host:
    key = _digest(
        (discovery.workspace, charge.item.path, charge.title, charge.what, sorted(charge.environment.items()))
    )
    if (host := _HOSTS.pop(key, None)) is None:
        for other in list(_HOSTS.values()):  # its earlier self, which may hold a port or a lock
            if (other.discovery.workspace, other.charge[:2]) == (discovery.workspace, charge[:2]):
                other.retire()
        for other in [other for other in _HOSTS.values() if other.is_running][: -MAX_HOSTS + 1]:
            other.retire()
        host = Host(discovery, charge)
        host.rest()
    host.discovery, _HOSTS[key] = discovery, host
    return host


def retire_untrusted(workspace: Path) -> None:
    for host in list(_HOSTS.values()):
        if host.discovery.workspace == workspace and host.charge.item.origin == "workspace":
            host.retire()
