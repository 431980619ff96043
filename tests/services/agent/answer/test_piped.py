"""Piped input that the context cannot hold is computed over or read whole, or the turn fails."""

import json
import random

import pytest

from hearth.configs.errors import HearthError
from hearth.services.agent.answer import records

ROWS = [(f"order-{n}", 987654 if n == 432 else 10 + n % 80) for n in range(1, 900)]
ORDERS = "order,amount\n" + "".join(f"{order},{amount}\n" for order, amount in ROWS)
LARGEST = "SELECT order_, amount FROM input ORDER BY amount DESC LIMIT 1"
WORDS = random.Random(1).choices(["alpha", "beta", "gamma", "delta", "omega", "sigma", "kappa"], k=1800)
PROSE = [" ".join(WORDS[at : at + 12]) for at in range(0, len(WORDS), 12)]


@pytest.fixture
def small(store):
    store.model.facts["max_model_len"] = 2000
    return store


def test_a_table_is_queried_and_the_query_stands_under_the_answer(small):
    small.model.says("```sql\nSELECT nothing_such FROM input\n```", f"```sql\n{LARGEST};\n```", "It is order-432.")
    done = small.turn("Which order has the largest amount?", attachment=ORDERS)
    assert "no such column: nothing_such" in small.model.prompts[1]
    assert "order-432 | 987654" in small.model.prompts[2]
    assert done.answer.startswith(f"It is order-432.\n\nComputed over all 899 rows:\n```sql\n{LARGEST}\n```\n")


def test_a_result_that_the_model_cannot_read_reaches_the_user_whole(small):
    small.model.says("SELECT order_ FROM input WHERE amount > 20", "They are listed.")
    done = small.turn("Which orders are over 20?", attachment=ORDERS)
    assert all(f"\n{order}\n" in done.answer for order, amount in ROWS if amount > 20)


def test_without_a_query_that_runs_the_turn_fails(small):
    small.model.says("The largest is order-899.")
    with pytest.raises(HearthError, match=r"899 rows.*pipe fewer rows"):
        small.turn("Which order has the largest amount?", attachment=ORDERS)


def test_a_logs_extremes_and_every_other_line_are_read(small):
    log = [f"12:00:{n} GET /item/{n} status={500 if n == 777 else 200} took {n % 97} ms" for n in range(2000)]
    small.model.says(lambda request: "A heron." if "heron" in request["messages"][-1]["content"] else "Nothing.")
    done = small.turn("Why did this fail?", attachment="\n".join([*log, *PROSE[:99], "heron in the fan", *PROSE[99:]]))
    assert done.answer == "A heron."
    assert all(line in "".join(small.model.prompts) for line in PROSE)
    assert "status: 200 in 1999 rows, 500 in 1 rows" in small.model.prompts[-1]


def test_text_of_more_pieces_than_may_be_read_fails_before_any_is(small):
    with pytest.raises(HearthError, match=r"raise agent\.pieces to \d"):
        small.turn("Summarize this", attachment="\n".join(PROSE), settings={"agent.pieces": 1})
    assert small.model.requests == []


@pytest.mark.parametrize(
    "text",
    [
        ORDERS.replace(",", ";").replace("\n", "\r\n"),
        ORDERS.replace(",", "   "),
        ORDERS.replace("987654", '"$987,654"').replace(",11\n", ",n/a\n"),
        json.dumps([{"order": order, "amount": amount} for order, amount in ROWS], indent=1),
        "\n".join(json.dumps({"Order": order, "amount": amount}) for order, amount in ROWS),
    ],
    ids=["semicolons", "aligned", "spreadsheet", "json", "json lines"],
)
def test_a_table_is_read_as_programs_write_it(text):
    assert records.result_of(records.table_in(text), LARGEST) == ["order_ | amount", "order-432 | 987654"]


@pytest.mark.parametrize(
    ("sql", "problem"),
    [
        ("DELETE FROM input", "not authorized"),
        ("ATTACH ':memory:' AS other", "not authorized"),
        ('SELECT "amuont" FROM input', "no such column"),
        ("SELECT * FROM input a, input b", "its result is over"),
        ("SELECT count(*) FROM input a, input b, input c, input d", "it ran for over"),
    ],
)
def test_a_query_only_reads_and_is_bounded(sql, problem, monkeypatch):
    monkeypatch.setattr(records, "QUERY_SECONDS", 0.1 if "count" in sql else 60)
    with pytest.raises(HearthError, match=problem):
        records.result_of(records.table_in(ORDERS), sql)
