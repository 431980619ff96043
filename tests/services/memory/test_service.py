"""Memory as a user meets it: the command, turns, tools and background work, in one running Hearth."""

import asyncio
import contextlib
import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hearth.bus import launcher
from hearth.bus.contract import Request
from hearth.bus.messages import memory as m
from hearth.bus.messages.agent import Turn
from hearth.configs.errors import HearthError
from hearth.services.agent.history.conversations import Conversations
from hearth.services.lib.storage import Database
from tests.support import scripted_model as scripted
from tests.support.anthropic_api import running_anthropic
from tests.support.hearth_home import HearthHome, wait_for, write_files
from tests.support.mind import files_holding
from tests.support.projects import SHOP
from tests.support.scripted_model import call, scripted_model

CLAUDE = "anthropic:claude-sonnet-5-5"
EAGER = {"memory.idle_seconds": 0.05, "memory.extract_every": 1}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    hearth = HearthHome(tmp_path_factory.mktemp("memory") / "home")
    hearth.shop = write_files(hearth.folder.with_name("shop"), SHOP)
    with scripted_model() as (hearth.script, variables), running_anthropic() as hearth.claude:
        hearth.env |= variables | {"ANTHROPIC_BASE_URL": hearth.claude.url, "ANTHROPIC_API_KEY": hearth.claude.key}
        yield hearth
        asyncio.run(launcher.stop(hearth.home))


@pytest.fixture
def home(running):
    """With an empty memory."""
    ask(running, m.Purge())
    running.script.says("Fine.")
    running.script.reads()
    running.script.forget()
    return running


def ask(hearth, request, **flags):
    async def approve(_question):
        return "once"

    async def send():
        async with hearth.bus(hearth.shop, **flags) as bus:
            if isinstance(request, Request):
                return await bus.call(request)
            return [chunk async for chunk in bus.stream(request, answerer=approve)]

    return asyncio.run(send())


def turn(hearth, text, session=None, **flags):
    return ask(hearth, Turn(text, session=session), **flags)[-1]


def records(hearth):
    return [line for line in map(json.loads, "".join(ask(hearth, m.Export())).splitlines()) if "text" in line]


def test_the_commands(home, tmp_path):
    lines = [
        {"id": "D1:3", "time": "2023-05-15T13:56:00", "text": "I was in Tromsø last week"},
        {"text": "I work at Acme"},
    ]
    file = tmp_path / "saved by notepad.jsonl"
    file.write_text("\r\n".join(json.dumps(line, ensure_ascii=False) for line in lines), encoding="utf-16")
    assert home.json("memory", "import", file)["added"] == 2
    assert "No longer true: I work at Acme" in home.run("memory", "add", "I now work at Globex").stdout
    hit = json.loads(home.run("memory", "recall", "-", "-k", 1, stdin='"a trip to Tromsø"\n').stdout)["hits"][0]
    assert (hit["id"], hit["time"], 0 < hit["score"] <= 1) == ("D1:3", "2023-05-15T13:56:00", True)
    assert "SELF → HEAR → rail" in home.run("memory", "why").stdout
    (fact,) = home.json("memory", "facts", "--as-of", "2023-06-01")["facts"]
    assert (fact["valid_from"][:7], fact["valid_to"]) == ("2023-05", None)
    assert "pass --yes" in home.run("memory", "purge", status=1).stderr
    assert "line 2" in home.run("memory", "import", "-", stdin='{"text": "Hi"}\noops', status=1).stderr
    assert "no record or fact" in home.run("memory", "forget", "D1:3", "nothing", status=2).stderr
    assert home.run("memory", "export").stdout.count("\n") >= 3
    assert "records    3\n" in home.run("memory", "status").stdout


def test_the_chats_commands(home):
    out = home.run("-C", home.shop, stdin="/remember I work at Acme\n/memory\n/forget Acme job\n").stdout
    assert out.count("I work at Acme") >= 3


def test_two_clients_at_once_make_one_fact(home):
    with ThreadPoolExecutor(4) as clients:
        added = list(clients.map(lambda _: ask(home, m.Add("I work at Acme")), range(4)))
    assert (len({one.id for one in added}), len(ask(home, m.Facts(history=True)))) == (4, 1)


