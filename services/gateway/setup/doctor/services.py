"""Runs the services' own checkups, each in a process."""

import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import msgspec

from hearth.configs import posix
from hearth.services.lib.checkups import Finding, Order
from hearth.services.lib.redact import redact

# Each has a module `checkup`.
CHECKED = ("embedder", "inference", "agent", "memory", "indexer")
_AT_ONCE = 2  # a small board may have a model loaded meanwhile
_PATIENCE_SECONDS = 600


def checkups(order: Order) -> Iterator[Finding]:
    names = [name for name in CHECKED if name != "embedder" or not order.repair]  # which stores nothing
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        for findings in threads.map(lambda name: _checkup(name, order), names):
            yield from findings


def _checkup(name: str, order: Order) -> list[Finding]:
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", f"hearth.services.{name}.checkup"],
            input=msgspec.json.encode(order),
            capture_output=True,
            env=os.environ | {"PYTHONUTF8": "1"},
            timeout=None if order.repair else _PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return [Finding(name, "failed", f"Its checks took over {_PATIENCE_SECONDS} s.", "Check that the disk works.")]
    findings = [msgspec.json.decode(line, type=Finding) for line in done.stdout.splitlines() if line.startswith(b"{")]
    if done.returncode:
        last_words = redact(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        detail = f"Its checkup {posix.describe_exit(done.returncode)}. {last_words}".strip()
        fix = "Install Hearth again." if done.returncode > 0 else "Pull its model again with `hearth pull --force`."
        findings.append(Finding(name, "failed", detail, fix))
    return findings
