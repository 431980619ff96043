"""Answering a question: retrieve, fit the context, generate, cite, and check."""

from contextlib import aclosing

from msgspec.structs import replace

from hearth.bus.messages.agent import Source, Sources
from hearth.bus.messages.inference import Generate, Message, ToolSpec, assistant_message
from hearth.bus.messages.retriever import Hit
from hearth.services.agent.answer import pieces
from hearth.services.agent.answer.citations import Citations
from hearth.services.agent.answer.evidence import Intent
from hearth.services.agent.answer.grounding import with_sources
from hearth.services.agent.answer.prompt import PromptFitter
from hearth.services.agent.answer.retrieval import Findings, retrieve
from hearth.services.agent.context import limits
from hearth.services.agent.context.exchange import digest_of
from hearth.services.agent.context.selection import policy_of
from hearth.services.agent.context.shipped import PROMPTS, REPLIES
from hearth.services.agent.context.turn_context import TurnContext, joined
from hearth.services.agent.context.words import code_names, points_into_code, topic
from hearth.services.agent.history import replay
from hearth.services.agent.history.undone import undo_notes

MOST_CONTINUATIONS = 8  # of one reply that is cut at its length limit
_MOST_WORDS_OF_A_SEQUEL = 2  # that say what it is about
_STOPPED_EARLY = {
    "length": "The answer was cut off at its length limit. Raise inference.max_output for longer ones.",
    "repetition": "The model began to repeat itself and was stopped.",
    "context": "The answer was cut off because the context is full. Start a new conversation, or ask for less.",
    "refusal": "The model declined to go on with this request.",
}


