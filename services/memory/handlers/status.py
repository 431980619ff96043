"""`hearth memory status`."""

from typing import get_args

from hearth.bus.contract import Context
from hearth.bus.messages.memory import MemoryStatus
from hearth.configs.paths import Home
from hearth.services.lib import tombstones
from hearth.services.lib.salvage import damaged_copies
from hearth.services.memory.background.consolidator import ATTEMPTS
from hearth.services.memory.retrieval.experience import commands_that_work
from hearth.services.memory.state.store import Store
from hearth.services.memory.storage.records import Viewer
from hearth.services.memory.storage.schema import MIGRATIONS


def of(store: Store, context: Context, home: Home, problems: list[str]) -> MemoryStatus:
    def count(rows: str) -> int:
        return int(store.file.value(f"select count(*) from {rows}"))

    store.graph.set_temperament(context.settings.identity.temperament)
    failed = store.file.rows("select id, error from jobs join records using (seq) where attempts >= ?", ATTEMPTS)
    problems = [
        *store.take_news(),
        *problems,
        *(
            f"The model could not read {name}. {error} `hearth memory consolidate` tries again."
            for name, error in failed[:5]
        ),
        *(f"A damaged file was set aside as {copy}." for copy in damaged_copies(store.file.path)),
        *(
            f"The {keeper} service has yet to erase something that was forgotten. Run `hearth restart {keeper}`."
            for keeper in get_args(tombstones.Keeper)
            if tombstones.waiting(home, keeper)
        ),
    ]
    return MemoryStatus(
        records=count("records"),
        facts=count("facts where valid_to is null and not archived"),
        entities=count("(select distinct entity from mentions)"),
        concepts=len(store.concepts.numbers),
        edges=len(store.graph),
        summaries=count("notes where kind = 'summary'"),
        lessons=count("notes where kind = 'lesson'"),
        skills=commands_that_work(store, Viewer(context.workspace)),
        graph=store.graph.health(store.concepts.numbers),
        queued=count("jobs") - len(failed),
        failed=len(failed),
        format=len(MIGRATIONS),
        path=str(store.file.path),
        problems=problems,
    )
