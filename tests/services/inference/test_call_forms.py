"""Tool calls as models write them, well and badly."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearth.bus.messages.inference import Text, Thinking, ToolCall, ToolSpec
from hearth.services.agent.task.policies.call_repair import calls_in_text, mended
from hearth.services.inference.markup import Splitter

TEXT = {"type": "string"}
LINES = {"anyOf": [{"$ref": "#/$defs/Lines"}, {"type": "null"}]}
PROPERTIES = {"old": {"$ref": "#/$defs/Text"}, "new": TEXT, "all": {"type": "boolean"}, "lines": LINES}
EDIT = ToolSpec("edit", "", {"properties": PROPERTIES, "$defs": {"Text": TEXT, "Lines": {"type": "array"}}})


def xml(**arguments):
    values = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
    return f"<tool_call>\n<function=edit>\n{values}</function>\n</tool_call>"


def minicpm(**arguments):
    wrapped = {key: f"<![CDATA[{one}]]>" if set(str(one)) & set("<&\n") else one for key, one in arguments.items()}
    return (
        '<function name="edit">' + "".join(f'<param name="{k}">{v}</param>' for k, v in wrapped.items()) + "</function>"
    )


def hermes(**arguments):
    return f"<tool_call>\n{json.dumps({'name': 'edit', 'arguments': arguments})}\n</tool_call>"


def lfm2(**arguments):
    return f"<|tool_call_start|>[edit({', '.join(f'{k}={v!r}' for k, v in arguments.items())})]<|tool_call_end|>"


FORMS = [xml, minicpm, hermes, lfm2]
WHOLE = {"old": "a", "new": "b"}
CALL = xml(**WHOLE)


def split(*pieces, cut=False, thinking_until=""):
    """The answer, the thinking, and each call's arguments, or None for a call that must not run."""
    splitter = Splitter(may_think=True, tools=[EDIT], thinking_until=thinking_until)
    parts = [*(part for piece in pieces for part in splitter.feed(piece)), *splitter.finish(cut=cut)]
    calls = [None if part.error else part.arguments for part in parts if isinstance(part, ToolCall)]
    assert splitter.called == bool(calls)
    return *("".join(part.text for part in parts if isinstance(part, kind)) for kind in (Text, Thinking)), calls


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_read_with_its_types(form):
    arguments = {"old": "12", "new": "  a\n\n", "all": True, "lines": ["x", 2]}
    assert split(*f"First.\n{form(**arguments)}\n{form()}\nDone.") == ("First.\nDone.", "", [arguments, {}])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("cut", [True, False])
def test_a_call_that_ends_anywhere_is_whole_or_does_not_run(form, cut):
    arguments = {"old": "a}", "lines": [{"b": 1}], "new": "line\nline"}
    text = form(**arguments)
    for size in range(len(text)):
        assert split(text[:size], cut=cut)[2] in ([], [None], [arguments]), text[:size]
    assert split(text[: text.index("line\\" if form in (hermes, lfm2) else "line\n")], cut=cut) == ("", "", [None])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "value",
    [
        "</parameter>",
        "<a>\n</parameter>\n</a>",
        "x\n</function>",
        "x\n</parameter>\n</function>\n</tool_call>\ny",
        'end = "</param></function>" + "</tool_call><|tool_call_end|>"',
        "a[b[0]]>1\n```python\n'''\n```",
        "</think>",
        *(f"For example:\n{form(old='c', new='d')}\n{form(old='e')}\nThat is all." for form in FORMS),
    ],
)
def test_a_value_may_hold_closing_tags_and_whole_calls(form, value):
    for arguments in ({"old": value, "new": "b"}, {"old": "a", "new": value}):
        assert split(f"{form(**arguments)}\n{form(**WHOLE)}") == ("", "", [arguments, WHOLE])


@pytest.mark.parametrize(
    "text",
    [
        CALL.replace("b\n</parameter>", "b"),
        CALL.replace("a\n</parameter>", "a"),
        CALL.replace("</function>", ""),
        CALL.replace("</function>", "</function></function>"),
        CALL.removeprefix("<tool_call>\n"),
        CALL.removesuffix("</tool_call>"),
        CALL.replace("\n", ""),
        CALL.replace("\n", "\r\n"),
        minicpm(**WHOLE).replace("b</param>", "b"),
        f"<tool_call>{minicpm(**WHOLE)}</tool_call>",
        '<tool_call>{"name": "edit", "old": "a", "new": "b"}</tool_call>',
        '<tool_call>{"name": "edit", "arguments": {"old": "a"}, "new": "b"}</tool_call>',
        '<tool_call>\nedit(old="a", new="b")\n</tool_call>',
    ],
)
def test_a_slip_loses_no_argument(text):
    assert split(text) == ("", "", [WHOLE])


