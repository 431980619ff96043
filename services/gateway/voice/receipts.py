"""What was observed of hearing and speaking a turn, for memory. The words themselves are the agent's to record."""

import contextlib
import secrets
from dataclasses import dataclass, field

from hearth.bus.messages.agent import Finished
from hearth.bus.messages.memory import Detail, Entry, Keep
from hearth.bus.messages.stt import Heard
from hearth.configs.errors import HearthError
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.voice.outlets import Speaker
from hearth.services.gateway.voice.speech import Speech

# Sound that arrived says little of whether the answer was right, so it teaches less than a test that passed.
_QUALITY = 0.3
_PATIENCE_SECONDS = 5.0


def _new_id() -> str:
    return f"r{secrets.token_hex(6)}"


@dataclass
class VoiceReceipts:
    heard: Heard | None = None
    record: str = field(default_factory=_new_id)  # for the Turn, so that these are forgotten with its message

    async def keep(self, invocation: Invocation, finished: Finished, speech: Speech | None) -> None:
        """Once the speech has ended, in whatever way. If memory fails, the turn has already said so."""
        entries = []
        if heard := self.heard:
            observed = f"{heard.seconds:.1f} s, language {heard.language}, confidence {heard.confidence:.2f}"
            detail = Detail(self.record, "hear", "HEAR", round(_QUALITY * heard.confidence, 3), voice=True)
            entries.append(Entry(_new_id(), "receipt", f"hear\n{observed}", [self.record], detail))
        if speech:
            ending = "stopped" if speech.task.cancelled() else "failed" if speech.task.exception() else "whole"
            verb = "played" if isinstance(speech.outlet, Speaker) else "wrote"
            # The report of a task must not teach that talk was what the request needed.
            counts = ending == "whole" and speech.outlet.seconds and not finished.tool_calls
            detail = Detail(self.record, "speak", "SPEAK", _QUALITY if counts else 0.0, voice=True)
            text = f"speak\n{verb} {speech.outlet.seconds:.1f} s, {ending}"
            entries.append(Entry(_new_id(), "receipt", text, [self.record], detail))
        if entries and finished.session and invocation.settings.memory.enabled:
            with contextlib.suppress(HearthError):
                async with invocation.connected() as bus:
                    await bus.call(Keep(finished.session, entries, ends_turn=True), timeout=_PATIENCE_SECONDS)
