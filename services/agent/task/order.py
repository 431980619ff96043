"""What a guided turn is to do, with what it takes over from the turn before, and how a turn's work went."""

from collections.abc import Sequence
from typing import NamedTuple

from hearth.bus.messages.agent import Part
from hearth.bus.messages.tools import Change, Receipt
from hearth.services.agent.context.turn_context import StepFailed


class Offer(StepFailed):
    """A step that waits for the user's yes, which `--yes` does not give."""

    def __init__(self, reason: str) -> None:
        super().__init__(f'{reason} Say "yes" to go ahead.')


class Step(NamedTuple):
    verb: str
    arguments: tuple[str, ...] = ()
    text: str = ""  # the part of the request that it is for

    def __str__(self) -> str:
        quoted = [f'"{word}"' if " " in word or self.verb == "commit" else word for word in self.arguments]
        head = " ".join([self.verb, *quoted])
        return f"{head}: {self.text}" if self.text else head


class Order(NamedTuple):
    text: str  # in the user's own words
    pasted: str = ""  # a traceback or other text that came with it
    english: str = ""  # the model's translation, if it is in another language
    earlier: str = ""  # the question before it, without which it cannot be understood
    changed_by: str = ""  # the request whose change it has second thoughts about
    steps: Sequence[Step] = ()  # given if they are certain without a model
    looks: bool = False  # it asks what only running can tell, so nothing may change
    tools: Sequence[str] = ()  # that may serve it, beside files and the shell
    only_tools: bool = False  # if none of those does, it is a question
    origin: int = 0  # how many exchanges back it was first made
    done: int = 0  # how many of its steps that turn finished
    shown: str = ""  # the last reply, which the user has seen
    agreed: bool = False  # the user said yes to that reply
    offered: bool = False  # and that reply had asked for it
    amended: bool = False  # it ends with what the user wanted otherwise in its plan
    correction: str = ""  # the message that said where the change should have gone
    recent: Sequence[tuple[str, str]] = ()  # the files and symbols that it goes on from
    refused: Sequence[tuple[str, str]] = ()  # those that the user said were the wrong ones
    take_back: Sequence[Change] = ()  # what the last turn did there
    command: str = ""  # that did what the same request asked before

    def require_yes(self, warning: str) -> None:
        """A yes to anything else, even about the same request, does not cover it."""
        if not (self.agreed and warning in self.shown):
            raise Offer(warning)


class Work(NamedTuple):
    parts: Sequence[Part] = ()
    plan: Sequence[str] = ()  # the steps that were carried out
    receipts: Sequence[Receipt] = ()
    verified: bool = False
