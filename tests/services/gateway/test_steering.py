"""Words at an approval, messages in mid-turn, a command's output, and background jobs, at a real terminal."""

import re
import shutil
import threading

import pytest
from PIL import Image

from hearth.bus.messages.tools import ToolOutput
from hearth.services.gateway.render.calls import Tail
from tests.support.hearth_home import wait_for
from tests.support.projects import HEARTBEAT, is_beating
from tests.support.terminal import CTRL_C, CTRL_D, ENTER, ESCAPE, UP, Terminal
from tests.support.web import calling

TASK = "VAT_RATE in shop/tax.py should be 0.2"
EDIT = calling("edit_file", path="shop/tax.py", old="0.19", new="0.2")
LOOK = calling("read_file", path="shop/tax.py")
COUNT = (
    r"seq 40; printf '\033[31mred\033[0m\033]0;owned\007\n1%%\r99%%\n'; until [ -e go ]; do sleep .05; done; touch a"
)


@pytest.fixture
def env(model):
    return model.env | {"HEARTH_AGENT_STRATEGY": "native", "HEARTH_MEMORY_ENABLED": "false"}


def said_last(model, count=1):
    return [message["content"] for message in model.requests[-1]["messages"][-count:]]


def test_words_at_an_approval_are_a_no_and_an_always_still_shows_diffs(shared, shop, model, env):
    with Terminal(shared, shop, env=env, lines=40) as chat:
        model.script = [[calling("write_file", path="a.md", content="One\n")], ["Very well."]]
        model.script[1:1] = model.script[:1] * 2
        chat.begin("Write some notes")
        for words in ("yes, but in b.md", "add a title"):
            chat.see("› y, a, n, or say what to do instead")
            chat.press(words, UP, ENTER)
            chat.see(f"❯ {words}")
        chat.see("› y, a, n")
        assert "add a title" in said_last(model)[0]
        chat.press("n", ENTER)
        assert "--yes" not in chat.outcome() + str(model.requests)
        assert not (shop / "a.md").exists()

        again = calling("edit_file", path="a.md", old="One", new="Two")
        model.script = [["1. Write a.md", calling("write_file", path="a.md", content="Zero\n")]]
        model.script += [["1. Write One", calling("write_file", path="a.md", content="One\n")], [again], ["Done."]]
        chat.begin("/plan Write the notes")
        chat.see("› y, n, or say what to change in it")
        chat.press("always count from one", ENTER)
        chat.see("1. Write One\nGo ahead with this plan?\n  Yes")
        assert "always count from one" in str(said_last(model, 2))
        chat.press("y", ENTER)
        chat.see("Always  allow all edits in this workspace")
        chat.press("a", ENTER)
        shown = chat.outcome()
        assert re.search(r"✓ edit_file a\.md  \+1 -1\na\.md\n +1 -One\n +1 \+Two\n", shown)
        assert shown.count("+One") == 1


def test_a_message_in_mid_turn_reaches_the_next_step_or_the_next_turn_or_comes_back(shared, shop, model, env):
    first, second, never = threading.Event(), threading.Event(), threading.Event()
    with Terminal(shared, shop, env=env, lines=40) as chat:
        model.script = [["Let me see, as I will ", never]]
        chat.begin("Tell me a story")
        chat.see("Let me see")
        chat.press("with a dragon", ENTER, "and")
        chat.see("> with a dragon · queued")
        chat.press(ESCAPE)
        chat.see("Stopped.\n\n> with a dragon\n  and\n─")
        chat.press(CTRL_C)

        model.script = [["Looking at it now ", first, LOOK], ["Seen, as you asked ", second]]
        chat.begin("Look around")
        chat.see("Looking at it")
        assert "Tell me a story" in str(model.requests[-1])
        chat.press(
            "as in @shop/tax.py:1",
            ENTER,
            "use tabs",
            ENTER,
            "be brieg",
            ENTER,
            UP,
            "\x7ff",
            ENTER,
            "/history",
            ENTER,
            "Goodbye",
            ENTER,
        )
        chat.see("> Goodbye · queued")
        first.set()
        chat.see("Seen, as")
        line = (shop / "shop/tax.py").read_text().partition("\n")[0]
        assert said_last(model) == [
            f"```\n# shop/tax.py:1-1\n{line}\n```\n\nas in shop/tax.py:1\n\nuse tabs\n\nbe brief"
        ]
        before, _, after = chat.screen.text.partition("\n> as in @shop/tax.py:1\n")
        assert "✓ read_file shop/tax.py" in before
        assert [
            part for part in ("Attached shop/tax.py:1-1.", "> use tabs\n", "> be brief\n") if part not in after
        ] == []
        second.set()
        chat.see("> Goodbye\nFine.")
        assert re.search(r"> Tell me a story\nLet me see.*\n\(stopped\)", chat.screen.text, re.DOTALL)
    never.set()


