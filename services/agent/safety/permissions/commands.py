"""Judging a shell line before it runs. This stops the well-known disasters; the sandbox is what confines."""

import os
import re
from pathlib import Path

from hearth.configs.errors import UsageError
from hearth.services.agent.safety.paths import SYSTEM_FOLDERS, Paths, blocked, real
from hearth.services.agent.safety.permissions.shell_words import UNKNOWN, Budget, Line, Simple
from hearth.services.agent.safety.rules import Subject

MAX_COMMAND_CHARACTERS = 30_000
_MOST_NESTING = 8
_MOST_SECONDS = 1.0  # of CPU time
_MOST_COMMANDS = 2000
SHELLS = frozenset("sh bash dash zsh ksh ash fish".split())
WRAPPERS = frozenset(
    "env command builtin exec nice ionice nohup time timeout xargs setsid stdbuf busybox watch chrt taskset".split()
)
# The options of those programs that are followed by a value.
_VALUE_OPTIONS = frozenset("-u -C -n -s -k -I -P -L -d -a --signal --unset --chdir".split())
_NEVER = {
    name: reason
    for reason, names in {
        "can erase a whole disk": "mkfs mke2fs mkswap mkdosfs newfs wipefs fdisk sfdisk sgdisk parted blkdiscard",
        "stops the machine": "shutdown reboot halt poweroff telinit",
        "runs as another user": "sudo su doas pkexec",
    }.items()
    for name in names.split()
}
_RECURSIVE = re.compile(r"-[a-zA-Z]*[rR][a-zA-Z]*|--r(?:ec\w*)?|--no-preserve-root")
_DISK = re.compile(r"/dev/(?:[shv]d[a-z]|xvd|nvme|mmcblk|r?disk|mapper/|md\d|dm-|loop|k?mem$)")
_TOP_FOLDERS = frozenset(map(real, "/bin /sbin /lib /lib64 /usr /var /opt /home /root /srv /mnt /Users".split()))


def examine(source: str, paths: Paths, folder: Path) -> list[Subject]:
    """What the line would run, for the rules to judge. Raises if any of it is blocked."""
    if len(source) > MAX_COMMAND_CHARACTERS or "\0" in source:
        raise UsageError(f"A command may have {MAX_COMMAND_CHARACTERS:,} characters and no NUL. Put it in a file.")
    reading = _Reading(paths, folder)
    try:
        reading.line(source, 0)
    except (RecursionError, TimeoutError):
        raise blocked("the command is too deeply nested or too involved to be checked. Simplify it.") from None
    return reading.subjects


