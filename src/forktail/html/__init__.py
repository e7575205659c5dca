"""Pages that are one file each, and need no network."""

from forktail.html.diff import diff_page
from forktail.html.recording import recording_page
from forktail.html.trace import trace_page

__all__ = ["diff_page", "recording_page", "trace_page"]
