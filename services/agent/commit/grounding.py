"""Whether a message names anything that its change does not have."""

import re
from collections.abc import Sequence

from hearth.services.agent.commit.digest import changes_code, new_names, place_of
from hearth.services.agent.commit.style import WORDS
from hearth.services.agent.context.words import code_names, is_file_name, path_words, quotes_in
from hearth.services.agent.edit.regions import holds
from hearth.services.agent.tools.changes import FileChange
from hearth.services.lib.codeindex.words import STOP_WORDS, parts, stem, stems
from hearth.services.lib.redact import MARK

_GENERAL = stems(WORDS["words"]["verbs"] + WORDS["words"]["nouns"])
_NUMBER = re.compile(r"#\d+|(?<![\w.])\d+(?:\.\d+)*\b|\b[A-Z]+\d[A-Z\d]*\b")  # or a code, such as E501
# Where a subject goes on from what was done to where, when or why.
_CLAUSE = re.compile(r",? (?:to|for|and|so|when|if|by|in|with|instead|from|on|of|as|that|which|because) |[,;] | \(| - ")
_UNFINISHED = re.compile(r"^Change .* from (?!.* to )|^Replace (?!.* with )|^\w+ \w+$")
_PLACE = re.compile(r" (?:to|in|from|into|instead) ")
_ADDING, _REMOVING = ("add", "use", "include", "introduce", "implement", "create"), ("remove", "delete", "drop")
_MOST_EDITS = 50  # of one file, whose places may be named


class Evidence:
    """`known` is what else a message may draw on, such as the request that the change was made for."""

    def __init__(self, changes: Sequence[FileChange], known: str) -> None:
        def side(sign: str, state: str) -> str:
            paths = [change.path for change in changes if change.diff.state == state]
            return "\n".join([*paths, *(line.text for change in changes for line in change.lines(sign))])

        self._added, self._removed = side("+", "added"), side("-", "deleted")
        places = [place_of(change, edit) for change in changes for edit in change.edits()[:_MOST_EDITS]]
        self._new_names, self._changes_code = new_names(changes), changes_code(changes)
        paths = [path for change in changes for path in (change.path, change.diff.source)]
        self._changed = "\n".join([known, *paths, *places, self._added, self._removed])
        self._all = "\n".join([self._changed, *(line.text for change in changes for line in change.lines(" "))])

    def unknown_name(self, message: str) -> str:
        """A name, path or number. This much holds for any model."""
        if MARK in message:
            return "it has a masked secret"
        names = [part for name in code_names(message) for part in name.split(".")]
        names += [word for word in path_words(message) if is_file_name(word) and word.count(".") == 1 and len(word) > 4]
        names += [number for number in _NUMBER.findall(message) if len(number) > 1]
        known = self._all.lower()
        unknown = next((name for name in names if name.lower() not in known), "")
        return f"{unknown} is not in the change" if unknown else ""

    def flaw(self, subject: str) -> str:
        """For a small model, whose every word must come from the changed lines or be one that any commit may have."""
        if unknown := self.unknown_name(subject):
            return unknown
        verb, _, rest = subject.partition(" ")
        known = stems(self._changed)
        words = [word for word in parts(rest) if word not in STOP_WORDS]
        if unknown := next((word for word in words if stem(word) not in known | _GENERAL), ""):
            return f"nothing in the change speaks of {unknown}"
        if self._changes_code and re.match(r"(?:an? |the )?comments?\b(?! \w+ing)", rest):
            return "the change is to more than comments"
        if not {stem(word) for word in words} & known - _GENERAL:
            return "it names nothing of the change"
        return self._wrong_way(verb.lower(), rest)

    def _wrong_way(self, verb: str, rest: str) -> str:
        """A small model mixes up the two sides of a diff, and takes the place of an edit for what it adds."""
        if verb in ("change", "replace", "update"):
            return "the change goes the other way" if self._is_backwards(rest) else ""
        if verb not in (*_ADDING, *_REMOVING):
            return ""
        own, other = (self._added, self._removed) if verb in _ADDING else (self._removed, self._added)
        thing = _PLACE.split(rest)[0]
        words = {stem(word) for word in parts(thing) if word not in STOP_WORDS} - _GENERAL
        named = [*quotes_in(thing), *code_names(thing), *_NUMBER.findall(thing)]
        is_on_both_sides = verb != "use" and any(0 < own.count(one) <= other.count(one) for one in named)
        if not own.strip() or words - stems(own) or is_on_both_sides:
            return f"the change does not {verb} {thing}"
        if verb in _ADDING and self._new_names and not any(holds(rest, name) for name in self._new_names):
            return f"it leaves out {self._new_names[-1]}"
        return ""

    def _is_backwards(self, said: str) -> bool:
        """In "A to B", whether A is only among the added lines, or B only among the removed ones."""
        if not (found := re.search(r"""([\w.]*\w)[`'"]* (?:to|with) [`'"]*([\w.]*\w)""", said)):
            return False
        was, now = ((holds(self._removed, word), holds(self._added, word)) for word in found.groups())
        return found[1] == found[2] or now == (True, False) or (was == (False, True) and now != (False, True))

    def sound_start(self, subject: str, room: int) -> str:
        """As many of its clauses as fit and have no flaw. A small model makes up a reason at the end."""
        starts = [subject, *(subject[: found.start()] for found in reversed(list(_CLAUSE.finditer(subject))))]
        whole = (one for one in starts if _is_balanced(one))
        # "Change X from A" and "Replace X" are halves of a thought.
        whole = (one for one in whole if one == subject or not _UNFINISHED.search(one))
        return next((one for one in whole if len(one) <= room and not self.flaw(one)), "")


def _is_balanced(text: str) -> bool:
    pairs_close = all(text.count(pair[0]) == text.count(pair[1]) for pair in ("()", "[]", "{}"))
    return pairs_close and not any(text.count(quote) % 2 for quote in '`"')
