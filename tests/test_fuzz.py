"""A short seeded run of benchmarks/fuzz.py, and an input for each kind of fault that longer runs have found."""

import contextlib
import subprocess
import sys
import time

import pytest

from benchmarks.fuzz import CPU_SECONDS
from benchmarks.fuzz_targets import CARRIERS, DEEDS, TARGETS
from hearth.configs.errors import HearthError
from hearth.services.agent.safety.permissions import commands
from hearth.services.lib.loose_json import loosely
from tests.support.hearth_home import CHECKOUT

CALL = "<tool_call><function=shell><parameter=timeout>"
FOUND = {
    "a call that is searched again with each piece": ("markup", "<tool_call>" * 40_000),
    "parameters that never close": ("markup", CALL + "<parameter=a>" * 30_000),
    "a parameter nested past the stack": ("markup", CALL + "[" * 50_000 + "</parameter></function>"),
    "half a character in a call": ("markup", '<tool_call>{"name": "\\ud800", "arguments": {"\\udc80": "\\ud800"}}'),
    "a number too large for the bus": ("markup", CALL + "9" * 30 + "</parameter></function>"),
    "calls without number": ("markup", "<tool_call>{}</tool_call>" * 15_000),
    "tags that open no call": ("markup", "<tool_call> a " * 5_000),
    "quotes that never close": ("loose-json", '{"' + '\\"' * 90_000),
    "escaped quotes outside a string": ("call-repair", '{"name": "shell", ' + '\\"' * 90_000),
    "half a character in a Python call": ("call-repair", 'shell(command="\\ud800", timeout=99999999999999999999)'),
    "a label that is no path": ("call-repair", "+" * 190_000 + "\n```\na\n```"),
    "a record that is all dates": ("memory", "yesterday " * 9900),
    "a key's heading that never ends": ("redact", "-----BEGIN " + "PRIVATE KEY" * 50_000),
    "code that stalls a lexer": ("markdown", "```c\nint" + "\n" * 30_000 + "a"),
}


def test_a_short_run_finds_no_fault():
    command = [sys.executable, "-m", "benchmarks.fuzz", "--inputs", "8", "--cap", "10"]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [line.split()[0] for line in done.stdout.splitlines()[1:]] == list(TARGETS)


@pytest.mark.parametrize("fault", FOUND)
def test_a_fault_that_was_found_stays_fixed(tmp_path, fault):
    name, text = FOUND[fault]
    parse, began = TARGETS[name].prepare(tmp_path), time.thread_time()
    with contextlib.suppress(HearthError):
        parse(text)  # which asserts what the parser promises
    assert time.thread_time() - began < 2 * CPU_SECONDS


def test_a_rule_allows_nothing_that_rides_on_an_allowed_command(tmp_path):
    judge = TARGETS["shell"].prepare(tmp_path)
    lines = [*DEEDS, *(carrier.replace("§", "zap") for carrier in CARRIERS)]
    assert [line for line in lines if judge(line) == "allow"] == []
    plain = [
        "ls \\\n  -l 'a b' \"$HOME\" # all",
        "(ls; cat a) | cat >/dev/null 2>&1",
        'echo "a \\"b\\"" *.py &\ncat < a',
    ]
    assert [line for line in plain if judge(line) != "allow"] == []


@pytest.mark.parametrize(
    "carrier",
    ["ls # a\\\n§", "echo a\\\\\n§", "echo \\ #;§", "ls\n\\§", "echo a ==\n§", "echo ${a:-`§`}", "cat <<E\n `§`\nE"],
)
def test_a_disaster_is_blocked_where_the_parser_sees_only_text(tmp_path, carrier):
    judge = TARGETS["shell"].prepare(tmp_path)
    with pytest.raises(HearthError, match="runs as another user"):
        judge(carrier.replace("§", "sudo ls"))
    assert judge("cat <<'E'\n`sudo ls`\nE") is None


def test_a_line_that_stalls_the_parser_is_blocked(tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "_MOST_SECONDS", 0.05)
    with pytest.raises(HearthError, match="too involved"):
        TARGETS["shell"].prepare(tmp_path)("for d" + "(2)" * 9900)


def test_only_so_much_json_is_mended():
    assert [bool(loosely('{"a": [' + "1," * count + "]}")) for count in (100, 50_000)] == [True, False]


def test_what_the_bus_cannot_carry_is_kept_in_another_form():
    value = loosely('{"a": "x\\ud800", "b": "\\ud83d\\ude00", "c": 99999999999999999999, "d": 1e300, "e": NaN,}')
    assert value == {"a": "x\ufffd", "b": "😀", "c": "99999999999999999999", "d": 1e300, "e": "NaN"}
