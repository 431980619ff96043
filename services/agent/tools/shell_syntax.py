"""Whether a shell line that a model wrote can be read at all."""

import os
import subprocess
from pathlib import Path

from hearth.bus.contract import Context
from hearth.services.agent.safety.permissions.shell_words import UNKNOWN, Budget, Line
from hearth.services.agent.safety.sandbox.environment import trusted_program
from hearth.services.agent.tools import syntax

_SECONDS = 5


def syntax_flaw(context: Context, command: str) -> str:
    """By the shell that would run it, which with -n only reads, and by Python for the code of a `python -c`."""
    shell = trusted_program("bash", context.environment, Path(context.workspace)) or "/bin/sh"
    try:
        read = subprocess.run(
            [shell, "-n"], input=command, capture_output=True, text=True, errors="replace", env={}, timeout=_SECONDS
        )
        commands = [simple.words for simple in Line(command, {}, Budget(1.0)).commands]
    except (subprocess.TimeoutExpired, TimeoutError, RecursionError):
        return "it is too involved to be read"
    if read.returncode:
        return read.stderr.partition("\n")[0].split(": ", 2)[-1]
    for words in commands:
        is_python = words[2:] and os.path.basename(words[0]).startswith("python") and words[1] == "-c"
        # The words have lost their backslashes, so code that had any is left to Python.
        code = words[2] if is_python and UNKNOWN not in words[2] and "\\" not in command else ""
        if problem := syntax.added_problem("code.py", "", code):
            return f"its Python code has an error in {problem}"
    return ""
