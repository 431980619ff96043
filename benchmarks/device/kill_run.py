"""Random kills and freezes of every process, under indexing, chat and memory writes.

python -m benchmarks.device.kill_run [--faults 500] [--seed 0]
"""

import argparse
import asyncio
import collections
import contextlib
import itertools
import json
import os
import random
import tempfile
import time
from pathlib import Path

import apsw
import psutil

from benchmarks.device import processes
from benchmarks.harness import Hearth, fresh_hearth, print_machine
from hearth.bus.messages import memory
from hearth.bus.messages.agent import Finished, ShowSession, Turn
from hearth.bus.messages.indexer import Index
from hearth.bus.messages.retriever import Search
from hearth.configs.errors import Code, HearthError

SETTINGS = {
    "HEARTH_MODEL": "smollm2-135m",
    "HEARTH_INFERENCE_MAX_OUTPUT": "6",
    "HEARTH_INFERENCE_THREADS": "1",
    "HEARTH_ANSWER_SOURCE_TOKENS": "64",
    # A freeze is noticed in four seconds, and no service is given up on, so that the load goes on throughout.
    "HEARTH_DAEMON_HEARTBEAT_SECONDS": "1",
    "HEARTH_DAEMON_RESTART_LIMIT": "1000",
    "HEARTH_DAEMON_RESTART_WINDOW_SECONDS": "1",
}
HANG_SECONDS = 90
# What a request may end with when a process dies under it.
EXPECTED = {Code.WORKER_DIED, Code.DISCONNECTED, Code.STUCK, Code.CANCELLED}
_CONTENTS = {
    "index.db": (
        "select path, hash, skipped, language, role, module from files",
        "select path, qualified, kind, start, end, signature, doc from symbols join files on file = files.id",
        "select kind, source, target, certain, line from edges",
        "select key, title, start, end, text from chunks",
        "select term, doc, cnt from terms",
    ),
    "vectors-minilm.db": ("select key, path, card from vectors", "select key from signs"),
}


