"""The model lists steps, under a grammar that allows only those that could be taken, in the user's words."""

import json
import re
from collections.abc import Sequence

from hearth.services.agent.context.questions import QUESTIONS, clipped, reply_to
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
from hearth.services.agent.task.policies.guided.files import patterns_in
from hearth.services.agent.task.policies.guided.git import Git
from hearth.services.lib.codeindex.words import STOP_WORDS

_WITH_TEXT = ("edit", "define", "remove", "document", "everywhere", "test", "fix", "run")
_BARE = ("stash", "unstage", "discard")
_WITH_A_MESSAGE = ("commit", "amend")
_ARGUMENTS = {"create": 1, "ask": 1, "rename": 2, "move": 2, "merge": 1, "delete": 1, "init": 1}
_ALIKE = {"rename": "move", "move": "merge", "git": "run", "branch": "run", "tag": "run"}
_ON_HISTORY = ("amend", "unstash", "revert", "uncommit", "squash", "pick", "branch", "tag")
# Git's own names for things. They allow a step, and never choose one.
NAMES_A_COMMIT = re.compile(r"(?i)commit|amend")
_NAMES_GIT = re.compile(r"(?i)\bgit\b|\brepo|commit")
FEW_FILES = 5  # in so small a project, new code may get a file that the user did not name
_MOST_STEPS = 8
_MOST_WORDS = 80
_MOST_NAMES = 30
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
        elif verb in _BARE or verb in _WITH_A_MESSAGE:
            steps.append(Step(verb))
        elif len(arguments) == _ARGUMENTS.get(verb):
            steps.append(Step(verb, arguments, part))
    return list(dict.fromkeys(steps))[:_MOST_STEPS]


def _one_of(words: Sequence[str]) -> str:
    return "(" + " | ".join(json.dumps(word, ensure_ascii=False) for word in words[:_MOST_WORDS]) + ")"


def spans_of(request: str) -> list[str]:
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


class Lister:
    def __init__(self, workspace: Workspace, git: Git, order: Order, roles: Sequence[str]) -> None:
        self._workspace, self._git, self._order = workspace, git, order
        self._request = clipped(" ".join((order.english or order.text).split()))
        self.roles = [role for role in roles if re.search(rf"(?i)\b{role}\b", self._request)]
        self._known: dict[str, str] = {}

    async def possible_verbs(self) -> set[str]:
        found = {*await self._forms(), "test", "git"}
        if self._workspace.exists(".git"):
            status = await self._git.status_if_any()
            found.update(_ON_HISTORY)
            if status.tracked or status.untracked:
                found.add("commit")
            if not all(map(self._workspace.exists, status.tracked)):
                found.add("restore")
        return found

    async def steps(self, firsts: Sequence[str], *, has_more: bool) -> list[Step]:
        """They start with one of the verbs `firsts`, if the model's plans have any of those."""
        turn, request, forms = self._workspace.turn, self._request, await self._forms()
        more = [[line.format(role=self.roles[0]) for line in QUESTIONS["plan"]["with_a_role"]]] if self.roles else []
        verbs = [*firsts, *(_ALIKE[verb] for verb in firsts if verb in _ALIKE)]
        opening = list(dict.fromkeys(forms[verb] for verb in verbs if verb in forms)) or ["step"]
        others = f'("\\n" step){{0,{_MOST_STEPS - 1}}}' if has_more else ""
        rules = [f'root ::= ({" | ".join(opening)}) {others} "\\n"?', f"step ::= {' | '.join(forms.values())}"]
        grammar = "\n".join([*rules, "path ::= [^ :\\n]+", *spans_of(request)])
        reply = await reply_to(turn, "plan", request, _TOKENS + len(request) // 4, grammar=grammar, more=more)
        return [step for step in parse_plan(reply.text) if step.verb != "ask" or step.arguments[0] in self.roles]

    async def _forms(self) -> dict[str, str]:
        """The grammar of each step that could be taken, by its verb."""
        if not self._known:
            self._known = await self._git_forms() | await self._file_forms()
            if self.roles:
                self._known["ask"] = f'"ask " {_one_of(self.roles)} ": " text'
        return self._known

    async def _git_forms(self) -> dict[str, str]:
        status, forms = await self._git.status_if_any(), dict[str, str]()
        if NAMES_A_COMMIT.search(self._request):
            forms |= {verb: f'"{verb}"' for verb in _WITH_A_MESSAGE}
        if _NAMES_GIT.search(self._request):
            forms["init"] = '"init " path'
        changes = {"stash": [*status.tracked, *status.untracked], "discard": status.tracked, "unstage": status.staged}
        return forms | {verb: f'"{verb}"' for verb in _BARE if changes[verb]}

    async def _file_forms(self) -> dict[str, str]:
        workspace, request = self._workspace, self._request
        forms = {verb: f'"{verb}: " text' for verb in _WITH_TEXT if verb != "test" or NAMES_A_TEST.search(request)}
        words = [word for word in path_words(request) if " " not in word]
        existing = [word for word in words if workspace.resolve(word)]
        new = [word for word in words if is_file_name(word) and word not in existing]
        if new or len(workspace.files) <= FEW_FILES:
            forms["create"] = '"create " path (": " text)?'
        if doomed := [*existing, *new, *patterns_in(request), *(path for path, _ in self._order.recent)]:
            forms["delete"] = f'"delete " {_one_of(doomed)}'
        names = [name for name in dict.fromkeys([*identifiers_in(request), *words]) if name.lower() not in STOP_WORDS]
        defined = {one: await workspace.definers(one) for one in identifiers_in(request)[:_MOST_NAMES] if topic(one)}
        known = [*(name for name in defined if defined[name]), *code_names(request), *existing]
        known = known or [name for name in defined if await workspace.declarers(name)]
        if known and names:
            forms |= {verb: f'"{verb} " {_one_of(known)} " " {_one_of(names)}' for verb in ("rename", "move")}
        if copied := [name for name in defined if len(defined[name]) > 1]:
            forms["merge"] = f'"merge " {_one_of(copied)}'
        return forms
