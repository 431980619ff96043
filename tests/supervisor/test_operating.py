"""The governor and the settings, as a user meets them with the real services."""

import asyncio
import json
import signal

import psutil
import pytest

from hearth.bus.messages.indexer import Index
from hearth.bus.messages.retriever import QueryGraph
from hearth.bus.rendezvous import read_endpoint
from hearth.configs.loader import load_settings, on_tier
from hearth.services.lib.models import choice
from tests.support.faulty_bus import real_bus
from tests.support.gauges import set_gauges
from tests.support.hearth_home import wait_for, write_files


def test_services_are_turned_off_and_on_while_hearth_runs(hearth, shop):
    hearth.run("index", shop)
    before = hearth.services()
    for name in ("embedder", "memory"):
        hearth.run("config", "set", f"services.{name}", "false")
    found = hearth.run("-C", shop, "search", "how is the total worked out")
    assert found.stdout
    assert "services.embedder true" in found.stderr
    assert hearth.json("-C", shop, "-p", "Say a word about rain.")["answer"]
    assert "services.memory true" in hearth.run("memory", "add", "I like tea.", status=1).stderr
    after = hearth.services()
    assert (after["embedder"]["pid"], after["embedder"]["enabled"]) == (None, False)
    assert after["indexer"]["pid"] == before["indexer"]["pid"]
    assert ["memory", "off"] in [line.split()[:2] for line in hearth.run("status").stdout.splitlines()]

    hearth.run("config", "unset", "services.memory")
    hearth.run("memory", "add", "I like tea.")
    hearth.run("config", "set", "inference.threads", "1")
    last = hearth.services()
    assert (last["inference"]["pid"], last["agent"]["pid"]) == (None, after["agent"]["pid"])


def test_a_new_tier_and_transport_apply_without_a_restart_by_hand(hearth):
    del hearth.env["HEARTH_TIER"]
    write_files(hearth.folder, {"config.toml": 'tier = "standard"'})
    hearth.run("up")
    write_files(hearth.folder, {"config.toml": 'tier = "lite"\ndaemon.transport = "tcp"'})
    assert hearth.json("status")["tier"] == "lite"
    wait_for(lambda: (endpoint := read_endpoint(hearth.home)) and endpoint.address.startswith("tcp://127.0.0.1"))


def test_status_is_watched_until_ctrl_c(shared):
    shared.run("up")
    with shared.start("status", "--watch") as watch, shared.start("status", "--watch", "--json") as as_json:
        lines = [watch.stdout.readline() for _ in range(30)]
        assert json.loads(as_json.stdout.readline())["available_mb"] > 0
        for process in (watch, as_json):
            process.send_signal(signal.SIGINT)
    assert "SERVICE STATE PID MEMORY CPU QUEUE RESTARTS LAST ERROR".split() in [line.split() for line in lines]
    assert watch.returncode == 130


async def test_on_low_battery_bulk_indexing_waits_until_someone_needs_it(hearth, shop):
    async def has(symbol):
        return bool((await bus.call(QueryGraph("find", symbol))).hits)

    set_gauges(hearth.home, battery=5)
    async with real_bus(hearth, shop) as bus:
        assert [update async for update in bus.stream(Index("all"))][-1].vectors_complete
        batch = write_files(shop.with_name("batch"), {f"m{n:03}.py": f"def made_{n}(): pass\n" for n in range(200)})
        batch.rename(shop / "batch")
        while not await has("made_0"):
            await asyncio.sleep(0.05)
        await asyncio.sleep(1)
        assert not await has("made_199")
        assert not [update async for update in bus.stream(Index())][-1].vectors_complete
        assert await has("made_199")


def test_an_idle_hearth_writes_nothing(hearth, shop):
    hearth.env |= {"HEARTH_DAEMON_HEARTBEAT_SECONDS": "0.2", "HEARTH_MEMORY_IDLE_SECONDS": "0.1"}
    hearth.run("index", shop)
    hearth.run("-C", shop, "memory", "add", "We deploy on Fridays.")
    everyone = (top := psutil.Process(read_endpoint(hearth.home).pid), *top.children())

    def writes_in_two_seconds():
        def look():
            files = {path: path.stat().st_mtime_ns for path in hearth.folder.rglob("*")}
            return files, [process.io_counters().write_bytes for process in everyone]

        before = look()
        psutil.wait_procs([top], timeout=2)
        return look() != before

    wait_for(lambda: not writes_in_two_seconds(), seconds=10)


@pytest.mark.parametrize(("tier", "largest"), [("lite", 2.5e9), ("standard", 8e9)])
def test_the_tier_bounds_the_default_model(hearth, tier, largest):
    resolved = load_settings(hearth.home, flags={"tier": "full", "inference.gpu_layers": 0}, environ={})
    settings = on_tier(tier, resolved.settings, resolved.values)[0].inference
    models = choice.candidates(choice.this_machine(settings), settings.context)
    assert 0 < max(choice.memory_needed(model, settings.context) for model in models) <= largest
