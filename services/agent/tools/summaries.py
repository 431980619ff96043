"""Summaries that are read off the syntax, with no model."""

import os

from hearth.configs.errors import HearthError
from hearth.services.agent.context.tool import Text, tool
from hearth.services.agent.safety.undo.journal import printable
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of, load
from hearth.services.agent.tools.git import changes_of
from hearth.services.agent.tools.reading import open_document
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.diffs import FileDiff, files_of
from hearth.services.lib.masking.placeholders import mask
from hearth.services.lib.syntax.languages import language_of, outline_of
from hearth.services.lib.syntax.outline import Symbol

_MOST_ITEMS = 40


@tool("LOOK")
def summarize_file(ctx: ToolContext, path: Text) -> str:
    """Summarize a file: its purpose, and its main definitions or headings."""
    document = open_document(ctx, path)
    text, language = printable(mask(document.text)), language_of(document.name, document.text)
    outline = outline_of(document.name, language, text)
    items = [
        f"{s.start}: {s.signature or s.qualified}" + (f" - {s.doc.splitlines()[0]}" if s.doc.strip() else "")
        for s in outline.symbols
        if s.parent < 0 or outline.symbols[s.parent].parent < 0
    ]
    items = items or list(dict.fromkeys(chunk.heading for chunk in outline.chunks if chunk.heading))
    items = items or [line[:200] for line in text.split("\n") if line.strip()][:5]
    rest = [f"and {len(items) - _MOST_ITEMS} more"] if len(items) > _MOST_ITEMS else []
    about = f"{document.name}: {language.name}, {len(lines_of(text)):,} lines. {outline.doc.partition(chr(10))[0]}"
    return "\n".join([about.strip(), *items[:_MOST_ITEMS], *rest])


def _touched(ctx: ToolContext, folder: str, file: FileDiff) -> list[Symbol]:
    """The innermost symbols that the hunks fall in, as the file is now."""
    try:
        path = ctx.paths.for_reading(os.path.join(folder, file.path))
        symbols = syntax.symbols_of(file.path, load(path, file.path).text) if ctx.paths.inside(path) else []
    except (HearthError, OSError):
        return []
    spans = [(hunk.new_start, hunk.new_start + max(len(hunk.after), 1) - 1) for hunk in file.hunks]
    hit = {at for at, s in enumerate(symbols) if any(s.start <= last and first <= s.end for first, last in spans)}
    return [symbols[at] for at in sorted(hit - {symbols[at].parent for at in hit})]


@tool("LOOK", if_empty="Nothing differs. Staged changes need staged: true.")
def summarize_diff(ctx: ToolContext, ref: str = "", staged: bool = False, folder: Text = ".") -> str:
    """Summarize git changes: the lines added and removed in each file, and the symbols touched."""
    lines = []
    for file in files_of(changes_of(ctx, ref, staged, "", folder, "--unified=0")):
        # For a range of commits the files on disk say nothing.
        names = [symbol.qualified for symbol in _touched(ctx, folder, file)] if ".." not in ref else []
        signs = [line.sign for hunk in file.hunks for line in hunk.lines]
        state = "binary" if (file.kind, file.state) == ("binary", "changed") else file.state
        where = f" in {', '.join(names[:12])}" if names else ""
        lines.append(f"{file.path}: {state}, +{signs.count('+')} -{signs.count('-')}{where}")
    return "\n".join(lines)
