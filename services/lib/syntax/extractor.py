"""What a language's rules and hooks work with: the scopes of one file, and the facts and references found so far."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from tree_sitter import Node

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax.facts import Expr, Facts, Reference, Use, key
from hearth.services.lib.syntax.nodes import part, text
from hearth.services.lib.syntax.outline import TYPE_KINDS, Symbol

MAX_EXPRESSION_DEPTH = 24
MAX_NESTING = 32
Rule = Callable[["Extractor", Node], Expr]


class Scope(NamedTuple):
    key: str
    symbol: int  # the nearest named definition, or -1
    kind: str
    parent: "Scope | None"


class Extractor:
    def __init__(self, expressions: Mapping[str, Rule], types: Mapping[str, Rule]) -> None:
        self.symbols: list[Symbol] = []
        self.facts: Facts = defaultdict(list)
        self.references: list[Reference] = []
        self.top = self.scope = Scope("", -1, "file", None)  # `scope` is that of the node in hand
        self.outer_names: dict[tuple[str, str], Scope] = {}  # Python's `global` and `nonlocal`
        # By an expression's text: spans of bytes, and the value that it is known to have in each.
        self.narrowed: defaultdict[str, list[tuple[int, int, Expr]]] = defaultdict(list)
        self._expressions, self._types = expressions, types
        self._edges = [0]  # where the scope changes, by byte
        self._scopes = [self.top]
        self._defined: dict[int, Scope] = {}  # by node id
        self._taken: Counter[str] = Counter()
        self._bound_at: defaultdict[str, list[Node | None]] = defaultdict(list)
        self._uses: list[tuple[Scope, Expr, int]] = []
        self._results: dict[int, Expr] = {}
        self._depth = 0

    # Scopes

    def new_scope(self, kind: str, outer: Scope) -> Scope:
        self._taken[outer.key + "<>"] += 1
        scope = Scope(f"{outer.key}<{self._taken[outer.key + '<>']}>", outer.symbol, kind, outer)
        self.facts[key(scope.key, facts.ABOUT)] = [kind, outer.key, []]
        return scope

    def scope_at(self, node: Node) -> Scope:
        return self._scopes[bisect.bisect_right(self._edges, node.start_byte) - 1]

    def definition_of(self, node: Node | None) -> Expr | None:
        scope = self._defined.get(node.id) if node is not None else None
        return [facts.DEFINITION, scope.key] if scope and scope.kind != "block" else None

    def enclosing_type(self) -> Scope | None:
        scope: Scope | None = self.scope
        while scope and scope.kind not in TYPE_KINDS:
            scope = scope.parent
        return scope

    def first_base(self) -> Expr:
        """That of the type around the node in hand, whose constructor its own calls."""
        owner = self.enclosing_type()
        bases = self.facts.get(key(owner.key, facts.BASES)) if owner else None
        return bases[0] if bases else facts.FOREIGN

    # Expressions

    def expr(self, node: Node | None) -> Expr:
        if node is None or self._depth > MAX_EXPRESSION_DEPTH:
            return facts.UNKNOWN
        rule = self._expressions.get(node.type)
        if rule is None:
            return self.definition_of(node) or facts.UNKNOWN
        identity = node.id
        if (known := self._results.get(identity)) is None:  # a chain of calls is asked for once per link
            self._depth += 1
            known = self._results[identity] = rule(self, node)
            self._depth -= 1
        return known

    def type(self, node: Node | None) -> Expr:
        """A value of the type that `node` writes."""
        rule = self._types.get(node.type) if node is not None else None
        if rule is None or node is None or self._depth > MAX_EXPRESSION_DEPTH:
            return [facts.INSTANCE, as_declared(self.expr(node))]
        self._depth += 1
        expr = rule(self, node)
        self._depth -= 1
        return expr

    def name_use(self, node: Node) -> Expr:
        expr: Expr = [facts.NAME, text(node)]
        self._uses.append((self.scope, expr, node.start_byte))
        return expr

    def path_ending_in(self, word: Node) -> Expr:
        """`a.b::word` where the parser gives only tokens, as in a macro's arguments."""
        steps, at = [word], word
        while (joint := at.prev_sibling) and joint.type in (".", "::") and joint.prev_sibling and len(steps) < 8:
            at = joint.prev_sibling
            steps.insert(0, at)
        start = self.expr(at) if text(at).isidentifier() else facts.UNKNOWN
        return facts.dotted([text(step) for step in steps[1:]], start)

    # Facts and references

    def bind(self, name: str, value: Expr, statement: Node | None = None, scope: Scope | None = None) -> None:
        """With its `statement`, a binding hides the earlier ones from the code that must have passed through it."""
        scope = scope or self.outer_names.get((self.scope.key, name)) or self.scope
        if scope is not self.scope:
            value, statement = [facts.WITHIN, self.scope.key, value], None
        self.facts[key(scope.key, name)].append(value)
        self._bound_at[key(scope.key, name)].append(statement)

    def assign(self, target: Node | None, value: Expr, statement: Node | None = None) -> None:
        if target is None:
            return
        place = [facts.NAME, text(target)] if target.type.endswith("identifier") else self.expr(target)
        if place[0] in (facts.NAME, facts.DECLARED):
            self.note_variable(target)
            self.bind(place[1], value, statement)
        elif place[0] == facts.MEMBER:
            if (place[1] == facts.SELF or place[1][:2] == [facts.NAME, "self"]) and (owner := self.enclosing_type()):
                self.bind(facts.FIELD + place[2], value, scope=owner)
        elif target.type.endswith(("pattern", "pattern_list", "declarator")) and self._depth < MAX_EXPRESSION_DEPTH:
            self._depth += 1
            if declarator := part(target, "declarator"):
                self.assign(declarator, value, statement)
            else:  # taken apart, so each name is at least known to be local
                for child in target.named_children:
                    if child != part(target, "type") and child.type != "property_identifier":
                        self.assign(child, value if target.named_child_count == 1 else facts.UNKNOWN, statement)
            self._depth -= 1

    def constrain(self, parameter: str, bound: Node | None, scope_key: str) -> None:
        self.facts[key(scope_key, parameter)].append([facts.BOUND, as_declared(self.expr(bound))])

    def refer(self, use: Use, expr: Expr, node: Node, arguments: int = -1) -> None:
        holder = self.symbols[self.scope.symbol].scope if self.scope.symbol >= 0 else ""
        self.references.append((use, self.scope.key, holder, expr, node.start_point[0] + 1, arguments))

    def returns(self, value: Expr) -> None:
        known = self.facts[key(self.scope.key, facts.RETURNS)]
        if not known:
            known.append([facts.FIRST])
        choices = known[0]  # the declared type first, and failing that whatever is returned
        if len(choices) == 1 or choices[-1][0] != facts.EITHER or choices[-1] is facts.NOTHING:
            choices.append([facts.EITHER])
        choices[-1].append(value)

    # For finding every mention of a name. Indexing has no use for these.

    def note(self, token: Node | None, meaning: Expr) -> None:
        """What a word means, where it is no expression: in an import, a definition or an object's key."""

    def note_variable(self, token: Node) -> None:
        """A word that binds a variable in the scope in hand."""


def as_declared(expr: Expr) -> Expr:
    if expr[0] == facts.MEMBER:
        return [facts.MEMBER, as_declared(expr[1]), expr[2]]
    return [facts.DECLARED, expr[1]] if expr[0] == facts.NAME else expr
