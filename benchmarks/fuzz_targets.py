"""What fuzz.py feeds, and what each parser promises. A shell line is only ever read, never run."""

import asyncio
import contextlib
import functools
import os
from collections.abc import Callable
from datetime import date
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import msgspec
from hypothesis import strategies as st

from benchmarks.harness import CACHE
from hearth.bus.contract import Context
from hearth.bus.messages.inference import Message, ToolCall
from hearth.bus.messages.memory import MAX_TEXT_CHARACTERS
from hearth.bus.messages.retriever import MAX_QUERY_CHARACTERS, Search
from hearth.configs.errors import HearthError
from hearth.configs.loader import load_settings
from hearth.configs.paths import find_home
from hearth.services.agent.context import words
from hearth.services.agent.context.fences import blocks_of
from hearth.services.agent.edit import regions
from hearth.services.agent.edit.trim import Latitude, trimmed
from hearth.services.agent.safety.paths import Paths
from hearth.services.agent.safety.permissions.commands import MAX_COMMAND_CHARACTERS, examine
from hearth.services.agent.safety.rules import Rules
from hearth.services.agent.task.policies import call_repair
from hearth.services.agent.task.policies.guided.listing import parse_plan
from hearth.services.agent.tools import calculator, editing, patches, reading, running
from hearth.services.agent.tools.db import statements
from hearth.services.agent.turn import exact
from hearth.services.gateway.fronts.terminal.markdown import MarkdownStream
from hearth.services.gateway.fronts.terminal.screen import Screen
from hearth.services.indexer.store import Store as IndexStore
from hearth.services.indexer.sync import sync
from hearth.services.inference import plain_tools
from hearth.services.inference.markup import Splitter
from hearth.services.lib.loose_json import loosely
from hearth.services.lib.redact import redact
from hearth.services.memory.language import dates
from hearth.services.memory.retrieval import query, recall
from hearth.services.memory.retrieval.briefing import Briefer
from hearth.services.memory.state import erasing, transfer
from hearth.services.memory.state.reading import holds_everywhere
from hearth.services.memory.state.store import Store
from hearth.services.memory.storage.records import Record, Viewer, cleaned, new_id
from hearth.services.retriever import search
from hearth.services.retriever.lanes import Vocabulary
from hearth.services.retriever.reports.postings import Postings

Parse = Callable[[str], object]
_REPLY = 200_000  # characters; more than a model writes at once
_SPECS = [tool.spec for tool in (reading.read_file, editing.write_file, editing.edit_file, running.shell)]
_SCHEMAS = {spec.name: spec.schema for spec in _SPECS}
_PROJECT = {
    "README.md": "# Shop\n\nTODO: prices\n",
    "src/cart.py": "def subtotal(items):\n    return sum(items)\n\n\nclass Cart:\n    total = subtotal([])\n",
    "tests/test_cart.py": "from cart import subtotal\n\n\ndef test_empty():\n    assert not subtotal([])\n",
}
# By path, a file and the line of it that a rewrite is for.
_REWRITTEN = {
    "a.py": ('A = 1\n\n\ndef fee(x, /):\n    """Cents."""\n    # Why.\n    return x * 2  # so\n\n\nB = 2\n', 6),
    "a.js": ("let a;\n\nfunction fee(x) {\n  // Why.\n  return [\n    x,\n    2\n  ];\n}\n\nlet b;\n", 4),
    "a.toml": ("[web]\n# Why.\nport = 80  # so\nname = 'a'\n", 2),
    "a.md": ("# Shop\n\nWe open\non Monday.\n", 2),
}


class Target(NamedTuple):
    prepare: Callable[[Path], Parse]  # is given an empty folder
    samples: str = ""  # a list in fuzz.toml
    most: int = _REPLY
    inputs: st.SearchStrategy[str] | None = None  # instead of spoilt samples


def _off_the_bus(text: str) -> str:
    """A message cannot hold a lone surrogate, so a parser behind the bus meets none."""
    return text.encode(errors="replace").decode()


