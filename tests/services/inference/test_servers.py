"""The real llama-server and Ollama with the 135M model, and scripted servers for what that model cannot do."""

import json
import socket

import httpx2
import pexpect
import pytest

from hearth.bus.messages.inference import (
    ChooseModel,
    CountTokens,
    DescribeModel,
    Image,
    Message,
    Notice,
    Scored,
    ToolCall,
)
from hearth.configs.errors import Code, HearthError
from tests.support import servers
from tests.support.faulty_bus import fails_with
from tests.support.hearth_home import NOWHERE, SMALL_MODEL
from tests.support.hosted_apis import chunk
from tests.support.replies import FETCH, FRANCE, READ, generate
from tests.support.scripted_api import Failure, Handler, running_api

CALLED = [
    *FRANCE,
    Message("assistant", "", tool_calls=(ToolCall("c1", "read_file", {"path": "a"}),)),
    Message("tool", "Paris", tool_call_id="c1"),
]
# A served model is guided, and one this small reads messages at random.
ONLY_ANSWERS = {"HEARTH_AGENT_TOOLS": "false"}


def small_context(model):
    """The servers have one by their own settings."""
    return {} if ":" in model else {"inference.context": 1024}


@pytest.fixture
def served(shared, ollama, llama_server, monkeypatch):
    monkeypatch.setitem(shared.env, "OLLAMA_HOST", ollama.removeprefix("http://"))
    monkeypatch.setitem(shared.env, "OPENAI_BASE_URL", f"{llama_server}/v1")
    return shared


@pytest.fixture
def api(shared, monkeypatch):
    with running_api() as api:
        api.pages = {"/v1/models": {"data": [{"id": "m"}]}, "/api/show": {"capabilities": ["tools", "thinking"]}}
        for name in ("OLLAMA_HOST", "OPENAI_BASE_URL"):
            monkeypatch.setitem(shared.env, name, api.url)
        yield api


