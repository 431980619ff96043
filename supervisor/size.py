"""The memory of one run of a worker: what it has reserved, what it holds, and whether it has outgrown its limit."""

from hearth.supervisor.process import Usage

MB = 2**20
# llama.cpp's buffers grow with the model, and it may hold weights both mapped and repacked.
_MODEL_ALLOWANCE = 1.5
# A worker that used less processor time than this since the last look has no work of its own going on.
_QUIET_CPU_SECONDS = 0.02


class Size:
    def __init__(self) -> None:
        self.reserved = 0  # bytes, for a model
        # A small model's room is reserved while the large one that it replaces is still loaded.
        self._most_reserved = 0
        self._cpu_seconds = 0.0

    def reserve(self, size: int) -> None:
        self.reserved, self._most_reserved = size, max(size, self._most_reserved)

    def mapped_weights(self, usage: Usage) -> int:
        return min(usage.mapped, max(0, self.reserved - usage.own))

    def beside_model(self, usage: Usage) -> int:
        return usage.own - int(self._most_reserved * _MODEL_ALLOWANCE)

    def has_been_quiet(self, usage: Usage) -> bool:
        before, self._cpu_seconds = self._cpu_seconds, usage.cpu_seconds
        return usage.cpu_seconds - before < _QUIET_CPU_SECONDS
