"""Writing a commit message. Code reads the change and the log, the model words it, and code checks the words."""

import contextlib
import os
from collections.abc import Sequence
from typing import NamedTuple

from hearth.bus.messages.inference import Generate, Message, ModelInfo, Scored, Usage, assistant_message
from hearth.bus.messages.review import CommitMessage
from hearth.configs.errors import Code, HearthError
from hearth.configs.textfile import decode_text
from hearth.services.agent.commit import digest
from hearth.services.agent.commit.grounding import Evidence
from hearth.services.agent.commit.style import WORDS, Style, by_people, imperative, style_of, without_prefix
from hearth.services.agent.context.fences import blocks_of
from hearth.services.agent.context.selection import policy_of
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.review.diff_review import Generating
from hearth.services.agent.safety.sandbox.git.query import ask_git
from hearth.services.agent.tools.changes import FileChange
from hearth.services.agent.tools.git import messages_in_log
from hearth.services.agent.tools.running import folder_in_workspace
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.tools.toolbox import Toolbox
from hearth.services.lib.codeindex.words import stems
from hearth.services.lib.masking.placeholders import mask

_COMMITS = 50  # that the style is counted from
_SHOWN_SUBJECTS = 12
_DIGEST_CHARACTERS = 560
_MOST_DIFF_CHARACTERS = 60_000
_SUBJECT_TOKENS, _MESSAGE_TOKENS = 24, 400
_TYPE_BY_VERB = {"Add": "feat", "Fix": "fix", "Rename": "refactor", "Move": "refactor", "Reformat": "style"}
_LONGEST_REQUEST = 200
_FILES_FOR_A_BODY = 4  # so many get a body even where the log has none


class History(NamedTuple):
    """What the repository has to say about the next message."""

    style: Style = Style()
    subjects: Sequence[str] = ()
    branch: str = ""
    prepared: str = ""  # by git, for a merge, a revert or a cherry-pick that has stopped


def history_of(ctx: ToolContext, folder: str, changes: Sequence[FileChange]) -> History:
    place = folder_in_workspace(ctx, folder)
    if not (git := ask_git(ctx.context, place, "rev-parse", "--absolute-git-dir")):
        return History()
    prepared = ""
    with contextlib.suppress(OSError):
        if not (path := place / git.rstrip("\n") / "MERGE_MSG").is_symlink():
            lines = (decode_text(path.read_bytes()) or "").split("\n")
            prepared = "\n".join(line for line in lines if not line.startswith("#")).strip()
    main = [change.diff.source or change.path for change in digest.by_weight(changes)[:1]]
    log, own = messages_in_log(ctx, folder, _COMMITS), messages_in_log(ctx, folder, _SHOWN_SUBJECTS, main)
    branch = (ask_git(ctx.context, place, "symbolic-ref", "--short", "--quiet", "HEAD") or "").strip()
    style = style_of(log, own, branch, os.path.basename(os.path.dirname("".join(main))))
    return History(style, [one.subject for one in by_people(log)[:_SHOWN_SUBJECTS]], branch, prepared)


