"""Evidence of the process tree.

`image` is the agent that tells, and `pid` is as that agent sees it. Image 0 is the kernel or the
collector. If a seccomp filter kept the clock from an agent, its word is `late`: `at` is then when
the collector wrote it down.
"""

from forktail.recording.load.heap import ImageEnd
from forktail.recording.load.tuples import NamedTuple


class Fork(NamedTuple):
    at: int
    image: int
    pid: int
    parent_pid: int
    late: bool = False


class Exec(NamedTuple):
    at: int
    image: int
    pid: int
    name: str
    late: bool = False


class Executable(NamedTuple):
    at: int
    image: int
    pid: int
    exe: str
    late: bool = False


class Rename(NamedTuple):
    at: int
    image: int
    pid: int
    name: str
    late: bool = False


class Retitle(NamedTuple):
    """It has overwritten its first argument."""

    at: int
    image: int
    pid: int
    title: str
    late: bool = False


class Exit(NamedTuple):
    at: int
    image: int
    pid: int
    late: bool = False


class Status(NamedTuple):
    """A wait status, from the process as it exits or from the collector."""

    at: int
    image: int
    pid: int
    status: int
    late: bool = False


class Reaping(NamedTuple):
    """A wait has returned the status of `pid`."""

    at: int
    image: int
    pid: int
    status: int
    counted: bool = False
    """The wait added it to its parent's account."""
    shared: int = 0
    maybe_vforked: bool = False
    late: bool = False


class Children(NamedTuple):
    """What a process knows of children that no hook saw."""

    at: int
    image: int
    pid: int
    reaped: int
    left: bool
    in_wordexp: int = 0
    adopts: bool = True
    failed: int = 0
    shared: int = 0
    late: bool = False


class Adoption(NamedTuple):
    """The collector has reaped an orphan."""

    at: int
    image: int
    pid: int
    by_exec: bool
    name: str
    late: bool = False


class Unrecorded(NamedTuple):
    """It could not connect, or the collector had no room for it."""

    at: int
    image: int
    pid: int
    cause: str
    late: bool = False


class ExecAttempt(NamedTuple):
    at: int
    image: int
    pid: int
    cause: str
    """Why the agent will not be in the new program, if that is known."""
    path: str
    argv: tuple[str, ...]
    late: bool = False


class ExecFailure(NamedTuple):
    at: int
    image: int
    pid: int
    late: bool = False


class Sighting(NamedTuple):
    """What /proc said of a process."""

    at: int
    pid: int
    ns_pid: int
    parent_pid: int
    started: int
    by_exec: bool
    """It has made an exec since its fork."""
    execed: bool
    """It has made one since the last look."""
    name: str
    exe: str
    argv: tuple[str, ...]


class ImageStart(NamedTuple):
    """An agent has connected: after an exec, by an attach, or else in a fork child."""

    at: int
    image: int
    pid: int
    ns_pid: int
    parent_pid: int
    by_exec: bool
    by_attach: bool
    name: str
    exe: str
    path: str
    argv: tuple[str, ...]


class Attach(NamedTuple):
    """An attempt to load the agent into a running process."""

    at: int
    pid: int
    cause: str
    """Why it failed, if it did."""
    detail: str
    pause_ns: int


Notice = (
    Fork
    | Exec
    | Executable
    | Rename
    | Retitle
    | Exit
    | Status
    | Reaping
    | Children
    | Adoption
    | Unrecorded
    | ExecAttempt
    | ExecFailure
)
Evidence = Notice | Sighting | ImageStart | ImageEnd
