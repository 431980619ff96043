"""Which chat model suits a machine."""

import functools
import math
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from hearth.configs import accelerators, hardware
from hearth.configs.settings import Inference
from hearth.services.lib.models import llama
from hearth.services.lib.models.catalog import MB, ChatModel, chat_models

# Tokens a second that one ordinary core reads of a 4-bit model with a billion parameters.
_READ_RATE_PER_CORE = 37.0
_GPU_SPEED_UP = 10.0
# Below this, the few hundred tokens of a question with its sources take too long to read.
_BEARABLE_READ_RATE = 35.0
BUFFER_BYTES = 200 * MB  # for llama.cpp's computing
OVERHEAD_BYTES = BUFFER_BYTES + 200 * MB  # with Hearth's other processes
NO_LLAMA = (
    "llama.cpp is not installed, so Hearth cannot run a model itself. "
    "Run `hearth pull llama.cpp`, or use a server's model, such as `-m ollama:NAME`."
)


class Machine(NamedTuple):
    available_bytes: int
    cores: int
    gpu: bool


def has_llama() -> bool:
    return bool(llama.location())


def uses_gpu(settings: Inference) -> bool:
    """Before llama.cpp is installed, whether the build that this machine will get does."""
    if not settings.gpu_layers:
        return False
    if has_llama():
        return build_has_gpu()
    from hearth.services.lib.models.llama import plan

    return plan.plan_for(plan.this_host()).gpu


@functools.cache
def build_has_gpu() -> bool:
    from hearth.services.lib.models import native

    return native.has_gpu()


def this_machine(settings: Inference) -> Machine:
    """By what it has in all: what is free would change from run to run, not least once a model is loaded."""
    gpu = uses_gpu(settings)
    video = sum(card.total for card in accelerators.find() if not card.shared) if gpu else 0
    # A model that spills out of video memory is slow.
    room = video or int(min(hardware.memory().total * 0.7, settings.default_gigabytes * 10**9 or math.inf))
    return Machine(_capped(room, settings), hardware.physical_cores(), gpu)


def free_video_memory(settings: Inference) -> int:
    return sum(card.free for card in accelerators.find() if not card.shared) if uses_gpu(settings) else 0


def free_memory(settings: Inference, reclaimable: int) -> int:
    """What a model can take now. `reclaimable` is held by what would make way for it."""
    memory = hardware.memory()
    return _capped(min(memory.available + reclaimable, memory.total) + free_video_memory(settings), settings)


def _capped(size: int, settings: Inference) -> int:
    return min(size, int(settings.memory_gigabytes * 10**9) or size)


def estimated_read_rate(billions: float, cores: int, gpu: bool) -> float:
    # Past eight cores, memory bandwidth is the limit.
    return _READ_RATE_PER_CORE * min(cores, 8) * (_GPU_SPEED_UP if gpu else 1.0) / max(billions, 0.05)


def memory_needed(model: ChatModel, context: int) -> int:
    return model.size_mb * MB + model.kv_kilobytes * 1024 * context + OVERHEAD_BYTES


def preference(model: ChatModel, machine: Machine) -> tuple[bool, bool, float]:
    """Sorts the fast enough models by merit, then the others by speed, and last those of no merit."""
    working = model.active_billions or model.billions
    slow = estimated_read_rate(working, machine.cores, machine.gpu) < _BEARABLE_READ_RATE
    return not model.merit, slow, working if slow else -model.merit


def candidates(machine: Machine, context: int, installed: Collection[ChatModel] = ()) -> list[ChatModel]:
    """The models that fit in memory, best first. One whose licence has terms counts only once it is installed."""
    usable = [model for model in chat_models().values() if model.merit and (not model.terms or model in installed)]
    fitting = [model for model in usable if memory_needed(model, context) <= machine.available_bytes]
    return sorted(fitting, key=lambda model: preference(model, machine))


def advice(role: str, settings: Inference, models: Path) -> str:
    """Names the model to get for a role: the best that fits this machine, else the smallest."""
    if llama.REFUSAL.exists() and not has_llama():
        return NO_LLAMA
    able = [model for model in chat_models().values() if model.merit and not model.terms and role in model.all_roles]
    fitting = [model for model in candidates(this_machine(settings), settings.context) if model in able]
    best = fitting[0] if fitting else min(able, key=lambda model: model.size_mb)
    if best.location(models).exists():
        return f"Try `-m {best.name}`."
    return f"Run `hearth pull {best.name}`, and use it with -m."
