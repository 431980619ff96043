"""Answering a question: gather evidence, show it, have the model choose or write, and check what it wrote."""

from typing import Any

from msgspec.structs import replace

from hearth.bus.messages.inference import Generate, Message, ToolSpec, assistant_message
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.answer import citations, grounding
from hearth.services.agent.answer.choosing import answer_by_choice
from hearth.services.agent.answer.evidence import Evidence
from hearth.services.agent.answer.forms import CHOSEN, COUNTED, NOT_OF_THE_CODE, Form, form_of
from hearth.services.agent.answer.prompt import PromptFitter
from hearth.services.agent.answer.relevance import Intent
from hearth.services.agent.answer.retrieval import Asked, Findings, retrieve
from hearth.services.agent.context import limits
from hearth.services.agent.context.exchange import digest_of
from hearth.services.agent.context.reading import read
from hearth.services.agent.context.shipped import GROUNDING, PROMPTS, REPLIES
from hearth.services.agent.context.turn_context import TurnContext, joined
from hearth.services.agent.context.words import code_names, points_into_code, prose_and_pasted, topic
from hearth.services.agent.history import replay
from hearth.services.agent.history.undone import undo_notes

MOST_CONTINUATIONS = 8  # of one reply that is cut at its length limit
_MOST_WORDS_OF_A_SEQUEL = 2  # that say what it is about
_EXPLAINED = ("how", "why", "outline", "project", "usage", *NOT_OF_THE_CODE)
_SURE_OF_A_READING = 0.6
_ON_A_RETRY = 2  # sentences
_LONG_QUESTION = 18  # words. A small model spends its answer on saying a longer one back
_STOPPED_EARLY = {
    "length": "The answer was cut off at its length limit. Raise inference.max_output for longer ones.",
    "repetition": "The model began to repeat itself and was stopped.",
    "context": "The answer was cut off because the context is full. Start a new conversation, or ask for less.",
    "refusal": "The model declined to go on with this request.",
}


