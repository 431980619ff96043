"""The real llama-server and Ollama, on loopback ports of their own. scripts/servers installs them."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2

from hearth.configs import hardware
from tests.support.hearth_home import NOWHERE, wait_for

VISION_MODEL = Path(sys.prefix, "test-models", "smolvlm-256m.gguf")


def cores():
    return str(hardware.physical_cores())


def program(name):
    return Path(sys.prefix, "servers", name, "bin", name)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def _running(command, environment, ready_url):
    assert Path(command[0]).exists(), f"{command[0]} is missing. Run scripts/servers."

    def is_ready():
        if process.poll() is not None:
            log.seek(0)
            raise AssertionError(log.read().decode(errors="replace")[-2000:])
        with contextlib.suppress(httpx2.HTTPError):
            return httpx2.get(ready_url, trust_env=False).is_success

    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log, process_group=0) as process,
    ):
        try:
            wait_for(is_ready, 90)
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def llama_server(model, *options):
    """Given a folder of models, it runs as a router."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [program("llama-server"), "--models-dir" if Path(model).is_dir() else "--model", model, "--offline"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    command += ["--threads", cores(), "--parallel", "1", "--no-warmup", *options]
    with _running(command, {"OMP_NUM_THREADS": cores()}, f"{url}/health"):
        yield url


@contextlib.contextmanager
def chroma(folder):
    port, packages = free_port(), Path(sys.prefix, "servers", "chroma")
    assert packages.exists(), f"{packages} is missing. Run scripts/servers."
    start = "import sys, chromadb_rust_bindings as chroma; chroma.cli(sys.argv)"
    command = [sys.executable, "-c", start, "run", "--path", folder, "--host", "127.0.0.1", "--port", str(port)]
    environment = {"PYTHONPATH": str(packages), "HOME": str(folder), "HTTPS_PROXY": NOWHERE}
    with _running(command, environment, f"http://127.0.0.1:{port}/api/v2/heartbeat"):
        yield f"http://127.0.0.1:{port}"


@contextlib.contextmanager
def ollama(folder, model, context=1024):
    url = f"http://127.0.0.1:{free_port()}"
    # The proxy is a closed port, so that this Ollama cannot call home.
    environment = {"HOME": str(folder), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1", "HTTPS_PROXY": NOWHERE}
    environment["OLLAMA_CONTEXT_LENGTH"] = str(context)
    with _running([program("ollama"), "serve"], environment, url):
        (folder / "Modelfile").write_text(f"FROM {model}\nPARAMETER num_thread {cores()}\n")
        create = [program("ollama"), "create", "tiny", "--file", folder / "Modelfile"]
        subprocess.run(create, env=environment, check=True, capture_output=True)
        yield url
