"""What one file's text shows to be broken by a change: its syntax, a name that nothing defines, a secret."""

import re
from collections.abc import Iterator

from hearth.services.agent.edit.attributes import unknown_attributes
from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.safety.permissions.shell_words import descendants
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.changes import FileChange
from hearth.services.lib.masking.placeholders import secrets_in
from hearth.services.lib.syntax.grammar import text as text_of
from hearth.services.lib.syntax.languages import is_test, language_of

_CONFLICT = re.compile(r"<{7} \S")
# What binds a name in JavaScript and TypeScript, and the field that holds the name if the rest of it does not.
_BINDERS = {
    "variable_declarator": "name",
    "for_in_statement": "left",
    "arrow_function": "parameter",
    "catch_clause": "parameter",
    "import_clause": "",
    "formal_parameters": "",
}
# A module may import one of these, and do as well without.
_GLOBALS = frozenset(
    """Buffer URL URLSearchParams TextEncoder TextDecoder Promise Map Set Symbol AbortController Blob Headers Request
    Response FormData fetch process performance crypto console describe it test expect JSX React""".split()
)
_NAMES = "shorthand_property_identifier_pattern", "identifier"
_MOST_NAMES = 5


def faults_in(change: FileChange) -> list[Finding]:
    added = change.lines("+")
    found = [
        Finding(change.path, line.number, "A merge's conflict marker is left here.", "syntax")
        for line in added
        if _CONFLICT.match(line.text)
    ]
    if not found and change.old is not None and change.new:
        if problem := syntax.added_problem(change.path, change.old, change.new):
            number = re.search(r"line (\d+)", problem)
            line = int(number[1]) if number else change.edits()[0].line
            found.append(Finding(change.path, line, f"This no longer parses ({problem}).", "syntax"))
        else:
            found += list(_undefined(change, change.old, change.new))[:_MOST_NAMES]
    return found + ([] if is_test(change.path) else list(_secrets(change)))


def _secrets(change: FileChange) -> Iterator[Finding]:
    added, before = change.lines("+"), change.old or "".join(line.text for line in change.lines("-"))
    for value in secrets_in("".join(line.text for line in added)).values():
        start = value.strip().partition("\n")[0]
        if value not in before and (line := next((one for one in added if start in one.text), None)):
            yield Finding(
                change.path, line.number, "This looks like a key or a password. Keep it out of git.", "secret"
            )


def _undefined(change: FileChange, old: str, new: str) -> Iterator[Finding]:
    path = change.path
    if language_of(path, new).name == "python":
        had = syntax.undefined_names(path, old)
        names = [name for name in syntax.undefined_names(path, new) if name not in had]
        names += sorted(f"self.{name}" for name in unknown_attributes(path, new) - unknown_attributes(path, old))
    elif language_of(path, new).family == "javascript":
        names = sorted(_bound(path, old) - _bound(path, new) - _GLOBALS)
    else:  # a name may come from another file or a header, and the compiler says so when the tests run
        names = []
    added = {line.number for line in change.lines("+")}
    for name in names:
        lines = uses_of(path, new, name.removeprefix("self."), as_member=name.startswith("self."))
        if lines:
            line = min(lines, key=lambda number: number not in added)
            yield Finding(path, line, f"`{name}` is not defined.", "name")


def _bound(path: str, text: str) -> set[str]:
    """Every name that the file defines, imports or declares, in any scope."""
    if not (root := syntax.parse(path, text)):
        return set()
    names = {symbol.name for symbol in syntax.symbols_of(path, text) if symbol.parent < 0}
    names.update(re.findall(r"\b(?:function\*?|class) +([\w$]+)", text))
    for node in (node for node in descendants(root) if node.type in _BINDERS):
        if part := node.child_by_field_name(_BINDERS[node.type]) if _BINDERS[node.type] else node:
            names.update(text_of(one) for one in descendants(part) if one.type in _NAMES)
    return names


def uses_of(path: str, text: str, name: str, *, as_member: bool) -> list[int]:
    """The lines on which a name stands in code: after a dot, or else not."""
    root, lines = syntax.parse(path, text) if name in text else None, []
    for node in descendants(root) if root else ():
        if not node.child_count and node.type.endswith(("identifier", "constant")) and text_of(node) == name:
            before, parent = node.prev_sibling, node.parent
            is_member = bool(before and before.type in (".", "?.", "->", "::", "optional_chain"))
            is_label = node.type in ("property_identifier", "field_identifier") and not is_member
            is_label = is_label or bool(parent and parent.type == "keyword_argument" and not before)
            if is_member == as_member and not is_label:
                lines.append(node.start_point.row + 1)
    return lines
