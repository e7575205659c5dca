"""What a recording says of Python's functions, and of the interpreters that ran them."""

from forktail.recording.load.tuples import NamedTuple


class PythonFunction(NamedTuple):
    file: str
    name: str
    """Qualified, except in 3.10."""
    first_line: int


class Interpreter(NamedTuple):
    binary: int
    version: int
    """As `sys.hexversion`, or 0 if it is before 3.10."""
    problem: str
    """Why its frames are missing, or nothing."""
