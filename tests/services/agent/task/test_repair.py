"""From failing tests to a fix, and `hearth locate`. The model is scripted, to force good and bad tries."""

import json
import subprocess
import sys

import pytest

from hearth.bus.messages.agent import StateChanged
from hearth.bus.messages.tools import ToolOutput
from tests.support.projects import BUGGY, SOUND
from tests.support.scripted_model import code

RIGHT = SOUND["geometry.py"]
SHOP = """RATES = {
    "book": 5,
    "toy": 20,
}


def rate(kind):
    return RATES[kind]


class Cart:
    def __init__(self, prices):
        self.__prices = prices

    def total(self):
        total = sum(self.__prices)
        if total >= 100:
            total -= 10
        return total
"""
SHOP_TESTS = """from shop import Cart, rate


def test_small():
    assert Cart([5, 7]).total() == 12


def test_large():
    assert Cart([90, 30]).total() == 110


def test_at_the_limit():
    assert Cart([100]).total() == 90


def test_rate():
    assert rate("toy") == 20
"""


def shop(old, new):
    assert old in SHOP
    return {"shop.py": SHOP.replace(old, new), "test_shop.py": SHOP_TESTS}


def fix(project, *replies, stages=("mutate",), ask="The tests fail. Fix the bug."):
    project.settings |= {"agent.repair_stages": list(stages)}
    return project.say(ask, *replies, plan="fix: the bug")


def test_a_mutation_mends_a_method_with_no_model_and_the_file_keeps_its_form(guided):
    saved = ("\ufeff" + SHOP.replace("\n", "\r\n")).encode()
    guided.has(shop("", "") | {"shop.py": saved.replace(b"total -= 10", b"total += 10")})
    done = fix(guided)
    assert (guided.outcomes, (guided.root / "shop.py").read_bytes(), guided.model.requests) == (["checked"], saved, [])
    assert "+            total -= 10" in done.answer
    assert "turns test_shop.py::test_large, test_shop.py::test_at_the_limit green" in done.answer
    assert any("patches tried" in event.text for event in guided.events if isinstance(event, ToolOutput))


def test_two_bugs_are_mended_one_after_the_other_and_one_may_be_in_a_table(guided):
    guided.has(shop("", "") | {"shop.py": SHOP.replace("-= 10", "+= 10").replace('"toy": 20', '"toy": 21')})
    assert fix(guided).ok
    assert guided.read("shop.py") == SHOP


def test_the_user_is_told_when_several_patches_pass(guided):
    guided.has(shop(">= 100", "> 100"))
    assert "Other patches pass too" in fix(guided).answer
    assert guided.read("shop.py") == SHOP


def test_a_patch_that_breaks_a_test_outside_the_command_is_passed_over(guided):
    test = "from sign import is_high\n\n\ndef test_it():\n    assert {}\n"
    files = {"test_a.py": test.format("is_high(7)"), "test_b.py": test.format("is_high(12) and not is_high(3)")}
    guided.has(files | {"sign.py": "def is_high(n):\n    return n == 12\n"})
    guided.hearth.run("-C", guided.root, "index", "--wait", "words")
    done = fix(guided, ask="`python -m pytest -q test_a.py` fails. Fix the bug.")
    assert not done.ok or guided.sh("python -m pytest -q")
    assert any("other tests" in event.text for event in guided.events if isinstance(event, ToolOutput))


def test_mutations_that_hang_are_killed_in_a_unittest_project(guided):
    loop = "def halvings(n):\n    count = 0\n    while n > 1:\n        n //= 2\n        count += {}\n    return count\n"
    test = "import unittest\nfrom loop import halvings\n\n\nclass T(unittest.TestCase):\n    def test_it(self):\n"
    test += "        self.assertEqual([halvings(8), halvings(32)], [3, 5])\n"
    guided.has({"loop.py": loop.format(2), "test_loop.py": test})
    assert fix(guided, ask="`python -m unittest` fails. Fix the bug.").ok
    assert guided.read("loop.py") == loop.format(1)


def test_javascript_is_located_by_v8s_coverage_and_mended(guided):
    right = "exports.idle = (n) => n + 1\nexports.last = function (xs) {\n  return xs[xs.length - 1]\n}\n"
    test = "const a = require('./a')\nrequire('assert').equal(a.last([4, 8, 6]), 6)\n"
    guided.has({"a.js": right.replace(" - 1", ""), "a.test.js": test})
    (first, *_) = guided.hearth.json("-C", guided.root, "locate", "--test", "node a.test.js", "--yes")["hits"]
    assert (first["start"], first["reasons"][0][:22]) == (2, "only failing tests run")
    assert fix(guided).ok
    assert guided.read("a.js") == right


