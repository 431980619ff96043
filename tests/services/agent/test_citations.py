"""What an answer is shown of its sources, and how it cites them."""

import pytest

from hearth.bus.messages.retriever import Hit
from hearth.services.agent.answer.citations import Citations
from hearth.services.agent.answer.excerpts import excerpt


def hit(path, start, end, title, text="", kind="method"):
    return Hit(path, start, end, title, 1.0, text, kind, title, "code")


HITS = [
    hit("shop/basket.py", 12, 14, "Basket.total_price", "sum of prices"),
    hit("shop/tax.py", 4, 6, "add_vat", "tax rate"),
]


VAT = "Source: shop/tax.py:4, in `add_vat`"


@pytest.mark.parametrize(
    ("reply", "under"),
    [
        ("It is `add_vat`. Call `add_vat(a, b)`.", f"\n\n{VAT}"),
        ("See Basket.total_price, then", "\n\nSource: shop/basket.py:12, in `Basket.total_price`"),
        ("It adds the tax rate on localhost:80.", f"\n\n{VAT}"),
        ("The rate is in tax.py:5.", f"\n\n{VAT}"),
        ("The rate is in shop/tax.py:900.", f"\n\n{VAT}\n\n> Note: shop/tax.py:900 is not among the sources."),
        ("In `add_vat` of vat/rates.py", f"\n\n{VAT}\n\n> Note: vat/rates.py is not among the sources."),
        ("```\nadd_vat(1)", f"\n```\n\n{VAT}"),
    ],
)
def test_sources_and_doubts_stand_under_the_reply(reply, under):
    assert Citations(HITS, "prompt", "question", reply).under_the_reply() == under


def test_a_line_of_an_attached_file_is_not_doubted_or_given_another_source():
    assert Citations(HITS, "prompt", "question", "See `cli/run.py:88`.", "cli/run.py:\n```").under_the_reply() == ""


def test_an_excerpt_keeps_the_signature_the_summary_and_the_lines_that_match():
    body = [f"    step_{n} = prepare({n})" for n in range(40)]
    text = "\n".join(
        ["def ship(order):", '    """Send an order."""', *body[:30], "    raise Embargo(order)", *body[30:]]
    )
    shown = excerpt(hit("a.py", 1, 43, "ship", text, "function"), {"embargo": 1.0}, 130).split("\n")
    assert shown[:3] == ["def ship(order):", '    """Send an order."""', "..."]
    assert "    raise Embargo(order)" in shown
    assert len(shown) < 10
