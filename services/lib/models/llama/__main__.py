"""The installer's process: `python -m hearth.services.lib.models.llama INDEX [--again]`.

One runs at a time. It stops, and its compilers with it, when its standard input is closed, and so when the command
that started it ends in any way. If it fails, it prints the error's code and message.
"""

import contextlib
import os
import shutil
import signal
import sys
import threading

import psutil

from hearth.configs import posix
from hearth.configs.errors import Code, HearthError, explain
from hearth.configs.paths import private_folder
from hearth.services.lib.models import llama
from hearth.services.lib.models.llama import NAME, PACKAGE, wheels
from hearth.services.lib.models.llama.compiling import Compilation
from hearth.services.lib.models.llama.plan import Plan, plan_for, this_host
from hearth.services.lib.models.llama.status import Reporter, build_folder, log_file

_STOP_SECONDS = 5


def install(index: str, report: Reporter, *, again: bool) -> None:
    host = this_host()
    plan = plan_for(host)
    compilation = Compilation(host, plan, report)
    if not again and (wheel := compilation.finished()):
        with contextlib.suppress(wheels.UnfitWheel):
            return wheels.install(wheel, report)
    reason = plan.reason or "inference.wheel_index is empty"
    if index and plan.variant:
        try:
            return _install_prebuilt(index, plan, report)
        except wheels.PipFailed:
            reason = f"No prebuilt wheel ({plan.variant}) could be fetched from inference.wheel_index"
        except wheels.UnfitWheel as error:
            reason = f"The prebuilt wheel ({plan.variant}) does not work here: {error}"
    if not host.compiler:
        raise HearthError(
            f"{reason}, and compiling {NAME} needs a C++ compiler. Install build-essential or Xcode's command line "
            "tools, or use a server's model, such as `-m ollama:NAME`.",
            Code.NO_MODEL,
        )
    report.note(f"{reason}, so {NAME} is compiled. That takes some minutes, once, and goes on if it is interrupted.")
    try:
        return wheels.install(compilation.run(), report)
    except wheels.UnfitWheel as error:
        compilation.forget()
        message = f"The {NAME} that was compiled does not work: {error}. Check CMAKE_ARGS, and see {log_file()}."
        raise HearthError(message) from None


def _install_prebuilt(index: str, plan: Plan, report: Reporter) -> None:
    page = f"{index.rstrip('/')}/{plan.variant}/{PACKAGE}/"
    options = ("--no-index", f"--find-links={page}", "--only-binary=:all:", "--retries=1", "--timeout=10")
    wheel = wheels.download(build_folder() / "tmp" / "prebuilt", report, *options)
    wheels.install(wheel, report, needs_gpu=plan.gpu)


def _install_alone(index: str, *, again: bool) -> None:
    if not os.access(site := wheels.site_packages(), os.W_OK):
        raise HearthError(f"Cannot add {NAME} to {site}. As its owner, run `hearth pull {NAME}`.", Code.NO_MODEL)
    posix.take_lock(private_folder(build_folder()) / "lock", wait=True)
    if llama.location() and not again:  # by the terminal that had the lock
        return
    shutil.rmtree(build_folder() / "tmp", ignore_errors=True)
    log_file().write_bytes(b"")
    with contextlib.closing(Reporter()) as report:
        report("Preparing")
        install(index, report, again=again)
    shutil.rmtree(build_folder() / "tmp", ignore_errors=True)


def _stop(*_: object) -> None:
    """Ninja gives each compiler a process group of its own, so they are found by descent."""
    descendants = psutil.Process().children(recursive=True)
    for process in descendants:
        with contextlib.suppress(psutil.Error):
            process.terminate()
    psutil.wait_procs(descendants, _STOP_SECONDS)
    raise SystemExit(130)


def _stop_with_the_starter() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    signal.signal(signal.SIGTERM, _stop)
    threading.Thread(target=_stop_with_the_starter, daemon=True).start()
    posix.lower_priority()
    try:
        _install_alone(sys.argv[1], again="--again" in sys.argv[2:])
    except (HearthError, OSError) as caught:
        error = explain(caught) or HearthError(f"Installing {NAME} failed: {caught}. Try again.")
        print(error.code, error)
        sys.exit(1)


if __name__ == "__main__":
    main()
