"""Calls that a server prints as text, from the reply to the file."""

from tests.support.scripted_model import Cut

EDIT = (
    "<tool_call>\n<function=edit_file>\n<parameter=path>\na.txt\n</parameter>\n<parameter=old>\none\n</parameter>\n"
    "<parameter=new>\ntwo"
)


def test_a_cut_call_is_made_again_and_a_missing_tag_loses_nothing(native):
    (native.root / "a.txt").write_text("one\n")
    cut_in_a_value = Cut(EDIT + "\n</function>\n</tool_call>\nand th")
    native.model.says(Cut(EDIT), cut_in_a_value, EDIT + " three\n</function>\n</tool_call>", "It is changed.")
    assert [one.ok for one in native.turn("Change a.txt").tool_calls] == [False, False, True]
    assert native.read("a.txt") == "two three\n"
    assert "incomplete" in native.model.prompts[1]
