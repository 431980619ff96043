"""Steps that act on commits which exist, and the guard on rewriting any."""

import re
import shlex

from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import path_words, quotes_in, topic
from hearth.services.agent.edit.workspace import done
from hearth.services.agent.task.executor import ToolExecutor
from hearth.services.agent.task.order import Order
from hearth.services.agent.task.policies.guided.messages import corrected
from hearth.services.agent.tools.git import changed_files, commits_elsewhere, is_pushed, last_message, recent_commits

_SEARCHED = 200  # commits
_COUNTS = {"two": 2, "three": 3, "four": 4, "five": 5}


class History:
    def __init__(self, executor: ToolExecutor, order: Order) -> None:
        self._executor, self._order = executor, order

    async def _commits(self) -> list[tuple[str, str]]:
        return await self._executor.toolbox.within("git_log", lambda ctx: recent_commits(ctx, _SEARCHED))

    async def _git(self, *words: str, undo: tuple[str, ...] = ()) -> None:
        receipt = await self._executor.run("shell", command=shlex.join(["git", *words]))
        if undo and not receipt.ok and not receipt.refused:
            await self._executor.run("shell", command=shlex.join(["git", *undo]))
        done(receipt)

    async def amended_message(self, message: str) -> str:
        """The whole new message, where `message` is the text that the request gives."""
        if message:
            old = await self._executor.toolbox.within("git_log", last_message)
            message = corrected(old, message, quotes_in(self._order.text))
        if any(message == subject for _, subject in await self._commits()):
            raise StepFailed(f'A commit is called "{message}" already, so none was amended. Say what to do with it.')
        await self._check_unpushed("HEAD")
        return message

    async def _check_unpushed(self, commit: str) -> None:
        if await self._executor.toolbox.within("git_log", lambda ctx: is_pushed(ctx, commit)):
            self._order.require_yes("That would rewrite a commit that has been pushed.")

    def _meant(self, commits: list[tuple[str, str]], doing: str) -> str:
        """The one whose hash or subject the request gives. Else the likeliest is offered, unless it is the newest."""
        request = self._order.english or self._order.text
        hashes, quotes = re.findall(r"\b(?=[a-f]*\d)[0-9a-f]{7,40}\b", request), quotes_in(self._order.text)
        quotes = [quote for quote in quotes if f"`{quote}`" not in self._order.text or " " in quote]
        named = [
            name
            for name, subject in commits
            if name.startswith(tuple(hashes)) or any(quote.lower() in subject.lower() for quote in quotes)
        ]
        if (hashes or quotes) and len(named) != 1:
            raise StepFailed(f"{len(named)} of the last {len(commits)} commits match that. Give the hash of one.")
        if named:
            return named[0]
        words = topic(request) - topic("revert commit last branch cherry pick")
        fits = sorted(commits, key=lambda commit: -len(topic(commit[1]) & words))
        first, second = [*(len(topic(subject) & words) for _, subject in fits[:2]), 0][:2]
        name, subject = fits[0]
        is_plain = first > second and 2 * first >= len(topic(subject))
        if not is_plain and not (name == commits[0][0] and (doing == "revert" or len(commits) == 1)):
            self._order.require_yes(f'That would {doing} {name[:7]}, "{subject}".')
        return name

    async def revert(self) -> None:
        await self._git("revert", "--no-edit", self._meant(await self._commits(), "revert"), undo=("revert", "--abort"))

    async def pick(self) -> None:
        """From the branch that the request names, or else from any."""
        words = path_words(self._order.text)
        commits = await self._executor.toolbox.within("git_log", lambda ctx: commits_elsewhere(ctx, words, _SEARCHED))
        if not commits:
            raise StepFailed("No other branch has a commit that this one lacks.")
        await self._git("cherry-pick", self._meant(commits, "cherry-pick"), undo=("cherry-pick", "--abort"))

    async def uncommit(self) -> None:
        """Their changes stay, staged."""
        commits, count = await self._commits(), self._count() or 1
        if count >= len(commits):
            raise StepFailed(f"There are {len(commits)} commits, and the first of a repository cannot be taken back.")
        await self._check_unpushed(commits[count - 1][0])
        await self._git("reset", "--soft", commits[count][0])

    def _count(self) -> int:
        request = self._order.english or self._order.text
        for quote in quotes_in(self._order.text):
            request = request.replace(quote, " ")
        words = re.findall(rf"\b(\d\d?|{'|'.join(_COUNTS)})\b(?![.:]\d)", request)
        return max((int(_COUNTS.get(word, word)) for word in words), default=0)

    async def squash(self) -> None:
        """The last commits, under the message in quotes or else the oldest one's."""
        quotes = quotes_in(self._order.text)
        commits, count = await self._commits(), self._count()
        if not 1 < count < len(commits):
            raise StepFailed(f"Say how many of the last commits to squash, from 2 to {len(commits) - 1}.")
        status = await self._executor.toolbox.within("git_status", lambda ctx: changed_files(ctx, "."))
        if any(code[0] not in " ?" for code, _ in status):
            raise StepFailed("Staged changes would go into the squashed commit. Commit or unstage them first.")
        oldest = commits[count - 1][0]
        await self._check_unpushed(oldest)
        await self._git("reset", "--soft", commits[count][0])
        wording = ("-m", quotes[-1]) if quotes else ("-C", oldest)
        await self._git("commit", *wording, undo=("reset", "--soft", commits[0][0]))
