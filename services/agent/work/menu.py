"""The steps that a request allows. The grammar offers only these, so a plan does only what was asked."""

import os
import re
import shlex
from collections.abc import Sequence

from hearth.services.agent.intent import topic
from hearth.services.agent.task import Task
from hearth.services.agent.wording import commands_in, masked, names_in, paths_in, quotes_in, verb_kind, wants_of
from hearth.services.agent.work.checks import run_command
from hearth.services.agent.work.desk import Stopped
from hearth.services.agent.work.file_sets import order_asked, pattern_asked
from hearth.services.agent.work.scope import Scope
from hearth.services.agent.work.steps import CHANGING, EACH, Step, step
from hearth.services.lib.syntax.languages import is_test, language_of

HOUSEKEEPING = frozenset({"commit", "init", "stage", "branch"})
_VAGUE = topic(
    "fix repair debug bug broken wrong problem issue error please find there something crash fail exception run"
)
_DELETES_FILES = re.compile(
    r"(?i)\b(?:delete|remove|erase|rm|get rid of|clean (?:up|out))\b(?:(?! from | in | inside | of )[^\n])*?(?:\bfiles?\b|\*\.\w)"
)
# Its object ends at a preposition: "remove the import from a.py" deletes no file.
_DELETES = re.compile(
    r"(?i)\b(?:delete|remove|erase|rm|get rid of) ((?:(?!(?:from|in|inside|of|at|on|under)\b)\S+ ?)+)"
)
_IS_FURTHER_WORK = re.compile(r"(?i)(?:also )?(?:add|set|change|append|insert|bump|replace)\b")
_WORD = r"""[`'"]?([\w$][\w$./-]*\w|\w)(?:\(\))?[`'"]?"""
_REFERENCE = r"(?i)\b(?:from|of|like|as in|using|based on|for|against|importing|imports?) (?:the )?\W?"


