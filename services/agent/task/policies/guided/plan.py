"""The model lists a request's parts once, each as a step. Its grammar holds it to the names that are there."""

import json
import re
from collections.abc import Sequence

from hearth.services.agent.context.questions import QUESTIONS, odds_of, reply_to
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.context.words import identifiers_in, path_words
from hearth.services.agent.task.order import Step

_WITH_TEXT = ("edit", "define", "remove", "document", "everywhere", "test", "fix", "run")
_BARE = ("stash", "unstage", "discard", "nothing")
_WITH_A_MESSAGE = ("commit", "amend")
_ARGUMENTS = {"create": 1, "ask": 1, "rename": 2, "move": 2, "merge": 1, "delete": 1, "init": 1}
_GIT_STEPS = ("stash", "unstage", "discard", "commit", "amend", "init", "run")
_GIT_WORDS = re.compile(r"(?i)\b(?:git|commit|stag|unstag|stash|branch|tag\b|HEAD\b)")  # git's own names for things
_MOST_STEPS = 8
_MOST_WORDS = 80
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


def _grammar(request: str, roles: Sequence[str], *, only_git: bool) -> str:
    forms = [_one_of(_BARE), f'{_one_of(_WITH_A_MESSAGE)} (" \\"" [^"\\n]+ "\\"")?', '"init " path', '"run: " text']
    if not only_git:
        forms += [f'{_one_of(_WITH_TEXT)} ": " text', '"create " path (": " text)?', '"move " path " " path']
        forms.append('"delete " path')
        if names := list(dict.fromkeys([*identifiers_in(request), *(w for w in path_words(request) if " " not in w)])):
            forms += [f'"rename " {_one_of(names)} " " {_one_of(names)}', f'"merge " {_one_of(names)}']
    if roles:
        forms.append(f'"ask " {_one_of(roles)} ": " text')
    rules = [f'root ::= step ("\\n" step){{0,{_MOST_STEPS - 1}}} "\\n"?', f"step ::= {' | '.join(forms)}"]
    return "\n".join([*rules, "text ::= [^\\n]+", "path ::= [^ :\\n]+"])


async def make_plan(turn: TurnContext, text: str, roles: Sequence[str]) -> list[Step]:
    request = " ".join(text.split())
    named = [role for role in roles if re.search(rf"(?i)\b{role}\b", request)]
    more = [[line.format(role=named[0]) for line in QUESTIONS["plan"]["with_a_role"]]] if named else []
    if (learned := turn.briefing.example) and len(steps := parse_plan("\n".join(learned.steps))) > 1:
        more.append([learned.request, "\n".join(map(str, steps))])

    async def listed(*, only_git: bool) -> list[Step]:
        grammar = _grammar(request, named, only_git=only_git)
        reply = await reply_to(turn, "plan", request, _TOKENS + len(request) // 4, grammar=grammar, more=more)
        return [step for step in parse_plan(reply.text) if step.verb != "ask" or step.arguments[0] in named]

    steps = await listed(only_git=False)
    if _GIT_WORDS.search(request) and not any(step.verb in (*_GIT_STEPS, "ask") for step in steps):
        odds = await odds_of(turn, "area", request)
        if odds["git"] > odds["files"]:
            return await listed(only_git=True)
    return steps
