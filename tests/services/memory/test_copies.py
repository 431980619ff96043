"""One contract for pgvector and Chroma, which are real here, and for Pinecone's SDK, whose server is a stand-in."""

import asyncio
import contextlib
import itertools
import json
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from hearth.bus import launcher
from hearth.bus.contract import Request
from hearth.bus.messages import memory as m
from hearth.bus.messages.supervisor import Restart
from hearth.configs.errors import HearthError
from hearth.services.lib.vector_servers import Choice, chosen
from hearth.services.memory.copies.copier import Copier
from hearth.services.memory.copies.ledger import own_name
from hearth.services.memory.copies.remote import Links
from hearth.services.memory.state.store_thread import StoreThread
from hearth.services.memory.storage.records import Record
from hearth.services.memory.storage.vectors import Shortlist, VectorIndex, normalised, units
from tests.support import database_servers, servers
from tests.support.hearth_home import HearthHome, wait_for
from tests.support.mind import CACHE, files_holding
from tests.support.pinecone_api import running_pinecone
from tests.support.relay import Relay

KEY = "quince-and-medlar"
SECRETS = {"DB_PASSWORD": database_servers.PASSWORD, "PINECONE_API_KEY": KEY, "CHROMA_API_KEY": KEY}
NUMBERS = itertools.count()
VECTORS = np.random.default_rng(1).integers(-127, 128, (2000, 384), np.int8)


@contextlib.contextmanager
def _serving(kind, folder):
    if kind == "pgvector":
        with database_servers.postgresql() as served:
            served.run("create extension vector")
            yield served.url
    elif kind == "chroma":
        with servers.chroma(folder) as url:
            yield url
    else:
        with running_pinecone() as api:
            api.key = KEY
            yield api.url


@pytest.fixture(scope="module", params=["pgvector", "chroma", "pinecone"])
def server(request, tmp_path_factory):
    with _serving(request.param, tmp_path_factory.mktemp("server")) as url, contextlib.closing(Relay(url)) as relay:
        relay.kind, relay.direct = request.param, url
        yield relay


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    hearth = HearthHome(tmp_path_factory.mktemp("copies") / "home")
    hearth.env |= SECRETS
    yield hearth
    asyncio.run(launcher.stop(hearth.home))


def pointed(hearth, server):
    hearth.env |= SECRETS | {"HEARTH_MEMORY_VECTOR_STORE": server.kind, "HEARTH_MEMORY_VECTOR_URL": server.url}
    return hearth


@pytest.fixture
def home(running, server):
    """With an empty memory, and no copy afterwards."""
    yield pointed(running, server)
    ask(running, m.Purge(), **{"memory.vector_store": "local"})


def ask(hearth, request, **flags):
    async def send():
        async with hearth.bus(hearth.folder.parent, **flags) as bus:
            if isinstance(request, Request):
                return await bus.call(request)
            return [chunk async for chunk in bus.stream(request)][-1]

    return asyncio.run(send())


async def on_server(hearth, server, work):
    """Look at a home's copy, behind the relay's back."""
    async with contextlib.aclosing(Links()) as links:
        found = Choice(server.kind, server.direct).server(SECRETS)
        return await links.call(found, own_name(Path(hearth.home.data)), hearth.context(), 20, work)


async def numbers_in(hearth, server, width=384):
    return sorted(await on_server(hearth, server, lambda copy: copy.nearest(normalised(np.ones(width)), 300)))


def held(hearth, server):
    return len(asyncio.run(numbers_in(hearth, server)))


def remember(hearth, *texts, **flags):
    """Each has its last word as its id, and a number, since what was once forgotten is not imported again."""
    lines = "".join(json.dumps({"id": text.split()[-1], "text": f"{text} {next(NUMBERS)}"}) + "\n" for text in texts)
    return ask(hearth, m.Import(lines=lines), **flags)


def test_the_command_fills_shows_and_rebuilds_a_copy_that_gets_no_text(home, server):
    remember(
        home, "The spare key is under the flowerpot", "Our cat is called Marmalade", **{"memory.vector_store": "local"}
    )
    (copy,) = home.json("memory", "vectors")["copies"]
    assert (copy["store"], copy["vectors"], copy["unsent"], copy["problem"]) == (server.kind, 2, 0, "")
    ask(home, m.Add("The boiler was serviced in Tromsø"))
    wait_for(lambda: held(home, server) == 3)
    recalled = ask(home, m.Recall("what is the name of the pet?"))
    assert (recalled.hits[0].id, recalled.notices) == ("Marmalade", [])

    asyncio.run(on_server(home, server, lambda copy: copy.drop()))
    assert "It has 0 vectors, not 3" in ask(home, m.GetMemoryStatus()).problems[0]
    assert ask(home, m.Recall("what is the name of the pet?")).hits[0].id == "Marmalade"
    assert "3 vectors" in home.run("memory", "vectors", "--rebuild").stdout
    assert held(home, server) == 3
    assert not [word for word in (b"flowerpot", b"Marmalade", b"boiler", b"the pet") if word in server.sent]


