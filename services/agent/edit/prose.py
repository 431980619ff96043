"""A new sentence or section in a Markdown document, placed by the heading that the request names."""

import re

from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.questions import odds_of
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import quotes_in, topic
from hearth.services.agent.edit import postconditions, regions, splice
from hearth.services.agent.edit.generate import PROMPTS, WARM, Request, ask_for_code, briefed
from hearth.services.agent.edit.places import Place
from hearth.services.agent.edit.regions import Region
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.syntax.prose import headings_of

_TRIES = 3
_TOKENS = 70
_TITLE_TOKENS = 12
_SHOWN = 400  # characters of the section


class Outline:
    def __init__(self, text: str) -> None:
        self.lines = lines_of(text)
        self.headings = [number - 1 for number, _ in headings_of(text.split("\n"), "markdown")]

    def named_in(self, request: str) -> int | None:
        for quote in quotes_in(request):  # the new text's words name no section
            if quote not in "".join(self.lines):
                request = request.replace(quote, " ")
        named = [at for at in self.headings if topic(self.lines[at]) and topic(self.lines[at]) <= topic(request)]
        return max(named, key=lambda at: len(topic(self.lines[at])), default=None)

    def level(self, at: int) -> int:
        if hashes := re.match(r" *(#+)", self.lines[at]):
            return len(hashes[1])
        return 1 if self.lines[at + 1].startswith("=") else 2

    def section(self, start: int, *, whole: bool = False) -> Region:
        """As far as the next heading. With `whole`, its subsections too."""
        later = [at for at in self.headings if at > start and not (whole and self.level(at) > self.level(start))]
        return Region(start, min(later, default=len(self.lines)))

    def with_paragraph(self, at: int, paragraph: str) -> str:
        above, below = "".join(self.lines[:at]), "".join(self.lines[at:])
        gap = above[len(above.rstrip("\n")) + 1 :] or "\n"
        added = f"{above.rstrip(chr(10))}\n\n{paragraph}\n" if above.strip() else f"{paragraph}\n"
        return added + gap + below if below else added


async def add_sentence(workspace: Workspace, request: Request, place: Place) -> Place:
    outline = Outline(place.text)
    start = outline.named_in(request.subject)
    if start is None:
        start = max((at for at in outline.headings if at <= place.line), default=0)
    section = outline.section(start)
    if text := await _with_a_like_command(workspace, request, place, section):
        await workspace.save_written(place.path, place.text, text)
        return place
    sentence = await _sentence(workspace, request, place.path, splice.shown(place.text, section)[:_SHOWN])
    await workspace.save_written(place.path, place.text, outline.with_paragraph(section.end, sentence))
    return place


async def _with_a_like_command(workspace: Workspace, request: Request, place: Place, section: Region) -> str:
    """Where the request names the program of a command that is shown, the model may write another's below it."""
    lines, shown, words = lines_of(place.text), splice.shown(place.text, section), request.subject.lower()
    for at in range(section.start + 1, section.end - 1) if not quotes_in(request.subject) else ():
        found = re.match(r"(\$ |)([a-z][\w-]+) ", lines[at])
        if not found or not lines[at - 1].startswith("```") or not regions.holds(words, found[2]):
            continue
        prompt = PROMPTS["prose"]["command"].format(code=fenced("run.sh", lines[at]), request=request)
        start = lines[at] + found[1].strip()
        workspace.executor.next_step()
        reply = await ask_for_code(workspace.turn, "run.sh", prompt, _TOKENS, start=start, stop=["\n"])
        program, _, rest = (command := reply.text.removeprefix(start).strip()).partition(" ")
        if rest and not reply.cut and regions.holds(words, program) and not regions.holds(shown, program):
            return splice.replaced(place.text, Region(at + 1, at + 1), [f"{found[1]}{command}\n"])
    return ""


async def add_section(workspace: Workspace, request: Request, place: Place) -> Place:
    outline, turn = Outline(place.text), workspace.turn
    prefill = PROMPTS["prose"]["heading_prefill"]
    reply = await turn.complete(
        PROMPTS["prose"]["heading"].format(request=request.subject), _TITLE_TOKENS, prefill=prefill, stop=('"', "\n")
    )
    if not (title := reply.text.removeprefix(prefill).strip(' .,"')):
        raise StepFailed("The model gave the new section no title. Put one in quotes.")
    if any(topic(outline.lines[at]) == topic(title) for at in outline.headings):
        return await add_sentence(workspace, request, place)
    beside = outline.named_in(request.subject.replace(title, " "))
    if beside is None:
        level, at = min(map(outline.level, outline.headings[1:]), default=2), len(outline.lines)
    else:
        named = topic(outline.lines[beside])
        clause = next((one for one in re.split(r"[,;(]", request.subject) if named <= topic(one)), request.subject)
        is_before = (await odds_of(turn, "side", clause.strip()))["before"] > 0.5
        level, at = outline.level(beside), beside if is_before else outline.section(beside, whole=True).end
    heading = f"{'#' * level} {title}\n"
    sentence = await _sentence(workspace, request, place.path, heading)
    await workspace.save_written(place.path, place.text, outline.with_paragraph(at, f"{heading}\n{sentence}"))
    return place


async def _sentence(workspace: Workspace, request: Request, path: str, section: str) -> str:
    prompt = PROMPTS["prose"]["write"].format(code=fenced(path, section), request=request)
    prompt, prefill, flaw = await briefed(workspace.turn, prompt, path), PROMPTS["prose"]["prefill"], ""
    for attempt in range(_TRIES):
        workspace.executor.next_step()
        reply = await workspace.turn.complete(
            prompt, _TOKENS, prefill=prefill, stop=("\n",), temperature=WARM if attempt else 0.0
        )
        sentence = reply.text.removeprefix(prefill).strip().removesuffix('"')
        if reply.cut or not sentence:
            flaw = "it is no sentence"
        elif missing := postconditions.missing_literal(request.subject, section, sentence):
            flaw = f"it lacks {missing}"
        else:
            return sentence
    raise StepFailed(f"The model could not write the sentence for {path}: {flaw}.")
