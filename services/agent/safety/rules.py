"""The user's allow, ask and deny rules, each written `tool` or `tool(pattern)`."""

import fnmatch
import functools
import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import pathspec

from hearth.configs.errors import UsageError, nearest
from hearth.configs.settings import Permissions

Effect = Literal["deny", "ask", "allow"]
_FORM = re.compile(r"\s*([\w*]+)\s*(?:\((.+)\))?\s*", re.DOTALL)


class Subject(NamedTuple):
    """One thing that a call is about."""

    kind: Literal["path", "command", "host"]
    text: str
    certain: bool = True  # False for what the shell decides only as it runs, which no pattern can allow


class Rule(NamedTuple):
    written: str
    tool: str
    pattern: str

    def covers(self, subject: Subject) -> bool:
        if not self.pattern:
            return True
        if subject.kind == "path":
            return path_matches(self.pattern, subject.text)
        return fnmatch.fnmatchcase(subject.text, self.pattern) or f"{subject.text} *" == self.pattern


@functools.lru_cache(256)
def _spec(pattern: str) -> pathspec.GitIgnoreSpec:
    try:
        return pathspec.GitIgnoreSpec.from_lines([pattern])
    except (ValueError, re.error):
        raise UsageError(f"'{pattern}' is not a valid path pattern. Write it as in .gitignore.") from None


def path_matches(pattern: str, name: str) -> bool:
    return _spec(pattern).match_file(name)


class Rules:
    def __init__(self, settings: Permissions, tools: Collection[str]) -> None:
        lists: dict[Effect, Sequence[str]] = {"deny": settings.deny, "ask": settings.ask, "allow": settings.allow}
        self._rules = {effect: [_parse(text, effect, tools) for text in texts] for effect, texts in lists.items()}
        self._hidden = [rule.pattern for rule in self._of("deny", "read_file") if rule.pattern]

    def _of(self, effect: Effect, tool: str) -> list[Rule]:
        return [rule for rule in self._rules[effect] if fnmatch.fnmatchcase(tool, rule.tool)]

    @property
    def hides_any(self) -> bool:
        return bool(self._hidden)

    def hides(self, name: str) -> bool:
        """A path that read_file may not read is kept from every other tool too."""
        return any(path_matches(pattern, name) for pattern in self._hidden)

    def judge(self, tool: str, subjects: Sequence[Subject]) -> tuple[Effect | None, str]:
        """The effect and its rule. One subject is enough to deny or ask, and all must be allowed."""
        for effect in ("deny", "ask"):
            for rule in self._of(effect, tool):
                if not rule.pattern or any(map(rule.covers, subjects)):
                    return effect, rule.written
        allowing = self._of("allow", tool)
        if any(not rule.pattern for rule in allowing) or (
            subjects and all(s.certain and any(rule.covers(s) for rule in allowing) for s in subjects)
        ):
            return "allow", ""
        return None, ""


def _parse(written: str, effect: Effect, tools: Collection[str]) -> Rule:
    form = _FORM.fullmatch(written)
    if not form:
        raise UsageError(f"permissions.{effect}: '{written}' is not a rule. Write TOOL or TOOL(PATTERN).")
    if not fnmatch.filter(tools, form[1]):
        raise UsageError(f"permissions.{effect}: no tool is named {form[1]}. Did you mean {nearest(form[1], tools)}?")
    return Rule(written, form[1], (form[2] or "").strip())
