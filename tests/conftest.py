import asyncio
import inspect
import os
import shutil
import signal

import pytest
from hypothesis import settings

from hearth.bus import launcher
from hearth.configs.paths import private_folder
from hearth.services.lib.classifier import MESSAGES, fitted
from hearth.services.memory.language import remarks
from tests.support import servers
from tests.support.anthropic_api import running_anthropic
from tests.support.hearth_home import MODELS, SMALL_MODEL, VOICE, WHISPER, HearthHome, write_files
from tests.support.projects import SHOP

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")


def pytest_configure():
    """Give each worker cores of its own: two models that share a core are many times slower than either alone."""
    if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, cores[int(worker[2:]) :: int(os.environ["PYTEST_XDIST_WORKER_COUNT"])] or cores)


def pytest_sessionstart():
    # A shell starts a background job with SIGINT ignored, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if not (SMALL_MODEL.exists() and all((MODELS / name).exists() for name in ("minilm", VOICE, WHISPER))):
        pytest.exit("The test models are missing. Run scripts/test, which fetches them.", returncode=1)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Run `async def` tests."""
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    names = inspect.signature(pyfuncitem.obj).parameters
    asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
    return True


@pytest.fixture(scope="session")
def classifiers(tmp_path_factory):
    """A cache folder with their weights, since fitting them in every new home would take seconds each time."""
    folder, services = tmp_path_factory.mktemp("classifiers"), MESSAGES.parents[1]
    fitted(MESSAGES, str(folder))
    fitted(services / "agent/answer/forms.txt", str(folder))
    remarks.odds_of("", str(folder))
    return folder


def _own_home(folder, cache=None):
    hearth = HearthHome(folder / "home")
    if cache:
        private_folder(hearth.folder)
        shutil.copytree(cache, hearth.home.cache)
    yield hearth
    asyncio.run(launcher.stop(hearth.home))


@pytest.fixture
def hearth(tmp_path, classifiers):
    """A fresh home, for a test that changes or breaks something in it."""
    yield from _own_home(tmp_path, classifiers)


@pytest.fixture
def untouched(tmp_path):
    """A home that does not exist yet."""
    yield from _own_home(tmp_path)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """One running Hearth for the tests that only use it."""
    yield from _own_home(tmp_path_factory.mktemp("shared"))


@pytest.fixture
def shop(tmp_path):
    return write_files(tmp_path / "project", SHOP)


@pytest.fixture(scope="session")
def ollama(tmp_path_factory):
    """The address of a real Ollama that has the small model as `tiny`."""
    with servers.ollama(tmp_path_factory.mktemp("ollama"), SMALL_MODEL) as url:
        yield url


@pytest.fixture(scope="session")
def llama_server():
    with servers.llama_server(SMALL_MODEL, "--ctx-size", "1024", "--alias", "tiny") as url:
        yield url


@pytest.fixture
def claude(shared, monkeypatch):
    """A stand-in for Anthropic's API, which the shared Hearth is pointed at."""
    with running_anthropic() as api:
        variables = {
            "ANTHROPIC_BASE_URL": api.url,
            "ANTHROPIC_API_KEY": api.key,
            "HEARTH_MODEL": "anthropic:claude-sonnet-5-5",
        }
        for name, value in variables.items():
            monkeypatch.setitem(shared.env, name, value)
        yield api
