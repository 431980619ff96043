"""`hearth commit`."""

import argparse
import asyncio
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import msgspec

from hearth.bus.contract import Question
from hearth.bus.messages.review import WriteCommitMessage
from hearth.bus.messages.tools import Approve, Receipt, RunTool
from hearth.configs.errors import HearthError
from hearth.configs.textfile import decode_text
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import provision

_HELP = "# This line is left out. An empty message commits nothing."


def commit(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments)
    provision.ensure_chat_model(invocation)
    terminal.progress("Writing a message")
    written = invocation.call(WriteCommitMessage())
    if written.by == "code" and written.reason:
        terminal.notice(f"The model's message was not used, because {written.reason}. This one is read off the diff.")
    message, receipt = written.message, None
    if not arguments.json:
        terminal.result(message)
    if not arguments.print:
        is_asked = terminal.is_interactive() and not invocation.yes
        message = _settled(message, invocation.workspace) if is_asked else message
        receipt = _commit(invocation, message, is_approved=is_asked)
    if arguments.json:
        terminal.result_json(
            msgspec.structs.asdict(written) | {"message": message, "committed": bool(receipt and receipt.ok)}
        )
    if receipt and not receipt.ok:
        raise HearthError(f"Nothing was committed. {receipt.error}", receipt.code)


def _settled(message: str, workspace: Path) -> str:
    """Once the user has taken the message, as it is or edited."""
    from hearth.services.gateway.console.picker import Item, pick

    items = [
        Item("Commit", keys=("yes", "commit")),
        Item("Edit", "in git's editor", ("edit",)),
        Item("No", keys=("no",)),
    ]
    while (chosen := asyncio.run(pick("Commit with this message?", items, 2, "y, e or n; then Enter"))) == 1:
        if not (message := _edited(message, workspace)):
            raise HearthError("Nothing was committed, because the message is empty.")
        terminal.result(message)
    if chosen != 0:
        raise HearthError("Nothing was committed.")
    return message


def _edited(message: str, workspace: Path) -> str:
    # Asked outside the repository, whose own config a sandboxed command may have written.
    with tempfile.TemporaryDirectory() as folder:
        editor = subprocess.run(["git", "var", "GIT_EDITOR"], cwd=folder, capture_output=True, text=True).stdout.strip()
        path = Path(folder, "COMMIT_EDITMSG")
        path.write_text(f"{message}\n\n{_HELP}\n", encoding="utf-8")
        command = ["/bin/sh", "-c", f'{editor} "$@"', editor, str(path)]
        if not editor or subprocess.run(command, cwd=workspace, stdout=sys.stderr).returncode:
            terminal.warning("The editor failed, so the message is as it was. Check GIT_EDITOR, core.editor or EDITOR.")
            return message
        return (decode_text(path.read_bytes()) or "").replace(_HELP, "").strip()


def _commit(invocation: Invocation, message: str, *, is_approved: bool) -> Receipt:
    async def answer(question: Question[Any]) -> Any:
        if isinstance(question, Approve) and not question.needs_person:
            return "once" if is_approved or invocation.yes else "unattended"
        return await invocation.answer(question)

    receipt = invocation.run(lambda bus: bus.call(RunTool("git_commit", {"message": message}), answerer=answer))
    terminal.warning(*receipt.notices)
    if receipt.output.strip():
        terminal.notice(receipt.output.rstrip())
    return receipt