class Answering:
    def __init__(self, turn: TurnContext) -> None:
        self._turn = turn
        self._subject = turn.question
        if points_into_code(turn.attachment):  # as a traceback does; other attached text says nothing of the code
            self._subject += f"\n{turn.attachment[-2000:]}"
        self.intent = Intent.UNCLEAR
        # Where no model reads the message, one with next to no subject of its own is taken to be about the last one's.
        if turn.exchange.focus and not code_names(turn.question) and len(topic(turn.question[:2000])) <= 1:
            self.intent = Intent.FOLLOW_UP
        self._found: Findings | None = None
        self._hits: list[Hit] = []
        self._shown = ""
        self.message = turn.question
        if turn.attachment:
            self.message = PROMPTS["attached"].format(attachment=turn.attachment, question=turn.question)

    def rely_on_the_conversation(self) -> None:
        """For a model that sees the earlier turns and can search. Excerpts would only blur what "do that" points at."""
        turn = self._turn
        has_subject = code_names(self._subject) or len(topic(self._subject[:2000])) > _MOST_WORDS_OF_A_SEQUEL
        earlier = [one for one in turn.conversation.exchanges if replay.visible(one, turn.model)]
        # After a turn that was stopped at its work, a message corrects that work.
        if earlier and (not has_subject or (earlier[-1].steps and not earlier[-1].complete)):
            self.intent = Intent.CHAT

    async def _retrieve(self, query: str, intent: Intent) -> Findings:
        turn, found = self._turn, Findings([], {})
        async with aclosing(retrieve(turn.call, query, intent, turn.exchange.focus)) as steps:
            async for step in steps:
                if isinstance(step, Findings):
                    found = step
                else:
                    turn.emit(step)
        return found

    async def search(self) -> Findings:
        if self._found is None:
            is_empty = self.intent is Intent.CHAT
            self._found = Findings([], {}) if is_empty else await self._retrieve(self._subject, self.intent)
        return self._found

    async def from_the_index(self, query: str) -> bool:
        """Answer if the index has the exact answer, so that no model is loaded or waited for."""
        return self._say_exactly(await self._retrieve(query, Intent.REPOSITORY))

    def _say_exactly(self, found: Findings) -> bool:
        if not found.answer or self._turn.attachment or self._turn.request.images:
            return False
        self._note_sources(found.hits)
        self._turn.say_apart(found.answer)
        self._turn.record(focus=list(found.focus))
        return True

    def _note_sources(self, hits: list[Hit]) -> None:
        self._turn.sources = [Source(hit.path, hit.start, hit.end, hit.symbol) for hit in hits]
        self._turn.meter.note_sources()

    async def newest_message(self, fitter: PromptFitter, *, for_work: bool = False) -> str:
        """The question, with what was attached, found and remembered."""
        turn, found = self._turn, await self.search()
        if turn.attachment and await fitter.spare(turn.with_notes(self.message)) < 0:
            spare = await fitter.check_question(turn.with_notes(turn.question))
            self.message = await pieces.condensed(turn, spare)
        spare = await fitter.check_question(turn.with_notes(self.message))
        message, self._hits = await with_sources(turn.call, turn.model, self.message, found, spare, for_work=for_work)
        if found.hits and not self._hits:
            turn.notice("The question leaves no room in the context for the code that was found.")
        self._note_sources(self._hits)
        turn.emit(Sources(turn.sources))
        self._shown = message
        return turn.with_notes(message)

    async def _conversation(self, fitter: PromptFitter, message: str) -> list[Message]:
        turn = self._turn
        notes = undo_notes(turn)
        message = joined(*notes.values(), message)
        fitted = await fitter.with_history(turn.conversation.exchanges, turn.first_kept, message)
        turn.first_kept = fitted.first_kept
        turn.record(prompt=fitted.messages[-1].content, private=turn.exchange.private or fitted.private)
        turn.trace(told={key: digest_of(note) for key, note in notes.items()})
        for text in fitted.left_out:
            turn.notice(text)
        self.begin()
        return fitted.messages

    def begin(self) -> None:
        """The prompt is ready. The user is told what the model does not see of the conversation."""
        turn, model = self._turn, self._turn.model
        kept = turn.conversation.exchanges[turn.first_kept :]
        if not all(replay.visible(exchange, model) for exchange in kept):
            turn.notice(f"Turns made offline or local-only are not sent to {model.name}, a cloud model.")
        if not model.vision and any(one.images for one in kept if replay.visible(one, model)):
            turn.notice(f"{model.name} cannot see the images of earlier turns.")
        turn.states.enter("executing")

    def fitter(self, tools: tuple[ToolSpec, ...] = ()) -> PromptFitter:
        turn = self._turn
        return PromptFitter(turn.call, turn.model, turn.system, turn.request.images, tools)

    async def by_the_model(self) -> None:
        turn, found, fitter = self._turn, await self.search(), self.fitter()
        if self._say_exactly(found):
            return
        message = await self.newest_message(fitter)
        unsupported = not (found.hits or turn.attachment or turn.request.images or turn.briefing.answers)
        is_unindexed = self.intent is Intent.UNCLEAR and found.if_none == REPLIES["not_indexed"]
        if unsupported and (self.intent is Intent.REPOSITORY or is_unindexed):
            turn.say_apart(found.if_none)  # asked about code that it has not seen, a model makes some up
            turn.record(focus=[])
            return
        if unsupported and self.intent is Intent.UNCLEAR and len(topic(turn.question[:2000])) > 1:
            turn.say(REPLIES["general_preface"])
        messages = await self._conversation(fitter, message)
        reply = await self._reply(fitter, messages)
        if self.intent is not Intent.CHAT and (critique := self._critique(reply)):
            turn.say(REPLIES["second_try"])
            again = Message("user", PROMPTS["retry"].format(critique=critique))
            await self._reply(fitter, [*messages, reply, again])

    async def freely(self, form: str) -> None:
        """Advice, which may go beyond the code that is found. `form` wraps the message."""
        fitter, self.message = self.fitter(), form.format(task=self.message)
        message = await self.newest_message(fitter, for_work=True)
        await self._reply(fitter, await self._conversation(fitter, message))

    async def _reply(self, fitter: PromptFitter, messages: list[Message]) -> Message:
        turn, settings = self._turn, self._turn.call.context.settings
        inference, is_uncapped = settings.inference, limits.is_uncapped(turn.model, settings)
        text, prompt = "", messages
        for _ in range(1 + MOST_CONTINUATIONS if is_uncapped else 1):
            spare = turn.model.context - await fitter.measure(prompt) if not inference.max_output else 0
            if text and spare < limits.SHORT_REPLY_TOKENS:
                break
            tokens = limits.reply_tokens(turn.model, settings, spare)
            request = Generate(prompt, tokens, inference.temperature, thinking=inference.thinking)
            reply = assistant_message(await turn.generate(request, turn.say))
            text += reply.content
            if turn.meter.stop != "length" or not reply.content:
                break
            prompt = [*messages, Message("assistant", text), Message("user", PROMPTS["go_on"])]
        turn.meter.note_context(turn.model.context)
        turn.record(reply=text)
        self.cite(text)
        self.note_an_early_stop()
        return replace(reply, content=text)

    def note_an_early_stop(self) -> None:
        turn = self._turn
        turn.cut = turn.meter.stop in ("length", "context")
        if turn.meter.stop == "length" and limits.is_uncapped(turn.model, turn.call.context.settings):
            turn.notice('The answer was cut off at the model\'s own limit. Say "go on" for the rest.')
        elif turn.meter.stop in _STOPPED_EARLY:
            turn.notice(_STOPPED_EARLY[turn.meter.stop])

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

    def cite(self, reply: str, *, has_looked: bool = False) -> None:
        """Put its sources and doubts under a reply, and note what a follow-up would be about.

        Of a model that `has_looked` with tools, the excerpts are no longer the sources.
        """
        turn, hits = self._turn, [] if has_looked else self._hits
        is_native = policy_of(turn.model, turn.call.context.settings) == "native"
        read = [turn.attachment, self._shown if has_looked else ""]
        for exchange in (*turn.conversation.exchanges[turn.first_kept :], turn.exchange) if is_native else ():
            read += [exchange.prompt] if exchange is not turn.exchange else []
            read += [one.content for one in exchange.trace.messages if one.role != "assistant"]
            read += [str(call.arguments.get("path")) for one in exchange.trace.messages for call in one.tool_calls]
        citations = Citations(hits, self._shown, turn.question, reply, "\n".join(read), may_propose=is_native)
        turn.say(citations.under_the_reply())
        if not has_looked and self.intent not in (Intent.FOLLOW_UP, Intent.CHAT):
            turn.record(focus=citations.focus())
