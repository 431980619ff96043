"""How text becomes index words. Writer and reader both use this, so they always agree."""

import functools
import re

import apsw

TOKENIZER = "porter unicode61 remove_diacritics 2"
_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
_RUN = re.compile(r"\w+")
_CJK_RUN = re.compile(f"([{_CJK}]+)")
# "HTTPServer2Go" has the parts HTTP, Server, 2 and Go, and "getURLs" has get and URLs.
_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_LONGEST_WORD = 80
_SPACE_OUT = bytes(byte if chr(byte).isalnum() or byte == ord("_") else ord(" ") for byte in range(256))

STOP_WORDS = frozenset(
    """a about all also an and any are as at be been being by can could did do does doing done for from had has
    have how i if in into is it its me my of on or our please s should so some such t tell than that the
    their them then there these they this those to us was we were what when where whether which while who
    whom whose why will with would you your""".split()
)


def parts(identifier: str) -> list[str]:
    """The lower-case words of one identifier. CJK text has no spaces, so each pair of characters is a word."""
    if identifier.isascii():
        return [part.lower() for part in _PART.findall(identifier)]
    found = []
    for number, piece in enumerate(_CJK_RUN.split(identifier)):
        if number % 2:
            found += [piece[at : at + 2] for at in range(len(piece))]
        else:
            found += [part.lower() for part in _PART.findall(piece)]
    return found


@functools.lru_cache(maxsize=2**15)
def _expand(identifier: str) -> str:
    found = parts(identifier)
    if _CJK_RUN.search(identifier):
        return " ".join(found)
    if len(identifier) > _LONGEST_WORD:
        return ""
    # The whole is kept beside its parts, so that an exact name outranks its words met apart.
    return " ".join([*found, "".join(found)] if len(found) > 1 else found)


def index_words(text: str) -> str:
    """What is stored for `text`: "getUserName" gives "get user name getusername"."""
    # The same runs either way, but a table finds them several times as fast.
    runs = text.encode().translate(_SPACE_OUT).decode().split() if text.isascii() else _RUN.findall(text)
    return " ".join(map(_expand, runs))


@functools.cache
def _stemmer() -> tuple[apsw.Connection, apsw.FTS5Tokenizer]:
    connection = apsw.Connection(":memory:")
    name, *arguments = TOKENIZER.split()
    return connection, connection.fts5_tokenizer(name, arguments)


@functools.lru_cache(maxsize=2**15)
def stem(word: str) -> str:
    """The term under which FTS5 files `word`."""
    tokens = _stemmer()[1](
        word.encode(), apsw.FTS5_TOKENIZE_QUERY, None, include_offsets=False, include_colocated=False
    )
    return "".join(map(str, tokens))


def stems(text: str) -> set[str]:
    return set(map(stem, index_words(text).split()))


def quoted(word: str) -> str:
    """`word` as an FTS5 string, in which nothing is syntax."""
    return '"' + word.replace('"', '""') + '"'
