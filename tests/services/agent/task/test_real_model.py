"""The default path as a user has it: smollm2-1.7b, the shipped settings, and memory on."""

import asyncio

import pytest

from hearth.bus import launcher
from tests.support.hearth_home import HearthHome, write_files

SECONDS = 600  # a busy machine slows a model many times over
pytestmark = pytest.mark.timeout(SECONDS)
KEPT_VARIABLES = ("HEARTH_HOME", "HEARTH_MODELS", "HEARTH_TIER")
FEES = '''\
"""What a late return costs."""


def late_fee(days):
    """The fee for a late return,
    in cents."""
    # Agreed with the library board.
    return days * 25  # per day


def deposit():
    return 500
'''
TEST = "from fees import late_fee\n\n\ndef test_no_fee_on_time():\n    assert late_fee(0) == 0\n"


@pytest.fixture(scope="module")
def home(tmp_path_factory, project_python):
    """One for all the tests, so that the model reads the examples of each question only once."""
    hearth = HearthHome(tmp_path_factory.mktemp("real") / "home")
    hearth.env = {name: one for name, one in hearth.env.items() if name in KEPT_VARIABLES or "HEARTH_" not in name}
    hearth.env |= {"HEARTH_MODEL": "smollm2-1.7b", "VIRTUAL_ENV": str(project_python)}
    hearth.seconds = SECONDS
    yield hearth
    asyncio.run(launcher.stop(hearth.home))


@pytest.fixture
def library(tmp_path):
    return write_files(tmp_path / "library", {"fees.py": FEES, "test_fees.py": TEST})


def test_an_edit_in_plain_words_is_minimal_and_checked_and_thanks_change_nothing(home, library):
    done = home.json("-C", library, "-p", "a late return should cost 40 cents a day from now on", "--yes")
    assert (library / "fees.py").read_text() == FEES.replace("25", "40")
    assert [part["outcome"] for part in done["parts"]] == ["checked"]
    assert "40 cents a day" in home.run("memory", "export").stdout

    thanks = home.json("-C", library, "--resume", "-p", "great, thank you", "--yes")
    assert (thanks["tool_calls"], (library / "fees.py").read_text()) == ([], FEES.replace("25", "40"))


def test_a_question_is_answered_from_the_code_and_changes_nothing(home, library):
    done = home.json("-C", library, "-p", "Help me understand how late_fee works", "--yes")
    assert (done["sources"][0]["path"], done["tool_calls"]) == ("fees.py", [])
    assert (library / "fees.py").read_text() == FEES
