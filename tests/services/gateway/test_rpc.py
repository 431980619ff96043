import asyncio
import base64
import contextlib
import io
import json
import shutil
import sys

import acp
import pytest
from acp import schema
from PIL import Image

from hearth.services.agent.tools.saving import diff_of
from hearth.services.gateway.fronts.acp.diffs import diff_contents
from hearth.services.lib.models.catalog import chat_models
from tests.support.anthropic_api import Reply, says
from tests.support.hearth_home import SMALL_MODEL, wait_for, write_files
from tests.support.hub import running_hub
from tests.support.projects import HEARTBEAT, is_beating
from tests.support.stdio import MALFORMED, raw_client

TASK = "VAT_RATE in shop/tax.py should be 0.2"
ECHO_SERVER = """\
import os
from mcp.server import MCPServer

server = MCPServer("echo")
server.add_tool(lambda: os.environ["WORD"], "magic_word", description="Give the magic word.")
server.run()
"""


def text(words):
    return {"type": "text", "text": words}


def calls(name, **arguments):
    return Reply([{"type": "tool_use", "id": "call_1", "name": name, "input": arguments}], "tool_use")


EDIT = calls("edit_file", path="shop/tax.py", old="0.19", new="0.2")


class Editor:
    """The official SDK's side of the protocol, which checks every message against its schema."""

    def __init__(self):
        self.updates, self.events, self.asked, self.answers = [], [], [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append((session_id, update))

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append((tool_call, options))
        chosen = next(option.option_id for option in options if option.kind == self.answers[0])
        return acp.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen))

    async def ext_notification(self, method, params):
        self.events.append(params["event"])

    def of(self, session, kind):
        return [update for owner, update in self.updates if (owner, update.session_update) == (session, kind)]

    def said(self, session, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(session, kind))


@contextlib.asynccontextmanager
async def connected(hearth):
    editor, sent = Editor(), []
    options = {"env": hearth.env, "cwd": hearth.folder.parent, "observers": [sent.append]}
    options["transport_kwargs"] = {"stderr": None}
    async with acp.spawn_agent_process(editor, hearth.executable, "rpc", **options) as (agent, _):
        takes_notices = schema.ClientCapabilities.model_validate({"session": {"notices": {}}})
        assert (await agent.initialize(acp.PROTOCOL_VERSION, takes_notices)).agent_capabilities.load_session
        yield agent, editor
    # The SDK only logs a notification that is wrong, and drops a wrong item from a list.
    for message in (event.message for event in sent if event.message.get("method") == "session/update"):
        parsed = schema.SessionNotification.model_validate(message["params"])
        assert parsed.model_dump(mode="json", by_alias=True, exclude_unset=True) == message["params"]


async def test_an_editor_and_a_terminal_talk_at_once_and_a_conversation_is_loaded_later(shared, shop):
    async with connected(shared) as (agent, editor):
        first, second = [(await agent.new_session(str(shop))).session_id for _ in range(2)]
        graph, model, terminal = await asyncio.gather(
            agent.prompt(first, [text("What calls add_vat?")]),
            agent.prompt(second, [text("Hello there!")]),
            asyncio.to_thread(shared.json, "-C", shop, "-p", "Good morning!"),
        )
        assert (graph.stop_reason, "Basket.total_price" in editor.said(first)) == ("end_turn", True)
        assert editor.said(second) == model.field_meta["hearth"]["answer"] != ""
        assert len(editor.of(second, "agent_message_chunk")) > 1
        assert "completed" in [event["state"] for event in editor.events if event["type"] == "StateChanged"]
        assert "db" in [command.name for command in editor.of(first, "available_commands_update")[0].available_commands]
        found = await agent.ext_method("hearth/search", {"sessionId": first, "query": "add_vat"})
        assert found["hits"][0]["path"] == "shop/tax.py"
        answer = editor.said(first)

    async with connected(shared) as (agent, editor):
        listed = {session.session_id for session in (await agent.list_sessions(str(shop))).sessions}
        assert listed == {first, second, terminal["session"]}
        await agent.load_session(str(shop), first)
        await agent.prompt(first, [text("/history")])
        assert editor.said(first, "user_message_chunk") == "What calls add_vat?"
        assert editor.said(first).startswith(answer)
        assert "What calls add_vat?" in editor.said(first)
        with pytest.raises(acp.RequestError) as unknown:
            await agent.load_session(str(shop.parent), first)
        assert unknown.value.code == -32002


