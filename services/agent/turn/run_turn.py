"""The turn engine: one generator of typed events. Understand the message, answer it or work on it, and save."""

import asyncio
from collections.abc import AsyncGenerator

from hearth.bus.call import Call
from hearth.bus.messages.agent import MAX_INPUT_CHARACTERS, Finished, ToolCall, Turn, TurnEvent
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.paths import Home
from hearth.services.agent.context import identity
from hearth.services.agent.context import selection
from hearth.services.agent.answer.answering import Answering
from hearth.services.agent.context.plugin import Outcome
from hearth.services.agent.history.conversations import Conversations
from hearth.services.agent.context.relay import relayed
from hearth.services.agent.answer.retrieval import defines_any
from hearth.services.agent.task.roles.table import Handover, handovers_in, role_named
from hearth.services.agent.context.shipped import REPLIES
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.work.task import Task, Work, may_be_an_order, read_task
from hearth.services.agent.wording import bare_words


class TurnRun:
    def __init__(self, request: Turn, call: Call, home: Home, conversations: Conversations) -> None:
        if not request.text.strip():
            raise UsageError("The question is empty. Write something to ask.")
        if len(request.text) + len(request.attachment) + len(request.mentioned) > MAX_INPUT_CHARACTERS:
            limit = f"{MAX_INPUT_CHARACTERS:,} characters"
            raise HearthError(f"The question is too long for any context: over {limit}. Shorten it.", Code.CONTEXT_FULL)
        self._has_roles = call.context.settings.agent.tools and call.context.settings.roles.depth
        if request.role and not self._has_roles:
            raise UsageError("Roles are turned off. Turn agent.tools on, and set roles.depth to 1 or more.")
        self._role = role_named(request.role) if request.role else None
        self._turn = TurnContext(request, call, home, conversations)

    def events(self) -> AsyncGenerator[TurnEvent]:
        return relayed(self._turn.events, self._run())

    async def _run(self) -> None:
        turn = self._turn
        turn.states.enter("understanding")
        try:
            await turn.plugins.begin()
            work = await self._respond()
        except BaseException:
            await turn.plugins.end(None)
            raise
        turn.record(answer=turn.answer, reply=turn.exchange.reply or turn.answer, complete=True)
        turn.save()
        turn.states.enter("completed")
        finished = Finished(
            turn.answer,
            turn.model_name,
            turn.sources,
            [ToolCall(receipt.tool, receipt.ok) for receipt in work.receipts],
            turn.meter.stats(),
            turn.conversation.id if turn.saved else None,
            turn.thinking,
            work.ok,
            turn.states.dwell,
            turn.roles,
        )
        await turn.plugins.end(Outcome(finished, work.plan, work.receipts, work.verified))
        turn.emit(finished)

    async def _respond(self) -> Work:
        turn = self._turn
        handovers: list[Handover] = []
        if self._role:
            turn.question, handovers = "", [Handover(self._role, turn.question)]
        elif self._has_roles:
            turn.question, handovers = handovers_in(turn.question)
        task = read_task(turn.question, turn.pasted, has_past=bool(turn.conversation.exchanges))
        answering = Answering(turn)
        about_itself = identity.is_asked_for(turn.question) and not turn.attachment
        # The model's service starts while the index is searched.
        choosing = asyncio.create_task(
            selection.choose(turn.call, answering.message, turn.request.images, tools=task.is_work or bool(handovers))
        )
        try:
            if task.is_order and not task.is_work and await defines_any(turn.call, bare_words(task.asked)):
                task = task._replace(is_work=True, changes=True)
            if not (task.is_work or about_itself or handovers) and await answering.from_the_index():
                return Work()
            choice = await choosing
        finally:
            choosing.cancel()
        for news in selection.adopt(turn.call, choice):
            turn.emit(news)
        await turn.use_model(choice.model)
        if about_itself and not handovers:
            turn.say_apart(identity.answer(turn.call.context, choice.model))
            return Work()
        if turn.briefing.suffices and not (task.is_work or task.services or turn.attachment or handovers):
            if turn.briefing.noted and not turn.request.images:  # a small model would say that it cannot
                turn.say_apart(REPLIES["noted"])
                return Work()
            answering.leave_out_code()
        elif work := await self._with_tools(task, answering, handovers):
            return work
        await answering.by_the_model()
        if self._has_roles and may_be_an_order(task) and not turn.briefing.suffices:
            turn.notice('No file was changed. To have that done, start with a verb such as "change" or "add".')
        return Work()

    async def _with_tools(self, task: Task, answering: Answering, handovers: list[Handover]) -> Work | None:
        """None if no tool has a part in this turn."""
        turn = self._turn
        settings = turn.call.context.settings
        native = selection.has_native_loop(turn.model, settings)
        if not settings.agent.tools or not (
            task.is_work or native or task.services or turn.briefing.tools or handovers
        ):
            return None
        from hearth.services.agent.task.run_task import work_on  # an agent that only answers needs no tools or parsers

        return await work_on(turn, task, answering, handovers, native=native)
