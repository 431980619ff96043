"""A conversation with a native model: what later turns see, how it is steered, and what happens at its limits."""

import asyncio
import itertools
import json
from pathlib import Path

import pytest

from hearth.bus.messages.agent import ShowSession, Steer, ToolStarted, Turn
from hearth.bus.messages.tools import Refusal, Undo
from hearth.configs.errors import HearthError
from tests.support.anthropic_api import Reply, says
from tests.support.hearth_home import wait_for
from tests.support.scripted_model import Cut, call

KEY = "ghp_" + "q7Zk2" * 8


def newest(project):
    return project.model.requests[-1]["messages"]


def on_the_bus(project, work):
    async def run():
        async with project.hearth.bus(project.root) as bus:
            return await work(bus)

    return asyncio.run(run())


async def approve(_question):
    return "once"


def stored(project):
    return b"".join(file.read_bytes() for file in Path(project.hearth.home.data).glob("conversations.db*")).decode(
        errors="replace"
    )


def test_each_request_extends_the_last_and_says_where_it_is_only_as_that_changes(native):
    native.has({"a.py": "def greet():\n    return 'hi'\n", "CLAUDE.md": "Prices are whole cents.\n"}, git=True)
    native.has({"web/AGENTS.md": "Buttons are okapi.\n", "web/app.txt": "port 80\n"})
    native.say("Look at a.py", call("tool_search", query="calculator"), call("read_file", path="a.py"), "It greets.")
    assert "okapi" not in native.model.seen
    native.say("And the page?", call("grep", pattern="port", path="web"), call("read_file", path="web/app.txt"), "80.")
    native.sh("git switch -qc other")
    native.say("Thanks", "You are welcome.")
    requests = native.model.requests[1:]
    for before, after in itertools.pairwise(requests):
        assert (after["tools"], after["messages"][: len(before["messages"])]) == (before["tools"], before["messages"])
    system, first, *rest = (message["content"] or "" for message in newest(native))
    assert [part for part in (str(native.root), "Linux", "sandbox", "whole cents") if part not in system] == []
    assert [part for part in ("Git is on main", "?? web/", "CLAUDE.md, a.py, web/") if part not in first] == []
    assert "smollm2" not in system  # or a download would change it
    assert "2\t    return 'hi'\n" in rest[3]
    assert ["".join(rest).count(text) for text in ("Git is on", "okapi", "At the top")] == [1, 1, 0]
    assert rest[-1] == "Git is on other. Uncommitted:\n?? web/\n\nThanks"


def test_claudes_thinking_goes_back_while_it_is_valid_and_other_models_go_on_from_it(native, claude):
    native.has({"a.txt": "walrus\n"})
    native.settings = {"inference.thinking": "low", "inference.max_output": 0}
    thought = {"type": "thinking", "thinking": "Read it first."}
    read = {"type": "tool_use", "id": "toolu_1", "name": "read_file", "input": {"path": "a.txt"}}
    load = {"type": "tool_use", "id": "toolu_1", "name": "tool_search", "input": {"query": "calculator"}}
    claude.script += [Reply([thought, read], "tool_use"), says("An animal."), Reply([load], "tool_use"), says("Two.")]
    native.say("What is in a.txt?")
    native.say("Now add one and one")
    assert [("Read it first." in str(one), "walrus" in str(one)) for one in claude.requests[2:]] == [
        (True, True),
        (False, True),  # another tool is offered, so the thinking's signature no longer holds
    ]
    assert len(claude.requests) == 4  # none was refused
    assert claude.requests[0]["max_tokens"] == 64_000
    native.settings = {"model": "openai:scripted"}
    native.say("And then?")
    ids = [message["tool_call_id"] for message in newest(native) if message["role"] == "tool"]
    assert len(set(ids)) == 2
    native.settings["agent.strategy"] = "plan"
    native.say("Hello", kind="remark")
    assert [message["content"] for message in newest(native)[1:3]] == ["What is in a.txt?", "An animal."]


