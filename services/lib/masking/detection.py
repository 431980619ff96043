"""Where the secrets of a text are: by their shape, place or name, or by the sentence that tells them."""

import re
from collections.abc import Callable, Iterator

from hearth.services.lib.files.credentials import is_secret_name
from hearth.services.lib.masking.likelihood import (
    NAME_HINTS,
    Holds,
    held_by,
    is_example,
    is_plain_word,
    is_secret,
    looks_random,
)
from hearth.services.lib.masking.told import told_in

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
_TAKE_A_PASSWORD_THIRD = ("new PDO", "mysqli?(?:_p?connect)?", "getConnection")
_TAKE_A_LOGIN = (r"\.login\(", r"auth ?(?:= ?)?\(", r"Auth\(")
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
        r"docker login [^\n]{0,200}?(?<= )-p ['\"]?([^\s'\"$]{3,200})",
        *(rf"{call}(?:[^,()\n]{{1,200}}),\s{{0,80}}['\"]([^\s'\"]{{6,200}})['\"]\)" for call in _TAKE_A_LOGIN),
        r"sshpass -p ?['\"]?([^\s'\"]{3,200})",
        *(rf"{call}\((?:[^,()\n]{{1,200}},\s{{0,80}}){{2}}['\"]([^\s'\"]{{3,200}})" for call in _TAKE_A_PASSWORD_THIRD),
        r"IDENTIFIED (?:WITH \w+ )?BY ['\"]([^\s'\"]{3,200})",
    )
)
_PRIVATE_KEY = re.compile(
    r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,30}-----(.{0,16000}?)(?=-----END |-----BEGIN |\Z)"
)
_KEY_MATERIAL = re.compile(r"(?:(?<=\\n)|(?<![\\\w]))[A-Za-z0-9+/=]{16,}+(?!\w)")
_FILE_OF_A_DIFF = re.compile(r"diff --git [^\n]{0,1000}/([^/\n\"]+)\"?\n")
_LINES_OF_A_DIFF = re.compile(r"(?:(?:[-+ @\\]|index |deleted |new |old |similarity |rename )[^\n]*|\n)*+")
_VALUE_IN_A_DIFF = re.compile(r"(?m)^(?!--- |\+\+\+ )[-+ ](?:[^=:\n]{0,200}[=:](?![=\n]))?[ \t]*(\S[^\n]*)")

_NAME_START = re.compile(r"[\w.-]{0,80}", re.ASCII)  # matched backwards
_NAME_END = re.compile(r"[\w.-]{0,80}+(?![\w.-])", re.ASCII)
_QUOTED = r"[bruL@]?(?P<quote>\\?[\"'`])(?P<quoted>(?:(?!(?P=quote))\\?+[^\n]){1,2000}+)(?P=quote)"
# Of a connection string, a URL or the like.
_NEXT_PART = r"\\[nr\"']|;\w[\w ]{0,30}=|&[\w;]{1,30}=|,[\w.$]{1,30}[=:]|</"
_BARE = rf"(?P<bare>(?:[^\s\"'`\\;&,<]{{1,2000}}+|(?!{_NEXT_PART})[\\;&,<]){{1,20}}+)"
_CLOSED = r"(?:\\?[\"'`])?[\])]?"
# What may stand between a name and its value.
_ASSIGNED = re.compile(
    rf"""{_CLOSED}[ \t]*(?::[ \t]*&?[Ss]tr\w*[ \t]*=|:-|:=|=>|\?=|\|\|=|[:=](?![:=]))[ \t]*
    (?:(?:\[\]byte|SecretStr|String::from)\(|(?:[>|]-?|\()\r?\n[ \t]+|\r?\n[ \t]+(?="[^"\n]*"\r?(?:\n|\Z)))?
    (?:{_QUOTED}|{_BARE})""",
    re.VERBOSE,
)
_IN_THE_NEXT_FIELD = re.compile(
    rf"""(?:["']?\s{{1,80}}[-+]?\s{{0,80}}value[ \t]*[=:]|",\s{{0,80}}"value":
    |"\s{{0,80}}\{{[^{{}}]{{0,300}}?default[ \t]*=)[ \t]*(?:{_QUOTED}|{_BARE})""",
    re.VERBOSE,
)
_IN_AN_ELEMENT = re.compile(
    r"""(?:["']?(?:\ [^<>\n]{0,100})?>|</(?:name|key|param-name)>\s{0,80}<(?:value|string|param-value)>)
    \s{0,80}(?:<!\[CDATA\[)?(?P<quoted>[^<>\]\s]{1,2000}+)(?:\]\]>)?\s{0,80}</""",
    re.VERBOSE,
)
# These are also how prose and lists of names are written.
_LOOSE = re.compile(
    rf"""(?:["']?,[ \t]*(?:default=)?|{_CLOSED}[ \t]*(?:\|\||\?\?|\?:|\ or\ )[ \t]*|\(|[ \t]+){_QUOTED}
    |(?:\ is\ |\ to\ |[ \t]+){_BARE}""",
    re.VERBOSE,
)
_CODE = re.compile(r"[&*!(]?[A-Za-z_$][\w.?!:>$-]*[(\[<{]|[({\[]|(?:self|this)\.|\w+\?\.")
_TOKEN = re.compile(r"[\w+/=.:~|$-]+")
_ENDS_ITS_LINE = re.compile(r"[ \t]*(?:[\r\n#;\\\"']|//|\Z)")
_IDENTIFIER = re.compile(r"[A-Za-z_]+\d{0,2}|[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+")
_AFTER_A_VARIABLE = re.compile(r" ?[=(]|:\s|[.,)]| in ")
_NO_WORD = 15  # letters
_LONGEST_NAME, _NEARBY = 80, 2000  # characters


