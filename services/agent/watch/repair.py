"""A bounded repair in a scratch copy. It gives a change only if the tests then pass there."""

import shlex
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from hearth.bus.call import Call
from hearth.bus.messages.agent import Notice, Turn, TurnEvent
from hearth.bus.messages.watch import NewText, Repaired, Repairing, Retest, RetestEvent, Searching, Warned
from hearth.configs.paths import Home
from hearth.services.agent.answer.answering import Answering
from hearth.services.agent.context import selection
from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.extensions.plugin import Extensions
from hearth.services.agent.repair import honesty, summary
from hearth.services.agent.repair.search import Job, Search
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.safety.paths import real
from hearth.services.agent.task import report
from hearth.services.agent.task.executor import Rewrites, Stopped, ToolExecutor
from hearth.services.agent.task.loop import run_loop
from hearth.services.agent.task.policies.native import Native
from hearth.services.agent.task.roles.table import ROLES, WORDS, tools_named
from hearth.services.agent.task.roles.team import model_for
from hearth.services.agent.task.verifier import Verifier
from hearth.services.agent.tools.reading import open_document
from hearth.services.agent.tools.saving import diff_of
from hearth.services.agent.tools.tool_context import StandIn
from hearth.services.agent.tools.toolbox import Toolbox
from hearth.services.agent.trials import scratch
from hearth.services.agent.trials.results import read_results
from hearth.services.agent.watch.narrowing import Narrowed, whole
from hearth.services.lib.redact import redact

_EDITING = tools_named("editing")
# These ask git or a language server, which know only the original.
_MODELS_TOOLS = {name for name in tools_named("looking") if not name.startswith(("git_", "lsp_"))} | _EDITING
_LEAST_SECONDS = 20.0
_SLOWER = 5  # a try may take this many times as long as the run that failed, since it may never end
_SHOWN_LINES = 60


class _WithoutAfterHooks(Extensions):
    """Middleware and vetoes hold. Hooks that follow a call do not run, since they would work on the original."""

    async def after_tool(self, *_: object) -> None:
        pass


class _RepairContext(TurnContext):
    """It is no turn: nothing is said, saved or remembered."""

    def __init__(self, call: Call, home: Home, tell: Callable[[RetestEvent], None]) -> None:
        super().__init__(Turn(WORDS["repair"]), call, home, None, _WithoutAfterHooks)
        self.tell = tell

    def emit(self, event: TurnEvent) -> None:
        if isinstance(event, Notice):
            self.tell(Warned(event.text))


