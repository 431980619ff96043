"""Ignore patterns, for the files that git does not read and the folders that it does not keep."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from hearth.configs.textfile import decode_text


class Patterns(NamedTuple):
    base: str  # the folder that they apply below, with a slash at its end unless it is the root
    rules: list[tuple[re.Pattern[str], bool]]  # the last one first, each with whether it ignores
    any_rule: re.Pattern[str]  # one quick test, since most paths match no pattern at all


def compile_patterns(base: str, lines: Iterable[str]) -> tuple[Patterns, ...]:
    rules = []
    for line in lines:
        try:
            parsed = GitIgnoreSpec.from_lines([line]).patterns
        except (ValueError, re.error):
            continue  # git also passes over a pattern that it cannot read
        rules += [(_for_one_entry(one.regex.pattern), bool(one.include)) for one in parsed if one.regex]
    if not rules:
        return ()
    return (Patterns(base, rules[::-1], re.compile("|".join(f"(?:{rule.pattern})" for rule, _ in rules))),)


def _for_one_entry(expression: str) -> re.Pattern[str]:
    """pathspec lets a folder's pattern match all that is below it, so `!*/` would bring back every file."""
    if expression.endswith("/"):  # `logs/**` names what is in the folder, and not the folder
        expression += "."
    return re.compile(re.sub(r"\(\?P<\w+>/\)", "/$", expression))


def read_patterns(base: str, file: str) -> tuple[Patterns, ...]:
    try:
        text = decode_text(Path(file).read_bytes()) if os.path.isfile(file) else None
    except OSError:
        return ()
    return compile_patterns(base, (text or "").split("\n"))


def is_ignored(patterns: Iterable[Patterns], path: str) -> bool:
    """For an entry of a folder that is not ignored. A folder's path ends in a slash, and the first verdict holds."""
    for base, rules, any_rule in patterns:
        inner = path[len(base) :]
        if any_rule.search(inner):
            return next(ignores for rule, ignores in rules if rule.search(inner))
    return False
