"""`hearth memory`."""

import argparse
import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from hearth.bus.client import Client
from hearth.bus.contract import Confirm
from hearth.bus.messages import memory as m
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.paths import private_folder
from hearth.configs.textfile import write_atomically
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.console import piped, terminal
from hearth.services.gateway.console.terminal import counted
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.operations import memory
from hearth.services.gateway.render import blocks
from hearth.services.gateway.render.blocks import Note, Table
from hearth.services.gateway.setup import provision
from hearth.services.lib.tombstones import record_digest

_SIGNALS_SHOWN = 5


def _invocation(arguments: argparse.Namespace) -> Invocation:
    invocation = Invocation(arguments)
    invocation.share_environment()  # for the password of a server that has a copy of the vectors, in use or not
    return invocation


def add(arguments: argparse.Namespace) -> None:
    too_long = HearthError(f"A memory may have {m.MAX_TEXT_CHARACTERS:,} characters at most. Split it.", Code.TOO_LARGE)
    text = piped.text(4 * m.MAX_TEXT_CHARACTERS, too_long) if arguments.text == ["-"] else " ".join(arguments.text)
    _add(arguments, m.Add(text, arguments.id, arguments.time, everywhere=arguments.everywhere, waits=True))


def _add(arguments: argparse.Namespace, request: m.Add) -> None:
    invocation = _invocation(arguments)
    provision.use_installed_model(invocation)
    added = invocation.call(request)
    report(arguments, added, memory.added(added))


def rules(arguments: argparse.Namespace) -> None:
    found = _invocation(arguments).call(m.Facts(rules=True))
    report(arguments, {"rules": found}, memory.rules(found, "`hearth memory rules add TEXT`"))


def add_rule(arguments: argparse.Namespace) -> None:
    text = " ".join(arguments.text)
    _add(arguments, m.Add(text, everywhere=arguments.everywhere, rule=True, replaces=arguments.id, waits=True))


def revoke(arguments: argparse.Namespace) -> None:
    found = _invocation(arguments).call(m.Revoke(tuple(arguments.ids)))
    report(arguments, {"revoked": found}, memory.revoked(found))


def recall(arguments: argparse.Namespace) -> None:
    invocation, said = _invocation(arguments), set[str]()
    provision.ensure_embedder(invocation)

    async def work(bus: Client) -> None:
        async def ask(query: str) -> m.Recalled:
            found = await bus.call(m.Recall(query, arguments.k))
            terminal.warning(*(text for text in found.notices if text not in said))
            said.update(found.notices)
            return found

        async def answer(query: str) -> dict[str, Any]:
            began, found = time.perf_counter(), await ask(query)
            elapsed = round((time.perf_counter() - began) * 1000, 2)
            return {"hits": found.hits, "facts": found.facts, "related": found.related, "ms": elapsed}

        if arguments.query == ["-"]:
            await piped.answer_each(answer)
        elif arguments.json:
            terminal.result_json(await answer(" ".join(arguments.query)))
        else:
            blocks.show(memory.recalled(await ask(" ".join(arguments.query))))

    invocation.run(work)


def facts(arguments: argparse.Namespace) -> None:
    found = _invocation(arguments).call(m.Facts(arguments.history, arguments.as_of))
    nothing = Note("No facts are known. `hearth memory add TEXT` adds one.")
    report(arguments, {"facts": found}, [memory.facts(found) if found else nothing])


def why(arguments: argparse.Namespace) -> None:
    reasons = _invocation(arguments).call(m.Why(" ".join(arguments.about)))
    if arguments.json:
        terminal.result_json({"reasons": reasons})
        return
    if not reasons:
        terminal.notice("There is no recall to explain. Give an id or a query.")
    for reason in reasons:
        blocks.show([Table(memory.hits([reason.record]).rows)])
        terminal.result(f"    route: {' → '.join(reason.route)}")
        if strongest := sorted(reason.signals.items(), key=lambda signal: -abs(signal[1]))[:_SIGNALS_SHOWN]:
            terminal.result(
                "    score: " + ", ".join(f"{name.replace('_', ' ')} {part:+.1f}" for name, part in strongest)
            )


def status(arguments: argparse.Namespace) -> None:
    _show_status(arguments, _invocation(arguments).call(m.GetMemoryStatus()))


