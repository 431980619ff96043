"""Answering a question: retrieve, fit the context, generate, cite, and check."""

from collections.abc import Callable
from contextlib import aclosing

from hearth.bus.messages.agent import Source, Sources
from hearth.bus.messages.inference import Generate, Message, ToolSpec, assistant_message
from hearth.bus.messages.retriever import Hit
from hearth.services.agent.answer import pieces
from hearth.services.agent.answer.citations import Citer
from hearth.services.agent.answer.grounding import with_sources
from hearth.services.agent.intent import Intent, classify, subject_of
from hearth.services.agent.answer.prompt import PromptFitter
from hearth.services.agent.answer.retrieval import Findings, retrieve
from hearth.services.agent.context.shipped import PROMPTS, REPLIES
from hearth.services.agent.context.turn_context import TurnContext

STOPPED_EARLY = {
    "length": "The answer was cut off at its length limit. Raise inference.max_output for longer ones.",
    "repetition": "The model began to repeat itself and was stopped.",
    "context": "The answer was cut off because the context is full. Start a new conversation, or ask for less.",
    "refusal": "The model declined to go on with this request.",
}


class Answering:
    def __init__(self, turn: TurnContext) -> None:
        self._turn = turn
        self._subject = subject_of(turn.question, turn.attachment)
        self._intent = classify(self._subject, has_focus=bool(turn.exchange.focus))
        self._found: Findings | None = None
        self._hits: list[Hit] = []
        self.citer = Citer([], "", "")
        self.message = turn.question
        if turn.attachment:
            self.message = PROMPTS["attached"].format(attachment=turn.attachment, question=turn.question)

    async def _findings(self) -> Findings:
        if self._found is None:
            self._found = Findings([], {})
            if self._intent is not Intent.CHAT:
                turn = self._turn
                async with aclosing(retrieve(turn.call, self._subject, self._intent, turn.exchange.focus)) as steps:
                    async for step in steps:
                        if isinstance(step, Findings):
                            self._found = step
                        else:
                            turn.emit(step)
        return self._found

    def leave_out_code(self) -> None:
        self._intent, self._found = Intent.CHAT, Findings([], {})

    async def from_the_index(self) -> bool:
        """Answer if the graph has the exact answer, so that no model is loaded or waited for."""
        turn, found = self._turn, await self._findings()
        if not found.answer or turn.attachment or turn.request.images:
            return False
        self._note_sources(found.hits)
        turn.say_apart(found.answer)
        turn.record(focus=list(found.focus))
        return True

    def _note_sources(self, hits: list[Hit]) -> None:
        self._turn.sources = [Source(hit.path, hit.start, hit.end, hit.symbol) for hit in hits]
        self._turn.meter.note_sources()

    async def newest_message(self, fitter: PromptFitter, *, for_work: bool = False) -> str:
        """The question, with what was attached, found and remembered."""
        turn, found = self._turn, await self._findings()
        if turn.attachment and await fitter.spare(turn.with_notes(self.message)) < 0:
            spare = await fitter.check_question(turn.with_notes(turn.question))
            self.message = await pieces.condensed(turn, spare)
        spare = await fitter.check_question(turn.with_notes(self.message))
        message, self._hits = await with_sources(turn.call, turn.model, self.message, found, spare, for_work=for_work)
        if found.hits and not self._hits:
            turn.notice("The question leaves no room in the context for the code that was found.")
        self._note_sources(self._hits)
        turn.emit(Sources(turn.sources))
        self.citer = Citer(self._hits, message, turn.question)
        return turn.with_notes(message)

    async def conversation(self, fitter: PromptFitter, message: str) -> list[Message]:
        turn = self._turn
        fitted = await fitter.with_history(turn.conversation.exchanges, turn.first_kept, message)
        turn.first_kept = fitted.first_kept
        turn.record(prompt=fitted.messages[-1].content, private=turn.exchange.private or fitted.private)
        for text in fitted.left_out:
            turn.notice(text)
        turn.states.enter("executing")
        return fitted.messages

    def fitter(self, tools: tuple[ToolSpec, ...] = ()) -> PromptFitter:
        turn = self._turn
        return PromptFitter(turn.call, turn.model, turn.system, turn.request.images, tools)

    def cited(self) -> Callable[[str], None]:
        return lambda text: self._turn.say(self.citer.feed(text))

    async def by_the_model(self) -> None:
        turn, found, fitter = self._turn, await self._findings(), self.fitter()
        message = await self.newest_message(fitter)
        unsupported = not (found.hits or turn.attachment or turn.request.images or turn.briefing.answers)
        if unsupported and self._intent in (Intent.REPOSITORY, Intent.FOLLOW_UP):
            turn.say_apart(found.if_none)  # asked about code that it has not seen, a model makes some up
        else:
            if unsupported and self._intent is Intent.UNCLEAR:
                turn.say(REPLIES["general_preface"])
            messages = await self.conversation(fitter, message)
            reply = await self._reply(messages)
            if critique := self._critique(reply):
                turn.say(REPLIES["second_try"])
                self.citer = Citer(self._hits, message, turn.question)
                await self._reply([*messages, reply, Message("user", PROMPTS["retry"].format(critique=critique))])
        self.settle_focus()

    async def freely(self, form: str) -> None:
        """Advice, which may go beyond the code that is found. `form` wraps the message."""
        fitter, self.message = self.fitter(), form.format(task=self.message)
        await self._reply(await self.conversation(fitter, await self.newest_message(fitter, for_work=True)))

    async def _reply(self, messages: list[Message]) -> Message:
        turn, settings = self._turn, self._turn.call.context.settings.inference
        request = Generate(messages, settings.max_output, settings.temperature, thinking=settings.thinking)
        reply = assistant_message(await turn.generate(request, self.cited()))
        turn.meter.note_context(turn.model.context)
        turn.record(reply=reply.content)
        turn.say(self.citer.finish())
        if turn.meter.stop in STOPPED_EARLY:
            turn.notice(STOPPED_EARLY[turn.meter.stop])
        return reply

    def _critique(self, reply: Message) -> str:
        """Why a reply that holds code of the model's own deserves a second try, if it does."""
        turn = self._turn
        least = turn.call.context.settings.agent.retry_below
        if "```" not in reply.content or self._hits or not least or turn.meter.stop != "end":
            return ""
        from hearth.services.agent.tools.evaluators import evaluate

        with turn.states.during("verifying"):
            turn.emit(evaluation := evaluate(turn.question, reply.content))
        return "\n".join(evaluation.critique) if evaluation.score < least else ""

    def settle_focus(self) -> None:
        if self._hits and self._intent is not Intent.FOLLOW_UP:
            self._turn.record(focus=self.citer.focus())
        elif self._intent not in (Intent.FOLLOW_UP, Intent.CHAT):
            self._turn.record(focus=[])
