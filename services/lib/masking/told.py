"""Secrets that are told in a sentence: "the password for staging is ...", "use ... as the token"."""

import re
from collections.abc import Iterator

from hearth.services.lib.masking.likelihood import is_example, is_plain_word, looks_random

# A text is searched only around these, since plain text is many times quicker to find than a choice of patterns.
_HINTS = (
    "passw",
    "passphr",
    "passcode",
    "de passe",
    "kennwort",
    "contrase",
    "senha",
    "wachtwoord",
    " pin ",
    " key ",
    "token ",
    "secret ",
)
_OTHER_SCRIPTS = re.compile("[Пп]арол[ьяе]|密码|密碼|パスワード|비밀번호")
_REACH = 160  # characters
_PASSWORD = (
    r"(?P<password>pass(?:word|phrase|code|wort)|mot de passe|kennwort|contraseña|senha|wachtwoord|пароль"
    r"|(?P<pin>\bpin)(?: code| number)?)|\b(?:key|token|secret)"
)
_IS = r"(?:is|was|(?:set|changed|reset) to|ist|lautet|es|est|é|è|это|—)(?: (?:now|still|just|currently|jetzt))?"
_VALUE = r"""(?P<quote>["'`“]?)(?P<value>(?<=["'`“])[^"'`”\n]{4,80}(?=["'`”])|[^\s"'`“”]{4,120})"""
_FORMS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:{_PASSWORD})(?: [\w'@./-]{{1,40}}){{0,6}}?(?: {_IS}:?|'s) {_VALUE}",
        rf"(?:set|changed?|reset) (?:[\w'-]{{1,40}} ){{0,3}}(?:{_PASSWORD})(?: [\w'@./-]{{1,40}}){{0,4}}? to {_VALUE}",
        rf"""(?<!\S){_VALUE}["'`”]? (?:is|as) (?:my|our|the) (?:[\w-]{{1,40}} ){{0,2}}(?:{_PASSWORD})\b""",
        r"(?P<password>密码|密碼|パスワード|비밀번호)(?P<pin>(?!))?"
        r"[是为為は는:： ]{1,2}(?P<quote>)(?P<value>[!-~]{4,120})",
    )
]
_OWNED = re.compile(r"(?i)\b(?:my|our|mein|mi|mon|minha|mijn|мой) (?:[\w-]+ ){0,3}$")
_DESCRIBES = re.compile(r"(?:ed|ing|ly|ive|[ai]ble|al|[ae]nt|ure|ion|ic|ous|y|less|ong|ort|ect|id|et|en|ter|ger|ch)$")
_ENDS_ITS_CLAUSE = re.compile(r"""["'`”]?(?:[.,;!)。]|\s*$|\s*\n| (?:and|but|so|for|now|if|btw)\b| - )""")
_NO_WORD = 15  # letters


def told_in(text: str, lowered: str) -> Iterator[tuple[int, int]]:
    """`lowered` is as long as `text`."""
    places = [] if text.isascii() else [found.start() for found in _OTHER_SCRIPTS.finditer(text)]
    for hint in _HINTS:
        at = lowered.find(hint)
        while at >= 0:
            places.append(at)
            at = lowered.find(hint, at + len(hint))
    done = 0
    for at in sorted(places):
        if at < done:
            continue
        start = max(0, at - _REACH, text.rfind("\n", max(0, at - _REACH), at))
        end = found if (found := text.find("\n", at, at + 3 * _REACH)) >= 0 else at + 3 * _REACH
        done = min(end, at + _REACH)
        for told in (told for form in _FORMS for told in form.finditer(text, start, end)):
            value = told["value"] if told["quote"] else told["value"].rstrip(".,;:)")
            if _is_secret(told, value):
                yield told.start("value"), told.start("value") + len(value)


def _is_secret(told: re.Match[str], value: str) -> bool:
    text = told.string
    if told["pin"]:
        return value.isdigit() and len(value) <= 12
    if len(value) < 6 or is_example(value) or re.search(r"\w\(|^:\w+:", value):
        return False
    if looks_random(value) or not told["password"]:
        return looks_random(value)
    is_owned = bool(_OWNED.search(text[max(0, told.start("password") - 60) : told.start("password")]))
    if " " in value:
        return is_owned
    if not is_plain_word(value):
        return is_owned or bool(re.search(r"[\d!@#$%^&*]", value) and re.search("[A-Za-z]", value))
    if not _ENDS_ITS_CLAUSE.match(text, told.start("value") + len(value)) or told.start("value") < told.start(
        "password"
    ):
        return False
    if told["quote"] or value.isdigit():
        return is_owned or told["quote"] != "`"
    return (len(value) >= _NO_WORD and value.isalpha()) or (is_owned and not _DESCRIBES.search(value))
