"""Never reading a token twice, with the real 135M model."""

import asyncio
import os
import signal
from contextlib import closing

import pytest

from hearth.bus.messages.inference import Generate, LoadModel, Message, Reading, Text
from hearth.configs.errors import Code
from hearth.services.inference.local.engine import CPU, Engine, Setup
from hearth.services.inference.local.reader import Reader
from hearth.services.inference.local.states import States
from hearth.services.inference.local.vocabulary import Vocabulary
from tests.support.faulty_bus import fails_with
from tests.support.hearth_home import SMALL_MODEL, wait_for
from tests.support.replies import FRANCE, READ, collected, generate

COUNTING = [Message("user", "Continue: " + ", ".join(map(str, range(120))))]


def opening(role):
    return [Message("system", f"{role}, that is what you are. " + "Be exact and brief. " * 12), *FRANCE]


def saved(hearth, kind):
    return list(hearth.home.model_states.glob(f"*/*.{kind}.tokens"))


def unread(usage):
    return usage.prompt_tokens - usage.cached_tokens


async def test_each_prefix_and_the_conversation_outlive_each_other_a_restart_and_a_crash(hearth):
    chat = opening("A helper")
    async with hearth.bus() as bus:
        await bus.call(LoadModel(opening("A planner")[0].content, (READ,)))
        for stop in ("switch", "restart", "crash"):
            before = set(saved(hearth, "chat"))
            answer = await generate(bus, chat, 8)
            chat += [answer.message, Message("user", "And of Italy?")]
            if stop == "restart":
                hearth.run("restart", "inference")
            elif stop == "crash":
                wait_for(lambda before=before: set(saved(hearth, "chat")) - before)
                os.kill(hearth.services()["inference"]["pid"], signal.SIGKILL)
            planned = await generate(bus, [opening("A planner")[0], Message("user", stop)], 2, tools=(READ,))
            assert unread(planned.usage) < 12 < 100 < planned.usage.prompt_tokens
            again = await generate(bus, chat, 8)
            assert (unread(again.usage) < 20, "Rome" in again.text) == (True, True), stop
            chat += [again.message, *FRANCE]


async def test_a_damaged_state_is_read_again(hearth):
    async with hearth.bus() as bus:
        first = await generate(bus, opening("A helper"))
        hearth.run("restart", "inference")
        for state in hearth.home.model_states.glob("*/*.state"):
            state.write_bytes(state.read_bytes()[:5000])
        second = await generate(bus, opening("A helper"))
    assert (second.text, second.usage.cached_tokens) == (first.text, 0)


@pytest.mark.parametrize("moment", [Reading, Text])
async def test_background_work_gives_way_and_neither_loses_its_place(shared, moment):
    notes = [Message("system", moment.__name__ * 20), *COUNTING]
    async with shared.bus() as bus:
        chat = opening("A librarian")
        chat += [(await generate(bus, chat, 8)).message, Message("user", "And of Italy?")]
        stream, events = bus.stream(Generate(notes, 80, background=True)), []
        while not (isinstance(event := await anext(stream), moment) and getattr(event, "done", 1)):
            events.append(event)
        events.append(event)

        async def rest():
            return [event async for event in stream]

        background = asyncio.create_task(rest())
        answer = await generate(bus, chat, 4)
        assert not background.done()
        whole = collected(events + await background)
        assert unread(answer.usage) < 20
        totals = [event.total for event in whole.events if isinstance(event, Reading) and not event.done]
        assert totals[-1] < totals[0] - 30
        assert whole.text == (await generate(bus, notes, 80)).text


async def test_dropping_old_turns_does_not_read_the_kept_ones_again(shared):
    system, old = opening("A guide")[0], [*COUNTING, Message("assistant", "120")]
    kept = Message("user", "My dog is called Bramblewick. " + "He likes long walks in the park. " * 6 + "Say ok.")
    async with shared.bus() as bus:
        answer = await generate(bus, [system, *old, kept], 8)
        shorter = [system, kept, answer.message, Message("user", "What is my dog called?")]
        later = await generate(bus, shorter, prefill="Your dog is called")
    assert (unread(later.usage) < 28, "Bramblewick" in later.text) == (True, True)


