"""The code of a Vue or Svelte component, or of a page: its scripts, and the expressions in its markup.

Everything else becomes spaces, so each name keeps its line and column, and one parse covers the file.
"""

import re
from collections.abc import Callable, Iterator

Spans = Iterator[tuple[int, int]]

_MARKUP = re.compile(rb"(?m)^[ \t]*(?:<[A-Za-z!]|\{[#@])")
_ATTRIBUTES = rb"""((?:"[^"]{0,2000}"|'[^']{0,2000}'|[^<>"'])*+)"""
_BLOCK = re.compile(
    rb"<!--.*?(?:-->|\Z)|<(script|style|i18n|docs)(?=[\s>])" + _ATTRIBUTES + rb"(?<!/)>(.*?)(?:</\1\s*>|\Z)",
    re.DOTALL | re.IGNORECASE,
)
_DATA = re.compile(rb"""\btype\s*=\s*["']?(?!module|(?:text|application)/(?:javascript|typescript|babel))\w""")
_COMPONENT = re.compile(rb"</?([A-Z][\w.]*)")
_QUOTED = rb"""=(?:"([^"]*)"|'([^']*)')"""
_VUE_BINDING = re.compile(rb"(?<=[\s(])(v-[\w-]+|[:@])[\w:.\[\]-]{0,80}" + _QUOTED)
_VUE_LOOP = re.compile(rb".*?\s(?:in|of)\s", re.DOTALL)
_MUSTACHE = re.compile(rb"\{\{((?:(?!\{\{|\}\}).)*+)\}\}", re.DOTALL)
_HANDLER = re.compile(rb"(?<=\s)(on[a-z]+)" + _QUOTED)
_BRACE = re.compile(rb"""[{}]|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'""")
_SVELTE_HEAD = re.compile(
    rb"\s*(?:[#@](?:if|each|await|key|html|render|attach|debug)\s|:else\s+if\s|@(?=const)|\.\.\.)?"
)
_SVELTE_TAIL = {b"#each": re.compile(rb"\sas\s"), b"#await": re.compile(rb"\s(?:then|catch)\b")}
_SVELTE_DIRECTIVE = re.compile(rb"(?<=\s)(?:use|transition|in|out|animate):([\w$.]+)")
_NEEDS_PARENTHESES = re.compile(rb"\s*(?:\{|(?:async\s+)?function\b)")
_BLANK = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))


def vue_code(text: str) -> str:
    return _code(text, _vue_expressions)


def svelte_code(text: str) -> str:
    return _code(text, _svelte_expressions)


def page_code(text: str) -> str:
    return _code(text, lambda markup: (found.span(found.lastindex or 0) for found in _HANDLER.finditer(markup)))


def _code(text: str, expressions: Callable[[bytes], Spans]) -> str:
    source = text.encode()
    if not _MARKUP.search(source):
        return text  # a piece of a script
    blank = source.translate(_BLANK)
    code, markup, spans = bytearray(blank), bytearray(source), []
    for block in _BLOCK.finditer(source):
        markup[block.start() : block.end()] = blank[block.start() : block.end()]
        if (block[1] or b"").lower() == b"script" and not _DATA.search(block[2]):
            start, end = block.span(3)
            code[start - 1 : end] = b";" + source[start:end]
            spans.append((end + 1, end + 1))
    # An expression lies between marks such as quotes, which give way to what sets it apart as a statement.
    for start, end in [*spans, *expressions(bytes(markup))]:
        mark = start - 2 if source[start - 1 : start] == b"\n" else start - 1
        if end <= len(source) and source[mark] != ord("\n"):
            code[mark:end] = b";" + source[mark + 1 : end]
            if _NEEDS_PARENTHESES.match(source, start, end) and mark > 0 and source[mark - 1] != ord("\n"):
                code[mark - 1 : mark + 1], code[end] = b";(", ord(")")
    return code.decode(errors="replace")


def _vue_expressions(markup: bytes) -> Spans:
    yield from (found.span(1) for pattern in (_COMPONENT, _MUSTACHE) for found in pattern.finditer(markup))
    for found in _VUE_BINDING.finditer(markup):
        start, end = found.span(found.lastindex or 0)
        if found[1] == b"v-for" and (head := _VUE_LOOP.match(markup, start, end)):
            yield head.end(), end
        elif found[1] not in (b"v-for", b"v-slot"):
            yield start, end


def _svelte_expressions(markup: bytes) -> Spans:
    yield from (found.span(1) for pattern in (_COMPONENT, _SVELTE_DIRECTIVE) for found in pattern.finditer(markup))
    end = 0
    while start := markup.find(b"{", end) + 1:
        depth = 1
        for mark in _BRACE.finditer(markup, start):
            depth += {b"{": 1, b"}": -1}.get(mark[0], 0)
            if not depth:
                end = mark.start()
                break
        else:
            return
        head = _SVELTE_HEAD.match(markup, start, end)
        if head and markup[head.end()] not in b"#:/":
            tail = _SVELTE_TAIL.get(head[0].strip())
            cut = tail.search(markup, head.end(), end) if tail else None
            yield head.end(), cut.start() if cut else end
