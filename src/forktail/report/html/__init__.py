"""Pages that are one file each, and need no network."""

from forktail.report.html.diff import diff_page
from forktail.report.html.recording import recording_page
from forktail.report.html.trace import trace_page

__all__ = ["diff_page", "recording_page", "trace_page"]
