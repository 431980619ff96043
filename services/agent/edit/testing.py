"""A new test, written beside the tests that are most like it."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.questions import odds_of
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import is_file_name, path_words, quotes_in
from hearth.services.agent.edit import definitions, flaws, imports, postconditions, regions, splice, structure
from hearth.services.agent.edit.adding import short_code
from hearth.services.agent.edit.generate import PROMPTS, WARM, Request, ask_for_code
from hearth.services.agent.edit.places import Place
from hearth.services.agent.edit.regions import Region
from hearth.services.agent.edit.trim import in_style_of
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.codeindex.words import stems
from hearth.services.lib.syntax.languages import is_test, language_of, suffix_of
from hearth.services.lib.syntax.outline import Symbol

_TRIES = 3
_TOKENS = 220
_LONGEST_SUBJECT = 24
_LONGEST_SIBLING = 14
_MOST_TEST_FILES = 300
_MOST_NAMES = 20
_OF_RUNNERS = frozenset("assert expect pytest unittest testing it test describe".split())
_TESTABLE = ("function", "method", "property", "class", "struct")
_EXPECTS_A_FAILURE = re.compile(r"(?i)raises|throw|panics?\(|should_panic|recover\(|catch|except\b|rejects")
# The keyword by which code fails, and what a test expects that with.
_FAILS = {
    "python": ("raise", "pytest.raises or assertRaises"),
    "javascript": ("throw", "an assertion that it throws"),
    "go": ("panic", "a deferred recover()"),
    "rust": ("panic", "std::panic::catch_unwind"),
}
_EXPECTED = 0.6
# How a test starts, by family of languages. The model goes on from what this matches.
_STARTS = {
    "python": re.compile(r"\s*((?:async )?def test_?)"),
    "javascript": re.compile(r"""\s*((?:test|it)\(["'`])"""),
    "go": re.compile(r"(func Test)(?!Main)"),
    "rust": re.compile(r"\s*(#\[test\])"),
}
_FIRST_TEST = {"python": "def test_", "javascript": "test('", "go": "func Test", "rust": "#[test]"}


class _Test(NamedTuple):
    region: Region
    start: str


def _tests_in(path: str, text: str) -> list[_Test]:
    family, lines, root = language_of(path, text).family, lines_of(text), syntax.parse(path, text)
    found = []
    for at, line in enumerate(lines) if root and family in _STARTS else ():
        if root and (start := _STARTS[family].match(line)):
            node = root.descendant_for_point_range((at, start.start(1)), (at, start.start(1)))
            while node and not re.search(
                "function_(definition|declaration)|expression_statement|attribute_item", node.type
            ):
                node = node.parent
            while node and node.type == "attribute_item":
                node = node.next_named_sibling
            if node:
                found.append(_Test(Region(at, node.end_point[0] + 1), start[1]))
    return found


async def add_test(
    workspace: Workspace, request: Request, places: Sequence[Place], written: Place | None, *, warm: bool = False
) -> Place:
    """`written` is new code that the test is for. Without that, `places` are its likeliest subjects."""
    subjects = [place for place in places if place.symbol and place.symbol.kind in _TESTABLE]
    subjects = [place for place in subjects if not is_test(place.path)]
    named = [place for place in subjects if place.symbol and regions.holds(request.whole, place.symbol.name)]
    subject = written or next(iter([*named, *subjects]), None)
    path = await _test_file(workspace, request, subject)
    text = old = await workspace.read(path) if workspace.exists(path) else ""
    family = language_of(path, text).family
    if family not in _STARTS:
        raise StepFailed(f"Hearth adds tests in Python, JavaScript, TypeScript, Go and Rust, and {path} is none.")
    top = subject.symbol.qualified.partition(".")[0] if subject and subject.symbol else ""
    if subject and not text:
        text = _empty_test_file(workspace, path, subject, top)
    if subject and subject.path != path:
        names = [s.name for s in syntax.symbols_of(subject.path, subject.text) if s.parent < 0]
        workspace.known |= dict.fromkeys(names if family == "python" else [top], subject.path)
    sibling = _most_alike(path, text, request.subject, subject.symbol if subject else None)
    name = subject.symbol.name if subject and subject.symbol else ""
    is_named = bool(written or named)
    # What search alone found may not be exported. The other tests then show the way to it.
    shown = subject if is_named or not sibling or family != "javascript" or f"{name}(" in text else None
    prompt = PROMPTS["test"]["write"].format(
        context=_context(path, text, shown, sibling),
        request=request,
        subject=shown.symbol.qualified if shown and shown.symbol else "that",
    )
    catcher = await _catcher(workspace, request, family)
    prompt += PROMPTS["test"]["catch"].format(catcher=catcher) if catcher else ""
    start, flaw = sibling.start if sibling else _FIRST_TEST[family], ""
    start = f"{start}\nfn" if family == "rust" else start
    for attempt in range(_TRIES):
        workspace.executor.next_step()
        temperature = WARM if warm or attempt else 0.0
        stop = ["\ntest(", "\nit(", "\ndescribe("]
        reply = await ask_for_code(
            workspace.turn, path, prompt, _TOKENS, start=start, temperature=temperature, one=family != "rust", stop=stop
        )
        _, code = splice.definition_in(reply.text.removeprefix("#[test]\n"), "")
        code = _with_unused_name(_whole_lines(path, code) if reply.cut else code, text)
        code = _to_the_point(code, quotes_in(request.subject))
        code = _qualified_as_in(text, code, top, subject) if subject and family in ("python", "javascript") else code
        if sibling and "(self" in lines_of(text)[sibling.region.start]:
            code = re.sub(r"\A(.*\w)\(\):", r"\1(self):", code)
        code = "".join(in_style_of(lines_of(text), lines_of(code))) if family == "go" else code
        code = f"#[test]\n{code}" if family == "rust" else code
        new = flaws.with_imports(workspace, path, text, _placed(path, text, code, sibling))
        flaw = flaws.flaw_of(path, text, new)
        if not flaw and not re.search(r"assert|expect|raises|should|\bt\.\w+\(", code):
            flaw = "it checks nothing"
        body = code.partition("(")[2]
        uses, used = (structure.names(path, one).count(name) for one in (_placed(path, text, code, sibling), text))
        if not flaw and is_named and (uses <= used or re.search(rf"(?m)^\s*{name} = ", body)):
            flaw = f"it does not use {name}"
        if not flaw and catcher and not _EXPECTS_A_FAILURE.search(body):
            flaw = "it expects no failure"
        if not flaw and not is_named and not await _uses_the_project(workspace, body, text):
            flaw = "it uses nothing of this project"
        given = [quote for quote in quotes_in(request.subject) if f"`{quote}`" not in request.subject]
        if not flaw and (missing := [quote for quote in given if quote not in code]):
            flaw = f"it does not use {missing[0]}"
        if not flaw:
            await workspace.save_written(path, old, new)
            return subject or Place(path, new, Region(0, 0), None, 1)
    raise StepFailed(f"The model could not write a test for {path}: {flaw}.")


async def _catcher(workspace: Workspace, request: Request, family: str) -> str:
    """What the test needs, if the request has the language's keyword for failing and the model says that it must."""
    keyword, catcher = _FAILS[family]
    if not stems(keyword) <= stems(request.subject):
        return ""
    return catcher if (await odds_of(workspace.turn, "expects", request.subject))["fail"] >= _EXPECTED else ""


async def _uses_the_project(workspace: Workspace, body: str, tests: str) -> bool:
    """Whether a test has a name that its file imports, or calls something that the project defines."""
    imported = set(re.findall(r"\w+", "\n".join(re.findall(r"(?m)^.*\b(?:import|require|use)\b.*$", tests))))
    used = set(re.findall(r"\b(\w+)(?=[.(\[])", body)) - _OF_RUNNERS
    return bool(used & imported) or any([await workspace.definers(name) for name in sorted(used)[:_MOST_NAMES]])


async def _test_file(workspace: Workspace, request: Request, subject: Place | None) -> str:
    for word in path_words(f"{request.subject} {request.whole}"):
        if is_file_name(word) and (
            found := [p for p in workspace.resolve(word) or [os.path.join(workspace.here, word)] if is_test(p)]
        ):
            return found[0]
    if not subject or not subject.symbol:
        raise StepFailed("Hearth cannot tell what to test. Name a function, or the file for the test.")
    family, module = language_of(subject.path, subject.text).family, os.path.splitext(subject.path)[0]
    if family == "rust" and "#[test]" in subject.text:
        return subject.path
    names, uses = subject.symbol.qualified.split("."), {}
    candidates = [
        p
        for p in workspace.files
        if (is_test(p) or re.search(r"(?:^|/)tests?[./]", p)) and language_of(p, "").family == family
    ]
    for path in candidates[:_MOST_TEST_FILES]:
        text = await workspace.text(path)
        if _tests_in(path, text) and (family != "go" or os.path.dirname(path) == os.path.dirname(module)):
            own, owner = (len(re.findall(rf"\b{re.escape(name)}\b", text)) for name in (names[-1], names[0]))
            is_namesake = bool(stems(os.path.basename(module)) & stems(os.path.basename(path).partition(".")[0]))
            uses[path] = (own > 0, is_namesake, own, owner, -len(path))
    if uses:
        return max(uses, key=uses.__getitem__)
    folder, name = os.path.split(module)
    if family == "python":
        return os.path.join("tests" if "tests" in workspace.folders else folder, f"test_{name}.py")
    return {"go": f"{module}_test.go", "rust": subject.path}.get(family, f"{module}.test{suffix_of(subject.path)}")


def _empty_test_file(workspace: Workspace, path: str, subject: Place, name: str) -> str:
    if path.endswith(".go"):
        package = re.search(r"(?m)^package \w+", subject.text)
        return f'{package[0] if package else "package main"}\n\nimport "testing"\n'
    line = imports.import_line(path, subject.text, name, subject.path, workspace.files)
    if not path.endswith(imports.SCRIPTS):
        return f"{line}\n" if line else ""
    if imports.is_es_module(path, subject.text):
        return f"import assert from 'node:assert';\nimport test from 'node:test';\n{line}\n"
    return f"const assert = require('node:assert');\nconst test = require('node:test');\n{line}\n"


def _most_alike(path: str, text: str, request: str, subject: Symbol | None) -> _Test | None:
    """A short test, without fixtures or parameters if there is one, that uses the subject or the request's words."""
    wanted, lines = stems(request), lines_of(text)

    def likeness(test: _Test) -> tuple[bool, bool, bool, bool, int, int]:
        code = "".join(lines[test.region.start : test.region.end])
        is_short = test.region.end - test.region.start <= _LONGEST_SIBLING
        is_plain = not path.endswith(".py") or bool(re.search(r"\((?:self)?\)", lines[test.region.start]))
        uses = sum(regions.holds(code, name) for name in subject.qualified.split(".")) if subject else 0
        ends_alike = bool(_EXPECTS_A_FAILURE.search(code)) == bool(postconditions.OF_FAILURE & wanted)
        return is_short, is_plain, uses > 0, ends_alike, len(stems(code) & wanted), test.region.start

    return max(_tests_in(path, text), key=likeness, default=None)


def _context(path: str, text: str, subject: Place | None, sibling: _Test | None) -> str:
    blocks = []
    if subject and subject.symbol:
        code = short_code(subject.path, subject.text, subject.symbol, _LONGEST_SUBJECT) or subject.symbol.signature
        blocks.append(f"The code of {subject.symbol.qualified}:\n{fenced(subject.path, code)}")
    if sibling:
        end = min(sibling.region.end, sibling.region.start + _LONGEST_SIBLING)
        blocks.append(f"Another test:\n{fenced(path, splice.shown(text, Region(sibling.region.start, end)))}")
    elif path.endswith(imports.SCRIPTS):
        blocks.append(f"The test's file starts:\n{fenced(path, text[:300])}")
    return "".join(f"{block}\n\n" for block in blocks)


def _qualified_as_in(text: str, code: str, name: str, subject: Place) -> str:
    """Where the other tests reach a name or its neighbours through their module, so does the new one."""
    names = [name, *(symbol.name for symbol in syntax.symbols_of(subject.path, subject.text) if symbol.parent < 0)]
    modules = re.findall(rf"(?<![\w.])(\w+)\.(?:{'|'.join(map(re.escape, names))})\(", text) if name else []
    imported = "\n".join(re.findall(r"(?m)^(?:import|from) .*|^.*\brequire\(.*", text))
    if not modules or not regions.holds(imported, modules[0]) or regions.holds(imported, name):
        return code
    return re.sub(rf"(?<![\w.]){re.escape(name)}\(", f"{modules[0]}.{name}(", code)


def _whole_lines(path: str, code: str) -> str:
    """A Python test that goes on listing cases is good as far as it got."""
    return "".join(lines_of(code)[:-1]) if path.endswith(".py") else code


def _to_the_point(code: str, given: Sequence[str]) -> str:
    """A small model goes on listing cases that nobody asked for. This is settled before the test is ever run."""
    lines = lines_of(code)
    cases = [
        at
        for at, line in enumerate(lines)
        if re.match(r"\s*(?:assert\b|expect\()", line)
        and line.count("(") == line.count(")")
        and line.count("[") == line.count("]")
    ]
    asked = [at for at in cases if any(f"{mark}{quote}{mark}" in lines[at] for quote in given for mark in "\"'")]
    if not asked or any(splice.indent_of(lines[at]) != splice.indent_of(lines[cases[0]]) for at in cases):
        return code
    return "".join(line for at, line in enumerate(lines) if at in asked or at not in cases)


def _with_unused_name(code: str, text: str) -> str:
    """A second test of one name would silently replace the first."""
    found = re.match(r"((?:async )?def|func|fn) (\w+)", code)
    if not found:
        return code
    names = (found[2] if number == 1 else f"{found[2]}_{number}" for number in range(1, 1000))
    name = next(name for name in names if not re.search(rf"{found[1]} {name}\b", text))
    return f"{found[1]} {name}{code[found.end() :]}"


def _placed(path: str, text: str, code: str, sibling: _Test | None) -> str:
    if sibling:
        indent = splice.indent_of(lines_of(text)[sibling.region.start])
        return definitions.after(
            text, sibling.region.end, indent, code, 2 if path.endswith(".py") and not indent else 1
        )
    if path.endswith(".rs") and not is_test(path):
        body = "".join(f"    {line}" for line in lines_of(code))
        code = f"#[cfg(test)]\nmod tests {{\n    use super::*;\n\n{body}}}\n"
    gap = 2 if path.endswith(".py") else 1
    return definitions.after(text, len(lines_of(text)), "", code, gap if text else 0)
