"""The process table: one row per service."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Row:
    name: str
    module: str
    at_boot: bool = False  # otherwise on its first request
    idle_factor: float = 1.0  # times daemon.idle_seconds
    restart_limit: int | None = None  # otherwise daemon.restart_limit
    foreground: bool = False  # background work waits while it is busy
    environment: dict[str, str] = field(default_factory=dict)


# numpy's BLAS would start a thread per core in processes that never multiply a large matrix with it.
_NO_BLAS_POOL = {"OPENBLAS_NUM_THREADS": "1"}

TABLE = (
    # It starts at boot to go on watching the workspaces that it knows, and stays for as long as it watches any.
    Row("indexer", "hearth.services.indexer", at_boot=True),
    Row("embedder", "hearth.services.embedder", environment=_NO_BLAS_POOL | {"TOKENIZERS_PARALLELISM": "false"}),
    Row("retriever", "hearth.services.retriever"),
    Row("inference", "hearth.services.inference", foreground=True, environment=_NO_BLAS_POOL),
    Row("memory", "hearth.services.memory", environment=_NO_BLAS_POOL),
    Row("agent", "hearth.services.agent"),
    Row("tts", "hearth.services.tts", environment=_NO_BLAS_POOL),
    Row("stt", "hearth.services.stt", environment=_NO_BLAS_POOL),
)
