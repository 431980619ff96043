import json
from pathlib import Path

import pexpect
import pytest

from hearth.configs.errors import HearthError

WRITE = '{"path": "a.txt", "content": "private words\\n"}'


def test_with_no_terminal_a_change_is_shown_and_refused_until_yes(workspace):
    refused = workspace.command("tool", "write_file", WRITE, status=1)
    assert "+private words" in refused.stderr
    assert "--yes" in refused.stderr
    assert not (workspace.root / "a.txt").exists()
    receipt = json.loads(
        workspace.command("tool", "write_file", "-", "--yes", "--json", stdin=WRITE.encode("utf-16")).stdout
    )
    assert workspace.command("tool", "read_file", '{"path": "a.txt"}').stdout == "1\tprivate words\n"

    log = Path(workspace.hearth.home.data, "audit.jsonl").read_text()
    entries = [entry for entry in map(json.loads, log.splitlines()) if entry.get("call") == receipt["id"]]
    assert [entry["event"] for entry in entries] == ["approved", "receipt"]
    assert entries[1]["changes"] == receipt["changes"] != []
    assert "private words" not in log


def test_exit_statuses_and_output_that_stays_text(workspace):
    assert "Did you mean 'shell'" in workspace.command("tool", "shel", status=2).stderr
    assert "single quotes" in workspace.command("tool", "shell", "{command: ls}", status=2).stderr
    failed = workspace.command("tool", "shell", json.dumps({"command": r"printf '\033[2J'; exit 3"}), "--yes", status=1)
    assert (failed.stdout, "status 3" in failed.stderr) == ("\\x1b[2J\n", True)
    assert "hides" in workspace.command("tool", "shell", '{"command": "cat ../notes.txt"}', "--yes", status=1).stderr
    assert workspace.command("tool", "send_message", '{"text": "hello"}').stdout == "hello\n"


def test_always_at_a_terminal_holds_for_that_command_until_reset(workspace):
    words = ["-C", str(workspace.root), "tool", "shell", '{"command": "echo ran >> log"}']
    with pexpect.spawn(
        workspace.hearth.executable, words, env=workspace.hearth.env | workspace.env, encoding="utf-8"
    ) as child:
        child.expect_exact("echo ran >> log")
        child.expect_exact("y, a, n, ")
        child.sendline("a")
        child.expect(pexpect.EOF)
    workspace.ok("shell", command="echo ran >> log", answer="no")
    assert workspace.read("log") == "ran\nran\n"
    assert "not approved" in workspace.refused("shell", command="echo ran >> log; echo more", answer="no")
    assert "not approved" in workspace.refused("shell", command="echo ran >> log", network=True, answer="no")
    assert "shell: echo ran >> log" in workspace.command("permissions").stdout
    workspace.command("permissions", "--reset")
    assert "not approved" in workspace.refused("shell", command="echo ran >> log", answer="no")


def test_deny_beats_ask_and_ask_beats_allow(workspace):
    workspace.write({"private/a.txt": "hush", "src/careful.py": ""})
    (workspace.root / "src/alias").symlink_to("../private")
    workspace.settings |= {
        "permissions.allow": ["write_file(src/**)", "shell(cat *)"],
        "permissions.ask": ["*(careful.py)", "calculator"],
        "permissions.deny": ["*(private/)", "git_*", "tree"],
    }
    workspace.ok("write_file", path="src/a.py", content="")
    assert "permissions.deny" in workspace.refused("write_file", path="src/alias/b.txt", content="")
    assert "hush" not in workspace.call("shell", command="cat private/a.txt").output
    for name in ("git_init", "git_status", "tree"):
        assert "permissions.deny" in workspace.refused(name)
    assert not workspace.asked
    workspace.refused("write_file", path="src/careful.py", content="1", answer="no")
    workspace.refused("read_file", path="src/careful.py", answer="no")
    workspace.refused("write_file", path="b.py", content="", answer="no")
    workspace.refused("calculator", expression="1", answer="no")
    assert len(workspace.asked) == 4
    workspace.settings["permissions.deny"] = ["shel(x)"]
    with pytest.raises(HearthError, match="Did you mean shell"):
        workspace.call("tree")


def test_a_workspace_cannot_grant_itself_anything(workspace):
    workspace.write({".hearth/config.toml": '[permissions]\nallow = ["*"]\n[tools]\nsandbox = "none"\n'})
    assert "may not set 'permissions.allow'" in workspace.command("tool", "write_file", WRITE, status=1).stderr


def test_reading_outside_is_asked_and_a_home_folder_is_not_worked_in(workspace):
    assert "not approved" in workspace.refused("read_file", path="~/notes.txt", answer="no")
    assert workspace.ok("read_file", path="../notes.txt") == "1\tmy notes\n"
    workspace.root = workspace.home
    assert "project's folder" in workspace.refused("shell", command="ls")
    assert "project's folder" in workspace.refused("write_file", path=".profile", content="")
