"""aider at its defaults, on the same GGUF file, served by llama-cpp-python on loopback."""

import contextlib
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from llama_cpp import Llama

from benchmarks import task_sets
from benchmarks.harness import CACHE
from benchmarks.task_sets import Result
from hearth.configs import hardware

VERSION = "0.86.2"
_ENVIRONMENT = CACHE / "aider"
_CONTEXT = 8192  # twice Hearth's, and all that the model has, since aider reads whole files
_MOST_OUTPUT = 4096
_FLAGS = (
    "--model=openai/local --no-stream --no-pretty --no-fancy-input --no-check-update --no-analytics --no-gitignore "
    "--no-show-model-warnings --no-show-release-notes --no-detect-urls --no-auto-commits --yes-always"
)


class _Model:
    def __init__(self, path: Path) -> None:
        threads = int(os.environ.get("HEARTH_INFERENCE_THREADS", 0)) or hardware.physical_cores()
        self.llama = Llama(str(path), n_ctx=_CONTEXT, n_threads=threads, n_threads_batch=threads, verbose=False)
        self.lock = threading.Lock()
        self.deadline, self.prompt, self.read, self.output = 0.0, 0, 0, 0
        evaluate = self.llama.eval

        def counted(tokens: list[int]) -> None:
            if len(tokens) > 1:
                self.prompt += self.llama.n_tokens + len(tokens)
            else:
                self.output += 1
            for start in range(0, len(tokens), 512):
                if time.monotonic() > self.deadline:
                    raise TimeoutError
                evaluate(tokens[start : start + 512])
                self.read += len(tokens[start : start + 512]) if len(tokens) > 1 else 0

        self.llama.eval = counted


def _server(model: _Model) -> HTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
            try:
                with model.lock:
                    status, reply = (
                        200,
                        model.llama.create_chat_completion(messages, temperature=0, max_tokens=_MOST_OUTPUT),
                    )
            except (ValueError, TimeoutError) as error:
                status, reply = 400, {"error": {"message": str(error), "code": "context_length_exceeded"}}
            with contextlib.suppress(OSError):
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_: object) -> None:
            pass

    return HTTPServer(("127.0.0.1", 0), Handler)


@contextlib.contextmanager
def aider(path: Path, user: dict[str, str]) -> Iterator[Callable[[dict, Path], Result]]:
    """`user` holds the variables of the user's shell. A result's `passed` is left for the caller to judge."""
    program = _ENVIRONMENT / "bin/aider"
    if not program.exists():
        subprocess.run([sys.executable, "-m", "venv", _ENVIRONMENT], check=True)
        subprocess.run([_ENVIRONMENT / "bin/pip", "install", "-q", f"aider-chat=={VERSION}"], check=True)
    facts = _ENVIRONMENT / "model.json"  # or it would look the model up on the web
    limits = {"max_input_tokens": _CONTEXT, "max_output_tokens": _MOST_OUTPUT, "litellm_provider": "openai"}
    facts.write_text(json.dumps({"openai/local": limits | {"mode": "chat"}}))
    model = _Model(path)
    server = _server(model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    environment = os.environ | user
    environment |= {"OPENAI_API_BASE": f"http://127.0.0.1:{server.server_port}/v1", "OPENAI_API_KEY": "none"}
    environment |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}

    def attempt(task: dict, folder: Path) -> Result:
        message = "\n".join(filter(None, [task["ask"], task.get("stdin")]))
        tests = ["--auto-test", "--test-cmd", task["test"]] if "test" in task else []
        # Isolated, or aider would import a project that is also one of its dependencies from the folder it edits.
        isolated = [_ENVIRONMENT / "bin/python", "-I", program]
        command = [*isolated, *_FLAGS.split(), f"--model-metadata-file={facts}", *tests, "-m", message]
        began = time.monotonic()
        model.deadline, model.prompt, model.read, model.output = began + task_sets.SECONDS, 0, 0, 0
        done = subprocess.run(
            ["timeout", str(task_sets.SECONDS), *command, *task.get("open", ())],
            cwd=folder,
            env=environment,
            input="",
            capture_output=True,
            text=True,
        )
        seconds = time.monotonic() - began
        with model.lock:
            return Result(False, None, model.prompt, model.read, model.output, seconds, done.stdout + done.stderr)

    try:
        yield attempt
    finally:
        server.shutdown()
