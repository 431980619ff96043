"""Reading and writing speed through the whole pipeline, beside bare llama-cpp-python and llama-server.

python -m benchmarks.generation [--model NAME] [--questions N] [--max-output N]

Prompt lookup is off, as it is for the peers; benchmarks.waits measures it.
"""

import argparse
import asyncio
import statistics
import time
from collections import defaultdict

from benchmarks.harness import fresh_hearth, package, print_machine
from benchmarks.llama_peers import Bare, Server, peers
from benchmarks.turns import play
from hearth.configs.paths import find_models
from hearth.services.agent.context.shipped import PROMPTS
from hearth.services.lib.models.catalog import weights_of

SUBJECTS = (
    *("a request is dispatched to a view", "a blueprint is registered", "the session cookie is saved"),
    *("a template is rendered", "the configuration is loaded from a file", "an error handler is found"),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--questions", type=int, default=4)
    parser.add_argument("--max-output", type=int, default=48)
    arguments = parser.parse_args()
    print_machine()
    folder, limit = package("flask==3.1.3"), arguments.max_output
    settings = {"HEARTH_INFERENCE_MAX_OUTPUT": str(limit), "HEARTH_INFERENCE_LOOKUP": "false"}
    settings["HEARTH_ANSWER_SOURCE_TOKENS"] = "400"
    rates = defaultdict(list)
    with (
        fresh_hearth(HEARTH_MODEL=arguments.model, **settings) as hearth,
        peers(weights_of(arguments.model, find_models())) as others,
    ):
        others.append(Bare(weights_of(arguments.model, find_models()), flash=True))
        hearth.run("index", folder)
        hearth.run("-C", folder, "-p", "Hello")
        for peer in others:
            peer.reply([{"role": "user", "content": "Hello"}], 4)
        for subject in SUBJECTS[: arguments.questions]:
            turn = asyncio.run(play(hearth, folder, f"Explain step by step how {subject}."))
            stats = turn.finished.stats
            # The first word is held until the token after it, so two tokens are out when the clock starts.
            rates["Hearth"].append((stats.read_tokens_per_s, (stats.output_tokens - 2) / turn.writing_s))
            time.sleep(1.5)  # for Hearth to save its state, which would slow the peer
            messages = [{"role": "system", "content": PROMPTS["system"]}, {"role": "user", "content": turn.prompt}]
            for peer in others:
                # conda-forge builds llama-server without vector instructions, so once is all that there is time for.
                if not (isinstance(peer, Server) and rates[peer.name]):
                    rates[peer.name].append(
                        peer.reply(messages, 12 if isinstance(peer, Server) else limit, cached=False)[-2:]
                    )
            print("; ".join(f"{name} {rows[-1][0]:.0f}/{rows[-1][1]:.1f}" for name, rows in rates.items()), flush=True)
    for column, doing in enumerate(("read", "write")):
        medians = {name: statistics.median(row[column] for row in rows) for name, rows in rates.items()}
        ratio = medians["Hearth"] / max(medians[peer.name] for peer in others)
        figures = ", ".join(f"{name} {rate:.1f}" for name, rate in medians.items())
        print(f"{doing}, tokens/s: {figures}; {ratio:.2f} of the faster peer")


if __name__ == "__main__":
    main()
