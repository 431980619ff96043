"""The user's own settings for npm and pip, whose files the sandbox hides since they may hold logins.

Without them an install would go to the public registry in place of the user's, and run scripts that they turned off.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from hearth.configs.textfile import decode_text
from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.sandbox.layout import Layout
from hearth.services.lib.redact import redact

_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
# A section's heading, or a setting with the indented lines that go on from it.
_ENTRY = re.compile(r"^(?:\[[^\]\n]*\]|(?P<name>[@\w][^=\n]*?)[ \t]*=.*(?:\n[ \t]+[^\s=]+[ \t]*$)*)", re.MULTILINE)


class _Program(NamedTuple):
    variable: str  # that names its file
    files: tuple[str, ...]  # below the home; the first that exists counts
    kept: str  # a pattern of the settings that are passed on


_PROGRAMS = (
    _Program(
        "NPM_CONFIG_USERCONFIG",
        (".npmrc",),
        r"(?:@[\w.-]+:)?registry|(?:https-|no)?proxy|strict-ssl|cafile|ignore-scripts|min-release-age|before"
        r"|legacy-peer-deps|save-exact|package-lock|omit-lockfile-registry-resolved|fund|audit|update-notifier",
    ),
    _Program(
        "PIP_CONFIG_FILE",
        (".config/pip/pip.conf", "Library/Application Support/pip/pip.conf", ".pip/pip.conf"),
        r"(?:extra-)?index-url|trusted-host|proxy|only-binary|require-virtualenv",
    ),
)


def copied_settings(home: Path, environment: Mapping[str, str], layout: Layout) -> dict[str, str]:
    """Writes a copy of each file that is hidden, without logins, and returns the variables that lead to them."""
    variables = {}
    for program in _PROGRAMS:
        file = next((home / name for name in program.files if (home / name).is_file()), None)
        if not file or layout.access(real(file)) != "hidden" or program.variable in map(str.upper, environment):
            continue
        try:
            text = decode_text(file.read_bytes()) or ""
        except OSError:  # nor could the program read it
            continue
        copy = layout.temp / f".{file.name.lstrip('.')}"
        copy.write_text(_kept(text.replace("\r\n", "\n"), program.kept), encoding="utf-8")
        variables[program.variable] = str(copy)
    return variables


def _kept(text: str, names: str) -> str:
    entries = [
        entry[0]
        for entry in _ENTRY.finditer(_LOGIN.sub("", text))
        if not entry["name"] or re.fullmatch(names, entry["name"].replace("_", "-"))
    ]
    return "".join(f"{entry}\n" for entry in entries if redact(entry) == entry)
