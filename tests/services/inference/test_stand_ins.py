"""What stands in where a server cannot score, continue or constrain a reply, against scripted replies."""

import math

import pytest

from hearth.bus.messages.inference import DescribeModel, Scored, Text
from hearth.configs.errors import Code
from hearth.services.inference.remote.echo import Echo
from hearth.services.inference.remote.job import TokenOdds
from hearth.services.inference.remote.scoring import from_logprobs, from_text
from tests.support.anthropic_api import says
from tests.support.faulty_bus import fails_with
from tests.support.replies import FRANCE, READ, generate
from tests.support.scripted_api import Failure, running_api

CODE = "One sentence.\n```python\ndef foo"
BODY = "():\n    pass\n```"
KINDS = {"prefill": "Kind:", "choices": (" edit", " test")}


@pytest.fixture
def api(shared, monkeypatch):
    with running_api() as api:
        vllms = [{"id": name, "owned_by": "vllm"} for name in ("v", "w")]
        api.pages = {"/v1/models": {"data": [{"id": "m"}, *vllms]}, "/api/show": {}}
        for name in ("OLLAMA_HOST", "OPENAI_BASE_URL"):
            monkeypatch.setitem(shared.env, name, api.url)
        yield api


def reply(*pieces, **more):
    chunks = [{"choices": [{"index": 0, "delta": {"content": piece}} | more]} for piece in pieces]
    return [*chunks, {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}]


@pytest.mark.parametrize(
    ("prefill", "said", "rest"),
    [
        (CODE, CODE + BODY, BODY),
        (CODE, f"One sentence.\n\n```python\ndef foo{BODY}", BODY),
        (CODE, f"```python\ndef foo{BODY}", BODY),
        (CODE, f"Sure, here it is.\n\n```py\ndef foo{BODY}", BODY),
        (CODE, f"Other words.\n```\nimport os\n\ndef foo{BODY}", BODY),
        (CODE, f"def foo{BODY}", BODY),
        (CODE, BODY, BODY),
        ("```python\n", "Like this:\n```python\n    x = 1\n```", "    x = 1\n```"),
        ("```\n", "```python\nx = 1\n```", "x = 1\n```"),
        ("```python", "Here:\n```py\nx = 1\n```", "\nx = 1\n```"),
        ("```python\ndef f():\n    ", "```python\ndef f():\n    return 1\n```", "return 1\n```"),
        ("```python\n@cache\ndef f", "```python\ndef f(): ...\n```", "(): ...\n```"),
        ("git", "Run this:\n```sh\ngit status\n```\nIt shows changes.", " status"),
        ("git", "status", " status"),
        ("- ", "one\n- two", "one\n- two"),
        ("Answer:", "Answer:", ""),
    ],
)
def test_only_what_follows_the_prefill_is_left(prefill, said, rest):
    for pieces in ([said], list(said)):
        echo = Echo(prefill, continued=False)
        assert "".join(map(echo.feed, pieces)) + echo.finish() == rest


def test_logprobs_are_followed_as_far_as_the_reply_goes():
    def step(written, **odds):
        return TokenOdds(written, {token: math.log(share) for token, share in odds.items()})

    choices = (" edit", " editor", " test", " tell")
    first = step("edit", edit=0.6, test=0.2, t=0.0001, other=0.1)
    assert from_logprobs(choices, [first, step("or", **{"or": 0.25})]) == (
        pytest.approx([0.5625, 0.1875, 0.25, 0], abs=0.001),
        True,
    )
    assert from_logprobs(choices, [step("edit", edit=0.5, te=0.5), step(".", x=1)]) == ([0.5, 0, 0.25, 0.25], False)
    assert from_logprobs(choices, [step("Kind:", edit=1), step("test", test=1)], "Kind:").weights == [0, 0, 1, 0]
    assert from_text(choices, "**Editor**, not test").weights == [0, 1, 0, 0]


