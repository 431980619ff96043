"""`hearth` on a real pseudo-terminal, with an emulator that says what a person would see on it."""

import contextlib
import json
import threading
import time

import pexpect
import pyte

from tests.support.scripted_api import Handler, running_api

ENTER, ESCAPE, UP, DOWN, TAB, CTRL_C, CTRL_D = "\r", "\x1b", "\x1b[A", "\x1b[B", "\t", "\x03", "\x04"
INVITATION = "> Ask about the code"


class Emulator(pyte.Screen):
    def __init__(self, columns=80, lines=24):
        super().__init__(columns, lines)
        self.scrollback = []
        self.feed = pyte.Stream(self).feed

    def index(self):
        if self.cursor.y == self.lines - 1:
            self.scrollback.append(self._line(0))
        super().index()

    def _line(self, row):
        return "".join(self.buffer[row][column].data for column in range(self.columns)).rstrip()

    @property
    def shown(self):
        return "\n".join(map(self._line, range(self.lines))).rstrip()

    @property
    def text(self):
        return "\n".join([*self.scrollback, self.shown])

    def look_of(self, text):
        """The first character of `text`, where it last stands on the screen."""
        row = max(row for row in range(self.lines) if text in self._line(row))
        return self.buffer[row][self._line(row).rindex(text)]


class Terminal:
    def __init__(self, hearth, folder, *arguments, env=None, columns=80, lines=24):
        inherited = {name: value for name, value in hearth.env.items() if name not in ("NO_COLOR", "COLUMNS", "LINES")}
        env = inherited | {"TERM": "xterm-256color"} | (env or {})
        self.child = pexpect.spawn(
            hearth.executable, list(arguments), cwd=folder, env=env, encoding="utf-8", dimensions=(lines, columns)
        )
        self.child.delaybeforesend = None
        self.screen = Emulator(columns, lines)
        self.raw = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.close(force=True)

    def until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"still waiting, with this on the screen:\n{self.screen.text}"
            try:
                self._take(self.child.read_nonblocking(2**16, 0.05))
            except pexpect.TIMEOUT:
                pass
            except pexpect.EOF:
                raise AssertionError(f"it ended, with this on the screen:\n{self.screen.text}") from None

    def _take(self, output):
        self.raw += output
        self.screen.feed(output)

    def see(self, text):
        self.until(lambda: text in self.screen.shown)

    def press(self, *keys):
        self.child.send("".join(keys))

    def begin(self, *keys):
        """Type at the prompt, and send it."""
        self.see(INVITATION)
        self._mark = len(self._above_prompt())
        self.press(*keys, ENTER)

    def outcome(self):
        """All that was printed between the line from `begin` and the next prompt."""
        self.until(lambda: len(self._above_prompt()) > self._mark and "ctx:" in self.status_line)
        return "\n".join(self._above_prompt()[self._mark :]).rstrip()

    def _above_prompt(self):
        return self.screen.text.rpartition(INVITATION)[0].split("\n")[:-1]

    def say(self, *keys):
        self.begin(*keys)
        return self.outcome()

    @property
    def status_line(self):
        return self.screen.shown.rpartition("\n")[2].strip()

    def exit_status(self):
        self.child.expect(pexpect.EOF, timeout=60)
        self._take(self.child.before)
        self.child.close()
        return self.child.exitstatus


class _Pausing(Handler):
    """Ollama's protocol. A reply waits at each threading.Event in its script, so a test can look at it half done."""

    def serve(self, body):
        if self.path != "/api/chat":
            return super().serve(body)
        self.server.requests.append(body)
        self.begin(200)
        with contextlib.suppress(OSError):
            for step in self.server.script.pop(0) if self.server.script else ["Fine."]:
                if isinstance(step, threading.Event):
                    step.wait(120)
                else:
                    chunk = {"message": {"content": step}} if isinstance(step, str) else step
                    self.wfile.write(json.dumps(chunk).encode() + b"\n")
            self.wfile.write(b'{"done": true, "prompt_eval_count": 100, "eval_count": 10}\n')
        return None


@contextlib.contextmanager
def scripted_model():
    """It forces what no small model can be made to do: a given table, thinking, a pause in mid-sentence."""
    with running_api(_Pausing) as api:
        api.pages["/api/tags"] = {"models": [{"name": "qwen-scripted"}]}
        api.pages["/api/show"] = {"capabilities": ["thinking", "tools", "vision"]}
        api.env = {"OLLAMA_HOST": api.url, "HEARTH_MODEL": "ollama:qwen-scripted", "HEARTH_INFERENCE_MAX_OUTPUT": "900"}
        yield api
