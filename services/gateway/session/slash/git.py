"""Commands that review and commit the workspace's changes."""

from hearth.bus.messages.review import Review, WriteCommitMessage
from hearth.configs.errors import HearthError
from hearth.services.gateway.operations import review as reviews
from hearth.services.gateway.render.blocks import Block, Line, Note, warnings
from hearth.services.gateway.session.slash.registry import command
from hearth.services.gateway.session.state import ChatState


@command("/review [REF]")
async def review(state: ChatState, argument: str) -> list[Block]:
    """Review the uncommitted changes, or those since a commit.

    It checks names and callers, asks to run the affected tests, and then has the model read the diff.
    """
    front, request = state.front, Review(argument or "HEAD")
    async with state.connected() as bus:
        remarks, done = await reviews.run(bus, request, front.answer, front.show, front.progress)
    return [*map(Note, reviews.summary(done, len(remarks)))]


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
    return [*warnings(receipt.notices), Line(receipt.output.rstrip())]
