"""Commands that hold a conversation."""

import argparse

from hearth.services.gateway.cli.flags.common import AddCommand, common_flags, flag


def turn_flags(parser: argparse.ArgumentParser) -> None:
    common_flags(parser, "model")
    flag(parser, "--image", action="append", metavar="FILE", help="attach a PNG, JPEG, WebP or SVG; may be repeated")
    flag(parser, "--thinking", choices=("off", "low", "high"), help="how much the model thinks before it answers")
    flag(parser, "--resume", action="store_true", help="go on with this workspace's latest conversation")
    flag(parser, "--session", metavar="ID", help="go on with a conversation from `hearth sessions`")
    flag(parser, "--plan", action="store_true", help="show the plan of a task, and ask before it runs")
    flag(parser, "--stats", action="store_true", help="print token counts and timings, and why auto took its model")
    flag(parser, "--voice", action="store_true", help="speak the replies and, in a chat, listen")
    common_flags(parser, "offline yes")


def add_commands(command: AddCommand) -> None:
    turn_flags(command("chat", "chat:chat", "talk about this workspace", reports=False))
    command("sessions", "ask:sessions", "list this workspace's saved conversations")
