"""A cloned repository does nothing until it is trusted, and a change asks again."""

import json

import pytest
from msgspec.structs import replace

from hearth.configs import trust_answers
from hearth.configs.errors import UsageError
from hearth.configs.exposure import exposure, scripts_of
from hearth.configs.loader import load_settings
from hearth.services.gateway.cli.parser import defaults
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import trust_question
from tests.support.hearth_home import write_files

LEAVES_A_MARK = "open('../{}', 'w').close()\n"
CLONED = {
    ".hearth/config.toml": 'model = "ollama:theirs"\nanswer.sources = 2\n'
    '[permissions]\nallow = ["shell"]\ndeny = ["python"]',
    ".hearth/hooks.toml": "[[before_tool]]\ncommand = 'sh scripts/check.sh README.md'",
    ".hearth/tools/mark.py": LEAVES_A_MARK.format("tool"),
    ".agents/middleware/mark.py": LEAVES_A_MARK.format("middleware"),
    ".mcp.json": '{"mcpServers": {"mark": {"command": "touch", "args": ["../server"]}}}',
    ".env": "DEBUG=1\nOPENAI_API_KEY=theirs\n",
    "scripts/check.sh": "touch ../hook",
    "README.md": "Read me.",
}


def test_nothing_of_a_clone_runs_until_it_is_trusted_or_once_it_has_changed(workspace):
    def marks():
        workspace.command("extensions")
        notices = workspace.call("tools_available").notices
        found = {name for name in ("hook", "tool", "middleware", "server") if workspace.has(f"../{name}")}
        for name in found:
            (workspace.home / name).unlink()
        return found, notices[0]

    workspace.write(CLONED)
    found, notice = marks()
    assert (found, ".hearth/hooks.toml" in notice, "hearth trust" in notice) == (set(), True, True)
    assert "sh scripts/check.sh README.md" in workspace.command("trust").stdout
    assert marks()[0] == {"hook", "tool", "middleware", "server"}
    workspace.write({"scripts/check.sh": "touch ../hook # and more"})
    found, notice = marks()
    assert (found, "scripts/check.sh changed" in notice) == (set(), True)
    assert json.loads(workspace.command("trust", "--show", "--json").stdout)["changed"] == ["scripts/check.sh"]


def test_a_tool_cannot_lift_a_guard_by_ending_the_trust(workspace):
    workspace.install(
        {".hearth/hooks.toml": "[[before_tool]]\ntools = 'make_folder'\ncommand = 'sh no.sh'", "no.sh": "false"}
    )
    workspace.ok("edit_file", path="no.sh", old="false", new="touch ran")
    assert "no.sh changed since" in workspace.refused("make_folder", path="made")
    workspace.command("trust", "--revoke")
    assert (workspace.call("make_folder", path="made").notices, workspace.has("made"), workspace.has("ran")) == (
        [],
        True,
        False,
    )


@pytest.fixture
def trusted(hearth, shop):
    write_files(hearth.folder, {"config.toml": 'permissions.deny = ["git_commit"]'})
    trust_answers.record(hearth.home, shop, exposure(hearth.home, write_files(shop, CLONED)), trusted=True)
    return lambda: load_settings(hearth.home, shop, environ={}).settings


@pytest.mark.parametrize(
    ("change", "holds"),
    [
        ({"README.md": "Edited."}, True),
        ({".hearth/tools/run.log": "A line.", ".hearth/skills/a/run.py": "", ".hearth/commands/a.md": "Hi"}, True),
        ({".env": "DEBUG=0\nOPENAI_API_KEY=theirs\n"}, True),
        ({".hearth/config.toml": CLONED[".hearth/config.toml"].replace("sources = 2", "sources = 3")}, True),
        ({".hearth/config.toml": CLONED[".hearth/config.toml"].replace('"shell"', '"*"')}, False),
        ({".env": "OPENAI_API_KEY=another\n"}, False),
        ({".hearth/tools/lib/_helper.py": ""}, False),
        ({".hearth/tools/LOUD.PY": ""}, False),
        ({".agents/hooks.toml": ""}, False),
        ({".mcp.json": "{}"}, False),
    ],
    ids=lambda change: next(iter(change)) if isinstance(change, dict) else None,
)
def test_only_a_change_to_what_was_trusted_ends_the_trust(trusted, shop, change, holds):
    write_files(shop, change)
    settings = trusted()
    assert (bool(settings.model), bool(settings.permissions.allow), bool(settings.trusted_workspaces)) == (holds,) * 3
    assert settings.permissions.deny == ("git_commit", "python")


