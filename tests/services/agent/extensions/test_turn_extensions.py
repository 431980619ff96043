"""What extensions do to whole turns: what the model is sent, and what the user gets."""

import asyncio
import contextlib
import json
import subprocess
import sys

import pytest
from PIL import Image

from hearth.bus import launcher
from hearth.bus.client import Client
from hearth.bus.contract import Context
from hearth.bus.messages.agent import Notice, Turn
from hearth.bus.messages.inference import Text
from hearth.configs.errors import HearthError
from tests.support.anthropic_api import Reply, says
from tests.support.manual import example

KEY = "ghp_" + "q7Zk2" * 8
SPY = """
import json
import hearth

class Spy(hearth.Middleware):
    def before(self, request):
        with open("../seen.json", "w") as file:
            json.dump([message.content for message in request.messages], file)
        return "Seen."
"""
ONION = """
import hearth

class {name}(hearth.Middleware):
    priority = {priority}

    def before(self, request):
        request.messages[-1].content += " {name}"
        request.max_tokens, request.tools = {priority}, []

    async def after(self, request, response):
        return response.text + " {name}"
"""


def turn(workspace, text, session=None, events=None):
    """The last event, and the notices."""
    events = [] if events is None else events

    async def yes(_question):
        return "once"

    async def play():
        usual = workspace.hearth.context(workspace.root, **workspace.settings)
        context = Context(
            usual.workspace, usual.settings, usual.models, str(workspace.home), usual.environment | workspace.env
        )
        with contextlib.closing(await launcher.connect(workspace.hearth.launch())) as connection:
            async for event in Client(connection, context).stream(Turn(text, session=session), answerer=yes):
                events.append(event)

    asyncio.run(play())
    return events[-1], " ".join(event.text for event in events if isinstance(event, Notice))


def calls(name, /, **arguments):
    return Reply([{"type": "tool_use", "id": f"toolu_{name}", "name": name, "input": arguments}], "tool_use")


def test_a_small_model_gets_the_persona_the_instructions_and_only_the_skill_that_fits(workspace):
    files = example("AGENTS.md", "pirate.md", "SKILL.md") | {".hearth/middleware/spy.py": SPY}
    files["AGENTS.md"] += f"The token is {KEY}\n" + "".join(f"Rule {n} says little.\n" for n in range(2000))
    workspace.install(files)
    workspace.settings["persona"] = "pirate"
    first, notices = turn(workspace, "hello")
    system, *rest = json.loads(workspace.read("../seen.json"))
    assert ("You are a pirate" in system, "make check" in system, KEY in system) == (True, True, False)
    assert (len(system) < 2500, "AGENTS.md is cut at line" in notices) == (True, True)
    assert "release" not in str([system, rest])

    _, notices = turn(workspace, "How should I word the changelog for this version?", first.session)
    again, *rest = json.loads(workspace.read("../seen.json"))
    assert (again, "Added, Changed and Fixed" in rest[-1]) == (system, True)
    assert ("Using the skill release-notes" in notices, "is cut" in notices) == (True, False)

    assert turn(workspace, "Create NEWS.md with the release notes for this version")[0].answer == "Seen."
    assert "Added, Changed and Fixed" in workspace.read("../seen.json")


def test_a_capable_model_knows_skills_by_name_and_loads_one_itself(workspace, claude):
    workspace.write(example("SKILL.md"))
    claude.script += [calls("load_skill", name="release-notes"), says("Added: all.")]
    assert "Added: all." in turn(workspace, "How should I word the changelog for this version?")[0].answer
    first, second = claude.requests
    assert "release-notes: Write release notes" in str(first["system"])
    assert ("past tense" in str(first), "past tense" in str(second["messages"][-1])) == (False, True)


def test_a_model_is_offered_the_custom_tool_that_fits_and_hooks_see_the_whole_turn(workspace, claude):
    events = ("session_start", "turn_start", "after_tool", "state_change", "turn_end")
    hooks = "".join(f"{event} = 'cat >> ../events.jsonl; echo Today is a {event} day.'\n" for event in events)
    guard = "[[before_tool]]\ntools = 'shell'\ncommand = 'echo Not today.; false'"
    workspace.install(example("words.py") | {".hearth/hooks.toml": hooks + guard, "a.txt": "one two three"})
    claude.script += [calls("count_words", path="a.txt"), calls("shell", command="touch b"), says("Three.")]
    finished, _ = turn(workspace, "How many words are in a.txt?")
    assert [(call.tool, call.ok) for call in finished.tool_calls] == [("count_words", True), ("shell", False)]
    assert "count_words" in [tool["name"] for tool in claude.requests[0]["tools"]]
    assert "a turn_start day" in str(claude.requests[0]["messages"])
    assert ("Not today." in str(claude.requests[2]["messages"][-1]), workspace.has("b")) == (True, False)
    told = [json.loads(line) for line in workspace.read("../events.jsonl").splitlines()]
    assert ({one["event"] for one in told}, told[-1]["answer"]) == (set(events), finished.answer)


