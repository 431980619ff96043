"""Takes secrets out of text for good, for logs, memory and messages. For text that a model reads, see `masking`."""

from hearth.services.lib.masking.detection import MARK, replaced
from hearth.services.lib.masking.placeholders import PLACEHOLDER

__all__ = ["MARK", "redact"]


def redact(text: str) -> str:
    """Line numbers do not change."""
    return PLACEHOLDER.sub(MARK, replaced(text, lambda _: MARK))
