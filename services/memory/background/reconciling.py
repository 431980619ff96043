"""Has a model settle what the user's remarks do to the facts that hold, and checks what it says."""

from collections.abc import Mapping
from typing import NamedTuple

from hearth.bus.client import Client
from hearth.bus.contract import Context
from hearth.services.memory.facts import questions, relations
from hearth.services.memory.facts.relations import Relation
from hearth.services.memory.language.remarks import Remark
from hearth.services.memory.state.reading import remarks_of
from hearth.services.memory.state.rivals import Rival, rivals_of
from hearth.services.memory.state.store import Store
from hearth.services.memory.state.store_thread import StoreThread
from hearth.services.memory.storage.records import USER, Record, Viewer

_MOST_REMARKS = 6  # of one record


class Case(NamedTuple):
    remark: Remark
    rivals: list[Rival]


class Verdict(NamedTuple):
    remark: Remark
    lasts: bool
    relations: Mapping[int, Relation]  # by fact, for those that it does more than add to


def _remarks(store: Store, record: Record) -> list[Remark]:
    """A message that set Hearth to work was a request, so what is in doubt in it is not kept."""
    remarks = remarks_of(record, store.cache) if record.speaker == USER else []
    acts = """select 1 from records where session = ? and seq > ? and kind = 'receipt'
              and detail ->> 'request' = ? and detail ->> 'trunk' = 'DO'"""
    is_request = store.file.value(acts, record.session, record.seq, record.id)
    return [remark for remark in remarks if remark.is_sure or not is_request][:_MOST_REMARKS]


async def cases_of(thread: StoreThread, bus: Client, context: Context, record: Record, *, cloud: bool) -> list[Case]:
    """The remarks that there is something to ask about."""
    remarks, viewer = await thread.run(lambda store: _remarks(store, record)), Viewer(record.workspace, cloud)
    vectors = await thread.vectors_of(bus, context, [remark.text for remark in remarks]) if remarks else None

    def find(store: Store) -> list[Case]:
        return [
            Case(remark, rivals_of(store, viewer, record, remark, None if vectors is None else vectors[number]))
            for number, remark in enumerate(remarks)
        ]

    return [case for case in await thread.run(find) if case.rivals or not case.remark.is_sure]


async def verdict_on(thread: StoreThread, bus: Client, context: Context, case: Case) -> Verdict:
    remark, found = case.remark, dict[int, Relation]()
    lasts = (
        "yes" if remark.is_sure else relations.lasting(remark.lasts, await questions.odds_of_lasting(bus, remark.text))
    )
    if lasts == "no":
        return Verdict(remark, False, {})
    for fact, pair in case.rivals:
        opinion = await questions.opinion_of(bus, pair.earlier, pair.later)
        if (topics := await thread.vectors_of(bus, context, list(opinion.topics))) is not None:
            opinion = opinion._replace(cosine=float(topics[0] @ topics[1]))
        if (relation := relations.decided(pair, opinion)) != "add":
            found[fact] = relation
    return Verdict(remark, lasts == "yes" or bool(found), found)


def apply(store: Store, record: Record, verdicts: list[Verdict]) -> None:
    file, job = store.file, "from jobs where kind = 'extract' and seq = ?"
    with file.transaction():
        if file.value(f"select 1 {job}", record.seq):  # or it was forgotten meanwhile
            for verdict in (verdict for verdict in verdicts if verdict.lasts):
                _apply(store, record, verdict)
            file.rows(f"delete {job}", record.seq)


def _apply(store: Store, record: Record, verdict: Verdict) -> None:
    facts, file, remark = store.facts, store.file, verdict.remark
    slots = []
    if not remark.is_sure:
        slots += [slot for one in remark.statements for slot in facts.claim(record, one, inferred=not one.is_rule)]
    texts = [statement.text for statement in remark.statements]
    own = [
        number
        for number, text in file.rows("select id, text from claims where seq = ? and about is null", record.seq)
        if text in texts
    ]
    holding = [
        fact for fact in verdict.relations if file.value("select valid_to is null from facts where id = ?", fact)
    ]
    found = {verdict.relations[fact] for fact in holding} if own else set()
    for fact in holding if own else ():
        if verdict.relations[fact] != "repeat":
            slots.append(facts.answer(fact, own[0], "ended"))
        elif found == {"repeat"} and len(own) == 1:
            slots.append(facts.answer(fact, own[0], "holds"))
    # A repeat is part of the older fact, and "I sold the boat" is no fact beside the end of "I have a boat".
    if len(own) == 1 and (found == {"repeat"} or (found == {"end"} and not remark.is_parsed)):
        slots.append(facts.withdraw(own[0]))
    facts.settle(dict.fromkeys(slots))
    if record.session and (found - {"repeat"} or not remark.is_sure):
        file.rows("insert or ignore into untold values (?)", record.seq)
