"""What the sandbox allows, for a model's system prompt."""

from hearth.bus.contract import Context
from hearth.services.agent.safety.sandbox import backends


def sandbox_summary(context: Context) -> str:
    """The same for as long as the machine and the settings are. Its first call tries the sandbox, and blocks."""
    backend = backends.choose_backend(context)
    jobs = "Start a server with background: true"
    if backend is backends.NONE:
        return f"Commands run with no sandbox, and the user is asked about each. {jobs}."
    network = "no network unless you pass network: true, as an install needs"
    if context.settings.offline:
        network = "no network, since Hearth is offline"
    if backend.reaches_jobs:
        jobs += "; later commands reach it on localhost, and the user's browser does only if it has network: true"
    else:
        jobs += "; it, and each command that connects to it, needs network: true"
    return (
        "Commands run in a sandbox: they write only in the workspace and $TMPDIR, see no credentials, and have "
        f"{network}. Those that only read, such as git log, run unasked. {jobs}."
    )
