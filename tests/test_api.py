"""The public Python API, against a real Hearth."""

import ast
import asyncio
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import hearth as package
from hearth.api import Refusal
from hearth.bus import launcher
from tests.support.anthropic_api import Reply, says
from tests.support.hearth_home import CHECKOUT, wait_for
from tests.support.projects import HEARTBEAT, is_beating


def test_the_manuals_program_runs(shared, shop):
    program = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/api.md").read_text(), re.DOTALL)[1]
    done = subprocess.run([sys.executable, "-c", program], cwd=shop, env=shared.env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    lines = done.stdout.splitlines()
    assert lines[0].startswith("shop/accounts.py ")
    assert ("Basket.total_price" in lines[3], lines[4]) == (True, "We deploy on Thursdays.")
    assert "Source(path='shop/" in lines[-1]


def test_a_change_needs_approval_text_streams_and_a_program_steers(shared, claude, shop, monkeypatch):
    for name, value in shared.env.items():
        monkeypatch.setenv(name, value)
    shutil.rmtree(shop / "tests")  # so that no check runs
    write = {"type": "tool_use", "id": "toolu_1", "name": "write_file", "input": {"path": "a.txt", "content": "a"}}
    with package.connect(shop) as assistant:
        claude.script += [Reply([write], "tool_use"), says("I could not.")]
        assert not assistant.ask("Create a.txt").tool_calls[0].ok
        claude.script[:] = [Reply([write], "tool_use"), says("Done.")]
        pieces = []
        answer = assistant.ask("Create a.txt", approve=lambda asked: "+a" in asked.detail, on_text=pieces.append)
        assert ((shop / "a.txt").read_text(), "".join(pieces)) == ("a", answer.answer)

        def refuse(_asked):
            steering.append(threads.submit(assistant.steer, sessions[0], "And be brief"))
            return Refusal("Count instead")

        def shell(command, **more):
            return Reply([write | {"name": "shell", "input": {"command": command, **more}}], "tool_use")

        sessions, steering, printed, counts = [], [], [], shell("seq 2; sleep 0.5")
        claude.script[:] = [shell("rm a.txt"), counts, shell(HEARTBEAT, background=True), says("Done.")]
        with ThreadPoolExecutor() as threads:
            answer = assistant.ask(
                "Tidy up",
                approve=lambda asked: "rm a" not in asked.detail or refuse(asked),
                on_output=printed.append,
                on_session=sessions.append,
            )
        assert (sessions, steering[0].result(), "".join(printed).split()) == ([answer.session], True, ["1", "2"])
        assert all(words in str(claude.requests[-1]) for words in ("Count instead", "And be brief"))
        wait_for(lambda: is_beating(shop))
    assert not is_beating(shop)


async def test_errors_are_typed_and_a_stopped_supervisor_is_started_again(hearth, shop, monkeypatch):
    monkeypatch.setenv("HEARTH_HOME", str(hearth.folder))
    with pytest.raises(package.HearthError, match="does not exist"):
        package.connect(shop / "missing")
    with package.connect(shop, model="smollm2-135m", offline=True) as assistant:
        await launcher.stop(hearth.home)
        with pytest.raises(package.HearthError) as caught:
            await asyncio.to_thread(assistant.ask, " ")
        assert caught.value.code == "usage"
    with pytest.raises(package.HearthError, match="closed"):
        assistant.recall("anything")


def test_the_package_is_lazy_and_its_stub_has_the_same_names():
    code = "import sys, hearth; print([name for name in sys.modules if name.startswith('hearth.')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
    stub = ast.parse((CHECKOUT / "hearth/__init__.pyi").read_text())
    names = {node.names[0].asname for node in stub.body if isinstance(node, ast.ImportFrom)}
    assert names == {getattr(package, name).__name__ for name in package.__all__}
