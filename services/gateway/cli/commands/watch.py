"""`hearth watch`: one round of testing and repair for each save, which the next save cancels."""

import argparse
import asyncio
import contextlib
import os
import signal
from pathlib import Path
from typing import Any

import msgspec

from hearth.bus.contract import Question
from hearth.bus.messages import watch as events
from hearth.bus.messages.indexer import Index
from hearth.bus.messages.tools import Approve, Verdict
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.workspace import is_too_broad
from hearth.services.gateway.console import terminal
from hearth.services.gateway.console.terminal import counted
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.operations import index
from hearth.services.gateway.operations.saves import Saves
from hearth.services.gateway.render import approval, reports
from hearth.services.gateway.setup import provision
from hearth.services.lib.models import catalog

_MOST_NAMED = 3
_LINES_OF_A_FAILURE = 60


def watch(arguments: argparse.Namespace) -> None:
    if not arguments.test.strip():
        raise UsageError('The command after --test is empty. Write, say, --test "pytest -q".')
    invocation = Invocation(arguments)
    if is_too_broad(invocation.workspace, Path.home()):
        raise UsageError(f"{invocation.workspace} is a home or system folder. Change to a project's folder.")
    invocation.share_environment()
    repair = invocation.settings.watch.repair and not arguments.no_repair
    has_model = repair and _has_a_model(invocation)
    asyncio.run(_Watch(invocation, arguments.test, repair=repair, has_model=has_model, as_json=arguments.json).run())


def _has_a_model(invocation: Invocation) -> bool:
    """Running tests is no reason to download a model that the user has not chosen."""
    try:
        if not invocation.settings.model and not catalog.installed_chat_models(invocation.models):
            raise HearthError("No model is installed. `hearth init` gets one.")
        provision.ensure_chat_model(invocation)
    except HearthError as error:
        if error.code == Code.USAGE:
            raise
        terminal.warning(f"A repair tries only what needs no model. {error}")
        return False
    return True


class _Watch:
    def __init__(self, invocation: Invocation, command: str, *, repair: bool, has_model: bool, as_json: bool) -> None:
        self._has_model = has_model
        self._invocation, self._command, self._repair, self._as_json = invocation, command, repair, as_json
        self._folder = os.path.relpath(".", invocation.workspace)
        self._unproven: set[str] = set()  # saved since the tests last passed

    async def run(self) -> None:
        invocation = self._invocation
        self._saves = Saves(invocation.context, invocation.home, lambda text: self._show(events.Warned(text)))
        self._show(events.Watching(str(invocation.workspace), self._command, self._repair))
        with contextlib.closing(self._saves):
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._index())
                    while True:
                        working = tasks.create_task(self._round())
                        saved = await self._saves.first()
                        if working.cancel():
                            await asyncio.wait([working])
                            self._show(events.Cancelled(saved))
                        self._unproven |= await self._saves.rest()
            except ExceptionGroup as group:
                raise group.exceptions[0] from None

    async def _index(self) -> None:
        """So that the graph is ready by the first save."""
        try:
            async with self._invocation.connected() as bus:
                await index.run(bus, Index(), lambda _: None)
        except HearthError as error:
            self._show(events.Warned(f"Without an index, each save runs the whole command. {error}"))

    async def _round(self) -> None:
        request = events.Retest(self._command, self._folder, sorted(self._unproven), self._repair, self._has_model)
        event = None
        self._saves.tests_start()
        try:
            # A connection for each round, so that the watch outlives a supervisor.
            async with (
                self._invocation.connected() as bus,
                contextlib.aclosing(bus.stream(request, answerer=self._answer)) as stream,
            ):
                async for event in stream:
                    if isinstance(event, events.Tested):
                        self._saves.tests_end()
                        self._unproven = set() if event.ok else self._unproven
                    self._show(event)
            if isinstance(event, events.Repaired) and self._can_ask:
                await self._offer(event)
        except HearthError as error:
            if error.code == Code.USAGE:
                raise
            self._saves.tests_end()
            self._show(events.Warned(f"{error} The next save tries again."))

    @property
    def _can_ask(self) -> bool:
        return terminal.is_interactive() and not self._as_json

    async def _answer(self, question: Question[Any]) -> bool | Verdict:
        if isinstance(question, Approve) and question.needs_person:
            return "no"  # a model's untried code stays in the sandbox
        return await self._invocation.answer(question)

    async def _offer(self, repaired: events.Repaired) -> None:
        # Neither --yes nor a rule answers this: a file may be open in an editor.
        agreed = await approval.confirm("Apply this repair?", repaired.diff.split("\n"), is_diff=True)
        if agreed is None:
            signal.raise_signal(signal.SIGINT)  # the question had the keyboard, so Ctrl-C came as a key
        if not agreed:
            return

        async def approved(_question: Question[Any]) -> Verdict:
            return "once"

        async with self._invocation.connected() as bus:
            with self._saves.leaving_out(repaired.paths):
                await bus.call(events.ApplyRepair(repaired.files), answerer=approved)
        self._show(events.Applied(repaired.paths))

    def _show(self, event: events.WatchEvent) -> None:
        if self._as_json:
            shown = msgspec.to_builtins(event)
            terminal.result_json({key: value for key, value in shown.items() if key != "files"})
            return
        terminal.clear_progress()
        match event:
            case events.Watching():
                terminal.notice(f"Watching {event.workspace}. Ctrl-C ends it.")
            case events.Testing():
                which = counted(len(event.tests), "affected test file") if event.tests else "all tests"
                terminal.notice(
                    (f"{reports.some(event.saved, _MOST_NAMED)} changed. " if event.saved else "")
                    + f"Running {which}: {event.command}"
                )
            case events.Tested():
                lines = event.output.split("\n")[-1 if event.ok else -_LINES_OF_A_FAILURE :]
                verdict = "Passed in" if event.ok else "Stopped after" if event.exit_status is None else "Failed in"
                terminal.result("\n".join(lines))
                terminal.write(
                    terminal.styled(f"{verdict} {event.seconds:.1f} s.", "green" if event.ok else "red") + "\n"
                )
            case events.Repairing():
                terminal.notice(f"Trying a repair in a copy, with {event.model or 'no model'}. A save cancels it.")
            case events.Searching():
                terminal.progress(event.text)
            case events.NotRepaired():
                terminal.notice(f"No repair. {event.reason}")
            case events.Repaired():
                terminal.notice(
                    f"With this change, `{event.command}` passes in the copy. Your files are untouched.", "bold"
                )
                if event.account:
                    terminal.notice(event.account)
                if not self._can_ask:
                    terminal.result(event.diff.removesuffix("\n"))
            case events.Applied():
                terminal.notice(
                    f"Changed {reports.some(event.paths, _MOST_NAMED)}. `hearth undo` puts it back.", "green"
                )
            case events.Cancelled():
                terminal.notice(f"Cancelled, since {reports.some(event.saved, _MOST_NAMED)} changed.")
            case events.Warned():
                terminal.warning(event.text)
