"""Python tools and hooks, through the real agent."""

import json

from tests.support.hearth_home import is_gone, wait_for
from tests.support.manual import example

STAMPS = '''
import asyncio, dataclasses, os, time
from typing import Literal
import hearth
from _ink import INK

print("noise on stdout")

@dataclasses.dataclass
class Place:
    x: int

@hearth.tool
async def stamp(path: str, colour: Literal["red", "blue"] = "red", at: Place | None = None) -> dict:
    """Stamp a file."""
    await asyncio.sleep(0)
    with open(path, "a") as file:
        file.write(f"{INK} {colour}")
    return {"x": at and at.x}

@hearth.tool("LOOK")
def misbehave(how: str) -> int:
    """Go wrong."""
    if how == "raise":
        raise KeyError("password = 'hunter2abc'")
    if how == "exit":
        os._exit(7)
    time.sleep(300 * (how == "hang"))
    return os.getpid()

@hearth.tool("LOOK", network=True)
def phone_home() -> str:
    """Use the network."""

@hearth.tool
def untyped(x):
    """Lacks a type."""

@hearth.tool
def shell() -> str:
    """Takes a name of Hearth's."""
'''
TOOLS = {".agents/tools/stamps.py": STAMPS, ".agents/tools/_ink.py": "INK = 'inked'"}


def test_the_manuals_tool_is_listed_found_and_run_like_any_other(workspace):
    workspace.install(example("words.py") | {"README.md": "one two three", ".env": "A=b c"})
    assert workspace.command("tool", "count_words", '{"path": "README.md", "longer_than": "3"}').stdout == "1\n"
    assert "count_words(path, longer_than?)  LOOK" in workspace.command("tool").stdout
    assert workspace.ok("tool_search", query="count the words").startswith("count_words(")
    assert "Did you mean 'path'" in workspace.refused("count_words", pth="README.md")
    assert "longer_than: Expected `int`" in workspace.refused("count_words", path="README.md", longer_than="many")
    assert "credentials" in workspace.refused("count_words", path=".env")
    assert workspace.asked == []
    assert "not approved" in workspace.refused("count_words", answer="no", path="../notes.txt")
    workspace.settings["permissions.deny"] = ["count_words(*.md)"]
    assert "permissions.deny" in workspace.refused("count_words", path="README.md")
    assert '"tool":"count_words"' in (workspace.hearth.folder / "data/audit.jsonl").read_text()


def test_a_tool_that_acts_asks_leaves_a_receipt_and_is_undone(workspace):
    workspace.install(TOOLS | {"a.txt": "text "})
    assert "not approved" in workspace.refused("stamp", answer="no", path="a.txt")
    assert "one of blue, red" in workspace.refused("stamp", path="a.txt", colour="green")
    assert "Expected `int`" in workspace.refused("stamp", path="a.txt", at={"x": []})
    assert "tools do not edit" in workspace.refused("stamp", path=".agents/tools/_ink.py")
    receipt = workspace.call("stamp", path="a.txt", at={"x": 2})
    assert (receipt.output, receipt.trunk, [c.path for c in receipt.changes]) == ('{"x":2}', "DO", ["a.txt"])
    assert (workspace.read("a.txt"), workspace.asked[-1].title) == ("text inked red", "Run stamp?")
    assert ["`x` has no type" in receipt.notices[0], "its own shell" in receipt.notices[1]] == [True, True]
    assert (workspace.undo().restored, workspace.read("a.txt")) == (["a.txt"], "text ")
    workspace.settings["offline"] = True
    assert "offline" in workspace.refused("phone_home")


def test_a_tool_that_raises_dies_or_hangs_is_named_and_the_next_call_works(workspace):
    workspace.install(TOOLS | {".agents/tools/broken.py": "import hearth\ndef f(:", ".agents/tools/none.py": ""})
    first = workspace.ok("misbehave", how="not")
    error = workspace.refused("misbehave", how="raise")
    assert ("stamps.py failed: KeyError" in error, "(line 25)" in error, "hunter2" in error) == (True, True, False)
    assert workspace.ok("misbehave", how="not") == first
    assert "exited with status 7" in workspace.refused("misbehave", how="exit")
    second = workspace.ok("misbehave", how="not")
    workspace.settings["tools.timeout_seconds"] = 0.3
    assert "did not answer within 0.3 s" in workspace.refused("misbehave", how="hang")
    wait_for(lambda: is_gone(int(second)))
    listed = workspace.listed("tool")
    assert (listed["broken"].state, listed["none"].state, listed["stamp"].state) == ("broken", "broken", "ready")
    assert "SyntaxError" in listed["broken"].problem


def test_a_file_that_hangs_as_it_loads_is_waited_for_only_once(workspace):
    workspace.install({".hearth/tools/slow.py": "import time\ntime.sleep(300)"})
    workspace.settings["extensions.start_seconds"] = 0.5
    assert "slow.py did not start within 0.5 s" in workspace.call("tools_available").notices[0]
    workspace.settings["extensions.start_seconds"] = 1000
    assert "tries it again" in workspace.call("tools_available").notices[0]


def test_a_rule_may_name_a_tool_that_is_not_at_hand(workspace):
    workspace.write(example("words.py"))
    workspace.settings["permissions.allow"] = ["count_words", "mcp__github__*"]
    assert workspace.ok("tools_available")


def test_the_manuals_hooks_veto_a_push_and_log_an_edit(workspace):
    workspace.install(example("hooks.toml"))
    receipt = workspace.call("shell", command="touch pushed; git push")
    assert (receipt.code, "Pushing is left to CI." in receipt.error) == ("blocked", True)
    assert (workspace.has("pushed"), workspace.asked) == (False, [])
    assert workspace.ok("shell", command="echo hello") == "hello\n"
    workspace.ok("write_file", path="a.txt", content="a")
    assert workspace.read("edits.log") == "write_file\n"


def test_what_a_formatter_does_is_undone_with_the_turn(workspace):
    workspace.install(
        {".hearth/hooks.toml": "after_tool = 'cat > ../told.json; echo formatted >> a.txt'", "a.txt": "a\n"}
    )
    workspace.ok("edit_file", path="a.txt", old="a", new="b")
    told = json.loads(workspace.read("../told.json"))
    assert (told["arguments"]["new"], told["receipt"]["changes"][0]["path"]) == ("b", "a.txt")
    assert workspace.read("a.txt") == "b\nformatted\n"
    assert (workspace.undo().restored, workspace.read("a.txt")) == (["a.txt"], "a\n")


def test_a_broken_guard_fails_closed_and_any_other_hook_is_skipped(workspace):
    for text, cause in {
        "[[{}]]\ncommand = 'sleep 300'\ntimeout = 0.1": "stopped after 0.1 s",
        "[[{}]]\ncommand = 'no-such-program'": "not found",
        "[[{}]]\ncomand = 'true'": "unknown field `comand`",
        "[[{}s]]\ncommand = 'true'": "Did you mean",
        "[[{}]\ncommand = 'true'": "not valid TOML",
    }.items():
        workspace.install({".hearth/hooks.toml": text.format("before_tool")})
        error = workspace.refused("make_folder", path="made")
        assert (cause in error, "hooks.toml" in error, workspace.has("made")) == (True, True, False), error
        workspace.install({".hearth/hooks.toml": text.format("after_tool")})
        receipt = workspace.call("tools_available")
        assert (receipt.ok, cause in receipt.notices[0]) == (True, True), receipt.notices
