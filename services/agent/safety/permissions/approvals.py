"""Deciding whether a call may go ahead: by rule, by an earlier "always", or by asking."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hearth.bus.messages.tools import Approve, Verdict
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.safety.paths import blocked
from hearth.services.agent.safety.rules import Rules, Subject
from hearth.services.agent.safety.undo.store import WorkspaceStore
from hearth.services.lib.redact import redact


class Wish(NamedTuple):
    """What a call is about to do."""

    title: str
    detail: str
    subjects: Sequence[Subject] = ()
    scope: str = ""  # what "always" would cover, in words; without one, it is not on offer
    key: str = ""  # the same exactly, if the words do not say all
    is_diff: bool = False
    free: bool = False  # it goes ahead unless a rule says otherwise
    warning: str = ""  # with one, it is asked whatever has been allowed
    needs_person: bool = False


class Approvals:
    def __init__(self, rules: Rules, store: WorkspaceStore, ask: Callable[[Approve], Verdict]) -> None:
        self._rules, self._store, self._ask = rules, store, ask

    def require(self, tool: str, wish: Wish) -> str:
        """Returns on what ground the call may go ahead, or raises."""
        effect, rule = self._rules.judge(tool, wish.subjects)
        if effect == "deny":
            raise blocked(f"the rule '{rule}' in permissions.deny forbids this.")
        key = digest(f"{tool}\0{wish.key or wish.scope}".encode(errors="replace"))
        must_ask = effect == "ask" or bool(wish.warning) or wish.needs_person
        if not must_ask:
            if wish.free or effect == "allow":
                return "free" if wish.free else "rule"
            if wish.scope and self._store.is_granted(key):
                return "always"
        scope = "" if must_ask else wish.scope
        # The detail is not redacted: a person must see all of what they approve.
        verdict = self._ask(
            Approve(f"{wish.warning} {wish.title}".strip(), wish.detail, wish.is_diff, scope, wish.needs_person)
        )
        if verdict == "no":
            advice = "Answer at a terminal, pass --yes, or add a rule to permissions.allow."
            if wish.needs_person and wish.warning:
                advice = f"{wish.warning} Answer at a terminal, or accept this by setting tools.sandbox."
            raise HearthError(f"{tool} was not approved, so nothing was done. {advice}", Code.DECLINED)
        if verdict == "always" and scope:
            self._store.grant(key, redact(scope))
        return "asked"
