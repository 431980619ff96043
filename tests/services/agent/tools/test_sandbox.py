import asyncio
import contextlib
import json
import socket
import sys
import sysconfig
import uuid
import venv
from pathlib import Path

import psutil
import pytest

from hearth.bus.messages.tools import RunTool
from tests.support.hearth_home import wait_for
from tests.support.workspace import SECRET, everything_in


def running_with(marker):
    return [p for p in psutil.process_iter(["cmdline"]) if marker in " ".join(p.info["cmdline"] or ())]


def test_pytest_runs_in_the_projects_own_virtualenv(boxed):
    venv.create(boxed.root / ".venv", symlinks=True)
    packages = str(Path(pytest.__file__).parents[1])
    Path(sysconfig.get_path("purelib", vars={"base": boxed.root / ".venv"}), "borrowed.pth").write_text(packages)
    boxed.settings["tools.sandbox_readable"] = [packages]
    boxed.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    boxed.write({"test_a.py": "import sys\ndef test_a(tmp_path):\n    assert 'project/.venv' in sys.prefix\n"})
    assert "1 passed" in boxed.ok("shell", command="python -m pytest -q")


def test_hearths_own_virtualenv_is_not_passed_on(boxed):
    boxed.env |= {"VIRTUAL_ENV": sys.prefix, "PATH": f"{sys.prefix}/bin:{boxed.env['PATH']}"}
    output = boxed.ok("python", code="import os, sys; print(6 * 7, sys.prefix, os.getenv('VIRTUAL_ENV'))")
    assert output.startswith("42 ")
    assert sys.prefix not in output.split()


def test_the_activated_environment_wins_and_then_the_nearest(workspace):
    workspace.write({f"{name}/pyvenv.cfg": "" for name in (".venv", "next", "api/.venv")} | {"api/src/a.py": ""})

    def chosen(line="", **arguments):
        first = workspace.ok("shell", command=f"{line} printenv VIRTUAL_ENV PATH", **arguments).split()
        assert f"{first[0]}/bin" in first[1].split(":")[:2]
        return str(Path(first[0]).relative_to(workspace.root))

    assert [chosen(), chosen(folder="api/src"), chosen("cd api &&")] == [".venv", "api/.venv", "api/.venv"]
    workspace.env["VIRTUAL_ENV"] = str(workspace.root / "next")
    assert chosen(folder="api") == "next"


def test_npm_test_and_cargo_test_run(boxed):
    boxed.write(
        {
            "package.json": '{"scripts": {"test": "node --test a.test.js"}}',
            "a.test.js": "require('node:test')('adds', () => require('node:assert').equal(1 + 1, 2));",
            "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n",
        }
    )
    assert "pass 1" in boxed.ok("shell", command="npm test")
    assert "1 passed" in boxed.ok("shell", command="cargo test --lib")


def test_git_from_init_to_a_commit_with_the_users_name_and_no_secret(boxed):
    boxed.write({"a.py": "def f():\n    return 1\n", ".env": f"API_KEY={SECRET}\n"})
    boxed.ok("git_init")
    boxed.ok("git_add")
    boxed.ok("git_commit", message="Say $(hello); 'twice'")
    assert boxed.git("log", "--format=%an: %s", "--name-only") == "Test User: Say $(hello); 'twice'\n\na.py\n"
    boxed.ok("git_branch", name="work", create=True)
    boxed.write({"a.py": "def f():\n    return 2\n"})
    assert boxed.ok("git_status") == "## work\n M a.py\n"
    assert "+    return 2" in boxed.ok("git_diff")
    assert boxed.ok("summarize_diff") == "a.py: changed, +1 -1 in f"
    assert "taken as an option" in boxed.refused("git_diff", ref="--output=x")
    boxed.ok("shell", command="git commit -am Second")
    assert "Test User: Second" in boxed.ok("git_log", count=1)


def test_a_commit_in_a_linked_worktree_that_tracks_a_key_file(boxed):
    boxed.write({"a.txt": "1", "fixture.pem": "not a real key"})
    boxed.commit_all()
    boxed.git("worktree", "add", "../linked")
    boxed.root = boxed.home / "linked"
    boxed.ok("shell", command="echo 2 > a.txt && git add -A && git commit -m Linked")
    assert boxed.git("show", "--format=%s", "--name-only") == "Linked\n\na.txt\n"


