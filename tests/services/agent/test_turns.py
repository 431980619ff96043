"""Whole turns through the real pipeline, with the 135M model."""

import json
import os
import re
import resource
import signal

import apsw
import pytest

from hearth.bus.messages.agent import Turn, WarmUp
from hearth.bus.messages.supervisor import SERVICES
from hearth.services.agent.context.shipped import REPLIES
from tests.support.hearth_home import wait_for

QUESTION = "Which class turns a password into a digest?"
TO_EXPLAIN = "Why does PasswordHasher salt the digest?"


def prompts(hearth, session):
    saved = apsw.Connection(f"{hearth.home.data}/conversations.db")
    return [row[0] for row in saved.execute("select prompt from exchanges where session = ? order by id", (session,))]


def test_an_answer_shows_its_sources_and_cites_only_them(shared, shop):
    done = shared.run("-C", shop, "-p", TO_EXPLAIN, "--json")
    result = json.loads(done.stdout)
    assert (result["model"], result["tool_calls"]) == ("smollm2-135m", [])
    assert result["sources"][0]["path"] == "shop/accounts.py"
    assert "shop/accounts.py:" in done.stderr
    assert result["stats"]["output_tokens"] > 0 < result["stats"]["first_token_s"]
    assert "Turns a password into a salted digest" in prompts(shared, result["session"])[0]
    citations = re.findall(r"([\w/]+\.\w+):(\d+)", result["answer"])
    assert citations
    for path, line in citations:
        assert any(s["path"] == path and s["start"] <= int(line) <= s["end"] for s in result["sources"])


def test_a_question_about_a_class_gets_its_methods_too(shared, shop):
    sources = shared.json("-C", shop, "-p", "How does PasswordHasher work?")["sources"]
    assert "shop.accounts.PasswordHasher.digest" in [source["symbol"] for source in sources]


def test_what_is_to_be_remembered_is_confirmed_by_code_and_git_does_not_answer_for_it(hearth, shop):
    told = hearth.json("-C", shop, "-p", "Remember that we release from the branch called tulip.")
    assert (told["answer"], told["stats"]["output_tokens"]) == ("I will remember that.", 0)
    assert "tulip" in hearth.run("-C", shop, "memory", "facts").stdout
    assert not hearth.json("-C", shop, "-p", "Which branch do we release from?")["tool_calls"]


def test_a_follow_up_searches_with_the_last_answers_symbols_and_rereads_nothing(shared, shop):
    first = shared.json("-C", shop, "-p", QUESTION)
    second = shared.json("-C", shop, "--resume", "-p", "where is it tested?")
    assert {source["path"] for source in second["sources"]} == {"tests/test_accounts.py"}
    assert second["stats"]["cached_tokens"] >= first["stats"]["prompt_tokens"]
    assert [(s["id"], s["turns"]) for s in shared.json("-C", shop, "sessions")["sessions"]] == [(first["session"], 2)]


@pytest.mark.parametrize("message", ["Hello there!", "How do I sum a list in Python?"])
def test_small_talk_and_general_questions_get_no_sources(shared, shop, message):
    result = shared.json("-C", shop, "-p", message)
    assert (result["sources"], prompts(shared, result["session"])) == ([], [message])


def test_when_nothing_is_relevant_the_answer_says_so(shared, shop):
    result = shared.json("-C", shop, "-p", "Which class steers the satellite?")
    assert (result["sources"], "nothing relevant" in result["answer"]) == ([], True)


def test_a_model_that_is_too_small_to_act_says_so_and_changes_nothing(shared, shop):
    done = shared.run("-C", shop, "-p", "Delete README.md", "--yes", "--json")
    assert ("only answers" in done.stderr, json.loads(done.stdout)["tool_calls"]) == (True, [])
    assert (shop / "README.md").exists()


def test_piped_input_is_attached_and_secrets_reach_neither_prompt_nor_store(shared, shop):
    result = shared.json("-C", shop, "-p", "hello", stdin="token ghp_" + "q7Zk2" * 8 + " is wrong")
    (prompt,) = prompts(shared, result["session"])
    assert re.fullmatch(r"```\ntoken REDACTED_\w{8} is wrong\n```\n\nhello", prompt)


