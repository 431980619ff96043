"""What must hold of an edit for it to be the one that was asked for. Each check gives the flaw, or nothing."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from hearth.services.agent.context.words import code_names, flags_in, is_file_name, is_spelt, quotes_in, topic
from hearth.services.agent.edit import like_items, regions, splice, structure, trim
from hearth.services.agent.edit.generate import Request
from hearth.services.agent.edit.line_scores import SENTENCE
from hearth.services.agent.edit.places import is_settings
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of, shared_ends
from hearth.services.lib.codeindex.words import stems
from hearth.services.lib.syntax.languages import language_of

_EXAMPLE = re.compile(r"""\w\([^()]*[\d"'][^()]*\)""")
_SWALLOWS = re.compile(r"\bexcept\b.*:|\bcatch\b.*\{")
_ASSIGNED = re.compile(r"(?m)^[ \t]+(?:(?:let|const|var) |self\.|this\.)?([a-z_]\w*) :?= ")
_ERROR_LINE = re.compile(r"(?m)^[\w.]*(?:Error|Exception): .*$")
OF_FAILURE = stems("error exception raise throw catch try fail crash invalid retry handle")
_OF_TYPES = stems("type typing annotation annotate hint mypy pyright signature")
PLACEHOLDER = re.compile(r"<\w[\w ]*>|\{\w*\}")  # in a quoted text, where a value goes
NO_PARAMETER = "it adds no parameter"
_KEY = re.compile(r"""\b(\w+)(?:\.(?:get|pop)\(["']|\[["']|\??\.)(\w+)""")
_DECLARES = re.compile(r"\.(?:add_argument|add_option|option)\(")
_ACTS = re.compile(r"\b(?:dest|callback|version)=")  # a declaration that needs no reader, or renames the value


def has_example(request: str) -> bool:
    """Whether it shows a call with values. What that gives, or should give, need not be in the code."""
    return bool(_EXAMPLE.search(request))


def _unasked_setting(request: str, old: str, new: str) -> str:
    """The key of a new or changed setting that has no word of the request in its name, its value or its section."""
    before, after = ([line.rstrip(" ,\n") for line in lines_of(text)] for text in (old, new))
    for at, line in enumerate(after):
        if line in before or line.endswith((":", "{", "[")) or not (key := trim.key_of(line)):
            continue
        depth = len(splice.indent_of(line))
        sections = [one for one in after[:at] if one.startswith("[") or len(splice.indent_of(one)) < depth]
        words = "".join([*[one for one in sections if one][-1:], "\n", line])
        if not stems(words) & stems(request) and not any(one in line for one in regions.literals_in(request)):
            return key
    return ""


def hyphenated(request: str) -> list[str]:
    """In a settings file, such a word is a key or a value."""
    return re.findall(r"(?<![\w./-])[a-z]{2,}(?:-[a-z0-9]{2,})+(?![\w/-]|\.\w)", request)


def unmet(request: Request, path: str, old: str, new: str, part: tuple[str, str] | None = None) -> str:
    """How a change to a file plainly differs from what was asked. `part` is what must show it, before and after."""
    if request.kind != "remove" and (lost := _dropped(request.whole, path, old, new)):
        return f"it drops {lost}"
    if language_of(path, new).grammar:
        if request.kind == "parameter" and not _takes_more(request.whole, path, old, new):
            return NO_PARAMETER
        if request.kind == "option" and (flaw := _option_flaw(request.subject, path, old, new)):
            return flaw
    return _unmet_in_the_text(request, path, *(part or (old, new)))


def _is_mentioned(code: str, request: str) -> bool:
    if code[:1].isdigit():  # two versions share digits
        return regions.holds(request, code)
    return is_spelt(code, request) or code.strip('"') in request.split() or bool(topic(code) & topic(request))


def _dropped(request: str, path: str, old: str, new: str) -> str:
    """A case, a branch or a list's item that is gone, and that the request does not speak of."""
    if not language_of(path, new).grammar:
        return _replaced_item(request, old, new) if is_settings(path) else ""
    before, after = (" ".join(text.replace("'", '"').split()) for text in (old, new))

    def unasked(had: Iterable[str], has: Iterable[str]) -> Iterator[str]:
        lost = Counter(had) - Counter(has)
        return (one for one in lost if after.count(one) < before.count(one) and not _is_mentioned(one, request))

    for label in unasked(structure.cases(path, old), structure.cases(path, new)):
        return f"the case {label}"
    had, has = structure.conditions(path, old), structure.conditions(path, new)
    # A rewrite that brings in no word of the request may be a simpler way to do the same.
    if len(has) < len(had) and topic(" ".join(set(new.split()) - set(old.split()))) & topic(request):
        for condition in unasked(had, has):
            return f"the branch for {condition}"
    were, are = structure.lists(path, old), structure.lists(path, new)
    changed = [items for items in are if items not in were]
    for items in (items for items in were if items not in are):
        now = max(changed, key=lambda other: len(set(other) & set(items)), default=[])
        if len(set(now) & set(items)) > 1:
            for item in unasked(items, now):
                if len(now) < len(items) or item.startswith('"'):  # a number or a name in a row has its own meaning
                    return item
    return ""


def _replaced_item(request: str, old: str, new: str) -> str:
    """One of several like items in settings, where the request gives no value of it to say which."""
    before, after = lines_of(old), lines_of(new)
    first, last = shared_ends(before, after)
    if len(before) != len(after) or first + last != len(before) - 1:
        return ""
    values = list(like_items.VALUE.finditer(before[first]))
    for value in (one for one in values if not regions.holds(after[first], one[0])):
        if like_items.is_one_of_several(before, first, value.span()) and not _is_mentioned(value[0], request):
            return value[0]
    return ""


def _takes_more(request: str, path: str, old: str, new: str) -> bool:
    """Whether a signature has changed, or a new key is read from the options that a function takes already."""
    if structure.parameter_lists(path, old) != structure.parameter_lists(path, new):
        return True
    parameters = set(re.findall(r"\w+", " ".join(structure.parameter_lists(path, new)))) - {"self"}
    keys = set(_KEY.findall(new)) - set(_KEY.findall(old))
    return any(name in parameters and regions.holds(request, key) for name, key in keys)


def _option_flaw(request: str, path: str, old: str, new: str) -> str:
    """A new flag must be declared, and something must read it. A sentence about it does neither."""
    for flag in (flag for flag in flags_in(request) if not regions.holds(old, flag)):
        (was_spelt, was_named), (spelt, named) = (_mentions(flag, path, text) for text in (old, new))
        if spelt <= was_spelt and not (path.endswith(".rs") and named > was_named):  # there a field may declare it
            return f"it does not declare {flag}"
        only_declares = len(_DECLARES.findall(new)) > len(_DECLARES.findall(old))
        if only_declares and named <= was_named and len(_ACTS.findall(new)) <= len(_ACTS.findall(old)):
            return f"nothing reads {flag}"
    return ""


def _mentions(flag: str, path: str, text: str) -> tuple[int, int]:
    """How many strings that are no sentence have a flag, and how many names stand for it."""
    bare = flag.removeprefix("--").removeprefix("no-")
    strings = [one for one in structure.strings(path, text) if not SENTENCE.search(f'"{one}"')]
    names = [name.replace("_", "").lower() for name in structure.names(path, text)]
    return sum(regions.holds(one, bare) for one in strings), sum(bare.replace("-", "") in name for name in names)


def _unmet_in_the_text(request: Request, path: str, old: str, new: str) -> str:
    if is_settings(path):
        if key := _unasked_setting(request.whole, old, new):
            return f"the request is not about {key}"
        for word in hyphenated(request.subject):
            if word not in new and word.replace("-", "_") not in new:
                return f"it lacks {word}"
    if missing := missing_literal(request.without_preamble, old, new, is_a_setting=is_settings(path)):
        return f"it lacks {missing}"
    if is_settings(path) and (item := _lost_item(request.whole, old, new)):
        return f"it drops {item}"
    if request.keeps_values and (value := _lost_value(request.subject, old, new)):
        return f"it does not use {value}"
    if request.must_use and new.count(request.must_use) <= old.count(request.must_use):
        return f"it does not use {request.must_use}"
    if not is_settings(path) and (name := _set_and_never_read(old, new)) and name not in request.whole:
        return f"it sets {name}, which nothing reads"
    if not _OF_TYPES & stems(request.whole) and _only_annotates(path, old, new):
        return "it changes only an annotation, and not what the code does"
    if _only_repeats(old, new):
        return "it only repeats lines that were there"
    if len(_SWALLOWS.findall(new)) > len(_SWALLOWS.findall(old)) and not OF_FAILURE & stems(request.whole):
        return "it catches errors, which was not asked for"
    return ""


def _lost_value(request: str, old: str, new: str) -> str:
    """A variable that a message no longer shows, unless the request gives its whole new text."""
    if any(len(quote.split()) > 1 and quote in new and quote not in old for quote in quotes_in(request)):
        return ""
    before, after = lines_of(old), lines_of(new)
    first, last = shared_ends(before, after)
    was, now = ("".join(lines[first : len(lines) - last]) for lines in (before, after))
    shown = re.findall(r"(?:\{|\.format\(|% \(?|\+ |[\"`], )([a-z_]\w*)\b(?!=)", was)
    return next((name for name in shown if not regions.holds(now, name)), "")


def _lost_item(request: str, old: str, new: str) -> str:
    """Asked to change one item of a list, a small model often writes a list of one."""
    items = [item for listed in re.findall(r"\[[^\[\]]*,[^\[\]]*\]", old) for item in quotes_in(listed)]
    lost = [item for item in dict.fromkeys(items) if new.count(item) < old.count(item) and not is_spelt(item, request)]
    return lost[0] if len(lost) > 1 else ""


def _set_and_never_read(old: str, new: str) -> str:
    """A new variable or attribute inside a definition. Setting one looks like a change, and makes none."""
    names = set(_ASSIGNED.findall(new)) - set(re.findall(r"\w+", old))
    return next((name for name in sorted(names) if len(re.findall(rf"\b{name}\b", new)) == 1), "")


def _only_annotates(path: str, old: str, new: str) -> bool:
    if not path.endswith(".py") or not (syntax.python_tree(old) and syntax.python_tree(new)):
        return False
    (old_code, old_annotations), (new_code, new_annotations) = _apart(old), _apart(new)
    return old_code == new_code and old_annotations != new_annotations


def _apart(text: str) -> tuple[str, list[str]]:
    """What a Python file does, and its annotations. Its `from` imports count as neither, since those may serve both."""
    tree, annotations = ast.parse(text), []
    for node in ast.walk(tree):
        for field in ("annotation", "returns"):
            if annotation := getattr(node, field, None):
                annotations.append(ast.dump(annotation))
                setattr(node, field, None)
    tree.body = [node for node in tree.body if not isinstance(node, ast.ImportFrom)]
    return ast.dump(tree), annotations


def _only_repeats(old: str, new: str) -> bool:
    before, after = lines_of(old), lines_of(new)
    first, last = shared_ends(before, after)
    added = [line.strip() for line in after[first : len(after) - last] if re.search(r"\w", line)]
    near = {line.strip() for line in before[max(0, first - 2 * len(added)) : first + 2 * len(added)]}
    return first + last >= len(before) and bool(added) and near.issuperset(added)


def missing_literal(request: str, old: str, new: str, *, is_a_setting: bool = False) -> str:
    """A quote, number, flag, new name or a setting's address that the text has neither before nor after the change."""
    seen, request = f"{old}\n{new}".lower(), _ERROR_LINE.sub("", request)
    quotes = [quote for quote in quotes_in(request) if len(quote) > 1 and not re.search(r"[(\[{<>=]", quote)]
    quotes = [quote for quote in quotes if " " not in quote or f"`{quote}`" not in request]  # a command or its output
    if has_example(request):
        return ""
    bare = request
    for quote in quotes_in(bare):
        bare = bare.replace(quote, " ")
    numbers = [one for one in dict.fromkeys(regions.literals_in(bare)) if one[0].isdigit() and len(one) > 1]
    if len(numbers) == 2 and any(regions.holds(new, one) and not regions.holds(old, one) for one in numbers):
        numbers = []  # the other is the old value, which the code may spell another way
    names = [name for name in code_names(bare) if "." not in name and re.search(r"_|^[a-z]+[A-Z]", name)]
    addresses = re.findall(r"https?://[^\s<>\"'`]*[\w/]", bare) if is_a_setting else []
    for literal in [
        *quotes,
        *numbers,
        *names,
        *addresses,
        *re.findall(r"(?<!\S)(?:--?[A-Za-z][\w-]*|[a-z_]+=\w+)", bare),
    ]:
        if not regions.holds(seen, literal.lower().strip(" .") or literal) and not is_file_name(literal):
            return literal
    return ""
