"""Most requests change a value, a message or a setting, which a small model does far better than a whole function."""

import contextlib
from collections.abc import Sequence

from hearth.services.agent.context.reading import Reading
from hearth.services.agent.context.words import quotes_in, topic
from hearth.services.agent.edit import entries, options, regions, sections, trim, values
from hearth.services.agent.edit.generate import Request
from hearth.services.agent.edit.line_scores import SENTENCE
from hearth.services.agent.edit.one_line import rewrite_line
from hearth.services.agent.edit.places import LEAST, Place, Ranking, is_prose, is_settings
from hearth.services.agent.edit.regions import statement_at
from hearth.services.agent.edit.rewriting import NotWritten, Rewriter
from hearth.services.agent.edit.workspace import Workspace

_OF_LOGIC, _OF_TEXT, _OF_A_VALUE = 0.7, 0.35, 0.5
_OF_CODE = ("guard", "logic", "parameter", "option")
_OF_A_SETTING, _CLOSE = 0.15, 0.8


class SmallEdits:
    def __init__(
        self, workspace: Workspace, request: Request, words: str, ranking: Ranking, typed: str, reading: Reading
    ) -> None:
        """`words` are the step's in English, and `typed` as the user spelt them."""
        self._workspace, self._request, self._words, self._ranking = workspace, request, words, ranking
        self._reading = reading
        self._given = values.values_in(typed) if values.values_in(request.without_preamble) else []
        self._valued = ranking.places(values.shape_of(self._given)) if self._given else []

    async def make(self, places: Sequence[Place]) -> Place | None:
        """None if the request takes more than one line."""
        workspace, request = self._workspace, self._request
        first = places[0] if places and places[0].score >= LEAST and places[0].text else None
        if first and await options.add_alias(workspace, request, first):
            return first
        if first and await values.add_modifier(workspace, request, first):
            return first
        if first and not is_prose(first.path) and (place := await values.swap(workspace, request, first)):
            return place
        aspect = self._reading.among(value=("value", "setting"), text=("text",), logic=_OF_CODE)
        valued = self._valued
        if aspect["logic"] >= _OF_LOGIC:  # as any request with a condition reads, even one about a default
            valued = [place for place in valued[:1] if self._has_its_key(place) or self._has_the_old_value(place)]
        if first and is_settings(first.path):
            valued = [place for place in valued if place.path == first.path or place.score >= _CLOSE * first.score]
        if valued and (place := await values.set_value(workspace, request, self._given, valued)):
            return place
        if first and is_settings(first.path):
            first = await values.picked_key(workspace, request, first)
            return first if await self._setting(first) else None
        is_a_number = bool(self._given) and self._given[0][0].isdigit()
        if is_a_number and self._reading.of("setting") >= _OF_A_SETTING and (place := await self._unnamed_setting()):
            return place
        if not first or is_prose(first.path):
            return None
        holds_the_value = bool(valued) and (valued[0].path, valued[0].line) == (first.path, first.line)
        flags = [one for one in regions.literals_in(self._words) if one.startswith("--")]
        has_the_flag = any(regions.holds(first.best_line, flag) for flag in flags)
        if has_the_flag or (holds_the_value and aspect["value"] >= _OF_A_VALUE):
            return first if await rewrite_line(workspace, request, first) else None
        return await self._message(first) if aspect["text"] >= _OF_TEXT else None

    async def value_after_all(self) -> Place | None:
        """A request that read as new logic, and that the model could not write, may only have been for a value."""
        likeliest = [place for place in self._valued[:1] if place.score >= LEAST]
        return await values.set_value(self._workspace, self._request, self._given, likeliest)

    def _has_its_key(self, place: Place) -> bool:
        return bool(topic(trim.key_of(place.best_line)) & topic(self._words))

    def _has_the_old_value(self, place: Place) -> bool:
        return len(self._given) == 2 and sum(regions.holds(place.best_line, one) for one in self._given) == 1

    async def _setting(self, place: Place) -> bool:
        workspace, request = self._workspace, self._request
        is_one_line = self._has_its_key(place) and not place.best_line.rstrip().endswith((":", "=", "{", "["))
        if is_one_line and (
            await values.flip(workspace, request, place) or await rewrite_line(workspace, request, place)
        ):
            return True
        is_placed = self._has_its_key(place) or sections.is_in_its_section(place, self._words)
        if not is_placed and await sections.add_with_section(workspace, request, place):
            return True
        return await entries.add_setting(workspace, request, place)

    async def _unnamed_setting(self) -> Place | None:
        picked = await values.picked_settings(self._workspace, self._request, self._given, self._ranking.texts)
        return await values.set_value(self._workspace, self._request, self._given, picked)

    async def _message(self, first: Place) -> Place | None:
        if any(" " not in quote and quote not in first.text for quote in quotes_in(self._words)):
            return None  # a single word in quotes is a value for the code to take
        for place in self._ranking.places(SENTENCE)[:1]:
            request, statement = (
                self._request._replace(keeps_values=True),
                statement_at(place.path, place.text, place.line),
            )
            if place.key != first.key:
                return None
            if statement.end - statement.start == 1:
                return place if await rewrite_line(self._workspace, request, place, is_message=True) else None
            with contextlib.suppress(NotWritten):
                rewriter = Rewriter(self._workspace, request, trim.Latitude())
                return await rewriter.rewrite_one_of([place._replace(region=statement, line=statement.start)])
        return None
