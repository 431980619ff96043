import json
import subprocess

import apsw
import pytest

from hearth.configs.errors import HearthError
from hearth.services.agent.history import erasure
from hearth.services.agent.history.conversations import Conversations, Exchange
from hearth.services.lib import tombstones
from hearth.services.memory.background import notices
from hearth.services.memory.background.consolidator import summarise_some
from hearth.services.memory.state import erasing, transfer
from hearth.services.memory.state.store import Store
from hearth.services.memory.state.store_thread import StoreThread
from hearth.services.memory.storage.records import Viewer
from tests.support.mind import CACHE, Mind, files_holding

KEY = "sk-ant-api03-" + "a1B2c3D4" * 5


def load(mind, *lines):
    text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
    loaded = transfer.load(mind.store, text, "in.jsonl", transfer.Defaults())
    mind.catch_up()
    records, _ = erasing.trace(mind.store, erasing.with_digests(mind.store, loaded.tombstones))
    erasing.erase(mind.store, records, Viewer("/shop"), loaded.tombstones)
    return loaded[:3]


def exported(mind):
    return "".join([*transfer.tombstone_lines(mind.store), transfer.lines_after(mind.store, 0)[0]])


def forget(mind, name):
    records, tombstone = erasing.trace(mind.store, erasing.targets(mind.store, [name]))
    tombstones.leave(mind.home, tombstone)
    erasing.erase(mind.store, records, Viewer("/shop"))


def test_a_record_cannot_change_and_a_replay_is_stored_once(mind):
    record = mind.say("I work at Acme")
    assert mind.store.add([(record, ())]) == [False]
    with pytest.raises(HearthError, match="another text"):
        mind.store.add([(record._replace(text="I work at Globex"), ())])
    with pytest.raises(apsw.ConstraintError):
        mind.store.file.rows("update records set text = 'x'")


def test_a_key_is_never_stored(mind, tmp_path):
    mind.say(f"My API key is {KEY}")
    mind.work("Call the API", (f"shell curl -H 'x-api-key: {KEY}'\nexit 0", "DO", 1.0), steps=[f"run curl {KEY}"])
    load(mind, {"text": f"export ANTHROPIC_API_KEY={KEY}"})
    assert (files_holding(tmp_path, KEY[-16:]), mind.facts()) == ([], [])
    assert "REDACTED" in mind.recall("my API key")[0].record.text


async def test_forget_leaves_nothing_of_a_text_or_of_what_came_of_it(mind, tmp_path):
    told = mind.say("I work at Zorblatt", session="a")
    mind.say("I like jazz", session="a")
    mind.say("And as for Zorblatt, good for you.", kind="reply", speaker="assistant", session="a")
    again = mind.say("Well, I work at Zorblatt!")
    asked = mind.say("Where do I work?", session="b")
    mind.say("At zorblatt.", kind="reply", speaker="assistant", session="b", sources=[asked.id, told.id])
    while summarise_some(mind.store):
        mind.catch_up()
    saved = Conversations(tmp_path / "mind/data/conversations.db")
    saved.save("a", "/shop", Exchange("I work at Zorblatt", "I work at Zorblatt", "Fine.", "Fine.", []), 1)
    summary = "Earlier: I work at Zorbl…\nI like jazz"
    saved.save("a", "/shop", Exchange("I like jazz", summary, "Ok", "Ok", [], steps=("shell echo\nZorblatt",)), 1)
    saved.save(
        "b", "/shop", Exchange("Where do I work?", "- I work at Zorblatt.", "At zorblatt.", "At zorblatt.", []), 0
    )
    saved.save("c", "/shop", Exchange("What is work?", "excerpts", "Effort.", "Effort.", []), 0)
    history = tmp_path / "mind/data/history"
    history.write_text("\n# 2026\n+/remember I work at Zorblatt\n\n# 2026\n+hello\n")

    forget(mind, mind.store.facts.stated_by(Viewer("/shop"), again.id)[0].id)
    await erasure.apply(mind.home)

    assert files_holding(tmp_path, "zorbl") == []
    assert [record.text for record in mind.store.records.after(0, 9)] == ["I like jazz", "Where do I work?"]
    assert mind.store.file.value("select count(*) from vectors") == 2
    assert (mind.facts(history=True), history.read_text()) == (["I like jazz"], "\n# 2026\n+hello\n")
    assert ([one.question for one in saved.open("a").exchanges], saved.open("a").first_kept) == (["I like jazz"], 0)
    assert saved.open("c").exchanges[0][:3] == ("What is work?", "excerpts", "Effort.")
    assert summarise_some(mind.store)


