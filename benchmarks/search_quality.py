"""nDCG@10 of `hearth search` beside semble and ripgrep, with ablations and a leave-one-package-out figure.

python -m benchmarks.search_quality LABELS_FOLDER

The folder holds NAME.json for each package below, in the format of semble's benchmark (MinishLab, MIT).
"""

import argparse
import dataclasses
import json
import math
import re
import statistics
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.harness import Hearth, fresh_hearth, package, print_machine
from hearth.configs.paths import find_home, find_models
from hearth.services.embedder.model import Encoder
from hearth.services.lib.codeindex import schema
from hearth.services.lib.codeindex.cards import cards_of
from hearth.services.lib.codeindex.words import STOP_WORDS
from hearth.services.lib.models.catalog import embedding_model
from hearth.services.retriever import lanes, semantic
from hearth.services.retriever.nearest import Nearest
from hearth.services.retriever.ranking import Weights, rank

PACKAGES = {
    "aiohttp": ("aiohttp==3.13.5", "wheel", "aiohttp"),
    "click": ("click==8.3.2", "wheel", "click"),
    "flask": ("flask==3.1.3", "wheel", "flask"),
    "model2vec": ("model2vec==0.8.1", "wheel", "model2vec"),
    "requests": ("requests==2.33.1", "wheel", "requests"),
    "axios": ("axios@1.13.2", "npm", "lib"),
    "redux": ("redux@5.0.1", "npm", "src"),
}
MODEL = embedding_model("minilm")


def ndcg(case: dict, hits: list[tuple[str, int, int]]) -> float:
    targets = [{"path": t} if isinstance(t, str) else t for t in case["relevant"] + case.get("secondary", [])]
    ranks = set()
    for target in targets:
        for position, (path, start, end) in enumerate(hits[:10]):
            overlaps = start <= target.get("end_line", end) and end >= target.get("start_line", start)
            if f"/{target['path']}".endswith(f"/{path}") and overlaps:
                ranks.add(position)
                break
    ideal = sum(1 / math.log2(position + 2) for position in range(min(len(targets), 10)))
    return sum(1 / math.log2(position + 2) for position in ranks) / ideal


def by_ripgrep(folder: Path, query: str) -> list[tuple[str, int, int]]:
    """Whole files, by how many of the query's words they have and then how often."""
    words, times = Counter(), Counter()
    for word in set(re.findall(r"\w+", query.lower())) - STOP_WORDS:
        command = [peers.ripgrep(), "--count", "--ignore-case", "--fixed-strings", "--", word, "."]
        for line in subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.splitlines():
            path, _, count = line.removeprefix("./").rpartition(":")
            words[path] += 1
            times[path] += int(count)
    return [(path, 1, 10**9) for path in sorted(words, key=lambda path: (-words[path], -times[path], path))]


def gathered(hearth: Hearth, folder: Path, cases: list[dict], encoder: Encoder) -> tuple[list, list]:
    """Each query's candidates, to be ranked many ways; and the same with cards that name no neighbours."""
    stored = schema.index_folder(find_home(hearth.environment), str(folder))
    index = schema.open_index(stored, read_only=True)
    vectors = schema.open_vectors(stored, MODEL.name, read_only=True)
    corpus, vocabulary = semantic.Corpus(index, Nearest(vectors), None), lanes.Vocabulary(index)
    plain = {}
    for file, path in index.rows("select id, path from files"):
        for key, card in cards_of(index, file, path, with_neighbours=False).items():
            plain[key] = unit(encoder.encode([card], query=False)[0])
    usual, without = [], []
    for case in cases:
        query = vocabulary.essence(case["query"])
        (vector,) = encoder.encode([query], query=True)
        found, terms = semantic.gather(corpus, semantic.by_text(index, vocabulary, None, query, 10), vector)
        usual.append((case, found, terms))
        without.append(
            (case, [dataclasses.replace(e, similarity=float(plain[e.place.key] @ unit(vector))) for e in found], terms)
        )
    return usual, without


def unit(vector: bytes) -> np.ndarray:
    values = np.frombuffer(vector, np.int8).astype(np.float32)
    return values / np.linalg.norm(values)


def scores(queries: list, weights: Weights) -> list[float]:
    return [
        ndcg(case, [(e.place.path, e.place.start, e.place.end) for _, e in rank(found, terms, weights)[:10]])
        for case, found, terms in queries
    ]


def fitted(queries: list) -> Weights:
    """Coordinate ascent over the weights that rank a topic, from those rules turned off."""
    tunable = ("vectors", "title", "file_name", "file_support", "popularity", "loose_code", "same_file")
    best = dataclasses.replace(Weights(), **dict.fromkeys(tunable, 0.0) | {"vectors": 1.0})
    for name in tunable[::-1] * 2:
        values = (0.5, 0.75, 1, 1.5, 2) if name == "vectors" else (0, 0.1, 0.2, 0.4, 0.6, 0.8)
        best = max((dataclasses.replace(best, **{name: v}) for v in values), key=lambda w: sum(scores(queries, w)))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    labels = parser.parse_args().labels
    print_machine()
    results = {tool: {} for tool in ("Hearth", "semble", "ripgrep")}
    candidates, plain = {}, []
    with fresh_hearth() as hearth:
        for name, (requirement, kind, inner) in PACKAGES.items():
            folder, cases = package(requirement, kind) / inner, json.loads((labels / f"{name}.json").read_text())
            queries = [case["query"] for case in cases]
            hearth.run("index", folder)
            lines = hearth.run("-C", folder, "search", "-", stdin="\n".join(map(json.dumps, queries))).splitlines()
            answers = {
                "Hearth": [[(h["path"], h["start"], h["end"]) for h in json.loads(line)["hits"]] for line in lines],
                "semble": [answer["hits"] for answer in peers.semble(folder, queries)["answers"]],
                "ripgrep": [by_ripgrep(folder, query) for query in queries],
            }
            for tool, found in answers.items():
                results[tool][name] = list(map(ndcg, cases, found))
            candidates[name], without = gathered(hearth, folder, cases, Encoder(MODEL, MODEL.location(find_models())))
            plain += without

    print(f"{'':10}" + "".join(f"{name:>10}" for name in [*PACKAGES, "all"]))
    for tool, by_package in results.items():
        columns = [*by_package.values(), [score for column in by_package.values() for score in column]]
        print(f"{tool:10}" + "".join(f"{statistics.mean(column):10.3f}" for column in columns))
    everything = [query for queries in candidates.values() for query in queries]
    print(f"\nranking alone, with no routing: {statistics.mean(scores(everything, Weights())):.3f}")
    for field in dataclasses.fields(Weights):
        print(f"without {field.name}: {statistics.mean(scores(everything, Weights(**{field.name: 0.0}))):.3f}")
    print(f"without neighbours on cards: {statistics.mean(scores(plain, Weights())):.3f}")
    only_vectors = [statistics.mean(scores(queries, Weights(words=0))) for queries in (everything, plain)]
    print("without words, with and without neighbours on cards: {:.3f}, {:.3f}".format(*only_vectors))
    held_out = []
    for name, queries in candidates.items():
        held_out += scores(queries, fitted([q for other in candidates if other != name for q in candidates[other]]))
    print(f"leave one package out: {statistics.mean(held_out):.3f}")


if __name__ == "__main__":
    main()
