"""Running a command for a workspace in the best sandbox that works here."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from hearth.bus.contract import Context
from hearth.configs.errors import HearthError
from hearth.configs.paths import Home, private_folder
from hearth.configs.textfile import decode_text
from hearth.services.agent.safety.paths import Paths, real
from hearth.services.agent.safety.sandbox import backends
from hearth.services.agent.safety.sandbox.denials import Denial, diagnose
from hearth.services.agent.safety.sandbox.environment import command_environment, is_secret, write_git_settings
from hearth.services.agent.safety.sandbox.guard import guarding
from hearth.services.agent.safety.sandbox.layout import Access, git_folders, layout_of
from hearth.services.agent.safety.sandbox.process import Ran, run_process
from hearth.services.agent.safety.survey import survey
from hearth.services.agent.safety.undo.store import workspace_key
from hearth.services.lib.disk import temporary_prefix
from hearth.services.lib.redact import MARK

_LARGEST_SECRET_BYTES = 2**18


class Command(NamedTuple):
    words: Sequence[str]
    folder: Path
    seconds: float
    stdin: bytes = b""
    network: bool = False
    read_only: bool = False  # the workspace too
    confined: bool = True


class Result(NamedTuple):
    ran: Ran
    sandbox: str
    denial: Denial | None
    put_back: list[Path]


class Runner:
    def __init__(self, context: Context, home: Home, paths: Paths, check: Callable[[], None]) -> None:
        self._context, self._paths, self._check = context, paths, check
        self._cache = real(home.cache) / "sandbox" / workspace_key(real(context.workspace))
        self.backend = backends.choose_backend(context)
        self.environment = command_environment(context, paths.workspace)
        self.secrets = [entry.name for entry in survey(paths, check) if entry.kind == "secret"]

    @property
    def weakness(self) -> str:
        """What the user must know before each command, if it cannot be confined in full."""
        if self.backend is backends.NONE:
            return "No sandbox is in use, so this command can do all that you can. Install bubblewrap to get one."
        if self.secrets and not self.backend.hides_within_workspace:
            return f"Without user namespaces, Landlock cannot hide {self.secrets[0]} from this command."
        return ""

    def run(self, command: Command) -> Result:
        if not shutil.which(command.words[0], path=self.environment["PATH"]):
            raise HearthError(f"{command.words[0]} is not on your PATH. Install it, or add its folder.")
        values = self._secret_values()
        result = self._run(command, self._uncommitted_secrets())
        output = result.ran.output
        for value in values:
            output = output.replace(value, MARK)
        return result._replace(ran=result.ran._replace(output=output))

    def _run(self, command: Command, hidden: Sequence[str]) -> Result:
        paths, settings = self._paths, self._context.settings.tools
        backend = self.backend if command.confined else backends.NONE
        with tempfile.TemporaryDirectory(prefix=temporary_prefix("run"), ignore_cleanup_errors=True) as folder:
            temp = real(folder)
            environment = self.environment | {"TMPDIR": str(temp), "PWD": str(command.folder)}
            if backend is backends.NONE:
                words = [*backend.prefix(layout_of(paths, environment, {}, temp, network=True)), *command.words]
                ran = run_process(words, command.folder, environment, command.stdin, command.seconds, self._check)
                return Result(ran, backend.name, None, [])
            environment["GIT_CONFIG_GLOBAL"] = str(write_git_settings(self._context, paths.workspace, temp, hidden))
            environment["XDG_CACHE_HOME"] = str(private_folder(self._cache))
            environment["GOCACHE"] = str(self._cache / "go-build")
            if not (backend.overlays and (paths.user_home / ".npm").is_dir()):
                environment["npm_config_cache"] = str(self._cache / "npm")
            extra: dict[Path, Access] = {paths.locate(name): "read" for name in settings.sandbox_readable}
            extra |= {paths.locate(name): "write" for name in (*settings.sandbox_writable, str(self._cache))}
            if command.read_only:
                extra.update((place, "read") for place in (paths.workspace, *git_folders(paths.workspace)))
            if backend.hides_within_workspace:
                extra |= {paths.workspace / name: "hidden" for name in hidden}
            layout = layout_of(paths, environment, extra, temp, network=command.network)
            put_back: list[Path] = []
            with guarding(paths.workspace, put_back, only_new=backend.hides_within_workspace):
                words = [*backend.prefix(layout), *command.words]
                ran = run_process(words, command.folder, environment, command.stdin, command.seconds, self._check)
            denial = diagnose(ran.output, layout, paths, command.folder) if ran.status and not ran.stopped else None
            return Result(ran, backend.name, denial, put_back)

    def _contents(self) -> dict[str, bytes]:
        places = {name: self._paths.workspace / name for name in self.secrets}
        readable = {name: path for name, path in places.items() if path.is_file() and os.access(path, os.R_OK)}
        return {name: p.read_bytes() for name, p in readable.items() if p.stat().st_size < _LARGEST_SECRET_BYTES}

    def _uncommitted_secrets(self) -> list[str]:
        """Hiding a file whose very content is in git's history protects nothing, and would break git."""
        blobs = {
            n: hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest() for n, data in self._contents().items()
        }
        if not blobs or self.weakness or not git_folders(self._paths.workspace):
            return self.secrets
        # Git is asked what it has, and is never told the hashes: a hostile repository could echo them back.
        listing = "git ls-files -z --stage -- \"$@\" | tr '\\0' '\\n' | cut -d' ' -f2 | git cat-file --batch-check"
        query = Command(["sh", "-c", listing, "sh", *blobs], self._paths.workspace, 20, read_only=True)
        stored = set(re.findall(r"(?m)^(\w{40}) blob", self._run(query, self.secrets).ran.output))
        return [name for name in self.secrets if blobs.get(name) not in stored]

    def _secret_values(self) -> list[str]:
        """Known secrets, to be struck from output whatever their shape."""
        passed = self._context.environment.items()
        values = {value for name, value in passed if is_secret(name, value) and not value.startswith("/")}
        for data in self._contents().values():
            for name, value in re.findall(
                r"([\w.-]{1,80})[\"']?[ \t]*[=:][ \t]*[\"']?([^\s\"']+)", decode_text(data) or ""
            ):
                if is_secret(name, value):
                    values.add(value)
        return sorted((value for value in values if len(value) >= 8), key=len, reverse=True)
