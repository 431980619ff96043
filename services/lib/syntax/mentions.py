"""Every place where a file's code says one name, with what the resolver needs to tell what it means there."""

import re
from collections import defaultdict
from itertools import islice, takewhile
from typing import NamedTuple

from tree_sitter import Node

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax.extract import Outliner
from hearth.services.lib.syntax.extractor import Scope
from hearth.services.lib.syntax.facts import Expr, Facts, Use, key
from hearth.services.lib.syntax.languages import PAGE, Language, grammar_of
from hearth.services.lib.syntax.nodes import ancestors, part, text
from hearth.services.lib.syntax.outline import TYPE_KINDS

_WORD = re.compile(r"identifier|^constant$|^word$|^name$|^implicit_parameter$|^preproc_arg$")
_STRING = re.compile(r"^string_(?:content|fragment)$")
_AFTER_A_DOT = re.compile(rb"(?:(?<!\.\.)\.|->|::|\\)\s*$")
_CALLED = re.compile(rb"\s*(?:(?:::)?<[^()\n]{0,200}>)?\s*[({]")
_LABELLED = re.compile(r"argument|keyed_element|field_initializer|element_value_pair|labeled_|field_pattern")
_ENUM_MEMBER = re.compile(r"^enum(?:erator|_(?:variant|entry|member_declaration|constant|case|assignment))$")
_BLOCK = re.compile(r"block$|^compound_statement$|^statements$|^(?:if|for|for_in|while)_(?:statement|expression)$")
# Functions that take an object and then the name of its member.
_REFLECTS = re.compile(r"(?:attr|\.object|spyOn|\.stub|\.spy|method_exists)$")
# Here `a.name` is a field, whatever methods `a` has.
_FIELDS_APART = ("java", "kotlin", "rust", "php")
_HOW_FAR_UP = 6
_LOOK_BACK = 200
_MOST_VARIABLES = 64  # of one name in one scope


class Mention(NamedTuple):
    offset: int  # in the text, in characters
    scope: str
    meaning: Expr
    is_member: bool = False  # it follows a dot, or declares a type's member
    is_called: bool = False
    is_type: bool = False  # it stands where no function can
    is_field: bool = False  # it stands where no method can
    is_data: bool = False  # it is compared, added or indexed, as no method would be
    is_label: bool = False  # it is never looked up, like a key
    is_method: bool = False  # it defines one
    is_property: bool = False  # it defines one
    overrides: bool = False  # a definition that is marked as overriding another
    is_text: bool = False  # in a string that is code only if it turns out to mean the symbol
    key: Expr | None = None  # in the shorthand `{ name }`, what it means as the key


class Mentions(NamedTuple):
    facts: Facts
    imports: list[Expr]
    found: list[Mention]


