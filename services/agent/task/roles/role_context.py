"""A role has a context of its own, within the events, the states and the meter of the turn."""

from msgspec.structs import replace

from hearth.bus.messages.inference import ModelInfo
from hearth.services.agent.context.meter import Meter
from hearth.services.agent.context.turn_context import TurnContext, system_message
from hearth.services.agent.task.roles.table import Role


class RoleContext(TurnContext):
    def __init__(self, parent: TurnContext, task: str, shown: str, *, for_user: bool) -> None:
        """`shown` goes with the task. With `for_user`, it gets what the user attached, and its words reach them."""
        request = replace(parent.request, text=task, mentioned=shown, attachment="", images=())
        if for_user:
            mentioned = f"{parent.request.mentioned}\n\n{shown}"
            request = replace(parent.request, text=task, mentioned=mentioned)
        asking = parent.call.asking
        super().__init__(request, parent.call, parent.home, None, lambda _: parent.plugins)
        parent.call.asking = asking
        self.events, self.states, self.roles = parent.events, parent.states, parent.roles
        self.meter = Meter(parent.meter)
        self.record(focus=parent.exchange.focus, private=parent.is_private)
        self._parent, self._for_user = parent, for_user

    def take_role(self, role: Role, model: ModelInfo) -> None:
        """It keeps the project's standing instructions and the user's rules, and gets nothing else from memory."""
        self.model, self.model_name = model, model.name
        self.briefing = self.briefing._replace(system=self._parent.briefing.system)
        self.system = system_message(self.call.context, model, self.briefing.system, role.prompt)

    def say(self, text: str) -> None:
        if text and self._for_user:
            (self._parent.say if self.answer else self._parent.say_apart)(text)
        self.answer += text
