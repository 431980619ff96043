"""Look and run: the model writes one command, code may refuse it, and the model sees how it went."""

import os
import re
from collections.abc import Sequence

from hearth.bus.messages.tools import Receipt
from hearth.services.agent.context.fences import blocks_of
from hearth.services.agent.context.questions import QUESTIONS, odds_of, reply_to
from hearth.services.agent.context.reading import read
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import code_names, command_line_in, flags_in, is_file_name, path_words
from hearth.services.agent.edit import imports
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.safety.permissions.shell_words import Budget, Line
from hearth.services.agent.task import earlier_commands, learned, report
from hearth.services.agent.task.executor import ToolExecutor
from hearth.services.agent.task.order import Offer, Order
from hearth.services.agent.task.policies.guided.files import is_conditional, listed, restore, was_seen
from hearth.services.agent.task.policies.guided.project_scripts import scripts_for
from hearth.services.agent.task.verifier import Verifier
from hearth.services.agent.tools.shell_syntax import syntax_flaw
from hearth.services.lib.syntax.languages import is_test

RUN_TESTS = "run-tests"  # what the model is taught to write for the project's own test command
_TOKENS = 100
_SHOWN_LINES = 60
_MOST_LISTED = 6
_TAKES_OPTIONS = re.compile(r"pytest|go test|cargo test")  # at the end of their command
_TEST_OPTIONS = {
    ("pytest", "time"): "--durations=5",
    ("pytest", "coverage"): "--cov",
    ("go test", "time"): "-v",
    ("go test", "count"): "-v",
    ("go test", "coverage"): "-cover",
}
_GIT_READS = frozenset("archive diff log ls-files shortlog show status".split())
_REMOVERS = frozenset("rm rmdir shred unlink truncate".split())
# By git's command, the options with which it loses work. An empty one stands for any use.
_GIT_LOSES = {
    "reset": "--hard --merge",
    "checkout": "-- . -f --force",
    "switch": "-f --force --discard-changes -C",
    "stash": "drop clear",
    "branch": "-D -f -M --force",
    "tag": "-d -f --delete --force",
    **dict.fromkeys(("clean", "restore", "rm", "push", "rebase", "filter-branch", "gc", "reflog", "update-ref"), ""),
}


# Git's commands that change the branch, and the words of git's own of which the request must have one.
_GIT_MOVES = {
    **dict.fromkeys(("commit", "revert", "cherry-pick"), ("makes a commit", "commit|amend|revert|cherry")),
    **dict.fromkeys(("checkout", "switch"), ("leaves this branch", "branch|switch|check ?out")),
    **dict.fromkeys(("merge", "pull"), ("brings in other commits", r"merge\b|pull")),
}


def simple_commands(command: str) -> list[list[str]]:
    try:
        return [simple.words for simple in Line(command, {}, Budget(1.0)).commands if simple.words]
    except (TimeoutError, RecursionError):
        return [["rm"]]  # what cannot be read is taken for the worst


def git_words(words: Sequence[str]) -> list[str]:
    """Git's own command and what follows it."""
    if os.path.basename(words[0]) != "git":
        return []
    at = next((at for at, word in enumerate(words) if at and word[:1] != "-" and words[at - 1] not in ("-C", "-c")), 0)
    return list(words[at:]) if at else []


def loses_work(words: Sequence[str], files: Sequence[str]) -> bool:
    if git := git_words(words):
        name, options = git[0], git[1:]
        options += [f"-{letter}" for word in options if re.fullmatch(r"-[A-Za-z]{2,}", word) for letter in word[1:]]
        if (name == "restore" and "--staged" in options and "--worktree" not in options) or (
            name == "rm" and "--cached" in options
        ):
            return False
        if name == "checkout" and any(word in files for word in options):
            return True
        return name in _GIT_LOSES and (not _GIT_LOSES[name] or not set(_GIT_LOSES[name].split()).isdisjoint(options))
    names = {os.path.basename(word) for word in (words if words[0] in ("find", "xargs", "sudo", "env") else words[:1])}
    return bool(names & _REMOVERS) or "-delete" in names


def may_be_repeated(command: str) -> bool:
    """What a change to a repository does depends on the state that it is in now."""
    return bool(command) and not any(
        loses_work(words, ()) or not _GIT_READS.issuperset(git_words(words)[:1]) for words in simple_commands(command)
    )


