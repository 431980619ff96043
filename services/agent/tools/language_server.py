"""Tools that ask a language server, which knows types and installed libraries where the index knows only names."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from hearth.bus.contract import Context
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.services.agent.context.tool import Text, tool
from hearth.services.agent.safety.paths import real
from hearth.services.agent.tools.document import load
from hearth.services.agent.tools.lsp.choice import commands_for, language_id
from hearth.services.agent.tools.lsp.places import characters_in, path_of, units_in
from hearth.services.agent.tools.syntax import parse
from hearth.services.agent.tools.tool_context import ToolContext

Place = Annotated[int, Meta(ge=0, le=10_000_000)]  # from 1; 0 leaves it open
_MOST_TRIES = 8
_MOST_RESULTS = 200
_PREVIEW_CHARACTERS = 160
_SEVERITIES = {1: "error", 2: "warning", 3: "note", 4: "hint"}
_NOTHING = "The language server knows nothing of that. Give the line of a use in code, or try graph or grep."


def _missing(context: Context) -> str:
    advice = "Name a server: `hearth config set lsp.servers 'python: jedi-language-server'`."
    return "" if context.settings.lsp.servers else advice


@contextlib.contextmanager
def _understood() -> Iterator[None]:
    try:
        yield
    except (TypeError, KeyError, AttributeError, ValueError):
        raise HearthError("The language server's reply does not follow the protocol. Try another server.") from None


def _opened(ctx: ToolContext, written: str) -> tuple[Path, str, str]:
    path = ctx.readable(written)
    name = ctx.paths.name(path)
    return path, name, load(path, name).text.encode(errors="replace").decode()


def _positions(name: str, text: str, symbol: str, line: int, column: int) -> list[tuple[int, str]]:
    """A model cannot count columns, so it names the symbol. Gives each mention's line, and the text before it."""
    lines = text.split("\n")
    if line > len(lines):
        raise UsageError(f"{name} has only {len(lines):,} lines.")
    if line and column:
        found = [(line - 1, column - 1)]
    elif not (symbol := symbol.strip().removesuffix("()")):
        raise UsageError("Give the symbol's name, or a line and a column.")
    else:
        last = re.split(r"\.|::|->", symbol)[-1] or symbol
        numbers = [line - 1] if line else range(len(lines))
        found = []
        for wanted in dict.fromkeys((symbol, last)):
            pattern = re.compile(rf"(?<![\w$]){re.escape(wanted)}(?![\w$])")
            every = ((n, match.end() - len(last)) for n in numbers for match in pattern.finditer(lines[n]))
            found = found or list(itertools.islice(every, _MOST_RESULTS))
        if not found:
            place = f"line {line} of {name}" if line else name
            raise HearthError(f"'{symbol[:100]}' is not in {place}. Find where it is with grep.")
        found = (_in_code(name, text, found) or found)[:_MOST_TRIES]
    return [(number, lines[number][:at]) for number, at in found]


