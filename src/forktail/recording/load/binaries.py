"""The files that a recording's locations are in."""

from forktail.recording.load.tuples import NamedTuple


class BinaryFile(NamedTuple):
    path: str
    """In brackets for what is no file, such as the kernel."""
    build_id: str
    size: int
    mtime_ns: int
