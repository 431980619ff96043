"""The parts of an edit that need no process: settings, plans, splicing, imports and scores."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearth.services.agent.context.states import States
from hearth.services.agent.edit import imports, splice
from hearth.services.agent.edit.settings_edits import with_value_set
from hearth.services.agent.task.order import Step
from hearth.services.agent.task.policies.guided.listing import parse_plan
from hearth.services.agent.tools.evaluators import evaluate

TOML = '[web]\nport = 80  # public\nname = "a"\n\n[db]\nport = 5432\nmax_size = 3\n\n[cache]\nenabled = false\n'


@pytest.mark.parametrize(
    ("path", "text", "key", "value", "old", "new"),
    [
        ("a.toml", TOML, "db.port", "1", "5432", "1"),
        ("a.toml", TOML, "web port", "81", "80", "81"),
        ("a.toml", TOML, "name", "my-app", '"a"', '"my-app"'),
        ("a.toml", TOML, "cache.enabled", "True", "false", "true"),
        ("a.yml", "logging:\n  level: info\nlevel: 2\n", "logging.level", "debug", "info", "debug"),
        ("a.json", '{"a": {"size": 1}, "b": 2}\n', "size", "7", "1", "7"),
        ("a.py", "MAX_TRIES: int = 3\nTRIES = 3\n", "MAX_TRIES", "5", "int = 3", "int = 5"),
    ],
)
def test_a_value_is_set_in_the_form_of_the_old_one(path, text, key, value, old, new):
    assert with_value_set(path, text, key, value) == text.replace(old, new)


@pytest.mark.parametrize(("key", "value"), [("port", "1"), ("db.port", "something"), ("absent", "1")])
def test_a_setting_that_is_open_to_doubt_is_left_to_the_model(key, value):
    assert with_value_set("a.toml", TOML, key, value) is None


def test_a_plan_is_read_out_of_the_prose_around_it():
    reply = 'Here:\n1. edit: raise the limit\n- rename a b\nrename a\nwipe disk\ncommit "Raise it"\nThat is all.'
    steps = [Step("edit", (), "raise the limit"), Step("rename", ("a", "b")), Step("commit")]
    assert parse_plan(reply) == steps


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


def test_the_evaluators_weigh_four_aspects_and_say_what_to_mend():
    assert evaluate("write area(r)", "```python\ndef area(r):\n    return 3 * r * r\n```").score == 1
    bad = evaluate("write area(r)", "```python\ndef size(r):\n    return eval(r) * pi_value\n```")
    assert bad.scores == {"code": 0.4, "security": 0.1, "task": 0.3, "style": 1}
    assert bad.score == pytest.approx(0.25 * 0.4 + 0.25 * 0.1 + 0.30 * 0.3 + 0.20)
    assert [word in " ".join(bad.critique) for word in ("eval", "area", "pi_value")] == [True] * 3


def test_a_turn_cannot_skip_to_a_state_that_does_not_follow():
    with pytest.raises(RuntimeError, match="idle to verifying"):
        States(print).enter("verifying")
