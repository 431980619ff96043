"""What Hearth costs on the lite tier a minute after use, while it still watches Django. Linux only.

python -m benchmarks.device.idle
"""

import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.device import processes
from benchmarks.harness import fresh_hearth, package, print_machine

MEASURED_SECONDS = 60


def cpu_seconds(process) -> float:
    """From the scheduler, since the usual figure counts in hundredths of a second."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e9


def files_under(folder: Path) -> dict[Path, tuple[int, int]]:
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.rglob("*")}


def main() -> None:
    print_machine()
    settings = {"HEARTH_TIER": "lite", "HEARTH_MODEL": "smollm2-135m", "HEARTH_INFERENCE_MAX_OUTPUT": "32"}
    with tempfile.TemporaryDirectory() as scratch, fresh_hearth(**settings) as hearth:
        folder = shutil.copytree(package("django==5.2.7") / "django", Path(scratch, "django"))
        hearth.run("index", folder)
        (folder / "extra.py").write_text("def before_idling():\n    pass\n")
        hearth.run("-C", folder, "memory", "add", "We deploy on Fridays.")
        hearth.run("-C", folder, "-p", "Where is the CSRF token validated?")
        time.sleep(60)
        alive = processes.everyone(hearth)
        sizes = {name: processes.pss_mb(process) for process, name in alive.items()}
        print(f"PSS: {sum(sizes.values()):.0f} MB ({', '.join(f'{n} {size:.0f}' for n, size in sizes.items())})")
        print(f"RSS: {sum(process.memory_info().rss for process in alive) / 2**20:.0f} MB")
        assert sorted(sizes) == ["indexer", "supervisor"], "a service has not stopped"
        cpu, files = sum(map(cpu_seconds, alive)), files_under(Path(hearth.home.state))
        time.sleep(MEASURED_SECONDS)
        print(f"CPU: {(sum(map(cpu_seconds, alive)) - cpu) / MEASURED_SECONDS:.3%} of one core")
        print(f"files written: {len(files.items() ^ files_under(Path(hearth.home.state)).items())}")
        (index,) = hearth.home.indexes.glob("*/index.db-wal")
        before = index.stat().st_mtime_ns
        (folder / "extra.py").write_text("def after_idling():\n    pass\n")
        time.sleep(1)
        print(f"a save is indexed with no request: {index.stat().st_mtime_ns != before}")


if __name__ == "__main__":
    main()
