"""The turn engine: one generator of typed events. Understand the message, answer it or work on it, and save."""

import asyncio
from collections.abc import AsyncGenerator

from hearth.bus.call import Call
from hearth.bus.messages.agent import MAX_INPUT_CHARACTERS, Finished, Part, ToolCall, Turn, TurnEvent
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.paths import Home
from hearth.services.agent.answer.answering import Answering
from hearth.services.agent.answer.prompt import NoRoomForTools
from hearth.services.agent.context import identity, selection
from hearth.services.agent.context.exchange import WorkRecord
from hearth.services.agent.context.plugin import Outcome
from hearth.services.agent.context.relay import relayed
from hearth.services.agent.context.shipped import REPLIES
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.extensions.instructions import in_subfolders
from hearth.services.agent.history.conversations import Conversations
from hearth.services.agent.safety.discovery import Discovery
from hearth.services.agent.task.order import Order, Step, Work
from hearth.services.agent.task.roles.table import role_named
from hearth.services.agent.turn import exact
from hearth.services.agent.turn.plugins import PluginChain
from hearth.services.agent.turn.small_jobs import small_job
from hearth.services.agent.turn.understanding import understand

_NOT_TAKEN_ON = (Code.USAGE, Code.CONTEXT_FULL, Code.BLOCKED)  # such a message must not come back in every later prompt


