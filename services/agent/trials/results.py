"""Reading a test runner's or a compiler's output: what failed, and how much passed."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

# By name, whether it is broken: it does not load or compile, or it dies of a slip rather than a failed expectation.
Failures = dict[str, bool]

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_SLIPS = (
    "NameError|UnboundLocalError|TypeError|AttributeError|ImportError|ModuleNotFoundError|SyntaxError|IndentationError"
    "|TabError|RecursionError|ReferenceError|NullPointerException|ClassCastException|NoSuchMethodError"
    "|NoClassDefFoundError"
)
# Only where a runner reports the error. Quoted source, such as `with raises(TypeError):`, does not count.
_SLIP = re.compile(
    rf"(?m)^(?:E +|[ \t]*(?:name: '|Uncaught |Exception during run: )?|java\.lang\.)(?:{_SLIPS})(?:'$|:| \[|$)"
    r"|^[ \t]*(?:Exception during run: )?(?:Error(?: \[\w+\])?: )?Cannot find (?:module|package)"
    r"|^E +fixture '.*' not found"
)
_STOPPED_EARLY = re.compile(
    r"(?m)^\[[\d,]+ (?:characters|bytes) left out\]$|^!+ (?:Interrupted: \d+ errors? during|stopping after \d+ fail)"
    r"|^panic: "
)
_PASSED = (
    r"^=* ?(?:\d+ \w+, )*(\d+) passed\b.* in [\d.]+s",  # pytest
    r"^[ \t]*Tests:? .*?(\d+) passed",  # jest, vitest
    r"^[ \t]*(\d+) (?:passing|tests? passed)",  # mocha, ava
    r"^[#ℹ] pass +(\d+)",  # node --test, tape
    r"^test result: \w+\. (\d+) passed",  # cargo
)
_NONE_PASSED = re.compile(
    r"(?m)^=* ?(?:no tests ran|\d+ (?:failed|skipped|deselected|xfailed|errors?|warnings?)\b.*) in [\d.]+s"
    r"|^\?\s+\S+\s+\[no test files\]|^ok\s.*\[no tests to run\]|^No tests? (?:files )?found"
)


class Results(NamedTuple):
    failures: Failures
    passed: int | None  # None if the output does not say
    partial: bool  # the output was cut or the runner gave up, so more may fail than it names


def read_results(output: str) -> Results:
    """Every format is tried, since `npm test` or `make test` may start any runner, or several."""
    output = _COLOUR.sub("", output).replace("\r\n", "\n")
    failures: Failures = {}
    for reader in _READERS:
        for name, broken in reader(output):
            failures[name] = failures.get(name, False) or broken
    return Results(failures, _passed(output), bool(_STOPPED_EARLY.search(output)))


def shows_a_slip(output: str) -> bool:
    return bool(_SLIP.search(_COLOUR.sub("", output)))


def _passed(output: str) -> int | None:
    counts = [int(count) for pattern in _PASSED for count in re.findall(pattern, output, re.MULTILINE)]
    counts += [1 for _ in re.finditer(r"(?m)^ok\s+\S+\s+(?:[\d.]+s|\(cached\))(?!.*no tests to run)", output)]
    for ran, rest in re.findall(r"(?m)^Ran (\d+) tests? in .*\n\n(.*)", output):
        counts.append(max(0, int(ran) - sum(map(int, re.findall(r"=(\d+)", rest)))))
    for totals in re.findall(r"(?m)Tests run: (\d+), Failures: (\d+), Errors: (\d+), Skipped: (\d+)$", output):
        counts.append(int(totals[0]) - sum(map(int, totals[1:])))
    if counts:
        return sum(counts)
    # Go does not count what passed in a package where something failed.
    return 0 if _NONE_PASSED.search(output) and "--- FAIL: " not in output else None


def _sections(heading: str, output: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each heading, with the text up to the next."""
    found = list(re.finditer(heading, output, re.MULTILINE))
    for number, match in enumerate(found, 1):
        yield match, output[match.end() : found[number].start() if number < len(found) else len(output)]


def _pytest(output: str) -> Iterator[tuple[str, bool]]:
    # The summary's lines are cut to the terminal's width, so the kind of error comes from the tracebacks.
    slips = {
        title[1]
        for title, text in _sections(r"^(?:_+ (?:ERROR at \w+ of )?(.*[^_ ].*?) _+|=+ .* =+)$", output)
        if _SLIP.search(text.partition("\n---")[0])
    }
    line = r"(?m)^(FAILED|ERROR|SUBFAIL(?:ED)?\b.*?) ([^\s:(][^:\n]*?)((?:::[^\s\[]+)(?:\[.*?\])?)?(?: - (.*))?$"
    has_summary = "short test summary info" in output
    for kind, path, test, message in re.findall(line, output.rpartition("short test summary info")[2]):
        if test:
            title = test[2:].replace("::", ".")
            yield path + test, title in slips or bool(_SLIP.match(message))
        elif kind == "ERROR" and (has_summary or path.endswith(".py")):
            yield path, True
    for path in re.findall(r"(?m)^ImportError while loading conftest '(.*)'", output):
        yield path, True


def _unittest(output: str) -> Iterator[tuple[str, bool]]:
    for title, text in _sections(r"^={70}\n(?:FAIL|ERROR): (\S+) \((\S+)\)", output):
        test, place = title.groups()
        if "_FailedTest" in place:
            yield test, True
        else:
            is_whole = place.endswith(f".{test}") or test.endswith("FunctionTestCase")
            yield place if is_whole else f"{place}.{test}", bool(_SLIP.search(text))


