"""The parts of a commit message that code decides."""

import pytest

from hearth.services.agent.commit.message import History, Writer
from hearth.services.agent.commit.style import style_of
from hearth.services.agent.tools.changes import of_texts
from hearth.services.agent.tools.git import Commit

OLD = "def send(url):\n    log(url)\n    return post(url, timeout=10)\n"
CHANGE = [of_texts("net/client.py", OLD, OLD.replace("10", "30"))]


def log(subjects):
    return [Commit("Sam", subject, "") for subject in subjects.split("|")]


@pytest.mark.parametrize(
    ("subjects", "own", "wanted"),
    [
        ("Start", "", "Drop the cache"),
        ("Added a.|Fixed b.|Updated c.", "", "Dropped the cache."),
        ("adds a|fixes b|updates c", "", "drops the cache"),
        ("feat(ui): add a|fix(net): fix b|chore: bump c", "fix(net): fix b", "fix(net): drop the cache"),
        ("ui: Add a|http: Fix b|docs: Note c", "http: Fix b", "http: Drop the cache"),
        ("[ui] add a|[db] fix b|[ui] note c", "", "[net] drop the cache"),
        ("APP-1: Add a|APP-2: Fix b|APP-3: Note c", "APP-2: Fix b", "APP-77: Drop the cache"),
    ],
)
def test_the_style_is_the_logs(subjects, own, wanted):
    bots = [Commit("dependabot[bot]", "build(deps): bump x.", "")] * 9
    style = style_of(bots + log(subjects), log(own), "feature/app-77-cache", "net")
    assert style.applied("Drop the cache", "fix") == wanted


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("Change the timeout from 10 to 30", "Change the timeout from 10 to 30 in send"),
        ("fix: Changed the timeout in send to improve reliability.", "Change the timeout in send"),
        ("Change the timeout in send (#42)", "Change the timeout in send"),
        ("Change the timeout from 30 to 10", "Change the timeout in send"),
        ("Add retry_count to send", ""),
        ("Remove log from send", ""),
        ("Fix the code", ""),
    ],
)
def test_a_small_models_subject_is_cut_to_what_the_diff_bears_out(written, kept):
    assert Writer(CHANGE, History()).checked(written, is_cut=False) == kept


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        (of_texts("a.py", OLD, OLD.replace("send", "submit")), "Rename send to submit"),
        (of_texts("a.py", OLD, OLD.replace(", t", ",t")), "Reformat a.py"),
        (of_texts("a.py", OLD, OLD.replace("    return", "return")), "Update send in a.py"),
        (of_texts("a.py", OLD, f"{OLD}\n\ndef ping(): ...\n"), "Add ping in a.py"),
        (of_texts("a.py", OLD, OLD.replace(", timeout=10", "")), "Remove `timeout=10` from send"),
        (of_texts("a.py", *(f"KEY = 'ghp_{key * 4}'\n" for key in ("aB3dE6gH9", "zY3xW6vU9"))), "Update a.py"),
        (of_texts("b.py", OLD, OLD, "renamed", "a.py"), "Rename a.py to b.py"),
        (
            of_texts("package.json", '"left-pad": "^1.9.0"\n', '"left-pad": "^1.10.0"\n'),
            "Bump left-pad from 1.9.0 to 1.10.0",
        ),
    ],
)
def test_code_alone_says_what_it_can_read_off_the_change(change, wanted):
    assert Writer([change], History()).by_code().message == wanted


def test_the_authors_own_changelog_entry_is_the_subject():
    entry = of_texts("CHANGES.md", "# Next\n", "# Next\n- Raised the timeout for\n  slow links.\n")
    assert Writer([*CHANGE, entry], History()).by_code().message == "Raise the timeout for slow links"
    assert Writer([entry], History()).by_code().message == "Update CHANGES.md"


def test_a_release_does_not_take_the_entry_of_an_earlier_change():
    entry = of_texts("CHANGES.md", "# Next\n", "# Next\n- Raised the timeout.\n")
    version = of_texts("pyproject.toml", 'version = "1.0.3"\n', 'version = "1.0.4"\n')
    assert "timeout" not in Writer([version, entry], History()).by_code().message


@pytest.mark.parametrize(("written", "is_kept"), [("Add E7", True), ("Add E501", False), ("Add E7E501", False)])
def test_a_code_that_is_said_to_be_added_must_be_new(written, is_kept):
    change = of_texts("lint.toml", 'select = ["E501"]\n', 'select = ["E7", "E501"]\n')
    assert bool(Writer([change], History()).checked(written, is_cut=False)) == is_kept
