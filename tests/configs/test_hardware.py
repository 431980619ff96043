import os

from hearth.configs import accelerators, hardware
from tests.support.hearth_home import write_files


def test_detect_names_a_gpu_that_the_build_cannot_use_and_how_to_get_one_that_can(hearth, tmp_path):
    """A script stands in for the driver's program."""
    write_files(tmp_path, {"bin/nvidia-smi": "#!/bin/sh\necho 'NVIDIA Card, Ti, 8192, 4096'\n"})
    (tmp_path / "bin/nvidia-smi").chmod(0o700)
    found = hearth.json("detect", env={"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"})
    assert [(gpu["name"], gpu["total"], gpu["free"]) for gpu in found["gpus"]] == [("NVIDIA Card, Ti", 2**33, 2**32)]
    assert ("hearth pull --force llama.cpp" in found["advice"]) == (found["llama_build"] == "cpu")
    small = hearth.json("detect", env={"HEARTH_INFERENCE_MEMORY_GIGABYTES": "2"})["recommended"]
    assert small["memory"] <= 2 * 10**9


def test_a_jetsons_gpu_shares_the_machines_memory(tmp_path):
    write_files(tmp_path, {"proc/device-tree/model": "NVIDIA Jetson Orin Nano\0"})
    (gpu,) = accelerators.find(tmp_path)
    assert (gpu.kind, gpu.name, gpu.shared, gpu.total) == (
        "jetson",
        "NVIDIA Jetson Orin Nano",
        True,
        hardware.memory().total,
    )
