"""What the user is told of a fix."""

from hearth.services.agent.context.words import some_of
from hearth.services.agent.repair.search import Fix
from hearth.services.agent.tools.saving import diff_of
from hearth.services.lib.redact import redact

_MOST_GREEN = 5


def diff(fix: Fix) -> str:
    return "".join(diff_of(path, redact(old), redact(new)) for path, (old, new) in fix.texts.items())


def account(fix: Fix, command: str) -> str:
    lines = [
        f"It turns {some_of(fix.green, _MOST_GREEN) or f'`{command}`'} green, and came from {' and '.join(fix.ways)}."
    ]
    if fix.others:
        lines.append("Other patches pass too, so the tests do not settle which is right:")
    else:
        lines[0] += " The tests cannot prove it right, so read it."
    for patch in fix.others:
        code = redact(" ".join(" ".join(patch.lines).split()))[:160]
        change = f"`{code}`" if code else "leaving it out"
        lines.append(f"- {patch.path}:{patch.start + 1}: {'adding ' if patch.start == patch.end else ''}{change}")
    return "\n".join(lines)
