"""A virtual room: a private PulseAudio whose microphone picks up its speaker, as on a laptop."""

import contextlib
import os
import subprocess
import tempfile
import threading
from pathlib import Path

import numpy as np

from tests.support.hearth_home import wait_for

RATE = 16_000
_ALSA = "pcm.!default {\n type pulse\n}\nctl.!default {\n type pulse\n}\n"


class Room:
    def __init__(self, folder):
        (folder / "alsa.conf").write_text(_ALSA)
        (folder / "client.conf").write_text("autospawn = no\n")
        self.env = {
            "PULSE_SERVER": f"unix:{folder}/socket",
            "PULSE_CLIENTCONFIG": f"{folder}/client.conf",
            "PULSE_COOKIE": f"{folder}/cookie",
            "ALSA_CONFIG_PATH": f"{folder}/alsa.conf",
        }
        self.sound = bytearray()  # all that could be heard in it so far

    def start(self, *command, **options):
        return subprocess.Popen(command, env=os.environ | self.env, **options)

    def play(self, path):
        assert self.start("paplay", "--latency-msec=50", str(path)).wait(60) == 0

    def streams(self, kind):
        """How many are open, of `sink-inputs` or `source-outputs`."""
        listed, _ = self.start("pactl", "list", "short", kind, stdout=subprocess.PIPE).communicate()
        return len(listed.splitlines())

    @property
    def now(self):
        return len(self.sound) // 2 / RATE

    def loud_seconds(self, since):
        samples = np.frombuffer(self.sound[round(since * RATE) * 2 :], "<i2")
        tenths = samples[: len(samples) // 1600 * 1600].reshape(-1, 1600)
        return (np.abs(tenths).max(axis=1, initial=0) > 300).sum() / 10

    def wait(self, seconds):
        """By the room's own clock."""
        end = self.now + seconds
        wait_for(lambda: self.now >= end)

    def _record(self, source):
        while block := source.read(640):
            self.sound += block


@contextlib.contextmanager
def virtual_room():
    with tempfile.TemporaryDirectory(prefix="room-") as name, contextlib.ExitStack() as stack:
        room = Room(Path(name))
        modules = (
            f"module-native-protocol-unix socket={name}/socket auth-anonymous=1 auth-cookie-enabled=0",
            "module-null-sink sink_name=room rate=22050 channels=1 norewinds=1",
        )
        own = {"HOME": name, "XDG_RUNTIME_DIR": name, "PATH": os.environ["PATH"]}
        flags = ("-n", "--daemonize=no", "--exit-idle-time=-1", "--disable-shm", "--realtime=no", "--high-priority=no")
        command = ["pulseaudio", *flags, *(f"--load={module}" for module in modules)]
        room.server = stack.enter_context(subprocess.Popen(command, env=own, stderr=subprocess.DEVNULL))
        stack.callback(room.server.kill)
        wait_for(lambda: room.start("pactl", "info", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).wait() == 0)
        shape = ("--raw", "--format=s16le", f"--rate={RATE}", "--channels=1", "--latency-msec=20")
        recorder = stack.enter_context(room.start("parec", *shape, stdout=subprocess.PIPE))
        listener = threading.Thread(target=room._record, args=(recorder.stdout,), daemon=True)
        listener.start()
        stack.callback(listener.join)
        stack.callback(recorder.kill)
        wait_for(lambda: room.sound)
        yield room
