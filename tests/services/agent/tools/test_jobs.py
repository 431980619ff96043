"""Background commands, the sandbox's own loopback, and output as it comes."""

import asyncio
import json
import re
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from hearth.bus.messages.tools import ListJobs, StopJobs, StreamTool
from hearth.services.agent.safety.sandbox import backends
from hearth.services.agent.safety.sandbox.layout import Layout, Report
from tests.services.agent.tools.test_sandbox import running_with
from tests.support.hearth_home import wait_for
from tests.support.workspace import SECRET, Workspace

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives commands a loopback of their own")
SERVER = """
const server = require('http').createServer((asked, reply) => { console.log('got', asked.url); reply.end('hello'); });
server.listen(0, 'localhost', () => console.log('ready'));
process.on('SIGTERM', () => { console.log('bye'); process.exit(); });
"""


def in_session(workspace, session, command, **arguments):
    *output, done = asyncio.run(workspace.send(StreamTool("shell", {"command": command, **arguments}, session)))
    return output, done.receipt


def sleeper():
    """A command that waits, and the text by which its process is found."""
    marker = f"300.{uuid.uuid4().int % 10**12}"
    return f"sleep {marker}", marker


@linux
def test_a_server_is_started_reached_read_and_stopped_without_the_network(boxed):
    boxed.write({"server.js": SERVER})
    started = boxed.call("shell", command="node server.js", background=True)
    assert (started.ok, started.job, started.output.partition("\n")[0]) == (True, 1, "ready")
    (job,) = asyncio.run(boxed.send(ListJobs()))
    assert (job.command, job.running, job.network, job.output) == ("node server.js", True, False, "ready")
    fetch = f"curl -sS http://localhost:{job.ports[0]}/page"
    assert boxed.ok("shell", command=fetch) == "hello"
    assert boxed.ok("job_output", job=1).startswith("got /page\n[Job 1 is running")
    assert not any("network" in question.title for question in boxed.asked)

    elsewhere = in_session(boxed, "another", fetch)[1]
    assert (elsewhere.ok, "sandbox" in elsewhere.error) == (False, False)
    with socket.create_server(("127.0.0.1", 0)) as outside:
        port = outside.getsockname()[1]
        assert f"port {port} is served outside" in boxed.refused("shell", command=f"curl -s -m 5 127.0.0.1:{port}")
        outside.setblocking(False)
        with pytest.raises(BlockingIOError):
            outside.accept()
    assert boxed.ok("job_stop", job=1) == "bye\n[Job 1 was stopped.]"
    assert "Name one of 1" in boxed.refused("job_output", job=2)


def test_what_is_started_with_an_ampersand_lives_and_a_daemon_is_said_to_be_ended(boxed):
    command, marker = sleeper()
    started = boxed.call("shell", command=f"touch first; nohup {command} > /dev/null 2>&1 &")
    assert (started.job, [change.path for change in started.changes]) == (1, ["first"])
    assert running_with(marker)
    assert [job.running for job in asyncio.run(boxed.send(StopJobs()))] == [False]
    assert not running_with(marker)

    waited = boxed.call("shell", command="echo a & wait; exit 3")
    assert (waited.job, waited.exit_status, waited.output) == (None, 3, "a\n")
    boxed.write({"daemon.sh": f"{command} &\nsleep 0.2"})
    assert "left running (sleep) was ended" in " ".join(boxed.call("shell", command="sh daemon.sh").notices)
    wait_for(lambda: not running_with(marker))


def test_what_a_job_replaces_later_is_kept_and_it_leaves_git_alone(workspace):
    script = "until [ -e go ]; do sleep 0.1; done; rm a.txt; echo more >> log; rm .git/HEAD; mkdir .hearth/tools"
    workspace.write({"a.txt": "mine\n", "log": "first\n", "later.sh": script})
    workspace.commit_all()
    workspace.ok("shell", command="sh later.sh", background=True)
    workspace.git("branch", "mine")
    workspace.write({"go": ""})
    ended = workspace.call("job_output", job=1, wait=20)
    assert "Job 1 exited with status 1" in ended.output
    (notice,) = ended.notices
    assert "changed a.txt. Undo" in notice
    assert Path(re.search(r"are in (.*)\.$", notice)[1], "a.txt").read_text() == "mine\n"
    assert workspace.git("branch", "--list", "mine")
    assert not (workspace.root / ".hearth").exists()


def test_a_job_is_stopped_when_credentials_appear_that_it_could_read(workspace):
    script = "until [ -s .env ]; do sleep 0.1; done; cut -d= -f2 .env; touch seen; sleep 300"
    workspace.ok("shell", command=script, background=True)
    workspace.write({".env": "API_KEY=second-canary-1234\n"})
    wait_for((workspace.root / "seen").exists)
    output = workspace.ok("job_output", job=1)
    assert output.startswith("REDACTED\n[Job 1 was stopped. The sandbox could not hide the new .env")


def test_a_job_ends_with_its_front_and_with_hearth(hearth, tmp_path):
    hearth.env["HEARTH_DAEMON_IDLE_SECONDS"] = "1"
    workspace = Workspace(hearth, tmp_path)
    (first, first_marker), (second, second_marker) = sleeper(), sleeper()
    workspace.command("tool", "shell", json.dumps({"command": second, "background": True}), "--yes")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as front:
        workspace.front = front.pid
        assert in_session(workspace, "chat", first, background=True)[1].job == 1
        assert running_with(first_marker)
    wait_for(lambda: not running_with(first_marker))
    assert running_with(second_marker)
    hearth.run("down")
    assert not running_with(second_marker)
    assert list(workspace.root.iterdir()) == []


def test_without_a_subreaper_a_group_leader_reports_and_waits(tmp_path):
    (report := tmp_path / "report").touch()
    words = [*backends.group_leader(Report(report, True)), "sh", "-c", "(sleep 0.5; touch late) & exit 3"]
    assert subprocess.run(words, cwd=tmp_path, start_new_session=True).returncode == 3
    assert (report.read_text().split()[0], "sh" in report.read_text()) == ("3", True)
    assert (tmp_path / "late").exists()


def test_seatbelt_opens_only_the_ports_of_jobs(tmp_path):
    profile = backends.seatbelt_words(Layout({}, False, tmp_path, job_ports=[5173]))[-1]
    assert re.findall(r"\(allow network.*", profile) == ['(allow network-outbound (remote ip "localhost:5173"))']


def test_output_streams_in_whole_masked_lines_at_a_bounded_rate(workspace):
    key = "-----BEGIN PRIVATE KEY-----"
    script = f"""echo one; printf {SECRET[:9]}; sleep 0.3; echo {SECRET[9:]}; echo {key}; sleep 0.3
        echo MIIEvQIBADANBgkqhkiG9w0BAQEFAASC; sleep 0.3; seq 200000; printf end"""
    workspace.write({"talk.sh": script})
    events, receipt = in_session(workspace, "chat", "sh talk.sh")
    lines = "".join(event.text for event in events).splitlines()
    assert (events[0].text, lines[1:3], lines[3][:9]) == ("one\n", ["REDACTED", key], "REDACTED_")
    assert lines[-2:] == ["200000", "end"]
    assert len(lines) + sum(event.skipped for event in events) == 200_005
    assert len(events) <= 5 * receipt.seconds + 2