def replaced(text: str, by: Callable[[str], str]) -> str:
    """With what `by` gives for each secret. No secret spans lines, so line numbers hold."""
    pieces, done = [], 0
    lowered = text.encode("ascii", "replace").lower().decode()
    spans = {*_by_form(text), *_by_name(text, lowered), *told_in(text, lowered), *_in_diffs(text)}
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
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
        if is_secret_name(file[1]) and (lines := _LINES_OF_A_DIFF.match(text, file.end())):
            yield from (line.span(1) for line in _VALUE_IN_A_DIFF.finditer(text, *lines.span()))


def _by_name(text: str, lowered: str) -> Iterator[Span]:
    for hint in NAME_HINTS:
        at = lowered.find(hint)
        while at >= 0:
            go_on = at + _LONGEST_NAME
            if rest := _NAME_END.match(text, at):
                start = at - len(_NAME_START.findall(text[max(0, at - _LONGEST_NAME) : at][::-1])[0])
                go_on = rest.end()
                if held_by(text[start:go_on]) is not Holds.NOTHING and (found := _what_follows(text, go_on)):
                    yield from _secret_of(start, found)
                    # Or each name within a long value would be read to that value's end.
                    if len(found[0]) > _LONGEST_NAME and found["quoted"] is None:
                        go_on = found.end()
            at = lowered.find(hint, go_on)


def _what_follows(text: str, name_end: int) -> re.Match[str] | None:
    forms = (_ASSIGNED, _IN_THE_NEXT_FIELD, _IN_AN_ELEMENT, _LOOSE)
    return next(filter(None, (form.match(text, name_end) for form in forms)), None)


def _secret_of(name_start: int, found: re.Match[str]) -> Iterator[Span]:
    text, group = found.string, "quoted" if found["quoted"] else "bare"
    name, before = text[name_start : found.start()], text[max(0, name_start - 2) : name_start]
    value = found["quoted"] or found["bare"].rstrip(",;:)}].")
    if not is_secret(name, value, is_quoted=group == "quoted") or (group == "bare" and _is_code(name, value, found)):
        return
    if found.re is not _LOOSE or _is_given(name, value, found, before):
        yield found.start(group), found.start(group) + len(value)


def _is_code(name: str, value: str, found: re.Match[str]) -> bool:
    """Whether what has no quotes is an expression or prose, as opposed to a value of YAML, INI or a shell."""
    text, (start, end) = found.string, found.span("bare")
    sign, after = text[found.start() : start], found["bare"][len(value) :]
    if held_by(name) is Holds.KEY and not _TOKEN.fullmatch(value):
        return True
    if _CODE.match(value) and not (name.isupper() and sign == "=" and looks_random(value)):
        return True
    has_digit = any(map(str.isdigit, value))
    if not has_digit and (sign == ":" or (sign.endswith((": ", "= ")) and not _ENDS_ITS_LINE.match(text, end))):
        return True
    if not _IDENTIFIER.fullmatch(value):
        return False
    if name.startswith(("self.", "this.")) or after[:1] in (",", ")") or (after == ";" and sign.endswith(("= ", ": "))):
        return True
    if name.isupper() and " =" not in sign:  # a variable of the environment
        return False
    if ("." in value or not has_digit) and held_by(value) is not Holds.NOTHING:
        return True
    nearby = f"{text[max(0, start - _NEARBY) : start]} {text[end : end + _NEARBY]}"
    if "." in value:  # or a secret with a dot that is given twice would vouch for itself
        nearby = nearby.replace(value, " ")
    return any(map(_AFTER_A_VARIABLE.match, nearby.split(value.partition(".")[0], 5)[1:]))


def _is_given(name: str, value: str, found: re.Match[str], before: str) -> bool:
    """Whether a value that only follows a name is meant for it."""
    sign, text = found[0], found.string
    is_a_long_text = bool(found["quote"]) and len(value) >= _NO_WORD
    if (is_plain_word(value) and not is_a_long_text) or name.lower() == "pass" or found["quote"] == "`":
        return False
    if sign.startswith(","):  # Ruby's `set :name, "value"`
        return before == " :"
    if sign.startswith("("):
        return name.rpartition(".")[2].lower().startswith(("set", "with", "password"))
    if sign.startswith(("',", '",')):
        return before.startswith(("(", " ")) and text.startswith((")", " )"), found.end())
    if found["bare"] and not sign.startswith((" is ", " to ")) and not name.startswith("--"):
        return bool(_ENDS_ITS_LINE.match(text, found.end()))
    return True
