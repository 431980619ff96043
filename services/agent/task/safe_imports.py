"""Whether importing a Python module only defines things. Importing a script would run it."""

import ast
from collections.abc import Callable, Collection, Iterator
from pathlib import PurePosixPath

_HARMLESS_CALLS = frozenset(
    """compile getLogger TypeVar ParamSpec NewType namedtuple NamedTuple TypedDict Enum object frozenset set dict list
    tuple range len int float str sorted split join format Path PurePath Decimal Fraction timedelta defaultdict
    OrderedDict Counter deque Lock RLock partial getenv dirname abspath resolve""".split()
)
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Pass)


def parsed(text: str) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None


def import_name(path: str, files: Collection[str]) -> tuple[str, str]:
    """The folder to import a file from, and its module's name there."""
    file = PurePosixPath(path)
    root = next((folder for folder in file.parents if str(folder / "__init__.py") not in files), PurePosixPath())
    return str(root), ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


def is_safe_to_import(path: str, files: Collection[str], read: Callable[[str], str]) -> bool:
    """The same must hold of every module of the workspace that it imports."""
    root, name = import_name(path, files)
    if not all(part.isidentifier() and not part.startswith("__") for part in name.split(".")):
        return False
    pending, seen = [path, *_files_of(PurePosixPath(root), name)], set()
    while pending:
        if (one := pending.pop()) in seen or one not in files:
            continue
        seen.add(one)
        if not (tree := parsed(read(one))) or not all(map(_only_defines, tree.body)):
            return False
        pending += _imported(tree, PurePosixPath(one), PurePosixPath(root))
    return True


def _only_defines(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(test=test, body=body, orelse=otherwise):
            if ast.unparse(test) == "__name__ == '__main__'":
                return all(map(_only_defines, otherwise))
            return _calls_nothing(test) and all(map(_only_defines, body + otherwise))
        case ast.Try(body=body, handlers=handlers, orelse=otherwise, finalbody=last):
            handling = [inner for handler in handlers for inner in handler.body]
            return all(map(_only_defines, body + handling + otherwise + last))
        case ast.Assign() | ast.AnnAssign() | ast.AugAssign() | ast.Expr():
            return _calls_nothing(statement)
    return isinstance(statement, _DEFINITIONS)


def _calls_nothing(node: ast.AST) -> bool:
    called = [ast.unparse(inner.func) for inner in ast.walk(node) if isinstance(inner, ast.Call)]
    return all(name.rpartition(".")[2] in _HARMLESS_CALLS for name in called)


def _imported(tree: ast.Module, file: PurePosixPath, root: PurePosixPath) -> Iterator[str]:
    """Every file that the module's imports could mean."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, folders = "", [root, PurePosixPath()]
            if isinstance(node, ast.ImportFrom):
                package = node.module or ""
                if node.level:
                    folders = list(file.parents[node.level - 1 : node.level])
            for folder in folders:
                for alias in node.names:
                    yield from _files_of(folder, f"{package}.{alias.name}".strip("."))


def _files_of(folder: PurePosixPath, name: str) -> Iterator[str]:
    for part in name.split("."):
        folder /= part
        yield f"{folder}.py"
        yield f"{folder}/__init__.py"
