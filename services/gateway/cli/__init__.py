"""The `hearth` command: parse, run one command, and turn its outcome into an exit status."""

import contextlib
import importlib
import io
import os
import sys
from typing import NoReturn

from hearth.configs.errors import Code, UsageError, refuse_windows
from hearth.services.gateway.cli.parser import build_parser, defaults
from hearth.services.gateway.console import terminal
from hearth.services.gateway.render.failures import explained


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # An ASCII locale is nearly always one that was never set, on a terminal that shows UTF-8.
            stream.reconfigure(encoding="utf-8" if stream.encoding == "ascii" else None, errors="replace")
    status = _outcome()
    terminal.clear_progress()
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    # A normal exit would wait for an interrupted conversion's thread, and tear down modules for nothing.
    os._exit(status)


def _outcome() -> int:
    try:
        _run()
        sys.stdout.flush()
    except KeyboardInterrupt:
        terminal.notice("Interrupted.")
        return 130
    except BrokenPipeError:
        return 0  # the reader, such as `head`, has all that it wants
    except SystemExit as done:  # --help, --version, and a task that has said why it failed
        return done.code if isinstance(done.code, int) else 0
    except Exception as caught:
        error = explained(caught)
        terminal.error(str(error))
        return 2 if error.code == Code.USAGE else 1
    return 0


def _run() -> None:
    refuse_windows()
    arguments = build_parser().parse_args([terminal.valid_text(word) for word in sys.argv[1:]], defaults())
    if arguments.prompt is not None and arguments.run:
        raise UsageError("-p asks a question, and cannot be combined with a command.")
    if arguments.role and arguments.prompt is None and arguments.run != "models:models":  # it has a --role of its own
        raise UsageError("--role goes with -p. In a chat, write /role NAME TASK.")
    if arguments.prompt is None and (arguments.audio or (arguments.output and arguments.run != "voice:say")):
        raise UsageError("--audio and -o go with -p: `hearth -p --audio question.wav -o reply.wav`.")
    if arguments.folder:
        try:
            os.chdir(os.path.expanduser(arguments.folder))
        except FileNotFoundError:
            raise UsageError(f"The folder {arguments.folder} does not exist. Check the path after -C.") from None
        except OSError as error:
            raise UsageError(f"Cannot enter {arguments.folder}: {error.strerror}. Give -C a folder.") from None
    module, _, function = (arguments.run or ("chat:chat" if arguments.prompt is None else "ask:ask")).partition(":")
    getattr(importlib.import_module(f"{__package__}.commands.{module}"), function)(arguments)
