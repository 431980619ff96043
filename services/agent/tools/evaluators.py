"""Scores a reply by rule, and says what is wrong with it in words that a model can act on."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hearth.bus.messages.agent import Evaluation
from hearth.services.agent.context.fences import blocks_of, file_for
from hearth.services.agent.tools import syntax
from hearth.services.lib.masking.placeholders import secrets_in

WEIGHTS = {"code": 0.25, "security": 0.25, "task": 0.30, "style": 0.20}
_LONGEST_READ = 100_000
_RISKS = (
    (
        r"(?<![\w.])(?:eval|exec)\((?![\"'][^\"']*[\"']\))",
        "eval runs whatever text it is given. Parse the text instead.",
    ),
    (
        r"shell\s*=\s*True|\bos\.system\((?![\"'][^\"']*[\"']\))",
        "A shell is given text that could hold commands. Pass a list of arguments.",
    ),
    (
        r"(?i)\b(?:execute|query)\(\s*(?:f[\"']|`[^`]*\$\{|[\"'][^\n]{0,300}[\"']\s*(?:\+|%|\.format))",
        "SQL is built from text, which allows injection. Use parameters.",
    ),
    (
        r"\bpickle\.loads?\(|\byaml\.load\((?![^)]*Safe)",
        "This loader can run code from its input. Use json or safe_load.",
    ),
    (r"verify\s*=\s*False|rejectUnauthorized:\s*false", "Certificate checks are turned off. Leave them on."),
    (
        r"\b(?:curl|wget)\b[^\n|]*\|\s*(?:sudo )?(?:ba)?sh\b",
        "A download is piped into a shell. Save it and check it first.",
    ),
    (r"\brm -\w*r\w* +(?:/|~|\$\w+/)(?:\s|\*|$)|chmod (?:-R )?777", "This command can do wide damage. Narrow it."),
    (r"\.innerHTML\s*=[^\n]*(?:\+|\$\{)", "Text is put into the page as HTML. Use textContent."),
    (r"\bgets\(", "gets overflows its buffer. Use fgets."),
)
_UNFINISHED = re.compile(
    r"(?im)^\s*(?:#|//)\s*(?:\.\.\.|(?:todo\b|your (?:code|logic)|rest of|existing code|implement\b)"
    r"|.*\b(?:code|logic) (?:goes )?here\b)"
)
_REFUSAL = re.compile(r"(?i)\s*(?:i'm sorry|sorry|i (?:can ?not|can't|am unable)|as an ai)")
_DEFINITION_ASKED = re.compile(r"\b([A-Za-z_]\w*)\([\w\s,=*:]*\)|\b(?:function|class|method) (?:called|named) `?(\w+)")


class Flaw(NamedTuple):
    aspect: str
    cost: float  # of that aspect's score
    critique: str


def evaluate(request: str, reply: str) -> Evaluation:
    reply = reply[:_LONGEST_READ]
    files = [(file_for(block.language), block.code) for block in blocks_of(reply)]
    return _scored([*_of_prose(reply), *_of_files(request, reply, files)])


def evaluate_file(request: str, path: str, text: str) -> Evaluation:
    return _scored(list(_of_files(request, text, [(path, text)])))


def _scored(flaws: Sequence[Flaw]) -> Evaluation:
    scores = {name: round(max(0.0, 1 - sum(f.cost for f in flaws if f.aspect == name)), 2) for name in WEIGHTS}
    critique = dict.fromkeys(flaw.critique for flaw in sorted(flaws, key=lambda f: -f.cost * WEIGHTS[f.aspect]))
    return Evaluation(round(sum(WEIGHTS[name] * scores[name] for name in WEIGHTS), 3), scores, list(critique))


def _of_prose(reply: str) -> Iterator[Flaw]:
    if not reply.strip():
        yield from (Flaw(aspect, 1, "The reply is empty.") for aspect in ("task", "style"))
    if _REFUSAL.match(reply):
        yield Flaw("task", 0.8, "The reply declines the request.")
    if reply.count("```") % 2:
        yield Flaw("style", 0.5, "A code block is never closed.")
    prose = re.sub(r"(?s)```.*?```", "", reply)
    sentences = [s for s in map(str.strip, re.split(r"[.!?]\s|\n", prose)) if len(s) > 20]
    if len(sentences) - len(set(sentences)) > 1:
        yield Flaw("style", 0.6, "The reply repeats itself. Say each thing once.")


def _of_files(request: str, whole: str, files: Sequence[tuple[str, str]]) -> Iterator[Flaw]:
    for name in dict.fromkeys(a or b for a, b in _DEFINITION_ASKED.findall(request[:2000])):
        if name not in whole:
            yield Flaw("task", 0.7, f"The request names {name}, which is missing.")
    for number, (path, text) in enumerate(files):
        if problem := syntax.added_problem(path, "", text):
            yield Flaw("code", 1, f"The code has a syntax error: {problem}.")
        earlier = "\n".join(code for _, code in files[:number])
        if names := [name for name in syntax.undefined_names(path, text) if name not in earlier]:
            yield Flaw("code", 0.6, f"{', '.join(names[:5])} is used and never defined or imported.")
        if re.search(r"(?m)^\s*except\s*:", text):
            yield Flaw("code", 0.2, "A bare except hides every error. Name the exception.")
        yield from (Flaw("security", 0.9, advice) for pattern, advice in _RISKS if re.search(pattern, text))
        if secrets_in(text):
            yield Flaw("security", 1, "A secret is written into the code. Read it from the environment.")
        if _UNFINISHED.search(text):
            yield Flaw("task", 0.7, "The code has a placeholder. Write it in full.")
        if path.endswith(".py") and any(len(line) > 160 for line in text.split("\n")):
            yield Flaw("style", 0.2, "A line is over 160 characters long. Break it.")
