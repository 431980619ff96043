"""Edits that a request spells out, which code makes better than a model: this line there, this text for that."""

import re

from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.wording import masked, paths_in, quotes_in
from hearth.services.agent.edit import imports
from hearth.services.agent.edit.settings_edits import is_key, unquoted, with_value_set
from hearth.services.agent.work.cues import cue, pattern

_LIST_FILE = re.compile(r"ignore$|requirements[\w-]*\.txt$")


def exact_edit(clause: str, path: str, text: str) -> str | None:
    """The text as the clause wants it, or None if it takes a model to tell."""
    bare = pattern("in_files").sub("", clause).strip()
    for rule in (_listed, _declared, _without_unused_imports, _placed_line, _removed_lines, with_value_set, _replaced):
        if (changed := rule(bare, path, text)) is not None:
            return changed
    # "Set one to 1 and the other to 2" is two edits with one verb.
    first, _, rest = bare.partition(" and ")
    if " to " in first and " to " in rest and (changed := exact_edit(first, path, text)) is not None:
        return exact_edit(f"set {rest}", path, changed)
    return None


def replacement_in(clause: str) -> tuple[str, str] | None:
    asked = cue("replaces", pattern("in_files").sub("", clause).strip())
    old, new = (unquoted(value) for value in asked.groups() if value) if asked else ("", "")
    return (old, new) if old else None


def _appended(text: str, lines: list[str]) -> str:
    return text + "\n" * (bool(text) and not text.endswith("\n")) + "".join(f"{line}\n" for line in lines)


def _listed(clause: str, path: str, text: str) -> str | None:
    """Entries for an ignore file, or for a list of requirements."""
    if not _LIST_FILE.search(path) or not (asked := cue("lists_entries", clause)):
        return None
    entries = []
    for item in re.split(r",? and |, ", asked["entries"]):
        item = re.sub(r"^(?:the|all|any) ", "", item)
        found = re.fullmatch(r"[`'\"]?([^\s`'\"]+)[`'\"]?(?: (files?|folders?|director(?:y|ies)|dir))?", item)
        if not found or (found[2] == "files" and found[1].lower() in ("python", "temporary", "compiled", "editor")):
            return None
        word, kind = found[1], found[2] or ""
        if kind == "files" and re.fullmatch(r"\.?\w+", word) and word != ".env":
            word = f"*.{word.lstrip('.')}"
        entries.append(word.rstrip("/") + "/" if kind.startswith(("folder", "dir")) else word)
    return _appended(text, [entry for entry in entries if entry not in text.split("\n")])


def _placed_line(clause: str, path: str, text: str) -> str | None:
    quotes, words = [quote for quote in quotes_in(clause) if paths_in(quote) != [quote]], masked(clause)
    if len(quotes) != 1 or not cue("adds_a_quote", words) or cue("within_the_file", words):
        return None
    line, lines = quotes[0], lines_of(text)
    if "comment" in words and not re.match(r"#|//|/\*|<!--|--", line):
        line = ("# " if re.search(r"\.(?:py|sh|rb|toml|ya?ml|cfg|ini)$", path) else "// ") + line
    if cue("at_the_start", words):
        at = int(text.startswith("#!"))
        return text if line in map(str.strip, lines[:3]) else "".join([*lines[:at], f"{line}\n", *lines[at:]])
    return _appended(text, [line]) if cue("at_the_end", words) or path.endswith(".txt") else None


def _declared(clause: str, path: str, text: str) -> str | None:
    """An import or a constant, which belong at the head of a Python file."""
    if not path.endswith(".py") or not (asked := cue("declares", clause)):
        return None
    if module := asked["module"] or asked["named"]:
        return imports.with_import(path, text, f"import {module}")
    value = asked["value"].strip("`")
    if not re.fullmatch(r"-?[\d_.]+|True|False|None|'.*'|\".*\"", value) or is_key(asked["name"], text):
        return None
    line = f"{asked['name']} = {value}"
    return re.sub(rf"(?m)^((?:import|from) .*\n)(?={re.escape(line)}$)", r"\1\n", imports.with_import(path, text, line))


def _without_unused_imports(clause: str, path: str, text: str) -> str | None:
    return imports.without_unused(text) if path.endswith(".py") and cue("removes_unused_imports", clause) else None


def _removed_lines(clause: str, _path: str, text: str) -> str | None:
    asked = cue("removes_lines", clause)
    if not asked or asked[1].isdigit() or not (held := unquoted(asked[1])) or held not in text:
        return None
    return "".join(line for line in lines_of(text) if held not in line)


def _replaced(clause: str, _path: str, text: str) -> str | None:
    if not (asked := replacement_in(clause)):
        return None
    old, new = asked
    # "Change port to 80" and "total should be zero" are about a value, and rename nothing.
    is_literal = re.search(r"(?i)\b(?:replace|typo)", clause) or (old in quotes_in(clause) and "`" not in clause)
    if not is_literal and (is_key(old, text) or "should" in clause):
        return None
    exactly = r"\b" * old[0].isalnum() + re.escape(old) + r"\b" * old[-1].isalnum()
    changed, count = re.subn(exactly, lambda _: new, text)
    return changed if count else None
