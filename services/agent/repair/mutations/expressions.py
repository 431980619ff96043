"""Mutations of operators, names, calls and conditions."""

import itertools
import re
from collections.abc import Iterator

from rapidfuzz import fuzz, process
from tree_sitter import Node

from hearth.services.agent.repair.mutations import site as tree
from hearth.services.agent.repair.mutations.site import Change, Site, changes
from hearth.services.lib.syntax.grammar import text

_OPERATION = re.compile(
    r"binary|unary_expression|operator|assignment|update_|inc_|dec_|range_|for_in"
    r"|(?:additive|multiplicative|comparison|equality|conjunction|disjunction)_expression"
)
_LIST = re.compile(r"argument|^list$|tuple|^array|expression_list|pattern_list|literal_value|^set$")
_INDEXED = re.compile(r"subscript|index_expression|slice|array_access|element_reference")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=", "===", "!==")
_TWINS = (("==", "!="), ("===", "!=="), ("<", "<="), (">", ">="), ("<", ">"), ("<=", ">="), ("+", "-"))
_NEGATIONS = ("not", "!", "-", "~")
_MOST_ITEMS = 6
_MOST_ALIKE = 6


def _operator_of(node: Node) -> Node | None:
    if not _OPERATION.search(node.type) or not node.named_child_count:
        return None
    return next(
        (one for one in node.children if not one.is_named and one.type not in ("for", "(", "const", "let")), None
    )


def operators(site: Site, node: Node) -> Iterator[Change]:
    if node.is_named and node.type != "test_operator":
        return
    if node.parent and (_OPERATION.search(node.parent.type) or node.type == "test_operator"):
        group = site.group_of("operators", "_".join(text(node).split()))
        yield from changes(node, (one.replace("_", " ") for one in group), 2.0 if text(node) == "=" else 0.3)
        yield from changes(node, (one for pair in _TWINS if text(node) in pair for one in pair), 0.3)


def operands(_site: Site, node: Node) -> Iterator[Change]:
    """One side alone, or the two the other way round."""
    if not (operator := _operator_of(node)) and node.type not in ("conditional_expression", "ternary_expression"):
        return
    sides = [one for one in node.named_children if "comment" not in one.type]
    if len(sides) == 1 and operator and operator.type in _NEGATIONS:
        yield from changes(node, [text(sides[0])], 1.0)
    elif len(sides) > 1 and "for_in" not in node.type:
        if "assignment" not in node.type and text(operator) not in _COMPARISONS:
            yield from changes(node, map(text, sides), 1.2)
        yield from _swaps(sides, 1.8)
        # In `a + b + c` the tree has no node for `b + c`.
        left = sides[0]
        other = {"and": "or", "or": "and", "&&": "||", "||": "&&"}.get(text(operator))
        if other and left.type == node.type:  # all through a chain
            yield from changes(node, [text(node).replace(f" {text(operator)} ", f" {other} ")], 1.0)
        if operator and left.type == node.type and left.named_child_count == 2:
            yield from changes(left, [text(left.named_children[1])], 2.0)
            yield from changes(
                node, [f"{text(left.named_children[0])} {text(_operator_of(left))} {text(sides[1])}"], 2.0
            )


def _swaps(items: list[Node], cost: float) -> Iterator[Change]:
    pairs = list(itertools.combinations(items, 2) if len(items) <= 3 else itertools.pairwise(items))
    for one, other in pairs:
        parent = one.parent
        if parent and parent.text and text(one) != text(other):
            between = parent.text[one.end_byte - parent.start_byte : other.start_byte - parent.start_byte].decode()
            yield Change(one, other, text(other) + between + text(one), cost + len(pairs) / 4)


def lists(_site: Site, node: Node) -> Iterator[Change]:
    """An argument or an item in another place, or left out."""
    items = [one for one in node.named_children if "comment" not in one.type]
    if not _LIST.search(node.type) or node.type == "keyword_argument" or len(items) > _MOST_ITEMS:
        return
    yield from _swaps(items, 1.5)
    for one, other in itertools.pairwise(items):
        yield from changes(one, [text(one), text(other)], 2.0, other)
    if len(items) == 1 and "argument" in node.type:
        yield from changes(items[0], [""], 3.5)


def variables(site: Site, node: Node) -> Iterator[Change]:
    if not tree.is_variable(node) or not site.place.part.symbol or text(node) in ("self", "cls"):
        return
    names = site.names_near(node)
    yield from changes(node, names, 0.8)
    if site.dialect["length"]:
        yield from changes(node, (site.dialect["length"].format(x=name) for name in names), 3.0)


def spellings(site: Site, node: Node) -> Iterator[Change]:
    """A name that the error is about, as the file spells it elsewhere."""
    name = text(node)
    if (tree.is_name(node) or tree.is_attribute(node)) and re.search(rf"[ '`]{re.escape(name)}\b", site.message):
        known = [*site.words_of_the_file, *re.findall(r"\w+", site.message)]
        if re.search(r"not defined|no attribute|undefined|not a function|cannot find", site.message):
            yield from changes(node, _alike(name, known, 70), -1.0)


