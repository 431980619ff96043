"""The process table: one row per service."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Row:
    name: str
    module: str
    megabytes: int = 30  # what it takes in ordinary use, besides what it reserves for a model
    limit_megabytes: int = 512  # past this and what it has reserved, it is replaced
    at_boot: bool = False  # otherwise on its first request
    foreground: bool = False  # background work waits while it is busy
    turn: str = ""  # the method during which background work waits
    settings: tuple[str, ...] = ()  # those that it holds on to, so that it is replaced when the user changes one
    environment: dict[str, str] = field(default_factory=dict)


# numpy's BLAS would start a thread per core in processes that never multiply a large matrix with it.
_NO_BLAS_POOL = {"OPENBLAS_NUM_THREADS": "1"}
# glibc would put tensors of every size on its heap, and the holes between them would add half to the peak.
_NO_LARGE_HOLES = {"MALLOC_MMAP_THRESHOLD_": str(8 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}

TABLE = (
    # It starts at boot to go on watching the workspaces that it knows, and stays for as long as it watches any.
    Row("indexer", "hearth.services.indexer", 60, 768, at_boot=True),
    Row(
        "embedder",
        "hearth.services.embedder",
        140,
        1024,
        settings=("embedding.model",),
        environment=_NO_BLAS_POOL | {"TOKENIZERS_PARALLELISM": "false"},
    ),
    Row("retriever", "hearth.services.retriever", 60, environment=_NO_BLAS_POOL),
    Row(
        "inference",
        "hearth.services.inference",
        100,
        2048,  # a GPU's runtime alone can take half of this
        foreground=True,
        settings=("model", "inference.context", "inference.threads", "inference.gpu_layers"),
        environment=_NO_BLAS_POOL,
    ),
    Row("memory", "hearth.services.memory", 60, environment=_NO_BLAS_POOL),
    Row("agent", "hearth.services.agent", 60, 768, turn="agent.Turn"),
    Row(
        "tts",
        "hearth.services.tts",
        200,
        1024,
        settings=("voice.tts_model",),
        environment=_NO_BLAS_POOL | _NO_LARGE_HOLES,
    ),
    Row("stt", "hearth.services.stt", 150, 1024, settings=("voice.stt_model",), environment=_NO_BLAS_POOL),
)