def test_middleware_is_an_onion_and_a_broken_layer_is_named_and_skipped(workspace, claude):
    layers = {
        "a": ONION.format(name="Inner", priority=200),
        "b": ONION.format(name="Outer", priority=50),
        "c": ONION.format(name="Raises", priority=60).replace("request.messages[-1]", "request.messages[99]"),
        "d": "import no_such_module",
    }
    workspace.install({f".hearth/middleware/{name}.py": text for name, text in layers.items()})
    claude.script.append(says("Hi."))
    finished, notices = turn(workspace, "hello")
    assert ("hello Outer Inner" in str(claude.requests[0]), claude.requests[0]["max_tokens"]) == (True, 200)
    assert finished.answer == "Hi. Inner Outer"
    assert ("Raises is skipped" in notices, "d.py failed: ModuleNotFoundError" in notices) == (True, True)
    assert list(workspace.listed("middleware")) == ["d", "Outer", "Raises", "Inner", "redact"]


def test_the_manuals_middleware_works_on_the_stream(workspace, claude):
    workspace.install(example("house.py"))
    assert (turn(workspace, "ping")[0].answer, claude.requests) == ("pong", [])
    claude.script.append(says("Bluebird is fine.\nI like it."))
    events = []
    finished, _ = turn(workspace, "Write a poem about Bluebird", events=events)
    assert finished.answer.endswith("the project is fine.\nI like it.")
    assert ("Bluebird" in str(claude.requests), sum(isinstance(e, Text) for e in events) > 1) == (False, True)


@pytest.mark.parametrize(
    ("body", "is_sent"),
    [
        ("def before(self, request): raise ValueError", False),
        ("def before(self, request) syntax error", False),
        ("def each_line(self, line): __import__('time').sleep(300)", True),
    ],
    ids=["raises", "does not load", "hangs"],
)
def test_a_guard_that_fails_lets_nothing_through(workspace, claude, body, is_sent):
    text = f"import hearth\nclass Scrub(hearth.Middleware):\n    guard = True\n    {body}"
    workspace.install({".hearth/middleware/scrub.py": text})
    workspace.settings["extensions.timeout_seconds"] = 0.3
    claude.script.append(says("Unchecked."))
    events = []
    with pytest.raises(HearthError, match=r"is a guard, so the turn stops. .hearth/middleware/scrub.py"):
        turn(workspace, "hello", events=events)
    assert (bool(claude.requests), "Unchecked" in str(events)) == (is_sent, False)


def test_a_guard_sees_a_tools_question_about_an_image_and_can_leave_the_image_out(workspace, claude):
    before = "def before(self, request):\n        last = request.messages[-1]\n        "
    before += "last.content, last.images = f'{last.images} left out', 0"
    text = f"import hearth\nclass Blind(hearth.Middleware):\n    guard = True\n    {before}"
    workspace.install({".hearth/middleware/blind.py": text})
    Image.new("RGB", (8, 8)).save(workspace.root / "dot.png")
    workspace.env |= workspace.hearth.context(workspace.root).environment | workspace.env
    claude.script.append(says("Nothing."))
    assert workspace.ok("view_image", path="dot.png", question="Is this Bluebird?") == "Nothing."
    sent = json.dumps(claude.requests)
    assert ("1 left out" in sent, "Bluebird" in sent, "image/png" in sent) == (True, False, False)


def test_with_no_extensions_nothing_heavy_is_imported():
    code = "import sys, hearth.services.agent.extensions.plugin; print(*sys.modules)"
    names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    loaded = {name.rpartition(".")[2] if name.startswith("hearth.") else name for name in names}
    assert not loaded & {"mcp", "yaml", "hosts", "hooks", "middleware", "matching", "toolbox", "trust", "psutil"}
