"""`hearth -p` and `hearth sessions`."""

import argparse
import os
import re
import select
import stat
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import msgspec

from hearth.bus.client import Client
from hearth.bus.contract import Question
from hearth.bus.messages.agent import MAX_INPUT_CHARACTERS, Finished, ListSessions, Turn, TurnEvent
from hearth.bus.messages.extensions import ExpandCommand
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.console import piped, terminal
from hearth.services.gateway.fronts.terminal.turn_view import TurnView
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render import blocks, reports, stats
from hearth.services.gateway.session.driver import run_turn
from hearth.services.gateway.session.state import ChatState, Front
from hearth.services.gateway.setup import provision
from hearth.services.lib.images import load_images

_QUIET_PIPE_SECONDS = 2.0


class _OneTurn(Front):
    has_commands = False

    def __init__(self, invocation: Invocation, arguments: argparse.Namespace) -> None:
        self._invocation = invocation
        self._view = TurnView(stream_text=not arguments.json, stats=arguments.stats, yes=invocation.yes)

    async def answer(self, question: Question[Any]) -> Any:
        return await self._invocation.answer(question)

    def show(self, shown: Sequence[blocks.Block]) -> None:
        blocks.show(shown)

    def showing(self) -> AbstractContextManager[Callable[[TurnEvent], None]]:
        return self._view.showing()


def ask(arguments: argparse.Namespace) -> None:
    if not arguments.prompt.strip() and not arguments.audio:
        raise UsageError("The question after -p is empty. Write something to ask.")
    invocation, voiced = Invocation(arguments), None
    attachment = "" if arguments.audio == "-" else _piped_input()
    images = load_images(arguments.image or (), terminal.notice)
    if arguments.audio or arguments.output is not None or arguments.voice or invocation.settings.voice.speak:
        from hearth.services.gateway.voice.one_turn import VoicedTurn

        voiced = VoicedTurn(invocation, arguments)
    provision.ensure_chat_model(invocation)
    provision.ensure_embedder(invocation)

    async def work(bus: Client) -> Finished:
        session, folder = await chosen_session(arguments, bus), os.path.relpath(".", invocation.workspace)
        turn = Turn(
            await _expanded(arguments.prompt, bus),
            attachment,
            session,
            images,
            arguments.plan,
            folder,
            role=arguments.role,
        )
        state = ChatState(invocation, _OneTurn(invocation, arguments))
        finished = await (voiced.play(turn, partial(run_turn, state)) if voiced else run_turn(state, turn))
        if finished.session:
            blocks.show(await state.end_jobs())
        return finished

    finished = invocation.run(work)
    if arguments.stats:
        stats.show(finished, invocation.settings)
    if arguments.json:
        terminal.result_json(msgspec.structs.asdict(finished) | (voiced.as_json() if voiced else {}))
    if voiced:
        voiced.tell_failure()
    if not finished.ok:
        sys.stdout.flush()
        sys.exit(1)


async def _expanded(text: str, bus: Client) -> str:
    """What a custom command stands for. Any other text, such as a path, stays as it is."""
    if command := re.fullmatch(r"(?s)/([\w:-]+)(?:\s+(.*))?", text.strip()):
        try:
            return await bus.call(ExpandCommand(command[1], command[2] or ""))
        except HearthError as error:
            if error.code != Code.USAGE:
                raise
    return text


async def chosen_session(arguments: argparse.Namespace, bus: Client) -> str | None:
    if arguments.session or not arguments.resume:
        return str(arguments.session) if arguments.session else None
    saved = await bus.call(ListSessions())
    if not saved:
        terminal.notice("There is no conversation to resume here, so this is a new one.")
    return saved[0].id if saved else None


def _piped_input() -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    if not select.select([sys.stdin], [], [], _QUIET_PIPE_SECONDS)[0]:
        if not stat.S_ISFIFO(os.fstat(sys.stdin.fileno()).st_mode):
            return ""  # a socket that the starter left open, not a shell's pipe
        terminal.notice("Waiting for piped input to end. If there is none, add </dev/null.")
    too_long = HearthError("The piped input is too long for any context: over 1 MB. Pipe less.", Code.CONTEXT_FULL)
    return piped.text(MAX_INPUT_CHARACTERS, too_long)


def sessions(arguments: argparse.Namespace) -> None:
    saved = Invocation(arguments).call(ListSessions())
    report(arguments, {"sessions": saved}, [reports.sessions(saved)])
