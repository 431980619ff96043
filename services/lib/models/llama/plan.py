"""Which of the maker's prebuilt wheels suits a machine, and how to compile for it otherwise."""

import ctypes
import functools
import os
import platform
import re
import shutil
from typing import NamedTuple

from hearth.configs import accelerators
from hearth.services.lib.models.llama import instructions

_X86_WHEELS_NEED = frozenset({"AVX2", "F16C", "FMA", "BMI2"})
_CUDA_VERSIONS = ((13, 2), (13, 0), (12, 5), (12, 4), (12, 3), (12, 2), (12, 1), (11, 8))  # that have wheels
# The compute capabilities that each major version's wheels have code for.
_CAPABILITIES = {13: (7.5, 99.0), 12: (6.0, 99.0), 11: (6.0, 8.9)}
_CUDA_PROGRAMS = "/usr/local/cuda/bin"


class Host(NamedTuple):
    system: str
    machine: str
    instructions: frozenset[str]
    compiler: bool
    cmake_args: str = ""  # the user's own
    nvidia: bool = False
    nvcc: str = ""
    cuda_driver: tuple[int, ...] = ()  # the newest CUDA that the driver runs
    cuda_libraries: tuple[int, ...] = ()  # the major versions that can be loaded, since no wheel brings its own
    capability: float = 0.0


class Plan(NamedTuple):
    variant: str  # a folder of the maker's index; empty if no wheel there suits
    reason: str = ""  # why none does
    nvcc: str = ""  # compile for CUDA, with this
    gpu: bool = False


def plan_for(host: Host) -> Plan:
    if host.cmake_args:
        return Plan("", "CMAKE_ARGS is set")
    if (host.system, host.machine) == ("Darwin", "arm64"):
        return Plan("metal", gpu=True)
    is_x86 = (host.system, host.machine) == ("Linux", "x86_64")
    nvcc = host.nvcc if host.nvidia and host.compiler else ""
    if is_x86 and host.instructions >= _X86_WHEELS_NEED and (variant := _cuda_variant(host)):
        return Plan(variant, nvcc=nvcc, gpu=True)
    if nvcc:
        return Plan("", "No prebuilt wheel suits this GPU and its CUDA", nvcc, gpu=True)
    if is_x86:
        missing = _X86_WHEELS_NEED - host.instructions
        return Plan("", f"The prebuilt wheels need {instructions.listed(missing)}") if missing else Plan("cpu")
    if (host.system, host.machine) == ("Linux", "aarch64"):
        if "DOTPROD" in host.instructions and host.compiler:
            return Plan("", "The prebuilt wheel does not use this processor's DOTPROD")
        return Plan("cpu")
    return Plan("", f"There is no prebuilt wheel for {host.system} on {host.machine}")


def _cuda_variant(host: Host) -> str:
    for major, minor in _CUDA_VERSIONS:
        lowest, highest = _CAPABILITIES[major]
        if major in host.cuda_libraries and (major, minor) <= host.cuda_driver and lowest <= host.capability <= highest:
            return f"cu{major}{minor}"
    return ""


@functools.cache
def this_host() -> Host:
    compilers = (*os.environ.get("CXX", "").split()[:1], "c++", "g++", "clang++")
    host = Host(
        platform.system(),
        platform.machine(),
        instructions.of_processor(),
        any(map(shutil.which, compilers)),
        os.environ.get("CMAKE_ARGS", "").strip(),
    )
    if not any(card.kind in ("nvidia", "jetson") for card in accelerators.find()):
        return host
    driver = re.search(r"CUDA(?: UMD)? Version\s*: (\d+)\.(\d+)", accelerators.nvidia_smi())
    capabilities = re.findall(r"\d+\.\d+", accelerators.nvidia_smi("--query-gpu=compute_cap", "--format=csv,noheader"))
    return host._replace(
        nvidia=True,
        nvcc=shutil.which("nvcc") or shutil.which("nvcc", path=_CUDA_PROGRAMS) or "",
        cuda_driver=tuple(map(int, driver.groups())) if driver else (),
        cuda_libraries=tuple(major for major in _CAPABILITIES if _can_load(f"libcublas.so.{major}")),
        capability=min(map(float, capabilities), default=0.0),
    )


def _can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
