"""Whether facts stay true in loose wording, and whether coding talk leaves junk in them.

python -m benchmarks.memory_facts pairs [--set tuning]   each pair with no other fact, through the services
python -m benchmarks.memory_facts talk [--set tuning]    messages that hold nothing worth keeping
python -m benchmarks.memory_facts fit                    services/memory/facts/relations.toml, from the tuning pairs

Both statements of a pair are added, as by `hearth memory add`. With --said the later one is said in a conversation,
where Hearth must also tell that it is worth keeping.
"""

import argparse
import asyncio
import hashlib
import pickle
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.harness import CACHE, fresh_hearth, print_machine
from benchmarks.memory_recall import CachedEncoder
from hearth.bus.client import Client
from hearth.bus.messages.memory import Add, Consolidate, Entry, Facts, Keep, Revoke
from hearth.services.memory.facts import questions, relations
from hearth.services.memory.facts.relations import RELATIONS, Opinion, Pair, Relation
from hearth.services.memory.language import remarks
from hearth.services.memory.language.shipped import load
from hearth.services.memory.storage.vectors import units

SHRINKAGE, FOLDS = 0.5, 8


def lines_of(name: str) -> list[str]:
    text = Path(__file__).with_name(f"memory_{name}.txt").read_text(encoding="utf-8")
    return [line for line in text.splitlines() if not line.startswith("#")]


async def say(bus: Client, name: str, text: str) -> None:
    await bus.call(Keep(name, [Entry(name, "said", text)], ends_turn=True))


async def consolidate(bus: Client) -> None:
    async for _ in bus.stream(Consolidate()):
        pass


async def outcome_of(bus: Client, name: str, earlier: str, later: str, *, is_said: bool) -> str:
    if left := tuple(fact.id for fact in await bus.call(Facts())):
        await bus.call(Revoke(left))  # a purge would also erase the model's saved state
    old = {fact.id for fact in (await bus.call(Add(f"Remember: {earlier}"))).facts}
    await (say(bus, name, later) if is_said else bus.call(Add(later, waits=True)))
    await consolidate(bus)
    holding = {fact.id for fact in await bus.call(Facts())}
    if not old:
        return "not stored"
    if old & holding:
        return "add" if holding - old else "repeat"
    return "replace" if holding else "end"


async def pairs(bus: Client, name: str, every: int, *, is_said: bool) -> None:
    outcomes: Counter[tuple[str, str]] = Counter()
    lines = lines_of(f"pairs_{name}")[::every]
    for number, (wanted, earlier, later) in enumerate(line.split(" | ") for line in lines):
        began = time.perf_counter()
        got = await outcome_of(bus, f"p{number}", earlier, later, is_said=is_said)
        outcomes[wanted, got] += 1
        print(f"{wanted:8}{got:8}{time.perf_counter() - began:3.0f} s  {earlier} | {later}", flush=True)
    report(outcomes)


def report(outcomes: Counter[tuple[str, str]]) -> None:
    def count(wanted: tuple[str, ...], got: tuple[str, ...]) -> int:
        return sum(outcomes[one, other] for one in wanted for other in got)

    holds, ends = RELATIONS[:2], RELATIONS[2:]
    print(f"# Right: {sum(outcomes[one, one] for one in RELATIONS)} of {outcomes.total()}.", end=" ")
    print(f"True facts ended: {count(holds, ends)} of {count(holds, RELATIONS)}.", end=" ")
    print(f"Old facts left standing: {count(ends, holds)} of {count(ends, RELATIONS)}.")


async def talk(bus: Client, name: str) -> None:
    messages = lines_of(f"talk_{name}")
    for number, text in enumerate(messages):
        await say(bus, f"t{number}", text)
    print(f"facts before a model has looked: {len(await bus.call(Facts(history=True)))}", flush=True)
    await consolidate(bus)
    facts = await bus.call(Facts(history=True))
    print(*(fact.text for fact in facts), f"{len(facts)} facts from {len(messages)} messages", sep="\n")


