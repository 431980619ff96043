"""Takes secrets out of text before it is indexed, stored or shown to a model. Line numbers do not change."""

import re

MARK = "REDACTED"

_KNOWN_SHAPES = re.compile(
    r"(?:sk-(?=[\w-]{0,200}\d)[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}"
    r"|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35}|hf_[A-Za-z0-9]{30,}"
    r"|npm_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}|eyJ[\w-]{8,2000}\.eyJ[\w-]{8,8000}\.[\w-]{8,})"
)
_SHAPE_HINTS = (
    *("sk-", "k_live_", "k_test_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xox"),
    *("AKIA", "ASIA", "AIza", "hf_", "npm_", "pypi-", "eyJ"),
)
_PRIVATE_KEY = re.compile(
    r"(?s)(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,30}-----)(.{0,16000}?)(?=-----END |-----BEGIN |\Z)"
)
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/=]{16,}")
_URL_PASSWORD = re.compile(r"(://[^\s/:@'\"]{0,100}:)[^\s/@'\"{}$<>%]{3,200}(?=@)")
_BEARER = re.compile(r"((?:Bearer|Basic) )(?=[\w.~+/=-]{0,200}\d)[\w.~+/=-]{20,}")
_NAMES = ("passw", "passphrase", "secret", "token", "api_key", "apikey", "api-key", "access_key", "private_key")
# From the telling part of a name to its value: `SECRET_KEY: str = "..."`, `"token": "..."`, `password is ...`.
_ASSIGNED = re.compile(
    r"(?P<name>[\w-]{1,60})[\"'\]]{0,2}[ \t]*(?::[ \t]*[Ss]tr\w*[ \t]*=|:=|=>|[:=]| is )[ \t]*"
    r"(?:[bru]?(?P<quote>[\"'`])(?P<quoted>[^\s\"'`]{6,500})(?P=quote)|(?P<bare>[^\s\"'`,;(){}\[\]]{8,500})(?=[\s,;]|\Z))"
)
_HARMLESS_NAME = re.compile(r"(?i)(?:url|uri|name|field|path|file|type|label|header|pattern|regex|re|izer|id|class)s?$")
_REFERENCE = re.compile(r"[$<{%/]|\w+://|[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+$|[a-z]+\d*(?:_[a-z]+\d*)+$|[A-Z_]+$")
_WORD = re.compile(r"\S+")
_CONTEXT_WORDS = 6  # the most that lie between the start of a sign, such as a name, and its secret
_LONGEST_KEY = 16_000
_LONGEST_VALUE = 600  # characters of a name with its secret
_KEY_HEADING = 100  # characters at most


def redact(text: str) -> str:
    if "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(lambda match: match[1] + _KEY_MATERIAL.sub(MARK, match[2]), text)
    if any(hint in text for hint in _SHAPE_HINTS):
        text = _KNOWN_SHAPES.sub(_unless_inside_a_word, text)
    if "://" in text:
        text = _URL_PASSWORD.sub(rf"\1{MARK}", text)
    if "Bearer " in text or "Basic " in text:
        text = _BEARER.sub(rf"\1{MARK}", text)
    return _redact_assignments(text)


def _unless_inside_a_word(match: re.Match[str]) -> str:
    before = match.string[match.start() - 1 : match.start()]
    return match[0] if before.isascii() and before.isalnum() else MARK


def _redact_assignments(text: str) -> str:
    # Searching for a few plain words is many times faster than one case-blind pattern.
    lowered = text.encode("ascii", "replace").lower().decode()
    spans = set()
    for name in _NAMES:
        at = lowered.find(name)
        while at >= 0:
            match = _ASSIGNED.match(text, at)
            if match and _is_secret(match):
                spans.add(match.span("quoted" if match["quoted"] else "bare"))
            at = lowered.find(name, at + len(name))
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], MARK]
            done = end
    return "".join([*pieces, text[done:]])


def _is_secret(match: re.Match[str]) -> bool:
    value = match["quoted"] or match["bare"]
    if _HARMLESS_NAME.search(match["name"]) or _REFERENCE.match(value):
        return False
    if any(map(str.isdigit, value)) and any(map(str.isalpha, value)):
        return True
    name = match["name"].lower()
    return bool(match["quoted"]) and not name.startswith("token") and name[:5] not in value.lower()


class StreamRedactor:
    """Redacts text that arrives in pieces. No secret has a space in it, so only the unfinished word is held back."""

    def __init__(self) -> None:
        self._context = self._held = ""
        self._left_out = 0  # of the context, from the middle of a private key

    def feed(self, piece: str) -> str:
        text = self._held + piece
        unfinished = len(text.rsplit(None, 1)[-1]) if text and not text[-1].isspace() else 0
        # Chinese, Japanese and Thai have no spaces, and would wait for the end of the line.
        if (
            unfinished
            and text[-1] > "\u0dff"
            and (unfinished > _LONGEST_VALUE or not _could_start_a_secret(self._context + text))
        ):
            text, self._context, self._held = self._release(text), "", ""
            return text
        self._held = text[len(text) - unfinished :]
        return self._release(text[: len(text) - unfinished])

    def finish(self) -> str:
        held, self._held = self._held, ""
        return self._release(held)

    def _release(self, text: str) -> str:
        if not text.strip():
            self._context += text
            return text
        whole = self._context + text
        clean = iter(redact(whole).split()[len(self._context.split()) :])
        key = whole.rfind("-----BEGIN ")
        if key != 0:
            self._left_out = 0
        if key < 0 or "-----END " in whole[key:] or len(whole) - key + self._left_out > _LONGEST_KEY:
            key = len(whole)
        last = [word.start() for word in _WORD.finditer(whole)][-_CONTEXT_WORDS:][0]
        self._context = whole[min(key, last) :]
        if last > key + _KEY_HEADING:
            self._context = f"{whole[key : key + _KEY_HEADING]} {whole[last:]}"
            self._left_out += last - key - _KEY_HEADING - 1
        return _WORD.sub(lambda _: next(clean), text)


def _could_start_a_secret(text: str) -> bool:
    lowered = text.lower()
    return any(hint in text for hint in (*_SHAPE_HINTS, "://", "Bearer", "Basic", "-----")) or any(
        name in lowered for name in _NAMES
    )
