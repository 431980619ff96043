"""The files in `runner_output` are what real runners printed, with only their paths changed.

In each project one test passes, `wrong` fails an expectation, `slip` misspells a name, and `load` cannot be loaded.
"""

from pathlib import Path

import pytest

from hearth.services.agent.trials.results import Results, read_results, shows_a_slip

LONG_NAME = "test_a_slip_with_a_name_so_long_that_the_summary_has_no_room_for_its_error"
# The failed expectations, what is broken, and how many passed.
EXPECTED = {
    "pytest": (
        [f"test_shop.py::{name}" for name in ("test_wrong", "test_text[a - b]", "test_text[c::d]", "Parts::test_each")],
        [f"test_shop.py::TestCart::{LONG_NAME}", "test_load.py"],
        2,
    ),
    "pytest_interrupted": ([], ["test_load.py"], 0),
    "pytest_conftest": ([], ["/shop/conftest.py"], None),
    "unittest": (["test_shop.Cart.test_wrong"], ["test_shop.Cart.test_slip", "test_load"], 1),
    "jest": (["test/shop.test.js › cart › wrong"], ["test/shop.test.js › cart › slip", "test/load.test.js"], 1),
    "vitest": (["test/shop.test.js > cart > wrong"], ["test/shop.test.js > cart > slip", "test/load.test.js"], 1),
    "mocha": (["cart wrong"], ["cart slip"], 1),
    "node_tap": (["cart > wrong"], ["cart > slip", "/shop/test/load.test.js"], 1),
    "node_spec": (["test/shop.test.js > wrong"], ["test/shop.test.js > slip", "test/load.test.js"], 1),
    "tape": (["wrong > should be strictly equal"], [], 1),
    "ava": (["shop › wrong"], ["shop › slip", "test/load.test.js"], None),
    "tsc": ([], ["shop.ts: TS2304: Cannot find name 'totl'."], None),
    "go": (["shop/cart.TestWrong/empty"], ["shop/cart.TestSlip", "shop/load"], 1),
    "go_no_tests": ([], [], 0),
    "cargo": (["tests::wrong", "src/lib.rs - one"], [], 1),
    "cargo_load": ([], ["src/lib.rs: cannot find value `totl` in this scope"], None),
    "maven": (["CartTest.wrong"], ["CartTest.slip"], 1),
    "maven_load": ([], ["/shop/src/test/java/Load.java: cannot find symbol"], None),
    "make": ([], ["shop.c: 'totl' undeclared (first use in this function)"], None),
}


def output_of(runner):
    return (Path(__file__).with_name("runner_output") / f"{runner}.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("runner", EXPECTED)
def test_failures_are_named_and_slips_are_told_from_failed_expectations(runner):
    wrong, broken, passed = EXPECTED[runner]
    results = read_results(output_of(runner))
    assert (results.failures, results.passed) == (dict.fromkeys(wrong, False) | dict.fromkeys(broken, True), passed)


def test_a_run_that_gave_up_or_whose_output_was_cut_is_partial():
    assert [runner for runner in EXPECTED if read_results(output_of(runner)).partial] == ["pytest_interrupted", "go"]
    cut = read_results(f"[9,120 characters left out]\n{output_of('pytest')[-60:]}")
    assert (cut.partial, list(cut.failures)) == (True, ["test_load.py"])


def test_output_that_names_no_test_may_still_show_a_slip():
    assert read_results(output_of("mocha_load")) == Results({}, None, partial=False)
    assert shows_a_slip(output_of("mocha_load"))
    assert not shows_a_slip("    with pytest.raises(TypeError):\nAssertionError: 1 != 2")
