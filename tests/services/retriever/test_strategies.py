import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearth.services.lib.codeindex.routing import route
from hearth.services.retriever import keyword
from tests.support.hearth_home import write_files
from tests.support.indexes import build


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("how does login work?", "semantic"),
        ("Which class uses a cookie to sign the session?", "semantic"),
        ("where are the todo items saved", "semantic"),
        ("what calls authenticate()?", "structural callers authenticate"),
        ("Who uses `Basket.total_price`", "structural callers Basket.total_price"),
        ("where is the add_vat function called from?", "structural callers add_vat"),
        ("what does checkout call?", "structural callees checkout"),
        ("which classes extend Base", "structural inherits Base"),
        ("what imports shop/tax.py?", "structural imports shop/tax.py"),
        ("what would break if I changed add_vat?", "structural blast add_vat"),
        ("where is Basket defined", "structural find Basket"),
        ("find the auth code and what depends on it", "hybrid"),
        ("password hashing and its callers", "hybrid"),
        ("TODO comments", "keyword"),
        ('"no such user"', "keyword"),
        (r"def \w+_vat", "keyword"),
        ("/^import/", "keyword"),
    ],
)
def test_routing(query, expected):
    chosen = route(query)
    assert " ".join([chosen.strategy, chosen.verb, chosen.subject]).startswith(expected)


def test_each_strategy_through_the_command(shared, shop):
    write_files(shop, {"shop/notes.py": "x = 1\n# TODO: round the cents\ny = 'No such user'"})

    def found(*arguments):
        result = shared.json("-C", shop, "search", *arguments)
        return result["strategy"], [(hit["path"], hit["start"]) for hit in result["hits"]]

    assert found("what calls add_vat()?") == ("structural", [("shop/basket.py", 12)])
    assert found("TODO comments") == ("keyword", [("shop/notes.py", 2)])
    assert found('"o such us"') == ("keyword", [("shop/notes.py", 3)])
    assert found(r"def \w+_vat") == ("keyword", [("shop/tax.py", 4)])
    assert found("who uses VAT_RATE") == ("keyword", [("shop/tax.py", 1), ("shop/tax.py", 6)])
    assert found("add_vat", "--strategy", "structural") == ("structural", [("shop/tax.py", 4)])
    assert found('"the tax that is added"')[0] == found("what calls taxation")[0] == "semantic"


def test_a_hybrid_search_stars_what_both_lists_found(shared, shop):
    query = "find the tax code and what depends on it"
    result = shared.json("-C", shop, "search", query)
    assert (result["strategy"], result["hits"][0]["symbol"]) == ("hybrid", "shop.basket.Basket.total_price")
    assert {hit["symbol"]: hit["starred"] for hit in result["hits"]}["shop.tax.add_vat"] is False
    assert "total_price ★" in shared.run("-C", shop, "search", query).stdout


def test_a_traceback_leads_to_where_it_went_wrong(shared, shop):
    report = """Checkout crashes since Tuesday.
Traceback (most recent call last):
  File "C:\\venv\\Lib\\site-packages\\shop\\basket.py", line 14, in total_price
  File "/srv/app/shop/tax.py", line 66, in add_vat
TypeError: can't multiply sequence by non-int of type 'float'"""
    assert [hit["title"] for hit in shared.hits(shop, report)[:2]] == ["add_vat", "Basket.total_price"]


def test_filters_apply_to_every_strategy(shared, shop):
    shared.run("index", shop)
    for query in ("password digest", "what calls digest?", '"digest"'):
        assert {hit["path"] for hit in shared.hits(shop, query, "--path", "tests")} == {"tests/test_accounts.py"}
    assert {hit["path"] for hit in shared.hits(shop, "shop", "--language", "md")} == {"README.md"}
    assert {hit["path"] for hit in shared.hits(shop, "shop", "--path", "**/t*x.py")} == {"shop/tax.py"}
    assert "No indexed file matches" in shared.run("-C", shop, "search", "x", "--language", "go").stderr


def test_markdown_is_cut_at_its_headings(shared, shop):
    hit = shared.hits(shop, "restart nginx")[0]
    assert (hit["start"], hit["end"], hit["title"]) == (5, 7, "Shop > Deployment")


def test_no_pattern_crashes_or_hangs_the_retriever(shared, tmp_path):
    root = write_files(tmp_path / "project", {"a.txt": "a" * 300 + "b\n" + "x" * 60})
    patterns = [
        "/(a|aa)+$/",
        "/(x+x+)+y/",
        "/((a{999}){999}){999}/",
        "/(/",
        "/(?R)/",
        "/" + "(" * 140 + ")" * 140 + "/",
        "/^/",
    ]
    done = shared.run("-C", root, "search", "-", stdin="\n".join(map(json.dumps, patterns)))
    assert len(done.stdout.splitlines()) == len(patterns)
    assert "stopped after 2 s" in done.stderr


@pytest.fixture(scope="module")
def small_index(tmp_path_factory):
    return build(tmp_path_factory.mktemp("fuzz"), {"a.py": "def a(b): return '%_\\\\' + b"}).db


@given(st.text("ab \"'%_\\/()[]{}|*+?^$.,0:<>=!P\0\né", max_size=30))
def test_any_text_is_routed_and_matched_without_an_error(small_index, text):
    chosen = route(text)
    hits, _ = keyword.search(small_index, chosen.subject, True, None, 5)
    literal, _ = keyword.search(small_index, text, False, None, 5)
    assert len(hits) <= 1
    assert bool(literal) == (text in "def a(b): return '%_\\\\' + b")
