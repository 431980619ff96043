import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from hearth.bus.messages.agent import Notice, Turn
from tests.support.hearth_home import write_files
from tests.support.scripted_model import scripted_model

IDENTITY = {f"GIT_{role}_{key}": "a@example.invalid" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}


class Project:
    """A project, a scripted model, and turns in the shared Hearth."""

    def __init__(self, hearth, root, model):
        self.hearth, self.root, self.model = hearth, root, model
        self.asked = []
        self.settings = {}
        self.session = None

    def has(self, files, *, git=False):
        write_files(self.root, files)
        if git:
            self.sh("git init -qb main && git add -A && git commit -q --allow-empty -m Start")

    def sh(self, command):
        done = subprocess.run(command, shell=True, cwd=self.root, env=self.hearth.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def read(self, name):
        return (self.root / name).read_text()

    def turn(self, text, *, verdict="once", settings=(), **fields):
        async def answer(question):
            self.asked.append(question)
            return "no" if question.needs_person else verdict() if callable(verdict) else verdict

        async def run():
            async with self.hearth.bus(self.root, **self.settings | dict(settings)) as bus:
                return [event async for event in bus.stream(Turn(text, **fields), answerer=answer)]

        self.events = asyncio.run(run())
        return self.events[-1]

    def say(self, text, *replies, **answers):
        """The next message of one conversation, with what the model writes and how it answers Guided's questions."""
        self.model.reads(**answers)
        self.model.says(*replies or ["I see."])
        done = self.turn(text, session=self.session)
        self.session = done.session
        return done

    @property
    def notices(self):
        return " ".join(event.text for event in self.events if isinstance(event, Notice))

    @property
    def outcomes(self):
        return [part.outcome for part in self.events[-1].parts]

    @property
    def files(self):
        """The text of each, without what git and test runners keep."""
        paths = (path.relative_to(self.root) for path in self.root.rglob("*") if path.is_file())
        kept = {".git", "__pycache__", ".pytest_cache"}
        return {str(path): self.read(path) for path in paths if kept.isdisjoint(path.parts)}


@pytest.fixture(scope="session")
def project_python(tmp_path_factory):
    """A virtual environment that has pytest and is not Hearth's, which commands never see."""
    folder = tmp_path_factory.mktemp("python")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    installed = Path(pytest.__file__).parents[1]
    names = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py.py")
    subprocess.run(["cp", "-a", *(installed / name for name in names), packages], check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", packages], check=True)  # the sandbox cannot
    return folder


def _project(shared, tmp_path, monkeypatch, project_python, strategy):
    (tmp_path / "project").mkdir()
    with scripted_model() as (model, variables):
        variables |= IDENTITY | {
            "VIRTUAL_ENV": str(project_python),
            "PATH": f"{project_python}/bin:{shared.env['PATH']}",
            "HEARTH_AGENT_STRATEGY": strategy,
            "HEARTH_MEMORY_ENABLED": "false",
        }
        for name, value in variables.items():
            monkeypatch.setitem(shared.env, name, value)
        yield Project(shared, tmp_path / "project", model)


@pytest.fixture
def native(shared, tmp_path, monkeypatch, project_python):
    yield from _project(shared, tmp_path, monkeypatch, project_python, "auto")


@pytest.fixture
def guided(shared, tmp_path, monkeypatch, project_python):
    yield from _project(shared, tmp_path, monkeypatch, project_python, "plan")
