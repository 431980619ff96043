"""The clauses that ask to write, edit, move or delete files."""

import os
import re

from hearth.services.agent.work.task import Task, is_complaint
from hearth.services.agent.wording import main_part, masked, paths_in, verb_kind, without_paths
from hearth.services.agent.work.coding.exact_edits import replacement_in
from hearth.services.agent.work.cues import cue
from hearth.services.agent.task.executor import Stopped
from hearth.services.agent.work.planning.file_sets import order_asked, pattern_asked
from hearth.services.agent.work.planning.menu import Clause, Menu
from hearth.services.agent.work.planning.scope import Scope
from hearth.services.agent.work.planning.steps import EACH, HOUSEKEEPING
from hearth.services.lib.syntax.languages import is_test, language_of

_ROLES = ("second", "new_one", "place")
_FILLER = frozenset(
    "the that both and old unused empty obsolete file files folder directory module script please".split()
)


def _is_code(path: str) -> bool:
    return bool(language_of(path, "").grammar)


class FileOffers:
    def __init__(self, menu: Menu, task: Task, scope: Scope) -> None:
        self._menu, self._task, self._scope = menu, task, scope

    def find(self, place: int, text: str) -> None:
        holding = (replacement_in(text) or ())[:1]
        self._menu.need(place, "find", *(*pattern_asked(text, self._scope), *holding)[:2])
        if "pick" in self._task.wants:
            self._menu.need(place, "pick", order_asked(text))

    def of_named(self, clause: Clause, *, is_chore: bool, whole: bool) -> bool:
        """Whether the clause names files. With `whole`, one step does most of the request."""
        menu, scope = self._menu, self._scope
        paths = [path for path in scope.paths(clause.whole) if not scope.is_protected(path)]
        if menu.open.get("run") == clause.place:
            return True
        if paths and cue("converts", clause.text) and (new := self._new_paths()):
            menu.need(clause.place, "write", new[0])
            return True
        follows_a_search = clause.place and verb_kind(self._task.clauses[clause.place - 1]) == "looking"
        if follows_a_search and cue("saves_output", clause.text) and not any(map(_is_code, paths)):
            menu.open["run"] = clause.place
            return True
        if clause.kind == "looking" and self._new_paths() and not paths:
            return True  # the clause that saves the result has the step
        if cue("saves_output", clause.text) and (menu.has("run", "write") or "run" in menu.open):
            return not any(_is_code(path) for path in paths) or self._write_or_edit(clause, paths, False)
        if whole:
            is_more = cue("further_work", clause.text) and not clause.wants & {"fix", "callers"}
            return self._write_or_edit(clause, paths, is_chore) if is_more else True
        if clause.wants & {"each", "pick"} and not paths and not is_chore and not menu.has("write"):
            return self._of_a_set(clause)
        if "move" in clause.wants and self._of_moving(clause):
            return True
        if doomed := self._doomed(clause, paths):
            for path in doomed:
                menu.need(clause.place, "delete", path)
            return True
        return self._write_or_edit(clause, paths, is_chore)

    def _new_paths(self) -> list[str]:
        return [path for path in self._scope.paths(self._task.asked) if not self._scope.exists(path)]

    def _write_or_edit(self, clause: Clause, paths: list[str], is_chore: bool) -> bool:
        menu, scope = self._menu, self._scope
        for path in self._targets(clause, paths):
            if not scope.exists(path):
                if "create" not in self._task.wants and not cue("holds_something", clause.text):
                    raise Stopped(scope.missing(path))
                if not any(path in one.words for one in menu.needed):
                    menu.need(clause.place, "write", path)
            elif cue("asks_for_tests", masked(clause.text)) and _is_code(path) and not is_test(path):
                self._tests_for(clause, path)
            elif not clause.kind and self._task.wants & HOUSEKEEPING and not is_complaint(clause.text):
                scope.likely.append(path)  # "b.txt is not ready" asks for nothing, though a later "fix it" may
            elif not is_chore and not (clause.kind == "looking" and len(scope.paths(self._task.asked)) > 1):
                menu.need(clause.place, "edit", path)
        return bool(paths)

    def _targets(self, clause: Clause, paths: list[str]) -> list[str]:
        """Of a clause's paths, those to write or edit. The others are what the code reads, lists or builds on."""
        if lists := [path for path in paths if path.endswith("ignore")]:
            return lists
        if not clause.kind and self._menu.written and not cue("a_new_file", clause.text):
            return [path for path in paths if _is_code(path) and not self._scope.exists(path)]
        before = {path: clause.whole[: max(0, clause.whole.rfind(os.path.basename(path)))] for path in paths}
        before = {path: re.sub(r"[\w./-]*$", "", text) for path, text in before.items()}
        has_sources = paths[1:] and "delete" not in clause.wants
        rest = [path for path in paths if not (has_sources and cue("before_a_source", before[path]))] or paths[-1:]
        is_listed = len(rest) > 1 and re.match(r"(?i)add|append|remove|put|use|import", clause.text)
        if is_listed and cue("before_a_place", before[rest[-1]]) and " that " not in before[rest[-1]]:
            return rest[-1:]  # "add out.log to .gitignore"
        head, exists = main_part(clause.whole), self._scope.exists
        if cue("a_new_file", head):  # "a script that sums data.csv"
            rest = [path for path in rest if len(before[path]) < len(head) or (_is_code(path) and not exists(path))]

        def is_target(path: str) -> bool:
            if _is_code(path) and not exists(path):
                return len(before[path]) < len(head) or any(cue(f"before_a_{n}", before[path]) for n in _ROLES)
            is_named = cue("before_a_second", before[path]) or cue("before_a_new_one", before[path])
            return bool(is_named) and len(before[path]) < len(head)

        return rest[:1] + list(filter(is_target, rest[1:]))

    def _doomed(self, clause: Clause, paths: list[str]) -> list[str]:
        """The files or the folder that a clause deletes whole."""
        if not (found := cue("deleted", clause.text)):
            return []
        words = [word.strip("`'\"/.,").removeprefix("./") for word in without_paths(found[1]).split()]
        folders = [word for word in reversed(words) if word in self._scope.folders][:1]
        if not set(filter(None, words)) <= _FILLER.union(folders):
            return []
        named = self._scope.paths(found[1])
        return (paths if named == paths else []) if named or paths else folders

    def _of_moving(self, clause: Clause) -> bool:
        scope = self._scope
        sources, _, goal = clause.text.rpartition(" into " if " into " in clause.text else " to ")
        if not cue("moved", sources):
            return False
        origins = scope.paths(sources) or scope.folders_in(f"the {sources.split(' ')[-1]} {sources}")[:1]
        written = (paths_in(goal) or [""])[0]
        bare = re.sub(r"^(?:the|a) (?:new )?(?:folder |directory )?", "", goal).split(" ")[0].strip("`'\".,/")
        for origin in origins:
            if not scope.exists(origin):
                raise Stopped(scope.missing(origin))
            if "rename" in clause.wants and "/" not in (written or bare):
                place = os.path.join(os.path.dirname(origin), written or bare)
            elif written:
                place = os.path.join(scope.here, written)
            else:
                place = [*scope.folders_in(f"to {goal}"), *scope.new_folders, bare][0] + "/"
            self._menu.need(clause.place, "move", origin, place)
        return bool(origins)

    def _of_a_set(self, clause: Clause) -> bool:
        deletes = cue("deletes_files", masked(clause.text))
        sources, _, goal = clause.text.rpartition(" into " if " into " in clause.text else " to ")
        folders = [*self._scope.folders_in(f"to {goal}"), *self._scope.new_folders]
        if clause.text.lower().startswith("move") and sources and folders and not cue("condition", sources):
            self.find(clause.place, sources)
            self._menu.need(clause.place, "move", EACH, f"{folders[0]}/")
            return True
        if "move" in clause.wants or (deletes and cue("condition", clause.text)):
            self._menu.open["run"] = clause.place
            return True
        self.find(clause.place, clause.whole)
        if clause.kind != "looking":
            self._menu.need(clause.place, "delete" if deletes else "edit", EACH)
        return True

    def _tests_for(self, clause: Clause, path: str) -> None:
        scope = self._scope
        stem, suffix = os.path.splitext(os.path.basename(path))
        if stem in ("__init__", "index", "mod"):  # it goes by its folder's name, and its tests by what they test
            if scope.testing:
                self._menu.need(clause.place, "edit", scope.testing[0])
                return
            stem = os.path.basename(os.path.dirname(path)) or stem
        its_own = re.compile(rf"(?:test_)?{re.escape(stem)}(?:[_.](?:test|spec))?\.\w+")
        if there := [other for other in scope.files if is_test(other) and its_own.fullmatch(os.path.basename(other))]:
            self._menu.need(clause.place, "edit", there[0])
            return
        folder = next((name for name in ("tests", "test") if name in scope.folders), os.path.dirname(path))
        name = {".py": f"test_{stem}.py", ".go": f"{stem}_test.go"}.get(suffix, f"{stem}.test{suffix}")
        self._menu.need(clause.place, "write", os.path.join(folder, name))

    def of_unnamed(self, clause: Clause) -> None:
        menu, scope, place = self._menu, self._scope, clause.place
        named = [name for name in scope.defined if re.search(rf"\b{re.escape(name)}\b", clause.whole)]
        homes = [scope.defined[name][0] for name in named if not scope.is_protected(scope.defined[name][0])]
        is_new = scope.new_folders or cue("a_new_file", main_part(clause.text))
        if menu.has("find") and not menu.has("edit", "delete"):
            if "answer" in clause.wants:
                menu.need(place, "read", EACH)
                menu.need(place, "answer")
            else:
                menu.need(place, "delete" if cue("deletes_them", clause.text) else "edit", EACH)
        elif not menu.written and clause.text.lower().startswith("replace") and replacement_in(clause.text):
            self.find(place, clause.text)
            menu.need(place, "edit", EACH)
        elif cue("asks_for_tests", clause.text) and (tested := homes or menu.written or scope.likely):
            if not any(map(is_test, menu.written)):
                self._tests_for(clause, tested[0])
        elif "callers" in clause.wants and menu.has("edit") and scope.calling:
            for path in scope.calling:
                menu.need(place, "edit", path)
        elif homes and not (menu.has("write") or is_new) and (clause.kind or not menu.has("edit")):
            menu.need(place, "edit", homes[0])
        elif not menu.has("write", "edit") and (clause.kind or scope.new_folders or not menu.has(*HOUSEKEEPING, "run")):
            self._leave_open(clause)  # otherwise it only says more about a step that is there

    def _leave_open(self, clause: Clause) -> None:
        menu, scope = self._menu, self._scope
        if "create" in self._task.wants and (scope.new_folders or cue("a_new_file", clause.text)):
            menu.open["write"] = clause.place
        elif cue("makes_a_folder", clause.text):
            menu.open["mkdir"] = clause.place
        elif cue("about_files", clause.text):
            menu.open["run"] = clause.place
        elif scope.likely:
            for path in scope.likely:
                menu.allow(clause.place, "edit", path)
        elif "create" in self._task.wants:
            menu.open["write"] = clause.place