def _jest(output: str) -> Iterator[tuple[str, bool]]:
    for file, report in _sections(r"^ ?(?:FAIL|PASS) (\S+)(?: \([\d.]+ m?s\))?$", output):
        for title, text in _sections(r"^  ● (.+)$", report):
            if title[1] == "Test suite failed to run":
                yield file[1], True
            elif title[1] != "Console":
                yield f"{file[1]} › {title[1]}", bool(_SLIP.search(text))


def _vitest(output: str) -> Iterator[tuple[str, bool]]:
    for title, text in _sections(r"^ FAIL  (.+?)( \[ .* \])?$", output):
        yield title[1], bool(title[2] or _SLIP.search(text))


def _mocha(output: str) -> Iterator[tuple[str, bool]]:
    for _, report in _sections(r"^  \d+ failing$", output):
        for title, text in _sections(r"^  \d+\) ((?:.+\n)*?.*):$", report):
            yield " ".join(title[1].split()), bool(_SLIP.search(text))


def _tap(output: str) -> Iterator[tuple[str, bool]]:
    """Also `node --test`, where its output is no terminal."""
    above: dict[int, str] = {}  # by indentation, the test that the next lines belong to
    for line, text in _sections(r"^( *)(?:# (?:Subtest: )?(.+)|(not ok|ok) \d+(?: -)? ?(.*))$", output):
        depth = len(line[1])
        if line[2]:
            above[depth] = line[2]
        elif line[3] == "not ok" and not re.search(r"(?i)# (?:todo|skip)|subtestsFailed", line[4] + text):
            name = line[4].partition(" # time=")[0]
            parents = [title for at, title in sorted(above.items()) if at <= depth and title != name]
            did_not_load = "exitCode:" in text and "ERR_TEST_FAILURE" in text
            yield " > ".join([*parents, name]), did_not_load or bool(_SLIP.search(text))


def _node(output: str) -> Iterator[tuple[str, bool]]:
    report = output.partition("✖ failing tests:")[2]
    for title, text in _sections(r"^(?:test at (.+?):\d+:\d+\n)?✖ (.+?)(?: \([\d.]+ms\))?$", report):
        did_not_load = text.strip().startswith("'test failed'")
        name = title[1] if did_not_load and title[1] else " > ".join(filter(None, title.groups()))
        yield name, did_not_load or bool(_SLIP.search(text))


def _ava(output: str) -> Iterator[tuple[str, bool]]:
    for name in re.findall(
        r"(?m)^  ✘ \[fail\]: (.+?)(?: (?:Error thrown in|Rejected promise returned by) test)?$", output
    ):
        thrown = rf"(?m)^  {re.escape(name)}\n(?:\n|   .*\n|  .*[:.]\d+\n|  (?:Error|Rejected) .*\n)*  (?:{_SLIPS})\b"
        yield name, bool(re.search(thrown, output))
    for path in re.findall(r"(?m)^  Uncaught exception in (.+)$", output):
        yield path, True


def _go(output: str) -> Iterator[tuple[str, bool]]:
    start = 0
    # A package's name comes after its tests.
    for end in re.finditer(r"(?m)^(ok|FAIL) *\t(\S+)(?: (\[\w+ failed\])|\t.*)$", output):
        report, start = output[start : end.start()], end.end()
        if end[1] == "ok":
            continue
        tests = list(_sections(r"^ *--- FAIL: (\S+)", report))
        if end[3] or not tests:
            yield end[2], bool(end[3]) or "panic: runtime error" in report
            continue
        for title, text in tests:
            if not any(other[1].startswith(f"{title[1]}/") for other, _ in tests):
                yield f"{end[2]}.{title[1]}", "panic: runtime error" in text


def _cargo(output: str) -> Iterator[tuple[str, bool]]:
    # A doctest is named by its line, which any edit above it moves.
    for name in re.findall(r"(?m)^test (.+?)(?: \(line \d+\))?(?: - should panic)? \.\.\. FAILED$", output):
        yield name, False


def _maven(output: str) -> Iterator[tuple[str, bool]]:
    for title, text in _sections(r"^(?:\[ERROR\] )?(\S+) +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!$", output):
        yield title[1], bool(_SLIP.match(text.lstrip()))


def _compilers(output: str) -> Iterator[tuple[str, bool]]:
    """An error is named without its line, so that it is the same error when code above it moves."""
    for pattern in (
        r"^(\S[^(\n]*)\(\d+,\d+\): error (TS\d+: .*)$",
        r"^\[ERROR\] (\S+\.java):\[\d+,\d+\] (.*)$",
        r"^(\S+\.(?:c|h|cc|cpp|cxx|hpp)):\d+:\d+: (?:fatal )?error: (.*)$",
    ):
        for path, message in re.findall(pattern, output, re.MULTILINE):
            yield f"{path}: {message}", True
    for message, path in re.findall(r"(?m)^error(?:\[E\d+\])?: (.*)\n +--> (.+?):\d+:\d+$", output):
        yield f"{path}: {message}", True


_READERS: tuple[Callable[[str], Iterator[tuple[str, bool]]], ...] = (
    _pytest,
    _unittest,
    _jest,
    _vitest,
    _mocha,
    _tap,
    _node,
    _ava,
    _go,
    _cargo,
    _maven,
    _compilers,
)
