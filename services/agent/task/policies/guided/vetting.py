"""Code's veto on a plan. It drops or mends a step that the request does not bear out, and adds a test or a branch."""

import os
import re
from collections.abc import Sequence

from hearth.services.agent.context.questions import odds_of
from hearth.services.agent.context.words import (
    NAMES_A_TEST,
    code_names,
    commands_in,
    identifiers_in,
    is_file_name,
    path_words,
    quotes_in,
    sentences_in,
    topic,
)
from hearth.services.agent.edit.places import is_prose, is_settings
from hearth.services.agent.edit.regions import literals_in
from hearth.services.agent.edit.settings_edits import with_value_set
from hearth.services.agent.edit.values import values_in
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.task.order import Order, Step
from hearth.services.agent.task.policies.guided.constraints import is_constraint
from hearth.services.agent.task.policies.guided.files import doomed_by, is_conditional, is_what_goes, removal_in
from hearth.services.agent.task.policies.guided.plan import FEW_FILES, NAMES_A_COMMIT
from hearth.services.agent.task.policies.guided.vetting_commits import Commits
from hearth.services.agent.task.policies.guided.vetting_renames import Renames
from hearth.services.lib.syntax.languages import is_test, language_of

EDITS = ("edit", "define", "remove", "document", "everywhere", "test")
_NAMES_A_FOLDER = re.compile(r"(?i)/|folder|\bdir|repo|project|package")
_NAMES_DOCUMENTATION = re.compile(r"(?i)doc|comment|readme")
_NAMES_A_COMMENT = re.compile(r"(?i)\bdoc(?:string)?\b|\bcomment\b")
_MOST_NAMES = 12