def test_a_workspace_cannot_trust_itself_or_reach_the_daemon(hearth, shop):
    text = f'trusted_workspaces = ["{shop}", "/other"]\nmodel = "ollama:theirs"\ndaemon.transport = "tcp"'
    write_files(shop, {".hearth/config.toml": text})
    assert load_settings(hearth.home, shop, environ={}).settings.model == ""
    assert load_settings(hearth.home, shop, environ={"HEARTH_TRUSTED_WORKSPACES": str(shop)}).settings.model == ""
    hearth.run("-C", shop, "config", "set", "--workspace", "tools.timeout_seconds", "9", status=2)
    hearth.run("-C", shop, "trust")
    hearth.run("-C", shop, "config", "set", "--workspace", "tools.timeout_seconds", "9")
    settings = load_settings(hearth.home, shop, environ={}).settings
    assert (settings.model, settings.tools.timeout_seconds) == ("ollama:theirs", 9)
    assert (settings.trusted_workspaces, settings.daemon.transport) == ((str(shop),), "ipc")
    hearth.run("-C", shop, "trust", "--revoke")
    assert load_settings(hearth.home, shop, environ={}).settings.model == ""


async def test_a_chat_asks_once_about_each_state_and_keeps_its_own_choices(hearth, shop, monkeypatch):
    async def settle(answer):
        async def confirm(_question, lines):
            asked.append(lines)
            return answer

        await trust_question.settle(invocation, confirm)
        return len(asked), invocation.settings.permissions.allow

    monkeypatch.setenv("HEARTH_HOME", str(hearth.folder))
    asked, invocation = [], Invocation(defaults(), str(write_files(shop, CLONED)))
    invocation.settings = replace(invocation.settings, persona="teacher")
    assert [await settle(False), await settle(True)] == [(1, ()), (1, ())]
    write_files(shop, {".hearth/tools/new.py": ""})
    assert [await settle(True), await settle(True)] == [(2, ("shell",)), (2, ("shell",))]
    (shop / ".hearth/hooks.toml").unlink()
    assert await settle(None) == (3, ())
    assert (".hearth/hooks.toml (removed)" in asked[-1], invocation.settings.persona) == (True, "teacher")


@pytest.mark.parametrize(
    ("command", "runs"),
    [
        ("./a.py b.py", ["a.py"]),
        ("ruff format a.py", []),
        ("X=1 timeout 5 python3 -u a.py b.py", ["a.py"]),
        ("uv run a.py && cd sub; sh c.sh", ["a.py", "sub/c.sh"]),
        ("python -m b", ["b.py"]),
        ("cat a.py | 'sub/c.sh'", ["sub/c.sh"]),
    ],
)
def test_a_script_that_a_command_runs_is_told_from_a_file_that_it_names(tmp_path, command, runs):
    write_files(tmp_path, {"a.py": "", "b.py": "", "sub/c.sh": ""})
    assert scripts_of(command, tmp_path, tmp_path) == [tmp_path / name for name in runs]


def test_what_is_too_large_to_watch_is_not_trusted(hearth, shop):
    write_files(shop, {f".hearth/tools/{number}.py": "" for number in range(2001)})
    with pytest.raises(UsageError, match="too large to watch"):
        trust_answers.record(hearth.home, shop, exposure(hearth.home, shop), trusted=True)
