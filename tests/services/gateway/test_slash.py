"""The commands, run as any front runs them: a line in, blocks out."""

import json
import os

import pytest
from PIL import Image

from hearth.bus.messages.agent import Finished, ToolCall, TurnStats
from hearth.configs.errors import HearthError
from hearth.services.gateway.cli.parser import defaults
from hearth.services.gateway.fronts.terminal.status import StatusLine, banner
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render import stats
from hearth.services.gateway.render.blocks import Leave, Send, as_text
from hearth.services.gateway.session.mentions import mentions_in, turn_for
from hearth.services.gateway.session.slash import registry
from hearth.services.gateway.session.slash.dispatch import interpret
from hearth.services.gateway.session.state import ChatState, Front
from tests.support.hearth_home import CHECKOUT, write_files

PROMISED = """/help /tools /tokens /plan /save /clear /history /compact /sessions /undo /diff /status /stats /state
/eval /entropy /search /models /model /thinking /image /network /permissions /exit /gc /judge /lifecycle
/quit /persona /memory /remember /forget /purge /skills /hooks /middleware /mcp""".split()


class Chat(Front):
    def __init__(self, folder):
        self.state = ChatState(Invocation(defaults(), str(folder)), self)
        self.state.invocation.share_environment()
        self.reply = False

    async def answer(self, question):
        return self.reply

    async def say(self, line):
        blocks = list(await interpret(self.state, line))
        for send in [block for block in blocks if isinstance(block, Send)]:
            self.turn, notes = await turn_for(self.state, send)
            blocks += notes
            async with self.state.invocation.connected() as bus:
                async for event in bus.stream(self.turn, answerer=self.answer):
                    blocks += self.state.observe(event)
        return as_text(blocks)

    async def refusal(self, line):
        with pytest.raises(HearthError) as caught:
            await self.say(line)
        return str(caught.value)


@pytest.fixture
def chat_in(shared, model, monkeypatch):
    def start(folder, **variables):
        for name in set(os.environ) - set(shared.env):
            monkeypatch.delenv(name)
        for name, value in (shared.env | model.env | variables).items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(folder)
        return Chat(folder)

    return start


@pytest.fixture
def chat(chat_in, repository):
    return chat_in(repository)


def finished(used, limit=1000, **more):
    figures = TurnStats(600, 200, 50, 2.0, 0.1, 5.0, 40.0, 12.5, tool_s=1.5, context_tokens=used, context_limit=limit)
    return Finished("", "smollm2-1.7b", [], [ToolCall("shell", True), ToolCall("grep", False)], figures, "s", **more)


def test_the_reference_page_is_current():
    page = (CHECKOUT / "docs/slash-commands.md").read_text()
    assert page == registry.reference(), "Run: python -m hearth.services.gateway.session.slash > docs/slash-commands.md"
    names = [name for group in registry.grouped().values() for found in group for name in (found.name, *found.aliases)]
    assert len(names) == len(set(names))


async def test_help_has_every_command_and_a_mistake_is_named(chat):
    listed = (await chat.say("/help")).replace("(", " ").replace(")", " ").replace(",", " ").split()
    assert set(PROMISED) - set(listed) == set()
    assert "/model [NAME|auto|why]" in await chat.say("/help model")
    for line, advice in {
        "/hlep": "Did you mean /help?",
        "/serach tax rate": "Did you mean /search?",
        "/undo all": "does not take",
        "/search": "Write /search QUERY",
        "/thinking lots": "Write /thinking [off|low|high|show]",
        "/history -1": "number of turns",
        "/model smollm": "Did you mean 'smollm",
        "/model qwen3-4b": "not installed",
        "/image nope.png": "no image file",
        "/sessions nope": "no conversation",
        "/compact": "Nothing has been said",
        "!": "Write a command",
    }.items():
        assert advice in await chat.refusal(line)
    assert chat.state.settings.model == "ollama:qwen-scripted"


async def test_what_only_looks_like_a_command_is_a_message(chat):
    for line in ("/usr/bin/env fails", "/tmp is full", "![badge](a.png)", "exit codes?", "// a comment"):
        assert await interpret(chat.state, line) == [Send(line)]
    for line in ("exit", " QUIT ", "/quit", "/exit"):
        assert await interpret(chat.state, line) == [Leave()]