def callees(site: Site, node: Node) -> Iterator[Change]:
    if not (tree.is_attribute(node) or (tree.is_name(node) and tree.is_callee(node))):
        return
    name = text(node)
    yield from changes(node, site.group_of("names", name), 1.0)
    pattern = r"\.(\w+)" if tree.is_attribute(node) else r"(?<![\w.])([A-Za-z_]\w*)\("
    near = re.findall(pattern, site.code + site.test)
    yield from changes(node, [*_alike(name, re.findall(pattern, site.source.text), 55), *_alike(name, near, 0)], 2.2)


def _alike(word: str, known: list[str], least: int) -> list[str]:
    others = [one for one in dict.fromkeys(known) if one != word]
    return [
        one for one, _, _ in process.extract(word, others, scorer=fuzz.ratio, limit=_MOST_ALIKE, score_cutoff=least)
    ]


def unwrapping(_site: Site, node: Node) -> Iterator[Change]:
    """What a call, an index or an attribute is applied to, by itself."""
    if tree.is_call(node):
        function, arguments = node.named_children[0], node.named_children[-1]
        inner = arguments.named_children[:3] if "argument" in arguments.type else []
        inner += function.named_children[:1] if tree.is_member(function) else []
        yield from changes(node, (text(one) for one in inner if one.type != "keyword_argument"), 1.5)
    elif (_INDEXED.search(node.type) or tree.is_member(node)) and node.named_children and not tree.is_callee(node):
        yield from changes(node, [text(node.named_children[0])], 2.5)


def _is_a_value(node: Node) -> bool:
    parent = node.parent
    if not parent or not node.is_named or (tree.is_statement(parent) and parent.type == "expression_statement"):
        return False
    is_target = node == parent.child_by_field_name("left") and re.search("assignment|for_|declaration", parent.type)
    if is_target or tree.is_callee(node) or "parameter" in parent.type or "\n" in text(node):
        return False
    kinds = "binary|subscript|index_expression|parenthesized|comprehension"
    return tree.is_variable(node) or tree.is_call(node) or tree.is_member(node) or bool(re.search(kinds, node.type))


def off_by_one(_site: Site, node: Node) -> Iterator[Change]:
    parent = node.parent
    if not parent or not _is_a_value(node) or tree.is_member(parent):
        return
    is_index = _INDEXED.search(parent.type) and (node != parent.named_children[0] or parent.type == "slice")
    is_bound = text(_operator_of(parent)) in _COMPARISONS or re.match(
        r"\s*for\b.*range\(", text(parent.parent and parent.parent.parent)
    )
    form = "({} {} 1)" if "binary" in parent.type and text(_operator_of(parent)) not in _COMPARISONS else "{} {} 1"
    yield from changes(node, (form.format(text(node), sign) for sign in "+-"), 1.2 if is_index or is_bound else 3.5)


def wrapping(site: Site, node: Node) -> Iterator[Change]:
    if not _is_a_value(node) or text(node) in ("self", "this"):
        return
    bare = text(node)
    whole = f"({bare})" if "binary" in node.type else bare
    # What the function does to other values is likelier than what the language has.
    own = [f"{{x}}.{method}()" for method in re.findall(r"\.(\w+)\(\)", site.code)][:_MOST_ALIKE]
    for forms, cost in ((own, 1.8), (site.dialect["wrappers"], 1.5)):
        yield from changes(node, (form.format(x=bare if "({x})" in form else whole) for form in forms), cost)


def conditions(site: Site, node: Node) -> Iterator[Change]:
    for condition in tree.conditions_of(node):
        old = text(condition)
        is_plain = tree.is_name(condition) or tree.is_call(condition) or tree.is_member(condition)
        negation = site.dialect["negation"].replace("({x})", "{x}") if is_plain else site.dialect["negation"]
        yield from changes(condition, [negation.format(x=old)], 0.8 if is_plain else 2.5)
        names = site.names_near(condition)[:_MOST_ALIKE]
        tests = [form.format(x=name) for name in names for form in site.dialect["tests"]]
        both, either = site.dialect["joints"]
        whole = f"({old})" if f" {either} " in old else old
        for others, cost in ((site.conditions, 3.0), (tests, 2.5), (_variants(site, condition), 2.5)):
            joined = [one for other in others for one in (f"{other} {both} {whole}", f"{old} {either} {other}")]
            yield from changes(condition, joined, cost)


def _variants(site: Site, condition: Node) -> list[str]:
    """Its first comparison, with its variables in another order or one of them replaced."""
    first = next((one for one in tree.descendants(condition) if text(_operator_of(one)) in _COMPARISONS), None)
    own = list(dict.fromkeys(text(one) for one in tree.descendants(first) if tree.is_variable(one))) if first else []
    renamings = [{a: b, b: a} for a, b in itertools.combinations(own[:4], 2)]
    renamings += [{a: b} for a in own[:3] for b in site.names_near(condition)[:4] if b not in own]
    return [renamed(text(first), renaming) for renaming in renamings]


def renamed(code: str, names: dict[str, str]) -> str:
    return re.sub(r"(?<![\w.])\w+", lambda found: names.get(found[0], found[0]), code)


RULES = (operators, operands, lists, variables, spellings, callees, unwrapping, off_by_one, wrapping, conditions)
