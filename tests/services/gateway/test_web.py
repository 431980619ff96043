"""The HTTP API behind the page."""

import re
import signal
import socket
import threading

import psutil
import pytest

from hearth.services.gateway.fronts.web.server import ROUTES
from tests.support.hearth_home import CHECKOUT, wait_for, write_files
from tests.support.mind import files_holding
from tests.support.projects import HEARTBEAT, SHOP, is_beating
from tests.support.stdio import raw_client
from tests.support.terminal import ENTER, INVITATION, Terminal, scripted_model
from tests.support.web import calling, of_type, running_web, until

TASK = "VAT_RATE in shop/tax.py should be 0.2"


@pytest.fixture(scope="module")
def web(shared, tmp_path_factory):
    workspace = write_files(tmp_path_factory.mktemp("web"), SHOP)
    with scripted_model() as model:
        model.env |= {"HEARTH_AGENT_STRATEGY": "native", "HEARTH_MEMORY_EXTRACTION": "off"}
        with running_web(shared, workspace, env=model.env) as web:
            web.model, web.workspace = model, workspace
            yield web


def said(events):
    return "".join(event["text"] for event in of_type(events, "Text"))


def test_only_this_machines_own_page_or_script_is_served_and_only_with_the_token(web):
    listening = [c.laddr for c in psutil.Process(web.process.pid).net_connections() if c.status == "LISTEN"]
    assert listening == [("127.0.0.1", web.port)]
    assert [web.stranger.get(route).status_code for route in ("/", "/?token=wrong", "/?token=é")] == [401] * 3
    page = web.stranger.get(web.url)
    assert (page.status_code, web.token in page.text) == (200, True)
    assert "default-src 'none'" in page.headers["content-security-policy"]
    reloaded = web.stranger.get("/")  # by the cookie, which other servers on this host are sent too
    assert (reloaded.status_code, web.token in reloaded.text + page.headers["set-cookie"]) == (200, False)
    for method, route in map(str.split, ROUTES):
        assert web.stranger.request(method, route).status_code == 401, route
    for headers, status in (
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Host": f"shop.example:{web.port}"}, 403),
        ({"Host": "localhost.shop.example"}, 403),
        ({"Origin": "https://shop.example"}, 403),
        ({"Origin": f"http://127.0.0.1:{web.port + 1}"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": web.origin}, 200),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),  # through a tunnel
    ):
        assert web.http.get("/api/overview", headers=headers).status_code == status, headers


def test_a_malformed_request_gets_https_own_error_and_the_server_goes_on(web):
    for method, route, body, status in (
        ("POST", "/api/chat", b"{not json", 400),
        ("POST", "/api/chat", b'{"text": "caf\xe9"}', 400),
        ("POST", "/api/chat", b'{"text": "\\ud800"}', 400),
        ("POST", "/api/chat", b'{"text": ' + b"[" * 100_000, 400),
        ("POST", "/api/chat", b"[]", 400),
        ("POST", "/api/chat", b'{"text": 5}', 400),
        ("POST", "/api/chat", b'{"text": " "}', 400),
        ("POST", "/api/chat", b'{"text": "a", "txet": 1}', 400),
        ("POST", "/api/chat", b'{"text": "a", "session": "none"}', 404),
        ("POST", "/api/chat", b'{"text": "a", "images": ["AA=="]}', 400),
        ("POST", "/api/chat", b" " * (2**23 + 1), 413),
        ("POST", "/api/chat", iter([b" " * 2**20] * 9), 413),
        ("POST", "/api/tools/calculate/run", b'{"arguments": {"a": 99999999999999999999999}}', 400),
        ("POST", "/api/lookups/search", b'{"query": "tax", "k": 0}', 400),
        ("POST", "/api/lookups/serch", b"", 404),
        ("POST", "/api/questions/none", b'{"answer": "once"}', 404),
        ("POST", "/api/services/none/restart", b"", 404),
        ("POST", "/api/setup", b'{"model": "no-such-model"}', 400),
        ("POST", "/api/setup", b'{"model": "~no-such-user/a.gguf"}', 400),
        ("PUT", "/api/tools/none", b'{"enabled": false}', 404),
        ("GET", "/api/receipts?limit=many", b"", 400),
        ("GET", "/api/sessions/none", b"", 404),
        ("GET", "/api/chat", b"", 405),
        ("GET", "/api/none", b"", 404),
        ("GET", "/static/..%2Fgate.py", b"", 404),
    ):
        response = web.http.request(method, route, content=body)
        assert (response.status_code, bool(response.json()["error"]["message"])) == (status, True), (route, body)
    with socket.create_connection(("127.0.0.1", web.port)) as raw:
        raw.sendall(b"not http at all\r\n\r\n")
        assert raw.recv(100).startswith(b"HTTP/1.1 400")
    found = web.http.post("/api/lookups/find", content=b'\xef\xbb\xbf{"symbol": "add_vat"}\r\n')
    assert found.json()["hits"][0]["path"] == "shop/tax.py"


def test_a_change_is_made_only_if_allowed_and_its_route_is_told(web):
    session = None
    for answer, rate in (("no", "0.19"), ("once", "0.2\n")):
        web.model.script[:] = [[calling("edit_file", path="shop/tax.py", old="0.19", new="0.2")], ["That is all."]]
        events = web.events("chat", answer, text=TASK, session=session)
        session = events[-1]["session"]
        assert rate in (web.workspace / "shop/tax.py").read_text()
    assert {"line": "1", "text": "+VAT_RATE = 0.2", "kind": "added"} in until(events, "Question")["diff"]
    assert len(web.call("GET", f"sessions/{session}")["turns"]) == 2
    hourglass = web.call("GET", f"memory/hourglass?session={session}")
    route = [route for route in hourglass["routes"] if route["action"] == "edit_file shop/tax.py"][-1]
    assert (route["nodes"][:2], route["nodes"][-1], all(route["weights"])) == (["SELF", "DO"], "tool:edit_file", True)
    assert sum(link["weight"] for link in hourglass["links"] if link["source"] == "SELF") == pytest.approx(1)
    receipts = [receipt for receipt in web.call("GET", "receipts")["receipts"] if receipt["tool"] == "edit_file"]
    assert [(r["code"], len(r["changes"])) for r in receipts] == [("", 1), ("declined", 0)]
    assert "shop/tax.py" in until(web.events("chat", text="/undo", session=session), "Line")["text"]


def test_a_tool_that_is_turned_off_is_neither_offered_nor_run_anywhere(web, shared):
    def offered():
        web.events("chat", text=TASK)
        return [tool["function"]["name"] for tool in web.model.requests[-1]["tools"]]

    web.model.script.clear()
    try:
        web.call("PUT", "tools/grep", enabled=False)
        assert "grep" not in offered()
        assert "turned off" in shared.run("-C", web.workspace, "tool", "grep", '{"pattern": "VAT"}', status=1).stderr
    finally:
        web.call("PUT", "tools/grep", enabled=True)
    assert "grep" in offered()


def test_a_hang_up_stops_the_work_and_closes_its_question(web):
    with web.stream("tools/shell/run", arguments={"command": HEARTBEAT}) as events:
        question = until(events, "Question")["id"]
        web.call("POST", f"questions/{question}", 400, answer="maybe")
        web.call("POST", f"questions/{question}", 400, answer="once", reason="But not now")
    wait_for(lambda: web.http.post(f"/api/questions/{question}", json={"answer": "maybe"}).status_code == 404)

    web.model.script[:] = [[calling("shell", command=HEARTBEAT)]]
    with web.stream("chat", text="Run the heartbeat script") as events:
        session = until(events, "Chat")["session"]
        web.call("POST", f"questions/{until(events, 'Question')['id']}", answer="once")
        wait_for(lambda: is_beating(web.workspace))
        assert web.call("POST", "chat", 409, text="Hi", session=session)["error"]["code"] == "busy"
    wait_for(lambda: not is_beating(web.workspace))
    web.call("POST", f"sessions/{session}/steer", 409, text="Too late")
    assert "total_price" in said(web.events("chat", text="What calls add_vat?", session=session))


def test_a_terminal_the_page_and_an_editor_stream_at_once_without_mixing(web, shared):
    go_on, env = threading.Event(), web.model.env
    web.model.script[:] = [
        [f"Dear {front} user. ", go_on, f"Bye, {front}."] for front in ("terminal", "page", "editor")
    ]
    with Terminal(shared, web.workspace, env=env) as terminal, raw_client(shared, "rpc", env=env) as editor:
        editor.call("initialize", protocolVersion=1)
        session = editor.call("session/new", cwd=str(web.workspace))["result"]["sessionId"]
        terminal.see(INVITATION)
        terminal.press("Hello there!", ENTER)
        terminal.see("Dear terminal")
        with web.stream("chat", text="Good morning!") as events:
            page = [until(events, "Text")]
            number = editor.send("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "Hi!"}])
            editor.heard.append(editor.until(lambda message: "Dear" in str(message)))
            go_on.set()  # all three are now in mid-reply
            page += events
        editor.reply_to(number)
        terminal.see("Bye, terminal.")
        updates = [message["params"].get("update", {}) for message in editor.heard]
        chunks = [u["content"]["text"] for u in updates if u.get("sessionUpdate") == "agent_message_chunk"]
        seen = {"terminal": terminal.screen.text, "page": said(page), "editor": "".join(chunks)}
    for front, text in seen.items():
        assert re.findall(r"(?:Dear|Bye,) (\w+)", text) == [front, front]


def test_a_browser_is_started_with_a_ticket_and_the_token_is_written_nowhere(shared, shop, tmp_path):
    browser = write_files(tmp_path, {"browser": f'#!/bin/sh\necho "$1" > {tmp_path}/a && mv {tmp_path}/a {tmp_path}/b'})
    (browser / "browser").chmod(0o755)
    with running_web(shared, shop, "--offline", env={"BROWSER": str(browser / "browser")}) as web:
        wait_for((tmp_path / "b").exists)
        address = (tmp_path / "b").read_text().strip()
        assert web.token not in address
        assert [web.token in web.stranger.get(address).text for _ in range(2)] == [True, False]
        taken = shared.run("-C", shop, "web", "--port", web.port, "--no-browser", status=1)
        assert f"port {web.port}" in taken.stderr
        assert web.token not in until(web.events("chat", text="!env"), "Code")["text"]
        with web.stream("tools/shell/run", arguments={"command": "true"}) as events:
            until(events, "Question")
            web.process.send_signal(signal.SIGINT)
            assert until(events, "Error")["code"] == "cancelled"
        assert web.process.wait(60) == 130
        assert not re.search(f"{web.token}|Traceback", web.process.stderr.read())
    assert files_holding(shared.folder / "logs", web.token) == []


def test_the_manual_lists_every_route():
    manual = (CHECKOUT / "docs/web.md").read_text()
    listed = {re.sub("[A-Z]+$|[A-Z]+(?=/)", "*", route) for route in re.findall(r"`([A-Z]+ /api/[\w/]+)", manual)}
    assert listed == {re.sub(r"\{.*\}", "*", route) for route in ROUTES}
