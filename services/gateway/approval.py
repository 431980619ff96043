"""Showing what a tool is about to do, and asking."""

import sys
from collections.abc import Sequence

from hearth.bus.messages.tools import Approve, Verdict
from hearth.services.gateway import diffs, terminal
from hearth.services.lib.redact import redact


async def decide(question: Approve, *, yes: bool) -> Verdict:
    if yes:
        return "unattended" if question.needs_person else "once"
    if not terminal.is_interactive():
        if not question.needs_person:
            # A person must see all that they approve. With no terminal, this may be going to a log.
            terminal.notice(redact(question.detail).rstrip("\n"))
        return "unattended"
    from hearth.services.gateway.picker import Item, pick

    _show(question)
    items: dict[Verdict, Item] = {"once": Item("Yes", keys=("yes", "once"))}
    if question.always:
        items["always"] = Item("Always", f"allow {question.always}", ("always",))
    items["no"] = Item("No", keys=("no",))
    hint = "[y] once, [a] always, [N] no" if question.always else "[y/N]"
    chosen = await pick(question.title, list(items.values()), len(items) - 1, f"{hint}, or ↑↓; then Enter")
    return "no" if chosen is None else list(items)[chosen]


async def confirm(text: str, lines: Sequence[str] = (), *, is_diff: bool = False) -> bool | None:
    """None if the user broke off."""
    from hearth.services.gateway.picker import Item, pick

    _show(Approve(text, "\n".join(lines), is_diff))
    chosen = await pick(text, [Item("Yes", keys=("yes",)), Item("No", keys=("no",))], 1, "[y/N], or ↑↓; then Enter")
    return None if chosen is None else chosen == 0


def _show(question: Approve) -> None:
    terminal.clear_progress()
    lines = question.detail.rstrip("\n").split("\n") if question.detail else []
    for row in diffs.rows(question.detail) if question.is_diff else (diffs.Row("  │ ", line, "") for line in lines):
        text = terminal.styled(row.text, row.style, sys.stderr) if row.style else terminal.visible(row.text)
        print(terminal.styled(row.margin, "dim", sys.stderr) + text, file=sys.stderr, flush=True)
