"""The source files that a recording's frames name."""

from __future__ import annotations

import os
from collections.abc import Sequence

from forktail.recording.facade.opened import Opened


class SourceMethods(Opened):
    def true_path(self, path: str) -> str:
        return path

    def is_edited(self, source: str, module: str | None) -> bool:
        """Whether the source file is newer than the binary, so that its lines may have moved."""
        binaries, module = self._contents.binaries.values(), self.true_path(module or "")
        built = max((each.mtime_ns for each in binaries if each.path == module), default=0)
        # Another machine's clock says nothing of this one's files.
        path, is_here = self.true_path(source), not self._contents.machine.is_elsewhere
        return (
            bool(built) and is_here and os.path.isfile(path) and os.stat(path).st_mtime_ns > built
        )

    def source_lines(self, path: str) -> Sequence[str]:
        """None of them if the file has changed since, and its lines may have moved."""
        try:
            if not os.path.isfile(path) or os.stat(path).st_mtime_ns > self.end_ns:
                return []
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                return [line.rstrip() for line in file]
        except OSError:
            return []
