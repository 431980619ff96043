"""Commands about what the user and the workspace add to Hearth."""

from hearth.services.gateway.cli.flags.common import AddCommand, common_flags

KINDS = ("instructions", "persona", "command", "skill", "middleware", "hook", "tool", "mcp")


def add_commands(command: AddCommand) -> None:
    extensions = command("extensions", "extensions:extensions", "list the extensions, and what is wrong with any")
    extensions.add_argument("kind", nargs="?", choices=KINDS, metavar="KIND", help=f"one of {', '.join(KINDS)}")
    common_flags(extensions, "offline")

    trust = command("trust", "extensions:trust", "use this workspace's extensions, settings and keys, as they are now")
    what = trust.add_mutually_exclusive_group()
    what.add_argument("--show", action="store_true", help="only list what trust would cover, and what has changed")
    what.add_argument("--revoke", action="store_true", help="stop trusting it")
