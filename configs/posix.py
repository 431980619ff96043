"""Every call that only POSIX systems have: file locks, process groups and priorities."""

import contextlib
import errno
import os
import select
import signal
import sys
import threading
from pathlib import Path

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
# For os.open: follow no link, and do not wait if the path has become a pipe.
READ_PLAINLY = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW
WRITE_PLAINLY = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW


def take_lock(path: Path, *, wait: bool = False) -> int | None:
    """Lock `path` until the returned descriptor is closed or this process ends. None if another process has it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        os.lockf(descriptor, os.F_LOCK if wait else os.F_TLOCK, 0)
    except OSError as error:
        os.close(descriptor)
        if error.errno in (errno.EACCES, errno.EAGAIN):
            return None
        raise
    return descriptor


def is_locked(path: Path) -> bool:
    """Whether another process holds the lock. The holder must not ask: closing the file would release its lock."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return False
    try:
        os.lockf(descriptor, os.F_TEST, 0)
    except OSError:
        return True
    finally:
        os.close(descriptor)
    return False


def copy_access(descriptor: int, like: os.stat_result) -> None:
    """Give an open file another's mode, and its owner where that is allowed."""
    with contextlib.suppress(OSError):
        os.fchown(descriptor, like.st_uid, like.st_gid)
    os.fchmod(descriptor, like.st_mode & 0o7777)


def give_owner(path: Path, user: int, group: int) -> None:
    """Where that is allowed. A link is not followed."""
    with contextlib.suppress(OSError):
        os.lchown(path, user, group)


def can_give_owner(like: os.stat_result) -> bool:
    """Whether a new file could be given another's owner and group."""
    return os.geteuid() == 0 or (like.st_uid == os.geteuid() and like.st_gid in (os.getegid(), *os.getgroups()))


def user_id() -> int:
    return os.getuid()


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def end_process(pid: int, *, force: bool) -> None:
    """Without `force` it may stop in good order, and is woken to do so if it is frozen."""
    with contextlib.suppress(ProcessLookupError):
        for number in (signal.SIGKILL,) if force else (signal.SIGTERM, signal.SIGCONT):
            os.kill(pid, number)


def die_after_computing(seconds: float) -> None:
    """End this process once it has used that much more processor time, even in native code."""
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)


def die_with_parent() -> None:
    """On Linux, have the kernel kill this process when its parent ends, even while it is frozen or in native code."""
    if sys.platform == "linux":
        import ctypes

        pr_set_pdeathsig = 1
        ctypes.CDLL(None).prctl(pr_set_pdeathsig, signal.SIGKILL)


def allowed_cores() -> int | None:
    """How many this process may run on, where the system has such a limit."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None


def lower_priority() -> None:
    os.nice(10)


def lower_thread_priority() -> None:
    """Let the calling thread run only on otherwise idle cores. Only Linux has priorities per thread."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)


def return_free_memory() -> None:
    """glibc keeps what a process has freed, unless it is asked not to."""
    if sys.platform == "linux":
        import ctypes

        with contextlib.suppress(AttributeError):  # musl gives it back unasked
            ctypes.CDLL(None).malloc_trim(0)


def offer_to_kernel(pid: int, eagerness: int) -> None:
    """When memory runs out, have Linux kill this process sooner than others: from 0, the usual, to 1000."""
    with contextlib.suppress(OSError):
        Path(f"/proc/{pid}/oom_score_adj").write_text(str(eagerness))


def was_killed(status: int) -> bool:
    return status == -signal.SIGKILL


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    try:
        return f"was killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"was killed by signal {-status}"


def detach() -> None:
    """Go on in a grandchild of the starter, which then has no zombie to collect. Call before any thread exists."""
    if os.fork():
        os._exit(0)


def make_blocking(descriptor: int) -> None:
    os.set_blocking(descriptor, True)


def is_hung_up(descriptor: int) -> bool:
    """Whether the other end of a pipe or socket has been closed."""
    events = select.poll()
    events.register(descriptor, select.POLLHUP)
    return bool(events.poll(0))


def silence_output() -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (1, 2):
        os.dup2(nowhere, descriptor)
    os.close(nowhere)


def silence_c_libraries() -> None:
    """Drop what C code prints to stderr, and keep Python's. Only glibc lets that stream be replaced."""
    import ctypes

    libc = ctypes.CDLL(None)
    if hasattr(libc, "gnu_get_libc_version"):
        libc.fopen.restype = ctypes.c_void_p
        if nowhere := libc.fopen(os.fsencode(os.devnull), b"we"):
            ctypes.c_void_p.in_dll(libc, "stderr").value = nowhere