class Repair:
    def __init__(self, request: Retest, call: Call, home: Home, tell: Callable[[RetestEvent], None]) -> None:
        self._request, self._call, self._home = request, call, home
        settings = call.context.settings
        self._change_settings(
            memory=replace(settings.memory, enabled=False), agent=replace(settings.agent, approve_plans=False)
        )
        self._turn = _RepairContext(call, home, tell)
        self._original = real(call.context.workspace)

    async def run(self, failed: Narrowed, seconds: float) -> Repaired:
        """Raises Stopped or StepFailed if there is nothing to offer."""
        turn, call = self._turn, self._call
        turn.states.enter("understanding")
        if self._request.has_model:
            choice = await selection.choose(call, "", tools=True)
            for news in selection.adopt(call, choice):
                turn.emit(news)
            await turn.use_model(await model_for(ROLES["coder"], turn, choice.model))
        turn.tell(Repairing(turn.model.name if self._request.has_model else ""))
        turn.states.enter("executing")
        if not self._request.has_model or selection.policy_of(turn.model, call.context.settings) != "native":
            return await self._search(has_ended=seconds < call.context.settings.watch.timeout_seconds)
        with scratch.scratch_folder() as folder:
            stand_in = await self._copy(folder, seconds)
            with Toolbox(call, self._home, stand_in=stand_in) as toolbox:
                rule = partial(honesty.off_limits, command=self._request.command)
                return await self._within(ToolExecutor(turn, toolbox.narrowed(toolbox.session.tools, rule)), failed)

    async def _search(self, *, has_ended: bool) -> Repaired:
        request, turn, command = self._request, self._turn, whole(self._request.command).command
        if veto := await turn.plugins.before_tool("shell", {"command": command}):
            raise Stopped(veto)
        # What the narrowed command printed, or only its end, says nothing of the tests that it does not name.
        job = Job(command, request.folder, "", "" if has_ended else None, request.has_model, may_change_command=False)
        with Toolbox(self._call, self._home) as toolbox:
            workspace = Workspace(ToolExecutor(turn, toolbox))
            await workspace.list_files()
            fix = await Search(workspace, job, lambda text: turn.tell(Searching(text))).run()
            files = []
            for path, (old, new) in fix.texts.items():
                now = await toolbox.within("read_file", partial(open_document, written=path))
                if now.text != old:
                    raise Stopped(f"{path} has changed since the repair began.")
                files.append(NewText(path, digest(now.data), new))
        return Repaired(command, list(fix.texts), summary.diff(fix), files, fix.green, summary.account(fix, command))

    def _change_settings(self, **sections: object) -> None:
        context = self._call.context
        self._call.use_context(replace(context, settings=replace(context.settings, **sections)))

    async def _copy(self, folder: Path, seconds: float) -> StandIn:
        call, settings, copy = self._call, self._call.context.settings, folder / "copy" / self._original.name
        with Toolbox(call, self._home) as toolbox:
            linked = await toolbox.within(
                "tree", lambda ctx: scratch.copy_workspace(ctx.paths, copy, settings.watch.copy_megabytes, ctx.check)
            )
        tools = replace(
            settings.tools,
            sandbox_readable=(*settings.tools.sandbox_readable, *map(str, linked)),
            timeout_seconds=min(settings.watch.timeout_seconds, max(_LEAST_SECONDS, seconds * _SLOWER)),
        )
        # Only the copy is edited, and only the user's own command is run. Rules that ask or deny still hold.
        allowed = replace(settings.permissions, allow=(*settings.permissions.allow, *_EDITING, "shell"))
        self._change_settings(tools=tools, permissions=allowed)
        return StandIn(
            copy,
            folder,
            scratch.variables_for(self._request.command, call.context.environment, self._original, copy, linked),
        )

    async def _within(self, executor: ToolExecutor, failed: Narrowed) -> Repaired:
        command = self._for_the_copy(failed.command, executor)
        verifier, workspace = Verifier(executor, command), Workspace(executor)
        receipt = await verifier.run(command)
        if receipt.ok:
            raise Stopped(
                "The tests pass in a copy, so the failure comes and goes, or needs something that is not copied."
            )
        if receipt.refused or receipt.exit_status in (None, 126, 127):
            raise Stopped(f"The tests cannot run in a copy. {receipt.error} {report.tail(receipt.output, 1)}".strip())
        await workspace.list_files()
        self._turn.attachment = fenced("", report.tail(receipt.output, _SHOWN_LINES))
        models = ToolExecutor(self._turn, executor.toolbox.narrowed(_MODELS_TOOLS), executor)
        # A call that was refused on the way does not spoil a repair, so only the check counts.
        await run_loop(Native(models, verifier, Answering(self._turn)), executor, verifier)
        rewrites = await executor.rewrites()
        await self._judge(executor, rewrites, failed.tests or [p for p in workspace.files if p in receipt.output])
        proof = whole(self._request.command)
        if failed.tests:  # the time limit so far was measured on a part of the tests
            settings = self._call.context.settings
            self._change_settings(tools=replace(settings.tools, timeout_seconds=settings.watch.timeout_seconds))
        verifier.command = self._for_the_copy(proof.command, executor)
        if (await verifier.after_changes()).state != "passed":
            raise Stopped(f"The best change that the model found does not pass `{proof.command}`.")
        hashes = {change.path: change.before for change in report.net_changes(executor.entries)}
        diff = "".join(diff_of(path, redact(old), redact(new)) for path, (old, new) in rewrites.items())
        files = [NewText(path, hashes[path], new) for path, (_, new) in rewrites.items()]
        return Repaired(proof.command, list(rewrites), diff, files, list(read_results(receipt.output).failures))

    async def _judge(self, executor: ToolExecutor, rewrites: Rewrites, tests: Sequence[str]) -> None:
        edits = report.net_changes([entry for entry in executor.entries if entry.receipt.exit_status is None])
        if not rewrites or any(change.kind == "deleted" for change in edits):
            raise Stopped("The model found no repair." if not edits else "The model's repair deletes a file.")
        code = "\n".join(
            [await executor.peek(path) or "" for path in tests if honesty.off_limits(path, self._request.command)]
        )
        for path, (old, new) in rewrites.items():
            flaw = honesty.weakening(path, old, new)
            if not flaw and (value := honesty.special_case(old, new, code)):
                flaw = f"it uses the test's own value {value}"
            if flaw:
                raise Stopped(f"The model's change only gets around the tests: {flaw}.")

    def _for_the_copy(self, command: str, executor: ToolExecutor) -> str:
        command = scratch.moved(command, self._original, executor.toolbox.session.paths.workspace)
        return f"cd {shlex.quote(self._request.folder)} && {command}" if self._request.folder != "." else command
