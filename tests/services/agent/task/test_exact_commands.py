"""The whole-message forms that need no model."""

import pytest

from hearth.services.agent.turn.exact import steps_in
from tests.support.projects import SOUND

SETTINGS = "[web]\nport = 80  # café\n\n[db]\nport = 5432\n"


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\r\n"), ("utf-8-sig", "\n"), ("utf-16", "\r\n")], ids=["CRLF", "BOM", "16"]
)
def test_a_value_is_set_and_the_file_keeps_its_form(guided, encoding, line_end):
    text = SETTINGS.replace("\n", line_end)
    guided.has({"app.ini": text.encode(encoding)})
    assert guided.turn("set web.port to 81 in app.ini").ok
    assert (guided.root / "app.ini").read_bytes() == text.replace("80", "81").encode(encoding)
    assert not guided.model.was_used


def test_a_path_with_brackets_is_no_pattern(guided):
    page = "export const title = 'Old';\n"
    guided.has({"app/[id]/page.tsx": page, "app/i/page.tsx": page}, git=True)
    guided.has({"app/i/page.tsx": page * 2})
    done = guided.turn('replace "Old" with "New" in app/[id]/page.tsx and commit')
    assert done.ok, done.answer
    assert guided.sh("git show --format= --name-only") == "app/[id]/page.tsx"
    assert (guided.read("app/[id]/page.tsx"), guided.read("app/i/page.tsx")) == (page.replace("Old", "New"), page * 2)
    assert not guided.model.was_used


def test_a_function_is_renamed_with_its_callers(guided):
    guided.has(SOUND)
    guided.turn("Rename perimeter to outline")
    assert guided.files == {name: text.replace("perimeter", "outline") for name, text in SOUND.items()}
    assert (guided.outcomes, guided.model.was_used) == (["checked"], False)


@pytest.mark.parametrize(
    "message", ["set port to 1 in app.ini", "set web.port to 1 in other.ini", "rename nothing to something"]
)
def test_a_slot_that_is_not_one_real_thing_leaves_the_message_to_the_model(guided, message):
    guided.has({"app.ini": SETTINGS})
    guided.turn(message)
    assert (len(guided.model.asked("kind")), guided.files) == (1, {"app.ini": SETTINGS})


@pytest.mark.parametrize(
    "message",
    [
        "don't rename a to b",
        "should I rename a to b?",
        "rename a to b if nothing uses it",
        "set port to 1 in app.ini, and add a test",
        'replace "a" with "b" except in the docs',
    ],
)
def test_a_form_must_match_the_whole_message(message):
    assert steps_in(message) == []
