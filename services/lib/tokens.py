"""How many tokens a text has, where no model's tokenizer is at hand."""

import re

# For what is known only by its length. Prose has about four, and code about three.
CHARACTERS_PER_TOKEN = 3.5
_PIECES = re.compile(r" ?[A-Za-z]{1,6}|\s{1,8}|[\x00-\x7f]")


def tokens_in(text: str) -> int:
    """It errs high, so that what fits by this count fits the model."""
    other_bytes = len(text.encode(errors="replace")) - len(text.encode("ascii", "ignore"))
    return len(_PIECES.findall(text)) + (other_bytes + 1) // 2


def tokens_for(characters: int) -> int:
    return int(characters / CHARACTERS_PER_TOKEN)


def characters_for(tokens: int) -> int:
    return int(tokens * CHARACTERS_PER_TOKEN)
