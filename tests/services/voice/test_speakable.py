import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearth.bus.messages.tts import MAX_CHARACTERS
from hearth.services.gateway.voice.sentences import Sentences


def pieces(*chunks, hurried=False):
    sentences = Sentences(hurried=hurried)
    return [piece for chunk in (*chunks, "\n\n") for piece in sentences.add(chunk)]


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("Call `getUserName()` or **add_vat**.", "Call get user name or add vat."),
        ("HTTPServer reads MAX_RETRIES in __init__.py", "HTTP server reads max retries in init dot pie."),
        ("It is in shop/tax.py:4-9.", "It is in shop slash tax dot pie, lines 4 to 9."),
        ("Open /usr/local/share/app/notes.txt", "Open notes dot text in app."),
        ("`Basket.total` (shop/basket.py:14) adds it.", "Basket dot total adds it."),
        ("See https://www.example.com/a?b=1#c.", "See a link to example dot com."),
        ("Read [the guide](https://example.com/a_(b)) 🎉", "Read the guide."),
        ("If `x != 3 && y < 2`, pass --dry-run.", "If x is not 3 and y is less than 2, pass dash dash dry-run."),
        (
            "Commit d8cd81e is v1.2.3, e.g. 5 ms",
            "Commit a hash is version 1 point 2 point 3, for example 5 milliseconds.",
        ),
        ("The key is sk-ant-api03-" + "aB3" * 12, "The key is a secret."),
        ("Café costs $3.50 (or so), isn’t it?", "Café costs 3.50 dollars, or so, isn't it?"),
        ("# Plan\r\n1. One\r\n   - two\r\n> - [x] three\r\n***", "Plan. 1, One. two. three."),
        ("- An item that\n  is wrapped\nA line that\nis too", "An item that is wrapped. A line that is too."),
        ("| a | b |\n|---|:-:|\n| 1 | 2 |", "a, b. 1, 2."),
        ("Try:\n````md\n```py\nx = 1\n```\n````\nDone", "Try: Code omitted. Done."),
        ("Try\n\n    x = 1\n\n    y = 2\nDone\n~~~\nnever closed", "Try. Code omitted. Done. Code omitted."),
    ],
)
def test_text_is_said_as_a_person_would_say_it(written, said):
    assert " ".join(pieces(written)) == said


def test_a_sentence_is_ready_as_soon_as_it_ends_and_a_long_first_one_sooner():
    sentences = Sentences(hurried=True)
    assert sentences.add("Dr. Lee has 3.5 cats") == []
    assert sentences.add(". He") == ["Dr. Lee has 3.5 cats."]
    long = "The basket adds up prices and then adds the tax."
    assert pieces(long, hurried=True) == ["The basket adds up prices", "and then adds the tax."]
    assert pieces(long) == [long]
    assert pieces("你好。世界") == ["你好。", "世界."]


BITS = st.sampled_from([*"`*_#|>[]()<~\\/.,:=-\n 。1", "```", "\n\n", "    ", "word", "a.py", "http://", "x" * 399])


@given(st.lists(BITS, max_size=40).map("".join) | st.text(), st.integers(1, 9))
def test_no_markup_is_left_however_the_text_arrives(text, size):
    whole = pieces(text, hurried=True)
    assert pieces(*(text[at : at + size] for at in range(0, len(text), size)), hurried=True) == whole
    assert all(0 < len(piece) <= MAX_CHARACTERS and not set(piece) & set("`*_#|<>[]()~\\/=\n") for piece in whole)
