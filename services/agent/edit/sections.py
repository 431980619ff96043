"""Settings that a file does not have yet. The model says which file, and writes them with their section."""

import re

from hearth.services.agent.context.words import topic
from hearth.services.agent.edit import flaws, postconditions, trim
from hearth.services.agent.edit.generate import PROMPTS, Request, ask_for_code
from hearth.services.agent.edit.places import Place, is_settings
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools.document import lines_of

_MOST_FILES = 14
_PICKED = 0.5
_TOKENS = 70


async def picked_file(workspace: Workspace, request: str) -> str:
    """Which tool reads which file is common knowledge, and may be in no word of the file. Empty if it is unsure."""
    files = [path for path in workspace.files if "/" not in path or path.startswith(".github/")]
    files = [path for path in files if is_settings(path) and "lock." not in path][:_MOST_FILES]
    if len(files) < 2:
        return "".join(files)
    prompt = PROMPTS["pick_file"]["ask"].format(listed="\n".join(f"- {path}" for path in files), request=request)
    choices = [f"{path}`" for path in files]
    odds = await workspace.turn.choose(prompt, choices, prefill=PROMPTS["pick"]["prefill"], spaced=False)
    share, best = max(zip(odds, files, strict=True))
    return best if share >= _PICKED else ""


def is_in_its_section(place: Place, request: str) -> bool:
    """Whether the file has no sections, or the request has a word of the one that the best line is in."""
    headings = [line for line in lines_of(place.text)[: place.line + 1] if line.startswith("[")]
    return not place.path.endswith((".toml", ".ini", ".cfg")) or bool(topic("".join(headings[-1:])) & topic(request))


async def add_with_section(workspace: Workspace, request: Request, place: Place) -> bool:
    """False if the model writes no sound settings."""
    lines, path = lines_of(place.text), place.path
    headings = [line.strip() for line in lines if line.startswith("[")]
    prompt = PROMPTS["entry"]["section"].format(path=path, headings=" ".join(headings)[:400], request=request)
    workspace.executor.next_step()
    reply = await ask_for_code(workspace.turn, path, prompt, _TOKENS, start="[", stop=["\n\n"])
    heading, *written = lines_of(reply.text)
    written = [line for line in written if trim.key_of(line) and topic(line) & topic(request.subject)]
    if reply.cut or not written or not re.fullmatch(r"\[[\w.:-]+\]\n", heading):
        return False
    if lines and not lines[-1].endswith("\n"):
        lines[-1] += "\n"
    if heading.strip() not in headings:
        lines += ["\n", heading] if lines else [heading]
    start = [line.strip() for line in lines].index(heading.strip()) + 1
    end = next((at for at in range(start, len(lines)) if lines[at].startswith("[")), len(lines))
    while end > start and not lines[end - 1].strip():
        end -= 1
    if {trim.key_of(line) for line in written} & {trim.key_of(line) for line in lines[start:end]}:
        return False  # the model has not seen that value, so it would lose what is in it
    text = "".join([*lines[:end], *written, *lines[end:]])
    if flaws.flaw_of(path, place.text, text) or postconditions.unmet(request, path, place.text, text):
        return False
    await workspace.save_written(path, place.text, text)
    return True
