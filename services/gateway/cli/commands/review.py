"""`hearth review`."""

import argparse
import sys
from contextlib import aclosing

from hearth.bus.client import Client
from hearth.bus.messages.inference import Notice
from hearth.bus.messages.review import MAX_DIFF_CHARACTERS, Remark, Review, Reviewed
from hearth.configs.errors import UsageError
from hearth.configs.textfile import decode_text
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render import reviews
from hearth.services.gateway.setup import provision


def review(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments)
    if arguments.staged and arguments.ref != "HEAD":
        raise UsageError("--staged compares what is staged with HEAD, and takes no REF.")
    ref, diff = ("HEAD", _piped_diff()) if arguments.ref == "-" else (arguments.ref, None)
    request = Review(ref, diff, arguments.staged, not arguments.no_tests, not arguments.no_model)
    invocation.share_environment()
    if request.model:
        provision.ensure_chat_model(invocation)
    remarks: list[Remark] = []

    async def work(bus: Client) -> Reviewed:
        async with aclosing(bus.stream(request, answerer=invocation.answer)) as events:
            async for event in events:
                if isinstance(event, Notice):
                    terminal.warning(event.text)
                elif isinstance(event, Remark):
                    remarks.append(event)
                    if not arguments.json:
                        terminal.result(reviews.finding(event))
                elif not isinstance(event, Reviewed):
                    terminal.progress(reviews.progress(event))
        assert isinstance(event, Reviewed)
        return event

    done = invocation.run(work)
    if arguments.json:
        fields = ("path", "line", "text", "callers", "check")
        findings = [{name: getattr(remark, name) for name in fields} for remark in remarks]
        terminal.result_json({"findings": findings, **{name: getattr(done, name) for name in done.__struct_fields__}})
    else:
        for line in reviews.summary(done, len(remarks)):
            terminal.notice(line)


def _piped_diff() -> str:
    data = sys.stdin.buffer.read(MAX_DIFF_CHARACTERS + 1)
    text = decode_text(data) if len(data) <= MAX_DIFF_CHARACTERS else None
    if text is None:
        raise UsageError("The piped input is over 1 MB, or is not text. Pipe in a smaller diff.")
    return text
