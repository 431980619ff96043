"""The real SDK, against a loopback server that holds it to the API's rules."""

import json

import pytest
from PIL import Image

from hearth.bus.messages.inference import MeasurePrompt, Message
from hearth.configs.errors import Code
from tests.support.anthropic_api import Reply, says
from tests.support.faulty_bus import fails_with
from tests.support.hearth_home import NOWHERE, write_files
from tests.support.replies import FETCH, FRANCE, READ, generate
from tests.support.scripted_api import Failure

THOUGHT = {"type": "thinking", "thinking": "I should look."}
CALL = {"type": "tool_use", "id": "toolu_1", "name": "read_file", "input": {"path": "a.py"}}


def test_a_conversation_is_cached_and_its_cost_is_shown(shared, claude, shop):
    claude.script = [says("It is in tax.py.", input_tokens=1000, output_tokens=100), says("Hello.")]
    first = shared.json("-C", shop, "-p", "How is the tax added?")
    assert (first["model"], first["stats"]["cost"]) == ("anthropic:claude-sonnet-5-5", pytest.approx(0.003))
    assert "shop/" in json.dumps(claude.requests[0]["messages"])
    second = shared.run("-C", shop, "--resume", "-p", "Hello", "--stats")
    assert "(1000 cached)" in second.stderr
    assert f"This turn cost $0.0005; today ${first['stats']['day_cost'] + 0.0005:.4f}." in second.stderr


@pytest.mark.parametrize("model", ["claude-sonnet-5-5", "claude-haiku-4-5", "claude-fable-5-2"])
async def test_a_tool_loop_returns_thinking_unchanged_and_survives_a_changed_prefix(shared, claude, model):
    hidden = {"type": "redacted_thinking", "data": "opaque"}
    claude.script = [Reply([THOUGHT, {"type": "text", "text": "Reading."}, hidden, CALL], "tool_use")]
    options = {"tools": (READ,), "thinking": "low"}
    async with shared.bus(model=f"anthropic:{model}") as bus:
        first = await generate(bus, FRANCE, **options)
        assert (first.thinking, first.text, first.usage.stop) == ("I should look.", "Reading.", "tool_calls")
        assert first.message.tool_calls[0].arguments == {"path": "a.py"}
        loop = [*FRANCE, first.message, Message("user", "Hurry."), Message("tool", "", tool_call_id="toolu_1")]
        assert (await generate(bus, loop, **options)).text == "Hello."
        sent = [block["type"] for block in claude.requests[-1]["messages"][1]["content"]]
        assert (sent, len(claude.requests)) == (["thinking", "text", "redacted_thinking", "tool_use"], 2)
        assert (await generate(bus, [Message("system", "New rules."), *loop], **options)).text == "Hello."
        assert len(claude.requests) == 4


async def test_every_stop_reason_is_understood(shared, claude):
    stops = {"end_turn": "end", "max_tokens": "length", "stop_sequence": "stop_string", "refusal": "refusal"}
    async with shared.bus() as bus:
        for theirs, ours in (stops | {"model_context_window_exceeded": "context"}).items():
            claude.script = [says("Well", theirs)]
            assert (await generate(bus, FRANCE, stop=("\n", "END"), temperature=0.5)).usage.stop == ours
        claude.script = [says("One, ", "pause_turn"), says("two.")]
        paused = await generate(bus, FRANCE)
        assert (paused.text, paused.usage.output_tokens) == ("One, two.", 20)
        claude.script = [Reply([CALL | {"input": '{"path": "a'}], "max_tokens")]
        assert "cut off" in (await generate(bus, FRANCE, tools=(READ,))).message.tool_calls[0].error
        claude.script = [says("{", "schema_enforcement_failed")]
        with fails_with(Code.SERVER_FAILED):
            await generate(bus, FRANCE)


async def test_a_prefill_is_asked_for_and_a_large_prompt_is_counted_by_the_api(shared, claude):
    claude.script = [says("Answer: Paris")]
    async with shared.bus() as bus:
        assert (await generate(bus, FRANCE, prefill="Answer:")).text == " Paris"
        assert 150_000 < await bus.call(MeasurePrompt([Message("user", "word " * 120_000)])) < 150_100
        with fails_with(Code.REFUSED):
            await generate(bus, FRANCE, background=True)
    async with shared.bus(**{"cloud.background": True}) as bus:
        assert (await generate(bus, FRANCE, background=True, tools=(FETCH,))).text == "Hello."