def test_a_model_that_cannot_go_back_resumes_from_before_its_last_reply(tmp_path):
    """As a hybrid model must when its template rewrites a reply, by dropping the thinking."""
    vocabulary, engine = Vocabulary(SMALL_MODEL), Engine(Setup(SMALL_MODEL, (0, 0), 1024, 2, 0, CPU), lambda: True)
    engine.rewinds = engine.shifts = False
    with closing(Reader(engine, tmp_path)) as reader:
        reader.disk_limit = 10**8
        first = vocabulary.prompt(opening("A helper"))
        list(reader.read(first.text_tokens, first, lambda: True, lambda: False))
        engine.feed(vocabulary.tokenize("Let me think."))
        second = vocabulary.prompt([*opening("A helper"), Message("assistant", "Paris."), *FRANCE])
        assert reader.recall(second.text_tokens, background=False) == len(first.text_tokens) - 1


@pytest.mark.parametrize("no_rewind", ["", "1"])
async def test_internal_questions_that_take_turns_share_their_system_messages_and_examples(
    shared, monkeypatch, no_rewind
):
    monkeypatch.setitem(shared.env, "LLAMA_NO_REWIND", no_rewind)
    examples = [Message("user", "Is the sea wet? " * 5), Message("assistant", "yes")]
    async with shared.bus() as bus:
        for question in ("Is fire hot?", "Is snow hot?"):
            usages = []
            for number in range(5):
                messages = [opening(f"Judge {number}{no_rewind}")[0], *examples, Message("user", question)]
                usages.append((await generate(bus, messages, choices=("yes", "no"), internal=True)).usage)
    assert max(map(unread, usages)) < 12 < 100 < usages[0].prompt_tokens


async def test_a_model_that_cannot_go_back_reads_a_request_once_for_ever_longer_prefills(shared, monkeypatch):
    monkeypatch.setitem(shared.env, "LLAMA_NO_REWIND", "1")
    messages, said = (
        [opening("A coder")[0], Message("user", "Count on: one, two. " * 10)],
        "I will count on from there, one number at a time. " * 3,
    )
    async with shared.bus() as bus:
        await generate(bus, messages, 4, internal=True)
        second = await generate(bus, messages, 4, prefill=said, internal=True)
        third = await generate(bus, messages, 4, prefill=f"{said}\n```python\n", internal=True)
    assert unread(third.usage) < 10 < unread(second.usage) < 45 < 150 < second.usage.prompt_tokens


def test_branches_leave_room_for_the_conversation(tmp_path):
    states = States(tmp_path, "model")
    for number, kind in enumerate(["chat", *["branch"] * 6]):
        states.save([number], kind, 100, 400, lambda path: path.write_bytes(bytes(100)))
    assert ([0] in states.tokens.values(), [6] in states.tokens.values(), len(states.tokens)) == (True, True, 3)


def test_the_disk_is_bounded_and_background_states_never_displace_a_chats(tmp_path):
    states = States(tmp_path, "model")
    for number, kind in enumerate(["chat", "background", "chat", "chat", "background", "chat"]):
        states.save([number], kind, 100, 300, lambda path: path.write_bytes(bytes(100)))
        assert len(list(tmp_path.glob("*/*.state"))) <= 3
    assert sorted(States(tmp_path, "model").tokens.values()) == [[2], [3], [5]]
    assert States(tmp_path, "another model").tokens == {}


async def test_a_grammar_a_prefill_and_stop_strings_shape_the_reply(shared):
    async with shared.bus() as bus:
        for temperature in (0, 0.8):
            odd = await generate(bus, FRANCE, grammar='root ::= "é§" [0-9]{3}', temperature=temperature)
            assert (odd.text[:2], odd.text[2:].isdigit(), len(odd.text), odd.usage.stop) == ("é§", True, 5, "end")
        city = await generate(bus, FRANCE, prefill="The capital of France is", stop=(".", ","))
        assert (city.text, city.usage.stop) == (" Paris", "stop_string")
        call = '<tool_call>{"name": "read_file", "arguments": {"path": "a"}}</tool_call>'
        forced = await generate(bus, FRANCE, 60, tools=(READ,), grammar='root ::= "' + call.replace('"', '\\"') + '"')
        assert (forced.text, forced.usage.stop, forced.message.tool_calls[0].arguments) == (
            "",
            "tool_calls",
            {"path": "a"},
        )
        with fails_with(Code.USAGE):
            await generate(bus, FRANCE, grammar="root ::= (")


async def test_prompt_lookup_changes_no_text(shared):
    code = (
        "def total(items):\n    result = 0\n    for item in items:\n        result += item.price\n    return result\n"
    )
    texts = set()
    for lookup in (True, False):
        async with shared.bus(**{"inference.lookup": lookup}) as bus:
            prompt = [Message("user", f"Repeat this code:\n```python\n{code}```")]
            texts.add((await generate(bus, prompt, 30, prefill="```python\ndef total(", stop=("```",))).text)
    assert len(texts) == 1
    assert "result += item.price" in texts.pop()
