"""A workspace in a made-up home, and a person who runs tools in it through the real agent."""

import asyncio
import contextlib
import os
import subprocess
from pathlib import Path

from hearth.bus import launcher
from hearth.bus.client import Client
from hearth.bus.contract import Context, Stream
from hearth.bus.messages.tools import RunTool, Undo
from tests.support.hearth_home import CHECKOUT, write_files

SECRET = "canary-in-the-coal-mine"  # of no shape that redaction knows
_PROGRAMS = [str(folder) for folder in sorted(CHECKOUT.glob(".venv/servers/*/bin"))]


def everything_in(folder, leave_out=()):
    """The mode and content of each path."""
    return {
        str(path.relative_to(folder)): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
        if not any(path.is_relative_to(other) for other in leave_out)
    }


class Workspace:
    def __init__(self, hearth, folder):
        self.hearth = hearth
        self.home = write_files(
            folder / "person",
            {
                ".gitconfig": f"[user]\nname = Test User\nemail = user@example.com\n[github]\nlogin = {SECRET}\n",
                ".ssh/id_ed25519": SECRET,
                ".aws/credentials": SECRET,
                ".cargo/credentials.toml": SECRET,
                ".config/gh/hosts.yml": SECRET,
                "notes.txt": "my notes\n",
            },
        )
        self.root = self.home / "project"
        self.root.mkdir()
        self.env = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join([os.environ["PATH"], *_PROGRAMS]),
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
            "SHOP_API_KEY": SECRET,
        }
        self.settings = {}
        self.asked = []
        self.front = os.getpid()

    def write(self, files):
        write_files(self.root, files)

    def read(self, name):
        return (self.root / name).read_text()

    def git(self, *words):
        return subprocess.check_output(["git", *words], cwd=self.root, env=self.env, text=True, stderr=subprocess.PIPE)

    def commit_all(self):
        for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
            self.git(*words)

    async def send(self, request, answer=None):
        """With no `answer`, questions get what --yes would say."""

        async def answerer(question):
            self.asked.append(question)
            return (answer(question) if callable(answer) else answer) or (
                "unattended" if question.needs_person else "once"
            )

        usual = self.hearth.context(self.root, **self.settings)
        context = Context(usual.workspace, usual.settings, usual.models, str(self.home), self.env, self.front)
        with contextlib.closing(await launcher.connect(self.hearth.launch())) as connection:
            if isinstance(request, Stream):
                return [chunk async for chunk in Client(connection, context).stream(request, answerer=answerer)]
            return await Client(connection, context).call(request, answerer=answerer)

    def call(self, tool, /, answer=None, **arguments):
        return asyncio.run(self.send(RunTool(tool, arguments), answer))

    def ok(self, tool, /, **arguments):
        receipt = self.call(tool, **arguments)
        assert receipt.ok, f"{receipt.error}\n{receipt.output}"
        return receipt.output

    def refused(self, tool, /, **arguments):
        receipt = self.call(tool, **arguments)
        assert (receipt.result, bool(receipt.hint)) == ("failure", True), receipt.output
        return receipt.error

    def undo(self):
        return asyncio.run(self.send(Undo()))

    def command(self, *words, **options):
        return self.hearth.run("-C", self.root, *words, env=self.env, **options)
