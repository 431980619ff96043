"""Over ten turns: the share of tokens read that had been read before, and the wait for a short follow-up.

python -m benchmarks.rereading [--model NAME] [--background] [--context N]
python -m benchmarks.rereading --tool-steps [--model NAME] [--background]

The peers get the same messages. With --context, which makes Hearth drop old turns, they are left out.
With --tool-steps it is one turn of eight fixed calls and their results. The model writes a few tokens at each step, and
the next prompt has the fixed call in their place, as when a template rewrites a reply. With LLAMA_NO_REWIND=1 any model
counts as one that cannot rewind.
"""

import argparse
import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Hearth, fresh_hearth, package, print_machine
from benchmarks.llama_peers import Bare, Server, peers
from benchmarks.turns import play
from hearth.bus.client import Client
from hearth.bus.messages.inference import Generate, Message, ToolCall, ToolSpec, Usage
from hearth.configs.paths import find_models
from hearth.services.agent.context.shipped import PROMPTS
from hearth.services.inference.local.vocabulary import Vocabulary
from hearth.services.lib.models.catalog import weights_of

TURNS = (
    *(
        "How is a request dispatched to a view?",
        "Thanks!",
        "How is a blueprint registered?",
        "What is a decorator in Python?",
    ),
    *(
        "How is the session cookie saved?",
        "How do I sort a list in Python?",
        "How is a template rendered?",
        "Thank you.",
    ),
    *("How is the configuration loaded from a file?", "How do I reverse a string in Python?"),
)
REPLY_TOKENS = 24
PEER_REPLY_TOKENS = 4  # llama-server is slow to write, and shorter replies leave a peer less to read again
SHORT = 40  # new tokens
# What each turn read, and how long its first token took.
Record = list[tuple[int, float]]


def chore(text: str) -> list[dict[str, str]]:
    return [{"role": "system", "content": "List the facts worth remembering."}, {"role": "user", "content": text}]


async def through_hearth(hearth: Hearth, folder: Path, background: bool) -> tuple[Record, list[str]]:
    record, prompts, session = [], [], None
    for question in TURNS:
        turn = await play(hearth, folder, question, session)
        session, stats = turn.finished.session, turn.finished.stats
        if stats.prompt_tokens:  # else the index alone answered
            record.append((stats.prompt_tokens - stats.cached_tokens, turn.first_token_s))
            prompts.append(turn.prompt)
        if background:
            async with hearth.bus(folder) as bus:
                async for _ in bus.stream(Generate([Message(**m) for m in chore(question)], 4, background=True)):
                    pass
        time.sleep(1)  # a person reads
    return record, prompts


class Steps(NamedTuple):
    read: int
    needed: int  # the last prompt, which holds all the others
    messages: list[Message]
    tools: tuple[ToolSpec, ...]


async def tool_steps(bus: Client, between: Callable[[int], Awaitable[None]]) -> Steps:
    schema = {"type": "object", "properties": {"path": {"type": "string"}, "numbered": {"type": "boolean"}}}
    tools = (ToolSpec("read_file", "Read a file.", schema),)
    messages, read = [Message("system", PROMPTS["system"]), Message("user", "Which module adds the tax?")], 0
    for number in range(8):
        call = ToolCall(f"call{number:05}", "read_file", {"path": f"shop/part{number}.py", "numbered": True})
        result = "".join(f"def step_{number}_{line}(total):\n    return total + {line}\n" for line in range(8))
        if number:
            messages += [Message("assistant", "", tool_calls=(call,)), Message("tool", result, tool_call_id=call.id)]
        usage = [event async for event in bus.stream(Generate(messages, 6, tools=tools))][-1]
        assert isinstance(usage, Usage)
        read += usage.prompt_tokens - usage.cached_tokens
        await between(number)
    return Steps(read, usage.prompt_tokens, messages, tools)


async def report_tool_steps(model: str, background: bool) -> None:
    async def between(number: int) -> None:
        if background:
            async for _ in bus.stream(Generate([Message(**m) for m in chore(TURNS[number])], 4, background=True)):
                pass

    with fresh_hearth(HEARTH_MODEL=model, HEARTH_INFERENCE_CONTEXT="8192") as hearth:
        async with hearth.bus(Path.cwd()) as bus:
            read, needed, *_ = await tool_steps(bus, between)
    print(f"Eight tool steps read {read} tokens where {needed} would do: {(read - needed) / read:.1%} read twice")


def through_peer(peer: Bare | Server, prompts: list[str], background: bool) -> Record:
    record, messages = [], [{"role": "system", "content": PROMPTS["system"]}]
    for question, prompt in zip(TURNS, prompts, strict=False):
        messages.append({"role": "user", "content": prompt})
        reply = peer.reply(messages, PEER_REPLY_TOKENS)
        messages.append({"role": "assistant", "content": reply.text})
        record.append((reply.read, reply.first_token_s))
        if background:
            peer.reply(chore(question), 2)
    return record


def new_tokens(vocabulary: Vocabulary, prompt: str) -> int:
    """What a message adds to a conversation, with the template's markup around it."""
    start = [Message("user", "a")]
    longer = vocabulary.prompt([*start, Message("assistant", "b"), Message("user", prompt)])
    return len(longer.text_tokens) - len(vocabulary.prompt(start).text_tokens) - 1


def report(name: str, record: Record, fresh: list[int]) -> None:
    later = list(zip(record[1:], fresh[1:], strict=True))
    again, total = sum(max(0, read - new) for (read, _), new in later), sum(read for read, _ in record)
    short = [waited for (_, waited), new in later if new <= SHORT]
    print(
        f"{name}: {len(record)} turns read {total} tokens, {again} of them again ({again / total:.1%}); first token of "
        f"{len(short)} short follow-ups: median {statistics.median(short):.2f} s, worst {max(short):.2f} s",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--background", action="store_true", help="make another request between the turns")
    parser.add_argument("--context", default="")
    parser.add_argument("--tool-steps", action="store_true", help="one turn of eight tool calls")
    arguments = parser.parse_args()
    print_machine()
    if arguments.tool_steps:
        asyncio.run(report_tool_steps(arguments.model, arguments.background))
        return
    folder, path = package("flask==3.1.3"), weights_of(arguments.model, find_models())
    settings = {"HEARTH_INFERENCE_MAX_OUTPUT": str(REPLY_TOKENS), "HEARTH_ANSWER_SOURCE_TOKENS": "160"}
    with fresh_hearth(HEARTH_MODEL=arguments.model, HEARTH_INFERENCE_CONTEXT=arguments.context, **settings) as hearth:
        hearth.run("index", folder)
        record, prompts = asyncio.run(through_hearth(hearth, folder, arguments.background))
    vocabulary = Vocabulary(path)
    fresh = [new_tokens(vocabulary, prompt) for prompt in prompts]
    report("Hearth", record, fresh)
    if not arguments.context:
        with peers(path) as others:
            for peer in others:
                report(peer.name, through_peer(peer, prompts, arguments.background), fresh)


if __name__ == "__main__":
    main()
