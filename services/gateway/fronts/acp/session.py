"""One of an editor's conversations: its options, and the prompt that is running in it."""

import asyncio
import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from acp import schema

from hearth.bus.messages.agent import Finished
from hearth.configs.errors import HearthError, UsageError
from hearth.configs.settings import Effort
from hearth.services.gateway.fronts.acp import content
from hearth.services.gateway.fronts.acp.view import SessionView
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.session.slash import extensions, registry
from hearth.services.gateway.session.slash.dispatch import interpret
from hearth.services.gateway.session.state import ChatState
from hearth.services.gateway.session.warming import warm_up
from hearth.services.lib.models import catalog

_MODES = {"default": ("Default", "Asks before each change"), "plan": ("Plan", "Has a task's plan approved first")}
# An editor keeps its own list of conversations, and a session that turned into another would confuse it.
_NOT_FOR_EDITORS = frozenset({"/clear", "/resume", "/sessions", "/exit"})
Prompt = asyncio.Task[Finished | None]


class Session:
    def __init__(self, session_id: str, invocation: Invocation, folder: Path, view: SessionView) -> None:
        self._id, self.view = session_id, view
        self.state = ChatState(invocation, view, folder=folder)
        self.state.new_id = session_id
        self._prompts: list[Prompt] = []  # those that have no reply yet
        self._running: Prompt | None = None
        self._is_closed = False
        self._opening: asyncio.Task[None] | None = None

    @property
    def mode(self) -> str:
        return "plan" if self.state.settings.agent.approve_plans else "default"

    def described(self) -> dict[str, Any]:
        modes = [{"id": mode, "name": name, "description": does} for mode, (name, does) in _MODES.items()]
        return {"modes": {"currentModeId": self.mode, "availableModes": modes}, "configOptions": self.options()}

    def options(self) -> list[dict[str, Any]]:
        invocation, settings = self.state.invocation, self.state.settings
        configured = invocation.values["model"].value
        installed = catalog.installed_chat_models(invocation.models)
        models = [settings.model, configured, catalog.AUTO, *installed, *settings.routing.remote]
        selects = (
            ("mode", "mode", self.mode, {mode: name for mode, (name, _) in _MODES.items()}),
            ("model", "model", settings.model, {name: name or "This machine's best" for name in models}),
            ("thinking", "thought_level", settings.inference.thinking, {e: e.title() for e in get_args(Effort)}),
        )
        return [
            {"id": key, "name": key.title(), "category": category, "type": "select", "currentValue": current}
            | {"options": [{"value": value, "name": name} for value, name in choices.items()]}
            for key, category, current, choices in selects
        ]

    async def set_option(self, key: str, value: str) -> None:
        choices = {option["id"]: [choice["value"] for choice in option["options"]] for option in self.options()}
        if key not in choices:
            raise UsageError(f"There is no option '{key[:100]}'. The options are {', '.join(choices)}.")
        if value not in choices[key]:
            raise UsageError(f"The {key} cannot be '{value[:100]}'. The choices are {', '.join(choices[key])}.")
        if key == "mode":
            self.state.invocation.change("agent", approve_plans=value == "plan")
        elif key == "model":
            self.state.invocation.use_model(value)
        else:
            await interpret(self.state, f"/thinking {value}")

    def open(self) -> None:
        if not self._is_closed:
            self._opening = asyncio.create_task(self._prepare())

    async def _prepare(self) -> None:
        """Index and load while the user types. A failure will show in the first turn, where it matters."""
        self._offer_commands()
        with contextlib.suppress(HearthError):
            await extensions.refresh(self.state)
        if self.state.custom:
            self._offer_commands()
        await warm_up(self.state, lambda *_: None)

    def _offer_commands(self) -> None:
        offered = [
            {"name": c.name[1:], "description": c.summary} | ({"input": {"hint": c.arguments}} if c.arguments else {})
            for c in registry.offered(self.state)
            if c.name not in _NOT_FOR_EDITORS
        ]
        self.view.update("available_commands_update", availableCommands=offered)

    async def prompt(self, blocks: Sequence[object]) -> dict[str, Any]:
        """One that comes in mid-turn joins that turn and shares its result, or else runs after it."""
        prompt = asyncio.create_task(self._answer(blocks, list(self._prompts)))
        self._prompts.append(prompt)
        try:
            finished = await prompt
        except asyncio.CancelledError:
            return {"stopReason": "cancelled"}
        finally:
            self._prompts.remove(prompt)
        if finished is None:
            return {"stopReason": "end_turn"}
        return {"stopReason": "max_tokens" if finished.cut else "end_turn", "_meta": {"hearth": finished}}

    async def _answer(self, blocks: Sequence[object], earlier: list[Prompt]) -> Finished | None:
        if running := self._running:
            texts = [block.text for block in blocks if isinstance(block, schema.TextContentBlock)]
            if len(texts) == len(blocks) and await self.state.steering.offer("\n".join(texts)):
                return await asyncio.shield(running)
        if earlier:
            await asyncio.wait(earlier)
        mode, options = self.mode, self.options()
        self._running = asyncio.current_task()
        try:
            return await self._converse(blocks)
        finally:
            self._running = None
            self.view.end_turn()
            if self.mode != mode:
                self.view.update("current_mode_update", currentModeId=self.mode)
            if self.options() != options:
                self.view.update("config_option_update", configOptions=self.options())

    async def _converse(self, blocks: Sequence[object]) -> Finished | None:
        message = content.message_of(blocks, self.state.invocation.workspace, self.view.notice)
        if not message.text.strip():
            raise UsageError("The prompt has no text. Write something to ask.")
        command = registry.by_name().get(message.text.split()[0].lower())
        if command and command.name in _NOT_FOR_EDITORS:
            raise UsageError(f"{command.name} is for the terminal. Use the editor's own list of conversations.")
        self.state.new_id = self._id  # which the editor knows it by, even after /purge
        return await self.view.converse(self.state, message)

    def cancel(self) -> None:
        for prompt in self._prompts:
            prompt.cancel()

    def close(self) -> None:
        self._is_closed = True
        self.cancel()
        if self._opening:
            self._opening.cancel()
