"""Where the secrets of a text are: by their shape, by their place, or by the name that they are given."""

import re
from collections.abc import Callable, Iterator

from hearth.services.lib.files.credentials import is_secret_name
from hearth.services.lib.masking.likelihood import NAME_HINTS, Holds, held_by, is_example, is_plain_word, is_secret

MARK = "REDACTED"
Span = tuple[int, int]

# Each starts with plain text, which is many times quicker to search for than a choice of patterns.
_SHAPES = tuple(
    re.compile(pattern)
    for pattern in r"""
    sk-(?=[\w-]{0,200}\d)[\w-]{20,}  sk_(?:live|test)_\w{16,}  rk_(?:live|test)_\w{16,}  whsec_\w{24,}
    gh[pousr]_[A-Za-z0-9]{30,}  github_pat_\w{30,}  glpat-[\w-]{20,}  xox[abeprs]-[\w-]{10,}  A[KS]IA[A-Z0-9]{16}
    AIza[\w-]{35}  GOCSPX-[\w-]{28}  hf_[A-Za-z0-9]{30,}  npm_[A-Za-z0-9]{30,}  pypi-AgE[\w-]{30,}
    SG\.[\w-]{22}\.[\w-]{43}  eyJ[\w-]{8,2000}\.eyJ[\w-]{8,8000}\.[\w-]{8,}
    """.split()
)
# In each, the secret is the first group.
_PLACES = tuple(
    re.compile(pattern)
    for pattern in (
        r"://[^\s/:@'\"]{0,100}:([^\s/'\"{}<>]{3,200})@",
        r":([^\s:'\"{}]{3,200})@(?:tcp|unix)\(",
        r"Bearer ((?=[\w.~+/=-]{0,200}\d)[\w.~+/=-]{20,})",
        r"Basic ((?=[\w+/]{0,200}[\d=])[\w+/=]{16,})",
        r"hooks\.slack\.com/services/\w+/\w+/(\w{16,})",
        r"curl [^\n]{0,200}?(?<= )(?:-u|--user) ['\"]?[^\s:]{1,100}:([^\s'\"]{3,200})",
        r"mysql[^\n]{0,200}? -p['\"]?([^\s'\"]{3,200})",
        r"sshpass -p ?['\"]?([^\s'\"]{3,200})",
        r"IDENTIFIED (?:WITH \w+ )?BY ['\"]([^\s'\"]{3,200})",
    )
)
_PRIVATE_KEY = re.compile(
    r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,30}-----(.{0,16000}?)(?=-----END |-----BEGIN |\Z)"
)
_KEY_MATERIAL = re.compile(r"(?:(?<=\\n)|(?<![\\\w]))[A-Za-z0-9+/=]{16,}+(?!\w)")
_FILE_OF_A_DIFF = re.compile(r"diff --git [^\n]{0,1000}/([^/\n\"]+)\"?\n")
_VALUE_IN_A_DIFF = re.compile(r"(?m)^(?!--- |\+\+\+ )[-+ ](?:[^=:\n]{0,200}[=:](?![=\n]))?[ \t]*(\S[^\n]*)")

_NAME_START = re.compile(r"[\w.-]{0,80}", re.ASCII)  # matched backwards
_NAME_END = re.compile(r"[\w.-]{0,80}+(?![\w.-])", re.ASCII)
_QUOTED = r"[bruL@]?(?P<quote>\\?[\"'`])(?P<quoted>(?:(?!(?P=quote))[^\n]){1,2000})(?P=quote)"
_BARE = r"(?P<bare>(?:(?!\\[nr\"']|;\w[\w ]{0,30}=|&[\w;]{1,30}=|</)[^\s\"'`]){1,2000})"
_CLOSED = r"(?:\\?[\"'`])?[\])]?"
# What may stand between a name and its value.
_ASSIGNED = re.compile(
    rf"""{_CLOSED}[ \t]*(?::[ \t]*&?[Ss]tr\w*[ \t]*=|:-|:=|=>|\?=|\|\|=|[:=](?![:=]))[ \t]*
    (?:(?:\[\]byte|SecretStr|String::from)\()?(?:{_QUOTED}|{_BARE})""",
    re.VERBOSE,
)
_IN_THE_NEXT_FIELD = re.compile(
    rf"""(?:["']?\s{{1,80}}[-+]?\s{{0,80}}value[ \t]*[=:]|",\s{{0,80}}"value":
    |"\s{{0,80}}\{{[^{{}}]{{0,300}}?default[ \t]*=)[ \t]*(?:{_QUOTED}|{_BARE})""",
    re.VERBOSE,
)
_IN_AN_ELEMENT = re.compile(
    r"""(?:["']?(?:\ [^<>\n]{0,100})?>|</(?:name|key|param-name)>\s{0,80}<(?:value|string|param-value)>)
    \s{0,80}(?:<!\[CDATA\[)?(?P<quoted>[^<\s]{1,2000}?)(?:\]\]>)?\s{0,80}</""",
    re.VERBOSE,
)
# These are also how prose and lists of names are written.
_LOOSE = re.compile(
    rf"""(?:["'],[ \t]*(?:default=)?|{_CLOSED}[ \t]*(?:\|\||\?\?|\?:|\ or\ )[ \t]*|\(|[ \t]+){_QUOTED}
    |(?:\ is\ |\ to\ |[ \t]+){_BARE}""",
    re.VERBOSE,
)
_CODE = re.compile(r"[&*!]?[A-Za-z_$][\w.?!:>$-]*[(\[<{]")
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z_]*\d{0,2}")
_NEARBY = 2000  # characters


