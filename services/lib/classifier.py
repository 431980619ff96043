"""A linear support vector machine over a message's words, fitted on a file of labelled messages.

Names, quotes, paths and numbers count by their shape, so that it learns what is asked and not what it is asked of.
"""

import contextlib
import functools
import hashlib
import io
import random
import re
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearth.configs.errors import HearthError
from hearth.configs.textfile import write_atomically

MESSAGES = Path(__file__).with_name("messages.txt")  # what people say to an assistant for code
_EVERY_NTH = 8  # of those, as counterexamples; more would drown the others
_BUCKETS = 2**16
_EPOCHS, _REGULARITY = 6, 0.3
_SHARPNESS, _EVEN_TAG = 13, 0.3  # turn scores into probabilities, as fitted on messages that were held out
_STEM = 5  # letters
_WINDOW = 4  # words, within which two count as a pair
_OF_LETTERS, _OF_PAIRS = 0.7, 0.55
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n")
_SHAPES = [
    (re.compile(pattern), f" {shape} ")
    for pattern, shape in (
        (r""""[^"\n]*"|(?<!\w)'[^'\n]*'(?!\w)""", "QUOTE"),
        (r"(?<!\S)--?[a-zA-Z][\w-]*", "FLAG"),
        (r"(?<![\w./*-])[\w./*-]*\.(?:md|rst)\b", "DOCUMENT"),
        (r"(?<![\w./*-])[\w./*-]*\.(?:toml|json|ya?ml|ini|cfg)\b", "KEYFILE"),
        (r"(?<![\w./*-])[\w./*-]*\.(?:py|[jt]sx?|go|rs|sh|txt|c|java|rb)\b", "SRCFILE"),
        (r"\b\w+Error\b", "ERR"),
        (r"(?<![\w.:])[\w.:]*\w\(\)", "BARECALL"),
        (r"(?<![\w.:])[\w.:]*\w\([^()]*(?:QUOTE|\b\d)[^()]*\)", "VALUECALL"),
        (r"(?<![\w.:])[\w.:]*\w\([^()]*\)", "SIGCALL"),
        (r"\b[A-Z][A-Z0-9]*_[A-Z_0-9]+\b", "UPPERNAME"),
        (r"\b[A-Z][a-z]+[A-Z]\w+", "CAMELNAME"),
        (r"\b\w+_\w+|\b[a-z]+[A-Z]\w+", "IDENT"),
        (r"\d+(?:\.\d+)*", "NUM"),
    )
]


class Example(NamedTuple):
    label: str
    tags: list[str]  # each starts with +
    text: str


def examples_in(text: str) -> list[Example]:
    found = []
    for line in text.splitlines():
        if line and not line.startswith("#"):
            names, _, message = line.partition(" | ")
            label, *tags = names.split("+")
            found.append(Example(label, [f"+{tag}" for tag in tags], message.replace("\\n", "\n")))
    return found


def _features(text: str) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    letters = {
        f"C{padded[at : at + size]}"
        for padded in (f" {word} " for word in text.lower().split())
        for size in (3, 4, 5)
        for at in range(len(padded) - size + 1)
    }
    for pattern, shape in _SHAPES:
        text = pattern.sub(shape, text)
    words, every, sentence = set[str](), list[str](), list[str]()
    for part in _SENTENCE_END.split(text.lower().strip()):
        sentence = [word[:_STEM] for word in re.findall(r"[\w']+|[?,:]", part)]
        words.update(sentence, (f"F{word}" for word in sentence[:3]))
        words.update(f"{before} {word}" for before, word in zip(["^", *sentence], sentence, strict=False))
        every += sentence
    words.update((f"L{word}" for word in sentence[:2]), (f"E{word}" for word in sentence[-2:]))
    words.add(f"Q{sentence[:1]}{sentence[-1:] == ['?']}")
    pairs = {f"{word}_{later}" for at, word in enumerate(every) for later in every[at + 1 : at + 1 + _WINDOW]}
    values = {0: 0.3}
    for group, weight in ((letters, _OF_LETTERS), (pairs, _OF_PAIRS), (words, 1.0)):
        for one in sorted(group):
            values[zlib.crc32(one.encode(errors="replace")) % _BUCKETS] = weight / len(group) ** 0.5
    return np.fromiter(values, np.intp), np.fromiter(values.values(), np.float32)


def names_in(examples: Sequence[Example]) -> list[str]:
    """The labels, and then the tags."""
    return sorted({one.label for one in examples}) + sorted({tag for one in examples for tag in one.tags})


def fit(examples: Sequence[Example]) -> NDArray[np.float16]:
    """Each name against the rest, with squared hinge loss, by dual coordinate descent in a fixed order."""
    names = names_in(examples)
    rows = [(*_features(one.text), np.isin(names, [one.label, *one.tags])) for one in examples]
    weights, duals = np.zeros((_BUCKETS, len(names)), np.float32), np.zeros((len(rows), len(names)), np.float32)
    order, shuffler = list(range(len(rows))), random.Random(0)
    for _ in range(_EPOCHS):
        shuffler.shuffle(order)
        for at in order:
            buckets, values, wanted = rows[at]
            own = weights[buckets]
            dual = duals[at] + (wanted - values @ own - _REGULARITY * duals[at]) / (values @ values + _REGULARITY)
            dual = np.where(wanted, np.maximum(dual, 0), np.minimum(dual, 0))
            weights[buckets], duals[at] = own + np.outer(values, dual - duals[at]), dual
    return weights.astype(np.float16)


def predict(weights: NDArray[np.float16], names: Sequence[str], text: str) -> dict[str, float]:
    """The labels' probabilities add up to 1. Each tag has its own."""
    buckets, values = _features(text)
    labels = sum(not name.startswith("+") for name in names)
    scores = _SHARPNESS * (values @ weights[buckets].astype(np.float64))
    odds = np.exp(scores[:labels] - scores[:labels].max())
    tags = 1 / (1 + np.exp(_SHARPNESS * _EVEN_TAG - scores[labels:]))
    return dict(zip(names, [*(odds / odds.sum()).tolist(), *tags.tolist()], strict=True))


def _statements_as(label: str) -> bytes:
    said = (part for one in examples_in(MESSAGES.read_text("utf-8")) for part in _SENTENCE_END.split(one.text))
    statements = [part for part in said if part.strip() and not part.endswith("?")]
    return "".join(f"{label} | {part}\n" for part in statements[::_EVERY_NTH]).encode()


@functools.cache
def fitted(labelled: Path, cache: str, ordinary: str = "") -> Callable[[str], dict[str, float]]:
    """Fitting takes seconds, so the weights are kept until the messages or the code change.

    With `ordinary`, some sentences of MESSAGES are further examples of that label.
    """
    messages = labelled.read_bytes() + (_statements_as(ordinary) if ordinary else b"")
    examples = examples_in(messages.decode())
    version = hashlib.sha256(messages + Path(__file__).read_bytes()).hexdigest()[:12]
    path = Path(cache, f"classifier-{labelled.stem}-{version}.npy")
    try:
        weights = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError):
        weights, saved = fit(examples), io.BytesIO()
        np.save(saved, weights)
        with contextlib.suppress(OSError, HearthError):
            for old in path.parent.glob(f"classifier-{labelled.stem}-*.npy"):
                old.unlink()
            write_atomically(path, saved.getvalue())
    return functools.partial(predict, weights, names_in(examples))
