"""Commands that review and commit the workspace's changes."""

from contextlib import aclosing

from hearth.bus.messages.inference import Notice
from hearth.bus.messages.review import Remark, Review, Reviewed, WriteCommitMessage
from hearth.configs.errors import HearthError
from hearth.services.gateway.render import reviews
from hearth.services.gateway.render.blocks import Block, Line, Note
from hearth.services.gateway.session.slash.registry import command
from hearth.services.gateway.session.state import ChatState


@command("/review [REF]")
async def review(state: ChatState, argument: str) -> list[Block]:
    """Review the uncommitted changes, or those since a commit.

    It checks names and callers, asks to run the affected tests, and then has the model read the diff.
    """
    findings: list[Block] = []
    request = Review(argument or "HEAD")
    async with state.connected() as bus, aclosing(bus.stream(request, answerer=state.front.answer)) as events:
        async for event in events:
            if isinstance(event, Notice):
                state.front.show([Note(event.text, "warning")])
            elif isinstance(event, Remark):
                findings.append(Line(reviews.finding(event)))
            elif not isinstance(event, Reviewed):
                state.front.progress(reviews.progress(event))
    assert isinstance(event, Reviewed)
    return [*findings, *map(Note, reviews.summary(event, len(findings)))]


@command("/commit [MESSAGE]")
async def commit(state: ChatState, argument: str) -> list[Block]:
    """Commit what is staged, with your message or one that is written from the diff.

    It shows the message and asks first. To change it, type your own at that question.
    """
    state.front.progress("Writing a message")
    message = argument or (await state.call(WriteCommitMessage())).message
    while (receipt := await state.tool("git_commit", message=message)).reason:
        message = receipt.reason
    if not receipt.ok:
        raise HearthError(f"Nothing was committed. {receipt.error} {receipt.output}".strip(), receipt.code)
    return [*(Note(text, "warning") for text in receipt.notices), Line(receipt.output.rstrip())]
