"""The governor over real workers, on a machine whose readings the test sets."""

import asyncio
import contextlib
import os
import signal
import time

import psutil
import pytest

from hearth.bus.messages.supervisor import GetStatus, Pause, Restart, Retain
from hearth.bus.rendezvous import read_endpoint
from hearth.configs import editing, sensors
from hearth.configs.errors import Code
from hearth.configs.hardware import GIB, Memory
from hearth.supervisor.tiers import Ladder
from tests.support.faulty import Do, Helper, Retryable, Spare
from tests.support.faulty_bus import fails_with, faulty_bus, status_of, until_marked, until_status
from tests.support.gauges import set_gauges
from tests.support.hearth_home import write_files


async def running(bus):
    return {service.name for service in (await bus.call(GetStatus())).services if service.pid}


async def until(bus, condition):
    deadline = time.monotonic() + 20
    while not condition(status := await bus.call(GetStatus())):
        assert time.monotonic() < deadline, status
        await asyncio.sleep(0.02)
    return status


async def leave_free(hearth, bus, megabytes):
    """Of a small machine, whose low-water mark is 64 MB."""
    set_gauges(hearth.home, total=1000, room=1000)
    used = 1000 - (await bus.call(GetStatus())).available_mb
    set_gauges(hearth.home, room=used + megabytes)


@contextlib.contextmanager
def meanwhile(work):
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()


def test_the_tier_falls_at_once_and_climbs_a_step_after_each_calm_spell():
    ladder, tiers = Ladder("full", None, 0), []
    for now, available in ((1, 1), (2, 12), (99, 12), (102, 12), (150, 12), (203, 6.5), (400, 6.5), (501, 12)):
        ladder.review(Memory(16 * GIB, int(available * GIB)), False, 100, now)
        tiers.append(ladder.tier)
    assert tiers == ["lite", "lite", "lite", "standard", "standard", "standard", "standard", "full"]


def test_a_chosen_tier_yields_only_to_pressure_and_is_never_exceeded():
    ladder, tiers = Ladder("standard", "standard", 0), []
    for now, available, pressed in ((1, 1, False), (2, 0.1, True), (200, 60, False), (900, 60, False)):
        ladder.review(Memory(64 * GIB, int(available * GIB)), pressed, 100, now)
        tiers.append(ladder.tier)
    assert tiers == ["standard", "lite", "standard", "standard"]


def test_each_kill_for_memory_doubles_the_wait_for_a_step_up():
    ladder, ample = Ladder("full", None, 0), Memory(32 * GIB, 30 * GIB)
    ladder.after_kill("inference", 0)
    ladder.review(ample, False, 100, 150)
    assert ladder.tier == "standard"
    ladder.review(ample, False, 100, 201)
    assert ladder.tier == "full"


async def test_clients_follow_the_tier_down_and_up_and_keep_what_the_user_set(hearth):
    del hearth.env["HEARTH_TIER"]
    async with faulty_bus(hearth, calm_seconds=0.5, heartbeat_seconds=0.5) as bus:
        assert (await bus.call(GetStatus())).tier == "full"
        set_gauges(hearth.home, room=1500)
        assert (await until(bus, lambda status: status.tier != "full")).tier == "lite"
        shown = (await asyncio.to_thread(hearth.json, "config"))["settings"]
        assert shown["inference.context"] == {"value": 2048, "source": "tier lite"}
        assert shown["answer.source_tokens"]["value"] == 300
        set_gauges(hearth.home, room=12_000)
        await until(bus, lambda status: status.tier == "full")
        assert read_endpoint(hearth.home).tier == "full"


async def test_the_least_recently_used_idle_service_makes_room_and_a_busy_one_never_does(hearth, tmp_path):
    async with faulty_bus(hearth) as bus:
        await bus.call(Helper("grow", "50"))
        await bus.call(Spare("grow", "50"))
        await leave_free(hearth, bus, 70)
        await bus.call(Do("echo"))
        assert await running(bus) == {"spare", "faulty"}

        with (
            meanwhile(bus.call(Spare("hang", str(tmp_path / "a")))),
            meanwhile(bus.call(Do("hang", str(tmp_path / "b")))),
        ):
            await until_marked(tmp_path / "a", "started")
            await until_marked(tmp_path / "b", "started")
            await leave_free(hearth, bus, 10)
            for request in (Helper("echo"), Restart("helper")):
                with fails_with(Code.NO_MEMORY) as caught:
                    await bus.call(request)
                caught.match(r"helper service needs 30 MB of memory\. Of 1000 MB, \d+ MB are free")
            assert await running(bus) == {"spare", "faulty"}


async def test_a_model_gets_its_room_before_it_loads_and_what_a_chat_keeps_goes_last(hearth):
    async with faulty_bus(hearth) as bus:
        await bus.call(Helper("grow", "100"))
        await bus.call(Spare("grow", "100"))
        await bus.call(Do("echo"))
        with meanwhile(bus.call(Retain("helper"))):
            await leave_free(hearth, bus, 200)
            await bus.call(Do("reserve", "900"))
            assert await running(bus) == {"faulty", "helper", "spare"}, "nothing is stopped in vain"
            await bus.call(Do("reserve", "200"))
            assert await running(bus) == {"faulty", "helper"}


async def test_under_pressure_idle_services_stop_and_background_work_waits(hearth):
    async with faulty_bus(hearth) as bus:
        await bus.call(Spare("grow", "100"))
        await leave_free(hearth, bus, 20)
        status = await until(bus, lambda status: status.paused)
        assert (status.paused, status.tier, status.tier_reason) == ("memory is short", "lite", "memory was nearly full")
        await until(bus, lambda status: not status.paused)
        assert not await running(bus)