def test_forgetting_and_new_records_reach_a_server_that_was_down(home, server):
    remember(home, "The spare key is under the flowerpot", "Our cat is called Marmalade", "I was born in Tromsø")
    _, second, third = asyncio.run(numbers_in(home, server))
    assert ask(home, m.Forget("flowerpot")).notices == []
    assert asyncio.run(numbers_in(home, server)) == [second, third]

    quick = {"memory.vector_seconds": 0.1}
    with server.being("cut"):
        assert "may still hold erased vectors" in ask(home, m.Forget("Marmalade"), **quick).notices[0]
        ask(home, m.Add("The dog is called Biscuit", id="dog"), **quick)
        recalled = ask(home, m.Recall("what is the name of the pet?"), **quick)
        assert recalled.hits[0].id == "dog"
        assert "with the vectors here" in recalled.notices[0]
        if server.kind == "pgvector":  # what waits is kept in the same way for all
            ask(home, Restart("memory"))
        (copy,) = ask(home, m.GetMemoryStatus(), **quick).copies
        assert (copy.vectors, copy.unsent, copy.undeleted) == (None, 1, 1)
    wait_for(lambda: not ask(home, m.Recall("pet")).notices)
    wait_for(lambda: asyncio.run(numbers_in(home, server)) == [third, third + 1])

    with server.being("cut"):
        assert "may still hold erased vectors" in ask(home, m.Purge(), **quick).notices[0]
    wait_for(lambda: held(home, server) == 0)
    assert not [secret for secret in SECRETS.values() if files_holding(home.folder, secret)]


def test_only_the_users_own_server_gets_what_is_private(home, server):
    remember(home, "Our cat is called Marmalade")
    remember(home, "My salary was raised in March", local_only=True)
    remember(home, "I was born in Tromsø", offline=True)
    is_own = server.kind != "pinecone"
    assert ask(home, m.CopyVectors()).copies[0].vectors == (3 if is_own else 1)
    for mode in ({"local_only": True}, {"offline": True}, {}):
        before = len(server.sent)
        assert ask(home, m.Recall("what do I earn?", private=not mode), **mode).hits[0].id == "March"
        assert (len(server.sent) > before) == is_own
    before = len(server.sent)
    assert bool(ask(home, m.Forget("Marmalade"), offline=True).notices) != is_own
    assert (len(server.sent) > before) == is_own
    assert ask(home, m.CopyVectors()).copies[0].vectors == (2 if is_own else 0)


def test_a_copy_that_is_no_longer_in_use_still_forgets_until_it_is_dropped(home, server):
    remember(home, "The spare key is under the flowerpot", "Our cat is called Marmalade")
    with pytest.raises(HearthError, match="The only copy is in use"):
        ask(home, m.CopyVectors(drop=True))
    local = {"memory.vector_store": "local", "memory.vector_seconds": 0.1}
    remember(home, "I was born in Tromsø", **local)
    ask(home, m.Forget("flowerpot"), **local)
    wait_for(lambda: held(home, server) == 1)
    with server.being("cut"), pytest.raises(HearthError, match="add --force"):
        ask(home, m.CopyVectors(drop=True), **local)
    assert ask(home, m.CopyVectors(drop=True), **{"memory.vector_store": "local"}).copies == []
    assert held(home, server) == 0


@contextlib.asynccontextmanager
async def copier_of(hearth, model, vectors):
    """The copier of a memory whose records have these vectors, with no process and no embedding model."""

    def store_them(store):
        store.use_embedding(model)
        names = map(str, range(store.newest, len(vectors)))
        store.add([(Record(name, "2024-01-01", "said", "user", "", "", True, False, name), ()) for name in names])
        while store.behind("read"):
            store.read_some()
        while wanted := store.wanted():
            store.place(wanted, [vectors[one.number - 1].tobytes() for one in wanted])
        return store.file

    thread = StoreThread(Path(hearth.home.data, "memory.db"), CACHE)
    file = await thread.run(store_them)
    async with contextlib.aclosing(Copier(hearth.home, thread)) as copier:
        yield copier
    file.close()


async def test_the_server_finds_the_nearest_and_a_frozen_one_is_waited_for_once(tmp_path, server):
    hearth = pointed(HearthHome(tmp_path), server)
    context, query, notices = hearth.context(**{"memory.vector_seconds": 10}), units([VECTORS[7].tobytes()])[0], []
    async with copier_of(hearth, "minilm", VECTORS[:310]) as copier:
        await copier.fill(context, print)
        found = await copier.shortlist(context, query, notices)
        assert (found.seqs[0], len(found.seqs), found.up_to, notices) == (8, 300, 310, [])
        with server.being("frozen"):
            assert await copier.shortlist(hearth.context(**{"memory.vector_seconds": 0.1}), query, notices) is None
            began = time.monotonic()
            assert await copier.shortlist(context, query, notices) is None
            assert time.monotonic() - began < context.settings.memory.vector_seconds
        assert ["did not answer within 0.1 s" in notice for notice in notices] == [True, True]
        assert (copier.once(notices[:1]), copier.once(notices[1:])) == (notices[:1], [])


