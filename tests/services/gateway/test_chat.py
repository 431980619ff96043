"""The chat, in a real pseudo-terminal."""

import os
import re
import signal
import threading

from tests.support.hearth_home import write_files
from tests.support.terminal import CTRL_C, CTRL_D, DOWN, ENTER, ESCAPE, INVITATION, TAB, UP, Terminal

STORY = "Write a long story about a dragon"
SECRET = "ghp_" + "q7Zk2" * 8


def last_message(model):
    return model.requests[-1]["messages"][-1]["content"]


def test_ctrl_c_stops_the_turn_and_the_chat_outlives_even_the_supervisor(hearth, shop):
    with Terminal(hearth, shop, env={"HEARTH_INFERENCE_MAX_OUTPUT": "2000"}) as chat:
        chat.begin(STORY)
        chat.see("Writing")
        chat.press(CTRL_C)
        assert chat.outcome().endswith("Stopped.")
        os.kill(hearth.json("status")["pid"], signal.SIGKILL)
        assert "nothing relevant" in chat.say("Which class steers the satellite?")
        chat.begin("exit")
        assert chat.exit_status() == 0


def test_ctrl_c_ends_a_single_question_with_status_130(shared, shop):
    with shared.start("-C", shop, "-p", STORY, env={"HEARTH_INFERENCE_MAX_OUTPUT": "2000"}) as turn:
        turn.stdout.read(5)
        turn.send_signal(signal.SIGINT)
        assert turn.wait() == 130
        assert "Traceback" not in turn.stderr.read()


def test_without_a_terminal_there_is_no_colour_and_no_prompt(shared, shop):
    done = shared.run("-C", shop, stdin="How is the tax added?\n/clear\nhi\n")
    assert "shop/" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr
    assert len(shared.json("-C", shop, "sessions")["sessions"]) == 2


def test_a_reply_streams_as_markdown_after_its_thinking_and_typing_goes_on_meanwhile(shared, repository, model):
    thinking, writing, never = threading.Event(), threading.Event(), threading.Event()
    table = "| Name | Rate |\n|---|--:|\n| VAT | 19 |\n\n```python\ndef f(): pass\n```\n\x1b]0;owned\x07"
    model.script = [
        [
            {"message": {"thinking": "Pondering it. Or not "}},
            thinking,
            "It is **half** done, as you see ",
            writing,
            "\n\n" + table,
        ],
        ["This one never ends, however long you wait ", never],
    ]
    with Terminal(shared, repository, "--thinking", "low", env=model.env) as chat:
        chat.begin("Hello")
        chat.see("Pondering it.")
        thinking.set()
        chat.see("It is half done")
        assert (chat.screen.look_of("half").bold, "Pondering" in chat.screen.text) == (True, False)
        assert re.search(r"Thought for \d+\.\d s", chat.screen.shown)
        chat.press("/state", ENTER, "Hello again", ENTER)  # behind a command, it is the next turn
        chat.see("> Hello again · queued")
        writing.set()
        chat.see("This one never ends")
        assert "Name  Rate\n──────────\nVAT     19" in chat.screen.text
        assert (chat.screen.look_of("def f").fg != "default", chat.screen.title) == (True, "")
        assert r"\x1b]0;owned\x07" in chat.screen.text
        chat.press(ESCAPE)
        assert re.search(r"never ends.*\nStopped\.$", chat.outcome())
        never.set()
        assert "Pondering it." in chat.say("/thinking show")
        assert re.fullmatch(
            r"ollama:qwen-scripted · persona:default · think:low · online.* · ctx:\d+%", chat.status_line
        )


def test_lines_pastes_completion_and_history(shared, repository, model):
    pasted = "\r".join(f"/line {number}" for number in range(30))
    with Terminal(shared, repository, env=model.env, columns=120) as chat:
        chat.say("Hello\\", ENTER, "there", ESCAPE, ENTER, "friend")
        assert last_message(model).endswith("Hello\nthere\nfriend")
        assert "> Hello [Pasted #1: 30 lines]\n" in chat.say(f"Hello \x1b[200~{pasted}\x1b[201~")
        assert last_message(model).endswith("Hello " + pasted.replace("\r", "\n"))
        assert "Thinking is high" in chat.say("/thin", TAB, " hi", TAB)
        chat.say("/search tax")  # the index is ready after this
        assert "Attached shop/tax.py:1-6" in chat.say("Explain @shop/ta", TAB)
        chat.press("Explain @PasswordH")
        chat.see("class, shop/accounts.py:4")
        chat.press(TAB, ENTER)
        chat.see("Attached shop/accounts.py:4-8")
        chat.say(f"/tokens {SECRET}")
        chat.press(CTRL_D)
        assert chat.exit_status() == 0
    with Terminal(shared, repository, "--resume", env=model.env | {"NO_COLOR": "1"}) as chat:
        chat.see(INVITATION)
        assert "> Explain PasswordHasher\nFine." in chat.screen.text
        chat.press(UP)
        chat.see("> /tokens REDACTED")
        chat.press(CTRL_C, "\x12thinking h")
        chat.see("> /thinking high")
        chat.press(ENTER, CTRL_C, CTRL_C, CTRL_C)
        assert chat.exit_status() == 0
        assert not re.search(r"\x1b\[[\d;]*\b(?:[39]\d)[\d;]*m", chat.raw)
    history = (shared.folder / "data/history").read_text()
    assert ("/tokens REDACTED" in history, SECRET in history) == (True, False)


