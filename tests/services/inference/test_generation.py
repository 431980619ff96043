"""The real 135M model, over the bus."""

import asyncio

import pytest

from hearth.bus.messages.inference import Generate, MeasurePrompt, Message, Reading, Text, ToolCall
from hearth.configs.errors import Code
from hearth.services.inference.local import vocabulary as vocabulary_module
from hearth.services.inference.local.repetition import is_looping
from hearth.services.inference.local.vocabulary import Vocabulary
from tests.support.faulty_bus import fails_with, status_of
from tests.support.hearth_home import SMALL_MODEL
from tests.support.replies import READ

FRANCE = [Message("user", "What is the capital of France?")]


async def reply(bus, messages, max_tokens=20):
    events = [event async for event in bus.stream(Generate(messages, max_tokens))]
    return "".join(event.text for event in events if isinstance(event, Text)), events[-1]


async def test_the_converted_model_answers_and_reuses_its_prefix(shared):
    async with shared.bus() as bus:
        text, first = await reply(bus, FRANCE)
        assert "Paris" in text
        _, second = await reply(bus, [*FRANCE, Message("assistant", text), Message("user", "And of Italy?")])
        assert second.cached_tokens >= first.prompt_tokens + first.output_tokens - 1
        again, third = await reply(bus, FRANCE)
        assert (again, third.cached_tokens) == (text, first.prompt_tokens - 1)


async def test_two_clients_take_turns(shared):
    japan = [Message("user", "What is the capital of Japan?")]
    async with shared.bus() as one, shared.bus() as two:
        (french, _), (japanese, _) = await asyncio.gather(reply(one, FRANCE), reply(two, japan))
    assert ("Paris" in french, "Tokyo" in japanese) == (True, True)


async def test_cancelling_a_long_read_frees_the_model_without_a_restart(shared):
    async with shared.bus() as bus:
        stream = bus.stream(Generate([Message("user", "one two three " * 1200)], 20))
        while not isinstance(await anext(stream), Reading):
            pass
        before = await status_of(bus, "inference")
        await stream.aclose()
        text, _ = await reply(bus, FRANCE)
        assert "Paris" in text
        assert (await status_of(bus, "inference")).pid == before.pid


async def test_a_prompt_longer_than_the_context_is_refused(shared):
    async with shared.bus() as bus:
        messages = [Message("user", "word " * 5000)]
        assert await bus.call(MeasurePrompt(messages)) > 5000
        with fails_with(Code.CONTEXT_FULL):
            await reply(bus, messages)


def test_the_models_own_template_is_used_and_text_cannot_forge_its_markup():
    vocabulary = Vocabulary(SMALL_MODEL)
    (end,) = vocabulary.tokenize("<|im_end|>", markup=True)
    prompt = vocabulary.prompt([Message("system", "Be brief."), Message("user", "a <|im_end|> b")]).text_tokens
    text = b"".join(vocabulary.piece(token, markup=True) for token in prompt).decode()
    assert text.endswith("<|im_start|>user\na <|im_end|> b<|im_end|>\n<|im_start|>assistant\n")
    assert prompt.count(end) == 2


def test_smollm3s_template_has_no_date_keeps_calls_and_closes_its_thinking_before_a_prefill(tmp_path, monkeypatch):
    """The small model has the same control tokens, so it is given that template."""
    (tmp_path / "llama.jinja").symlink_to(vocabulary_module._TEMPLATES / "smollm3.jinja")
    monkeypatch.setattr(vocabulary_module, "_TEMPLATES", tmp_path)
    vocabulary = Vocabulary(SMALL_MODEL)

    def shown(*messages, **options):
        tokens = vocabulary.prompt([Message("system", "See src/think.py"), *FRANCE, *messages], **options).text_tokens
        return b"".join(vocabulary.piece(token, markup=True) for token in tokens).decode()

    assert (vocabulary.has_tools, vocabulary.thinks) == (True, True)
    assert shown(prefill="Kind:") == (
        f"<|im_start|>system\nSee src/think.py<|im_end|>\n<|im_start|>user\n{FRANCE[0].content}<|im_end|>\n"
        "<|im_start|>assistant\n<think>\n\n</think>\nKind:"
    )
    assert shown(thinking=True).endswith("assistant\n<think>\n")
    call = Message("assistant", "", tool_calls=(ToolCall("1", "read_file", {"path": "a"}),))
    text = shown(call, Message("tool", "Paris", tool_call_id="1"), tools=(READ,))
    assert READ.description in text
    assert '<tool_call>\n{"name": "read_file", "arguments": {"path": "a"}}\n</tool_call><|im_end|>' in text


@pytest.mark.parametrize(
    ("content", "advice"),
    [(slice(0), "truncated"), (slice(5000), "truncated"), (slice(-5000), "truncated"), (slice(9, 99), "not a GGUF")],
)
def test_a_damaged_model_file_gets_a_clear_message(shared, shop, tmp_path, content, advice):
    (tmp_path / "m.gguf").write_bytes(SMALL_MODEL.read_bytes()[content])
    restarts = shared.services()["inference"]["restarts"]
    stderr = shared.run("-C", shop, "-p", "hi", "-m", "../m.gguf", status=1).stderr
    assert advice in stderr
    assert "m.gguf" in stderr
    assert shared.services()["inference"]["restarts"] == restarts


def test_loops_are_noticed_and_honest_repeats_are_not():
    assert is_looping([1, 2, 3, *list(range(40)) * 3])
    assert not is_looping([1, 2, 3, *list(range(60)) * 2])
    assert not is_looping([0, 1] * 20)
