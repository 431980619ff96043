"""From what the user wrote to a turn: `@file` and `@symbol` bring their text along, and so may the last `!command`."""

import asyncio
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hearth.bus.messages.agent import Steer, Turn
from hearth.bus.messages.inference import Image
from hearth.bus.messages.retriever import QueryGraph, Search
from hearth.bus.messages.tools import RunTool
from hearth.configs.errors import HearthError
from hearth.services.gateway.render.blocks import Note, Send
from hearth.services.gateway.session.state import ChatState
from hearth.services.gateway.session.steering import Prepared
from hearth.services.lib.images import load_images
from hearth.services.lib.tokens import characters_for

if TYPE_CHECKING:
    from hearth.bus.client import Answerer

MOST_MENTIONS = 20
_MOST_WARNINGS = 3
_OUTPUT_CHARACTERS = 1500
_LAST_LINE = 10_000_000
_PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".gif")
# Code is matched first so that it is passed over, and so is a decorator above its definition.
_MENTION = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`|^[ \t]*@[\w.]+(?:\([^\n]*\))?[ \t]*\n(?=[ \t]*(?:@|(?:def|class|async|public) ))"
    r'|(?<![^\s(\[,])@(?:"(?P<quoted>[^"\n]{1,500})"|(?P<bare>[^\s"`,;]{0,500}[\w/]))',
    re.DOTALL | re.MULTILINE,
)
_RANGE = re.compile(r"(.+?)(?::(\d{1,7})(?:-(\d{1,7}))?)?")
_ABOUT_OUTPUT = re.compile(r"(?i)\b(?:that|this|it|these|those|above|output|results?|errors?|fail\w*|wrong|why)\b")


class Passage(NamedTuple):
    path: str
    start: int = 1
    end: int = _LAST_LINE

    @property
    def is_picture(self) -> bool:
        return self.path.lower().endswith(_PICTURES)


def mentions_in(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(_name_of, _MENTION.finditer(text)))))


def _name_of(match: re.Match[str]) -> str:
    return match["quoted"] or (match["bare"] or "").removesuffix("'s")


async def turn_for(state: ChatState, send: Send) -> tuple[Turn, list[Note]]:
    """The turn, and what the user should know of its attachments."""
    text, passages, notes = await _mentions(state, send.text)
    if passages and await _graph_answers(state, text):
        passages = []
    mentioned, pictures = await _attached(state, passages, notes)
    output = ""
    if state.ran and _ABOUT_OUTPUT.search(text):
        output = f"$ {state.ran.command}\n{state.ran.output[-_OUTPUT_CHARACTERS:]}"
        notes.append(Note(f"Attached the output of {state.ran.command.splitlines()[0][:60]}."))
    state.ran, state.states, state.asked = None, [], text
    session, images = state.name, state.images + pictures
    return Turn(
        text, output, session, images, send.plan, state.subfolder, create=True, mentioned=mentioned, role=send.role
    ), notes


async def steer_for(state: ChatState, line: str) -> Prepared | None:
    """A message for the running turn. None if it has a picture, or a file that cannot be read unasked."""
    text, passages, notes = await _mentions(state, line)
    if any(one.is_picture for one in passages):
        return None
    try:
        mentioned, _ = await _attached(state, passages, notes, _decline)
    except HearthError:  # its own turn will say why
        return None
    return Prepared(Steer(state.name, text, mentioned), lambda: state.front.show(notes) if notes else None)


async def _decline(_question: object) -> str:
    return "no"


async def _mentions(state: ChatState, written: str) -> tuple[str, list[Passage], list[Note]]:
    """The message without the @ of each mention that was found, and what they name."""
    names, notes = mentions_in(written), list[Note]()
    found = {name: passage for name in names[:MOST_MENTIONS] if (passage := await _resolve(state, name, notes))}
    if len(names) - len(found) > _MOST_WARNINGS:  # as in pasted text
        notes = [Note(f"{len(names) - len(found)} words with an @ name no file or symbol, and are sent as they are.")]
    if names[MOST_MENTIONS:] and found:
        notes.append(Note(f"Only the first {MOST_MENTIONS} mentions are looked up.", "warning"))
    text = _MENTION.sub(lambda match: match[0][1:] if _name_of(match) in found else match[0], written)
    return text, list(dict.fromkeys(found.values())), notes


