import pytest

from tests.services.gateway.conftest import model as model
from tests.support.sound import virtual_room

QUESTION = "Tell me a story about the weather."


@pytest.fixture(scope="session")
def question(shared, tmp_path_factory):
    """A recording of QUESTION, by a voice with no chance in it."""
    shared.folder.mkdir(exist_ok=True)
    (shared.folder / "voices.toml").write_text("[steady]\nvariation = 0\n")
    path = tmp_path_factory.mktemp("voice") / "question.wav"
    shared.run("say", QUESTION, "-o", path, "--voice", "steady")
    return path


@pytest.fixture
def room():
    with virtual_room() as room:
        yield room
