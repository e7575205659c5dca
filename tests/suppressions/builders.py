"""Short ways to write leaks and rules."""

from forktail.model.frames import Frame
from forktail.model.heap import Leak

LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"


def frame(function, module="/opt/app", *, file=None, line=None, **more):
    return Frame(function, file, line, module, 0x1234, **more)


def leak(*frames, kind="lost", allocator="malloc", id="a1"):
    stack = tuple(frame(item) if isinstance(item, str) else item for item in frames)
    return Leak(id, "1", kind, 8, 1, stack, allocator)


def block(*lines):
    return "\n".join(["{", "name", "Memcheck:Leak", *lines, "}", ""])
