"""`hearth service`, in a made-up home and with a stand-in for the manager's command, so that the real one is spared."""

import os
import plistlib
import re
import shlex
import subprocess
import sys

import pytest

from hearth.bus.rendezvous import read_endpoint
from hearth.configs.paths import find_home
from hearth.services.gateway.setup.autostart import managers, units
from tests.support.hearth_home import is_gone, write_files
from tests.support.mishaps import linux_only

ODD = """50% of $HOME's "odd" \\n ü; <a&b> ${X}"""
# It notes what it is asked. The test is the manager: it starts the unit's command, and writes the pid beside this.
STAND_IN = """#!/bin/sh
echo "$*" >>"$0.asked"
[ ! -e "$0.broken" ] || { echo "Failed to connect to bus" >&2; exit 1; }
case "$*" in *show* | *print*) cat "$0.pid" ;; esac
"""


@pytest.fixture
def person(hearth, tmp_path):
    folder = write_files(tmp_path / "person", {"bin/systemctl": STAND_IN, "bin/launchctl": STAND_IN})
    for program in (folder / "bin").iterdir():
        program.chmod(0o755)
    hearth.env |= {"HOME": str(folder), "XDG_CONFIG_HOME": "", "PATH": f"{folder / 'bin'}:{os.defpath}"}
    return folder


@linux_only
@pytest.mark.parametrize("place", ["plain", "with space, 100%", ODD])
def test_systemd_reads_odd_paths_as_they_were_meant(tmp_path, place):
    python = write_files(tmp_path / place, {"python": ""}) / "python"
    python.chmod(0o755)
    unit = units.systemd_unit(units.Program([str(python), "up"], {"HEARTH_HOME": f"/{ODD}"}), "mark")
    (file := tmp_path / "hearth.service").write_text(unit)

    def verify(level):
        variables = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path), "SYSTEMD_LOG_LEVEL": level}
        words = ["systemd-analyze", "--user", "verify", file]
        return subprocess.run(words, env=variables | {"PATH": os.defpath}, capture_output=True, text=True, check=True)

    assert verify("notice").stderr == ""
    read = verify("debug").stdout
    line = (
        re.search(r"Command Line: (.*)", read)[1].replace("\\$\\$", "$").replace("$$", "$")
    )  # as it does at the start
    assert shlex.split(line)[-2:] == [str(python), "up"]
    assert all(text in read for text in (f"Environment: HEARTH_HOME=/{ODD}\n", "OOMPolicy: continue", "on-failure"))


@linux_only
def test_the_service_takes_over_from_a_running_hearth(hearth, person):
    hearth.env["ANTHROPIC_API_KEY"] = "the-users-key"
    file, systemctl = person / ".config/systemd/user/hearth.service", person / "bin/systemctl"
    text = hearth.run("service", "install", "--print").stdout
    assert ("the-users-key" in text, file.exists(), hearth.json("service", "status")["installed"]) == (False,) * 3
    before = hearth.json("up")["pid"]

    words = shlex.split(re.search(r"ExecStart=(.*)", text)[1])
    variables = dict(shlex.split(line)[0].split("=", 1) for line in re.findall(r"Environment=(.*)", text))
    assert variables["HEARTH_MODELS"] == hearth.env["HEARTH_MODELS"]
    with subprocess.Popen(words, env=variables, cwd="/", stderr=subprocess.DEVNULL) as service:
        try:
            systemctl.with_suffix(".pid").write_text(f"MainPID={service.pid}\n")
            report = hearth.json("service", "install")
            assert (report["state"], report["pid"], file.read_text()) == ("running", service.pid, text)
            assert (is_gone(before), read_endpoint(hearth.home).pid) == (True, service.pid)
        finally:
            service.terminate()
    assert service.returncode == 0  # so systemd leaves it stopped
    assert (hearth.json("service", "uninstall")["removed"], file.exists()) == (True, False)
    asked = systemctl.with_suffix(".asked").read_text()
    assert re.search("daemon-reload.*enable hearth.service.*restart hearth.service.*disable --now", asked, re.DOTALL)


@linux_only
def test_without_a_session_the_file_is_written_and_no_other_is_touched(hearth, person):
    theirs = write_files(person / ".config/systemd/user", {"hearth.service": "the user's own"})
    (person / "bin/systemctl.broken").touch()
    done = hearth.run("service", "install", env={"LOGNAME": "nobody-lingers"})
    assert ("Failed to connect" in done.stderr, "loginctl enable-linger" in done.stdout) == (True, True)
    assert len(list(theirs.iterdir())) == 2
    hearth.run("service", "uninstall")
    assert [file.read_text() for file in theirs.iterdir()] == ["the user's own"]


def test_the_launchd_agent(hearth, person, monkeypatch):
    monkeypatch.chdir(person)
    for name, text in (hearth.env | {"HEARTH_HOME": ODD}).items():
        monkeypatch.setenv(name, text)
    launchd = managers.Launchd(find_home())
    agent = plistlib.loads(launchd.text().encode())
    assert agent["ProgramArguments"][:6] == [sys.executable, "-P", "-m", "hearth", "up", "--foreground"]
    assert agent["EnvironmentVariables"]["HEARTH_HOME"] == str(person / ODD)
    assert (agent["KeepAlive"], launchd.file.name) == ({"SuccessfulExit": False}, f"{agent['Label']}.plist")
    (person / "bin/launchctl.pid").write_text("\tstate = running\n\tpid = 77\n")
    assert launchd.pid() == 77
    (person / "bin/launchctl.pid").unlink()
    launchd.start()
    assert f"bootstrap gui/{os.getuid()} {launchd.file}" in (person / "bin/launchctl.asked").read_text()
