import subprocess

import pytest

from tests.support.hearth_home import write_files
from tests.support.projects import SHOP
from tests.support.terminal import scripted_model


@pytest.fixture
def model():
    with scripted_model() as api:
        yield api


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The shop, in git, for tests that leave it as they found it. It is indexed only once."""
    root = write_files(tmp_path_factory.mktemp("repository"), SHOP | {".gitignore": ".env\n"})
    for words in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "Start"]):
        subprocess.run(["git", *words], cwd=root, check=True, capture_output=True)
    return root
