"""Code's veto on a plan. It drops or mends a step that the request does not bear out."""

import os
import re
from collections.abc import Sequence

from hearth.services.agent.context.questions import odds_of
from hearth.services.agent.context.reading import DEFINITIONS, Reading, read
from hearth.services.agent.context.words import (
    NAMES_A_TEST,
    code_names,
    identifiers_in,
    is_file_name,
    path_words,
    quotes_in,
    topic,
)
from hearth.services.agent.edit.places import is_prose
from hearth.services.agent.edit.regions import literals_in
from hearth.services.agent.edit.settings_edits import with_value_set
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.task.order import Order, Step
from hearth.services.agent.task.policies.guided.constraints import is_constraint
from hearth.services.agent.task.policies.guided.files import (
    doomed_by,
    is_conditional,
    is_what_goes,
    patterns_in,
    removal_in,
)
from hearth.services.agent.task.policies.guided.listing import FEW_FILES, NAMES_A_COMMIT
from hearth.services.agent.task.policies.guided.messages import message_in
from hearth.services.agent.task.policies.guided.vetting_renames import Renames
from hearth.services.lib.syntax.languages import is_test, language_of

EDITS = ("edit", "define", "remove", "document", "everywhere", "test")
GIT_STEPS = "commit amend stash unstash unstage discard restore revert uncommit squash pick branch tag git".split()
# The readings that lead to each step.
VERBS = {
    "edit": ("value", "text", "guard", "logic", "parameter", "option", "setting", "prose"),
    "define": DEFINITIONS,
    "document": ("comment",),
} | {verb: (verb,) for verb in [*"test fix rename everywhere remove delete create move run".split(), *GIT_STEPS]}
_NAMES_A_FOLDER = re.compile(r"(?i)/|folder|\bdir|repo|project|package")
_SURELY = 0.6


class Vetting:
    def __init__(self, workspace: Workspace, order: Order, reading: Reading) -> None:
        self._workspace, self._order, self._request = workspace, order, order.english or order.text
        self._words = {word.strip("./") for word in [*path_words(self._request), *identifiers_in(self._request)]}
        self._renames = Renames(workspace, self._request, self._words, reading)
        self._reading = reading
        self._folder = ""  # one that the plan makes
        self._creates = False
        self.has_constraints = False

    @property
    def names_a_new_file(self) -> bool:
        return any(map(self._is_a_new_file, path_words(self._request)))

    async def vetted(self, steps: Sequence[Step]) -> list[Step]:
        kept: list[Step] = []
        for step in steps:
            sound = await self._sound(await self._as_it_reads(step) if kept else step, is_first=not kept)
            if sound is None or sound in kept or (kept and self._adds_nothing(sound, kept)):
                continue
            if kept and sound.verb in EDITS and await is_constraint(self._workspace.turn, sound.text):
                self.has_constraints = True
                continue
            if kept and sound.verb == kept[-1].verb == "define" and await self._is_defined(kept[-1].text):
                kept[-1] = sound  # the first told what the new one builds on
            elif (
                kept
                and sound.verb == "edit"
                and kept[-1].verb in EDITS
                and not await self._stands_alone(sound, kept[-1])
            ):
                kept[-1] = kept[-1]._replace(text=f"{kept[-1].text}; {sound.text}")
            else:
                kept.append(sound)
        kept = kept or [Step("edit", (), self._request)]
        if self._creates:  # a commit that came before the new files would hold none of them
            kept = [step for step in kept if step.verb != "commit"] + [s for s in kept if s.verb == "commit"][-1:]
        return kept

    async def _is_defined(self, part: str) -> bool:
        return any([await self._workspace.definers(name) for name in code_names(part)[:1] if part.startswith(name)])

    async def with_its_message(self, step: Step) -> Step:
        message = await message_in(self._workspace, self._order, amends=step.verb == "amend")
        return Step(step.verb, (message,) if message else ())

    async def _as_it_reads(self, step: Step) -> Step:
        """A small model finds where a further part starts more surely than what kind of step it is."""
        if step.verb not in (*EDITS, "run"):
            return step
        if step.verb == "define" and step.text in self._workspace.files_named(step.text):  # which names nothing new
            clauses = [one for one in re.split(r"[,;] ", self._request) if step.text in one]
            return Step("edit", (), clauses[-1] if clauses else step.text)
        reading = await read(self._workspace.turn, step.text)
        verbs = (*EDITS, "run", "branch", "tag")
        return step._replace(verb=next((one for one in verbs if reading.of(*VERBS[one]) >= _SURELY), step.verb))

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

    async def _sound(self, step: Step, *, is_first: bool) -> Step | None:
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
                is_data = new and not language_of(new[0], "").grammar and not new[0].endswith(".md")
                if is_data and all(map(is_prose, named)):
                    return step._replace(verb="run")  # data that is made from other data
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
            case "remove" if is_first:
                removed, named = (await removal_in(workspace.turn, request)).what, workspace.files_named(step.text)
                if len(named) == 1 and removed and topic(removed) <= topic(f"{named[0]} file"):  # and nothing in it
                    return Step("delete", (named[0],))
                if patterns_in(removed):
                    return await self._deletion("")
            case "discard":
                odds = await odds_of(workspace.turn, "discard", request)
                is_sure = self._reading.of("discard") >= _SURELY
                return Step("remove", (), request) if odds["code"] > odds["all"] and not is_sure else Step("discard")
            case "init":
                is_named = first.strip("./") in self._words and not first.lower().startswith(("git", "repo"))
                folder = self._in_here(first) if is_named else self._folder or workspace.here or "."
                is_asked = re.search(r"(?i)\bgit\b|\brepo", request) or (
                    "commit" in request.lower() and not workspace.exists(".git")
                )
                return Step("init", (folder,)) if is_asked and not workspace.exists(f"{folder}/.git") else None
            case "commit" | "amend" if is_first:
                return await self.with_its_message(step)
            case "commit" | "amend":
                if not NAMES_A_COMMIT.search(request):
                    return None
                is_declined = (await odds_of(workspace.turn, "commit", request))["no"] >= 0.75
                return None if is_declined else await self.with_its_message(step)
            case "run" if (
                self._creates and "commit" in request.lower() and re.search(r"(?i)\b(?:git|stag|commit)", step.text)
            ):
                # The commit step stages its own files.
                return await self._sound(Step("commit"), is_first=False) if NAMES_A_COMMIT.search(step.text) else None
            case verb if verb in GIT_STEPS and verb not in ("branch", "tag", "git"):
                return Step(verb)
        return step

    async def _deletion(self, written: str) -> Step:
        """The model must say a second time that it is the file that goes, and not something in it."""
        removed = (await removal_in(self._workspace.turn, self._request)).what
        patterns = [one for one in patterns_in(removed) if await doomed_by(self._workspace, one, self._order)]
        if patterns and is_what_goes(patterns[0], removed):
            return Step("delete", tuple(patterns))
        is_the_object = is_what_goes(written, removed) or (self._order.recent and not topic(removed))
        if written and is_the_object and await doomed_by(self._workspace, written, self._order):
            return Step("delete", (written,))
        if is_file_name(written) and written in removed and not self._workspace.resolve(written):
            return Step("delete", (written,))  # which then says that there is no such file
        is_a_file = written and not set(self._workspace.resolve(written)).isdisjoint(self._workspace.files)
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
            return Step(path, (), self._request)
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
