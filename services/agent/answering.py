"""Answering a question: retrieve, fit the context, generate, cite, and check."""

from collections.abc import Callable
from contextlib import aclosing

from hearth.bus.messages.agent import Source, Sources
from hearth.bus.messages.inference import Generate, Message, ToolSpec, assistant_message
from hearth.bus.messages.retriever import Hit
from hearth.services.agent import pieces
from hearth.services.agent.citations import Citer
from hearth.services.agent.grounding import with_sources
from hearth.services.agent.intent import Intent, classify, subject_of
from hearth.services.agent.prompt import PromptFitter
from hearth.services.agent.retrieval import Findings, retrieve
from hearth.services.agent.shipped import PROMPTS, REPLIES
from hearth.services.agent.stage import Stage

STOPPED_EARLY = {
    "length": "The answer was cut off at its length limit. Raise inference.max_output for longer ones.",
    "repetition": "The model began to repeat itself and was stopped.",
    "context": "The answer was cut off because the context is full. Start a new conversation, or ask for less.",
    "refusal": "The model declined to go on with this request.",
}


class Answering:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._subject = subject_of(stage.question, stage.attachment)
        self._intent = classify(self._subject, has_focus=bool(stage.exchange.focus))
        self._found: Findings | None = None
        self._hits: list[Hit] = []
        self.citer = Citer([], "", "")
        self.message = stage.question
        if stage.attachment:
            self.message = PROMPTS["attached"].format(attachment=stage.attachment, question=stage.question)

    async def _findings(self) -> Findings:
        if self._found is None:
            self._found = Findings([], {})
            if self._intent is not Intent.CHAT:
                stage = self._stage
                async with aclosing(retrieve(stage.call, self._subject, self._intent, stage.exchange.focus)) as steps:
                    async for step in steps:
                        if isinstance(step, Findings):
                            self._found = step
                        else:
                            stage.emit(step)
        return self._found

    def leave_out_code(self) -> None:
        self._intent, self._found = Intent.CHAT, Findings([], {})

    async def from_the_index(self) -> bool:
        """Answer if the graph has the exact answer, so that no model is loaded or waited for."""
        stage, found = self._stage, await self._findings()
        if not found.answer or stage.attachment or stage.request.images:
            return False
        self._note_sources(found.hits)
        stage.say_apart(found.answer)
        stage.record(focus=list(found.focus))
        return True

    def _note_sources(self, hits: list[Hit]) -> None:
        self._stage.sources = [Source(hit.path, hit.start, hit.end, hit.symbol) for hit in hits]
        self._stage.meter.note_sources()

    async def newest_message(self, fitter: PromptFitter, *, for_work: bool = False) -> str:
        """The question, with what was attached, found and remembered."""
        stage, found = self._stage, await self._findings()
        if stage.attachment and await fitter.spare(stage.with_notes(self.message)) < 0:
            spare = await fitter.check_question(stage.with_notes(stage.question))
            self.message = await pieces.condensed(stage, spare)
        spare = await fitter.check_question(stage.with_notes(self.message))
        message, self._hits = await with_sources(stage.call, stage.model, self.message, found, spare, for_work=for_work)
        if found.hits and not self._hits:
            stage.notice("The question leaves no room in the context for the code that was found.")
        self._note_sources(self._hits)
        stage.emit(Sources(stage.sources))
        self.citer = Citer(self._hits, message, stage.question)
        return stage.with_notes(message)

    async def conversation(self, fitter: PromptFitter, message: str) -> list[Message]:
        stage = self._stage
        fitted = await fitter.with_history(stage.conversation.exchanges, stage.first_kept, message)
        stage.first_kept = fitted.first_kept
        stage.record(prompt=fitted.messages[-1].content, private=stage.exchange.private or fitted.private)
        for text in fitted.left_out:
            stage.notice(text)
        stage.states.enter("executing")
        return fitted.messages

    def fitter(self, tools: tuple[ToolSpec, ...] = ()) -> PromptFitter:
        stage = self._stage
        return PromptFitter(stage.call, stage.model, stage.system, stage.request.images, tools)

    def cited(self) -> Callable[[str], None]:
        return lambda text: self._stage.say(self.citer.feed(text))

    async def by_the_model(self) -> None:
        stage, found, fitter = self._stage, await self._findings(), self.fitter()
        message = await self.newest_message(fitter)
        unsupported = not (found.hits or stage.attachment or stage.request.images or stage.briefing.answers)
        if unsupported and self._intent in (Intent.REPOSITORY, Intent.FOLLOW_UP):
            stage.say_apart(found.if_none)  # asked about code that it has not seen, a model makes some up
        else:
            if unsupported and self._intent is Intent.UNCLEAR:
                stage.say(REPLIES["general_preface"])
            messages = await self.conversation(fitter, message)
            reply = await self._reply(messages)
            if critique := self._critique(reply):
                stage.say(REPLIES["second_try"])
                self.citer = Citer(self._hits, message, stage.question)
                await self._reply([*messages, reply, Message("user", PROMPTS["retry"].format(critique=critique))])
        self.settle_focus()

    async def freely(self, form: str) -> None:
        """Advice, which may go beyond the code that is found. `form` wraps the message."""
        fitter, self.message = self.fitter(), form.format(task=self.message)
        await self._reply(await self.conversation(fitter, await self.newest_message(fitter, for_work=True)))

    async def _reply(self, messages: list[Message]) -> Message:
        stage, settings = self._stage, self._stage.call.context.settings.inference
        request = Generate(messages, settings.max_output, settings.temperature, thinking=settings.thinking)
        reply = assistant_message(await stage.generate(request, self.cited()))
        stage.meter.note_context(stage.model.context)
        stage.record(reply=reply.content)
        stage.say(self.citer.finish())
        if stage.meter.stop in STOPPED_EARLY:
            stage.notice(STOPPED_EARLY[stage.meter.stop])
        return reply

    def _critique(self, reply: Message) -> str:
        """Why a reply that holds code of the model's own deserves a second try, if it does."""
        stage = self._stage
        least = stage.call.context.settings.agent.retry_below
        if "```" not in reply.content or self._hits or not least or stage.meter.stop != "end":
            return ""
        from hearth.services.agent.evaluators import evaluate

        with stage.states.during("verifying"):
            stage.emit(evaluation := evaluate(stage.question, reply.content))
        return "\n".join(evaluation.critique) if evaluation.score < least else ""

    def settle_focus(self) -> None:
        if self._hits and self._intent is not Intent.FOLLOW_UP:
            self._stage.record(focus=self.citer.focus())
        elif self._intent not in (Intent.FOLLOW_UP, Intent.CHAT):
            self._stage.record(focus=[])
