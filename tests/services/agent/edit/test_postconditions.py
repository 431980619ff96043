import pytest

from hearth.services.agent.edit import flaws, like_items, postconditions
from hearth.services.agent.edit.generate import Request

SWITCH = "package a\n\nfunc f(v any) int {\n\tswitch v.(type) {\n\tcase string:\n\t\treturn 1\n%s\t}\n\treturn 0\n}\n"
MAIN = "def main():\n    parser = make()\n%s    args = parser.parse_args()\n    show(%s)\n"
FLAG = '    parser.add_argument("--loud", action="store_true")\n'
GREET = "def greet(name%s):\n    return %s\n"


@pytest.mark.parametrize(
    ("ask", "kind", "path", "old", "wrong", "flaw", "right"),
    [
        (
            "accept floats too",
            "",
            "a.go",
            SWITCH % "\tcase nil:\n\t\treturn 2\n",
            SWITCH % "\tcase float64:\n\t\treturn 2\n",
            "it drops the case nil",
            SWITCH % "\tcase nil, float64:\n\t\treturn 2\n",
        ),
        (
            "let greet take a greeting",
            "parameter",
            "a.py",
            GREET % ("", "name"),
            GREET % ("", "'greeting' + name"),
            "it adds no parameter",
            GREET % (", greeting", "greeting + name"),
        ),
        (
            "add a --loud flag",
            "option",
            "a.py",
            MAIN % ("", "args.text"),
            MAIN % (FLAG, "args.text"),
            "nothing reads --loud",
            MAIN % (FLAG, "args.text, args.loud"),
        ),
        (
            "add a --loud flag",
            "option",
            "a.py",
            MAIN % ("", "args.text"),
            MAIN % ("", "args.text, args.loud"),
            "it does not declare --loud",
            MAIN % (FLAG, "args.text, args.loud"),
        ),
        (
            "test on ruby 3.4",
            "",
            "ci.yml",
            "ruby:\n  - 3.2\n  - 3.3\n",
            "ruby:\n  - 3.2\n  - 3.4\n",
            "it drops 3.3",
            "ruby:\n  - 3.2\n  - 3.3\n  - 3.4\n",
        ),
    ],
)
def test_an_edit_must_do_what_its_kind_needs_and_lose_nothing(ask, kind, path, old, wrong, flaw, right):
    request = Request(ask, kind=kind)
    assert [postconditions.unmet(request, path, old, new) for new in (wrong, right)] == [flaw, ""]


def test_a_new_item_is_a_copy_of_its_neighbour():
    line = "node: [18.x, 20.x]\n"
    assert like_items.with_one_more([line], 0, (13, 15), "22") == ["node: [18.x, 20.x, 22.x]\n"]


def test_a_call_may_not_gain_an_argument_that_its_function_ignores():
    old = "function read(text) { return text }\nread('a')\n"
    assert "more arguments" in flaws.flaw_of("a.js", old, old.replace("'a'", "'a', 'hex'"))