async def test_homes_do_not_mix_even_if_one_is_a_copy_of_the_other(tmp_path, server):
    first, second = (pointed(HearthHome(tmp_path / name), server) for name in ("first", "second"))
    async with copier_of(first, "minilm", VECTORS[:3]) as copier:
        await copier.fill(first.context(), print)
    shutil.copytree(first.folder, second.folder)
    async with copier_of(second, "minilm", VECTORS[:5]) as copier:
        await copier.fill(second.context(), print, rebuild=True)
        inherited, own = await copier.report(second.context())
    assert ("another folder" in inherited.problem, own.vectors) == (True, 5)
    assert await numbers_in(first, server) == [1, 2, 3]


async def test_another_embedding_model_starts_the_copy_again(tmp_path, server):
    hearth = pointed(HearthHome(tmp_path), server)
    for model, vectors in (("one", VECTORS[:3]), ("two", VECTORS[2::-1])):
        async with copier_of(hearth, model, vectors) as copier:
            await copier.fill(hearth.context(), print)
    query = units([VECTORS[0].tobytes()])[0]
    assert await on_server(hearth, server, lambda copy: copy.nearest(query, 1)) == [3]
    async with copier_of(hearth, "narrow", VECTORS[:4, :16]) as copier:
        notices = await copier.fill_or_tell(hearth.context())
    if server.kind == "pinecone":  # the width is the index's
        assert "has 384 dimensions, and embedding.model makes 16" in notices[0]
    else:
        assert await numbers_in(hearth, server, 16) == [1, 2, 3, 4]


@pytest.mark.parametrize("server", ["pgvector", "pinecone"], indirect=True)  # Chroma's own server checks no key
async def test_a_wrong_or_missing_secret_is_named_and_not_repeated(tmp_path, server):
    hearth = pointed(HearthHome(tmp_path), server)
    async with copier_of(hearth, "minilm", VECTORS[:1]) as copier:
        hearth.env |= dict.fromkeys(SECRETS, "rhubarb")
        (wrong,) = await copier.fill_or_tell(hearth.context())
        hearth.env |= dict.fromkeys(SECRETS, "")
        (missing,) = await copier.fill_or_tell(hearth.context())
    assert "password" in wrong or "refuses the key" in wrong
    assert "rhubarb" not in wrong
    assert "Export it" in missing


def test_a_shortlist_decides_what_is_nearest_among_the_records_that_the_server_has():
    index, seqs = VectorIndex(), np.arange(1, 2001)
    index.put(seqs.tolist(), [row.tobytes() for row in VECTORS])
    visible, private = np.arange(2001) > 0, np.arange(2001) == 5
    query = normalised(VECTORS[[4, 9, 19, 1999]].sum(axis=0).astype(np.float32))
    exact = index.search(query, visible)
    listed = Shortlist(np.array([*range(11, 300), 10**9]), 1900, with_private=False)
    near = index.search(query, visible, listed.candidates(visible, private, 10))
    assert sorted(exact.nearest(4)) == [5, 10, 20, 2000]
    assert sorted(near.nearest(3)) == [5, 20, 2000]
    assert np.allclose(near.of(seqs), exact.of(seqs), atol=1e-5)
    assert np.allclose([near.mean, near.spread], [exact.mean, exact.spread], atol=0.005)
    assert listed.candidates(visible & (np.arange(2001) > 280), private, 10) is None


@pytest.mark.parametrize(
    ("kind", "url"),
    [
        ("pgvector", ""),
        ("pgvector", "notes.db"),
        ("pgvector", "postgresql://me:hunter2@localhost/notes"),
        ("chroma", "http://me:hunter2@localhost"),
        ("chroma", "http://localhost:hunter2"),
        ("chroma", "http://localhost?token=hunter2"),
        ("pinecone", "ftp://localhost"),
        ("pinecone", "http://[hunter2"),
    ],
)
def test_a_bad_address_is_refused_without_being_repeated(tmp_path, kind, url):
    settings = HearthHome(tmp_path).context(**{"memory.vector_store": kind, "memory.vector_url": url}).settings
    with pytest.raises(HearthError, match=r"memory\.vector_url") as caught:
        chosen(settings).server(SECRETS)
    assert "hunter2" not in str(caught.value)


def test_a_password_is_not_saved_as_a_setting(hearth):
    hearth.run("config", "set", "memory.vector_url", "postgresql://me:hunter2@localhost/notes", status=2)
    assert not hearth.home.config_file.exists()