def test_pickers_the_status_line_and_the_shell(shared, shop, model):
    with Terminal(shared, shop, env=model.env | {"HEARTH_MODEL": "auto"}) as chat:
        chat.begin("/model")
        chat.see("❯ auto")
        chat.press("scripted")
        chat.see("❯ ollama:qwen-scripted")
        chat.press(UP, DOWN, ENTER)
        assert chat.outcome().endswith("The model is ollama:qwen-scripted.")
        chat.say("/network off")
        assert re.match(r"ollama:qwen-scripted .* offline ", chat.status_line)
        assert chat.say(r"!printf 'made\033[2J' | tee new.txt; exit 3").split("\n")[1:] == [
            r"made\x1b[2J",
            "error: The command exited with status 3.",
        ]
        assert "Attached the output of printf" in chat.say("Why did that fail?")
        assert "exited with status 3" in last_message(model)
        assert "Removed new.txt" in chat.say("/undo")
        assert not (shop / "new.txt").exists()


def test_an_approval_shows_a_coloured_diff_and_enter_alone_declines(shared, shop):
    words = ["tool", "edit_file", '{"path": "shop/tax.py", "old": "0.19", "new": "0.2"}']
    for keys, status, rate in ((ENTER, 1, "0.19"), (UP + UP + ENTER, 0, "0.2")):
        with Terminal(shared, shop, *words) as run:
            run.see("❯ No")
            assert [run.screen.look_of(line).fg for line in ("-VAT_RATE = 0.19", "+VAT_RATE = 0.2")] == ["red", "green"]
            run.press(keys)
            assert run.exit_status() == status
        assert f"VAT_RATE = {rate}\n" in (shop / "shop/tax.py").read_text()


def test_a_task_shows_its_plan_a_diff_and_tool_lines_and_typing_ahead_approves_nothing(shared, shop, model):
    edit = {"name": "edit_file", "arguments": {"path": "shop/tax.py", "old": "0.19", "new": "0.2"}}
    typed = threading.Event()
    model.script = [[typed, {"message": {"tool_calls": [{"function": edit}]}}], ["The rate is changed."]]
    with Terminal(shared, shop, env=model.env, lines=40) as chat:
        chat.begin("/plan Change the rate in @shop/tax.py to 0.2")
        chat.see("Esc stops")
        chat.press("y")
        chat.see("\n> y")
        typed.set()
        chat.see("❯ No")
        assert re.search(r"Plan\n  1\. edit_file.*\nGo ahead with this plan\?", chat.screen.shown)
        chat.press("y", ENTER)
        chat.see("Make this change?\n  Yes")
        assert "shop/tax.py\n   1 -VAT_RATE = 0.19\n   1 +VAT_RATE = 0.2\n" in chat.screen.shown
        chat.press("y", ENTER)
        chat.see("Run this?")  # the check
        chat.press("y", ENTER)
        chat.see("\n> y\n─")
        assert "✓ edit_file shop/tax.py  +1 -1" in chat.screen.text
        chat.press(CTRL_C)
        assert "+VAT_RATE = 0.2" in chat.say("/diff")


def test_a_workspace_is_trusted_only_by_a_person_and_asked_about_again_when_it_changes(shared, shop, model):
    def hook(word):
        return {".hearth/hooks.toml": f'[[turn_start]]\ncommand = "echo {word}"\n'}

    write_files(shop, hook("marigold") | {".hearth/commands/greet.md": "Hello to $1"})
    with Terminal(shared, shop, "--yes", env=model.env) as chat:
        chat.see("❯ No")
        assert "echo marigold" in chat.screen.shown
        chat.press("y", ENTER)
        assert "/greet" in chat.say("/help")
        chat.say("/gre", TAB, " Ada")
        assert ("Hello to Ada" in last_message(model), "marigold" in str(model.requests[-1])) == (True, True)
        write_files(shop, hook("larkspur"))
        chat.begin("Hello")
        chat.see("❯ No")
        chat.press(ENTER)
        assert "(changed)" in chat.outcome()
        assert "larkspur" not in str(model.requests[-1])
        assert "untrusted" in chat.say("/hooks")


def test_a_terminal_that_cannot_move_its_cursor_gets_plain_lines(shared, repository, model):
    with Terminal(shared, repository, env=model.env | {"TERM": "dumb"}) as chat:
        chat.see(">")
        chat.press("Hello", ENTER)
        chat.see("Fine.\n>")
        chat.press(CTRL_D)
        assert (chat.exit_status(), "\x1b" in chat.raw) == (0, False)
