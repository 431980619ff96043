"""What a command may see and change, in a form that each kind of sandbox translates."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from hearth.services.agent.safety.paths import Paths, real
from hearth.services.agent.safety.sandbox.loopback import Loopback

# A "cache" is read-only, except that bubblewrap can take writes to it and throw them away.
Access = Literal["hidden", "read", "cache", "write"]

_HIDDEN = """/home /root /Users /tmp /var/tmp /run /var/run /mnt /media /Volumes /var/folders /var/spool /var/backups
    /etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/sudoers /etc/sudoers.d /etc/ssh /etc/ssl/private""".split()
_NEEDED = "/etc/resolv.conf /run/current-system".split()
_TOOLCHAINS = """.rustup .pyenv .nvm .volta .asdf .rbenv .sdkman .bun .deno .gem .local/bin .local/lib .local/pipx
    .local/share/uv/python .local/share/uv/tools .local/share/pipx .local/share/mise .local/share/pnpm
    .local/share/virtualenvs .cache/pypoetry/virtualenvs .cache/node .cache/ms-playwright""".split()
_CACHES = ".cargo .npm .m2 .gradle go/pkg".split()
_LOGINS = """.cargo/credentials .cargo/credentials.toml .m2/settings.xml .m2/settings-security.xml .gem/credentials
    .gradle/gradle.properties .npm/_logs .ssh .gnupg .aws .netrc .git-credentials""".split()
_TOOL_HOMES = "VIRTUAL_ENV CONDA_PREFIX RUSTUP_HOME JAVA_HOME GOROOT SSL_CERT_FILE".split()


class Report(NamedTuple):
    """Where to write how the command's first process ended, and what it left running."""

    path: Path
    lingers: bool  # what it left goes on, where it would be ended

    @property
    def words(self) -> list[str]:
        return [str(self.path), "lingers" if self.lingers else ""]


class Layout(NamedTuple):
    """Everything is readable, but for these. The deepest entry above a path decides."""

    places: dict[Path, Access]
    network: bool
    temp: Path
    covers: Mapping[Path, Path] = {}  # a read-only file, and what a command sees in its place
    loopback: Loopback | None = None  # what it has in place of the network
    job_ports: Sequence[int] = ()  # that the conversation's jobs without the network listen on
    report: Report | None = None

    def ordered(self) -> list[tuple[Path, Access]]:
        return sorted(self.places.items(), key=lambda item: len(item[0].parts))

    def access(self, path: Path) -> Access:
        return next((self.places[above] for above in (path, *path.parents) if above in self.places), "read")


def git_folders(workspace: Path) -> list[Path]:
    """Where git keeps this workspace's history. A `.git` file is believed only if the place that it names agrees."""
    pointer = workspace / ".git"
    if not pointer.is_file():
        return [pointer] if pointer.is_dir() and not pointer.is_symlink() else []
    try:
        own = real(workspace / pointer.read_text().removeprefix("gitdir:").strip())
        if own.is_relative_to(workspace):  # a command could have written all of that
            return []
        if own.parent.name == "worktrees" and real(own / (own / "gitdir").read_text().strip()) == pointer:
            return [own.parent.parent, own]
        if any(own.is_relative_to(above / ".git" / "modules") for above in workspace.parents):
            back = [line.partition("=") for line in (own / "config").read_text().splitlines()]
            if any(key.strip() == "worktree" and real(own / value.strip()) == workspace for key, _, value in back):
                return [own]
    except (OSError, ValueError):
        pass
    return []


def protected(workspace: Path) -> list[Path]:
    """What would run, or be obeyed, outside the sandbox later. Not all of these need exist."""
    repositories = git_folders(workspace)
    repositories += [found.parent for git in repositories for found in git.glob("modules/*/HEAD")]
    inside = [git / name for git in repositories for name in ("hooks", "config", "config.worktree", "commondir")]
    pointer = [workspace / ".git"] if (workspace / ".git").is_file() else []
    return [*inside, *pointer, workspace / ".hearth", workspace / ".agents"]


def layout_of(
    paths: Paths, environment: Mapping[str, str], extra: Mapping[Path, Access], temp: Path, *, network: bool
) -> Layout:
    home, workspace = paths.user_home, paths.workspace
    places: dict[Path, Access] = {}

    def add(access: Access, wanted: Iterable[Path | str]) -> None:
        places.update({path: access for path in map(real, wanted) if os.path.exists(path) and path != Path("/")})

    add("hidden", [*_HIDDEN, home, *paths.own])
    opened: list[Path | str] = [*_NEEDED, *(home / name for name in _TOOLCHAINS), *_programs(environment, paths)]
    # A link or a PATH entry must not open up a whole home, or Hearth's own folders.
    closed = [*places, home / ".local", home / ".config"]
    candidates = [path for path in map(real, opened) if not paths.inside(path) and not paths.private(path)]
    so_far = Layout(dict(places), network, temp)
    add(
        "read", [p for p in candidates if so_far.access(p) == "hidden" and not any(c.is_relative_to(p) for c in closed)]
    )
    cargo = Path(environment.get("CARGO_HOME") or home / ".cargo")
    add("cache", [cargo, *(home / name for name in _CACHES)])
    add("write", [workspace, temp, *git_folders(workspace)])
    for path, access in extra.items():
        add(access, [path])
    so_far = Layout(dict(places), network, temp)
    add("read", [path for path in protected(workspace) if so_far.access(real(path)) == "write"])
    logins = [real(path) for path in (*(home / name for name in _LOGINS), *cargo.glob("credentials*"), *paths.own)]
    add("hidden", [path for path in logins if so_far.access(path) != "hidden"])
    return Layout(places, network, temp)


def _programs(environment: Mapping[str, str], paths: Paths) -> list[Path]:
    """The folders on PATH, with the installations that they are part of."""
    found = [Path(value) for name in _TOOL_HOMES if (value := environment.get(name))]
    for entry in map(Path, environment["PATH"].split(os.pathsep)):
        if not entry.is_absolute():
            continue
        found += _python_behind(entry)
        # The workspace is writable, so a link in it cannot vouch for any other folder outside.
        if not paths.inside(entry):
            is_installation = entry.name in ("bin", "shims") and any(
                os.path.isdir(entry.parent / name) for name in ("lib", "libexec", "versions")
            )
            found += [entry, entry.parent] if is_installation else [entry]
    return [path for path in found if not paths.inside(path)]


def _python_behind(folder: Path) -> list[Path]:
    """The installation that a virtualenv's interpreter links to."""
    python = real(folder / "python")
    prefix = python.parent.parent
    return [prefix] if python.parent.name == "bin" and any(prefix.glob("lib/python3*/os.py")) else []
