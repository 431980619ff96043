"""The requests that stream a tool's output, and that list and stop background jobs."""

import importlib
from types import ModuleType

from hearth.bus.messages.tools import StreamTool
from hearth.bus.worker import Worker


def _tools() -> ModuleType:
    return importlib.import_module(f"{__package__}.tools")  # an agent that only answers never loads them


def serve_jobs(worker: Worker) -> None:
    worker.handle_stream(StreamTool, lambda request, call: _tools().stream_tool(request, call, worker.home))
