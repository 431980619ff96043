"""Long-term memory. A request sees what holds everywhere, and what belongs to its context's workspace."""

from typing import ClassVar, Literal

from msgspec import Struct

from hearth.bus.contract import Request, Stream
from hearth.bus.messages.tools import Trunk
from hearth.configs.settings import Temperament

MAX_TEXT_CHARACTERS = 100_000
MAX_HITS = 200
MAX_IMPORT_MEGABYTES = 256
Kind = Literal["said", "reply", "call", "receipt", "task", "notice"]


class Fact(Struct, frozen=True):
    id: str
    text: str
    valid_from: str
    valid_to: str | None  # None while it holds
    subject: str  # user, project, or a speaker's name
    key: str
    value: str
    learned: str
    source: str  # the id of its record
    origin: Literal["stated", "inferred"]
    importance: float
    workspace: str | None  # None if it holds everywhere
    private: bool  # never shown to a cloud model
    archived: bool = False
    rule: bool = False  # it is given to the model whenever that edits
    disputed: bool = False  # a newer statement may end it, and takes its place in prompts until that is settled


class Hit(Struct, frozen=True):
    """A record that was recalled."""

    id: str
    text: str
    time: str
    score: float
    speaker: str
    session: str
    kind: Kind
    lane: Literal["rail", "graph"]
    private: bool
    outdated: bool = False  # a fact that it stated has ended


class Added(Struct, frozen=True):
    id: str
    new: bool  # false if this id was stored before
    facts: list[Fact]  # that it states
    closed: list[Fact]  # that it ended
    redacted: bool  # a secret was taken out of it
    workspace: str | None
    notices: list[str] = []


class Add(Request[Added], frozen=True):
    """Store something that the user said. It is on the disk when the reply comes."""

    service: ClassVar[str] = "memory"
    text: str
    id: str = ""  # give one to make a retry safe
    time: str = ""  # ISO 8601; empty is now
    speaker: str = "user"  # nothing said by `assistant` becomes a fact
    session: str = ""
    everywhere: bool = False  # otherwise only what is about the user holds outside this workspace
    rule: bool = False  # the whole text is one standing rule
    replaces: str = ""  # the id of a rule or fact that ends with this
    waits: bool = False  # for the context's model, if only that can tell what the text does to older facts


class Revoke(Request[list[Fact]], frozen=True):
    """End these rules or facts. They stay in the history, and are the reply."""

    service: ClassVar[str] = "memory"
    ids: tuple[str, ...]


class Recalled(Struct, frozen=True):
    hits: list[Hit]
    facts: list[Fact]  # the current ones that bear on the query
    related: list[str]  # topics
    notices: list[str]


class Recall(Request[Recalled], frozen=True):
    service: ClassVar[str] = "memory"
    idempotent: ClassVar[bool] = True
    query: str
    k: int = 10
    shareable: bool = False  # the reader may be a cloud model, so leave out what was said offline or local-only
    relevant_only: bool = False  # leave out old questions, and what is only the best of a bad lot
    private: bool = False  # the query may hold what is private, so its vector goes only to the user's own servers


class Facts(Request[list[Fact]], frozen=True):
    service: ClassVar[str] = "memory"
    idempotent: ClassVar[bool] = True
    history: bool = False  # also those that have ended or faded
    as_of: str = ""  # those that were true on this date
    shareable: bool = False
    rules: bool = False  # only the user's standing rules


class Reason(Struct, frozen=True):
    id: str  # of the record or fact
    record: Hit  # its source
    route: list[str]  # from SELF to the record
    signals: dict[str, float]  # what each added to the score


class Why(Request[list[Reason]], frozen=True):
    service: ClassVar[str] = "memory"
    idempotent: ClassVar[bool] = True
    about: str = ""  # an id or a query; empty is the last recall in this workspace
    shareable: bool = False


class GraphHealth(Struct, frozen=True):
    healthy: bool
    local_error: float  # how far the worst node's weights are from summing to 1
    global_error: float
    unreachable: int  # concepts with no path from SELF
    trunks: dict[str, float]


