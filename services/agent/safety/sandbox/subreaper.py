"""`subreaper.py RULES REPORT LINGERS COMMAND...`: runs a command under Landlock, and ends what it leaves behind.

It is started by path, with nothing but the standard library. RULES names a JSON file; if empty, nothing is confined.
The file REPORT gets the command's status and the names of what it left. With LINGERS, those are waited for. Linux only.
"""

import contextlib
import ctypes
import errno
import json
import os
import signal
import struct
import sys
from typing import Any

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _IO_URING_SETUP = 444, 445, 446, 425
_SET_PDEATHSIG, _SET_SECCOMP, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 1, 22, 36, 38
_NEW_USERS, _NEW_MOUNTS, _BIND, _RECURSIVE, _PRIVATE = 0x10000000, 0x20000, 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_RECURSIVE, _READ_ONLY, _NO_DEVICES = 442, 0x8000, 0b1, 0b100
_READ = 0b1101  # execute, read a file, list a folder
_FOR_FILES = 0b111 | 1 << 14 | 1 << 15  # the rights that a rule on a plain file may have
_MAKE_DEVICES = 1 << 6 | 1 << 11
# Before version 3, any file could be truncated. Versions 6 and 9 bring control of signals and of Unix sockets.
_OLDEST_ABI = 3
# The audit number of each architecture, and its number for socket().
_MACHINES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: Any, *arguments: Any) -> int:
    result = int(function(*(ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _set_attributes(path: str, add: int, remove: int, flags: int = _AT_RECURSIVE) -> None:
    attributes = struct.pack("QQQQ", add, remove, 0, 0)
    _call(_libc.syscall, _MOUNT_SETATTR, -1, os.fsencode(path), flags, attributes, len(attributes))


def _cover(writable: list[str], read_only: dict[str, str], hidden: list[str]) -> None:
    """Landlock cannot close a part of a writable folder, or protect modes and times. Mounts of our own can."""
    user, group = os.geteuid(), os.getegid()
    _call(_libc.unshare, _NEW_USERS | _NEW_MOUNTS)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    _call(_libc.mount, None, b"/", None, _RECURSIVE | _PRIVATE, None)
    for path in writable:  # a mount point cannot be renamed, so this also keeps .git in its place
        _call(_libc.mount, os.fsencode(path), os.fsencode(path), None, _BIND | _RECURSIVE, None)
    _set_attributes("/", _READ_ONLY, 0)
    for path in writable:
        with contextlib.suppress(PermissionError):  # it is on a disk that was read-only already
            _set_attributes(path, 0, _READ_ONLY, 0)
            _set_attributes(path, 0, _READ_ONLY)
    if os.path.isdir("/dev/shm") and not any(path.startswith("/dev/shm/") for path in writable):
        _call(_libc.mount, b"tmpfs", b"/dev/shm", b"tmpfs", 0, None)
    for path in [*read_only, *hidden]:
        place = os.fsencode(path)
        if path in hidden and os.path.isdir(path):
            _call(_libc.mount, b"tmpfs", place, b"tmpfs", 0, None)
        else:
            _call(_libc.mount, os.fsencode(read_only.get(path, os.devnull)), place, None, _BIND | _RECURSIVE, None)
        _set_attributes(path, _READ_ONLY | _NO_DEVICES, 0)
    os.chdir(os.getcwd())  # in case it is now under a mount


def _confine(rules: dict[str, Any]) -> None:
    abi = _call(_libc.syscall, _CREATE_RULESET, None, 0, 1)
    if abi < _OLDEST_ABI:
        raise OSError(errno.ENOSYS, "this kernel's Landlock is too old")
    if "mounts" in rules:
        _cover(**rules["mounts"])
    handled = (1 << (17 if abi >= 9 else 16 if abi >= 5 else 15)) - 1
    attributes = struct.pack("QQQ", handled, 0, 0b11 if abi >= 6 else 0)
    ruleset = _call(_libc.syscall, _CREATE_RULESET, attributes, len(attributes), 0)
    for kind, rights in (("read", _READ), ("write", handled & ~_MAKE_DEVICES)):
        for path in rules[kind]:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                descriptor = os.open(path, os.O_PATH)
                allowed = rights if os.path.isdir(path) else rights & _FOR_FILES
                _call(_libc.syscall, _ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, descriptor), 0)
                os.close(descriptor)
    _call(_libc.prctl, _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call(_libc.capset, struct.pack("Ii", 0x20080522, 0), bytes(24))  # root keeps none of its powers
    _call(_libc.syscall, _RESTRICT_SELF, ruleset, 0)
    unix, internet = [1], [2, 10, 16]
    _allow_only_sockets((unix if abi >= 9 else []) + (internet if rules["network"] else []))


def _allow_only_sockets(families: list[int]) -> None:
    """Landlock's own network rules leave out UDP on most kernels, so a seccomp filter does this."""
    architecture, socket_call = _MACHINES[os.uname().machine]
    load, if_equal, if_at_least, give = 0x20, 0x15, 0x35, 0x06
    allow, refuse = (give, 0, 0, 0x7FFF0000), (give, 0, 0, 0x50000 | errno.ENETUNREACH)
    absent = (give, 0, 0, 0x50000 | errno.ENOSYS)
    steps = [(load, 0, 0, 4), (if_equal, 1, 0, architecture), absent, (load, 0, 0, 0)]
    steps += [(if_at_least, 0, 1, 0x40000000), absent, (if_equal, 0, 1, _IO_URING_SETUP), absent]
    steps += [(if_equal, 1, 0, socket_call), allow, (load, 0, 0, 16)]
    steps += [step for family in families for step in ((if_equal, 0, 1, family), allow)] + [refuse]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    _call(_libc.prctl, _SET_SECCOMP, 2, struct.pack("HP", len(steps), ctypes.addressof(program)), 0, 0)


def _children() -> dict[int, bytes]:
    """The name of each, or none for one that has ended."""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as status:
            name, _, rest = status.read().partition(b"(")[2].rpartition(b")")
            state, parent, *_ = rest.split()
            if int(parent) == os.getpid():
                found[int(pid)] = b"" if state == b"Z" else name
    return found


def _end_descendants() -> None:
    """Orphans come to this process, so killing its children until it has none ends them all."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    while True:
        for pid in _children():
            os.kill(pid, signal.SIGKILL)
        try:
            os.wait()
        except ChildProcessError:
            return


def main(rules: str, report: str, lingers: str, command: list[str]) -> int:
    reported = os.open(report or os.devnull, os.O_WRONLY | os.O_APPEND)
    _call(_libc.prctl, _SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _call(_libc.prctl, _SET_PDEATHSIG, int(signal.SIGTERM), 0, 0, 0)
    if not (child := os.fork()):
        try:
            if rules:
                with open(rules, "rb") as file:
                    _confine(json.load(file))
            for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, which the command must not inherit
                signal.signal(ignored, signal.SIG_DFL)
            os.execvp(command[0], command)
        except (OSError, KeyError) as error:
            print(f"Cannot start {command[0]}: {error}", file=sys.stderr, flush=True)
        os._exit(127)
    try:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGKILL))
        while (ended := os.wait())[0] != child:
            pass
        status = os.waitstatus_to_exitcode(ended[1])
        status = status if status >= 0 else 128 - status
        os.write(reported, b" ".join([b"%d" % status, *_children().values()]))
        with contextlib.suppress(ChildProcessError):
            while lingers:
                os.wait()
        return status
    finally:
        _end_descendants()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2], sys.argv[3], sys.argv[4:]))
