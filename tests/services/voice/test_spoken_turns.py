"""Whole turns: through files, and through a virtual speaker and microphone that share one room."""

import json
import os
import signal
import threading

import pytest
import soundfile

from hearth.services.gateway.render.blocks import Send
from hearth.services.gateway.session.slash.dispatch import interpret_spoken
from hearth.services.lib.tombstones import words_of
from tests.services.voice.conftest import QUESTION
from tests.support.hearth_home import wait_for, write_files
from tests.support.terminal import CTRL_C, CTRL_D, ENTER, Terminal

LONG = "It rained all day. " + "Then the sun came out again. " * 12


def records(hearth, session):
    lines = map(json.loads, hearth.run("memory", "export").stdout.splitlines())
    return [line for line in lines if line.get("session") == session]


def test_a_turn_through_files_enters_memory_with_receipts_that_are_forgotten_with_it(shared, shop, model, question):
    model.script = [["It rained.\n```py\nprint(1)\n```"]]
    done = shared.json("-C", shop, "-p", "--audio", question, "-o", "reply.wav", env=model.env)
    assert words_of(done["heard"]) == words_of(QUESTION)
    assert done["heard"] in model.requests[-1]["messages"][-1]["content"]
    seconds = soundfile.info(shop / "reply.wav").duration
    assert (done["audio"], 1 < seconds < 4) == (str(shop / "reply.wav"), True)
    said, reply, heard, spoke = records(shared, done["session"])
    assert (said["text"], reply["text"]) == (done["heard"], done["answer"])
    assert (heard["detail"]["trunk"], spoke["detail"]["trunk"]) == ("HEAR", "SPEAK")
    assert spoke["text"] == f"speak\nwrote {seconds:.1f} s, whole"
    assert "SELF → SPEAK" in shared.run("-C", shop, "memory", "why", spoke["id"]).stdout
    shared.run("-C", shop, "memory", "forget", said["id"], "--yes")
    assert records(shared, done["session"]) == []


def test_the_chat_listens_speaks_while_the_model_writes_and_does_not_hear_itself(shared, shop, model, question, room):
    model.script = [["It rained. ", rest := threading.Event(), "Yes."], [LONG]]
    with Terminal(shared, shop, "chat", "--voice", env=model.env | room.env, columns=120) as chat:
        chat.see("listening")
        chat.press("half a thought")
        room.play(question)
        chat.see("about the weather")
        began = room.now
        chat.until(lambda: room.loud_seconds(began) > 0.2)
        assert room.streams("source-outputs") == 1  # the room's own recorder
        rest.set()
        chat.until(lambda: "Yes." in chat.screen.shown and "listening" in chat.status_line)
        room.wait(1.2)
        assert (len(model.requests), "> half a thought" in chat.screen.shown) == (1, True)

        began = room.now
        chat.press(ENTER)
        chat.until(lambda: room.loud_seconds(began) > 0.2 and "speaking" in chat.status_line)
        chat.press(CTRL_C)
        chat.until(lambda: "listening" in chat.status_line)
        assert (room.streams("sink-inputs"), room.loud_seconds(began) < 10) == (0, True)
        assert "The microphone" not in chat.say("/voice off")
        assert room.streams("source-outputs") == 1
        chat.press(CTRL_D)
        assert chat.exit_status() == 0
    kept = records(shared, chat.screen.text.split("--session ")[1].split("`")[0])
    assert [one["text"].split()[-1] for one in kept if one["text"].startswith("speak")] == ["whole", "stopped"]


def test_a_spoken_word_approves_nothing(shared, shop, model, question, room):
    call = {"function": {"name": "write_file", "arguments": {"path": "new.txt", "content": "x"}}}
    model.script = [[{"message": {"content": "", "tool_calls": [call]}}], ["No."]]
    env = model.env | room.env | {"HEARTH_AGENT_STRATEGY": "native"}
    shared.run("say", "Yes.", "-o", yes := shop.parent / "yes.wav")
    with Terminal(shared, shop, "--voice", env=env, columns=120) as chat:
        chat.begin("Create the file new.txt")
        chat.see("❯ No")
        room.play(yes)
        assert (room.streams("source-outputs"), (shop / "new.txt").exists()) == (1, False)
        chat.press(ENTER)
        chat.see("not approved")
    for text in ("!rm -rf shop", "/undo", "y"):
        assert interpret_spoken(None, text) == [Send(text)]


def test_a_new_turn_stops_the_speech_and_a_lost_speaker_costs_one_line(shared, shop, model, room):
    model.script = [[LONG], [second := threading.Event(), LONG]]
    with Terminal(shared, shop, env=model.env | room.env, columns=120) as chat:
        assert "Speaking with the energetic profile" in chat.say("/voice energetic")
        chat.say("Tell me a story")
        chat.until(lambda: room.loud_seconds(0) > 0.2)
        chat.begin("Tell me another")
        chat.until(lambda: len(model.requests) == 2)
        room.wait(0.3)
        began = room.now
        room.wait(0.5)
        assert room.loud_seconds(began) == 0
        room.server.kill()
        second.set()
        chat.see("The speaker stopped working")
        assert "Fine." in chat.say("Are you there?")
        assert "alsa" not in chat.raw.lower()


@pytest.mark.parametrize("victim", ["tts", "stt"])
def test_a_voice_service_that_is_killed_in_mid_turn_is_replaced(shared, shop, model, question, victim):
    pid = shared.services()[victim]["pid"] or shared.json("restart", victim)["pid"]
    os.kill(pid, signal.SIGSTOP)
    with shared.start("-C", shop, "-p", "--audio", question, "-o", "reply.wav", env=model.env) as turn:
        wait_for(lambda: shared.services()[victim]["calls"])
        os.kill(pid, signal.SIGKILL)
        out, err = turn.communicate(timeout=60)
    assert (turn.returncode, out, (shop / "reply.wav").exists()) == (0, "Fine.\n", True), err


@pytest.mark.parametrize(
    ("startup", "advice"),
    [
        ("", "There is no microphone. Connect one"),
        ("import ctypes.util; ctypes.util.find_library = lambda name: None", "apt install libportaudio2"),
        ("import sys; sys.modules.update(piper=None, sounddevice=None)", "scripts/setup voice"),
    ],
)
def test_without_a_device_portaudio_or_the_extra_the_text_chat_goes_on(shared, shop, model, tmp_path, startup, advice):
    write_files(tmp_path, {"site/sitecustomize.py": startup, "alsa.conf": "pcm.default {\n type hw\n card 31\n}"})
    env = model.env | {"PYTHONPATH": str(tmp_path / "site"), "ALSA_CONFIG_PATH": str(tmp_path / "alsa.conf")}
    done = shared.run("-C", shop, "chat", "--voice", stdin="Hello\nHello\n", env=env)
    assert done.stdout == "Fine.\nFine.\n"
    (line,) = [line for line in done.stderr.splitlines() if "goes on without" in line]
    assert advice in line
