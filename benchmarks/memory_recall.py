"""Evidence recall@10 on long conversations, with no chat model.

python -m benchmarks.memory_recall FOLDER            through `hearth memory import` and `hearth memory recall -`
python -m benchmarks.memory_recall FOLDER --ablate   each row fitted on all conversations but the one that it scores
python -m benchmarks.memory_recall FOLDER --fit      the [fitted] table of services/memory/retrieval/ranking.toml

FOLDER holds NN.turns.jsonl and NN.questions.jsonl, such as those of LoCoMo (Maharana et al., ACL 2024).
"""

import argparse
import dataclasses
import json
import pickle
import statistics
import tempfile
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import CACHE, fresh_hearth
from hearth.configs.paths import find_models
from hearth.services.embedder.model import Encoder
from hearth.services.lib.models.catalog import embedding_model, installed
from hearth.services.memory.retrieval import lanes, query, ranking
from hearth.services.memory.state import transfer
from hearth.services.memory.state.store import Store
from hearth.services.memory.storage.records import Viewer
from hearth.services.memory.storage.vectors import units

K = 10
SHRINKAGE = 2.0
NEIGHBOURS = ("_answered", "_before", "_after", "_passage")
CONVERSATION = ("_conversation", "_first_use")
ABLATIONS: dict[str, Callable[[str], bool]] = {
    "everything": lambda _: True,
    "without the graph lane (vectors alone)": lambda name: name == "meaning",
    "words and vectors, with no link or other signal": lambda name: name in ("meaning", "words"),
    "without links: turns, conversations, entities, concepts": lambda name: (
        not name.endswith(NEIGHBOURS + CONVERSATION) and not name.startswith("entity")
    ),
    "without neighbouring turns": lambda name: not name.endswith(NEIGHBOURS),
    "without the conversation's score": lambda name: not name.endswith(CONVERSATION),
    "without entities": lambda name: not name.startswith("entity"),
    "without words": lambda name: "words" not in name,
    "without the named speaker": lambda name: not name.startswith("speaker"),
    "without dates": lambda name: not name.startswith("date"),
    "without the form of the answer": lambda name: not name.startswith(("answer", "form")),
}


class Case(NamedTuple):
    conversation: str
    evidence: lanes.Evidence
    gains: np.ndarray  # each candidate's share of the question's evidence


class CachedEncoder:
    def __init__(self) -> None:
        entry = embedding_model("minilm")
        self._encoder = Encoder(entry, installed(entry, find_models()))
        self._file = CACHE / "memory-vectors.pickle"
        self._known: dict[str, bytes] = pickle.loads(self._file.read_bytes()) if self._file.exists() else {}

    def __call__(self, texts: Sequence[str]) -> list[bytes]:
        missing = sorted(set(texts) - self._known.keys(), key=len)
        for batch in (missing[at : at + 16] for at in range(0, len(missing), 16)):
            self._known.update(zip(batch, self._encoder.encode(batch, query=False), strict=True))
        if missing:
            CACHE.mkdir(parents=True, exist_ok=True)
            self._file.write_bytes(pickle.dumps(self._known))
        return [self._known[text] for text in texts]


def questions_of(turns: Path) -> list[Any]:
    return [json.loads(line) for line in Path(str(turns).replace(".turns.", ".questions.")).read_text().splitlines()]


def through_the_command(files: list[Path]) -> None:
    shares = []
    for turns in files:
        questions = questions_of(turns)
        with fresh_hearth() as hearth:
            seconds = hearth.timed("memory", "import", turns)
            asked = "".join(json.dumps(one["question"]) + "\n" for one in questions)
            answers = map(json.loads, hearth.run("memory", "recall", "-", "-k", K, stdin=asked).splitlines())
        found = [
            len({hit["id"] for hit in answer["hits"]} & set(one["evidence"])) / len(one["evidence"])
            for one, answer in zip(questions, answers, strict=True)
        ]
        print(
            f"{turns.name:20} {statistics.mean(found):.3f}  {len(found)} questions, imported in {seconds:.0f} s",
            flush=True,
        )
        shares += found
    print(f"{'all':20} {statistics.mean(shares):.3f}  {len(shares)} questions")


