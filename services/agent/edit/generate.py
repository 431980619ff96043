"""Asks a small model for code: as code, in a fence, with its first words given and its rambling cut off."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hearth.bus.messages.inference import Message
from hearth.services.agent.context.fences import fence_for, label_for
from hearth.services.agent.context.shipped import load
from hearth.services.agent.context.turn_context import Completion, TurnContext, joined
from hearth.services.agent.context.words import sentences_in
from hearth.services.lib.syntax.languages import language_of

PROMPTS = load("edit/prompts.toml")
WARM = 0.7  # the temperature of a try that must differ from the last
_SENTENCE_TOKENS = 60
_LONGEST_COMMENT = 240
_LISTED_START = 16  # characters, by which a step's words are found in the request
_END_OF_SENTENCE = ("\n", "```", ". ")
# What follows a definition at the margin.
_AFTER_A_DEFINITION = {
    "python": ("\ndef ", "\nclass ", "\n#", "\nprint", "\nif ", "\nassert", "\nimport ", "\nfrom ", "\n@"),
    "braces": ("\nfunc ", "\nfn ", "\npub ", "\nfunction ", "\nexport ", "\n//", "\nconsole.", "\nconst ", "\n#["),
}


class Request(NamedTuple):
    """What the model is to do."""

    whole: str  # the user's message, word for word
    part: str = ""  # the part that is being done now, if there are several
    flaw: str = ""  # what was wrong with an earlier try
    english: str = ""  # the subject, if the message is in another language
    must_use: str = ""  # a name that the change has to bring in
    keeps_values: bool = False  # it is for a message, which goes on showing the values that it shows
    listed: str = ""  # the words that the plan took for the step
    reference: str = ""  # code elsewhere that does the like
    kind: str = ""  # `parameter`, `option` or `remove`, where it surely reads as one

    @property
    def subject(self) -> str:
        return self.part or self.whole

    @property
    def without_preamble(self) -> str:
        """From the sentence that asks for the step. Those before it give a reason, with names and values of its own."""
        sentences = sentences_in(self.subject)
        start = self.listed.lower()[:_LISTED_START]
        first = next((at for at, one in enumerate(sentences) if start in " ".join(one.lower().split())), 0)
        return " ".join(sentences[first:])

    def __str__(self) -> str:
        is_a_part = self.part and self.part.split() != self.whole.split()
        text = PROMPTS["part"].format(request=self.whole, part=self.part) if is_a_part else self.whole
        # Told of a name that it made up, a small model uses it again.
        is_told = self.flaw and not re.search("not defined|undefined", self.flaw)
        return str(text + PROMPTS["again"].format(flaw=self.flaw) if is_told else text)


async def briefed(turn: TurnContext, prompt: str, path: str) -> str:
    """With the user's standing rules, those of the file's folder, and what memory and extensions have for it."""
    local = (await turn.plugins.instructions(turn.model, [path])).values()
    prompt = joined(*(text for text in local if text not in turn.briefing.notes), prompt)
    if rules := await turn.standing_rules():
        prompt = PROMPTS["rules"].format(rules=rules) + prompt
    return turn.with_notes(prompt)


async def sentence_on(turn: TurnContext, path: str, prompt: str, temperature: float = 0.0) -> str:
    """Saying first what must change gets a model out of copying what it is shown."""
    reply = await turn.complete(
        await briefed(turn, prompt, path), _SENTENCE_TOKENS, stop=_END_OF_SENTENCE, temperature=temperature
    )
    return reply.text.strip()


def opening_for(path: str, like: str = "", said: str = "") -> str:
    """The start of a reply, as far as its code."""
    fence = f"{fence_for(like)}{label_for(path, like)}\n"
    if not said:
        return fence
    return f"{said}\n\n{fence}" if said[-1] in ".:" else f"{said}.\n\n{fence}"


async def ask_for_code(
    turn: TurnContext,
    path: str,
    prompt: str,
    tokens: int,
    *,
    start: str = "",
    said: str = "",
    before: Sequence[Message] = (),
    temperature: float = 0.0,
    like: str = "",
    one: bool = False,
    stop: Sequence[str] = (),
) -> Completion:
    """Code that begins with `start`, after the sentence `said`. With `one`, it ends with its first definition."""
    opening = opening_for(path, like, said)
    stop = [fence_for(like), *stop]
    if one:
        stop += _AFTER_A_DEFINITION["python" if path.endswith(".py") else "braces"]
    reply = await turn.complete(
        prompt if before else await briefed(turn, prompt, path),
        min(tokens, turn.call.context.settings.agent.code_tokens),
        before=before,
        prefill=opening + start,
        stop=stop,
        temperature=temperature,
    )
    return Completion(reply.text[len(opening) :].rstrip() + "\n", reply.cut)


def as_comment(path: str, indent: str, request: Request) -> str:
    """A model that would only copy a function still writes the code that a comment announces."""
    mark = "#" if language_of(path, "").family in ("python", "ruby", "shell") else "//"
    words = " ".join((request.english or request.subject).split())[:_LONGEST_COMMENT].rstrip(".")
    return f"{indent}{mark} {words}."  # with no line end, which a tokenizer joins to the next line's indentation


def head_of(code: str, name: str) -> str:
    """A definition's first line, as far as its name."""
    line = code.partition("\n")[0]
    found = re.search(rf"\b{re.escape(name)}\b", line)
    return line[: found.end()] if found else ""
