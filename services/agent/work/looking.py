"""The steps that only look: finding files, reading them, asking a tool, and answering from what was learned."""

import re

from hearth.configs.errors import Code
from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.shipped import WORK
from hearth.services.agent.work.task import Task
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.context.tool import Tool
from hearth.services.agent.task import report
from hearth.services.agent.edit.generate import Files
from hearth.services.agent.work.cues import cue
from hearth.services.agent.task.executor import Stopped, done
from hearth.services.agent.work.planning import file_sets
from hearth.services.agent.task.policies.tool_arguments import arguments_for
from hearth.services.lib.redact import redact

_READ_CHARACTERS = 2400  # of one text, for the model; a longer file is read as its outline
_SHOWN_LINES = 200
_SHORT_RESULT = 200
_ANSWER_TOKENS = 160
_GIT_TOOLS = {"history": "git_log", "status": "git_status", "diff": "git_diff"}


class Looking:
    def __init__(self, files: Files, task: Task) -> None:
        self._files, self._task, self._executor, self._turn = files, task, files.executor, files.turn
        self.found: list[str] = []
        self.answers_later = False  # what is read is for the model, and not to be shown
        self._learned: list[tuple[str, str]] = []  # where each text came from, and the text

    async def find(self, *words: str, is_last: bool) -> None:
        every = await file_sets.find(self._executor, *words)
        self.found = [path for path in every if not self._files.scope.is_protected(path)]
        if not self.found:
            self._turn.say_apart(f"No file matches {' and holds '.join(words)}.")
        elif is_last:
            listed = report.tail("\n".join(self.found), _SHOWN_LINES)
            self._turn.say_apart(f"{listed}\n\n{len(self.found)} file{'s' * (len(self.found) > 1)}.")

    async def pick(self, order: str) -> None:
        if self.found:
            best, measure = await file_sets.pick(self._executor, self._files.scope, self.found, order)
            self.found = [best]
            self._turn.say_apart(f"The {order} file is {best}{measure}.")
            self._turn.record(focus=[best])

    async def ask_git(self, subject: str) -> None:
        count = re.search(r"\b([1-9]\d?) (?:\w+ )?commits", self._task.asked) if subject == "history" else None
        receipt = await self._executor.run(_GIT_TOOLS[subject], **{"count": int(count[1])} if count else {})
        self._learn(subject, done(receipt).output or "Nothing.")

    async def read(self, path: str) -> None:
        text = redact(await self._files.read(path))
        self._turn.record(focus=[path])
        asked = self._task.asked
        if re.search(r"(?i)\b(?:how many|count)\b", asked):
            lines = lines_of(text)
            if some := cue("counts_some", asked):
                held = some[1].strip("`'\"?")
                self._turn.say_apart(f"{sum(held in line for line in lines):,} lines of {path} contain {held}.")
            elif cue("counts_all", asked):
                self._turn.say_apart(f"{path} has {len(lines):,} lines and {len(text.split()):,} words.")
            else:
                raise Stopped("Hearth can count a file's lines, or those that contain a text. Name a command for more.")
            return
        if len(text) > _READ_CHARACTERS and self.answers_later:
            outline = done(await self._executor.run("summarize_file", path=path)).output
            text = f"{outline[: _READ_CHARACTERS * 2 // 3]}\n\nIt starts:\n{text}"
        self._learn(path, text)

    def _learn(self, source: str, text: str) -> None:
        lines = lines_of(text)
        if self.answers_later:
            self._learned.append((source, text[:_READ_CHARACTERS]))
        else:
            more = f"[{len(lines) - _SHOWN_LINES:,} more lines]" * (len(lines) > _SHOWN_LINES)
            self._turn.say_apart(fenced(source, "".join(lines[:_SHOWN_LINES]) + more))

    async def use(self, tool: Tool) -> None:
        error = ""
        for _ in range(2):
            arguments = await arguments_for(self._turn, tool.spec, self._task.text, error)
            receipt = await self._executor.run_for_model(tool.name, arguments)
            if receipt.code != Code.USAGE:
                break
            error = error or receipt.error
        self._learned.append((f"The result of {tool.name}", done(receipt).output[:_READ_CHARACTERS]))

    async def answer(self) -> None:
        """Each text is read apart, so that the prompt stays small however many there are."""
        turn, words = self._turn, WORK["answer"]
        for source, text in self._learned:
            is_file = source in self._files.scope.files
            if not is_file and len(text) < _SHORT_RESULT:
                turn.say_apart(text)  # it says it best, and a model could only get it wrong
                continue
            request = words["summary"] if is_file and "answer" in self._task.wants else self._task.text
            prompt = words["prompt"].format(source=source, text=fenced(source * is_file, text), request=request)
            reply = await turn.complete(turn.with_notes(prompt), _ANSWER_TOKENS, shown=True)
            turn.say_apart(f"{source}: " * (len(self._learned) > 1) + reply.text.strip())
