"""What a review finds in the text of a change alone."""

import pytest

from hearth.services.agent.review import names
from hearth.services.agent.review.signatures import calls_of, misfit, parameters_of
from hearth.services.agent.review.small_edits import doubts_about
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.changes import of_texts


def function(body):
    return "def f(a, b):\n" + "".join(f"    {line}\n" for line in body.split("\n"))


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("return a + b", "return a - b", 2, "`+` became `-`"),
        ("x = 1\nreturn a < b", "x = 1\nreturn a <= b", 3, "`<` became `<=`"),
        ("return not a", "return a", 2, "`not` was taken out"),
        ("return range(a + 1)", "return range(a)", 2, "`+ 1`"),
        ("return g(a, b)", "return g(b, a)", 2, "changed places"),
        ("if a and b is not None:\n    g()", "if a:\n    g()", 2, "`and b is not None`"),
        ("if a is None:\n    return 0\nreturn g(a)", "return g(a)", 2, "`if a is None: return 0`"),
        ("return open(a, encoding=b)", "return open(a)", 2, "`encoding=b`"),
    ],
)
def test_a_likely_slip_is_doubted_on_its_line(old, new, line, said):
    (doubt,) = doubts_about([of_texts("m.py", function(old), function(new))])
    assert (doubt.line, said in doubt.text) == (line, True), doubt


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("if a:\n    g()", "if a and b is not None:\n    g()"),
        ("return a  # a + b", "return a  # a - b"),
        ('return "a + b"', 'return "a - b"'),
        ('"""Adds a and b."""\nreturn a', '"""Adds a or b."""\nreturn a'),
        ("return (a)", "return a"),
        ("return g(a, b)", "return g(\n    a,\n    b,\n)"),
    ],
)
def test_additions_comments_and_layout_are_not_doubted(old, new):
    assert doubts_about([of_texts("m.py", function(old), function(new))]) == []


def test_what_moves_to_another_file_or_comes_with_a_test_is_not_dropped():
    guard = of_texts("m.py", function("if a is None:\n    return 0\nreturn b"), function("return b"))
    assert doubts_about([guard, of_texts("n.py", function("return b"), guard.old)]) == []
    assert doubts_about([guard, of_texts("tests/test_m.py", "", "def test_none(): ...\n")]) == []


@pytest.mark.parametrize(
    ("path", "old", "new", "found"),
    [
        ("m.py", "import os\nos.sep\nolder\n", "x = 1\nos.sep\nolder\n", (2, "`os` is not defined.")),
        ("m.py", "", "class A:\n    def f(self):\n        self.g()\n", (3, "`self.g` is not defined.")),
        ("m.js", "const {a, b} = require('x');\nb(o.a);\n", "const {a} = require('x');\nb(o.a);\n", (2, "`b` is not")),
        ("m.ts", "import {a} from 'x';\nf({a: o.a});\n", "f({a: o.a});\n", None),
        ("m.go", "package m\nfunc f() {}\n", "package m\nfunc f( {}\n", (2, "no longer parses")),
        ("m.md", "a\n", "a\n<<<<<<< HEAD\nb\n", (2, "conflict marker")),
        ("m.py", "", f"\nTOKEN = 'ghp_{'aB3dE6gH9' * 4}'\n", (2, "a key or a password")),
    ],
)
def test_a_fault_that_the_change_brings_is_found(path, old, new, found):
    faults = names.faults_in(of_texts(path, old, new))
    assert [(fault.line, found[1] in fault.text) for fault in faults] == ([(found[0], True)] if found else [])


@pytest.mark.parametrize(
    ("path", "code", "fits"),
    [
        (
            "m.py",
            "def f(a, /, b=1, *, c): ...\nf(1, c=2)\nf(1, 2, 3)\nf(a=1, c=2)\nf(1)\nf(*x)",
            [True, False, False, False],
        ),
        ("m.py", "class A:\n    def f(self, a, *b, **c): ...\nx.f(1, 2, d=3)\nx.f()", [True, False]),
        ("m.js", "function f(a, b = 1) {}\nf(1); f(); f(1, 2, 3); f(...x);", [True, False, False]),
        ("m.ts", "function f(a: A, b?: B, c: C = 1, ...d: D[]) {}\nf(1); f(); f(1, 2, 3, 4, 5);", [True, False, True]),
        ("m.go", "package m\nfunc (r R) f(a, b int, c ...int) {}\nfunc g() { r.f(1, 2); r.f(1) }", [True, False]),
        ("m.rs", "impl A { fn f(&self, a: u8) {} }\nfn g() { x.f(1); x.f(); }", [True, False]),
        ("M.java", "class M { void f(int a) {} void g() { f(1); f(1, 2); } }", [True, False]),
        ("m.c", "int f(int a) { return a; }\nvoid g(void) { f(1); f(); }", [True, False]),
        ("m.rb", "def f(a, b = 1, c: 2)\nend\nf(1, c: 3)\nf(1, d: 3)", [True, False]),
    ],
)
def test_calls_are_held_against_parameters(path, code, fits):
    symbol = next(one for one in syntax.symbols_of(path, code) if one.name == "f")
    parameters = parameters_of(path, code, symbol)
    assert [not misfit(call, parameters) for call in calls_of(path, code, "f", range(99))] == fits
