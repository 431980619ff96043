"""What a request did not need stays byte for byte, whatever the model's rewrite did to it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearth.services.agent.edit import regions
from hearth.services.agent.edit.regions import Region
from hearth.services.agent.edit.trim import Latitude, trimmed, without_docstring

TILL = '''\
class Till:
    def before(self):  return  1

    @cached
    def fee(self, days, /):
        """The fee,
           in cents.
        """
        # The first day is free.
        days = max(days - 1,   0)  # never below

        return charge(
            days * 2,
            'late',
        )
    # After.
'''
FEE = "def fee(self, days, /):\n    days = max(days - 1, 0)\n    return charge(days * 2, 'late')\n"
ONLY_CODE = Latitude()


def rewritten(path, text, marker, rewrite, latitude=ONLY_CODE):
    line = text[: text.index(marker)].count("\n")
    return trimmed(path, text, regions.around(path, text, line), rewrite, latitude)


@pytest.mark.parametrize(
    "head",
    [
        "def fee(self, days, /):\n",
        "def fee(self, days):\n",
        'def fee(self, days, /):\n    """Works out the fee."""\n',
        "def fee(self, days, /):\n    # Two days are free now\n",
    ],
    ids=["bare", "no marker", "reworded", "remarked"],
)
def test_only_the_line_that_was_meant_changes(head):
    rewrite = f'{head}    days = max(days - 2, 0)  # changed\n    return charge(days * 2, "late")\n'
    assert rewritten("a.py", TILL, "max(", rewrite) == TILL.replace("days - 1,   0", "days - 2, 0")


def test_a_new_line_gets_the_files_indentation():
    rewrite = FEE.replace("    days =", "    if not days:\n        return 0\n    days =").replace("    ", "\t")
    added = "        if not days:\n            return 0\n"
    new = rewritten("a.py", TILL, "max(", rewrite)
    assert new.replace(added, "") == TILL != new


def test_a_hash_in_a_string_is_no_comment():
    text = "def colour():\n    return 'a #fff'\n"
    assert rewritten("a.py", text, "return", text.replace("fff", "000")) == text.replace("fff", "000")


def test_a_docstring_is_not_shown_and_changes_only_on_request():
    text = 'def one():\n    """Old\n    words."""\n    return 1\n'
    assert without_docstring(text) == "def one():\n    return 1\n"
    rewrite = 'def one():\n    """New."""\n    return 2\n'
    assert rewritten("a.py", text, "return", rewrite, Latitude(may_comment=True)) == rewrite.replace("2", "1")


def test_a_rewrite_that_leaves_code_out_is_refused_unless_deleting_was_asked_for():
    text = "def run():\n" + "".join(f"    step_{n}()\n" for n in range(8))
    short = "def run():\n    step_0()\n"
    assert rewritten("a.py", text, "step_0", short) is None
    assert rewritten("a.py", text, "step_0", short, Latitude(may_delete=True)) == short
    assert rewritten("a.py", text, "step_0", f"{short}    # ... the rest\n", Latitude(may_delete=True)) is None


def test_settings_keep_the_entries_and_comments_that_the_model_loses():
    text, whole = "# Keep me.\na: 1\nb: 2\nc: 3\nd: 4\n", Region(0, 5)
    assert trimmed("a.yml", text, whole, "a: 9  # Changed\nb: 2\n# New\nc: 3\n", ONLY_CODE) == text.replace("1", "9")
    added = trimmed("a.yml", text, whole, "a: 1\nb: 2\nc: 3\ne: 5\n", ONLY_CODE)
    assert added.replace("e: 5\n", "") == text != added


def test_the_last_entry_of_a_list_gets_its_comma_when_another_follows():
    text, rewrite = '{\n  "a": 1\n}\n', '{\n  "a": 1,\n  "b": 2\n}\n'
    assert trimmed("a.json", text, Region(0, 3), rewrite, ONLY_CODE) == rewrite


def test_prose_is_not_wrapped_anew_and_a_missing_last_line_end_stays_missing():
    prose = "In 2020\n\none two\nthree"
    new = trimmed("a.md", prose, Region(0, 4), "In 2021\n\none\ntwo three\n", ONLY_CODE)
    assert new == prose.replace("2020", "2021")


@st.composite
def layouts(draw, calls, path):
    """A function that makes these calls, in any layout and with any comments."""
    mark, head, end = ("#", "def run():", []) if path == "a.py" else ("//", "function run() {", ["}"])
    unit, quote = draw(st.sampled_from(["  ", "    ", "\t"])), draw(st.sampled_from("'\""))
    lines = [head]
    for number, words in enumerate(calls):
        lines += draw(st.sampled_from([[], [""], [f"{unit}{mark} Step {number}."]]))
        arguments = [f"{quote}{word}{quote}" for word in words]
        remark = draw(st.sampled_from(["", f"  {mark} why"]))
        if draw(st.booleans()):
            lines += [f"{unit}step_{number}({remark}", *(f"{unit * 2}{one}," for one in arguments), f"{unit})"]
        else:
            lines.append(f"{unit}step_{number}({draw(st.sampled_from([', ', ','])).join(arguments)}){remark}")
    return "\n".join([*lines, *end, ""])


@given(
    st.data(),
    st.sampled_from(["a.py", "a.js"]),
    st.lists(st.lists(st.sampled_from(["a", "b c", "#d"]), min_size=1, max_size=3), min_size=1, max_size=4),
)
def test_a_rewrite_that_is_the_same_or_only_laid_out_anew_changes_nothing(data, path, calls):
    old, new = data.draw(layouts(calls, path)), data.draw(layouts(calls, path))
    text = f"before  =  1\n\n{old}\nafter  =  2\n"
    assert rewritten(path, text, "step_0", old) == text
    assert rewritten(path, text, "step_0", new) == text
