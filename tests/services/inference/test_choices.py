"""Scored choices, required tool calls and policies, with the real 135M model."""

import pytest

from hearth.bus.messages.inference import DescribeModel, Message, Scored, Text, Usage
from hearth.configs.errors import Code
from hearth.services.lib.models.catalog import chat_models, default_policy
from tests.support.faulty_bus import fails_with
from tests.support.hearth_home import SMALL_MODEL
from tests.support.replies import FETCH, FRANCE, READ, generate

CAPITAL = "The capital of France is"
CITIES = (" Rome", " Paris", " Lyon")


async def scores(bus, choices, prefill=CAPITAL, messages=FRANCE, **options):
    scored, text, usage = (await generate(bus, messages, 1, prefill=prefill, choices=choices, **options)).events[-3:]
    assert (type(scored), type(usage)) == (Scored, Usage)
    assert sum(scored.probabilities) == pytest.approx(1)
    assert text == Text(choices[scored.probabilities.index(max(scored.probabilities))])
    return scored


async def test_choices_are_scored_without_writing(shared):
    async with shared.bus() as bus:
        scored = await scores(bus, CITIES, thinking="high")
        assert (scored.exact, scored.probabilities[1] > 0.9, min(scored.probabilities) > 0) == (True, True, True)
        # The space joins the city's token, wherever the caller put it.
        moved = await scores(bus, tuple(city.strip() for city in CITIES), f"{CAPITAL} ")
        assert moved.probabilities == pytest.approx(scored.probabilities, abs=0.01)
        usage = (await generate(bus, FRANCE, prefill=CAPITAL, choices=CITIES)).usage
        assert (usage.output_tokens, usage.prompt_tokens - usage.cached_tokens) == (0, 1)
        assert (await scores(bus, (" Lyon",))).probabilities == [1]


@pytest.mark.parametrize("no_rewind", ["", "1"])
async def test_choices_may_share_tokens_or_start_with_another(shared, monkeypatch, no_rewind):
    monkeypatch.setitem(shared.env, "LLAMA_NO_REWIND", no_rewind)
    async with shared.bus() as bus:
        choices = (" Spain is Madrid", " France is Rome", " France is Paris", " Spain is Oslo")
        madrid, rome, paris, oslo = (await scores(bus, choices, "The capital of")).probabilities
        assert (paris > 0.9, paris > 20 * rome, madrid > 20 * oslo) == (True, True, True)
        assert (await scores(bus, (" Paris Hilton", " Paris"))).probabilities[1] > 0.9
        assert (await scores(bus, (" France", " France is"), "The capital of")).probabilities[1] > 0.5


async def test_a_required_call_names_an_offered_tool(shared):
    async with shared.bus() as bus:
        answer = await generate(bus, [Message("user", "Read a.py")], 30, tools=(READ, FETCH), require_tool=True)
    assert answer.message.tool_calls[0].name in ("read_file", "fetch_page")


@pytest.mark.parametrize(
    "options",
    [
        {"choices": ("a", "a")},
        {"choices": ("a", "")},
        {"choices": ("a", "b"), "grammar": 'root ::= "a"'},
        {"require_tool": True},
        {"require_tool": True, "tools": (READ,), "prefill": "I"},
    ],
)
async def test_a_request_that_cannot_be_met_is_refused(shared, options):
    async with shared.bus() as bus:
        with fails_with(Code.USAGE):
            await generate(bus, FRANCE, **options)


async def test_the_policy_comes_from_the_catalog_or_else_from_size_and_tools(shared, tmp_path):
    (tmp_path / "mine.gguf").symlink_to(SMALL_MODEL)
    for model, policy in {"smollm2-135m": "none", str(tmp_path / "mine.gguf"): "guided"}.items():
        async with shared.bus(model=model) as bus:
            assert (await bus.call(DescribeModel())).policy == policy
    unlisted = [(True, 0), (True, 8 * 10**9), (True, 4 * 10**9), (False, 70 * 10**9)]
    assert [default_policy(*facts) for facts in unlisted] == ["native", "native", "guided", "guided"]
    assert all(row.billions > 6.5 and "tools" in row.roles for row in chat_models().values() if row.policy == "native")