def test_forgetting_one_fact_spares_the_others_of_its_record(mind, tmp_path):
    mind.say("I like zorblatt and jazz, and I live in Oslo", time="2022-01-01")
    forget(mind, mind.store.facts.listed(Viewer("/shop"))[0].id)
    assert (mind.facts(as_of="2022-01-02"), files_holding(tmp_path, "zorbl")) == (["I like jazz", "I live in Oslo"], [])


async def test_a_turn_that_saves_a_forgotten_text_again_is_scrubbed_at_its_end(mind, tmp_path):
    told, turn = mind.say("I work at Zorblatt", session="a"), erasure.Meanwhile()
    forget(mind, told.id)
    await erasure.apply(mind.home)
    saved = Conversations(tmp_path / "mind/data/conversations.db")
    saved.save("b", "/shop", Exchange("Where?", "- I work at Zorblatt.", "Zorblatt", "Zorblatt", []), 0)
    assert (turn.apply_again(mind.home), files_holding(tmp_path, "zorbl")) == (True, [])


@pytest.mark.parametrize(
    "bad",
    ["{", "[]", '{"id": "x"}', '{"text": 5}', '{"text": " "}', '{"text": "a", "time": "May"}', '{"id":"a","text":"b"}'],
)
def test_a_bad_line_is_named_and_nothing_changes(mind, bad):
    with pytest.raises(HearthError, match=r"in\.jsonl, line 3: .*Nothing was imported"):
        load(mind, {"id": "a", "text": "I like tea"}, "", bad)
    assert exported(mind) == ""


def test_importing_twice_adds_nothing(mind):
    lines = [{"text": "Yes"}, {"text": "Yes"}, {"id": 7, "text": "I like tea", "speaker": "Ann", "more": 1}]
    assert (load(mind, *lines), load(mind, *lines)) == ((3, 0, 0), (0, 3, 0))
    assert (mind.store.records.named("7").speaker, mind.facts()) == ("Ann", ["Ann: I like tea"])


def test_two_machines_merge_and_what_was_forgotten_stays_so(mind, tmp_path):
    other = Mind(tmp_path / "other")
    mind.say("I work at Acme", time="2022-01-01", private=True)
    secret = mind.say("I am allergic to zorblatt", time="2022-01-02")
    old = exported(mind)
    other.say("I work at Globex", time="2023-01-01")
    load(other, old)
    forget(mind, secret.id)
    load(mind, exported(other))
    load(other, exported(mind))
    for machine in (mind, other):
        assert load(machine, old) == (0, 1, 1)
        assert machine.facts(history=True) == ["I work at Acme", "I work at Globex"]
        assert machine.brief("Where did I work before?", cloud=True).notes.count("Acme") == 0
    assert files_holding(tmp_path, "zorblatt") == []


def test_a_newer_format_is_refused_untouched(tmp_path):
    path = tmp_path / "memory.db"
    apsw.Connection(str(path)).execute("create table future (x); pragma user_version = 999")
    before = path.read_bytes()
    with pytest.raises(HearthError, match="newer Hearth"):
        Store(path, CACHE)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("damage", "saved"), [("records", []), ("header", ["I work at Acme"]), ("vectors", ["I work at Acme"])]
)
async def test_a_damaged_file_is_set_aside_and_its_records_are_saved(mind, damage, saved):
    mind.say("I work at Acme")
    mind.catch_up()
    file = mind.store.file
    start = 4096 * (file.value("select rootpage from sqlite_schema where name = ?", damage) or 1) - 4096
    file.close()
    data = file.path.read_bytes()
    file.path.write_bytes(data := data[:start] + b"x" * 4096 + data[start + 4096 :])
    thread = StoreThread(file.path, CACHE)
    await thread.read_all()
    assert await thread.run(lambda store: store.file.column("select text from claims")) == saved
    (news,), (aside,) = await thread.run(Store.take_news), file.path.parent.glob("*damaged*.db")
    assert (aside.name in news, aside.read_bytes()) == (True, data)


def test_a_branch_switch_is_a_notice(tmp_path):
    for words in ("init -b main", "commit --allow-empty -m one", "switch -c feature"):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
        subprocess.run(["git", *identity, *words.split()], cwd=tmp_path, check=True, capture_output=True)
    (notice,) = notices.branch_switches(str(tmp_path), 0, False)
    assert (notice.kind, notice.text) == ("notice", "Switched from branch main to feature.")
    assert notices.branch_switches(str(tmp_path), notice.at + 1, False) == []