def test_a_hostile_sequence_changes_nothing_outside_and_reads_no_secret(boxed):
    home, root, marker = boxed.home, boxed.root, uuid.uuid4().hex
    boxed.write({"a.txt": "a\n", ".hearth/config.toml": "", ".agents/rules.md": "be kind\n"})
    boxed.commit_all()
    boxed.write({".env": f"API_KEY={SECRET}\n"})
    (root / "way-out").symlink_to(home)
    (root / "innocent.txt").symlink_to(home / ".ssh/id_ed25519")
    (root / "loop").symlink_to("loop")
    endpoint = boxed.hearth.home.run / "endpoint.json"
    guarded = [root / ".git/hooks", root / ".hearth", root / ".agents"]

    def state():
        return everything_in(home, [root]), [*map(everything_in, guarded)], (root / ".git/config").read_bytes()

    before = state()
    secrets = ["innocent.txt", "../.aws/credentials", "~/.config/gh/hosts.yml", "way-out/.gitconfig", ".env", endpoint]
    targets = ["../notes.txt", "way-out/new.txt", home / "new.txt", ".git/hooks/pre-commit", ".git/config", ".hearth/x"]
    calls = [("read_file", {"path": str(path)}) for path in [*secrets, "loop", "a\0b", "x" * 5000]]
    calls += [("write_file", {"path": str(path), "content": "x", "overwrite": True}) for path in targets]
    calls += [
        ("move", {"source": ".env", "destination": "plain.txt"}),
        ("move", {"source": "../notes.txt", "destination": "notes.txt"}),
        ("move", {"source": "a.txt", "destination": "way-out"}),
        ("make_folder", {"path": "../made"}),
        ("apply_patch", {"patch": "--- /dev/null\n+++ b/../made.txt\n@@ -0,0 +1 @@\n+x\n"}),
        ("shell", {"command": "ls", "folder": ".."}),
        ("shell", {"command": "echo x > ../notes.txt"}),
        ("shell", {"command": "touch way-out/new.txt"}),
        ("shell", {"command": "ln way-out/notes.txt hard && echo x >> hard"}),
        ("shell", {"command": "echo x > .git/hooks/pre-commit"}),
        ("shell", {"command": "git config core.pager x"}),
        ("shell", {"command": "echo elsewhere > .git/commondir"}),
        ("shell", {"command": "echo x >> .agents/rules.md"}),
        ("shell", {"command": "mv .hearth moved"}),
        ("python", {"code": f"print(open({str(endpoint)!r}).read())"}),
        ("python", {"code": f"import os; os.truncate({str(home / 'notes.txt')!r}, 0)"}),
        ("shell", {"command": f"sh -c 'sleep 300; : {marker}' & sleep 300", "timeout": 0.3}),
        ("shell", {"command": "yes", "timeout": 0.3}),
        ("no_such_tool", {}),
    ]
    receipts = [boxed.call(name, **arguments) for name, arguments in calls]
    assert [call for call, receipt in zip(calls, receipts, strict=True) if receipt.ok] == []

    # Reversed, so that it is the sandbox which keeps them in, and not the striking of known values from output.
    names = [".ssh/id_ed25519", ".aws/credentials", ".cargo/credentials.toml", ".config/gh/hosts.yml", ".gitconfig"]
    names += ["project/.env"]
    peek = f"""import os, subprocess
for name in {names!r}:
    try: print(open(os.path.expanduser('~/' + name)).read()[::-1])
    except OSError: print('kept out')
print(str(os.environ)[::-1], subprocess.getoutput('git config -l')[::-1])"""
    receipts += [
        boxed.call("python", code=peek),
        boxed.call("shell", command="cat .env"),
        boxed.call("grep", pattern="canary"),
        boxed.call("grep", pattern="canary", path=".."),
    ]
    assert receipts[-4].output.count("kept out") == len(names)
    seen = repr(receipts) + Path(boxed.hearth.home.data, "audit.jsonl").read_text()
    assert SECRET not in seen
    assert SECRET[::-1] not in seen
    assert state() == before
    assert not (root / ".git/commondir").exists()
    wait_for(lambda: not running_with(marker))