class Answering:
    def __init__(self, turn: TurnContext) -> None:
        self._turn = turn
        self._subject, self._question = turn.question, prose_and_pasted(turn.question)[0]
        if points_into_code(turn.attachment):  # as a traceback does; other attached text says nothing of the code
            self._subject += f"\n{turn.attachment[-2000:]}"
        self.intent = Intent.UNCLEAR
        # Where no model reads the message, one with next to no subject of its own is taken to be about the last one's.
        if turn.exchange.focus and not code_names(turn.question) and len(topic(turn.question[:2000])) <= 1:
            self.intent = Intent.FOLLOW_UP
        self._evidence = Evidence(turn, Form(), Findings())
        self._has_searched = False
        self._subjects: list[str] = []  # the definitions, one of which the answer must open with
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

    def search_by(self, english: str) -> None:
        """The code's words are English, so a question in another language is searched for in translation."""
        self._subject = self._subject.replace(self._question, english, 1)
        self._question = english

    async def search(self) -> Findings:
        turn = self._turn
        if not self._has_searched and self.intent is not Intent.CHAT:
            form, self._has_searched = await self._form(), True
            asked = Asked(self._subject, self.intent, form, turn.exchange.focus, turn.attachment)
            self._evidence = Evidence(turn, form, await retrieve(turn.call, asked, turn.emit))
            self._evidence.is_expected = self.intent is Intent.FOLLOW_UP
        return self._evidence.found

    async def _form(self) -> Form:
        turn, question = self._turn, self._question
        form = await form_of(question, turn.home.cache)
        # An attachment or a memory may hold the answer, which is then none of the code's candidates.
        if form.name in CHOSEN and (turn.attachment or turn.request.images or turn.briefing.answers):
            return Form("fact")
        if turn.pasted and form.name in (*COUNTED, "items"):
            return Form("fact")
        if self.intent is Intent.REPOSITORY:  # the classifier of messages knows advice from a question far better
            reading = await read(turn, question)
            if form.name in NOT_OF_THE_CODE and reading.of("code") >= _SURE_OF_A_READING:
                return Form("why")
            if form.name in ("fact", "how", "why") and reading.of("advice") >= _SURE_OF_A_READING:
                return Form("other")
        return form

    async def from_the_index(self, query: str) -> bool:
        """Answer if the index has the exact answer, so that no model is loaded or waited for."""
        return self._say_exactly(await retrieve(self._turn.call, Asked(query, Intent.REPOSITORY), self._turn.emit))

    async def is_counted(self) -> bool:
        """Whether the index has the count or the list that is asked for. Tests are better counted by their runner."""
        form = (await self._form()).name
        return form in COUNTED and form != "cases" and bool((await self.search()).answer)

    def _say_exactly(self, found: Findings) -> bool:
        turn = self._turn
        if not found.answer or turn.pasted or turn.request.images:
            return False
        turn.sources = found.listed or citations.sources_of(found.passages, found.query, citations.FULL)
        turn.meter.note_sources()
        turn.say_apart(found.answer)
        turn.record(reply=found.answer, focus=list(found.focus))
        turn.quote(citations.in_markdown(found.passages, found.query, citations.FULL))
        return True

    async def newest_message(self, fitter: PromptFitter, *, for_work: bool = False) -> str:
        """The question, with what was attached, found and remembered."""
        turn, found, evidence = self._turn, await self.search(), self._evidence
        if turn.attachment:
            await self._condense(fitter, for_work=for_work)
        spare = await fitter.check_question(turn.with_notes(self.message))
        is_short = not for_work and evidence.form.name not in _EXPLAINED
        budget = grounding.budget_for(turn.call, turn.model, spare, is_short=is_short)
        outline, used = await grounding.fitted_lines(turn.call, found.outline or found.answer, budget * 2 // 3)
        excerpts = await grounding.excerpts_of(turn.call, found.passages, found.query, budget - used)
        if not outline and len(self._question.split()) > _LONG_QUESTION:
            self._subjects = [passage.title for passage in excerpts if passage.node]
        if found.passages and not excerpts:
            turn.notice("The question leaves no room in the context for the code that was found.")
        evidence.show(list(excerpts) if for_work or not excerpts else found.passages)
        if not (sources := joined(*excerpts.values(), outline)):
            return turn.with_notes(self.message)
        form, tell = GROUNDING["for_work" if for_work else "grounded"], self._manner()["tell"]
        return turn.with_notes(form.format(sources=sources, instruction=tell, question=self.message))

    def _manner(self) -> dict[str, Any]:
        """How a small model is to write the answer."""
        name = "outline" if self._evidence.found.outline else self._evidence.form.name
        return dict(next(manner for manner in GROUNDING["manners"] if name in manner.get("forms", [name])))

    async def _condense(self, fitter: PromptFitter, *, for_work: bool) -> None:
        """A small model cannot add up or compare many rows, so a table is queried for it even if it would fit."""
        from hearth.services.agent.answer import piped

        turn, is_computed = self._turn, self._evidence.form.name not in _EXPLAINED
        fits = await fitter.spare(turn.with_notes(self.message)) >= 0
        if fits and (for_work or not is_computed):
            return
        spare = await fitter.check_question(turn.with_notes(turn.question))
        if not fits:
            self.message, self._evidence.computed = await piped.condensed(turn, spare, must_query=is_computed)
            return
        try:
            self.message, self._evidence.computed = await piped.of_a_table(turn, spare) or (self.message, "")
        except HearthError as error:
            if error.code != Code.CONTEXT_FULL:  # with no query that runs, the model reads the rows
                raise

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
        about = f" ({', '.join(turn.exchange.focus)})" if self.intent is Intent.FOLLOW_UP else ""
        if found.candidates and await answer_by_choice(turn, self._evidence, self._subject + about, fitter):
            return
        message = await self.newest_message(fitter)
        has_code = bool(found.passages or found.outline)
        if not (has_code or turn.attachment or turn.request.images or turn.briefing.answers):
            if self._is_about_the_code(found):
                turn.say_apart(found.if_none)  # asked about code that it has not seen, a model makes some up
                turn.record(focus=[])
                return
            if self._may_be_about_the_code() and len(topic(turn.question[:2000])) > 1:
                turn.say(REPLIES["general_preface"])
        sentences = self._manner()["sentences"] if has_code and turn.model.grammar else 0
        await self._write(fitter, await self._conversation(fitter, message), sentences)

    def _is_about_the_code(self, found: Findings) -> bool:
        if self.intent is Intent.UNCLEAR:
            return found.if_none == REPLIES["not_indexed"] or self._evidence.form.name not in NOT_OF_THE_CODE
        return self.intent in (Intent.REPOSITORY, Intent.OVERVIEW)

    def _may_be_about_the_code(self) -> bool:
        if self.intent is Intent.GENERAL:
            return self._evidence.form.name not in ("usage", *NOT_OF_THE_CODE)
        return self.intent is Intent.UNCLEAR

    async def _write(self, fitter: PromptFitter, messages: list[Message], sentences: int) -> None:
        """A reply with broken code, or with a claim that has no source, gets one more try."""
        reply = await self._reply(fitter, messages, grounding.paragraph_grammar(sentences, self._subjects))
        if self.intent is not Intent.CHAT and (critique := self._critique(reply)):
            self._turn.say(REPLIES["second_try"])
            again = Message("user", PROMPTS["retry"].format(critique=critique))
            reply = await self._reply(fitter, [*messages, reply, again])
        elif doubted := self._evidence.unsupported(reply.content):
            messages = [*messages, reply, Message("user", GROUNDING["unsupported"].format(claims=", ".join(doubted)))]
            if await fitter.measure(messages) <= fitter.room:
                self._evidence.note_before_a_retry(reply.content, doubted)
                # It may now say that it cannot tell.
                reply = await self._reply(fitter, messages, grounding.paragraph_grammar(min(sentences, _ON_A_RETRY)))
        self.cite(reply.content)
        self.note_an_early_stop()

    async def freely(self, form: str) -> None:
        """Advice, which may go beyond the code that is found. `form` wraps the message."""
        fitter, self.message = self.fitter(), form.format(task=self.message)
        message = await self.newest_message(fitter, for_work=True)
        self.cite((await self._reply(fitter, await self._conversation(fitter, message))).content)
        self.note_an_early_stop()

    async def _reply(self, fitter: PromptFitter, messages: list[Message], grammar: str = "") -> Message:
        turn, settings = self._turn, self._turn.call.context.settings
        inference, is_uncapped = settings.inference, limits.is_uncapped(turn.model, settings)
        text, prompt = "", messages
        for _ in range(1 + MOST_CONTINUATIONS if is_uncapped else 1):
            spare = turn.model.context - await fitter.measure(prompt) if not inference.max_output else 0
            if text and spare < limits.SHORT_REPLY_TOKENS:
                break
            tokens = limits.reply_tokens(turn.model, settings, spare)
            request = Generate(prompt, tokens, inference.temperature, thinking=inference.thinking, grammar=grammar)
            reply = assistant_message(await turn.generate(request, turn.say))
            text += reply.content
            if turn.meter.stop != "length" or not reply.content:
                break
            prompt = [*messages, Message("assistant", text), Message("user", PROMPTS["go_on"])]
        turn.meter.note_context(turn.model.context)
        turn.record(reply=text)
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
        if "```" not in reply.content or self._evidence.passages or not least or turn.meter.stop != "end":
            return ""
        from hearth.services.agent.tools.evaluators import evaluate

        with turn.states.during("verifying"):
            turn.emit(evaluation := evaluate(turn.question, reply.content))
        return "\n".join(evaluation.critique) if evaluation.score < least else ""

    def cite(self, reply: str, *, has_looked: bool = False) -> None:
        """Put its doubts and its evidence under a reply, and note what a follow-up would be about."""
        turn, evidence = self._turn, self._evidence
        evidence.put_under(reply, has_looked=has_looked)
        if not has_looked and self.intent not in (Intent.FOLLOW_UP, Intent.CHAT):
            turn.record(focus=list(evidence.found.focus) or citations.focus_of(reply, turn.question, evidence.passages))
