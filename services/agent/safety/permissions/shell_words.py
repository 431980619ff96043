"""Reading a shell line into the simple commands that it would run, with quotes and known variables resolved."""

import codecs
import functools
import re
import shlex
import time
from collections.abc import Iterator
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from hearth.services.agent.safety.permissions import plain_lines
from hearth.services.lib.syntax.grammar import text

UNKNOWN = "\ufffc"  # stands for what only running the line would tell
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MOST_WORDS = 256
_LONGEST_VALUE = 4096
_SURELY_QUICK, _CHUNK = 1000, 64  # bytes
# Joins lines, but not after an escaped backslash or in a comment, where the line does end.
_CONTINUED = re.compile(r"""(?s)(\\[^\n]|'[^'\n]*'|"[^"\\\n]*"|(?<!\S)#[^\n]*)|\\\n""")
_SUBSTITUTED = re.compile(r"(?s)\\.|`([^`]*)`|\$\((?!\()([^()]*)\)")


class Simple(NamedTuple):
    words: list[str]
    piped: bool  # its input is another command's output
    fed: list[str]  # its here-documents, and what an `echo` pipes into it
    assigns: bool  # it has variables set for it alone


@functools.cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def descendants(root: Node) -> Iterator[Node]:
    stack = [root]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.named_children)


class Budget:
    """The parser's time can grow with the square of a line's length, and so can that of reading its tree."""

    def __init__(self, seconds: float) -> None:
        self._until = time.thread_time() + seconds

    @property
    def spent(self) -> bool:
        return time.thread_time() > self._until

    def check(self) -> None:
        if self.spent:
            raise TimeoutError


def _parsed(source: str, budget: Budget) -> Node:
    parser, data = Parser(_language()), _CONTINUED.sub(r"\1", source).encode(errors="replace")
    if len(data) > _SURELY_QUICK:  # a trial, in which the text ends when the time does
        parser.parse(lambda at, _: b"" if budget.spent else data[at : at + _CHUNK])
        budget.check()
    return parser.parse(data).root_node


def has_background_part(source: str) -> bool:
    """Whether it starts something with `&`. It is for a line that has been examined, and so is quick to parse."""
    if "&" not in source:
        return False
    nodes = descendants(_parsed(source, Budget(float("inf"))))
    return any(child.type == "&" for node in nodes if node.type != "binary_expression" for child in node.children)