class TurnRun:
    def __init__(self, request: Turn, call: Call, home: Home, conversations: Conversations) -> None:
        if not request.text.strip():
            raise UsageError("The question is empty. Write something to ask.")
        if len(request.text) + len(request.attachment) + len(request.mentioned) > MAX_INPUT_CHARACTERS:
            limit = f"{MAX_INPUT_CHARACTERS:,} characters"
            raise HearthError(f"The question is too long for any context: over {limit}. Shorten it.", Code.CONTEXT_FULL)
        self._has_tools = call.context.settings.agent.tools
        self._has_roles = self._has_tools and call.context.settings.roles.depth
        if request.role and not self._has_roles:
            raise UsageError("Roles are turned off. Turn agent.tools on, and set roles.depth to 1 or more.")
        self._role = role_named(request.role).name if request.role else ""
        self._turn = TurnContext(request, call, home, conversations, PluginChain)

    def events(self) -> AsyncGenerator[TurnEvent]:
        return relayed(self._turn.events, self._run(), self._save_as_stopped)

    def _save_as_stopped(self) -> None:
        """At once, since the work may be slow to stop, and the next turn may be here before it has."""
        if self._turn.states.now != "completed":
            self._turn.save_unfinished("stopped")

    async def _run(self) -> None:
        turn = self._turn
        turn.save_unfinished()
        turn.states.enter("understanding")
        try:
            with turn.inbox.open(turn.conversation.id):
                await turn.plugins.begin()
                work = await self._respond()
        except HearthError as error:
            if error.code != Code.DECLINED:
                if error.code in _NOT_TAKEN_ON and not (turn.answer or turn.exchange.steps):
                    turn.discard()
                else:
                    turn.save_unfinished("stopped" if error.code == Code.CANCELLED else "failed")
                await turn.plugins.end(None)
                raise
            turn.say_apart(str(error))  # a middleware has answered in the model's place
            work = Work()
        except BaseException as error:
            turn.save_unfinished("stopped" if isinstance(error, asyncio.CancelledError) else "failed")
            await turn.plugins.end(None)
            raise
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
            all(part.outcome != "not done" for part in work.parts),
            turn.states.dwell,
            turn.roles,
            list(work.parts),
            turn.cut,
        )
        await turn.plugins.end(Outcome(finished, work.plan, work.receipts, work.verified))
        turn.emit(finished)

    async def _respond(self) -> Work:
        turn = self._turn
        is_plain = not (self._role or turn.attachment or turn.request.images)
        steps = exact.steps_in(turn.question) if is_plain and self._has_tools else []
        if steps and await self._is_for_the_model(steps[0]):
            steps = []
        if steps and (work := await self._guided(Order(turn.question, steps=steps), by_model=False)):
            return work
        answering = Answering(turn)
        # The model's service starts while the index is searched.
        choosing = asyncio.create_task(selection.choose(turn.call, answering.message, turn.request.images))
        try:
            query = exact.index_query_in(turn.question, turn.exchange.focus) if is_plain else ""
            if query and await answering.from_the_index(query):
                return Work()
            choice = await choosing
        finally:
            choosing.cancel()
        for news in selection.adopt(turn.call, choice):
            turn.emit(news)
        await turn.use_model(choice.model)
        if is_plain and exact.is_about_itself(turn.question):
            turn.say_apart(identity.answer(turn.call.context, choice.model))
            return Work()
        return await self._by_the_model(answering)

    async def _is_for_the_model(self, step: Step) -> bool:
        """The project's instructions may ask more of a change of a setting, and a native model can follow them."""
        turn = self._turn
        discovery = Discovery(turn.call.context, turn.home)
        paths = [turn.request.folder, *step.arguments[-1:]]
        if step.verb != "set" or not (discovery.usable("instructions") or in_subfolders(discovery, paths)):
            return False
        try:
            choice = await selection.choose(turn.call, turn.question)
        except HearthError as error:  # with no model, the form still works
            if error.code == Code.CANCELLED:
                raise
            return False
        return selection.policy_of(choice.model, turn.call.context.settings) == "native"

    async def _by_the_model(self, answering: Answering) -> Work:
        turn = self._turn
        addressed = (self._role, turn.question) if self._role else exact.role_in(turn.question)
        if addressed and self._has_roles:
            step = Step("ask", addressed[:1], addressed[1])
            return await self._guided(Order(turn.question, steps=[step])) or Work()
        policy = selection.policy_of(turn.model, turn.call.context.settings)
        if policy == "native" and self._has_tools:
            from hearth.services.agent.task.run_task import run_native

            try:
                return await run_native(turn, answering)
            except NoRoomForTools:
                turn.notice("The pictures leave no room for tools, so it only answers. Raise inference.context.")
        if policy == "native":
            await answering.freely("{task}")
            return Work()
        if policy == "guided":
            return await self._understood(answering)
        if policy == "none" and self._has_tools and not turn.conversation.exchanges:
            turn.notice(f"{turn.model.name} is too small to act on a request, so it only answers.")
        await self._answer(answering)
        return Work()

    async def _understood(self, answering: Answering) -> Work:
        turn = self._turn
        if self._has_tools and (work := await small_job(turn)):
            return work
        kind, answering.intent, order, close, english = await understand(turn)
        if english:
            answering.search_by(english)
        if order and order.looks and await answering.is_counted():
            order = None
        if order and turn.request.images:
            turn.notice("The steps of a plan do not see images. Ask about the image first, then for the change.")
        if order and (work := await self._guided(order)):
            return work
        if kind == "remark" and turn.briefing.states:  # a small model would hold forth on one of its words
            turn.say_apart(REPLIES["noted"])
        else:
            await self._answer(answering)
        offers = close and not turn.briefing.noted
        turn.record(work=WorkRecord(offered=offers, proposes=kind != "remark"))
        if kind == "unread" and self._has_tools:
            return self._unmet(f"{turn.model.name} did not say what kind of message this is. No file was changed.")
        if kind == "change" and not self._has_tools:
            turn.notice("No file was changed, because agent.tools is off.")
        if offers:
            turn.say_apart(REPLIES["offer"])
        return Work()

    def _unmet(self, reason: str) -> Work:
        self._turn.say_apart(reason)
        return Work([Part(self._turn.question[:160], "not done", reason)])

    async def _answer(self, answering: Answering) -> None:
        if self._turn.briefing.noted and not self._turn.request.images:  # a small model would say that it cannot
            self._turn.say_apart(REPLIES["noted"])
        else:
            await answering.by_the_model()

    async def _guided(self, order: Order, *, by_model: bool = True) -> Work | None:
        from hearth.services.agent.task.run_task import run_guided  # an answer needs no tools or parsers

        return await run_guided(self._turn, order, by_model=by_model)
