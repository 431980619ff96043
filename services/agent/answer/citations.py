"""Adds citations to a reply as it streams. They come from the retrieved spans; the model's own are checked."""

import re
from collections.abc import Sequence

from hearth.bus.messages.retriever import Hit
from hearth.services.lib.codeindex.words import STOP_WORDS, stem, stems

_SUFFIXES = "py|pyi|js|jsx|mjs|ts|tsx|go|rs|c|h|cc|cpp|hpp|java|rb|sh|md|rst|txt|toml|ya?ml|json|cfg|ini|html|css"
_FILE = re.compile(
    rf"(?<![\w/.:-])(?P<path>[\w./-]*\w\.(?:{_SUFFIXES}))(?:(?::|#L)(?P<line>\d+)(?:[-–]L?\d+)?)?(?![\w(])"
)
_NAME = re.compile(r"[A-Za-z_$][\w$]*(?:(?:\.|::|#)[A-Za-z_$][\w$]*)*")
_CLOSING = re.compile(r"[.,;:!?]*$")
_COMMON = frozenset(map(stem, STOP_WORDS))
_LONGEST_WORD = 300
_FOCUS_SYMBOLS = 2


def _place(hit: Hit) -> str:
    return f"{hit.path}:{hit.start}"


class Citer:
    """Feed it the model's text and show what it returns. It holds back at most one word."""

    def __init__(self, hits: Sequence[Hit], prompt: str, question: str) -> None:
        self.cited: list[Hit] = []
        self.names: list[str] = []  # the sources' symbols that the reply mentions
        self._hits = list(hits)
        self._shown = prompt
        self._question = question
        self._symbols: dict[str, Hit] = {}
        for hit in reversed(hits):  # a class is cited at its own definition, if that is among the hits
            if hit.kind not in ("module", "text"):
                self._symbols.update(dict.fromkeys(hit.title.split(".")[:-1], hit))
        for hit in reversed(hits):
            if hit.kind not in ("module", "text"):
                self._symbols[hit.title] = self._symbols[hit.title.rpartition(".")[2]] = hit
        self._held = self._reply = ""
        self._in_fence = self._in_code = False
        self._due: Hit | None = None

    def feed(self, text: str) -> str:
        self._reply += text
        *complete, self._held = re.split(r"(\s+)", self._held + text)
        if len(self._held) > _LONGEST_WORD:
            complete, self._held = [*complete, self._held], ""
        return "".join(map(self._word, complete))

    def finish(self) -> str:
        """The rest of the reply, and the source that supports it best if that has not been cited."""
        rest = self._word(self._held)
        if not self._hits:
            return rest
        # What the reply adds to the question is what needs a source, and a word that few sources have tells most.
        claimed = stems(self._reply) - _COMMON
        held = [stems(f"{hit.title} {hit.text}") & claimed for hit in self._hits]
        asked = stems(self._question)
        worth = {w: (0.5 if w in asked else 1) / sum(w in words for words in held) for w in set().union(*held)}
        support = [sum(map(worth.__getitem__, words)) * 0.7**rank for rank, words in enumerate(held)]
        best = self._hits[support.index(max(support))]
        if any(hit.path == best.path for hit in self.cited):
            return rest
        self.cited.append(best)
        lines = best.text.split("\n")
        offset = max(range(len(lines)), key=lambda n: sum(worth.get(word, 0) for word in stems(lines[n])))
        where = "" if best.kind in ("module", "text") else f", in `{best.title}`"
        return rest + ("\n```" if self._in_fence else "") + f"\n\nSource: {best.path}:{best.start + offset}{where}"

    def focus(self) -> list[str]:
        """The symbols that a follow-up would be about."""
        return (self.names or [hit.title or hit.path for hit in self.cited])[:_FOCUS_SYMBOLS]

    def _word(self, word: str) -> str:
        if "```" in word:
            self._in_fence ^= word.count("```") % 2 == 1
            return word
        if self._in_fence or not word.strip():
            self._in_code &= "\n" not in word
            return word
        quoted = self._in_code or "`" in word
        self._in_code ^= word.count("`") % 2 == 1
        checked = _FILE.sub(self._checked_file, word)
        if not _FILE.search(word):
            self._note_symbols(word, quoted)
        if self._due is None or self._in_code or word.count("(") > word.count(")"):
            return checked
        hit, self._due = self._due, None
        self.cited.append(hit)
        end = _CLOSING.search(checked)
        assert end
        return f"{checked[: end.start()]} ({_place(hit)}){end[0]}"

    def _note_symbols(self, word: str, quoted: bool) -> None:
        for match in _NAME.finditer(word):
            name = re.sub("::|#", ".", match[0])
            looks_like_code = quoted or re.search(r"[_.]|.[A-Z]", name) or word[match.end() :].startswith("(")
            known = next((n for n in (name, name.rpartition(".")[2]) if n in self._symbols), None)
            if known and looks_like_code:
                if known not in self.names:
                    self.names.append(known)
                if self._symbols[known] not in self.cited:
                    self._due = self._due or self._symbols[known]

    def _checked_file(self, match: re.Match[str]) -> str:
        path, line = match["path"].removeprefix("./"), match["line"]
        same_file = [hit for hit in self._hits if f"/{hit.path}".endswith(f"/{path}") or path.endswith(f"/{hit.path}")]
        if not same_file:
            if match[0] in self._shown or not self._hits or not (line or "/" in path):
                return match[0]
            return "[a file that is not among the sources]"
        inside = [hit for hit in same_file if line and hit.start <= int(line[:9]) <= hit.end]
        if not line and any(hit in self.cited for hit in same_file):
            return same_file[0].path
        hit = (inside or same_file)[0]
        if hit not in self.cited:
            self.cited.append(hit)
        return f"{hit.path}:{line}" if inside else _place(hit)
