"""The banner, and the status line under the prompt."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

import hearth
from hearth.services.gateway.console import terminal
from hearth.services.gateway.render.stats import CROWDED
from hearth.services.gateway.session.state import ChatState
from hearth.services.lib.models import catalog

# By a pattern in the model's name: a colour, and an emblem of three lines.
_FAMILIES = {
    "claude": ("yellow", (" ╲│╱ ", "──●──", " ╱│╲ ")),
    "qwen|qwq": ("magenta", ("▗▛▀▜▖", "▐▌ ▐▌", "▝▙▄▟▚")),
    "smol": ("yellow", ("╭───╮", "│•‿•│", "╰───╯")),
    "gemma|gemini": ("blue", ("  ▲  ", "◀ ◆ ▶", "  ▼  ")),
    "stral|mixtral": ("red", ("█▖ ▗█", "█▜▄▛█", "█ ▀ █")),
    "deepseek": ("blue", ("  ╷╷ ", "▟██▙▞", "▜██▛ ")),
    "llama": ("cyan", ("▙▟   ", "▐█▄▄▖", " █▀▀█")),
    r"gpt|^o\d": ("green", (" ╭─╮ ", "╭┼─┼╮", "╰╯ ╰╯")),
    r"\bphi": ("cyan", ("╭─┼─╮", "│ │ │", "╰─┼─╯")),
}
_FLAME = ("red", ("  ▟▖ ", " ▟██▖", "▝███▛"))
_LONGEST_NAME = 32
VOICE = "voice"  # the job whose report is never left out, since it says that the microphone is open


def short_name(model: str) -> str:
    name = Path(model).stem if catalog.is_path(model) else model
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def banner(state: ChatState) -> str:
    model, workspace = state.settings.model, state.invocation.workspace
    # Without its provider or folder, since "ollama" has a llama in it.
    name = (model.partition(":")[2] if catalog.is_remote(model) else Path(model).name).lower()
    colour, emblem = next((look for pattern, look in _FAMILIES.items() if re.search(pattern, name)), _FLAME)
    place = str(Path("~", workspace.relative_to(Path.home())) if workspace.is_relative_to(Path.home()) else workspace)
    room = max(10, shutil.get_terminal_size().columns - 10)
    lines = (
        terminal.styled(state.settings.identity.assistant, "bold")
        + terminal.styled(f" {hearth.__version__} · {short_name(model)}", "dim"),
        terminal.styled(place if len(place) <= room else f"…{place[-room + 1 :]}", "dim"),
        terminal.styled("/help for commands · @ mentions a file or symbol · ! runs a command"[:room], "dim"),
    )
    return "".join(f" {terminal.styled(art, colour)}  {line}\n" for art, line in zip(emblem, lines, strict=True)) + "\n"


class StatusLine:
    def __init__(self, state: ChatState) -> None:
        self.on_change: Callable[[], object] = lambda: None
        self._state = state
        self._background: dict[str, str] = {}

    def report(self, job: str, text: str) -> None:
        """How some work behind the prompt stands; nothing once it is done."""
        if self._background.get(job, "") != text:
            self._background[job] = text
            self.on_change()

    def fields(self, width: int) -> list[tuple[str, bool]]:
        """Each with whether it needs attention. What does not fit goes, the least telling first."""
        state = self._state
        settings, tally = state.settings, state.tally
        model = short_name(settings.model)
        if settings.model == catalog.AUTO and state.route:
            model = f"auto:{short_name(state.route.model)}"
        persona, database = settings.persona or "default", getattr(settings, "database", "")
        thinking = settings.inference.thinking
        ranked = [
            (9, model),
            (1 if persona == "default" else 5, f"persona:{persona}"),
            (2 if thinking == "off" else 5, f"think:{thinking}"),
            (8, state.network),
            (6, database and f"db:{database}"),
            (7, "plan" if settings.agent.approve_plans else ""),
            (7, terminal.counted(len(state.images), "image") if state.images else ""),
            (5, f"voice:{settings.voice.profile}" if settings.voice.speak else ""),
            *((11 if job == VOICE else 4, text) for job, text in self._background.items()),
            (10, f"ctx:{'~' if tally.estimated else ''}{tally.context_share:.0%}"),
        ]
        ranked = [(rank, terminal.visible(text)) for rank, text in ranked if text]
        while len(ranked) > 1 and sum(len(text) + 3 for _, text in ranked) > width:
            ranked.remove(min(ranked))
        return [(text, rank == 10 and tally.context_share >= CROWDED) for rank, text in ranked]

    def text(self, width: int) -> str:
        return "  " + " · ".join(text for text, _ in self.fields(width))
