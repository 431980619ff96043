"""`hearth memory`."""

import argparse
import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from hearth.bus.client import Client
from hearth.bus.contract import Confirm, Request
from hearth.bus.messages import memory as m
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.paths import private_folder
from hearth.configs.textfile import decode_text, write_atomically
from hearth.services.gateway import piped, provision, terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.reports import PURGE_QUESTION
from hearth.services.gateway.terminal import counted

T = TypeVar("T")
_PREVIEW = 300
_SIGNALS_SHOWN = 5


def _invocation(arguments: argparse.Namespace) -> Invocation:
    invocation = Invocation(arguments)
    invocation.share_environment()  # for the password of a server that has a copy of the vectors, in use or not
    return invocation


def _call(arguments: argparse.Namespace, request: Request[T]) -> T:
    return _invocation(arguments).run(lambda bus: bus.call(request))


def _warn(notices: Iterable[str]) -> None:
    for text in notices:
        terminal.warning(text)


def _line(text: str) -> str:
    text = " ".join(text.split())
    return terminal.visible(text if len(text) <= _PREVIEW else f"{text[: _PREVIEW - 1]}…")


def add(arguments: argparse.Namespace) -> None:
    text: str | None = " ".join(arguments.text)
    if text == "-":
        text = decode_text(sys.stdin.buffer.read(4 * m.MAX_TEXT_CHARACTERS + 8))
    if text is None:
        raise UsageError("The input is not text. Pipe in the words to remember.")
    added = _call(arguments, m.Add(text, arguments.id, arguments.time, everywhere=arguments.everywhere))
    _warn([*added.notices, *["A secret in it was left out."] * added.redacted])
    if arguments.json:
        terminal.result_json(added)
        return
    terminal.result(f"Remembered as {added.id}" + (", for this workspace." if added.workspace else "."))
    for fact in added.facts:
        terminal.result(f"Fact {fact.id}: {fact.text}")
    for fact in added.closed:
        terminal.result(f"No longer true: {fact.text}")


def recall(arguments: argparse.Namespace) -> None:
    invocation, said = _invocation(arguments), set[str]()
    provision.ensure_embedder(invocation)

    async def work(bus: Client) -> None:
        async def answer(query: str) -> dict[str, Any]:
            began = time.perf_counter()
            found = await bus.call(m.Recall(query, arguments.k))
            elapsed = round((time.perf_counter() - began) * 1000, 2)
            _warn(text for text in found.notices if text not in said)
            said.update(found.notices)
            return {"hits": found.hits, "facts": found.facts, "related": found.related, "ms": elapsed}

        if arguments.query == ["-"]:
            await piped.answer_each(answer)
        elif arguments.json:
            terminal.result_json(await answer(" ".join(arguments.query)))
        else:
            _show_recalled(await answer(" ".join(arguments.query)))

    invocation.run(work)


def _show_recalled(found: dict[str, Any]) -> None:
    if not found["hits"] and not found["facts"]:
        terminal.notice("Nothing is recalled for that.")
    for fact in found["facts"]:
        terminal.write(f"{terminal.styled(fact.id, 'cyan')}  {terminal.styled(_line(fact.text), 'bold')}\n")
    for hit in found["hits"]:
        _show_hit(hit)
    if found["related"]:
        terminal.result(f"Related: {', '.join(found['related'])}")


def _show_hit(hit: m.Hit) -> None:
    about = terminal.styled(f"{hit.time[:10]} {hit.speaker}{', outdated' * hit.outdated}:", "dim")
    terminal.write(f"{terminal.styled(hit.id, 'cyan')}  {about} {_line(hit.text)}\n")


def facts(arguments: argparse.Namespace) -> None:
    found = _call(arguments, m.Facts(arguments.history, arguments.as_of))
    if arguments.json:
        terminal.result_json({"facts": found})
    elif not found:
        terminal.notice("No facts are known. `hearth memory add TEXT` adds one.")
    else:
        terminal.table([["ID", "FROM", "TO", "FACT"], *map(_fact_row, found)])


def _fact_row(fact: m.Fact) -> list[str]:
    marks = {"inferred": fact.origin == "inferred", "archived": fact.archived, "this workspace": bool(fact.workspace)}
    shown = ", ".join(mark for mark, holds in marks.items() if holds)
    return [fact.id, fact.valid_from[:10], (fact.valid_to or "")[:10], _line(fact.text) + f"  ({shown})" * bool(shown)]


def why(arguments: argparse.Namespace) -> None:
    reasons = _call(arguments, m.Why(" ".join(arguments.about)))
    if arguments.json:
        terminal.result_json({"reasons": reasons})
        return
    if not reasons:
        terminal.notice("There is no recall to explain. Give an id or a query.")
    for reason in reasons:
        _show_hit(reason.record)
        terminal.result(f"    route: {' → '.join(reason.route)}")
        if strongest := sorted(reason.signals.items(), key=lambda signal: -abs(signal[1]))[:_SIGNALS_SHOWN]:
            terminal.result(
                "    score: " + ", ".join(f"{name.replace('_', ' ')} {part:+.1f}" for name, part in strongest)
            )


def status(arguments: argparse.Namespace) -> None:
    _show_status(arguments, _call(arguments, m.GetMemoryStatus()))


