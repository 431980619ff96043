"""Makes the calls of a native model's reply."""

import re
from collections.abc import Sequence

from hearth.bus.messages.agent import Planned
from hearth.bus.messages.inference import Message, ToolCall
from hearth.bus.messages.tools import Receipt
from hearth.configs.errors import Code
from hearth.services.agent.context.shipped import load
from hearth.services.agent.context.tool import DELEGATE_TOOL
from hearth.services.agent.context.words import path_words
from hearth.services.agent.history.window import Window
from hearth.services.agent.task import report
from hearth.services.agent.task.executor import MOST_RECORDED, Stopped, ToolExecutor
from hearth.services.agent.task.loop import Roles
from hearth.services.agent.task.policies.approval import Amended, approve_plan, is_plan_mode
from hearth.services.agent.task.policies.call_repair import mended
from hearth.services.agent.task.verifier import Verifier
from hearth.services.agent.tools.receipts import GENERAL_HINTS
from hearth.services.agent.tools.subjects import summary_of
from hearth.services.lib.masking.placeholders import mask

_WORDS = load("task/policies/prompts.toml")["native"]
_SHORTEST_RESULT = 2000  # characters, which a call gets even if those before it have used up the step's room
_PATH_ARGUMENTS = ("path", "folder", "source", "destination")


class CallRunner:
    def __init__(self, executor: ToolExecutor, verifier: Verifier, roles: Roles | None) -> None:
        self._executor, self._turn, self._verifier, self._roles = executor, executor.turn, verifier, roles
        self.awaits_a_plan = is_plan_mode(executor.turn)

    async def run(self, reply: Message, window: Window, tokens: int) -> None:
        """Each call gets its result, whether it is made or not. `tokens` is the room of the whole prompt."""
        executor = self._executor
        waiting = [mended(call, executor.schemas) for call in reply.tool_calls]
        first, why_not = len(executor.entries), _WORDS["too_many"].format(most=executor.budgets.calls_per_step)
        # As characters, the context's tokens are about a third of it. The results of one step get half.
        room = tokens * 3 // 2
        try:
            if self.awaits_a_plan and any(executor.trunks.get(call.name) == "DO" for call in waiting):
                await self._approve(reply.content, waiting)
            for call in waiting[: executor.budgets.calls_per_step]:
                result, is_declined = await self._result(call, min(max(room, _SHORTEST_RESULT), tokens))
                window.add(result)
                del waiting[0]
                room -= len(result.content)
                executor.require_progress()
                if is_declined:
                    why_not = _WORDS["after_a_no"]
                    break
        except Amended as amended:
            why_not = _WORDS["amended"].format(words=(words := mask(amended.words)))
            self._turn.trace(steered=(*self._turn.exchange.trace.steered, words))
        except Stopped as stop:
            window.add(*(_not_run(call, f"Not run. {stop}") for call in waiting))
            raise
        window.add(*(_not_run(call, why_not) for call in waiting))
        window.tell(await self._turn.plugins.instructions(self._turn.model, _paths_in(executor.entries[first:])))
        self._turn.save_unfinished()

    async def _result(self, call: ToolCall, characters: int) -> tuple[Message, bool]:
        """And whether the user said no."""
        error = call.error or await self._veto(call)
        receipt = await self._executor.run_for_model(call.name, call.arguments, error, characters)
        if receipt.ok and call.name == DELEGATE_TOOL and self._roles:
            done = await self._roles.delegate(call.arguments["role"], call.arguments["task"])
            told = done.report[-characters:] or "Done."
            return Message("tool", mask(told), tool_call_id=call.id, is_error=not done.ok), False
        if receipt.ok and receipt.trunk == "SPEAK":
            self._turn.say_apart(receipt.output)
        result = Message("tool", _told(receipt), tool_call_id=call.id, is_error=not receipt.ok)
        return result, receipt.code == Code.DECLINED

    async def _veto(self, call: ToolCall) -> str:
        if call.name == "git_commit" or (
            call.name == "shell" and report.GIT_COMMIT.search(str(call.arguments.get("command")))
        ):
            verdict = await self._verifier.after_changes()
            if verdict.state == "failed":
                return str(_WORDS["uncommitted"].format(reason=verdict.reason))
        return ""

    async def _approve(self, words: str, calls: Sequence[ToolCall]) -> None:
        numbered = re.findall(r"(?m)^\s*\d+[.)]\s*(.+)", words)
        steps = numbered or [f"{call.name} {summary_of(call.arguments)}" for call in calls]
        with self._turn.states.during("planning"):
            self._turn.emit(Planned(list(steps)))
            await approve_plan(self._turn, steps)
        self.awaits_a_plan = False


def _paths_in(entries: Sequence[report.Entry]) -> list[str]:
    """The files and folders that these calls worked on."""
    done = [entry for entry in entries if not entry.receipt.refused]
    named = [entry.arguments.get(name) for entry in done for name in _PATH_ARGUMENTS]
    commands = [word for entry in done for word in path_words(str(entry.arguments.get("command", "")))]
    changed = [change.path for change in report.net_changes(done)[:MOST_RECORDED]]
    return [path for path in (*named, *commands, *changed) if isinstance(path, str)]


def _not_run(call: ToolCall, reason: str) -> Message:
    return Message("tool", reason, tool_call_id=call.id, is_error=True)


def _told(receipt: Receipt) -> str:
    """A result as the model reads it. A command may be meant to fail, so it is not told to fix that."""
    is_idle_advice = receipt.exit_status is not None and receipt.hint in GENERAL_HINTS
    notes = [receipt.error, *receipt.notices, "" if is_idle_advice else receipt.hint]
    return "\n".join(filter(None, [receipt.output, *(f"[{note}]" for note in notes if note)])) or "Done."
