"""The turn engine: one generator of typed events. Understand the message, answer it or work on it, and save."""

import asyncio
from collections.abc import AsyncGenerator

from hearth.bus.call import Call
from hearth.bus.messages.agent import MAX_INPUT_CHARACTERS, Finished, ToolCall, Turn, TurnEvent
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.paths import Home
from hearth.services.agent import identity, selection
from hearth.services.agent.answering import Answering
from hearth.services.agent.companion import Outcome
from hearth.services.agent.conversations import Conversations
from hearth.services.agent.relay import relayed
from hearth.services.agent.retrieval import defines_any
from hearth.services.agent.roles.table import Handover, handovers_in, role_named
from hearth.services.agent.shipped import REPLIES
from hearth.services.agent.stage import Stage
from hearth.services.agent.task import Task, Work, may_be_an_order, read_task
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
        self._stage = Stage(request, call, home, conversations)

    def events(self) -> AsyncGenerator[TurnEvent]:
        return relayed(self._stage.events, self._run())

    async def _run(self) -> None:
        stage = self._stage
        stage.states.enter("understanding")
        try:
            await stage.company.begin()
            work = await self._respond()
        except BaseException:
            await stage.company.end(None)
            raise
        stage.record(answer=stage.answer, reply=stage.exchange.reply or stage.answer, complete=True)
        stage.save()
        stage.states.enter("completed")
        finished = Finished(
            stage.answer,
            stage.model_name,
            stage.sources,
            [ToolCall(receipt.tool, receipt.ok) for receipt in work.receipts],
            stage.meter.stats(),
            stage.conversation.id if stage.saved else None,
            stage.thinking,
            work.ok,
            stage.states.dwell,
            stage.roles,
        )
        await stage.company.end(Outcome(finished, work.plan, work.receipts, work.verified))
        stage.emit(finished)

    async def _respond(self) -> Work:
        stage = self._stage
        handovers: list[Handover] = []
        if self._role:
            stage.question, handovers = "", [Handover(self._role, stage.question)]
        elif self._has_roles:
            stage.question, handovers = handovers_in(stage.question)
        task = read_task(stage.question, stage.pasted, has_past=bool(stage.conversation.exchanges))
        answering = Answering(stage)
        about_itself = identity.is_asked_for(stage.question) and not stage.attachment
        # The model's service starts while the index is searched.
        choosing = asyncio.create_task(
            selection.choose(stage.call, answering.message, stage.request.images, tools=task.is_work or bool(handovers))
        )
        try:
            if task.is_order and not task.is_work and await defines_any(stage.call, bare_words(task.asked)):
                task = task._replace(is_work=True, changes=True)
            if not (task.is_work or about_itself or handovers) and await answering.from_the_index():
                return Work()
            choice = await choosing
        finally:
            choosing.cancel()
        for news in selection.adopt(stage.call, choice):
            stage.emit(news)
        await stage.use_model(choice.model)
        if about_itself and not handovers:
            stage.say_apart(identity.answer(stage.call.context, choice.model))
            return Work()
        if stage.briefing.suffices and not (task.is_work or task.services or stage.attachment or handovers):
            if stage.briefing.noted and not stage.request.images:  # a small model would say that it cannot
                stage.say_apart(REPLIES["noted"])
                return Work()
            answering.leave_out_code()
        elif work := await self._with_tools(task, answering, handovers):
            return work
        await answering.by_the_model()
        if self._has_roles and may_be_an_order(task) and not stage.briefing.suffices:
            stage.notice('No file was changed. To have that done, start with a verb such as "change" or "add".')
        return Work()

    async def _with_tools(self, task: Task, answering: Answering, handovers: list[Handover]) -> Work | None:
        """None if no tool has a part in this turn."""
        stage = self._stage
        settings = stage.call.context.settings
        native = selection.has_native_loop(stage.model, settings)
        if not settings.agent.tools or not (
            task.is_work or native or task.services or stage.briefing.tools or handovers
        ):
            return None
        from hearth.services.agent.work.shift import work_on  # an agent that only answers needs no tools or parsers

        return await work_on(stage, task, answering, handovers, native=native)
