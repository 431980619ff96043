"""Starting, stopping and upgrading the real supervisor."""

import asyncio
import json
import os
import shutil
import signal

import psutil

from hearth.bus import launcher
from hearth.bus.client import Client
from hearth.bus.messages.indexer import Index
from hearth.bus.rendezvous import read_endpoint
from tests.support.hearth_home import HearthHome, is_gone, wait_for, write_files
from tests.support.wheel import install_wheel


def test_status_starts_nothing(untouched):
    status = untouched.json("status")
    assert status["pid"] is None
    assert {(service["state"], service["pid"]) for service in status["services"]} == {("stopped", None)}
    assert not untouched.folder.exists()


def test_many_starts_at_once_give_one_supervisor(hearth):
    starts = [hearth.start("up", "--json") for _ in range(5)]
    assert len({json.loads(start.communicate()[0])["pid"] for start in starts}) == 1
    assert "already running" in hearth.run("up", "--foreground", status=1).stderr


def test_each_service_is_a_process_and_down_leaves_none(hearth, shop):
    hearth.run("-C", shop, "-p", "Which class hashes a password?")
    for name in ("tts", "stt"):
        hearth.run("restart", name)
    status = hearth.json("status")
    pids = {status["pid"], *(service["pid"] for service in status["services"])}
    assert len(pids) == len(status["services"]) + 1
    assert all(service["state"] == "ready" and service["rss_mb"] > 0 for service in status["services"])
    hearth.run("down")
    assert all(map(is_gone, pids))
    assert "not running" in hearth.run("down").stdout


def test_the_daemon_inherits_nothing(hearth, shop):
    pid = hearth.json("up", cwd=shop, env={"ANTHROPIC_API_KEY": "secret", "VIRTUAL_ENV": "/x"})["pid"]
    worker = hearth.json("restart", "retriever")["pid"]
    for process in map(psutil.Process, (pid, worker)):
        assert process.cwd() == "/"
        assert not {"ANTHROPIC_API_KEY", "VIRTUAL_ENV", "HEARTH_MODEL"} & process.environ().keys()
        assert os.getsid(process.pid) != os.getsid(0)


def test_restart_replaces_one_service_and_logs_show_it(hearth):
    agent, before = hearth.json("restart", "agent"), hearth.json("restart", "retriever")
    after = hearth.json("restart", "retriever")
    assert is_gone(before["pid"])
    assert hearth.services()["agent"]["pid"] == agent["pid"]
    assert f"retriever ready, pid {after['pid']}" in hearth.run("logs", "supervisor").stdout
    assert "Did you mean 'retriever'" in hearth.run("restart", "retreiver", status=2).stderr
    with hearth.start("logs", "-f", "-n", "1") as follower:
        follower.stdout.readline()
        pid = hearth.json("restart", "agent")["pid"]
        assert any(f"agent ready, pid {pid}" in line for line in follower.stdout)
        follower.send_signal(signal.SIGINT)
        assert follower.wait() == 130


def test_foreground_runs_on_the_given_tier_until_interrupted(hearth):
    with hearth.start("up", "--foreground", "--tier", "lite") as process:
        wait_for(lambda: read_endpoint(hearth.home))
        status = hearth.json("status")
        assert (status["pid"], status["tier"]) == (process.pid, "lite")
        assert hearth.json("config", "get", "inference.context")["source"] == "tier lite"
        assert "hearth down" in hearth.run("up", "--tier", "full", status=1).stderr
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0


def test_a_long_home_works_and_two_homes_never_meet(hearth, tmp_path):
    (tmp_path / ("long folder é " * 12)).mkdir()
    other = HearthHome(tmp_path / ("long folder é " * 12) / "home")
    try:
        assert other.json("up")["pid"] != hearth.json("up")["pid"]
    finally:
        other.run("down")
    assert hearth.json("status")["pid"]


def test_a_killed_or_frozen_supervisor_is_no_obstacle(hearth):
    killed = hearth.json("up")["pid"]
    os.kill(killed, signal.SIGKILL)
    wait_for(lambda: is_gone(killed))
    frozen = hearth.json("up")["pid"]
    os.kill(frozen, signal.SIGSTOP)
    hearth.run("down")
    assert is_gone(frozen)


def test_the_supervisor_ends_when_its_home_is_deleted(hearth):
    pid = hearth.json("up")["pid"]
    shutil.rmtree(hearth.home.run)
    wait_for(lambda: is_gone(pid))


def test_the_wheel_answers_in_a_project_whose_folders_are_named_like_its_own(hearth, shop, tmp_path):
    trap = "raise SystemExit('the project was imported')"
    write_files(shop, {f"{name}/__init__.py": trap for name in ("services", "bus", "hearth", "zmq")})
    installed = install_wheel(hearth, tmp_path / "dist")
    assert not (installed / "bus").is_symlink()
    hearth.run("index", shop)  # on a busy machine, a first question does not wait for the vectors
    result = hearth.json("-p", "Which class hashes a password?", cwd=shop)
    assert result["sources"][0]["path"] == "shop/accounts.py"
    assert psutil.Process(hearth.services()["agent"]["pid"]).cmdline()[0].startswith(str(tmp_path))


def test_an_upgraded_supervisor_is_restarted_but_only_when_idle(hearth, tmp_path):
    version_file = install_wheel(hearth, tmp_path / "dist") / "__init__.py"
    first = hearth.json("up")["pid"]
    version_file.write_text('__version__ = "98"')
    assert hearth.json("up")["pid"] == first, "it stays the process that a service manager started"
    assert "Hearth 98+" in hearth.run("logs", "supervisor").stdout

    async def upgrade_in_mid_call():
        async def while_busy(_question):
            # Of another length, or Python may keep its compiled copy, which is dated to the second.
            version_file.write_text('__version__ = "999"')
            await asyncio.to_thread(hearth.run, "up")
            logs.append((await asyncio.to_thread(hearth.run, "logs", "supervisor")).stdout)
            return True

        logs = []
        connection, _ = await launcher.attach(hearth.home)
        context = hearth.context(tmp_path / "me", user_home=(tmp_path / "me"))
        async for _ in Client(connection, context).stream(Index(explicit=True), answerer=while_busy):
            pass
        connection.close()
        return logs

    (tmp_path / "me").mkdir()
    (in_mid_call,) = asyncio.run(upgrade_in_mid_call())
    assert "Hearth 999+" not in in_mid_call
    wait_for(lambda: "Hearth 999+" in hearth.run("logs", "supervisor").stdout)
