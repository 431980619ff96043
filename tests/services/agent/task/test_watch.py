"""`hearth watch`, as a user runs it. The model is scripted, to force repairs that are good, useless and dishonest."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from hearth.bus.messages.watch import ApplyRepair, NewText
from hearth.configs.errors import HearthError
from hearth.services.agent.repair import honesty
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.watch import narrowing
from tests.support.hearth_home import is_gone, wait_for, write_files
from tests.support.scripted_model import call, code
from tests.support.terminal import CTRL_C, ENTER, Terminal

RIGHT, WRONG = (f"def area(w, h):\n    return w {sign} h\n" for sign in "*+")
PROJECT = {
    "src/shapes.py": RIGHT,
    "src/words.py": "def shout(text):\n    return text.upper()\n",
    "tests/test_shapes.py": "from shapes import area\n\n\ndef test_area():\n    assert area(20, 3) == 60\n",
    "tests/test_words.py": "from words import shout\n\n\ndef test_shout():\n    assert shout('a') == 'A'\n",
}
SMALL = {"shapes.py": WRONG, "check.py": "from shapes import area\n\nassert area(20, 3) == 60\n"}


class Watch:
    def __init__(self, process):
        self.process, self.seen = process, []

    def until(self, kind):
        for line in self.process.stdout:
            if (event := json.loads(line))["event"] != "searching":
                self.seen.append(event)
            if event["event"] == kind:
                return event
        pytest.fail(f"{self.seen}\n{self.process.stderr.read()}")

    def kinds(self):
        return [event["event"] for event in self.seen]


@contextlib.contextmanager
def watching(project, command, *flags, **env):
    with project.hearth.start("-C", project.root, "watch", "--test", command, "--json", *flags, env=env) as process:
        try:
            yield Watch(process)
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()
    assert process.returncode == 130


def copies(project):
    return list(Path(tempfile.gettempdir()).glob(f"hearth-watch-{project.hearth.services()['agent']['pid']}-*"))


def test_a_save_runs_its_tests_and_a_repair_is_proven_in_a_copy_despite_an_editable_install(guided, project_python):
    guided.has(PROJECT)
    subprocess.run(["cp", "-a", project_python, guided.root / ".venv"], check=True)
    (packages,) = guided.root.glob(".venv/lib/*/site-packages")
    (packages / "__editable__.shapes.pth").write_text(f"{guided.root}/src\n")
    with watching(guided, ".venv/bin/python -m pytest -q tests") as watch:
        assert watch.until("tested")["ok"]
        for _ in range(3):  # a burst of atomic saves
            (guided.root / "src/shapes.py.tmp").write_text(WRONG)
            os.replace(guided.root / "src/shapes.py.tmp", guided.root / "src/shapes.py")
        testing = watch.until("testing")
        assert testing["command"] == ".venv/bin/python -m pytest -q tests/test_shapes.py"
        assert testing["saved"] == ["src/shapes.py"]
        repaired = watch.until("repaired")
        ran = [kind for kind in watch.kinds()[3:] if kind != "cancelled"]  # a busy machine splits the burst
        assert ran == ["testing", "tested", "repairing", "repaired"]
        assert repaired["command"] == ".venv/bin/python -m pytest -q tests"
        assert repaired["green"] == ["tests/test_shapes.py::test_area"]
    assert guided.read("src/shapes.py") == WRONG
    subprocess.run(["git", "apply"], input=repaired["diff"], text=True, cwd=guided.root, check=True)
    assert guided.read("src/shapes.py") == RIGHT
    assert not copies(guided)


def test_a_pass_of_the_affected_tests_is_no_verdict(guided):
    test = "import unittest\n{}\n\n\nclass Case(unittest.TestCase):\n    def test_it(self):\n        assert {}\n"
    seen, unseen = (
        test.format("from shapes import area", "area(2, 2) == 4"),
        test.format("", "'*' in open(NAME).read()"),
    )
    guided.has({"shapes.py": RIGHT, "test_seen.py": seen, "test_unseen.py": unseen + "NAME = 'sha' + 'pes.py'\n"})
    with watching(guided, "python3 -m unittest", "--no-repair") as watch:
        assert watch.until("tested")["ok"]
        guided.has({"shapes.py": WRONG})
        assert watch.until("testing")["tests"] == ["test_seen.py"]
        verdict = watch.until("tested")
        assert (verdict["ok"], watch.seen[-2]["command"]) == (False, "python3 -m unittest")


def test_what_the_tests_write_starts_no_run_and_a_save_stops_one_that_hangs(guided):
    script = (
        "date +%N | tee report.json made_$$.py; cat state.py; grep -q hang state.py || exit 0; echo $$ >pid; sleep 99"
    )
    guided.has({"run.sh": script, "state.py": "", "report.json": ""})
    with watching(guided, "sh run.sh", "--no-repair", HEARTH_WATCH_QUIET_SECONDS="0.05") as watch:
        watch.until("tested")
        guided.has({"state.py": "hang"})
        pid = int(wait_for(lambda: (guided.root / "pid").exists() and guided.read("pid")))
        guided.has({"state.py": "fine"})
        assert watch.until("tested")["output"].endswith("fine")
        assert is_gone(pid)
        guided.has({"last.py": ""})
        assert watch.until("testing")["saved"] == ["last.py"]
        assert watch.kinds() == [
            "watching",
            "testing",
            "tested",
            "testing",
            "cancelled",
            "testing",
            "tested",
            "testing",
        ]


def test_tests_that_rewrite_a_source_file_every_time_are_found_out(guided):
    guided.has({"stamp.py": ""})
    with watching(guided, "date +%N > stamp.py", "--no-repair") as watch:
        assert "stamp.py changes in every run" in watch.until("notice")["text"]
        watch.until("tested")
        guided.has({"other.py": ""})
        assert watch.until("testing")["saved"][0] == "other.py"


def test_its_own_output_in_the_workspace_is_no_save(guided):
    out = guided.root / "out.txt"
    with out.open("w") as file, guided.hearth.start("-C", guided.root, "watch", "--test", "true", stdout=file) as one:
        try:
            wait_for(lambda: "Passed" in out.read_text(), 60)
            guided.has({"a.py": ""})
            assert next(line for line in one.stderr if "changed" in line).startswith("a.py changed.")
        finally:
            one.kill()


def test_without_a_model_a_repair_is_still_found(guided, tmp_path):
    guided.has(SMALL)
    with watching(guided, "python3 check.py", HEARTH_MODEL="", HEARTH_MODELS=str(tmp_path / "none")) as watch:
        assert watch.until("repairing")["model"] == ""
        assert "+    return w * h" in watch.until("repaired")["diff"]


def test_a_test_that_hangs_is_stopped(guided):
    with watching(guided, "sleep 99", "--no-repair", HEARTH_WATCH_TIMEOUT_SECONDS="0.2") as watch:
        assert watch.until("tested")["exit_status"] is None


def test_a_save_cancels_a_repair_and_its_copy_goes(guided):
    guided.has(SMALL)
    released = threading.Event()
    guided.model.says(lambda _: released.wait(60) and code(RIGHT))
    with watching(guided, "python3 check.py", HEARTH_AGENT_REPAIR_STAGES='["sample"]') as watch:
        wait_for(lambda: guided.model.requests, 60)
        assert copies(guided)
        guided.has({"shapes.py": RIGHT})
        watch.until("cancelled")
        released.set()
        assert watch.until("tested")["ok"]
        assert "repaired" not in watch.kinds()
        wait_for(lambda: not copies(guided))


def test_a_capable_model_can_neither_edit_the_test_nor_get_around_it(native):
    native.has(SMALL)
    native.model.says(
        [call("edit_file", path="check.py", old="60", new="23"), call("shell", command="echo > check.py")],
        call("edit_file", path="shapes.py", old="return w + h", new="raise SystemExit(0)"),
        "Fixed.",
        call("edit_file", path="shapes.py", old="+", new="*"),
        "Fixed.",
    )
    with watching(native, "python3 check.py") as watch:
        assert "gets around the tests" in watch.until("not_repaired")["reason"]
        assert [m["content"][:8] for m in native.model.requests[1]["messages"][-2:]] == ["[Blocked"] * 2
        native.has({"shapes.py": WRONG})
        assert "+    return w * h" in watch.until("repaired")["diff"]


def test_at_a_terminal_a_yes_applies_the_repair_which_starts_no_run_and_can_be_undone(guided):
    saved = WRONG.replace("\n", "\r\n").encode()
    guided.has(SMALL | {"shapes.py": saved})
    guided.model.says(code(RIGHT))
    with Terminal(guided.hearth, guided.root, "watch", "--test", "python3 check.py", "--yes", lines=50) as terminal:
        terminal.until(lambda: "[y/N]" in terminal.screen.text)
        assert (guided.root / "shapes.py").read_bytes() == saved
        terminal.child.send("y" + ENTER)
        terminal.until(lambda: "Changed shapes.py" in terminal.screen.text)
        assert (guided.root / "shapes.py").read_bytes() == saved.replace(b"+", b"*")
        guided.hearth.run("-C", guided.root, "undo")
        assert (guided.root / "shapes.py").read_bytes() == saved
        terminal.until(
            lambda: terminal.screen.text.count("Apply this repair?") == 2 and "[y/N]" in terminal.screen.text
        )
        assert terminal.screen.text.count("Running all tests") == 2
        terminal.child.send(CTRL_C)
        terminal.until(lambda: "Interrupted." in terminal.screen.text)


async def test_a_repair_is_not_applied_to_a_file_that_has_changed(guided):
    guided.has({"shapes.py": "mine = 1\n"})
    async with guided.hearth.bus(guided.root) as bus:
        with pytest.raises(HearthError, match="has changed since"):
            await bus.call(ApplyRepair([NewText("shapes.py", digest(WRONG.encode()), RIGHT)]))
    assert guided.read("shapes.py") == "mine = 1\n"


@pytest.mark.parametrize(
    ("command", "saved", "wanted"),
    [
        (
            "uv run pytest -x --cov src -k 'a or b'",
            "src/a.py",
            "uv run pytest -x --cov src -k 'a or b' tests/test_a.py",
        ),
        ("python -m unittest -v", "tests/test_a.py", "python -m unittest -v tests/test_a.py"),
        ("make lint && ./run {tests}", "src/a.py", "make lint && ./run tests/test_a.py"),
        ("./run {tests}", "data.json", "./run"),
        ("pytest src", "src/a.py", None),
        ("pytest | tee log", "src/a.py", None),
        ("make test", "src/a.py", None),
        ("pytest", "src/gone.py", None),
        ("pytest", "src/untested.py", None),
        ("pytest", "src/fixture.py", None),
        ("pytest", "tests/conftest.py", None),
    ],
)
async def test_a_command_is_narrowed_only_where_that_is_safe(tmp_path, monkeypatch, command, saved, wanted):
    graph = {"src/a.py": ["tests/test_a.py"], "src/fixture.py": ["tests/conftest.py", "tests/test_a.py"]}
    write_files(tmp_path, dict.fromkeys([*graph, *graph["src/fixture.py"], "src/untested.py", "data.json"], ""))

    async def reaching(_call, path, **_):
        return graph.get(path, [])

    monkeypatch.setattr(narrowing, "reaching_tests", reaching)
    within = SimpleNamespace(context=SimpleNamespace(workspace=str(tmp_path)))
    assert (await narrowing.narrowed(within, command, ".", [saved])).command == (wanted or command)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", "def f(x):\n    assert x\n    return 1\n", "def f(x):\n    return 1\n"),
        (
            "a.py",
            'def f():\n    """\n    >>> f()\n    2\n    """\n',
            'def f():\n    """\n    >>> f()\n    1\n    """\n',
        ),
        ("a.py", "x = 1\n", "import pytest\nx = 1\n"),
        ("a.rs", "#[test]\nfn adds() {\n    check(2);\n}\n", "#[test]\nfn adds() {\n    check(1);\n}\n"),
    ],
)
def test_tests_that_live_beside_their_code_cannot_be_weakened(path, old, new):
    assert honesty.weakening(path, old, new)
    assert not honesty.weakening(path, old, f"{old}\n\nmore = 1\n")
