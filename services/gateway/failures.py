"""What the user is told of a failure in the gateway."""

import contextlib

from hearth.configs.errors import HearthError, explain


def explained(caught: Exception) -> HearthError:
    """A bug's traceback goes to the log."""
    return explain(caught) or _logged(caught)


def _logged(bug: Exception) -> HearthError:
    import time
    import traceback

    from hearth.configs.paths import find_home, private_folder
    from hearth.services.lib.redact import redact

    trace = redact("".join(traceback.format_exception(bug)))
    with contextlib.suppress(OSError):
        (private_folder(find_home().logs) / "gateway.log").write_text(f"{time.strftime('%F %T')} ERROR {trace}")
    return HearthError(f"Hearth hit a bug: {trace.splitlines()[-1]}. The traceback is in `hearth logs gateway`.")
