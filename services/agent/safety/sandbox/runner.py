"""Running a command for a workspace in the best sandbox that works here."""

import contextlib
import copy
import functools
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from hearth.bus.contract import Context
from hearth.configs.errors import HearthError
from hearth.configs.paths import Home, private_folder
from hearth.services.agent.safety.paths import Paths, real
from hearth.services.agent.safety.sandbox import backends, credentials
from hearth.services.agent.safety.sandbox.denials import Denial, Failure, diagnose
from hearth.services.agent.safety.sandbox.environment import NO_RETRIES, command_environment, git_variables
from hearth.services.agent.safety.sandbox.git.backup import INSIDE, Backup
from hearth.services.agent.safety.sandbox.git.config import has_credentials, read_settings
from hearth.services.agent.safety.sandbox.git.lfs import install_lfs_hooks
from hearth.services.agent.safety.sandbox.git.setup import GitSetup
from hearth.services.agent.safety.sandbox.git.signing import Signer
from hearth.services.agent.safety.sandbox.guard import guarding, reserving
from hearth.services.agent.safety.sandbox.layout import Access, Report, git_folders, layout_of, protected
from hearth.services.agent.safety.sandbox.live import Live, struck
from hearth.services.agent.safety.sandbox.loopback import Loopback
from hearth.services.agent.safety.sandbox.package_settings import copied_settings
from hearth.services.agent.safety.sandbox.process import Ran, run_process
from hearth.services.agent.safety.sandbox.rescued import DAYS
from hearth.services.agent.safety.survey import entry_at, survey
from hearth.services.agent.safety.undo.store import workspace_key
from hearth.services.lib.disk import temporary_prefix

_GIT = re.compile(r"(?<![\w.-])git(?![\w./-])")


class Command(NamedTuple):
    words: Sequence[str]
    folder: Path
    seconds: float
    stdin: bytes = b""
    network: bool = False
    read_only: bool = False  # the workspace too
    confined: bool = True
    lingers: bool = False  # it is a job, which lasts until all that it started has ended
    loopback: Loopback | None = None  # that of the conversation's jobs, in place of a new one
    job_ports: Sequence[int] = ()

    @property
    def names_git(self) -> bool:
        """Whether a person who approves it can see that it runs git."""
        return any(map(_GIT.search, self.words))


class Result(NamedTuple):
    ran: Ran
    sandbox: str
    denial: Denial | None
    put_back: list[Path]
    notices: list[str]
    rescued: list[Path]  # the git folders whose copy stays
    tried_network: bool  # and had none


class _Confined(NamedTuple):
    ran: Ran
    denial: Denial | None = None
    tried_network: bool = False


