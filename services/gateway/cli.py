"""The `hearth` command: parse, run one command, and turn its outcome into an exit status."""

import contextlib
import importlib
import io
import os
import sys
from typing import NoReturn

from hearth.configs.errors import Code, HearthError, UsageError, explain
from hearth.services.gateway import terminal
from hearth.services.gateway.arguments import build_parser, defaults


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
        error = explain(caught) or _logged(caught)
        terminal.error(str(error))
        return 2 if error.code == Code.USAGE else 1
    return 0


def _run() -> None:
    if sys.platform == "win32":
        raise HearthError("Hearth does not run on native Windows. Use it in WSL2.")
    arguments = build_parser().parse_args([terminal.valid_text(word) for word in sys.argv[1:]], defaults())
    if arguments.prompt is not None and arguments.run:
        raise UsageError("-p asks a question, and cannot be combined with a command.")
    if arguments.role and arguments.prompt is None:
        raise UsageError("--role goes with -p. In a chat, write /role NAME TASK.")
    if arguments.folder:
        try:
            os.chdir(os.path.expanduser(arguments.folder))
        except FileNotFoundError:
            raise UsageError(f"The folder {arguments.folder} does not exist. Check the path after -C.") from None
        except OSError as error:
            raise UsageError(f"Cannot enter {arguments.folder}: {error.strerror}. Give -C a folder.") from None
    module, _, function = (arguments.run or ("chat:chat" if arguments.prompt is None else "ask:ask")).partition(":")
    getattr(importlib.import_module(f"{__package__}.commands.{module}"), function)(arguments)


def _logged(bug: Exception) -> HearthError:
    import time
    import traceback

    from hearth.configs.paths import find_home, private_folder
    from hearth.services.lib.redact import redact

    trace = redact("".join(traceback.format_exception(bug)))
    with contextlib.suppress(OSError):
        (private_folder(find_home().logs) / "gateway.log").write_text(f"{time.strftime('%F %T')} ERROR {trace}")
    return HearthError(f"Hearth hit a bug: {trace.splitlines()[-1]}. The traceback is in `hearth logs gateway`.")
