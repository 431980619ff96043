"""Mutations of whole statements: one left out, moved, added or guarded."""

import itertools
import re
from collections.abc import Iterator

from tree_sitter import Node

from hearth.services.agent.edit.splice import indent_of
from hearth.services.agent.repair.mutations import site as tree
from hearth.services.agent.repair.mutations.expressions import renamed
from hearth.services.agent.repair.mutations.literals import OPPOSITE
from hearth.services.agent.repair.mutations.site import Change, Site, changes
from hearth.services.lib.syntax.grammar import text

_MOST_OPTIONS = 8
_LONGEST_MOVED = 8  # lines


def _margin(site: Site, node: Node) -> str:
    return indent_of(site.source.lines[node.start_point[0]])


def _step(site: Site) -> str:
    indents = sorted({indent_of(line) for line in site.code.split("\n") if line.strip()}, key=len)
    return next((one[len(indents[0]) :] for one in indents[1:] if one[len(indents[0]) :] != " "), "    ")


def _is_short(node: Node) -> bool:
    return node.end_point[0] - node.start_point[0] < _LONGEST_MOVED


def _inner(node: Node) -> list[Node]:
    """The statements of its first block."""
    blocks = (one for one in tree.descendants(node, into_statements=False) if any(map(tree.is_statement, one.children)))
    return next((list(filter(tree.is_statement, block.children)) for block in blocks), [])


def removal(site: Site, node: Node) -> Iterator[Change]:
    after = node.next_named_sibling
    if _is_short(node):
        is_alone = not (after or node.prev_named_sibling) and site.place.path.endswith(".py")
        yield Change(node, node, "pass" if is_alone else "", 2.5)
        if after and _is_short(after) and tree.is_statement(after):
            yield Change(node, after, "", 4.0)
    if tree.conditions_of(node) and _is_short(node) and (inner := _inner(node)):  # its body, on no condition
        deeper, margin = _margin(site, inner[0]), _margin(site, node)
        yield Change(
            node, node, f"\n{margin}".join(text(one).replace(f"\n{deeper}", f"\n{margin}") for one in inner), 3.5
        )


def moves(site: Site, node: Node) -> Iterator[Change]:
    after, margin = node.next_named_sibling, _margin(site, node)
    if after and tree.is_statement(after) and _is_short(node) and _is_short(after):
        yield Change(node, after, f"{text(after)}\n{margin}{text(node)}", 2.5)
    if site.place.path.endswith(".py") and "\n" not in text(node):  # into the block above, or out of its own
        before, step = node.prev_named_sibling, _step(site)
        if before and tree.is_compound(before):
            yield Change(node, node, step + text(node), 3.0)
        if before and not after:
            yield Change(before, node, f"{text(before)}\n{margin.removesuffix(step)}{text(node)}", 3.0)


def exchanges(site: Site, node: Node) -> Iterator[Change]:
    """Two names, or true and false, taken for each other all through a statement or two."""
    after = node.next_named_sibling
    if not tree.is_compound(node):
        names = list(dict.fromkeys(text(one) for one in tree.descendants(node) if tree.is_variable(one)))[:4]
        pairs = [{one: other, other: one} for one, other in itertools.combinations(names, 2)]
        pairs += [{one: other} for one in names if text(node).count(one) > 1 for other in site.names_near(node)[:6]]
        yield from changes(node, (renamed(text(node), pair) for pair in pairs), 2.0)
    if after and node.parent and node.parent.text and _is_short(after):
        both = node.parent.text[node.start_byte - node.parent.start_byte : after.end_byte - node.parent.start_byte]
        if len(re.findall(r"\b(?:[Tt]rue|[Ff]alse)\b", both.decode())) > 1:
            yield Change(node, after, renamed(both.decode(), OPPOSITE), 2.0)


def jumps(site: Site, node: Node) -> Iterator[Change]:
    words = site.dialect["jumps"]
    if text(node).rstrip(";") in words:
        yield from changes(node, (word + site.dialect["end"] for word in words), 1.0)
    elif text(node).startswith("return "):
        yield from changes(node, _returns(site), 2.5)
    elif node.type == "expression_statement" and node.named_children and tree.is_call(node.named_children[0]):
        call = node.named_children[0].named_children[0]
        receivers = [f"{text(call.named_children[0])} = "] if tree.is_member(call) else []
        yield from changes(node, (start + text(node) for start in ("return ", *receivers)), 2.5)  # its value was lost


def _returns(site: Site) -> list[str]:
    found = (text(one) for one in site.statements if text(one).startswith("return") and "\n" not in text(one))
    return list(dict.fromkeys(found))[:_MOST_OPTIONS]


def additions(site: Site, node: Node) -> Iterator[Change]:
    if re.match(r"return\b|raise\b|throw\b|break\b|continue\b", text(node)):
        return
    end, margin = site.dialect["end"], _margin(site, node)
    near = sorted(site.statements, key=lambda one: abs(one.start_byte - node.start_byte))
    copies = [text(one) for one in near if "\n" not in text(one)][:_MOST_OPTIONS]
    counted = [f"{name} {sign}= 1{end}" for name in site.names_near(node)[:6] for sign in "+-"]
    receivers = dict.fromkeys(re.findall(r"([\w.]+)\.\w+\(", text(node).partition("\n")[0]))
    methods = dict.fromkeys(re.findall(r"(?:\.|def )([a-z]\w*)\((?:self)?\)", site.test + site.code))
    calls = [f"{receiver}.{method}(){end}" for receiver in receivers for method in methods][: 2 * _MOST_OPTIONS]
    leaving = [*(word + end for word in site.dialect["jumps"]), *_returns(site)]
    for options, cost in ((leaving, 3.0), (copies, 3.5), (counted, 3.5), (calls, 2.5)):
        yield from changes(node, (f"{text(node)}\n{margin}{one}" for one in options), cost)


def guards(site: Site, node: Node) -> Iterator[Change]:
    margin, step, dialect = _margin(site, node), _step(site), site.dialect
    own = (one for one in tree.descendants(node, into_statements=False) if tree.is_variable(one))
    tests = [form.format(x=name) for name in list(dict.fromkeys(map(text, own)))[:4] for form in dialect["tests"]]

    def guarded(test: str, statement: str) -> str:
        return str(dialect["guard"].format(test=test, statement=statement, step=step).replace("\n", f"\n{margin}"))

    if "\n" not in text(node):
        yield from changes(node, (guarded(test, text(node)) for test in tests), 3.2)
    exits = [*_returns(site)[:3], *(word + dialect["end"] for word in dialect["jumps"][1:])]
    yield from changes(node, (f"{guarded(test, one)}\n{margin}{text(node)}" for test in tests for one in exits), 3.0)


def decorators(site: Site, node: Node) -> Iterator[Change]:
    """One that its neighbours have."""
    margin = _margin(site, node)
    found = (line.strip() for line in site.source.lines if re.fullmatch(rf"{margin}@[\w.]+(?:\(.*\))?\s*", line))
    others = [one for one in dict.fromkeys(found) if one not in site.code][:_MOST_OPTIONS]
    yield from changes(node, (f"{one}\n{margin}{text(node)}" for one in others), 2.5)


RULES = (removal, moves, exchanges, jumps, additions, guards)