def test_a_rewrite_that_does_not_help_or_cheats_never_reaches_the_workspace(guided):
    guided.has(BUGGY)
    tries = [code(f"def perimeter(w, h):\n    return {value}") for value in ("w - h", "46", "46 if w == 20 else w + h")]
    done = fix(guided, *tries, code(RIGHT), stages=["sample"])
    assert (guided.outcomes, guided.read("geometry.py")) == (["checked"], RIGHT)
    assert [call.tool for call in done.tool_calls].count("edit_file") == 1
    assert "assert 23 == 46" in guided.model.prompts[0]
    states = [event.state for event in guided.events if isinstance(event, StateChanged)]
    assert (states[:4], states[-1]) == (["understanding", "planning", "executing", "verifying"], "completed")
    assert abs(sum(done.states.values()) - done.stats.total_s) < 0.5


def test_the_model_fills_in_a_line_that_it_is_not_shown(guided):
    guided.has(BUGGY)
    assert fix(guided, code(RIGHT), stages=["fill"]).ok
    assert (guided.read("geometry.py"), "w + h" in json.dumps(guided.model.requests[0])) == (RIGHT, False)


def test_a_recent_edit_is_looked_at_first_and_undone_last(guided):
    deep = "def twice(n):\r\n    return 2 * n\r\n"
    chain = "".join(f"def step{n}(n):\n    return {f'step{n + 1}' if n < 4 else 'twice'}(n)\n" for n in range(5))
    test = "from chain import step0\ndef test_it():\n    assert step0(4) == 8\n"
    guided.has({"deep.py": deep, "chain.py": f"from deep import twice\n{chain}", "test_chain.py": test}, git=True)
    guided.has({"deep.py": deep.replace("2 *", "2 +")})
    done = fix(guided, code("def twice(n):\n    return n - 2"), stages=["sample"])
    assert "def twice" in guided.model.prompts[0]
    assert (guided.root / "deep.py").read_bytes() == deep.encode()
    assert "as it was at the last commit" in done.answer


def test_with_no_fix_the_likeliest_places_are_shown_and_nothing_is_changed(guided):
    guided.has(BUGGY)
    guided.settings = {"agent.repairs": 2}
    done = fix(guided, *(code(f"def perimeter(w, h):\n    return {value}") for value in (1, 2)), stages=["sample"])
    assert (done.ok, guided.files, len(guided.model.requests)) == (False, BUGGY, 2)
    assert "- geometry.py:1-2 perimeter: only failing tests run line 2" in done.answer


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("import absent_package", "needs absent_package"),
        ("import os\nassert os.path.exists('ran') or not open('ran', 'w')", "comes and goes"),
    ],
)
def test_a_test_that_cannot_run_or_is_flaky_is_no_bug(guided, line, said):
    guided.has(SOUND | {"test_geometry.py": f"{line}\n{SOUND['test_geometry.py']}"})
    done = fix(guided)
    assert (done.ok, said in done.answer, guided.read("geometry.py")) == (False, True, RIGHT)


def test_a_script_that_crashes_does_not_lose_the_line_that_it_crashes_on(guided):
    script = "def main():\n    total = 3\n    print(totl)\n\n\nmain()\n"
    guided.has({"app.py": script})
    assert fix(guided, ask="`python app.py` fails. Fix the bug.").ok
    assert guided.read("app.py") == script.replace("totl", "total")


def test_plain_tests_are_run_where_the_projects_python_has_no_pytest(guided, monkeypatch):
    guided.has(BUGGY)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", guided.root / ".venv"], check=True)
    monkeypatch.delitem(guided.hearth.env, "VIRTUAL_ENV")
    fix(guided, code(RIGHT), stages=["sample"])
    assert (guided.outcomes, guided.read("geometry.py")) == (["checked"], RIGHT)


def test_locate_ranks_by_coverage_says_why_and_asks_before_it_runs(guided):
    guided.has(files := shop("-= 10", "+= 10"))
    command = ["-C", guided.root, "locate", "--test", "python -m pytest -q"]
    found = guided.hearth.json(*command, "--yes")
    first = found["hits"][0]
    assert (first["symbol"], first["start"], first["end"], first["lines"][0]) == ("shop.Cart.total", 15, 19, 18)
    assert (first["reasons"][0], len(found["failing"])) == ("only failing tests run line 18", 2)
    assert "not approved" in guided.hearth.run(*command, status=1).stderr
    denied = guided.hearth.run(*command, "--yes", status=1, env={"HEARTH_PERMISSIONS_DENY": '["shell"]'})
    assert "permissions.deny" in denied.stderr
    assert (guided.files, guided.model.was_used) == (files, False)


def test_locate_finds_a_table_and_goes_by_a_description_alone(guided):
    guided.has(shop('"toy": 20', '"toy": 21'))
    call = json.dumps({"test": "python -m pytest -q", "k": 2})
    assert "shop.py:1-4 shop.RATES: " in guided.hearth.run("-C", guided.root, "tool", "locate", call, "--yes").stdout
    hits = guided.hearth.json("-C", guided.root, "locate", "the total of a cart is too high")["hits"]
    assert hits[0]["symbol"] == "shop.Cart.total"
    assert "--test" in guided.hearth.run("-C", guided.root, "locate", status=2).stderr
