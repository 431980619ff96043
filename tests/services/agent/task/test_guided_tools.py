"""The web, database and extension tools under the guided policy: the model picks one and fills in its arguments."""

import contextlib
import json
import sqlite3

from hearth.configs import trust_answers
from hearth.configs.exposure import exposure
from hearth.services.agent.task.policies.guided.tools import grammar_for
from tests.support.manual import example
from tests.support.replies import FRANCE, generate
from tests.support.scripted_api import running_api


def calls_of(done):
    return [(call.tool, call.ok) for call in done.tool_calls]


def test_the_web_is_searched_if_the_model_picks_that_tool(guided):
    with running_api() as api:
        hit = {"url": "https://example.com", "title": "Tides", "content": "High at noon."}
        api.pages["/search?q=tides&format=json"] = {"results": [hit]}
        guided.settings = {"web.searxng_url": api.url}
        assert (guided.say("Search the web for tides").tool_calls, api.paths) == ([], [])
        done = guided.say("Search the web for tides", '{"query": "tides"}', choice="web_search")
    assert (calls_of(done), "High at noon." in done.answer) == ([("web_search", True)], True)


def test_a_database_is_queried_by_a_model_that_has_seen_its_tables(guided, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("create table parcels (grams); insert into parcels values (40), (2)")
    guided.settings = {"sql.profiles": [f"shop: {tmp_path / 'shop.db'}"], "database": "shop"}
    query = '{"sql": "select sum(grams) from parcels"}'
    done = guided.say("Query the SQL database for the total weight", query, choice="db_query")
    assert (calls_of(done)[-1], "42" in done.answer) == (("db_query", True), True)
    assert "parcels" in guided.model.prompts[0]


def test_an_extensions_tool_gets_a_second_try_at_its_arguments(guided):
    guided.has(example("words.py") | {"a.txt": "one two three"})
    trust_answers.record(guided.hearth.home, guided.root, exposure(guided.hearth.home, guided.root), trusted=True)
    done = guided.say("Use the count_words tool on a.txt", "{}", '{"path": "a.txt"}', kind="change")
    assert (done.ok, calls_of(done)) == (True, [("count_words", False), ("count_words", True)])
    assert done.answer.startswith("3")


async def test_the_grammar_holds_a_real_model_to_a_tools_arguments_and_to_the_paths_that_were_named(shared):
    schema = {"properties": {"path": {"type": "string"}, "all": {"type": "boolean"}}, "required": ["path", "all"]}
    async with shared.bus() as bus:
        arguments = json.loads((await generate(bus, FRANCE, 40, grammar=grammar_for(schema, ["a.txt"]))).text)
    assert (arguments["path"], type(arguments["all"])) == ("a.txt", bool)