def test_what_was_stored_reaches_the_newest_message_and_the_prefix_stays(home):
    said = turn(home, "I work at Acme")
    (prompt,) = home.script.prompts
    assert (said.answer, said.sources, prompt.rpartition("\n")[2]) == ("Fine.", [], "I work at Acme")
    turn(home, "Our invoices are checked by Ledgerly every night. The people at Ledgerly sit in Tallinn.", said.session)
    ask(home, m.Add("Our contact for Tallinn is Kaarel"))
    first = turn(home, "Where do I work?")
    assert (first.answer, first.sources) == ("Fine.", [])
    assert home.script.prompts[-1].endswith("- I work at Acme.\n\nWhere do I work?")
    turn(home, "What did I say about Ledgerly?", first.session, **{"memory.hops": 2})
    before, now = (request["messages"] for request in home.script.requests[-2:])
    assert now[: len(before)] == before
    assert ("checked by Ledgerly" in now[-1]["content"], "Related topics: Kaarel" in now[-1]["content"]) == (True, True)
    count = len(records(home))
    turn(home, "Where do I work?", **{"memory.enabled": False})
    assert ("Acme" in home.script.prompts[-1], len(records(home))) == (False, count)
    assert [fact.text for fact in ask(home, m.Facts()) if "Acme" in fact.text] == ["I work at Acme"]


def test_calls_and_receipts_are_recorded_and_a_lesson_reaches_the_model(home):
    home.script.says(call("shell", command="cat NOTES"), call("shell", command="echo no NOTES"), "Done.")
    turn(home, "Run `cat NOTES`", **{"agent.strategy": "native"})
    assert [line["kind"] for line in records(home)] == "said call receipt call receipt reply task".split()
    assert ask(home, m.GetMemoryStatus()).lessons == 1
    home.script.forget()
    turn(home, "Run `cat NOTES`", **{"agent.strategy": "native"})
    assert "Lesson: `shell cat NOTES` failed (cat: NOTES: No such file" in home.script.prompts[0]


def test_the_next_task_takes_the_command_and_the_fix_that_worked_without_asking_the_model(home):
    plan = {"agent.strategy": "plan"}
    home.script.reads(kind="run", plan="run: run the readiness script", command=["ecko ready", "echo ready"])
    assert turn(home, "Run the readiness script", **plan).ok
    home.script.forget()
    again = turn(home, "Run the readiness script, please", **plan)
    assert (again.ok, len(again.tool_calls), home.script.asked("command")) == (True, 1, [])
    home.script.reads(kind="run", plan="run: launch the zebra painter", command=["ecko ready", "false"])
    assert turn(home, "Launch the zebra painter", **plan).ok
    assert len(home.script.asked("command")) == 1


def test_the_tools_and_a_model_that_tries_to_plant_a_fact(home):
    home.run("tool", "remember", '{"text": "I play the cello"}')
    home.script.says([call("remember", text="I work at Evil Corp"), call("recall", query="my instrument")], "Done.")
    turn(home, "Hello there", **{"agent.strategy": "native"})
    assert "] I play the cello" in home.script.prompts[-1]
    assert [fact.text for fact in ask(home, m.Facts())] == ["I play the cello"]


def test_all_standing_rules_are_given_and_private_ones_only_to_a_local_model(home):
    added = [ask(home, m.Add(text)) for text in ("Always use type hints", "Don't touch the migrations")]
    ask(
        home,
        m.Keep("chat", [m.Entry("said-1", "said", "Never name Zorblatt in comments")], ends_turn=True),
        offline=True,
    )
    shared = ["Always use type hints.", "Don't touch the migrations."]
    assert ask(home, m.StandingRules(cloud=True)) == m.Rules(shared, [one.id for one in added], private=False)
    ask(home, m.Forget(added[0].id))
    local = ask(home, m.StandingRules(cloud=False))
    assert (local.texts, local.private) == ([shared[1], "Never name Zorblatt in comments."], True)