def test_a_long_chat_compacts_old_turns_and_says_so(shared, shop):
    env = {"HEARTH_INFERENCE_CONTEXT": "512"}
    done = shared.run("-C", shop, "chat", "--stats", stdin=f"{TO_EXPLAIN}\n" * 6, env=env)
    assert "only a summary of the older turns" in done.stderr
    sizes = [int(size) for size in re.findall(r"read (\d+) tokens", done.stderr)]
    assert (len(sizes), max(sizes) < 512) == (6, True)


def test_bad_input_gets_a_clear_message(shared, shop, tmp_path):
    assert "does not exist" in shared.run("-C", tmp_path / "nope", "-p", "hi", status=2).stderr
    assert "empty" in shared.run("-C", shop, "-p", " ", status=2).stderr
    assert "too long" in shared.run("-C", shop, "-p", "word " * 9000, status=1).stderr
    assert "no model file" in shared.run("-C", shop, "-p", "hi", "-m", "x.gguf", status=1).stderr
    assert "no conversation" in shared.run("-C", shop, "-p", "hi", "--session", "x", status=2).stderr
    assert "Did you mean 'search'" in shared.run("serach", status=2).stderr
    (tmp_path / "empty").mkdir()
    assert "is empty" in shared.run("-C", tmp_path / "empty", "-p", "Where is main?").stderr


# A typed turn does not use the two of voice. tests/services/voice kills them in a spoken one.
@pytest.mark.parametrize("victim", [name for name in SERVICES if name not in ("tts", "stt")])
def test_killing_any_worker_in_mid_turn_never_hangs_and_restarts_only_it(hearth, shop, victim):
    hearth.env |= {"HEARTH_ANSWER_SOURCES": "1", "HEARTH_INFERENCE_MAX_OUTPUT": "4"}
    hearth.run("-C", shop, "-p", QUESTION)
    before = hearth.services()
    # A frozen model holds the turn at its start, so the kill is sure to fall inside it.
    os.kill(before["inference"]["pid"], signal.SIGSTOP)
    with hearth.start("-C", shop, "-p", "How is the tax added?") as turn:
        wait_for(lambda: hearth.services()["inference"]["calls"])
        os.kill(before[victim]["pid"], signal.SIGKILL)
        if victim != "inference":
            os.kill(before["inference"]["pid"], signal.SIGCONT)
        out, err = turn.communicate(timeout=60)
    if victim == "agent":
        assert (turn.returncode, "The agent service was killed" in err) == (1, True)
    else:
        assert (turn.returncode, "shop/" in out) == (0, True), err
    after = wait_for(lambda: (now := hearth.services())[victim]["state"] == "ready" and now)
    assert {name for name in after if after[name]["pid"] != before[name]["pid"]} == {victim}
    assert {name: service["restarts"] for name, service in after.items() if service["restarts"]} == {victim: 1}


def test_killing_the_model_in_mid_answer_is_a_clear_error(hearth, shop):
    env = {"HEARTH_INFERENCE_MAX_OUTPUT": "2000"}
    pid = hearth.json("restart", "inference")["pid"]
    with hearth.start("-C", shop, "-p", "Write a long story about a dragon", env=env) as turn:
        turn.stdout.read(len(REPLIES["general_preface"]) + 5)
        os.kill(pid, signal.SIGKILL)
        assert turn.wait(timeout=60) == 1
        assert "The inference service was killed by SIGKILL" in turn.stderr.read()


def test_a_disk_that_takes_no_more_gets_a_clear_message(hearth, shop):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    for command in (["-C", shop, "-p", "hi"], ["config", "set", "offline", "true"]):
        assert "disk is full" in hearth.run(*command, status=1, preexec_fn=no_room).stderr


async def test_warming_up_reads_the_projects_instructions_too(shared, tmp_path):
    (tmp_path / "AGENTS.md").write_text("".join(f"Rule {n}: name the module that you mean.\n" for n in range(8)))
    async with shared.bus(tmp_path, **{"memory.enabled": False, "inference.max_output": 1}) as bus:
        await bus.call(WarmUp())
        stats = [event async for event in bus.stream(Turn("hello"))][-1].stats
    assert stats.cached_tokens > 100 > 3 * (stats.prompt_tokens - stats.cached_tokens)
