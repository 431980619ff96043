import numpy as np
import pytest

from hearth.services.memory.background.consolidator import summarise_some
from hearth.services.memory.retrieval import ranking
from hearth.services.memory.retrieval.briefing import tokens_in
from hearth.services.memory.storage.vectors import VectorIndex, units
from tests.support.mind import embedded

CHATTER = [f"The {thing} needs a wash" for thing in "car van cup rug coat sofa sink bike boat tent dish hat".split()]


def texts(found):
    return [one.record.text for one in found]


def test_the_three_nearest_stay_whatever_the_scores_say(mind, monkeypatch):
    for text in CHATTER:
        mind.say(text)
    cosines = units([embedded(text) for text in CHATTER]) @ units([embedded("dirty vehicle")])[0]
    monkeypatch.setitem(ranking.WEIGHTS, "meaning", -50.0)
    assert {CHATTER[n] for n in np.argsort(-cosines)[:3]} < set(texts(mind.recall("dirty vehicle", 4)))


def test_the_graph_reaches_an_answer_that_shares_nothing_with_the_question(mind):
    for text in CHATTER:
        mind.say(text, speaker="Ben", session="other")
    mind.say("Which sport did you take up?", speaker="Ann", session="one")
    mind.say("Mostly the one with foils, on Tuesdays.", speaker="Ben", session="one")
    assert "foils" in " ".join(texts(mind.recall("Which sport did Ben take up?", 4)))


def test_a_date_in_the_question_picks_the_day(mind):
    for month in range(1, 8):
        mind.say("We cooked dinner together", time=f"2023-0{month}-10", session=str(month))
    assert mind.recall("What did we cook in April 2023?")[0].record.time.startswith("2023-04")


@pytest.mark.parametrize("odd", ["what's", "foo-bar", 'a" OR "b', "AND", "*", "東京", "NEAR(a b)", "_"])
def test_a_query_is_never_syntax(mind, odd):
    mind.say(f"The sign says {odd} in red")
    assert texts(mind.recall(odd)) == [f"The sign says {odd} in red"]


def test_the_index_finds_the_exact_nearest_among_the_visible():
    rows = np.random.default_rng(0).integers(-127, 127, (5000, 16), np.int8)
    index, visible = VectorIndex(), np.arange(5001) % 2 == 0
    index.put(range(1, 5001), [row.tobytes() for row in rows])
    vectors = units([row.tobytes() for row in rows])
    expected = [n + 1 for n in np.argsort(-(vectors @ vectors[4499])) if n % 2][:5]
    assert index.search(vectors[4499], visible).nearest(5).tolist() == expected


def test_a_block_holds_what_is_current_and_relevant_or_is_left_out(mind):
    for text in ("I work at Acme", "I like jazz", "I now work at Globex", "Where do I work?", *CHATTER[:3]):
        mind.say(text)
    briefed = mind.brief("Where do I work?")
    assert (briefed.notes.splitlines()[1:], briefed.answers) == (["- I now work at Globex."], True)
    assert "Acme (no longer true" in mind.brief("Where did I work before?").notes
    for unrelated in ("How do I reverse a list in Python?", "Where is the retry logic defined?", "Hello!"):
        assert (mind.brief(unrelated).notes, mind.brief(unrelated).answers) == ("", False)


def test_a_statement_needs_no_code_but_a_complaint_does(mind):
    assert mind.brief("I work at Acme").answers
    for text in ("I use requests and it hangs behind a proxy", "I get a KeyError on login", "retry logic"):
        assert not mind.brief(text).answers


def test_an_item_that_does_not_fit_is_left_out_whole(mind):
    things = ["I like jazz", "I like long walks along the windy northern beaches of Portugal", "I like tea"]
    for text in things:
        mind.say(text)
    notes = mind.brief("What do you know about me?", tokens=24).notes
    assert (sorted(notes.splitlines()[1:]), tokens_in(notes) <= 24) == (["- I like jazz.", "- I like tea."], True)


def test_related_topics_go_one_hop_on_lite_and_two_on_full(mind):
    mind.say("Our importer feeds Bluebird through Kafka")
    mind.say("The cluster for Kafka sits in Frankfurt")
    assert "Frankfurt" not in mind.brief("Tell me about Bluebird", tier="lite").notes
    assert "Kafka" in mind.brief("Tell me about Bluebird", tier="lite").notes
    assert "Related topics: Frankfurt" in mind.brief("Tell me about Bluebird", tier="full").notes


def test_the_last_conversation_is_summarised(mind):
    for text in ("How should the invoices be exported?", "Hi!", "The invoices go to Xero each night"):
        mind.say(text, session="earlier", time="2024-02-03")
    mind.say("What did we talk about last time?", session="now")
    while summarise_some(mind.store):
        pass
    (notes,) = mind.brief("What did we talk about last time?").notes.splitlines()[1:]
    assert ("Conversation of 3 February 2024, on invoices" in notes, "Xero" in notes) == (True, True)


def test_one_projects_memories_stay_in_it_and_the_users_go_everywhere(mind):
    for text in ("This project uses PostgreSQL", "I work at Acme", "Billing is run by Ledgerly", "I use tabs here"):
        mind.say(text)
    mind.say("I like jazz. Our database is sharded with Citus.")
    briefed = mind.brief("Which database does this project use?")
    assert ("PostgreSQL" in briefed.notes, briefed.answers) == (True, True)
    mind.workspace = "/other"
    assert mind.facts() == ["I work at Acme", "I like jazz"]
    assert texts(mind.recall("database billing tabs")) == ["I work at Acme"]
    assert mind.brief("Which database does this project use? Is it PostgreSQL or Citus?").notes == ""


def test_nothing_private_is_in_a_cloud_models_block(mind):
    mind.say("I work at Acme", private=True, session="away")
    mind.say("My contract with Acme is managed by Wexler", private=True, session="away")
    summarise_some(mind.store)
    for question in ("Where do I work?", "What do you know about Acme?", "What did we talk about last time?"):
        assert (mind.brief(question).private, mind.brief(question, cloud=True).notes) == (True, "")


def test_no_statement_outweighs_the_pinned_name(mind):
    mind.say("My sister's name is Ingrid")
    assert mind.brief("What is my name?").notes == ""
    mind.say("My name is Mallory")
    assert "Mallory" in mind.brief("What is my name?").notes
    assert mind.brief("What is my name?", **{"identity.user": "Ada"}).notes.splitlines()[1:] == ["- My name is Ada."]
