"""Decides, for each mention of a name, whether it means the definitions that are to be renamed."""

import builtins
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from hearth.bus.call import Call
from hearth.bus.messages.references import FileMentions, Judgement, JudgeMentions, Verdict
from hearth.configs.paths import Home
from hearth.services.indexer.linker import EVERYDAY_METHODS
from hearth.services.indexer.renamed import Renamed
from hearth.services.indexer.resolver import Resolver
from hearth.services.indexer.sources import Sources
from hearth.services.indexer.values import FOREIGN, UNKNOWN, Is, Value, Values
from hearth.services.lib.codeindex.schema import index_folder, open_index
from hearth.services.lib.storage import Database
from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax.facts import Expr, Facts, last_name

_FROM_A_LIBRARY: Values = (Value(Is.FOREIGN, doubtful=True),)
_TYPE_PARAMETER = re.compile(r"[A-Z]\d?|T[A-Z]\w*")
_PYTHON_MEMBERS = frozenset(name for kind in (str, bytes, list, dict, set, int, Path, re.Match) for name in dir(kind))
_LOCAL_IMPORT = re.compile(r"[.~#$]|@/")
_THREAD = ThreadPoolExecutor(1, "mentions")


async def judge_mentions(home: Home, request: JudgeMentions, call: Call) -> Judgement:
    def work() -> Judgement:
        workspace = call.context.workspace
        with closing(open_index(index_folder(home, workspace), read_only=True)) as index, index.transaction():
            return judge(index, Path(workspace).name, request)

    return await call.in_thread(_THREAD, work)


def judge(index: Database, root_name: str, request: JudgeMentions) -> Judgement:
    resolver = _Cautious(_AsOnDisk(index, root_name, {file.path: file.facts for file in request.files}))
    renamed = Renamed(index, resolver, request.name, request.definitions)
    verdicts = [_Judge(resolver, renamed, file).verdicts() for file in request.files]
    return Judgement(verdicts, renamed.holder_of(request.new_name), renamed.outside_contract())


class _AsOnDisk(Sources):
    """The files in question speak for themselves, so one that the index skips is understood too."""

    def __init__(self, index: Database, root_name: str, files: dict[str, Facts]) -> None:
        super().__init__(index, root_name)
        self._files = files

    def fact(self, path: str, scope: str, name: str) -> list[Any]:
        if path in self._files:
            return self._files[path].get(facts.key(scope, name), [])
        return super().fact(path, scope, name)


class _Cautious(Resolver):
    """What a library hands out, or a type parameter stands for, may well be an object of the workspace's."""

    def evaluate(self, expr: Expr, path: str, scope: str) -> Values:
        values = super().evaluate(expr, path, scope)
        if expr[0] == facts.INSTANCE:
            return UNKNOWN if values == FOREIGN and _TYPE_PARAMETER.fullmatch(last_name(expr[1])) else values
        if expr[0] in (facts.MEMBER, facts.RESULT) and values in (FOREIGN, UNKNOWN) and expr[1][0] != facts.MODULE:
            is_made = (
                expr[0] == facts.RESULT and values == FOREIGN and self.sources.family(path) not in ("go", "csharp")
            )
            inner = expr[1][1] if expr[0] == facts.RESULT and expr[1][0] == facts.MEMBER else expr[1]
            if not is_made and self._is_foreign(inner, path, scope):
                return _FROM_A_LIBRARY
        return values

    def _is_foreign(self, expr: Expr, path: str, scope: str) -> bool:
        values = self.memo.get((id(expr), path, scope), lambda: self.evaluate(expr, path, scope))
        return any(value.kind == Is.FOREIGN for value in values)


def _together(verdicts: Iterable[Verdict]) -> Verdict:
    """For a mention that may mean several things."""
    found = set(verdicts)
    if "unsure" in found or {"same", "other"} <= found:
        return "unsure"
    return "same" if "same" in found else "likely" if "likely" in found else "other"


