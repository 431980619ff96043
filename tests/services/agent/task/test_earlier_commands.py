"""A command that worked is used by the next request like it."""

import asyncio

import pytest

from hearth.bus.messages.memory import Purge

COUNT = "wc -l notes.txt"


@pytest.fixture
def counted(guided):
    async def purge():
        async with guided.hearth.bus(guided.root, **guided.settings) as bus:
            await bus.call(Purge())

    guided.has({"notes.txt": "a\nb\n", "plans.txt": "c\n"})
    guided.settings = {"memory.enabled": True, "memory.extraction": "off"}
    assert guided.say(f"count the lines of the notes with `{COUNT}`", kind="run").ok
    guided.session = None
    guided.model.forget()
    yield guided
    asyncio.run(purge())  # other tests share this home


def test_the_same_request_needs_no_model_and_other_words_need_only_that_example(counted):
    assert "2 notes.txt" in counted.say("count the lines of the notes again").answer
    assert not counted.model.was_used
    done = counted.say("run a line count on the notes once more", kind="run", command=COUNT)
    assert "2 notes.txt" in done.answer
    assert COUNT in counted.model.seen
    assert "names.csv" not in counted.model.seen


def test_a_copy_that_lacks_what_the_request_names_is_written_again_with_every_example(counted):
    done = counted.say("run a count of the lines of plans.txt", kind="run", command=[COUNT, "wc -l plans.txt"])
    assert ("1 plans.txt" in done.answer, "2 notes.txt" in done.answer) == (True, False)
    assert "names.csv" in counted.model.seen


def test_an_example_that_the_model_gives_back_is_not_run(guided):
    guided.has({"names.csv": "a\n"})
    done = guided.say("run the report", kind="run", command="head -n 5 names.csv > top.csv")
    assert (done.ok, "top.csv" in guided.files) == (False, False)
