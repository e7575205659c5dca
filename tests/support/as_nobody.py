"""Runs a command as an ordinary user: python as_nobody.py COMMAND...

Python and the checkout may lie below root's private home. In a private mount namespace, each such
folder is covered by an open one that holds only what is needed.
"""

import ctypes
import os
import signal
import sys
from pathlib import Path

NOBODY = int(os.environ.get("NOBODY", 65534))
CLONE_NEWNS, MS_BIND, MS_REC, MS_PRIVATE = 0x20000, 0x1000, 0x4000, 0x40000

libc = ctypes.CDLL(None, use_errno=True)


def checked(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def mount(source, target, kind, flags, data=None):
    checked(libc.mount(os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), data))


def closed_ancestor(path):
    closed = [each for each in (*reversed(path.parents), path) if not each.stat().st_mode & 0o001]
    return closed[0] if closed else None


def open_the_way(needed):
    hidden = {path: closed for path in needed if (closed := closed_ancestor(path))}
    if not hidden:
        return
    checked(libc.unshare(CLONE_NEWNS))
    mount("none", "/", None, MS_REC | MS_PRIVATE)
    handles = {
        child: os.open(child, os.O_PATH)
        for path in hidden
        for child in path.iterdir()
        if child.is_dir()
    }
    for closed in sorted(set(hidden.values())):
        mount("tmpfs", closed, b"tmpfs", 0, b"mode=755")
    for path, handle in sorted(handles.items()):
        path.mkdir(parents=True, exist_ok=True)
        mount(f"/proc/self/fd/{handle}", path, None, MS_BIND | MS_REC)


if __name__ == "__main__":
    checkout = Path(__file__).resolve().parents[2]
    open_the_way({Path(sys.base_prefix).resolve(), Path(sys.prefix).resolve(), checkout})
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(sys.argv[1], sys.argv[1:])
