"""How many planted secrets are masked, and how many lines of real projects, beside detect-secrets.

python -m benchmarks.secret_detection [--set tuning|unseen] [--seed N] [--show] [FOLDER ...]

A secret counts as found by Hearth if none of it is left, and by detect-secrets if it reports anything on that line.
Every line that is masked in a FOLDER counts as a false alarm, made-up passwords in its tests too.
"""

import argparse
import json
import random
import re
import resource
import string
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from benchmarks.harness import CACHE, print_machine
from hearth.configs.textfile import decode_text
from hearth.services.lib.files.credentials import is_secret_name
from hearth.services.lib.redact import redact

_PEER = CACHE / "detect-secrets-1.5.0"
_COPIES = 10
_WORDS = "amber basil cedar delta ember fjord grove heron island juniper kettle lantern meadow otter plum river".split()
_ALPHANUMERIC = string.ascii_letters + string.digits
Lines = set[tuple[str, int]]


def made_up(kind: str, rng: random.Random) -> str:
    def drawn(letters: str, least: int, most: int) -> str:
        return "".join(rng.choices(letters, k=rng.randint(least, most)))

    a, b, c = rng.sample(_WORDS, 3)
    if kind == "key":
        base64 = f"{drawn(_ALPHANUMERIC, 1, 1)}{drawn(_ALPHANUMERIC + '+/', 42, 42)}="
        uuid = "-".join(drawn("0123456789abcdef", size, size) for size in (8, 4, 4, 4, 12))
        return rng.choice([drawn("0123456789abcdef", 32, 64), drawn(_ALPHANUMERIC, 20, 48), base64, uuid])
    styles = [drawn(_ALPHANUMERIC, 10, 20), a + b.title() + c.title(), f"{a}-{b}-{c}", f"{a}{rng.randint(10, 2030)}"]
    if kind == "password":
        symbols = drawn(_ALPHANUMERIC, 1, 1) + drawn(_ALPHANUMERIC + "!@#$%^*_-+", 11, 19)
        styles += [symbols, f"{a.title()}{rng.choice('@#_.')}{rng.randint(1990, 2030)}!"]
    return rng.choice(styles)


def plant(files: dict[str, str], seed: int, folder: Path) -> list[tuple[str, int, str]]:
    """Each secret's file, line and value."""
    rng, planted = random.Random(seed), []
    for copy in range(_COPIES):
        (folder / str(copy)).mkdir()
        for name, template in files.items():
            lines = template.split("\n")
            for number, line in enumerate(lines):
                if slot := re.search(r"«(\w+)»", line):
                    planted.append((f"{copy}/{name}", number + 1, made_up(slot[1], rng)))
                    lines[number] = line.replace(slot[0], planted[-1][2])
            (folder / str(copy) / name).write_text("\n".join(lines))
    return planted


def texts_in(folder: Path) -> dict[str, str]:
    """Less the credential files, which no tool reads."""
    paths = [path for path in sorted(folder.rglob("*")) if path.is_file() and not is_secret_name(path.name)]
    texts = {str(path.relative_to(folder)): decode_text(path.read_bytes()) for path in paths}
    return {name: text for name, text in texts.items() if text and ".git" not in Path(name).parts}


def by_peer(folder: Path) -> tuple[Lines, float]:
    """The lines that detect-secrets reports with its default rules, and its processor time."""
    if not (_PEER / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", _PEER], check=True)
        subprocess.run([_PEER / "bin/pip", "install", "-q", "detect-secrets==1.5.0"], check=True, capture_output=True)
        (_PEER / "ready").touch()
    before = _children_seconds()
    command = [_PEER / "bin/detect-secrets", "--cores", "1", "scan", "--all-files", "--no-verify"]
    results = json.loads(subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout)["results"]
    lines = {(name, one["line_number"]) for name, found in results.items() for one in found}
    return lines, _children_seconds() - before


def _children_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def report_recall(name: str, seed: int, *, peer: bool, show: bool) -> None:
    files = tomllib.loads(Path(__file__).with_name(f"secret_files_{name}.toml").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        planted = plant(files, seed, Path(scratch))
        masked = {path: redact(Path(scratch, path).read_text()).split("\n") for path, _, _ in planted}
        reported = by_peer(Path(scratch))[0] if peer else set()
    missed = [
        (path, line)
        for path, line, value in planted
        if any(value[at : at + 6] in masked[path][line - 1] for at in range(len(value) - 5))
    ]
    print(f"{len(planted)} secrets in {len(files)} kinds of file ({name}, seed {seed})")
    print(f"  Hearth found {1 - len(missed) / len(planted):.1%}")
    if peer:
        print(f"  detect-secrets found {sum(one[:2] in reported for one in planted) / len(planted):.1%}")
    for path, line in missed if show else ():
        print(f"    {path}: {masked[path][line - 1].strip()}")


def report_false_alarms(folder: Path, *, peer: bool, show: bool) -> None:
    texts, began = texts_in(folder), time.process_time()
    masked = {name: redact(text) for name, text in texts.items()}
    seconds = time.process_time() - began
    alarms = [
        f"{name}:{number}: {old.strip()[:160]}"
        for name, text in texts.items()
        for number, (old, new) in enumerate(zip(text.split("\n"), masked[name].split("\n"), strict=True), 1)
        if old != new
    ]
    total = sum(text.count("\n") for text in texts.values())

    def told(count: int, seconds: float) -> str:
        return f"{count} lines, {count / total * 20_000:.2f} in 20,000, in {seconds:.1f} s of processor time"

    print(f"{folder.name}: {total:,} lines\n  Hearth masked {told(len(alarms), seconds)}")
    if peer:
        lines, seconds = by_peer(folder)
        print(f"  detect-secrets reported {told(sum(name in texts for name, _ in lines), seconds)}")
    for alarm in alarms if show else ():
        print(f"    {alarm}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--set", choices=("tuning", "unseen"), default="tuning")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--show", action="store_true", help="list Hearth's misses and false alarms")
    options = parser.parse_args()
    print_machine()
    report_recall(options.set, options.seed, peer=not options.no_peer, show=options.show)
    for folder in options.folders:
        report_false_alarms(folder.resolve(), peer=not options.no_peer, show=options.show)


if __name__ == "__main__":
    main()