@pytest.mark.parametrize(
    ("text", "cut"),
    [
        (CALL.partition("b\n")[0] + "b\n</tool_call>", False),
        (CALL.partition("b\n")[0] + CALL, False),
        (CALL.replace("=new", "=old"), False),
        (CALL.replace("<parameter=old>", ""), False),
        (xml(old="a", new="x\n</function>\n</tool_call>\nmore").partition("ore")[0], True),
        ('<tool_call>{"name": "edit", "arguments": {"new": "print("b")", "old": "a"}}</tool_call>', False),
        ('<tool_call>{"name": "edit", "arguments": {"old": "a", "new": "b" "c"}}</tool_call>', False),
        ('<|tool_call_start|>[edit("a", new="b")]<|tool_call_end|>', False),
    ],
)
def test_a_call_whose_values_are_in_doubt_does_not_run(text, cut):
    assert split(text, cut=cut)[2] == [None]


def test_a_closing_tag_in_the_words_after_a_call_is_no_part_of_it():
    for form in (xml, minicpm):
        assert split(f"{form(**WHOLE)}\nSee </function>.") == ("See </function>.", "", [WHOLE])


def test_python_calls_may_be_several_with_real_line_ends_and_json_words():
    text = "<|tool_call_start|>[edit(old='a\nb', all=true), edit(lines=null)]<|tool_call_end|>"
    assert split(text)[2] == [{"old": "a\nb", "all": True}, {"lines": None}]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Hm.{CALL}\nWait.", ("", "Hm.Wait.", [WHOLE])),
        (f"Hm.{CALL}", ("", "Hm.", [WHOLE])),
        (f"Hm.{CALL}\n</think>\nOn it.", ("On it.", "Hm.", [WHOLE])),
        (f"Hm.{xml(old='draft')}</think>{CALL}", ("", "Hm.", [WHOLE])),
        (f"Hm.{CALL}\nNo need.</think>It is fine.", ("It is fine.", "Hm.No need.", [])),
    ],
)
def test_a_call_before_the_end_of_thinking_runs_unless_it_was_a_draft(text, expected):
    assert split(*text, thinking_until="</think>") == expected


@pytest.mark.parametrize(
    "text",
    [
        f"Qwen writes:\n```xml\n{CALL}\n```\nThat is all.",
        f"It writes `{CALL}`.",
        "A slip: ` and no more.",
        f"It writes `{minicpm(**WHOLE)}`.",
        "The <tool_call> tag holds <function=NAME> and more. #include <functional>",
    ],
)
def test_an_answer_about_the_syntax_stays_an_answer(text):
    assert split(*text) == (text, "", [])
    assert split(f"{text}\n{CALL}") == (f"{text}\n", "", [WHOLE])


MIXED = (
    f"<think>a `<tool_call>{{` b</think> A <tool_call> tag.\n```\n{CALL}\n```\n{lfm2(**WHOLE)} and\n{CALL}<tool_call>"
)


@given(st.lists(st.integers(0, len(MIXED)), max_size=40))
def test_how_a_reply_arrives_does_not_matter(cuts):
    pieces = [MIXED[start:end] for start, end in itertools.pairwise([0, *sorted(cuts), len(MIXED)])]
    assert split(*pieces) == (
        f"A <tool_call> tag.\n```\n{CALL}\n```\nand\n",
        "a `<tool_call>{` b",
        [WHOLE, WHOLE, None],
    )


def test_calls_without_tags_are_read_by_the_same_rules():
    def read(text):
        calls = [mended(call, {"edit": EDIT.schema}) for call in calls_in_text(text, ["edit"])[1]]
        return [None if call.error else call.arguments for call in calls]

    assert read("[edit(old='```python', all=true)]") == [{"old": "```python", "all": True}]
    assert read(f"```xml\n{xml(old='1', all='true')}\n```") == [{"old": "1", "all": True}]
    assert read("edit(lines='12')") == [{"lines": ["12"]}]
    assert read('{"name": "edit", "arguments": {"lines": [{"a": 1}') == read('{"name": "edit", "old": {}') == [None]