async def test_a_worker_past_its_limit_finishes_its_call_and_is_replaced(hearth, tmp_path):
    async with faulty_bus(hearth, worker_megabytes=100) as bus:
        with meanwhile(bus.call(Do("hang", str(tmp_path / "marker")))) as call:
            await until_marked(tmp_path / "marker", "started")
            pid = int(await bus.call(Do("grow", "110")))
            status = await until_status(bus, "faulty", lambda status: status.last_error)
            assert "past its limit of 100 MB" in status.last_error
            assert (status.pid, call.done()) == (pid, False)
        await until_status(bus, "faulty", lambda status: status.pid is None)


async def test_a_worker_past_twice_its_limit_is_killed_in_mid_call(hearth):
    async with faulty_bus(hearth, worker_megabytes=100) as bus:
        # One call, since the governor may look while the worker is still growing, or only afterwards.
        with fails_with(Code.WORKER_DIED) as caught:
            await bus.call(Do("grow and hang", "220"))
        caught.match("past its limit of 100 MB")


async def test_a_worker_is_not_killed_while_it_changes_to_a_smaller_model(hearth):
    async with faulty_bus(hearth, worker_megabytes=40) as bus:
        pids = {await bus.call(Do(*step)) for step in (("reserve", "150"), ("grow", "150"), ("reserve", "10"))}
        assert pids == {await bus.call(Do("slowly", "1.2"))}
        assert not (await status_of(bus, "faulty")).last_error


async def test_a_kill_for_memory_steps_the_tier_down_and_is_not_replayed(hearth, tmp_path):
    async with faulty_bus(hearth) as bus:
        with meanwhile(bus.call(Retryable("hang", str(tmp_path / "marker")))) as call:
            await until_marked(tmp_path / "marker", "started")
            set_gauges(hearth.home, kills=1)
            os.kill((await status_of(bus, "faulty")).pid, signal.SIGKILL)
            with fails_with(Code.NO_MEMORY) as caught:
                await call
        caught.match("killed for lack of memory, and the tier is now lite")
        assert await bus.call(Do("echo", "again")) == "again"


@pytest.mark.parametrize(
    ("readings", "reason"), [({"battery": 15}, "battery is low"), ({"celsius": 84}, "the machine is hot")]
)
async def test_a_new_subscriber_hears_of_a_pause_that_has_begun(hearth, readings, reason):
    set_gauges(hearth.home, **readings)
    async with faulty_bus(hearth) as bus, contextlib.aclosing(bus.events(Pause)) as pauses:
        assert await anext(pauses) == Pause(reason)
        editing.update_file(hearth.home.config_file, {"daemon.low_battery_percent": 0, "daemon.hot_celsius": 0})
        assert await anext(pauses) == Pause()


async def test_a_turn_pauses_background_work_except_while_it_waits_for_a_person(hearth):
    async with faulty_bus(hearth) as bus, contextlib.aclosing(bus.events(Pause)) as pauses:
        assert await anext(pauses) == Pause()

        async def answer(_question):
            assert await anext(pauses) == Pause("a turn is going on", cores_taken=True)
            assert not (await anext(pauses)).reason
            return True

        assert await bus.call(Do("ask", "Go on?"), answerer=answer) == "True"


async def test_an_open_chat_or_a_setting_keeps_the_model_past_the_idle_time(hearth):
    async with faulty_bus(hearth, idle_seconds=0.3, keep_model=True) as bus:
        with meanwhile(bus.call(Retain("helper"))):
            await bus.call(Do("reserve", "10"))
            await bus.call(Helper("echo"))
            await bus.call(Spare("echo"))
            await until_status(bus, "spare", lambda status: status.pid is None)
            assert await running(bus) == {"faulty", "helper"}
        await until_status(bus, "helper", lambda status: status.pid is None)


async def test_a_change_of_settings_replaces_only_the_services_that_it_touches(hearth):
    async with faulty_bus(hearth) as bus:
        before = [await bus.call(kind("pid")) for kind in (Do, Helper)]
        write_files(hearth.folder, {"config.toml": "model = [broken"})
        await asyncio.to_thread(hearth.run, "status")
        assert [await bus.call(kind("pid")) for kind in (Do, Helper)] == before
        write_files(hearth.folder, {"config.toml": 'model = "another"\nanswer.sources = 2'})
        await asyncio.to_thread(hearth.run, "status")
        after = [await bus.call(kind("pid")) for kind in (Do, Helper)]
        assert (after[0] == before[0], after[1] == before[1]) == (True, False)


async def test_suspend_and_resume_kills_no_worker(hearth):
    async with faulty_bus(hearth, heartbeat_seconds=0.3, stall_seconds=1.5) as bus:
        pid = int(await bus.call(Do("pid")))
        with meanwhile(bus.call(Do("slowly", "1"))) as call:
            await until_status(bus, "faulty", lambda status: status.calls)
            everyone = [psutil.Process(pid).parent(), psutil.Process(pid)]
            for process in everyone:
                process.suspend()
            await asyncio.sleep(2)
            for process in everyone:
                process.resume()
                await asyncio.sleep(0.15)
            assert int(await call) == pid


def test_the_temperature_is_that_of_the_hottest_real_sensor(tmp_path):
    zones = {"CPU-therm": "61500", "GPU-therm": "58000", "PMIC-Die": "100000", "off": "", "wild": "-274000"}
    for number, (kind, reading) in enumerate(zones.items()):
        write_files(tmp_path / f"thermal_zone{number}", {"type": f"{kind}\n", "temp": f"{reading}\n"})
    assert (sensors.celsius(tmp_path), sensors.celsius(tmp_path / "none")) == (61.5, None)
