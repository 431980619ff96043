import pytest

from tests.support.mind import Mind


@pytest.fixture
def mind(tmp_path):
    made = Mind(tmp_path / "mind")
    yield made
    made.store.file.close()
