"""Put on PYTHONPATH as `sitecustomize`, so that any command's Python starts the probe beside it."""

import importlib
import importlib.machinery
import os
import sys


def main() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    probe = importlib.import_module("hearth_probe")
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if hidden and hidden.loader:
        hidden.loader.exec_module(importlib.import_module("importlib.util").module_from_spec(hidden))
    # The probe takes its name out again once pytest has it, since a child process may not find it.
    os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), "hearth_probe"]))
    probe.start()


if __name__ == "sitecustomize":
    main()
