"""`hearth review`."""

import argparse

from msgspec.structs import asdict

from hearth.bus.messages.review import MAX_DIFF_CHARACTERS, Review
from hearth.configs.errors import UsageError
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.console import piped, terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.operations import review as reviews
from hearth.services.gateway.render import blocks
from hearth.services.gateway.render.blocks import Block, Note
from hearth.services.gateway.setup import provision


def review(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments)
    if arguments.staged and arguments.ref != "HEAD":
        raise UsageError("--staged compares what is staged with HEAD, and takes no REF.")
    too_long = UsageError("The piped input is over 1 MB. Pipe in a smaller diff.")
    ref, diff = ("HEAD", piped.text(MAX_DIFF_CHARACTERS, too_long)) if arguments.ref == "-" else (arguments.ref, None)
    request = Review(ref, diff, arguments.staged, not arguments.no_tests, not arguments.no_model)
    invocation.share_environment()
    if request.model:
        provision.ensure_chat_model(invocation)

    def show(shown: list[Block]) -> None:
        blocks.show(block for block in shown if isinstance(block, Note) or not arguments.json)

    remarks, done = invocation.run(lambda bus: reviews.run(bus, request, invocation.answer, show, terminal.progress))
    fields = ("path", "line", "text", "callers", "check")
    findings = [{name: getattr(remark, name) for name in fields} for remark in remarks]
    report(arguments, {"findings": findings} | asdict(done), map(Note, reviews.summary(done, len(remarks))))
