"""Tell ten things in one conversation, stop Hearth, and ask for each in a new conversation, inside a repository.

python -m benchmarks.memory_things [--model NAME] [--sets plain loose]
python -m benchmarks.memory_things --blocks    no chat model: is the answer in the memory block, and is nothing else?
"""

import argparse
import asyncio
import statistics
import subprocess
import tempfile
import time
import tomllib
from pathlib import Path

from benchmarks.harness import Hearth, fresh_hearth, print_machine
from hearth.bus.messages.memory import Brief, Entry, Keep
from hearth.services.lib.tokens import tokens_in

DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
CODE = '''def work(job, name):
    """Do a worker's job on the live server, and release its key."""
    return job.run(name)
'''


def with_the_model(hearth: Hearth, folder: Path, things: list[list[str]]) -> None:
    session: list[str] = []
    for told, _, _ in things:
        reply = hearth.json("-C", folder, "-p", told, *session)
        session = ["--session", reply["session"]]
        print(f"  {told}  {reply['answer'][:100]!r}", flush=True)
    hearth.run("down")
    right = 0
    for _, question, wanted in things:
        reply = hearth.json("-C", folder, "-p", question)
        right += (correct := wanted.lower() in reply["answer"].lower())
        mark = "right" if correct else "WRONG"
        print(f"  {mark} {question}  {reply['answer'][:100]!r}  {reply['stats']['prompt_tokens']} tokens", flush=True)
    print(f"{right} of {len(things)} answered")


async def blocks(hearth: Hearth, folder: Path, things: list[list[str]]) -> None:
    async with hearth.bus(folder) as bus:
        seconds = []

        async def block(text: str, session: str) -> str:
            began, name = time.perf_counter(), f"m{len(seconds)}"
            await bus.call(Keep(session, [Entry(name, "said", text)]))
            briefed = await bus.call(Brief(name, 1000, False))
            seconds.append(time.perf_counter() - began)
            return briefed.notes

        for told, _, _ in things:
            await block(told, "told")
        notes = [await block(question, question) for _, question, _ in things]
        missed = [thing[1] for thing, text in zip(things, notes, strict=True) if thing[2].lower() not in text.lower()]
        needless = [text for text in DATA["unrelated"] if await block(text, text)]
    print(f"  the block holds the answer: {len(things) - len(missed)} of {len(things)}", *missed, sep="\n    missed: ")
    print(f"  a block for an unrelated message: {len(needless)} of {len(DATA['unrelated'])}", *needless, sep="\n    ")
    size, lines = statistics.mean(map(tokens_in, notes)), statistics.mean(text.count("\n") for text in notes)
    print(f"  a block has {lines:.1f} items and about {size:.0f} tokens")
    print(f"  recording and briefing take {statistics.median(seconds) * 1000:.0f} ms (p50)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--sets", nargs="*", default=list(DATA["sets"]), choices=list(DATA["sets"]))
    parser.add_argument("--blocks", action="store_true")
    arguments = parser.parse_args()
    print_machine()
    for name in arguments.sets:
        print(name)
        settings = {"HEARTH_MODEL": arguments.model, "HEARTH_INFERENCE_MAX_OUTPUT": "48"}
        with tempfile.TemporaryDirectory() as folder, fresh_hearth(**settings) as hearth:
            subprocess.run(["git", "init", "-q", folder], check=True)
            Path(folder, "jobs.py").write_text(CODE)
            if arguments.blocks:
                asyncio.run(blocks(hearth, Path(folder), DATA["sets"][name]))
            else:
                with_the_model(hearth, Path(folder), DATA["sets"][name])


if __name__ == "__main__":
    main()