class Line:
    def __init__(self, source: str, variables: dict[str, str], budget: Budget) -> None:
        root = _parsed(source, budget)
        self.variables = variables
        self.commands: list[Simple] = []
        self.written: list[str] = []  # the targets of its redirections
        self.plain = not root.has_error  # whether its commands tell all that it does
        self.forks_itself = False
        self.substituted: list[str] = []  # lines that it runs from places where the parser sees only text
        parsed: list[list[str]] = []
        for node in descendants(root):
            budget.check()
            if node.type == "variable_assignment":
                self.plain = False
                value = self._value(node.child_by_field_name("value"))
                variables[text(node.child_by_field_name("name"))] = value[:_LONGEST_VALUE]
            elif node.type == "for_statement":
                values = " ".join(map(self._value, node.children_by_field_name("value")))
                variables[text(node.child_by_field_name("variable"))] = values[:_LONGEST_VALUE]
            elif node.type == "command":
                self.commands.append(self._simple(node))
                parsed.append(list(map(text, _parts(node))))
            elif node.type == "file_redirect" and ">" in text(node):
                targets = node.children_by_field_name("destination")
                self.written += [self._value(target) for target in targets if target.type != "number"]
            elif node.type == "function_definition":
                self.plain = False
                self.forks_itself |= self._calls_itself_in_parallel(node)
            elif node.type == "expansion" or (node.type == "heredoc_body" and _expands(node)):
                self.substituted += filter(None, map("".join, _SUBSTITUTED.findall(text(node))))
        self._read_again(source, parsed)
        if root.has_error:  # the shell may understand what the parser does not, so it is also read crudely
            for piece in re.split(r"[;&|()`\n]", re.sub(r"[\"'\\]", "", source)):
                words = [word for written in piece.split() for word in expand_braces(written)]
                self.commands.append(Simple(words, False, [], False))

    def _read_again(self, source: str, parsed: list[list[str]]) -> None:
        second = plain_lines.read(source)
        self.plain = self.plain and second == (parsed, False)
        if second and ")" not in source:  # or the words of a pattern or an array would pass for commands
            known = set(map(tuple, parsed))
            missed = (shlex.split(" ".join(words)) for words in second.commands if tuple(words) not in known)
            self.commands += (Simple(words, False, [], False) for words in missed)

    def _calls_itself_in_parallel(self, function: Node) -> bool:
        name = text(function.child_by_field_name("name"))
        inside = list(descendants(function))
        recursive = any(node.type == "command_name" and self._value(node) == name for node in inside)
        return recursive and any(child.type in ("|", "|&", "&") for node in inside for child in node.children)

    def _words(self, command: Node) -> list[str]:
        words: list[str] = []
        for node in _parts(command):
            value, written = self._value(node), text(node)
            if any(quote in written for quote in "\"'\\"):
                words.append(value)
            else:
                words += [word for piece in value.split() for word in expand_braces(piece)]
        return words

    def _simple(self, command: Node) -> Simple:
        whole = command.parent if command.parent and command.parent.type == "redirected_statement" else command
        fed = [
            text(node) if node.type == "heredoc_body" else self._value(node.named_children[-1])
            for node in descendants(whole)
            if node.type == "heredoc_body" or (node.type == "herestring_redirect" and node.named_children)
        ]
        before = whole.prev_named_sibling if whole.parent and whole.parent.type == "pipeline" else None
        if before is not None and (echoed := self._echoed(before)) != UNKNOWN:
            fed.append(echoed)
        assigns = any(child.type == "variable_assignment" for child in command.children)
        return Simple(self._words(command), before is not None, fed, assigns)

    def _echoed(self, command: Node) -> str:
        words = self._words(command) if command.type == "command" else []
        if words[:1] in (["echo"], ["printf"], ["which"]):
            return " ".join(words[2:] if words[1:2] in (["-n"], ["-e"]) else words[1:])
        return UNKNOWN

    def _value(self, node: Node | None) -> str:
        if node is None:
            return ""
        written = text(node)
        match node.type:
            case "word" | "number" | "string_content":
                return re.sub(r"\\(.)", r"\1", written)
            case "raw_string":
                return written[1:-1]
            case "ansi_c_string":
                return codecs.decode(written[2:-1].encode("ascii", "backslashreplace"), "unicode_escape", "replace")
            case "string" | "concatenation" | "command_name" | "translated_string":
                return "".join(self._value(child) for child in node.children if child.type != '"')
            case "simple_expansion" | "expansion":
                name = re.fullmatch(r"\$\{?(\w+)(?::?[-=?](.*))?\}?", written.removesuffix("}"))
                return self.variables.get(name[1], name[2] or UNKNOWN) if name else UNKNOWN
            case "command_substitution" if node.named_child_count == 1:
                return self._echoed(node.named_children[0])
        return UNKNOWN if node.is_named else written


def _parts(command: Node) -> list[Node]:
    return [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]


def _expands(body: Node) -> bool:
    """A here-document is mere text if its end mark is quoted."""
    marks = [text(node) for node in body.parent.children if node.type == "heredoc_start"] if body.parent else []
    return not re.search(r"""["'\\]""", "".join(marks))


def expand_braces(word: str) -> list[str]:
    done: list[str] = []
    pending = [word]
    while pending and len(done) + len(pending) < _MOST_WORDS:
        word = pending.pop()
        if found := _BRACES.search(word):
            pending += [word[: found.start()] + part + word[found.end() :] for part in reversed(found[1].split(","))]
        else:
            done.append(word)
    return done + ([UNKNOWN] if pending else [])
