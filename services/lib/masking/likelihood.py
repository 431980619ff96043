"""Whether a name asks for a secret, and whether a value is one."""

import functools
import re
from enum import Enum


class Holds(Enum):
    NOTHING = 0
    KEY = 1  # a secret only if it looks random, since keys and tokens are also those of tables and parsers
    PASSWORD = 2  # a secret unless it is a label, a reference or an example


# Each name that holds something has one of these in it.
NAME_HINTS = ("pass", "pw", "psk", "secret", "token", "key", "salt", "pepper", "auth", "credential")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_QUALIFIERS = frozenset("base value string str plain text raw hex prod production dev staging test live".split())
_PASSWORD_NAME = re.compile(
    r"""(?:pass(?:word|wd|phrase|code)?|pwd?|psk|secret|masterauth
    | (?:api|app|access|account|auth|client|encryption|licen[cs]e|master|private|secret|signing)\ ?key
    | (?:api|access|admin|auth|bearer|bot|refresh|secret)\ ?token | \ credential)$""",
    re.VERBOSE,
)
_KEY_NAME = re.compile(r"(?:key|token|salt|pepper|auth|authorization|credentials?)$|passw|secret|api ?key")
_HARMLESS_NAME = re.compile(
    r"""(?:\b(?:by|com|sur|over|under|tres|low|high|band|first|second|render|proxy|fastcgi|uwsgi|grpc|old)\ ?pass
    | \boldpwd | \bpub(?:lic|lishable)?\ ?key(?:\ ?token)? | \b(?:cache|primary|foreign|sort|partition|storage)\ key
    | \b(?:url|uri|name|field|path|file|dir|type|label|header|pattern|regex|re|id|class|ref|arn|chars|length)s?
    | \b(?:algorithm|hasher|encoder|scheme|policy))$""",
    re.VERBOSE,
)
# The words that examples, type names and labels are made of.
_FILLER = re.compile(
    """(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key|api|access|auth|client|user(?:name)?|admin|root|db|app
    |test(?:ing)?|example|sample|dummy|fake|mock|demo|dev|foo|bar|baz|abc|xyz|change|replace|insert|this|me|here|goes
    |my|your|our|the|an?|some|any|no|not|new|old|other|very|super|top|wrong|bad|good|invalid|incorrect|correct|empty
    |true|false|none|null|nil|undefined|required|optional|default|enabled|disabled|hidden|masked|redacted|unknown
    |string|str|text|bytes|boolean|number|object|value|input|inherit|x|config|something|hello|world|secure
    |qwerty|asdf|letmein|abcd(?:ef?g?h?)?
    |passwort|kennwort|wachtwoord|senha|contrasenya|salasana|adgangskode|passord|heslo|geslo|lozinka|parol[ae]?)+""",
    re.VERBOSE,
)
_ALGORITHM = re.compile(
    r"(?i)(?:(?:sha|md|hmac|[bs]crypt|argon|id|pbkdf|scram|aes|gcm|cbc|rsa|ed|[hre]s|utf|base)[\d_/-]*+)+"
)
_FOR_A_TEST = re.compile(r"(?:test|abc|example|sample|dummy|fake)(?:pass(?:word)?)?[_-]?\d+")
_REFERENCE = re.compile(
    r"""\$[{(] | \$[A-Za-z_]+\d*(?:_\w+)?$ | \$\w+(?:->|\[|:) | [{<\[(].*[}>\])]$ | \{[{%] | <[%?] | [#%][{(]
    | sha\d+- | %\w+%$ | @\w+@$ | %s | \w+://
    | (?:~|\.{0,2})(?:/[\w.-]+){2} | \.{1,2}/ | [A-Z]:\\ | (?:ENC|ENV)[(\[] | [!&*:@-]{1,2}[a-z][a-z_-]*$
    | [A-Za-z_]+(?:\.[A-Za-z_]+)+$ | [A-Z]+\d*(?:_[A-Z]+\d*)+$
    | .*(?:\.\.\.|…|\$\{|\*\*\*) | .*\.(?:pem|key|txt|json|ya?ml|crt|html|env)$""",
    re.VERBOSE,
)
_LABEL = re.compile(r"[A-Z][a-z]*(?:[-'][A-Za-z][a-z]*)*(?:[?:.!*]*|\d:)")
_PHRASE = re.compile(r"[a-z]{4,}(?: [a-z]{4,}){2,}")
_BETWEEN_LETTER_AND_DIGIT = re.compile(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])")
_READABLE = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}|[\W\d_]")
_ABOUT_SECRETS = re.compile(r"(?i)passw|token|key")


def _words_of(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


@functools.lru_cache(4096)
def held_by(name: str) -> Holds:
    words = _words_of(name)
    while len(words) > 1 and words[-1] in _QUALIFIERS:
        words.pop()
    said = " ".join(words)
    if _HARMLESS_NAME.search(said) or name == "PWD":
        return Holds.NOTHING
    if _PASSWORD_NAME.search(said) or (name.isupper() and said.endswith(" token")):
        return Holds.PASSWORD
    return Holds.KEY if _KEY_NAME.search(said) else Holds.NOTHING


def is_example(value: str) -> bool:
    """Whether it stands for a secret that is elsewhere, or for none."""
    if _REFERENCE.match(value) or _ALGORITHM.fullmatch(value[:60]) or _FOR_A_TEST.fullmatch(value):
        return True
    if len(set(value)) < 3 or value in "01234567890":
        return True
    words = _words_of(value)
    # One digit only numbers an example, as in a form's `password2`.
    is_of_words = bool(words) and value.isascii() and not re.search(r"\d.", value)
    return is_of_words and all(len(word) <= 30 and _FILLER.fullmatch(word) for word in words)


def looks_random(value: str) -> bool:
    if len(value) < 12 or value.count(" ") > len(value) // 16 or not value.isascii():
        return False
    if " " not in value and len(_BETWEEN_LETTER_AND_DIGIT.findall(value)) >= 3:
        return True
    has_both_cases = value != value.lower() and value != value.upper()
    return has_both_cases and len(value) >= 16 and len(_READABLE.sub("", value)) > 0.3 * len(value)


def is_plain_word(value: str) -> bool:
    """As prose has them, or a list of fields."""
    return bool(re.fullmatch(r"\W*[A-Za-z][a-z]*(?:[-_/'][a-z]+)?\W*|[A-Z]+\W*|[\d.]+", value))


def is_secret(name: str, value: str, *, is_quoted: bool) -> bool:
    if len(value) < 6 or is_example(value):
        return False
    if looks_random(value):
        return True
    if held_by(name) is not Holds.PASSWORD:
        return False
    if " " in value:
        may_be_a_phrase = name.isupper() or "phrase" in name.lower()
        return may_be_a_phrase and bool(_PHRASE.fullmatch(value)) and not _ABOUT_SECRETS.search(value)
    if _LABEL.fullmatch(value) and (is_quoted or not name.isupper()):
        return False
    if any(map(str.isdigit, value)):
        return sum(map(str.isascii, value)) > len(value) // 2
    return value.isascii() and not _ABOUT_SECRETS.search(value)