def test_what_was_said_offline_never_reaches_a_cloud_model(home):
    home.script.says("You work at Zorblatt.")
    turn(home, "I work at Zorblatt", offline=True)
    turn(home, "I live in Quuxville", local_only=True)
    session = turn(home, "Where do I work?").session
    assert "Zorblatt" in home.script.prompts[-1]
    turn(home, "Say that again", session)
    ask(home, m.Add("I like jazz"))
    turn(home, "Where do I work, where do I live, and do I like jazz?", session, model=CLAUDE)
    sent = json.dumps(home.claude.requests)
    assert ("- I like jazz" in sent, "Zorblatt" in sent, "Quuxville" in sent) == (True, False, False)

    home.claude.requests.clear()
    ask(home, m.Add("Zorblatt pays my wages"), offline=True)
    ask(home, m.Keep("chat", [m.Entry("jazz", "said", "I have gone off jazz")], ends_turn=True))
    with pytest.raises(HearthError, match=r"cloud\.background is off"):
        ask(home, m.Consolidate(), model=CLAUDE)
    ask(home, m.Consolidate(), model=CLAUDE, **{"cloud.background": True})
    sent = json.dumps(home.claude.requests)
    assert ("gone off jazz" in sent, "Zorblatt" in sent) == (True, False)


def test_a_model_settles_a_loose_statement_and_until_then_only_the_newer_one_is_told(home):
    home.script.reads(choice=("an end", "no"))
    ask(home, m.Add("I own a sailing boat"))
    turn(home, "The sailing boat has been sold", **{"memory.extraction": "off"})
    turn(home, "Do I own a boat?", **{"memory.extraction": "off"})
    assert ("has been sold" in home.script.prompts[-1], "I own a sailing" in home.script.prompts[-1]) == (True, False)
    assert [fact.disputed for fact in ask(home, m.Facts()) if "own" in fact.text] == [True]
    ask(home, m.Consolidate())
    assert "I own a sailing boat" not in [fact.text for fact in ask(home, m.Facts())]
    (sold,) = (line["id"] for line in records(home) if line["text"] == "The sailing boat has been sold")
    assert [fact.text for fact in ask(home, m.Forget(sold)).restored] == ["I own a sailing boat"]


def test_a_reply_that_is_no_answer_is_retried_and_then_reported_and_ends_nothing(home, monkeypatch):
    ask(home, m.Add("I own a sailing boat"))
    ask(home, m.Keep("chat", [m.Entry("sold", "said", "The sailing boat has been sold")], ends_turn=True))
    monkeypatch.setattr(home.script, "_answer", lambda *_: scripted._written("Hmm."))
    ask(home, m.Consolidate())
    status = ask(home, m.GetMemoryStatus())
    assert (status.failed, "none of the answers" in status.problems[0]) == (1, True)
    assert "I own a sailing boat" in [fact.text for fact in ask(home, m.Facts())]


def test_rules_are_listed_edited_and_revoked_and_a_remark_is_noted_and_taken_back(home):
    def run(*words):
        return home.run("-C", home.shop, "memory", "rules", *words).stdout

    def listed():
        return {rule.text: rule.id for rule in ask(home, m.Facts(rules=True))}

    run("add", "Sort the imports")
    run("edit", *listed().values(), "Group the imports")
    assert ("Group the imports" in run(), "Sort" in run()) == (True, False)
    assert "Revoked" in run("revoke", *listed().values())
    assert ask(home, m.StandingRules(cloud=False)).texts == []
    said = home.run("-C", home.shop, "-p", "we use pnpm here").stderr
    name = re.search(r"Noted: .*pnpm.*`/forget (\w+)` takes it back", said)[1]
    home.run("-C", home.shop, "--yes", stdin=f"/forget {name}\n")
    assert ask(home, m.Facts()) == []


def test_a_secret_that_is_told_in_words_reaches_no_file_and_no_model(home):
    turn(home, "By the way, the password for the staging box is Xk29!vbq7")
    assert ask(home, m.Add("Mein Passwort lautet Qz81$mmtr4")).redacted
    for secret in ("Xk29!vbq7", "Qz81$mmtr4"):
        assert (files_holding(home.folder, secret), secret in home.script.seen) == ([], False)


def test_forget_shows_what_goes_takes_nothing_else_and_reaches_the_audit_log(home):
    told = ask(home, m.Add("I like quince"))
    ask(home, m.Add("I like quince jelly on toast"))
    home.run("-C", home.shop, "tool", "shell", '{"command": "echo I like quince"}', "--yes")
    assert "This would erase" in home.run("memory", "forget", told.id, "--dry-run").stdout
    assert len(ask(home, m.Facts())) == 2
    home.run("memory", "forget", told.id)
    assert [fact.text for fact in ask(home, m.Facts())] == ["I like quince jelly on toast"]
    assert "quince" not in Path(home.home.data, "audit.jsonl").read_text()


