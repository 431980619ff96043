"""What any release stored must still open. tests/support/formats.py makes the samples."""

import contextlib

import pytest

import hearth as package
from hearth.services.lib.models import spending
from hearth.services.lib.storage import Database
from tests.support.formats import SAMPLES, restore
from tests.support.hearth_home import write_files
from tests.support.scripted_model import removes, scripted_model


def test_this_version_has_a_sample():
    assert (SAMPLES / package.__version__).is_dir(), "Run `python -m tests.support.formats`."


@pytest.mark.parametrize("sample", sorted(SAMPLES.iterdir()), ids=lambda sample: sample.name)
def test_the_files_of_a_release_are_used_as_they_are(hearth, tmp_path, sample):
    shop = write_files(tmp_path / "shop", {"a.py": "x = 2\n"})
    (shop / "a.py").chmod(0o644)
    restore(sample, hearth.home, shop)

    def ask(*words, **options):
        return hearth.json("-C", shop, *words, **options)

    facts = [(fact["value"], fact["valid_to"] is None) for fact in ask("memory", "facts", "--history")["facts"]]
    assert facts == [("Acme", False), ("Globex", True)]
    assert "Globex" in ask("memory", "recall", "my employer")["hits"][0]["text"]
    assert ask("memory", "import", sample / "export.jsonl")["added"] == 0
    assert (ask("undo")["restored"], (shop / "a.py").read_text()) == (["a.py"], "x = 1\n")
    assert [(turn["status"], turn["paths"]) for turn in ask("undo", "--list")["turns"]] == [("undone", ["a.py"])]
    assert (ask("redo")["restored"], (shop / "a.py").read_text()) == (["a.py"], "x = 2\n")
    with scripted_model() as (script, variables):
        ask("-p", "Hello again", "--resume", env=variables)
    assert [text for text in ("Hello from Troms", "Hello to you.") if text not in script.seen] == []
    assert "laptop" in hearth.run("providers", "list").stdout
    ledger = spending.Ledger(hearth.home)
    ledger.add("paid", 1)
    with contextlib.closing(Database(spending.ledger_file(hearth.home))) as file:
        assert file.value("select total(dollars) from spent") >= 1.25


def test_a_conversation_of_the_first_release_goes_on_with_an_offer_and_its_yes(hearth, tmp_path):
    shop = write_files(tmp_path / "shop", {"a.py": "x = 2\n"})
    restore(SAMPLES / "0.1.0", hearth.home, shop)
    with scripted_model() as (script, variables):
        hearth.env |= variables | {"HEARTH_AGENT_STRATEGY": "plan"}
        script.reads(kind="change", plan="delete a.py", removal=removes("a.py", "it is unused"), sequel=["task", "yes"])
        hearth.run("-C", shop, "--resume", "-p", "delete a.py if it is unused", "--yes", status=1)
        assert (shop / "a.py").exists()
        hearth.run("-C", shop, "--resume", "-p", "yes", "--yes")
    assert not (shop / "a.py").exists()
    assert [session["turns"] for session in hearth.json("-C", shop, "sessions")["sessions"]] == [3]
