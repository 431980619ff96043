"""What a message is, and how it goes on from the turn before, with no code in view."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from hearth.services.agent.answer.relevance import Intent
from hearth.services.agent.context.exchange import Exchange
from hearth.services.agent.context.index import definitions_of
from hearth.services.agent.context.questions import LONGEST_MESSAGE, QUESTIONS, odds_of, odds_of_later, reply_to
from hearth.services.agent.context.reading import Reading, read, read_with_the_model
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.context.words import (
    code_names,
    commands_in,
    flags_in,
    is_stub,
    prose_and_pasted,
    quotes_in,
    topic,
)
from hearth.services.agent.edit.regions import literals_in
from hearth.services.agent.extensions.matching import Candidate, match
from hearth.services.agent.task import earlier_commands
from hearth.services.agent.task.order import Order
from hearth.services.agent.task.report import NOT_DONE
from hearth.services.agent.task.roles.table import ROLES
from hearth.services.lib.codeindex.words import STOP_WORDS

Kind = Literal["change", "question", "remark", "unread"]

# From _SURE a message is acted on. From _CLOSE it is answered, and acting on it is offered.
_CLOSE, _SURE, _SURE_OF_A_QUESTION = 0.3, 0.7, 0.85
_MARGIN = 0.1  # by which it must also be surer than the model alone is that nothing is asked for
_FOR_LATER = 0.75
_CORRECTS = 0.2  # a message that corrects nothing scores next to 0
_AGREES = 0.5
_AGREES_TO_AN_OFFER = 0.7  # which may lose work
_FEW_WORDS = 4
_SOURCES = {
    "code": ("code", "advice"),
    "command": ("tests", "look"),
    "knowledge": ("general",),
    "summary": ("project",),
}


class Understood(NamedTuple):
    kind: Kind
    intent: Intent  # for the answer, if there is no order or it has no step
    order: Order | None = None
    close: bool = False  # it may be an order after all
    english: str = ""  # the message in English, if it is a question in another language


async def _kind_of(turn: TurnContext, text: str, reading: Reading) -> tuple[Kind, bool]:
    """Where it is close, the harmless reading is taken. Also returns whether it was."""
    odds = await odds_of(turn, "kind", text)
    if not any(odds.values()):
        return "unread", False
    is_sure = reading.acts >= (_SURE_OF_A_QUESTION if text.endswith(("?", "？")) else _SURE)
    if is_sure and reading.acts >= odds["question"] + odds["look"] + odds["remark"] + _MARGIN:
        return ("question", True) if await odds_of_later(turn, text) >= _FOR_LATER else ("change", False)
    is_a_remark = 2 * reading.of("remark", "no") > 1 - reading.acts
    return "remark" if is_a_remark else "question", reading.acts >= _CLOSE


def _may_not_be_english(text: str) -> bool:
    for quote in quotes_in(text):
        text = text.replace(quote, " ")
    # Code has no stop words in any language.
    words = re.findall(r"(?<![\w./(-])[^\W\d_]+(?![\w(/-]|\.\w)", re.sub(r"\([^()]*\)", " ", text).lower())
    has_other_letters = any(letter.isalpha() and not letter.isascii() for letter in text)
    return len(text) <= LONGEST_MESSAGE and (
        has_other_letters or (len(words) > 4 and 8 * sum(word in STOP_WORDS for word in words) < len(words))
    )


async def understand(turn: TurnContext) -> Understood:
    text, pasted = prose_and_pasted(turn.question)
    order = Order(text, "\n".join(filter(None, [pasted, turn.pasted])))
    has_tools = turn.call.context.settings.agent.tools
    # Turns made offline or local-only are not for a cloud model, so it cannot go on from one.
    if (past := turn.conversation.exchanges) and not (turn.model.cloud and turn.is_private):
        last, sequel = past[-1], await odds_of(turn, "sequel", text)
        first = past[-1 - last.work.origin] if last.work.origin < len(past) else last
        if has_tools and (again := await _earlier_request(turn, sequel, first, last, text)):
            return Understood("change", Intent.FOLLOW_UP, again)
        if sequel["thanks"] + sequel["no"] + sequel["yes"] >= _AGREES_TO_AN_OFFER and _has_no_subject(text):
            return Understood("remark", Intent.CHAT)
        order = order._replace(shown=last.reply, recent=await _places_of(turn, last))
        reading, before = await read(turn, text), prose_and_pasted(last.question)[0][:LONGEST_MESSAGE]
        if last.work.proposes and reading.of("+it") >= 0.5:
            order = order._replace(earlier=before)
        elif last.work.changes and reading.of("instead") >= 0.3:
            order = order._replace(changed_by=before)
    if has_tools and (command := await _command_of_last_time(turn, order)):
        return Understood("change", Intent.UNCLEAR, order._replace(command=command))
    if _may_not_be_english(text):  # a small model reads English best, and the code's words are English too
        reply = await reply_to(turn, "english", " ".join(text.split()), 40 + len(text.encode()) // 2)
        # Given a request for code, a small model may write the code, or start to, in place of a translation.
        has_the_name = all(name in reply.text for name in code_names(text)[:1])
        is_a_sentence = reply.text.strip()[:1].isupper() and not STOP_WORDS.isdisjoint(reply.text.lower().split())
        is_one = "\n" not in reply.text.strip() and (has_the_name or is_a_sentence)
        if is_one and not reply.cut and topic(reply.text) - topic(text):
            order, text = order._replace(english=reply.text.strip()), reply.text.strip()
    reading = await read_with_the_model(turn, text)
    kind, close = await _kind_of(turn, text, reading)
    if kind == "change" and turn.briefing.states:  # "we use pnpm here" may be meant as a request, so that is offered
        kind, close = "remark", True
    close = close and has_tools
    if kind == "change" or (has_tools and await _hands_over(turn, text)):
        order = order._replace(tools=await _likely_tools(turn, text))
        return Understood(kind, Intent.UNCLEAR, order if has_tools else None)
    if kind != "question":
        return Understood(kind, Intent.CHAT if kind == "remark" else Intent.UNCLEAR, close=close)
    source = reading.among(**_SOURCES)
    leans_on_the_last = _has_no_subject(text, most_words=3 if reading.of("+it") >= 0.5 else 1)
    intent = _intent(source, is_follow_up=bool(turn.exchange.focus) and leans_on_the_last)
    if not has_tools or order.pasted or turn.request.images or turn.briefing.recalls:
        return Understood(kind, intent, close=close, english=order.english)
    runs = source["command"] >= (0.3 if commands_in(text) else 0.5)
    order = order._replace(tools=await _likely_tools(turn, text), looks=True, only_tools=not runs)
    return Understood(kind, intent, order if runs or order.tools else None, close, order.english)


async def _command_of_last_time(turn: TurnContext, order: Order) -> str:
    """Where memory has the same request or one like it, the model need not be asked what kind of message this is."""
    experience = turn.briefing.experience
    if not (experience.command or experience.runs) or order.pasted or turn.request.images:
        return ""
    from hearth.services.agent.task.policies.guided.commands import may_be_repeated  # an answer needs no parsers

    reading, command = await read(turn, order.text), experience.command
    only_talks = reading.of("remark", "advice", "general", "no", "+if") >= 0.5
    only_asks = order.text.endswith(("?", "？")) and reading.acts < _CLOSE
    if only_talks or only_asks:
        return ""
    if not command and reading.of("run") >= _SURE and reading.of("+more") < 0.5:
        command = await earlier_commands.adapted(turn, order.text, await earlier_commands.nearest(turn, order.text))
    return command if may_be_repeated(command) else ""


def _intent(source: Mapping[str, float], *, is_follow_up: bool) -> Intent:
    if source["summary"] >= 0.25:
        return Intent.OVERVIEW
    if is_follow_up:
        return Intent.FOLLOW_UP
    if source["knowledge"] >= 0.8:
        return Intent.GENERAL
    return Intent.UNCLEAR if source["knowledge"] >= 0.25 else Intent.REPOSITORY


def _has_no_subject(text: str, most_words: int = _FEW_WORDS) -> bool:
    """Git's commands are a subject of their own, though a small model takes "commit that" for a yes."""
    is_specific = code_names(text) or quotes_in(text) or re.search(r"(?i)\d|\b(?:commit|push|stash|amend|revert)", text)
    return not is_specific and len(topic(text)) <= most_words


