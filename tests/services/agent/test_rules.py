"""The parts of a turn that are code, not model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearth.bus.messages.retriever import Hit
from hearth.services.agent.answer.citations import Citer
from hearth.services.agent.answer.excerpts import excerpt
from hearth.services.agent.intent import Intent, classify


def hit(path, start, end, title, text="", kind="method"):
    return Hit(path, start, end, title, 1.0, text, kind, title, "code")


HITS = [
    hit("shop/basket.py", 12, 14, "Basket.total_price", "sum of prices"),
    hit("shop/tax.py", 4, 6, "add_vat", "tax rate"),
]


def cite(*pieces):
    citer = Citer(HITS, "prompt", "question")
    return "".join(map(citer.feed, pieces)) + citer.finish()


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        ("It is `add_vat`. Call `add_vat`.", "It is `add_vat` (shop/tax.py:4). Call `add_vat`."),
        ("Use `add_vat(a, b)` for it", "Use `add_vat(a, b)` (shop/tax.py:4) for it"),
        ("See Basket.total_price, then", "See Basket.total_price (shop/basket.py:12), then"),
        ("In tax.py:5.", "In shop/tax.py:5."),
        ("In shop/tax.py:900.", "In shop/tax.py:4."),
        ("In `add_vat` of vat/rates.py:3", "In `add_vat` (shop/tax.py:4) of [a file that is not among the sources]"),
        (
            "It adds the tax rate on localhost:80.",
            "It adds the tax rate on localhost:80.\n\nSource: shop/tax.py:4, in `add_vat`",
        ),
        ("```\nadd_vat(1)\n```", "```\nadd_vat(1)\n```\n\nSource: shop/tax.py:4, in `add_vat`"),
    ],
)
def test_citations_come_from_the_sources(reply, shown):
    assert cite(reply) == shown


@given(st.lists(st.sampled_from(["`", "add_", "vat", " ", "\n", "tax.py", ":", "99", ".", "```", "(", "x/y.py"])))
def test_how_the_stream_is_cut_makes_no_difference(pieces):
    assert cite(*pieces) == cite("".join(pieces))


@pytest.mark.parametrize(
    ("message", "has_focus", "intent"),
    [
        ("hey, good evening!", True, Intent.CHAT),
        ("thank you, that was helpful", True, Intent.CHAT),
        ("How do I merge two dicts in Python?", True, Intent.CHAT),
        ("What is polymorphism?", False, Intent.CHAT),
        ("Where is the tax added?", False, Intent.REPOSITORY),
        ("How does this project handle errors?", True, Intent.REPOSITORY),
        ("How are errors cached?", False, Intent.UNCLEAR),
        ("How does the basket behave when it is empty?", True, Intent.UNCLEAR),
        ("where is it tested?", True, Intent.FOLLOW_UP),
        ("What does that method return?", True, Intent.FOLLOW_UP),
        ("What is this project about?", True, Intent.OVERVIEW),
        ("why?", True, Intent.FOLLOW_UP),
    ],
)
def test_intent(message, has_focus, intent):
    assert classify(message, has_focus=has_focus) is intent


def test_an_excerpt_keeps_the_signature_the_summary_and_the_lines_that_match():
    body = [f"    step_{n} = prepare({n})" for n in range(40)]
    text = "\n".join(
        ["def ship(order):", '    """Send an order."""', *body[:30], "    raise Embargo(order)", *body[30:]]
    )
    shown = excerpt(hit("a.py", 1, 43, "ship", text, "function"), {"embargo": 1.0}, 130).split("\n")
    assert shown[:3] == ["def ship(order):", '    """Send an order."""', "..."]
    assert "    raise Embargo(order)" in shown
    assert len(shown) < 10
