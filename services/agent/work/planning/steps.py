"""A plan's steps, and the line that stands for each."""

import re
import shlex
from typing import NamedTuple

EACH = "each"  # as a path: every file that `find` and `pick` left
# The verbs, in the order that steps of one clause must run in.
VERBS = (
    *("branch", "mkdir", "find", "pick", "move", "rename", "merge", "relocate", "write", "edit", "fix", "delete"),
    *("run", "test", "tool", "init", "stage", "commit", "look", "read", "answer"),
)
HOUSEKEEPING = frozenset({"commit", "init", "stage", "branch"})
CHANGING = frozenset({"move", "rename", "merge", "relocate", "write", "edit", "fix", "delete"})


class Step(NamedTuple):
    verb: str
    words: tuple[str, ...] = ()

    @property
    def target(self) -> str:
        return self.words[0] if self.words else ""

    def __str__(self) -> str:
        if self.verb in ("run", "fix"):
            return f"{self.verb} {self.target}".strip()
        return " ".join(
            [self.verb, *(word if re.fullmatch(r"[\w./*@+-]+", word) else shlex.quote(word) for word in self.words)]
        )


def step(verb: str, *words: str) -> Step:
    return Step(verb, tuple(filter(None, words)))


def parse_plan(text: str) -> list[Step]:
    """Lines that are no step are passed over, since a model without a grammar wraps its plan in prose."""
    found = []
    for line in text.split("\n")[:200]:
        verb, _, rest = re.sub(r"^\s*(?:\d+[.)]|[-*])?\s*", "", line[:2000]).strip().strip("`").partition(" ")
        if verb in VERBS:
            try:
                found.append(step(verb, *([rest.strip()] if verb in ("run", "fix") else shlex.split(rest))))
            except ValueError:
                continue
    return list(dict.fromkeys(found))
