"""The MCP client, against a real server on each transport."""

import json
import socket
import subprocess
import sys

import pytest

from hearth.configs.exposure import exposure
from hearth.configs.mcp_file import servers_in
from tests.support.hearth_home import CHECKOUT, NOWHERE, is_gone, wait_for
from tests.support.manual import example

SERVER = CHECKOUT / "tests/support/notes_server.py"


def servers(**entries):
    return {".mcp.json": json.dumps({"mcpServers": entries})}


@pytest.fixture
def wiki(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = [sys.executable, SERVER, str(listener.fileno())]
        with subprocess.Popen(words, pass_fds=[listener.fileno()], cwd=tmp_path) as process:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            process.kill()


def test_the_manuals_servers_work_over_stdio_and_http_and_obey_permissions(workspace, wiki):
    workspace.env |= {"WIKI_URL": f"{wiki}/mcp", "WIKI_TOKEN": "sesame", "NOTES_KEY": "given"}
    workspace.env["PATH"] = f"{sys.prefix}/bin:{workspace.env['PATH']}"
    workspace.install(example("mcp.json") | {"notes_server.py": SERVER.read_text()})
    listed = workspace.listed("mcp")
    assert [listed[name].detail for name in ("notes", "wiki")] == ["add, save-note, whoami"] * 2, listed
    for name in ("notes", "wiki"):
        assert workspace.ok(f"mcp__{name}__add", a="2", b=3) == "5"
        assert "not approved" in workspace.refused(f"mcp__{name}__add", answer="no", a=1)
        assert "a note needs some text" in workspace.refused(f"mcp__{name}__save_note", text="")
    assert "mcp__notes__save_note(text, tag?)" in workspace.ok("tool_search", query="save a note")
    assert "'text' is missing" in workspace.refused("mcp__notes__save_note")

    workspace.asked.clear()
    workspace.settings |= {"permissions.allow": ["mcp__notes__*"], "permissions.deny": ["mcp__wiki__*"]}
    assert [change.path for change in workspace.call("mcp__notes__save_note", text="hi").changes] == ["note.txt"]
    assert "permissions.deny" in workspace.refused("mcp__wiki__add", a=1)
    assert workspace.asked == []

    pid, *variables = workspace.ok("mcp__notes__whoami").split()
    assert variables == ["given", "None"]
    workspace.settings["tools.timeout_seconds"] = 0.3
    assert "notes of .hearth/mcp.json did not answer" in workspace.refused("mcp__notes__whoami", seconds=300)
    wait_for(lambda: is_gone(int(pid)))
    assert "mcp__notes__add" in workspace.ok("tools_available")  # as remembered: it could not have started in that time
    del workspace.settings["tools.timeout_seconds"]
    assert "The MCP server notes" in workspace.refused("mcp__notes__whoami", crash=True)


def test_each_server_that_cannot_be_used_is_named_with_its_cause(workspace, wiki):
    workspace.env["WIKI_TOKEN"] = "sesame"
    workspace.install(
        servers(
            older={"url": f"{wiki}/sse", "headers": {"Authorization": "Bearer $WIKI_TOKEN"}},
            locked={"url": f"{wiki}/mcp"},
            closed={"url": NOWHERE},
            dies={"command": "sh", "args": ["-c", "echo no licence found >&2"]},
            keyless={"command": "true", "env": {"KEY": "${NOT_SET}"}},
            empty={},
            absent={"command": "no-such-server"},
            resting={"command": "true", "disabled": True},
        )
    )
    listed = workspace.listed("mcp")
    causes = {"locked": "401", "closed": "connect", "dies": "no licence", "keyless": "NOT_SET", "empty": "`command`"}
    for name, cause in (causes | {"absent": "no program no-such-server"}).items():
        assert (listed[name].state, cause in listed[name].problem) == ("broken", True), listed[name]
    assert (listed["resting"].state, listed["older"].state) == ("off", "ready"), listed["older"]
    assert workspace.ok("mcp__older__add", a=1, b=1) == "2"


def test_a_file_from_another_program_works_and_trust_shows_what_it_runs(workspace):
    text = """{
      // opencode's shape, with what VS Code allows
      "$schema": "https://example.invalid/config.json", /* a "comment", */
      "mcp": {
        "notes": {"type": "local", "command": ["PYTHON", "notes_server.py"], "envFile": "${workspaceFolder}/vars",
                  "environment": {"SHOP_API_KEY": "{env:GIVEN}//,}"}, "excludeTools": ["add"], "cwd": null,},
        "resting": {"command": "touch started", "enabled": false},
        "reads": {"command": "true", "environment": {"KEY": "{file:key}"}},
        "asks": {"serverUrl": "http://127.0.0.1/${input:path}"},
      },
    }""".replace("PYTHON", sys.executable)
    workspace.env["GIVEN"] = "x"
    files = {"notes_server.py": SERVER.read_text(), "vars": "NOTES_KEY=filed\n"}
    workspace.install(files | {".mcp.json": text.replace("\n", "\r\n").encode("utf-16")})
    parts = {part.name: part.effects for part in exposure(workspace.hearth.home, workspace.root)}
    assert parts.keys() == {".mcp.json", *files}
    assert f"{sys.executable} notes_server.py" in parts[".mcp.json"]
    listed = workspace.listed("mcp")
    assert (listed["notes"].detail, listed["resting"].state) == ("save-note, whoami", "off")
    assert "does not fill in ${input:path}" in listed["asks"].problem
    assert "does not fill in {file:key}" in listed["reads"].problem
    assert workspace.ok("mcp__notes__whoami").split()[1:] == ["filed", "x//,}"]
    assert not workspace.has("started")


@pytest.mark.parametrize(
    "text",
    [
        '{"a": {"command": "npx -y a"}}',
        '{"mcp": {"servers": {"a": {"command": "npx", "args": ["-y", "a"]}}}}',
        '{"context_servers": {"a": {"command": {"path": "npx", "args": ["-y", "a"], "env": null}}}}',
    ],
)
def test_other_shapes_come_to_the_same(text):
    assert servers_in(text) == {"a": {"command": "npx", "args": ["-y", "a"]}}


def test_servers_that_are_turned_off_beside_the_table_and_a_token_by_name():
    table = {name: {"url": "http://127.0.0.1/", "bearer_token_env_var": "KEY"} for name in "abc"}
    listed = servers_in(json.dumps({"mcp": {"allowed": ["a", "b"], "excluded": ["b"]}, "mcpServers": table}))
    assert [name for name, fields in listed.items() if not fields.get("disabled")] == ["a"]
    assert listed["a"]["headers"] == {"Authorization": "Bearer ${KEY}"}


def test_a_mistake_after_a_comment_is_reported_on_its_own_line():
    with pytest.raises(ValueError, match="line 3 column 6"):
        servers_in('{/* a\nb */\n "a" 1}')


def test_offline_a_strangers_server_is_left_alone(workspace):
    workspace.install(servers(far={"url": "https://mcp.invalid/"}))
    workspace.settings["offline"] = True
    assert "Hearth is offline" in workspace.listed("mcp")["far"].problem