def weights_for(signals: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Multinomial logistic regression, by gradient descent."""
    weights = np.zeros((signals.shape[1], len(RELATIONS)))
    for _ in range(2000):
        errors = chances_by(signals, weights) - np.eye(len(RELATIONS))[labels]
        weights -= 0.2 * (signals.T @ errors + SHRINKAGE * weights) / len(labels)
    return weights


def chances_by(signals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scores = np.exp(signals @ weights)
    chances: np.ndarray = scores / scores.sum(1, keepdims=True)
    return chances


async def cached_opinion(bus: Client, model: str, earlier: str, later: str) -> Opinion:
    prompts, answers = load("facts/questions"), []
    for question, words in ((questions.relation_of, {}), (questions.odds_of_holding, prompts["holding"])):
        key = repr((model, prompts["relation"], words, earlier, later))
        if not (path := CACHE / "opinions" / hashlib.sha256(key.encode()).hexdigest()).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(await question(bus, earlier, later)))
        answers.append(pickle.loads(path.read_bytes()))
    return Opinion(*answers[0], answers[1])


async def fit(bus: Client, model: str) -> None:
    embed = CachedEncoder()
    cases: list[tuple[str, Pair, Opinion]] = []
    for wanted, earlier, later in (line.split(" | ") for line in lines_of("pairs_tuning")):
        opinion = await cached_opinion(bus, model, earlier, later)
        vectors = units(embed([earlier, later, *opinion.topics]))
        pair = Pair(earlier, later, remarks.odds_of(later, str(CACHE)), float(vectors[0] @ vectors[1]))
        cases.append((wanted, pair, opinion._replace(cosine=float(vectors[2] @ vectors[3]))))
    labels = np.array([[*RELATIONS].index(wanted) for wanted, _, _ in cases])  # type: ignore[arg-type]
    print(f"# From `python -m benchmarks.memory_facts fit`. The columns are {', '.join(RELATIONS)}.")
    for table in ("code_alone", "with_model"):
        seen = [relations.signals(pair, opinion if table == "with_model" else None) for _, pair, opinion in cases]
        signals, folds = np.array([[*one.values()] for one in seen]), np.arange(len(cases)) % FOLDS
        outcomes: Counter[tuple[str, str]] = Counter()
        for fold in range(FOLDS):
            chances = chances_by(signals, weights_for(signals[folds != fold], labels[folds != fold]))
            for at in np.flatnonzero(folds == fold):
                odds: dict[Relation, float] = dict(zip(RELATIONS, chances[at], strict=True))
                outcomes[cases[at][0], relations.checked(cases[at][1], odds)] += 1
        print(f"\n[{table}]\n# Cross-validated on the tuning pairs:")
        report(outcomes)
        for name, row in zip(seen[0], weights_for(signals, labels), strict=True):
            print(f"{name} = {row.round(2).tolist()}")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["pairs", "talk", "fit"])
    parser.add_argument("--set", choices=["unseen", "tuning"], default="unseen")
    parser.add_argument("--said", action="store_true")
    parser.add_argument("--every", type=int, default=1, help="take a sample of the pairs")
    parser.add_argument("--model", default="smollm2-1.7b")
    arguments = parser.parse_args()
    settings = {"HEARTH_MODEL": arguments.model, "HEARTH_MEMORY_IDLE_SECONDS": "600"}
    with tempfile.TemporaryDirectory() as folder, fresh_hearth(**settings) as hearth:
        async with hearth.bus(Path(folder)) as bus:
            if arguments.job == "fit":
                await fit(bus, arguments.model)
                return
            print_machine()
            await (
                pairs(bus, arguments.set, arguments.every, is_said=arguments.said)
                if arguments.job == "pairs"
                else talk(bus, arguments.set)
            )


if __name__ == "__main__":
    asyncio.run(main())