def pattern_for(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")


def mentions_of(language: Language, source: str, name: str, *, is_fixture: bool = False) -> Mentions:
    """With `is_fixture`, a test's parameter of that name means it."""
    finder = _Finder(language, source, name, is_fixture)
    found, position, counted = [], 0, 0
    for match in pattern_for(name).finditer(source):
        position, counted = position + len(source[counted : match.start()].encode()), match.start()
        if mention := finder.mention_at(position):
            found.append(mention._replace(offset=match.start()))
    imports = [expr for use, _, _, expr, _, _ in finder.references if use is Use.IMPORT]
    stored = "vue" if language is PAGE else language.name  # a page's scripts are resolved as a component's are
    return Mentions(dict(finder.facts) | {key("", facts.LANGUAGE): [stored]}, imports, found)


def dotted_path(before: str, name: str) -> Expr | None:
    """What a string or a setting such as `shop.cli:main` means to Python, from the text before its last name."""
    found = re.search(r"""(?:^|["'=\s])([A-Za-z_][\w.]*)[.:]\Z""", before)
    if not found:
        return None
    steps = found[1].split(".")
    splits = (facts.dotted(steps[at:], [facts.MODULE, ".".join(steps[:at])]) for at in range(len(steps), 0, -1))
    return [facts.MEMBER, [facts.FIRST, *splits], name]


class _Finder(Outliner):
    def __init__(self, language: Language, source: str, name: str, is_fixture: bool) -> None:
        super().__init__(grammar_of(language), source)
        self._language, self._name, self._is_fixture = language, name, is_fixture
        self._notes: dict[int, tuple[Scope, Expr]] = {}
        self._variables: defaultdict[str, list[Node]] = defaultdict(list)  # by scope
        self._binds_in: dict[int, Scope] = {}
        self._root = self.run_query()

    def note(self, token: Node | None, meaning: Expr) -> None:
        if token is not None:
            self._notes[token.id] = (self.scope, meaning)

    def note_variable(self, token: Node) -> None:
        if text(token) == self._name:
            self._variables[self.scope.key].append(token)
            self._binds_in[token.id] = self.scope

    def mention_at(self, start: int) -> Mention | None:
        end = start + len(self._name.encode())
        token = self._root.descendant_for_byte_range(start, end)
        if token is None or self._source[start:end] != self._name.encode():
            return None
        self.scope = self.scope_at(token)
        before = self._source[max(0, start - _LOOK_BACK) : start]
        if _STRING.search(token.type) or token.type == "simple_symbol":
            return self._in_string(token, start)
        if not _WORD.search(token.type) or (
            token.end_byte - token.start_byte != end - start and token.type != "preproc_arg"
        ):
            return None
        if token.type == "word" and not self._is_shell_function(token):
            return None
        follows_dot = self._follows_dot(token, before)
        scope, meaning = self._noted(token) or (self._member(token) if follows_dot else self._bare(token))
        is_called = bool(_CALLED.match(self._source, end))
        mention = Mention(0, scope.key, meaning, follows_dot, is_called)
        if meaning[0] == facts.DEFINITION:
            kind, _, flags = self.facts[key(meaning[1], facts.ABOUT)]
            is_method, is_property = kind == "method", facts.PROPERTY in flags
            return mention._replace(is_method=is_method, is_property=is_property, overrides=self._overrides(token))
        is_path = before.rstrip().endswith(b"::") or "import" in _types_above(token)
        is_before_a_path = self._language.name == "rust" and self._source.startswith(b"::", end) and not is_called
        is_read = not is_called and not is_path and token.id not in self._notes
        return self._as_shorthand(token) or mention._replace(
            is_member=follows_dot or meaning[:2] == [facts.MEMBER, facts.SELF],
            is_type=token.type == "type_identifier" or is_before_a_path or _is_go_key(token),
            is_field=is_read and self._language.name in _FIELDS_APART,
            is_data=follows_dot and _is_data(token),
            is_label=self._not_a_name(token) is not None,
        )

    def _follows_dot(self, token: Node, before: bytes) -> bool:
        if token.type == "preproc_arg":
            return bool(_AFTER_A_DOT.search(before))
        joint = next((one.prev_sibling for one in (token, *islice(ancestors(token), 2)) if one.prev_sibling), None)
        if joint is None or "comment" in joint.type or not _AFTER_A_DOT.search(before):
            return False
        is_arrow = text(joint) == "->"  # which elsewhere starts a return type or a lambda's body
        return (
            text(joint).endswith((".", "::", "\\", "->"))
            and not text(joint).endswith("..")
            and (not is_arrow or self._language.name == "php" or token.type == "field_identifier")
        )

    def _as_shorthand(self, token: Node) -> Mention | None:
        if token.type != "shorthand_property_identifier" and _types_above(token, 1) != "shorthand_field_initializer":
            return None
        scope, value = self._bare(token)
        # A component's markup goes by the key, so there the key follows its value.
        own = None if self._language.name == "vue" else self._notes.get(token.id, (scope, facts.LABEL))[1]
        return Mention(0, scope.key, value, key=own)

    def _is_shell_function(self, token: Node) -> bool:
        """As a definition, a command, or the argument of one that runs it."""
        command = text(part(token.parent, "name")) if token.parent else ""
        return _types_above(token, 1) in ("command_name", "function_definition") or command in ("trap", "time")

    def _overrides(self, token: Node) -> bool:
        holder = next((above for above in ancestors(token) if above.id in self._defined), token)
        block = holder.parent.parent if holder.parent else None
        if block is not None and block.type == "impl_item":
            return part(block, "trait") is not None
        start = (
            holder.parent.start_byte
            if _types_above(holder, 1) == "decorated_definition" and holder.parent
            else holder.start_byte
        )
        return bool(re.search(rb"(?i)\boverride\b", self._source[start : token.start_byte]))

    def _noted(self, token: Node) -> tuple[Scope, Expr] | None:
        for node in (token, *islice(ancestors(token), _HOW_FAR_UP)):
            if node.id in self._notes:
                scope, meaning = self._notes[node.id]
                if meaning[0] == facts.DEFINITION:
                    if node.end_byte == token.end_byte:
                        return scope, meaning
                    continue  # the `Type` of `Type::method`
                return scope, (meaning if node == token else self._step_of(meaning, node, token)) or facts.LABEL
        return None

    def _step_of(self, expr: Expr, node: Node, token: Node) -> Expr | None:
        """The part of a node's expression that ends with the token."""
        after = self._source[token.end_byte : min(node.end_byte, token.end_byte + _LOOK_BACK)].decode(errors="replace")
        later = len(pattern_for(self._name).findall(re.split(r"[(<{]", after)[0]))
        while len(expr) > 1 and expr[0] not in (facts.MODULE, facts.DEFINITION, facts.OBJECT, facts.WITHIN):
            is_name = expr[0] in (facts.NAME, facts.DECLARED)
            if (is_name and expr[1] == self._name) or (expr[0] == facts.MEMBER and expr[2] == self._name):
                if not later:
                    return expr
                later -= 1
            if is_name:
                break
            expr = expr[1]
        return None

    def _member(self, token: Node) -> tuple[Scope, Expr]:
        scope = self.scope
        for node in islice(ancestors(token), _HOW_FAR_UP):
            self.scope = scope
            whole = self.expr(node)
            if (found := self._step_of(whole, node, token)) and found[0] == facts.MEMBER:
                if self._language.name == "vue" and found[1] == facts.SELF and key("", self._name) in self.facts:
                    return self.top, [facts.NAME, self._name]
                return scope, found
            if whole[0] == facts.MEMBER and whole[2] == f"${self._name}":  # a property in PHP
                return scope, facts.LABEL
            if node.type.endswith(("token_tree", "statement", "arguments", "argument_list")):
                break
        flat = self.path_ending_in(token) if token.type != "preproc_arg" else facts.UNKNOWN
        return scope, flat if flat[0] == facts.MEMBER else [facts.MEMBER, facts.UNKNOWN, self._name]

    def _bare(self, token: Node) -> tuple[Scope, Expr]:
        name, start = self._name, self._binds_in.get(token.id) or self.scope_at(token)
        if token.id not in self._binds_in and (special := self._not_a_name(token)):
            return start, special
        is_imported = any(binding[0] == facts.MEMBER for binding in self.facts.get(key("", name), ()))
        if self._language.name == "java" and not is_imported and _CALLED.match(self._source, token.end_byte):
            return start, [facts.DECLARED, name]  # no variable hides a method
        scope: Scope | None = start
        while scope:
            bindings = self.facts.get(key(scope.key, name), [])
            if bindings and (scope.kind not in TYPE_KINDS or scope is start or self.grammar.implicit_self):
                if meaning := self._bound_in(scope, bindings, token):
                    return scope, meaning
                start = scope.parent or scope
            scope = scope.parent
        return start, [facts.DECLARED if token.type == "type_identifier" else facts.NAME, name]

    def _bound_in(self, scope: Scope, bindings: list[Expr], token: Node) -> Expr | None:
        """None if the scope's variable does not reach the token."""
        variables = [one for one in self._variables[scope.key] if one.id not in self._notes]
        defined = [binding for binding in bindings if binding[0] == facts.DEFINITION]
        imported = [binding for binding in bindings if binding[0] == facts.MEMBER and binding[2] == self._name]
        reaching = [one for one in variables[:_MOST_VARIABLES] if one == token or self._reaches(one, token)]
        if scope.kind not in TYPE_KINDS and any(self._block_of(one) for one in reaching):
            return facts.LABEL
        if defined or (imported and (not variables or scope is self.top)):
            if scope.kind in TYPE_KINDS and self._is_constructor_name(scope):
                return None
            return [facts.EITHER, *defined, *imported]
        if self._is_fixture and bindings[0][:2] == [facts.FIRST, [facts.RESULT, [facts.DECLARED, self._name]]]:
            return [facts.FIRST, *(choice[1] for choice in bindings[0][1:3])]
        if scope is self.top:  # importers see its value, so it is judged by that too
            return [facts.NAME, self._name, "", list(range(len(bindings)))]
        if token.id not in self._binds_in and variables and not reaching:
            return None
        return [facts.MEMBER, facts.SELF, self._name] if scope.kind in TYPE_KINDS else facts.LABEL

    def _is_constructor_name(self, scope: Scope) -> bool:
        return self.grammar.constructor == "" and scope.key.partition("#")[0].rpartition(".")[2] == self._name

    def _reaches(self, variable: Node, token: Node) -> bool:
        scope = self._binds_in[variable.id]
        if token.type == "type_identifier":
            return False
        if self.scope_at(token) is scope:
            holder = next((one for one in islice(ancestors(variable), 3) if one.named_child_count > 1), variable)
            is_own_value = holder.type.endswith(("declaration", "declarator", "assignment", "parameter", "_spec"))
            if is_own_value and holder.start_byte <= token.start_byte < holder.end_byte:
                return False
            if token.start_byte < variable.start_byte and scope.kind in ("function", "method"):
                return False
        block = self._block_of(variable)
        return block is None or block.start_byte <= token.start_byte < block.end_byte

    def _block_of(self, variable: Node) -> Node | None:
        """The block inside its scope that a variable is confined to, if any."""
        is_var = self._language.family == "javascript" and "variable_declaration" in _types_above(variable, 2)
        if is_var or self._language.family in ("python", "ruby", "php"):
            return None
        inside = takewhile(lambda above: above.id not in self._defined, ancestors(variable))
        return next((above for above in inside if _BLOCK.search(above.type)), None)

    def _not_a_name(self, token: Node) -> Expr | None:
        """A word that is not looked up: a label, a key, or the declaration of a member."""
        above = _types_above(token, 1)
        if above == "method_signature":
            return [facts.MEMBER, facts.SELF, self._name]
        if above == "function_declarator":  # a prototype
            return None
        if token.type in (
            "property_identifier",
            "field_identifier",
            "statement_identifier",
            "shorthand_field_identifier",
        ):
            return facts.LABEL
        if (
            above in ("value_argument_label", "namespace_name", "const_element")
            or (
                _ENUM_MEMBER.match(above)
                and _CALLED.match(self._source, token.end_byte) is None
                and token.prev_named_sibling is None
            )
            or above == "enum_variant"
        ):
            return facts.LABEL
        whole = token.parent if above == "literal_element" and token.parent else token
        sign = whole.next_sibling.type if whole.next_sibling and whole.prev_sibling is None else ""
        if _is_go_key(token):
            return [facts.MEMBER, self.expr(list(islice(ancestors(whole), 3))[-1]), self._name]
        if sign in (":", "=") and _LABELLED.search(_types_above(whole, 1)):
            return facts.LABEL
        if sign == "=" and _types_above(whole, 2) == "assignment_expression initializer_expression":
            return [facts.MEMBER, facts.UNKNOWN, self._name]
        return None

    def _in_string(self, token: Node, start: int) -> Mention | None:
        literal = token if token.type == "simple_symbol" else token.parent or token
        is_whole = text(token).lstrip(":") == self._name
        if is_whole and (owner := self._reflected(literal)):
            return Mention(0, self.scope.key, [facts.MEMBER, owner, self._name], is_member=True, is_called=True)
        if self._language.family != "python":
            return None
        above = list(islice(ancestors(literal), _HOW_FAR_UP))
        before = self._source[max(token.start_byte, start - _LOOK_BACK) : start].decode(errors="replace")
        is_listed = is_whole and any(
            self._source.startswith(b"__all__", one.start_byte) for one in above[:3] if one.parent
        )
        is_cast = (
            literal.prev_named_sibling is None and len(above) > 1 and text(part(above[1], "function")).endswith("cast")
        )
        is_annotation = any(one.type == "type" for one in above) and not any(
            re.match(r"[\w.]*(?:Literal|Annotated)\[", text(one)[:40]) for one in above[:3]
        )
        if is_listed or is_cast or is_annotation:
            steps = re.split(r"[^\w.]", before)[-1].split(".")[:-1]
            scope, meaning = (self.scope, facts.dotted([*steps, self._name])) if steps else self._bare(token)
            return Mention(0, scope.key, meaning, is_text=True)
        path = dotted_path(before, self._name) if re.fullmatch(r"[\w.:]+", text(token)[:_LOOK_BACK]) else None
        return Mention(0, "", path, is_member=True, is_text=True) if path else None

    def _reflected(self, literal: Node) -> Expr | None:
        """The object whose member a string or a symbol names, as in `getattr(a, "name")` and `a["name"]`."""
        holder = literal.parent
        if holder is None:
            return None
        if literal.type == "simple_symbol":
            call = holder.parent
            if holder.type == "block_argument" or text(part(call, "method") if call else None).endswith(
                ("send", "method", "respond_to?", "try")
            ):
                return facts.UNKNOWN
            return facts.SELF if self.scope.kind in TYPE_KINDS and holder.type != "hash" else None
        if holder.type == "subscript_expression" and self._language.family == "javascript":
            return self.expr(part(holder, "object"))
        argument = holder if holder.type in ("argument", "array_element_initializer") else literal
        first, call = argument.prev_named_sibling, argument.parent.parent if argument.parent else None
        if first is None or call is None:
            return None
        if holder.type == "array_element_initializer":  # PHP's [$this, 'name']
            return self.expr(first) if text(first).endswith(("$this", "::class")) else None
        is_reflection = _REFLECTS.search(text(part(call, "function"))[-40:])
        return self.expr(part(first, -1) if first.type == "argument" else first) if is_reflection else None


def _is_go_key(token: Node) -> bool:
    """In `T{Name: value}`, where it may name an embedded type."""
    is_element = _types_above(token, 4) == "literal_element keyed_element literal_value composite_literal"
    return is_element and token.parent is not None and token.parent.prev_sibling is None


def _is_data(member: Node) -> bool:
    user = member.parent.parent if member.parent else None
    if user is None or user.type not in ("comparison_operator", "binary_operator", "binary_expression", "subscript"):
        return False
    return text(part(user, "operator")) not in ("&&", "||", "??") and not re.search(
        rb"None|null|undefined", user.text or b""
    )


def _types_above(node: Node, count: int = 3) -> str:
    return " ".join(above.type for above in islice(ancestors(node), count))
