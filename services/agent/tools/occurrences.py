"""Every occurrence of a name in the workspace's code, and whether it means a given symbol."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hearth.bus.messages.references import FileMentions, Judgement, JudgeMentions, Verdict
from hearth.bus.messages.retriever import Node
from hearth.configs.errors import Code, HearthError
from hearth.configs.textfile import decode_text
from hearth.services.agent.safety.undo.journal import printable
from hearth.services.agent.tools import notebooks
from hearth.services.agent.tools.document import MAX_FILE_BYTES
from hearth.services.agent.tools.finding import walk
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax.languages import PAGE, Language, language_of, suffix_of
from hearth.services.lib.syntax.mentions import Mention, Mentions, dotted_path, mentions_of, pattern_for
from hearth.services.lib.syntax.outline import CONTAINER_KINDS

_BATCH_CHARACTERS = 1_000_000
# By family, the files that can call its code and have no parser.
_UNPARSED_CALLERS = {
    "java": ".scala .groovy .gradle .clj .jsp",
    "javascript": ".astro .coffee .mdx",
    "python": ".pyx .pxd",
    "csharp": ".cshtml .razor .xaml .aspx .fs .vb",
    "swift": ".m .mm .storyboard .xib",
    "c": ".m .mm .pyx .s .asm .inc .inl .tpp",
    "ruby": ".erb .haml .slim .jbuilder",
}
_TEMPLATES = ".html .htm .jinja .jinja2 .j2 .twig .tmpl .gohtml .hbs .ejs .php".split()
_OPEN_TAG = re.compile(r"(?:\{\{|\{%|\{!!|<%)(?:(?!\}\}|%\}|%>|!!\}).)*\Z")
_SETTINGS = ".toml .cfg .ini .yaml .yml .json".split()
_IS_A_MODULE = re.compile(r"\b(?:export|import|require|exports)\b")


@dataclass
class Occurrence:
    offset: int
    line: int
    verdict: Verdict
    key_verdict: Verdict | None = None  # in the shorthand `{ name }`
    defines: bool = False
    overrides: bool = False


@dataclass
class Source:
    path: str
    text: str
    occurrences: list[Occurrence] = field(default_factory=list)

    def with_verdict(self, *verdicts: str) -> list[Occurrence]:
        return [one for one in self.occurrences if one.verdict in verdicts or one.key_verdict in verdicts]


class Survey(NamedTuple):
    sources: list[Source]
    taken_in: str  # where the new name means something already, if it does
    is_called_from_outside: bool


def survey(ctx: ToolContext, targets: Sequence[Node], name: str, new_name: str) -> Survey:
    texts = dict(_texts_with(ctx, name, {language_of(target.path, "").family for target in targets}))
    families = {language_of(target.path, texts.get(target.path, "")).family for target in targets}
    is_fixture = any("fixture" in decorator for target in targets for decorator in target.decorators)
    has_member = any(target.kind == "method" for target in targets)
    sources, read = [Source(path, text) for path, text in texts.items()], {}
    for source in sources:
        ctx.check()
        if found := _mentions(source, families, name, is_fixture):
            read[source.path] = found
    verdicts, judgement = _judged(ctx, targets, name, new_name, read, texts)
    decider = _Decider(targets, texts, read, verdicts)
    taken_in = judgement.taken_in
    for source in sources:
        mentions = read[source.path].found if source.path in read else []
        found_here = [
            decider.occurrence(mention, *pair)
            for mention, pair in zip(mentions, verdicts.get(source.path, []), strict=True)
        ]
        has_bare = any(one.verdict == "same" and not m.is_member for one, m in zip(found_here, mentions, strict=True))
        if has_bare and not taken_in and _would_clash(source, families, new_name, only_members=decider.only_methods):
            taken_in = source.path
        known = {mention.offset for mention in mentions}
        found_here += [one for one in _unparsed(source, families, name, has_member) if one.offset not in known]
        source.occurrences = _numbered(source.text, found_here)
    return Survey(sources, taken_in, judgement.is_called_from_outside)


def _texts_with(ctx: ToolContext, name: str, families: set[str]) -> Iterator[tuple[str, str]]:
    pattern = pattern_for(name)
    for entry in list(walk(ctx, ctx.paths.workspace)):
        ctx.check()
        is_source = language_of(entry.name, "").family in families - {""}
        if entry.kind != "file" or (entry.status.st_size > MAX_FILE_BYTES and not is_source):
            continue
        try:
            text = decode_text((ctx.paths.workspace / entry.name).read_bytes()) or ""
        except OSError as error:
            if not is_source:
                continue
            raise HearthError(
                f"{entry.name} cannot be read ({error.strerror}), and may use {name}. Mend that."
            ) from None
        text = notebooks.editable(entry.name, text)
        if name in text and pattern.search(text):
            if entry.status.st_size > MAX_FILE_BYTES:
                limit = f"is over {MAX_FILE_BYTES >> 20} MB, too large to edit"
                raise HearthError(
                    f"{entry.name} says {name} and {limit}. Have git ignore it, or split it.", Code.TOO_LARGE
                )
            yield entry.name, text


def _language(source: Source) -> Language:
    return PAGE if suffix_of(source.path) in PAGE.suffixes.split() else language_of(source.path, source.text)


def _mentions(source: Source, families: set[str], name: str, is_fixture: bool = False) -> Mentions | None:
    language = _language(source)
    if language.family in families:
        return mentions_of(language, printable(source.text), name, is_fixture=is_fixture)
    if "python" in families and (
        suffix_of(source.path) in _SETTINGS or source.path.endswith(("Dockerfile", "Procfile"))
    ):
        offsets = [match.start() for match in pattern_for(name).finditer(source.text)]
        paths = [(at, dotted_path(source.text[max(0, at - 200) : at], name)) for at in offsets]
        found = [Mention(at, "", path, is_member=True, is_text=True) for at, path in paths if path]
        return Mentions({facts.key("", facts.LANGUAGE): ["python"]}, [], found)
    return None


def _unparsed(source: Source, families: set[str], name: str, has_member: bool) -> Iterator[Occurrence]:
    """In a template's tag, or in a language that can call the symbol."""
    suffix = suffix_of(source.path)
    is_caller = any(suffix in _UNPARSED_CALLERS.get(family, "").split() for family in families)
    if is_caller or suffix in _TEMPLATES:
        for match in pattern_for(name).finditer(source.text):
            before = source.text[max(0, match.start() - 200) : match.start()].rpartition("\n")[2]
            is_member = before.endswith((".", "->", "::"))
            if is_caller or (_OPEN_TAG.search(before) and (is_member == has_member or suffix == ".php")):
                yield Occurrence(match.start(), 0, "unsure")