async def test_a_change_is_shown_as_a_diff_and_made_only_if_allowed(shared, shop, claude):
    async with connected(shared) as (agent, editor):
        session = (await agent.new_session(str(shop))).session_id
        for answer, rate in (("reject_once", "0.19"), ("allow_once", "0.2\n")):
            claude.script[:], editor.answers[:] = [EDIT, says("That is all.")], [answer]
            assert (await agent.prompt(session, [text(TASK)])).stop_reason == "end_turn"
            assert rate in (shop / "shop/tax.py").read_text()
        call, options = editor.asked[0]
        assert [option.kind for option in options] == ["allow_once", "allow_always", "reject_once"]
        diff = call.content[0]
        assert (diff.path, "0.19" in diff.old_text, "0.2\n" in diff.new_text) == (str(shop / "shop/tax.py"), True, True)
        edits = [update.tool_call_id for update in editor.of(session, "tool_call") if update.kind == "edit"]
        ends = {update.tool_call_id: update.status for update in editor.of(session, "tool_call_update")}
        assert (edits[0], [ends[edit] for edit in edits]) == (call.tool_call_id, ["failed", "completed"])

        await agent.prompt(session, [text("/undo")])
        await agent.set_session_mode(session, "plan")
        claude.script[:], editor.answers[:] = [EDIT], ["reject_once"]
        await agent.prompt(session, [text(TASK)])
        assert "edit_file" in editor.of(session, "plan")[0].entries[0].content
        assert "0.19" in (shop / "shop/tax.py").read_text()


async def test_files_images_options_and_the_editors_mcp_servers_reach_the_model(shared, shop, claude):
    write_files(
        shop, {"my notes.txt": "one\r\nzebra\r\nthree\r\n".encode("utf-16"), ".env": "A=b", "e.py": ECHO_SERVER}
    )
    Image.new("RGB", (8, 8), "red").save(picture := io.BytesIO(), "WEBP")
    server = {"name": "echo", "command": sys.executable, "args": ["e.py"], "env": [{"name": "WORD", "value": "xyzzy"}]}
    async with connected(shared) as (agent, editor):
        session = (await agent.new_session(str(shop), mcp_servers=[schema.McpServerStdio(**server)])).session_id
        await agent.set_config_option("thinking", session, "low")
        blocks = [
            text("Summarize"),
            {"type": "resource_link", "name": "notes", "uri": f"{(shop / 'my notes.txt').as_uri()}#L2:2"},
            {"type": "resource", "resource": {"uri": "untitled:1", "text": "an unsaved giraffe"}},
            {"type": "image", "mimeType": "image/webp", "data": base64.b64encode(picture.getvalue()).decode()},
        ]
        await agent.prompt(session, blocks)
        request = claude.requests[-1]
        message = json.dumps(request["messages"][-1])
        assert all(words in message for words in ("my notes.txt:2-2\\nzebra", "giraffe", "image/png"))
        assert request["thinking"]["type"] == "adaptive"
        with pytest.raises(acp.RequestError, match="credentials"):
            await agent.prompt(session, [text("Read"), blocks[1] | {"uri": (shop / ".env").as_uri()}])

        claude.script[:], editor.answers[:] = [calls("mcp__echo__magic_word"), says("That is all.")], ["allow_once"]
        await agent.prompt(session, [text("Run the magic_word tool")])
        assert "xyzzy" in json.dumps(claude.requests[-1]["messages"])


def test_a_malformed_request_gets_an_error_and_the_server_goes_on(shared, shop):
    with raw_client(shared, "-C", shop, "rpc") as client:
        for message, expected in MALFORMED:
            assert client.refusal_of(message) == expected
        assert client.call("session/new", cwd=str(shop))["error"]["code"] == -32600
        assert client.call("initialize", protocolVersion=99)["result"]["protocolVersion"] == 1
        assert client.refusal_of([{"jsonrpc": "2.0", "id": 1, "method": "no"}]) == (None, -32600)
        session = client.call("session/new", cwd=str(shop), mcpServers=[])["result"]["sessionId"]
        for method, params, code in (
            ("session/new", {"cwd": "relative"}, -32602),
            ("session/new", {"cwd": str(shop / "gone")}, -32602),
            ("session/list", {"cursor": "x"}, -32602),
            ("session/prompt", {"sessionId": "none", "prompt": []}, -32002),
            ("session/prompt", {"sessionId": session, "prompt": []}, -32602),
            ("session/prompt", {"sessionId": session, "prompt": [{"type": "audio", "data": ""}]}, -32602),
            (
                "session/prompt",
                {"sessionId": session, "prompt": [text("a"), {"type": "image", "data": "AA=="}]},
                -32602,
            ),
            ("session/prompt", {"sessionId": session, "prompt": [text("/clear")]}, -32602),
            ("session/set_mode", {"sessionId": session, "modeId": "wild"}, -32602),
            ("_hearth/search", {"query": "tax", "k": 0}, -32602),
        ):
            assert client.call(method, **params)["error"]["code"] == code, params
        assert client.call("_hearth/find", symbol="add_vat")["result"]["hits"][0]["start"] == 4


