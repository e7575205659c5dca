"""A recording's --filter options, and how each fitted the tracepoints that were on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any


class Filter:
    def __init__(self) -> None:
        self.text = ""
        """Empty if only its uses have been read."""
        self.glob = ""
        self.names: Sequence[str] = ()
        """Of the fields that it reads."""
        self.is_used = False
        self.fits_any = False
        self.offered: set[str] = set()
        """The fields of the tracepoints that it was for."""

    def describe(self, fields: Mapping[str, Any]) -> None:
        self.text, self.glob, self.names = fields["text"], fields["glob"], fields["names"]

    def add_use(self, fields: Mapping[str, Any]) -> None:
        self.is_used = True
        self.fits_any |= bool(fields["fits"])
        self.offered.update(fields["names"])
