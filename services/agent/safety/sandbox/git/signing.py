"""Signing a commit or a tag for git in the sandbox, which never sees the key. sign.sh is the other end."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from hearth.bus.contract import Context
from hearth.services.agent.safety.sandbox.environment import trusted_program
from hearth.services.agent.safety.sandbox.git.config import read_settings
from hearth.services.agent.safety.sandbox.process import run_process

PROGRAMS = {"openpgp": "gpg", "x509": "gpgsm", "ssh": "ssh-keygen"}  # by gpg.format
_SECONDS = 120  # to type a passphrase, or to touch a key
_MOST_BYTES = 2**22
_LONGEST_MESSAGE = 2000  # so that a reply fits in the pipe


class Signer:
    def __init__(self, context: Context, folder: Path, allowed: bool, check: Callable[[], None]) -> None:
        self._context, self._folder, self._allowed, self._check = context, folder, allowed, check
        self.failure = ""  # git does not show why gpg failed

    @contextlib.contextmanager
    def serving(self, files: Path) -> Iterator[Callable[[], None]]:
        """Gives a function to call while the command runs. It also raises to give up."""
        with contextlib.ExitStack() as stack:
            # Opened before the command starts, since it could put anything in their place.
            request, reply = (stack.enter_context(_pipe(files / name)) for name in ("request", "reply"))
            pending = b""

            def serve() -> None:
                nonlocal pending
                self._check()
                with contextlib.suppress(BlockingIOError):
                    pending = (pending + os.read(request, 2**16))[-_MOST_BYTES:]
                    if pending.endswith(b"\0"):
                        asked, pending = pending[:-1], b""
                        os.write(reply, self._answer(asked))

            yield serve

    def _answer(self, request: bytes) -> bytes:
        try:
            status, (signature, messages) = "0", self._sign(request)
        except _NotSignedError as error:
            self.failure = str(error)
            status, signature, messages = "1", "", self.failure
        texts = (status, signature, messages[-_LONGEST_MESSAGE:])
        return "".join(text.replace("\\", "\\\\").replace("\n", "\\n") + "\n" for text in texts).encode()

    def _sign(self, request: bytes) -> tuple[str, str]:
        name, _, rest = request.partition(b"\n")
        named_key, _, payload = rest.partition(b"\n")
        kind = next((kind for kind, program in PROGRAMS.items() if program.encode() == name), None)
        if not (self._allowed and kind and payload.startswith((b"tree ", b"object ")) and b"\0" not in named_key):
            raise _NotSignedError("The sandbox signs only commits and tags, and only for a command that names git.")
        key = os.fsdecode(named_key)
        with tempfile.TemporaryDirectory(prefix="hearth-sign-") as folder:
            signed, signature = Path(folder, "object"), Path(folder, "object.sig")
            words = ["/bin/sh", "-c", 'exec "$@" >object.sig', "sh", self._program(kind), "--status-fd=2", "-bsau", key]
            if kind == "ssh":
                signed.write_bytes(payload)
                if key.startswith("key::"):  # a public key, whose private half an agent has
                    Path(folder, "key").write_bytes(named_key.removeprefix(b"key::"))
                    key = f"{folder}/key"
                words = [self._program(kind), "-Y", "sign", "-n", "git", "-f", key, str(signed)]
            environment = self._context.environment | {"HOME": self._context.user_home}
            ran = run_process(words, Path(folder), environment, payload, _SECONDS, self._check)
            if ran.status or ran.stopped or not signature.is_file():
                last = ran.output.strip().rpartition("\n")[2]
                raise _NotSignedError(f"Signing with your key failed: {last or ran.stopped}")
            return signature.read_text(errors="replace"), ran.output

    def _program(self, kind: str) -> str:
        keys = [f"gpg.{kind}.program", "gpg.program"] if kind == "openpgp" else [f"gpg.{kind}.program"]
        settings = read_settings(self._context, self._folder, "--includes") or ()
        # A repository's own config may be a command's work, so it chooses no program to run outside.
        named = [s.value for s in settings if s.key in keys and s.scope not in ("local", "worktree")]
        name = named[-1] if named else PROGRAMS[kind]
        workspace = Path(self._context.workspace)
        found = trusted_program(name, self._context.environment, workspace)
        if not found or not os.path.isabs(found) or Path(found).resolve().is_relative_to(workspace):
            raise _NotSignedError(f"The sandbox cannot sign with {name}, which is missing or lies in the workspace.")
        return found


class _NotSignedError(Exception):
    pass


@contextlib.contextmanager
def _pipe(path: Path) -> Iterator[int]:
    os.mkfifo(path)
    descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
