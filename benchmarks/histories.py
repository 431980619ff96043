"""Real commits from git clones, for the benchmarks of commit messages and reviews."""

import subprocess
from pathlib import Path


def git(folder: Path, *words: str, stdin: str = "") -> str:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "gc.auto=0"]
    command = ["git", "-C", str(folder), *identity, *words]
    return subprocess.run(command, input=stdin.encode(), capture_output=True, check=True).stdout.decode(
        errors="replace"
    )


def clone_in(clones: Path, project: str) -> Path:
    """`project` is OWNER/NAME. Its clone may be called NAME or OWNER+NAME, and may be in a folder `repo` there."""
    folder = next(
        one for name in (project.replace("/", "+"), project.partition("/")[2]) if (one := clones / name).exists()
    )
    return folder / "repo" if (folder / "repo").exists() else folder


def working_copy(clone: Path, folder: Path) -> Path:
    git(clone, "clone", "--quiet", "--shared", "--no-checkout", ".", str(folder))
    return folder


def commits_of(clone: Path, count: int) -> list[tuple[str, str, dict[str, int]]]:
    """The hash, subject and changed lines by file of the latest commits that people made, without merges."""
    found = []
    log = git(
        clone,
        "log",
        f"-{count}",
        "--no-merges",
        "--min-parents=1",
        "--no-renames",
        "--numstat",
        "--format=%x00%h%n%an%n%s",
    )
    for entry in log.split("\0")[1:]:
        name, author, subject, *rows = entry.split("\n")
        sizes = {path: int(a) + int(b) for a, b, path in (row.split("\t") for row in rows if row) if a != "-"}
        if sizes and not author.endswith("[bot]"):
            found.append((name, subject, sizes))
    return found