def _copies_an_example(command: str, message: str) -> bool:
    """A model that is at a loss gives one of its examples back, with names that mean nothing here."""
    asked = next((asked for asked, answer in QUESTIONS["command"]["examples"] if answer == command), "")
    names = [*code_names(asked), *filter(is_file_name, asked.split())]
    return any(name in command and name not in message for name in names)


class Commands:
    def __init__(self, executor: ToolExecutor, workspace: Workspace, verifier: Verifier, order: Order) -> None:
        self._executor, self._workspace, self._verifier = executor, workspace, verifier
        self._order = order

    async def write(self, part: str, failed: str, start: str) -> str:
        turn = self._workspace.turn
        earlier = await earlier_commands.nearest(turn, part)
        if not (failed or start) and may_be_repeated(command := await earlier_commands.adapted(turn, part, earlier)):
            return command
        message = await self._state(part) + failed + " ".join(part.split())
        more = [earlier[:2]] if earlier else []
        reply = await reply_to(turn, "command", message, _TOKENS, prefill=start, more=more)
        blocks = blocks_of(reply.text)
        command = (blocks[0].code if blocks else reply.text).strip().partition("\n")[0].strip("`")
        # The shell would run whatever a sentence has in backticks.
        is_a_sentence = re.match(r"[A-Z][a-z']*,? ", command) or "`" in command
        if reply.cut or not command or (is_a_sentence and command not in part):
            raise StepFailed("The model wrote no whole command. Give the command to run.")
        if _copies_an_example(command, message):
            raise StepFailed("The model found no command for that. Give the command to run.")
        return command

    async def _state(self, part: str) -> str:
        """What the words of the request stand for here, since a model makes paths and modules up."""
        workspace, lines = self._workspace, []
        known = [path for path in workspace.files_named(part) if path not in path_words(part)]
        if paths := [*known, *(path for path, _, _ in workspace.history if path not in part)][:_MOST_LISTED]:
            lines.append(f"Files: {', '.join(dict.fromkeys(paths))}")
        for name in code_names(part)[:3]:
            for path in (await workspace.definers(name))[:1]:
                if line := imports.import_line(
                    "x" + os.path.splitext(path)[1], "", name.partition(".")[0], path, workspace.files
                ):
                    lines.append(f"{name} comes from: {line}" if "." not in name else "")
        if scripts := await scripts_for(workspace, part):
            lines.append(f"The project has: {', '.join(scripts[:_MOST_LISTED])}")
        return "".join(f"{line}\n" for line in lines if line)

    async def run(self, part: str, command: str = "", *, start: str = "") -> Receipt:
        """Returns how it ended, unless it was not allowed or failed every time. The model goes on from `start`."""
        failed, tried, receipt = "", list[str](), None
        names = [
            name for name in code_names(part) if not any(name in path for path in self._workspace.files_named(part))
        ]
        reading = await read(self._workspace.turn, part)
        is_of_all = not names or any(map(is_test, self._workspace.files_named(part)))
        if self._order.looks and reading.of("tests") > reading.of("look") and is_of_all and "`" not in part:
            return await self._run_tests(part)
        experience, command = self._workspace.turn.briefing.experience, command or self._order.command
        if not command and not self._order.looks and (spelt := command_line_in(part)) and spelt in self._order.text:
            command = spelt if (await read(self._workspace.turn, part)).of("+if", "instead") < 0.5 else ""
        for _ in range(self._executor.settings.replans + 1):
            self._executor.next_step()
            command = command or await self.write(part, failed, start)
            if command in tried:
                break
            tried.append(command)
            if command.split()[0] == RUN_TESTS:
                return await self._run_tests(part)
            if command not in self._order.text and (flaw := syntax_flaw(self._workspace.turn.call.context, command)):
                failed, command = f"`{command}` does not parse: {flaw}\n", ""
                continue
            await self._veto(command)
            ran, receipt = command, await self._executor.run_command(command, read_only=self._order.looks)
            if receipt.ok:
                self._show(receipt)
                await self._keep_what_was_not_named(receipt)
                return receipt
            fix = learned.fix_for(experience, command, receipt)
            fix = fix if may_be_repeated(fix) else ""
            if receipt.refused or receipt.changes or (command in self._order.text and not fix):
                break
            if fix:
                self._workspace.turn.notice(f"`{command}` failed in this way before, and `{fix}` worked.")
            failed = f"`{command}` failed: {report.tail(receipt.output, 2) or receipt.error}\n"
            command = fix
        if receipt is None:
            raise StepFailed(f"{failed.strip().rstrip('.')}. Give the command to run.")
        raise StepFailed(f"`{ran}` failed. {receipt.error}", output=receipt.output, refused=receipt.refused)

    async def _run_tests(self, part: str) -> Receipt:
        named = self._workspace.files_named(part)
        if not (command := await self._verifier.whole_suite(named or self._workspace.files, only=bool(named))):
            raise StepFailed("Hearth found no tests here. Name the command that runs them, or set agent.check.")
        options = await self._test_options(command, part)
        receipt = await self._verifier.run(" ".join([command, *options]))
        if options and not flags_in(part) and not receipt.ok and not receipt.refused:  # the model may have made one up
            plain = await self._verifier.run(command)
            receipt = plain if plain.ok or plain.exit_status != receipt.exit_status else receipt
        if not receipt.ok and not (self._order.looks and receipt.exit_status):  # to a question, that is the answer
            raise StepFailed(f"`{command}` fails.", output=receipt.output, refused=receipt.refused)
        self._show(receipt)
        return receipt

    async def _test_options(self, command: str, part: str) -> list[str]:
        """The user's, or else the one that the model needs for more than which tests pass."""
        turn, runner = self._workspace.turn, _TAKES_OPTIONS.search(command)
        if not runner or flags_in(part):
            return flags_in(part) if runner else []
        odds = await odds_of(turn, "measure", part)
        wanted = max(odds, key=odds.__getitem__)
        return _TEST_OPTIONS.get((runner[0], wanted), "").split() if odds[wanted] >= 0.5 else []

    def _show(self, receipt: Receipt) -> None:
        if receipt.output.strip():
            self._workspace.turn.say_apart(report.excerpt(receipt.output, _SHOWN_LINES))

    async def _veto(self, command: str) -> None:
        order = self._order
        if order.agreed and command in order.shown:
            return
        named, request = {word.rstrip("/") for word in path_words(order.text)}, order.english or order.text
        for words in simple_commands(command):
            git, operands = git_words(words), [word for word in words[1:] if not word.startswith("-")]
            is_spelt, loses = " ".join(words) in order.text, loses_work(words, self._workspace.files)
            is_named_ref = git[:1] in (["branch"], ["tag"]) and named.issuperset(operands[1:])
            if loses and (order.looks or not (is_named_ref or is_spelt)):
                raise Offer(f"The model would run `{command}`, which can lose work that you did not name.")
            effect, names = _GIT_MOVES.get("".join(git[:1]), ("", ""))
            if effect and not is_spelt and not re.search(rf"(?i){names}", f"{order.text} {request}"):
                raise Offer(f"The model would run `{command}`, which {effect}.")
            if (git or loses) and not order.looks and await self._is_conditional(request, loses):
                raise Offer(f"Hearth cannot check a condition. The model would run `{command}`.")

    async def _is_conditional(self, request: str, loses_work: bool) -> bool:
        turn = self._workspace.turn
        return await is_conditional(turn, request) if loses_work else (await read(turn, request)).of("+if") >= 0.5

    async def _keep_what_was_not_named(self, receipt: Receipt) -> None:
        """A command can delete in more ways than can be read from it, so what it did is checked too."""
        gone = [change for change in receipt.changes if change.kind == "deleted" and change.before]
        moved = {change.after for change in receipt.changes}
        named = self._workspace.files_named(self._order.text)
        lost = [change for change in gone if change.before not in moved and change.path not in named]
        entry = self._executor.entries[-1]
        is_git = all(git_words(words) for words in simple_commands(str(entry.arguments["command"])))
        names = [one.path for one in lost]
        if lost and not is_git and not was_seen(self._order, names):
            await restore(self._executor, self._workspace, lost)
            raise Offer(f"`{entry.summary}` deleted {listed(names)}, which you did not name, so that was put back.")
        await self._workspace.list_files()
