"""The languages that Hearth knows. To add one, write its module here and give it a row."""

import functools
import importlib
import re
from typing import TYPE_CHECKING, NamedTuple

from hearth.services.lib.syntax.facts import LANGUAGE, key
from hearth.services.lib.syntax.notebook import as_script
from hearth.services.lib.syntax.outline import Outline
from hearth.services.lib.syntax.unparsed import UNPARSED

if TYPE_CHECKING:
    from hearth.services.lib.syntax.grammar import Grammar


class Language(NamedTuple):
    name: str
    suffixes: str
    grammar: str = ""  # "module:NAME" in this package; without one, a file is cut by heading and paragraph
    family: str = ""  # languages of one family can call each other
    interpreters: str = ""


LANGUAGES = (
    Language("python", ".py .pyi .pyw", "python:PYTHON", "python", "python pypy"),
    Language("javascript", ".js .jsx .mjs .cjs", "javascript:JAVASCRIPT", "javascript", "node deno bun"),
    Language("typescript", ".ts .mts .cts", "typescript:TYPESCRIPT", "javascript"),
    Language("tsx", ".tsx", "typescript:TSX", "javascript"),
    Language("go", ".go", "go:GO", "go"),
    Language("rust", ".rs", "rust:RUST", "rust"),
    Language("c", ".c .h", "c:C", "c"),
    Language("cpp", ".cc .cpp .cxx .c++ .hh .hpp .hxx .ino .cu .cuh", "c:CPP", "c"),
    Language("java", ".java", "java:JAVA", "java"),
    Language("ruby", ".rb .rake .gemspec", "ruby:RUBY", "ruby", "ruby"),
    Language("shell", ".sh .bash .zsh .ksh", "shell:SHELL", "shell", "sh bash zsh dash ksh"),
    Language("csharp", ".cs", "csharp:CSHARP", "csharp"),
    Language("php", ".php .phtml", "php:PHP", "php", "php"),
    Language("kotlin", ".kt .kts", "kotlin:KOTLIN", "java"),
    Language("swift", ".swift", "swift:SWIFT", "swift", "swift"),
    Language("vue", ".vue", "markup:VUE", "javascript"),
    Language("svelte", ".svelte", "markup:SVELTE", "javascript"),
    Language("notebook", ".ipynb", "python:NOTEBOOK", "python"),
    Language("markdown", ".md .markdown .mdx"),
    Language("rst", ".rst"),
    Language("text", ".txt .adoc .org .tex"),
)
# A page is indexed as text, but a rename goes through its scripts.
PAGE = Language("html", ".html .htm", "markup:PAGE", "javascript")
BY_NAME = {language.name: language for language in LANGUAGES}
_BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes.split()}
_BY_INTERPRETER = {name: language for language in LANGUAGES for name in language.interpreters.split()}
_CPP_IN_A_HEADER = re.compile(r"^\s*(?:class \w+|namespace \w*\s*\{|template\s*<)|\bstd::|\w::\w+\(", re.MULTILINE)
_TEST_PATH = re.compile(
    r"(?:^|/)(?:tests|__tests__|specs?|testdata|e2e)/|^(?:src/)?test/|/src/test/"
    r"|(?:^|/)(?:test_[^/]*|conftest\.py|tests\.py|[^/]*_(?:test|spec)\.\w+|[^/]*\.(?:test|spec)\.\w+|[^/]*Tests?\.(?:java|kt|cs|php|swift))$"
    r"|(?:^|[/.])(?:Unit|Integration)?Tests/|/src/\w+Test/"
)


@functools.lru_cache(maxsize=4096)
def is_test(path: str) -> bool:
    return bool(_TEST_PATH.search(path))


def suffix_of(path: str) -> str:
    stem, dot, ending = path.rpartition("/")[2].rpartition(".")
    return dot + ending.lower() if stem else ""


def language_of(path: str, text: str) -> Language:
    suffix = suffix_of(path)
    if text.startswith("#!") and suffix not in _BY_SUFFIX:
        for word in re.findall(r"[a-z]+", text[:200].partition("\n")[0]):
            if word in _BY_INTERPRETER:
                return _BY_INTERPRETER[word]
    if suffix == ".h" and _CPP_IN_A_HEADER.search(text):
        return BY_NAME["cpp"]
    return _BY_SUFFIX.get(suffix) or Language(suffix[1:] or "text", suffix)


def is_code(language: Language) -> bool:
    return bool(language.grammar) or language.name in UNPARSED


def readable_text(language: Language, text: str) -> str:
    """What a person reads of a file: all of it, but of a notebook only the cells."""
    return as_script(text) if language.name == "notebook" else text


def names_for(given: str) -> list[str]:
    """The stored language names that a user means by a name or a suffix."""
    word = {"c++": "cpp", "golang": "go", "bash": "shell", "c#": "csharp"}.get(given.lower(), given.lower().lstrip("."))
    name = _BY_SUFFIX[f".{word}"].name if f".{word}" in _BY_SUFFIX else word
    return [name, "tsx"] if name == "typescript" else [name]


@functools.cache
def grammar_of(language: Language) -> "Grammar":
    module, _, name = language.grammar.partition(":")
    grammar: Grammar = getattr(importlib.import_module(f"{__name__}.{module}"), name)
    return grammar


def outline_of(path: str, language: Language, text: str) -> Outline:
    from hearth.services.lib.syntax.extract import Outliner
    from hearth.services.lib.syntax.manifests import manifest_facts
    from hearth.services.lib.syntax.prose import chunk_text

    if language.grammar:
        outline = Outliner(grammar_of(language), readable_text(language, text)).outline()
        outline.facts = (outline.facts or {}) | {key("", LANGUAGE): [language.name]}
        return outline
    return Outline([], chunk_text(text.split("\n"), language.name), facts=manifest_facts(path, text))
