"""A map of the repository: its most used symbols, by file, within a budget."""

from collections import defaultdict

from hearth.bus.messages.retriever import Hit, RepositoryMap
from hearth.services.lib.codeindex.schema import Role
from hearth.services.lib.storage import Database
from hearth.services.lib.tokens import characters_for, tokens_for
from hearth.services.retriever import symbols
from hearth.services.retriever.hits import place_at, to_hit
from hearth.services.retriever.symbols import Symbol
from hearth.services.retriever.unparsed import unparsed_notice

_LONGEST_LINE = 110


def draw(index: Database, tokens: int) -> RepositoryMap:
    ranked = _ranked(index)
    notice = unparsed_notice(index)
    room = characters_for(tokens) - len(notice)
    files: dict[str, list[Symbol]] = {}
    for symbol in ranked:
        cost = len(_line(symbol)) + 1 + (0 if symbol.path in files else len(symbol.path) + 1)
        if cost <= room:
            files.setdefault(symbol.path, []).append(symbol)
            room -= cost
        elif room < _LONGEST_LINE:
            break
    lines = [line for path, kept in files.items() for line in (path, *map(_line, sorted(kept, key=lambda s: s.start)))]
    text = "\n".join(filter(None, [*lines, notice])) or _without_symbols(index)
    return RepositoryMap(text, tokens_for(len(text)), _introduction(index, ranked))


def _without_symbols(index: Database) -> str:
    paths = index.column("select path from files where skipped is null order by role, length(path), path limit 8")
    return f"Hearth parsed no function or type here. The files include {', '.join(paths)}." if paths else ""


def _ranked(index: Database) -> list[Symbol]:
    """Top-level symbols by how many other files use them or their members. A file's lesser symbols count for less."""
    everything = {symbol.id: symbol for symbol in symbols.select(index, "scope != ''")}
    has_code = any(symbol.role == Role.CODE for symbol in everything.values())
    users: defaultdict[int, dict[int, float]] = defaultdict(dict)
    size: defaultdict[int, int] = defaultdict(int)

    def top(symbol: Symbol) -> Symbol:
        while symbol.parent in everything and everything[symbol.parent].kind not in ("namespace", "module"):
            symbol = everything[symbol.parent]
        return symbol

    for target, file, role in index.rows(
        "select distinct target, file, role from edges join files on id = file where certain"
    ):
        if target in everything:
            used = top(everything[target])
            users[used.id][file] = 0.2 if file == used.file else 1.0 if role == Role.CODE else 0.3
    for symbol in everything.values():
        size[top(symbol).id] += 1
    scored = [
        ((0.3 + sum(users[s.id].values())) * size[s.id] ** 0.5 * (0.3 if s.qualified.startswith("_") else 1), s)
        for s in {
            (s.path, s.qualified): s for s in everything.values() if s.id in size and s.kind != "namespace"
        }.values()
        if s.role == Role.CODE or not has_code
    ]
    ahead: defaultdict[int, int] = defaultdict(int)
    spread = []
    for score, symbol in sorted(scored, key=lambda pair: (-pair[0], pair[1].path, pair[1].start)):
        spread.append((score * 0.7 ** ahead[symbol.file], symbol))
        ahead[symbol.file] += 1
    return [symbol for _, symbol in sorted(spread, key=lambda pair: -pair[0])]


def _line(symbol: Symbol) -> str:
    header = symbol.signature if 0 < len(symbol.signature) <= 60 else f"{symbol.kind} {symbol.qualified}"
    summary = " ".join(symbol.doc.partition("\n\n")[0].split()).partition(". ")[0]
    line = f"  {header}: {summary}" if summary else f"  {header}"
    return line if len(line) <= _LONGEST_LINE else line[: _LONGEST_LINE - 3].rpartition(" ")[0] + "..."


def _introduction(index: Database, ranked: list[Symbol]) -> list[Hit]:
    sql = """select path, start from files join chunks on file = files.id
             where path like 'readme%' and instr(path, '/') = 0 and length(text) > ? order by length(path), start"""
    # A README often opens with a logo or a row of badges.
    starts = index.rows(sql, 150)[:1] or index.rows(sql, 0)[:1]
    sql = """select path, 1 from symbols join files on files.id = file
             where scope = '' and doc != '' and path glob '*__init__.py' and role = 0 order by length(path)"""
    starts = (starts or index.rows(sql)[:1]) + [(symbol.path, symbol.start) for symbol in ranked[:2]]
    return [to_hit(index, place, 1.0) for start in starts if (place := place_at(index, *start))]
