"""Deciding whether a call may go ahead: by rule, by an earlier "always", or by asking."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hearth.bus.messages.tools import Approve, Refusal, Verdict
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.safety.paths import blocked
from hearth.services.agent.safety.rules import Rules, Subject
from hearth.services.agent.safety.undo.store import WorkspaceStore
from hearth.services.lib.redact import redact

EDITS = "all edits in this workspace"  # what "always" covers for every tool that edits files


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
    # What "always" covers in place of `scope`, for any tool: EDITS, or a prefix such as `pytest *` for each command
    # of a line. Each is shown and kept as it is written, and the call goes ahead once all of them are granted.
    covers: Sequence[str] = ()


class Declined(HearthError):
    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message, Code.DECLINED)
        self.reason = reason  # what the user typed at the question


class Approvals:
    def __init__(self, rules: Rules, store: WorkspaceStore, ask: Callable[[Approve], Verdict]) -> None:
        self._rules, self._store, self._ask = rules, store, ask

    def require(self, tool: str, wish: Wish) -> str:
        """Returns on what ground the call may go ahead, or raises."""
        effect, rule = self._rules.judge(tool, wish.subjects)
        if effect == "deny":
            raise blocked(f"the rule '{rule}' in permissions.deny forbids this.")
        must_ask = effect == "ask" or bool(wish.warning) or wish.needs_person
        if not must_ask and (wish.free or effect == "allow"):
            return "free" if wish.free else "rule"
        missing = {} if must_ask else self._missing_grants(tool, wish)
        if missing is None:
            return "always"
        title = f"{wish.warning} {wish.title}".strip()
        # The detail is not redacted: a person must see all of what they approve.
        verdict = self._ask(Approve(title, wish.detail, wish.is_diff, ", ".join(missing.values()), wish.needs_person))
        if verdict not in ("once", "always"):
            raise _declined(tool, wish, verdict)
        if verdict == "always":
            for key, scope in missing.items():
                self._store.grant(key, redact(scope))
        return "asked"

    def _missing_grants(self, tool: str, wish: Wish) -> dict[str, str] | None:
        """What "always" would add, by its key. None if earlier answers cover the call."""
        own = _key(tool, wish.key or wish.scope)
        if wish.scope and self._store.is_granted(own):
            return None
        if wish.covers:
            wanted = {_key("", scope): scope for scope in wish.covers}
            return {key: scope for key, scope in wanted.items() if not self._store.is_granted(key)} or None
        return {own: wish.scope} if wish.scope else {}


def _key(tool: str, scope: str) -> str:
    return digest(f"{tool}\0{scope}".encode(errors="replace"))


def _declined(tool: str, wish: Wish, verdict: Verdict) -> Declined:
    text = f"{tool} was not approved, so nothing was done."
    if isinstance(verdict, Refusal):
        return Declined(f"{text} The user said: {verdict.reason}", verdict.reason)
    if verdict == "no":
        return Declined(text)
    if not wish.needs_person:
        return Declined(f"{text} Nobody could be asked: use a terminal, pass --yes, or add to permissions.allow.")
    if wish.warning:
        return Declined(f"{text} {wish.warning} Answer at a terminal, or accept this by setting tools.sandbox.")
    return Declined(f"{text} Only a person can approve it, at a terminal.")
