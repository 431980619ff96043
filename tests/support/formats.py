"""Samples of the stored formats of each release, as text in tests/formats/VERSION. A sample is never changed.

`python -m tests.support.formats` adds this version's, by using a real Hearth.
"""

import contextlib
import io
import shutil
import tempfile
from pathlib import Path

import apsw
import apsw.shell

import hearth
from hearth.configs.shipped import shipped_text
from hearth.services.agent.safety.undo.store import store_file
from hearth.services.lib.models import spending
from tests.support.hearth_home import CHECKOUT, HearthHome, write_files
from tests.support.scripted_model import call, scripted_model

SAMPLES = CHECKOUT / "tests/formats"
_WORKSPACE = "/WORKSPACE"  # stands for the path of the workspace


def _databases(home, workspace):
    files = {name: Path(home.data, f"{name}.db") for name in ("memory", "conversations", "spending")}
    return files | {"undo": store_file(home, workspace)}


def restore(sample, home, workspace):
    Path(home.config).mkdir(exist_ok=True)
    for file in sample.glob("*.toml"):
        shutil.copy(file, home.config)
    for name, path in _databases(home, workspace).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(apsw.Connection(str(path))) as database:
            database.execute((sample / f"{name}.sql").read_text().replace(_WORKSPACE, str(workspace))).fetchall()


def _dump(path):
    with contextlib.closing(apsw.Connection(str(path))) as database:
        apsw.shell.Shell(stdout=(text := io.StringIO()), db=database).process_command(".dump")
    return "".join(line for line in text.getvalue().splitlines(True) if line.strip() and not line.startswith("--"))


def _use(own, workspace):
    def run(*words):
        return own.run("-C", workspace, *words)

    run("memory", "add", "I work at Acme")
    run("memory", "add", "I now work at Globex")
    run("memory", "forget", own.json("memory", "add", "I live in Oslo")["id"])
    run("-p", "Hello from Tromsø")
    run("tool", "read_file", '{"path": "a.py"}')
    run("tool", "write_file", '{"path": "a.py", "content": "x = 2\\n", "overwrite": true}', "--yes")
    run("providers", "add", "laptop", own.env["OLLAMA_HOST"], "--kind", "ollama")
    spending.Ledger(own.home).add("paid", 0.25)
    return run("memory", "export").stdout


def main():
    with tempfile.TemporaryDirectory() as folder, scripted_model() as (script, variables):
        own, workspace = HearthHome(Path(folder, "home")), write_files(Path(folder, "shop"), {"a.py": "x = 1\n"})
        own.env |= variables
        script.says(call("read_file", path="a.py"), "Hello to you.")
        try:
            files = {"export.jsonl": _use(own, workspace)}
        finally:
            own.run("down")
        files |= {f"{name}.sql": _dump(path) for name, path in _databases(own.home, workspace).items()}
        files["providers.toml"] = Path(own.home.config, "providers.toml").read_text()
        settings = shipped_text("defaults").splitlines(True)
        files["config.toml"] = "".join(line for line in settings if not line.startswith("#"))
        sample = SAMPLES / hearth.__version__
        write_files(sample, {name: text.replace(str(workspace), _WORKSPACE) for name, text in files.items()})


if __name__ == "__main__":
    main()
