"""llama.cpp is installed when a local model is first needed. pip is real; the package is a stand-in."""

import json
import shutil
import signal

import pytest

from hearth.services.lib.models.catalog import chat_models
from hearth.services.lib.models.llama import VERSION, instructions
from hearth.services.lib.models.llama.plan import Host, plan_for
from tests.support.hearth_home import CHECKOUT, NOWHERE, SMALL_MODEL, is_gone, wait_for, write_files
from tests.support.hub import running_hub
from tests.support.wheel_index import claiming, running_index

HERE = instructions.of_processor()
FOREIGN = "NEON" if "NEON" not in HERE else "AVX2"


@pytest.fixture
def index(hearth, tmp_path):
    with running_index(hearth, tmp_path) as index:
        yield index


def test_search_needs_no_llama_and_the_first_answer_gets_the_prebuilt_wheel_during_the_download(hearth, index, shop):
    entry = chat_models()["qwen2.5-coder-1.5b"]
    hearth.only_models()
    index.offer_prebuilt()
    assert hearth.hits(shop, "add the tax")
    assert index.paths == []
    with running_hub() as hub:
        hub.files, hub.pause_at = {f"{entry.repo}/{entry.file}": SMALL_MODEL.read_bytes()}, 1000
        env = {"HF_ENDPOINT": hub.url, "HEARTH_AGENT_TOOLS": "false", "HEARTH_INFERENCE_MAX_OUTPUT": "2"}
        with hearth.start("-C", shop, "-p", "hi", "-m", entry.name, "--json", env=env) as asking:
            wait_for(lambda: hub.ranges and (index.site / "llama_cpp").exists(), 60)
            hub.go_on.set()
            out, err = asking.communicate()
    assert json.loads(out)["stats"]["output_tokens"], err
    assert "Installing llama.cpp" in err
    assert not any("simple" in path for path in index.paths)


def test_a_killed_build_is_resumed_by_the_terminal_that_waited_and_is_kept_for_the_next_clone(hearth, index):
    index.offer_source(claiming(HERE))
    hearth.env["HEARTH_INFERENCE_WHEEL_INDEX"] = NOWHERE
    waiting = index.steps.with_name("waiting")
    with hearth.start("pull", "llama.cpp", env={"STAND_IN_WAITS": "1"}) as first:
        compiler = int(wait_for(lambda: waiting.exists() and waiting.read_text(), 60))
        with hearth.start("pull", "llama.cpp") as second:
            said = next(line for line in second.stderr if line.startswith("Compiling"))
            assert said == "Compiling llama.cpp: 50%, under a minute left\n"
            first.send_signal(signal.SIGKILL)
            assert "The interrupted build of llama.cpp goes on" in second.stderr.read()
        assert (second.returncode, is_gone(compiler)) == (0, True)
        assert "No prebuilt wheel" in first.stderr.read()
    assert index.steps.read_text() == "abcd"
    assert sum(path.endswith(".tar.gz") for path in index.paths) == 1
    for part in index.site.glob("llama_cpp*"):
        shutil.rmtree(part)
    index.paths.clear()
    assert hearth.json("pull", "llama.cpp")["path"] == str(index.site / "llama_cpp")
    assert (index.paths, index.steps.read_text()) == ([], "abcd")


def test_a_wheel_that_does_not_suit_and_a_recipe_that_fails_give_way_to_the_makers_build(hearth, index):
    index.offer_prebuilt(claiming([FOREIGN]))
    index.offer_source(claiming(HERE))
    said = hearth.run("pull", "llama.cpp", env={"STAND_IN_FAILS": "tuned"}).stderr
    assert f"it uses {FOREIGN}, which this processor lacks" in said
    assert "The build failed (llama.cpp:1:1: error: no such thing)" in said
    assert index.steps.read_text() == "ABCD"
    assert (index.site / "llama_cpp/__init__.py").read_text() == claiming(HERE)


