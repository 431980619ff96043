"""How often a file that declares no encoding is read right. Its words are Django's translations.

python -m benchmarks.text_encodings
"""

import random
from pathlib import Path

from benchmarks.harness import package
from hearth.configs.textfile import decode_text

LANGUAGES = {
    "utf-8": "fr de ru zh_Hans ja ko ar",
    "cp1252": "fr de es pt sv",
    "cp1251": "ru",
    "gbk": "zh_Hans",
    "cp932": "ja",
    "big5": "zh_Hant",
    "cp949": "ko",
}
SAMPLES = 200


def phrases(django: Path, languages: str, encoding: str) -> list[str]:
    files = sorted(path for name in languages.split() for path in django.rglob(f"{name}/LC_MESSAGES/django.po"))
    found = [line[8:-1] for path in files for line in path.read_text().split("\n") if line.startswith('msgstr "')]
    return [one for one in found if not one.isascii() and one.encode(encoding, "replace").decode(encoding) == one]


def texts(words: list[str], code: list[str], chance: random.Random) -> tuple[str, str, str]:
    long = list(code)
    for phrase in chance.sample(words, 3):
        long.insert(chance.randrange(len(long)), f"# {phrase}\n")
    short = "".join(f"# {phrase}\nx = 1\n" for phrase in chance.sample(words, 5))
    return f'x = "{chance.choice(words)}"\n', short, "".join(long)


def main() -> None:
    django, chance = package("django==5.2.7") / "django", random.Random(0)
    code = (django / "utils/html.py").read_bytes().decode("ascii", "ignore").splitlines(keepends=True)
    print(f"of {SAMPLES}: one line, ten lines, {len(code)} lines with three comments")
    for encoding, languages in LANGUAGES.items():
        words = phrases(django, languages, encoding)
        kinds = zip(*(texts(words, code, chance) for _ in range(SAMPLES)), strict=True)
        print(f"{encoding:8}", *(f"{sum(decode_text(t.encode(encoding)) == t for t in kind):5}" for kind in kinds))


if __name__ == "__main__":
    main()