def test_a_turn_that_is_stopped_or_fails_is_saved_with_what_it_had_said_and_done(native):
    native.model.says(["Writing.", call("write_file", path="a.py", content=""), call("shell", command="sleep 60")])

    async def stop_in_the_command(bus):
        async for event in bus.stream(Turn("Create a.py", session="stopped", create=True), answerer=approve):
            if isinstance(event, ToolStarted) and event.tool == "shell":
                return

    async def saved(bus):
        return (await bus.call(ShowSession("stopped"))).turns

    on_the_bus(native, stop_in_the_command)
    wait_for(lambda: on_the_bus(native, saved)[0].ending == "stopped")
    native.session = "stopped"
    with pytest.raises(HearthError):
        native.say("Explain it", Cut("It is empty, and", None))
    with pytest.raises(HearthError, match="too long"):
        native.say("word " * 20_000)
    native.say("Go on")
    turns = on_the_bus(native, saved)
    assert [(turn.ending, turn.answer) for turn in turns] == [
        ("stopped", "Writing.\n\nCreated a.py."),
        ("failed", "It is empty, and"),
        ("", "I see."),
    ]
    messages = newest(native)[2:]
    assert [one["role"] for one in messages] == ["assistant", "tool", "tool", *["assistant", "user"] * 2]
    assert "before this call gave a result" in messages[2]["content"]
    assert messages[4]["content"].startswith("[The user stopped")
    assert (messages[5]["content"], messages[6]["content"][:15]) == ("It is empty, and", "[An error ended")


def test_the_model_hears_of_an_undo_once(native):
    native.say("Create a.txt", call("write_file", path="a.txt", content="x"), "Done.")
    on_the_bus(native, lambda bus: bus.call(Undo()))
    native.say("What now?")
    native.say("And now?")
    assert ["changes to a.txt are gone" in prompt for prompt in native.model.prompts[-2:]] == [True, False]


def test_old_turns_give_way_to_a_new_result(native):
    native.has({f"{n}.txt": f"word{n} " * 500 for n in range(6)})
    native.model.facts["max_model_len"] = 6000
    for n in range(6):
        native.say(f"Question {n}", call("read_file", path=f"{n}.txt"), f"Answer {n}." + " And so on." * 150)
        assert native.model.prompts[-1].count(f"word{n}") == 500
    first = newest(native)[1]["content"]
    assert first.startswith("Earlier in this conversation:\n- User: Question 0 You: Answer 0.")
    assert "Answer 4." in str(newest(native)[2:])


def test_at_a_budget_the_model_sums_up_and_the_next_turn_goes_on(native):
    native.has({"a.txt": "walrus\n"})
    native.settings = {"agent.steps": 2}
    done = native.say("Study it", call("read_file", path="a.txt"), call("tree"), "I have read a.txt; b is left.")
    assert (done.ok, done.answer.startswith("I have read a.txt; b is left."), '"go on"' in done.answer) == (
        False,
        True,
        True,
    )
    native.say("go on")
    assert ("walrus" in str(newest(native)[3]), "limit of 2 steps" in native.model.prompts[-1]) == (True, True)


@pytest.mark.parametrize("tools", [True, False])
def test_a_reply_that_is_cut_goes_on(native, tools):
    native.settings = {"agent.tools": tools, "inference.max_output": 0}
    done = native.say("Tell a long story", Cut("Once upon a ti"), Cut("me there was"), " a walrus.")
    assert (done.answer, done.cut) == ("Once upon a time there was a walrus.", False)
    assert native.model.requests[0]["max_tokens"] > 10_000


def test_a_small_models_answer_has_the_room_that_the_context_leaves(guided):
    guided.settings = {"inference.max_output": 0}
    guided.say("Tell a long story", kind="remark")
    guided.model.facts |= {"id": "narrow", "max_model_len": 1500}
    guided.settings["model"] = "openai:narrow"
    guided.say("Tell another", kind="remark")
    roomy, narrow = (request["max_tokens"] for request in guided.model.requests)
    assert (roomy, 512 < narrow < 1500) == (2048, True)


