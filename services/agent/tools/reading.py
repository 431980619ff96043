"""Tools that read one file."""

from hearth.bus.messages.inference import ChooseModel, Generate, Message, Needs
from hearth.bus.messages.inference import Text as Said
from hearth.configs.errors import HearthError, UsageError
from hearth.services.agent.context.limits import SHORT_REPLY_TOKENS
from hearth.services.agent.context.tool import Count, Positive, Text, tool
from hearth.services.agent.tools import notebooks, syntax
from hearth.services.agent.tools.document import Document, lines_of, load
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.images import load_images
from hearth.services.lib.masking.placeholders import mask


def open_document(ctx: ToolContext, written: str) -> Document:
    path = ctx.readable(written)
    return load(path, ctx.paths.name(path))


def _numbered(ctx: ToolContext, document: Document, start: int, end: int) -> str:
    # The whole file is masked, since a part of a key does not look like one.
    lines = lines_of(mask(document.text))
    if start > max(len(lines), 1):
        raise HearthError(f"{document.name} has {len(lines):,} lines. Ask for one of those.")
    shown: list[str] = []
    room = ctx.settings.tools.output_characters
    for number in range(start, min(end, len(lines)) + 1):
        line = f"{number}\t{lines[number - 1]}"
        if (room := room - len(line)) < 0 and shown:
            ctx.more = f"The file has {len(lines):,} lines. Go on with start: {number}, or use extract_symbols."
            break
        shown.append(line)
    ctx.store.note_read(document.name, document.data)
    return "".join(shown)


@tool("LOOK", core=True, if_empty="The file is empty.")
def read_file(ctx: ToolContext, path: Text, start: Positive = 1, end: Positive = 10_000_000) -> str:
    """Read a text file, or a range of its lines."""
    if end < start:
        raise UsageError("`end` is before `start`. Lines count from 1, and both ends are included.")
    return _numbered(ctx, open_document(ctx, path), start, end)


@tool("LOOK", if_empty="The file is empty.")
def extract_context(ctx: ToolContext, path: Text, symbol: str = "", line: int = 0, around: Count = 10) -> str:
    """Read one symbol of a file, or the function around a line."""
    if bool(symbol) == (line > 0):
        raise UsageError("Give either `symbol`, or a `line` from 1.")
    document = open_document(ctx, path)
    document.text = notebooks.editable(document.name, document.text)
    if symbol:
        found = syntax.symbol_named(document.name, document.text, symbol)
        return _numbered(ctx, document, found.lead, found.end)
    if line > len(lines_of(document.text)):
        return _numbered(ctx, document, line, line)
    holders = [s for s in syntax.symbols_of(document.name, document.text) if s.start <= line <= s.end]
    if holders:
        inner = min(holders, key=lambda s: s.end - s.start)
        return _numbered(ctx, document, inner.lead, inner.end)
    return _numbered(ctx, document, max(1, line - around), line + around)


@tool("LOOK", if_empty="The file defines nothing, or Hearth has no parser for it. Use read_file.")
def extract_symbols(ctx: ToolContext, path: Text) -> str:
    """List the classes and functions of a file, with their lines and signatures."""
    document = open_document(ctx, path)
    symbols = syntax.symbols_of(document.name, document.text)
    return "\n".join(f"{s.start}-{s.end}\t{s.kind} {s.qualified}\t{s.signature}" for s in symbols)


@tool("LOOK", if_empty="The model said nothing. Ask another question.")
def view_image(ctx: ToolContext, path: Text, question: Text = "Describe this image.") -> str:
    """Show a picture or screenshot to a vision model, and return its answer."""
    images = load_images([str(ctx.readable(path))], ctx.notices.append)
    choice = ctx.request(ChooseModel(Needs(vision=True)))
    ctx.notices += [choice.notice] if choice.notice else []
    request = Generate([Message("user", question, images)], ctx.settings.inference.max_output or SHORT_REPLY_TOKENS)
    return "".join(event.text for event in ctx.generate(choice.model.reference, request) if isinstance(event, Said))
