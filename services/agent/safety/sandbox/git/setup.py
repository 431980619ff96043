"""The files and variables that git gets in the sandbox, for one command."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from hearth.bus.contract import Context
from hearth.services.agent.safety.paths import Paths, real
from hearth.services.agent.safety.sandbox.git.config import (
    ConfigCopy,
    Setting,
    as_text,
    has_credentials,
    named_paths,
    read_settings,
    without_credentials,
)
from hearth.services.agent.safety.sandbox.git.signing import PROGRAMS
from hearth.services.agent.safety.sandbox.layout import Access, Layout, git_folders, protected

_LONGEST_HOOK_BYTES = 2**16


class GitSetup:
    def __init__(
        self, context: Context, paths: Paths, temp: Path, ignored: Sequence[str], not_diffed: Sequence[str]
    ) -> None:
        self._context, self._paths = context, paths
        self.folder = temp / "git"
        (self.folder / "bin").mkdir(parents=True)
        first_lines = {
            "core.excludesfile": "".join(f"{_pattern(name)}\n" for name in ignored),
            "core.attributesfile": "".join(f"{_pattern(name)} -diff\n" for name in not_diffed),
        }
        self._copy = ConfigCopy(context, paths, self.folder, first_lines)
        self._settings = read_settings(context, paths.workspace, "--no-includes")
        self.variables = self._write_config()

    @property
    def opened(self) -> set[Path]:
        return self._copy.opened

    def _of(self, *scopes: str) -> list[Setting]:
        return [setting for setting in self._settings or () if setting.scope in scopes]

    def _write_config(self) -> dict[str, str]:
        copy, environment = self._copy, self._context.environment
        usual = Path(environment.get("XDG_CONFIG_HOME") or self._paths.user_home / ".config", "git")
        defaults = {"core.excludesfile": usual / "ignore", "core.attributesfile": usual / "attributes"}
        system = copy.pairs([*(Setting("", None, k, str(v)) for k, v in defaults.items()), *self._of("system")])
        # Apple's git has one more file, whose scope is "unknown".
        user = copy.pairs(self._of("unknown", "global"))
        given = self._of("command")
        if template := environment.get("GIT_TEMPLATE_DIR"):
            given.append(Setting("command", None, "init.templatedir", template))
        last = copy.pairs(given)
        copy.note_filters(self._of("local", "worktree"))
        # Git goes on without a filter that fails, unless it is required. Then it must have both directions.
        system[:0] = [(f"{name}.{way}", "cat") for name in copy.filters for way in ("clean", "smudge")]
        last += [(f"{name}.required", "true") for name in copy.filters]
        last += [("gc.auto", "0"), ("maintenance.auto", "false")]  # they would be killed with the command
        user += [(f"gpg.{kind}.program", str(self.folder / program)) for kind, program in PROGRAMS.items()]
        # Test suites make repositories in the temporary folder, and those go with it.
        unsigned = copy.write(as_text([("commit.gpgsign", "false"), ("tag.gpgsign", "false")]))
        user.append((f"includeif.gitdir:{self.folder.parent}/.path", str(unsigned)))
        if self._settings is not None:
            user.append(("hearth.copied", "true"))
        return {
            "GIT_CONFIG_SYSTEM": str(copy.write(as_text(system))),
            "GIT_CONFIG_GLOBAL": str(copy.write(as_text(user))),
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "include.path",
            "GIT_CONFIG_VALUE_0": str(copy.write(as_text(last))),
        }

    def divert_lfs(self) -> None:
        """For a command that only reads. To compare a file, LFS must store it somewhere."""
        with open(self.variables["GIT_CONFIG_VALUE_0"], "ab") as last:
            last.write(as_text([("lfs.storage", str(self.folder / "lfs"))]))

    def without_credentials(self, layout: Layout) -> Layout:
        """Config files that hold any are hidden. The repository's own is covered by a copy."""
        files = [path for path in self._copy.with_credentials if not self._paths.inside(path)]
        hidden: dict[Path, Access] = {path: "hidden" for path in files if layout.access(path) != "hidden"}
        local, covers = self._of("local"), {}
        if has_credentials(local):
            pairs = [pair for setting in local if (pair := without_credentials(setting.key, setting.value))]
            covers = {
                git / "config": self._copy.write(as_text(pairs)) for git in git_folders(self._paths.workspace)[:1]
            }
        return layout._replace(places=layout.places | hidden, covers=covers)

    def install(self, layout: Layout, environment: Mapping[str, str], hidden: Sequence[str]) -> str:
        """Put the scripts in place, with what they must know. Returns the PATH on which they stand in for git."""
        if not (git := shutil.which("git", path=environment["PATH"])):
            return environment["PATH"]
        workspace = self._paths.workspace
        known = {
            "git": git,
            "workspace": str(workspace),
            "config": self.variables["GIT_CONFIG_GLOBAL"],
            "hidden": "\n".join(hidden),
            "closed": "\n".join(map(str, [*protected(workspace), *(workspace / name for name in hidden)])),
            "blind_hooks": "\n".join(self._blind_hooks(layout)),
        }
        text = "".join(f"{name}={shlex.quote(value)}\n" for name, value in known.items())
        (self.folder / "variables").write_bytes(os.fsencode(text))
        scripts = {"bin/git": "git.sh", "check": "check.sh"} | dict.fromkeys(PROGRAMS.values(), "sign.sh")
        for name, source in scripts.items():
            shutil.copyfile(Path(__file__).with_name(source), self.folder / name)
            (self.folder / name).chmod(0o700)
        return os.pathsep.join([str(self.folder / "bin"), environment["PATH"]])

    def _blind_hooks(self, layout: Layout) -> Iterable[str]:
        """Each hook that names a hidden file, then that file. It might pass for want of it."""
        workspace, home = self._paths.workspace, self._paths.user_home
        folders = [*self._copy.hook_folders, *(git / "hooks" for git in git_folders(workspace))]
        folders += [workspace / setting.value for setting in self._of("local") if setting.key == "core.hookspath"]
        for hook in (hook for folder in folders for hook in real(folder).glob("*") if not hook.suffix):
            if layout.access(real(hook)) == "hidden" or not (os.path.isfile(hook) and os.access(hook, os.R_OK)):
                continue
            with hook.open("rb") as file:
                script = re.sub(r"(?m)^\s*#.*", "", os.fsdecode(file.read(_LONGEST_HOOK_BYTES)))
            for path in named_paths(script, home):
                if layout.access(path) == "hidden" and path not in (*layout.places, home / ".config", home / ".cache"):
                    yield from (str(hook), str(path))


def _pattern(name: str) -> str:
    return "/" + re.sub(r"\s", "?", re.sub(r"[*?\[\\]", r"\\\g<0>", name))