def _show_status(arguments: argparse.Namespace, found: m.MemoryStatus) -> None:
    _warn(found.problems)
    if arguments.json:
        terminal.result_json(found)
        return
    graph = found.graph
    faults = f"weights are off by {max(graph.local_error, graph.global_error):.1e}, {graph.unreachable} unreachable"
    counts = ("records", "facts", "entities", "concepts", "edges", "summaries", "lessons")
    rows = {name: f"{getattr(found, name):,}" for name in counts} | {
        "skills": "; ".join(found.skills) or "none",
        "graph": "healthy: weights sum to 1, and every concept is reachable" if graph.healthy else faults,
        "trunks": ", ".join(f"{trunk} {weight:.2f}" for trunk, weight in graph.trunks.items()),
        "queue": f"{found.queued:,} waiting, {found.failed:,} failed",
        "file": f"{found.path} (format {found.format})",
    }
    for name, text in [*rows.items(), *(("vectors", _about(copy)) for copy in found.copies)]:
        terminal.result(f"{name:10} {text}")


def _about(copy: m.VectorCopy) -> str:
    parts = [counted(copy.vectors, "vector")] if copy.vectors is not None else []
    parts += [f"{copy.unsent:,} to send"] * bool(copy.unsent) + [f"{copy.undeleted:,} to delete"] * bool(copy.undeleted)
    parts += ["no longer in use"] * (not copy.in_use)
    return f"{copy.store}, {copy.name} at {copy.server or 'no address'}: {', '.join(parts) or 'not reached'}"


def vectors(arguments: argparse.Namespace) -> None:
    if arguments.force and not arguments.drop:
        raise UsageError("--force goes with --drop.")

    async def work(bus: Client) -> None:
        async for news in bus.stream(m.CopyVectors(arguments.rebuild, arguments.drop, arguments.force)):
            if isinstance(news, m.Progress):
                terminal.progress(f"Sent {news.done:,} of {news.total:,} vectors")
                continue
            _warn(copy.problem for copy in news.copies if copy.problem)
            if arguments.json:
                terminal.result_json({"copies": news.copies})
            else:
                terminal.result("\n".join(map(_about, news.copies)) or "No server has a copy of memory's vectors.")

    _invocation(arguments).run(work)


def forget(arguments: argparse.Namespace) -> None:
    _show_erased(arguments, _call(arguments, m.Forget(arguments.ids[0], tuple(arguments.ids[1:]))))


def purge(arguments: argparse.Namespace) -> None:
    invocation = _invocation(arguments)

    async def work(bus: Client) -> m.Erased:
        question = Confirm(PURGE_QUESTION)
        if not await invocation.answer(question):
            raise HearthError("Nothing was erased.", Code.DECLINED)
        return await bus.call(m.Purge())

    _show_erased(arguments, invocation.run(work))


def _show_erased(arguments: argparse.Namespace, erased: m.Erased) -> None:
    _warn(erased.notices)
    if arguments.json:
        terminal.result_json(erased)
    else:
        terminal.result(f"Erased {counted(erased.records, 'record')} and {counted(erased.facts, 'fact')}.")


def export(arguments: argparse.Namespace) -> None:
    path = Path(arguments.file).expanduser() if arguments.file not in (None, "-") else None
    chunks: list[bytes] = []

    async def work(bus: Client) -> None:
        async for lines in bus.stream(m.Export()):
            (chunks.append if path else sys.stdout.buffer.write)(lines.encode())

    if path and (path.is_dir() or not path.parent.is_dir()):
        raise UsageError(f"Cannot write {path}. Name a file in a folder that exists.")
    _invocation(arguments).run(work)
    if path:
        write_atomically(path, data := b"".join(chunks))
        if arguments.json:
            terminal.result_json({"path": str(path), "lines": data.count(b"\n")})
        else:
            terminal.result(f"Wrote {counted(data.count(bytes([10])), 'line')} to {path}.")


@contextlib.contextmanager
def _as_a_file(invocation: Invocation, name: str) -> Iterator[Path]:
    """The service reads the file itself, so what comes through a pipe is put in one for that long."""
    path = Path(name).expanduser()
    if name != "-" and not (path.is_fifo() or str(path).startswith("/dev/")):
        yield Path(os.path.abspath(path))
        return
    with tempfile.NamedTemporaryFile(dir=private_folder(invocation.home.run), suffix=".import") as copy:
        with contextlib.nullcontext(sys.stdin.buffer) if name == "-" else path.open("rb") as source:
            while copy.tell() <= m.MAX_IMPORT_MEGABYTES * 2**20 and (block := source.read(2**20)):
                copy.write(block)
        copy.flush()
        yield Path(copy.name)


def import_(arguments: argparse.Namespace) -> None:
    invocation = _invocation(arguments)

    async def work(bus: Client) -> None:
        name = "stdin" if arguments.file == "-" else arguments.file
        async for news in bus.stream(m.Import(str(path), name=name)):
            if isinstance(news, m.Progress):
                terminal.progress(f"Embedding {news.done:,} of {news.total:,} records")
                continue
            _warn(news.notices)
            if arguments.json:
                terminal.result_json(msgspec.structs.asdict(news))
            else:
                rest = [f"{news.known:,} known already"] * bool(news.known)
                rest += [f"{news.forgotten:,} forgotten"] * bool(news.forgotten)
                terminal.result("; ".join([f"Imported {counted(news.added, 'record')}", *rest]) + ".")

    with _as_a_file(invocation, arguments.file) as path:
        provision.ensure_embedder(invocation)
        invocation.run(work)


def consolidate(arguments: argparse.Namespace) -> None:
    invocation = _invocation(arguments)
    provision.ensure_embedder(invocation)
    if invocation.settings.memory.extraction != "off":
        provision.ensure_chat_model(invocation)

    async def work(bus: Client) -> m.MemoryStatus:
        async for news in bus.stream(m.Consolidate(arguments.rebuild)):
            terminal.progress(f"The model has read {news.done:,} of {news.total:,} records")
        return await bus.call(m.GetMemoryStatus())

    _show_status(arguments, invocation.run(work))