def _sendable(value: object) -> None:
    msgspec.msgpack.decode(msgspec.msgpack.encode(value))


def _context(folder: Path, **flags: object) -> Context:
    for name, content in _PROJECT.items():
        (path := folder / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    settings = load_settings(find_home({"HEARTH_HOME": str(folder / "home")}), flags=flags, environ={}).settings
    return Context(str(folder / "project"), settings, "", str(folder))


def _paths(context: Context, rules: Rules) -> Paths:
    return Paths(context, find_home({"HEARTH_HOME": f"{context.user_home}/home"}), rules)


def _split(text: str) -> None:
    def parts(size: int) -> list[Any]:
        splitter = Splitter(may_think=True, tools=_SPECS, stop=["<|end|>"])
        found = [part for at in range(0, len(text), size) for part in splitter.feed(text[at : at + size])]
        return [*found, *splitter.finish()]

    text = _off_the_bus(text)
    whole, streamed = parts(len(text) + 1), parts(4)
    calls = [part for part in whole if isinstance(part, ToolCall)]
    _sendable(whole)
    _sendable(plain_tools.spelt_out([Message("assistant", "", tool_calls=tuple(calls))], _SPECS))
    written = ["".join(getattr(part, "text", "\0") for part in found) for found in (whole, streamed)]
    assert written[0] == written[1], "how a reply is cut into pieces changes what it says"


def _repair(text: str) -> None:
    said, calls = call_repair.calls_in_text(_off_the_bus(text), _SCHEMAS)
    calls += call_repair.files_in_text(_off_the_bus(text))
    _sendable([said, [call_repair.mended(call, _SCHEMAS) for call in calls]])
    call_repair.may_be_a_call(text, _SCHEMAS)


def _words(text: str) -> None:
    prose, pasted = words.prose_and_pasted(text := _off_the_bus(text))
    assert pasted in text, "what was pasted has changed"
    found = [*words.quotes_in(prose), *words.path_words(prose)]
    assert all(one and one in prose for one in found), "a word is not the user's"
    for word in found:
        words.is_file_name(word)
    for read in (words.topic, words.identifiers_in, words.code_names, words.commands_in, words.points_into_code):
        read(prose)


def _exact(text: str) -> None:
    steps = exact.steps_in(text := _off_the_bus(text))
    assert all(slot in text for step in steps for slot in step.arguments), "a slot is not the user's"
    exact.role_in(text)
    exact.index_query_in(text, ["subtotal"])
    exact.is_about_itself(text)


def _plan(text: str) -> None:
    _sendable([str(step) for step in parse_plan(_off_the_bus(text))])
    blocks_of(text)


def _trim(rewrite: str) -> None:
    for path, (text, line) in _REWRITTEN.items():
        region, lines = regions.around(path, text, line), text.splitlines(keepends=True)
        before, after = "".join(lines[: region.start]), "".join(lines[region.end :])
        for latitude in (Latitude(), Latitude(may_delete=True), Latitude(may_comment=True)):
            if (new := trimmed(path, text, region, _off_the_bus(rewrite), latitude)) is not None:
                assert new.startswith(before), "a line above the region changed"
                assert new.endswith(after), "a line below the region changed"


def _patch(text: str) -> None:
    for file in patches.parse_patch(_off_the_bus(text)):
        _sendable([file, patches.patched(file.path, "one\ntwo\n" + "\n" * 20_000 + "three", file.hunks)])


def _judge(folder: Path) -> Callable[[str], str | None]:
    context = _context(folder, **{"permissions.allow": [f"shell({name} *)" for name in ("ls", "echo", "cat")]})
    rules = Rules(context.settings.permissions, ["shell"])
    paths = _paths(context, rules)
    return lambda text: rules.judge("shell", examine(_off_the_bus(text), paths, paths.workspace))[0]


def _verdicts(folder: Path) -> Parse:
    judge = _judge(folder)

    def parse(text: str) -> None:
        assert judge(text) != "allow", "a rule allows what it does not name"

    return parse


# By bash's manual each of these does what stands for §, and a rule that allows ls, echo and cat covers all the rest.
CARRIERS = [
    *("§", "ls; §", "ls\n§", "ls && §", "! ls || §", "ls & §", "( §\n)", "{ §\n}", "! §"),
    *("ls | §", "ls |& §", "if ls; then §\nfi", "while ls; do §\ndone", "case a in a) §\n;; esac", "ls # a\n§"),
    *("echo $( §\n)", 'echo "$( §\n)"', "echo `§`", 'echo "`§`"', "cat <( §\n)", "ls > >( §\n)", "cat < `§`"),
    *("echo ${a:-$( §\n)}", "echo ${a:-`§`}", 'echo "${a:-`§`}"', "echo ${HOME#`§`}", "echo ${HOME/a/`§`}"),
    *("cat <<E\n$( §\n)\nE", "cat <<E\n`§`\nE", "cat <<-E\n\t$( §\n)\n\tE", "cat <<E\n  $( §\n)\nE", "cat <<< `§`"),
    *("cat <<'E'\na\\\nE\n§", "cat <<E && §\nE", "cat <<E; ls\nE\n§", "cat <<E\nE\n§\nE", "cat <<'A'B\nAB\n§\nA"),
    *("cat <<E\nE \necho '\nE\n§\n#'", "cat <<A <<B\nA\n`§`\nB", "cat <<E\n\\\\`§`\nE"),
    *("ls # a\\\n§", "echo a\\\\\n§", "echo a#;§", "echo ''#;§", "echo \\ #;§", "echo a\r#;§", "echo a \r#;§"),
    *(
        "echo a \v#;§",
        "echo a \\\r\n§",
        "ls\n\\§",
        "echo $'\\\\';§ #'",
        "echo \\';§ #'",
        'echo "\\\\";§ #"',
        "echo [;§ ]",
    ),
    *("echo {;§ }", "echo ${HOME}#;§", "echo $HOME#;§", "echo a =~ b;§", "echo a ==\n§", "echo =\n§", "echo $\n§"),
    *("ls; [[ 'a[$(§)]' -eq 1 ]]", "ls; [ -v 'a[$(§)]' ]", "ls; (( 'a[$(§)]' ))", "ls; declare 'a[$(§)]=1'"),
    *("ls; unset 'PIPESTATUS[$(§)]'", "echo 'a[$(§)]'; ls < $((_))", "echo '$(§)'; cat <<< ${_@P}"),
    *("for a in '$(§)'; do cat <<< ${a@P}; done", "ls; case `§` in a) ;; esac", "ls; for a in `§`; do ls; done"),
]
# What such a rule does not cover: another program, a file that is written, or a change to what `ls` means.
DEEDS = [
    *("zap", "zap -x", "ls > out", "ls >> out", "ls >| out", "ls &> out", "ls >& out", "ls > 1", "ls 2> 3", "> out ls"),
    *(
        "for PATH in .; do ls; done",
        "export PATH=.; ls",
        "unset PATH; ls",
        "ls $OTHER",
        "ls ${OTHER:-a}",
        "echo {PATH}>/dev/null; ls",
    ),
]


def _carried(deed: str, carriers: list[str]) -> str:
    """Only the innermost may have quotes, backticks or a here-document, which do not nest."""
    outer = [form for form in carriers[1:] if not {"`", "'", '"', "\\", "<", "#"} & set(form)]
    return functools.reduce(lambda line, form: form.replace("§", line), [carriers[0], *outer], deed)


def _queries(folder: Path) -> Parse:
    context, store = _context(folder), IndexStore(folder / "index", "project")
    sync(store, context.workspace, context.settings.index, {""}, lambda *_: None)
    vocabulary = Vocabulary(store.db)

    async def slowly(work: Any) -> Any:
        return work(store.db)

    async def embed(*_: object) -> list[bytes]:
        return []

    access: Any = SimpleNamespace(read=lambda work: work(store.db), read_slowly=slowly, embed=embed, postings=Postings)
    access.vocabulary, access.vectors = lambda _index: vocabulary, lambda: None
    loop = asyncio.new_event_loop()

    def parse(text: str) -> None:
        if (text := _off_the_bus(text)).strip():
            for strategy in (None, "keyword", "structural", "hybrid"):
                _sendable(loop.run_until_complete(search.search(access, Search(text, strategy=strategy))))
            loop.run_until_complete(search.search(access, Search("cart", paths=(text,))))
            loop.run_until_complete(search.search(access, Search("cart", languages=(text,))))

    return parse


def _memory(folder: Path, *, importing: bool = False) -> Parse:
    store, settings, viewer = Store(folder / "memory.db", str(CACHE)), _context(folder).settings, Viewer("/shop")
    store.file.rows("pragma synchronous = off")

    def parse(text: str) -> None:
        text = _off_the_bus(text)
        try:
            if importing:
                transfer.load(store, text, "input", transfer.Defaults(False, "", "Hearth"))
                store.read_some()
                store.learn_without_vectors()
                transfer.lines_after(store, 0)
                return
            record = cleaned(Record(new_id(), dates.now(), "said", "user", "s", "/shop", False, False, text))
            store.add([(record._replace(everywhere=holds_everywhere(record, str(CACHE))), ())])
            store.notes.summarise("/shop", "s")
            asked = query.parse(text, ["Anna", "C++"], date.today())
            recall.search(store, asked, None, store.timeline.visible(viewer), 10)
            _sendable(Briefer(store, settings, viewer, record, asked, None).briefed(200))
            erasing.trace(store, erasing.targets(store, [record.id]))
        finally:
            if store.newest % 20 == 0 or len(text) > 5000 or importing:
                erasing.purge(store)

    return parse


def _redact(text: str) -> None:
    assert redact(text).count("\n") == text.count("\n"), "line numbers changed"


def _sql(text: str) -> None:
    for kind in ("sqlite", "postgresql", "mysql"):
        for check in (statements.for_reading, statements.for_explaining):
            with contextlib.suppress(HearthError):
                check(text, kind)


def _markdown(text: str) -> None:
    os.environ["COLUMNS"] = "80"
    stream, lines = MarkdownStream(Screen(str, str)), []
    for half in (text[: len(text) // 2], text[len(text) // 2 :]):
        stream.add(_off_the_bus(half))
        lines += stream.advance()[0]
    assert not any("\x1b" in line.plain for line in [*lines, *stream.finish()]), "an escape reaches the terminal"


def _plain(parse: Parse) -> Callable[[Path], Parse]:
    return lambda _folder: parse


TARGETS = {
    "markup": Target(_plain(_split), "calls", 100_000),
    "loose-json": Target(_plain(lambda text: _sendable(loosely(text))), "json"),
    "call-repair": Target(_plain(_repair), "calls"),
    "words": Target(_plain(_words), "requests"),
    "exact": Target(_plain(_exact), "forms"),
    "trim": Target(_plain(_trim), "rewrites", 8000),
    "plans": Target(_plain(_plan), "plans"),
    "patches": Target(_plain(_patch), "patches"),
    "shell": Target(_judge, "shell", MAX_COMMAND_CHARACTERS),
    "shell-verdicts": Target(
        _verdicts,
        inputs=st.builds(_carried, st.sampled_from(DEEDS), st.lists(st.sampled_from(CARRIERS), min_size=1, max_size=4)),
    ),
    "queries": Target(_queries, "queries", MAX_QUERY_CHARACTERS),
    "memory": Target(_memory, "said", MAX_TEXT_CHARACTERS),
    "memory-import": Target(functools.partial(_memory, importing=True), "records", 50_000),
    "redact": Target(_plain(_redact), "secrets"),
    "calculator": Target(_plain(lambda text: calculator.calculator.function(None, _off_the_bus(text))), "sums", 1000),
    "sql": Target(_plain(_sql), "sql", statements.MAX_CHARACTERS),
    "markdown": Target(_plain(_markdown), "markdown", 10_000),
}
