"""Turns a source file into symbols, facts and references, led by its language's grammar."""

import functools

import msgspec
from tree_sitter import Language, Node, Parser, Query, QueryCursor

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax.chunks import chunk_source
from hearth.services.lib.syntax.definitions import describe
from hearth.services.lib.syntax.extractor import MAX_NESTING, Extractor, Scope, as_declared
from hearth.services.lib.syntax.facts import Expr, Reference, Use, key
from hearth.services.lib.syntax.grammar import Grammar
from hearth.services.lib.syntax.nodes import part, text
from hearth.services.lib.syntax.outline import TYPE_KINDS, Outline, Symbol
from hearth.services.lib.syntax.reaching import reaching

Captures = dict[str, list[Node]]
_CALL, _READ = Use.CALL, Use.READ  # naming a member of an Enum is slow
_PLAIN_PARAMETER = [facts.UNKNOWN]


@functools.cache
def _compiled(load: object, query: str) -> tuple[Language, Query]:
    language = Language(load())  # type: ignore[operator]
    return language, Query(language, query)


@functools.cache
def _opening_labels(query: Query) -> frozenset[str]:
    labels = map(query.capture_name, range(query.capture_count))
    return frozenset(label for label in labels if label.startswith(("def.", "scope")))


class Outliner(Extractor):
    def __init__(self, grammar: Grammar, source: str) -> None:
        super().__init__(grammar.expressions, grammar.types)
        self.grammar = grammar
        self._text = source
        self._source = grammar.prepare(source).encode()
        self._seen: set[tuple[str, str]] = set()

    def outline(self) -> Outline:
        root = self.run_query()
        self._narrow_uses()
        doc = self.grammar.docstring(root) if self.grammar.docstring else ""
        chunks = chunk_source(root, self.symbols, self._text.split("\n"))
        return Outline(self.symbols, chunks, doc, dict(self.facts), _first_of_each(self.references))

    def run_query(self) -> Node:
        """Gathers the symbols, facts and references. Returns the tree's root."""
        language, query = _compiled(self.grammar.load, self.grammar.query)
        root = Parser(language).parse(self._source).root_node
        scopes, rest = [], []
        opening = _opening_labels(query)
        for _, captures in QueryCursor(query).matches(root):
            if opening.isdisjoint(captures):
                rest.append(captures)
            else:
                label = next(label for label in captures if label in opening)
                scopes.append((captures[label][0], label, captures))
        self._open_scopes(scopes)
        for node, label, captures in scopes:
            if label.startswith("def.") and node.id in self._defined:
                self._type_definition(self._defined[node.id], captures)
        for captures in rest:
            self._take(captures)
        return root

    # Scopes and definitions

    def _open_scopes(self, found: list[tuple[Node, str, Captures]]) -> None:
        stack: list[tuple[int, Scope]] = [(len(self._source) + 1, self.top)]

        def close_before(position: int) -> None:
            while stack[-1][0] <= position:
                self._edges.append(stack.pop()[0])
                self._scopes.append(stack[-1][1])

        # Of two matches of one node, the one that captures more says more.
        for node, label, captures in sorted(
            found, key=lambda f: (f[0].start_byte, -f[0].end_byte, "owner" not in f[2], -len(f[2]))
        ):
            close_before(node.start_byte)
            if node.id in self._defined or len(stack) > MAX_NESTING:
                continue
            self.scope = outer = stack[-1][1]
            if label == "scope" and node.end_byte == stack[-1][0] and self.definition_of(node.parent):
                continue  # the function of `f = () => {}`, whose parameters and results are those of `f`
            role, _, kind = label.partition(".")
            scope = self._define(node, kind, captures) if role == "def" else self.new_scope(kind or "block", outer)
            self._defined[node.id] = scope
            stack.append((node.end_byte, scope))
            self._edges.append(node.start_byte)
            self._scopes.append(scope)
        close_before(len(self._source))

    def _define(self, node: Node, kind: str, captures: Captures) -> Scope:
        outer = self.scope
        named = captures["name"][0] if "name" in captures else None
        written = text(named).replace("::", ".").strip(".") if named else self.grammar.constructor or ""
        *owners, name = [piece.partition("<")[0].strip() or piece for piece in written.split(".")]
        owner: Expr | None = None
        if "owner" in captures:
            owner = self.expr(captures["owner"][0])
            owners = [facts.last_name(owner)]
        elif owners:
            owner = facts.dotted(owners)
        prefix = [self.symbols[outer.symbol].qualified] if outer.symbol >= 0 else []
        qualified = ".".join(filter(None, [*prefix, *owners, name]))
        if kind == "function" and (owner or outer.kind in TYPE_KINDS):
            kind = "method"
        self._taken[qualified] += 1
        scope_key = qualified if self._taken[qualified] == 1 else f"{qualified}#{self._taken[qualified]}"
        symbol = Symbol(qualified, scope_key, kind, 0, 0, 0, parent=outer.symbol)
        describe(self.grammar, self._source, node, captures.get("body", [None])[0], symbol)
        self.symbols.append(symbol)
        self.note(named, [facts.DEFINITION, scope_key])

        self.facts[key(scope_key, facts.ABOUT)] = [kind, outer.key, self.grammar.flags(node, symbol.decorators)]
        if owner:
            self.facts[key(scope_key, facts.OWNER)].append(owner)
            self.facts[key(qualified.rpartition(".")[0], name)].append([facts.DEFINITION, scope_key])
        elif "unbound" not in captures:
            self.bind(name, [facts.DEFINITION, scope_key], node if self.grammar.docstring else None)
        if self.grammar.overloads and "parameters" in captures:
            self.facts[key(scope_key, facts.ARITY)].append(captures["parameters"][0].named_child_count)
        return Scope(scope_key, len(self.symbols) - 1, kind, outer)

    def _type_definition(self, scope: Scope, captures: Captures) -> None:
        self.scope = scope
        if "returns" in captures and key(scope.key, facts.RETURNS) not in self.facts:
            self.facts[key(scope.key, facts.RETURNS)].append([facts.FIRST, self.type(captures["returns"][0])])
        if "self" in captures:
            self.bind(text(captures["self"][0]), facts.SELF)

    # Facts and references

    def _take(self, captures: Captures) -> None:
        for label in captures:
            if label[0] != "_":
                break
        node = captures[label][0]
        self.scope = self.scope_at(node)
        if "target" in captures:
            self._take_binding(captures)
        elif "bound" in captures:
            self.constrain(text(captures["parameter"][0]), captures["bound"][0], self.scope.key)
        elif "base" in captures:
            self._take_base(captures)
        elif label == "call":
            call = self.expr(node)
            if call[0] in (facts.RESULT, facts.INSTANCE, facts.NEW):
                given = part(node, "arguments") if self.grammar.overloads else None
                self.refer(_CALL, call[1], node, given.named_child_count if given else -1)
        elif label == "read":
            seen = self.scope.key, text(node)
            if seen not in self._seen and not self._is_callee(node):
                self._seen.add(seen)
                if self.facts.get(key(*seen)) != _PLAIN_PARAMETER:
                    self.refer(_READ, self.expr(node), node)
        elif label == "return":
            self.returns(self.expr(node))
        else:
            self.grammar.hooks[label.partition(".")[2]](self, node)

    def _is_callee(self, node: Node) -> bool:
        after = self._source[node.end_byte : node.end_byte + 1]
        parent = None if after in b",)]" else node.parent  # which tree-sitter has to search for
        return (
            parent is not None
            and parent.start_byte == node.start_byte
            and parent.type.startswith(("call", "invocation"))
        )

    def _take_binding(self, captures: Captures) -> None:
        target = captures["target"][0]
        self.scope = self.scope_at(target)
        choices = [self.expr(node) for node in captures.get("value", ())]
        choices += [self.type(node) for node in captures.get("type", ())]
        choices += [[facts.ELEMENT, self.expr(node)] for node in captures.get("each", ())]
        value = choices[0] if len(choices) == 1 else [facts.FIRST, *choices]
        self.assign(target, value if choices else facts.UNKNOWN, target.parent if "value" in captures else None)

    def _take_base(self, captures: Captures) -> None:
        node = captures["base"][0]
        self.scope = self.scope_at(node)
        holder = self.enclosing_type()
        if "owner" in captures:
            subtype = as_declared(self.expr(captures["owner"][0]))
            outer = self.symbols[self.scope.symbol].qualified + "." if self.scope.symbol >= 0 else ""
            scope_key = outer + facts.last_name(subtype)
        elif holder and holder.parent:
            subtype, scope_key, self.scope = [facts.DEFINITION, holder.key], holder.key, holder.parent
        else:
            return
        base = self.expr(node)
        base = base[1] if base[0] == facts.ELEMENT else base  # Base[T]
        self.facts[key(scope_key, facts.BASES)].append([facts.WITHIN, self.scope.key, base])
        self.refer(Use.INHERIT, [subtype, base], node)

    def _narrow_uses(self) -> None:
        """Where a scope binds a name several times, note on each use which of those bindings can reach it."""
        local_names = {fact.partition(" ")[2] for fact in self.facts if fact[0] != " "}
        plain_scopes = not self.grammar.implicit_self and facts.EVERYTHING_FROM not in local_names
        is_in_order = self.grammar.declares_in_order
        for scope, expr, position in self._uses:
            if plain_scopes and scope.key and expr[1] not in local_names:
                expr[0] = facts.GLOBAL  # saves the resolver a walk through the scopes
                continue
            statements = self._bound_at.get(key(scope.key, expr[1]), ())
            if which := reaching(statements, position):
                expr += [scope.key, which]
            elif is_in_order and scope.key and statements and all(s and position < s.end_byte for s in statements[:8]):
                expr[0] = facts.DECLARED


def _first_of_each(references: list[Reference]) -> list[Reference]:
    """A repeat of a reference gives the same edge."""
    seen: dict[bytes, Reference] = {}
    for reference in references:
        use, scope, _, expr, _, arguments = reference
        seen.setdefault(msgspec.msgpack.encode((use, scope, expr, arguments)), reference)
    return list(seen.values())
