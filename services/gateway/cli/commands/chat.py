"""`hearth chat`: set up, put the prompt on the screen, and only then start anything else."""

import argparse
import asyncio
import gc
import importlib
import sys
from collections.abc import Awaitable, Callable

from hearth.services.gateway.console import terminal
from hearth.services.gateway.fronts.terminal.loop import Chat
from hearth.services.gateway.fronts.terminal.plain import PlainFront
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render import approval
from hearth.services.gateway.session import warming
from hearth.services.gateway.session.state import ChatState
from hearth.services.gateway.setup import first_run, provision, trust_question
from hearth.services.lib.images import load_images

Job = Callable[[], Awaitable[None]]
_FIRST_PAINT_SECONDS = 0.05
_YOUNG_OBJECTS = 100_000  # at Python's usual 700, loading the libraries sets off collections that find nothing


def chat(arguments: argparse.Namespace) -> None:
    gc.set_threshold(_YOUNG_OBJECTS)
    invocation = Invocation(arguments)
    if first_run.is_new(invocation) and terminal.is_interactive():
        first_run.guide(invocation)
        invocation = Invocation(arguments)
    if terminal.is_interactive():  # first, since a trusted workspace may choose the model
        asyncio.run(trust_question.settle(invocation, approval.confirm))
    provision.ensure_chat_model(invocation)
    if arguments.plan:
        invocation.change("agent", approve_plans=True)
    if arguments.voice:
        invocation.change("voice", speak=True)
    state = ChatState(invocation, images=load_images(arguments.image or (), terminal.notice), listening=arguments.voice)
    # Not asyncio.run, which at the end would wait for a download or a starting supervisor in its thread.
    asyncio.new_event_loop().run_until_complete(_converse(state, arguments))


async def _converse(state: ChatState, arguments: argparse.Namespace) -> None:
    if terminal.is_interactive() and terminal.is_screen(sys.stdout):
        front, jobs = _on_screen(state, arguments)
    else:
        provision.ensure_embedder(state.invocation)
        front, jobs = PlainFront(state, stats=arguments.stats), [lambda: warming.warm_up(state, lambda *_: None)]
    state.front = front
    if arguments.session or arguments.resume:
        await _resume(state, front, arguments)
    behind = asyncio.create_task(_behind_the_prompt(jobs))
    try:
        await Chat(state, front).run()
    finally:
        behind.cancel()
    if state.session and front.attended:
        terminal.notice(f"`hearth chat --session {state.session}` goes on with this conversation.")


def _on_screen(state: ChatState, arguments: argparse.Namespace) -> tuple[PlainFront, list[Job]]:
    from hearth.services.gateway.fronts.terminal.interactive import InteractiveFront
    from hearth.services.gateway.fronts.terminal.status import banner

    front = InteractiveFront(state, stats=arguments.stats)
    report = front.status.report
    terminal.write(banner(state))
    jobs: list[Job] = [
        lambda: warming.warm_up(state, report),
        lambda: warming.follow_index(state, report),
        lambda: warming.learn_commands(state),
        lambda: asyncio.to_thread(_load_drawing),
    ]
    if entry := warming.missing_embedder(state):
        terminal.notice(provision.announcement(entry))
        jobs.append(lambda: warming.fetch_embedder(state, entry, report))
    return front, jobs


def _load_drawing() -> None:
    importlib.import_module("hearth.services.gateway.fronts.terminal.live_turn")


async def _behind_the_prompt(jobs: list[Job]) -> None:
    await asyncio.sleep(_FIRST_PAINT_SECONDS)
    await asyncio.gather(*(job() for job in jobs))


async def _resume(state: ChatState, front: PlainFront, arguments: argparse.Namespace) -> None:
    from hearth.services.gateway.cli.commands.ask import chosen_session
    from hearth.services.gateway.session.slash.conversation import resume_session

    async with state.invocation.connected() as bus:
        session = await chosen_session(arguments, bus)
    if session:
        front.show(await resume_session(state, session))
