"""Facts and their history. Records make claims, and the facts of a slot are what its claims add up to, in order."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from hearth.bus.messages.memory import Fact
from hearth.services.memory.language import dates
from hearth.services.memory.language.sentences import terms
from hearth.services.memory.language.statements import ASKED_WITH, PROJECT, Says, Statement, is_single, normal
from hearth.services.memory.storage.records import USER, Record, Viewer
from hearth.services.memory.storage.schema import MemoryFile

Slot = tuple[str, str, str]  # scope, subject, name
_IMPORTANCE = {"allergy": 0.9, "rule": 0.8, "note": 0.8, "event": 0.4}
_POLARITY = set(terms("always never ever avoid stop only must please use we"))
_SELECT = """
    select facts.id, shown.text, first.valid_from, valid_to, facts.subject, shown.key, shown.value, records.time,
           records.id, facts.inferred, importance, facts.scope, facts.private, archived,
           (select max(rule) from claims where fact = facts.id)
    from facts join claims shown on shown.id = claim join claims first on first.id = facts.id
         join records on records.seq = shown.seq
"""
_ENDED_BY = """
    select old.fact from claims new join claims old using (scope, subject, slot) join facts ended on ended.id = old.fact
    where new.seq in (select value from json_each(?)) and old.seq != new.seq and old.says = 'holds'
          and ended.valid_to in (new.valid_from, old.valid_from) and old.at <= new.at and new.fact is not old.fact