def test_nothing_is_installed_offline_or_against_the_users_wish_or_with_no_means(hearth, index, shop):
    assert "offline, so it does not install" in hearth.run("-C", shop, "-p", "hi", "--offline", status=1).stderr
    assert "offline, so it does not install" in hearth.run("pull", "llama.cpp", "--offline", status=1).stderr
    (index.site.parents[2] / ".no-llama").touch()
    assert "Run `hearth pull llama.cpp`" in hearth.run("-C", shop, "-p", "hi", status=1).stderr
    hearth.run("pull", "smollm2-135m")
    assert index.paths == []
    assert "needs a C++ compiler" in hearth.run("pull", "llama.cpp", status=1, env={"PATH": "", "CXX": ""}).stderr
    assert not list(index.site.glob("*llama*"))


@pytest.mark.parametrize(
    ("code", "status", "said"),
    [
        (claiming(HERE), "ok", "all that this processor has"),
        (claiming([]), "warning", "It uses no vector instructions. This processor also has"),
        (claiming([*HERE, FOREIGN]), "failed", f"built for {FOREIGN}, which this processor lacks"),
        ("import os; os.kill(os.getpid(), 4)", "failed", "killed by SIGILL"),
    ],
    ids=["suits", "slow", "foreign", "crashes"],
)
def test_doctor_compares_the_builds_instructions_with_the_processors(hearth, tmp_path, monkeypatch, code, status, said):
    from hearth.services.inference import checkup
    from hearth.services.lib.checkups import Order

    monkeypatch.setenv("PYTHONPATH", str(write_files(tmp_path / "build", {"llama_cpp.py": code})))
    finding = next(checkup.examine(Order(hearth.home, hearth.context())))
    assert (finding.name, finding.status, said in finding.detail) == ("llama.cpp", status, True)
    assert ("hearth pull --force llama.cpp" in finding.fix) == (status != "ok")


X86 = Host("Linux", "x86_64", frozenset({"AVX", "AVX2", "F16C", "FMA", "BMI2"}), compiler=True)
CUDA = X86._replace(nvidia=True, cuda_driver=(12, 8), cuda_libraries=(12,), capability=8.6)
PI_5 = Host("Linux", "aarch64", frozenset({"NEON", "DOTPROD"}), compiler=True)


@pytest.mark.parametrize(
    ("host", "variant", "gpu"),
    [
        (X86, "cpu", False),
        (X86._replace(instructions=frozenset({"AVX"})), "", False),
        (X86._replace(cmake_args="-DGGML_VULKAN=on"), "", False),
        (CUDA, "cu125", True),
        (CUDA._replace(cuda_driver=(12, 2)), "cu122", True),
        (CUDA._replace(cuda_driver=(13, 1), cuda_libraries=(13, 12)), "cu130", True),
        (CUDA._replace(cuda_driver=(13, 1), cuda_libraries=(13, 12), capability=6.1), "cu125", True),
        (CUDA._replace(cuda_libraries=()), "cpu", False),
        (CUDA._replace(capability=5.2, nvcc="/opt/nvcc"), "", True),
        (Host("Darwin", "arm64", frozenset(), compiler=False), "metal", True),
        (Host("Darwin", "x86_64", frozenset(), compiler=True), "", False),
        (PI_5, "", False),
        (PI_5._replace(compiler=False), "cpu", False),
        (PI_5._replace(instructions=frozenset({"NEON"})), "cpu", False),
        (PI_5._replace(nvidia=True, nvcc="/usr/local/cuda/bin/nvcc"), "", True),
    ],
)
def test_a_prebuilt_wheel_is_taken_only_where_it_suits(host, variant, gpu):
    planned = plan_for(host)
    assert (planned.variant, planned.gpu, bool(planned.reason)) == (variant, gpu, not variant)


def test_an_arm_processors_instructions_are_read_and_the_pinned_version_is_the_one_installed(tmp_path):
    root = write_files(tmp_path, {"proc/cpuinfo": "processor\t: 0\nFeatures\t: fp asimd fphp asimdhp asimddp\n"})
    assert instructions.of_processor(root) == {"NEON", "FP16_VA", "DOTPROD"}
    assert f"llama_cpp_python=={VERSION}" in (CHECKOUT / "constraints.txt").read_text().split()
