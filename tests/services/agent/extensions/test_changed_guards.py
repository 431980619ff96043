"""A trusted guard hook whose own file has changed."""

import asyncio
import json
from pathlib import Path

import pytest

from hearth.services.gateway.cli.parser import defaults
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import trust_question

HOOKS = ".hearth/hooks.toml"
GUARD = "[[before_tool]]\ntools = 'make_folder'\ncommand = 'touch ../ran; false'\n"


@pytest.mark.parametrize("text", [f"{GUARD}# A comment.\n", "", None], ids=["edited", "emptied", "deleted"])
def test_it_refuses_the_tools_that_it_guarded_and_does_not_run(workspace, text):
    workspace.install({HOOKS: GUARD})
    if text is None:
        (workspace.root / HOOKS).unlink()
    else:
        workspace.write({HOOKS: text})
    assert "hooks.toml changed since" in workspace.refused("make_folder", path="made")
    assert (workspace.has("made"), workspace.has("../ran")) == (False, False)
    workspace.ok("write_file", path="a.txt", content="a")


def test_a_changed_file_that_had_no_guard_stops_nothing_unless_an_old_answer_cannot_tell(workspace):
    workspace.install({HOOKS: "turn_end = 'true'"})
    workspace.write({HOOKS: "turn_end = 'false'"})
    workspace.ok("make_folder", path="one")
    answer = max(Path(workspace.hearth.home.data, "trust").iterdir(), key=lambda path: path.stat().st_mtime_ns)
    answer.write_text(json.dumps({"trusted": True, "digests": json.loads(answer.read_text())["digests"]}))
    assert "hooks.toml changed since" in workspace.refused("make_folder", path="two")


def test_saying_no_to_the_change_does_not_lift_it(workspace, monkeypatch):
    async def no(_question, _lines):
        return False

    workspace.install({HOOKS: GUARD})
    workspace.write({HOOKS: ""})
    monkeypatch.setenv("HEARTH_HOME", str(workspace.hearth.folder))
    asyncio.run(trust_question.settle(Invocation(defaults(), str(workspace.root)), no))
    assert "hearth trust --revoke" in workspace.refused("make_folder", path="made")
