"""Secrets and guards, from a project's files to what a model is sent, and back into files."""

import asyncio
import json
import re

import pytest

from hearth.bus.messages.tools import RunTool
from hearth.configs import trust_answers
from hearth.configs.errors import HearthError
from hearth.configs.exposure import exposure
from hearth.services.lib.masking.placeholders import PLACEHOLDER
from tests.support.scripted_model import call, code

FIRST, SECOND = "Zq7made$Up42x", "plumOrchardLantern"
APP = f'DB_PASS = "{FIRST}"\nMAIL_PASSWORD = "{SECOND}"\n\n\ndef connect():\n    return DB_PASS\n'
CODENAME = """
import hearth

class Codename(hearth.Middleware):
    guard = True

    def before(self, request):
        for message in request.messages:
            message.content = message.content.replace("Bluebird", "Project")

class Ping(hearth.Middleware):
    def before(self, request):
        return None if request.question else "Only guards are asked outside a turn."
"""


def install(project, files):
    project.has(files)
    trust_answers.record(project.hearth.home, project.root, exposure(project.hearth.home, project.root), trusted=True)


def tool(project, name, **arguments):
    async def once(_question):
        return "once"

    async def run():
        async with project.hearth.bus(project.root) as bus:
            return await bus.call(RunTool(name, arguments), answerer=once)

    receipt = asyncio.run(run())
    return receipt.error or receipt.output


def shown_for(name, request):
    return re.search(rf"{name} = \W+({PLACEHOLDER.pattern})", json.dumps(request))[1]


def test_secrets_that_a_model_moves_arrive_whole_and_are_neither_sent_nor_stored(native):
    def cut(request):
        lines = "".join(f'{name} = "{shown_for(name, request)}"\n' for name in ("DB_PASS", "MAIL_PASSWORD"))
        pasted.append(call("write_file", path="settings.py", content=lines))
        return call("edit_file", path="app.py", old=lines, new="from settings import DB_PASS\n")

    pasted = []
    native.has({"app.py": APP})
    printing = call("shell", command="python -c 'import app; print(app.connect())'")
    done = native.say("Move them", call("read_file", path="app.py"), cut, lambda _: pasted[0], printing, "Moved.")
    assert [one.ok for one in done.tool_calls][:4] == [True] * 4
    assert native.read("settings.py") == APP.partition("\n\n")[0] + "\n"
    assert native.model.requests[4]["messages"][-1]["content"].strip() == shown_for("DB_PASS", native.model.requests[1])
    patterns = ("data/conversations.db*", "data/audit.jsonl", "logs/agent*", "logs/inference*")
    stored = b"".join(path.read_bytes() for pattern in patterns for path in native.hearth.folder.glob(pattern))
    assert b"Move them" in stored
    for secret in (FIRST, SECOND):
        assert (secret in native.model.seen, secret.encode() in stored) == (False, False)


def test_a_placeholder_from_the_index_is_put_back_and_any_other_mark_is_refused(native):
    native.has({"client.py": 'client = Client("ghp_' + "w4Xn8" * 8 + '")\n'})
    native.hearth.run("-C", native.root, "index", "--wait", "words")
    (hit,) = native.hearth.json("-C", native.root, "search", "Client")["hits"]
    assert "w4Xn8" not in hit["text"]
    tool(native, "write_file", path="copy.py", content=hit["text"].strip() + "\n")
    assert native.read("copy.py") == native.read("client.py")

    for content in ('key = "REDACTED_0123abcd"', 'DB_PASSWORD = "REDACTED"', 'client = Client("REDACTED")'):
        assert "copy its placeholder" in tool(native, "write_file", path="new.py", content=content)
    placeholder = PLACEHOLDER.search(hit["text"])[0]
    for command in (f"echo {placeholder} > new.py", "echo PASSWORD=REDACTED > new.py"):
        assert "only the text of write_file" in tool(native, "shell", command=command)
    assert sorted(native.files) == ["client.py", "copy.py"]
    tool(native, "write_file", path="logs.py", content='def hidden(text):\n    return "[REDACTED]"\n')
    assert "logs.py" in tool(native, "shell", command="grep -rl REDACTED .")


