"""Vector instructions, by llama.cpp's names: those that this processor has, and those that a build uses."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from hearth.configs import accelerators, posix
from hearth.configs.errors import HearthError

_LINUX_FLAGS = {
    "SSSE3": "ssse3",
    "AVX": "avx",
    "AVX2": "avx2",
    "F16C": "f16c",
    "FMA": "fma",
    "BMI2": "bmi2",
    "AVX_VNNI": "avx_vnni",
    "AVX512": "avx512f",
    "AVX512_VBMI": "avx512vbmi",
    "AVX512_VNNI": "avx512_vnni",
    "AVX512_BF16": "avx512_bf16",
    "AMX_INT8": "amx_int8",
    "NEON": "asimd",
    "FP16_VA": "asimdhp",
    "DOTPROD": "asimddp",
    "MATMUL_INT8": "i8mm",
    "SVE": "sve",
}
# Under hw.optional. llama-cpp-python leaves AVX out on an Intel Mac.
_MACOS_NAMES = {
    "NEON": "neon",
    "FP16_VA": "arm.FEAT_FP16",
    "DOTPROD": "arm.FEAT_DotProd",
    "MATMUL_INT8": "arm.FEAT_I8MM",
}
# Without one of these that the processor has, quantized weights are multiplied by much slower code.
ESSENTIAL = frozenset({"AVX2", "F16C", "FMA", "NEON", "DOTPROD"})
_PROBE = "import llama_cpp as l; print(int(l.llama_supports_gpu_offload()), l.llama_print_system_info().decode())"
_PROBE_SECONDS = 300


class Build(NamedTuple):
    instructions: frozenset[str]
    gpu: bool


def of_processor(root: Path = Path("/")) -> frozenset[str]:
    """Empty where the system does not say."""
    if platform.system() == "Darwin":
        listed = accelerators.output_of("/usr/sbin/sysctl", "hw.optional").splitlines()
        return frozenset(name for name, key in _MACOS_NAMES.items() if f"hw.optional.{key}: 1" in listed)
    line = re.search(r"^(?:flags|Features)\s*:(.*)", accelerators.text_of(root / "proc/cpuinfo"), re.MULTILINE)
    flags = line[1].split() if line else []
    return frozenset(name for name, flag in _LINUX_FLAGS.items() if flag in flags)


def of_build(folder: Path | None = None) -> Build:
    """Load the installed build, or the one in `folder`. It has a process of its own, which an unfit one may crash."""
    environment = os.environ | {"PYTHONPATH": str(folder)} if folder else None
    command = [sys.executable, "-P", "-c", _PROBE]
    try:
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, errors="replace", timeout=_PROBE_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise HearthError(f"loading it took over {_PROBE_SECONDS} s") from None
    if done.returncode < 0:
        raise HearthError(f"the process that loaded it {posix.describe_exit(done.returncode)}")
    if done.returncode:
        raise HearthError(done.stderr.strip().rpartition("\n")[2].rstrip("."))
    said = done.stdout.strip().rpartition("\n")[2]
    known = _MACOS_NAMES if platform.system() == "Darwin" else _LINUX_FLAGS
    return Build(frozenset(re.findall(r"(\w+) = 1\b", said)).intersection(known), said.startswith("1"))


def lacking(build: Build, processor: frozenset[str]) -> frozenset[str]:
    """What the build uses and the processor is known not to have."""
    return build.instructions - processor if processor else frozenset()


def listed(names: frozenset[str]) -> str:
    return ", ".join(name for name in _LINUX_FLAGS if name in names) or "no vector instructions"
