import math
import time
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearth.bus.contract import Context
from hearth.services.memory.handlers import hourglass_view
from hearth.services.memory.learning.hourglass import SELF, TRUNKS, Hourglass, concept_node, tool_node
from hearth.services.memory.storage.schema import MemoryFile

FORMAT = ("shell ruff format .\nexit 0", "DO", 1.0)
REQUESTS = ["Format the code", "Format all the code", "Please format the code"]
UPDATES = st.tuples(
    st.sampled_from(["reinforce", "link", "remove"]),
    st.sampled_from(TRUNKS),
    st.integers(1, 4).map(concept_node),
    st.sampled_from(["shell", "grep", "edit_file"]).map(tool_node),
    st.floats(-1, 1),
    st.sampled_from([1, 200]),
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return MemoryFile(tmp_path_factory.mktemp("graph") / "memory.db")


@given(st.lists(UPDATES, max_size=8), st.sampled_from(["balanced", "curious", "deliberate", "builder"]))
def test_weights_sum_to_one_after_any_updates(file, updates, temperament):
    file.rows("begin")
    graph = Hourglass(file)
    graph.set_temperament(temperament)
    for action, trunk, concept, tool, quality, times in updates:
        if action == "link":
            graph.link(trunk, concept)
        elif action == "remove":
            graph.remove(concept)
        for _ in range(times if action == "reinforce" else 0):
            graph.reinforce([SELF, trunk, concept, tool], quality, time.time())
        assert all(math.isclose(sum(graph.weights(node).values()), 1) for node, out in graph.edges.items() if out)
        assert math.isclose(sum(graph.shares().values()), 1)
    saved = Hourglass(file)
    saved.set_temperament(temperament)
    file.rows("rollback")
    assert saved.shares() == pytest.approx(graph.shares(), abs=1e-4)


def test_only_what_was_observed_changes_weights(mind):
    before = dict(mind.store.graph.weights(SELF))
    mind.work("Read the notes", ("read_file notes.md\nsuccess", "LOOK", 0.0), ok=False)
    assert mind.store.graph.weights(SELF) == before
    mind.work("Format the code", FORMAT)
    after = mind.store.graph.weights(SELF)
    assert (after["DO"] > before["DO"], after["LOOK"] < before["LOOK"]) == (True, True)


def test_a_command_that_worked_is_offered_for_the_same_request_until_it_fails(mind):
    def offered(request, **flags):
        return mind.brief(request, **flags).experience.command

    mind.work("Build the docs", ("shell make docs\nexit 0", "DO", 1.0), command="make docs")
    assert offered("build the docs please") == "make docs"
    assert offered("build the docs please", **{"memory.skills": False}) == ""
    assert [offered(text) for text in ("Build the wheel", "Don't build the docs", "Build the docs for v2.1")] == [
        ""
    ] * 3
    assert offered("why did you build the docs") == ""
    mind.workspace = "/other"
    assert offered("Build the docs") == ""
    mind.workspace = "/shop"
    mind.work("Build the docs", ("shell make docs\nfailed (not found)", "DO", -1.0), command="make docs", ok=False)
    assert offered("Build the docs") == ""


def test_a_request_is_known_again_without_the_command_that_it_spelt_out(mind):
    command = "cp -p LEDGER LEDGER.old"
    mind.work(f"back up the ledger, `{command}`", (f"shell {command}\nexit 0", "DO", 1.0), command=command)
    mind.work("run `make ledger`", ("shell make ledger\nexit 0", "DO", 1.0), command="make ledger")
    assert mind.brief("back up the ledger").experience.command == command
    other = mind.brief("check the ledger").experience
    assert (other.command, [(run.request, run.command) for run in other.runs]) == (
        "",
        [("back up the ledger", command)],
    )


def test_a_like_request_is_told_the_files_that_the_last_one_ended_in(mind):
    mind.work("Raise the upload timeout", ("edit_file net/limits.py", "DO", 0.7), files=["net/limits.py"])
    assert mind.brief("Lower the upload timeout again").experience.files == ["net/limits.py"]
    assert mind.brief("Write a haiku about rain").experience.files == []


def test_receipts_change_the_tools_that_are_offered(mind):
    request = "Time for the weekly backup"
    assert mind.brief(request).tools == []
    for _ in range(6):
        mind.work(request, ("python backup\nfailed (no)", "DO", -1.0), ("shell ./backup\nexit 0", "DO", 1.0))
    for _ in range(4):
        mind.work(request, ("shell ./backup\nexit 0", "DO", 1.0))
    assert mind.brief(request).tools == ["shell"]
    assert mind.store.graph.health(mind.store.concepts.numbers).healthy


def test_receipts_change_what_is_recalled(mind):
    ways = ["Deploy the site with rsync", "Publish the docker image of the site"]
    for text in ways * 5:
        mind.say(text)
    ask = "publish or deploy the site"
    (loser,) = set(ways) - {mind.recall(ask)[0].record.text}
    for _ in range(12):
        mind.work(loser, ("shell go\nexit 0", "DO", 1.0))
    assert mind.recall(ask)[0].record.text == loser
    assert mind.recall(ask)[0].signals["learned_route"] > 0


def test_a_temperament_leans_the_hourglass(mind):
    for temperament, heaviest in (("curious", "LOOK"), ("builder", "DO")):
        mind.store.graph.set_temperament(temperament)
        weights = mind.store.graph.health([]).trunks
        assert max(weights, key=weights.get) == heaviest


def test_a_failure_and_its_fix_are_a_lesson(mind):
    failed = ("shell pytest tests\nfailed (No module named shop)", "DO", -1.0)
    mind.work("Run the tests", failed, ("shell python -m pytest tests\nexit 0", "DO", 1.0))
    notes = mind.brief("Run the tests again").notes
    assert "`shell pytest tests` failed (No module named shop); `shell python -m pytest tests` worked" in notes
    assert mind.brief("Write a haiku").notes == ""


def test_everything_can_be_rebuilt_from_the_records(mind):
    def derived():
        tables = ("edges", "tasks", "mentions", "vectors")
        return [mind.store.file.rows(f"select * from {table}") for table in tables], mind.facts(history=True)

    mind.say("I work at Acme")
    mind.say("I work at Globex")
    for request in REQUESTS * 2:
        mind.work(request, FORMAT, steps=["run ruff format ."])
    before = derived()
    mind.store.rebuild()
    assert mind.facts() == []
    mind.catch_up()
    assert derived() == before


def test_the_drawn_hourglass_has_a_conversations_routes_and_no_other_workspaces_concepts(mind):
    for _ in range(3):
        asked = mind.work("Deploy the zebra service to staging", ("shell make deploy", "DO", 1.0))

    def drawn(workspace):
        return hourglass_view.of(mind.store, Context(workspace, mind.settings(), "", ""), asked.session)

    here, elsewhere = drawn(mind.workspace), drawn("/other")
    (route,) = here.routes
    _, trunk, concept, tool = route.nodes
    assert (route.action, trunk, tool) == ("shell make deploy", "DO", "tool:shell")
    assert "zebra" in here.names[concept]
    weights = {(link.source, link.target): link.weight for link in here.links}
    assert route.weights == [weights[step] for step in pairwise(route.nodes)]
    assert (elsewhere.names, elsewhere.routes, "concept" in str(elsewhere.links)) == ({}, [], False)