def cases_of(turns: Path, embed: CachedEncoder) -> list[Case]:
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder, "memory.db"), str(CACHE))
        transfer.load(store, turns.read_text(), turns.name, transfer.Defaults())
        while store.behind("read"):
            store.read_some()
        while wanted := [one for one in store.wanted() if one.table == "records"]:
            store.place(wanted, embed([one.text for one in wanted]))
        questions, cases = questions_of(turns), []
        queries = [query.parse(one["question"], store.timeline.speakers, date.today()) for one in questions]
        for one, asked, vector in zip(questions, queries, units(embed([q.meaning for q in queries])), strict=True):
            evidence = lanes.gather(store, asked, vector, store.timeline.visible(Viewer("")), K)
            seqs = [record.seq for record in map(store.records.named, one["evidence"]) if record]
            cases.append(Case(turns.name, evidence, np.isin(evidence.seqs, seqs) / len(one["evidence"])))
        store.file.close()
        return cases


def fit(cases: list[Case], names: list[str]) -> dict[str, float]:
    """The weights under which a softmax of the scores best predicts the evidence, by Newton's method."""
    signals = np.concatenate([np.stack([case.evidence.signals[name] for name in names], 1) for case in cases])
    gains = np.concatenate([case.gains for case in cases]).astype(np.float32)
    sizes = [len(case.gains) for case in cases]
    starts = np.cumsum([0, *sizes[:-1]])
    totals, weights = np.add.reduceat(gains, starts), np.zeros(len(names), np.float32)
    for pace in (0.3, 0.5, 0.7, 1, 1, 1, 1):
        scores = signals @ weights
        chances = np.exp(scores - np.repeat(np.maximum.reduceat(scores, starts), sizes))
        chances *= np.repeat(totals / np.add.reduceat(chances, starts), sizes)
        weighted = signals * chances[:, None]
        means = np.add.reduceat(weighted, starts) / np.sqrt(np.maximum(totals, 1e-9))[:, None]
        curvature = weighted.T @ signals - means.T @ means + SHRINKAGE * np.eye(len(names))
        weights -= pace * np.linalg.solve(curvature, (chances - gains) @ signals + SHRINKAGE * weights)
    return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True)}


def ablate(cases: list[Case], names: list[str]) -> None:
    print(f"{'':58} rail on  rail off  each conversation")
    for label, keeps in ABLATIONS.items():
        railed: dict[str, list[float]] = {case.conversation: [] for case in cases}
        free = []
        for left_out in railed:
            weights = fit([case for case in cases if case.conversation != left_out], list(filter(keeps, names)))
            for _, evidence, gains in (case for case in cases if case.conversation == left_out):
                railed[left_out].append(gains[ranking.rank(evidence, K, weights)[0]].sum())
                free.append(gains[ranking.rank(dataclasses.replace(evidence, rail=[]), K, weights)[0]].sum())
        each = " ".join(f"{np.mean(shares):.3f}" for shares in railed.values())
        print(
            f"{label:58} {np.concatenate(list(railed.values())).mean():.3f}    {np.mean(free):.3f}     {each}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ablate", action="store_true")
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_args()
    files = sorted(arguments.folder.resolve().glob("*.turns.jsonl"))
    if not (arguments.ablate or arguments.fit):
        through_the_command(files)
        return
    embed = CachedEncoder()
    cases = [case for turns in files for case in cases_of(turns, embed)]
    names = [name for name in cases[0].evidence.signals if name not in ranking.SET]
    if arguments.fit:
        print("[fitted]", *(f"{name} = {weight}" for name, weight in fit(cases, names).items()), sep="\n")
    if arguments.ablate:
        ablate(cases, names)


if __name__ == "__main__":
    main()