class Vetting:
    def __init__(self, workspace: Workspace, order: Order) -> None:
        self._workspace, self._order, self._request = workspace, order, order.english or order.text
        self._words = {word.strip("./") for word in [*path_words(self._request), *identifiers_in(self._request)]}
        self._renames, self._commits = Renames(workspace, self._request, self._words), Commits(workspace, order)
        self._folder = ""  # one that the plan makes
        self._creates = False
        self.has_constraints = False

    async def vetted(self, steps: Sequence[Step]) -> list[Step]:
        steps = await self._with_its_git_action(steps)
        kept: list[Step] = []
        for step in steps:
            sound = await self._sound(step)
            if sound is None or sound in kept or (kept and self._adds_nothing(sound, kept)):
                continue
            if kept and sound.verb in EDITS and await is_constraint(self._workspace.turn, sound.text):
                self.has_constraints = True
                continue
            if (
                kept
                and sound.verb == "edit"
                and kept[-1].verb in EDITS
                and not await self._stands_alone(sound, kept[-1])
            ):
                kept[-1] = kept[-1]._replace(text=f"{kept[-1].text}; {sound.text}")
            else:
                kept.append(sound)
        if len(kept) == 1 and kept[0].verb in EDITS and (path := await self._file_that_may_go(kept[0])):
            return [Step("delete", (path,))]  # which waits for a yes, whereas an edit of the file would not
        kept = await self._with_its_test(await self._without_its_aim(kept) or [Step("edit", (), self._request)])
        if self._creates:  # a commit that came before the new files would hold none of them
            kept = [step for step in kept if step.verb != "commit"] + [s for s in kept if s.verb == "commit"][-1:]
        return kept

    async def _without_its_aim(self, steps: list[Step]) -> list[Step]:
        """A request may open with what it is for, in a sentence of its own that gives nothing to write."""
        if len(steps) < 2 or steps[0].verb not in ("edit", "define") or steps[1].verb != "define":
            return steps
        first, second = steps[0].text, steps[1].text
        opening = sentences_in(self._request)[0].lower()
        is_apart = first.lower() in opening and second.lower() not in opening
        is_vague = not literals_in(first) and not self._workspace.files_named(first)
        return steps[1:] if is_apart and is_vague and code_names(second) else steps

    async def _with_its_git_action(self, steps: Sequence[Step]) -> Sequence[Step]:
        if any(step.verb in (*EDITS, "create") for step in steps[1:]):
            return steps
        action = await self._commits.on_history()
        if action in ("revert", "squash"):
            return [Step(action)]
        if not action or any(step.verb not in ("commit", "amend") for step in steps):
            return steps
        if action == "tag":
            return [Step("run", (), self._request)]
        part = next(one for one in sentences_in(self._request) if action in one.lower())
        return [Step("run", (), f"only create the branch and switch to it: {part}"), *steps]

    async def _with_its_test(self, steps: list[Step]) -> list[Step]:
        """A plan may leave out a test that was asked for, or take it for an edit."""
        turn, edits = self._workspace.turn, [at for at, step in enumerate(steps) if step.verb in ("edit", "define")]
        names_one = NAMES_A_TEST.search(
            re.sub(r"\S*(?:[-_/]|\.\w)\S*", "", self._request)
        )  # and not as a part of a name
        if not names_one or not edits or any(step.verb in ("test", "fix") for step in steps):
            return steps
        if (await odds_of(turn, "new_test", self._request))["yes"] < 0.6:
            return steps
        # Where tests are spoken of only before the step, it goes on about them. A test of a change is asked for after.
        before, found, after = self._request.lower().partition(steps[0].text.lower())
        if len(steps) == 1 and NAMES_A_TEST.search(before) and found and not NAMES_A_TEST.search(found + after):
            return [steps[0]._replace(verb="test")]
        return [*steps[: edits[-1] + 1], Step("test", (), "a test for it"), *steps[edits[-1] + 1 :]]

    async def _names_a_setting(self) -> bool:
        if any(map(is_settings, self._workspace.files_hinted(self._request))):
            odds = await odds_of(self._workspace.turn, "tool_use", self._request)
            if odds["settings"] >= 0.25:
                return True
        for name in code_names(self._order.text)[:_MOST_NAMES]:
            for path, _ in await self._workspace.grep(rf"""^\s*["']?{re.escape(name)}["']? ?[:=]"""):
                if not is_prose(path) and not language_of(path, "").grammar:
                    return True
        return False

    def _adds_nothing(self, step: Step, earlier: Sequence[Step]) -> bool:
        """A further step must have words of the request that no earlier step has."""
        if step.verb not in (*EDITS, "run", "fix") or earlier[-1].verb == "ask":
            return False
        own = topic(step.text)
        if step.verb != "test" and earlier[-1].verb in ("rename", "move", "merge"):  # which take the callers along
            said = {word for one in earlier for word in one.arguments}
            if (
                all(one in said for one in [*literals_in(step.text), *self._workspace.files_named(step.text)])
                and step.verb != "run"
            ):
                return True
        if step.verb == "test":
            return not NAMES_A_TEST.search(step.text) or any(one.verb == "test" for one in earlier)
        is_quoted_in_prose = "`" in step.text and any(map(is_prose, self._workspace.files_hinted(earlier[-1].text)))
        repeats = len(earlier[-1].text.split()) > 1 and earlier[-1].text.lower() in step.text.lower()
        repeats = repeats or any(one.verb == "commit" and topic(" ".join(one.arguments)) & own for one in earlier)
        if step.verb == "run" and (earlier[-1].verb == "fix" or is_quoted_in_prose or repeats):
            return True
        return 2 * len(own & topic(self._request)) < len(own) or own <= topic(" ".join(one.text for one in earlier))

    async def _stands_alone(self, step: Step, before: Step) -> bool:
        """A small model also lists a request's reason, its constraint or its new value as a step."""
        earlier = {*literals_in(before.text), *self._workspace.files_named(before.text)}
        own = [one for one in literals_in(step.text) if one not in earlier and not self._workspace.resolve(one)]
        if before.verb == "define" and not self._workspace.files_named(step.text):
            own = [one for one in own if one in code_names(step.text)]
        return bool(earlier and own) and step.text != self._request and await self._has_a_subject(step.text)

    async def _has_a_subject(self, part: str) -> bool:
        """Whether it says what is to change, and not only what that is to become."""
        if code_names(part) or self._workspace.files_named(part) or "--" in part:
            return True
        for quote in quotes_in(part):
            part = part.replace(quote, " ")
        words = [re.escape(word) for word in identifiers_in(part) if len(word) > 2 and topic(word)]
        return bool(
            words and await self._workspace.grep(rf"""(?i)^\W*(?:\w+ )?[\w.-]*(?:{"|".join(words)})[\w-]*["']? ?[:=]""")
        )

    async def _sound(self, step: Step) -> Step | None:
        workspace, request = self._workspace, self._request
        first = step.arguments[0] if step.arguments else ""
        match step.verb:
            case "create":
                return self._creation(step)
            case "define" | "edit" | "document" | "everywhere":
                new = [word for word in path_words(step.text) if self._is_a_new_file(word)]
                named = workspace.files_named(step.text)
                if new and not named:
                    return self._creation(Step("create", (new[0],), step.text))
                if new and all(is_prose(path) for path in [*new, *named]) and not new[0].endswith(".md"):
                    return step._replace(verb="run")  # data that is made from other data
                if step.verb == "document" and not (named or _NAMES_DOCUMENTATION.search(request)):
                    return step._replace(verb="edit")
                may_document = step.verb == "edit" and _NAMES_A_COMMENT.search(step.text)
                if may_document and (await odds_of(workspace.turn, "aspect", request))["text"] >= 0.6:
                    return step._replace(verb="document")
                if step.verb in ("edit", "everywhere"):
                    return await self._renames.in_other_words(step) or step
            case "rename" | "move":
                edit = Step("edit", (), request)
                renamed = await self._renames.vetted(step)
                return renamed or await self._renames.in_other_words(edit, is_planned=True) or edit
            case "merge":
                return step if len(await workspace.definers(first)) > 1 else Step("edit", (), request)
            case "delete":
                return await self._deletion(first)
            case "remove" if len(named := workspace.files_named(step.text)) == 1:
                removed = (await removal_in(workspace.turn, request)).what
                if removed and topic(removed) <= topic(f"{named[0]} file"):  # and nothing in it
                    return Step("delete", (named[0],))
            case "discard":
                odds = await odds_of(workspace.turn, "discard", request)
                if odds["all"] < odds["keep"] / 2 and NAMES_A_COMMIT.search(request) and await self._commits.amends():
                    return Step("amend")
                return Step("remove", (), request) if odds["code"] > odds["all"] else step
            case "init":
                is_named = first.strip("./") in self._words and not first.lower().startswith(("git", "repo"))
                folder = self._in_here(first) if is_named else self._folder or workspace.here or "."
                is_asked = re.search(r"(?i)\bgit\b|\brepo", request) or (
                    "commit" in request.lower() and not workspace.exists(".git")
                )
                return Step("init", (folder,)) if is_asked and not workspace.exists(f"{folder}/.git") else None
            case "stash" | "run" if "stash" in (step.text or request).lower() and "`" not in request:
                odds = await odds_of(workspace.turn, "stash", request)
                if odds["pop"] > 0.5:
                    return Step("unstash")
                return Step("stash") if odds["push"] > 0.5 else Step("run", (), step.text or request)
            case "run" if not commands_in(request) and await self._names_a_setting():
                return step._replace(verb="edit")
            case "commit" | "amend":
                return await self._commits.vetted(step, creates=self._creates)
            case "run" if (
                self._creates and "commit" in request.lower() and re.search(r"(?i)\b(?:git|stag|commit)", step.text)
            ):
                # The commit step stages its own files.
                commit = Step("commit", tuple(quotes_in(step.text)[-1:]))
                return await self._commits.vetted(commit, creates=True) if NAMES_A_COMMIT.search(step.text) else None
            case "run" if (
                values_in(request)
                and not (commands_in(request) or "`" in step.text or self._creates)
                and not re.search(r"(?i)\b(?:git|commit|tag|branch|stash)", request)
            ):
                odds = await odds_of(workspace.turn, "aspect", request)
                return (
                    step._replace(verb="edit") if odds["value"] >= 0.6 and not workspace.files_named(request) else step
                )
        return step

    async def _file_that_may_go(self, step: Step) -> str:
        """A step that is only a file's name says nothing to change in it. Under a condition, it is about the file."""
        workspace, named = self._workspace, self._workspace.files_named(step.text)
        if len(named) != 1 or topic(step.text) - topic(named[0]):
            return ""
        is_it = is_what_goes(named[0], (await removal_in(workspace.turn, self._request)).what)
        return named[0] if is_it and await is_conditional(workspace.turn, self._request) else ""

    async def _deletion(self, written: str) -> Step:
        """The model must say a second time that it is the file that goes, and not something in it."""
        removed = (await removal_in(self._workspace.turn, self._request)).what
        patterns = [f"*{word.lstrip('*')}" for word in path_words(removed) if re.fullmatch(r"\*?\.\w+", word)]
        for word in (written, *patterns):
            is_the_object = is_what_goes(word, removed) or (self._order.recent and not topic(removed))
            if is_the_object and await doomed_by(self._workspace, word, self._order):
                return Step("delete", (word,))
        if is_file_name(written) and written in removed and not self._workspace.resolve(written):
            return Step("delete", (written,))  # which then says that there is no such file
        is_a_file = not set(self._workspace.resolve(written)).isdisjoint(self._workspace.files)
        if is_a_file and await is_conditional(self._workspace.turn, self._request):
            return Step("delete", (written,))  # which then waits for a yes; an edit of the file would not
        return Step("remove", (), self._request)

    def _is_a_new_file(self, word: str) -> bool:
        has_suffix = re.search(
            r"\.(?:py|[cm]?js|tsx?|jsx|go|rs|c|h|cpp|java|rb|sh|md|txt|toml|ya?ml|json|ini|html|css)$", word
        )
        is_library = word[0].isupper() and word.endswith(".js")
        return bool(has_suffix) and word in self._words and not is_library and not self._workspace.resolve(word)

    def _in_here(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._workspace.here, path))

    def _creation(self, step: Step) -> Step | None:
        """A new file has a name that the user gave, or lies in a project that has nothing for the code to join."""
        workspace, path, text = self._workspace, step.arguments[0].removeprefix("./"), step.text or self._request
        if path in ("branch", "tag"):
            return Step("run", (), f"create the git {path} {step.text}")
        if not is_file_name(path):
            new = [word for word in path_words(step.text) if self._is_a_new_file(word)]
            if new and not _NAMES_A_FOLDER.search(self._request):
                return self._creation(step._replace(arguments=(new[0],)))
            if not topic(path) or path.strip("/") not in self._words or workspace.exists(self._in_here(path)):
                return None
            self._folder = self._in_here(path)
            return Step("mkdir", (self._folder,))
        given = [
            w for w in path_words(self._request) if is_file_name(w) and os.path.basename(w) == os.path.basename(path)
        ]
        if given and ("/" in given[0] or os.path.dirname(path) not in self._words):
            path = given[0]
        place = os.path.join(self._folder, path) if self._folder and "/" not in path else self._in_here(path)
        if place in workspace.files or (is_test(place) and workspace.files):
            return Step("test" if is_test(place) else "edit", (), f"{text} in {place}" if given else text)
        if (
            not given
            and len(workspace.files) > FEW_FILES
            and os.path.basename(path).partition(".")[0].lower() not in self._request.lower()
        ):
            return Step("define", (), text)
        self._creates = True
        if (top := os.path.dirname(place)) and not workspace.exists(top):
            self._folder = self._folder or top
        return Step("create", (place,), text)


async def resolves(workspace: Workspace, step: Step) -> Step | None:
    """An exact command's step, if each of its slots is one real thing."""
    if step.verb in ("commit", "ask"):
        return step
    *slots, place = step.arguments
    paths = workspace.resolve(place) if place else []
    if place and len(paths) != 1:
        return None
    if step.verb == "set":
        fits = with_value_set(paths[0], await workspace.text(paths[0]), *slots) is not None
        return Step("set", (*slots, paths[0])) if fits else None
    old, new = slots
    if step.verb == "replace":
        holding = [
            path
            for path, _ in await workspace.grep(re.escape(old))
            if not paths or f"{path}/".startswith(f"{paths[0]}/")
        ]
        return Step("replace", (old, new, *paths)) if holding else None
    if not place and is_file_name(new) and len(found := workspace.resolve(old)) == 1:
        return Step("move", (found[0], new if "/" in new else os.path.join(os.path.dirname(found[0]), new)))
    return Step("rename", (old, new, *paths)) if new.isidentifier() and await workspace.definers(old, paths) else None