def _judged(
    ctx: ToolContext,
    targets: Sequence[Node],
    name: str,
    new_name: str,
    read: dict[str, Mentions],
    texts: dict[str, str],
) -> tuple[dict[str, list[tuple[Verdict, Verdict]]], Judgement]:
    """For each mention, the verdicts on its meaning and on its key."""
    batches: list[list[FileMentions]] = [[]]
    size = 0
    for path, found in read.items():
        if size > _BATCH_CHARACTERS:
            batches.append([])
            size = 0
        meanings = [(m.scope, meaning) for m in found.found for meaning in (m.meaning, m.key or facts.LABEL)]
        batches[-1].append(FileMentions(path, found.facts, found.imports, meanings))
        size += len(texts[path])
    verdicts = {}
    for batch in batches:
        judgement = ctx.request(JudgeMentions(name, new_name, [(one.path, one.start) for one in targets], batch))
        for file, given in zip(batch, judgement.verdicts, strict=True):
            verdicts[file.path] = list(zip(given[::2], given[1::2], strict=True))
    return verdicts, judgement


class _Decider:
    """Settles what takes the whole workspace to know: whether the name alone is enough to go by."""

    def __init__(
        self,
        targets: Sequence[Node],
        texts: dict[str, str],
        read: dict[str, Mentions],
        verdicts: dict[str, list[tuple[Verdict, Verdict]]],
    ) -> None:
        self.only_methods = all(target.kind == "method" for target in targets)
        self._has_type = any(target.kind in CONTAINER_KINDS for target in targets)
        judged = [
            (m, pair[0]) for path, found in read.items() for m, pair in zip(found.found, verdicts[path], strict=True)
        ]
        self._is_property = any(m.is_property and verdict == "same" for m, verdict in judged)
        rivals = [m for m, verdict in judged if verdict == "other" and (m.is_member or m.is_method) and not m.is_text]
        self._has_rival_field = any(not (m.is_called or m.is_method) or m.is_property for m in rivals)
        self._has_rival_method = any((m.is_called or m.is_method) and not m.is_property for m in rivals)
        # A script that is no module defines its names for every other.
        self._is_global = not any(_IS_A_MODULE.search(texts.get(target.path, "")) for target in targets)

    def occurrence(self, mention: Mention, verdict: Verdict, of_key: Verdict) -> Occurrence:
        defines = mention.meaning[0] == facts.DEFINITION
        key = self._settled(mention, of_key) if mention.key else None
        return Occurrence(mention.offset, 0, self._settled(mention, verdict), key, defines, mention.overrides)

    def _settled(self, mention: Mention, verdict: Verdict) -> Verdict:
        if mention.is_text:
            return "same" if verdict == "same" else "other"
        if (mention.is_type and not self._has_type) or (
            mention.is_field and self.only_methods and not self._is_property
        ):
            return "other"
        if verdict != "likely":
            return verdict
        if not mention.is_member:
            return "same" if self._is_global else "unsure"
        if self._is_property:
            return (
                "unsure"
                if self._has_rival_field
                else "other"
                if mention.is_called and self._has_rival_method
                else "likely"
            )
        if not mention.is_called:
            return "other" if mention.is_data or self._has_rival_field else "unsure"
        return "unsure" if self._has_rival_method else "likely"


def _would_clash(source: Source, families: set[str], new_name: str, *, only_members: bool) -> bool:
    """Whether the file has the new name by itself already, so that one would hide the other."""
    if only_members or not pattern_for(new_name).search(source.text):
        return False
    found = _mentions(source, families, new_name)
    return any(not (m.is_member or m.is_method or m.is_label) for m in found.found) if found else False


def _numbered(text: str, occurrences: list[Occurrence]) -> list[Occurrence]:
    occurrences.sort(key=lambda one: one.offset)
    line, counted = 1, 0
    for one in occurrences:
        one.line = line = line + text.count("\n", counted, one.offset)
        counted = one.offset
    return occurrences
