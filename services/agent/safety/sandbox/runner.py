"""Running a command for a workspace in the best sandbox that works here."""

import contextlib
import functools
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hearth.bus.contract import Context
from hearth.configs.errors import HearthError
from hearth.configs.paths import Home, private_folder
from hearth.services.agent.safety.paths import Paths, real
from hearth.services.agent.safety.sandbox import backends, credentials
from hearth.services.agent.safety.sandbox.denials import Denial, diagnose
from hearth.services.agent.safety.sandbox.environment import command_environment, git_variables
from hearth.services.agent.safety.sandbox.git.backup import INSIDE, Backup
from hearth.services.agent.safety.sandbox.git.config import has_credentials, read_settings
from hearth.services.agent.safety.sandbox.git.lfs import install_lfs_hooks
from hearth.services.agent.safety.sandbox.git.setup import GitSetup
from hearth.services.agent.safety.sandbox.git.signing import Signer
from hearth.services.agent.safety.sandbox.guard import guarding, reserving
from hearth.services.agent.safety.sandbox.layout import Access, git_folders, layout_of, protected
from hearth.services.agent.safety.sandbox.process import Ran, run_process
from hearth.services.agent.safety.sandbox.rescued import DAYS
from hearth.services.agent.safety.survey import survey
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


class Runner:
    def __init__(self, context: Context, home: Home, paths: Paths, check: Callable[[], None]) -> None:
        self._context, self._paths, self._check = context, paths, check
        key = workspace_key(real(context.workspace))
        self._cache, self._rescued = real(home.cache) / "sandbox" / key, real(home.data) / "rescued" / key
        self.backend = backends.choose_backend(context)
        self.environment = command_environment(context, paths.workspace)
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

    def run(self, command: Command) -> Result:
        if not shutil.which(command.words[0], path=self.environment["PATH"]):
            raise HearthError(f"{command.words[0]} is not on your PATH. Install it, or add its folder.")
        context, paths = self._context, self._paths
        committed = {}
        if git_folders(paths.workspace):
            is_free_form = command.names_git and command.words[0] != "git"  # the git tools leave credentials out
            committed = credentials.committed(context, paths, whole_history=is_free_form)
        masks = credentials.masks(context, paths, self.secrets, committed)
        put_back: list[Path] = []
        notices: list[str] = []
        with (
            self._backups(command, put_back, notices) as backups,
            tempfile.TemporaryDirectory(prefix=temporary_prefix("run"), ignore_cleanup_errors=True) as temp,
        ):
            environment = self.environment | {"TMPDIR": str(real(temp)), "PWD": str(command.folder)}
            if command.confined and self.backend is not backends.NONE:
                with self._guard(command, put_back, notices) as reserved:
                    ran, denial = self._confined(command, environment, backups, reserved, [*committed.values()])
                sandbox = self.backend.name
            else:
                words, environment = [*backends.unconfined(), *command.words], git_variables(context) | environment
                ran = run_process(words, command.folder, environment, command.stdin, command.seconds, self._check)
                denial, sandbox = None, backends.NONE.name
        if command.names_git and not command.read_only:
            install_lfs_hooks(context, paths.workspace)
        rescued = [backup.git for backup in backups if backup.copy and backup.copy.exists()]
        output = ran.output
        for text, masked in masks.items():
            output = output.replace(text, masked)
        return Result(ran._replace(output=output), sandbox, denial, put_back, notices, rescued)

    @contextlib.contextmanager
    def _backups(self, command: Command, put_back: list[Path], notices: list[str]) -> Iterator[list[Backup]]:
        workspace = self._paths.workspace
        own = git_folders(workspace)[:1]
        nested = [workspace / e.name for e in self.entries if e.kind == "sealed" and e.name.endswith("/.git")]
        backups: list[Backup] = []
        try:
            for git in () if command.read_only else (*own, *nested):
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
        if command.read_only:  # whatever changes meanwhile is the user's work
            yield []
            return
        with (
            reserving(workspace, protected(workspace) if covers else []) as reserved,
            guarding(workspace, self._rescued, put_back, notices, only_new=covers),
        ):
            yield reserved

    def _confined(
        self,
        command: Command,
        environment: dict[str, str],
        backups: Sequence[Backup],
        reserved: Sequence[str],
        committed: Sequence[str],
    ) -> tuple[Ran, Denial | None]:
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
        settings = context.settings.tools
        readable = [*git.opened, *map(paths.locate, settings.sandbox_readable)]
        extra: dict[Path, Access] = dict.fromkeys(readable, "read")
        extra |= {paths.locate(name): "write" for name in (*settings.sandbox_writable, str(self._cache))}
        extra |= {backup.git / INSIDE if backup.copy else backup.git: "read" for backup in backups}
        if command.read_only:
            git.divert_lfs()
            extra.update((place, "read") for place in (paths.workspace, *git_folders(paths.workspace)))
        if backend.hides_within_workspace:
            extra |= {paths.workspace / name: "hidden" for name in hidden}
        layout = git.without_credentials(layout_of(paths, environment, extra, temp, network=command.network))
        environment["PATH"] = git.install(layout, environment, hidden)
        signer = Signer(context, command.folder, command.names_git and not command.read_only, self._check)
        with signer.serving(git.folder) as serve:
            words = [*backend.prefix(layout), *command.words]
            ran = run_process(words, command.folder, environment, command.stdin, command.seconds, serve)
        if not ran.status or ran.stopped:
            return ran, None
        return ran, Denial(signer.failure) if signer.failure else diagnose(ran.output, layout, paths, command.folder)
