"""`hearth extensions` and `hearth trust`."""

import argparse

from hearth.bus.messages.extensions import ListExtensions
from hearth.configs import trust as trusting
from hearth.configs import trust_answers
from hearth.configs.paths import find_home
from hearth.configs.workspace import find_workspace
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation, current_folder
from hearth.services.gateway.render.blocks import Note, Table, warnings
from hearth.services.gateway.setup import trust_question

_DESCRIPTION_WIDTH = 60


def extensions(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments)
    invocation.share_environment()
    found = invocation.call(ListExtensions((arguments.kind,) if arguments.kind else ()))
    rows = [(one.kind, one.name, one.origin, one.state, one.description[:_DESCRIPTION_WIDTH]) for one in found]
    table = Table(rows, ("KIND", "NAME", "FROM", "STATE", "ABOUT")) if rows else Note("There is none of that kind.")
    problems = [] if arguments.json else warnings(dict.fromkeys(one.problem for one in found if one.problem))
    report(arguments, {"extensions": found}, [table, *problems])


def trust(arguments: argparse.Namespace) -> None:
    home, workspace = find_home(), find_workspace(current_folder())
    found = trusting.check(home, workspace, trust_answers.listed_in(home))
    state = found.state
    if not arguments.show:
        trust_answers.record(home, workspace, found.parts, trusted=not arguments.revoke)
        state = "untrusted" if arguments.revoke else "trusted"
    if arguments.json:
        about = {"covers": [part.name for part in found.parts], "changed": found.changed}
        terminal.result_json({"workspace": str(workspace), "trusted": state == "trusted", "state": state} | about)
        return
    if arguments.show:
        terminal.result(f"{workspace} is trusted." if found.trusted else found.reason)
    else:
        terminal.result(f"{workspace} is {'no longer' if arguments.revoke else 'now'} trusted.")
    for line in [] if arguments.revoke else trust_question.listing(found):
        terminal.result(f"  {line}")
