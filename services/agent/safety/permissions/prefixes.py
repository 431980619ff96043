"""The prefix that "always" offers for a command, such as `pytest *`: the words that say what kind of work it does."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from hearth.services.agent.safety.permissions.commands import SHELLS, WRAPPERS

# With these, the arguments decide what is run or destroyed.
_NO_PREFIX = frozenset(
    """eval source . export set alias trap find awk gawk sed rm rmdir mv cp ln dd tee truncate shred chmod chown kill
    pkill killall ssh scp rsync tar if then else elif fi for while until do done case esac ! { } [ [[""".split()
).union(SHELLS, WRAPPERS)
_INTERPRETER = re.compile(r"(?:python|pypy)[\d.]*|node|ruby|perl|php|lua|tsx|ts-node")
_HAS_SUBCOMMANDS = frozenset(
    """git hg gh npm pnpm yarn bun deno pip pip3 uv poetry pdm hatch pipenv conda cargo go dotnet bundle gem composer
    docker podman kubectl terraform ruff make just task rake mvn mvnw gradle gradlew manage.py""".split()
)
_RUNS_ANOTHER = re.compile(
    r"(?:npx|bunx|uvx|(?:uv|poetry|pdm|hatch|pipenv) run|(?:npm|pnpm|yarn|bundle) (?:exec|dlx)) "
)
_RUNS_A_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun|deno|go|composer) (?:run|run-script|task)|uv pip")
_DISCARDS = re.compile(
    r"git (?:reset|clean|checkout|restore|switch|rm|push|rebase|stash|branch|tag|worktree|bisect|submodule|gc|prune"
    r"|reflog|update-ref|filter-\w+)|deno eval|(?:docker|podman|kubectl|terraform|gh|conda) .*"
)
# These choose the environment, and not what is run in it.
_UV_OPTIONS = re.compile(
    r"^uv run(?: (?:(?:--(?:group|extra|python|package)[ =]|-p )\w[\w.-]*(?= )"
    r"|(?:-q|--(?:quiet|frozen|locked|no-sync|dev|no-dev|all-extras|all-groups))(?= )))+"
)
# One answer covers each way of writing a command, also the one that Hearth's own check uses.
_SPELLINGS = (
    (r"^(uv run )?python3 ", r"\1python "),
    (r"^(uv run )?python -m pytest ", r"\1pytest "),
    (r"^npm run test ", "npm test "),
)
_PLAIN_WORD = re.compile(r"[\w./][\w./:@+-]*")


def prefix_of(words: Sequence[str], folder: Path, *, network: bool) -> str:
    """Empty if only the exact line can be allowed. With the network, a program's name alone is too wide."""
    if options := _UV_OPTIONS.match(shlex.join(words)):
        words = [*words[:2], *words[len(options[0].split()) :]]
    count = _length(words, folder)
    if count < (2 if network else 1) or not all(
        _PLAIN_WORD.fullmatch(w) or w in ("-m", "--test") for w in words[:count]
    ):
        return ""
    prefix = " ".join([*words[:count], "*"])
    for other, usual in _SPELLINGS:
        prefix = re.sub(other, usual, prefix)
    return prefix


def _length(words: Sequence[str], folder: Path) -> int:
    if not words or words[0].startswith("-") or (name := os.path.basename(words[0])) in _NO_PREFIX:
        return 0
    line = " ".join([name, *words[1:3]])
    second = words[1] if len(words) > 1 else ""
    if runner := _RUNS_ANOTHER.match(line):
        return _after(len(runner[0].split()), words, folder)
    if _INTERPRETER.fullmatch(name):
        if second == "--test":
            return 2
        if second == "-m":
            return _after(2, words, folder)
        return _after(1, words, folder) if os.path.isfile(folder / second) else 0
    if name not in _HAS_SUBCOMMANDS:
        return 1
    if not second or _DISCARDS.fullmatch(f"{name} {second}"):
        return 0
    if _RUNS_A_SCRIPT.fullmatch(f"{name} {second}"):
        return 3 if len(words) > 2 else 0
    return 2


def _after(count: int, words: Sequence[str], folder: Path) -> int:
    inner = _length(words[count:], folder)
    return count + inner if inner else 0
