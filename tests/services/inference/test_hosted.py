"""The servers that cannot be run here, each against a stand-in that refuses what the real one refuses."""

import contextlib
import json
import math

import pytest
from msgspec.structs import replace

from hearth.bus.messages.inference import ChooseModel, DescribeModel, Image, MeasurePrompt, Message, Scored
from hearth.configs.errors import Code, HearthError
from hearth.services.lib.models.providers import Provider
from tests.support.faulty_bus import fails_with
from tests.support.hearth_home import write_files
from tests.support.hosted_apis import DeepSeek, LmStudio, OpenAi, OpenRouter, PlainVllm, chat_reply, chunk, response
from tests.support.replies import FRANCE, READ, generate
from tests.support.scripted_api import running_api

CALL = ("read_file", {"path": "a"})
CITIES = ("Rome", "Paris")
TEXT_CALL = '<tool_call>{"name": "read_file", "arguments": {"path": "a"}}</tool_call>'


@pytest.fixture
def host(shared):
    """Starts a stand-in, as the provider `host` of the shared Hearth."""
    file = shared.folder / "providers.toml"
    with contextlib.ExitStack() as stack:

        def start(handler, kind="openai", cloud=False):
            api = stack.enter_context(running_api(handler))
            api.pages["/v1/models"] = {"data": handler.rows}
            row = f'[host]\nkind = "{kind}"\nurl = "{api.url}"\ncloud = {json.dumps(cloud)}\n'
            write_files(shared.folder, {file.name: row})
            return api

        yield start
    file.unlink()


def after_call(answer, result="Paris"):
    (call,) = answer.message.tool_calls
    assert ((call.name, call.arguments), call.error) == (CALL, "")
    return [*FRANCE, answer.message, Message("tool", result, tool_call_id=call.id)]


@pytest.mark.parametrize(
    ("url", "protocol"),
    [
        ("https://api.openai.com/v1", "responses"),
        ("https://eu.api.openai.com/v1", "responses"),
        ("https://api.openai.com.example.org/v1", "openai"),
        ("http://127.0.0.1:8000/v1", "openai"),
    ],
)
def test_only_openai_itself_gets_the_responses_api_unasked(url, protocol):
    assert Provider("openai", "openai", url).protocol == protocol


async def test_openai_calls_tools_and_gets_its_reasoning_back_with_nothing_stored(shared, host):
    api = host(OpenAi, "responses")
    api.script = [response(call=CALL, reasoning="Hm."), response("Paris."), response("Paris."), response("A cat.")]
    async with shared.bus(model="host:gpt-6-luna") as bus:
        facts = await bus.call(DescribeModel())
        assert (facts.context, facts.max_output, facts.policy) == (922_000, 128_000, "native")
        calling = await generate(bus, FRANCE, tools=(READ,), thinking="high")
        assert (calling.thinking, calling.usage.stop, calling.usage.cached_tokens) == ("Hm.", "tool_calls", 60)
        assert api.requests[-1]["include"] == ["reasoning.encrypted_content"]
        messages = after_call(calling)
        assert (await generate(bus, messages, tools=(READ,), thinking="high")).text == "Paris."
        kinds = [item.get("type") for item in api.requests[-1]["input"]]
        assert kinds == [None, "reasoning", "function_call", "function_call_output"]
        # As after a change of account.
        (block,) = calling.message.thinking
        messages[1] = replace(messages[1], thinking=(replace(block, data=block.data.replace("sealed", "other")),))
        assert (await generate(bus, messages, tools=(READ,), thinking="high")).text == "Paris."
        await generate(bus, [Message("user", "What is it?", (Image("image/png", b"png"),))], 500_000)
    assert "max_output_tokens" not in api.requests[-1]
    assert api.requests[-1]["input"][0]["content"][0]["image_url"] == "data:image/png;base64,cG5n"
    assert len(api.requests) == 6  # one more for the summary, and one for the other account's reasoning


