"""Four everyday jobs of several turns, as a capable model goes about them: what is asked, and what a cache keeps."""

import asyncio
import itertools
import json
import sys

import pytest

from hearth.bus.messages.agent import ShowSession, Steer, ToolFinished, Turn
from hearth.bus.messages.tools import ListJobs, Refusal, Undo
from tests.support.hearth_home import wait_for
from tests.support.scripted_model import call

TABLE = {
    ".gitignore": "__pycache__/\n.pytest_cache/\n",
    "table.py": "def render(rows):\n    return '\\n'.join(rows)\n",
    "cli.py": "from table import render\n\n\ndef main(words):\n    return render(words)\n",
    "test_table.py": "from table import render\n\n\ndef test_rows():\n    assert render(['a', 'b']) == 'a\\nb'\n",
}
APP = {
    ".gitignore": "node_modules/\ndist/\n",
    "package.json": json.dumps(
        {
            "scripts": {"dev": "node server.js", "build": "mkdir -p dist/assets && cp page.txt dist/assets"},
            "dependencies": {"shout": "file:shout"},
        }
    ),
    "shout/package.json": '{"name": "shout", "version": "1.0.0"}',
    "shout/index.js": "module.exports = (text) => text.toUpperCase()\n",
    "page.txt": "hello\n",
    "server.js": """const page = () => require('shout')(require('fs').readFileSync('page.txt', 'utf8'))
require('http').createServer((_, reply) => reply.end(page())).listen(3000, '127.0.0.1')
""",
}


def shell(command, **options):
    return call("shell", command=command, **options)


def edit(path, old, new):
    return call("edit_file", path=path, old=old, new=new)


class Chat:
    """A user who answers "always" wherever it is offered, unless there are `words` for that command."""

    def __init__(self, project):
        self.project, self.session = project, project.root.parent.name[-24:].replace("_", "-")
        self.asked, self.words = [], {}

    def on_the_bus(self, work):
        async def run():
            async with self.project.hearth.bus(self.project.root, **self.project.settings) as bus:
                return await work(bus)

        return asyncio.run(run())

    def send(self, request):
        return self.on_the_bus(lambda bus: bus.call(request))

    def say(self, text, *replies, meanwhile=None, stop_after=""):
        """`meanwhile` is typed at the first approval. The turn is stopped after a call of the tool `stop_after`."""
        self.project.model.says(*replies)
        typed = []

        async def turn(bus):
            async def answer(question):
                self.asked.append(question.always)
                if meanwhile and not typed:
                    typed.append(asyncio.create_task(bus.call(Steer(self.session, meanwhile))))
                    await bus.call(ListJobs(self.session))  # by its reply, the message has arrived
                return Refusal(self.words[question.detail]) if question.detail in self.words else "always"

            async for event in bus.stream(Turn(text, session=self.session, create=True), answerer=answer):
                if isinstance(event, ToolFinished) and event.receipt.tool == stop_after:
                    return None
            return event

        return self.on_the_bus(turn)

    @property
    def results(self):
        """Of the calls, in the newest request."""
        return [one["content"] for one in self.project.model.requests[-1]["messages"] if one["role"] == "tool"]

    def require_each_request_to_extend_the_last(self):
        for before, after in itertools.pairwise(self.project.model.requests):
            assert after["tools"] == before["tools"]
            assert after["messages"][: len(before["messages"])] == before["messages"]


@pytest.fixture
def chat(native):
    native.model.facts["max_model_len"] = 200_000
    return Chat(native)


def test_a_feature_in_three_files_is_steered_tested_and_committed(chat, native):
    native.has(TABLE, git=True)
    with_uv = "uv run --group dev --python 3.11 pytest -q 2>&1 | tail -30"
    chat.words = {with_uv: "I don't use uv"}
    test = "\n\nfrom cli import main\n\n\ndef test_upper():\n    assert main(['a', '--upper']).startswith('A')\n"
    done = chat.say(
        "Add an upper option, also on the command line",
        [call("read_file", path="table.py"), shell("head -20 cli.py; grep -n render test_table.py")],
        [
            edit("table.py", "rows):\n", "rows, upper=False):\n    rows = map(str.upper, rows) if upper else rows\n"),
            edit("cli.py", "render(words)", "render(words, upper='--upper' in words)"),
            call("edit_file", path="test_table.py", operation="append", new=test),
            shell(with_uv),
        ],
        [call("write_file", path="CHANGELOG", content="An upper option.\n"), shell("pytest -q 2>&1 | tail -5")],
        "Added.",
        meanwhile="and start a changelog",
    )
    assert ("I don't use uv" in chat.results[5], "2 passed" in chat.results[7]) == (True, True)
    assert native.model.prompts[2] == "and start a changelog"
    assert done.answer.endswith("Done and checked.")
    done = chat.say("commit it", shell("git status --short"), shell("git add -A && git commit -m Upper"), "Done.")
    assert "Committed [main" in done.answer
    assert native.sh("git show --name-only --format=%s").split() == ["Upper", "CHANGELOG", *sorted(TABLE)[1:]]
    assert chat.asked == ["all edits in this workspace", "uv run pytest *", "pytest *", "git add *, git commit *"]
    chat.require_each_request_to_extend_the_last()


