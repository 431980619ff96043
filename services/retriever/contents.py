"""What the index holds of whole files, for answers that quote or count them."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from hearth.bus.messages.retriever import FileSummary, IndexedFile
from hearth.services.lib.codeindex.schema import Role
from hearth.services.lib.storage import Database
from hearth.services.lib.syntax.outline import TYPE_KINDS
from hearth.services.retriever import symbols

_LONGEST_DOC = 200


def read(index: Database, paths: Sequence[str]) -> list[IndexedFile]:
    found = []
    for path in dict.fromkeys(paths):
        for file, role in index.rows("select id, role from files where path = ? and skipped is null", path):
            lines: list[str] = []
            for start, text in index.rows("select start, text from chunks where file = ? order by start", file):
                lines += [""] * (start - 1 - len(lines))
                lines[start - 1 :] = text.split("\n")
            defined = sorted(symbols.select(index, "file = ?", file), key=lambda s: (bool(s.qualified), s.start))
            found.append(IndexedFile(path, Role(role).name.lower(), lines, [symbol.node() for symbol in defined]))
    return found


def summaries(index: Database) -> list[FileSummary]:
    counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
    sql = """select file, kind, name like 'test%', count(distinct qualified)
             from symbols where scope != '' group by 1, 2, 3"""
    for file, kind, is_a_test, count in index.rows(sql):
        if kind in TYPE_KINDS:
            counts[file]["types"] += count
        elif kind in ("function", "method"):
            counts[file].update(functions=count, tests=count if is_a_test else 0)
    docs = dict(index.rows("select file, substr(doc, 1, ?) from symbols where scope = ''", _LONGEST_DOC))
    sql = """select id, path, role, language, coalesce((select end from symbols where file = files.id and scope = ''),
                                                       (select max(end) from chunks where file = files.id))
             from files where skipped is null order by path"""
    return [
        FileSummary(
            path,
            Role(role).name.lower(),
            language,
            lines or 0,
            docs.get(file, ""),
            counts[file]["types"],
            counts[file]["functions"],
            counts[file]["tests"] if role == Role.TEST else 0,
        )
        for file, path, role, language, lines in index.rows(sql)
    ]