def replaced(text: str, by: Callable[[str], str]) -> str:
    """With what `by` gives for each secret. No secret spans lines, so line numbers hold."""
    pieces, done = [], 0
    for start, end in sorted({*_by_form(text), *_by_name(text), *_in_diffs(text)}, key=lambda s: (s[0], -s[1])):
        if start >= done and MARK not in text[start:end]:
            pieces += [text[done:start], by(text[start:end])]
            done = end
    return "".join([*pieces, text[done:]])


def _by_form(text: str) -> Iterator[Span]:
    for key in _PRIVATE_KEY.finditer(text):
        yield from (line.span() for line in _KEY_MATERIAL.finditer(text, *key.span(1)))
    for shape in _SHAPES:
        for found in shape.finditer(text):
            before = text[found.start() - 1 : found.start()]
            if not (before.isascii() and before.isalnum()):
                yield found.span()
    for place in _PLACES:
        yield from (found.span(1) for found in place.finditer(text) if not is_example(found[1]))


def _in_diffs(text: str) -> Iterator[Span]:
    """Every value of a credential file, whatever it is called."""
    for file in _FILE_OF_A_DIFF.finditer(text):
        if is_secret_name(file[1]):
            end = text.find("diff --git ", file.end())
            lines = _VALUE_IN_A_DIFF.finditer(text, file.end(), len(text) if end < 0 else end)
            yield from (line.span(1) for line in lines)


def _by_name(text: str) -> Iterator[Span]:
    lowered = text.encode("ascii", "replace").lower().decode()
    for hint in NAME_HINTS:
        at = lowered.find(hint)
        while at >= 0:
            end = at + 80
            if rest := _NAME_END.match(text, at):
                end = rest.end()
                start = at - len(_NAME_START.findall(text[max(0, at - 80) : at][::-1])[0])
                if held_by(text[start:end]) is not Holds.NOTHING and (span := _value_of(text, start, end)):
                    yield span
            at = lowered.find(hint, end)


def _value_of(text: str, start: int, end: int) -> Span | None:
    name = text[start:end]
    for form in (_ASSIGNED, _IN_THE_NEXT_FIELD, _IN_AN_ELEMENT, _LOOSE):
        if not (found := form.match(text, end)):
            continue
        group = "quoted" if found["quoted"] else "bare"
        value = found[group]
        if group == "bare":
            value = value.rstrip(",;)}].")
            if _is_code(name, value, found):
                return None
        if form is _LOOSE and not _is_given(name, value, found, text[max(0, start - 2) : start]):
            return None
        return (found.start(group), found.start(group) + len(value)) if is_secret(name, value) else None
    return None


def _is_code(name: str, value: str, found: re.Match[str]) -> bool:
    """Whether what has no quotes is an expression, as opposed to a value of YAML, INI or a shell."""
    if _CODE.match(value):
        return True
    if not _IDENTIFIER.fullmatch(value):
        return False
    text, (start, end) = found.string, found.span("bare")
    sign, after = text[found.start() : start], found["bare"][len(value) :]
    if name.startswith(("self.", "this.")) or after[:1] in (",", ")") or (after == ";" and " " in sign):
        return True
    nearby = f"{text[max(0, start - _NEARBY) : start]} {text[end : end + _NEARBY]}"
    return bool(re.search(rf"(?:\b{value}(?: ?[=(]|[.:)]\B|, \w)|(?:import|as|for) {value}\b)", nearby))


def _is_given(name: str, value: str, found: re.Match[str], before: str) -> bool:
    """Whether a value that only follows a name is meant for it."""
    sign, text = found[0], found.string
    if is_plain_word(value):
        return False
    if sign.startswith("("):
        return name.rpartition(".")[2].lower().startswith(("set", "with", "password"))
    if sign[0] in "\"'" and sign[1] == ",":
        return before[0] in "( " and text.startswith((")", " )"), found.end())
    if found["bare"] and not sign.startswith((" is ", " to ")) and not name.startswith("--"):
        return text[found.end() : found.end() + 1] in ("", "\n", "\r")
    return True
