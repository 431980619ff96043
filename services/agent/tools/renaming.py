"""Renaming a symbol where the code graph is sure that it is meant. Every other mention is listed, not changed."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node as Token

from hearth.bus.messages.retriever import Node, QueryGraph
from hearth.configs.errors import HearthError, UsageError
from hearth.services.agent.context.tool import Text, tool
from hearth.services.agent.safety.undo.journal import printable
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.code import refresh_index
from hearth.services.agent.tools.document import lines_of, load
from hearth.services.agent.tools.finding import matching_lines
from hearth.services.agent.tools.saving import Edit, open_for_edit, save
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.syntax.grammar import text as text_of
from hearth.services.lib.syntax.outline import TYPE_KINDS

_IMPORT = re.compile(r"import|use_declaration|export_clause")
_MOST_LEFT = 30


@tool("DO")
def rename_symbol(ctx: ToolContext, symbol: Text, new_name: Text) -> str:
    """Rename a function, method or class, with its calls and imports in every file."""
    if not re.fullmatch(r"(?!\d)[\w$]{1,200}", new_name):
        raise UsageError(f"'{new_name[:200]}' is not a name. Give the new name alone, without dots.")
    refresh_index(ctx)
    found = ctx.request(QueryGraph("blast", symbol, 1))
    if not found.target:
        choices = ", ".join([f"{node.path}:{node.start}" for node in found.candidates] or found.suggestions)
        state = "is ambiguous" if found.candidates else "is not defined here"
        raise HearthError(f"'{symbol}' {state}. " + (f"Name one of {choices}." if choices else "Use search."))
    target, name = found.target, found.target.symbol.rpartition(".")[2]
    if target.kind == "module":
        raise HearthError(f"{target.symbol} is a module. Use move, then edit its imports.")
    sibling = target.symbol.removesuffix(name) + new_name
    if any(node.symbol == sibling for node in ctx.request(QueryGraph("find", sibling)).hits):
        raise HearthError(f"{sibling} exists already. Choose another name.")
    users: defaultdict[str, list[Node]] = defaultdict(list, {target.path: []})
    for node in ctx.request(QueryGraph("callers", symbol)).hits + found.hits:
        if node.certain and node.via == target.symbol:
            users[node.path].append(node)
    neighbours = {node.path for node in ctx.request(QueryGraph("imports", target.path, 1)).hits}
    namesakes = [node for node in ctx.request(QueryGraph("find", name)).hits if node.symbol != target.symbol]
    edits = []
    for path in sorted(neighbours.union(users)):
        document = load(ctx.paths.workspace / path, path)
        chooser = _Chooser(path, document.text, name, target, namesakes)
        if tokens := chooser.meant(users.get(path, [])):
            if not chooser.is_member and any(not _receiver(t) for t in _tokens(path, document.text, new_name)):
                raise HearthError(f"{path} already uses the name {new_name}. Choose another.")
            place = open_for_edit(ctx, path)[0]
            edits.append(Edit(place, document, _replaced(document.text, tokens, name, new_name)))
    if not any(ctx.paths.name(edit.path) == target.path for edit in edits):
        raise HearthError(f"{target.path} is not as the index has it. Run `hearth index`, and try again.")
    diff = save(ctx, edits)
    left = list(matching_lines(ctx, ctx.paths.workspace, rf"\b{re.escape(name)}\b", most=_MOST_LEFT))
    return diff + ("\nStill says the old name, and may mean this symbol:\n" + "\n".join(left) if left else "")


def _tokens(path: str, text: str, name: str) -> Iterator[Token]:
    root = syntax.parse(path, text)
    for match in re.finditer(re.escape(name.encode()), printable(text).encode()):
        token = root.descendant_for_byte_range(*match.span()) if root else None
        if token and text_of(token) == name and re.search("identifier|^constant$|^word$", token.type):
            yield token


def _receiver(token: Token) -> str:
    """The `a.b` of `a.b.name`."""
    dot = token.prev_sibling
    if dot and dot.type == "->" and token.type != "field_identifier":  # a return type
        return ""
    return text_of(dot.prev_sibling) if dot and dot.type in (".", "?.", "->", "::", "optional_chain") else ""


def _above(token: Token) -> Iterator[Token]:
    node = token.parent
    while node:
        yield node
        node = node.parent


class _Chooser:
    """Picks, in one file, the tokens that mean the target."""

    def __init__(self, path: str, text: str, name: str, target: Node, namesakes: list[Node]) -> None:
        self._path, self._target = path, target
        self._tokens = [token for token in _tokens(path, text, name) if not _is_label(token)]
        self._symbols = syntax.symbols_of(path, text)
        self.is_member = target.kind in ("method", "property")
        self._has_rival = any(
            node.path == path and (node.kind in ("method", "property")) == self.is_member for node in namesakes
        )
        self._has_namesakes = bool(namesakes)

    def meant(self, users: list[Node]) -> list[Token]:
        target, chosen = self._target, []
        if self._path == target.path:
            chosen += [t for t in self._tokens if target.start <= _line(t) <= target.end and not _receiver(t)][:1]
            if not chosen:  # as in C++, `void Type::name()`
                chosen += [t for t in self._tokens if _line(t) == target.start][:1]
        for user in users:
            inside = [t for t in self._tokens if user.start <= _line(t) <= user.end and not self._defines(t)]
            # The graph vouches for one line. The same words elsewhere in that function mean the same.
            receivers = {_receiver(t) for t in inside if _line(t) == user.line}
            if len(receivers) > 1:
                receivers = {_receiver(t) for t in inside if _line(t) == user.line and _is_called(t)}
            receivers = receivers if len(receivers) == 1 else set()
            own = [t for t in inside if user.kind != "module" or not self._in_a_function(t)]
            chosen += [t for t in own if _receiver(t) in receivers or self._names_its_owner(t, user)]
        if not self.is_member and not self._has_namesakes:  # C's prototypes
            chosen += [t for t in self._tokens if t.parent and t.parent.type == "function_declarator"]
        if not self.is_member and not self._has_rival:
            imported = [t for t in self._tokens if self._imports_it(t)]
            chosen += imported
            if imported or self._path == target.path:
                bare = [t for t in self._tokens if not _receiver(t) and not self._defines(t)]
                # A type is also named in annotations, which the graph does not follow.
                chosen += [t for t in bare if target.kind in TYPE_KINDS or not self._in_a_function(t)]
        return chosen

    def _names_its_owner(self, token: Token, user: Node) -> bool:
        """As `module.name` does, or `self.name` in a method of the same type."""
        receiver, owner = _receiver(token), self._target.symbol.rpartition(".")[0]
        if receiver and f".{owner}".endswith("." + receiver.replace("::", ".")):
            return True
        is_bare_call = not receiver and token.parent is not None and token.parent.type == "method_invocation"
        is_sibling = self.is_member and user.symbol.rpartition(".")[0] == owner
        return is_sibling and (is_bare_call or receiver in ("self", "this", "cls", "Self"))

    def _imports_it(self, token: Token) -> bool:
        statements = [node for node in _above(token) if _IMPORT.search(node.type)]
        if not statements or (token.prev_sibling and token.prev_sibling.type == "as"):
            return False
        if token.next_sibling and token.next_sibling.type in (".", "::"):
            return False
        in_source = statements[-1].child_by_field_name("module_name")
        if in_source and in_source.start_byte <= token.start_byte < in_source.end_byte:
            return False
        module = self._target.symbol.split(".")[-2:-1]
        return not self._has_namesakes or any(word in re.findall(r"\w+", text_of(statements[-1])) for word in module)

    def _defines(self, token: Token) -> bool:
        parent = token.parent
        is_definition = parent is not None and re.search("definition|declaration|_item$", parent.type) is not None
        return is_definition and parent is not None and parent.child_by_field_name("name") == token

    def _in_a_function(self, token: Token) -> bool:
        return any(s.start <= _line(token) <= s.end for s in self._symbols)


def _line(token: Token) -> int:
    return int(token.start_point[0]) + 1


def _is_called(token: Token) -> bool:
    following = token.next_sibling or (token.parent.next_sibling if token.parent else None)
    return following is not None and following.type.startswith("argument")


def _is_label(token: Token) -> bool:
    """A keyword argument's name, an object's key, or a step of a module's path."""
    parent = token.parent
    if parent and parent.type in ("keyword_argument", "pair") and parent.children[0] == token:
        return True
    statement = parent.parent if parent and parent.type == "dotted_name" else None
    return statement is not None and (
        statement.type != "aliased_import" and statement.child_by_field_name("module_name") == parent
    )


def _replaced(text: str, tokens: list[Token], old: str, new: str) -> str:
    lines = lines_of(text)
    for row, column in sorted({(token.start_point[0], token.start_point[1]) for token in tokens}, reverse=True):
        at = len(printable(lines[row]).encode()[:column].decode())
        lines[row] = lines[row][:at] + new + lines[row][at + len(old) :]
    return "".join(lines)
