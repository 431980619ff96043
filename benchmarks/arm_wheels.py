"""Whether Hearth installs on 64-bit ARM Linux: pip fetches a wheel of every core dependency, at its pinned version.

python -m benchmarks.arm_wheels [--glibc 2.31] [--python 3.11 3.12 3.13]
"""

import argparse
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
# The package index has only its source; see docs/install.md for how it is installed.
COMPILED = "llama-cpp-python"
OLDEST_GLIBC = 17  # manylinux2014, the first standard with ARM


def requirements() -> list[str]:
    core = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [line for line in core if not line.startswith(COMPILED)]


def glibc_needed(wheel: str) -> int:
    return min(map(int, re.findall(r"manylinux_2_(\d+)_", wheel)), default=OLDEST_GLIBC)


def check(python: str, glibc: int) -> bool:
    # Given one tag, pip does not go on to the older ones.
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(OLDEST_GLIBC, glibc + 1))]
    with tempfile.TemporaryDirectory() as folder:
        words = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:", "--dest", folder]
        words += ["--python-version", python, *(f"--platform={tag}_aarch64" for tag in tags)]
        done = subprocess.run([*words, "-c", "constraints.txt", *requirements()], cwd=CHECKOUT, capture_output=True)
        wheels = sorted(path.name for path in Path(folder).iterdir())
    if done.returncode:
        print(f"Python {python}: not every dependency has a wheel.\n{(done.stdout + done.stderr).decode()}")
        return False
    native = [wheel for wheel in wheels if "aarch64" in wheel]
    newest = max(map(glibc_needed, native))
    needing = ", ".join(wheel.partition("-")[0] for wheel in native if glibc_needed(wheel) == newest)
    print(f"Python {python}: {len(wheels)} wheels, {len(native)} native. They need glibc 2.{newest} ({needing}).")
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", nargs="+", default=["3.11", "3.12", "3.13"])
    parser.add_argument(
        "--glibc", default="2.31", help="2.31 on JetPack 5 and Raspberry Pi OS 11, 2.35 on JetPack 6, 2.36 on OS 12"
    )
    arguments = parser.parse_args()
    passed = [check(python, int(arguments.glibc.partition(".")[2])) for python in arguments.python]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
