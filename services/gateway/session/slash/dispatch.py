"""The one way in for a front: a line goes in, and blocks come out."""

import asyncio
import os
import re
from collections.abc import Sequence
from contextlib import aclosing
from typing import Any

from hearth.bus.contract import Question
from hearth.bus.messages.tools import Approve, StreamTool, ToolDone
from hearth.configs.errors import UsageError
from hearth.services.gateway.render.blocks import Block, Code, Leave, Note, Send, warnings
from hearth.services.gateway.render.calls import Tail
from hearth.services.gateway.session.slash import extensions, registry
from hearth.services.gateway.session.state import ChatState, Ran

_COMMAND = re.compile(r"(/(?:[\w:.-]*|\?))(?:\s+(.*))?", re.DOTALL)
_REPLACEABLE = ("/review", "/commit")  # by a command or a skill of the user's own


async def interpret(state: ChatState, line: str) -> Sequence[Block]:
    """Run a command, or ask for a message to be sent. A command that fails raises HearthError."""
    text = line.strip()
    if not text:
        return []
    if text.lower() in ("exit", "quit"):
        return [Leave()]
    if text.startswith("!") and not text.startswith(("![", "!=", "!!")):
        return await _shell(state, text[1:].strip())
    if written := _COMMAND.fullmatch(text):
        name, argument = written[1], written[2] or ""
        found = registry.by_name().get(name.lower() if name != "/" else "/help")
        if found and not (found.name in _REPLACEABLE and await extensions.is_custom(state, name)):
            if argument and not found.arguments:
                raise UsageError(f"{found.name} takes no argument.")
            return await found.run(state, argument)
        if not (argument and os.path.exists(name)):  # as in "/tmp is full"
            return await extensions.run_custom(state, name, argument)
    return [Send(line)]


def interpret_spoken(state: ChatState, heard: str) -> Sequence[Block]:
    """Whatever is heard is a message. It is never a command, since typing `!command` counts as approving it."""
    words = " ".join(re.findall(r"\w+", heard.lower()))
    if words == "stop listening":
        state.listening = False
        return [Note("The microphone is off. /voice listen turns it on.")]
    return [Leave() if words in ("exit", "quit") else Send(heard)]


async def _shell(state: ChatState, command: str) -> list[Block]:
    if not command:
        raise UsageError("Write a command after the !, such as !git status.")
    typed = state.front.attended

    async def answer(question: Question[Any]) -> Any:
        nonlocal typed
        first, typed = typed, False
        # Typing it is approving it. Lifting the sandbox is still asked about.
        if first and isinstance(question, Approve) and not question.needs_person:
            return "once"
        return await state.front.answer(question)

    state.front.progress("Running")
    state.may_have_jobs, tail = True, Tail()
    request = StreamTool("shell", {"command": command, "folder": state.subfolder or "."}, state.name)
    try:
        async with state.connected() as bus, aclosing(bus.stream(request, answerer=answer)) as chunks:
            async for chunk in chunks:
                if isinstance(chunk, ToolDone):
                    receipt = chunk.receipt
                else:
                    tail.add(chunk)
                    state.front.show_output(tail)
    except asyncio.CancelledError:
        state.front.show([Code("\n".join(tail.lines))] if tail.lines else [])
        raise
    output = receipt.output.replace("\r\n", "\n").rstrip("\n")
    state.ran = Ran(command, f"{output}\n{receipt.error}".strip())
    state.receipts += [receipt] if receipt.changes else []
    blocks = warnings(receipt.notices)
    if receipt.job is not None and receipt.ok:  # its output ends with advice that is for a model
        blocks += [Code("\n".join(tail.lines))] if tail.lines else []
        blocks.append(Note(f"It runs in the background, as job {receipt.job}. See /jobs."))
    elif output:
        blocks.append(Code(output))
    if not receipt.ok:
        blocks.append(Note(receipt.error, "error"))
    return blocks or [Note("It printed nothing.")]
