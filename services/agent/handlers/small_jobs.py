"""The requests behind `hearth review` and `hearth commit`."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from functools import partial

from hearth.bus.call import Call
from hearth.bus.messages.inference import Generate, ModelEvent, ModelInfo, Notice
from hearth.bus.messages.review import CommitMessage, Review, ReviewEvent, Testing
from hearth.bus.messages.tools import Receipt, RunTool
from hearth.configs.errors import HearthError
from hearth.configs.paths import Home
from hearth.services.agent.commit.message import Writer, history_of
from hearth.services.agent.context import selection
from hearth.services.agent.context.relay import relayed
from hearth.services.agent.handlers.tools import run_tool
from hearth.services.agent.task.small_jobs.review import Reviewer, changes_for
from hearth.services.agent.tools import changes as reading
from hearth.services.agent.tools.toolbox import Toolbox


async def _chosen_model(call: Call, notify: Callable[[str], None]) -> ModelInfo:
    choice = await selection.choose(call, "")
    for news in selection.adopt(call, choice):
        notify(news.text if isinstance(news, Notice) else f"Using {news.model}.")
    return choice.model


async def _generate(call: Call, request: Generate) -> list[ModelEvent]:
    return [event async for event in call.bus.stream(request)]


def review(request: Review, call: Call, home: Home) -> AsyncGenerator[ReviewEvent]:
    events: asyncio.Queue[ReviewEvent | None] = asyncio.Queue()
    tell = events.put_nowait

    async def shell(command: str) -> Receipt:
        tell(Testing(command))
        await events.join()  # or the question would overtake what led up to it
        return await run_tool(RunTool("shell", {"command": command}), call, home)

    async def work() -> None:
        with Toolbox(call, home) as toolbox:
            changes = await toolbox.within("git_diff", lambda ctx: changes_for(ctx, request))
            model = None
            if request.model and any(change.diff.hunks for change in changes):
                model = await _chosen_model(call, lambda text: tell(Notice(text)))
            tell(await Reviewer(call, toolbox, shell, tell).review(request, changes, partial(_generate, call), model))

    return relayed(events, work())


async def commit_message(call: Call, home: Home) -> CommitMessage:
    with Toolbox(call, home) as toolbox:
        if not (toolbox.session.paths.workspace / ".git").exists():
            raise HearthError("This folder is not a git repository. Run `git init`, and stage files with `git add`.")
        changes = await toolbox.within("git_diff", reading.staged)
        history = await toolbox.within("git_log", lambda ctx: history_of(ctx, ".", changes))
    if not (changes or history.prepared):
        raise HearthError("Nothing is staged. Stage the changes with `git add`.")
    for change in changes:
        if change.holds_credentials and change.diff.state != "deleted":
            call.notify(f"{change.path} is staged, and looks like a file of credentials. It was not read.")
    model = await _chosen_model(call, call.notify)
    is_capable = selection.policy_of(model, call.context.settings) == "native"
    return await Writer(changes, history).by_model(partial(_generate, call), model, is_capable=is_capable)