async def test_openai_scores_continues_and_stops_and_no_cut_call_is_run(shared, host):
    api = host(OpenAi, "responses")
    odds = [{"token": city, "logprob": math.log(share)} for city, share in zip(CITIES, (0.2, 0.6), strict=True)]
    failed = {"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Oops"}}}
    api.script = [
        response("Paris", logprobs=[{"token": "Paris", "top_logprobs": odds}]),
        response("It is Paris. More."),
        response(call=CALL, cut=True),
        response("Par")[:-1],
        [failed],
    ]
    async with shared.bus(model="host:gpt-6-luna") as bus:
        scored = (await generate(bus, FRANCE, choices=CITIES)).events[-3]
        assert (scored.probabilities, scored.exact) == (pytest.approx([0.25, 0.75]), True)
        shaped = await generate(bus, FRANCE, prefill="It is", stop=(".",), grammar='root ::= " Paris."')
        assert (shaped.text, "grammar" in shaped.notices[0]) == (" Paris", True)
        (call,) = (await generate(bus, FRANCE, tools=(READ,), require_tool=True)).message.tool_calls
        assert ("cut off" in call.error, api.requests[-1]["tool_choice"]) == (True, "required")
        for code in (Code.CUT_SHORT, Code.SERVER_FAILED):
            with fails_with(code):
                await generate(bus, FRANCE)


async def test_a_relay_to_a_model_that_always_reasons_is_followed_to_the_responses_api(shared, host):
    api = host(OpenAi)
    api.script = [chat_reply("Paris"), response(call=CALL, reasoning="Hm."), response('{"choice": "Paris"}')]
    async with shared.bus(model="host:gpt-6.3-astra") as bus:
        assert (await generate(bus, FRANCE)).text == "Paris"
        assert [request["reasoning_effort"] for request in api.requests] == ["none", "low"]
        after_call(await generate(bus, FRANCE, tools=(READ,)))
        assert (await generate(bus, FRANCE, choices=CITIES)).events[-3] == Scored([0, 1], False)
    assert [path.rpartition("/")[2] for path in api.paths[-3:]] == ["completions", "responses", "responses"]
    assert api.requests[-1]["max_output_tokens"] > 4096


async def test_openrouter_is_asked_for_the_least_reasoning_that_a_model_allows(shared, host):
    api = host(OpenRouter, cloud=True)
    details = [{"type": "reasoning.encrypted", "data": "x"}]
    api.script = [chat_reply(call=CALL, reasoning_details=details), *[chat_reply("Paris")] * 3]
    async with shared.bus(model="host:a/always") as bus:
        await generate(bus, after_call(await generate(bus, FRANCE, tools=(READ,))), 50_000, tools=(READ,))
    assert api.requests[1]["messages"][1]["reasoning_details"] == details
    for name in ("unlabelled", "optional"):
        async with shared.bus(model=f"host:a/{name}") as bus:
            assert (await generate(bus, FRANCE)).notices == []
    sent = [(request["reasoning"]["effort"], request["max_tokens"]) for request in api.requests]
    assert sent[:3] == [("medium", 4116), ("medium", 9000), ("medium", 7000)]  # the last is what the credit pays for
    assert sent[3:] == [("none", 20), ("minimal", 4116), ("none", 20)]


async def test_deepseek_gets_its_reasoning_back_and_thinks_only_when_asked(shared, host):
    api = host(DeepSeek)
    api.script = [chat_reply(call=CALL, reasoning_content="Hm."), chat_reply("Paris"), chat_reply(call=CALL)]
    api.script += [chat_reply("Well."), chat_reply("Paris")]
    earlier = [Message("user", "Hi"), Message("assistant", "Hello, from another model.")]
    async with shared.bus(model="host:deepseek-flash") as bus:
        calling = await generate(bus, [*earlier, *FRANCE], tools=(READ,), thinking="high")
        await generate(bus, [*earlier, *after_call(calling)], tools=(READ,), thinking="high")
        assert [m.get("reasoning_content") for m in api.requests[1]["messages"]] == [None, "", None, "Hm.", None]
        after_call(await generate(bus, FRANCE, tools=(READ,), require_tool=True))
        assert (len(api.requests), api.requests[2]["tool_choice"]) == (3, "required")
        assert (await generate(bus, FRANCE, choices=CITIES)).text == "Paris"


