"""`hearth models bench`, with a scripted model."""

import json
import signal
import subprocess
import sys
import threading

import psutil
import pytest

from hearth.services.gateway.cli.bench.report import Report, Result
from hearth.services.gateway.cli.bench.tasks import load_tasks
from hearth.services.lib.models.spending import Ledger
from tests.support.hearth_home import wait_for, write_files
from tests.support.scripted_model import call, scripted_model

TASKS = {task.name: task for task in load_tasks(())}
MEAN = "\n\ndef average_price(prices):\n    return sum(prices) / len(prices) if prices else 0\n"
GUARD = "    if amount > stock[item]:\n        raise ValueError(item)\n    stock[item] -="
# Each is a file, a text in it, and what takes its place.
SOLUTIONS = {
    "edit": [("depot/prices.py", ">= 50", ">= 80")],
    "function": [("depot/prices.py", "    return 5\n", "    return 5\n" + MEAN)],
    "repair": [("depot/weights.py", "[0]", "[-1]")],
    "guard": [("depot/stock.py", "    stock[item] -=", GUARD)],
    "two-files": [("depot/labels.py", "{city}", "{city.upper()}"), ("CHANGELOG.md", "", "Cities are in capitals.\n")],
}


def solved(name):
    return {path: TASKS[name].files.get(path, "").replace(old, new) for path, old, new in SOLUTIONS[name]}


@pytest.fixture
def hearth(untouched):
    return untouched


@pytest.fixture
def model(hearth, tmp_path):
    (tmp_path / "temporary").mkdir()
    with scripted_model() as (script, variables):
        hearth.env |= variables | {"TMPDIR": str(tmp_path / "temporary"), "HEARTH_EMBEDDING_MODEL": ""}
        yield script
    assert list((tmp_path / "temporary").glob("hearth-bench-*")) == []
    assert not [one for one in psutil.process_iter(["cmdline"]) if str(tmp_path) in str(one.info["cmdline"])]


@pytest.mark.parametrize("name", SOLUTIONS)
def test_a_tasks_check_fails_until_it_is_solved(tmp_path, name):
    def passes():
        return subprocess.run([sys.executable, "-SBc", TASKS[name].check], cwd=tmp_path).returncode == 0

    TASKS[name].write(tmp_path)
    assert not passes()
    write_files(tmp_path, solved(name))
    assert (passes(), tuple(solved(name))) == (True, TASKS[name].may_change)


def test_the_policy_that_passes_more_is_advised_and_a_tie_keeps_the_default():
    def advised(default, native, guided):
        results = [Result("a", "native", native, "", 1), Result("a", "guided", guided, "", 1)]
        return Report("m", default, results=results).policy

    assert [advised("guided", True, False), advised("native", False, True)] == ["native", "guided"]
    assert [advised(default, True, True) for default in ("native", "guided", "none")] == ["native", "guided", "guided"]
    assert advised("native", False, False) is None


def test_a_model_is_tried_under_both_policies_and_only_its_cost_is_left_behind(hearth, model):
    def reply(request):
        last = request["messages"][-1]
        if "tools" in request and TASKS["edit"].request in last["content"]:
            edit = call("edit_file", path="depot/prices.py", old=">= 50", new=">= 80")
            return [call("read_file", path="depot/prices.py"), edit]
        return "Below 17."

    write_files(hearth.folder, {"prices.toml": '"openai:scripted" = { input = 1, output = 1 }'})
    model.says(reply)
    done = hearth.run("models", "bench", "openai:scripted", "--task", "edit", "--task", "question", "--json")
    report = json.loads(done.stdout)
    assert (report["passes"], report["policy"], report["not_run"]) == ({"native": 2, "guided": 1}, "native", [])
    assert (report["results"][-1]["reason"], "[2 of 2] edit, native: passed" in done.stderr) == (
        "it did not change the code",
        True,
    )
    assert report["speed"]["read_tokens_per_s"] > 0
    assert 0 < report["cost"] == Ledger(hearth.home).today()
    left = {path.name.partition(".")[0] for path in hearth.folder.rglob("*") if path.is_file()}
    assert left == {"prices", "spending"}


def test_ctrl_c_stops_the_run_and_reports_what_was_done(hearth, model):
    reached, released = threading.Event(), threading.Event()

    def reply(request):
        if TASKS["edit"].request in request["messages"][-1]["content"]:
            reached.set()
            released.wait(60)
        return "Below 3."

    model.says(reply)
    with hearth.start("models", "bench", "openai:scripted", "--policy", "native") as process:
        wait_for(reached.is_set, 120)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=60)
    released.set()
    assert (process.returncode, "0 of 1" in out, "Not run: edit, function" in out) == (130, True, True)
    assert "the answer is wrong" in err


def test_without_a_sandbox_the_model_is_given_no_task(hearth, model):
    done = hearth.run("models", "bench", "openai:scripted", env={"HEARTH_TOOLS_SANDBOX": "none"}, status=1)
    assert ("need a sandbox" in done.stderr, model.was_used) == (True, False)


def test_wrong_usage_is_named(hearth):
    assert "The tasks are: question" in hearth.run("models", "bench", "x", "--task", "y", status=2).stderr
    assert "Name one model" in hearth.run("models", "bench", "auto", status=2).stderr
