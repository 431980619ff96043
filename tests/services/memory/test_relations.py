import pytest

from hearth.services.memory.facts.relations import RELATIONS, Pair, checked

TAGS = {"+over": 0.5, "+changed": 0.5, "+also": 0.5}


@pytest.mark.parametrize(
    ("earlier", "later", "believed", "decided"),
    [
        ("We use Nomad", "We dropped Nomad", "end", "end"),
        ("We use Nomad", "We dropped Grafana", "end", "add"),
        ("I live in Turku", "Turku is where I live", "repeat", "repeat"),
        ("I live in Turku", "I live in Turku with Aino", "repeat", "add"),
        ("The pool holds 10 workers", "There are 12 workers in the pool", "repeat", "add"),
    ],
)
def test_code_overrules_an_opinion_that_would_lose_something(earlier, later, believed, decided):
    odds = {relation: 0.97 if relation == believed else 0.01 for relation in RELATIONS}
    assert checked(Pair(earlier, later, TAGS, 0.8), odds) == decided


def test_a_swapped_word_is_a_repeat_only_when_that_is_nearly_certain():
    odds = {"add": 0.05, "repeat": 0.85, "replace": 0.05, "end": 0.05}
    assert checked(Pair("Write short commit messages", "Write long commit messages", TAGS, 0.8), odds) == "add"


def test_a_fact_is_not_ended_in_doubt():
    odds = {"add": 0.3, "repeat": 0.0, "replace": 0.6, "end": 0.1}
    assert checked(Pair("I live in Turku", "Espoo is nice", TAGS, 0.5), odds) == "add"
