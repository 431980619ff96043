"""The other waits: after a restart, behind background work, for a cancel, for a fallback, and for an edit.

python -m benchmarks.waits [--model NAME]
"""

import argparse
import asyncio
import inspect
import socket
import statistics
import textwrap
import time
from pathlib import Path

from benchmarks.harness import Hearth, fresh_hearth, package, print_machine
from benchmarks.llama_peers import peers
from benchmarks.turns import play
from hearth.bus.messages.agent import Notice, Turn
from hearth.bus.messages.inference import Generate, LoadModel, Message, Reading
from hearth.configs.paths import find_models
from hearth.services.agent.context.shipped import PROMPTS
from hearth.services.lib.models.catalog import weights_of
from tests.support.replies import generate

ROUNDS = 3
LONG = [Message("user", inspect.getsource(textwrap)[:7000])]
CODE = inspect.getsource(textwrap.indent)
EDIT = f"Rename the parameter `prefix` to `margin`, and change nothing else:\n```python\n{CODE}```"


async def after_restart(hearth: Hearth, folder: Path, path: Path) -> str:
    first = await play(hearth, folder, "How is a request dispatched to a view?")
    session, waits = first.finished.session, []
    for _ in range(ROUNDS):
        hearth.run("restart", "inference")
        waits.append((await play(hearth, folder, "Thanks!", session)).first_token_s)
    print(f"first token after a restart, {first.finished.stats.prompt_tokens} tokens in: {spread(waits)}")
    turns = [("system", PROMPTS["system"]), ("user", first.prompt), ("assistant", "It is."), ("user", "Thanks!")]
    with peers(path) as others:
        for peer in others:
            waited = peer.reply([{"role": role, "content": text} for role, text in turns], 2).first_token_s
            print(f"  {peer.name}: loads in {peer.load_s:.2f} s, first token at {peer.load_s + waited:.2f} s")
    return session


async def interruptions(hearth: Hearth, folder: Path, session: str) -> None:
    behind, cancels = [], []
    async with hearth.bus(folder) as bus:
        for background in [True] * ROUNDS + [False] * ROUNDS:
            stream = bus.stream(Generate([Message("system", str(time.time())), *LONG], 8, background=background))
            while not isinstance(await anext(stream), Reading):
                pass
            await asyncio.sleep(0.4)
            if background:
                behind.append((await play(hearth, folder, "Thanks!", session)).first_token_s)
            began = time.perf_counter()
            await stream.aclose()
            await bus.call(LoadModel())  # which waits for its turn at the model
            cancels += [] if background else [time.perf_counter() - began]
    print(f"first token while background work is reading: {spread(behind)}")
    print(f"from a cancel in mid-read until the model is free: {spread(cancels)}")


async def fallback(hearth: Hearth, folder: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as mute:
        hearth.run("providers", "add", "mute", f"127.0.0.1:{mute.getsockname()[1]}", "--kind", "ollama")
        hearth.environment["HEARTH_MODEL"], model = "mute:any", hearth.environment["HEARTH_MODEL"]
        for state in ("warm", "cold"):
            if state == "cold":
                hearth.run("down")
            began = time.perf_counter()
            async with hearth.bus(folder) as bus:
                async for event in bus.stream(Turn("Hello")):
                    if isinstance(event, Notice):
                        print(f"fallback from a host that never answers, {state}: {time.perf_counter() - began:.2f} s")
                        break
    hearth.environment["HEARTH_MODEL"] = model


async def lookup(hearth: Hearth, folder: Path) -> None:
    prose = "Explain in a few paragraphs what a closure is, with an example."
    for name, task, prefill in (("an edit", EDIT, "```python\n"), ("prose", prose, "")):
        results = []
        for setting in ("false", "true"):
            hearth.environment["HEARTH_INFERENCE_LOOKUP"] = setting
            async with hearth.bus(folder) as bus:
                results.append(await generate(bus, [Message("user", task)], 160, prefill=prefill))
        off, on = (result.usage.output_tokens / result.usage.write_s for result in results)
        same = "the same" if results[0].text == results[1].text else "another"
        print(f"writing {name}, tokens/s: {off:.1f} without lookup, {on:.1f} with it, and {same} text")


def spread(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s"


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-1.7b")
    model = parser.parse_args().model
    print_machine()
    folder = package("flask==3.1.3")
    with fresh_hearth(HEARTH_MODEL=model, HEARTH_INFERENCE_MAX_OUTPUT="12") as hearth:
        hearth.run("index", folder)
        await interruptions(hearth, folder, await after_restart(hearth, folder, weights_of(model, find_models())))
        await lookup(hearth, folder)
        await fallback(hearth, folder)


if __name__ == "__main__":
    asyncio.run(main())
