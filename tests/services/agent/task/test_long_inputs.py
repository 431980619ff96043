"""What does not fit, and what is not good enough: compaction, pieces, and the evaluators' retry."""

import asyncio

from hearth.bus.messages.agent import Compact, Evaluate
from tests.support.scripted_model import code


def _ask(project, request):
    async def run():
        async with project.hearth.bus(project.root) as bus:
            return await bus.call(request)

    return asyncio.run(run())


def test_older_turns_are_compacted_and_recent_ones_kept_whole(guided):
    guided.model.facts["max_model_len"] = 1500
    guided.model.says(lambda _: f"Reply {len(guided.model.requests)}. " + "More words follow. " * 30)
    session = guided.turn("In general, remember that my word is pelican").session
    for number in range(14):
        done = guided.turn(f"In general, how do I round to {number} digits in Python?", session=session)
    sent = [message["content"] for message in guided.model.requests[-1]["messages"]]
    assert sent[-2] == "Reply 14. " + "More words follow. " * 30
    assert any("Earlier in this conversation:\n- User: In general, remember that my word is pelican" in m for m in sent)
    assert not any(message.startswith("Reply 1.") for message in sent)
    assert done.stats.context_limit == 1500
    assert _ask(guided, Compact(session)).compacted == 13


def test_a_reply_with_broken_code_gets_one_second_try_with_the_critique(guided):
    guided.model.says(
        "```python\ndef twice(x)\n    return 2 * x\n```", "```python\ndef twice(x):\n    return 2 * x\n```"
    )
    done = guided.turn("In general, how do I double a number in Python?")
    assert "second try" in done.answer
    assert "syntax error" in guided.model.prompts[1]
    assert len(guided.model.requests) == 2
    assert _ask(guided, Evaluate(done.session)).score == 1


def test_a_risky_new_file_is_written_again(guided):
    guided.model.says(code("def parse(s):\n    return eval(s)"), code("def parse(s):\n    return json.loads(s)"))
    guided.model.reads(plan="create p.py: a function parse(s)")
    assert guided.turn("Create p.py with a function parse(s)").ok
    assert "json.loads" in guided.read("p.py")
    assert "eval runs" in guided.model.prompts[1]
    scored = guided.hearth.run("-C", guided.root, "tool", "evaluate", '{"path": "p.py"}').stdout
    assert scored.startswith("Score 1.00")