class Runner:
    def __init__(
        self, context: Context, home: Home, paths: Paths, check: Callable[[], None], folder: Path | None = None
    ) -> None:
        """`folder` chooses the virtualenv."""
        self._context, self._paths, self._check = context, paths, check
        key = workspace_key(real(context.workspace))
        self._cache, self._rescued = real(home.cache) / "sandbox" / key, real(home.data) / "rescued" / key
        self.backend = backends.choose_backend(context)
        self.environment = command_environment(context, paths.workspace, folder)
        self.entries = list(survey(paths, check))
        self.secrets = credentials.credential_files(paths, self.entries)

    @functools.cached_property
    def weakness(self) -> str:
        """What the user must know before each command, if it cannot be confined in full."""
        if self.backend is backends.NONE:
            return "No sandbox is in use, so this command can do all that you can. Install bubblewrap to get one."
        if self.secrets and not self.backend.hides_within_workspace:
            return f"Without user namespaces, Landlock cannot hide {self.secrets[0]} from this command."
        if not self.backend.covers_files and git_folders(self._paths.workspace):
            settings = read_settings(self._context, self._paths.workspace, "--local") or ()
            if has_credentials(settings):
                return "This sandbox cannot hide the credentials in .git/config. Move them to your own git config."
        return ""

    @property
    def needs_person(self) -> bool:
        """Whether it has a weakness that the user did not choose, which `--yes` then does not accept."""
        return bool(self.weakness) and self._context.settings.tools.sandbox == "auto"

    def checked_by(self, check: Callable[[], None]) -> Self:
        other = copy.copy(self)
        other._check = check
        return other

    def hidden_files(self) -> set[tuple[str, int]] | None:
        """The name and inode of each file of credentials. None if there is no sandbox."""
        if self.backend is backends.NONE:
            return None
        entries = filter(None, (entry_at(self._paths, name) for name in self.secrets))
        return {(entry.name, entry.status.st_ino) for entry in entries}

    def masks(self, committed: Iterable[str] = ()) -> dict[str, str]:
        return credentials.masks(self._context, self._paths, self.secrets, committed)

    def new_loopback(self) -> Loopback | None:
        return Loopback(self.backend.holder) if self.backend.holder else None

    def run(self, command: Command, live: Live | None = None) -> Result:
        if not shutil.which(command.words[0], path=self.environment["PATH"]):
            raise HearthError(f"{command.words[0]} is not on your PATH. Install it, or add its folder.")
        context, paths = self._context, self._paths
        committed = {}
        if git_folders(paths.workspace):
            is_free_form = command.names_git and command.words[0] != "git"  # the git tools leave credentials out
            committed = credentials.committed(context, paths, whole_history=is_free_form)
        masks = self.masks(committed)
        put_back: list[Path] = []
        notices: list[str] = []
        with (
            self._backups(command, put_back, notices) as backups,
            tempfile.TemporaryDirectory(prefix=temporary_prefix("run"), ignore_cleanup_errors=True) as temp,
            contextlib.ExitStack() as stack,
        ):
            report = None
            if live:
                live.masks, report = masks, Report(real(temp) / ".report", command.lingers)
                stack.enter_context(live.reporting(report.path))
            environment = self.environment | {"TMPDIR": str(real(temp)), "PWD": str(command.folder)}
            if command.confined and self.backend is not backends.NONE:
                with self._guard(command, put_back, notices) as reserved:
                    names = [*committed.values()]
                    ran, denial, tried = self._confined(command, environment, backups, reserved, names, live, report)
                sandbox = self.backend.name
            else:
                words, environment = (
                    [*backends.unconfined(report), *command.words],
                    git_variables(context) | environment,
                )
                ran = run_process(words, command.folder, environment, command.stdin, command.seconds, self._check, live)
                denial, tried, sandbox = None, False, backends.NONE.name
        if command.names_git and not command.read_only:
            install_lfs_hooks(context, paths.workspace)
        rescued = [backup.git for backup in backups if backup.copy and backup.copy.exists()]
        return Result(
            ran._replace(output=struck(ran.output, masks)), sandbox, denial, put_back, notices, rescued, tried
        )

    def _nested_repositories(self) -> list[Path]:
        workspace = self._paths.workspace
        return [workspace / e.name for e in self.entries if e.kind == "sealed" and e.name.endswith("/.git")]

    @contextlib.contextmanager
    def _backups(self, command: Command, put_back: list[Path], notices: list[str]) -> Iterator[list[Backup]]:
        own = git_folders(self._paths.workspace)[:1]
        backups: list[Backup] = []
        try:
            # While a job runs the user goes on using git, so it gets no copy, and may not write there.
            for git in () if command.read_only or command.lingers else (*own, *self._nested_repositories()):
                backups.append(Backup(self._context, git, self._rescued, self._check))
            yield backups
        finally:
            for backup in backups:
                if command.confined and backup.git in own and backup.repair():
                    put_back.append(backup.git)
                elif not backup.drop_unless_needed():
                    continue
                notices.append(
                    f"The command removed objects, refs or staged changes from {self._paths.name(backup.git)}. "
                    f"For {DAYS} days, `git --git-dir={backup.copy}` has it as it was."
                )

    @contextlib.contextmanager
    def _guard(self, command: Command, put_back: list[Path], notices: list[str]) -> Iterator[list[str]]:
        workspace, covers = self._paths.workspace, self.backend.hides_within_workspace
        if command.read_only or (command.lingers and not covers):  # what changes meanwhile may be the user's work
            yield []
            return
        places = [place for place in protected(workspace) if place.parent == workspace or not command.lingers]
        # `git clone URL .` and its like need an empty folder.
        reserves = covers and (command.lingers or any(workspace.iterdir()))
        with (
            reserving(workspace, places if reserves else []) as reserved,
            guarding(places, self._rescued, put_back, notices, only_new=covers),
        ):
            yield reserved

    def _confined(
        self,
        command: Command,
        environment: dict[str, str],
        backups: Sequence[Backup],
        reserved: Sequence[str],
        committed: Sequence[str],
        live: Live | None,
        report: Report | None,
    ) -> _Confined:
        context, paths, backend, temp = self._context, self._paths, self.backend, Path(environment["TMPDIR"])
        # Git cannot work with a tracked file that it cannot read, and has that file's content anyway.
        shown = credentials.unchanged_in_git(context, paths, self.secrets) if command.names_git else []
        hidden = [name for name in self.secrets if name not in shown]
        git = GitSetup(context, paths, temp, [*hidden, *reserved], sorted(set(committed)))
        environment |= git.variables
        environment["XDG_CACHE_HOME"] = str(private_folder(self._cache))
        environment["GOCACHE"] = str(self._cache / "go-build")
        if not (backend.overlays and (paths.user_home / ".npm").is_dir()):
            environment["npm_config_cache"] = str(self._cache / "npm")
        if not command.network:
            environment |= NO_RETRIES
        settings = context.settings.tools
        readable = [*git.opened, *map(paths.locate, settings.sandbox_readable)]
        extra: dict[Path, Access] = dict.fromkeys(readable, "read")
        extra |= {paths.locate(name): "write" for name in (*settings.sandbox_writable, str(self._cache))}
        extra |= {backup.git / INSIDE if backup.copy else backup.git: "read" for backup in backups}
        if command.read_only:
            git.divert_lfs()
            environment["GIT_OPTIONAL_LOCKS"] = "0"
            extra.update((place, "read") for place in (paths.workspace, *git_folders(paths.workspace)))
        if command.lingers:
            extra.update((place, "read") for place in (*git_folders(paths.workspace), *self._nested_repositories()))
        if backend.hides_within_workspace:
            extra |= {paths.workspace / name: "hidden" for name in hidden}
        layout = git.without_credentials(layout_of(paths, environment, extra, temp, network=command.network))
        if not command.read_only:
            environment |= copied_settings(paths.user_home, environment, layout)
        loopback = None if command.network else command.loopback
        if not (loopback or command.network or command.read_only):
            loopback = self.new_loopback()
        layout = layout._replace(loopback=loopback, job_ports=command.job_ports, report=report)
        earlier = loopback.attempts() if loopback else None
        environment["PATH"] = git.install(layout, environment, hidden)
        signer = Signer(context, command.folder, command.names_git and not command.read_only, self._check)
        with signer.serving(git.folder) as serve:
            words = [*backend.prefix(layout), *command.words]
            ran = run_process(words, command.folder, environment, command.stdin, command.seconds, serve, live)
        attempts = loopback.attempts().since(earlier) if loopback and earlier else None
        tried = attempts is not None and attempts.outward > 0
        if not ran.status or ran.stopped:
            return _Confined(ran, None, tried)
        if signer.failure:
            return _Confined(ran, Denial(signer.failure))
        proxies = [value for name, value in environment.items() if name.lower().endswith("_proxy")]
        given = "\n".join([*command.words, command.stdin.decode(errors="replace"), *proxies])
        return _Confined(ran, diagnose(Failure(ran.output, given, attempts), layout, paths, command.folder), tried)