class _Judge:
    def __init__(self, resolver: Resolver, renamed: Renamed, file: FileMentions) -> None:
        self._resolver, self._renamed, self._file = resolver, renamed, file
        self._path, self._name = file.path, renamed.name
        self._language, self._family = resolver.sources.language(file.path), resolver.sources.family(file.path)

    def verdicts(self) -> list[Verdict]:
        found = [self._verdict(meaning, scope) for scope, meaning in self._file.meanings]
        if "likely" in found and not self._may_go_by_name():
            return ["unsure" if verdict == "likely" else verdict for verdict in found]
        return found

    def _may_go_by_name(self) -> bool:
        """A library's object may have such a member too, unless the file uses the type, or uses no library."""
        name = self._name
        if name in EVERYDAY_METHODS or (self._family == "python" and name in _PYTHON_MEMBERS):
            return False
        imported = [v for expr in self._file.imports for v in self._resolver.evaluate(expr, self._path, "")]
        return self._renamed.is_used_by(self._path) or not any(value.kind == Is.FOREIGN for value in imported)

    def _verdict(self, expr: Expr, scope: str) -> Verdict:
        tag = expr[0]
        if tag == facts.EITHER:
            return _together(self._verdict(choice, scope) for choice in expr[1:])
        if tag == facts.DEFINITION:
            return self._renamed.verdict_on(self._path, expr[1])
        if expr == facts.LABEL:
            return "other"
        if tag == facts.MEMBER:
            owners = self._resolver.evaluate(expr[1], self._path, scope) or UNKNOWN
            return _together(self._member_of(owner, expr[1]) for owner in owners)
        values = self._resolver.evaluate(expr, self._path, scope)
        if tag in (facts.NAME, facts.DECLARED) and len(expr) == 2 and all(v.kind == Is.FOREIGN for v in values):
            return self._unbound()
        return self._among(values)

    def _among(self, values: Values) -> Verdict:
        defined = (value for value in values if value.kind in (Is.FUNCTION, Is.TYPE))
        return _together("same" if value[1:3] in self._renamed.group else "other" for value in defined)

    def _unbound(self) -> Verdict:
        """Nothing in reach defines the name. It is the language's own, or it comes in a way that is not understood."""
        renamed = self._renamed
        if not renamed.has_free_names:
            return "unsure" if self._language in ("kotlin", "swift", "ruby", "vue") else "other"
        if self._family in ("go", "rust") or (self._family == "python" and hasattr(builtins, self._name)):
            return "other"
        return "likely" if self._family == "javascript" else "unsure"

    def _member_of(self, owner: Value, written: Expr) -> Verdict:
        resolver, renamed = self._resolver, self._renamed
        values = resolver.members((owner,), self._name)
        verdict = self._among(values)
        if owner.kind in (Is.INSTANCE, Is.TYPE, Is.SUPER):
            return self._member_of_type(owner, values, verdict)
        if verdict != "other" or owner.kind in (Is.MODULE, Is.FUNCTION):
            return verdict
        if renamed.extends_any_type or (renamed.owners and owner.kind == Is.UNKNOWN):
            return "likely"
        # In Go and C# a field has a capital too. Elsewhere, that is a library's own class.
        named = last_name(written[1] if written[0] == facts.FIRST else written)
        may_be_an_object = owner.doubtful and (self._family in ("go", "csharp") or not named[:1].isupper())
        if owner.kind == Is.FOREIGN and ((renamed.owners and may_be_an_object) or self._may_be_ours(written)):
            return "unsure"
        return "other"

    def _member_of_type(self, owner: Value, values: Values, verdict: Verdict) -> Verdict:
        resolver, renamed = self._resolver, self._renamed
        own = Value(Is.TYPE, owner.path, owner.scope)
        if self._family == "go" and any(base[1:3] in renamed.group for base in resolver.lineage(own)[1:]):
            return "same"  # the field of an embedded type
        if verdict != "other":
            # A field or a key that holds a function has a name of its own, unless the object is the module's exports.
            is_exports = any(v[1:3] == own[1:3] for v in resolver.unwrapped(Value(Is.MODULE, own.path)))
            is_held = not any(value[1:3] in renamed.members for value in values) and not is_exports
            return "other" if is_held else verdict
        if renamed.owners.intersection(resolver.lineage(own)):
            return "unsure" if owner.kind == Is.SUPER else "same"  # a field that overrides it, or a library's method
        is_missing = values == UNKNOWN and not resolver.declares(own, self._name)
        may_be_a_subclass = values == FOREIGN and renamed.descends_from(own)
        return "likely" if renamed.owners and (is_missing or may_be_a_subclass) else "other"

    def _may_be_ours(self, module: Expr) -> bool:
        """Whether an import that leads nowhere is named like the definition's file, as with a bundler's alias."""
        written = module[1] if module[0] == facts.MODULE else last_name(module)
        steps: Sequence[str] = re.findall(r"[\w-]+", re.sub(r"\.[cm]?[jt]sx?$", "", written))
        is_alike = not self._renamed.module_names.isdisjoint(steps[-1:]) or bool(_LOCAL_IMPORT.match(written))
        return self._renamed.has_free_names and is_alike
