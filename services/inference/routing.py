"""Chooses the model for a turn: `auto`, and a local stand-in for one that is forbidden or out of reach."""

from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from hearth.bus.call import Call
from hearth.bus.messages.inference import Choice, ModelInfo, Needs
from hearth.configs.errors import Code, HearthError
from hearth.services.lib.models import catalog, choice

_REPLACEABLE = (Code.OFFLINE, Code.UNREACHABLE)


class Models(Protocol):
    def is_cloud(self, name: str, call: Call, /) -> bool: ...
    async def describe(self, call: Call, /, *, fresh: bool) -> ModelInfo: ...


class Router:
    """It leaves the call's context naming the model that it chose."""

    def __init__(self, inference: Models, call: Call, needs: Needs) -> None:
        self._inference = inference
        self._call = call
        self._needs = needs
        self._settings = call.context.settings
        self._folder = Path(call.context.models)
        self._passed_over: list[str] = []

    async def choose(self) -> Choice:
        if self._settings.model == catalog.AUTO:
            return await self._automatic()
        try:
            model = await self._try(self._settings.model)
        except HearthError as error:
            if error.code not in _REPLACEABLE or not self._settings.routing.fallback:
                raise
            return await self._stand_in(error)
        if self._needs.vision and not model.vision:
            raise HearthError(f"{model.name} cannot see images. {self._advice()}", Code.NO_MODEL)
        if self._needs.thinking and not model.thinking:
            return Choice(model, notice=f"{model.name} has no thinking mode, so it answers at once.")
        return Choice(model)

    async def _stand_in(self, error: HearthError) -> Choice:
        self._needs = replace(self._needs, thinking=False)
        model = await self._first_able(self._installed())
        if model is None:
            raise HearthError(f"{error} No local model can stand in. {self._advice()}", error.code)
        return Choice(model, notice=f"{str(error).partition('. ')[0]}. Using the local model {model.name} instead.")

    async def _automatic(self) -> Choice:
        """The user's own servers in their order, then local models by merit, and the cloud only as a last resort."""
        remote = [name for name in self._settings.routing.remote if catalog.is_remote(name)]
        own = [name for name in remote if not self._inference.is_cloud(name, self._call)]
        model = await self._first_able([*own, *self._installed(), *(name for name in remote if name not in own)])
        passed_over = "; ".join(self._passed_over)
        if model is None:
            raise HearthError(
                f"No model can do this turn ({passed_over or 'none is installed'}). {self._advice()}", Code.NO_MODEL
            )
        needs = self._needs
        abilities = {"sees images": needs.vision, "thinks": needs.thinking, "calls tools": needs.tools and model.tools}
        fits = "fits in free memory" if model.provider == "local" else "answers"
        kind = "best installed model" if model.provider == "local" else "first model in routing.remote"
        reason = f"the {kind} that " + " and ".join([*(text for text, needed in abilities.items() if needed), fits])
        return Choice(model, reason + (f" ({passed_over})" if passed_over else ""))

    def _installed(self) -> list[str]:
        if not choice.has_llama():
            return []
        machine = choice.this_machine(self._settings.inference)
        models = [catalog.chat_model(name, self._folder) for name in catalog.installed_chat_models(self._folder)]
        fitting = choice.candidates(machine, self._settings.inference.context, models)
        models.sort(key=lambda model: (model not in fitting, choice.preference(model, machine)))
        return [model.name for model in models]

    async def _first_able(self, names: list[str]) -> ModelInfo | None:
        without_tools = None
        for name in names:
            try:
                if self._inference.is_cloud(name, self._call) and not self._settings.routing.allow_cloud:
                    raise HearthError("it is a cloud model, and routing.allow_cloud is off")
                model = await self._try(name)
            except HearthError as error:
                self._passed_over.append(f"not {name}: {str(error).partition('. ')[0].rstrip('.')}")
                continue
            if lack := self._lack(model):
                self._passed_over.append(f"not {name}: {lack}")
            elif model.cloud and without_tools:
                break
            elif model.tools or not self._needs.tools:
                return model
            else:
                without_tools = without_tools or model
        return without_tools and await self._try(without_tools.reference)

    def _lack(self, model: ModelInfo) -> str:
        needs = self._needs
        lacks = {
            "it is a cloud model, and routing.allow_cloud is off": model.cloud
            and not self._settings.routing.allow_cloud,
            "it cannot see images": needs.vision and not model.vision,
            "it has no thinking mode": needs.thinking and not model.thinking,
            f"its context of {model.context} tokens is too small": needs.tokens >= model.context,
        }
        return next((text for text, lacking in lacks.items() if lacking), "")

    async def _try(self, name: str) -> ModelInfo:
        self._call.use_context(replace(self._call.context, settings=replace(self._settings, model=name)))
        return await self._inference.describe(self._call, fresh=True)

    def _advice(self) -> str:
        if self._needs.tokens >= self._settings.inference.context:
            return "Shorten the question, or raise inference.context."
        role = "vision" if self._needs.vision else "reasoning" if self._needs.thinking else "chat"
        return choice.advice(role, self._settings.inference, self._folder)
