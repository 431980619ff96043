"""Mutations of numbers, truth values and strings, and new rows of a table."""

import difflib
import itertools
import re
from collections.abc import Iterator

from rapidfuzz import fuzz, process
from tree_sitter import Node

from hearth.services.agent.repair.mutations import site as tree
from hearth.services.agent.repair.mutations.site import STRING, Change, Site, changes, strings_in
from hearth.services.lib.syntax.grammar import text

OPPOSITE = {"True": "False", "False": "True", "true": "false", "false": "true"}
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?![\w.]\w)")
_WORD = re.compile(r"(?<!\\)(?:(?<=\\[a-z])|\b)[A-Za-z][A-Za-z_]+")
_COLLECTION = re.compile(r"list|tuple|set|dictionary|array|array_expression|object|literal_value|hash|expression_list")
_SHORT = 12
_MOST_OPTIONS = 8
_MOST_SHAPES, _MOST_PHRASES = 4, 24


def numbers(site: Site, node: Node) -> Iterator[Change]:
    if text(node) in OPPOSITE and not node.child_count:
        yield from changes(node, [OPPOSITE[text(node)]], 1.0)
    if not tree.is_number(node):
        return
    value = float(text(node)) if "." in text(node) else int(text(node))
    yield from changes(node, (str(type(value)(one)) for one in (value + 1, value - 1, 0, 1)), 0.5)
    far = [str(one) for one in (value * 10, value * 2, value + 2, value - 2, -value, value // 10, value // 2)]
    yield from changes(node, [*far, *list(dict.fromkeys(_NUMBER.findall(site.code)))[:_MOST_OPTIONS]], 2.0)
    if site.place.part.symbol:
        yield from changes(node, site.names_near(node)[:_MOST_OPTIONS], 2.8)
    else:
        yield from changes(node, list(dict.fromkeys(_NUMBER.findall(site.told)))[:_MOST_OPTIONS], 1.0)


def strings(site: Site, node: Node) -> Iterator[Change]:
    if not tree.is_string(node) or "\n" in text(node) or not (found := STRING.fullmatch(text(node))):
        return
    opening, old, closing = found.groups()
    known = [*strings_in(site.told), *strings_in(site.code)]
    options = [(_as_expected(old, site.message), 0.0), (_respelt(old, site), 0.8)]
    if len(old) == 1:
        marks = re.findall(r"[^\w\\\"'`]", "".join(known))
        options.append(([*list(dict.fromkeys(marks))[:_MOST_OPTIONS], *(one for one in known if len(one) == 1)], 1.2))
    alike = process.extract(old, known, scorer=fuzz.ratio, limit=_MOST_OPTIONS // 2, score_cutoff=50)
    options.append(([one for one, _, _ in alike], 2.0))
    if len(old) <= _SHORT and "\\" not in old:
        shorter = [old[:at] + old[at + 1 :] for at in range(len(old))]
        options.append(([*shorter, "", old.lower(), old.upper(), old or " "], 1.5))
    for contents, cost in options:
        yield from changes(node, (opening + one + closing for one in contents if closing not in one), cost)


def _as_expected(old: str, message: str) -> list[str]:
    """With a difference between two strings of the error made good, whichever of them is the expected one."""
    found = []
    for got, wanted in itertools.permutations([one for one in strings_in(message) if one][:2], 2):
        pieces, others = (re.findall(r"\w+|\\?.", one) for one in (got, wanted))
        whole = old
        for kind, a, a_end, b, b_end in difflib.SequenceMatcher(None, pieces, others, autojunk=False).get_opcodes():
            for left, right in ((1, 1), (1, 0), (0, 1), (0, 0)) if kind != "equal" else ():
                before, after = "".join(pieces[max(0, a - left) : a]), "".join(pieces[a_end : a_end + right])
                was, now = (before + "".join(one) + after for one in (pieces[a:a_end], others[b:b_end]))
                if was and was in old:
                    whole = whole.replace(was, now, 1)
                    found += [old.replace(was, now, 1)]
                    break
        found.append(whole)
    return found[:_MOST_OPTIONS]


def _respelt(old: str, site: Site) -> list[str]:
    """With a word as the tests or the comments spell it."""
    known = list(dict.fromkeys(re.findall(r"[^\W\d]{3,}", site.told + site.code.replace(old, ""))))
    return [
        old.replace(word, other)
        for word in re.findall(r"[^\W\d]{3,}", old)[:_SHORT]
        for other, _, _ in process.extract(word, known, scorer=fuzz.ratio, limit=2, score_cutoff=70)
    ]


def rows(site: Site, node: Node) -> Iterator[Change]:
    """One more item like those of a list or a table, with words of the failing test in place of theirs."""
    if not _COLLECTION.fullmatch(node.type):
        return
    lines, shapes = site.place.lines, dict[str, list[Node]]()
    for item in node.named_children:
        strings = [one for one in tree.descendants(item) if tree.is_string(one)]
        if strings and "\n" not in text(item) and item.start_point[0] in lines and 0 < len(_words(item)) <= 3:
            shapes.setdefault(_with_words(item, ["\0"] * 3), []).append(item)
    if sum(map(len, shapes.values())) < 2 or (site.place.part.symbol and node.start_point[0] == node.end_point[0]):
        return
    for items in sorted(shapes.values(), key=len, reverse=True)[:_MOST_SHAPES]:
        own, item = _words(items[0]), items[0]
        indent = re.match(r"\s*", site.source.lines[item.start_point[0]])
        gap = f"\n{indent[0]}" if indent and len(indent[0]) == item.start_point[1] else " "
        for rank, phrase in enumerate(_phrases(site, len(own))[:_MOST_PHRASES]):
            words = [
                new.upper() if old.isupper() else new.lower() if old.islower() else new
                for old, new in zip(own, phrase, strict=True)
            ]
            new = _with_words(item, words)
            if all(new != text(other) for other in node.named_children):
                after = max((one for one in items if text(one) < new), key=text, default=item)
                yield Change(after, after, f"{text(after)},{gap}{new}", rank / 8 - 0.5)


def _key(item: Node) -> str:
    return next(text(one) for one in tree.descendants(item) if tree.is_string(one))


def _words(item: Node) -> list[str]:
    return _WORD.findall(_key(item).lstrip("rRbBuUfF"))


def _with_words(item: Node, words: list[str]) -> str:
    key, new = _key(item), iter(words)
    prefix = len(key) - len(key.lstrip("rRbBuUfF"))
    return text(item).replace(key, key[:prefix] + _WORD.sub(lambda _: next(new), key[prefix:]), 1)


def _phrases(site: Site, size: int) -> list[tuple[str, ...]]:
    """Runs of words in the test's strings. Those in its name, or said often, come first."""
    found = []
    for string in re.findall(r'(?s)""".*?"""|\'\'\'.*?\'\'\'', site.test) + list(strings_in(site.told)):
        for run in re.findall(r"[A-Za-z_]+(?:\s+[A-Za-z_]+)*", string):
            words = run.split()
            found += [tuple(words[at : at + size]) for at in range(len(words) - size + 1)]
    names, told = site.told.partition("\n")[0].lower(), site.told.lower()
    return sorted(
        dict.fromkeys(phrase for phrase in found if min(map(len, phrase)) > 1),
        key=lambda phrase: -3 * sum(word.lower() in names for word in phrase) - told.count(" ".join(phrase).lower()),
    )


RULES = (numbers, strings, rows)