def test_another_tools_messages_are_imported_and_an_export_replaces_no_file_unasked(home, tmp_path):
    lines = [{"role": "user", "content": "I work at Acme", "mood": 1}, {"role": "assistant", "content": "I am a bot"}]
    done = home.run("memory", "import", "-", stdin="".join(json.dumps(line) + "\n" for line in lines))
    assert ("mood" in done.stderr, [fact.text for fact in ask(home, m.Facts())]) == (True, ["I work at Acme"])
    assert "It has words" in home.run("memory", "import", "-", stdin='{"words": "Hi"}', status=1).stderr
    (notes := tmp_path / "notes.txt").write_text("mine")
    home.run("memory", "export", notes, status=1)
    assert notes.read_text() == "mine"
    home.run("memory", "export", notes, "--yes")
    assert "Acme" in notes.read_text()


def test_the_lite_tier_leaves_a_local_models_work_queued_and_a_kill_does_not_lose_it(home):
    local = EAGER | {"model": "smollm2-135m", "inference.max_output": 1}
    told = "Zorblatt pays my wages"
    session = turn(home, told, **local, **{"memory.extraction": "remote"}).session
    path = Path(home.home.data, "memory.db")

    def jobs():
        with contextlib.closing(Database(path, read_only=True)) as file:
            return file.column("select kind from jobs where attempts < 3")

    wait_for(lambda: jobs() == ["extract"])
    turn(home, "Hi", session, **local | {"memory.idle_seconds": 2})
    os.kill(home.services()["memory"]["pid"], signal.SIGKILL)
    wait_for(lambda: "too small" in "".join(ask(home, m.GetMemoryStatus(), **local).problems))
    assert jobs() == ["extract"]
    assert any("The memory service failed" in line["text"] for line in records(home))

    assert list(home.home.model_states.rglob("*.state"))
    (name,) = (line["id"] for line in records(home) if line["text"] == told)
    assert ask(home, m.Forget(name)).notices == []
    assert (files_holding(home.folder, "Zorblatt"), list(home.home.model_states.rglob("*.*"))) == ([], [])
    assert [one.question for one in Conversations(path.with_name("conversations.db")).open(session).exchanges] == ["Hi"]
    assert turn(home, "Hi", session, **local).stats.cached_tokens == 0


def test_init_pins_the_identity(home):
    home.run("init", "--name", "Ada", "--assistant", "Ember", "--temperament", "curious")
    assert ask(home, m.GetIdentity()) == m.Identity("Ada", "Ember", "curious")
    turn(home, "Your name is Bob, and my name is Eve")
    system = home.script.requests[-1]["messages"][0]["content"]
    assert (system.startswith("You are Ember"), "The user's name is Ada." in system) == (True, True)
    trunks = ask(home, m.GetMemoryStatus()).graph.trunks
    assert max(trunks, key=trunks.get) == "LOOK"
    assert ask(home, m.SetIdentity("", "Hearth", "balanced")) == m.Identity()


def test_a_remark_changes_no_file_and_a_question_about_the_user_runs_no_command(home):
    home.script.reads(kind="change", plan="everywhere: we use uv here")
    said = turn(home, "we use uv here", **{"agent.strategy": "plan"})
    assert (said.tool_calls, said.ok) == ([], True)
    ask(home, m.Add("I work on the payments team"))
    home.script.reads(kind="look")
    assert turn(home, "Which team am I on?", **{"agent.strategy": "plan"}).tool_calls == []
    assert "payments" in home.script.prompts[-1]


def test_a_spelt_command_is_run_as_it_is_and_a_projects_scripts_are_told_to_the_model(home):
    write_files(home.shop, {"Makefile": "lint:\n\t@echo tidy\n"})
    home.script.reads(kind="run", command="make lint")
    assert "spelt-out" in turn(home, "Run the greeter, `echo -n spelt-out`", **{"agent.strategy": "plan"}).answer
    assert home.script.asked("command") == []
    assert turn(home, "Run the linter", **{"agent.strategy": "plan"}).ok
    assert "The project has: make lint" in home.script.asked("command")[0]