def test_a_bug_is_found_from_its_symptom_and_then_fixed(chat, native):
    native.has(TABLE | {"table.py": "def render(rows):\n    return '\\n'.join(sorted(set(rows)))\n"}, git=True)
    reproduce = "python -B - <<'EOF'\nfrom table import render\nassert render(['a', 'a']) == 'a\\na'\nEOF"
    found = "The set at table.py:2 drops them."
    done = chat.say(
        "Repeated rows vanish. Why? Don't change anything yet.",
        [call("grep", pattern="def render", path="table.py", context=2), shell("git log --oneline -3 -- table.py")],
        shell(reproduce),
        found,
    )
    assert (done.ok, done.answer.startswith(f"{found}\n\nRan "), native.sh("git status --short")) == (True, True, "")
    assert chat.results[-1].endswith("AssertionError\n\n[The command exited with status 1.]")
    test = "\n\ndef test_repeats():\n    assert render(['a', 'a']) == 'a\\na'\n"
    fix = [
        edit("table.py", "sorted(set(rows))", "rows"),
        call("edit_file", path="test_table.py", operation="append", new=test),
    ]
    done = chat.say("Fix it, with a test", [*fix, shell("python -m pytest -q -k repeats")], "Fixed.")
    assert done.answer.endswith("Done and checked.")
    assert chat.asked[1:] == ["all edits in this workspace", "pytest *"]
    chat.require_each_request_to_extend_the_last()


def test_a_design_is_carried_out_after_a_stop_and_what_the_stopped_turn_broke_is_caught(chat, native):
    native.has(TABLE, git=True)
    advice = "I would add `maxrows` to render (table.py:1), with tests in a new test_limit.py."
    assert chat.say("How would you limit the rows?", call("read_file", path="table.py"), advice).answer == advice
    started = [edit("table.py", "(rows):", "(rows, maxrows):"), shell("sleep 60")]
    chat.say("ok, do that", started, stop_after="edit_file")
    assert native.model.prompts[-1] == "ok, do that"
    wait_for(lambda: chat.send(ShowSession(chat.session)).turns[-1].ending == "stopped")
    done = chat.say(
        "go on, and let render take a negative maxrows",
        edit("table.py", "join(rows)", "join(rows[:maxrows])"),
        "Added.",
        edit("table.py", "maxrows):", "maxrows=None):"),
        "It is optional now.",
    )
    resumed, _, failed, _ = native.model.prompts[-4:]
    assert (resumed.startswith("[The user stopped"), "Excerpts" in resumed) == (True, False)
    assert "now fails: test_table.py::test_rows" in failed
    assert done.answer.endswith("Done and checked.")
    assert chat.send(Undo()).restored == ["table.py"]
    chat.say("Where are we?", "Only the parameter is left.")
    assert "its changes to table.py are gone" in native.model.prompts[-1]
    assert [one for one in chat.asked if one != "sleep *"] == ["all edits in this workspace", "pytest *"]
    chat.require_each_request_to_extend_the_last()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives a conversation a loopback of its own")
def test_an_app_is_installed_served_changed_and_stopped(chat, native):
    native.has(APP, git=True)
    chat.say(
        "Install this and start the dev server",
        shell("cat package.json; node -v; git --version"),
        shell("npm install --offline --no-audit --no-package-lock", network=True),
        shell("npm run dev", background=True),
        [call("job_output", job=1, wait=0), shell("curl -s --retry 9 --retry-connrefused 127.0.0.1:3000")],
        "It serves the page.",
    )
    assert chat.results[-1] == "HELLO\n"
    assert [(job.command, job.ports) for job in chat.send(ListJobs(chat.session))] == [("npm run dev", [3000])]
    steps = [edit("page.txt", "hello", "goodbye"), shell("npm run build 2>&1 | tail"), shell("curl -s 127.0.0.1:3000")]
    done = chat.say("Say goodbye, and build it", steps, "Changed.")
    assert (chat.results[-1], "Created dist.\nChanged page.txt." in done.answer) == ("GOODBYE\n", True)
    assert chat.say("Stop the server", call("job_stop", job=1), "Very well.").answer.endswith("Stopped job 1.")
    assert [job.running for job in chat.send(ListJobs(chat.session))] == [False]
    assert chat.asked == [
        "npm install * with the network",
        "npm run dev *",
        "curl *",
        "all edits in this workspace",
        "npm run build *",
    ]
    chat.require_each_request_to_extend_the_last()
