"""Names a stack by the comment at the end of its innermost line in the test's own program."""

import re
from pathlib import Path


def mark(stack):
    for frame in stack or ():
        if "programs/errors/" in (frame.file or ""):
            line = Path(frame.file).read_text().splitlines()[frame.line - 1]
            found = re.search(r"/\* (.*) \*/$", line)
            return found[1] if found else line.strip()
    return None


def told(run):
    """Each error's kind, where it happened, and where its block was allocated."""
    return [(e.kind, mark(e.stack), mark(e.allocated_stack)) for e in run.recording.errors()]
