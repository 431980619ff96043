"""Memory's operations and how their results read, for `hearth memory`, the slash commands and the page."""

from collections.abc import Sequence

from hearth.bus.contract import Confirm
from hearth.bus.messages import memory as m
from hearth.bus.messages.tools import Approve
from hearth.services.gateway.console.terminal import counted
from hearth.services.gateway.render.blocks import Block, Line, Note, Table, as_text, warnings
from hearth.services.gateway.render.reports import local_time

PURGE = Confirm(
    "Erase all memories and saved conversations, and undo's turns with the files that it has set aside, "
    "of every workspace? It cannot be undone."
)
_LONGEST = 300


def brief(text: str, length: int = _LONGEST) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _day(time: str | None) -> str:
    return local_time(time)[:10] if time else ""


def added(found: m.Added) -> list[Block]:
    blocks = warnings([*found.notices, "A secret in it was left out."] if found.redacted else found.notices)
    blocks.append(Line(f"Remembered as {found.id}" + (", for this workspace." if found.workspace else ".")))
    blocks += [Line(f"{'Rule' if fact.rule else 'Fact'} {fact.id}: {fact.text}") for fact in found.facts]
    return [*blocks, *(Line(f"No longer true: {fact.text}") for fact in found.closed)]


def revoked(found: Sequence[m.Fact]) -> list[Block]:
    return [Line(f"Revoked {fact.id}: {fact.text}") for fact in found]


def facts(found: Sequence[m.Fact]) -> Table:
    return Table(
        [(fact.id, _day(fact.valid_from), _day(fact.valid_to), brief(fact.text) + _marks(fact)) for fact in found],
        ("ID", "FROM", "TO", "FACT"),
    )


def _marks(fact: m.Fact, *, among_rules: bool = False) -> str:
    marks = {
        "rule": fact.rule and not among_rules,
        "inferred": fact.origin == "inferred",
        "archived": fact.archived,
        "in doubt": fact.disputed,
        "this workspace": bool(fact.workspace),
    }
    shown = ", ".join(mark for mark, holds in marks.items() if holds)
    return f"  ({shown})" if shown else ""


def rules(found: Sequence[m.Fact], how_to_add: str) -> list[Block]:
    rows = [(fact.id, _day(fact.valid_from), fact.text + _marks(fact, among_rules=True)) for fact in found]
    return [Table(rows, ("ID", "SINCE", "RULE")) if rows else Note(f"No rule holds here. {how_to_add} adds one.")]


def hits(found: Sequence[m.Hit]) -> Table:
    rows = [
        (hit.id, _day(hit.time), f"{hit.speaker}{', outdated' if hit.outdated else ''}: {brief(hit.text)}")
        for hit in found
    ]
    return Table(rows, ("ID", "WHEN", "RECORD"))


def recalled(found: m.Recalled) -> list[Block]:
    blocks: list[Block] = [table for table in (facts(found.facts), hits(found.hits)) if table.rows]
    if found.related:
        blocks.append(Line(f"Related: {', '.join(found.related)}"))
    return blocks or [Note("Nothing is recalled for that.")]


def erased(found: m.Erased, *, is_preview: bool = False, with_texts: bool = True) -> list[Block]:
    sizes = f"{counted(found.records, 'record')} and {counted(found.facts, 'fact')}"
    blocks = [*warnings(found.notices), Line(f"This would erase {sizes}." if is_preview else f"Erased {sizes}.")]
    if with_texts:
        blocks += [Line(f"  {brief(text)}") for text in found.texts]
    blocks += [Line(f"{'Would hold' if is_preview else 'Holds'} again: {fact.text}") for fact in found.restored]
    if found.kept:
        blocks.append(Line(f"Kept, since they say something else with the same words: {', '.join(found.kept)}"))
    return blocks


def forgetting(preview: m.Erased) -> Approve:
    """The question to ask before it."""
    return Approve("Erase this, for good?", as_text(erased(preview, is_preview=True)))