async def _earlier_request(
    turn: TurnContext, sequel: Mapping[str, float], first: Exchange, last: Exchange, text: str
) -> Order | None:
    """That request again, where the message only agrees to it or says that its place was wrong."""
    work, (request, pasted) = last.work, prose_and_pasted(first.question)
    order = Order(request, pasted, origin=work.origin + 1, shown=last.reply)
    if _has_no_subject(text) and work.offered and sequel["yes"] >= _AGREES_TO_AN_OFFER:
        return order._replace(agreed=True, offered=True, done=work.done, recent=work.places)
    if _has_no_subject(text) and work.proposes and await _agrees(turn, sequel, text):
        return order._replace(agreed=True, recent=await _places_of(turn, last))
    reading = await read(turn, text)
    if work.changes and (other := _for_another(request, text, reading)):
        return Order(other, pasted)
    is_committed = any(step.startswith("git_commit") for step in last.steps)
    if (
        (sequel["wrong"] >= max(_CORRECTS, sequel["no"]) or reading.of("elsewhere") >= 0.6)
        and (work.places or (NOT_DONE in last.answer and literals_in(text)))
        and not is_committed
    ):
        corrected = _substituted(request, text) or f"{request}\n{text}"
        return order._replace(text=corrected, correction=text, refused=work.places, take_back=work.changes)
    return None


