"""Memory's logic on a real file with the real embedding model, and no process."""

import functools
import itertools
from datetime import date

from hearth.bus.messages.memory import Detail
from hearth.configs.loader import load_settings
from hearth.configs.paths import find_home
from hearth.services.embedder.model import Encoder
from hearth.services.lib.models.catalog import embedding_model
from hearth.services.memory.language import dates
from hearth.services.memory.retrieval import query, recall
from hearth.services.memory.retrieval.briefing import Briefer
from hearth.services.memory.state.reading import holds_everywhere
from hearth.services.memory.state.store import Store
from hearth.services.memory.storage.records import Record, Viewer, cleaned
from hearth.services.memory.storage.vectors import units
from tests.support.hearth_home import MODELS

CACHE = str(MODELS.parent / "fitted")  # so that the classifier of remarks is fitted once for all tests
_NUMBERS = itertools.count(1)


@functools.cache
def _encoder():
    return Encoder(embedding_model("minilm"), MODELS / "minilm")


@functools.cache
def embedded(text):
    return _encoder().encode([text], query=False)[0]


class Mind:
    def __init__(self, folder):
        self.home = find_home({"HEARTH_HOME": str(folder)})
        self.store = Store(folder / "memory.db", CACHE)
        self.store.file.rows("pragma synchronous = off")
        self.workspace = "/shop"

    def settings(self, **flags):
        return load_settings(self.home, flags={"tier": "standard"} | flags, environ={}).settings

    def say(self, text, *, time=None, kind="said", speaker="user", session="", private=False, sources=(), **detail):
        given = (f"t{next(_NUMBERS)}", time or dates.now(), kind, speaker, session, self.workspace, False, private)
        record = cleaned(Record(*given, text, Detail(**detail)))
        self.store.add([(record._replace(everywhere=holds_everywhere(record, CACHE)), sources)])
        return self.store.records.named(record.id)

    def work(self, request, *calls, ok=True, steps=(), files=(), command=""):
        """A turn with tools. A call is its line, its trunk and its quality."""
        session = f"s{next(_NUMBERS)}"
        asked = self.say(request, session=session)
        made = {"speaker": "tool", "session": session, "sources": [asked.id], "request": asked.id, "command": command}
        for line, trunk, quality in calls:
            self.say(line, kind="receipt", tool=line.split()[0], trunk=trunk, quality=quality, **made)
        made |= {"quality": 1.0 if ok else -1.0, "steps": list(steps), "files": list(files)}
        self.say("Done" if ok else "Not done", kind="task", **made)
        self.catch_up()
        return asked

    def catch_up(self):
        while self.store.behind("read"):
            self.store.read_some()
        while wanted := self.store.wanted():
            self.store.place(wanted, [embedded(one.text) for one in wanted])

    def facts(self, **options):
        return [fact.text for fact in self.store.facts.listed(Viewer(self.workspace), **options)]

    def _asked(self, text):
        self.catch_up()
        asked = query.parse(text, self.store.timeline.speakers, date.today())
        return asked, units([embedded(asked.meaning)])[0]

    def recall(self, text, k=10):
        asked, vector = self._asked(text)
        return recall.search(self.store, asked, vector, self.store.timeline.visible(Viewer(self.workspace)), k)[0]

    def brief(self, text, *, cloud=False, tokens=1000, **flags):
        """What a turn would be told. The message itself is not kept, so that it can be asked again."""
        settings, (asked, vector) = self.settings(**flags), self._asked(text)
        self.store.graph.set_temperament(settings.identity.temperament)
        message = Record("asked", dates.now(), "said", "user", "now", self.workspace, False, False, text)
        return Briefer(self.store, settings, Viewer(self.workspace, cloud), message, asked, vector).briefed(tokens)


def files_holding(folder, word):
    """In any case, and as UTF-8."""
    wanted = word.lower().encode()
    return [path.name for path in folder.rglob("*") if path.is_file() and wanted in path.read_bytes().lower()]
