import importlib
from pathlib import Path
from types import ModuleType

from hearth.bus.call import Call
from hearth.bus.messages.agent import Compact, Evaluate, ListSessions, SessionInfo, ShowSession, Steer, Turn, WarmUp
from hearth.bus.messages.extensions import ExpandCommand, ListExtensions
from hearth.bus.messages.inference import GenerateGuarded
from hearth.bus.messages.locate import Locate
from hearth.bus.messages.memory import AgentTombstones
from hearth.bus.messages.review import Review, WriteCommitMessage
from hearth.bus.messages.tools import ClearUndo, ListTools, ListUndo, Redo, RunTool, ShowPermissions, Undo
from hearth.bus.messages.watch import ApplyRepair, Retest
from hearth.bus.worker import Worker
from hearth.services.agent.context import steering
from hearth.services.agent.handlers import sessions
from hearth.services.agent.handlers.jobs import serve_jobs
from hearth.services.agent.handlers.warm_up import warm_up
from hearth.services.agent.history import erasure
from hearth.services.agent.history.conversations import Conversations
from hearth.services.agent.turn.run_turn import TurnRun
from hearth.services.lib.masking import placeholders

TOOLS = "handlers.tools"
UNDO = "handlers.undo"
EXTENSIONS = "handlers.extensions"
SMALL_JOBS = "handlers.small_jobs"
WATCH = "handlers.watch"
worker = Worker("agent")
placeholders.use_key(placeholders.key_of(worker.home))
conversations = Conversations(Path(worker.home.data, "conversations.db"))


async def list_sessions(_request: ListSessions, call: Call) -> list[SessionInfo]:
    return conversations.of_workspace(call.context.workspace)


def late(name: str) -> ModuleType:
    """Loaded at first use, since an agent that only answers questions has no need of tools and parsers."""
    return importlib.import_module(f"hearth.services.agent.{name}")


async def apply_erasures(_request: AgentTombstones, call: Call) -> list[str]:
    async with call.queued():  # searching undo's copies can take long
        return await erasure.apply(worker.home)


worker.handle_stream(Turn, lambda request, call: TurnRun(request, call, worker.home, conversations).events())
worker.handle(Steer, steering.hand_over)
worker.handle(ListSessions, list_sessions)
worker.handle(
    ShowSession,
    lambda request, call: sessions.transcript(conversations, request.session, worker.home, call.context.workspace),
)
worker.handle(
    Compact, lambda request, call: sessions.compact(conversations, request.session, worker.home, call.context.workspace)
)
worker.handle(Evaluate, lambda request, _call: sessions.evaluate_last(conversations, request.session))
worker.handle(WarmUp, lambda _request, call: warm_up(call, worker.home))
worker.handle(RunTool, lambda request, call: late(TOOLS).run_tool(request, call, worker.home))
worker.handle(Locate, lambda request, call: late(TOOLS).locate(request, call, worker.home))
worker.handle(ListTools, lambda _request, call: late(TOOLS).list_tools(call, worker.home))
worker.handle(Undo, lambda request, call: late(UNDO).undo(request, call, worker.home))
worker.handle(Redo, lambda request, call: late(UNDO).undo(request, call, worker.home))
worker.handle(ListUndo, lambda _request, call: late(UNDO).list_turns(call, worker.home))
worker.handle(ClearUndo, lambda _request, call: late(UNDO).clear(call, worker.home))
worker.handle(ShowPermissions, lambda request, call: late(TOOLS).show_permissions(request, call, worker.home))
worker.handle_stream(Review, lambda request, call: late(SMALL_JOBS).review(request, call, worker.home))
worker.handle(WriteCommitMessage, lambda _request, call: late(SMALL_JOBS).commit_message(call, worker.home))
worker.handle_stream(Retest, lambda request, call: late(WATCH).retest(request, call, worker.home))
worker.handle(ApplyRepair, lambda request, call: late(WATCH).apply_repair(request, call, worker.home))
worker.handle(ListExtensions, lambda request, call: late(EXTENSIONS).list_extensions(request, call, worker.home))
worker.handle(ExpandCommand, lambda request, call: late(EXTENSIONS).expand_command(request, call, worker.home))
worker.handle_stream(GenerateGuarded, lambda asked, call: late(EXTENSIONS).generate_guarded(asked, call, worker.home))
worker.handle(AgentTombstones, apply_erasures)
erasure.apply_quietly(worker.home)
worker.run(serve_jobs(worker))
