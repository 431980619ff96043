"""The same jobs, asked of a guided model in words. None of them changes a file."""

from hearth.bus.messages.agent import Part
from hearth.bus.messages.inference import Notice
from hearth.bus.messages.review import Remark, Review, ReviewEvent
from hearth.services.agent.commit.message import message_in_a_turn
from hearth.services.agent.context.exchange import WorkRecord
from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.turn_context import StepFailed, TurnContext
from hearth.services.agent.context.words import prose_and_pasted
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.task.executor import Stopped, ToolExecutor
from hearth.services.agent.task.order import Work
from hearth.services.agent.task.small_jobs import one_liners
from hearth.services.agent.task.small_jobs.review import Reviewer, changes_for
from hearth.services.agent.tools import changes as reading
from hearth.services.agent.tools.changes import FileChange
from hearth.services.agent.tools.subjects import summary_of
from hearth.services.agent.tools.toolbox import Toolbox
from hearth.services.lib.diffs import files_of


async def take(turn: TurnContext, job: str) -> Work | None:
    """None where there is no change for it to be about, so that the message is read in another way."""
    text, pasted = prose_and_pasted(turn.question)
    pasted = turn.pasted or pasted
    with Toolbox(turn.call, turn.home, reader=turn.conversation.id) as toolbox:
        executor = ToolExecutor(turn, toolbox)
        if job != "+command" and not (
            changes := await _changes(executor, text, pasted, is_for_a_commit=job == "+message")
        ):
            return None
        turn.states.enter("executing")
        try:
            if job == "+command":
                await one_liners.offer(executor, text)
                turn.record(work=WorkRecord(proposes=True))
            elif job == "+message":
                turn.say_apart(fenced("", (await message_in_a_turn(turn, toolbox, changes)).message))
                turn.say_apart("Nothing was committed.")
            else:
                await _review(executor, changes)
        except (StepFailed, Stopped) as failure:
            turn.say_apart(str(failure))
            return Work([Part(summary_of({"task": text}), "not done", str(failure))], (), executor.receipts)
    return Work((), (), executor.receipts)


async def _changes(executor: ToolExecutor, text: str, pasted: str, *, is_for_a_commit: bool) -> list[FileChange]:
    """A pasted diff; else the changes to the files that are named; else what is staged, for a commit; else all."""
    toolbox, workspace = executor.toolbox, Workspace(executor)
    if pasted:
        return await toolbox.within("git_diff", lambda ctx: reading.of_diff(ctx, files_of(pasted)))
    if not workspace.exists(".git"):
        return []
    await workspace.list_files()
    named = workspace.files_named(text)
    staged = await toolbox.within("git_diff", reading.staged) if is_for_a_commit and not named else []
    changes = staged or await toolbox.within("git_diff", lambda ctx: changes_for(ctx, Review()))
    return [change for change in changes if not named or change.path in named]


async def _review(executor: ToolExecutor, changes: list[FileChange]) -> None:
    turn, remarks = executor.turn, list[Remark]()

    def tell(event: ReviewEvent) -> None:
        if isinstance(event, Remark):
            remarks.append(event)
        elif isinstance(event, Notice):
            turn.emit(event)

    reviewer = Reviewer(turn.call, executor.toolbox, lambda command: executor.run("shell", command=command), tell)
    done = await reviewer.review(Review(), changes, turn.generate, turn.model)
    turn.say_apart("\n".join(f"- {one.path}:{one.line}: {one.text}" for one in remarks) or "The review found no fault.")
    unread = ", ".join(f"{one.path} ({one.reason})" for one in done.unread[:20])
    turn.say_apart(" ".join(filter(None, [done.tests, unread and f"Not read: {unread}."])))
    turn.record(focus=list(dict.fromkeys(one.path for one in remarks))[:3])
