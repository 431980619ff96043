"""The steps that a request allows. The grammar offers only these, so a plan does only what was asked."""

from typing import NamedTuple

from hearth.services.agent.wording import unled, verb_kind, wants_of
from hearth.services.agent.work.planning.steps import Step, step


class Clause(NamedTuple):
    place: int  # in the request
    text: str  # from its verb on
    whole: str
    wants: frozenset[str]
    kind: str  # of its verb, if it is an order

    @classmethod
    def of(cls, place: int, whole: str) -> "Clause":
        return cls(place, unled(whole), whole, wants_of(whole), verb_kind(whole))


class Menu:
    """Each entry has the place of the clause that it comes from."""

    def __init__(self) -> None:
        self.needed: dict[Step, int] = {}
        self.allowed: dict[Step, int] = {}
        self.open: dict[str, int] = {}  # verbs whose words the model supplies

    def need(self, place: int, verb: str, *words: str) -> None:
        self.needed.setdefault(step(verb, *words), place)

    def allow(self, place: int, verb: str, *words: str) -> None:
        self.allowed.setdefault(step(verb, *words), place)

    @property
    def verbs(self) -> set[str]:
        return {one.verb for one in [*self.needed, *self.allowed]} | set(self.open)

    def has(self, *verbs: str) -> bool:
        return not self.verbs.isdisjoint(verbs)

    @property
    def written(self) -> list[str]:
        return [one.target for one in self.needed if one.verb in ("write", "edit")]
