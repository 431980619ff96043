"""`netns.py` makes a network namespace, and holds it until stdin ends. `netns.py USER NET COMMAND...` runs in one.

It is started by path, with nothing but the standard library. USER and NET are the files of two namespaces. Linux only.
"""

import ctypes
import fcntl
import os
import signal
import struct
import sys

_NEW_USERS, _NEW_NETWORK = 0x10000000, 0x40000000
_INTERNET, _DATAGRAM, _SET_FLAGS, _UP = 2, 2, 0x8914, 1
_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _hold() -> None:
    user, group = os.geteuid(), os.getegid()
    _checked(_libc.unshare(_NEW_USERS | _NEW_NETWORK))
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    fcntl.ioctl(_checked(_libc.socket(_INTERNET, _DATAGRAM, 0)), _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    print(os.getpid(), flush=True)
    sys.stdin.read()


def _join(user: str, network: str, command: list[str]) -> None:
    for descriptor in [os.open(path, os.O_RDONLY) for path in (user, network)]:
        _checked(_libc.setns(descriptor, 0))
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, which the command must not inherit
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(command[0], command)


if __name__ == "__main__":
    try:
        if len(sys.argv) > 1:
            _join(sys.argv[1], sys.argv[2], sys.argv[3:])
        else:
            _hold()
    except OSError as error:
        sys.exit(f"Cannot set up the sandbox's loopback: {error}")
