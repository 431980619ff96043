"""Finds the facts in plain statements. A fact's text is the speaker's own clause, with its dates anchored."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Literal

from hearth.services.lib.codeindex.words import stem
from hearth.services.lib.redact import MARK
from hearth.services.memory.language import dates
from hearth.services.memory.language.entities import entities
from hearth.services.memory.language.sentences import Sentence, is_small_talk, sentences
from hearth.services.memory.language.shipped import WORDS, any_of, load

SPEAKER, PROJECT = "", "project"
Says = Literal["holds", "ended", "held"]
_LONGEST_CLAUSE = 300
LONGEST_RULE = 600
_DATA = load("language/rules")
_RULES = [(re.compile(rule["pattern"], re.IGNORECASE), rule) for rule in _DATA["rule"]]
SINGLE_KEYS = frozenset(rule["key"] for rule in _DATA["rule"] if rule.get("single"))
ASKED_WITH: dict[str, str] = _DATA["asked"]
_ONE_AT_A_TIME = ("editor", "shell", "system", "browser", "indentation")
_KINDS = {
    name.replace("_", " "): kind
    for kind in (*_ONE_AT_A_TIME, "database", "runner", "installer")
    for name in WORDS[kind]
}
_VERBS = _DATA["verbs"]["all"].split()
_PLAIN = {f"{verb}{end}": verb for verb in _VERBS for end in ("", "s", "es")}
_PLAIN |= {"am": "be", "is": "be", "are": "be", "has": "have", "studies": "study"}
_GERUNDS = {f"{root}ing": verb for verb in _VERBS for root in (verb, verb[:-1], verb + verb[-1])}
_SHORT_FORMS = {"can't": "can not", "cannot": "can not", "won't": "will not", "n't": " not"}
_SHORT_FORMS |= {"'m": " am", "'ve": " have", "'re": " are", "'ll": " will"}

_NEXT_VERB = "|".join(
    [*(v for v in _VERBS if v not in ("code", "program", "store", "support")), "am", "now", "no longer"]
)
_CLAUSE_BREAK = re.compile(
    r"(?i)(?:[,;] (?:(?:and|but|so) )?| (?:and|but|so) | [-—–] )(?=(?:now )?(?:i|my|we|our)\b(?!\w* (?:too|both)\b))"
    rf"|,? (?:and|but) (?=(?:{_NEXT_VERB}) \w)"
)
_ADVERB = re.compile(rf"(?i),? ?\b{any_of('adverbs')}\b,?")
_CHANGE = re.compile(rf"(?i)\b{any_of('change')}\b")
_ANY_MORE = re.compile(r"(?i) ?\b(?:no longer|any ?more|any longer)\b")
_ASIDE = re.compile(
    r"(?i),? (?:because|since|though|although|but|which|where|so that)\b.*| [-—–(\[].*|, (?:it|that|an?|so|not)\b.*"
)
_PREPOSITION = re.compile(r"(?i)\b(?:on|in|since|from|until|as of) $")
_NOUN = r"[\w-]+(?:'s)?(?: [\w-]+(?:'s)?){0,3}?"
_VERB_AHEAD = rf"(?=(?:{'|'.join(form for form in _PLAIN if form.endswith('s'))}|are|was|stopped|used to|moved)\b)"
_SUBJECT = re.compile(
    rf"(?i)(?:(?P<i>i|the user|user)|(?P<we>we|(?:this|the|our|my) (?:project|repo|repository|codebase|app))"
    rf"|(?P<owner>my|our|the|the user's|(?:this|the) project's|(?-i:[A-Z]\w+'s)) (?P<thing>{_NOUN})(?= {_VERB_AHEAD})"
    rf"|(?P<name>(?-i:[A-Z][a-zà-ÿ]+(?: [A-Z][a-zà-ÿ]+)?))) (?P<rest>.+)"
)
_ABOUT_A_PROJECT = re.compile(
    rf"(?i)\b(?:this|our|the|my)(?: [\w-]+){{0,2}} {any_of('projects')}\b(?! editor)"
    r"|\bhere\W*$|^here\b|\w/\w+\.\w|\.py\b"
)
_HERE = r"(?:in|for|on) (?:this|our) (?:project|repo|repository|codebase)"
_IN_THIS_PROJECT = re.compile(rf"(?i)^{_HERE},? | {_HERE}$| here$")
_POINTS = re.compile(
    r"(?i)^(?:it|that|this|these|those|them|him|her|what|how|when|the way|to (?:know|ask|see|think))\b|\b(?:you|your)\b"
)
_CALL_ME = re.compile(r"(?i)(?:please |you can )?call me ((?-i:[A-Z])[\w -]+)")
_HABIT = re.compile(r"(\w+ (?:on|at|to|with|from|every)(?: port)?) (.+)")
_LIST = re.compile(r",? and |, | & ")
_FIRST_PERSON = re.compile(r"(?i)\b(?:i|my|me)\b")
_AT_WORK = re.compile(rf"(?i)\b(?:we|our|need|want|trying|working on|{any_of('projects')})\b|`|\w_\w")


@dataclass(frozen=True)
class Statement:
    subject: str  # SPEAKER, PROJECT or a name
    key: str
    value: str
    text: str
    says: Says = "holds"
    family: str = ""  # keys of one family contradict each other; empty is the key's own
    replaces: bool = False  # it ends the key's other values
    shared: bool = False  # its key may have several values, which a later statement can replace together
    everywhere: bool = False
    when: date | None = None
    is_rule: bool = False

    @property
    def slot(self) -> str:
        """Only statements of one slot can end each other."""
        shared = self.shared or self.key in _KINDS.values() or is_single(self.key.rpartition("'s ")[2])
        return self.key if shared else f"{self.family or self.key}:{normal(self.value)}"


def normal(value: str) -> str:
    """What two ways of writing one value have in common."""
    words = re.findall(r"[\w+#]+", value.casefold())
    return " ".join(stem(word) if word.isalpha() else word for word in words if word not in ("a", "an", "the"))


def is_single(key: str) -> bool:
    return key in SINGLE_KEYS or key in _ONE_AT_A_TIME or "favorite" in key or _head(key) in WORDS["attributes"]


def key_for(phrase: str) -> str:
    words = phrase.lower().replace("'s", "").replace("ourite", "orite").replace("colour", "color").split()
    key = " ".join(word for word in words if word not in ("current", "new", "main", "usual", "preferred"))
    found: str = _DATA["same"].get(key, key)
    return found


def is_personal(text: str) -> bool:
    """Whether a sentence is about its speaker, and not about their work in one project."""
    return bool(_FIRST_PERSON.search(text)) and not _AT_WORK.search(text) and not _ABOUT_A_PROJECT.search(text)


def statements(message: str, today: date) -> list[Statement]:
    return [statement for sentence in sentences(message) for statement in in_sentence(sentence, today)]


def in_sentence(sentence: Sentence, today: date) -> list[Statement]:
    if sentence.is_rule:
        return as_a_rule(sentence.text)
    if sentence.asks or sentence.supposes or sentence.complains:
        return []
    found: list[Statement] = []
    clauses = _CLAUSE_BREAK.split(sentence.text.rstrip(".!… "))
    speaker = ""
    for number, clause in enumerate(clauses):
        if opening := re.match(r"(?i)(?:now )?(?:(i|we)|my|our)\b", clause):
            speaker = opening[1] or ""
        elif number:
            clause = f"{speaker} {clause}" if speaker else ""
        if len(clause) <= _LONGEST_CLAUSE and MARK not in clause:
            found += _Clause(clause, today).statements()
    if any(_ABOUT_A_PROJECT.search(one.text) for one in found if one.key not in SINGLE_KEYS):
        found = [replace(one, everywhere=one.everywhere and one.key in SINGLE_KEYS) for one in found]
    if sentence.to_remember and not found and MARK not in sentence.text and not is_small_talk(sentence.text):
        return [as_a_note(sentence.text, today, is_personal(sentence.text))]
    return found


def as_a_note(sentence: str, today: date, is_about_the_speaker: bool) -> Statement:
    """A whole sentence, in which no key and value were found."""
    text = _capital(dates.anchored(sentence.rstrip(".!。！ "), today))
    return Statement(SPEAKER if is_about_the_speaker else PROJECT, "note", text, text, everywhere=is_about_the_speaker)


def as_a_rule(sentence: str) -> list[Statement]:
    """The whole sentence, since its later clauses hold the rule's conditions and exceptions."""
    text = _capital(re.sub(r"(?i)^(?:to |(?:new |standing )?rule: )", "", sentence).rstrip(".!… "))
    if len(text) > LONGEST_RULE or MARK in text:
        return []
    return [Statement(PROJECT, "rule", text, text, family="rule", is_rule=True)]