async def test_choices_fall_back_to_a_schema_and_then_to_the_text_and_refusals_are_remembered(shared, api):
    odds = [{"token": token, "logprob": math.log(share)} for token, share in (("test", 0.6), ("edit", 0.2))]
    api.script = [
        reply("test", logprobs={"content": [{"token": "test", "top_logprobs": odds}]}),
        Failure(400, "logprobs is not supported with this model"),
        reply('{"choice": "test"}'),
        Failure(400, "Bad request"),
        reply("Kind: Edit."),
        reply("Who knows?"),
    ]
    async with shared.bus(model="openai:m") as bus:
        exact, schema, text, none = [(await generate(bus, FRANCE, **KINDS)).events[-3:-1] for _ in range(4)]
    assert (exact[0].probabilities, exact[0].exact) == (pytest.approx([0.25, 0.75]), True)
    assert (schema, text) == ([Scored([0, 1], False), Text(" test")], [Scored([1, 0], False), Text(" edit")])
    assert none[-1] == Scored([0, 0], False)
    sent = [request.keys() & {"logprobs", "response_format"} for request in api.requests]
    assert sent == [{"logprobs"}] * 2 + [{"response_format"}] * 2 + [set()] * 2


async def test_a_request_that_fails_without_the_field_too_teaches_nothing(shared, api):
    api.script = [Failure(400, "Bad request")] * 2 + [Failure(400, "Failed to parse grammar")]
    async with shared.bus(model="openai:v") as bus:
        for code in (Code.REFUSED, Code.USAGE):
            with fails_with(code):
                await generate(bus, FRANCE, grammar="root ::= (")
        assert (await bus.call(DescribeModel())).grammar


async def test_vllm_gets_its_own_fields_until_it_refuses_one(shared, api):
    api.script = [reply(" Paris"), Failure(400, "structured_outputs: extra inputs are not permitted"), reply(" Lyon")]
    shape = {"prefill": "It is", "grammar": 'root ::= " Paris"'}
    async with shared.bus(model="openai:w") as bus:
        held, free = await generate(bus, FRANCE, **shape), await generate(bus, FRANCE, **shape)
        facts = await bus.call(DescribeModel())
    assert (held.text, held.notices, free.text, len(free.notices)) == (" Paris", [], " Lyon", 1)
    assert (facts.grammar, facts.prefill, facts.policy) == (False, True, "native")
    first = api.requests[0]
    assert (first["structured_outputs"], first["continue_final_message"]) == ({"grammar": shape["grammar"]}, True)
    assert first["messages"][-1] == {"role": "assistant", "content": "It is"}


async def test_a_stop_string_counts_only_after_the_repeated_prefill(shared, api):
    api.script = [reply("Sure.\n``", "`python\ndef f", f"oo{BODY}\nDone."), reply(CODE, BODY, *["More. "] * 99)[:-1]]
    async with shared.bus(model="openai:m") as bus:
        for _ in range(2):  # the second reply never ends, and is not waited for
            answer = await generate(bus, FRANCE, prefill=CODE, stop=("```",))
            assert (answer.text, answer.usage.stop) == ("():\n    pass\n", "stop_string")
    assert ("stop" in api.requests[0], api.requests[0]["messages"][-1]["content"].endswith(CODE)) == (False, True)


async def test_an_ollama_that_does_not_show_its_prompt_is_asked_to_repeat_the_prefill(shared, api):
    api.script = [[{"message": {"content": text}, "done": True}] for text in ("The", "It is Paris")]
    async with shared.bus(model="ollama:m") as bus:
        assert (await generate(bus, FRANCE, prefill="It is")).text == " Paris"
        assert not (await bus.call(DescribeModel())).prefill


async def test_a_call_is_required_by_tool_choice_or_else_asked_for(shared, api):
    api.script = [reply(), Failure(400, "Unsupported value for 'tool_choice'"), reply()]
    async with shared.bus(model="openai:m") as bus:
        answers = [await generate(bus, FRANCE, tools=(READ,), require_tool=True) for _ in range(2)]
    assert [len(answer.notices) for answer in answers] == [0, 1]
    assert [request.get("tool_choice") for request in api.requests] == ["required", "required", None]
    assert "call of one of your tools" in api.requests[-1]["messages"][-1]["content"]


async def test_claude_chooses_by_a_schema_and_is_told_to_call_a_tool(shared, claude):
    claude.script = [says('{"choice": "test"}')]
    async with shared.bus() as bus:
        assert (await generate(bus, FRANCE, **KINDS)).events[-3:-1] == [Scored([0, 1], False), Text(" test")]
        await generate(bus, FRANCE, tools=(READ,), require_tool=True)
    schema = claude.requests[0]["output_config"]["format"]["schema"]
    assert schema["properties"]["choice"]["enum"] == ["edit", "test"]
    assert claude.requests[1]["tool_choice"] == {"type": "any"}
