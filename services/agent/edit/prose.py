"""A new sentence in a Markdown document: at the end of the section that the request names, or of the document."""

import re

from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import quotes_in, topic
from hearth.services.agent.edit import flaws, regions, splice
from hearth.services.agent.edit.generate import PROMPTS, WARM, Request, briefed
from hearth.services.agent.edit.places import Place
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools.document import lines_of

_TRIES = 3
_TOKENS = 70
_SHOWN = 400  # characters of the section


def _headings(lines: list[str]) -> list[int]:
    found, is_code = [], False
    for at, line in enumerate(lines):
        if line.lstrip().startswith(("```", "~~~")):
            is_code = not is_code
        elif not is_code and re.match(r"#+ |(?:=|-){3,}\s*$", line):
            found.append(at if line.startswith("#") else max(at - 1, 0))
    return found


def _section(place: Place, request: str) -> regions.Region:
    lines = lines_of(place.text)
    headings = _headings(lines)
    for quote in quotes_in(request):  # the new text's words name no section
        request = request.replace(quote, " ") if quote not in place.text else request
    named = [at for at in headings if topic(lines[at]) and topic(lines[at]) <= topic(request)]
    start = max(named, key=lambda at: len(topic(lines[at])), default=None)
    if start is None:
        start = max((at for at in headings if at <= place.line), default=0)
    end = min((at for at in headings if at > start), default=len(lines))
    while end > start + 1 and not lines[end - 1].strip():
        end -= 1
    return regions.Region(start, end)


async def add_sentence(workspace: Workspace, request: Request, place: Place) -> Place:
    lines, section, flaw = lines_of(place.text), _section(place, request.subject), ""
    shown = fenced(place.path, splice.shown(place.text, section)[:_SHOWN])
    prompt = await briefed(workspace.turn, PROMPTS["prose"]["write"].format(code=shown, request=request))
    prefill = PROMPTS["prose"]["prefill"]
    for attempt in range(_TRIES):
        workspace.executor.next_step()
        reply = await workspace.turn.complete(
            prompt, _TOKENS, prefill=prefill, stop=("\n",), temperature=WARM if attempt else 0.0
        )
        sentence = reply.text.removeprefix(prefill).strip().removesuffix('"')
        missing = flaws.missing_literal(request.subject, "", sentence)
        flaw = f"it lacks {missing}" if missing else "it is no sentence" if reply.cut or not sentence else ""
        if not flaw:
            above = "".join(lines[: section.end]).rstrip("\n")
            text = f"{above}\n\n{sentence}\n".lstrip("\n") + "".join(lines[section.end :])
            await workspace.change(place.path, place.text, text)
            workspace.written.setdefault(place.path, [])
            return place
    raise StepFailed(f"The model could not write the sentence for {place.path}: {flaw}.")