def test_mentions_are_not_found_in_code_or_addresses():
    text = 'See @a/b.py:3-9, (@C.f) and @"my file.txt". Mail a@b.c about `@x` and @f\'s use.'
    text += "\n@cache\ndef g(): ...\n```\n@y"
    assert mentions_in(text) == ["a/b.py:3-9", "C.f", "my file.txt", "f"]


async def test_a_mention_reaches_the_model_under_the_rules_for_files(chat_in, shop, model):
    notes = "café = 1\r\nkey = 'ghp_" + "q7Zk2" * 8 + "'\r\nlast\r\n"
    write_files(shop, {"my notes.txt": notes.encode("utf-16"), ".env": "A=1", "big.txt": "word\n" * 5000})
    Image.new("RGB", (8, 8)).save(shop / "dot.png")
    chat = chat_in(shop, HEARTH_INFERENCE_MAX_OUTPUT="850")
    said = await chat.say('Compare @"my notes.txt:1-2", @add_vat, @shop/, @dot.png and @add_vta')
    message = model.requests[-1]["messages"][-1]
    for part in ("café = 1\nkey = 'REDACTED_", "return amount * (1 + VAT_RATE)", "basket.py", "@add_vta"):
        assert part in message["content"]
    assert (len(message["images"]), "Did you mean @shop.tax.add_vat?" in said) == (1, True)
    assert "the rest is too long" in await chat.say("Summarise @big.txt")
    assert 0 < len(chat.turn.mentioned) < 1200
    asked = len(model.requests)
    assert "nothing was sent" in await chat.refusal("Show @.env")
    await chat.say("What calls @add_vat?")
    assert ("total_price" in chat.state.last.answer, len(model.requests)) == (True, asked)


async def test_a_shell_line_that_nobody_typed_is_asked_about(chat):
    chat.reply = "no"
    assert "not approved" in await chat.say("!echo more >> README.md")
    assert "Nothing has changed" in await chat.say("/diff")
    chat.reply = "once"
    await chat.say("!echo more >> README.md; touch new.py")
    shown = await chat.say("/diff")
    assert ("\n+more\n" in shown, "not yet in git: new.py" in shown) == (True, True)
    assert (await chat.say("/undo")).startswith("Restored README.md.\nRemoved new.py.\n")
    assert "undone" in await chat.say("/undo list")
    assert (await chat.say("/redo")).startswith("Restored README.md, new.py.\n")
    await chat.say("/undo")


async def test_the_commands_that_look_at_the_workspace(chat):
    for line, parts in {
        "/search password hashing": ["shop/accounts.py:", "PasswordHasher"],
        "/gc": ["of 100", "shop.accounts.authenticate"],
        "/tools": ["LOOK", "read_file *", "rename_symbol"],
        "/tools shell": ["command", "required"],
        "/permissions": ["Sandbox", "Audit log"],
        "/status": ["retriever", "ready", "online"],
        "/models": ["ollama:qwen-scripted *", "your server", "smollm2-135m", "to download"],
        "/model why": ["set in HEARTH_MODEL"],
    }.items():
        shown = await chat.say(line)
        assert [part for part in parts if part not in shown] == [], shown


