"""A local model's calls under llama.cpp's own grammar engine."""

from contextlib import closing

import pytest

from hearth.bus.messages.inference import DescribeModel, Message, ToolCall, ToolSpec
from hearth.services.inference.local.call_guard import CallGuard
from hearth.services.inference.local.sampler import Sampler
from hearth.services.inference.local.vocabulary import Vocabulary
from hearth.services.inference.markup import Splitter
from hearth.services.lib.models.catalog import Sampling
from tests.services.inference.test_call_forms import EDIT, FORMS, WHOLE, hermes, lfm2, minicpm, xml
from tests.support.replies import FRANCE, generate
from tests.support.tiny_models import CALLS, template, tiny_model

END = "<|im_end|>"
STRICT = ToolSpec("edit", "", EDIT.schema | {"required": ["old", "new"]})
SWITCH = {"side": {"enum": ["left", "right"]}, "on": {"type": "boolean"}}
TOOLS = tuple(ToolSpec(name, "", {"properties": SWITCH, "required": list(SWITCH)}) for name in ("lamp", "fan"))


@pytest.fixture(scope="module")
def vocabulary(tmp_path_factory):
    return Vocabulary(tiny_model(tmp_path_factory.mktemp("tiny") / "m.gguf", "gemma3", template("xml")))


def allowed_part(vocabulary, reply):
    """How much of a reply a model could write."""
    splitter, written = Splitter(may_think=False, tools=[STRICT]), ""
    with closing(Sampler(vocabulary, Sampling())) as sampler:
        guard = CallGuard(sampler, [STRICT])
        for token in vocabulary.tokenize(reply, markup=True):
            if not sampler.allows(token):
                break
            sampler.accept(token)
            written += (piece := vocabulary.piece(token, markup=True).decode())
            list(splitter.feed(piece))
            guard.follow("".join(splitter.calling))
    return written


@pytest.mark.parametrize("form", FORMS)
def test_the_grammar_never_changes_a_value(vocabulary, form):
    for value in (
        "",
        "a\n</parameter>\n</b>",
        "x\n</function>\ny",
        "a[b[0]]>1",
        'say("hi")',
        xml(a=1, b=2),
        hermes(a=1),
    ):
        reply = f"Like `{form(bad=1)}`:\n{form(lines=[1], new=value, old=value, all=True)}\n{form(**WHOLE)}{END}"
        assert allowed_part(vocabulary, reply) == reply
    not_offered = form(anything="goes").replace("edit", "other") + END
    assert allowed_part(vocabulary, not_offered) == not_offered


@pytest.mark.parametrize("form", FORMS)
def test_the_grammar_bars_what_is_no_call_of_the_tool(vocabulary, form):
    def stops_at(reply, wrong):
        return allowed_part(vocabulary, reply) == reply[: reply.rindex(wrong)]

    assert stops_at(form(old="a", wrong="b"), "wrong")
    assert stops_at(form(old="a", new="b", all=77), "77")
    assert stops_at(f"{form(**WHOLE)}\n{form(old='a', wrong='b')}", "wrong")
    assert stops_at(form(old="a", new="half").partition("lf")[0] + END, END)
    for reply in (form(all=True), form(old="a", new="b").replace("new", "old")):
        assert allowed_part(vocabulary, reply) != reply


def test_an_argument_too_many_does_not_join_the_value_before_it(vocabulary):
    reply = xml(all=True, lines=[], old="a", new="b", extra="c")
    assert allowed_part(vocabulary, reply) == reply


def test_a_quote_that_is_not_escaped_does_not_end_the_value(vocabulary):
    """The call is refused later. Barring the next letter would make a whole call of half the value."""
    for reply in (hermes(old="a", new="f(§x§)").replace("\\u00a7", '"'), lfm2(old="a", new="f(§x§)").replace("§", "'")):
        assert allowed_part(vocabulary, reply) == reply


@pytest.mark.parametrize("form", [*CALLS, "CALL {{ call.name }}"])
async def test_even_random_weights_make_a_valid_call_in_their_templates_form(shared, tmp_path, form):
    model = tiny_model(tmp_path / "m.gguf", "qwen35", template(form), terse=True)
    assert Vocabulary(model).call_form == (form if form in CALLS else None)
    async with shared.bus(model=str(model), **{"inference.threads": 1}) as bus:
        assert (await bus.call(DescribeModel())).tools == (form in CALLS)
        call = (await generate(bus, FRANCE, 1500, tools=TOOLS, require_tool=True)).message.tool_calls[0]
        cut = await generate(bus, FRANCE, 12, tools=TOOLS, require_tool=True)
    assert (call.error, call.name in ("lamp", "fan"), type(call.arguments["on"])) == ("", True, bool)
    assert call.arguments["side"] in ("left", "right")
    assert [(one.arguments, "incomplete" in one.error) for one in cut.message.tool_calls] == [({}, True)]


def test_a_control_token_in_an_earlier_call_stays_text(vocabulary):
    def ends(text):
        call = Message("assistant", "", tool_calls=(ToolCall("1", "edit", {"new": text}),))
        tokens = vocabulary.prompt([*FRANCE, call, Message("tool", "Done.")], [EDIT]).text_tokens
        return sum(map(vocabulary.ends_reply, tokens))

    assert ends(END) == ends(minicpm(**WHOLE)) == 3
