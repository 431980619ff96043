"""The ways to find candidates for a query: by its words, and by the names and places that it quotes."""

import math
import re
from collections import Counter

from hearth.bus.messages.retriever import Term
from hearth.services.lib.codeindex.words import STOP_WORDS, index_words, quoted, stem
from hearth.services.lib.storage import Database
from hearth.services.retriever.hits import PLACE, Place, place_at

_MOST_TERMS = 24
_MOST_WORDS_WEIGHED = 200
# BM25 costs the same for each chunk that it scores. Past this many, the commonest words only help to rank.
_MOST_SCORED = 6000
_MOST_NAMES = 16
_MOST_NAMESAKES = 40
_LATER_PART = 0.9  # of a long definition; the rest of the query may be about that part
_IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]*(?:(?:\.|::|#)[A-Za-z_$][\w$]*)*(\()?")
_LOOKS_LIKE_CODE = re.compile(r"[_$.:#(]|.[A-Z]")
_QUESTION_FRAME = re.compile(r"\b(?:which|what) (?:class|function|method|file|module)\b", re.IGNORECASE)
_PYTHON_FRAME = re.compile(r'File "([^"\n]{1,400})", line (\d{1,7})(?:, in (\w+))?')
# Other languages give a line after a colon. IPython gives only the function.
_OTHER_FRAME = re.compile(r"(?<![\w./\\@-])([\w./\\@-]{1,400}\.[A-Za-z]{1,6})(?::(\d{1,7})| in (\w+)\()")


class Vocabulary:
    """How many chunks hold each word. Counting is slow, so counts are kept until the index changes."""

    def __init__(self, index: Database) -> None:
        self.revision = index.value("select revision from state")
        self._index = index
        self._total = index.value("select count(*) from chunks")
        self._counts: dict[str, int] = {}
        sql = """select substr(module, 1, instr(module || '.', '.') - 1) as top
                 from files where role = 0 and module != ''
                 group by top having count(*) * 2 > (select count(*) from files where role = 0) and count(*) > 3"""
        self._project = index.value(sql)

    def essence(self, query: str) -> str:
        """Without the words that only frame a question, as in "which method of Acme parses dates?"."""
        if len(query.split()) < 4:
            return query
        query = _QUESTION_FRAME.sub("what", query)
        own_name = rf"(?i)\b(does|do|can|in|of|by|with|is) {re.escape(self._project or '')}(?:'s)?(?![\w.(]| class)"
        return re.sub(own_name, r"\1", query) if self._project else query

    def terms(self, query: str) -> list[Term]:
        words = index_words(query).split()
        telling = Counter(word for word in words if word not in STOP_WORDS) or Counter(words[:8])
        by_stem = {stem(word): (word, times) for word, times in telling.most_common(_MOST_WORDS_WEIGHED)}
        ranked = []
        for root, (word, times) in by_stem.items():
            if root:
                holders = self._holders(root)
                weight = math.log(1 + (self._total - holders + 0.5) / (holders + 0.5))
                ranked.append((not holders, -weight * (1 + math.log(times)), Term(word, root, holders, weight)))
        return [term for *_, term in sorted(ranked, key=lambda row: row[:2])[:_MOST_TERMS]]

    def _holders(self, root: str) -> int:
        if root not in self._counts:
            if len(self._counts) > 50_000:
                self._counts.clear()
            self._counts[root] = min(self._total, self._index.value("select doc from terms where term = ?", root) or 0)
        return self._counts[root]


def by_words(index: Database, terms: list[Term], files: str | None, limit: int) -> dict[int, float]:
    """BM25 by chunk id."""
    known = sorted((term for term in terms if term.chunks), key=lambda term: term.chunks)
    if not known:
        return {}
    rare, scored = [known[0]], known[0].chunks
    for term in known[1:]:
        scored += term.chunks
        if scored <= _MOST_SCORED or files:
            rare.append(term)
    match = " OR ".join(quoted(term.word) for term in rare)
    if common := " OR ".join(quoted(term.word) for term in known[len(rare) :]):
        match = f"({match}) AND ({common} OR {match})"
    within = (
        "and (select file from chunks where id = words.rowid) in (select value from json_each(?3))" if files else ""
    )
    sql = f"select rowid, -bm25(words, 3, 1.5, 1) from words where words match ?1 {within} order by 2 desc limit ?2"
    return dict(index.rows(sql, match, limit, *([files] if files else [])))


def by_name(index: Database, query: str) -> dict[Place, float]:
    """The definitions of the identifiers in a query. One with many namesakes counts for less."""
    found = list(_IDENTIFIER.finditer(query[:5000]))
    is_short = len(found) <= 1
    names = dict.fromkeys(
        re.sub("::|#", ".", match[0].rstrip("("))
        for match in found
        if is_short or _LOOKS_LIKE_CODE.search(match[0]) or (match[0][0].isupper() and match.start() > 0)
    )
    strengths: dict[Place, float] = {}
    for name in list(names)[:_MOST_NAMES]:
        rows = index.rows(
            f"""select {PLACE}, name from symbols join chunks on chunks.file = symbols.file and symbol = symbols.id
                join files on files.id = symbols.file
                where name = ? collate nocase and (part = 0 or ?) order by role, part limit ?""",
            *(name.rpartition(".")[2], not is_short, _MOST_NAMESAKES),
        )
        exact = [row for row in rows if row[-1] == name.rpartition(".")[2]] or (rows if is_short else [])
        defined = [Place._make(row[:-1]) for row in exact]
        defined = [place for place in defined if f".{place.module}.{place.title}".endswith(f".{name}")] or defined
        for place in defined:
            namesakes = len({(p.path, p.title) for p in defined if p.role <= place.role})
            strengths[place] = namesakes**-0.5 * (_LATER_PART if place.part else 1)
    # In a long text, no one name is the whole question.
    return {place: strength / len(names) ** 0.5 for place, strength in strengths.items()}


def files_called(index: Database, written: str) -> dict[int, str]:
    """A path may be from another machine or an installed copy, so only its end can match."""
    written = "/" + written.replace("\\", "/")
    sql = "select id, path, module from links join files on id = file where base = ? and skipped is null"
    return {
        file: path
        for file, path, module in index.rows(sql, written.rpartition("/")[2])
        if written.endswith(f"/{path}")
        or f"/{path}".endswith(written)
        or f"/{(module or path).replace('.', '/')}." in written
    }


def by_frames(index: Database, query: str) -> dict[Place, float]:
    """The places that a traceback passes through. The one where it went wrong counts most."""
    frames = _PYTHON_FRAME.findall(query) or _OTHER_FRAME.findall(query)
    if frames and frames[0][0].endswith(".py"):  # Python alone puts that one last
        frames.reverse()
    found: dict[Place, float] = {}
    for written, line, function in list(dict.fromkeys(frames))[:40]:
        path = max(files_called(index, written).values(), key=len, default="")
        place = place_at(index, path, int(line or 1))
        if function and (place is None or function not in place.title.split(".")):  # the lines have moved since
            sql = """select start from symbols join files on files.id = file
                     where path = ? and name = ? order by abs(start - ?)"""
            start = index.value(sql, path, function, int(line or 1))
            place = place_at(index, path, start) if start else place
        if place and place not in found:
            found[place] = 0.75 ** len(found)
    return found