async def _attached(
    state: ChatState, passages: list[Passage], notes: list[Note], answerer: "Answerer | None" = None
) -> tuple[str, tuple[Image, ...]]:
    images: tuple[Image, ...] = ()
    pieces = []
    room = characters_for(state.settings.answer.source_tokens)
    for number, passage in enumerate(passages):
        if passage.is_picture:
            path = str(state.invocation.workspace / passage.path)
            images += await asyncio.to_thread(load_images, [path], lambda said: notes.append(Note(said)))
            notes.append(Note(f"Attached {passage.path}."))
        else:
            pieces.append(await _read(state, passage, room // (len(passages) - number), notes, answerer))
            room -= len(pieces[-1])
    return "\n\n".join(pieces), images


async def _resolve(state: ChatState, name: str, notes: list[Note]) -> Passage | None:
    written = _RANGE.fullmatch(name)
    assert written
    for base in (state.folder, state.invocation.workspace):
        for text, start, end in ((name, None, None), written.groups()):
            if os.path.exists(path := os.path.normpath(base / os.path.expanduser(text or ""))):
                inside = Path(path).is_relative_to(state.invocation.workspace)
                path = os.path.relpath(path, state.invocation.workspace) if inside else path
                return Passage(path, int(start), int(end or start)) if start else Passage(path)
    try:
        result = await state.call(QueryGraph("find", name))
    except HearthError as error:
        notes.append(Note(f"@{name} is no file, and could not be looked up as a symbol. {error}", "warning"))
        return None
    if not result.hits:
        meant = f" Did you mean @{result.suggestions[0]}?" if result.suggestions else ""
        notes.append(Note(f"@{name} is no file or symbol here, so it is sent as it is.{meant}", "warning"))
        return None
    first, *others = result.hits
    if other := next((node for node in others if node.symbol != first.symbol), None):
        notes.append(Note(f"@{name} is taken as {first.symbol}. For another, write it in full: @{other.symbol}."))
    return Passage(first.path, first.start, first.end)


async def _graph_answers(state: ChatState, text: str) -> bool:
    """As for "what calls @f?". An attachment would send that to the model, which knows less."""
    try:
        return bool((result := await state.call(Search(text[:2000], 1))).graph) and result.strategy == "structural"
    except HearthError:
        return False


async def _read(state: ChatState, passage: Passage, room: int, notes: list[Note], answerer: "Answerer | None") -> str:
    """Through the tools, so that the rules for paths and secrets hold."""
    is_folder = (state.invocation.workspace / passage.path).is_dir()
    if is_folder:
        receipt = await state.call(RunTool("tree", {"path": passage.path}), answerer)
    else:
        receipt = await state.call(RunTool("read_file", passage._asdict()), answerer)
    if not receipt.ok:
        raise HearthError(f"@{passage.path} cannot be attached, so nothing was sent. {receipt.error}", receipt.code)
    whole = re.sub(r"(?m)^\d+\t", "", receipt.output).replace("\r\n", "\n").rstrip("\n")
    text = whole if len(whole) <= room else whole[:room].rpartition("\n")[0] or whole[:room]
    place = f"{passage.path}/" if is_folder else f"{passage.path}:{passage.start}-{passage.start + text.count(chr(10))}"
    if text != whole or receipt.result == "long":
        advice = "Name lines, as in @FILE:100-150, or raise answer.source_tokens."
        notes.append(Note(f"Attached {place}; the rest is too long. {advice}", "warning"))
    else:
        notes.append(Note(f"Attached {place}."))
    return f"# {place}\n{text}"
