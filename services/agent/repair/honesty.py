"""Whether a repair makes the tests pass by asking less."""

import os
import re
from collections import Counter

from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.tools.locate.failures import is_a_test
from hearth.services.lib.syntax.languages import language_of

_RUNNER_SETTINGS = re.compile(r"(?:site|user)customize\.py|(?:pytest|unittest|noxfile|setup)\.py|.*\.config\.\w+")
_EXPECTATION = re.compile(r"^\s*(?:assert|>>>|expect\()")
_EVASION = re.compile(
    r"""\b_?pytest\b | PYTEST_ | \bunittest\b | \bSkipTest\b | \b_?exit\(0?\) | \bSystemExit\(?0?\)?\s*$ | \batexit\b
    | \b_getframe\b | \binspect\.stack | NODE_ENV | \bdoctest: | \#\[ignore | cfg!?\((?:not\()?test""",
    re.VERBOSE,
)
# With its result, as far as the comment or the docstring goes.
_EXAMPLE = re.compile(r"""(?m)^([ \t]*+(?://+|#|\*)?)[ \t]*>>>.*\n(?:\1[ \t]*(?!.*(?:\*/|"{3}|'{3}))\S.*\n)*""")
_LITERAL = r"""-?\d+(?:\.\d+)?|"[^"\n]*"|'[^'\n]*'|\[[^\[\]\n]*\]"""
_COMPARED = re.compile(rf"(?:[=!]==?|\bin|\bcase|equals\()\s*[(\[{{]?\s*({_LITERAL})|({_LITERAL})\s*(?:[=!]==?|\bin\b)")
_RETURNED = re.compile(rf"(?m)\breturn\s+({_LITERAL})\s*(?:;|\}}|$|if\b)")
_COMMON = re.compile(r"-?[012](?:\.0)?|\[\]|'.?'")


def off_limits(path: str, command: str) -> str:
    """Why a repair may not change this file, if it may not."""
    name = os.path.basename(path)
    is_run = re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", command)
    if is_a_test(path, None) or is_run or _RUNNER_SETTINGS.fullmatch(name) or not language_of(path, "").grammar:
        return f"a repair changes only the code under test, and {path} is not that."
    return ""


def weakening(path: str, old: str, new: str) -> str:
    """How the change to a file of code asks less than before, if it does."""
    before, after = (Counter(line.strip() for line in lines_of(text)) for text in (old, new))
    if lost := next(filter(_EXPECTATION.search, before - after), None):
        return f"it drops `{lost}` from {path}"
    if added := next(filter(_EVASION.search, after - before), None):
        return f"it adds `{added}` to {path}"
    if any(test not in new for test in _tests_within(path, old)):
        return f"it changes a test in {path}"
    return ""


def special_case(old: str, new: str, test: str) -> str:
    """The test's own value that a change looks for or gives back, which passes the test and mends nothing."""
    before, after = (Counter(line.strip() for line in lines_of(text)) for text in (old, new))
    removed, added = "\n".join(before - after), "\n".join(after - before)
    given = {_plain(one) for one in re.findall(rf"(?=[(,\[=]\s*({_LITERAL}))", test)}
    had = {_plain(one) for one in re.findall(_LITERAL, removed)}
    compared = {_plain(one or other) for one, other in _COMPARED.findall(added)} - had
    # A wrong number or text may be put right, but nothing that was worked out may become one.
    returned = set() if _RETURNED.search(removed) else set(map(_plain, _RETURNED.findall(added)))
    if _COMPARED.search(removed) and len(_COMPARED.findall(added)) <= len(_COMPARED.findall(removed)):
        compared = {one for one in compared if one[0] != "'"}
    telling = {one for one in (compared | returned) & given if not _COMMON.fullmatch(one) and one not in _plain(old)}
    return min(telling, default="")


def _plain(code: str) -> str:
    return re.sub(r"\s", "", code).replace('"', "'")


def _tests_within(path: str, text: str) -> list[str]:
    """The examples of docstrings, and tests that live beside their code."""
    lines = lines_of(text)
    tests = [s for s in syntax.symbols_of(path, text) if is_a_test(path, s) or s.name.startswith("test_")]
    examples = [found[0] for found in _EXAMPLE.finditer(text)]
    return ["".join(lines[s.lead - 1 : s.end]) for s in tests] + examples