def _show_status(arguments: argparse.Namespace, found: m.MemoryStatus) -> None:
    terminal.warning(*found.problems)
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
    parts += [f"{count:,} to {verb}" for verb, count in (("send", copy.unsent), ("delete", copy.undeleted)) if count]
    if not copy.in_use:
        parts.append("no longer in use")
    return f"{copy.store}, {copy.name} at {copy.server or 'no address'}: {', '.join(parts) or 'not reached'}"


def vectors(arguments: argparse.Namespace) -> None:
    if arguments.force and not arguments.drop:
        raise UsageError("--force goes with --drop.")

    async def work(bus: Client) -> None:
        async for news in bus.stream(m.CopyVectors(arguments.rebuild, arguments.drop, arguments.force)):
            if isinstance(news, m.Progress):
                terminal.progress(f"Sent {news.done:,} of {news.total:,} vectors")
                continue
            terminal.warning(*(copy.problem for copy in news.copies if copy.problem))
            said = "\n".join(map(_about, news.copies)) or "No server has a copy of memory's vectors."
            report(arguments, {"copies": news.copies}, said)

    _invocation(arguments).run(work)


def forget(arguments: argparse.Namespace) -> None:
    """Only a person at a terminal is asked. A script has named what it wants gone."""
    invocation, request = _invocation(arguments), m.Forget(arguments.ids[0], tuple(arguments.ids[1:]))
    is_asked = terminal.is_interactive() and not (invocation.yes or arguments.dry_run)

    async def work(bus: Client) -> m.Erased:
        if is_asked:
            question = memory.forgetting(await bus.call(replace(request, dry_run=True)))
            if await invocation.answer(question) != "once":
                raise HearthError("Nothing was erased.", Code.DECLINED)
        return await bus.call(replace(request, dry_run=arguments.dry_run))

    erased = invocation.run(work)
    report(arguments, erased, memory.erased(erased, is_preview=arguments.dry_run, with_texts=not is_asked))


def purge(arguments: argparse.Namespace) -> None:
    invocation = _invocation(arguments)

    async def work(bus: Client) -> m.Erased:
        if not await invocation.answer(memory.PURGE):
            raise HearthError("Nothing was erased.", Code.DECLINED)
        return await bus.call(m.Purge())

    erased = invocation.run(work)
    report(arguments, erased, memory.erased(erased))


def export(arguments: argparse.Namespace) -> None:
    path = Path(arguments.file).expanduser() if arguments.file not in (None, "-") else None
    invocation, chunks = _invocation(arguments), list[bytes]()

    async def work(bus: Client) -> None:
        async for lines in bus.stream(m.Export()):
            (chunks.append if path else sys.stdout.buffer.write)(lines.encode())
        if path and _would_lose(path, b"".join(chunks)):
            question = Confirm(f"{path} exists, and holds what this export does not. Replace it?")
            if not await invocation.answer(question):
                raise HearthError(f"{path} was left as it is. Name another file.", Code.DECLINED)

    if path and (not path.parent.is_dir() or (path.exists() and not path.is_file())):
        raise UsageError(f"Cannot write {path}. Name a file in a folder that exists, or - for stdout.")
    was_there = bool(path and path.exists())
    invocation.run(work)
    if path:
        write_atomically(path, data := b"".join(chunks))
        lines = data.count(b"\n")
        done = f"Wrote {counted(lines, 'line')} to {path}" + (", in place of what it held." if was_there else ".")
        report(arguments, {"path": str(path), "lines": lines}, done)


class _Exported(msgspec.Struct):
    id: str = ""
    text: str = ""
    forgotten: str = ""


def _would_lose(path: Path, export: bytes) -> bool:
    """Not if the file is an earlier export, each record of which is still here or has been forgotten."""

    def digests(data: bytes) -> set[str]:
        lines = msgspec.json.Decoder(_Exported).decode_lines(data)
        return {line.forgotten or record_digest(line.id, line.text) for line in lines}

    if not path.exists():
        return False
    try:
        return path.stat().st_size > 2 * len(export) + 2**24 or not digests(path.read_bytes()) <= digests(export)
    except (ValueError, RecursionError):
        return True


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
            terminal.warning(*news.notices)
            counts = {"known already": news.known, "forgotten": news.forgotten}
            rest = [f"{count:,} {what}" for what, count in counts.items() if count]
            report(arguments, asdict(news), "; ".join([f"Imported {counted(news.added, 'record')}", *rest]) + ".")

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
