"""What the user is told of a failure in the gateway."""

import contextlib

from hearth.configs.errors import Code, HearthError, explain

_LOG_BYTES = 2**18


def explained(caught: Exception) -> HearthError:
    """A bug's traceback goes to the log."""
    return explain(caught) or _logged(caught)


def _logged(bug: Exception) -> HearthError:
    import time
    import traceback

    from hearth.configs.paths import find_home
    from hearth.services.lib.disk import append_rotating
    from hearth.services.lib.redact import redact

    trace = redact("".join(traceback.format_exception(bug)))
    with contextlib.suppress(OSError):
        entry = f"{time.strftime('%F %T')},000 ERROR {trace[-_LOG_BYTES // 8 :]}"
        append_rotating(find_home().logs / "gateway.log", entry.encode(errors="replace"), _LOG_BYTES, older_files=1)
    advice = "The traceback is in `hearth logs gateway`."
    return HearthError(f"Hearth hit a bug: {trace.splitlines()[-1]}. {advice}", Code.INTERNAL)