async def test_switches_reach_the_next_turn(chat, model, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a b.png")
    await chat.say("/thinking high")
    assert "1 image" in await chat.say(f"/image {tmp_path}/a\\ b.png")
    await chat.say("Hello")
    assert (model.requests[-1]["think"], len(model.requests[-1]["messages"][-1]["images"])) == (True, 1)
    assert chat.state.images == ()
    assert (await turn_for(chat.state, *await interpret(chat.state, "/plan add a test")))[0].plan
    await chat.say("/model auto")
    assert "auto would take smollm2" in await chat.say("/thinking off") + await chat.say("/model why")


def test_the_default_model_is_saved(hearth, shop):
    hearth.run("-C", shop, stdin="/models default smollm2-135m\n", env={"HEARTH_MODEL": "ollama:other"})
    assert hearth.json("config", "get", "model", env={"HEARTH_MODEL": ""})["value"] == "smollm2-135m"


def test_the_statistics_and_the_warning_at_three_quarters(chat):
    warnings = [as_text(chat.state.observe(finished(used))) for used in (740, 750, 900, 100, 800)]
    assert [text.partition(".")[0] for text in warnings] == [
        "",
        "The context is 75% full",
        "",
        "",
        "The context is 80% full",
    ]
    chat.state.observe(Finished("", "m", [], [], TurnStats(), "s", ok=False))
    chat.state.tally.errors += 1
    assert [
        " ".join(line.split()) for line in as_text(stats.report(chat.state.tally, chat.state.settings)).split("\n")
    ] == [
        "Turns 6 (1 answered without the model)",
        "Tokens 3,000 read, 250 written",
        "Cached tokens 1,000 (33% of those read)",
        "First token 2.0 s last, 2.0 median",
        "Reading 40.0 tokens/s last, 40.0 median",
        "Writing 12.5 tokens/s last, 12.5 median",
        "Tool calls 10 in 7.5 s (5 failed)",
        "Errors 2 (1 left a task undone)",
        "Limits model 8,192; configured 4,096 (inference.context)",
        "Context ████████████████░░░░ 80%, 800 of 1,000 tokens",
    ]


def test_the_context_grows_by_an_estimate_after_a_guided_task(chat):
    chat.state.observe(finished(100))
    chat.state.observe(Finished("Changed a.py. " * 10, "m", [], [ToolCall("edit_file", True)], TurnStats(), "s"))
    assert StatusLine(chat.state).text(120).endswith("ctx:~14%")


def test_a_narrow_status_line_keeps_what_matters_and_each_family_has_its_banner(chat):
    chat.state.observe(finished(80))
    status = StatusLine(chat.state)
    status.report("index", "indexing 40%")
    assert status.text(120) == "  ollama:qwen-scripted · persona:default · think:off · online · indexing 40% · ctx:8%"
    assert status.text(60) == "  ollama:qwen-scripted · online · indexing 40% · ctx:8%"
    emblems = {}
    for name in ("qwen3-4b", "ollama:qwen3", "ollama:llama3", "anthropic:claude-x", "smollm2-135m", "ollama:other"):
        chat.state.invocation.use_model(name)
        emblems[name] = "".join(line[:7] for line in banner(chat.state).split("\n"))
    assert (len(set(emblems.values())), emblems["qwen3-4b"]) == (5, emblems["ollama:qwen3"])


async def test_a_conversation_is_shown_saved_compacted_scored_and_resumed(chat, model, tmp_path):
    model.script = [[f"Reply {word}."] for word in ("one", "two", "three")]
    for word in ("first", "second", "third"):
        await chat.say(f"Hello, {word}")
    session = chat.state.session
    assert await chat.say("/history 1") == "> Hello, third\nReply three."
    assert "110 of 4,096 tokens" in await chat.say("/tokens")
    assert [line.split()[0] for line in (await chat.say("/lifecycle")).split("\n")[2:]][::2] == [
        "understanding",
        "completed",
    ]
    assert "security" in await chat.say("/judge")
    assert "summary in place of 1 turn" in await chat.say("/compact")

    (tmp_path / "kept.md").write_text("mine")
    assert "nothing was saved" in await chat.refusal(f"/save {tmp_path}/kept.md")
    assert "Cannot write" in await chat.refusal(f"/save {tmp_path}/kept.md/below")
    await chat.say(f"/save {tmp_path}")
    await chat.say(f"/save '{tmp_path}/a b.json'")
    assert "## You\n\nHello, first\n\n## Hearth\n\nReply one." in (tmp_path / f"hearth-{session}.md").read_text()
    assert (len(json.loads((tmp_path / "a b.json").read_text())["turns"]), (tmp_path / "kept.md").read_text()) == (
        3,
        "mine",
    )

    await chat.say("/clear")
    assert session in await chat.say("/sessions")
    await chat.say(f"/sessions {session}")
    await chat.say("Hello again")
    assert "Reply three." in json.dumps(model.requests[-1])


async def test_personas_and_the_lists_of_extensions(chat_in, shop, model):
    skill = "---\nname: notes\ndescription: Writes release notes\n---\nBe brief."
    write_files(shop, {".hearth/personas/pirate.md": "Talk like a pirate.", ".hearth/skills/notes/SKILL.md": skill})
    chat = chat_in(shop)
    assert "Did you mean 'pirate'" in await chat.refusal("/persona pirat")
    await chat.say("/persona Pirate")
    await chat.say("Hello")
    assert "Talk like a pirate." in model.requests[-1]["messages"][0]["content"]
    assert ("pirate *" in await chat.say("/persona"), "persona:pirate" in StatusLine(chat.state).text(80)) == (1, 1)
    assert "Writes release notes" in await chat.say("/skills")
    assert "redact" in (await chat.say("/middleware")).lower()
    assert "mcp.json" in await chat.say("/mcp")
    assert "Did you mean /notes?" in await chat.refusal("/ntoes")
