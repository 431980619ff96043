"""The shape and limits of every setting. The values and their descriptions are in defaults.toml."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Tier = Literal["lite", "standard", "full"]
Effort = Literal["off", "low", "high"]
Temperament = Literal["balanced", "curious", "deliberate", "builder"]
Seconds = Annotated[float, Meta(gt=0, le=1e7)]


class Daemon(Struct, frozen=True):
    transport: Literal["ipc", "tcp"]
    idle_seconds: Seconds
    heartbeat_seconds: Seconds
    stall_seconds: Seconds
    cancel_grace_seconds: Seconds
    backoff_seconds: Seconds
    restart_limit: Annotated[int, Meta(ge=0, le=1000)]
    restart_window_seconds: Seconds
    cooldown_seconds: Seconds
    stream_buffer: Annotated[int, Meta(ge=64, le=8192)]
    log_kilobytes: Annotated[int, Meta(ge=1, le=1_000_000)]
    keep_model: bool
    worker_megabytes: Annotated[int, Meta(ge=0, le=10_000_000)]
    calm_seconds: Seconds
    low_battery_percent: Annotated[int, Meta(ge=0, le=100)]
    hot_celsius: Annotated[int, Meta(ge=0, le=200)]


class Services(Struct, frozen=True):
    indexer: bool
    embedder: bool
    retriever: bool
    inference: bool
    memory: bool
    agent: bool
    tts: bool
    stt: bool


class Inference(Struct, frozen=True):
    context: Annotated[int, Meta(ge=512, le=1_048_576)]
    max_output: Annotated[int, Meta(ge=0, le=131_072)]
    temperature: Annotated[float, Meta(ge=0, le=2)]
    threads: Annotated[int, Meta(ge=0, le=512)]
    gpu_layers: Annotated[int, Meta(ge=-1, le=1000)]
    thinking: Effort
    thinking_tokens: Annotated[int, Meta(ge=16, le=131_072)]
    memory_gigabytes: Annotated[float, Meta(ge=0, le=1e5)]
    default_gigabytes: Annotated[float, Meta(ge=0, le=1e5)]
    cache_megabytes: Annotated[int, Meta(ge=0, le=10_000_000)]
    lookup: bool
    wheel_index: str

    def thinking_allowance(self, effort: Effort) -> int:
        return {"off": 0, "low": self.thinking_tokens // 4, "high": self.thinking_tokens}[effort]


class Routing(Struct, frozen=True):
    remote: tuple[str, ...]
    allow_cloud: bool
    fallback: bool
    probe_seconds: Seconds


class Cloud(Struct, frozen=True):
    daily_cap: Annotated[float, Meta(ge=0, le=1e6)]
    background: bool
    wait_seconds: Annotated[float, Meta(ge=0, le=3600)]


class Embedding(Struct, frozen=True):
    model: str
    batch: Annotated[int, Meta(ge=1, le=512)]


class Index(Struct, frozen=True):
    exclude: tuple[str, ...]
    max_file_kilobytes: Annotated[int, Meta(ge=1, le=8192)]
    max_files: Annotated[int, Meta(ge=1, le=10_000_000)]
    unasked_files: Annotated[int, Meta(ge=0, le=10_000_000)]
    prose_vectors: Annotated[int, Meta(ge=0, le=10_000_000)]
    watch: Literal["auto", "poll"]
    poll_seconds: Seconds
    total_megabytes: Annotated[int, Meta(ge=1, le=10_000_000)]


class Answer(Struct, frozen=True):
    sources: Annotated[int, Meta(ge=1, le=50)]
    source_tokens: Annotated[int, Meta(ge=64, le=500_000)]
    read_seconds: Seconds


class Agent(Struct, frozen=True):
    tools: bool
    strategy: Literal["auto", "plan", "native"]
    require_call: bool
    approve_plans: bool
    steps: Annotated[int, Meta(ge=0, le=1000)]
    calls_per_step: Annotated[int, Meta(ge=0, le=100)]
    tool_seconds: Annotated[float, Meta(ge=0, le=1e7)]
    repairs: Annotated[int, Meta(ge=0, le=50)]
    repair_seconds: Annotated[float, Meta(ge=1, le=86_400)]
    repair_stages: tuple[Literal["mutate", "rank", "fill", "sample"], ...]
    replans: Annotated[int, Meta(ge=0, le=20)]
    check: str
    code_tokens: Annotated[int, Meta(ge=64, le=131_072)]
    retry_below: Annotated[float, Meta(ge=0, le=1)]
    pieces: Annotated[int, Meta(ge=1, le=1000)]


class Roles(Struct, frozen=True):
    depth: Annotated[int, Meta(ge=0, le=4)]
    review: bool
    fix_rounds: Annotated[int, Meta(ge=0, le=5)]
    planner_model: str
    architect_model: str
    coder_model: str
    reviewer_model: str
    tester_model: str


class Watch(Struct, frozen=True):
    quiet_seconds: Annotated[float, Meta(ge=0.01, le=60)]
    timeout_seconds: Annotated[float, Meta(gt=0, le=3600)]
    repair: bool
    copy_megabytes: Annotated[int, Meta(ge=1, le=100_000)]


class Identity(Struct, frozen=True):
    user: str
    assistant: str
    temperament: Temperament


class Memory(Struct, frozen=True):
    enabled: bool
    skills: bool
    tokens: Annotated[int, Meta(ge=0, le=100_000)]
    beyond_rail: Annotated[int, Meta(ge=0, le=100)]
    hops: Annotated[int, Meta(ge=0, le=3)]
    extraction: Literal["off", "remote", "any"]
    extract_every: Annotated[int, Meta(ge=1, le=1000)]
    idle_seconds: Seconds
    work_seconds: Seconds
    fade_days: Annotated[float, Meta(gt=0, le=100_000)]
    vector_store: Literal["local", "pgvector", "chroma", "pinecone"]
    vector_url: str
    vector_seconds: Annotated[float, Meta(gt=0, le=10)]


class Permissions(Struct, frozen=True):
    allow: tuple[str, ...]
    ask: tuple[str, ...]
    deny: tuple[str, ...]
    not_secret: tuple[str, ...]


class Tools(Struct, frozen=True):
    disabled: tuple[str, ...]
    timeout_seconds: Seconds
    output_characters: Annotated[int, Meta(ge=200, le=1_000_000)]
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt", "none"]
    sandbox_readable: tuple[str, ...]
    sandbox_writable: tuple[str, ...]
    pass_variables: tuple[str, ...]
    undo_turns: Annotated[int, Meta(ge=1, le=1000)]
    undo_file_megabytes: Annotated[int, Meta(ge=1, le=100_000)]
    undo_megabytes: Annotated[int, Meta(ge=1, le=100_000)]
    undo_total_megabytes: Annotated[int, Meta(ge=1, le=10_000_000)]
    cache_megabytes: Annotated[int, Meta(ge=0, le=10_000_000)]


class Web(Struct, frozen=True):
    fetch: bool
    searxng_url: str
    brave: bool
    brave_url: str
    weather: bool
    weather_url: str
    geocoding_url: str
    translate_url: str
    timeout_seconds: Seconds


class Sql(Struct, frozen=True):
    profiles: tuple[str, ...]
    max_rows: Annotated[int, Meta(ge=1, le=10_000)]
    timeout_seconds: Annotated[float, Meta(gt=0, le=3600)]


class Lsp(Struct, frozen=True):
    servers: tuple[str, ...]
    timeout_seconds: Seconds
    idle_seconds: Seconds


class Extensions(Struct, frozen=True):
    instruction_tokens: Annotated[int, Meta(ge=0, le=100_000)]
    timeout_seconds: Seconds
    start_seconds: Seconds
    disabled: tuple[str, ...]


class Voice(Struct, frozen=True):
    speak: bool
    profile: str
    tts_model: str
    stt_model: str
    language: str
    input_device: str
    output_device: str
    pause_seconds: Annotated[float, Meta(ge=0.2, le=10)]
    max_minutes: Annotated[float, Meta(gt=0, le=600)]
    cache_megabytes: Annotated[int, Meta(ge=0, le=100_000)]


class Settings(Struct, frozen=True):
    model: str
    persona: str
    tier: Literal["auto", "lite", "standard", "full"]
    offline: bool
    local_only: bool
    database: str
    own_hosts: tuple[str, ...]
    trusted_workspaces: tuple[str, ...]
    daemon: Daemon
    services: Services
    inference: Inference
    routing: Routing
    cloud: Cloud
    embedding: Embedding
    index: Index
    answer: Answer
    sql: Sql
    lsp: Lsp
    agent: Agent
    roles: Roles
    watch: Watch
    identity: Identity
    memory: Memory
    permissions: Permissions
    tools: Tools
    web: Web
    extensions: Extensions
    voice: Voice

    @property
    def private(self) -> bool:
        """Whether what is said now must stay on the user's own machines, now and later."""
        return self.offline or self.local_only


def is_per_daemon(key: str) -> bool:
    """Whether a setting is the supervisor's, and so the same for every client. All others travel with each request."""
    return key == "tier" or key.startswith(("daemon.", "services."))


# A cloned repository is a stranger's file: until it is trusted, it may tune answers about itself and tighten rules.
WORKSPACE_KEYS = frozenset(
    {
        "offline",
        "local_only",
        "persona",
        "permissions.ask",
        "permissions.deny",
        "inference.max_output",
        "inference.temperature",
        "index.exclude",
        "index.max_file_kilobytes",
        "index.prose_vectors",
        "index.watch",
        "answer.sources",
        "answer.source_tokens",
        "answer.read_seconds",
    }
)
