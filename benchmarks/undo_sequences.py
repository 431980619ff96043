"""Random sequences of edits, commands, the user's own saves, kills, branch switches, undo and redo.

python -m benchmarks.undo_sequences [--sequences 2000] [--seed 1] [--sabotage aside|write-ahead|expiry]

What must hold: once every turn has been undone, each content that the user saved, and did not overwrite or commit, is
a plain file in the workspace or in a folder that undo named. The journal, its files, `sh`, git and SIGKILL are real.
The bus and the sandbox are left out, which is what makes a sequence cheap.
"""

import argparse
import collections
import contextlib
import itertools
import os
import resource
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from unittest import mock

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test
from msgspec.structs import replace

from benchmarks.harness import print_machine
from hearth.bus.contract import Context
from hearth.configs.errors import HearthError
from hearth.configs.loader import load_settings
from hearth.configs.paths import find_home
from hearth.services.agent.safety.paths import Paths
from hearth.services.agent.safety.rules import Rules
from hearth.services.agent.safety.undo import cleanup, turns
from hearth.services.agent.safety.undo.aside import Aside
from hearth.services.agent.safety.undo.journal import Journal
from hearth.services.agent.safety.undo.progress import Progress
from hearth.services.agent.safety.undo.snapshot import Scope
from hearth.services.agent.safety.undo.store import WorkspaceStore, store_file
from hearth.services.lib import disk

LARGEST_COPY = 100_000  # bytes, in place of the setting's hundreds of megabytes
NAMES = ["a", "b", "d/a", "d/e/c"]
SAVES = st.tuples(st.sampled_from([*NAMES, ".env"]), st.sampled_from([0, 0, 0, 70_000, 110_000]), st.booleans())
COMMANDS = [
    "echo {new} > {x}",
    "echo {new} >> {x}",
    "echo {new} > draft && mv draft {x}",
    "rm -f {x}",
    "rm -f .env",
    "rm -rf d",
    "mv {x} {y}",
    "mv d moved; mkdir d",
    "cp {x} {y}",
    "ln -f {x} {y}",
    "ln -sfn {y} {x}",
    "rm -rf {x}; mkdir -p {x}; echo {new} > {x}/inner",
    "chmod 755 {x}",
    "gzip -f {x}",
    "git reset -q --hard",
    "git clean -fdxq",
    "git switch -qf other",
]
WORDS = st.tuples(st.sampled_from(COMMANDS), st.sampled_from(NAMES), st.sampled_from(NAMES))
LINES = st.lists(WORDS, min_size=1, max_size=3)
KILLS = st.none() | st.integers(1, 250)  # at which call to the system or to SQLite
SABOTAGE = {
    "aside": lambda: mock.patch.object(Aside, "take", lambda _self, _name, path: path.unlink() or path),
    "write-ahead": lambda: mock.patch.object(
        Journal, "settle_killed_step", lambda self: self.store.database.rows("delete from steps where status = 'open'")
    ),
    "expiry": lambda: mock.patch.object(cleanup, "Aside", mock.Mock()),
}
GIT = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
counts: collections.Counter[str] = collections.Counter()


def tree(root: Path) -> dict[str, tuple[int, bytes | str]]:
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(folder, name) for name in (*folders, *files)):
            content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else ""
            found[str(path.relative_to(root))] = path.lstat().st_mode, content
    return found


def contents_in(root: Path) -> set[bytes | str]:
    return {content for _, content in tree(root).values()}


def die_at(call: int) -> None:
    calls = itertools.count(1)

    def profile(_frame, event, function):
        if event != "c_call" or function.__name__ in ("fspath", "lstat", "stat"):
            return
        if (function.__module__ == "posix" or function.__name__.startswith("execute")) and next(calls) == call:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(profile)