def test_a_message_typed_in_mid_turn_arrives_at_the_next_step(native):
    native.model.says(call("write_file", path="a.txt", content="x"), "As you say.")

    async def steer(bus):
        sent = []

        async def type_and_approve(_question):
            sent.append(asyncio.create_task(bus.call(Steer("steered", f"Use the token {KEY}"))))
            await asyncio.sleep(0)
            assert not await bus.call(Steer("another", "Hello"))
            return "once"

        async for _ in bus.stream(Turn("Create a.txt", session="steered", create=True), answerer=type_and_approve):
            pass
        return await sent[0], await bus.call(Steer("steered", "Too late"))

    assert on_the_bus(native, steer) == (True, False)
    assert (newest(native)[-1]["role"], native.model.prompts[-1][:23]) == ("user", "Use the token REDACTED_")


def test_a_native_model_gets_a_change_of_a_setting_where_the_project_has_instructions(native):
    native.has({"web/AGENTS.md": "Buttons are okapi.\n", "web/app.json": '{"port": 80}\n'})
    native.turn("Change the port to 8080 in web/app.json", folder="web")
    assert "okapi" in newest(native)[0]["content"]


def answering(project, text, verdicts, **fields):
    async def answer(question):
        project.asked.append(question)
        return verdicts.pop(0) if verdicts else "once"

    async def run(bus):
        return [event async for event in bus.stream(Turn(text, **fields), answerer=answer)][-1]

    return on_the_bus(project, run)


def test_words_at_an_approval_reach_the_model_and_the_later_calls_are_dropped(native):
    native.model.says(
        [call("write_file", path="a.txt", content="x"), call("shell", command="cp a.txt c.txt")],
        call("write_file", path="b.txt", content="x"),
        "It is in b.txt.",
    )
    done = answering(native, "Create a file", [Refusal("call it b.txt")])
    declined, dropped = (message["content"] for message in native.model.requests[1]["messages"][-2:])
    assert ("call it b.txt" in declined, dropped.startswith("Not run")) == (True, True)
    assert (done.ok, list(native.files), len(native.asked), "--yes" in native.model.seen) == (True, ["b.txt"], 2, False)


def test_a_plan_is_amended_by_words(native):
    native.model.says(*([f"1. Write {name}", call("write_file", path=name, content="x")] for name in "ab"), "Done.")
    assert answering(native, "Create a file", [Refusal("call it b")], plan=True).ok
    assert ([question.detail for question in native.asked[:2]], list(native.files)) == (
        ["1. Write a", "1. Write b"],
        ["b"],
    )
    assert "call it b" in native.model.prompts[1]


def test_a_reply_stands_as_written_and_only_a_line_of_an_unseen_file_gets_a_note(native):
    native.has({"a.py": "x = 1\n"})
    reply = "See a.py:1 and lib/b.py:9. I would add lib/new.py."
    done = native.say("Where should it go?", call("read_file", path="a.py"), reply)
    assert done.answer == f"{reply}\n\n> Note: lib/b.py:9 is not among the sources."


def test_the_report_has_the_changes_and_the_commit_and_not_every_command(native):
    native.has({"a.txt": "a\n"}, git=True)
    commands = ["touch b.txt", "touch c.txt", "git add -A && git commit -m More", "git log"]
    done = native.say("Add two files", [call("shell", command=command) for command in commands], "Added.")
    assert [line[:15] for line in done.answer.split("\n")[2:]] == [
        "Created b.txt, ",
        "Ran `touch c.tx",
        "Committed [main",
        "Done, but unche",
    ]


def test_calls_and_results_are_stored_without_secrets_and_are_reached_by_forget(native):
    native.has({"notes.txt": 'I keep a "quokka" named Zorblatt\n'})
    fact = native.hearth.json(
        "memory", "add", 'I keep a "quokka" named Zorblatt', env={"HEARTH_MEMORY_ENABLED": "true"}
    )
    native.say("Look", [call("read_file", path="notes.txt"), call("write_file", path="k", content=KEY)], "Seen.")
    assert (native.read("k"), KEY in stored(native), "Zorblatt" in stored(native)) == (KEY, False, True)
    native.hearth.run("memory", "forget", fact["id"], env={"HEARTH_MEMORY_ENABLED": "true"})
    assert "Zorblatt" not in stored(native)
    (native.root / "notes.txt").unlink()
    native.say("Hello")
    assert "Seen." in json.dumps(newest(native))
