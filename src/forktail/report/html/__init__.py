"""Pages that are one file each, and need no network."""

from forktail.report.html.diff import diff_page

__all__ = ["diff_page"]
