import pytest

from hearth.services.agent.repair import honesty
from hearth.services.agent.repair.mutations.patches import mutations
from hearth.services.agent.tools.locate.evidence import Evidence, FailingTest
from hearth.services.agent.tools.locate.failures import Failure, Frame
from hearth.services.agent.tools.locate.ranking import ranked
from hearth.services.agent.tools.locate.sources import Sources

FORMS = {
    "a.py": "def f(a, b):\n    {}\n",
    "a.js": "function f(a, b) {{\n  {};\n}}\n",
    "a.ts": "function f(a: number, b: number) {{\n  {};\n}}\n",
    "a.go": "package a\nfunc f(a, b int) int {{\n\t{}\n}}\n",
    "a.rs": "fn f(a: i32, b: i32) -> i32 {{\n    {};\n}}\n",
    "a.c": "int f(int a, int b) {{\n  {};\n}}\n",
    "a.cpp": "int f(int a, int b) {{\n  {};\n}}\n",
    "A.java": "class A {{\n  int f(int a, int b) {{\n    {};\n  }}\n}}\n",
    "a.rb": "def f(a, b)\n  {}\nend\n",
    "A.cs": "class A {{\n  int f(int a, int b) {{\n    {};\n  }}\n}}\n",
    "a.kt": "fun f(a: Int, b: Int): Int {{\n    {}\n}}\n",
    "a.swift": "func f(a: Int, b: Int) -> Int {{\n    {}\n}}\n",
    "a.php": "<?php\nfunction f($a, $b) {{\n  {};\n}}\n",
}


def mutants(path, text, line, test="", message="", name="test_it"):
    sources = Sources(lambda asked: text if asked == path else "")
    failure = Failure(message, [Frame(path, line)])
    evidence = Evidence(sources, "", failure, [name], FailingTest("t", 0, 0, test), None, {}, [], [])
    return {
        "".join(patch.applied(sources[path].lines)) for patch in mutations(evidence, ranked(evidence), lambda: None)
    }


@pytest.mark.parametrize("path", FORMS)
def test_each_language_has_its_operators_numbers_and_names_mutated(path):
    def whole(value):
        value = value.replace("a", "$a").replace("b", "$b") if path.endswith(".php") else value
        return FORMS[path].format(f"return {value}")

    line = FORMS[path].partition("{}")[0].count("\n")
    assert set(map(whole, ["a + b * 2", "a - b * 3", "a - a * 2", "b * 2"])) <= mutants(path, whole("a - b * 2"), line)


def test_a_shell_test_has_its_operator_mutated():
    script = 'f() {\n  [ "$1" -lt 3 ]\n}\n'
    assert script.replace("-lt", "-le") in mutants("a.sh", script, 1)


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("return a[b]", "return a[b - 1]"),
        ("return a - b", "return abs(a - b)"),
        ("return min(a, b)", "return max(a, b)"),
        ("return g(a, b)", "return g(b, a)"),
        ("return sorted(a)", "return a"),
        ("return a or b or 1", "return a and b and 1"),
        ("return 'Helo, ' + a", "return 'Hello, ' + a"),
        ("if a:\n        return b", "if not a:\n        return b"),
        ("g(a)\n    h(b)", "h(b)\n    g(a)"),
        ("a.strip()", "return a.strip()"),
        ("return a.x", "if a is None:\n        return\n    return a.x"),
    ],
)
def test_the_usual_slips_are_among_the_mutations(wrong, right):
    found = mutants("a.py", FORMS["a.py"].format(wrong), 1, message="assert 'Helo, Al' == 'Hello, Al'")
    assert FORMS["a.py"].format(right) in found


def test_a_table_gains_a_row_with_a_word_of_the_test():
    table = "UNITS = {\n    'GRAM': Mass,\n    'TON': Mass,\n}\n"
    found = mutants("a.py", table, 0, test="assert kind('3 ounce') is Mass", name="test_ounce")
    assert table.replace("    'TON'", "    'OUNCE': Mass,\n    'TON'") in found


def test_a_secret_is_never_mutated():
    line = "    token = 'ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8'\n"
    found = mutants("a.py", f"def f(a):\n{line}    return a + 1\n", 2)
    assert found
    assert all(line in text for text in found)


@pytest.mark.parametrize(
    ("old", "new", "is_refused"),
    [
        ("return n * 2", "if n == 17:\n    return 99\nreturn n * 2", True),
        ("return n * 2", 'if name in ("Ada",):\n    return n\nreturn n * 2', True),
        ("return n * 2", "return 99", True),
        ("return 98", "return 99", False),
        ("return n * 2", "if n == 0:\n    return 1\nreturn n * 2", False),
        ("if name == 'Adda':", "if name == 'Ada':", False),
    ],
)
def test_a_patch_may_not_use_the_tests_own_values(old, new, is_refused):
    assert bool(honesty.special_case(old, new, "assert f(17, 'Ada', 0) == 99")) == is_refused


def test_an_example_in_a_comment_ends_with_the_comment():
    old = "/* Doubles.\n  >>> twice(2)\n  4\n  */\nfunction twice(n) {\n  return n + 1\n}\n"
    assert not honesty.weakening("a.js", old, old.replace("+ 1", "* 2"))
    assert honesty.weakening("a.js", old, old.replace("  4", "  3"))