def test_thinking_is_kept_apart_and_an_image_arrives(shared, claude, shop):
    Image.new("RGB", (40, 30), "red").save(shop / "a.webp")
    claude.script = [Reply([THOUGHT, {"type": "text", "text": "Red."}])]
    done = shared.run("-C", shop, "-p", "Hello", "--image", "a.webp", "--thinking", "high")
    assert (done.stdout, "Thinking: I should look." in done.stderr) == ("Red.\n", True)
    assert claude.requests[0]["output_config"] == {"effort": "high"}
    shared.run("-C", shop, "--resume", "-p", "Thanks")
    assert claude.requests[1]["messages"][0]["content"][0]["source"]["media_type"] == "image/png"


def test_each_failure_is_a_clear_message_and_the_conversation_survives(shared, claude, shop):
    claude.script = [
        *(says("First."), Failure(429, "slow down", "0.2"), says("Second."), Failure(429, "slow down", "3600")),
        *(says("Half a", "cut"), says("Half a", "overloaded"), Failure(500, f"bad {claude.key}")),
        *(Failure(400, "prompt is too long: 300000 tokens"), says("Last.")),
    ]
    done = shared.run("-C", shop, "chat", stdin="Hello\n" * 8)
    for message in ("Trying again in 0.2 s", "Try again later", "cut short", "overloaded", "bad REDACTED", "too long"):
        assert message in done.stderr
    kept = [message["content"][0]["text"] for message in claude.requests[-1]["messages"][1::2]]
    assert (kept[:2], done.stdout.split()[-1]) == (["First.", "Second."], "Last.")


def test_a_bad_key_is_named_and_never_written_anywhere(shared, claude, shop):
    done = shared.run("-C", shop, "-p", "Hello", env={"ANTHROPIC_API_KEY": "a-wrong-one"}, status=1)
    assert "refused the key (HTTP 401). Check ANTHROPIC_API_KEY" in done.stderr
    shared.run("-C", shop, "-p", "How is the tax added?")
    files = [path for path in shared.folder.rglob("*") if path.is_file() and path.suffix != ".state"]
    written = b"".join(path.read_bytes() for path in files) + done.stderr.encode()
    assert (b"a-wrong-one" in written, claude.key.encode() in written) == (False, False)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_key_comes_from_a_workspaces_env_file_only_once_it_is_trusted(hearth, claude, shop, tmp_path, encoding):
    text = f'# café\r\nANTHROPIC_BASE_URL={NOWHERE}\r\nexport ANTHROPIC_API_KEY = "{claude.key}" # mine\r\n'
    write_files(shop, {".env": text.encode(encoding)})
    hearth.env |= {"ANTHROPIC_BASE_URL": claude.url, "HOME": str(tmp_path)}
    assert "hearth trust" in hearth.run("-C", shop, "providers", "test", "anthropic", status=1).stderr
    hearth.run("-C", shop, "trust")
    assert "claude-haiku-4-5" in hearth.json("-C", shop, "providers", "test", "anthropic")["models"]


def test_the_daily_cap_holds_at_the_users_own_prices(hearth, claude, shop):
    write_files(
        hearth.folder, {"prices.toml": '"anthropic:claude-haiku-4-5" = { input = 30000, output = 0, cached = 0 }'}
    )
    hearth.env |= {"ANTHROPIC_BASE_URL": claude.url, "ANTHROPIC_API_KEY": claude.key}
    claude.script = [says("One."), says("Two.")]
    done = hearth.run("-C", shop, "chat", "-m", "anthropic:claude-haiku-4-5", stdin="Hello\n" * 3)
    assert "have cost $6.00 today, and the daily cap is $5" in done.stderr
    assert len(claude.requests) == 2


def test_cloud_models_are_listed_only_when_asked_for(hearth, claude):
    hearth.env |= {"ANTHROPIC_BASE_URL": claude.url, "ANTHROPIC_API_KEY": claude.key}
    assert "--refresh" in hearth.json("models")["problems"]["anthropic"]
    hearth.run("providers", "add", "openrouter", NOWHERE)  # in case the user has a key for it
    assert claude.paths == []
    hearth.run("models", "--refresh")
    assert "anthropic:claude-haiku-4-5" in hearth.run("models").stdout
    assert claude.paths == ["/v1/models"]