def _in_code(name: str, text: str, places: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Asked about a word in a comment or a string, a server may answer for something else."""
    root, lines, kept = parse(name, text), text.split("\n"), []
    for number, at in places if root else ():
        point = (number, len(lines[number][:at].encode()))
        node = root and root.descendant_for_point_range(point, (number, point[1] + 1))
        kept += [(number, at)] if node and not re.search("comment|string|heredoc", node.type) else []
    return kept


def _ask(ctx: ToolContext, method: str, written: str, symbol: str, line: int, column: int, **more: Any) -> Any:
    from hearth.services.agent.tools.lsp.pool import borrowed  # and pygls, which is slow to load

    path, name, text = _opened(ctx, written)
    positions, offered = _positions(name, text, symbol, line, column), False
    for command in commands_for(name, text, ctx.settings):
        with borrowed(ctx, command) as (server, patience):
            if server.can(method):
                offered = True
                with server.showing(path, language_id(name, text), text) as document:
                    for number, before in positions:
                        at = len(before) if server.counts_characters else units_in(before)
                        position = {"line": number, "character": at}
                        result = server.ask(method, {"textDocument": document, "position": position} | more, patience)
                        if result and (method != "hover" or _text_of(result["contents"])):
                            return result
    if offered:
        return None
    raise HearthError(f"No language server for {name} offers {method}. Use graph or grep.", Code.UNAVAILABLE)


def _places(ctx: ToolContext, result: Any) -> str:
    """Each with its line of code, unless the file lies outside the workspace, where reading is asked about."""
    found = set()
    for place in result if isinstance(result, list) else [result] if result else []:
        uri, span = place.get("targetUri") or place["uri"], place.get("targetSelectionRange") or place["range"]
        path = path_of(uri)
        if not (path and ctx.paths.private(real(path))):
            found.add((ctx.paths.name(real(path)) if path else uri, int(span["start"]["line"])))
    if len(found) > _MOST_RESULTS:
        ctx.more = f"Only {_MOST_RESULTS} of {len(found):,} places are shown."
    shown = []
    for name, places in itertools.groupby(sorted(found)[:_MOST_RESULTS], key=lambda place: place[0]):
        lines: list[str] = []
        if not name.startswith("/"):
            with contextlib.suppress(OSError, HearthError):
                lines = load(ctx.paths.workspace / name, name).text.split("\n")
        for _, number in places:
            shown.append(f"{name}:{number + 1} {''.join(lines[number : number + 1]).strip()[:_PREVIEW_CHARACTERS]}")
    return "\n".join(line.rstrip() for line in shown)


def _text_of(contents: Any) -> str:
    if isinstance(contents, list):
        return "\n\n".join(filter(None, map(_text_of, contents)))
    return str(contents["value"] if isinstance(contents, dict) else contents or "").strip()


@tool("LOOK", missing=_missing, if_empty=_NOTHING)
def lsp_definition(ctx: ToolContext, path: Text, symbol: str = "", line: Place = 0, column: Place = 0) -> str:
    """Ask the language server where a symbol that a file uses is defined, in the project or in a library."""
    with _understood():
        return _places(ctx, _ask(ctx, "definition", path, symbol, line, column))


@tool("LOOK", missing=_missing, if_empty=_NOTHING)
def lsp_references(ctx: ToolContext, path: Text, symbol: str = "", line: Place = 0, column: Place = 0) -> str:
    """Ask the language server for every reference to a symbol that is in a file."""
    with _understood():
        return _places(ctx, _ask(ctx, "references", path, symbol, line, column, context={"includeDeclaration": True}))


@tool("LOOK", missing=_missing, if_empty=_NOTHING)
def lsp_hover(ctx: ToolContext, path: Text, symbol: str = "", line: Place = 0, column: Place = 0) -> str:
    """Ask the language server for the type, signature and documentation of a symbol that is in a file."""
    with _understood():
        result = _ask(ctx, "hover", path, symbol, line, column)
        return _text_of(result["contents"]) if result else ""


@tool("LOOK", missing=_missing, if_empty="That is no proof that the file is right. Run its tests or its compiler.")
def lsp_diagnostics(ctx: ToolContext, path: Text) -> str:
    """Ask the language servers for a file's errors and warnings, such as type errors."""
    from hearth.services.agent.tools.lsp.pool import borrowed  # and pygls, which is slow to load

    place, name, text = _opened(ctx, path)
    lines, found, heard = text.split("\n"), set(), False
    for command in commands_for(name, text, ctx.settings):
        with _understood(), borrowed(ctx, command) as (server, patience):
            problems = server.diagnostics(place, language_id(name, text), text, patience)
            heard |= problems is not None
            ctx.notices += [f"{server.name} said nothing about {name}."] if problems is None else []
            for problem in problems or ():
                number, units = problem["range"]["start"]["line"], problem["range"]["start"]["character"]
                at = units if server.counts_characters else characters_in("".join(lines[number : number + 1]), units)
                origin = f"{problem.get('source') or server.name} {problem.get('code') or ''}".strip()
                message = f"{' '.join(_text_of(problem['message']).split())} [{origin}]"
                found.add((problem.get("severity") or 1, number + 1, at + 1, message))
    if len(found) > _MOST_RESULTS:
        ctx.more = f"Only the worst {_MOST_RESULTS} of {len(found):,} problems are shown."
    shown = [f"{name}:{n}:{c} {_SEVERITIES.get(s, 'note')}: {text}" for s, n, c, text in sorted(found)[:_MOST_RESULTS]]
    return "\n".join(shown) or (f"No problems were found in {name}." if heard else "")
