"""Offline and local-only, and what the assistant says of itself."""

import asyncio
import json
import re
import shutil
import subprocess
import sys

import httpx2
import pytest

from hearth.bus.messages.agent import WarmUp
from hearth.configs.errors import Code
from hearth.services.agent.turn.exact import is_about_itself
from hearth.services.lib import network
from tests.support.faulty_bus import fails_with
from tests.support.hearth_home import SMALL_MODEL, wait_for
from tests.support.hub import running_hub
from tests.support.replies import FRANCE, generate
from tests.support.servers import program

CLAUDE = "anthropic:claude-sonnet-5-5"


@pytest.fixture
def cloudy(hearth, claude):
    hearth.only_models(**{SMALL_MODEL.name: SMALL_MODEL})
    hearth.env |= {"ANTHROPIC_BASE_URL": claude.url, "ANTHROPIC_API_KEY": claude.key, "HEARTH_MODEL": CLAUDE}
    return hearth


@pytest.mark.skipif(sys.platform != "linux", reason="strace is for Linux")
def test_no_process_connects_to_anything_but_the_users_own_server(cloudy, claude, llama_server, shop, tmp_path):
    """The kernel's record of every process, so native libraries are held to it too."""
    strace = shutil.which("strace") or program("strace")

    def traced(*arguments):
        log = tmp_path / f"trace-{len(list(tmp_path.glob('trace-*')))}"
        log.touch()
        command = [strace, "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-o", log]
        return subprocess.Popen(
            [*command, cloudy.executable, *arguments], env=cloudy.env, cwd=shop, stdin=subprocess.DEVNULL
        )

    def ports():
        return set(re.findall(r"sin6?_port=htons\((\d+)\)", "".join(p.read_text() for p in tmp_path.glob("trace-*"))))

    with running_hub() as hub:
        cloudy.env |= {"HF_ENDPOINT": hub.url, "OPENAI_BASE_URL": llama_server, "OLLAMA_HOST": llama_server}
        daemon = traced("up", "--foreground")
        wait_for(lambda: cloudy.json("status")["pid"])
        assert traced("-p", "How is the tax added?", "-m", "smollm2-135m").wait() == 0
        assert ports() == set(), "with its models present, Hearth needs no network even when online"
        cloudy.run("config", "set", "offline", "true")
        commands = [("-p", "hi"), ("-p", "hi", "-m", "openai:tiny"), ("models", "--refresh"), ("index",), ("detect",)]
        refused = [("pull", "qwen3.5-2b"), ("providers", "test", "anthropic")]
        assert [traced(*command).wait() for command in commands + refused] == [0] * len(commands) + [1] * len(refused)
        cloudy.run("down")
        daemon.wait(20)
    assert (ports(), claude.paths) == ({llama_server.rpartition(":")[2]}, [])


def test_opening_a_chat_with_a_cloud_model_calls_nobody(cloudy, claude, shop):
    async def warm_up():
        async with cloudy.bus(shop) as bus:
            await bus.call(WarmUp())

    asyncio.run(warm_up())
    assert claude.paths == []


def test_the_switch_in_a_chat_falls_back_and_what_was_said_offline_stays_here(cloudy, claude, shop):
    lines = [
        "Hello",
        "/offline on",
        "Which model are you?",
        "Hello, my secret",
        "/offline off",
        "Are you offline?",
        "Hi",
    ]
    done = cloudy.run("-C", shop, "chat", stdin="\n".join(lines))
    assert "Hearth is offline, so the cloud provider anthropic is not used. Using the local model" in done.stderr
    assert "smollm2-135m, on this machine. Offline mode is on. Installed models: smollm2-135m." in done.stdout
    assert f"{CLAUDE}, in the cloud. Offline mode is off." in done.stdout
    assert "are not sent to" in done.stderr
    assert (len(claude.requests), "secret" in json.dumps(claude.requests)) == (2, False)
    assert f"model {CLAUDE}, in the cloud" in claude.requests[0]["system"][0]["text"]


