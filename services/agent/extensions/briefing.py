"""What extensions tell the model, within its budget: a persona, AGENTS.md, and the skill and tools that fit."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from hearth.bus.messages.inference import CountTokens, ModelInfo
from hearth.configs.errors import nearest
from hearth.services.agent.context.plugin import Briefing, PluginContext
from hearth.services.agent.context.selection import policy_of
from hearth.services.agent.extensions import documents
from hearth.services.agent.extensions.documents import Document
from hearth.services.agent.extensions.instructions import for_its_folder, in_subfolders, texts_of
from hearth.services.agent.safety.discovery import BrokenError, Discovery
from hearth.services.agent.tools.tool_names import SKILL_TOOL
from hearth.services.lib.masking.placeholders import mask

if TYPE_CHECKING:
    from hearth.services.agent.extensions.offers import Offered

PLAIN_PERSONA = "default"
_MOST_TOOLS = 3
_MOST_FOLDER_FILES = 6  # of instructions, for one step
_ASKS_WHAT_SKILLS = re.compile(r"(?i)\b(?:what|which|list)\b.{0,30}\bskills\b")
_COUNTS: dict[tuple[str, str], int] = {}


class Briefer:
    def __init__(
        self, plugin_context: PluginContext, discovery: Discovery, model: ModelInfo, warn: Callable[[str], None]
    ) -> None:
        self._plugin_context, self._discovery, self._model, self._warn = plugin_context, discovery, model, warn
        self.spent = 0
        self.instructions = ""
        # A local model would pay for the list, and for all the tools that come with load_skill, in every turn.
        settings = discovery.context.settings
        self._loads_skills = (
            settings.agent.tools and model.provider != "local" and policy_of(model, settings) == "native"
        )

    async def standing(self, skills: Mapping[str, Document]) -> str:
        """For the cached prefix, so its size goes by the model alone, and never by the room that a turn has left."""
        share = self._model.context // 8
        persona = await self._fitted(self._persona(), share // 2, "The persona")
        budget, texts = min(share, self._discovery.settings.instruction_tokens), self._instructions()
        instructions = []
        for left, (shown, text) in zip(range(len(texts), 0, -1), sorted(texts, key=lambda t: len(t[1])), strict=True):
            before = self.spent  # the shortest goes first, and leaves the others what it does not need
            instructions.append((shown, await self._fitted(text, budget // left, shown) if budget else ""))
            budget -= self.spent - before
        self.instructions = "\n\n".join(filter(None, (dict(instructions)[shown] for shown, _ in texts)))
        listed = await self._fitted(_catalog(skills), share, "The list of skills") if self._loads_skills else ""
        return "\n\n".join(
            heading + text
            for heading, text in (
                ("", persona),
                ("Follow these instructions:\n", self.instructions),
                (f"When one of these skills fits the request, read it first with {SKILL_TOOL}:\n", listed),
            )
            if text
        )

    def _persona(self) -> str:
        name = self._discovery.context.settings.persona or PLAIN_PERSONA
        items = self._discovery.usable("persona")
        try:
            if item := next((item for item in items if item.name == name), None):
                return documents.parse(self._discovery, item).body
        except BrokenError as error:
            self._warn(f"The persona {name} is skipped. {error}")
            return ""
        if name != PLAIN_PERSONA:
            meant = nearest(name[:100], [PLAIN_PERSONA, *(item.name for item in items)])
            self._warn(f"There is no persona '{name[:100]}', so none is used. Did you mean '{meant}'?")
        return ""

    def _instructions(self) -> list[tuple[str, str]]:
        """The user's, the workspace's, and those of the folder where the user is."""
        here = in_subfolders(self._discovery, [self._plugin_context.folder])
        texts = texts_of(self._discovery, [*self._discovery.usable("instructions"), *here], self._warn)
        return [(item.shown, for_its_folder(item, text) if item in here else text) for item, text in texts]

    async def for_paths(self, paths: Sequence[str]) -> dict[str, str]:
        """By file, the instructions of the subfolders that hold these paths, less those in the system prompt."""
        here = in_subfolders(self._discovery, [self._plugin_context.folder])
        items = [item for item in in_subfolders(self._discovery, paths) if item not in here]
        budget = min(self._model.context // 16, self._discovery.settings.instruction_tokens)
        found = {}
        for item, text in texts_of(self._discovery, items[:_MOST_FOLDER_FILES], self._warn) if budget else ():
            if fitted := await self._fitted(text, budget, item.shown):
                found[item.shown] = for_its_folder(item, fitted)
        return found

    async def for_request(self, skills: Mapping[str, Document], tools: "list[Offered]", room: int) -> Briefing:
        from hearth.services.agent.extensions.matching import Candidate, match

        question, listed = self._plugin_context.question, list(skills.values())
        if skills and not self._loads_skills and _ASKS_WHAT_SKILLS.search(question):
            return Briefing(notes=await self._fitted(f"Your skills:\n{_catalog(skills)}", room, ""), answers=True)
        candidates = [Candidate(skill.name, skill.description) for skill in listed]
        candidates += [Candidate(tool.offer.name, tool.offer.description, tool.server) for tool in tools]
        call = self._plugin_context.call
        fitting = await match(call.bus, call.context.settings.embedding.model, question, candidates)
        chosen = [tool for tool in tools if tool.server and tool.name in question]
        chosen = chosen or [tools[n - len(listed)] for _, n in fitting if n >= len(listed)][:_MOST_TOOLS]
        names = [tool.name for tool in chosen]
        briefing = Briefing(tools=[SKILL_TOOL, *names] if skills and self._loads_skills else names, offers=names)
        # A capable model has the list, and is the better judge of a mere likeness.
        wanted = (
            listed[n] for score, n in fitting if n < len(listed) and (score == math.inf or not self._loads_skills)
        )
        if skill := next(wanted, None):
            self._plugin_context.notice(f"Using the skill {skill.name}.")
            body = await self._fitted(skill.body, room, f"The skill {skill.name}")
            text = f"Follow these instructions:\n{body}" if body else ""
            return briefing._replace(notes=text, answers=bool(body))
        return briefing

    async def _fitted(self, text: str, tokens: int, title: str) -> str:
        """As many of its first lines as fit. The user is told of a cut."""
        if not text:
            return ""
        whole = text = mask(text)  # before it is cut, since a part of a key does not look like one
        text = text[: max(0, tokens) * 12]
        while (size := await self._count(text)) > max(0, tokens):
            text = text[: int(len(text) * max(0, tokens) / size * 0.97)]
            end = text.rfind("\n")
            text = text[:end] if end > len(text) // 2 else text.rpartition(" ")[0] or text
        if text != whole and title:
            self._warn(
                f"{title} is cut at line {text.count(chr(10)) + 1}, to {size} tokens. Shorten it, put what matters "
                "first, or raise inference.context."
            )
        self.spent += size
        return text

    async def _count(self, text: str) -> int:
        key = self._model.reference, text
        if text and key not in _COUNTS:
            size = (await self._plugin_context.call.bus.call(CountTokens([text])))[0]
            if len(_COUNTS) > 64:
                _COUNTS.clear()
            _COUNTS[key] = size
        return _COUNTS.get(key, 0)

    async def noted(self, text: str, room: int) -> str:
        return await self._fitted(text, room, "What the hooks printed")


def _catalog(skills: Mapping[str, Document]) -> str:
    return "\n".join(f"- {skill.name}: {skill.description}" for skill in skills.values())