"""
_VISIBLE = "facts.scope in ('', ?) and not (facts.private and ?)"


class _Claim(NamedTuple):
    id: int
    key: str
    value: str
    text: str
    says: str
    replaces: bool
    inferred: bool
    valid_from: str
    private: bool


@dataclass
class _Span:
    claims: list[_Claim]
    valid_to: str | None = None
    value: str = field(init=False)

    def __post_init__(self) -> None:
        self.value = normal(self.claims[0].value)

    @property
    def inferred(self) -> bool:
        return all(claim.inferred for claim in self.claims)


def _instant(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def _overlap(one: str, other: str) -> bool:
    mine, theirs = set(one.split()), set(other.split())
    return mine <= theirs or theirs <= mine


def _replay(claims: Iterable[_Claim], one_value: bool) -> list[_Span]:
    spans: list[_Span] = []
    for claim in claims:
        value, holding = normal(claim.value), [span for span in spans if span.valid_to is None]
        same = next((s for s in holding if s.value == value and s.claims[0].key == claim.key), None)
        if claim.says == "holds":
            ended = [span for span in holding if span is not same and (claim.replaces or one_value)]
        else:
            ended = [span for span in holding if _overlap(span.value, value)]
        if claim.inferred and not all(span.inferred for span in ended):
            continue
        for span in ended:
            span.valid_to = max(claim.valid_from, span.claims[0].valid_from, key=_instant)
        if claim.says == "holds" and same:
            same.claims.append(claim)
        elif claim.says == "holds":
            spans.append(_Span([claim]))
        elif claim.says == "held" and not any(_overlap(span.value, value) for span in spans):
            spans.append(_Span([claim], claim.valid_from))
    return spans


def _fact(row: Any) -> Fact:
    number, *plain, inferred, importance, scope, private, archived, rule = row
    origin = "inferred" if inferred else "stated"
    return Fact(f"f{number}", *plain, origin, importance, scope or None, bool(private), bool(archived), bool(rule))  # type: ignore[call-arg]


class Facts:
    def __init__(self, file: MemoryFile) -> None:
        self._file = file

    def claim(self, record: Record, statement: Statement, *, inferred: bool = False) -> list[Slot]:
        """Note what a record says. It counts once its slots are settled."""
        scope = "" if statement.everywhere else record.scope
        subject, text = statement.subject or record.speaker, statement.text
        if record.speaker != USER:
            text = f"{record.speaker}: {text}"
        when = statement.when
        valid_from = f"{when}T00:00:00" if when and when != record.day else record.time
        slot = self._slot_meant(scope, subject, statement) if statement.says == "ended" else statement.slot
        rivals = self._rules_on(scope, statement) if statement.is_rule and record.speaker == USER else []
        number = self._file.insert(
            "insert into claims values (null, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, null, null, ?)",
            *(record.seq, scope, subject, slot, statement.key, statement.value, text, statement.says),
            *(statement.replaces, inferred, valid_from, max(record.at, record.detail.after), statement.is_rule),
        )
        slots = [(scope, subject, slot)]
        for rival in rivals:
            earlier, later = self._file.column(
                "select id from claims where id in (?, ?) order by at, id", rival, number
            )
            slots.append(self.answer(earlier, later, "ended"))
        return slots

    def _rules_on(self, scope: str, rule: Statement) -> list[int]:
        """The claims that have this rule's words and say something else with them, as "never" does after "always"."""
        rows = self._file.rows(
            "select id, text from claims where rule and scope = ? and says = 'holds' and about is null", scope
        )
        subject = set(terms(rule.text)) - _POLARITY
        return [n for n, text in rows if set(terms(text)) - _POLARITY == subject and normal(text) != normal(rule.text)]

    def answer(self, earlier: int, later: int, says: Says) -> Slot:
        """Have the later claim say of the earlier one's value that it holds, or that it has ended."""
        (slot,) = self._file.rows(
            """insert into claims select null, new.seq, old.scope, old.subject, old.slot, old.key, old.value, new.text,
                      ?3, false, new.inferred and ?3 = 'holds', new.valid_from, new.at, null, old.seq, old.rule
               from claims old, claims new where old.id = ?1 and new.id = ?2 returning scope, subject, slot""",
            *(earlier, later, says),
        )
        return slot  # type: ignore[no-any-return]

    def withdraw(self, claim: int) -> Slot:
        self._file.rows("delete from facts where id = ?", claim)
        (slot,) = self._file.rows("delete from claims where id = ? returning scope, subject, slot", claim)
        return slot  # type: ignore[no-any-return]

    def revoke(self, record: Record) -> list[Slot]:
        """End what has this record's text. It is found by that, since ids change when memory is rebuilt or merged."""
        return self._file.rows(
            """insert into claims select distinct null, ?1, scope, subject, slot, key, value, text, 'ended',
                      false, false, ?2, max(?3, at), null, null, rule
               from claims where text = ?4 and scope in ('', ?5) and says = 'holds' and seq < ?1
               returning scope, subject, slot""",
            *(record.seq, record.time, record.at, record.text, record.workspace),
        )

    def _slot_meant(self, scope: str, subject: str, statement: Statement) -> str:
        """ "I no longer like tea" ends "I like green tea", if that is the only tea."""
        family, colon, value = statement.slot.partition(":")
        known = self._file.column(
            "select distinct slot from claims where scope = ? and subject = ? and slot > ? and slot < ?",
            *(scope, subject, f"{family}:", f"{family};"),
        )
        near = [slot for slot in known if colon and _overlap(slot.partition(":")[2], value)]
        return near[0] if len(near) == 1 else statement.slot

    def settle(self, slots: Iterable[Slot]) -> None:
        for scope, subject, name in slots:
            rows = self._file.rows(
                """select claims.id, key, value, claims.text, says, replaces, inferred, valid_from, private, fact
                   from claims join records using (seq) where scope = ? and subject = ? and slot = ?
                   order by at, seq, claims.id""",
                *(scope, subject, name),
            )
            spans = _replay((_Claim(*row[:-1]) for row in rows), one_value=":" in name)
            owner = {claim.id: span.claims[0].id for span in spans for claim in span.claims}
            moved = [(owner.get(row[0]), row[0]) for row in rows if owner.get(row[0]) != row[-1]]
            self._file.many("update claims set fact = ? where id = ?", moved)
            self._file.many("delete from facts where id = ?", [(n,) for fact, n in moved if fact != n])
            for span in spans:
                self._store(scope, subject, span)

    def _store(self, scope: str, subject: str, span: _Span) -> None:
        shown = min(span.claims, key=lambda claim: (claim.private, claim.inferred))
        weight = _IMPORTANCE.get(shown.key, 0.8 if is_single(shown.key) else 0.6) * (0.7 if span.inferred else 1)
        asked = ASKED_WITH.get(shown.key.rpartition(" ")[2], "")
        self._file.rows(
            """insert into facts values (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, 0, ?10, null)
               on conflict do update set vector = iif(claim = ?2, vector, null), claim = ?2, valid_to = ?5,
                   inferred = ?6, private = ?7, importance = ?8, used = ?9, archived = 0, terms = ?10""",
            *(span.claims[0].id, shown.id, scope, subject, span.valid_to, span.inferred, shown.private),
            round(min(1.0, weight + 0.05 * (len(span.claims) - 1)), 2),
            *(time.time(), " ".join(terms(f"{shown.text} {asked}"))),
        )

    def where(self, viewer: Viewer, condition: str, *values: Any) -> list[Fact]:
        rows = self._file.rows(f"{_SELECT} where {_VISIBLE} and {condition} order by first.at, 1", *viewer, *values)
        return [_fact(row) for row in rows]

    def rules(self, viewer: Viewer) -> list[Fact]:
        """The user's own, oldest first."""
        is_rule = "facts.id in (select fact from claims where rule)"
        return self.where(viewer, f"records.speaker = ? and valid_to is null and {is_rule}", USER)

    def numbered(self, viewer: Viewer, numbers: list[int]) -> list[Fact]:
        found = self.where(viewer, "facts.id in (select value from json_each(?))", json.dumps(numbers))
        return sorted(found, key=lambda fact: numbers.index(int(fact.id[1:])))

    def listed(self, viewer: Viewer, *, history: bool = False, as_of: str = "") -> list[Fact]:
        if not as_of:
            return self.where(viewer, "true" if history else "valid_to is null and not archived")
        moment = dates.parse_time(as_of)
        # A date stands for its end, when all that was said on that day is known.
        at = (moment if ":" in as_of else moment.replace(hour=23, minute=59, second=59)).timestamp()
        begun = [fact for fact in self.where(viewer, "true") if _instant(fact.valid_from) <= at]
        return [fact for fact in begun if history or not fact.valid_to or at < _instant(fact.valid_to)]

    def stated_by(self, viewer: Viewer, record: str) -> list[Fact]:
        return self.where(
            viewer, "facts.id in (select fact from claims join records r using (seq) where r.id = ?)", record
        )

    def ended_by(self, viewer: Viewer, seqs: Iterable[int]) -> list[Fact]:
        return self.where(viewer, f"facts.id in ({_ENDED_BY})", json.dumps(list(seqs)))

    def cards(self, viewer: Viewer, seqs: list[int], most: int) -> list[Any]:
        """(id, terms, vector, ended) of the weightiest facts of the user and the project, and of those in `seqs`."""
        return self._file.rows(
            f"""select id, terms, vector, valid_to is not null from facts where {_VISIBLE} and not archived and id in (
                    select * from (select id from facts where subject in (?, ?) and scope in ('', ?1)
                                   order by valid_to is null desc, importance desc, id desc limit ?)
                    union select fact from claims where seq in (select value from json_each(?)))""",
            *(*viewer, USER, PROJECT, most, json.dumps(seqs)),
        )

    def outdated(self, seqs: list[int]) -> set[int]:
        return set(
            self._file.column(
                """select seq from claims join facts on facts.id = fact
                   where seq in (select value from json_each(?)) and valid_to is not null and says = 'holds'""",
                json.dumps(seqs),
            )
        )

    def note_use(self, facts: Iterable[Fact]) -> None:
        used = [(time.time(), int(fact.id[1:])) for fact in facts if fact.origin == "inferred"]
        self._file.many("update facts set used = ? where id = ?", used)

    def fade(self, days: float) -> None:
        """It works both ways, so that what a wrong clock archived comes back once that is corrected."""
        limit = time.time() - days * 86_400
        self._file.rows("update facts set archived = not archived where inferred and archived != (used < ?)", limit)
