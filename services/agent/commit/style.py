"""How a repository words its commits, counted from its log."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from hearth.services.agent.context.shipped import load
from hearth.services.agent.tools.git import Commit

WORDS = load("commit/prompts.toml")
_TYPES = "feat fix docs doc style refactor perf test tests build ci chore deps revert".split()
_TYPED = re.compile(rf"({'|'.join(_TYPES)})(?:\(([^()]+)\))?!?: +")
_AREA = re.compile(r"[\w./*,-]{1,40}: +|\[[^\]]{1,40}\]:? +")
_TICKET = re.compile(r"\[?([A-Z][A-Z0-9]+-\d+)\]?:? +")
_USUAL = 0.5  # of the log
_FEWEST = 3  # commits, below which the log shows no style
_LONGEST = 72
Tense = Literal["imperative", "past", "third"]


class Style(NamedTuple):
    is_typed: bool = False  # Conventional Commits
    types: frozenset[str] = frozenset()  # that the log has used
    scope: str = ""  # that these files have had
    prefix: str = ""  # an area or a ticket, with what sets it off
    is_lower: bool = False
    has_period: bool = False
    tense: Tense = "imperative"
    has_bodies: bool = False

    def applied(self, subject: str, kind: str) -> str:
        """`subject` starts with a verb in the imperative, and `kind` is its Conventional Commits type."""
        verb, gap, rest = subject.partition(" ")
        if verb.isalpha() and verb[1:].islower():
            verb = in_tense(verb.lower(), self.tense) if verb.lower() in _verbs() else verb.lower()
            verb = verb if self.is_lower else verb.capitalize()
        prefix = self.prefix
        if self.is_typed:
            kind = next((one for one in (kind, f"{kind}s", kind.removesuffix("s")) if one in self.types), kind)
            prefix += f"{kind}({self.scope}): " if self.scope else f"{kind}: "
        return f"{prefix}{verb}{gap}{rest}{'.' if self.has_period else ''}"

    @property
    def room(self) -> int:
        """For a subject's own words."""
        return max(50, _LONGEST - len(self.prefix) - len(self.scope) - (6 if self.is_typed else 0))


def _verbs() -> set[str]:
    return {*WORDS["words"]["verbs"].split(), *WORDS["past"]}


def in_tense(verb: str, tense: Tense) -> str:
    if tense == "imperative":
        return verb
    stem = re.sub(r"(?<=[^aeiou])y$", "ie", verb)
    if tense == "past":
        return str(WORDS["past"].get(verb, f"{stem.removesuffix('e')}ed"))
    return f"{stem}es" if stem.endswith(("s", "x", "ch", "sh")) else f"{stem}s"


def imperative(word: str) -> str:
    """The word itself, unless it is a known verb in another tense."""
    tenses: tuple[Tense, ...] = ("past", "third")
    return next((verb for verb in _verbs() for tense in tenses if in_tense(verb, tense) == word.lower()), word)


def by_people(log: Sequence[Commit]) -> list[Commit]:
    made = ("Revert ", "fixup!", "squash!", "Merge ")
    return [one for one in log if not one.author.endswith("[bot]") and one.subject and not one.subject.startswith(made)]


def without_prefix(subject: str) -> str:
    for pattern in (_TICKET, _TYPED, _AREA):
        if found := pattern.match(subject):
            subject = subject[found.end() :]
    return subject


def style_of(log: Sequence[Commit], of_these_files: Sequence[Commit], branch: str, folder: str) -> Style:
    """`folder` holds the main file of the change, and names its area if no earlier commit does."""
    subjects, own = ([one.subject for one in by_people(commits)] for commits in (log, of_these_files))
    if len(subjects) < _FEWEST:
        return Style()

    def usually(facts: Sequence[object]) -> bool:
        return sum(map(bool, facts)) > _USUAL * len(facts)

    prefix, tickets = "", [_TICKET.match(one) for one in subjects]
    if usually(tickets) and (ticket := re.search(r"(?i)\b[A-Z][A-Z0-9]+-\d+", branch)):
        form = next(filter(None, tickets))
        prefix = form[0].replace(form[1], ticket[0].upper())
    subjects, own = ([_TICKET.sub("", one) if _TICKET.match(one) else one for one in some] for some in (subjects, own))
    typed, areas = ([pattern.match(one) for one in subjects] for pattern in (_TYPED, _AREA))
    scopes = [found[2] or "" for found in map(_TYPED.match, own) if found]
    if not usually(typed) and usually(areas):
        earlier = [found[0] for found in map(_AREA.match, own) if found and not _TICKET.match(found[0])]
        usual = next(filter(None, areas))[0]
        prefix += _commonest(earlier) or (re.sub(r"[\w./*,-]+", lambda _: folder, usual, count=1) if folder else "")
    bare = [one for one in map(without_prefix, subjects) if one[:1].isalpha()]
    firsts = [one.split()[0].lower() for one in bare]
    tenses: tuple[Tense, ...] = ("imperative", "past", "third")
    forms = {in_tense(verb, tense): tense for tense in reversed(tenses) for verb in _verbs()}
    counted = Counter(forms[word] for word in firsts if word in forms)
    return Style(
        usually(typed),
        frozenset(found[1] for found in typed if found),
        _commonest(scopes) if usually(typed) else "",
        prefix,
        usually([one[0].islower() for one in bare]),
        usually([one.endswith(".") for one in subjects]),
        max(tenses, key=counted.__getitem__),
        usually([re.sub(r"(?m)^[\w-]+: .*", "", one.body).strip() for one in by_people(log)]),
    )


def _commonest(texts: Sequence[str]) -> str:
    """Of two that are as common, the newer."""
    return Counter(texts).most_common(1)[0][0] if texts else ""
