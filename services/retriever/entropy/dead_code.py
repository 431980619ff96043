"""Definitions and files that nothing reaches."""

import re
from collections.abc import Callable

from hearth.bus.messages.retriever import Finding
from hearth.services.lib.codeindex.schema import Role
from hearth.services.lib.storage import Database
from hearth.services.retriever import symbols
from hearth.services.retriever.entropy.mentions import mentions
from hearth.services.retriever.symbols import Symbol

# Files that a tool, a framework or the package's users load by their name or place.
_ENTRY_FILE = re.compile(
    r"(?:^|/)(?:__init__|__main__|main|index|lib|mod|app|cli|server|setup|build|manage|wsgi|asgi|conf|conftest|noxfile|tasks"
    r"|settings|urls|apps|admin|models|page|layout|route|middleware|[^/]*\.(?:config|d|stories)|\.[^/]*)\.\w+$"
    r"|(?:^|/)(?:bin|scripts?|cmd|tools|migrations|management|templatetags|plugins|pages|routes|static|public|include)/"
    r"|\.(?:pyi|sh|bash|rake|gemspec|ipynb|vue|svelte|php|phtml|kts)$|(?:^|/)(?:Program|Package)\.\w+$"
)
_LOADED_WHOLE = re.compile(
    r"(?:^|/)(?:__init__|index|lib|conf|conftest|noxfile|settings|apps|admin|models|page|layout|route|[^/]*\.(?:config|d|stories))\.\w+$"
    r"|(?:^|/)(?:migrations|management|templatetags|plugins|pages|routes|include)/|\.(?:pyi|ipynb|kts)$"
)
_RUNS_ITSELF = re.compile(r"\A#!|__name__\s*==\s*['\"]__main__|require\.main\s*===|\bmain\s*\(", re.MULTILINE)
# These only describe a definition. Any other decorator may hand it to something that will call it.
_PASSIVE_DECORATOR = re.compile(
    r"(?:\w+\.)*(?:dataclass|lru_cache|cache|contextmanager|total_ordering|final)\b|#\[(?:derive|inline)"
)
_PUBLIC_OR_DERIVED = re.compile(
    r"\b(?:public|open|extension|static class|extends|implements)\b|\b(?:class|struct|object) .*:"
)
_ENTRY_NAMES = frozenset({"main", "init", "setup", "create_app", "handler", "lambda_handler"})


def dead_exports(index: Database, keep_going: Callable[[], bool]) -> tuple[list[Finding], int]:
    """The findings, and how many top-level definitions there are."""
    tops = symbols.select(
        index,
        "role = ? and parent in (select id from symbols where scope = '') and kind != 'method' order by path, start",
        Role.CODE,
    )
    findings = [
        Finding(symbol.full, symbol.path, symbol.start)
        for symbol in tops
        if keep_going() and not _may_be_called_from_outside(index, symbol) and not _is_used(index, symbol)
    ]
    return list({finding.name: finding for finding in findings}.values()), len(tops)


def _may_be_called_from_outside(index: Database, symbol: Symbol) -> bool:
    name = symbol.qualified
    if (
        name in _ENTRY_NAMES
        or name.startswith("__")
        or symbol.kind in ("namespace", "module")
        or _LOADED_WHOLE.search(symbol.path)
    ):
        return True
    if not all(map(_PASSIVE_DECORATOR.match, symbol.decorators.splitlines())):
        return True
    if symbol.path.endswith(".go"):
        return name[0].isupper() and "internal/" not in symbol.path and not _has(index, symbol.file, "package main")
    if symbol.path.endswith(".rs"):
        return symbol.signature.startswith("pub ") and bool(index.value("select 1 from links where base = 'lib.rs'"))
    if symbol.path.endswith((".cs", ".kt", ".swift", ".php")):
        # Frameworks find a class by its base, and an extension is used without its holder's name.
        return bool(_PUBLIC_OR_DERIVED.search(symbol.signature)) or _has(index, symbol.file, " Main(")
    if symbol.path.endswith(".java"):
        return _has(index, symbol.file, "void main(")
    # A package's entry file may pass on everything from this one.
    sql = """select 1 from edges join files on files.id = edges.file join chunks on chunks.file = files.id
             where target = ? and chunks.kind = 'module' and (text like ? or text like ?)
             and (path like '%init%.py' or path like '%index.%')"""
    stem = (symbol.module or "").rpartition(".")[2]
    return not name.startswith("_") and bool(
        index.value(sql, symbol.parent, f"%{stem} import *%", f"%export * from%{stem}%")
    )


def _has(index: Database, file: int, text: str) -> bool:
    return bool(index.value("select 1 from chunks where file = ? and instr(text, ?)", file, text))


def _is_used(index: Database, symbol: Symbol) -> bool:
    outside = "target = ?1 and not (file = ?2 and line between ?3 and ?4)"
    if index.value(f"select 1 from edges where {outside}", symbol.id, symbol.file, symbol.start, symbol.end):
        return True
    # Where the graph knows that the name means another definition, a mention is of that one.
    others = "select id, file from symbols where name = ?1 collate nocase and qualified = ?1 and file != ?2"
    elsewhere = set(
        index.column(
            f"""select file from ({others})
                union select file from edges where certain and target in (select id from ({others}))""",
            *(symbol.qualified, symbol.file),
        )
    )
    is_a_word = symbol.qualified.isalpha() and symbol.qualified.islower()
    as_code = re.compile(rf"[`.:]{re.escape(symbol.qualified)}|{re.escape(symbol.qualified)}[`(]")
    for mention in mentions(index, symbol.qualified):
        if mention.role == Role.PROSE and is_a_word and not as_code.search(mention.text):
            continue
        if mention.file != symbol.file:
            if mention.file not in elsewhere:
                return True
        elif not symbol.start <= mention.line <= symbol.end and not re.match(
            r"\s*(?:#|//|/?\*|export |module\.exports|exports\.)", mention.text
        ):
            return True
    return False


def orphan_files(index: Database, keep_going: Callable[[], bool]) -> tuple[list[Finding], int]:
    """The findings, and how many source files there are."""
    modules = symbols.select(index, "role = ? and scope = '' order by path", Role.CODE)
    reached = set(
        index.column(
            "select distinct symbols.file from edges join symbols on id = target where edges.file != symbols.file"
        )
    )
    findings = [
        Finding(module.full, module.path, 1)
        for module in modules
        if module.file not in reached
        and not _ENTRY_FILE.search(module.path)
        and keep_going()
        and _is_orphan(index, module)
    ]
    return findings, len(modules)


def _is_orphan(index: Database, module: Symbol) -> bool:
    texts = index.column("select text from chunks where file = ?", module.file)
    if not texts or any(map(_RUNS_ITSELF.search, texts)):
        return False
    tops = symbols.select(index, "parent = ?", module.id)
    if any(not _PASSIVE_DECORATOR.match(line) for symbol in tops for line in symbol.decorators.splitlines()):
        return False
    if not module.path.endswith((".py", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx")):  # compiled in without an import
        return bool(tops) and not any(_may_be_called_from_outside(index, s) or _is_used(index, s) for s in tops)
    stem = module.full.rpartition(".")[2]
    by_name = re.compile(
        rf"[\w/.]*[./]{re.escape(stem)}\b|\b{re.escape(stem)}[.:][A-Za-z_]|[\"'`]{re.escape(stem)}[\"'`:]"
    )
    return not any(mention.file != module.file and by_name.search(mention.text) for mention in mentions(index, stem))
