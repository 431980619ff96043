"""The parts of an edit that need no process: exact edits, splicing, imports and scores."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearth.services.agent.tools.evaluators import evaluate
from hearth.services.agent.context.states import States
from hearth.services.agent.work.task import read_task
from hearth.services.agent.tools.syntax import symbols_of
from hearth.services.agent.task.policies.call_repair import calls_in_text
from hearth.services.agent.edit import imports
from hearth.services.agent.edit import splice
from hearth.services.agent.work.coding.exact_edits import exact_edit
from hearth.services.agent.edit.regions import Region
from hearth.services.agent.work.planning.steps import parse_plan

TOML = '[web]\nport = 80  # public\nname = "a"\n\n[db]\nport = 5432\nmax_size = 3\n\n[cache]\nenabled = false\n'


@pytest.mark.parametrize(
    ("clause", "path", "text", "old", "new"),
    [
        ("set the db port to 1", "a.toml", TOML, "5432", "1"),
        ("Change the port from 80 to 81 in a.toml.", "a.toml", TOML, "80", "81"),
        ("set name to my-app", "a.toml", TOML, '"a"', '"my-app"'),
        ("increase the max size to 10", "a.toml", TOML, "= 3", "= 10"),
        ("Have go default to 9", "a.py", "def go(go_time=2): ...\n", "=2", "=9"),
        ("enable the cache", "a.toml", TOML, "false", "true"),
        ("set the logging level to debug", "a.yml", "logging:\n  level: info\nlevel: 2\n", "info", "debug"),
        ("Change MAX_TRIES to 5", "a.py", "MAX_TRIES: int = 3\nTRIES = 3\n", "int = 3", "int = 5"),
        (
            "change the default timeout of fetch to 9",
            "a.py",
            "def fetch(timeout=1): ...\ndef go(timeout=2): ...\n",
            "=1",
            "=9",
        ),
        ("Replace 'teh' with 'the'", "a.md", "teh tehran\n", "teh ", "the "),
        ("append the line 'done' to a.txt", "a.txt", "x", "x", "x\ndone\n"),
        ("put the comment 'Mine' at the top", "a.sh", "#!/bin/sh\nls\n", "ls", "# Mine\nls"),
        ("Ignore log files, .env and the dist folder", ".gitignore", "a\n", "a\n", "a\n*.log\n.env\ndist/\n"),
        ("add flask to requirements.txt", "requirements.txt", "a", "a", "a\nflask\n"),
        ("Change the greeting in both a.py and b.py from 'Hi' to 'Yo'", "b.py", "print('Hi')\n", "Hi", "Yo"),
        ("Add a constant LIMIT = 5 to a.py", "a.py", "import os\n\nos.sync()\n", "os\n", "os\n\nLIMIT = 5\n"),
        ("add import sys at the top of a.py", "a.py", "import os\n", "os\n", "os\nimport sys\n"),
        ("change low to 3 and high to 4", "a.yml", "low: 1\nhigh: 2\n", "1\nhigh: 2", "3\nhigh: 4"),
        ("delete the lines containing DEBUG", "a.log", "a\nDEBUG b\n", "DEBUG b\n", ""),
    ],
)
def test_an_edit_that_is_spelt_out_is_made_by_code(clause, path, text, old, new):
    assert exact_edit(clause, path, text) == text.replace(old, new)


@pytest.mark.parametrize(
    "clause", ["set the port to 1", "set the db port to something", "change name to be shorter than before"]
)
def test_an_edit_that_is_open_to_doubt_is_left_to_the_model(clause):
    assert exact_edit(clause, "a.toml", TOML) is None


def test_what_a_rewrite_drops_or_remarks_unasked_is_not_taken():
    text, whole = "# Keep me.\na: 1\nb: 2\nc: 3\nd: 4\n", Region(0, 5)
    rules = {"may_delete": False, "may_comment": False}
    assert splice.spliced(text, whole, "a: 9  # Changed\nb: 2\n# New\nc: 3\n", **rules) == text.replace("1", "9")
    assert splice.spliced(text, whole, "# Keep me.\na: 1\nb: 2\nc: 3\ne: 5\n", is_data=True, **rules).endswith(
        "e: 5\nd: 4\n"
    )
    assert splice.spliced(text, whole, "a: 9\n# ... rest of the file\n", **rules) is None


@given(
    st.lists(st.sampled_from(["a\n", "b\n", "\n", "ab"]), max_size=8),
    st.lists(st.sampled_from(["a\n", "b\n", "\n"]), max_size=8),
)
def test_the_smallest_edit_gives_the_new_text(before, after):
    old, new = "".join(before), "".join(after)
    quoted, put = splice.smallest_edit(old, new)
    assert old.replace(quoted, put) == new


def test_forgotten_imports_are_supplied():
    python = '"""Doc."""\n\nfrom pkg.a import one\n\nprint(one(), two(), os.sep, Path())\n'
    mended = imports.with_missing_imports("main.py", python, {"two": "pkg/a.py"}, ["pkg/__init__.py"])
    assert "from pkg.a import one, two\nimport os\nfrom pathlib import Path\n" in mended
    script = imports.with_missing_imports("src/main.js", "two();\n", {"two": "lib/a.js"}, [])
    assert script == "const { two } = require('../lib/a');\n\ntwo();\n"


@given(st.text("{}[]\"':,\\ \n`()name_tool=write file.py", max_size=120))
def test_no_text_breaks_the_readers_of_calls_plans_and_requests(text):
    assert all(call.name == "write_file" for call in calls_in_text('{"name":' + text, ["write_file"], files=True)[1])
    assert all(step.verb == "write" for step in parse_plan(text))
    assert len(read_task(f"fix {text}").clauses) <= len(text) + 1


def test_the_evaluators_weigh_four_aspects_and_say_what_to_mend():
    assert evaluate("write area(r)", "```python\ndef area(r):\n    return 3 * r * r\n```").score == 1
    bad = evaluate("write area(r)", "```python\ndef size(r):\n    return eval(r) * pi_value\n```")
    assert bad.scores == {"code": 0.4, "security": 0.1, "task": 0.3, "style": 1}
    assert bad.score == pytest.approx(0.25 * 0.4 + 0.25 * 0.1 + 0.30 * 0.3 + 0.20)
    assert [word in " ".join(bad.critique) for word in ("eval", "area", "pi_value")] == [True] * 3


def test_a_turn_cannot_skip_to_a_state_that_does_not_follow():
    with pytest.raises(RuntimeError, match="idle to verifying"):
        States(print).enter("verifying")


def test_a_rewrite_neither_rewraps_prose_nor_loses_the_positional_marker():
    rules = {"may_delete": False, "may_comment": False}
    prose = "In 2020\n\none two\nthree\n"
    new = splice.spliced(prose, Region(0, 4), "In 2021\n\none\ntwo three\n", is_prose=True, **rules)
    assert new == prose.replace("2020", "2021")
    code = "def key(self, /, *args):\n    return args\n"
    region = Region(0, 2, symbols_of("a.py", code)[0])
    new = splice.spliced(code, region, "def key(self, *args: int):\n    return args\n", **rules)
    assert new == code.replace("*args", "*args: int")