class KillRun:
    def __init__(self, hearth: Hearth, folder: Path, seed: int, modules: int) -> None:
        self.hearth, self.folder, self.modules = hearth, folder, modules
        self.faults: collections.Counter[str] = collections.Counter()
        self.endings: collections.Counter[str] = collections.Counter()
        self.problems: list[str] = []
        self.remembered: dict[str, str] = {}
        self.forgotten: set[str] = set()
        self.answered: dict[str, list[tuple[str, str]]] = collections.defaultdict(list)
        self.slowest = 0.0
        self._seed = seed
        self._sessions: set[int] = set()
        self._over = False

    async def run(self, faults: int, pause: float) -> None:
        edits = random.Random(self._seed)
        for number in range(self.modules):
            self._write(number, edits)
        work = (self._search, self._chat, self._remember)
        loads = [asyncio.create_task(job) for job in (self._edit(edits), *map(self._again_and_again, work))]
        while not ((self.answered and self.remembered) or self.problems):
            await asyncio.sleep(0.1)
        await self._harm(faults, pause)
        self._over = True
        await asyncio.gather(*loads)
        await self._verify()

    # The load

    def _write(self, number: int, chance: random.Random) -> None:
        other, name = chance.randrange(self.modules), chance.randrange(3)
        path = self.folder / f"pack{number % 5}/mod{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        calls = f"from pack{other % 5}.mod{other} import step{name} as next_step\n"
        steps = [
            f'def step{n}():\n    """Batch {chance.random()}."""\n    return next_step()\n' for n in range(name + 1)
        ]
        path.write_text("\n\n".join([calls, *steps]))

    async def _edit(self, chance: random.Random) -> None:
        while not self._over:
            # Now and then as many as a branch switch, which is parsed in helper processes.
            for number in chance.sample(range(self.modules), self.modules // 2 if chance.random() < 0.05 else 1):
                self._write(number, chance)
            if chance.random() < 0.3:
                path = chance.choice(sorted(self.folder.rglob("*.py")))
                path.unlink() if chance.random() < 0.5 else path.rename(path.with_name("moved.py"))
            await asyncio.sleep(0.25)

    async def _again_and_again(self, work) -> None:
        for number in itertools.count():
            if self._over:
                return
            began = time.monotonic()
            try:
                async with asyncio.timeout(HANG_SECONDS), self.hearth.bus(self.folder) as bus:
                    await work(bus, number)
                self.endings["done"] += 1
            except TimeoutError:
                self.problems.append(f"{work.__name__} hung")
            except HearthError as error:
                self.endings[str(error.code)] += 1
                if error.code not in EXPECTED:
                    self.problems.append(f"{work.__name__}: {error.code}: {error}")
            self.slowest = max(self.slowest, time.monotonic() - began)
            await asyncio.sleep(0.1)

    async def _search(self, bus, number: int) -> None:
        async for _ in bus.stream(Index()):
            pass
        await bus.call(Search(("which batch takes the next step", "what calls step0")[number % 2]))

    async def _chat(self, bus, number: int) -> None:
        question = f"Say a word about the number {number}."
        async for event in bus.stream(Turn(question, session=f"s{number // 3}", create=True)):
            if isinstance(event, Finished) and event.session:
                self.answered[event.session].append((question, event.answer))

    async def _remember(self, bus, number: int) -> None:
        text = f"Parcel {number} went to depot {number * 7}."
        await bus.call(memory.Add(text, id=f"m{number}"))
        if number % 25 == 24:
            await bus.call(memory.Forget(f"m{number}"))
            self.forgotten.add(f"m{number}")
        else:
            self.remembered[f"m{number}"] = text

    # The faults

    async def _harm(self, count: int, pause: float) -> None:
        chance, thaws = random.Random(self._seed), []
        while self.faults.total() < count:
            await asyncio.sleep(chance.uniform(0, 2 * pause))
            if not (alive := processes.everyone(self.hearth)):
                continue
            # A supervisor's death takes every worker along, so it is picked less often.
            (victim,) = chance.choices(list(alive), [0.4 if name == "supervisor" else 1 for name in alive.values()])
            kind = chance.choice(["kill", "kill", "short freeze", "lasting freeze"])
            with contextlib.suppress(psutil.Error, ProcessLookupError):
                self._sessions.add(os.getsid(victim.pid))
                victim.kill() if kind == "kill" else victim.suspend()
                self.faults[f"{kind} of {alive[victim] if alive[victim] == 'supervisor' else 'a worker'}"] += 1
                if kind == "short freeze":
                    thaws.append(asyncio.create_task(_later(chance.uniform(0.1, 1.5), victim.resume)))
                elif kind != "kill" and alive[victim] == "supervisor":  # nothing watches over it
                    thaws.append(asyncio.create_task(_later(5, chance.choice([victim.resume, victim.kill]))))
        await asyncio.gather(*thaws)

    # What must hold afterwards

    async def _verify(self) -> None:
        for _ in range(3):  # a worker that was left frozen is killed first
            with contextlib.suppress(HearthError):
                async with asyncio.timeout(HANG_SECONDS * 2), self.hearth.bus(self.folder) as bus:
                    await self._check_writes(bus)
                    async for _ in bus.stream(Index("all")):
                        pass
                break
        else:
            self.problems.append("Hearth did not recover")
        await asyncio.to_thread(self.hearth.run, "down")
        await asyncio.sleep(0.5)
        self.problems += [f"orphan: {process.cmdline()}" for process in processes.in_sessions(self._sessions)]
        for path in Path(self.hearth.home.state).rglob("*.db"):
            if (verdict := _rows(path, "pragma integrity_check")) != [("ok",)]:
                self.problems.append(f"{path.name}: {verdict}")
        with fresh_hearth() as fresh:
            await asyncio.to_thread(fresh.run, "index", self.folder)
            fresh.run("down")
            for name, queries in _CONTENTS.items():
                (ours,), (theirs,) = self.hearth.home.indexes.glob(f"*/{name}"), fresh.home.indexes.glob(f"*/{name}")
                self.problems += [
                    f"differs from a fresh index: {q}" for q in queries if _rows(ours, q) != _rows(theirs, q)
                ]

    async def _check_writes(self, bus) -> None:
        lines = "".join([chunk async for chunk in bus.stream(memory.Export())]).splitlines()
        stored = {record.get("id"): record.get("text") for record in map(json.loads, lines)}
        self.problems += [f"lost memory {name}" for name, text in self.remembered.items() if stored.get(name) != text]
        self.problems += [f"forgotten memory {name} is back" for name in self.forgotten if name in stored]
        for session, turns in self.answered.items():
            saved = [(turn.question, turn.answer) for turn in (await bus.call(ShowSession(session))).turns]
            self.problems += [f"lost turn {turn}" for turn in turns if turn not in saved]


async def _later(seconds: float, action) -> None:
    await asyncio.sleep(seconds)
    with contextlib.suppress(psutil.Error):
        action()


def _rows(path: Path, query: str) -> list:
    with contextlib.closing(apsw.Connection(str(path))) as database:
        return sorted(database.execute(query).fetchall(), key=repr)


def kill_run(faults: int, seed: int, *, modules: int = 120, pause: float = 0.6) -> KillRun:
    with tempfile.TemporaryDirectory() as scratch, fresh_hearth(**SETTINGS) as hearth:
        run = KillRun(hearth, Path(scratch, "project").resolve(), seed, modules)
        asyncio.run(run.run(faults, pause))
        for log in hearth.home.logs.glob("*.log"):
            if "Traceback" in (text := log.read_text()):
                run.problems.append(f"{log.name}: {text[text.index('Traceback') :][:4000]}")
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print_machine()
    run = kill_run(arguments.faults, arguments.seed)
    print(f"faults: {dict(run.faults)}\nrequests: {dict(run.endings)}; the slowest took {run.slowest:.0f} s")
    turns = sum(map(len, run.answered.values()))
    print(f"acknowledged: {len(run.remembered)} memories, {len(run.forgotten)} erasures, {turns} turns")
    print(*collections.Counter(run.problems).items() or ["no problem"], sep="\n")
    raise SystemExit(bool(run.problems))


if __name__ == "__main__":
    main()