class Writer:
    """`request` is what the change was made for, where Hearth made it."""

    def __init__(self, changes: Sequence[FileChange], history: History, request: str = "") -> None:
        self._changes, self._history = changes, history
        self._request = " ".join(request.split())[:_LONGEST_REQUEST]
        self._usage: list[Usage] = []
        self._rejected = self._reason = ""

    def by_code(self) -> CommitMessage:
        if self._history.prepared:
            return CommitMessage(self._history.prepared, [change.path for change in self._changes], "git")
        subject = digest.certain_subject(self._changes) or digest.plain_subject(self._changes)
        return self._finished(self._styled(subject, ""), by_model=False)

    async def by_model(self, generate: Generating, model: ModelInfo, *, is_capable: bool) -> CommitMessage:
        """Where the model's words do not pass, code writes plainer ones."""
        if self._history.prepared or (not is_capable and digest.certain_subject(self._changes)):
            return self.by_code()
        self._generate = generate
        try:
            message = await (self._whole(model) if is_capable else self._subject(model))
        except HearthError as error:
            if error.code != Code.CONTEXT_FULL:
                raise
            message, self._reason = "", "the change does not fit in the model's context"
        return self._finished(message, by_model=True) if message else self.by_code()

    def _finished(self, message: str, *, by_model: bool) -> CommitMessage:
        read = sum(usage.prompt_tokens - usage.cached_tokens for usage in self._usage)
        written = sum(usage.output_tokens for usage in self._usage)
        paths = [change.path for change in self._changes]
        return CommitMessage(
            message, paths, "model" if by_model else "code", self._rejected, self._reason, read, written
        )

    def _styled(self, subject: str, kind: str) -> str:
        style, changes = self._history.style, self._changes
        kind = digest.conventional_type(changes) or kind or _TYPE_BY_VERB.get(subject.split()[0].capitalize(), "chore")
        has_body = len(changes) >= _FILES_FOR_A_BODY or (style.has_bodies and len(changes) > 1)
        body = digest.body_of(changes) if has_body else ""
        # A bare list of files says no more than git does.
        return style.applied(subject, kind) + (f"\n\n{body}" if ": " in body else "")

    async def _reply(self, request: Generate) -> str:
        events = await self._generate(request)
        self._usage += [event for event in events if isinstance(event, Usage)]
        text = assistant_message(events).content.strip()
        blocks = blocks_of(text) if text.startswith("```") else []
        return blocks[0].code.strip() if blocks else text

    def _asked(self, shown: str) -> Message:
        return Message(
            "user", WORDS["subject"]["request"].format(request=self._request) + shown if self._request else shown
        )

    async def _subject(self, model: ModelInfo) -> str:
        words = WORDS["subject"]
        messages = [Message("system", words["system"])]
        for asked, reply in words["examples"]:
            messages += [Message("user", asked), Message("assistant", reply)]
        messages.append(self._asked(digest.digest_of(self._changes, min(_DIGEST_CHARACTERS, model.context))))
        verbs = " | ".join(f'"{verb}"' for verb in digest.verbs_for(self._changes))
        grammar = f'root ::= ({verbs}) " " [^\\n]+' if model.grammar else ""
        reply = await self._reply(Generate(messages, _SUBJECT_TOKENS, stop=("\n",), grammar=grammar, internal=True))
        is_cut = bool(self._usage) and self._usage[-1].stop == "length"
        subject = self.checked(reply, is_cut=is_cut)
        if not subject:
            return ""
        kind = ""
        if self._history.style.is_typed and not digest.conventional_type(self._changes):
            kind = await self._type([*messages, Message("assistant", reply)])
        return self._styled(subject, kind)

    def checked(self, reply: str, *, is_cut: bool) -> str:
        """As much of a small model's subject as the change bears out."""
        evidence, line = Evidence(self._changes, self._request), reply.partition("\n")[0].strip()
        if line[:1] == line[-1:] == '"':
            line = line[1:-1]
        verb, gap, rest = without_prefix(line).rstrip(". ").partition(" ")
        written = imperative(verb).capitalize() + gap + rest if verb.isalpha() else verb + gap + rest
        subject = evidence.sound_start(written, min(self._history.style.room, len(written) - int(is_cut)))
        if subject != written:
            self._rejected, self._reason = line, evidence.flaw(written) or "it is too long"
        place = digest.sole_place(self._changes)
        placed = f"{subject} in {place}"
        has_place = (
            " in " in subject
            or stems(place.rpartition(".")[0] or place) & stems(subject)
            or place.rpartition(".")[2] in subject.split()
        )
        return placed if subject and place and not has_place and len(placed) <= self._history.style.room else subject

    async def _type(self, messages: list[Message]) -> str:
        words = WORDS["type"]
        choices = tuple(f" {reply}" for reply in words["replies"].values())
        asked = [*messages, Message("user", words["question"])]
        events = await self._generate(
            Generate(asked, _SUBJECT_TOKENS, prefill=words["prefill"], choices=choices, internal=True)
        )
        self._usage += [event for event in events if isinstance(event, Usage)]
        odds = next((event.probabilities for event in events if isinstance(event, Scored)), [0.0])
        return list(words["replies"])[odds.index(max(odds))] if any(odds) else ""

    async def _whole(self, model: ModelInfo) -> str:
        words, history = WORDS["whole"], self._history
        shown = words["recent"].format(subjects="\n".join(history.subjects)) if history.subjects else ""
        shown += words["branch"].format(branch=history.branch) if history.branch else ""
        shown += _diff_within(self._changes, min(_MOST_DIFF_CHARACTERS, model.context * 3 // 2))
        messages = [Message("system", words["system"]), self._asked(mask(shown))]
        evidence = Evidence(self._changes, f"{self._request} {history.branch} {history.branch.upper()}")
        for _ in range(2):
            reply = await self._reply(Generate(messages, _MESSAGE_TOKENS, internal=True))
            if not (flaw := evidence.unknown_name(without_prefix(reply)) if reply else "it is empty"):
                return reply
            self._rejected, self._reason = reply, flaw
            messages = [
                *messages,
                Message("assistant", reply or "…"),
                Message("user", words["again"].format(flaw=flaw)),
            ]
        return ""


async def message_in_a_turn(
    turn: TurnContext, toolbox: Toolbox, changes: Sequence[FileChange], folder: str = ".", request: str = ""
) -> CommitMessage:
    """An exact command has no model, and then code writes it."""
    writer = Writer(changes, await toolbox.within("git_log", lambda ctx: history_of(ctx, folder, changes)), request)
    if not hasattr(turn, "model"):
        return writer.by_code()
    is_capable = policy_of(turn.model, turn.call.context.settings) == "native"
    return await writer.by_model(turn.generate, turn.model, is_capable=is_capable)


def _diff_within(changes: Sequence[FileChange], characters: int) -> str:
    """The list of files, and the hunks of as many as fit. The first of the others is cut."""
    shown = f"{digest.body_of(changes)}\n"
    for change in digest.by_weight(changes):
        hunks = (
            "@@\n" + "".join(line.sign + line.text[:400].rstrip("\n") + "\n" for line in hunk.lines)
            for hunk in change.diff.hunks
        )
        if change.diff.hunks and change.diff.state != "deleted" and len(shown) < characters:
            shown += f"\n{change.path}\n{''.join(hunks)}"
    return shown if len(shown) <= characters else f"{shown[:characters]}\n[the rest is left out]"
