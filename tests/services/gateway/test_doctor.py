import os
import signal

import pytest

from hearth.bus.rendezvous import read_endpoint
from hearth.services.agent import checkup as agent
from hearth.services.agent.safety.sandbox import backends
from hearth.services.gateway.setup.doctor import machine, services
from hearth.services.indexer import checkup as indexer
from hearth.services.inference import checkup as inference
from hearth.services.lib.checkups import Order
from tests.support.hearth_home import MODELS, SMALL_MODEL, wait_for, write_files
from tests.support.mishaps import writes_in


def order(hearth, workspace="/", **flags):
    return Order(hearth.home, hearth.context(workspace, **flags))


def test_a_sound_hearth_passes_and_is_left_as_it_was(hearth, shop):
    hearth.only_models(**{SMALL_MODEL.name: SMALL_MODEL})
    hearth.run("-C", shop, "tool", "remember", '{"text": "I play the cello"}')
    hearth.run("-C", shop, "tool", "read_file", '{"path": "shop/tax.py"}')
    hearth.run("index", shop)
    hearth.run("down")
    before = writes_in(hearth.folder)
    report = hearth.json("-C", shop, "doctor")
    checks = {check["name"]: check for check in report["checks"]}
    assert (report["ok"], writes_in(hearth.folder)) == (True, before)
    assert {"settings", "home", "disk", "daemon", "sandbox", "watching", "conversations"} <= checks.keys()
    assert checks["audio"]["status"] in ("ok", "warning")
    assert all("intact" in checks[name]["detail"] for name in ("memory", "indexes", "undo"))
    assert [checks[name]["status"] for name in ("model", "embedding", "sandbox")] == ["ok"] * 3


def test_each_failure_comes_with_its_fix_even_when_the_settings_are_wrong(hearth, tmp_path):
    with SMALL_MODEL.open("rb") as whole:
        files = {SMALL_MODEL.name: whole.read(5_000_000), "minilm/model.onnx": "half"}
    files["minilm/tokenizer.json"] = (MODELS / "minilm/tokenizer.json").read_bytes()
    hearth.env["HEARTH_MODELS"] = str(write_files(tmp_path / "models", files))
    write_files(hearth.folder, {"config.toml": "ofline = true", "data": "a file in the folder's place"})
    said = hearth.run("doctor", status=1).stdout
    fixes = ("Did you mean 'offline'", "HEARTH_HOME", "pull --force smollm2-135m", "pull --force minilm")
    assert ([fix for fix in fixes if fix not in said], said.splitlines()[-1][:10]) == ([], "4 failures")


@pytest.mark.parametrize(
    ("flags", "status", "fix"),
    [
        ({"inference.memory_gigabytes": 0.1}, "failed", "smaller model"),
        ({"model": "qwen3.5-4b"}, "failed", "hearth pull qwen3.5-4b"),
        ({"model": "/no/such.gguf"}, "failed", "Check the path"),
        ({"model": "openrouter:any"}, "failed", "OPENROUTER_API_KEY"),
        ({"model": "ollama:any"}, "ok", ""),  # whose server is not there, and is not asked
    ],
)
def test_the_chosen_model(hearth, flags, status, fix):
    hearth.only_models(**{SMALL_MODEL.name: SMALL_MODEL})
    finding = next(one for one in inference.examine(order(hearth, **flags)) if one.name == "model")
    assert (finding.status, fix in finding.fix) == (status, True), finding


def test_no_sandbox_is_a_warning_unless_one_was_chosen(hearth, monkeypatch):
    monkeypatch.setattr(backends, "_probed", lambda *_: None)
    found = [next(agent.examine(order(hearth, **{"tools.sandbox": kind}))) for kind in ("auto", "none", "landlock")]
    assert [(one.status, bool(one.fix)) for one in found] == [("warning", True), ("warning", True), ("failed", True)]


def test_too_few_watches_are_a_warning(hearth, shop, tmp_path):
    finding = indexer.watching(order(hearth, shop), write_files(tmp_path / "limits", {"max_user_watches": "3\n"}))
    assert (finding.status, "sysctl fs.inotify.max_user_watches=" in finding.fix) == ("warning", True)


def test_a_checkup_that_cannot_run_is_a_failure(hearth):
    (finding,) = services._checkup("absent", order(hearth))
    assert (finding.status, "No module named" in finding.detail) == ("failed", True)


def test_a_failed_service_and_a_frozen_supervisor(hearth, monkeypatch):
    hearth.env["HEARTH_DAEMON_RESTART_LIMIT"] = "0"
    os.kill(hearth.json("restart", "retriever")["pid"], signal.SIGKILL)
    (finding,) = wait_for(lambda: [one for one in machine.daemon(hearth.home) if one.status == "failed"])
    assert ("SIGKILL" in finding.detail, "hearth restart retriever" in finding.fix) == (True, True)
    monkeypatch.setattr(machine, "_ANSWER_SECONDS", 0.2)
    os.kill(read_endpoint(hearth.home).pid, signal.SIGSTOP)
    assert [(one.status, one.fix) for one in machine.daemon(hearth.home)] == [("failed", "Run `hearth down`.")]