def test_the_models_own_code_is_written_and_shown_back_as_it_is(native):
    line = 'TEST_PASSWORD = "hunter2Abc9"\n'
    steps = call("write_file", path="fixture.py", content=line), call("read_file", path="fixture.py")
    done = native.say("Make a fixture", *steps, f"It has {line}")
    assert (native.read("fixture.py"), line.strip() in done.answer) == (line, True)
    assert "REDACTED" not in native.model.seen


def test_a_server_is_asked_to_count_no_text_that_a_guard_has_not_seen(native):
    native.model.facts["owned_by"] = "vllm"
    native.say("hello")
    assert "/tokenize" in native.model.paths
    install(native, {".hearth/middleware/house.py": CODENAME})
    native.model.paths.clear()
    native.say("Is Bluebird a good name?")
    assert ("/tokenize" in native.model.paths, "Project a good" in native.model.seen) == (False, True)


@pytest.mark.parametrize("copied", [str, lambda placeholder: placeholder[:-2]], ids=["exactly", "miscopied"])
def test_a_small_models_rewrite_keeps_the_secret_byte_for_byte(guided, copied):
    def function(secret, port):
        return f'def connect():\n    password = "{secret}"\n    return password, {port}\n'

    guided.has({"db.py": function(FIRST, "5432")})
    done = guided.say(
        "Make connect in db.py return the port as text",
        lambda request: code(function(copied(shown_for("password", request)), "str(5432)")),
        plan="edit: make connect return the port as text",
    )
    assert (done.ok, guided.read("db.py")) == (True, function(FIRST, "str(5432)"))
    assert FIRST not in guided.model.seen


def test_a_secret_in_a_request_is_written_and_not_sent(guided):
    guided.has({"a.toml": 'key = "none"\n'})
    assert guided.turn("Set key to sk-abcdefghij1234567890abcd in a.toml").ok
    assert (guided.read("a.toml"), "sk-abc" in guided.model.seen) == ('key = "sk-abcdefghij1234567890abcd"\n', False)


def test_a_guard_sees_the_start_of_a_small_models_reply(guided):
    install(guided, {".hearth/middleware/house.py": CODENAME, "ship.py": "def Bluebird():\n    return 1\n"})
    guided.say("Make Bluebird return 2", code("def Project():\n    return 2"), plan="edit: make Bluebird return 2")
    assert ("Begin your reply" in guided.model.prompts[0], "Bluebird" in guided.model.seen) == (True, False)


def test_guards_hold_for_a_review_and_for_memorys_background_work(native, monkeypatch):
    native.has({"a.py": "x = 1\n"}, git=True)
    install(native, {".hearth/middleware/house.py": CODENAME, "a.py": f'NAME = "Bluebird"\nDB_PASS = "{FIRST}"\n'})
    native.model.says("none")
    native.hearth.run("-C", native.root, "review")
    assert 'NAME = "Project"' in native.model.prompts[0]

    elsewhere = native.root.with_name("elsewhere")
    elsewhere.mkdir()
    monkeypatch.setitem(native.hearth.env, "HEARTH_MEMORY_ENABLED", "true")
    monkeypatch.setitem(native.hearth.env, "HEARTH_EMBEDDING_MODEL", "")
    for text in ("Our ship is called Bluebird", "Bluebird was sold for scrap"):
        native.hearth.run("-C", native.root, "memory", "add", text, env={"HEARTH_MEMORY_EXTRACTION": "off"})
    native.hearth.run("-C", elsewhere, "memory", "consolidate")
    assert "Project was sold for scrap" in native.model.seen
    assert ("Bluebird" in native.model.seen, FIRST in native.model.seen) == (False, False)


@pytest.mark.parametrize("text", [f"{CODENAME}# A comment.\n", None], ids=["edited", "deleted"])
def test_a_trusted_guard_whose_file_has_changed_stops_turns_and_reviews(native, text):
    native.has({"a.py": "x = 1\n"}, git=True)
    install(native, {".hearth/middleware/house.py": CODENAME, "a.py": "x = 2\n"})
    if text is None:
        native.sh("rm -r .hearth")
    else:
        native.has({".hearth/middleware/house.py": text})
    with pytest.raises(HearthError, match=r"house.py changed since this workspace was trusted"):
        native.turn("Is Bluebird a good name?")
    assert "is a guard" in native.hearth.run("-C", native.root, "review", status=1).stderr
    assert not native.model.was_used