async def test_plain_vllm_has_tools_described_in_the_prompt_and_says_so(shared, host):
    api = host(PlainVllm)
    api.script = [chat_reply(TEXT_CALL), chat_reply("Paris"), chat_reply(TEXT_CALL.partition(":")[2])]
    async with shared.bus(model="host:plain") as bus:
        calling = await generate(bus, FRANCE, tools=(READ,))
        assert "--enable-auto-tool-choice" in calling.notices[0]
        assert (await generate(bus, after_call(calling), tools=(READ,))).text == "Paris"
        system, *_, result = (message["content"] for message in api.requests[-1]["messages"])
        assert (system.count("read_file(path"), "Paris" in result, len(api.requests)) == (1, True, 3)
        # It may have been restarted with the options by the next turn.
        assert (await bus.call(ChooseModel())).model.tools
        after_call(await generate(bus, FRANCE, tools=(READ,), require_tool=True))
        facts = await bus.call(DescribeModel())
        assert (facts.tools, facts.policy) == (False, "native")


async def test_vllms_limit_leaves_room_for_its_template(shared, host, monkeypatch):
    api = host(PlainVllm)
    api.script = [chat_reply("Paris")] * 2
    async with shared.bus(model="host:plain") as bus:
        assert await bus.call(MeasurePrompt(FRANCE)) == 306
        await generate(bus, FRANCE, 1900, thinking="low")
        assert [request["max_tokens"] for request in api.requests] == [1694]
        monkeypatch.setattr(PlainVllm, "has_tokenize", False)  # behind a proxy
        assert (await generate(bus, FRANCE, 1900)).text == "Paris"
        with fails_with(Code.CONTEXT_FULL):
            await generate(bus, [Message("user", "word " * 1800)])


async def test_a_reply_that_is_all_thinking_is_asked_for_again_with_room(shared, host):
    api = host(LmStudio)
    api.pages["/api/v1/models"] = {"models": LmStudio.details}
    api.script = [
        chat_reply("Paris. More.", reasoning_content="Hm."),
        chat_reply(reasoning_content='{"choice": "Paris"}'),
        chat_reply(reasoning_content=f"I will read it.\n{TEXT_CALL}"),
        *[chat_reply(reasoning_content=f"Perhaps {TEXT_CALL} or not.")] * 2,
    ]
    async with shared.bus(model="host:") as bus:
        facts = await bus.call(DescribeModel())
        assert (facts.name, facts.context, facts.parameters) == ("host:qwen", 20_000, 9 * 10**9)
        answer = await generate(bus, FRANCE, stop=(".",))
        assert (answer.text, "all thinking" in answer.notices[0]) == ("Paris", True)
        assert (await generate(bus, FRANCE, choices=CITIES)).text == "Paris"
        after_call(await generate(bus, FRANCE, tools=(READ,)))
        with pytest.raises(HearthError, match="only thought"):
            await generate(bus, FRANCE, tools=(READ,))
    assert [request["reasoning_effort"] for request in api.requests] == ["none"] * 6


async def test_a_call_printed_as_text_is_read_unless_it_was_cut_off(shared, host):
    api = host(DeepSeek)
    printed = "<tool_call>\n<function=read_file>\n<parameter=path>\na\n</parameter>\n</function>\n</tool_call>"
    api.script = [
        chat_reply(printed),
        chat_reply(printed.partition("</parameter>")[0], finish="length"),
        chat_reply(call=CALL, finish="length"),
    ]
    async with shared.bus(model="host:deepseek-flash") as bus:
        after_call(await generate(bus, FRANCE, tools=(READ,)))
        while api.script:
            (call,) = (await generate(bus, FRANCE, tools=(READ,))).message.tool_calls
            assert call.error


def test_providers_test_makes_a_tool_call_and_says_that_a_price_is_not_known(shared, host):
    class Reads(DeepSeek):
        def refusal(self, body):
            last = body["messages"][-1]
            return super().refusal(body) or (chat_reply(last["content"]) if last["role"] == "tool" else None)

    api = host(Reads, cloud=True)
    call = chat_reply(call=("read_file", {"path": "port.txt"}), reasoning_content="Hm.")
    api.script = [chat_reply("Hello"), call, chat_reply("Hello"), [chunk("stop", content="It is 80.")]]
    assert (shared.json("providers", "test", "host")["tool_call"], api.requests) == (None, [])
    tried = shared.json("--thinking", "low", "providers", "test", "host:deepseek-flash")
    assert (tried["reply"], tried["tool_call"]) == ("Hello", {"ok": True, "native": True, "problem": ""})
    assert api.requests[2]["messages"][1]["reasoning_content"] == "Hm."
    done = shared.run("providers", "test", "host:deepseek-flash")
    assert ("called no tool" in done.stdout, done.stderr.count("has no known price")) == (True, 1)
