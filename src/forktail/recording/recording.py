"""The object that `forktail.open` and `forktail.record` return."""

from forktail.recording.facade.cpu import CpuMethods
from forktail.recording.facade.errors import ErrorMethods
from forktail.recording.facade.events import EventMethods
from forktail.recording.facade.heap import HeapMethods
from forktail.recording.facade.leaks import LeakMethods
from forktail.recording.facade.sources import SourceMethods


class Recording(ErrorMethods, CpuMethods, EventMethods, SourceMethods, LeakMethods, HeapMethods):
    """Each `process` argument is a pid, an id such as "p12", a glob, or a list of such or of
    processes.

    A method that gives objects has a twin, such as `leak_rows`, that gives the same as columns.
    `focus` and `hide` are those of `narrowed`.
    """
