"""Hybrid and sliding-window models, as llama.cpp really runs them."""

from contextlib import closing

import llama_cpp
import numpy as np
import pytest

from benchmarks.rereading import tool_steps
from hearth.bus.messages.inference import Message
from hearth.services.inference.local.engine import CPU, Engine, Setup
from hearth.services.inference.local.vocabulary import Vocabulary
from tests.support.replies import FRANCE, READ, generate
from tests.support.tiny_models import ARCHITECTURES, WINDOW, template, tiny_model

TEXT = np.random.default_rng(0).integers(0, 256, 4 * WINDOW).tolist()


@pytest.fixture(scope="module", params=ARCHITECTURES)
def model(request, tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("tiny") / f"{request.param}.gguf", request.param, template("xml"))


def engine_of(model):
    return closing(Engine(Setup(model, (0, 0), 512, 1, 0, CPU, 3), lambda: True))


def logits_after(engine, token):
    engine.feed([token])
    return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(engine.context, -1), (256,)).copy()


def test_taking_back_a_guess_or_a_reply_leaves_the_state_as_if_it_was_never_read(model, tmp_path):
    with engine_of(model) as straight, engine_of(model) as engine:
        assert (engine.rewinds, engine.rollback >= 3) == (False, True)
        for one in (straight, engine):
            one.feed(TEXT[:50])
        for at, right in zip(range(50, 110, 5), [0, 1, 2] * 4, strict=True):
            engine.feed(TEXT[at : at + 1 + right] + [7] * (3 - right), every_output=True)
            engine.rewind(at + 1 + right)
            if at % 2:  # what is saved, too, must be the state after the rewind
                engine.write_state(tmp_path / "state")
                engine.read_state(tmp_path / "state")
            engine.feed(TEXT[at + 1 + right : at + 4])
            engine.take_checkpoint()
            engine.feed(TEXT[: 2 * WINDOW])
            engine.feed([1, 2, 3], every_output=True)
            engine.rewind(len(engine.tokens) - 2)
            engine.restore()
            straight.feed(TEXT[at : at + 4])
            assert engine.tokens == straight.tokens
            assert np.allclose(logits_after(engine, TEXT[at + 4]), logits_after(straight, TEXT[at + 4]), atol=0.03)
        engine.feed([7])
        straight.feed([8])
        assert not np.allclose(logits_after(engine, 1), logits_after(straight, 1), atol=0.1)  # one token would show


async def test_tool_steps_are_read_once_whatever_comes_between_them(shared, model):
    async def between(number):
        if number == 2:
            await generate(bus, [Message("user", "A question of the agent's own")], 2, internal=True)
        if number == 5 and model.stem == "qwen35":
            shared.run("restart", "inference")

    async with shared.bus(model=str(model), **{"inference.context": 8192, "inference.threads": 1}) as bus:
        steps = await tool_steps(bus, between)
        assert (steps.read, steps.needed > 3000) == (pytest.approx(steps.needed, rel=0.01), True)
        later = [*steps.messages[:2], Message("assistant", "Done."), *FRANCE]
        usage = (await generate(bus, later, 1, tools=steps.tools)).usage
        assert usage.prompt_tokens - usage.cached_tokens < 80


async def test_prompt_lookup_changes_no_text_and_needs_no_disk(shared, model):
    texts = set()
    for lookup in (True, False):
        settings = {"inference.lookup": lookup, "inference.threads": 1, "inference.cache_megabytes": 0}
        async with shared.bus(model=str(model), **settings) as bus:
            # With four tokens that recur, a guess is always at hand, and often wrong.
            options = {"tools": (READ,), "grammar": 'root ::= ("-+-+" [a-h] [a-h]? "." [0-9]){20}'}
            answer = await generate(bus, FRANCE, 200, **options)
            again = await generate(bus, FRANCE, 200, **options)
        texts |= {answer.text, again.text}
        assert again.usage.prompt_tokens - again.usage.cached_tokens == 1
    assert [len(set(text)) > 3 for text in texts] == [True]
    assert bool(Vocabulary(model).recurrent_bytes) == (model.stem != "gemma3")