class Menu:
    def __init__(self, task: Task, scope: Scope, tools: Sequence[str]) -> None:
        self._task, self._scope = task, scope
        self.needed: dict[Step, int] = {}  # each with the place of the clause that asks for it
        self.allowed: dict[Step, int] = {}
        self.open: dict[str, int] = {}  # verbs whose words the model supplies
        self._at = 0
        for name in tools:
            (self._need if name in task.services else self._allow)("tool", name)
        if task.is_work:
            self._of_work()
        if tools or (task.is_work and "answer" in task.wants and not task.changes):
            self._at = len(task.clauses)
            self._need("answer")

    def _need(self, verb: str, *words: str) -> None:
        self.needed.setdefault(step(verb, *words), self._at)

    def _allow(self, verb: str, *words: str) -> None:
        self.allowed.setdefault(step(verb, *words), self._at)

    def _has(self, *verbs: str) -> bool:
        return any(one.verb in verbs for one in [*self.needed, *self.allowed]) or any(
            verb in self.open for verb in verbs
        )

    def _of_work(self) -> None:
        task, scope = self._task, self._scope
        for folder in scope.new_folders:
            self._need("mkdir", folder)
        if not task.changes:
            return self._of_looking()
        whole = self._of_refactoring() or self._of_fixing()
        unplaced = []
        for self._at, clause in enumerate(task.clauses):
            wants = wants_of(clause)
            placed = self._of_git(clause, wants) | self._of_commands(clause, wants)
            if (
                "folder" in wants
                and not scope.paths(clause)
                and any(os.path.basename(f) in clause for f in scope.new_folders)
            ):
                placed = placed or not re.search(r"(?i)\b(?:module|script|file|function|class|move|copy)", clause)
            elif (
                placed
                and not scope.paths(clause)
                and re.search(r"(?i)\b(?:an?|new) (?:\w+ )?(?:module|script)\b", clause)
            ):
                placed = False
            if not self._of_files(clause, wants, placed, whole) and not placed and not whole:
                unplaced.append((self._at, clause, wants))
        for self._at, clause, wants in unplaced:
            self._of_the_rest(clause, wants)
        if not self._has(*CHANGING, *HOUSEKEEPING, "run", "test", "mkdir", "tool"):
            self.open["run"] = 0
        self._at = len(task.clauses)
        if (
            not self._has(*HOUSEKEEPING)
            and re.search(r"(?i)\b(?:git(?! ?ignore)|repo)\b", masked(task.asked))
            and scope.new_folders
        ):
            self._need("init", scope.new_folders[0])
        return None

    def _of_looking(self) -> None:
        task, scope = self._task, self._scope
        for topic_of_git in task.wants & {"history", "status", "diff"}:
            self._need("look", topic_of_git)
        paths = scope.paths(task.asked)
        for path in paths:
            self._need("read", path)
        if not self.needed:
            self._find(task.asked)
            if "answer" in task.wants or re.search(
                r"(?i)\b(?:read|print|show) (?:it|them|its)|\bwhat (?:it|they) d", task.asked
            ):
                self._need("read", EACH)
                self._at = len(task.clauses)
                self._need("answer")

    def _find(self, text: str) -> None:
        self._need("find", *pattern_asked(text, self._scope))
        if "pick" in wants_of(text):
            self._need("pick", order_asked(text))

    def _of_refactoring(self) -> bool:
        """Whether the request is a change that code can make alone."""
        task, scope = self._task, self._scope
        paths = scope.paths(task.asked)
        for self._at, clause in enumerate(task.clauses):
            wants = wants_of(clause)
            pair = re.search(
                rf"{_WORD}(?: (?:function|method|class|variable|constant))?(?: in \S+)? (?:to|as|into|->|should be (?:called|named)) {_WORD}",
                clause,
            )
            if (
                "rename" in wants
                and pair
                and not paths_in(f"{pair[1]} {pair[2]}")
                and pair[1] not in scope.folders
                and "branch" not in clause
                and "each" not in wants
            ):
                self._need("rename", pair[1], pair[2].rpartition(".")[2])
            elif (
                "move" in wants
                and "rename" not in wants
                and (name := next((n for n in names_in(clause) if n in scope.defined), ""))
            ) and (goal := [path for path in scope.paths(clause) if path not in scope.defined[name]]):
                self._need("relocate", name, goal[-1])
        if (
            "merge" in task.wants
            and not self._has("relocate")
            and (scope.defined or re.search(r"(?i)\b(?:function|helper|copies|def)", task.asked))
        ):
            name = next(
                (name for name, places in scope.defined.items() if len(places) > 1), next(iter(scope.defined), "")
            )
            kept = re.search(r"(?i)\b(?:keep|into|only in|lives? in)\b(.*)", task.asked)
            homes = (scope.paths(kept[1]) if kept else []) + [path for path in paths if not scope.exists(path)]
            self._need("merge", name or EACH, *homes[:1])
        return self._has("rename", "relocate", "merge")

    def _of_fixing(self) -> bool:
        """Whether the request is to mend a failure that a command can show."""
        task, scope = self._task, self._scope
        if "fix" not in task.wants and not task.error:
            return False
        paths, commands = scope.paths(task.asked), commands_in(task.asked)
        if any(not scope.exists(path) for path in paths) and "create" in task.wants:
            return False
        described = (
            topic(" ".join(word for word in task.asked.split() if not paths_in(word)))
            - _VAGUE
            - topic(" ".join(scope.defined))
        )
        fails = re.search(r"(?i)\b(?:crash|fail|traceback|exception|\w+Error\b|pass|green|red\b)", task.asked)
        targets = [path for path in paths if not is_test(path)] or scope.defined
        runs = any(map(run_command, paths)) and re.search(r"(?i)\bcrash|\brun|\btraceback", task.asked)
        if not (
            task.error
            or (commands and fails)
            or runs
            or ("tests" in task.wants and fails)
            or not described
            or (commands and not targets)
        ):
            return False
        if (
            paths
            and not any(language_of(path, "").grammar for path in paths)
            and not (commands or task.error or "tests" in task.wants)
        ):
            return False
        self._at = 0
        self._need("fix", *commands[:1])
        return True

    def _of_git(self, clause: str, wants: frozenset[str]) -> bool:
        scope = self._scope
        if "branch" in wants:
            named = re.search(
                rf"(?i)\bbranch,? (?:called |named )?(?!and\b|for\b|to\b|from\b|then\b|with\b){_WORD}|\b(?:the|a|new|to) (?!new\b|a\b|git\b){_WORD} branch",
                clause,
            )
            if named:
                self._need("branch", named[1] or named[2])
            elif not self._has("branch"):
                self.open["branch"] = self._at
        if "init" in wants or re.match(r"(?i)init\w*\b(?: it| there)?\W*$", clause):
            at_the_top = re.search(
                r"(?i)\b(?:here|(?:current|this|root|top[- ]level) (?:folder|directory|project))", clause
            )
            folders = (
                scope.new_folders
                if scope.new_folders and not (at_the_top and "new" not in clause)
                else scope.folders_in(clause)
            )
            self._need("init", (folders or [scope.here or "."])[0])
        is_add = re.fullmatch(
            r"(?i)add(?: (?:it|them|all|everything|the (?:new )?(?:files?|module|changes?)|\S+\.\w+))*\W*", clause
        )
        stages = "stage" in wants or bool(is_add and self._task.wants & {"commit", "init"})
        if "commit" in wants:
            after = re.search(r"(?is)(?:\bmessage|\bmsg|-m|\bsaying|\bas|\btitled?)\b:? (.+)", clause)
            rest = after[1] if after else clause[clause.lower().index("commit") :]
            said = [quote for quote in quotes_in(rest) if after or not paths_in(quote)]
            self._need("commit", said[0] if said else rest.rstrip(".") if after and "message" in clause else "")
        elif stages and "commit" not in self._task.wants:
            self._need("stage")
        return bool(wants & HOUSEKEEPING or stages or (self._has("init") and clause.lower().startswith("init")))

    def _of_commands(self, clause: str, wants: frozenset[str]) -> bool:
        if self._has("fix"):
            return False
        scope = self._scope
        files = (
            scope.paths(clause)
            or [one.target for one in self.needed if one.verb in ("write", "edit")][-1:]
            or scope.likely[:1]
        )
        runs = re.match(r"(?i)(?:\w+ ){0,3}?(?:re)?(?:run|execute)(?![\w/-]|\.\w)", clause) and not re.search(
            r"(?i)\b(?:when|that|which|should|can) (?:\w+ )?run", clause.removeprefix("can you ")
        )
        commands = commands_in(clause)
        if runs and commands:
            for command in commands:
                self._need("run", command)
        elif runs and "tests" in wants:
            self._need("test")
        elif (
            runs
            and files
            and run_command(files[0])
            and not re.search(r"(?i)\b(?:with|on|argument|into|save)\b", clause)
        ):
            self._need("run", run_command(files[0]))
        elif re.search(r"(?i)\bmake \S+(?: \S+)? executable|\bchmod \+x", clause) and files:
            self._need("run", f"chmod +x {shlex.quote(files[0])}")
        elif commands and re.match(r"(?i)(?:\w+ )?(?:make sure|check|verify|confirm|so that|until)", clause):
            pass  # it is the check that follows the edits
        elif runs or ("shell" in wants and verb_kind(clause) and not re.match(r"(?i)(?:write|create|add)\b", clause)):
            self.open["run"] = self._at
        else:
            return False
        return True

    def _of_files(self, clause: str, wants: frozenset[str], placed: bool, whole: bool) -> bool:
        scope = self._scope
        paths = [path for path in scope.paths(clause) if not scope.is_protected(path)]
        new = [path for path in paths if not scope.exists(path)]
        old = [path for path in paths if path not in new]
        if self.open.get("run") == self._at or (
            "run" in self.open
            and re.match(r"(?i)(?:save|write|put|store|redirect) (?:just |only )?(?:it|them|that|the)\b", clause)
        ):
            return True
        if wants & {"each", "pick"} and not paths and not placed and not self._has("write"):
            return self._of_a_set(clause, wants)
        if "move" in wants and not whole and verb_kind(clause) and self._of_moving(clause, old, new):
            return True
        if not whole and (doomed := self._doomed(clause, paths)):
            for path in doomed:
                self._need("delete", path)
            return True
        made = {word for one in self.needed for word in one.words}
        for path in (path for path in new if path not in made):
            if "create" not in self._task.wants and not re.search(
                r"(?i)\b(?:with|contain\w*|holds?|ignore)\b|^(?:make|append)", clause
            ):
                raise Stopped(scope.missing(path))
            self._need("write", path)
        if not placed and not (
            whole and (not _IS_FURTHER_WORK.match(clause) or wants & {"fix", "merge", "move", "callers"})
        ):
            sources = [
                path for path in old if re.search(_REFERENCE + rf"\S*{re.escape(os.path.basename(path))}", clause)
            ]
            for path in [] if new else [path for path in old if path not in sources] or old:
                is_read = verb_kind(clause) == "looking" and len(scope.paths(self._task.asked)) > 1
                if (
                    "tests" in wants
                    and re.search(r"(?i)\b(?:write|add|create)\b.{0,20}\btests?\b", clause)
                    and not is_test(path)
                ):
                    self._tests_for(path)
                elif not is_read:
                    self._need("edit", path)
        return bool(paths)

    def _doomed(self, clause: str, paths: list[str]) -> list[str]:
        """The files or the folder that a clause deletes whole."""
        found = _DELETES.search(clause)
        words = [word.strip("`'\"/.,").removeprefix("./") for word in found[1].split()] if found else []
        if found and self._scope.paths(found[1]):
            return paths
        return [word for word in reversed(words) if word in self._scope.folders][:1] if len(words) <= 4 else []

    def _of_moving(self, clause: str, old: list[str], new: list[str]) -> bool:
        scope = self._scope
        sources, _, goal = clause.rpartition(" into " if " into " in clause else " to ")
        if not re.search(
            r"(?i)\b(?:move|rename|mv|relocate) (?:the )?(?:files? |module |folder |directory )?\S+(?:,? (?:and )?\S+\.\w+)*(?: (?:file|folder|directory))?$",
            sources,
        ):
            return False
        folder = next((f"{folder}/" for folder in [*scope.folders_in(f"to {goal}"), *scope.new_folders]), "")
        bare = re.sub(r"^(?:the|a) (?:new )?", "", goal).split(" ")[0].strip("`'\".,")
        origins = [path for path in scope.paths(sources) if path in old] or scope.folders_in(
            f"the {sources.split(' ')[-1]} {sources}"
        )[:1]
        for origin in origins:
            written = (paths_in(goal) or [""])[0]
            beside = written and "/" not in written and "rename" in clause.lower()
            place = os.path.join(os.path.dirname(origin), written) if beside else (scope.paths(goal) or [folder])[0]
            self._need("move", origin, place or (bare if origin in scope.folders else bare.rstrip("/") + "/"))
        if new and not origins:
            raise Stopped(scope.missing(new[0]))
        return bool(origins)

    def _of_a_set(self, clause: str, wants: frozenset[str]) -> bool:
        if self._has("rename", "merge", "relocate", "fix"):
            return True
        if "move" in wants:
            self.open["run"] = self._at
            return True
        self._find(clause)
        if verb_kind(clause) != "looking":
            self._need("delete" if _DELETES_FILES.search(masked(clause)) else "edit", EACH)
        return True

    def _tests_for(self, path: str) -> None:
        scope = self._scope
        stem, suffix = os.path.splitext(os.path.basename(path))
        there = [
            other
            for other in scope.files
            if is_test(other) and re.search(rf"\b(?:test_)?{re.escape(stem)}(?:_test)?\b", os.path.basename(other))
        ]
        folder = next((name for name in ("tests", "test") if name in scope.folders), os.path.dirname(path))
        name = {".py": f"test_{stem}.py", ".go": f"{stem}_test.go"}.get(suffix, f"{stem}.test{suffix}")
        self._need(*(("edit", there[0]) if there else ("write", os.path.join(folder, name))))

    def _of_the_rest(self, clause: str, wants: frozenset[str]) -> None:
        """A clause that names no file."""
        scope = self._scope
        homes = [places[0] for name, places in scope.defined.items() if re.search(rf"\b{re.escape(name)}\b", clause)]
        homes = [path for path in homes if not scope.is_protected(path)]
        if self._has("find") and not self._has("edit", "delete"):
            if "answer" in wants:
                self._need("read", EACH)
                self._need("answer")
            else:
                self._need("delete" if re.search(r"(?i)\b(?:delete|remove) (?:it|them)\W*$", clause) else "edit", EACH)
        elif (
            "tests" in wants
            and "create" in wants
            and (tested := homes or [s.target for s in self.needed if s.verb in ("write", "edit")] or scope.likely)
        ):
            if not any(is_test(one.target) for one in self.needed):
                self._tests_for(tested[0])
        elif "callers" in wants and self._has("edit") and scope.calling:
            for path in scope.calling:
                self._need("edit", path)
        elif self._has("write") or (self._has("edit") and not (homes and verb_kind(clause))):
            return  # it says more about a file that is in the plan
        elif homes:
            self._need("edit", homes[0])
        elif (
            not verb_kind(clause)
            and self._has(*HOUSEKEEPING, "run", "test", "delete", "move")
            and not scope.new_folders
        ):
            return
        else:
            is_new = (
                scope.new_folders
                or not scope.likely
                or re.search(r"(?i)\b(?:an?|new) (?:\w+ ){0,2}(?:file|module|script|program)\b", clause)
            )
            if is_new and "create" in self._task.wants:
                self.open["write"] = self._at
            elif (
                "folder" in wants
                and "create" in wants
                and not re.search(r"(?i)\b(?:this|the|my) (?:project|repo)", clause)
            ):
                self.open["mkdir"] = self._at
            elif re.search(r"(?i)\b(?:files?|folders?|director(?:y|ies)|git)\b", clause) and "config" not in clause:
                self.open["run"] = self._at
            else:
                for path in scope.likely:
                    self._allow("edit", path)
