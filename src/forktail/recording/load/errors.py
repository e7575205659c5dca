"""What the collector tells of one image's crashes and heap errors."""

from collections.abc import Sequence
from typing import NamedTuple

from forktail.model.errors import ErrorKind
from forktail.recording.load import decode


class Report(NamedTuple):
    """The first time that a mistake was made. What does not apply is 0 or empty."""

    at: int
    number: int
    tid: int
    thread: str
    kind: ErrorKind
    place: str = ""
    access: str = ""
    noticed: str = ""
    function: str = ""
    signal: int = 0
    code: int = 0
    sender: int = 0
    address: int = 0
    size: int = 0
    offset: int = 0
    allocated_site: int = 0
    freed_site: int = 0
    message: str = ""
    exception: str = ""
    ending: str = ""
    frames: Sequence[int] = ()
    """Locations, outermost first."""


class OtherThread(NamedTuple):
    tid: int
    thread: str
    ending: str
    frames: Sequence[int]


class Checking(NamedTuple):
    """Running totals of --memcheck."""

    cause: str
    """Why the image is not checked, if it is not."""
    blocks: int
    zoned_blocks: int
    guarded_blocks: int
    sites: int
    guarded_sites: int
    watched_blocks: int = 0


_report = decode.reader(Report)
_thread = decode.reader(OtherThread)
_checking = decode.reader(Checking)


class ImageErrors:
    def __init__(self) -> None:
        self.reports: list[Report] = []
        self.counts: dict[int, int] = {}
        self.threads: dict[int, list[OtherThread]] = {}
        self.no_threads: dict[int, str] = {}
        """Why a crash lacks other threads. These three are by the number of a report."""
        self.dropped = 0
        self.checking: Checking | None = None

    def add(self, name: str, fields: decode.Fields) -> None:
        match name:
            case "error":
                self.reports.append(_report(fields))
            case "error_thread":
                self.threads.setdefault(fields["number"], []).append(_thread(fields))
            case "error_count":
                self.counts[fields["number"]] = fields["count"]
            case "errors_loss" if fields["what"] == "errors":
                self.dropped = fields["count"]
            case "errors_loss" if crash := self.last_crash:
                self.no_threads[crash.number] = fields["cause"]
            case "memcheck":
                self.checking = _checking(fields)

    @property
    def last_crash(self) -> Report | None:
        return next((each for each in reversed(self.reports) if each.kind == "crash"), None)
