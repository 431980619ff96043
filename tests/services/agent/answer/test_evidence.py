"""What a question gets as evidence, and what code does with the model's part of the answer."""

import re

import pytest

from hearth.bus.messages.agent import Sources
from hearth.bus.messages.inference import Message, Text
from hearth.services.agent.answer import literals
from hearth.services.agent.answer.grounding import paragraph_grammar
from tests.support.hearth_home import SMALL_MODEL
from tests.support.replies import generate

NATIVE = {"agent.strategy": "native"}


def test_a_value_is_read_from_the_line_that_sets_its_constant(store):
    done = store.say("What is the default maximum parcel weight?", choice="17")
    assert done.answer.startswith("`17`, from `CAP_X` (shop/limits.py:21).\n\nSource: shop/limits.py:21\n")
    assert "21  CAP_X = 17" in done.answer
    assert "18  def pack(items, max_parcel_weight=CAP_X, padding=3):" in done.answer
    assert (done.sources[0].path, store.model.requests) == ("shop/limits.py", [])


@pytest.mark.parametrize(
    ("question", "name", "start"),
    [
        ("Which function adds the tax?", "add_vat", "The function `add_vat` (shop/tax.py:4): Add value-added tax"),
        ("Which class computes a digest with scrypt?", "PasswordHasher", "The class `PasswordHasher` (shop/acc"),
        ("Which exception is raised for a heavy parcel?", "Overweight", "`Overweight` in `pack` (shop/parcel.py:21)"),
        ("Which environment variable names the label printer?", "LABEL_PRINTER", "`LABEL_PRINTER` in `label`"),
    ],
)
def test_a_name_is_one_of_the_real_candidates_whatever_the_model_would_write(store, question, name, start):
    done = store.say(question, "It is `made_up`.", choice=name)
    assert done.answer.startswith(start)
    assert "made_up" not in done.answer


def test_the_candidate_that_the_model_overrules_is_named(store):
    question = "Which function adds the tax?"
    assert "Note:" not in store.say(question, choice="add_vat").answer
    store.session = None
    overruled = store.say(question, choice="total_price").answer
    assert ("`Basket.total_price`" in overruled, "It may also be `add_vat`" in overruled) == (True, True)


def test_the_deciding_lines_come_before_the_first_word_and_again_under_the_answer(store):
    done = store.say("Does total_price include the tax?", "Yes, `total_price` calls `add_vat`.")
    first, *_ = (event for event in store.events if isinstance(event, Sources | Text))
    line = "14      return add_vat(sum(item.price for item in self.items))"
    assert line in first.sources[0].text
    assert done.answer.startswith("Yes, `total_price` calls `add_vat`.\n\nSource: shop/basket.py:12, in `Basket.total_")
    assert line in "".join(event.text for event in store.events if isinstance(event, Text) and event.evidence)


def test_how_something_works_is_a_path_through_the_code_with_its_constants_and_a_test(store):
    done = store.say("How does pack work?", "It weighs the items.")
    assert [line for line in done.answer.split("\n") if line.startswith(("Step", "Source")) and ", " in line] == [
        "Step 1: shop/parcel.py:18, in `pack`",
        "Source: shop/limits.py:21, sets `CAP_X`",
        "Step 2: shop/parcel.py:25, in `weigh`, called by `pack` at line 20",
        "Step 3: shop/parcel.py:29, in `label`, called by `pack` at line 22",
        "Source: tests/test_parcel.py:5, in `test_nothing`, a test of `pack`",
    ]
    assert "item.grams" in store.model.prompts[0]


def test_a_file_and_the_project_get_an_outline_that_code_wrote(store):
    answer = store.say("Explain parcel.py", "It packs parcels.").answer
    assert "- function `pack`, line 18: Pack a parcel up to its maximum weight\n" in answer
    assert "It imports `shop/limits.py`.\n\nIt is imported by `tests/test_parcel.py`." in answer
    piped = store.turn("Explain this file", attachment=store.read("shop/tax.py"))
    assert "- function `add_vat`, line 4" in piped.answer
    answer = store.turn("What is this project?").answer
    assert "- `tests/`: 2 files, mostly tests" in answer
    assert "- `shop/basket.py` (`Basket`): What a customer is about to buy" in answer
    assert "A tiny web shop." in store.model.prompts[-1]