class _Reading:
    def __init__(self, paths: Paths, folder: Path) -> None:
        self.subjects: list[Subject] = []
        self._budget = Budget(_MOST_SECONDS)
        self._paths = paths
        self._folder = folder
        self._variables = {"HOME": str(paths.user_home), "PWD": str(folder), "IFS": " "}

    def line(self, source: str, depth: int) -> None:
        if depth > _MOST_NESTING:
            raise RecursionError
        line = Line(source, self._variables, self._budget)
        if line.forks_itself:
            raise blocked("the command is a fork bomb: a function that starts copies of itself.")
        for command in line.commands:
            self._command(command, depth)
        for script in dict.fromkeys(line.substituted):
            self.line(script, depth + 1)
        for target in line.written:
            self._check_written(target)
        if not line.plain or any(target != "/dev/null" for target in line.written):
            self.subjects.append(Subject("command", "", certain=False))

    def _command(self, command: Simple, depth: int) -> None:
        words = command.words
        while words:
            self._budget.check()
            if len(self.subjects) > _MOST_COMMANDS:
                raise blocked(f"the line has over {_MOST_COMMANDS:,} commands. Put it in a script.")
            name, shown = os.path.basename(words[0]).lower(), " ".join(words)
            self.subjects.append(Subject("command", shown, UNKNOWN not in shown and not command.assigns))
            if name != words[0]:  # so that a rule against `git push` holds for /usr/bin/git
                self.subjects.append(Subject("command", " ".join([name, *words[1:]])))
            if name == "command" and words[1:2] in (["-v"], ["-V"]):
                return
            self._check(name, words[1:])
            for script in self._scripts(name, words[1:], command):
                self.line(script, depth + 1)
            words = _wrapped(name, words[1:])

    def _scripts(self, name: str, arguments: list[str], command: Simple) -> list[str]:
        """The text that this command would run as shell code."""
        if name == "eval":
            return [" ".join(arguments)]
        if name in ("trap", "watch") or (name == "env" and "-S" in arguments):
            return [word for word in arguments if " " in word]
        if name not in SHELLS:
            return []
        operands = [word for word in arguments if not word.startswith("-")]
        if any(re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", word) for word in arguments):
            return operands
        if command.piped and not command.fed and (not operands or "-s" in arguments):
            raise blocked("the command pipes unseen text into a shell. Save it to a file, read it, then run that.")
        return command.fed

    def _check(self, name: str, arguments: list[str]) -> None:
        if reason := _NEVER.get(re.split(r"[._]", name)[0] if name.startswith(("mkfs", "newfs")) else name):
            raise blocked(f"{name} {reason}. Run it yourself if you mean it.")
        if name == "systemctl" and not {"reboot", "poweroff", "halt"}.isdisjoint(arguments):
            raise blocked("this stops the machine. Run it yourself if you mean it.")
        if name == "kill" and "-1" in arguments[1:]:
            raise blocked("this kills every process of yours. Name the process.")
        operands = [word for word in arguments if not word.startswith("-")]
        if name in ("cd", "pushd"):
            self._folder = self._place(operands[0] if operands else "~")
            return
        for word in operands if name == "git" and not {"show", "cat-file", "diff"}.isdisjoint(operands) else ():
            in_history = re.fullmatch(r"\S*:(?:\./)?([^(!^].*)", word)  # as in HEAD:.env
            if in_history and self._paths.is_secret(in_history[1]):
                raise blocked(self._paths.private(self._paths.workspace / in_history[1]))
        recursive = any(map(_RECURSIVE.fullmatch, arguments))
        sweeping: list[str] = []
        if recursive and (name in ("rm", "chmod", "chown", "chgrp") or UNKNOWN in name):
            sweeping = operands
        elif name == "find" and not {"-delete", "rm", "shred"}.isdisjoint(arguments):
            sweeping = operands[:1]
        elif name == "mv":
            sweeping = operands[:-1]
        for word in sweeping:
            if self._is_vital(self._place(re.sub(r"(^|/)[^/]*[*?\[].*", r"\1", word) or ".")):
                raise blocked(f"{name} would sweep through {word.replace(UNKNOWN, '$…')}. Name a workspace folder.")
        for word in operands:
            if name in ("tee", "shred", "truncate") or (name in ("cp", "dd") and word.startswith(("of=", "/dev/"))):
                self._check_written(word.removeprefix("of="))
            if word.startswith(("/", "~", "..")) and "\0" not in word and len(word) < 1000:
                place = self._place(word)
                if not self._paths.inside(place) and (reason := self._paths.private(place)):
                    raise blocked(reason)

    def _check_written(self, word: str) -> None:
        place = self._place(word)
        is_system = not word.startswith("/dev/") and any(map(place.is_relative_to, SYSTEM_FOLDERS))
        if _DISK.match(str(place)) or (is_system and not self._paths.inside(place)):
            raise blocked(f"the command writes to {place}, a disk or a system file.")

    def _place(self, word: str) -> Path:
        self._budget.check()
        if word == "~" or word.startswith("~/"):
            word = f"{self._paths.user_home}{word[1:]}"
        # An unset variable is empty, which is how `rm -rf $DIR/*` reaches the root.
        word = re.sub(f"^{UNKNOWN}(?=/\\*?$|/$)", "", word)
        return real(self._folder / word.replace("\0", "")[:1000])

    def _is_vital(self, place: Path) -> bool:
        paths = self._paths
        if paths.inside(place):
            return False
        holds_the_user = paths.workspace.is_relative_to(place) or paths.user_home.is_relative_to(place)
        return holds_the_user or any(map(place.is_relative_to, SYSTEM_FOLDERS)) or place in _TOP_FOLDERS


def _wrapped(name: str, arguments: list[str]) -> list[str]:
    """The command that this one runs, as `timeout 5 make` runs make."""
    if name == "find":
        start = next((at for at, word in enumerate(arguments) if word in ("-exec", "-execdir", "-ok")), len(arguments))
        return arguments[start + 1 :]
    if name not in WRAPPERS:
        return []
    for at, word in enumerate(arguments):
        is_value = at > 0 and arguments[at - 1] in _VALUE_OPTIONS
        if not is_value and not re.match(r"-|\w+=|[\d.]+[smhd]?$", word):
            return arguments[at:]
    return []
