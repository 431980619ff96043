"""Whether a request bears out a step that commits, and with which message."""

import re

from hearth.services.agent.context.questions import odds_of, reply_to
from hearth.services.agent.context.words import (
    quotes_in,
)
from hearth.services.agent.edit import regions
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.task.order import Order, Step
from hearth.services.agent.task.policies.guided.plan import NAMES_A_COMMIT

_ACTIONS = ("revert", "squash", "branch", "tag")
_A_PAST_COMMIT = re.compile(r"(?i)\b(?:the|that|my) (?:(?!new )\w+ )?commit\b")
_COMMAND_TOKENS = 100
_LABELLED_MESSAGE = re.compile(r"(?i)(?:message:|commit -a?m) +(\S.*)")


class Commits:
    def __init__(self, workspace: Workspace, order: Order) -> None:
        self._workspace, self._order, self._request = workspace, order, order.english or order.text

    async def vetted(self, step: Step, *, creates: bool) -> Step | None:
        """`creates` says that the plan makes a new file."""
        request = self._request
        if not NAMES_A_COMMIT.search(request):
            return None
        if step.verb == "commit" and (await odds_of(self._workspace.turn, "commit", request))["no"] >= 0.75:
            return None
        given = [message for message in step.arguments if message.lower() in self._order.text.lower()]
        if not given and (step.arguments or step.verb == "amend"):
            given = [quote for quote in quotes_in(self._order.text) if " " in quote][-1:]
        if not quotes_in(self._order.text):  # one word of the request is no message
            given = [
                message
                for message in given
                if " " in message or "message" in request.lower().partition(message.lower())[0]
            ]
            given = _LABELLED_MESSAGE.findall(self._order.text)[:1] or given
        if step.verb == "amend" and not given and await self._moves_the_branch():
            return Step("run", (), request)
        may_amend = step.verb == "commit" and not given and not creates and self._workspace.exists(".git")
        return Step("amend") if may_amend and await self.amends() else Step(step.verb, tuple(given))

    async def _moves_the_branch(self) -> bool:
        """A small model plans anything about the last commit as an amend, but knows the command for undoing one."""
        reply = await reply_to(self._workspace.turn, "command", " ".join(self._request.split()), _COMMAND_TOKENS)
        return reply.text.split()[:2] == ["git", "reset"] and "--amend" not in reply.text and not await self.amends()

    async def on_history(self) -> str:
        """Which of these git actions the request both names and asks for. A small model plans each as a commit."""
        if not NAMES_A_COMMIT.search(self._request):
            return ""
        verbs = ("branch", "tag") if self._workspace.files_named(self._order.text) else _ACTIONS
        for verb in [verb for verb in verbs if regions.holds(self._request.lower(), verb)]:
            if (await odds_of(self._workspace.turn, "history", self._request))[verb] >= 0.5:
                return verb
        return ""

    async def amends(self) -> bool:
        """A small model leans far to a new commit. Half a doubt counts if each "commit" is one that exists."""
        request = self._request
        odds = (await odds_of(self._workspace.turn, "amend", request))["amend"]
        return odds >= 0.75 or (odds >= 0.3 and not NAMES_A_COMMIT.search(_A_PAST_COMMIT.sub(" ", request)))