class VectorCopy(Struct, frozen=True):
    """A copy of the records' vectors on a server."""

    store: str  # pgvector, chroma or pinecone
    server: str
    name: str  # of its table, collection or namespace
    in_use: bool  # one that no longer is still has forgotten records deleted from it
    vectors: int | None  # by the server's count; None if it was not asked, or did not answer
    unsent: int
    undeleted: int
    with_private: bool  # the server is the user's own, so it also gets what was said offline or local-only
    problem: str


class MemoryStatus(Struct, frozen=True):
    records: int
    facts: int
    entities: int
    concepts: int
    edges: int
    summaries: int
    lessons: int
    skills: list[str]  # the commands that have worked in this workspace
    graph: GraphHealth
    queued: int  # background jobs
    failed: int
    format: int
    path: str
    problems: list[str]
    copies: list[VectorCopy] = []


class GetMemoryStatus(Request[MemoryStatus], frozen=True):
    service: ClassVar[str] = "memory"
    idempotent: ClassVar[bool] = True


class Link(Struct, frozen=True):
    """An edge of the hourglass. Its ends are SELF, a trunk, `concept:NUMBER` or `tool:NAME`."""

    source: str
    target: str
    weight: float  # those that leave a node sum to 1
    penalty: float  # from failures


class ActionRoute(Struct, frozen=True):
    action: str  # the tool and what it was given, in a line
    nodes: list[str]  # from SELF to the tool
    weights: list[float | None]  # of each step, now; None until a receipt has taught that step


class HourglassView(Struct, frozen=True):
    links: list[Link]  # all of SELF's, and the heaviest of the others
    names: dict[str, str]  # of the concepts
    routes: list[ActionRoute]


class GetHourglass(Request[HourglassView], frozen=True):
    service: ClassVar[str] = "memory"
    idempotent: ClassVar[bool] = True
    session: str = ""  # the conversation whose actions' routes are wanted


class Erased(Struct, frozen=True):
    records: int
    facts: int
    notices: list[str]
    texts: list[str] = []  # of those facts, and of the user's own records among those
    restored: list[Fact] = []  # that an erased statement had ended, and that hold again
    kept: list[str] = []  # the ids of records that have the same words as part of something else


class Forget(Request[Erased], frozen=True):
    """Erase a record or a fact, with all that was derived from it, from every file."""

    service: ClassVar[str] = "memory"
    id: str
    more: tuple[str, ...] = ()  # further ids
    dry_run: bool = False  # only say what would go


class Purge(Request[Erased], frozen=True):
    """Erase all memories and saved conversations, of every workspace. The caller asks the user first."""

    service: ClassVar[str] = "memory"


class Export(Stream[str], frozen=True):
    """JSON Lines of every workspace, some whole lines to a chunk."""

    service: ClassVar[str] = "memory"
    idempotent: ClassVar[bool] = True


class Progress(Struct, frozen=True, tag=True):
    done: int
    total: int


class Imported(Struct, frozen=True, tag=True):
    """The last chunk. It comes once every lane can recall the records."""

    added: int
    known: int
    forgotten: int  # left out, or erased here because they were forgotten where the file was made
    notices: list[str]


class Import(Stream[Progress | Imported], frozen=True):
    """All of the lines or none. Give an absolute `path`, or the `lines` themselves."""

    service: ClassVar[str] = "memory"
    path: str = ""
    lines: str = ""
    name: str = ""  # of the input, for errors


class Consolidate(Stream[Progress], frozen=True):
    """Do the background work now, with the context's model whatever the tier, and try failed jobs again."""

    service: ClassVar[str] = "memory"
    rebuild: bool = False  # first derive everything anew from the records


class Copied(Struct, frozen=True, tag=True):
    """The last chunk."""

    copies: list[VectorCopy]


class CopyVectors(Stream[Progress | Copied], frozen=True):
    """Bring the server's copy of the vectors up to date."""

    service: ClassVar[str] = "memory"
    rebuild: bool = False  # first delete all that it holds
    drop: bool = False  # instead, delete the copies that are no longer in use
    force: bool = False  # and give up on one that cannot be reached


class Identity(Struct, frozen=True):
    user: str = ""
    assistant: str = "Hearth"
    temperament: Temperament = "balanced"


