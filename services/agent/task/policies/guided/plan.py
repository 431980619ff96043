"""The model lists a request's parts once. Its grammar allows only steps that could be taken, in the user's words."""

import json
import re
from collections.abc import Sequence

from hearth.services.agent.context.questions import QUESTIONS, clipped, odds_of, reply_to
from hearth.services.agent.context.words import (
    NAMES_A_TEST,
    code_names,
    identifiers_in,
    is_file_name,
    path_words,
    topic,
)
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.task.order import Order, Step
from hearth.services.agent.task.policies.guided.git import Git
from hearth.services.lib.codeindex.words import STOP_WORDS

_WITH_TEXT = ("edit", "define", "remove", "document", "everywhere", "test", "fix", "run")
_BARE = ("stash", "unstage", "discard")
_WITH_A_MESSAGE = ("commit", "amend")
_ARGUMENTS = {"create": 1, "ask": 1, "rename": 2, "move": 2, "merge": 1, "delete": 1, "init": 1}
_GIT_STEPS = ("stash", "unstage", "discard", "commit", "amend", "init", "run")
# Git's own names for things. They allow a step, and never choose one.
NAMES_A_COMMIT = re.compile(r"(?i)commit|amend")
_NAMES_GIT = re.compile(r"(?i)\bgit\b|\brepo|commit")
FEW_FILES = 5  # in so small a project, new code may get a file that the user did not name
_MOST_STEPS = 8
_MOST_WORDS = 80
_MOST_NAMES = 30
_SURELY_GIT = 0.85
_TOKENS = 160
_LINE = re.compile(
    r"\s*(?:\d+[.)]|[-*])?\s*(?P<verb>[a-z]+)(?P<arguments>(?: +(?:\"[^\"]*\"|[^\s:\"]+))*)(?::\s*(?P<text>.*))?"
)


def parse_plan(text: str) -> list[Step]:
    """Lines that are no step are passed over, since a model without a grammar wraps its plan in prose."""
    steps = []
    for line in text.split("\n")[:200]:
        if not (found := _LINE.fullmatch(line[:1000].rstrip())):
            continue
        verb, part = found["verb"], (found["text"] or "").strip()
        arguments = tuple(word.strip('"`') for word in re.findall(r'"[^"]*"|\S+', found["arguments"]))
        if verb in _WITH_TEXT and part:
            steps.append(Step(verb, (), part))
        elif verb in _BARE:
            steps.append(Step(verb))
        elif verb in _WITH_A_MESSAGE:
            steps.append(Step(verb, arguments[:1] if '"' in found["arguments"] else ()))
        elif len(arguments) == _ARGUMENTS.get(verb):
            steps.append(Step(verb, arguments, part))
    return list(dict.fromkeys(steps))[:_MOST_STEPS]


def _one_of(words: Sequence[str]) -> str:
    return "(" + " | ".join(json.dumps(word, ensure_ascii=False) for word in words[:_MOST_WORDS]) + ")"


def _spans(request: str) -> list[str]:
    """Rules for `text`: any run of the request's words. A small model otherwise copies its examples."""
    words = request.split()
    if len(words) > _MOST_WORDS:
        return ["text ::= [^\\n]+"]
    rules = ["text ::= " + " | ".join(f"w{at}" for at in range(len(words)))]
    for at, word in enumerate(words):
        bare = word.rstrip(".,;:?!") or word
        cased = _one_of(list(dict.fromkeys([bare, bare[0].lower() + bare[1:]])))
        rest = f' " " w{at + 1}' if at + 1 < len(words) else ""
        rules.append(f"w{at} ::= {cased} ({_one_of([word[len(bare) :]])}{rest})?")
    return rules


async def _git_forms(request: str, git: Git) -> list[str]:
    status, forms = await git.status_if_any(), ['"run: " text']
    if NAMES_A_COMMIT.search(request):
        forms.append(f'{_one_of(_WITH_A_MESSAGE)} (" \\"" [^"\\n]+ "\\"")?')
    if _NAMES_GIT.search(request):
        forms.append('"init " path')
    if status.tracked or status.untracked:
        forms.append('"stash"')
    if status.tracked:
        forms.append('"discard"')
    if status.staged:
        forms.append('"unstage"')
    return forms


async def _file_forms(request: str, workspace: Workspace, order: Order) -> list[str]:
    verbs = [verb for verb in _WITH_TEXT if verb != "run" and (verb != "test" or NAMES_A_TEST.search(request))]
    forms = [f'{_one_of(verbs)} ": " text']
    words = [word for word in path_words(request) if " " not in word]
    existing = [word for word in words if workspace.resolve(word)]
    new = [word for word in words if is_file_name(word) and word not in existing]
    if new or len(workspace.files) <= FEW_FILES:
        forms.append('"create " path (": " text)?')
    patterns = [f"*{word.lstrip('*')}" for word in words if re.fullmatch(r"\*?\.\w+", word)]
    if doomed := [*existing, *new, *patterns, *(path for path, _ in order.recent)]:
        forms.append(f'"delete " {_one_of(doomed)}')
    names = [name for name in dict.fromkeys([*identifiers_in(request), *words]) if name.lower() not in STOP_WORDS]
    defined = {name: await workspace.definers(name) for name in identifiers_in(request)[:_MOST_NAMES] if topic(name)}
    known = [*(name for name in defined if defined[name]), *code_names(request), *existing]
    if known and names:
        forms.append(f'("rename " | "move ") {_one_of(known)} " " {_one_of(names)}')
    if copied := [name for name in defined if len(defined[name]) > 1]:
        forms.append(f'"merge " {_one_of(copied)}')
    return forms


async def make_plan(workspace: Workspace, git: Git, order: Order, roles: Sequence[str]) -> list[Step]:
    turn, request = workspace.turn, clipped(" ".join((order.english or order.text).split()))
    named = [role for role in roles if re.search(rf"(?i)\b{role}\b", request)]
    more = [[line.format(role=named[0]) for line in QUESTIONS["plan"]["with_a_role"]]] if named else []
    if (learned := turn.briefing.example) and len(steps := parse_plan("\n".join(learned.steps))) > 1:
        more.append([learned.request, "\n".join(map(str, steps))])

    async def listed(forms: Sequence[str]) -> list[Step]:
        rules = [f'root ::= step ("\\n" step){{0,{_MOST_STEPS - 1}}} "\\n"?', f"step ::= {' | '.join(forms)}"]
        grammar = "\n".join([*rules, "path ::= [^ :\\n]+", *_spans(request)])
        reply = await reply_to(turn, "plan", request, _TOKENS + len(request) // 4, grammar=grammar, more=more)
        return [step for step in parse_plan(reply.text) if step.verb != "ask" or step.arguments[0] in named]

    git_forms = await _git_forms(request, git)
    role_forms = [f'"ask " {_one_of(named)} ": " text'] if named else []
    steps = await listed([*git_forms, *role_forms, *await _file_forms(request, workspace, order)])
    is_all_files = not any(step.verb in (*_GIT_STEPS, "ask") for step in steps)
    edits_a_commit = any(step.verb not in _GIT_STEPS and NAMES_A_COMMIT.search(step.text) for step in steps)
    may_be_git = NAMES_A_COMMIT.search(request) and (is_all_files or edits_a_commit)
    if may_be_git and (await odds_of(turn, "area", request))["git"] >= _SURELY_GIT:
        return await listed([form.replace('"commit" | ', "") for form in git_forms])  # it is about one that exists
    return steps