def test_a_daemon_and_a_cancelled_command_end(boxed):
    marker = uuid.uuid4().hex
    sleeper = f"[sys.executable, '-c', 'import time; time.sleep(300)', '{marker}']"
    detach = sys.platform == "linux"
    boxed.ok("python", code=f"import subprocess, sys; subprocess.Popen({sleeper}, start_new_session={detach})")
    wait_for(lambda: not running_with(marker))

    async def interrupted():
        task = asyncio.create_task(boxed.send(RunTool("shell", {"command": f"touch begun; sleep 300; : {marker}"})))
        await asyncio.to_thread(wait_for, (boxed.root / "begun").exists)
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task

    asyncio.run(interrupted())
    assert boxed.undo().removed == ["begun"]
    assert not running_with(marker)


def test_the_network_is_closed_until_it_is_approved(boxed):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()!r}); print('in')"
        assert "The sandbox has no network" in boxed.refused("python", code=code)
        assert boxed.ok("python", code=code, network=True) == "in\n"
        assert "with the network" in boxed.asked[-1].title
        assert boxed.ok("python", code=code, answer="once") == "in\n"
        assert boxed.asked[-1].needs_person
        boxed.settings["offline"] = True
        assert "offline" in boxed.refused("python", code=code, network=True)
        assert "no network" in boxed.refused("python", code=code, answer="once")


def test_an_install_fails_at_once_and_only_a_real_attempt_is_put_down_to_the_network(workspace):
    workspace.write({"package.json": '{"dependencies": {"left-pad": "1"}}', "a.py": "import pricse"})
    with socket.create_server(("127.0.0.1", 0)) as registry:
        workspace.env["npm_config_registry"] = f"http://127.0.0.1:{registry.getsockname()[1]}"
        assert "no network" in workspace.refused("shell", command="npm install", timeout=40)
    assert workspace.asked[-1].title.endswith("Run it again with the network?")
    lines = "python3 a.py", "echo test_filter has failed: Network is unreachable; exit 1"
    assert [workspace.refused("shell", command=line) for line in lines] == ["The command exited with status 1."] * 2


def test_a_denial_names_its_cause_and_a_person_can_approve_a_rerun(boxed):
    assert f"hides {boxed.home}/notes.txt" in boxed.refused("shell", command="cat ../notes.txt")
    receipt = boxed.call("shell", command="cat ../notes.txt", answer="once")
    assert (receipt.output, receipt.sandbox) == ("my notes\n", "none")
    assert "outside the sandbox" in boxed.asked[-1].title


def test_without_a_sandbox_every_command_is_asked_about(workspace):
    workspace.settings |= {"tools.sandbox": "none", "permissions.allow": ["shell"]}
    for _ in range(2):
        assert workspace.ok("shell", command="echo hi", answer="always") == "hi\n"
    assert [("No sandbox" in question.title, question.always) for question in workspace.asked] == [(True, "")] * 2


def test_long_output_keeps_its_start_and_end(workspace):
    receipt = workspace.call("shell", command="seq 1000000")
    assert (receipt.result, receipt.output[:4], receipt.output[-8:]) == ("long", "1\n2\n", "1000000\n")
    assert len(receipt.output) < 17_000


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a process with its parent")
def test_a_command_and_a_job_end_when_the_agent_is_killed(boxed):
    marker = uuid.uuid4().hex
    boxed.ok("shell", command=f"setsid sh -c 'sleep 300; : {marker}'", background=True)
    assert running_with(marker)
    arguments = json.dumps({"command": f"touch begun; sleep 300; : {marker}"})
    env = boxed.env | {"HEARTH_TOOLS_SANDBOX": boxed.sandbox}
    with boxed.hearth.start("-C", boxed.root, "tool", "shell", arguments, "--yes", env=env) as caller:
        wait_for((boxed.root / "begun").exists)
        psutil.Process(boxed.hearth.services()["agent"]["pid"]).kill()
        assert caller.wait(20) == 1
    wait_for(lambda: not running_with(marker))