@pytest.mark.parametrize("model", ["ollama:tiny", "openai:tiny", "smollm2-135m"])
async def test_every_provider_gives_the_same_events_and_errors(served, model):
    async with served.bus(model=model, **small_context(model)) as bus:
        facts = await bus.call(DescribeModel())
        assert (facts.context, facts.cloud, facts.vision, facts.parameters // 10**6) == (1024, False, False, 134)
        whole = await generate(bus, FRANCE, thinking="high")
        assert ("Paris" in whole.text, whole.usage.prompt_tokens > 5, whole.usage.cost) == (True, True, None)
        short = await generate(bus, FRANCE, 2)
        assert (short.usage.stop, short.usage.output_tokens) == ("length", 2)
        assert (await generate(bus, FRANCE, stop=("Paris",))).text == whole.text.partition("Paris")[0]
        assert (await generate(bus, CALLED, tools=(READ,))).usage.prompt_tokens > whole.usage.prompt_tokens + 40
        with fails_with(Code.CONTEXT_FULL):
            await generate(bus, [Message("user", "one two three " * 400)])


@pytest.mark.parametrize("model", ["ollama:tiny", "openai:tiny", "smollm2-135m"])
async def test_every_provider_scores_continues_stops_and_calls(served, model):
    async with served.bus(model=model, **small_context(model)) as bus:
        choices = (" Spain is Madrid", " France is Rome", " France is Paris")
        chosen = await generate(bus, FRANCE, prefill="The capital of", choices=choices)
        (scored,) = (event for event in chosen.events if isinstance(event, Scored))
        assert (chosen.text, scored.exact, 0.8 < scored.probabilities[2] <= 1) == (choices[2], True, True)
        assert (await generate(bus, FRANCE, choices=("Rome", "Paris"))).text in ("Rome", "Paris")
        code = await generate(bus, FRANCE, prefill="In code:\n```python\ndef capital_of_france", stop=("```", "\n"))
        assert (code.text[0] in "(_", code.text[-1]) == (True, ":")
        called = await generate(bus, FRANCE, 8, tools=(READ,), require_tool=True)
        assert (called.text, len(called.message.tool_calls)) == ("", 1)
        facts = await bus.call(DescribeModel())
        assert (facts.prefill, facts.grammar) == (True, model != "ollama:tiny")
        shaped = [await generate(bus, FRANCE, 4, prefill="It is", grammar='root ::= " Rome"') for _ in range(2)]
        assert (shaped[0].text == " Rome") == facts.grammar
        warned = [any(isinstance(event, Notice) for event in answer.events) for answer in shaped]
        assert warned == [not facts.grammar, False]


async def test_token_counts_are_the_servers_own_or_err_high(served):
    counts = {}
    for model in ("smollm2-135m", "openai:tiny", "ollama:tiny"):
        async with served.bus(model=model) as bus:
            (counts[model],) = await bus.call(CountTokens([json.__doc__]))
    assert counts["smollm2-135m"] == counts["openai:tiny"] <= counts["ollama:tiny"] < 2 * counts["smollm2-135m"]


async def test_ollamas_own_context_holds_unless_hearth_is_given_one(served, ollama):
    def post(path, **body):
        httpx2.post(ollama + path, json=body | {"stream": False}, trust_env=False, timeout=60).raise_for_status()

    async def contexts(model, **flags):
        async with served.bus(model=f"ollama:{model}", **flags) as bus:
            told = (await bus.call(ChooseModel())).model.context
            await generate(bus, FRANCE, 1)
        (running,) = httpx2.get(f"{ollama}/api/ps", trust_env=False).json()["models"]
        return told, running["context_length"]

    assert await contexts("tiny", **{"inference.context": 768}) == (768, 768)
    assert await contexts("tiny") == (1024, 1024)  # OLLAMA_CONTEXT_LENGTH
    post("/api/create", model="wide", parameters={"num_ctx": 4608}, **{"from": "tiny"})
    try:
        assert await contexts("wide") == (4608, 4608)
    finally:
        httpx2.request("DELETE", f"{ollama}/api/delete", json={"model": "wide"}, trust_env=False)


async def test_llama_servers_router_loads_the_model_that_is_used_and_no_other(shared, tmp_path, monkeypatch):
    for name in ("one", "two"):
        (tmp_path / f"{name}.gguf").symlink_to(SMALL_MODEL)
    with servers.llama_server(tmp_path, "--ctx-size", "768") as url:
        monkeypatch.setitem(shared.env, "OPENAI_BASE_URL", f"{url}/v1")
        assert shared.json("providers", "test", "openai")["models"] == ["one", "two"]
        async with shared.bus(model="openai:two") as bus:
            facts = await bus.call(DescribeModel())
            assert (facts.context, facts.grammar, facts.prefill, facts.policy) == (768, True, True, "guided")
            assert (await generate(bus, FRANCE, 4, prefill="It is", grammar='root ::= " Rome"')).text == " Rome"
        rows = httpx2.get(f"{url}/v1/models", trust_env=False).json()["data"]
        assert [row["id"] for row in rows if row["status"]["value"] == "loaded"] == ["two"]
    with servers.llama_server(tmp_path, "--no-models-autoload") as url:
        monkeypatch.setitem(shared.env, "OPENAI_BASE_URL", f"{url}/v1")
        for name, advice in (("tow", "Did you mean 'openai:two'"), ("one", "Load one there")):
            async with shared.bus(model=f"openai:{name}") as bus:
                with pytest.raises(HearthError, match=advice):
                    await bus.call(DescribeModel())


def test_a_provider_is_added_listed_tested_used_and_removed(hearth, ollama, llama_server, shop):
    hearth.env |= ONLY_ANSWERS
    hearth.run("providers", "add", "box", llama_server)
    hearth.run("providers", "add", "laptop", ollama, "--kind", "ollama", "--own")
    assert {"box:tiny", "laptop:tiny:latest"} <= {model["name"] for model in hearth.json("models")["models"]}
    tried = hearth.json("providers", "test", "box")
    assert (bool(tried["reply"]), tried["context"], tried["tool_call"]["native"]) == (True, 1024, False)
    answer = hearth.json("-C", shop, "-p", "How is the tax added?", "-m", "laptop:tiny", "--offline")
    assert (answer["model"], bool(answer["sources"]), answer["stats"]["output_tokens"] > 0) == (
        "laptop:tiny",
        True,
        True,
    )
    assert "no such model" in hearth.run("-C", shop, "-p", "hi", "-m", "laptop:huge", status=1).stderr
    hearth.run("providers", "remove", "box")
    assert "box" not in [provider["name"] for provider in hearth.json("providers", "list")["providers"]]
    assert "no provider 'box'" in hearth.run("-p", "hi", "-m", "box:tiny", status=2).stderr
    assert (
        "not the key itself" in hearth.run("providers", "add", "x", NOWHERE, "--key-variable", "sk-1", status=2).stderr
    )


def test_a_host_that_refuses_or_never_answers_is_replaced_by_a_local_model(hearth, shop):
    hearth.env |= ONLY_ANSWERS
    hearth.only_models(**{SMALL_MODEL.name: SMALL_MODEL})
    with socket.create_server(("127.0.0.1", 0)) as mute:
        for host in (NOWHERE, f"127.0.0.1:{mute.getsockname()[1]}"):
            done = hearth.run("-C", shop, "-p", "hi", "-m", "ollama:tiny", "--json", env={"OLLAMA_HOST": host})
            assert f"{host}. Using the local model smollm2-135m instead." in done.stderr
            assert json.loads(done.stdout)["model"] == "smollm2-135m"
    strict = {"HEARTH_ROUTING_FALLBACK": "false"}
    assert "Start it" in hearth.run("-C", shop, "-p", "hi", "-m", "ollama:tiny", env=strict, status=1).stderr


def test_a_first_run_offers_ollamas_models_before_any_download(hearth, ollama, shop):
    hearth.env |= ONLY_ANSWERS
    folder = hearth.only_models()
    hearth.env |= {"HEARTH_MODEL": "", "OLLAMA_HOST": ollama, "HF_ENDPOINT": NOWHERE}
    assert hearth.json("-C", shop, "-p", "hi")["model"] == "ollama:tiny:latest"
    run = pexpect.spawn(hearth.executable, ["-p", "hi"], cwd=shop, env=hearth.env, encoding="utf-8", timeout=60)
    run.expect("Which")
    run.sendline("1")
    run.expect(pexpect.EOF)
    assert (run.wait(), hearth.json("config", "get", "model")["value"]) == (0, "ollama:tiny:latest")
    assert [path.name for path in folder.iterdir()] == ["minilm"]


def test_a_servers_key_is_sent_and_a_wrong_one_is_named(hearth):
    with servers.llama_server(SMALL_MODEL, "--ctx-size", "512", "--api-key", "open-sesame") as url:
        hearth.run("providers", "add", "box", url, "--key-variable", "BOX_KEY")
        assert "Check BOX_KEY" in hearth.run("providers", "test", "box:x", env={"BOX_KEY": "no"}, status=1).stderr
        assert hearth.json("providers", "test", "box:x", env={"BOX_KEY": "open-sesame"})["reply"]


async def test_native_tool_calls_and_thinking_in_the_compatible_protocol(shared, api):
    start = {"index": 0, "id": "c2", "function": {"name": "read_file", "arguments": '{"pa'}}
    rest = {"index": 0, "function": {"arguments": 'th": "b"}'}}
    api.script = [
        Failure(400, "Unsupported parameter: 'reasoning_effort'"),
        [chunk(reasoning_content="Hm."), chunk(tool_calls=[start]), chunk("tool_calls", tool_calls=[rest])],
        [chunk(content="<think>Hm.</th"), chunk("stop", content="ink>\nParis")],
        [chunk(content="Par")],
    ]
    async with shared.bus(model="openai:m") as bus:
        native = await generate(bus, CALLED, tools=(READ,), thinking="low")
        assert (native.thinking, native.message.tool_calls) == ("Hm.", (ToolCall("c2", "read_file", {"path": "b"}),))
        assert api.requests[1]["messages"][2] == {"role": "tool", "content": "Paris", "tool_call_id": "c1"}
        inline = await generate(bus, FRANCE)
        assert (inline.thinking, inline.text) == ("Hm.", "Paris")
        with fails_with(Code.CUT_SHORT):
            await generate(bus, FRANCE)


async def test_ollama_offline_hides_and_refuses_network_tools_and_thinking_is_capped(shared, api):
    calls = [{"function": {"name": name, "arguments": {}}} for name in ("read_file", "fetch_page")]
    api.script = [[{"message": {"thinking": "on and "}}] * 200, [{"message": {"tool_calls": calls}, "done": True}]]
    async with shared.bus(model="ollama:m", offline=True, **{"inference.thinking_tokens": 64}) as bus:
        answer = await generate(bus, FRANCE, tools=(READ, FETCH), thinking="high")
    assert len(answer.thinking) < 300
    assert any(isinstance(event, Notice) for event in answer.events)
    assert [request["think"] for request in api.requests] == [True, False]
    assert "fetch_page" not in json.dumps(api.requests)
    assert ["offline" in call.error for call in answer.message.tool_calls] == [False, True]


async def test_an_image_goes_only_to_an_ollama_model_that_can_see(shared, api):
    picture = [Message("user", "What is it?", (Image("image/png", b"png"),))]
    async with shared.bus(model="ollama:blind") as bus:
        with fails_with(Code.NO_MODEL):
            await generate(bus, picture)
    api.pages["/api/show"], api.script = {"capabilities": ["vision"]}, [[{"done": True}]]
    async with shared.bus(model="ollama:seeing") as bus:
        await generate(bus, picture, thinking="high")
    assert [(request["messages"][0]["images"], "think" in request) for request in api.requests] == [(["cG5n"], False)]


async def test_a_model_that_ollama_relays_to_the_cloud_is_a_cloud_model(shared, api):
    api.pages["/api/show"] = {"remote_host": NOWHERE}
    async with shared.bus(model="ollama:big", local_only=True) as bus:
        with fails_with(Code.OFFLINE):
            await generate(bus, FRANCE)
    assert api.requests == []


def test_one_model_that_ollama_cannot_describe_hides_no_other(shared):
    class CloudOff(Handler):
        def serve(self, body):
            if body == {"model": "big:cloud"}:
                return self.send_json(403, {"error": "ollama cloud is disabled: remote model details are unavailable"})
            return super().serve(body)

    with running_api(CloudOff) as api:
        api.pages = {"/api/tags": {"models": [{"name": "big:cloud"}, {"name": "small"}]}, "/api/show": {}}
        listed = shared.json("models", env={"OLLAMA_HOST": api.url})
    assert [row["name"] for row in listed["models"] if row["provider"] == "ollama"] == ["ollama:small"]
    assert "big:cloud is left out" in listed["problems"]["ollama"]


async def test_a_call_that_ollama_cannot_parse_is_asked_for_again(shared, api):
    call = {"message": {"tool_calls": [{"function": {"name": "read_file", "arguments": {"path": "a"}}}]}}
    unclosed = "XML syntax error on line 4: element <parameter> closed by </function>"
    # The error has a status of its own if nothing was sent before it.
    api.script = [Failure(500, unclosed), [call, {"error": unclosed}], [call | {"done": True}]]
    api.script += [Failure(500, "error parsing tool call: raw='{'")] * 3 + [Failure(500, "out of memory")]
    async with shared.bus(model="ollama:m") as bus:
        answer = await generate(bus, FRANCE, tools=(READ,))
        assert [call.arguments for call in answer.message.tool_calls] == [{"path": "a"}]
        assert unclosed in api.requests[1]["messages"][-1]["content"]
        for message in ("3 tool calls in a row", "out of memory"):
            with pytest.raises(HearthError, match=message):
                await generate(bus, FRANCE, tools=(READ,))
    assert len(api.requests) == 7
