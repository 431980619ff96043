"""Damage of each kind and in each place, in real files of conversations and of memory."""

import contextlib
import random
import shutil

import pytest

from hearth.configs.errors import Code, HearthError
from hearth.services.agent.history import conversations
from hearth.services.agent.history.conversations import Conversations, Exchange
from hearth.services.lib.salvage import damage_in, damaged_copies, salvage
from hearth.services.lib.storage import Database
from hearth.services.memory.state.store import Store
from hearth.services.memory.state.store_thread import StoreThread
from tests.support.mind import CACHE, Mind
from tests.support.mishaps import overwrite, writes_in

PAGE = 4096
ANSWERS = {f"Question {n} in Tromsø": f"{n} " * (3000 if n % 40 == 5 else 30) for n in range(120)}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The folder of a file whose writer was killed, so that all its pages are in the write-ahead log."""
    folder = tmp_path_factory.mktemp("written")
    saved = Conversations(folder / "c.db")
    saved.of_workspace("/shop")
    saved._opened.rows("pragma synchronous = off")
    for number, (question, answer) in enumerate(ANSWERS.items()):
        saved.save(f"s{number % 3}", "/shop", Exchange(question, "", "", answer, ["a.b"]), 0)
    return shutil.copytree(folder, folder.with_name("killed"))


def copy_of(original, folder, *, settled=True):
    path = shutil.copytree(original, folder) / "c.db"
    if settled:
        Database(path).close()
    return path


def answers_in(path):
    saved = Conversations(path)
    return {one.question: one.answer for info in saved.of_workspace("/shop") for one in saved.open(info.id).exchanges}


def test_whichever_page_is_lost_only_its_own_rows_are(original, tmp_path):
    pages = copy_of(original, tmp_path / "whole").stat().st_size // PAGE
    lost = []
    for page in range(pages):
        path = copy_of(tmp_path / "whole", tmp_path / str(page))
        overwrite(path, page * PAGE, PAGE)
        before = path.read_bytes()
        assert damage_in(path, conversations.FORMAT)
        salvage(path, conversations.FORMAT)
        found = answers_in(path)
        assert found.items() <= ANSWERS.items()
        assert (damage_in(path, conversations.FORMAT), damaged_copies(path)[0].read_bytes()) == ("", before)
        lost += ANSWERS.keys() - found.keys()
    short = [question for question in lost if len(ANSWERS[question]) < PAGE]
    assert len(short) == len(set(short)) > 100


def test_a_file_that_was_cut_short_gives_its_first_rows(original, tmp_path):
    path = copy_of(original, tmp_path / "copy")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3 + 17])
    assert damage_in(path, conversations.FORMAT)
    assert "Turns saved from it" in salvage(path, conversations.FORMAT)
    assert set(list(ANSWERS)[:40]) <= answers_in(path).keys() < ANSWERS.keys()


def test_rows_are_saved_from_the_write_ahead_log(original, tmp_path):
    path = copy_of(original, tmp_path / "copy", settled=False)
    path.with_name("c.db-shm").unlink()
    before = writes_in(path.parent)
    assert (damage_in(path, conversations.FORMAT), writes_in(path.parent)) == ("", before)
    overwrite(path, 0, PAGE)
    salvage(path, conversations.FORMAT)
    assert answers_in(path) == ANSWERS


def test_random_damage_is_told_as_such_and_leaves_a_sound_file(original, tmp_path):
    whole, chance = copy_of(original, tmp_path / "whole").read_bytes(), random.Random(7)
    for number in range(25):
        data = bytearray(whole)
        for _ in range(chance.choice((1, 5, 40))):
            at = chance.randrange(len(data) - 16)
            data[at : at + 16] = chance.randbytes(16)
        (path := tmp_path / f"c{number}.db").write_bytes(data)
        try:
            answers_in(path)
        except HearthError as error:
            assert (error.code, path.read_bytes()) == (Code.DAMAGED, data)  # noqa: PT017
        if damage_in(path, conversations.FORMAT):
            salvage(path, conversations.FORMAT)
        assert (len(answers_in(path)) > 20, damage_in(path, conversations.FORMAT)) == (True, "")


async def test_a_record_garbled_where_sqlite_does_not_notice_costs_only_itself(tmp_path):
    mind = Mind(tmp_path)
    mind.say("I work at Acme")
    mind.say("ls", kind="receipt", tool="shell")
    mind.store.file.close()
    path = tmp_path / "memory.db"
    path.write_bytes(path.read_bytes().replace(b'{"tool":', b"!" * 8))
    thread = StoreThread(path, CACHE)
    assert await thread.run(lambda store: [one.text for one in store.records.after(0, 9)]) == ["I work at Acme"]
    assert "was damaged" in (await thread.run(Store.take_news))[0]
    with pytest.raises(ValueError, match="invalid literal"):
        await thread.run(lambda _: int("a bug"))
    assert len(damaged_copies(path)) == 1


def test_a_newer_file_is_not_taken_for_a_damaged_one(original, tmp_path):
    path = copy_of(original, tmp_path / "copy")
    with contextlib.closing(Database(path)) as database:
        database.rows("pragma user_version = 999")
    with pytest.raises(HearthError, match="newer Hearth"):
        damage_in(path, conversations.FORMAT)