async def test_a_local_only_workspace_never_reaches_the_cloud(cloudy, claude, shop):
    cloudy.run("-C", shop, "config", "set", "--workspace", "local_only", "true")
    answer = cloudy.json("-C", shop, "-p", "hi")
    assert (answer["model"], answer["stats"]["prompt_tokens"] < 400) == ("smollm2-135m", True)
    async with cloudy.bus(local_only=True) as bus:
        with fails_with(Code.OFFLINE):
            await generate(bus, FRANCE)
    assert claude.paths == []


def test_auto_takes_what_the_turn_needs_and_the_cloud_only_if_allowed(cloudy, claude, shop):
    cloudy.env |= {"HEARTH_MODEL": "auto", "HEARTH_ROUTING_REMOTE": f"ollama:down,{CLAUDE}"}
    done = cloudy.run("-C", shop, "-p", "hi", "--stats")
    assert "Using smollm2-135m: the best installed model that fits in free memory (not ollama:down:" in done.stderr
    refusal = cloudy.run("-C", shop, "-p", "hi", "--thinking", "low", status=1).stderr
    assert ("routing.allow_cloud is off" in refusal, "hearth pull " in refusal, claude.paths) == (True, True, [])
    cloudy.env["HEARTH_ROUTING_ALLOW_CLOUD"] = "true"
    assert cloudy.json("-C", shop, "-p", "hi")["model"] == "smollm2-135m"
    assert cloudy.json("-C", shop, "-p", "hi", "--thinking", "low")["model"] == CLAUDE
    assert cloudy.json("-C", shop, "-p", "Hello", stdin="word " * 9000)["model"] == CLAUDE
    assert cloudy.json("-C", shop, "-p", "hi", env={"HEARTH_INFERENCE_MEMORY_GIGABYTES": "0.2"})["model"] == CLAUDE


def test_a_model_that_cannot_fit_is_refused_before_it_is_loaded(hearth, shop):
    stderr = hearth.run("-C", shop, "-p", "hi", env={"HEARTH_INFERENCE_MEMORY_GIGABYTES": "0.4"}, status=1).stderr
    assert "400 MB is free. Its weights take 145 MB and its context 96 MB" in stderr
    assert "Loading" not in hearth.run("logs", "inference").stdout


@pytest.mark.parametrize(
    ("host", "own"),
    [
        *((host, True) for host in ("localhost", "127.0.0.2", "[::1]", "Laptop.test.", "192.0.2.7")),
        *((host, False) for host in ("localhost.test", "127.0.0.1.test", "192.0.2.200", "laptop.test.test", "")),
    ],
)
def test_own_hosts_are_told_by_their_spelling_alone(host, own):
    assert network.is_own(host, ("laptop.test", "192.0.2.0/28")) is own


async def test_the_guards_refuse_before_anything_is_sent(hearth):
    """Each guard is handed a request that is never made."""
    client = network.http_client("http://stranger.invalid", hearth.context(offline=True), httpx2.Timeout(1))
    with fails_with(Code.OFFLINE):
        await client.event_hooks["request"][0](httpx2.Request("GET", "http://stranger.invalid"))
    script = """
import sys
from hearth.services.gateway.cli import parser as arguments
from hearth.services.gateway import invocation
invocation.Invocation(arguments.build_parser().parse_args(["--offline"], arguments.defaults()))
sys.audit("socket.connect", None, ("127.0.0.1", 1))
print("loopback passes")
sys.audit("socket.getaddrinfo", "stranger.invalid", 80, 0, 0, 0)
"""
    done = subprocess.run([sys.executable, "-c", script], env=hearth.env, capture_output=True, text=True)
    assert (done.stdout, "does not connect to stranger.invalid" in done.stderr) == ("loopback passes\n", True)


def test_only_a_question_about_the_assistant_itself_is_answered_by_code():
    assert is_about_itself("Who are you, and which models are installed?")
    assert not is_about_itself("Which model is used for orders?")
    assert not is_about_itself("Who are you? Also explain the cart.")
