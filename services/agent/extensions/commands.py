"""Custom slash commands: a Markdown file becomes the text of a turn."""

import re

from hearth.bus.messages.agent import MAX_INPUT_CHARACTERS
from hearth.configs.errors import UsageError, nearest
from hearth.services.agent.extensions import documents
from hearth.services.agent.safety.discovery import Discovery

_PLACEHOLDER = re.compile(r"\\?\$(ARGUMENTS\b|[1-9](?!\d|[.,]\d))")
# Not a shell's rules, under which "don't" and a Windows path would go wrong.
_WORD = re.compile(r"""\"([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")


def expand(discovery: Discovery, name: str, arguments: str) -> str:
    name, arguments = name.removeprefix("/"), arguments.strip()
    items = [*discovery.usable("command"), *discovery.usable("skill")]
    item = next((item for item in items if item.name.lower() == name.lower()), None)
    if item is None:
        meant = nearest(name[:100], [item.name for item in items], 0.5)
        advice = f"Did you mean /{meant}?" if meant else "`hearth extensions command` lists yours."
        raise UsageError(f"There is no command /{name[:100]}. {advice}")
    document = documents.parse(discovery, item)
    if item.kind == "skill":
        return f"{arguments}\n\nUse the {item.name} skill.".strip()
    return _filled(document, arguments)


def _filled(command: documents.Document, arguments: str) -> str:
    words = ["".join(groups) for groups in _WORD.findall(arguments)]
    used = [match[1] for match in _PLACEHOLDER.finditer(command.body) if match[0][0] == "$"]
    needed = max((int(name) for name in used if name.isdigit()), default=0)
    if len(words) < needed:
        hint = command.fields.get("argument-hint") or " ".join(f"ARGUMENT{n + 1}" for n in range(needed))
        raise UsageError(f"/{command.name} needs more. Write /{command.name} {hint}")
    if len(used) * len(arguments) > MAX_INPUT_CHARACTERS:
        raise UsageError(
            f"With these arguments /{command.name} is over {MAX_INPUT_CHARACTERS:,} characters. Give less."
        )

    def value(match: re.Match[str]) -> str:
        if match[0][0] != "$":
            return match[0][1:]
        return words[int(match[1]) - 1] if match[1].isdigit() else arguments

    # What the file has no place for is added, so that nothing the user typed is lost.
    rest = "" if "ARGUMENTS" in used else " ".join(words[needed:]) if needed else arguments
    return f"{_PLACEHOLDER.sub(value, command.body)}\n\n{rest}".strip()
