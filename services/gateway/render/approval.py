"""Showing what a tool is about to do, and asking."""

from collections.abc import Sequence

from hearth.bus.messages.tools import Approve, Refusal, Verdict
from hearth.services.gateway.console import terminal
from hearth.services.gateway.render import diffs
from hearth.services.lib.redact import redact


async def decide(question: Approve, *, yes: bool) -> Verdict:
    if yes:
        return "unattended" if question.needs_person else "once"
    if not terminal.is_interactive():
        if not question.needs_person:
            # A person must see all that they approve. With no terminal, this may be going to a log.
            terminal.notice(redact(question.detail).rstrip("\n"))
        return "unattended"
    from hearth.services.gateway.console.picker import Item, pick_or_say

    _show(question)
    items: dict[Verdict, Item] = {"once": Item("Yes", keys=("y", "yes", "once"))}
    if question.always:
        items["always"] = Item("Always", f"allow {question.always}", ("a", "always"))
    items["no"] = Item("No", keys=("n", "no"))
    hint = f"{'y, a, n' if question.always else 'y, n'}, or {invitation(question)}"
    chosen = await pick_or_say(question.title, list(items.values()), hint)
    if isinstance(chosen, str):
        return Refusal(chosen)
    return "no" if chosen is None else list(items)[chosen]


def invitation(question: Approve) -> str:
    return "say what to change in it" if question.is_plan else "say what to do instead"


async def confirm(text: str, lines: Sequence[str] = (), *, is_diff: bool = False) -> bool | None:
    """None if the user broke off."""
    from hearth.services.gateway.console.picker import Item, pick

    _show(Approve(text, "\n".join(lines), is_diff))
    chosen = await pick(text, [Item("Yes", keys=("yes",)), Item("No", keys=("no",))], 1, "[y/N], or ↑↓; then Enter")
    return None if chosen is None else chosen == 0


def _show(question: Approve) -> None:
    lines = question.detail.rstrip("\n").split("\n") if question.detail else []
    diffs.show(diffs.rows(question.detail) if question.is_diff else (diffs.Row("  │ ", line, "") for line in lines))
