"""`forget` and `purge`: finding all that came of a record, and leaving none of it in the file."""

import json
import re
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from hearth.configs.errors import UsageError
from hearth.services.lib.codeindex.words import quoted
from hearth.services.lib.salvage import damaged_copies
from hearth.services.lib.storage import delete_database
from hearth.services.lib.tombstones import Phrases, Tombstone, rewrite, words_of
from hearth.services.memory.language import dates
from hearth.services.memory.language.entities import entities
from hearth.services.memory.language.sentences import is_small_talk, sentences, terms
from hearth.services.memory.records import Record, new_id
from hearth.services.memory.schema import DERIVED
from hearth.services.memory.store import Store

_IN = "in (select value from json_each(?))"
_RARE_LENGTH = 7  # a shorter word that is no name is likely to be an everyday one
_SHORTEST_PHRASE = 2  # words; one word may mean something else in another message


class Doomed(NamedTuple):
    records: list[Record]
    spared: list[Record]  # new records, for the other facts that those state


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
    unwanted = Phrases.of(store.file.column(f"select value from claims where fact {_IN}", json.dumps(facts)))
    sources = store.records.where(f"seq in (select seq from claims where fact {_IN})", json.dumps(facts))
    others = f"select distinct text, scope from claims where seq = ? and says = 'holds' and not fact {_IN}"
    spared = [
        record._replace(id=new_id(), text=text.removeprefix(f"{record.speaker}: "), everywhere=not scope)
        for record in sources
        for text, scope in store.file.rows(others, record.seq, json.dumps(facts))
        if not unwanted.found_in(text)
    ]
    return Doomed([*sources, *named], spared)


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


def trace(store: Store, first: Doomed) -> tuple[Doomed, Tombstone]:
    """All the records that must go with these, and what the other stores need to find their copies."""
    doomed = {record.seq: record for record in first.records}
    claims = store.file.rows(f"select text, value from claims where seq {_IN}", json.dumps(list(doomed)))
    claims = [claim for claim in claims if not any(claim[0].endswith(kept.text) for kept in first.spared)]
    said = {text for r in doomed.values() for text in (r.text, dates.anchored(r.text, r.day))} | {c[0] for c in claims}
    phrases = {text for text in said if len(words_of(text)) >= _SHORTEST_PHRASE and not is_small_talk(text)}
    doomed |= {record.seq: record for phrase in phrases for record in _holding(store, phrase)}

    echoes = {sentence.text for text in said for sentence in sentences(text) if len(terms(sentence.text)) > 2}
    names = {value for _, value in claims} | {name for text in said for name in entities(text)}
    names |= {
        word for text in said for word in words_of(text[:4000]) if len(word) >= _RARE_LENGTH or not word.isalpha()
    }
    for name in names:
        others = (record for record in _holding(store, name) if record.seq not in doomed)
        if len(name) > 2 and not is_small_talk(name) and not any(record.kind == "said" for record in others):
            echoes.add(name)

    needles, size = Phrases.of(echoes | phrases), 0
    while size < len(doomed):
        size, ids = len(doomed), json.dumps([record.id for record in doomed.values()])
        sessions = json.dumps(list({record.session for record in doomed.values()} - {""}))
        made = store.records.where(f"id in (select record from origins where source {_IN})", ids)
        nearby = store.records.where(f"session {_IN} and kind != 'said'", sessions)
        doomed |= {
            r.seq: r for r in (*made, *(r for r in nearby if needles.found_in(" ".join([r.text, *r.detail.steps]))))
        }
    records = list(doomed.values())
    wholes = Phrases.of(record.text for record in records)
    tombstone = Tombstone(Phrases.of(phrases), frozenset(r.session for r in records), Phrases.of(echoes), wholes)
    return Doomed(records, first.spared), tombstone


def erase(store: Store, doomed: Doomed, digests: Iterable[str] = ()) -> int:
    """Returns how many facts went with the records."""
    records, count = doomed.records, "select count(*) from facts"
    before = store.file.value(count)
    file, seqs, ids = store.file, json.dumps([r.seq for r in records]), json.dumps([r.id for r in records])
    with store.changing():
        file.many(
            "insert or ignore into tombstones values (?)", [(d,) for d in (*digests, *(r.digest for r in records))]
        )
        slots = file.rows(f"select distinct scope, subject, slot from claims where seq {_IN}", seqs)
        facts = json.dumps(file.column(f"select distinct fact from claims where seq {_IN} and fact is not null", seqs))
        clusters = file.column(f"select distinct cluster from vectors where seq {_IN}", seqs)
        file.rows(f"delete from facts where id {_IN}", facts)
        store.notes.delete(f"id in (select note from note_sources where seq {_IN})", seqs)
        file.rows(f"delete from words where rowid {_IN}", seqs)
        file.rows(f"delete from tasks where request {_IN}", seqs)
        for table in ("records", "readings", "vectors", "mentions", "claims", "tasks", "jobs"):
            file.rows(f"delete from {table} where seq {_IN}", seqs)
        file.rows(f"delete from origins where record {_IN}", ids)
        store.facts.settle(slots)
        store.crown.recount(clusters)
        for workspace, session in {(record.workspace, record.session) for record in records if record.session}:
            file.rows(
                """insert or ignore into jobs (kind, seq, queued) select 'summarise', seq, ? from records
                   where session = ? and workspace = ? order by seq desc limit 1""",
                *(time.time(), session, workspace),
            )
        for record in doomed.spared:
            store.records.insert(record)
        file.set_mark("unscrubbed", bool(records) or file.mark("unscrubbed"))
    store.load()
    store.read_some()
    scrub(store)
    return max(0, int(before - file.value(count)))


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