@pytest.mark.parametrize(
    ("question", "start"),
    [
        ("How many Python files are there?", "The index has 8 files with"),
        ("How many lines does shop/tax.py have?", "`shop/tax.py` has 6 lines."),
        ("What methods does Basket have?", "`shop.basket.Basket` (shop/basket.py:6) defines 2 methods"),
        ("Which functions are in parcel.py?", "`shop/parcel.py` has 3 functions."),
        ("What arguments does pack take?", "`shop.parcel.pack` (shop/parcel.py:18) takes 3 parameters: `items`, `max_"),
        ("Which carriers are supported?", '`CARRIERS` (shop/parcel.py:7) has 3 items: `"post"`, `"courier"`, `"pig'),
    ],
)
def test_counts_and_lists_come_from_the_index(store, question, start):
    assert store.say(question, "There are 99.").answer.startswith(start)
    assert store.model.requests == []


def test_a_count_of_only_some_is_not_answered_with_the_count_of_all(store):
    answer = store.say("How many functions deal with the parcel weight?", "There are 99.").answer
    assert "> Note: 99 is not among the sources." in answer
    assert "a list or a count may not be complete" in answer


def test_what_is_in_no_source_gets_a_note_and_one_more_try(store):
    invented = "Set `TAX_MODE` to 250 in conf/tax.ini, as shop/tax.py:90 says."
    done = store.say("Does add_vat round the amount?", invented, "No, `add_vat` only multiplies, at line 6.")
    claims = "conf/tax.ini, shop/tax.py:90, `TAX_MODE`, 250"
    assert done.answer.startswith(
        f"{invented}\n\n> Note: {claims} are not among the sources. Here is one more try.\n\n"
        "No, `add_vat` only multiplies, at line 6.\n\nSource: shop/tax.py:4"
    )
    assert claims in store.model.prompts[1]
    store.model.forget()
    assert store.say("Does add_vat round the amount?", "See `tax_mode`.").answer.count("> Note: `tax_mode`") == 2
    assert len(store.model.requests) == 2


def test_a_native_model_keeps_its_reply_and_a_doubt_is_only_a_note(store):
    store.model.says(reply := "`add_vat` does it, through `round_cents`.\n\nIt is short.")
    done = store.turn("Which function adds the tax?", settings=NATIVE)
    assert done.answer.startswith(f"{reply}\n\n> Note: `round_cents` is not among the sources.\n\nSource: shop/tax.py")
    assert "6      return amount * (1 + VAT_RATE)" in done.answer
    assert (len(store.model.requests), store.model.questions) == (1, [])


@pytest.mark.parametrize("question", ["What is the default Redis timeout?", "Which class steers the satellite?"])
def test_a_question_that_the_code_does_not_answer_is_not_left_to_the_model(store, question):
    assert store.say(question, "It is 30.").answer.startswith("I can't tell from this code")
    assert store.model.requests == []


def test_quoted_code_is_no_proposal_to_apply(store):
    store.say("Does total_price include the tax?", "Yes.")
    before = store.files
    store.say("ok, do that", "No.", sequel="yes")
    assert store.files == before
    assert not any("14      return" in prompt for prompt in store.model.prompts)


@pytest.mark.parametrize(
    ("text", "name", "value", "items"),
    [
        ("    size: int = 16 * 1024,  # bytes", "size", "16 * 1024", 0),
        ("    hosts: dict[str, int] | None = None,", "hosts", "None", 0),
        ('"url": "http://a#b",', "url", '"http://a#b"', 0),
        ("wait := 5 * time.Second // at most", "wait", "5 * time.Second", 0),
        ("pub const MAX: usize = 64;", "MAX", "64", 0),
        ("#define DEPTH 12", "DEPTH", "12", 0),
        ("const word =\n  'a, b';", "word", "'a, b'", 0),
        ("SAFE = frozenset([f(1, 2), 'a,b', (3, 4)])", "SAFE", "frozenset([f(1, 2), 'a,b', (3, 4)])", 3),
    ],
)
def test_a_binding_is_read_in_any_language(text, name, value, items):
    found = next(literals.bindings_at(text.split("\n"), 1))
    assert (found.name, found.value, len(found.items)) == (name, value, items)


def test_an_explanation_names_further_files_that_the_model_has_not_read(store):
    answer = store.say("How are the price, the password and the parcel weight handled?", "It is.").answer
    further = answer.partition("See also")[2]
    assert "shop/" in further
    assert not any(place in store.model.prompts[0] for place in re.findall(r"shop/\w+\.py", further))


async def test_a_real_model_opens_with_a_definition_that_it_was_shown(shared):
    question = [Message("user", "What is the role of the method that adds up a basket?")]
    async with shared.bus(model=str(SMALL_MODEL)) as bus:
        answer = await generate(bus, question, 30, grammar=paragraph_grammar(1, ["Basket.total_price", 'say"é']))
    assert re.match(r'In `(?:Basket\.total_price|say"é)`, [a-zA-Z]', answer.text)
