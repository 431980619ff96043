"""What a task teaches memory, and how the next one uses it."""

import re

from hearth.bus.messages.memory import Experience
from hearth.bus.messages.tools import Receipt
from hearth.services.agent.task.test_commands import PYTEST

_LONGEST_ERROR = 120
_COMPLAINT = re.compile(r"(?i)error|failed|not found|no such|no module|cannot|denied|missing|unknown")
# A file, a test's name or a filter; or a second command, which may do anything.
_NARROWS = re.compile(r"\.(?:py|[cm]?[jt]sx?|go|rs)\b|::|\s-(?:k|t|g|run|-grep|-lf)\b|\stest\s+[^-.\s]|[;|&><`$]")
_TIMING = re.compile(r" in [\d.]+ ?m?s\b")


def error_in(receipt: Receipt) -> str:
    lines = [line for line in receipt.output[-2000:].splitlines() if _COMPLAINT.search(line)]
    return f"failed ({_TIMING.sub('', ' '.join((lines or [receipt.error])[-1].strip('= ').split()))[:_LONGEST_ERROR]})"


def runs_the_suite(command: str, output: str) -> bool:
    """Whether it ran all of the tests, in a way that Hearth would not have found by itself."""
    from hearth.services.agent.trials.results import read_results

    is_own = command.startswith(
        (PYTEST, "python3 -m unittest", "npm test", "go test ./...", "cargo test", "mvn -q test")
    )
    return not is_own and not _NARROWS.search(command) and bool(read_results(output).passed)


def fix_for(experience: Experience, command: str, receipt: Receipt) -> str:
    """The command that worked when this one last failed in this way."""
    error = error_in(receipt)
    return next((fix.command for fix in experience.fixes if (fix.failed, fix.error) == (command, error)), "")


def notes_on(experience: Experience) -> str:
    """For a model that chooses its own calls."""
    lines = []
    if experience.suite:
        lines.append(f"The tests here last ran with `{experience.suite}`.")
    if experience.command and experience.command != experience.suite:
        lines.append(f"`{experience.command}` did this last time.")
    elif not experience.command:
        lines += [f'`{run.command}` was run for "{run.request}".' for run in experience.runs[:1]]
    if experience.files:
        lines.append(f"A like request was carried out in {', '.join(experience.files)}.")
    return "\n".join(lines)