class Sequence(RuleBasedStateMachine):
    template: Path  # a repository with two branches

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=self.template.parent)).resolve()
        self.root = self.folder / "project"
        subprocess.run(["cp", "-R", self.template, self.root], check=True)
        self.home = find_home({"HEARTH_HOME": str(self.folder / "home")})
        settings = load_settings(self.home, environ={}).settings
        self.tools = replace(settings.tools, undo_file_megabytes=LARGEST_COPY / 2**20, undo_turns=4)
        context = Context(str(self.root), settings, "", str(self.folder / "person"))
        self.paths = Paths(context, self.home, Rules(settings.permissions, ()))
        self.store_file = store_file(self.home, self.root)
        self.numbers = itertools.count(1)
        self.saved: set[bytes] = set()
        self.save(("a", 0, False))
        self.save(("d/a", 0, False))

    @contextlib.contextmanager
    def journal(self):
        with contextlib.closing(WorkspaceStore(self.store_file)) as store:
            yield Journal(store, self.paths, self.tools, Progress(tell=self.hear), set())

    def hear(self, text: str) -> None:
        with (self.folder / "told").open("a") as file:
            print(text, file=file)

    def shell(self, line: str) -> None:
        profile = sys.getprofile()
        sys.setprofile(None)  # or a kill would leave the command running, which the sandbox does not
        subprocess.run(["sh", "-c", line], cwd=self.root, env=GIT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        sys.setprofile(profile)

    def perform(self, work, kill: int | None) -> None:
        """With a `kill`, in a process of its own that may get no further than that call."""

        def whole() -> None:
            with self.journal() as journal:
                work(journal)
                cleanup.tidy(self.home, journal.store, self.tools)

        if kill is None:
            whole()
            return
        if not (child := os.fork()):
            try:
                die_at(kill)
                whole()
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        if status:
            counts["kills"] += 1

    def next_turn(self, goes_on: bool) -> str:
        """A turn that goes on may have had others in between."""
        return "long" if goes_on else str(next(self.numbers))

    def line_of(self, commands) -> str:
        return "; ".join(text.format(x=x, y=y, new=next(self.numbers)) for text, x, y in commands)

    @rule(save=SAVES)
    def save(self, save) -> None:
        """The user's editor writes in place, or through a draft."""
        name, size, in_place = save
        path, content = self.root / name, f"saved {next(self.numbers)}\n".encode().ljust(size, b".")
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            old = path.read_bytes() if path.exists() else None
            if not in_place:
                path.unlink(missing_ok=True)
            path.write_bytes(content)
            self.saved = self.saved - {old} | {content}
            counts["saves"] += 1

    @rule(
        names=st.lists(st.sampled_from(NAMES), min_size=1, max_size=2, unique=True), goes_on=st.booleans(), kill=KILLS
    )
    def edit(self, names, goes_on, kill) -> None:
        turn, text = self.next_turn(goes_on), f"edit {next(self.numbers)}"
        places = [Path(os.path.realpath(self.root / name)) for name in names]

        def work(journal: Journal) -> None:
            with journal.recording(turn, "edit", Scope([self.paths.name(path) for path in places]), [], []):
                for path in places:
                    with contextlib.suppress(OSError):
                        path.parent.mkdir(parents=True, exist_ok=True)
                        path.write_text(text)

        self.perform(work, kill)
        counts["edits"] += 1

    @rule(commands=LINES, goes_on=st.booleans(), kill=KILLS, killed_in_it=st.booleans())
    def command(self, commands, goes_on, kill, killed_in_it) -> None:
        line = self.line_of(commands)
        self.run_command(f"{line}; kill -9 $PPID" if kill and killed_in_it else line, self.next_turn(goes_on), kill)

    @rule(commands=LINES, save=SAVES)
    def save_during_a_command(self, commands, save) -> None:
        self.run_command(self.line_of(commands), self.next_turn(False), None, lambda: self.save(save))

    def run_command(self, line: str, turn: str, kill: int | None, meanwhile=lambda: None) -> bool:
        """Returns whether undo has a copy of everything."""

        def work(journal: Journal) -> None:
            with journal.recording(turn, "shell", Scope(), [], []):
                self.shell(line)
                meanwhile()

        large = {content for content in contents_in(self.root) if len(content) > LARGEST_COPY}
        (self.folder / "told").write_text("")
        self.perform(work, kill)
        # A write in place destroys a file that is only held by a link. That is allowed if the user was told first.
        told, left = (self.folder / "told").read_text(), contents_in(self.folder)
        writes_in_place = any(word in line for word in ("> ", "cp "))
        for content in (large & self.saved) - left:
            assert writes_in_place, "a file that a link held is gone"
            assert "Undo has no copy of" in told
            self.saved.discard(content)
            counts["large files overwritten after a warning"] += 1
        counts["commands"] += 1
        return not large

    @rule(branch=st.sampled_from(["main", "other"]), commits=st.booleans())
    def switch_branch(self, branch, commits) -> None:
        if commits:
            self.saved -= contents_in(self.root)
            self.shell("git add -A; git commit -qm Work")
        self.shell(f"git switch -q {branch}")
        counts["branch switches"] += 1

    @rule(back=st.booleans(), kill=KILLS)
    def undo_or_redo(self, back, kill) -> None:
        def work(journal: Journal) -> None:
            try:
                (turns.undo if back else turns.redo)(journal)
            except HearthError as error:
                if "git switch" not in str(error):  # it may refuse on another branch
                    raise

        self.perform(work, kill)
        counts["undos" if back else "redos"] += 1

    @rule(commands=LINES.filter(lambda commands: not any("switch" in text for text, _, _ in commands)), kill=KILLS)
    def undo_and_redo_are_exact(self, commands, kill) -> None:
        """Also when the first undo is killed, and another must finish it."""
        before, turn = tree(self.root), self.next_turn(False)
        is_covered = self.run_command(self.line_of(commands), turn, None)
        after = tree(self.root)
        if not is_covered or after == before:
            return
        self.perform(turns.undo, kill)
        with self.journal() as journal:
            if turns.history(journal).turns[0].status != "undone":
                assert turns.undo(journal).turn == turn
            assert tree(self.root) == before
            assert turns.redo(journal).turn == turn
            assert tree(self.root) == after
        counts["exact round trips"] += 1

    def teardown(self) -> None:
        try:
            with self.journal() as journal:
                while turns.undo(journal, force=True).turn:
                    continue
                named = turns.history(journal).set_aside
            found = set().union(*(contents_in(Path(folder)) for folder in (self.root, *named)))
            lost = sorted(content[:12] for content in self.saved - found)
            assert not lost, f"beyond recovery: {lost}"
            counts["sequences"] += 1
        finally:
            disk.remove_folder(self.folder)


def run(sequences: int, seed: int, *, shrink: bool = False) -> collections.Counter[str]:
    counts.clear()
    with tempfile.TemporaryDirectory(prefix="hearth-undo-") as folder:
        Sequence.template = Path(folder, "template")
        Sequence.template.mkdir()
        start = """git init -qb main --template=; git config user.name T; git config user.email t@example.com
            git config gc.auto 0; git config maintenance.auto false
            echo one > a; echo two > b; git add -A; git commit -qm Start
            git switch -qc other; echo three > b; git commit -qam Other; git switch -q main"""
        subprocess.run(["sh", "-ec", start], cwd=Sequence.template, env=GIT, check=True)
        settings = hypothesis.settings(
            max_examples=sequences,
            stateful_step_count=12,
            deadline=None,
            database=None,
            derandomize=False,
            report_multiple_bugs=False,
            phases=[hypothesis.Phase.generate, *([hypothesis.Phase.shrink] if shrink else [])],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        run_state_machine_as_test(hypothesis.seed(seed)(Sequence), settings=settings)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sabotage", choices=SABOTAGE, help="break the journal, to see that the check then fails")
    parser.add_argument("--shrink", action="store_true", help="look for the shortest sequence that fails")
    arguments = parser.parse_args()
    print_machine()
    try:
        with SABOTAGE[arguments.sabotage]() if arguments.sabotage else contextlib.nullcontext():
            run(arguments.sequences, arguments.seed, shrink=arguments.shrink)
    finally:
        used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
        print(", ".join(f"{count:,} {what}" for what, count in counts.most_common()))
        print(f"{sum(usage.ru_utime + usage.ru_stime for usage in used):.0f} s of CPU")
    print("Nothing that the user saved was beyond recovery.")


if __name__ == "__main__":
    main()
