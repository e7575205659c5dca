"""What the kernel gives --memcheck, asked without forktail."""

import ctypes
import mmap
import os
import platform
import struct

GUARD_INSTALL, PERF_EVENT_OPEN, GET_SECCOMP = 102, 298, 21


def has_guard_markers():
    with mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE) as page:
        try:
            page.madvise(GUARD_INSTALL)
        except OSError:
            return False
    return True


def has_watchpoints():
    libc = ctypes.CDLL(None)
    if platform.machine() != "x86_64" or not has_guard_markers() or libc.prctl(GET_SECCOMP):
        return False
    breakpoint_type, off_and_not_kernel, on_write, address, length = 5, 0b1100001, 2, 1 << 20, 1
    fields = breakpoint_type, 72, off_and_not_kernel, on_write, address, length
    fd = libc.syscall(PERF_EVENT_OPEN, struct.pack("<II32xQ4xIQQ", *fields), 0, -1, -1, 0)
    if fd >= 0:
        os.close(fd)
    return fd >= 0
