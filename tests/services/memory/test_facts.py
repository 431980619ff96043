import itertools
import time
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearth.services.memory.language import dates
from hearth.services.memory.language.statements import SPEAKER, Statement, statements
from hearth.services.memory.storage.records import Viewer

MONDAY = date(2023, 5, 15)


def test_a_new_employer_ends_the_old_one_and_likes_stand_side_by_side(mind):
    mind.say("I work at Acme", time="2022-01-10")
    mind.say("I like tea", time="2022-02-01")
    mind.say("I like jazz", time="2022-02-02")
    mind.say("I now work at Globex", time="2023-03-01")
    assert mind.facts() == ["I like tea", "I like jazz", "I now work at Globex"]
    mind.say("I no longer like tea", time="2023-04-01")
    assert mind.facts() == ["I like jazz", "I now work at Globex"]
    acme = mind.store.facts.listed(Viewer("/shop"), history=True)[0]
    assert (acme.text, acme.valid_from[:10], acme.valid_to[:10]) == ("I work at Acme", "2022-01-10", "2023-03-01")
    assert mind.facts(as_of="2022-06-01") == ["I work at Acme", "I like tea", "I like jazz"]


@pytest.mark.parametrize(
    ("said", "current"),
    [
        ("I live in Oslo|I moved to Lisbon last month", ["Lisbon"]),
        ("My editor is Vim|I switched to Helix", ["Helix"]),
        ("I use Python and Rust|I don't use Rust anymore", ["Python"]),
        ("I like green tea|I like jazz|I no longer like tea", ["jazz"]),
        ("I love coffee|I hate coffee", ["hate"]),
        ("I work at Acme|I left Acme", []),
        ("I work at Acme|I don't work at Initech", ["Acme"]),
        ("I work at Acme|I also work at Globex", ["Acme", "Globex"]),
        ("I work at Acme|I used to work at Hooli", ["Acme"]),
        ("I work at Acme|My sister works at Globex|Ana works at Hooli", ["Acme", "Globex", "Hooli"]),
        ("My manager is Priya|My manager is on leave|My manager is Tom", ["leave", "Tom"]),
        ("The API runs on port 8080|The API runs on port 9090", ["9090"]),
        ("We use Postgres|We use SQLite|We now use MySQL", ["MySQL"]),
        ("My name is Ada and I live in Berlin, and work at Acme", ["Ada", "Berlin", "Acme"]),
        ("Remember that the spare key hangs behind the door", ["door"]),
    ],
)
def test_what_holds_after(mind, said, current):
    for text in said.split("|"):
        mind.say(text)
    found = mind.facts()
    assert len(found) == len(current), found
    assert all(word in text for word, text in zip(current, found, strict=True)), found


def test_the_order_of_arrival_does_not_matter(mind):
    mind.say("I work at Globex", time="2023-03-01")
    mind.say("I work at Acme", time="2022-01-10")
    assert mind.facts() == ["I work at Globex"]


def test_a_relative_date_counts_from_its_record(mind):
    mind.say("I was in Oslo last week", time="2023-05-15T10:00:00")
    (fact,) = mind.store.facts.listed(Viewer("/shop"))
    assert (fact.text, fact.valid_from[:10]) == ("I was in Oslo around 8 May 2023", "2023-05-08")
    assert fact.learned == "2023-05-15T10:00:00"


@pytest.mark.parametrize(
    ("phrase", "first"),
    [
        *(("yesterday", "2023-05-14"), ("last Friday", "2023-05-12"), ("two months ago", "2023-03-01")),
        *(("last year", "2022-01-01"), ("in December", "2022-12-01"), ("last summer", "2022-06-01")),
        *(("on 3rd of March, 2021", "2021-03-03"), ("next week", "2023-05-22"), ("last weekend", "2023-05-13")),
    ],
)
def test_dates(phrase, first):
    assert [str(period.first) for period in dates.periods(f"It was {phrase}.", MONDAY)] == [first]


def test_the_same_statement_twice_is_one_fact(mind):
    for text in ("I work at Acme", "i work at acme.", "Actually, I still work at Acme!"):
        mind.say(text)
    assert mind.facts(history=True) == ["I work at Acme"]


def test_questions_suppositions_quotes_and_troubles_are_no_facts(mind):
    for text in (
        *("Do I work at Acme?", "I work at Acme, right?", "where do I live", "What if I lived in Rome"),
        *("If I worked at Google I would be rich", "Suppose I live in Rome. I like pasta.", "Maybe I like jazz"),
        *("Translate this: I work at Acme", "```\nI work at Acme\n```", "> I work at Acme", "He said I work at Acme"),
        *("I have a bug in my parser", "My test is failing", "I might move to Berlin", "Your name is Bob"),
    ):
        mind.say(text)
    mind.say("I work at Hearth Inc", kind="reply", speaker="assistant")
    mind.say("I work at Evil Corp", kind="receipt", speaker="tool")
    assert mind.facts(history=True) == []


def test_a_hundred_turns_of_small_talk_add_no_fact_and_no_work_for_a_model(mind):
    mind.say("I work at Acme")
    openings = "Hi!|Thanks.|Oh, nice.|Good morning.|Haha.|Okay.|Sorry.|Wow.|Hmm.|Yes.".split("|")
    rests = [
        *("I'm doing well.", "I like that.", "I love it!", "I have a question.", "The weather is lovely today."),
        *("My day is going fine.", "I am a bit tired.", "I love chatting with you.", "How are you?", "I'm back."),
    ]
    for opening, rest in itertools.product(openings, rests):
        mind.say(f"{opening} {rest}")
        mind.say("You work at Acme. I like helping.", kind="reply", speaker="assistant")
    assert mind.facts(history=True) == ["I work at Acme"]
    assert mind.store.file.column("select seq from jobs") == [1]  # of the first statement


def test_what_was_stated_outranks_what_was_inferred_and_only_that_fades(mind):
    def infer(text, key, value):
        guess = Statement(SPEAKER, key, value, text, replaces=key == "employer", everywhere=True)
        mind.store.facts.settle(mind.store.facts.claim(mind.say("Well."), guess, inferred=True))

    mind.say("I work at Acme")
    infer("Globex pays my wages", "employer", "Globex")
    infer("Sundays are for my bouldering", "hobby", "bouldering")
    assert mind.facts() == ["I work at Acme", "Sundays are for my bouldering"]
    mind.store.file.rows("update facts set used = ?", time.time() - 61 * 86_400)
    mind.store.facts.fade(60)
    assert (mind.facts(), len(mind.facts(history=True))) == (["I work at Acme"], 2)


PIECES = "I|my|we|not|no longer|work at|like|use|is|and|,|in May|31 June|999 years ago|from|to|'s|(|Vim|é|.|\n".split(
    "|"
)


@given(st.lists(st.sampled_from(PIECES) | st.text("aZ9-_ß東😀?", max_size=4), max_size=12).map(" ".join))
def test_any_text_can_be_read(text):
    assert all(one.text and one.slot for one in statements(text, MONDAY))
