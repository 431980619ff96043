"""The GPUs of this machine, whether or not llama.cpp was built to use them."""

import os
import platform
import shutil
import subprocess
from pathlib import Path
from typing import Literal

import msgspec

from hearth.configs import hardware

_WSL_PROGRAMS = "/usr/lib/wsl/lib"


class Accelerator(msgspec.Struct, frozen=True):
    kind: Literal["nvidia", "apple", "jetson"]
    name: str
    total: int
    free: int
    shared: bool = False  # its memory is the machine's own


def find(root: Path = Path("/")) -> list[Accelerator]:
    if platform.system() == "Darwin" and platform.machine() == "arm64":
        return [_sharing("apple", output_of("/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string") or "Apple silicon")]
    board = text_of(root / "proc/device-tree/model")
    if "Jetson" in board or (root / "etc/nv_tegra_release").exists():
        return [_sharing("jetson", board or "NVIDIA Jetson")]
    query = ("--query-gpu=name,memory.total,memory.free", "--format=csv,noheader,nounits")
    cards = []
    for line in nvidia_smi(*query).splitlines():
        name, *sizes = (cell.strip() for cell in line.rsplit(",", 2))
        if len(sizes) == 2 and all(map(str.isdigit, sizes)):
            cards.append(Accelerator("nvidia", name, int(sizes[0]) * 2**20, int(sizes[1]) * 2**20))
        elif len(sizes) == 2:  # a board without memory of its own reports N/A
            cards.append(_sharing("nvidia", name))
    return cards


def nvidia_smi(*arguments: str) -> str:
    program = shutil.which("nvidia-smi") or shutil.which("nvidia-smi", path=_WSL_PROGRAMS)
    return output_of(program, *arguments) if program else ""


def processor_name() -> str:
    lines = (line.partition(":") for line in text_of(Path("/proc/cpuinfo")).splitlines())
    names = (value.strip() for key, _, value in lines if key.strip() in ("model name", "Model"))
    return next(names, "") or platform.processor() or platform.machine()


def _sharing(kind: Literal["nvidia", "apple", "jetson"], name: str) -> Accelerator:
    memory = hardware.memory()
    return Accelerator(kind, name, memory.total, memory.available, shared=True)


def text_of(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).strip("\0\n")
    except OSError:
        return ""


def output_of(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=5, check=True).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""
