"""What stands under a reply: the sources that support it, and a note on any file that it names without one."""

import re
from collections.abc import Sequence

from hearth.bus.messages.retriever import Hit
from hearth.services.agent.context.words import code_names
from hearth.services.lib.codeindex.words import STOP_WORDS, stem, stems

_SUFFIXES = "py|pyi|js|jsx|mjs|ts|tsx|go|rs|c|h|cc|cpp|hpp|java|rb|sh|md|rst|txt|toml|ya?ml|json|cfg|ini|html|css"
_FILE = re.compile(
    rf"(?<![\w/.:-])(?P<path>[\w./-]{{0,200}}\w\.(?:{_SUFFIXES}))(?:(?::|#L)(?P<line>\d{{1,9}}))?(?![\w(])"
)
_COMMON = frozenset(map(stem, STOP_WORDS))
_MOST_CITED = 3
_FOCUS_SYMBOLS = 2


class Citations:
    """The reply itself is shown as the model wrote it."""

    def __init__(
        self, hits: Sequence[Hit], prompt: str, question: str, reply: str, read: str = "", *, may_propose: bool = False
    ) -> None:
        """`read` is what the model saw besides the hits. With `may_propose`, only a path with a line is a claim."""
        self._read, self._may_propose = read, may_propose
        self._hits, self._prompt, self._question, self._reply = list(hits), prompt, question, reply
        self._prose = re.sub(r"(?s)```.*?(?:```|\Z)", " ", reply)
        symbols: dict[str, Hit] = {}
        defined = [hit for hit in reversed(hits) if hit.kind not in ("module", "text")]
        for hit in defined:  # a class is cited at its own definition, if that is among the hits
            symbols.update(dict.fromkeys(hit.title.split(".")[:-1], hit))
        for hit in defined:
            symbols[hit.title] = symbols[hit.title.rpartition(".")[2]] = hit
        mentioned = (n if n in symbols else n.rpartition(".")[2] for n in code_names(self._prose))
        self._named = {name: symbols[name] for name in mentioned if name in symbols}

    def under_the_reply(self) -> str:
        if not self._hits and not self._may_propose:
            return ""
        lines = [f"Source: {hit.path}:{hit.start}, in `{hit.title}`" for hit in self._named.values()][:_MOST_CITED]
        if self._hits and not any(self._was_read(match["path"]) for match in _FILE.finditer(self._prose)):
            best, line = self._best_support()
            if not any(hit.path == best.path for hit in self._named.values()):
                where = "" if best.kind in ("module", "text") else f", in `{best.title}`"
                lines.append(f"Source: {best.path}:{line}{where}")
        doubts = [f"> Note: {place} is not among the sources." for place in self._unsupported()]
        paragraphs = ["\n".join(dict.fromkeys(some)) for some in (lines, doubts) if some]
        closing = "\n```" if paragraphs and self._reply.count("```") % 2 else ""
        return "\n\n".join([closing, *paragraphs])

    def focus(self) -> list[str]:
        """The symbols that a follow-up would be about."""
        if self._named or not self._hits:
            return list(self._named)[:_FOCUS_SYMBOLS]
        best = self._best_support()[0]
        return [best.title or best.path]

    def _best_support(self) -> tuple[Hit, int]:
        """What the reply adds to the question is what needs a source, and a word that few sources have tells most."""
        claimed, asked = stems(self._reply) - _COMMON, stems(self._question)
        held = [stems(f"{hit.title} {hit.text}") & claimed for hit in self._hits]
        worth = {w: (0.5 if w in asked else 1) / sum(w in words for words in held) for w in set().union(*held)}
        support = [sum(map(worth.__getitem__, words)) * 0.7**rank for rank, words in enumerate(held)]
        best = self._hits[support.index(max(support))]
        lines = best.text.split("\n")
        offset = max(range(len(lines)), key=lambda n: sum(worth.get(word, 0) for word in stems(lines[n])))
        return best, best.start + offset

    def _was_read(self, path: str) -> bool:
        return path.rpartition("/")[2] in self._read

    def _unsupported(self) -> list[str]:
        found = []
        for match in _FILE.finditer(self._prose):
            path, line = match["path"].removeprefix("./"), match["line"]
            same = [hit for hit in self._hits if f"/{hit.path}".endswith(f"/{path}") or path.endswith(f"/{hit.path}")]
            is_shown = any(not line or hit.start <= int(line) <= hit.end for hit in same)
            is_a_claim = line or ("/" in path and not self._may_propose)
            if is_a_claim and not (is_shown or self._was_read(path) or match[0] in self._prompt):
                found.append(match[0])
        return list(dict.fromkeys(found))[:_MOST_CITED]
