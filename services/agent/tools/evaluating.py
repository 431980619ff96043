"""The evaluators, as a tool."""

from hearth.configs.errors import UsageError
from hearth.services.agent.context.tool import tool
from hearth.services.agent.tools import evaluators
from hearth.services.agent.tools.reading import open_document
from hearth.services.agent.tools.tool_context import ToolContext


@tool("LOOK")
def evaluate(ctx: ToolContext, reply: str = "", path: str = "", request: str = "") -> str:
    """Score a reply, or a file, for its code, security, fit to the request and style, with critique."""
    if bool(reply) == bool(path):
        raise UsageError("Give either `reply`, the text to score, or the `path` of a file.")
    if path:
        result = evaluators.evaluate_file(request, path, open_document(ctx, path).text)
    else:
        result = evaluators.evaluate(request, reply)
    parts = ", ".join(f"{name} {score:.2f}" for name, score in result.scores.items())
    return "\n".join([f"Score {result.score:.2f} ({parts})", *(f"- {line}" for line in result.critique)])
