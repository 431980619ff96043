"""SWE-QA (Peng et al.): whether a source is in a file of the reference answer, and how many of its names are given.

python -m benchmarks.answers_swe_qa CLONES PROJECT... [--model NAME] [--evidence] [--every N] [--home FOLDER]

CLONES has a clone of peng-weihan/SWE-QA-Bench, and one of each project. A reference's names are those that it has in
backticks, that the project defines as a function or a class, and that the question lacks.
"""

import argparse
import asyncio
import json
import re
import statistics
import subprocess
from pathlib import Path

from benchmarks.answers import Answer, add_arguments, ask, hearth_for, tree_of
from benchmarks.harness import print_machine


def load(clones: Path, project: str) -> tuple[Path, list[dict]]:
    """The project's tree, and its questions, each with the `files` and `names` of its reference."""

    def read(path: str) -> list[str]:
        command = ["git", "-C", clones / "SWE-QA-Bench", "show", f"HEAD:{path}"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\n")

    url, commit = next(line.split() for line in read("repo_commit.txt") if f"/{project} " in line)
    folder = tree_of(clones, project, url, commit)
    texts = (path.read_text(errors="replace") for path in folder.rglob("*.py") if path.is_file())
    defined = {name for text in texts for name in re.findall(r"(?m)^\s*(?:async def|def|class) (\w+)", text)}
    cases = [json.loads(line) for line in read(f"Benchmark/{project}.jsonl") if line.strip()]
    for case in cases:
        quoted = re.findall(r"`([^`\n]+)`", re.sub(r"(?s)```.*?```", "", case["answer"]))
        words = {word for quote in quoted for word in re.findall(r"\w+", quote) if not quote.endswith(".py")}
        case["names"] = (words & defined) - set(re.findall(r"\w+", case["question"]))
        case["files"] = set(re.findall(r"[\w./-]+\.py\b", case["answer"]))
    return folder, cases


def has_the_file(case: dict, answer: Answer) -> bool:
    return any(
        f"/{s.path}".endswith(f"/{file}") or file.endswith(f"/{s.path}")
        for s in answer.sources
        for file in case["files"]
    )


def share_of_names(case: dict, text: str) -> float:
    return len(case["names"] & set(re.findall(r"\w+", text))) / len(case["names"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("projects", nargs="+")
    arguments = parser.parse_args()
    print_machine()
    results = []
    with hearth_for(arguments) as hearth:
        for project in arguments.projects:
            folder, cases = load(arguments.clones, project)
            hearth.run("index", folder)
            for case in cases[:: arguments.every]:
                answer = asyncio.run(ask(hearth, folder, case["question"], only_evidence=arguments.evidence))
                results.append((case, answer))
                filed = has_the_file(case, answer) if case["files"] else "no file"
                print(f"{case['question']}\n       {filed} {answer.prose!r} {answer.tokens}", flush=True)
    filed, named = ([(case, answer) for case, answer in results if case[key]] for key in ("files", "names"))
    print(f"\n{len(results)} questions. The right file: {sum(has_the_file(*one) for one in filed)} of {len(filed)}")
    share = statistics.mean(share_of_names(case, f"{answer.prose}\n{answer.evidence}") for case, answer in named)
    print(f"the reference's names: {share:.2f}, over {len(named)} questions")
    lines = [sum(len(source.text.splitlines()) for source in answer.sources) for _, answer in results]
    print(f"lines of code shown, median: {statistics.median(lines):.0f}")
    if not arguments.evidence:
        outside = [re.sub(r"(?s)```.*?```", " ", f"{answer.prose}\n{answer.evidence}") for _, answer in results]
        print(f"the same without the code: {statistics.mean(share_of_names(c, a.prose) for c, a in named):.2f}")
        print(f"words besides the code, most: {max(len(text.split()) for text in outside)}")
        print(f"tokens read, median: {statistics.median(answer.tokens for _, answer in results):.0f}")


if __name__ == "__main__":
    main()
