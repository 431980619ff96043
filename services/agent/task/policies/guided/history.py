"""Steps that act on commits which exist: reverting one, squashing some, and the guard on rewriting any."""

import re
import shlex

from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import quotes_in, topic
from hearth.services.agent.edit.workspace import done
from hearth.services.agent.task.executor import ToolExecutor
from hearth.services.agent.task.order import Order
from hearth.services.agent.tools.git import changed_files, is_pushed, recent_commits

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

    async def check_amending(self, message: str) -> None:
        if any(message == subject for _, subject in await self._commits()):
            raise StepFailed(f'A commit is called "{message}" already, so none was amended. Say what to do with it.')
        await self._check_unpushed("HEAD")

    async def _check_unpushed(self, commit: str) -> None:
        if await self._executor.toolbox.within("git_log", lambda ctx: is_pushed(ctx, commit)):
            self._order.require_yes("That would rewrite a commit that has been pushed.")

    async def revert(self) -> None:
        """The commit whose hash or subject the request gives, or else the last one."""
        request, commits = self._order.text, await self._commits()
        hashes, quotes = re.findall(r"\b(?=[a-f]*\d)[0-9a-f]{7,40}\b", request), quotes_in(request)
        named = [
            (name, subject)
            for name, subject in commits
            if name.startswith(tuple(hashes)) or any(quote.lower() in subject.lower() for quote in quotes)
        ]
        if (hashes or quotes) and len(named) != 1:
            raise StepFailed(f"{len(named)} of the last {len(commits)} commits match that. Give the hash of one.")
        if not named:
            words = topic(request) - topic("revert commit last")
            name, subject = max(commits, key=lambda commit: len(topic(commit[1]) & words))
            if name != commits[0][0]:
                self._order.require_yes(f'That would revert {name[:7]}, "{subject}".')
            named = [(name, subject)]
        await self._git("revert", "--no-edit", named[0][0], undo=("revert", "--abort"))

    async def squash(self) -> None:
        """The last commits, under the message in quotes or else the oldest one's."""
        request, quotes = self._order.english or self._order.text, quotes_in(self._order.text)
        for quote in quotes:
            request = request.replace(quote, " ")
        counts = [int(_COUNTS.get(word, word)) for word in re.findall(rf"\b(\d+|{'|'.join(_COUNTS)})\b", request)]
        commits, count = await self._commits(), max(counts, default=0)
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