class GetIdentity(Request[Identity], frozen=True):
    service: ClassVar[str] = "memory"
    idempotent: ClassVar[bool] = True


class SetIdentity(Request[Identity], frozen=True):
    """Write the `identity` settings, which contexts made from now on carry. None leaves one as it is.

    It is for the user's own hand: never offer it to a model.
    """

    service: ClassVar[str] = "memory"
    idempotent: ClassVar[bool] = True
    user: str | None = None
    assistant: str | None = None
    temperament: Temperament | None = None


class AgentTombstones(Request[list[str]], frozen=True):
    """Apply the tombstones that wait for the saved conversations and for undo. The reply names what is left."""

    service: ClassVar[str] = "agent"
    idempotent: ClassVar[bool] = True


class InferenceTombstones(Request[None], frozen=True):
    """Apply the tombstones that wait for what local models have read."""

    service: ClassVar[str] = "inference"
    idempotent: ClassVar[bool] = True


class Detail(Struct, frozen=True, omit_defaults=True):
    """What is known of a record beside its text."""

    request: str = ""  # the id of the record that asked for it
    tool: str = ""
    trunk: Trunk | Literal["HEAR"] | None = None
    quality: float = 0.0  # from -1, a failure, to 1, a success that was seen; 0 if the call merely returned
    steps: list[str] = []  # of a task, as the planner wrote them
    files: list[str] = []  # that a task edited
    command: str = ""  # that a call ran, or that did what a task asked
    is_suite: bool = False  # that command ran the project's tests
    added: Literal["", "note", "rule"] = ""  # the user gave the text to memory itself
    revokes: bool = False  # the text is that of a rule or fact, which ends here
    voice: bool = False  # it is of hearing a message or of speaking a reply, and no tool had a part
    after: float = 0.0  # if the clock had been set back, the latest time of the records before it


class Entry(Struct, frozen=True):
    id: str
    kind: Kind
    text: str
    sources: list[str] = []  # the records that it was written from, and is forgotten with
    detail: Detail = Detail()
    private: bool = False  # even if the context is not


class Noted(Struct, frozen=True):
    facts: list[Fact] = []  # that came of conversations, and that the user has not been told of
    closed: list[Fact] = []  # that those ended


class Keep(Request[Noted], frozen=True):
    """Record part of a turn. The reply is empty unless it ends the turn."""

    service: ClassVar[str] = "memory"
    idempotent: ClassVar[bool] = True
    session: str
    entries: list[Entry]
    ends_turn: bool = False


class Fix(Struct, frozen=True):
    failed: str  # a command
    error: str
    command: str  # that worked instead


class Run(Struct, frozen=True):
    request: str  # without the command, if it spelt that out
    command: str


class Experience(Struct, frozen=True):
    """What earlier tasks in this workspace have taught."""

    suite: str = ""  # the command that last ran the tests
    command: str = ""  # that did what the same request asked
    runs: list[Run] = []  # the requests that may be like this one, and that one command carried out
    files: list[str] = []  # that like requests were carried out in
    fixes: list[Fix] = []


class Briefed(Struct, frozen=True):
    notes: str = ""
    sources: list[str] = []
    answers: bool = False  # the notes bear on what was asked, or the message only tells something
    noted: bool = False  # all that the message asks is to remember something
    states: bool = False  # the message is nothing but facts, which have been kept
    recalls: bool = False  # the notes have what it asks for
    private: bool = False
    tools: list[str] = []  # to offer besides the usual ones
    experience: Experience = Experience()
    notices: list[str] = []


class Brief(Request[Briefed], frozen=True):
    """What the model should know in order to answer a record."""

    service: ClassVar[str] = "memory"
    idempotent: ClassVar[bool] = True
    record: str
    tokens: int
    cloud: bool


class Rules(Struct, frozen=True):
    texts: list[str] = []  # oldest first
    sources: list[str] = []  # the records that state them
    private: bool = False  # one of them may not reach a cloud model


class StandingRules(Request[Rules], frozen=True):
    """All of the user's current rules that hold in this workspace."""

    service: ClassVar[str] = "memory"
    idempotent: ClassVar[bool] = True
    cloud: bool  # the reader is a cloud model, so leave out what was said offline or local-only
