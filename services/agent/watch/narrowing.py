"""From the user's test command and the files that were saved, to a command that runs only the affected tests."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hearth.bus.call import Call
from hearth.services.agent.repair.tests import is_test_module, reaching_tests
from hearth.services.lib.syntax.languages import is_test, language_of

PLACEHOLDER = "{tests}"
_MOST_FILES = 50  # saved, and again tests
_SHELL_SYNTAX = re.compile(r"[;&|<>$`*?~\n(]|::")
_PYTHON_RUNNER = re.compile(r"(?:^|[\s/])(?:pytest|py\.test|-m unittest)(?= |$)(?! discover)")
_SCRIPT_RUNNER = re.compile(r"(?:^|[\s/])(?:jest|vitest run|node --test)(?= |$)")
_SCRIPT_TEST = re.compile(r".*[._-](?:test|spec)\.[cm]?[jt]sx?")
_SWITCH = re.compile(r"-[qvxsl]+|--(?:quiet|verbose|exitfirst|no-header|test)|-.*=.*")  # these take no further word


class Narrowed(NamedTuple):
    command: str
    tests: list[str]  # none if it runs whole


def whole(command: str) -> Narrowed:
    return Narrowed(command.replace(PLACEHOLDER, "").strip(), [])


async def narrowed(call: Call, command: str, folder: str, saved: Sequence[str]) -> Narrowed:
    """Whenever it is in doubt, all of the command."""
    root, tests = Path(call.context.workspace), list[str]()
    runner = _PYTHON_RUNNER.search(command) or _SCRIPT_RUNNER.search(command)
    can_narrow = PLACEHOLDER in command or (runner and not _SHELL_SYNTAX.search(re.sub(r"'[^']*'", "", command)))
    if not can_narrow or not 0 < len(saved) <= _MOST_FILES:
        return whole(command)
    for path in saved:
        if (
            not (root / path).is_file()
            or not language_of(path, "").grammar
            or (is_test(path) and not _holds_tests(path))
        ):
            return whole(command)
        reached = ([path] if _holds_tests(path) else []) + await reaching_tests(call, path, all_or_none=True)
        # A fixture reaches its tests by its name alone, which the graph does not follow.
        if any(os.path.basename(one) == "conftest.py" for one in reached) or not any(map(_holds_tests, reached)):
            return whole(command)
        tests += filter(_holds_tests, reached)
    tests = list(dict.fromkeys(tests))
    if PLACEHOLDER not in command and runner:
        if any(path.endswith(".py") != (runner.re is _PYTHON_RUNNER) for path in tests):
            return whole(command)
        try:
            options, places = _parts(shlex.split(command[runner.end() :]), root / folder)
        except ValueError:
            return whole(command)
        tests = [path for path in tests if any((root / path).is_relative_to(p) for p in places or [root / folder])]
        form = " ".join([command[: runner.end()], *map(shlex.quote, options), PLACEHOLDER])
    else:
        form = command
    if not 0 < len(tests) <= _MOST_FILES:
        return whole(command)
    written = [os.path.relpath(root / path, root / folder) for path in tests]
    return Narrowed(
        form.replace(PLACEHOLDER, shlex.join(("./" if one.startswith("-") else "") + one for one in written)), tests
    )


def _holds_tests(path: str) -> bool:
    if path.endswith(".py"):
        return is_test_module(path)
    return bool(_SCRIPT_TEST.fullmatch(path)) if language_of(path, "").family == "javascript" else is_test(path)


def _parts(words: Sequence[str], folder: Path) -> tuple[list[str], list[Path]]:
    """A runner's options, and the files and folders that it is told to run."""
    options, places = [], []
    for before, word in zip(["", *words], words, strict=False):
        is_value = before.startswith("-") and not _SWITCH.fullmatch(before)
        if not is_value and not word.startswith("-") and os.path.exists(folder / word):
            places.append(Path(os.path.normpath(folder / word)))
        else:
            options.append(word)
    return options, places
