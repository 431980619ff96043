"""`forget` and `purge`: finding all that came of a record, and leaving none of it in the file."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from hearth.bus.messages.memory import Fact
from hearth.configs.errors import UsageError
from hearth.services.lib.codeindex.words import quoted
from hearth.services.lib.salvage import damaged_copies
from hearth.services.lib.storage import delete_database
from hearth.services.lib.tombstones import Phrases, Tombstone, rewrite, words_of
from hearth.services.memory.language import dates
from hearth.services.memory.language.entities import entities
from hearth.services.memory.language.sentences import is_small_talk, pieces, sentences, terms
from hearth.services.memory.state.store import Store
from hearth.services.memory.storage.records import Record, Viewer, new_id
from hearth.services.memory.storage.schema import DERIVED

_IN = "in (select value from json_each(?))"
_CLAUSE_END = re.compile(r"[,;:()]\s| [-—–] | (?:and|but|so|because) ")
_MOST_COMPARED = 20
_RARE_LENGTH = 7  # a shorter word that is no name is likely to be an everyday one
_SHORTEST_PHRASE = 2  # words; one word may mean something else in another message


class Doomed(NamedTuple):
    records: list[Record]
    spared: list[Record]  # new records, for whatever else those say
    kept: Sequence[Record] = ()  # that have the same words as part of something else


class Loss(NamedTuple):
    facts: list[str]
    restored: list[Fact]


def targets(store: Store, names: Iterable[str]) -> Doomed:
    """The records of these ids, or the sources of these facts, and the others that state the same facts."""
    named, facts = [], []
    for name in names:
        if record := store.records.named(name):
            named.append(record)
            facts += store.file.column("select fact from claims where seq = ? and fact is not null", record.seq)
        elif re.fullmatch(r"f\d{1,15}", name) and store.file.value("select 1 from facts where id = ?", int(name[1:])):
            facts.append(int(name[1:]))
        else:
            raise UsageError(f"There is no record or fact '{name[:60]}'. `hearth memory recall` and `facts` show ids.")
    said = store.file.rows(f"select text, value from claims where fact {_IN}", json.dumps(facts))
    unwanted = {text for claim in said for text in claim}
    sources = store.records.where(f"seq in (select seq from claims where fact {_IN})", json.dumps(facts))
    spared = [rest for record in sources if record not in named for rest in _rest_of(store, record, unwanted)]
    return Doomed([*sources, *named], spared)


def _clauses(text: str) -> set[tuple[str, ...]]:
    return {tuple(words_of(clause)) for clause in (text, *_CLAUSE_END.split(text))}


def _rest_of(store: Store, record: Record, unwanted: Collection[str]) -> list[Record]:
    """Its other sentences as they were written, and the other facts of the sentences that go."""
    needles = Phrases.of(unwanted)
    rest = [
        piece for piece in pieces(record.text) if not needles.found_in(f"{piece} {dates.anchored(piece, record.day)}")
    ]
    stated = store.file.rows("select distinct text, scope from claims where seq = ? and says = 'holds'", record.seq)
    if len(rest) == len(pieces(record.text)):  # the fact is worded otherwise than its sentence, which could be any
        rest = []
    whole = dates.anchored("\n".join(rest), record.day)
    found = [record._replace(id=new_id(), text="\n".join(rest))] if not is_small_talk(whole) else []
    return found + [
        record._replace(id=new_id(), text=text.removeprefix(f"{record.speaker}: "), everywhere=not scope)
        for text, scope in stated
        if not needles.found_in(text) and not set(terms(text.removeprefix(f"{record.speaker}: "))) <= set(terms(whole))
    ]


def with_digests(store: Store, digests: Collection[str]) -> Doomed:
    found, seq = [], 0
    while digests and (some := store.records.after(seq, 1024)):
        found += [record for record in some if record.digest in digests]
        seq = some[-1].seq
    return Doomed(found, [])


def _holding(store: Store, phrase: str) -> list[Record]:
    """The records in which `phrase` is written."""
    wanted, needle = " AND ".join(map(quoted, terms(phrase)[:20])), Phrases.of([phrase])
    found = store.records.where("seq in (select rowid from words where words match ?)", wanted) if wanted else []
    return [record for record in found if needle.found_in(record.text)]


def _saying(store: Store, phrases: set[str], known: Collection[int]) -> Doomed:
    """The other records of people that say one of these. "I like tea ceremonies" does not say "I like tea"."""
    holders = {
        r.seq: r for phrase in phrases for r in _holding(store, phrase) if r.kind == "said" and r.seq not in known
    }
    endings = {tuple(words_of(phrase)) for phrase in phrases}
    lengths, needles = set(map(len, endings)), Phrases.of(phrases)
    found = Doomed([], [], kept := [])
    for record in holders.values():
        clauses = _clauses(record.text) | {clause for piece in pieces(record.text) for clause in _clauses(piece)}
        is_within_a_piece = any(map(needles.found_in, pieces(record.text)))
        if not is_within_a_piece or any(clause[-n:] in endings for clause in clauses for n in lengths):
            found.records.append(record)
            found.spared.extend(_rest_of(store, record, phrases))
        else:
            kept.append(record)
    return found


def trace(store: Store, first: Doomed) -> tuple[Doomed, Tombstone]:
    """All the records that must go with these, and what the other stores need to find their copies."""
    doomed = {record.seq: record for record in first.records}
    claims = store.file.rows(
        f"select text, value from claims where about is null and seq {_IN}", json.dumps(list(doomed))
    )
    surviving = set(terms(" ".join(dates.anchored(kept.text, kept.day) for kept in first.spared)))
    claims = [claim for claim in claims if not first.spared or not set(terms(claim[1])) <= surviving]
    said = {text for r in doomed.values() for text in (r.text, dates.anchored(r.text, r.day))} | {c[0] for c in claims}
    phrases = {text for text in said if len(words_of(text)) >= _SHORTEST_PHRASE and not is_small_talk(text)}
    others = _saying(store, phrases, doomed)
    spared, needles = [*first.spared, *others.spared], Phrases.of(phrases)
    longer = [piece for record in others.kept for piece in pieces(record.text) if needles.found_in(piece)]
    everywhere = Phrases.of(phrases, unless_in=longer)
    revoking = store.records.where(f"kind = 'notice' and text {_IN}", json.dumps([text for text, _ in claims]))
    doomed |= {record.seq: record for record in (*others.records, *revoking)}
    doomed |= {
        record.seq: record
        for phrase in phrases
        for record in _holding(store, phrase)
        if record.kind != "said" and everywhere.found_in(record.text)
    }

    echoes = {sentence.text for text in said for sentence in sentences(text) if len(terms(sentence.text)) > 2}
    names = {value for _, value in claims} | {name for text in said for name in entities(text)}
    names |= {
        word for text in said for word in words_of(text[:4000]) if len(word) >= _RARE_LENGTH or not word.isalpha()
    }
    for name in names:
        if len(name) > 2 and not is_small_talk(name) and not _is_said_elsewhere(store, name, doomed):
            echoes.add(name)
    surviving = set(terms(" ".join(record.text for record in spared)))
    echoes = {echo for echo in echoes if not set(terms(echo)) <= surviving}

    needles, size = Phrases.of(echoes | phrases, unless_in=longer), 0
    while size < len(doomed):
        size, ids = len(doomed), json.dumps([record.id for record in doomed.values()])
        sessions = json.dumps(list({record.session for record in doomed.values()} - {""}))
        made = store.records.where(f"id in (select record from origins where source {_IN})", ids)
        nearby = store.records.where(f"session {_IN} and kind != 'said'", sessions)
        doomed |= {
            r.seq: r
            for r in (
                *made,
                *(r for r in nearby if needles.found_in(" ".join([r.text, r.detail.command, *r.detail.steps]))),
            )
        }
    records = list(doomed.values())
    wholes = Phrases.of(record.text for record in records)
    times = defaultdict(list)
    for record in (record for record in records if record.kind in ("call", "receipt")):
        times[record.detail.request].append(record.at)
    tombstone = Tombstone(
        *(everywhere, frozenset(r.session for r in records), Phrases.of(echoes, unless_in=longer), wholes),
        periods=tuple((min(some), max(some) + 1) for some in times.values()),
    )
    return Doomed(records, spared, others.kept), tombstone


def _is_said_elsewhere(store: Store, name: str, doomed: Collection[int]) -> bool:
    sql = f"""seq in (select rowid from words where words match ?) and kind = 'said' and not seq {_IN}
              order by seq desc limit {_MOST_COMPARED}"""
    wanted, needle = " AND ".join(map(quoted, terms(name)[:20])), Phrases.of([name])
    holders = store.records.where(sql, wanted, json.dumps(list(doomed))) if wanted else []
    return any(needle.found_in(record.text) for record in holders)


def erase(store: Store, doomed: Doomed, viewer: Viewer, digests: Iterable[str] = ()) -> Loss:
    with store.changing():
        loss = _delete(store, doomed, viewer)
        store.file.many(
            "insert or ignore into tombstones values (?)",
            [(d,) for d in (*digests, *(r.digest for r in doomed.records))],
        )
        store.file.set_mark("unscrubbed", bool(doomed.records) or store.file.mark("unscrubbed"))
    store.load()
    scrub(store)
    return loss


def preview(store: Store, doomed: Doomed, viewer: Viewer) -> Loss:
    """Exactly what `erase` would do, since it is done and rolled back."""
    store.file.rows("savepoint preview")
    try:
        return _delete(store, doomed, viewer)
    finally:
        store.file.rows("rollback to preview; release preview")
        store.load()


def _delete(store: Store, doomed: Doomed, viewer: Viewer) -> Loss:
    file, records = store.file, doomed.records
    seqs, ids = json.dumps([r.seq for r in records]), json.dumps([r.id for r in records])
    stating = f"select text from facts join claims on claims.id = claim where facts.id {_IN}"
    ended = file.column("select id from facts where valid_to is not null")
    slots = file.rows(f"select distinct scope, subject, slot from claims where seq {_IN} or about {_IN}", seqs, seqs)
    facts = json.dumps(file.column(f"select distinct fact from claims where seq {_IN} and fact is not null", seqs))
    texts, newest = file.column(stating, facts), store.newest
    clusters = file.column(f"select distinct cluster from vectors where seq {_IN}", seqs)
    file.rows(f"delete from facts where id {_IN}", facts)
    store.notes.delete(f"id in (select note from note_sources where seq {_IN})", seqs)
    file.rows(f"delete from words where rowid {_IN}", seqs)
    file.rows(f"delete from tasks where request {_IN}", seqs)
    file.rows(f"delete from claims where about {_IN}", seqs)
    for table in ("records", "readings", "vectors", "mentions", "claims", "tasks", "jobs", "untold"):
        file.rows(f"delete from {table} where seq {_IN}", seqs)
    file.rows(f"delete from origins where record {_IN}", ids)
    store.facts.settle(slots)
    store.concepts.recount(clusters)
    for workspace, session in {(record.workspace, record.session) for record in records if record.session}:
        file.rows(
            """insert or ignore into jobs (kind, seq, queued) select 'summarise', seq, ? from records
               where session = ? and workspace = ? order by seq desc limit 1""",
            *(time.time(), session, workspace),
        )
    for record in doomed.spared:
        store.records.insert(record)
    store.read_some()
    remaining = set(
        file.column(f"select text from claims where seq > ? or seq not {_IN} and fact {_IN}", newest, seqs, facts)
    )
    restored = store.facts.where(viewer, f"valid_to is null and facts.id {_IN}", json.dumps(ended))
    return Loss([text for text in texts if text not in remaining], restored)


def purge(store: Store) -> tuple[int, int]:
    """Returns the records and facts that there were. Tombstones stay, so that nothing forgotten is imported again."""
    file = store.file
    counts = file.value("select count(*) from records"), file.value("select count(*) from facts")
    with store.changing():
        for table in (*DERIVED, "records", "origins"):
            file.rows(f"delete from {table}")
        file.rows("insert into words (words) values ('delete-all')")
        file.rows("update copies set stale = true")
        file.rows("delete from marks where name not in ('embedding', 'read', 'placed', 'learned')")
        file.set_mark("purged", time.time())
        file.set_mark("unscrubbed", True)
    store.load()
    scrub(store)
    for copy in damaged_copies(file.path):
        delete_database(copy)
    return counts


def scrub(store: Store) -> None:
    """Deleted text lingers in the word index, in free pages and in the WAL. The mark outlives a crash."""
    if store.file.mark("unscrubbed"):
        store.file.rows("insert into words (words) values ('optimize')")
        rewrite(store.file)
        store.file.set_mark("unscrubbed", False)