def _for_another(request: str, text: str, reading: Reading) -> str:
    """The last request with another name, where a message gives little but that name and finds no fault."""
    if reading.of("+it") < _SURE or reading.acts < _SURE or text.endswith(("?", "？")):
        return ""
    own_words = topic(text) - topic(" ".join([*code_names(text), *flags_in(text)]))
    names_no_step = len(own_words) <= 1 and own_words.isdisjoint(topic(" ".join(reading.odds)))
    is_plain = (
        names_no_step and reading.of("no", "elsewhere", "instead", "test", "comment", "remove", "delete") < _MARGIN
    )
    return _substituted(request, text) if is_plain else ""


async def _agrees(turn: TurnContext, sequel: Mapping[str, float], text: str) -> bool:
    """A small model reads a yes and a thank-you alike."""
    if sequel["yes"] >= _AGREES:
        return True
    is_likeliest = sequel["yes"] > 0 and sequel["yes"] == max(sequel.values())
    return is_likeliest and (await read(turn, text)).of("yes") >= _AGREES


def _substituted(request: str, correction: str) -> str:
    """With the flag, file or name that was meant in place of the only one of its kind. Empty if there is none."""
    for shape in (r"(?<!\S)--[a-z][\w-]+", r"[\w./-]+\.[a-z]{1,4}\b", r"\b[A-Za-z]\w*(?:_|[a-z][A-Z])\w+"):
        old, new = (set(re.findall(shape, text)) for text in (request, correction))
        if len(old) == 1 and len(new - old) == 1:
            return request.replace(min(old), min(new - old))
    return ""


async def _places_of(turn: TurnContext, last: Exchange) -> list[tuple[str, str]]:
    if last.work.changes:
        changed = {change.path for change in last.work.changes}
        return [place for place in last.work.places if place[0] in changed] or list(last.work.places)
    found = []
    for name in last.focus:
        nodes = await definitions_of(turn.call, name)
        nodes = [node for node in nodes if not is_stub(node.path)] or nodes
        shown = [node for node in nodes if node.path in last.answer] or nodes
        found.append((shown[0].path, name) if shown else (name, ""))
    return found


async def _hands_over(turn: TurnContext, text: str) -> bool:
    """Asking a role for a review or a plan changes nothing, so it reads as a question."""
    if not turn.call.context.settings.roles.depth or not any(re.search(rf"(?i)\b{role}\b", text) for role in ROLES):
        return False
    odds = await odds_of(turn, "role", text)
    return odds["yes"] > odds["no"]


async def _likely_tools(turn: TurnContext, text: str) -> list[str]:
    """Extensions' tools, and those for the web and databases, whose description is near the message in meaning."""
    candidates = [Candidate(name, description) for name, description in QUESTIONS["tools"].items()]
    fitting = await match(turn.call.bus, turn.call.context.settings.embedding.model, text, candidates)
    names = [*turn.briefing.offers, *(candidates[number].name for _, number in fitting)]
    return ["fetch_page", *names] if re.search(r"https?://", text) else names