def _head(phrase: str) -> str:
    return phrase.lower().rpartition(" ")[2]


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _has_substance(value: str) -> bool:
    return not _POINTS.search(value) and (not is_small_talk(value) or value[:1].isupper())


class _Clause:
    def __init__(self, clause: str, today: date) -> None:
        self._text = _capital(dates.anchored(clause, today))
        self._period = next(dates.periods(clause, today), None)
        self._changed, self._also = bool(_CHANGE.search(clause)), bool(re.search(r"\b(?:also|too|as well)\b", clause))
        self._any_more = bool(_ANY_MORE.search(clause))
        self._dated = self._plain(clause)
        if period := self._period:
            clause = _PREPOSITION.sub("", clause[: period.span[0]]) + clause[period.span[1] :]
        self._undated = self._plain(clause)

    @staticmethod
    def _plain(clause: str) -> str:
        for short, full in _SHORT_FORMS.items():
            clause = clause.replace(short, full)
        clause = re.sub(r"(?i)\bname's\b", "name is", _IN_THIS_PROJECT.sub("", clause))
        return " ".join(_ASIDE.sub("", _ADVERB.sub("", _ANY_MORE.sub("", clause))).split()).strip(",. ")

    def statements(self) -> Iterator[Statement]:
        if name := _CALL_ME.fullmatch(self._dated):
            yield Statement(SPEAKER, "name", name[1], self._text, replaces=True, everywhere=True)
        elif attribute := self._attribute():
            yield attribute
        elif found := _SUBJECT.fullmatch(self._undated):
            yield from self._predicate(found)

    def _attribute(self) -> Statement | None:
        """Of the form "my editor is Vim"."""
        found = _SUBJECT.fullmatch(self._dated)
        told = found and found["thing"] and re.fullmatch(r"(is|are|was) (not )?(called |named )?(.+)", found["rest"])
        if not found or not told:
            return None
        owner, value, key = found["owner"].lower(), told[4], key_for(found["thing"])
        if told[3] and _head(key) != "name":
            key += " name"
        passing = _head(key) in WORDS["passing"] or value.split()[0] in WORDS["states"]
        exact = bool(entities(f"is {value}") or re.search(r"\d", value))
        if not key or passing or not _has_substance(value) or (owner == "the" and not (exact or is_single(key))):
            return None
        if "allergic" in value or (value.endswith("years old") and key != "age"):  # the rules have keys for these
            return None
        mine = owner in ("my", "the user's")
        subject = SPEAKER if mine else PROJECT if owner.startswith(("our", "the", "this")) else found["owner"][:-2]
        says: Says = "ended" if told[2] or self._any_more else "held" if told[1] == "was" else "holds"
        if says == "held" and not is_single(key):
            return None
        # "My manager is Ana" names the manager, and "my manager is on leave" does not replace that.
        unnamed = _head(key) in WORDS["beings"] and not re.match(r"[A-Z]|an? ", value)
        if is_single(key) and (unnamed or re.match(r"[a-z]{3,}(?:ed|ing) ", value)):
            key += " state"
        replaces = is_single(key) and told[1] != "are" and not self._also
        return Statement(subject, key, value, self._text, says, replaces=replaces, everywhere=mine)

    def _predicate(self, found: re.Match[str]) -> Iterator[Statement]:
        rest, says, negated = self._polarity(found["rest"])
        if found["name"] and is_small_talk(found["name"]):
            return
        mine = bool(found["i"]) or (found["owner"] or "").lower() in ("my", "the user's")
        subject = SPEAKER if mine else found["name"] or PROJECT
        for pattern, rule in _RULES:
            match = pattern.fullmatch(rest)
            if not match or (found["name"] and not rule.get("personal")):
                continue
            if subject == PROJECT and rule.get("personal") and rule["key"] not in ("prefers", "event"):
                continue
            if found["thing"] and (_head(found["thing"]) in WORDS["passing"] or rule["key"] == "is"):
                return
            everywhere = mine or bool(found["name"])
            base = Statement(subject, rule["key"], "", self._text, says, rule.get("family", ""), everywhere=everywhere)
            for one in self._values(base, rule, match, negated):
                owned = f"{key_for(found['thing'])}'s " if found["thing"] else ""
                yield replace(one, key=owned + one.key, family=one.family and owned + one.family)
            return

    def _polarity(self, rest: str) -> tuple[str, Says, bool]:
        """The predicate as a plain affirmation, with what was said of it."""
        verb, _, after = rest.partition(" ")
        second, _, later = after.partition(" ")
        if verb == "used" and second == "to":
            return later, "held", False
        if verb in ("worked", "lived"):
            return f"{_PLAIN.get(verb[:-2]) or verb[:-1]} {after}", "held", False
        if verb in ("have", "has") and second in ("stopped", "quit"):
            return self._polarity(after)
        if verb in ("stopped", "quit") and second in _GERUNDS:
            return f"{_GERUNDS[second]} {later}", "ended", False
        negated = verb == "never" or (second == "not" and verb != "can")
        if negated:
            rest = after if verb == "never" else later if verb in ("do", "does") else f"{verb} {later}"
            verb, _, after = rest.partition(" ")
        return f"{_PLAIN.get(verb.lower(), verb)} {after}", "ended" if self._any_more else "holds", negated

    def _values(
        self, base: Statement, rule: dict[str, Any], match: re.Match[str], negated: bool
    ) -> Iterator[Statement]:
        named = {match.re.groupindex[name] for name in match.groupdict()}
        whole = next(text for n, text in enumerate(match.groups(), 1) if text is not None and n not in named)
        period = self._period
        if rule["key"] in ("event", "birth"):
            if negated or (rule.get("named") and not (entities(f"to {whole}") or period)):
                return
            if whole and not _has_substance(whole):
                return
            value = f"{whole} {period.label if period else ''}".strip()
            yield replace(base, value=value, when=period.first if period else None)
            return
        if whole and not _has_substance(whole):
            return
        if rule["key"] in ("has", "is") and _head(whole.partition(" about ")[0]) in WORDS["passing"]:
            return
        base = replace(base, when=period.first if period else None)
        if rule.get("ends") or (negated and (rule.get("single") or base.says == "ended")):
            base, negated = replace(base, says="ended"), False
        if rule["key"] == "habit" and not negated and (habit := _HABIT.fullmatch(whole)):
            replaces = self._changed or any(map(str.isdigit, habit[2]))
            yield replace(base, key=habit[1].lower(), value=habit[2], shared=True, replaces=replaces and not self._also)
            return
        items = _LIST.split(whole) if rule.get("list") else [whole]
        if any(len(item.split()) > 3 for item in items) or not all(map(_has_substance, items)):
            items = [whole]
        role = match.groupdict().get("role")
        if old := match.groupdict().get("old") or match.groupdict().get("former"):
            yield replace(self._classed(base, old, role), says="ended", replaces=False)
        for item in items:
            one = self._classed(replace(base, replaces=bool(rule.get("single"))), item, role)
            if negated and one.key != base.key:
                one = replace(one, says="ended")
            elif negated:
                one = replace(one, key=f"not {one.key}", family=one.family or one.key)
            text = self._text.replace(whole, item) if len(items) > 1 else self._text
            if old and rule["key"] == "uses":  # the old value would read as if it still held
                text = re.sub(rf" (?:from|instead of|rather than) {re.escape(old)}", "", text)
            yield replace(one, text=text, replaces=one.replaces and not self._also and len(items) == 1)

    def _classed(self, base: Statement, value: str, role: str | None) -> Statement:
        """Using Vim is having an editor, which the next editor replaces."""
        kind = _KINDS.get(re.split(r" (?:for|as|on|in|with) | \d", value.lower())[0])
        if role and is_single(key_for(role)):
            kind = key_for(role)
        if base.key not in ("uses", "prefers") or not kind:
            return replace(base, value=value)
        replaces = self._changed or (is_single(kind) and (bool(role) or kind in _ONE_AT_A_TIME))
        return replace(base, key=kind, value=value, replaces=replaces)
