"""Shows a turn's events to an editor, as session updates, and puts the turn's questions to it."""

import re
import secrets
from collections.abc import Sequence
from typing import Any

from acp import RequestError
from acp.connection import Connection

from hearth.bus.messages import agent as events
from hearth.bus.messages.inference import Text, Thinking
from hearth.bus.messages.tools import Approve, Receipt, Refusal, ToolOutput, Verdict
from hearth.services.gateway.console import terminal
from hearth.services.gateway.fronts.acp.diffs import diff_contents
from hearth.services.gateway.fronts.served import ServedFront
from hearth.services.gateway.fronts.stdio import Stdio
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render import blocks, reports
from hearth.services.gateway.render.calls import Tail, without_escapes
from hearth.services.gateway.render.events import evidence_lines, note, role_line
from hearth.services.gateway.setup import provision
from hearth.services.gateway.setup.downloads import Download

_OUTPUT_LINES = 20
_KINDS = {
    tool: kind
    for kind, tools in {
        "edit": "write_file edit_file replace_symbol apply_patch rename_symbol make_folder",
        "move": "move",
        "search": "search grep glob find_files graph tool_search lsp_references lsp_definition",
        "execute": "shell python git_init git_add git_commit git_branch db_write",
        "fetch": "web_search fetch_page weather translate",
    }.items()
    for tool in tools.split()
}


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _fenced(text: str, language: str = "") -> str:
    """Editors draw Markdown, and a command or a file's content must be shown as it is."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}\n"


def _literal(text: str) -> str:
    return re.sub(r"[*<\[\\]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _verbatim(text: str, language: str = "") -> list[dict[str, Any]]:
    return [{"type": "content", "content": _text(_fenced(text, language))}] if text.strip() else []


class SessionView(ServedFront):
    def __init__(
        self, stdio: Stdio, connection: Connection, session_id: str, invocation: Invocation, *, takes_notices: bool
    ) -> None:
        super().__init__(invocation)
        self._stdio, self._connection = stdio, connection
        self._session_id, self._workspace = session_id, invocation.workspace
        self._takes_notices = takes_notices
        self._call: str | None = None  # the id of the tool call that is running
        self._tail = Tail(_OUTPUT_LINES)
        self._plan: list[dict[str, str]] = []
        self._mid_line = False
        self._spent = 0.0
        self._quarters: set[tuple[str, int]] = set()  # of each compile, those that have been told of
        self._roles: list[str] = []  # those at work, each shown as a call

    def update(self, variant: str, **fields: Any) -> None:
        update = {"sessionUpdate": variant, **fields}
        self._notify("session/update", {"sessionId": self._session_id, "update": update})

    def _notify(self, method: str, params: object) -> None:
        """Not through the connection, whose sending would have to be awaited by all that shows anything."""
        self._stdio.send({"jsonrpc": "2.0", "method": method, "params": params})

    def say(self, text: str) -> None:
        if text:
            self.update("agent_message_chunk", content=_text(text))
            self._mid_line = not text.endswith("\n")

    def notice(self, text: str) -> None:
        if self._takes_notices:
            self.update("notice", severity="warning", title=text)
        else:
            self.say(("\n\n" if self._mid_line else "") + f"> {_literal(' '.join(text.split()))}\n\n")

    def replay(self, transcript: events.Transcript) -> None:
        for turn in transcript.turns:
            self.update("user_message_chunk", content=_text("\n\n".join([turn.question, *turn.steered])))
            for number, step in enumerate(turn.steps):
                diffs = diff_contents(turn.diffs[number], self._workspace) if number in turn.diffs else []
                self._begin_call(step, "edit" if diffs else "other", status="completed", content=diffs)
            self.say("\n\n".join(filter(None, [turn.answer, reports.ending(turn)])))
        self._mid_line = False

    def show(self, shown: Sequence[blocks.Block]) -> None:
        for block in shown:
            if isinstance(block, blocks.Note) and block.tone != "quiet":
                self.notice(block.text)
            elif isinstance(block, blocks.Code | blocks.Diff | blocks.Table | blocks.Gauge):
                fenced = _fenced(blocks.as_text([block]), "diff" if isinstance(block, blocks.Diff) else "")
                self.say(("\n\n" if self._mid_line else "") + f"{fenced}\n")
            elif not isinstance(block, blocks.Send | blocks.Leave):
                text = block.text if isinstance(block, blocks.Markdown) else _literal(block.text)
                self.say(
                    ("\n\n" if self._mid_line else "")
                    + ("#### " if isinstance(block, blocks.Heading) else "")
                    + f"{text}\n\n"
                )

    def observe(self, event: events.TurnEvent) -> None:
        match event:
            case Text():
                return self.say(event.text)
            case Thinking():
                return self.update("agent_thought_chunk", content=_text(event.text))
            case _ if (said := note(event)) and said.tone == "warning":
                self.notice(said.text)
            case events.Sources(sources=[_, *_] as sources):
                places = [{"path": str(self._workspace / source.path), "line": source.start} for source in sources]
                listing = "\n".join(evidence_lines(sources))
                self._begin_call("Sources", "search", status="completed", locations=places, content=_verbatim(listing))
            case events.Planned():
                self._plan = [{"content": step, "priority": "medium", "status": "pending"} for step in event.steps]
                self.update("plan", entries=self._plan)
            case events.RoleStarted():
                self._roles.append(self._begin_call(role_line(event), "think", status="in_progress"))
            case events.RoleFinished() if self._roles:
                status = "completed" if event.ok else "failed"
                self.update(
                    "tool_call_update", toolCallId=self._roles.pop(), status=status, content=_verbatim(event.report)
                )
            case events.ToolStarted():
                kind = _KINDS.get(event.tool, "read" if event.trunk == "LOOK" else "other")
                title = f"{event.tool} {event.summary}".strip()
                self._call = self._begin_call(title, kind, name=event.tool, status="in_progress")
                self._tail = Tail(_OUTPUT_LINES)
                self._move_step("pending", "in_progress", event.tool)
            case ToolOutput() if self._call:
                self._tail.add(event)
                printed = terminal.visible("\n".join(self._tail.lines))
                self.update("tool_call_update", toolCallId=self._call, content=_verbatim(printed))
            case events.ToolFinished():
                self._end_call(event.receipt)
            case events.Finished(stats=stats) if stats.context_limit:
                self._spent += stats.cost or 0.0
                cost = {} if stats.cost is None else {"cost": {"amount": self._spent, "currency": "USD"}}
                self.update("usage_update", used=stats.context_tokens, size=stats.context_limit, **cost)
        return self._pass_on(event)

    def show_download(self, download: Download) -> None:
        if download.stage == provision.BEGINNING:
            self.notice(f"Hearth is downloading {download.model}, which happens only once.")
        elif download.seconds_left is not None:  # a compile takes minutes, and an editor may ignore the events
            quarter = (download.model, download.done * 4 // max(download.total, 1))
            if quarter not in self._quarters:
                self._quarters.add(quarter)
                minutes = max(1, round(download.seconds_left / 60))
                self.notice(f"{download.stage} {download.model}: about {minutes} min left.")
        self._pass_on(download)

    def _pass_on(self, event: object) -> None:
        """The protocol has no word for states, progress or scores. A client that wants them listens for this."""
        self._notify("_hearth/event", {"sessionId": self._session_id, "event": event})

    def end_turn(self) -> None:
        """However it ended, nothing is left looking as if it still ran."""
        for call in filter(None, (self._call, *self._roles)):
            self.update("tool_call_update", toolCallId=call, status="failed")
        self._roles = []
        self._move_step("in_progress", "pending")
        self._call, self._plan, self._mid_line = None, [], False

    def _begin_call(self, title: str, kind: str, **fields: Any) -> str:
        call = secrets.token_hex(6)
        self.update("tool_call", toolCallId=call, title=title, kind=kind, **fields)
        return call

    def _end_call(self, receipt: Receipt) -> None:
        call, self._call = self._call or self._begin_call(receipt.tool, "other"), None
        content = diff_contents(receipt.diff, self._workspace) or _verbatim(receipt.diff, "diff")
        if receipt.sandbox or not content:
            printed = terminal.visible(without_escapes(receipt.output)) if receipt.sandbox else receipt.output
            content = _verbatim(printed) + _verbatim(receipt.error) + content
        self.update(
            "tool_call_update",
            toolCallId=call,
            status="completed" if receipt.ok else "failed",
            content=content,
            locations=[{"path": str(self._workspace / c.path)} for c in receipt.changes[:100] if c.kind != "deleted"],
            rawOutput=receipt,
        )
        self._move_step("in_progress", "completed" if receipt.ok else "pending")

    def _move_step(self, old: str, new: str, tool: str = "") -> None:
        """Only the next step moves, and only for its own tool, since the engine makes other calls between steps."""
        step = next((step for step in self._plan if step["status"] != "completed"), None)
        if step and step["status"] == old and tool in step["content"]:
            step["status"] = new
            self.update("plan", entries=self._plan)

    async def decide(self, question: Approve) -> Verdict:
        diffs = diff_contents(question.detail, self._workspace) if question.is_diff else []
        content = diffs or _verbatim(question.detail, "diff" if question.is_diff else "")
        running = self._call
        call = running or self._begin_call(question.title, "edit" if diffs else "other", status="pending")
        # Some editors show only the title, and some only content that starts with a diff.
        content.insert(len(diffs), {"type": "content", "content": _text(question.title)})
        title = question.title if diffs else f"{question.title} {terminal.visible(question.detail)}".strip()
        asking = {"toolCallId": call, "status": "pending", "title": title, "content": content}
        options = [{"optionId": "once", "name": "Allow once", "kind": "allow_once"}]
        if question.always:
            options.append({"optionId": "always", "name": f"Always allow {question.always}", "kind": "allow_always"})
        options.append({"optionId": "no", "name": "Reject", "kind": "reject_once"})
        verdict: Verdict = "no"
        try:
            request = {"sessionId": self._session_id, "toolCall": asking, "options": options}
            match await self._connection.send_request("session/request_permission", request):
                case {"outcome": {"outcome": "selected", "optionId": "once"}}:
                    verdict = "once"
                case {"outcome": {"outcome": "selected", "optionId": "always"}} if question.always:
                    verdict = "always"
                case {"_meta": {"hearth": {"reason": str(reason)}}} if reason.strip():
                    verdict = Refusal(reason.strip())
        except (RequestError, ConnectionError):
            pass  # which is a no
        finally:
            approved = verdict in ("once", "always")
            if not running:
                self.update("tool_call_update", toolCallId=call, status="completed" if approved else "failed")
        if running and approved:
            self.update("tool_call_update", toolCallId=call, status="in_progress")
        return verdict
