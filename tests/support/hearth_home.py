"""A Hearth of a test's own, driven through the real command and the real bus."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

from hearth.bus import launcher
from hearth.bus.client import Client
from hearth.bus.contract import Context
from hearth.bus.rendezvous import Launch
from hearth.configs.loader import load_settings
from hearth.configs.paths import find_home, find_models

MODELS = find_models()
SMALL_MODEL = MODELS / "smollm2-135m.gguf"
VOICE, WHISPER = "en_US-ljspeech-medium", "whisper-tiny"
CHECKOUT = Path(__file__).parents[2]
# Bound and never listening, so that a connection to it is refused, and no test meets the user's own servers.
_CLOSED = socket.socket()
_CLOSED.bind(("127.0.0.1", 0))
NOWHERE = f"http://127.0.0.1:{_CLOSED.getsockname()[1]}"
_NOT_INHERITED = ("HEARTH_", "ANTHROPIC_", "OPENAI_", "OPENROUTER_", "OLLAMA_")


def wait_for(condition, seconds=20.0):
    """Poll until `condition` gives something true, and return it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return value


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def write_files(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


class HearthHome:
    wrapper = ()  # words before the command
    seconds = 180  # that a command may take

    def __init__(self, folder):
        self.folder = folder
        self.executable = str(Path(sys.executable).with_name("hearth"))
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        self.env = inherited | {
            "HEARTH_HOME": str(folder),
            "HEARTH_MODELS": str(MODELS),
            "HEARTH_MODEL": "smollm2-135m",
            "OLLAMA_HOST": NOWHERE,
            "ANTHROPIC_BASE_URL": NOWHERE,
            "OPENAI_BASE_URL": NOWHERE,
            "HEARTH_INFERENCE_WHEEL_INDEX": NOWHERE,
            "HEARTH_TIER": "standard",
            "HEARTH_INFERENCE_MAX_OUTPUT": "24",
            "HEARTH_ANSWER_SOURCE_TOKENS": "300",
            "HEARTH_VOICE_STT_MODEL": WHISPER,
        }

    @property
    def home(self):
        return find_home(self.env)

    def start(self, *arguments, env=None, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"cwd": self.folder.parent, "text": True, **streams} | options
        words = [*self.wrapper, self.executable, *map(str, arguments)]
        return subprocess.Popen(words, env=self.env | (env or {}), **options)

    def run(self, *arguments, status=0, stdin=b"", **options):
        with self.start(*arguments, stdin=subprocess.PIPE, text=False, **options) as process:
            try:
                out, err = process.communicate(
                    stdin.encode() if isinstance(stdin, str) else stdin, timeout=self.seconds
                )
            finally:
                process.kill()
        done = subprocess.CompletedProcess(arguments, process.returncode, out.decode(), err.decode())
        assert done.returncode == status, f"{done.stdout}\n{done.stderr}"
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def services(self):
        return {service["name"]: service for service in self.json("status")["services"]}

    def only_models(self, **files):
        """Give this home a folder of models of its own, which holds these under other names, and the embedder."""
        folder = self.folder.with_name("models")
        folder.mkdir()
        for name, target in {"minilm": MODELS / "minilm", **files}.items():
            (folder / name).symlink_to(target)
        self.env["HEARTH_MODELS"] = str(folder)
        return folder

    def hits(self, workspace, query, *flags, **options):
        return self.json("-C", workspace, "search", query, *flags, **options)["hits"]

    def launch(self):
        return Launch(self.home, load_settings(self.home, environ=self.env).for_daemon)

    def context(self, workspace="/", user_home=None, **flags):
        settings = load_settings(self.home, flags=flags, environ=self.env).settings
        return Context(str(workspace), settings, self.env["HEARTH_MODELS"], str(user_home or Path.home()), self.env)

    @contextlib.asynccontextmanager
    async def bus(self, workspace="/", **flags):
        with contextlib.closing(await launcher.connect(self.launch())) as connection:
            yield Client(connection, self.context(workspace, **flags))
