"""Roles, for a model that calls tools and for one that is guided."""

import pytest

from hearth.bus.messages.agent import RoleStarted
from hearth.configs.errors import HearthError
from hearth.services.agent.task.roles.table import ROLES, tools_named
from hearth.services.agent.tools.catalog import all_tools
from tests.support.projects import BUGGY
from tests.support.scripted_model import call, code

DOUBLE = {"calc.py": "def double(x):\n    return x\n"}


def offered(request):
    return {tool["function"]["name"] for tool in request.get("tools", ())}


def started(project):
    return [(event.role, event.model, event.depth) for event in project.events if isinstance(event, RoleStarted)]


def test_a_role_that_does_not_work_has_only_tools_that_look_and_stay_on_the_machine():
    tools = [all_tools()[name] for role in ROLES.values() if role.manner != "works" for name in tools_named(role.tools)]
    assert {(tool.trunk, tool.network) for tool in tools} == {("LOOK", False)}


def test_a_delegated_reviewer_starts_afresh_and_cannot_write(native):
    native.has(DOUBLE)
    native.model.says(
        call("delegate", role="reviewer", task="Read calc.py"),
        [call("write_file", path="calc.py", content=""), call("shell", command="rm calc.py")],
        "calc.py:2: It does not double.",
        "It is wrong.",
    )
    done = native.turn("hello from Timbuktu")
    first, reviewer, refused, last = native.model.requests
    assert "delegate" in offered(first)
    assert "read_file" in offered(reviewer)
    assert not offered(reviewer) & {"write_file", "edit_file", "shell", "delegate"}
    assert "Timbuktu" not in str(reviewer)
    assert "Blocked" in refused["messages"][-1]["content"]
    assert native.read("calc.py") == DOUBLE["calc.py"]
    assert last["messages"][-1]["content"] == "calc.py:2: It does not double."
    assert (done.answer, done.ok, started(native)) == ("It is wrong.", True, [("reviewer", "openai:scripted", 1)])


def test_roles_nest_only_so_deep_and_share_the_approvals_and_the_undo(native):
    native.model.says(
        [call("write_file", path="a.txt", content="a"), call("delegate", role="coder", task="Create b.txt")],
        call("delegate", role="coder", task="Create the file b.txt"),
        [call("delegate", role="coder", task="Deeper"), call("write_file", path="b.txt", content="b")],
        "Done.",
    )
    done = native.turn("Create a.txt and b.txt")
    assert [depth for *_, depth in started(native)] == [1, 2]
    assert done.ok
    assert "Created a.txt, b.txt." in done.answer
    assert len(native.asked) == 2
    native.hearth.run("-C", native.root, "undo")
    assert list(native.root.iterdir()) == []


def test_a_role_spends_the_steps_of_the_turn(native):
    native.has(DOUBLE)
    looks = [call("grep", pattern=f"word{n}") for n in range(9)]
    native.model.says(call("delegate", role="planner", task="Plan it"), *looks)
    done = native.turn("Fix calc.py", settings={"agent.steps": 4})
    assert (done.ok, len(native.model.requests)) == (False, 6)  # the role and the agent each sum up
    assert "limit of 4 steps" in done.answer


def test_the_tester_edits_only_tests(native):
    native.has(DOUBLE)
    native.model.says(
        call("edit_file", path="calc.py", old="return x", new="return 0"),
        call("write_file", path="tests/notes.txt", content="none"),
        "Done.",
    )
    native.hearth.run("-C", native.root, "-p", "Write tests for calc.py", "--role", "tester", "--yes", status=1)
    assert "is not a test" in native.model.prompts[1]
    assert (native.read("calc.py"), native.read("tests/notes.txt")) == (DOUBLE["calc.py"], "none")
    assert "Did you mean 'tester'" in native.hearth.run("-p", "x", "--role", "testr", status=2).stderr


def test_a_role_has_its_own_model_unless_the_workspace_must_stay_local(guided, claude, monkeypatch):
    monkeypatch.setitem(guided.hearth.env, "HEARTH_MODEL", "openai:scripted")
    settings = {"roles.planner_model": "anthropic:claude-sonnet-5-5", "routing.fallback": False}
    with pytest.raises(HearthError, match=r"roles\.planner_model"):
        guided.turn("planner: outline a parser", settings=settings | {"local_only": True})
    assert not claude.requests
    guided.turn("planner: outline a parser", settings=settings)
    assert "claude-sonnet-5-5" in started(guided)[0][1]
    assert "You are the planner" in str(claude.requests)
    assert not guided.model.was_used


def test_with_review_on_a_capable_model_gets_one_round_on_the_findings(native):
    native.has(DOUBLE)
    native.model.says(
        call("edit_file", path="calc.py", old="return x", new="return x * x"),
        "Done.",
        "- `calc.py:2`: It squares.",
        call("edit_file", path="calc.py", old="x * x", new="x * 2"),
        "Done.",
    )
    done = native.turn("Make double in calc.py double", settings={"roles.review": True})
    assert "+    return x * x" in native.model.prompts[2]
    assert "calc.py:2: It squares." in native.model.prompts[3]
    assert (done.ok, len(done.roles), len(native.model.requests)) == (True, 1, 5)


def test_a_small_model_heeds_the_reviewer_before_the_commit(guided):
    guided.has(DOUBLE, git=True)
    guided.model.says(
        code("def double(x):\n    return x * x"), "2: It squares.", code("def double(x):\n    return x * 2")
    )
    guided.model.reads(plan="edit: make double return twice x\ncommit")
    done = guided.turn("Make double in calc.py return twice x, and commit", settings={"roles.review": True})
    assert "It squares." in guided.model.prompts[2]
    assert done.ok
    assert guided.sh("git status --short; git show HEAD:calc.py") == "def double(x):\n    return x * 2"


def test_a_change_for_the_reviewer_that_breaks_the_check_is_taken_back(guided):
    guided.has(BUGGY)
    right, wrong = (f"def perimeter(w, h):\n    return {value}\n" for value in ("2 * (w + h)", "w * h"))
    guided.model.says(code(right), "2: It should multiply.", code(wrong))
    guided.model.reads(plan="edit: make perimeter count all four sides")
    done = guided.turn("Make perimeter count all four sides", settings={"roles.review": True})
    assert (done.ok, guided.read("geometry.py")) == (True, right)
    assert "taken back" in guided.notices


def test_a_small_model_hands_a_step_to_a_role_and_acts_on_what_it_finds(guided):
    guided.has(DOUBLE)
    done = guided.say(
        "Have the reviewer check calc.py, then fix what it finds",
        "2: It does not double.",
        code("def double(x):\n    return x * 2"),
        kind="question",
        role="yes",
        plan="ask reviewer: check calc.py\nfix: what it finds",
    )
    assert [role.role for role in done.roles] == ["reviewer"]
    assert done.answer.startswith("calc.py:2: It does not double.\n\nChanged calc.py.")
    assert "It does not double." in guided.model.prompts[1]


def test_a_role_that_is_only_spoken_of_is_not_started(guided):
    guided.has(DOUBLE)
    assert guided.say("How do I ask the reviewer to approve?").roles == []


def test_a_small_tester_runs_the_tests_and_shows_how_they_fail(guided):
    guided.has(BUGGY)
    guided.model.reads(plan="run: check that it works", command="run-tests")
    done = guided.turn("check that it works", role="tester")
    assert (done.ok, guided.model.requests) == (False, [])
    assert "assert 23 == 46" in done.answer