def test_a_picture_in_mid_turn_waits_for_its_own_turn_and_fits_a_small_context(shared, shop, model, env):
    Image.new("RGB", (64, 64)).save(shop / "small.png")
    Image.new("RGB", (1500, 1500)).save(shop / "large.png")
    typed = threading.Event()
    model.script = [["Looking at it now ", typed, LOOK], ["Seen."], ["A black square."], ["Two more."]]
    with Terminal(shared, shop, env=env | {"HEARTH_INFERENCE_CONTEXT": "4096"}, lines=40) as chat:
        chat.begin("Look around")
        chat.see("Looking at it")
        chat.press("Hello @small.png", ENTER)
        chat.see("queued")
        typed.set()
        chat.see("A black square.")
        request = model.requests[-1]
        assert (len(model.requests), len(request["messages"][-1]["images"]), bool(request["tools"])) == (3, 1, True)
        assert "no room for tools" in chat.say("And @large.png with @small.png here")
        assert (len(model.requests[-1]["messages"][-1]["images"]), model.requests[-1].get("tools")) == (2, None)


def test_a_question_waits_for_the_end_of_what_is_being_typed(shared, shop, model, env):
    typing = threading.Event()
    model.script = [[typing, EDIT], ["Very well."]]
    with Terminal(shared, shop, env=env) as chat:
        chat.begin(TASK)
        wait_for(lambda: model.requests)
        chat.press("not that wa")
        typing.set()
        chat.see("edit_file shop/tax.py ·")
        chat.press("y", ENTER)
        chat.see("❯ No")
        chat.press(ENTER)
        chat.see("> not that way\n")
        assert "0.19" in (shop / "shop/tax.py").read_text()


def test_output_streams_and_jobs_end_with_the_conversation(shared, shop, model, env):
    def start_job():
        model.script = [[calling("shell", command=HEARTBEAT, background=True)], ["It runs."]]
        assert re.search(r"✓ shell .* job \d · /jobs", chat.say("Start it"))
        wait_for(lambda: is_beating(shop))

    shutil.rmtree(shop / "tests")  # so that no check runs
    with Terminal(shared, shop, "--yes", env=env, lines=40) as chat:
        model.script = [[calling("shell", command=COUNT)], ["Counted."]]
        chat.begin("Count")
        folded = "  │ … 37 earlier lines\n  │ 38\n  │ 39\n  │ 40\n  │ red\n  │ 99%\n"
        chat.see(folded)
        (shop / "go").touch()
        assert (folded in chat.outcome(), chat.screen.title) == (True, "")

        start_job()
        assert re.search(r"1 +running +\d+ s", chat.say("/jobs"))
        assert "no job 7" in chat.say("/jobs stop 7")
        assert "Stopped job 1" in chat.say("/jobs stop 1")
        assert not is_beating(shop)
        start_job()
        assert "Stopped job 2" in chat.say("/new")
        assert not is_beating(shop)
        chat.begin("!echo begun; sleep 600")
        chat.see("│ begun")
        chat.press(ESCAPE)
        assert chat.outcome().endswith("\nbegun\nStopped.")
        assert chat.say(f"!{HEARTBEAT} &").endswith("as job 1. See /jobs.")
        wait_for(lambda: is_beating(shop))
        chat.press(CTRL_D)
        assert chat.exit_status() == 0
        assert not is_beating(shop)


def test_a_terminal_that_cannot_move_its_cursor_steers_too(shared, shop, model, env):
    typed = threading.Event()
    model.script = [["Looking at it now ", typed, EDIT], ["Very well."]]
    with Terminal(shared, shop, env=env | {"TERM": "dumb"}) as chat:
        chat.see(">")
        chat.press(TASK, ENTER)
        chat.see("Looking at it")
        chat.press("y", ENTER)
        typed.set()
        chat.see("what to do instead:")
        chat.press("ask me later", ENTER)
        chat.see("Very well.")
        assert ("ask me later" in said_last(model, 2)[0], said_last(model)) == (True, ["y"])


def test_folding_counts_the_lines_that_were_skipped_and_cuts_a_long_one():
    tail = Tail(2)
    tail.add(ToolOutput("\x1b]8;;file:///a\x1b\\a\x1b]8;;\x1b\\\r\n\n" + "b" * 9999, skipped=1000))
    assert tail.lines == ["… 1,000 earlier lines", "a", "b" * 500]