def test_a_model_that_is_asked_for_is_downloaded_with_its_progress(hearth, shop):
    folder, model = hearth.only_models(), next(m for m in chat_models().values() if m.file and not m.projector)
    with running_hub() as hub, raw_client(hearth, "rpc", "--yes", env={"HF_ENDPOINT": hub.url}) as client:
        hub.files = {f"{model.repo}/{model.file}": SMALL_MODEL.read_bytes()[:9999]}
        client.call("initialize", protocolVersion=1)
        session = client.call("session/new", cwd=str(shop))["result"]["sessionId"]
        assert "result" in client.call("session/prompt", sessionId=session, prompt=[text(f"/model {model.name}")])
    events = [message["params"]["event"] for message in client.heard if message["method"] == "_hearth/event"]
    assert (events[-1]["type"], events[-1]["done"], model.location(folder).exists()) == ("Download", 9999, True)


def test_a_cancel_or_a_hang_up_stops_the_work(shared, shop, claude):
    def beating():
        return is_beating(shop)

    def start():
        claude.script[:] = [calls("shell", command=HEARTBEAT)]
        number = client.send("session/prompt", sessionId=session, prompt=[text("Run the heartbeat script")])
        asked = client.until(lambda m: m.get("method") == "session/request_permission" or m.get("id") == number)
        assert "method" in asked, asked
        return number, asked["id"]

    def allow(question):
        outcome = {"outcome": "selected", "optionId": "once"}
        client.write({"jsonrpc": "2.0", "id": question, "result": {"outcome": outcome}})

    with raw_client(shared, "rpc") as client:
        client.call("initialize", protocolVersion=1)
        session = client.call("session/new", cwd=str(shop))["result"]["sessionId"]
        number, question = start()
        client.notify("$/cancel_request", requestId=number)
        assert client.reply_to(number)["result"] == {"stopReason": "cancelled"}
        allow(question)  # too late
        assert not beating()

        for stop in (lambda: client.notify("session/cancel", sessionId=session), client.process.stdin.close):
            number, question = start()
            allow(question)
            wait_for(beating)
            stop()
            assert client.reply_to(number)["result"] == {"stopReason": "cancelled"}
            wait_for(lambda: not beating())
        assert client.process.wait(60) == 0


def test_an_editor_steers_sees_output_and_its_jobs_end_with_the_session(shared, shop, claude):
    def prompt(words):
        return client.send("session/prompt", sessionId=session, prompt=[text(words)])

    def asked():
        return client.until(lambda message: message.get("method") == "session/request_permission")["id"]

    def answer(question, option, **more):
        outcome = {"outcome": "selected", "optionId": option}
        client.write({"jsonrpc": "2.0", "id": question, "result": {"outcome": outcome, **more}})

    shutil.rmtree(shop / "tests")  # so that no check is asked about
    waits = calls("shell", command=r"printf '\033[1mready\n'; until [ -e go ]; do sleep .05; done; touch a")
    claude.script[:] = [EDIT, waits, calls("shell", command=HEARTBEAT, background=True), says("It runs.")]
    with raw_client(shared, "rpc") as client:
        client.call("initialize", protocolVersion=1)
        session = client.call("session/new", cwd=str(shop))["result"]["sessionId"]
        first, question = prompt(TASK), asked()
        steered, command = prompt("Start it too"), prompt("/jobs")
        answer(question, "no", _meta={"hearth": {"reason": "The rate is right"}})
        answer(asked(), "once")
        assert "The rate is right" in json.dumps(claude.requests[-1]["messages"])
        client.until(lambda message: "```\\nready\\n```" in json.dumps(message))
        (shop / "go").touch()
        answer(asked(), "once")
        assert "Start it too" in json.dumps(claude.requests[-1]["messages"])
        client.reply_to(command)
        replies = {message["id"]: message["result"] for message in client.heard if "result" in message}
        assert replies[first] == replies[steered]
        assert "running" in json.dumps(client.heard[-3:])
        wait_for(lambda: is_beating(shop))
        client.call("session/close", sessionId=session)
        assert not is_beating(shop)


@pytest.mark.parametrize(
    ("old", "new"), [("", "a\n"), ("a\n", ""), ("a\nb", "a\nc"), ("-- a/x\nkept\n", "++ b/y\nkept\n@@ -1,1 +1,1 @@\n")]
)
def test_a_diff_becomes_the_texts_before_and_after(old, new, tmp_path):
    expected = {"type": "diff", "path": str(tmp_path / "a b.sql"), "oldText": old or None, "newText": new}
    assert diff_contents(diff_of("a b.sql", old, new), tmp_path) == [expected]
    assert diff_contents(diff_of("a b.sql", old, new) + "[9 characters left out]\n", tmp_path) == []
