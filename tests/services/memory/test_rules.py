import pytest

from hearth.services.memory.retrieval.briefing import rules_for
from hearth.services.memory.storage.records import Viewer

ONLY_WHEN_ADDED = [
    "Don't touch the migrations",
    "Do not use print for logging",
    "Use tabs for indentation",
    "Prefer pathlib over os.path",
    "All functions must have docstrings",
    "No wildcard imports",
]


def rules(mind, *, cloud=False):
    mind.catch_up()
    return rules_for(mind.store, Viewer(mind.workspace, cloud))


def test_every_rule_is_given_whole_and_oldest_first(mind):
    said = [
        "Always use type hints",
        "Never swallow errors",
        "Always use f-strings and keep lines short",
        "Always add a docstring if the function is public",
        "When you write tests, never mock the database",
        "In this project, always use double quotes",
        "You should always embed the licence header",
        "Going forward, name tests after behaviour",
        "Use British spelling from now on",
        "We never use global variables",
    ]
    records = [mind.say(text, session="chat") for text in said]
    assert (rules(mind).texts, rules(mind).sources) == ([f"{text}." for text in said], [one.id for one in records])


def test_a_plain_instruction_is_a_rule_only_if_it_was_to_be_kept(mind):
    for text in ONLY_WHEN_ADDED:
        mind.say(text, session="chat")
    assert rules(mind).texts == []
    for text in ONLY_WHEN_ADDED:
        mind.say(text)
    assert rules(mind).texts == [f"{text}." for text in ONLY_WHEN_ADDED]


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("Remember to use type hints", "Use type hints."),
        ("Remember: no wildcard imports", "No wildcard imports."),
        ("Rule: Kommentare immer auf Deutsch", "Kommentare immer auf Deutsch."),
        ("Add a parser. From now on, use tabs.", "From now on, use tabs."),
    ],
)
def test_a_rule_can_be_asked_for_in_a_conversation(mind, said, kept):
    mind.say(said, session="chat")
    assert rules(mind).texts == [kept]


def test_a_rule_is_ended_by_its_opposite(mind):
    for text in ("Always use tabs", "Never use eval", "Never use tabs"):
        mind.say(text, session="chat")
    assert rules(mind).texts == ["Never use eval.", "Never use tabs."]


def test_reports_questions_and_a_requests_own_constraints_are_no_rules(mind):
    for text in (
        "Never mind",
        "Never seen this error before",
        "Always fails on CI",
        "Always use tabs?",
        "Make parse robust. Never return None.",
        "Translate this:\nAlways wash your hands",
    ):
        mind.say(text, session="chat")
    mind.say("Always use semicolons", speaker="Ben")
    mind.say("Always use semicolons", speaker="assistant", kind="reply")
    mind.say("I should call the dentist")
    mind.say("Run club is on Tuesdays")
    assert rules(mind).texts == []


def test_a_rule_stays_in_its_workspace_and_a_private_one_is_kept_from_the_cloud(mind):
    shared = mind.say("Always use type hints")
    assert not rules(mind).private
    mind.say("Never mention Bluebird in comments", private=True)
    assert (len(rules(mind).texts), rules(mind).private) == (2, True)
    cloud = rules(mind, cloud=True)
    assert (cloud.texts, cloud.sources, cloud.private) == (["Always use type hints."], [shared.id], False)
    mind.workspace = "/other"
    assert rules(mind).texts == []


def test_a_rule_is_in_the_notes_only_where_it_bears_on_the_message(mind):
    mind.say("Never touch the migrations")
    assert mind.brief("Add a function double to a.py").notes == ""
    assert "Never touch the migrations" in mind.brief("What did I say about the migrations?").notes


def test_an_earlier_task_is_no_note_for_the_next_one(mind):
    said = "The export should time out sooner, with the import timeout left alone"
    mind.work(said, ("edit_file export.py", "DO", 0.7))
    assert mind.brief("Raise the import timeout").notes == ""
    mind.say(said)
    assert "left alone" in mind.brief("Raise the import timeout").notes
