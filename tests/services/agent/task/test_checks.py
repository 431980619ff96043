"""What a turn changes is checked by real test runners, and compared with how they went before the turn."""

import json
import shutil
import subprocess

import pytest

from hearth.bus.messages.agent import ToolFinished
from tests.support.scripted_model import call

SHOP = {
    "shop.py": "def gross(net):\n    return net * 120 // 100\n",
    "test_shop.py": "from shop import gross\n\n\ndef test_gross():\n    assert gross(100) == 120\n",
}
FAILED_BEFORE = {
    "test_load.py": "import shop\nimport nowhere\n",
    "test_old.py": "import shop\n\n\ndef test_old():\n    assert shop.gross(1) == 7\n",
}
BREAKS, HARMLESS = "perl -pi -e s/120/130/ shop.*", "echo >> shop.py"
NOW_FAILS = ("not done", "The check now fails: test_shop.py::test_gross.")


def outcome_of(native, *commands, settings=()):
    """Of a turn in which the model runs these commands, and mends nothing."""
    native.model.says(*(call("shell", command=command) for command in commands), "Done.")
    done = native.turn("Tidy the shop", settings=settings)
    (part,) = done.parts
    assert done.ok == (part.outcome != "not done")
    return part.outcome, part.reason


def commands_run(native):
    return [event.summary for event in native.events if isinstance(event, ToolFinished)]


def test_only_the_affected_tests_run_and_all_of_them(native):
    zero = "from shop import gross\n\n\ndef test_zero():\n    assert gross(0) == 0\n"
    native.has(SHOP | {f"test_a{number}.py": zero for number in range(11)} | {"test_other.py": "open('ran', 'w')\n"})
    assert outcome_of(native, BREAKS) == NOW_FAILS
    assert not (native.root / "ran").exists()


def test_what_failed_before_does_not_count(native):
    native.has(SHOP | FAILED_BEFORE)
    old = "2 tests failed before the change too: test_old.py::test_old, test_load.py."
    assert outcome_of(native, HARMLESS) == ("checked", old)


@pytest.mark.parametrize("options", ["", "--exitfirst"])
def test_an_old_failure_hides_no_new_one(native, options):
    native.has(SHOP | FAILED_BEFORE | {"pytest.ini": f"[pytest]\naddopts = {options}\n"})
    assert outcome_of(native, BREAKS) == NOW_FAILS


def test_the_run_of_the_old_files_asks_nothing_and_leaves_no_trace(native):
    native.has(SHOP, git=True)
    assert outcome_of(native, BREAKS) == NOW_FAILS
    assert (len(native.asked), len(commands_run(native))) == (2, 2)  # the change, and one check for all the retries
    assert "130" in native.read("shop.py")
    native.hearth.run("-C", native.root, "undo")
    assert native.sh("git diff") == ""


def test_the_old_files_are_tested_even_if_the_project_is_installed_as_editable(native, project_python, monkeypatch):
    monkeypatch.delitem(native.hearth.env, "VIRTUAL_ENV")
    native.has({"lib/shop.py": SHOP["shop.py"], "test_shop.py": SHOP["test_shop.py"]})
    subprocess.run(["cp", "-a", project_python, native.root / ".venv"], check=True)
    (packages,) = native.root.glob(".venv/lib/*/site-packages")
    (packages / "shop.pth").write_text(f"{native.root / 'lib'}\n")
    assert outcome_of(native, f"cd lib && {BREAKS}") == NOW_FAILS


@pytest.mark.parametrize(
    ("command", "failing"),
    [
        ("mv shop.py store.py", "test_shop.py"),
        ("echo 2 > rate.json", "test_rate.py::test_rate"),
        ("echo 'print(2)' > cli.py", "test_cli.py::test_cli"),
        ("printf 'def test_new():\\n    assert 0\\n' > test_new.py", "test_new.py::test_new"),
        ("echo 'LIMIT = LIMT' > limits.py", "NameError: name 'LIMT' is not defined"),
    ],
)
def test_a_change_that_no_import_leads_to_is_checked_too(native, command, failing):
    by_program = "import os\n\n\ndef test_cli():\n    assert os.popen('python3 ' + 'cli.py').read() == '1\\n'\n"
    by_data = "def test_rate():\n    assert open('rate.json').read() == '1'\n"
    native.has(SHOP | {"cli.py": "print(1)\n", "test_cli.py": by_program, "rate.json": "1", "test_rate.py": by_data})
    assert outcome_of(native, command) == ("not done", f"The check now fails: {failing}.")


def test_prose_is_unchecked_and_a_script_is_never_run(native):
    native.has(SHOP)
    assert outcome_of(native, "echo Hello > README.md") == ("unchecked", "No test covers README.md.")
    written = """echo 'open("ran", "w")' > job.py; echo 'import job' > jobs.py"""
    assert outcome_of(native, written) == ("unchecked", "No test reaches job.py, jobs.py.")
    assert (commands_run(native), (native.root / "ran").exists()) == ([written], False)


def test_a_new_hang_fails_the_turn(native):
    native.has(SHOP)
    outcome, reason = outcome_of(native, "echo 'while True: pass' >> shop.py", settings={"tools.timeout_seconds": 4})
    assert (outcome, reason.startswith("The check now hangs")) == ("not done", True)


def test_a_test_that_fails_only_once_leaves_the_change_unchecked(native):
    once = """import os, shop
def test_luck():
    assert shop.gross(100) == 120 or os.path.exists("seen") or not open("seen", "w")
"""
    native.has({"shop.py": SHOP["shop.py"], "test_luck.py": once})
    assert outcome_of(native, BREAKS) == ("unchecked", "Only some runs fail: test_luck.py::test_luck.")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"agent.check": "grep -q 120 shop.py"}, ("not done", "The check now fails with status 1.")),
        ({"agent.check": "grep -q 999 shop.py"}, ("unchecked", "The check fails, as it did before the change.")),
        ({"agent.check": "no-such-runner"}, ("unchecked", "The check could not run")),
        ({"agent.check": "grep -q 130 shop.py"}, ("checked", "")),
        ({"permissions.deny": ["shell(python3 *)"]}, ("unchecked", "The check was not allowed to run.")),
    ],
)
def test_a_check_that_names_no_test_or_cannot_run(native, settings, expected):
    native.has(SHOP)
    outcome, reason = outcome_of(native, BREAKS, settings=settings)
    assert (outcome, reason.partition(":")[0]) == expected


def test_without_pytest_each_test_is_still_run(native, monkeypatch):
    monkeypatch.delitem(native.hearth.env, "VIRTUAL_ENV")
    native.has(SHOP | {"test_old.py": FAILED_BEFORE["test_old.py"]})
    native.sh("python3 -m venv --without-pip .venv")
    assert outcome_of(native, BREAKS) == ("not done", "The check now fails: test_gross.")


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_a_javascript_project_is_checked_by_its_own_script(native):
    tests = """const { test } = require("node:test"), { equal } = require("assert"), { gross } = require("./shop");
test("gross", () => equal(gross(100), 120));
test("old", () => equal(gross(1), 7));
"""
    manifest = json.dumps({"scripts": {"test": "node --test --test-reporter tap"}})
    native.has({"package.json": manifest, "shop.js": "exports.gross = (net) => net * 120 / 100;\n", "a.test.js": tests})
    assert outcome_of(native, BREAKS) == ("not done", "The check now fails: gross.")
